"""The position along one column at which two linear fits gain most over one."""

import numpy as np

from clasm.base.compiled import float_kernel, kernel
from clasm.induction.effects.constants import CUT_GRID_SIZE
from clasm.induction.effects.least_squares import COLLINEARITY


def find_best_cut(
    features: np.ndarray,
    residuals: np.ndarray,
    values: np.ndarray,
    min_size: int,
    fits_slope: bool,
    refines: bool,
) -> tuple[float, float, float]:
    """Return the reduction in squared error, and the two of `values` between which to cut.

    Each side has at least `min_size` rows. Its `residuals` are fitted on `features`, and on
    `values` if `fits_slope`. Only a grid of positions is tried unless `refines`.
    """
    order = np.argsort(values)
    return _scan_cuts(features, residuals, values, order, min_size, fits_slope, refines)


@float_kernel
def _scan_cuts(
    features: np.ndarray,
    residuals: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    min_size: int,
    fits_slope: bool,
    refines: bool,
) -> tuple[float, float, float]:
    row_count = len(values)
    width = features.shape[1] + 1
    centre = values[order[row_count // 2]]
    value_range = values[order[-1]] - values[order[0]]
    slope = fits_slope / (value_range or 1.0)
    columns = np.empty(
        (width + 1, row_count)
    )  # sorted, so that the sums run over contiguous memory
    for index in range(row_count):
        row = order[index]
        for i in range(width - 1):
            columns[i, index] = features[row, i]
        columns[width - 1, index] = (values[row] - centre) * slope
        columns[width, index] = residuals[row]
    grams = np.zeros((CUT_GRID_SIZE + 2, width + 1, width + 1))  # of the rows below each position
    workspace = grams[0].copy()
    positions = np.zeros(CUT_GRID_SIZE + 2, np.int64)
    low = min_size
    high = row_count - min_size
    best = 0
    best_reduction = 0.0
    while low <= high and value_range:
        for index in range(CUT_GRID_SIZE + 1):
            position = low + (high - low) * index // CUT_GRID_SIZE
            while position < row_count and values[order[position]] == values[order[position - 1]]:
                position += 1
            positions[index] = position
        positions[-1] = row_count
        start = 0
        for index in range(CUT_GRID_SIZE + 2):
            for i in range(width + 1):
                for j in range(i + 1):
                    first = columns[i, start : positions[index]]
                    second = columns[j, start : positions[index]]
                    total = grams[index - 1, i, j] if index else 0.0
                    for row in range(len(first)):
                        total += first[row] * second[row]
                    grams[index, i, j] = total
            start = positions[index]
        error = _compute_error(grams[-1], grams[-1], 0.0, workspace)
        for index in range(CUT_GRID_SIZE + 1):
            if positions[index] <= row_count - min_size:
                error_below = _compute_error(grams[index], grams[index], 0.0, workspace)
                error_above = _compute_error(grams[-1], grams[index], 1.0, workspace)
                if error - error_below - error_above > best_reduction:
                    best = positions[index]
                    best_reduction = error - error_below - error_above
        if not refines or not best or high - low <= CUT_GRID_SIZE:
            break
        stride = (high - low) // CUT_GRID_SIZE + 1
        low = max(min_size, best - stride)
        high = min(row_count - min_size, best + stride)
    return best_reduction, values[order[best - 1]], values[order[best]]


@kernel
def _compute_error(
    gram: np.ndarray, subtracted: np.ndarray, weight: float, workspace: np.ndarray
) -> float:
    """Return the squared error of the last column of `gram - weight * subtracted` on the rest."""
    for i in range(len(gram)):
        for j in range(i + 1):
            workspace[i, j] = gram[i, j] - weight * subtracted[i, j]
    for pivot in range(len(gram) - 1):
        diagonal = workspace[pivot, pivot]
        if diagonal > COLLINEARITY * gram[pivot, pivot]:
            for i in range(pivot + 1, len(gram)):
                for j in range(pivot + 1, i + 1):
                    workspace[i, j] -= workspace[i, pivot] * workspace[j, pivot] / diagonal
    return workspace[-1, -1]
