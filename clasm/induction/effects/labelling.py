"""The effect that applied in each step of a number, and the regions of each effect."""

from collections import defaultdict

import numpy as np

from clasm.data.effect_labels import SPREAD_COUNT
from clasm.data.effects import Effect
from clasm.data.sensors import OFF, ON, UNKNOWN
from clasm.induction.effects.constants import (
    MAX_OUTLIER_SHARE,
    MIN_REPEAT_COUNT,
    SEPARATION_RATIO,
)
from clasm.induction.effects.exact_effects import NO_CHANGE
from clasm.induction.effects.label_tree import LabelTreeBuilder
from clasm.induction.effects.merging import (
    Component,
    is_idle,
    make_effect,
    merge_duplicates,
)
from clasm.induction.effects.number_model import UNASSIGNED, EffectRegion, NumberModel
from clasm.induction.effects.regression import Interval, RegressionTarget
from clasm.induction.effects.table import NumericTable, Region

NO_BRANCH = -1  # of a step that is in no leaf of the model tree


class EffectLabeller:
    """Assigns each step to one of the components of a number, and finds their regions.

    In a mixture, the contexts of the model tree do not determine the effects, and a classification
    tree supplies the regions. An action with exact effects is one mixture as a whole.
    """

    def __init__(
        self, table: NumericTable, target: RegressionTarget, components: list[Component]
    ) -> None:
        self.table = table
        self.target = target
        self.branches = np.full(len(table.actions), NO_BRANCH)  # of each step in the model tree
        self.is_mixed = np.zeros(len(table.action_names), bool)
        for component in components:
            for leaf in component.leaves:
                self.branches[leaf.rows] = leaf.branch
            if component.is_extended or not component.leaves:
                self.is_mixed[table.actions[component.rows]] = True
        merged = merge_duplicates(target, components)
        idle = [component for component in merged if is_idle(component.fit)]
        self.components = idle or [Component(NO_CHANGE, np.zeros(0, np.int64))]
        self.components += [component for component in merged if not is_idle(component.fit)]
        self.effects = [
            make_effect(target, component, table.names) if len(component.rows) else Effect()
            for component in self.components
        ]
        self.assignments = np.full(len(table.actions), UNASSIGNED, np.int16)
        for index, component in enumerate(self.components):
            self.assignments[component.rows] = index
        self.alternatives: list[tuple[int, np.ndarray]] = []  # an effect, and rows it also explains

    def build_model(self) -> NumberModel:
        """Return the model, without the effects that are left with no step."""
        groups = defaultdict(list)  # actions with the same effects share a tree
        for action in np.flatnonzero(self.is_mixed).tolist():
            rows = self._resolve_ambiguity(self.table.action_rows[action])
            groups[frozenset(np.unique(self.assignments[rows]).tolist())].append(rows)
        regions = []
        mixtures = defaultdict(list)
        for index, component in enumerate(self.components):
            for leaf in component.leaves:
                rows = leaf.rows[~self.is_mixed[self.table.actions[leaf.rows]]]
                actions = frozenset(action for action in leaf.actions if not self.is_mixed[action])
                if len(rows) and leaf.mixture:
                    mixtures[leaf.mixture].append(rows)
                elif len(rows):
                    regions.append(EffectRegion(Region(rows, actions, leaf.intervals), index, True))
        for group in groups.values():
            regions += self._find_mixed_regions(np.concatenate(group), {})
        for mixture, parts in mixtures.items():
            rows = np.concatenate(parts)
            actions_of_rows = self.table.actions[rows]
            parts = [rows[actions_of_rows == action] for action in np.unique(actions_of_rows)]
            rows = np.concatenate([self._resolve_ambiguity(part) for part in parts])
            regions += self._find_mixed_regions(rows, mixture.intervals)
        used = np.union1d(self.assignments[self.assignments != UNASSIGNED], [0]).tolist()
        renumbering = np.full(len(self.components) + 1, UNASSIGNED, np.int16)
        renumbering[used] = np.arange(len(used))
        return NumberModel(
            self.target,
            [self.effects[index] for index in used],
            [self.components[index].fit for index in used],
            renumbering[self.assignments],
            self._label_steps(used),
            [r._replace(effect_index=int(renumbering[r.effect_index])) for r in regions],
        )

    def _resolve_ambiguity(self, rows: np.ndarray) -> np.ndarray:
        """Reassign the `rows` of one action that several effects explain. Return the other rows.

        Such a row is no evidence for a change, so it goes to "no change" if the action has that
        effect elsewhere, and otherwise to the effect with the most evidence.
        """
        rows = rows[self.assignments[rows] != UNASSIGNED]
        indices, positions = np.unique(self.assignments[rows], return_inverse=True)
        if len(indices) < 2:
            return rows
        explains = np.array([self._explain_rows(index, rows) for index in indices])
        # Adjacent leaves of a smooth curve explain each other's rows, but their contexts decide.
        branches = self.branches[rows]
        for position in np.flatnonzero(indices):
            own_branches = np.unique(branches[positions == position])
            explains[position] &= ~np.isin(branches, own_branches[own_branches != NO_BRANCH])
        explains[positions, np.arange(len(rows))] = True
        is_ambiguous = explains.sum(axis=0) > 1
        supports = np.count_nonzero(explains[:, ~is_ambiguous], axis=1).astype(float)
        if indices[0] == 0 and supports[0]:
            supports[0] = len(rows)
        choices = np.argmax(explains * (supports[:, None] + 1), axis=0)
        self.assignments[rows] = indices[choices]
        self.alternatives += [(i, rows[mask]) for i, mask in zip(indices, explains, strict=True)]
        if is_ambiguous.all():
            return rows
        return np.asarray(rows[~is_ambiguous | (supports[choices] == 0)])

    def _explain_rows(self, index: int, rows: np.ndarray) -> np.ndarray:
        """Return a mask of the `rows` on which effect `index` is as good as the assigned one."""
        errors = np.abs(self.components[index].fit.compute_residuals(self.target, rows))
        spreads = np.array([effect.spread for effect in self.effects])
        spread = np.minimum(spreads[index], spreads[self.assignments[rows]])
        return np.asarray(errors <= np.maximum(self.target.tolerance, SPREAD_COUNT * spread))

    def _find_mixed_regions(
        self, rows: np.ndarray, intervals: dict[int, Interval]
    ) -> list[EffectRegion]:
        """Return the regions of the effects of `rows` in `intervals`, and unassign the outliers."""
        if not len(rows):
            return []
        leaves = self._build_label_tree(rows, intervals)
        if outlier_effects := self._find_outlier_effects(rows, leaves):
            is_outlier = np.isin(self.assignments[rows], outlier_effects)
            self.assignments[rows[is_outlier]] = UNASSIGNED
            rows = rows[~is_outlier]
            leaves = self._build_label_tree(rows, intervals)
        fitted = [i for i in np.unique(self.assignments[rows]) if i and self.components[i].leaves]
        # A lone effect is left to the condition search, unless thresholds alone switch it.
        has_candidates = len(fitted) > 1 or len(leaves) == 1
        for leaf in leaves:
            self._unassign_misread_rows(leaf)
        counts = np.array([self._count_effects(leaf.rows) for leaf in leaves])
        is_switched = (counts == 0).any(axis=0)
        regions = []
        for leaf, leaf_counts in zip(leaves, counts, strict=True):
            has_only_thresholds = 0 <= max(leaf.intervals, default=-1) < len(self.table.names)
            for index in np.flatnonzero(leaf_counts).tolist():
                rows = leaf.rows[self.assignments[leaf.rows] == index]
                is_usual = leaf_counts[index] == leaf_counts.max()
                is_candidate = has_candidates and is_usual and index in fitted
                is_candidate = is_candidate or (has_only_thresholds and is_switched[index])
                region = Region(rows, leaf.actions, leaf.intervals)
                regions.append(EffectRegion(region, index, bool(is_candidate)))
        return regions

    def _count_effects(self, rows: np.ndarray) -> np.ndarray:
        """Return how many of `rows` are assigned to each component."""
        assignments = self.assignments[rows]
        return np.bincount(assignments[assignments != UNASSIGNED], minlength=len(self.components))

    def _build_label_tree(self, rows: np.ndarray, intervals: dict[int, Interval]) -> list[Region]:
        """Grid cells are left to the grid view, unless the model tree has used them."""
        leaves = [leaf for component in self.components for leaf in component.leaves]
        is_used = ~self.table.is_cell
        for column in {column for leaf in leaves for column in leaf.intervals}:
            if column >= len(self.table.names):
                is_used[column - len(self.table.names)] = True
        builder = LabelTreeBuilder(
            self.table, self.assignments, self.target.input_indices, np.flatnonzero(is_used), leaves
        )
        return builder.build_regions(rows, intervals)

    def _find_outlier_effects(self, rows: np.ndarray, leaves: list[Region]) -> list[int]:
        """Return the fitted effects that are rare in every one of `leaves`, and form no mode."""
        shares = [self._count_effects(leaf.rows) / len(leaf.rows) for leaf in leaves]
        usual_fit = self.components[int(np.argmax(np.bincount(self.assignments[rows])))].fit
        outlier_effects = []
        for index in np.unique(self.assignments[rows]).tolist():
            component = self.components[index]
            if not component.leaves or max(share[index] for share in shares) > MAX_OUTLIER_SHARE:
                continue
            own_rows = rows[self.assignments[rows] == index]
            error = component.fit.compute_error(self.target, own_rows)
            is_mode = error < SEPARATION_RATIO * usual_fit.compute_error(self.target, own_rows)
            if not is_mode or len(component.rows) < MIN_REPEAT_COUNT * len(component.fit.terms):
                outlier_effects.append(index)
        return outlier_effects

    def _unassign_misread_rows(self, leaf: Region) -> None:
        """Unassign the exceptions beside an edge of `leaf`, which noise may have moved over it."""
        assignments = self.assignments[leaf.rows]
        majority = int(np.argmax(np.bincount(assignments)))
        is_exception = assignments != majority
        if not self.effects[majority].spread or is_exception.mean() > MAX_OUTLIER_SHARE:
            return
        is_near = self.table.find_near_edges(leaf.rows, leaf.intervals)
        self.assignments[leaf.rows[is_exception & is_near]] = UNASSIGNED

    def _label_steps(self, indices: list[int]) -> np.ndarray:
        """Return the training labels of the effects `indices` (effects x steps)."""
        rows = np.flatnonzero(self.assignments != UNASSIGNED)
        assignments = self.assignments[rows]
        expected = np.empty(len(rows))
        for index in indices:
            is_own = assignments == index
            expected[is_own] = self.components[index].fit.predict_changes(self.target, rows[is_own])
        labels = np.full((len(indices), len(self.assignments)), UNKNOWN, np.int8)
        for position, index in enumerate(indices):
            predictions = self.components[index].fit.predict_changes(self.target, rows)
            is_same = np.abs(predictions - expected) <= self.target.tolerance
            labels[position, rows] = np.where(is_same, UNKNOWN, OFF)
            for alternative, explained_rows in self.alternatives:
                if alternative == index:
                    labels[position, explained_rows] = UNKNOWN
            labels[position, rows[assignments == index]] = ON
        return labels
