"""Among many or incomplete numbers, the few on which each number's changes depend."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from clasm.induction.criterion import is_significant
from clasm.induction.effects.constants import MAX_UNSCREENED_COUNT, SCREENED_INPUT_COUNT
from clasm.induction.effects.fitting import fit_number
from clasm.induction.effects.number_model import NumberModel
from clasm.induction.effects.table import NumericTable

DEGREE = 3  # of the polynomials in an input's rank: a trend, a bend and a tail


def fit_numbers(
    table: NumericTable, indices: Sequence[int], map_function: Callable = map
) -> list[NumberModel]:
    """Return a model for each number at `indices`, adding the inputs that predict its errors.

    An input with missing readings is always screened, since a model loses the steps that lack it.
    """
    number_count = len(table.names)
    default_inputs = set()
    if number_count <= MAX_UNSCREENED_COUNT:
        default_inputs = set(np.flatnonzero(~table.is_missing.any(axis=1)).tolist())
    inputs = {index: default_inputs | {index} for index in indices}
    added: dict[int, set[int]] = {}
    models: dict[int, NumberModel] = {}
    pending = list(indices)

    def fit_with_inputs(index: int) -> NumberModel:
        usable = (i for i in inputs[index] if table.roles[i] != "reward")
        return fit_number(table, index, tuple(sorted(usable)))

    while pending:
        improved = []
        for index, model in zip(pending, map_function(fit_with_inputs, pending), strict=True):
            if index not in models or added[index] & _get_used_inputs(model):
                models[index] = model
                if len(inputs[index]) < number_count:
                    improved.append(index)
        surpluses = _score_inputs(table, [models[index] for index in improved])
        pending = []
        for index, surplus in zip(improved, surpluses, strict=True):
            surplus[list(inputs[index])] = -math.inf
            best = np.argsort(-surplus, kind="stable")[:SCREENED_INPUT_COUNT].tolist()
            added[index] = {i for i in best if is_significant(surplus[i], math.log(number_count))}
            if added[index]:
                inputs[index] |= added[index]
                pending.append(index)
    return [models[index] for index in indices]


def _get_used_inputs(model: NumberModel) -> set[int]:
    columns = {column for region, *_ in model.regions for column in region.intervals}
    return columns | model.get_factor_indices()


def _list_errors(model: NumberModel) -> list[np.ndarray]:
    """Return series over the steps for what `model` leaves open, without those that are zero.

    They are the residuals, their sizes, and the effect's index less its mean in its region.
    """
    residuals = model.compute_residuals()
    series = []
    if residuals @ residuals > model.target.compute_error_floor(len(residuals)):
        series += [residuals, np.abs(residuals)]
    rows_by_region: dict[tuple, list[np.ndarray]] = {}
    for region, *_ in model.regions:
        key = region.actions, frozenset(region.intervals.items())
        rows_by_region.setdefault(key, []).append(region.rows)
    deviations = np.zeros(len(residuals))
    for parts in rows_by_region.values():
        rows = np.concatenate(parts)
        deviations[rows] = model.assignments[rows] - model.assignments[rows].mean()
    return [*series, deviations] if deviations.any() else series


def _score_inputs(table: NumericTable, models: Sequence[NumberModel]) -> np.ndarray:
    """Return models x numbers: the gain of predicting a model's errors from a number.

    It is the best over each action and all together, less the code length of that choice. One
    matrix product for each action serves all pairs.
    """
    surpluses = np.full((len(models), len(table.names)), -math.inf)
    owners = []
    series = []
    for position, model in enumerate(models):
        for errors in _list_errors(model):
            owners.append(position)
            series.append((errors / np.abs(errors).max()).astype(np.float32))
    if not series:
        return surpluses
    all_errors = np.array(series)
    ranks = _compute_ranks(table)
    pooled_sums = np.zeros((DEGREE, len(table.names), len(series)), np.float32)
    gains = np.zeros(pooled_sums.shape[1:], np.float32)
    action_rows = [rows for rows in table.action_rows if len(rows) > DEGREE]
    for rows in action_rows:
        errors = _standardise(all_errors[:, rows])
        sums = _build_polynomials(ranks[:, rows], table.is_missing[:, rows]) @ errors.T
        pooled_sums += sums
        gains = np.maximum(gains, np.square(sums).sum(axis=0) / (2 * len(rows)))
    gains -= math.log(max(1, len(action_rows)))
    gains = np.maximum(gains, np.square(pooled_sums).sum(axis=0) / (2 * len(table.actions)))
    np.maximum.at(surpluses, owners, gains.T - DEGREE)
    return surpluses


def _compute_ranks(table: NumericTable) -> np.ndarray:
    """Return numbers x steps: the rank of each input from -1 to 1, equal for equal readings."""
    ranks = np.empty(table.is_missing.shape, np.float32)
    for index, values in enumerate(table.inputs.T):
        _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks[index] = ((2 * np.cumsum(counts) - counts) / len(values) - 1)[inverse]
    return ranks


def _build_polynomials(ranks: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
    """Return degrees x numbers x rows: orthonormal polynomials of `ranks`, 0 where `is_missing`."""
    is_known = (~is_missing).astype(np.float32)
    basis = [_normalise(is_known)]
    for _ in range(DEGREE):
        polynomial = basis[-1] * ranks
        for lower in basis:
            polynomial -= lower * (polynomial * lower).mean(axis=1, keepdims=True)
        basis.append(_normalise(polynomial))
    return np.array(basis[1:])


def _standardise(series: np.ndarray) -> np.ndarray:
    return _normalise(series - series.mean(axis=1, keepdims=True))


def _normalise(series: np.ndarray) -> np.ndarray:
    """Scale each row of `series` to a mean square of 1, or to 0 if it is only rounding error."""
    norms = np.sqrt(np.square(series).mean(axis=1, keepdims=True))
    return np.asarray(series / np.where(norms > 1e-5, norms, np.inf))
