"""Kernels for least squares. A term is a row of two input indices, with -1 for a factor of 1."""

import math

import numpy as np

from clasm.base.compiled import float_kernel, kernel
from clasm.induction.criterion import compute_gaussian_gain, is_significant

COLLINEARITY = 1e-9  # a column with this share of its variance left depends on the others


@kernel
def is_reduction_significant(
    error_reduction: float, squared_error: float, row_count: float, candidate_count: float
) -> bool:
    """Return whether one more parameter, the best of `candidate_count`, pays for itself.

    It lowers the squared error of `row_count` rows by `error_reduction`, to `squared_error`.
    """
    description_length = math.log(max(1.0, candidate_count)) + 0.5 * math.log(max(1.0, row_count))
    gain = compute_gaussian_gain(error_reduction, squared_error, row_count)
    return is_significant(gain, description_length)


@float_kernel
def compute_centred_columns(
    inputs: np.ndarray, changes: np.ndarray, rows: np.ndarray, terms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of `terms` and then `changes` on `rows`, centred, and their means."""
    columns = np.ones((len(terms) + 1, len(rows)))
    means = np.zeros(len(terms) + 1)
    values = np.empty(len(rows))
    for factor in range(inputs.shape[1]):
        is_gathered = False
        for term in range(len(terms)):
            for position in range(terms.shape[1]):
                if terms[term, position] == factor:
                    if not is_gathered:
                        is_gathered = True
                        for index in range(len(rows)):
                            values[index] = inputs[rows[index], factor]
                    for index in range(len(rows)):
                        columns[term, index] *= values[index]
    for index in range(len(rows)):
        columns[-1, index] = changes[rows[index]]
    for term in range(len(columns)):
        column = columns[term]
        origin = column[0]  # so that a constant column becomes exactly 0
        total = 0.0
        for index in range(len(rows)):
            total += column[index] - origin
        mean = origin + total / len(rows)
        means[term] = mean
        for index in range(len(rows)):
            column[index] -= mean
    return columns, means


@float_kernel
def sum_terms(
    inputs: np.ndarray, rows: np.ndarray, terms: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """Return the sum of `terms` times `coefficients` on each of `rows`."""
    totals = np.zeros(len(rows))
    for term in range(len(terms)):
        first = terms[term, 0]
        second = terms[term, 1]
        coefficient = coefficients[term]
        for index in range(len(rows)):
            row = rows[index]
            value = coefficient * inputs[row, first] if first >= 0 else coefficient
            totals[index] += value * inputs[row, second] if second >= 0 else value
    return totals


@kernel
def solve_normal_equations(gram: np.ndarray) -> np.ndarray:
    """Return the coefficients of the last column of `gram` on the others."""
    swept, is_used = _sweep_all(gram)
    return swept[-1, :-1] * is_used


@kernel
def select_terms(
    gram: np.ndarray,
    penalties: np.ndarray,
    linear_count: int,
    screened_count: int,
    max_count: int,
    row_count: int,
    negligible_error: float,
) -> np.ndarray:
    """Return a mask of the columns of `gram` that stepwise regression selects for the last one.

    The first `linear_count` columns are tried before the rest. A column must remove its share in
    `penalties` of the squared error. `screened_count` candidates were rejected beforehand.
    """
    swept = gram.copy()
    last = len(gram) - 1
    count = 0
    is_selected = np.zeros(last, np.bool_)
    for candidate_count in (linear_count, last):
        while swept[last, last] > negligible_error and count < max_count:
            error = swept[last, last]
            best = -1
            best_reduction = 0.0
            for column in range(candidate_count):
                is_independent = swept[column, column] > COLLINEARITY * gram[column, column]
                if is_independent and not is_selected[column]:
                    reduction = swept[column, last] ** 2 / swept[column, column]
                    if reduction > max(best_reduction, penalties[column] * error):
                        best = column
                        best_reduction = reduction
            if best < 0 or not is_reduction_significant(
                best_reduction,
                error - best_reduction,
                row_count - count - 2.0,
                float(candidate_count + screened_count),
            ):
                break
            _sweep(swept, best, 1.0)
            is_selected[best] = True
            count += 1
        count = _drop_terms(
            swept, is_selected, penalties, row_count, negligible_error, candidate_count
        )
    return is_selected


@kernel
def prune_terms(
    gram: np.ndarray, penalties: np.ndarray, row_count: int, negligible_error: float
) -> np.ndarray:
    """Return a mask of the columns of `gram` that backward elimination keeps."""
    swept, is_selected = _sweep_all(gram)
    _drop_terms(swept, is_selected, penalties, row_count, negligible_error, len(penalties))
    return is_selected


@kernel
def _drop_terms(
    swept: np.ndarray,
    is_selected: np.ndarray,
    penalties: np.ndarray,
    row_count: int,
    negligible_error: float,
    candidate_count: int,
) -> int:
    """Remove from `is_selected` the columns that do not pay, and return how many remain."""
    last = len(swept) - 1
    count = is_selected.sum()
    while count:
        error = max(0.0, swept[last, last])
        worst = -1
        worst_loss = 0.0
        for column in range(last):
            loss = -(swept[column, last] ** 2) / swept[column, column]
            if is_selected[column] and (
                worst < 0 or loss / penalties[column] < worst_loss / penalties[worst]
            ):
                worst = column
                worst_loss = loss
        is_large = worst_loss > penalties[worst] * error and error + worst_loss > negligible_error
        if is_large and is_reduction_significant(
            worst_loss, error, row_count - count - 1.0, float(candidate_count)
        ):
            break
        _sweep(swept, worst, -1.0)
        is_selected[worst] = False
        count -= 1
    return count


@kernel
def _sweep_all(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `gram` with every independent column swept, and a mask of those columns."""
    swept = gram.copy()
    is_used = np.zeros(len(gram) - 1, np.bool_)
    for column in range(len(is_used)):
        if swept[column, column] > COLLINEARITY * gram[column, column]:
            is_used[column] = True
            _sweep(swept, column, 1.0)
    return swept, is_used


@kernel
def _sweep(matrix: np.ndarray, column: int, direction: float) -> None:
    """Bring `column` into the regression (`direction` 1), or take it out again (-1)."""
    pivot = matrix[column, column]
    pivot_row = matrix[column].copy()
    for i in range(len(matrix)):
        multiplier = pivot_row[i] / pivot
        for j in range(len(matrix)):
            matrix[i, j] -= multiplier * pivot_row[j]
    for i in range(len(matrix)):
        matrix[i, column] = matrix[column, i] = direction * pivot_row[i] / pivot
    matrix[column, column] = -1 / pivot
