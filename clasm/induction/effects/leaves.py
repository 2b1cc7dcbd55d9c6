"""The leaves of a model tree, and the best cut of one by a number, an item or an action."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from clasm.data.sensors import OFF, ON
from clasm.induction.effects.constants import (
    EXACT_CUT_RATIO,
    MAX_EDGE_DISTANCE,
    MAX_INDICATOR_COUNT,
    MAX_PRODUCT_INPUT_COUNT,
    MAX_TERM_COUNT,
    MIN_LEAF_SIZE,
    MIN_LEAF_WIDTH,
    MIN_SUPPORT_SIZE,
    ROUNDING_PENALTY,
    SAMPLE_SIZE,
    SHORTLIST_SIZE,
)
from clasm.induction.effects.least_squares import is_reduction_significant
from clasm.induction.effects.regression import (
    UNBOUNDED,
    Interval,
    LinearFit,
    RegressionTarget,
    Term,
    build_design_matrix,
    find_unclipped,
    fit_regression,
    is_whole,
    refit_regression,
)
from clasm.induction.effects.splitter import find_best_cut
from clasm.induction.effects.table import NumericTable, Region


@dataclass(eq=False)
class Leaf(Region):
    """A region and its fit.

    A split by residuals starts a new `branch`, whose context no longer selects its rows. `mixture`
    is the region in which the first such split above the leaf was made.
    """

    fit: LinearFit
    error: float
    branch: int = 0
    mixture: Region | None = None


def sum_errors(leaves: Iterable[Leaf]) -> float:
    """Return the squared error of `leaves` together."""
    return sum(leaf.error for leaf in leaves)


class LeafCutter:
    """Fits leaves for one target, and cuts them where the Gaussian gain is significant."""

    def __init__(
        self, table: NumericTable, target: RegressionTarget, rng: np.random.Generator
    ) -> None:
        self.table = table
        self.target = target
        self.rng = rng
        self.number_count = len(table.names)
        # A further column, along which one cut divides many actions into two sets.
        self.action_order_column = table.first_action_column + len(table.action_names)
        self.edges: dict[int, set[float]] = defaultdict(set)  # in use; later cuts prefer them
        has_few_inputs = len(target.input_indices) <= MAX_PRODUCT_INPUT_COUNT
        self.used_inputs = set(target.input_indices if has_few_inputs else ())

    def make_leaf(
        self,
        rows: np.ndarray,
        actions: frozenset[int],
        intervals: dict[int, Interval],
        parent: Leaf | None,
        template: LinearFit | None = None,
    ) -> Leaf:
        """Fit a leaf on `rows` in the branch of `parent`, with the terms of `template` if given."""
        if template:
            fit, error = refit_regression(self.target, rows, template)
        else:
            fit, error = fit_regression(self.target, rows)
        self.used_inputs.update(*fit.terms)
        if parent is None:
            return Leaf(rows, actions, intervals, fit, error)
        return Leaf(rows, actions, intervals, fit, error, parent.branch, parent.mixture)

    def get_unexplained(self, leaf: Leaf) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of `leaf` and their residuals, without those that a bound explains."""
        residuals = leaf.fit.compute_residuals(self.target, leaf.rows)
        is_kept = find_unclipped(self.target, leaf.rows, leaf.fit.bounds)
        is_kept |= np.abs(residuals) > self.target.negligible_error
        return leaf.rows[is_kept], residuals[is_kept]

    def list_terms(self, leaf: Leaf) -> list[Term]:
        """Return the terms that a child of `leaf` is likely to use, the constant first."""
        return sorted({*leaf.fit.terms, *((index,) for index in self.used_inputs)})

    def is_cut_significant(
        self, reduction: float, error: float, row_count: int, extra_term_count: int = 0
    ) -> bool:
        """Return whether the best of all cuts of `row_count` rows pays for itself."""
        cut_count = (self.number_count + 1) * row_count + self.table.first_action_column
        candidate_count = cut_count * float(MAX_TERM_COUNT) ** extra_term_count
        return is_reduction_significant(reduction, error, float(row_count), candidate_count)

    def _rank_cuts(
        self, leaf: Leaf, rows: np.ndarray, residuals: np.ndarray, columns: list[int], refines: bool
    ) -> list[tuple[float, int, float]]:
        """Return the error reduction, column and edge of each column's best cut, best first."""
        terms = self.list_terms(leaf)
        features = build_design_matrix(self.target, rows, terms)
        cuts = []
        for column in columns:
            is_number = column < self.number_count
            values = self._get_values(leaf, column, rows)
            known: slice | np.ndarray = slice(None)
            if not is_number and values.min() < 0:
                known = values >= 0
            fits_slope = is_number and (column,) not in terms
            reduction, below, above = find_best_cut(
                features[known], residuals[known], values[known], MIN_LEAF_SIZE, fits_slope, refines
            )
            # An item or an action wins a tie with a number.
            cuts.append((reduction * (1 if is_number else 1 + 1e-9), column, (below + above) / 2))
        return sorted(cuts, key=lambda cut: -cut[0])

    def shortlist_columns(self, leaf: Leaf, rows: np.ndarray, residuals: np.ndarray) -> list[int]:
        """Return the columns with the best cuts on a sample that includes the worst residuals."""
        if len(rows) > SAMPLE_SIZE:
            worst_count = SAMPLE_SIZE // 5
            sample = np.union1d(
                self.rng.choice(len(rows), SAMPLE_SIZE - worst_count, replace=False),
                np.argpartition(-np.abs(residuals), worst_count)[:worst_count],
            )
            rows = rows[sample]
            residuals = residuals[sample]
        actions = np.array(sorted(leaf.actions))
        if len(actions) <= 2:
            actions = actions[1:]  # the first gives the same cut as the second
        is_taken = (self.table.actions[rows, None] == actions).astype(np.int8)
        actions = actions[_shortlist_indicators(is_taken, residuals)]
        items = _shortlist_indicators(self.table.items[rows], residuals)
        columns = list(self.target.input_indices)
        columns += (self.number_count + items).tolist()
        columns += (self.table.first_action_column + actions).tolist()
        if len(leaf.actions) > MAX_INDICATOR_COUNT:
            columns.append(self.action_order_column)
        cuts = self._rank_cuts(leaf, rows, residuals, columns, False)
        return [column for reduction, column, _ in cuts[:SHORTLIST_SIZE] if reduction > 0]

    def _get_values(self, leaf: Leaf, column: int, rows: np.ndarray) -> np.ndarray:
        """Return `column` on `rows`. Actions are ordered by their mean residual in `leaf`."""
        if column != self.action_order_column:
            return self.table.get_column(column, rows)
        actions = self.table.actions[leaf.rows]
        sums = np.bincount(actions, leaf.fit.compute_residuals(self.target, leaf.rows))
        order = np.argsort(sums / np.maximum(1, np.bincount(actions)))
        return np.argsort(order)[self.table.actions[rows]].astype(float)

    def cut_leaf(self, leaf: Leaf, columns: list[int]) -> list[Leaf]:
        """Return the halves of `leaf` at its best significant cut along one of `columns`."""
        rows, residuals = self.get_unexplained(leaf)
        if not columns or len(rows) < 2:
            return []
        for reduction, column, edge in self._rank_cuts(leaf, rows, residuals, columns, True):
            if column == self.action_order_column:
                # Ordering the actions has fitted one mean to each.
                reduction -= len(leaf.actions) * leaf.error / len(rows)
            if not self.is_cut_significant(reduction, leaf.error - reduction, len(rows)):
                continue
            halves = self._divide_leaf(leaf, column, edge)
            if halves and column < self.number_count:
                halves = self._round_edge(leaf, column, halves)
            if halves and self._is_supported(leaf, halves):
                return halves
        return []

    def _is_supported(self, leaf: Leaf, halves: list[Leaf]) -> bool:
        """Return whether the gain of `halves` is significant, and not due to a few rows."""
        reductions = np.concatenate(
            [
                leaf.fit.compute_residuals(self.target, half.rows) ** 2
                - half.fit.compute_residuals(self.target, half.rows) ** 2
                for half in halves
            ]
        )
        reduction = float(reductions.sum())
        support_size = min(MIN_SUPPORT_SIZE, min(len(half.rows) for half in halves) / 2)
        is_spread = reduction**2 >= support_size * (reductions @ reductions)
        if not is_spread and sum_errors(halves) >= EXACT_CUT_RATIO * leaf.error:
            return False
        term_count = _count_terms(halves)
        extra_term_count = max(0, term_count - len(leaf.fit.terms) - 1)
        row_count = len(reductions) - term_count
        return self.is_cut_significant(reduction, sum_errors(halves), row_count, extra_term_count)

    def _divide_leaf(
        self, leaf: Leaf, column: int, edge: float, templates: Sequence[Leaf] = ()
    ) -> list[Leaf]:
        """Return the halves of `leaf` at `edge`, with the terms of `templates` if given.

        A row in which the item of `column` is Unknown goes to neither half.
        """
        values = self._get_values(leaf, column, leaf.rows)
        is_known = (column < self.number_count) | (values >= 0)
        parts = leaf.rows[is_known & (values < edge)], leaf.rows[values >= edge]
        if min(map(len, parts)) < MIN_LEAF_SIZE:
            return []
        if column >= self.table.first_action_column:
            upper = self.table.get_actions(parts[1])
            return [
                self.make_leaf(rows, actions, leaf.intervals, leaf)
                for rows, actions in zip(parts, (leaf.actions - upper, upper), strict=True)
            ]
        low, high = leaf.intervals.get(column, UNBOUNDED)
        fits = [templates[index].fit if templates else None for index in range(2)]
        return [
            self.make_leaf(rows, leaf.actions, leaf.intervals | {column: side}, leaf, fit)
            for rows, side, fit in zip(parts, ((low, edge), (edge, high)), fits, strict=True)
        ]

    def _round_edge(self, leaf: Leaf, column: int, halves: list[Leaf]) -> list[Leaf]:
        """Return `halves` at an edge in use, or else a short decimal, that serves about as well."""
        edge = halves[0].intervals[column][1]
        values = self.table.get_column(column, leaf.rows)
        # With more rows the edge is known more exactly, and rounding may cost a smaller share.
        slack = min(ROUNDING_PENALTY, 4 / len(values) ** 0.75)
        max_error = sum_errors(halves) * (1 + slack) + self.target.compute_error_floor(1)
        if is_whole(values):
            return self._choose_whole_edge(leaf, column, math.ceil(edge), halves, max_error)
        value_range = self.table.get_range(column)
        errors = [half.fit.compute_residuals(self.target, leaf.rows) ** 2 for half in halves]
        decimal_count = -math.floor(math.log10(value_range))
        candidates = sorted(self.edges[column], key=lambda other: abs(other - edge))[:1]
        candidates += [round(edge, decimal_count + extra) + 0.0 for extra in range(1, 5)]
        for rounded in candidates:
            is_near = abs(rounded - edge) < MAX_EDGE_DISTANCE * value_range
            if is_near and np.where(values < rounded, *errors).sum() <= max_error:
                break
        halves = self._divide_leaf(leaf, column, float(rounded), halves)
        self.edges[column].add(float(rounded))
        widths = (np.ptp(half.intervals[column]) for half in halves)
        is_narrow = any(width < MIN_LEAF_WIDTH * value_range for width in widths)
        return [] if is_narrow and sum_errors(halves) > EXACT_CUT_RATIO * leaf.error else halves

    def _choose_whole_edge(
        self, leaf: Leaf, column: int, edge: int, halves: list[Leaf], max_error: float
    ) -> list[Leaf]:
        """A line also passes through two values of a jump, so an adjacent edge may be as exact."""
        halves = self._divide_leaf(leaf, column, float(edge), halves)
        if not halves or sum_errors(halves) >= EXACT_CUT_RATIO * leaf.error:
            return halves
        options = [halves, *(self._divide_leaf(leaf, column, edge + step) for step in (-1.0, 1.0))]
        exact = (option for option in options if option and sum_errors(option) <= max_error)
        return min(exact, key=_count_terms, default=halves)


def _shortlist_indicators(indicators: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return the varying columns of `indicators`: of many, those that shift `residuals` most."""
    on_counts = np.count_nonzero(indicators == ON, axis=0)
    off_counts = np.count_nonzero(indicators == OFF, axis=0)
    varying = np.flatnonzero((on_counts > 0) & (off_counts > 0))
    if len(varying) <= MAX_INDICATOR_COUNT:
        return varying
    # A change of slope shows in the size of the residuals, if not in their mean.
    series = np.array([residuals, np.abs(residuals)])
    series -= series.mean(axis=1, keepdims=True)
    sums = series @ (indicators[:, varying] == ON).astype(float)
    scores = sums**2 * (1 / on_counts[varying] + 1 / off_counts[varying])
    return np.asarray(varying[np.unique(np.argsort(-scores)[:, : MAX_INDICATOR_COUNT // 2])])


def _count_terms(leaves: list[Leaf]) -> int:
    return sum(len(leaf.fit.terms) for leaf in leaves)
