"""The effects of one number: exact ones first, then a model tree for the other steps."""

import numpy as np

from clasm.data.effect_labels import SPREAD_COUNT
from clasm.induction.effects.constants import (
    MAX_OUTLIER_SHARE,
    MIN_REPEAT_COUNT,
    NEGLIGIBLE_ERROR,
)
from clasm.induction.effects.exact_effects import find_exact_effects
from clasm.induction.effects.labelling import EffectLabeller
from clasm.induction.effects.leaves import Leaf
from clasm.induction.effects.merging import (
    Component,
    merge_leaves,
)
from clasm.induction.effects.model_tree import build_model_tree
from clasm.induction.effects.number_model import NumberModel
from clasm.induction.effects.regression import UNBOUNDED, RegressionTarget
from clasm.induction.effects.table import NumericTable


def fit_number(table: NumericTable, index: int, input_indices: tuple[int, ...]) -> NumberModel:
    """Propose effects for the number at `index` of `table`, from the numbers `input_indices`."""
    changes = table.readings[index, 1] - table.readings[index, 0]
    is_usable = ~np.isnan(changes) & ~table.is_missing[list(input_indices)].any(axis=0)
    own_index = -1 if table.roles[index] == "reward" else index
    tolerance = table.tolerances[index]
    target = RegressionTarget(
        table.inputs, changes, own_index, UNBOUNDED, tolerance, 1, input_indices, tolerance
    )
    target = target._replace(bounds=_find_bounds(target, np.flatnonzero(is_usable)))
    components = []
    for action_rows in table.action_rows:
        components += _find_exact_components(target, action_rows[is_usable[action_rows]])
    for component in components:
        is_usable[component.rows] = False
    if len(rows := np.flatnonzero(is_usable)):
        target = target._replace(negligible_error=_compute_negligible_error(table, target, rows))
        leaves = build_model_tree(table, target, rows, np.random.default_rng([table.seed, index]))
        smooth_leaves = []
        for leaf in leaves:
            outcomes = _find_outcomes(table, target, leaf)
            components += outcomes
            if not outcomes:
                smooth_leaves.append(leaf)
        components += merge_leaves(target, smooth_leaves)
    return EffectLabeller(table, target, components).build_model()


def _find_exact_components(target: RegressionTarget, rows: np.ndarray) -> list[Component]:
    if not len(rows):
        return []
    return [Component(*effect) for effect in find_exact_effects(target, rows)]


def _find_outcomes(table: NumericTable, target: RegressionTarget, leaf: Leaf) -> list[Component]:
    """Return the exact effects that replace an inexact `leaf` of a whole number, if any do."""
    is_whole = target.own_index >= 0 and table.scales[target.own_index].whole
    if not is_whole or leaf.error <= target.compute_error_floor(len(leaf.rows)):
        return []
    components = _find_exact_components(target, leaf.rows)
    return components if sum(len(c.rows) for c in components) == len(leaf.rows) else []


def _find_bounds(target: RegressionTarget, rows: np.ndarray) -> tuple[float, float]:
    """Return each extreme reading after `rows` if it is reached and repeated, or else infinity."""
    after = target.get_readings_after(rows)
    extremes = after.min(initial=np.inf), after.max(initial=-np.inf)
    bounds = list(UNBOUNDED)
    for side, extreme in enumerate(extremes):
        ending_rows = rows[np.abs(after - extreme) <= target.tolerance]
        if len(ending_rows) >= MIN_REPEAT_COUNT and target.changes[ending_rows].any():
            bounds[side] = float(f"{extreme:.12g}")
    return bounds[0], bounds[1]


def _compute_negligible_error(
    table: NumericTable, target: RegressionTarget, rows: np.ndarray
) -> float:
    """Return a share of the spread of the changes on `rows`, which outliers do not inflate.

    Each action's mean is removed: a large constant would hide errors that add up over many steps.
    """
    changes = target.changes[rows]
    limit = SPREAD_COUNT * np.quantile(np.abs(changes), 1 - MAX_OUTLIER_SHARE)
    if limit:
        changes = changes.clip(-limit, limit)
    actions = table.actions[rows]
    means = np.bincount(actions, changes) / np.maximum(1, np.bincount(actions))
    spread = max(np.std(changes - means[actions]), changes.std() / 5)
    return float(NEGLIGIBLE_ERROR * (max(spread, NEGLIGIBLE_ERROR * np.abs(changes).max()) or 1))
