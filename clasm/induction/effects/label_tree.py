"""A classification tree for the label of each step, which places the thresholds between effects."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from clasm.data.sensors import OFF, ON
from clasm.induction.criterion import MIN_EVIDENCE, compute_table_gain, is_significant
from clasm.induction.effects.constants import EXACT_CUT_RATIO, MIN_LEAF_WIDTH
from clasm.induction.effects.regression import UNBOUNDED, Interval
from clasm.induction.effects.table import NumericTable, Region
from clasm.induction.effects.thresholds import round_threshold


@dataclass
class Node:
    """The log-probability of each label, and unless it is a leaf, a cut and its two children."""

    log_probabilities: np.ndarray
    column: int = -1
    edge: float = 0.5
    children: tuple[Node, ...] = ()


class LabelTreeBuilder:
    """Cuts steps by numbers, items and actions while the categorical gain is significant."""

    def __init__(
        self,
        table: NumericTable,
        labels: np.ndarray,
        input_indices: Sequence[int],
        item_indices: np.ndarray,
        regions: Iterable[Region] = (),
    ) -> None:
        """`labels` has one for each step. The edges of `regions` are preferred to new ones."""
        self.table = table
        self.labels = labels.astype(np.int16)
        self.label_count = int(labels.max()) + 1
        self.input_indices = input_indices
        self.item_indices = item_indices
        self.edges: dict[int, set[float]] = defaultdict(set)
        for region in regions:
            for column, interval in region.intervals.items():
                self.edges[column].update(interval)

    def build_regions(self, rows: np.ndarray, intervals: dict[int, Interval]) -> list[Region]:
        """Return the leaves of a tree on `rows`, which lie in `intervals`."""
        root = Node(np.zeros(0))
        pending = [(root, rows, intervals)]
        while pending:
            pending += self._grow_node(*pending.pop())
        leaves = []
        unvisited = [(root, Region(rows, self.table.get_actions(rows), intervals))]
        while unvisited:
            node, region = unvisited.pop()
            if node.children:
                unvisited += self._divide_region(node, region)
            else:
                leaves.append(region)
        return leaves

    def _grow_node(
        self, node: Node, rows: np.ndarray, intervals: dict[int, Interval]
    ) -> Iterator[tuple[Node, np.ndarray, dict[int, Interval]]]:
        """Give `node` its probabilities and its cut. Yield each child with its rows."""
        counts = np.bincount(self.labels[rows], minlength=self.label_count)
        node.log_probabilities = np.log(np.maximum(counts, EXACT_CUT_RATIO) / len(rows))
        minority_counts = np.sort(counts[counts > 0])[:-1]
        if not len(minority_counts):
            return
        cuts = [self._cut_by_action(rows, counts), self._cut_by_item(rows)]
        for index in self.input_indices:
            cuts.append(self._cut_by_number(rows, counts, index, intervals.get(index, UNBOUNDED)))
        gain, column, edge = max(cuts, key=lambda cut: cut[0])
        column_count = len(self.table.names) + len(self.item_indices) + 1
        # A label's rate is stated as exactly as its own count determines it.
        description_length = math.log(column_count) + np.log(minority_counts).sum() / 2
        if is_significant(gain, description_length):
            node.column = column
            node.edge = edge
            node.children = Node(np.zeros(0)), Node(np.zeros(0))
            low, high = intervals.get(column, UNBOUNDED)
            masks = self._route_rows(node, rows)
            sides = (low, edge), (edge, high)
            for child, mask, side in zip(node.children, masks, sides, strict=True):
                yield child, rows[mask], intervals | {column: side}

    def _cut_by_action(self, rows: np.ndarray, counts: np.ndarray) -> tuple[float, int, float]:
        cells = self.table.actions[rows].astype(np.int64) * self.label_count + self.labels[rows]
        cell_count = len(self.table.action_names) * self.label_count
        taken = np.bincount(cells, minlength=cell_count).reshape(-1, self.label_count)
        gains = compute_table_gain(np.stack([taken, counts - taken], axis=1))
        best = int(np.argmax(gains))
        return gains[best] - math.log(len(gains)), self.table.first_action_column + best, 0.5

    def _cut_by_item(self, rows: np.ndarray) -> tuple[float, int, float]:
        if not len(self.item_indices):
            return 0.0, -1, 0.5
        labels = self.labels[rows]
        counts = np.zeros((len(self.item_indices), 2, self.label_count))
        for label in np.unique(labels):
            items = self.table.items[rows[labels == label]][:, self.item_indices]
            for value in (OFF, ON):
                counts[:, value, label] = np.count_nonzero(items == value, axis=0)
        gains = compute_table_gain(counts)
        best = int(np.argmax(gains))
        return gains[best], len(self.table.names) + int(self.item_indices[best]), 0.5

    def _cut_by_number(
        self, rows: np.ndarray, counts: np.ndarray, index: int, interval: Interval
    ) -> tuple[float, int, float]:
        """Return the best cut of `rows`, whose gain is less the code length of its position."""
        values = self.table.get_column(index, rows)
        order = np.argsort(values)
        values = values[order]
        positions = np.flatnonzero(values[1:] > values[:-1])
        if not len(positions):
            return 0.0, index, 0.0
        labels = self.labels[rows][order]
        ranks = np.empty(len(rows), np.int64)  # of each row among those with its label
        ranks[np.argsort(labels, kind="stable")] = np.arange(len(rows))
        ranks -= (np.cumsum(counts) - counts)[labels]
        sizes = np.arange(len(rows) + 1)
        increments = np.diff(sizes * np.log(np.maximum(sizes, 1)))
        # The change in log-likelihood when each row in turn moves from above the cut to below it.
        steps = increments[ranks] - increments[counts[labels] - ranks - 1]
        gains = np.cumsum(steps - increments + increments[::-1])[positions]
        edges = values[positions + 1]
        if not self.table.scales[index].whole:
            entropy = increments.sum() - counts @ np.log(np.maximum(counts, 1))
            width = MIN_LEAF_WIDTH * self.table.get_range(index)
            is_narrow = np.minimum(edges - interval[0], interval[1] - edges) < width
            gains[is_narrow & (gains < (1 - EXACT_CUT_RATIO) * entropy)] = 0
        best = int(np.argmax(gains))
        return gains[best] - math.log(len(positions)), index, float(edges[best])

    def _route_rows(self, node: Node, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the `rows` below and above the cut. An Unknown item is in neither."""
        values = self.table.get_column(node.column, rows)
        is_below = values < node.edge if node.column < len(self.table.names) else values == OFF
        return is_below, values >= node.edge

    def _score_rows(self, root: Node, rows: np.ndarray) -> np.ndarray:
        """Return the log-probability of the label of each of `rows` under the subtree `root`."""
        scores = np.empty(len(rows))
        pending = [(root, np.arange(len(rows)))]
        while pending:
            node, indices = pending.pop()
            scores[indices] = node.log_probabilities[self.labels[rows[indices]]]
            if node.children:
                masks = self._route_rows(node, rows[indices])
                pending += zip(node.children, (indices[mask] for mask in masks), strict=True)
        return scores

    def _divide_region(self, node: Node, region: Region) -> Iterator[tuple[Node, Region]]:
        """Round the edge of `node`, and yield each child that has rows with its region."""
        column = node.column
        if column < len(self.table.names):
            node.edge = self._round_edge(node, region.rows)
        low, high = region.intervals.get(column, UNBOUNDED)
        masks = self._route_rows(node, region.rows)
        sides = (low, node.edge), (node.edge, high)
        for child, mask, side in zip(node.children, masks, sides, strict=True):
            rows = region.rows[mask]
            if mask.all():
                yield child, region
            elif len(rows) and column >= self.table.first_action_column:
                yield child, Region(rows, self.table.get_actions(rows), region.intervals)
            elif len(rows):
                yield child, Region(rows, region.actions, region.intervals | {column: side})

    def _round_edge(self, node: Node, rows: np.ndarray) -> float:
        """Return an edge in use, or the shortest, that is not significantly worse than the best.

        Edges are judged under the finished subtrees, which know the other conditions.
        """
        values = self.table.get_column(node.column, rows)
        order = np.argsort(values)
        values = values[order]
        positions = np.flatnonzero(values[1:] > values[:-1])
        if not len(positions):
            return node.edge
        below, above = (self._score_rows(child, rows[order]) for child in node.children)
        scores = np.cumsum(below - above)[positions]
        best = int(np.argmax(scores))
        is_whole = self.table.scales[node.column].whole
        worse = np.flatnonzero(scores < scores[best] - (1e-9 if is_whole else MIN_EVIDENCE))
        low = values[positions[worse[worse < best].max(initial=-1) + 1]]
        high = values[positions[worse[worse > best].min(initial=len(positions)) - 1] + 1]
        estimate = float(values[positions[best] : positions[best] + 2].mean())
        known = [edge for edge in self.edges[node.column] if low < edge <= high]
        edge = min(known, key=lambda other: (abs(other - estimate), other), default=None)
        if edge is None:
            edge = round_threshold(float(low), float(high), is_whole, estimate)
            self.edges[node.column].add(edge)
        return edge
