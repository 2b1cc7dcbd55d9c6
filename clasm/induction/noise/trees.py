"""Growing a decision tree for each situation, from the estimated state to the next reading.

The target is the raw reading. Its errors are independent of the state, so they hide no law, while
an estimate would have lost each brief change that the trees so far do not predict.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from clasm.base.compiled import kernel, popcount
from clasm.data.sensors import OFF, UNKNOWN
from clasm.induction.criterion import is_significant
from clasm.induction.noise.layout import NO_SENSOR, Layout
from clasm.induction.noise.network import LEAF, Forest
from clasm.induction.noise.readings import ABSENT, NO_ACTION, Readings


class Node(NamedTuple):
    """A node of a tree that is not yet part of a forest."""

    test: int
    value: int
    lag: int
    size: int  # the number of nodes in its subtree
    counts: np.ndarray | None  # in a leaf, how often each next value was read


class Tree(NamedTuple):
    """The nodes for one situation, in preorder."""

    situation: int
    nodes: list[Node]


class Features(NamedTuple):
    """The tests that the trees of one view may use. Those of the state after the step come last."""

    tests: np.ndarray
    values: np.ndarray
    lags: np.ndarray
    bitsets: np.ndarray  # for each test, the steps in which it holds
    entropy_terms: np.ndarray  # n log n, for each count n


class View:
    """The `steps` of one view. Its columns are the sensors outside the families, then its slots."""

    def __init__(self, layout: Layout, readings: Readings, steps: np.ndarray) -> None:
        actions = readings.actions[steps]
        slots = np.flatnonzero((layout.slots[actions] != NO_SENSOR).any(axis=0))
        self.steps = steps
        self.ground_sensors = np.flatnonzero(layout.is_ground)
        self.slot_sensors = layout.slots[actions][:, slots]
        self.tests = np.append(self.ground_sensors, len(layout.groups) + slots)
        # Any step that fills a column shows its situation and its number of values.
        slot_examples = (self.slot_sensors != NO_SENSOR).argmax(axis=0)
        examples = np.append(np.zeros_like(self.ground_sensors), slot_examples)
        slot_sensors = self.slot_sensors[slot_examples, np.arange(len(slots))]
        self.sensors = np.append(self.ground_sensors, slot_sensors)
        self.situations = layout.situations[actions[examples], self.sensors]
        self.sizes = np.diff(layout.offsets)[self.sensors]
        self.starts = np.cumsum(self.sizes) - self.sizes
        # For each value of each column:
        self.columns = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.values = np.arange(len(self.columns)) - self.starts[self.columns]

    def pack_values(self, table: np.ndarray, lag: int) -> np.ndarray:
        """Return, for each value of each column, the bitset of the steps in which `table` has it.

        `table` is states x sensors, and is read before each step if `lag` is 1, or else after it.
        """
        rows = table[self.steps + 1 - lag]
        rows[rows == ABSENT] = OFF
        in_slots = np.take_along_axis(rows, self.slot_sensors, axis=1)
        in_slots[self.slot_sensors == NO_SENSOR] = UNKNOWN
        codes = np.ascontiguousarray(np.hstack([rows[:, self.ground_sensors], in_slots]).T)
        octets = np.packbits(codes[self.columns] == self.values[:, None], axis=1)
        return np.pad(octets, ((0, 0), (0, -octets.shape[1] % 8))).view(np.uint64)


def grow_trees(
    layout: Layout,
    readings: Readings,
    estimates: np.ndarray,
    is_target: np.ndarray,
    map_function: Callable,
) -> list[Tree]:
    """Return the trees that split, for the sensors in `is_target`.

    `estimates` holds the value of each sensor in each state of `readings`.
    """
    steps = np.flatnonzero(readings.actions != NO_ACTION)
    views = layout.views[readings.actions[steps]]
    steps_by_view = np.split(steps[np.argsort(views, kind="stable")], np.bincount(views).cumsum())
    grow = partial(_grow_view, layout, readings, estimates, is_target)
    return [tree for trees in map_function(grow, filter(len, steps_by_view)) for tree in trees]


def add_trees(forest: Forest, counts: np.ndarray, trees: list[Tree]) -> tuple[Forest, np.ndarray]:
    """Return `forest` and its leaves' `counts`, with `trees` in place of their single leaves."""
    roots = forest.roots.copy()
    rows: list[tuple] = []
    all_counts = [counts]
    parameter_count = len(counts)
    for situation, nodes in trees:
        roots[situation] = len(forest.tests) + len(rows)
        for index, node in enumerate(nodes):
            node_index = roots[situation] + index
            if node.counts is None:
                link = node_index + 1 + nodes[index + 1].size
            else:
                link = parameter_count
                parameter_count += len(node.counts)
                all_counts.append(node.counts)
            rows.append((node.test, node.value, node.lag, link, node_index + node.size))
    columns = np.array(rows, np.int64).reshape(-1, 5).T
    extended = map(np.append, forest[1:], columns, strict=True)
    return Forest(roots, *extended), np.concatenate(all_counts)


def _grow_view(
    layout: Layout,
    readings: Readings,
    estimates: np.ndarray,
    is_target: np.ndarray,
    steps: np.ndarray,
) -> list[Tree]:
    """Return the trees of the view whose actions were taken in `steps`."""
    view = View(layout, readings, steps)
    before = view.pack_values(estimates, lag=1)
    after = view.pack_values(estimates, lag=0)
    next_readings = view.pack_values(readings.values, lag=0)
    is_distinct = (view.sizes[view.columns] > 2) | (view.values == 1)
    is_ground = view.columns < len(view.ground_sensors)
    earlier = np.flatnonzero(is_distinct & before.any(axis=1))
    later = np.flatnonzero(is_distinct & after.any(axis=1) & is_ground)
    both = np.append(earlier, later)
    row_counts = np.arange(len(steps) + 1)
    features = Features(
        tests=view.tests[view.columns[both]],
        values=view.values[both],
        lags=np.repeat([1, 0], [len(earlier), len(later)]),
        bitsets=np.vstack([before[earlier], after[later]]),
        entropy_terms=row_counts * np.log(np.maximum(row_counts, 1)),
    )
    trees = []
    for column in np.flatnonzero(is_target[view.sensors]):
        start = view.starts[column]
        outcomes = next_readings[start : start + view.sizes[column]]
        is_read = np.bitwise_or.reduce(outcomes)
        # To keep the network acyclic, the state after the step offers only the earlier sensors.
        later_count = later.searchsorted(start) if is_ground[start] else 0
        allowed = features._replace(bitsets=features.bitsets[: len(earlier) + later_count])
        for value in range(view.sizes[column]):
            nodes = list(_grow_nodes(allowed, outcomes, value, before[start + value] & is_read))
            if len(nodes) > 1:
                trees.append(Tree(view.situations[column] + value, nodes))
    return trees


def _grow_nodes(
    features: Features, outcomes: np.ndarray, own_value: int, rows: np.ndarray
) -> Iterator[Node]:
    """Yield in preorder the subtree that predicts `outcomes` in the steps of the bitset `rows`."""
    counts = np.zeros(len(outcomes))
    feature = _find_split(features.bitsets, features.entropy_terms, outcomes, rows, counts)
    if feature == LEAF:
        yield Node(LEAF, own_value, 1, 1, counts)
        return
    bitset = features.bitsets[feature]
    children = [
        *_grow_nodes(features, outcomes, own_value, rows & bitset),
        *_grow_nodes(features, outcomes, own_value, rows & ~bitset),
    ]
    test = (features.tests[feature], features.values[feature], features.lags[feature])
    yield Node(*test, 1 + len(children), None)
    yield from children


@kernel
def _find_split(
    bitsets: np.ndarray,
    entropy_terms: np.ndarray,
    outcomes: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Return the index of the best significant test among `bitsets`, or LEAF.

    `counts` receives the number of `rows` with each of the `outcomes`.
    """
    subsets = np.empty_like(outcomes)
    subset_sizes = np.empty(len(outcomes), np.int64)
    subset_count = 0
    row_count = 0
    log_likelihood = 0.0
    for outcome in range(len(outcomes)):
        size = 0
        for word in range(len(rows)):
            subsets[subset_count, word] = outcomes[outcome, word] & rows[word]
            size += popcount(subsets[subset_count, word])
        counts[outcome] = size
        if size:
            subset_sizes[subset_count] = size
            subset_count += 1
            row_count += size
            log_likelihood += entropy_terms[size]
    log_likelihood -= entropy_terms[row_count]
    # A split names its test, and adds a parameter for each outcome but one.
    description_length = math.log(1 + len(bitsets)) + max(0, subset_count - 1)
    if not is_significant(-log_likelihood, description_length):
        return LEAF
    best_feature = LEAF
    best_gain = 0.0
    for feature in range(len(bitsets)):
        gain = -log_likelihood
        inside_count = 0
        for subset in range(subset_count):
            size = 0
            for word in range(len(rows)):
                size += popcount(subsets[subset, word] & bitsets[feature, word])
            inside_count += size
            gain += entropy_terms[size] + entropy_terms[subset_sizes[subset] - size]
        gain -= entropy_terms[inside_count] + entropy_terms[row_count - inside_count]
        if gain > best_gain:
            best_feature = feature
            best_gain = gain
    return best_feature if is_significant(best_gain, description_length) else LEAF
