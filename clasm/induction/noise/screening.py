"""Tests on counts alone, which clear most exact sensors before any inference is run."""

import numpy as np

from clasm.base.compiled import lean_kernel
from clasm.induction.criterion import MIN_EVIDENCE, is_significant
from clasm.induction.noise.constants import MIN_RATE
from clasm.induction.noise.layout import Layout
from clasm.induction.noise.network import Forest, find_leaf_situations, get_leaf_starts, sum_leaves
from clasm.induction.noise.readings import NO_ACTION, Readings


def compute_rate_bounds(layout: Layout, forest: Forest, counts: np.ndarray) -> np.ndarray:
    """Return an upper bound on each sensor's rate, from the `counts` of raw readings in `forest`.

    Noise affects every leaf, so no leaf can have significantly fewer exceptions than it causes.
    """
    starts = get_leaf_starts(forest)
    totals = np.add.reduceat(counts, starts)
    exceptions = totals - np.maximum.reduceat(counts, starts)
    groups = layout.situation_groups[find_leaf_situations(forest)]
    order = np.lexsort((_bound_mean(exceptions, MIN_EVIDENCE) / np.maximum(totals, 1), groups))
    order = order[totals[order] > 0]
    groups = groups[order]
    firsts = groups.searchsorted(groups)

    def accumulate_by_group(terms: np.ndarray) -> np.ndarray:
        sums = np.append(0, terms.cumsum())
        return np.asarray(sums[1:] - sums[firsts])

    # Each group's best leaves are pooled, at the description length of choosing them.
    ranks = np.arange(len(order)) - firsts
    lengths = accumulate_by_group(np.log((np.bincount(groups)[groups] - ranks) / (ranks + 1)))
    means = _bound_mean(accumulate_by_group(exceptions[order]), MIN_EVIDENCE + lengths)
    bounds = np.ones(len(layout.groups))
    np.minimum.at(bounds, groups, means / accumulate_by_group(totals[order]))
    return bounds[layout.groups]


def _bound_mean(counts: np.ndarray, margins: np.ndarray | float) -> np.ndarray:
    """Return a Poisson mean at which the log-likelihood of `counts` has fallen by `margins`."""
    return np.asarray(counts + np.sqrt(2 * margins * counts) + margins)


def find_suspects(
    layout: Layout, readings: Readings, forest: Forest, counts: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Return the groups for which a score test rejects a rate of 0, the most evident first.

    `forest` and `counts` give the Markov chain of the raw `readings`. The test detects exceptions
    that the next step reverts more often than that chain predicts. If there are more of those than
    the group's entry of `bounds` allows, their cause is hidden state.
    """
    sensors = np.flatnonzero(bounds > MIN_RATE)
    inverse_totals = 1 / np.maximum(1, sum_leaves(forest, counts))
    starts = forest.links[forest.roots]
    sums = np.zeros((3, len(layout.groups)))
    _add_scores(layout, readings, starts, counts, inverse_totals, bounds, sensors, sums)
    scores, squares, scores_at_bounds = (np.bincount(layout.groups, row) for row in sums)
    gains = np.maximum(scores, 0) ** 2 / np.maximum(2 * squares, 1)
    groups = np.flatnonzero((scores > 0) & (scores_at_bounds < 0))
    groups = groups[np.argsort(-gains[groups], kind="stable")]
    return groups[np.array([is_significant(gain, 0.0) for gain in gains[groups]], bool)]


@lean_kernel
def _add_scores(
    layout: Layout,
    readings: Readings,
    starts: np.ndarray,
    counts: np.ndarray,
    inverse_totals: np.ndarray,
    bounds: np.ndarray,
    sensors: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums` each reading's score at rate 0, its square, and its score at `bounds`."""
    offsets = layout.offsets
    situations = layout.situations
    values, actions, _ = readings
    for state in range(1, len(values) - 1):
        if actions[state - 1] == NO_ACTION or actions[state] == NO_ACTION:
            continue
        for sensor in sensors:
            previous = values[state - 1, sensor]
            current = values[state, sensor]
            following = values[state + 1, sensor]
            value_count = offsets[sensor + 1] - offsets[sensor]
            if previous < 0 or current < 0 or following < 0:
                continue
            entry = starts[situations[actions[state - 1], sensor] + previous]
            situation = situations[actions[state], sensor]
            as_read = 0.0
            otherwise = 0.0
            for value in range(value_count):
                if counts[entry + value] == 0:
                    continue
                departure = starts[situation + value] + following
                if value == current:
                    # Half of its own count is left out, or a small sample would always fit.
                    as_read = (counts[entry + value] - 0.5) * (counts[departure] - 0.5)
                    as_read *= inverse_totals[departure]
                else:
                    otherwise += (
                        counts[entry + value] * counts[departure] * inverse_totals[departure]
                    )
            score = otherwise / (as_read * (value_count - 1)) - 1
            sums[0, sensor] += score
            sums[1, sensor] += score * score
            sums[2, sensor] += score / (1 + min(bounds[sensor], 0.5) * score)
