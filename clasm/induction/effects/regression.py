"""A short sum of numbers and their products, fitted to a change by least squares."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations_with_replacement, compress
from typing import NamedTuple

import numpy as np

from clasm.induction.effects.constants import (
    EXTRA_PRODUCT_INPUT_COUNT,
    MAX_PRODUCT_INPUT_COUNT,
    MAX_TERM_COUNT,
    PRODUCT_PENALTY,
    TERM_PENALTY,
    TERM_SAMPLE_SIZE,
)
from clasm.induction.effects.least_squares import (
    compute_centred_columns,
    prune_terms,
    select_terms,
    solve_normal_equations,
    sum_terms,
)

Term = tuple[int, ...]  # the indices of the inputs that it multiplies; () is the constant
Interval = tuple[float, float]
UNBOUNDED: Interval = (-np.inf, np.inf)


class RegressionTarget(NamedTuple):
    """The changes of one number, and the inputs that may explain them."""

    inputs: np.ndarray  # steps x numbers, before each step
    changes: np.ndarray
    own_index: int  # the input that changes, or -1 for an outcome, which is 0 before each step
    bounds: Interval  # at which the readings may be clipped
    negligible_error: float  # a root mean square error below this counts as none
    degree: int  # of the terms
    input_indices: tuple[int, ...]  # the inputs that terms and cuts may use
    tolerance: float = 0.0  # the largest residual that rounding of the readings explains

    def get_readings_before(self, rows: np.ndarray) -> np.ndarray:
        """Return the number's reading before each of `rows`."""
        return self.inputs[rows, self.own_index] if self.own_index >= 0 else np.zeros(len(rows))

    def get_readings_after(self, rows: np.ndarray) -> np.ndarray:
        """Return the number's reading after each of `rows`."""
        return np.asarray(self.get_readings_before(rows) + self.changes[rows])

    def compute_error_floor(self, row_count: int) -> float:
        """Return the squared error of `row_count` rows that counts as none."""
        return row_count * self.negligible_error**2


class LinearFit(NamedTuple):
    """A change as a sum of terms, the first of which is the constant, clipped to `bounds`."""

    terms: tuple[Term, ...]
    coefficients: np.ndarray
    bounds: Interval = UNBOUNDED

    def predict_changes(self, target: RegressionTarget, rows: np.ndarray) -> np.ndarray:
        """Return the predicted change of `target` on `rows`."""
        changes = sum_terms(target.inputs, rows, _encode_terms(self.terms), self.coefficients)
        if self.bounds == UNBOUNDED:
            return changes
        before = target.get_readings_before(rows)
        return np.asarray(np.clip(changes, self.bounds[0] - before, self.bounds[1] - before))

    def compute_residuals(self, target: RegressionTarget, rows: np.ndarray) -> np.ndarray:
        """Return the true minus the predicted change of `target` on `rows`."""
        return np.asarray(target.changes[rows] - self.predict_changes(target, rows))

    def compute_error(self, target: RegressionTarget, rows: np.ndarray) -> float:
        """Return the squared error for `target` on `rows`."""
        residuals = self.compute_residuals(target, rows)
        return float(residuals @ residuals)


def build_design_matrix(
    target: RegressionTarget, rows: np.ndarray, terms: Sequence[Term]
) -> np.ndarray:
    """Return `rows` x `terms`. The first term is the constant, and the others are centred."""
    encoded = _encode_terms(tuple(terms))
    matrix = compute_centred_columns(target.inputs, target.changes, rows, encoded)[0][:-1].T.copy()
    matrix[:, 0] = 1
    return matrix


def is_whole(values: np.ndarray) -> bool:
    """Return whether all `values` are integers."""
    return bool((values == np.floor(values)).all())


def find_unclipped(target: RegressionTarget, rows: np.ndarray, bounds: Interval) -> np.ndarray:
    """Return a mask of the `rows` that end inside `bounds`, and so show their full change."""
    if bounds == UNBOUNDED:
        return np.ones(len(rows), bool)
    after = target.get_readings_after(rows)
    return (after > bounds[0] + target.tolerance) & (after < bounds[1] - target.tolerance)


def fit_regression(target: RegressionTarget, rows: np.ndarray) -> tuple[LinearFit, float]:
    """Select and fit terms for `target` on `rows`. Return the fit and its squared error.

    The fit is clipped if that explains the rows that end at one of the target's bounds.
    """
    fit = _select_and_solve(target, rows)
    error = fit.compute_error(target, rows)
    is_unclipped = find_unclipped(target, rows, target.bounds)
    if not 2 <= is_unclipped.sum() < len(rows):
        return fit, error
    after = target.get_readings_after(rows)
    low, high = (
        bound if (np.abs(after - bound) <= target.tolerance).any() else infinity
        for bound, infinity in zip(target.bounds, UNBOUNDED, strict=True)
    )
    clipped_fit = _select_and_solve(target, rows[is_unclipped])._replace(bounds=(low, high))
    clipped_error = clipped_fit.compute_error(target, rows)
    if clipped_error < (1 - TERM_PENALTY) * error - target.compute_error_floor(1):
        return clipped_fit, clipped_error
    return fit, error


def refit_regression(
    target: RegressionTarget, rows: np.ndarray, fit: LinearFit
) -> tuple[LinearFit, float]:
    """Fit the terms and bounds of `fit` on `rows`. Return the new fit and its squared error."""
    unclipped_rows = rows[find_unclipped(target, rows, fit.bounds)]
    if len(unclipped_rows) > len(fit.terms):
        fit = _solve(target, unclipped_rows, fit.terms[1:])._replace(bounds=fit.bounds)
    return fit, fit.compute_error(target, rows)


def _select_and_solve(target: RegressionTarget, rows: np.ndarray) -> LinearFit:
    sample = rows[:: max(1, len(rows) // TERM_SAMPLE_SIZE)].copy()
    indices = target.input_indices
    has_many_products = target.degree > 1 and len(indices) > MAX_PRODUCT_INPUT_COUNT
    terms = _select(target, sample, indices, target.degree > 1 and not has_many_products)
    if has_many_products:
        terms = _select(target, sample, _shortlist_factors(target, sample, terms), True)
    return _solve(target, rows, terms, prunes=len(sample) < len(rows))


def _shortlist_factors(
    target: RegressionTarget, rows: np.ndarray, linear_terms: tuple[Term, ...]
) -> tuple[int, ...]:
    """Return the inputs of `linear_terms`, and those whose squares follow the squared residuals."""
    errors = np.square(_solve(target, rows, linear_terms).compute_residuals(target, rows))
    encoded = _list_candidates(target.input_indices, False)[1]
    squares = np.square(compute_centred_columns(target.inputs, target.changes, rows, encoded)[0])
    scores = np.abs(squares[:-1] @ (errors - errors.mean())) / (squares[:-1].std(axis=1) + 1e-300)
    best = {target.input_indices[i] for i in np.argsort(-scores)[:EXTRA_PRODUCT_INPUT_COUNT]}
    return tuple(sorted(best.union(*linear_terms)))


def _select(
    target: RegressionTarget, rows: np.ndarray, indices: tuple[int, ...], with_products: bool
) -> tuple[Term, ...]:
    if not indices:
        return ()
    terms, encoded, penalties = _list_candidates(indices, with_products)
    columns = compute_centred_columns(target.inputs, target.changes, rows, encoded)[0]
    is_selected = select_terms(
        columns @ columns.T,
        penalties,
        len(indices),
        target.inputs.shape[1] - len(target.input_indices),
        MAX_TERM_COUNT,
        len(rows),
        target.compute_error_floor(len(rows)),
    )
    return tuple(compress(terms, is_selected.tolist()))


def _solve(
    target: RegressionTarget, rows: np.ndarray, terms: tuple[Term, ...], prunes: bool = False
) -> LinearFit:
    """Fit a constant and `terms`. With `prunes`, drop the terms that all `rows` do not support."""
    encoded = _encode_terms(terms)
    columns, means = compute_centred_columns(target.inputs, target.changes, rows, encoded)
    gram = columns @ columns.T
    if prunes and terms:
        floor = target.compute_error_floor(len(rows))
        is_kept = prune_terms(gram, _list_penalties(terms), len(rows), floor)
        if not is_kept.all():
            return _solve(target, rows, tuple(compress(terms, is_kept.tolist())))
    slopes = solve_normal_equations(gram)
    return LinearFit(((), *terms), np.concatenate([means[-1:] - means[:-1] @ slopes, slopes]))


@lru_cache(4096)
def _list_candidates(
    indices: tuple[int, ...], with_products: bool
) -> tuple[tuple[Term, ...], np.ndarray, np.ndarray]:
    """Return the terms over `indices`, their encoding for the kernels, and their penalties."""
    products = combinations_with_replacement(indices if with_products else (), 2)
    terms = (*((index,) for index in indices), *products)
    return terms, _encode_terms(terms), _list_penalties(terms)


def _list_penalties(terms: tuple[Term, ...]) -> np.ndarray:
    return np.array([PRODUCT_PENALTY if len(term) > 1 else TERM_PENALTY for term in terms])


@lru_cache(4096)
def _encode_terms(terms: tuple[Term, ...]) -> np.ndarray:
    return np.array([(*term, -1, -1)[:2] for term in terms], np.int64).reshape(-1, 2)
