"""The parameters of the noise model: a dynamic Bayesian network with a decision tree for each
situation, and a rate of wrong readings for each sensor."""

from typing import NamedTuple

import numpy as np

from clasm.base.compiled import kernel
from clasm.induction.noise.constants import EXCEPTION_PROBABILITY
from clasm.induction.noise.layout import Layout
from clasm.induction.noise.readings import NO_ACTION, Readings

LEAF = -1


class Forest(NamedTuple):
    """Decision trees in preorder. The child for which a node's test holds is the next node."""

    roots: np.ndarray  # for each situation
    tests: np.ndarray  # for each node: a sensor, or the sensor count plus a slot; or LEAF
    values: np.ndarray  # the value that a node tests for; in a leaf, the situation's own value
    lags: np.ndarray  # 1 if it tests the state before the step, and 0 if the state after it
    links: np.ndarray  # the child for which the test fails; in a leaf, its first parameter
    ends: np.ndarray  # the node after its subtree


class Network(NamedTuple):
    """The distributions of true states, and of their readings."""

    forest: Forest
    probabilities: np.ndarray  # for each leaf and next value
    initial: np.ndarray  # for each sensor and value, as an episode starts
    rates: np.ndarray  # for each sensor
    weights: np.ndarray  # for each situation, the likelihood that its action is taken in it


def count_transitions(layout: Layout, readings: Readings) -> tuple[Forest, np.ndarray]:
    """Return a forest of single leaves, and how often `readings` show each leaf's next values."""
    situation_count = len(layout.situation_groups)
    sizes = np.diff(layout.offsets)[layout.situation_groups]
    step_counts = np.zeros(situation_count)
    _add_counts(layout.situations, readings, np.arange(situation_count), False, step_counts)
    # Memory must not grow with actions x values x values, so unrepeated situations share a leaf.
    is_shared = (step_counts < 2) & (sizes > 2)
    owners = np.arange(situation_count)
    shared_owners = np.zeros(len(layout.groups), np.int64)
    shared_owners[layout.situation_groups[is_shared]] = owners[is_shared]
    owners[is_shared] = shared_owners[layout.situation_groups[is_shared]]
    is_leaf = owners == np.arange(situation_count)
    roots = (np.cumsum(is_leaf) - 1)[owners]
    links = np.cumsum(sizes[is_leaf]) - sizes[is_leaf]
    tests = np.full(len(links), LEAF)
    values = layout.situation_values[is_leaf]
    ends = np.arange(1, len(links) + 1)
    counts = np.zeros(sizes[is_leaf].sum())
    _add_counts(layout.situations, readings, links[roots], True, counts)
    return Forest(roots, tests, values, np.ones_like(links), links, ends), counts


@kernel
def _add_counts(
    situations: np.ndarray,
    readings: Readings,
    indices: np.ndarray,
    by_next_value: bool,
    counts: np.ndarray,
) -> None:
    """Count each transition at its situation's entry of `indices`, plus its next value if asked."""
    values, actions, _ = readings
    for state in range(len(values) - 1):
        action = actions[state]
        if action == NO_ACTION:
            continue
        for sensor in range(values.shape[1]):
            value = values[state, sensor]
            next_value = values[state + 1, sensor]
            if value >= 0 and next_value >= 0:
                index = indices[situations[action, sensor] + value]
                counts[index + next_value if by_next_value else index] += 1


def get_leaf_starts(forest: Forest) -> np.ndarray:
    """Return the index of the first parameter of each leaf of `forest`."""
    return np.asarray(forest.links[forest.tests == LEAF])


def find_leaf_situations(forest: Forest) -> np.ndarray:
    """Return a situation of each leaf of `forest`. One that a tree has replaced gets any."""
    situations = np.zeros(len(forest.tests), np.int64)
    situations[forest.roots] = np.arange(len(forest.roots))
    roots = np.zeros(len(forest.tests), np.int64)
    roots[forest.roots] = forest.roots
    return np.asarray(situations[np.maximum.accumulate(roots)][forest.tests == LEAF])


def sum_leaves(forest: Forest, counts: np.ndarray) -> np.ndarray:
    """Return, for each of `counts`, the total of its leaf in `forest`."""
    starts = get_leaf_starts(forest)
    return np.add.reduceat(counts, starts).repeat(np.diff(starts, append=len(counts)))


def normalize_counts(forest: Forest, counts: np.ndarray) -> np.ndarray:
    """Return the probabilities for `counts`. An empty leaf of `forest` keeps its value."""
    starts = get_leaf_starts(forest)
    sizes = np.diff(starts, append=len(counts))
    counts = counts.copy()
    counts[starts + forest.values[forest.tests == LEAF]] += np.add.reduceat(counts, starts) == 0
    floors = (EXCEPTION_PROBABILITY / sizes).repeat(sizes)
    return np.asarray((1 - EXCEPTION_PROBABILITY) * counts / sum_leaves(forest, counts) + floors)
