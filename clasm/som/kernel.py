"""Kohonen's online rule, at a cost of nonzeros x nodes for each row.

The rule is MiniSom's: `w += rate(t) * exp(-grid_distance^2 / (2 sigma(t)^2)) * (x - w)` on every
node, with rate and sigma falling to a third over a call. A node's weights are kept as
`scale[node] * v[:, node]`, so pulling it toward a row shrinks one number and touches only the row's
nonzero columns.
"""

import math

import numpy as np

from clasm.base.compiled import float_kernel
from clasm.som.lanes import NARROW, WIDE, load, plus_times, store
from clasm.som.rows import Rows

FAR = 1e30  # a padding node's squared norm, so that it never wins
FAINT = 1e-7  # a pull below float32's precision
SMALLEST_SCALE = 1e-24
SMALLEST_WEIGHT = 1e-12  # smaller weights become 0, since denormal floats are slow

f32 = np.float32


@float_kernel
def present(
    v: np.ndarray,
    side: int,
    rows: Rows,
    order: np.ndarray,
    pace: tuple[float, float],
    winners: np.ndarray,
) -> float:
    """Present rows in `order` to the weights `v` (columns x padded nodes), changing them in place.

    Fills in each row's winner and returns the mean distance to it. `pace` is the rate and
    sigma to start with; a rate of 0 only measures.
    """
    (_, starts, columns, values), (rate, sigma), padded = rows, pace, v.shape[1]
    scale, norm, dot = np.empty(padded, f32), np.empty(padded, f32), np.empty(padded, f32)
    work, bell = np.zeros(padded, f32), np.zeros(2 * side + NARROW, f32)
    pull, zeros = np.zeros(padded + NARROW, f32), np.zeros(WIDE, f32)
    for node in range(padded):
        scale[node] = 1
    _fold(v, scale, norm, side)
    ranks = work.view(np.int32)  # floats of one sign sort as their bits do, and integers vectorise
    error = 0.0
    for t in range(len(order)):
        # Unsigned indices spare numba its check for negative ones, which stops vectorisation.
        nonzeros = range(np.uint64(starts[order[t]]), np.uint64(starts[order[t] + 1]))
        length = f32(0)
        for at in nonzeros:
            length += values[at] * values[at]

        for node in range(0, padded, WIDE):
            sums = load(zeros, 0, WIDE)
            for at in nonzeros:
                sums = plus_times(sums, values[at], load(v, columns[at] * padded + node, WIDE))
            store(dot, node, sums)
        for node in range(padded):
            dot[node] *= scale[node]
            work[node] = abs(norm[node] - f32(2) * dot[node] + length)
        nearest = np.int64(ranks[0]) << 32
        for node in range(padded):
            nearest = min(nearest, np.int64(ranks[node]) << 32 | node)
        winner = int(nearest & 0xFFFFFFFF)
        winners[order[t]] = winner
        error += math.sqrt(work[winner])
        if rate == 0:
            continue

        decay = 1 / (1 + 2 * t / len(order))
        reach = _fill_bell(bell[: 2 * side], sigma * decay)
        row, column = winner // side, winner % side
        top, bottom = max(0, row - reach), min(side, row + reach + 1)
        low, high = top * side // NARROW * NARROW, -(-bottom * side // NARROW) * NARROW
        nothing = load(zeros, 0, NARROW)
        store(pull, low, nothing)
        for y in range(top, bottom):
            strength = f32(rate * decay) * bell[side + y - row]
            for x in range(0, side, NARROW):  # what spills into the next row is overwritten
                heights = load(bell, side + x - column, NARROW)
                store(pull, y * side + x, plus_times(nothing, strength, heights))
        store(pull, bottom * side, nothing)
        shrunk = False
        for node in range(np.uint64(low), np.uint64(high)):
            h = pull[node]
            keep = f32(1) - h
            norm[node] = keep * keep * norm[node] + h * (f32(2) * keep * dot[node] + h * length)
            scale[node] *= keep
            pull[node] = h / scale[node]
            shrunk |= scale[node] < f32(SMALLEST_SCALE)
        while low + WIDE <= high:
            wide = load(pull, low, WIDE)
            for at in nonzeros:
                place = columns[at] * padded + low
                store(v, place, plus_times(load(v, place, WIDE), values[at], wide))
            low += WIDE
        for node in range(low, high, NARROW):
            narrow = load(pull, node, NARROW)
            for at in nonzeros:
                place = columns[at] * padded + node
                store(v, place, plus_times(load(v, place, NARROW), values[at], narrow))
        if shrunk:
            _fold(v, scale, norm, side)
    _fold(v, scale, norm, side)
    return error / len(order)


@float_kernel
def _fill_bell(bell: np.ndarray, sigma: float) -> int:
    """A Gaussian about the middle of `bell`, from one exp. Returns how far it is above FAINT."""
    middle = len(bell) // 2
    ratio = math.exp(-0.5 / (sigma * sigma))
    height, step, reach = 1.0, ratio, 0
    for distance in range(middle):
        if height < FAINT:
            height = step = 0.0
        else:
            reach = distance
        bell[middle - distance] = bell[middle + distance] = height
        height *= step
        step *= ratio * ratio
    return reach


@float_kernel
def _fold(v: np.ndarray, scale: np.ndarray, norm: np.ndarray, side: int) -> None:
    """Multiply the scales back into the weights, and recompute the squared norms."""
    for node in range(len(norm)):
        norm[node] = 0 if node < side * side else FAR
    for column in range(v.shape[0]):
        for node in range(v.shape[1]):
            weight = v[column, node] * scale[node]
            weight = weight if abs(weight) > f32(SMALLEST_WEIGHT) else f32(0)
            v[column, node] = weight
            norm[node] += weight * weight
    for node in range(len(scale)):
        scale[node] = 1
