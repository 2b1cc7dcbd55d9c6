"""Partitions of a leaf's rows by their residuals: two modes, or inliers and outliers."""

import math
from collections.abc import Sequence

import numpy as np

from clasm.induction.criterion import (
    compute_description_length,
    compute_gaussian_gain,
    compute_log_likelihood,
    is_significant,
)
from clasm.induction.effects.constants import (
    MAX_ITERATION_COUNT,
    MAX_OUTLIER_SHARE,
    MIN_LEAF_SIZE,
    OUTLIER_SPREAD_COUNT,
    SAMPLE_SIZE,
    SEPARATION_RATIO,
)
from clasm.induction.effects.least_squares import solve_normal_equations
from clasm.induction.effects.regression import RegressionTarget, Term, build_design_matrix

# A row's position is 0 at the prediction of one mode and 1 at that of the other. Densities are
# counts in windows of two bins, from half that distance below 0 to half of it above 1.
BINS_BETWEEN_MODES = 10


def find_modes(
    target: RegressionTarget, rows: np.ndarray, terms: Sequence[Term], rng: np.random.Generator
) -> np.ndarray | None:
    """Return a mask that divides `rows` between two regressions on `terms`, or None.

    The two must pay for their parameters and for each row's label, and the density of the changes
    must have a valley between them. Skewed or heavy-tailed residuals have none.
    """
    sample = rows if len(rows) <= SAMPLE_SIZE else rng.choice(rows, SAMPLE_SIZE, replace=False)
    design = build_design_matrix(target, sample, terms)
    # Dithering fills the gaps between the values that rounded readings can take.
    changes = target.changes[sample] + target.tolerance * rng.uniform(-0.5, 0.5, len(sample))
    data = np.column_stack([design, changes])
    gram = data.T @ data
    residuals = changes - design @ solve_normal_equations(gram)
    error = float(residuals @ residuals)
    description_length = 0.5 * len(terms) * math.log(len(sample))
    best_gain = 0.0
    best = None
    for values in (residuals, changes, np.abs(changes)):
        gain, predictions = _fit_mixture(data, gram, error, _split_in_two(values))
        if gain > best_gain and is_significant(gain, description_length):
            valley = _find_valley(_compute_positions(changes, predictions))
            if valley is not None:
                best_gain = gain
                best = valley, predictions
    if best is None:
        return None
    valley, predictions = best
    if len(sample) < len(rows):
        # The centring of `design` depends on the rows, so the sample is predicted along with them.
        design = build_design_matrix(target, np.append(sample, rows), terms)
        coefficients = np.linalg.lstsq(_normalise(design)[: len(sample)], predictions.T)[0]
        predictions = (_normalise(design)[len(sample) :] @ coefficients).T
    return _compute_positions(target.changes[rows], predictions) > valley


def find_outliers(target: RegressionTarget, rows: np.ndarray, terms: Sequence[Term]) -> np.ndarray:
    """Return a mask of the `rows` far from a least trimmed squares regression on `terms`.

    There are none if the tail of the other residuals reaches out to them, as that of a curve does.
    """
    changes = target.changes[rows]
    inlier_count = len(rows) - int(MAX_OUTLIER_SHARE * len(rows))
    errors = np.square(changes - np.median(changes))
    inliers = np.argpartition(errors, inlier_count - 1)[:inlier_count]
    data = np.column_stack([build_design_matrix(target, rows, terms), changes])
    data[:, 1:-1] -= data[inliers, 1:-1].mean(axis=0)
    trimmed_error = math.inf
    for _ in range(MAX_ITERATION_COUNT):
        selected = data[inliers]
        errors = np.square(changes - data[:, :-1] @ solve_normal_equations(selected.T @ selected))
        inliers = np.argpartition(errors, inlier_count - 1)[:inlier_count]
        previous_error = trimmed_error
        trimmed_error = float(errors[inliers].mean())
        if trimmed_error >= (1 - MAX_OUTLIER_SHARE) * previous_error:
            break
    variance = max(trimmed_error, target.negligible_error**2, target.tolerance**2 / 12)
    is_outlier = errors > OUTLIER_SPREAD_COUNT**2 * variance
    tail_count = np.count_nonzero(errors > (OUTLIER_SPREAD_COUNT * 2 / 3) ** 2 * variance)
    is_detached = tail_count * (1 - SEPARATION_RATIO) <= np.count_nonzero(is_outlier) + 1
    return np.asarray(is_outlier & is_detached)


def _normalise(design: np.ndarray) -> np.ndarray:
    return np.asarray(design / (np.abs(design).max(axis=0) + 1e-300))


def _split_in_two(values: np.ndarray) -> np.ndarray:
    """Return a mask of the upper cluster of `values` under exact 2-means."""
    ordered = np.sort(values)
    sizes = np.arange(1, len(values))
    sums = np.cumsum(ordered - ordered.mean())[:-1]
    return np.asarray(values > ordered[np.argmax(sums**2 / (sizes * (len(values) - sizes)))])


def _fit_mixture(
    data: np.ndarray, gram: np.ndarray, error: float, is_second: np.ndarray
) -> tuple[float, np.ndarray]:
    """Alternate two regressions of the last column of `data` with the assignment `is_second`.

    Return the gain over one regression with squared error `error`, less the code length of the
    assignment, and the predictions of both (2 x rows).
    """
    gain = -math.inf
    predictions = np.zeros((2, len(data)))
    for _ in range(MAX_ITERATION_COUNT):
        second = data[is_second]
        if min(len(second), len(data) - len(second)) < MIN_LEAF_SIZE + data.shape[1]:
            return -math.inf, predictions
        second_gram = second.T @ second
        coefficients = [solve_normal_equations(part) for part in (gram - second_gram, second_gram)]
        predictions = np.array(coefficients) @ data[:, :-1].T
        errors = np.square(predictions - data[:, -1])
        is_second = errors[1] < errors[0]
        second_count = int(np.count_nonzero(is_second))
        mixture_error = float(np.minimum(errors[0], errors[1]).sum())
        previous_gain = gain
        gain = compute_gaussian_gain(error - mixture_error, mixture_error, float(len(data)))
        gain += compute_log_likelihood(second_count, len(data) - second_count)
        # Stop when converged, or when the present rate of progress cannot reach a positive gain.
        if gain <= previous_gain or gain + MAX_ITERATION_COUNT * (gain - previous_gain) < 0:
            break
    return gain, predictions


def _compute_positions(changes: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    distances = predictions[1] - predictions[0]
    return np.asarray((changes - predictions[0]) / np.where(distances == 0, 1e-300, distances))


def _find_valley(positions: np.ndarray) -> float | None:
    """Return the position between 0 and 1 of a significant and deep valley of the density."""
    bin_count = 2 * BINS_BETWEEN_MODES
    counts = np.histogram(positions, bin_count, (-0.5, 1.5))[0]
    densities = counts[:-1] + counts[1:]
    centres = np.arange(1, bin_count) / BINS_BETWEEN_MODES - 0.5
    inner = np.flatnonzero((centres > 0) & (centres < 1))
    index = min(inner.tolist(), key=lambda i: (densities[i], abs(centres[i] - 0.5)))
    valley_count = int(densities[index])
    peak_count = int(min(densities[:index].max(), densities[index + 1 :].max()))
    gain = compute_log_likelihood(peak_count, valley_count)
    gain += (peak_count + valley_count) * math.log(2)
    is_deep = valley_count < SEPARATION_RATIO * peak_count
    if is_deep and is_significant(gain, compute_description_length(1, len(inner))):
        return float(centres[index])
    return None
