"""A model tree: regions of the steps, each with a short linear fit of its own."""

import heapq
import math
from collections import deque
from itertools import combinations, count

import numpy as np

from clasm.induction.effects.constants import (
    EXACT_CUT_RATIO,
    LEAF_PENALTY,
    MAX_OUTLIER_SHARE,
    MIN_LEAF_SIZE,
    OUTLIER_SPREAD_COUNT,
    PRODUCT_ERROR_RATIO,
    ROUNDING_PENALTY,
    SEPARATION_RATIO,
    STRONG_CUT_RATIO,
    TERM_SAMPLE_SIZE,
)
from clasm.induction.effects.label_tree import LabelTreeBuilder
from clasm.induction.effects.leaves import Leaf, LeafCutter, sum_errors
from clasm.induction.effects.modes import find_modes, find_outliers
from clasm.induction.effects.regression import (
    UNBOUNDED,
    RegressionTarget,
    fit_regression,
)
from clasm.induction.effects.table import NumericTable

BY_ACTION = -1  # the border of two leaves that differ only in their actions


def build_model_tree(
    table: NumericTable, target: RegressionTarget, rows: np.ndarray, rng: np.random.Generator
) -> list[Leaf]:
    """Return the leaves of a tree for `target` on `rows`, with products only where they pay."""
    floor = target.compute_error_floor(len(rows))
    exact_floor = floor * 1e-6
    builder = ModelTreeBuilder(table, target._replace(degree=2), rng)
    grown = builder.grow_leaves(rows)
    quadratic = builder.join_leaves(grown)
    quadratic_error = sum_errors(quadratic)
    has_products = any(len(leaf.fit.terms[-1]) > 1 for leaf in quadratic)
    if not has_products and (len(quadratic) == 1 or quadratic_error < exact_floor):
        return quadratic
    builder = ModelTreeBuilder(table, target._replace(degree=1), rng)
    linear = builder.grow_leaves(rows, len(grown) + 1 if has_products else math.inf)
    if has_products and sum_errors(linear) > max(floor, quadratic_error / PRODUCT_ERROR_RATIO**2):
        return quadratic
    linear = builder.join_leaves(linear)
    error = sum_errors(linear)
    is_shorter = len(quadratic) < len(linear) and quadratic_error < max(floor, error)
    is_more_accurate = quadratic_error < PRODUCT_ERROR_RATIO * error and error > floor
    return quadratic if (is_shorter and error > exact_floor) or is_more_accurate else linear


class ModelTreeBuilder:
    """Splits leaves by a number, an item, an action, or the modes of their residuals."""

    def __init__(
        self, table: NumericTable, target: RegressionTarget, rng: np.random.Generator
    ) -> None:
        self.table = table
        self.target = target
        self.rng = rng
        self.cutter = LeafCutter(table, target, rng)
        self.branches = count(1)

    def grow_leaves(self, rows: np.ndarray, max_leaf_count: float = math.inf) -> list[Leaf]:
        """Make the split of `rows` that removes most error while any pays. Return the leaves."""
        leaves = [self.cutter.make_leaf(rows, self.table.get_actions(rows), {}, None)]
        tie_breakers = count(1)
        # By the change in error. A leaf is split only when its whole error is at the front.
        queue: list[tuple[float, int, Leaf, list[Leaf]]] = [(-math.inf, 0, leaves[0], [])]
        floor = self.target.compute_error_floor(len(rows))
        while queue and len(leaves) < max_leaf_count:
            change, _, parent, children = heapq.heappop(queue)
            # The noise of other actions and modes must not hide the structure of this one.
            unfinished = {entry[2] for entry in queue}
            error = sum_errors(
                leaf for leaf in leaves if leaf in unfinished or not _is_unrelated(leaf, parent)
            )
            if error <= floor:
                break
            group_count = len({leaf.actions for leaf in leaves})
            penalty = LEAF_PENALTY / group_count
            if children and children[0].intervals != parent.intervals:
                penalty *= len(leaves) / group_count
            if -change < penalty * error:
                break
            if children:
                leaves = [leaf for leaf in leaves if leaf is not parent] + children
                for child in children:
                    heapq.heappush(queue, (-child.error, next(tie_breakers), child, []))
            elif children := self._split_leaf(parent):
                change = sum_errors(children) - parent.error
                heapq.heappush(queue, (change, next(tie_breakers), parent, children))
        return leaves

    def join_leaves(self, leaves: list[Leaf]) -> list[Leaf]:
        """Join neighbours among `leaves` that one fit serves, or else move the edge between them.

        An early cut may fall inside a true region, whose ends only later cuts reveal.
        """
        floor = self.target.compute_error_floor(sum(len(leaf.rows) for leaf in leaves))
        pairs = deque(combinations(leaves, 2))
        while pairs:
            pair = pairs.popleft()
            border = _find_border(*pair)
            if border is None or not all(leaf in leaves for leaf in pair):
                continue
            union = self._unite_leaves(*pair, border)
            loss = union.error - sum_errors(pair)
            error = sum_errors(leaves)
            group_count = len({leaf.actions for leaf in leaves})
            max_loss = min(error * LEAF_PENALTY / group_count, sum_errors(pair))
            is_cheap = loss < max_loss or error + loss <= floor
            is_needed = self.cutter.is_cut_significant(loss, sum_errors(pair), len(union.rows))
            if is_cheap or not is_needed:
                replacements = [union]
            elif 0 <= border < len(self.table.names):
                replacements = self.cutter.cut_leaf(union, [border])
                if sum_errors(replacements) * (1 + ROUNDING_PENALTY) >= sum_errors(pair):
                    continue
            else:
                continue
            if replacements:
                others = [leaf for leaf in leaves if leaf not in pair]
                leaves = others + replacements
                pairs.extend((other, leaf) for leaf in replacements for other in others)
        return [self._drop_outliers(leaf, leaves) for leaf in leaves]

    def _drop_outliers(self, leaf: Leaf, leaves: list[Leaf]) -> Leaf:
        """Return `leaf` without the outliers that joining has brought in, or no split has removed.

        They are gross, or else beside an edge and explained by another of `leaves`: noise has moved
        their readings over the edge.
        """
        errors = np.abs(leaf.fit.compute_residuals(self.target, leaf.rows))
        limit = max(OUTLIER_SPREAD_COUNT * float(np.median(errors)), self.target.tolerance)
        is_far = errors > limit
        far_rows = leaf.rows[is_far]
        rows = far_rows[self.table.find_near_edges(far_rows, leaf.intervals)]
        if 2 * len(rows) > len(far_rows):
            neighbours = (other for other in leaves if other.actions & leaf.actions)
            residuals = [other.fit.compute_residuals(self.target, rows) for other in neighbours]
            if np.abs(residuals).min(axis=0).mean() > limit / 2:
                return leaf
        elif errors[is_far] @ errors[is_far] > SEPARATION_RATIO * leaf.error:
            rows = leaf.rows[find_outliers(self.target, leaf.rows, leaf.fit.terms)]
        else:
            return leaf
        return self.cutter.make_leaf(
            np.setdiff1d(leaf.rows, rows), leaf.actions, leaf.intervals, leaf
        )

    def _split_leaf(self, leaf: Leaf) -> list[Leaf]:
        """Return the children of `leaf`, or none.

        Gross outliers go first, since they swamp every other test. Modes go before a weak cut,
        which would only change their proportions.
        """
        rows, residuals = self.cutter.get_unexplained(leaf)
        floor = self.target.compute_error_floor(len(rows)) * EXACT_CUT_RATIO
        if len(rows) < 2 * MIN_LEAF_SIZE or leaf.error <= floor:
            return []
        if _is_dominated_by_tail(residuals) or _is_dominated_by_tail(self.target.changes[rows]):
            children = self._trim_leaf(leaf, rows)
            if children and children[0].error < MAX_OUTLIER_SHARE * leaf.error:
                return children
        children = self.cutter.cut_leaf(leaf, self.cutter.shortlist_columns(leaf, rows, residuals))
        if children and sum_errors(children) < STRONG_CUT_RATIO * leaf.error:
            return children
        is_second = find_modes(self.target, rows, self.cutter.list_terms(leaf), self.rng)
        if is_second is None or min(is_second.sum(), (~is_second).sum()) < MIN_LEAF_SIZE:
            sizes = np.abs(residuals)
            has_tail = sizes.max() > OUTLIER_SPREAD_COUNT * np.median(sizes)
            return self._trim_leaf(leaf, rows) if has_tail and not children else children
        second_rows = rows[is_second]
        modes = self._make_mixture(leaf, [np.setdiff1d(leaf.rows, second_rows), second_rows])
        if sum_errors(modes) < EXACT_CUT_RATIO * leaf.error:
            return modes
        if sum_errors(modes) >= leaf.error or self._is_determined(rows, is_second):
            return children
        return children if children and self._is_strong_in_two_cuts(leaf, children) else modes

    def _is_strong_in_two_cuts(self, leaf: Leaf, halves: list[Leaf]) -> bool:
        """Return whether one more cut by a number in each of `halves` makes the cut strong."""
        columns = list(self.target.input_indices)
        error = sum(sum_errors(self.cutter.cut_leaf(half, columns) or [half]) for half in halves)
        return error < STRONG_CUT_RATIO * leaf.error

    def _is_determined(self, rows: np.ndarray, labels: np.ndarray) -> bool:
        """Return whether numbers and actions leave little doubt of the `labels` of `rows`.

        The modes are then parts of one surface, which cuts separate better than residuals do.
        """
        all_labels = np.zeros(len(self.table.actions))
        all_labels[rows] = labels
        sample = rows[:: max(1, len(rows) // TERM_SAMPLE_SIZE)]
        max_error = STRONG_CUT_RATIO * len(sample) * all_labels[sample].var()
        target = self.target._replace(changes=all_labels, bounds=UNBOUNDED, negligible_error=0.0)
        if fit_regression(target._replace(degree=2), sample)[1] < max_error:
            return True
        no_items = np.zeros(0, np.int64)
        builder = LabelTreeBuilder(self.table, all_labels, self.target.input_indices, no_items)
        regions = builder.build_regions(sample, {})
        return bool(sum(len(r.rows) * all_labels[r.rows].var() for r in regions) < max_error)

    def _trim_leaf(self, leaf: Leaf, rows: np.ndarray) -> list[Leaf]:
        """Return `leaf` without the outliers among `rows`, and those if they can make a leaf."""
        outliers = rows[find_outliers(self.target, rows, self.cutter.list_terms(leaf))]
        if not len(outliers):
            return []
        inliers = np.setdiff1d(leaf.rows, outliers)
        outliers = outliers[~self.table.find_near_edges(outliers, leaf.intervals)]
        has_own_action = not self.table.get_actions(outliers) <= self.table.get_actions(inliers)
        if len(outliers) >= MIN_LEAF_SIZE or has_own_action:
            return self._make_mixture(leaf, [inliers, outliers])
        return [self.cutter.make_leaf(inliers, leaf.actions, leaf.intervals, leaf)]

    def _make_mixture(self, parent: Leaf, parts: list[np.ndarray]) -> list[Leaf]:
        """Return a leaf with a new branch for each of the `parts` of the rows of `parent`."""
        leaves = []
        for rows in parts:
            leaf = self.cutter.make_leaf(
                rows, self.table.get_actions(rows), parent.intervals, parent
            )
            leaf.branch = next(self.branches)
            leaf.mixture = parent.mixture or parent
            leaves.append(leaf)
        return leaves

    def _unite_leaves(self, first: Leaf, second: Leaf, border: int) -> Leaf:
        intervals = dict(first.intervals)
        if border != BY_ACTION:
            edges = first.intervals[border] + second.intervals[border]
            intervals[border] = min(edges), max(edges)
            if intervals[border] == UNBOUNDED:
                del intervals[border]
        rows = np.append(first.rows, second.rows)
        return self.cutter.make_leaf(rows, first.actions | second.actions, intervals, first)


def _is_dominated_by_tail(values: np.ndarray) -> bool:
    """Return whether as few of `values` as may be outliers hold most of their variance."""
    squares = np.square(values - values.mean())
    inlier_count = len(values) - int(MAX_OUTLIER_SHARE * len(values))
    inlier_sum = np.partition(squares, inlier_count - 1)[:inlier_count].sum()
    return bool(inlier_sum < MAX_OUTLIER_SHARE * squares.sum())


def _is_unrelated(leaf: Leaf, other: Leaf) -> bool:
    """Return whether `leaf` is a whole mode or whole actions, of which `other` is no part."""
    is_separate = leaf.branch != other.branch or not leaf.actions & other.actions
    return is_separate and leaf.intervals.items() <= other.intervals.items()


def _find_border(first: Leaf, second: Leaf) -> int | None:
    """Return the one column along which `first` and `second` touch, `BY_ACTION`, or None."""
    if first.branch != second.branch:
        return None
    if first.actions != second.actions:
        return BY_ACTION if first.intervals == second.intervals else None
    columns = {column for column, _ in first.intervals.items() ^ second.intervals.items()}
    if len(columns) != 1:
        return None
    column = columns.pop()
    one, other = (leaf.intervals.get(column, UNBOUNDED) for leaf in (first, second))
    return column if one[1] == other[0] or other[1] == one[0] else None
