"""Replacing probabilities by laws, wherever the exceptions are not significant.

EM alone leaves small probabilities that fit runs of wrong readings, above all in a short log.
"""

import math

import numpy as np

from clasm.induction.criterion import is_significant
from clasm.induction.noise.constants import EXCEPTION_PROBABILITY
from clasm.induction.noise.inference import Statistics
from clasm.induction.noise.layout import NO_SENSOR, Layout
from clasm.induction.noise.network import (
    LEAF,
    Network,
    find_leaf_situations,
    get_leaf_starts,
    normalize_counts,
)
from clasm.induction.noise.readings import NO_ACTION, Readings


def select_laws(layout: Layout, network: Network, statistics: Statistics) -> Network:
    """Return `network` with a single next value in each leaf for which `statistics` allow one.

    Where a change is not significant, the leaf gets a mixture of that law and of no change.
    """
    forest = network.forest
    gains = statistics.law_gains
    starts = get_leaf_starts(forest)
    sizes = np.diff(starts, append=len(gains))
    unchanged = starts + forest.values[forest.tests == LEAF]
    best = np.lexsort((-gains, starts.repeat(sizes)))[starts]
    situations = find_leaf_situations(forest)
    groups = layout.situation_groups[situations]
    is_related = ~layout.is_unrelated[situations]
    # Facts about objects follow laws as a rule, so an exception must also name its leaf.
    is_lifted = ~layout.is_ground[groups]
    lengths = is_lifted * math.log1p(np.count_nonzero(is_lifted))

    change_gains = gains[best] - gains[unchanged]
    is_evident = _are_significant(change_gains, lengths)
    # An unrelated fact keeps a law of no change, or a poor initial distribution would overturn it.
    is_final = network.probabilities[unchanged] >= 1 - EXCEPTION_PROBABILITY
    is_changed = np.where(is_related, change_gains > 0, is_evident & ~is_final)
    best = np.where(is_changed, best, unchanged)
    step_counts = np.add.reduceat(statistics.transitions, starts)
    evident_counts = np.bincount(groups, is_evident)[groups]
    unchanged_counts = np.bincount(groups, is_related & ~is_changed & (step_counts > 1))[groups]
    # One step's share of the gain is left out, so that no reading is evidence for itself.
    log_odds = change_gains * (1 - 1 / np.maximum(1, step_counts))
    log_odds -= np.log1p(unchanged_counts / np.maximum(1, evident_counts))
    change_probabilities = np.where(is_evident, 1, np.exp(-np.logaddexp(0, -log_odds)))

    laws = np.zeros(len(gains))
    laws[best] = change_probabilities
    laws[unchanged] += 1 - change_probabilities
    has_exceptions = _are_significant(-gains[best], lengths).repeat(sizes)
    probabilities = np.where(has_exceptions, network.probabilities, normalize_counts(forest, laws))
    return network._replace(probabilities=probabilities)


def gather_slot_beliefs(
    layout: Layout, readings: Readings, beliefs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the situation, and the entry of `beliefs`, of each value of each slot in each step."""
    is_filled = layout.slots[readings.actions] != NO_SENSOR
    is_filled[readings.actions == NO_ACTION] = False
    states, slots = np.nonzero(is_filled)
    actions = readings.actions[states]
    sensors = layout.slots[actions, slots]
    sizes = np.diff(layout.offsets)[sensors]
    values = np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes).repeat(sizes)
    situations = layout.situations[actions, sensors].repeat(sizes) + values
    return situations, beliefs[states.repeat(sizes), layout.offsets[sensors].repeat(sizes) + values]


def estimate_weights(layout: Layout, situations: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """Return the likelihood that each situation's action is taken in it.

    An action that is taken only where it is legal is evidence of its preconditions. So a situation
    is ruled out unless the `beliefs` that `situations` occurred are significant.
    """

    def sum_by_situation(terms: np.ndarray) -> np.ndarray:
        return np.bincount(situations, terms, len(layout.situation_groups))

    def compute_log_likelihoods(shares: np.ndarray | float) -> np.ndarray:
        return sum_by_situation(np.log(shares * beliefs + (1 - shares) * (1 - beliefs)))

    beliefs = beliefs.astype(np.float64).clip(0, 1)
    step_counts = sum_by_situation(np.ones(len(beliefs)))
    shares = sum_by_situation(beliefs) / np.maximum(step_counts, 1)
    gains = compute_log_likelihoods(shares[situations])
    gains -= compute_log_likelihoods(EXCEPTION_PROBABILITY)
    is_ruled_out = (step_counts > 0) & (shares < 0.5) & ~_are_significant(gains, 0.0)
    # By the rule of succession, twice: that the precondition is false, and that it fails here.
    return np.where(is_ruled_out, np.maximum((1 + step_counts) ** -2, EXCEPTION_PROBABILITY), 1.0)


def _are_significant(gains: np.ndarray, description_lengths: np.ndarray | float) -> np.ndarray:
    """Return `is_significant` for each of `gains`."""
    return np.asarray(is_significant.py_func(gains, description_lengths))  # type: ignore[attr-defined]
