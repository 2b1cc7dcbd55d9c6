"""A few steps of each rule, kept so that a run can plot its numbers without the log."""

import numpy as np

from clasm.core.schema import ANY_ACTION
from clasm.core.terms import Condition, Phrase, Term, conjunction
from clasm.data.effects import Comparison, Sample
from clasm.induction.effects.constants import (
    CURVE_POINT_COUNT,
    MIN_PLOTTED_STEP_COUNT,
    PLOTTED_STEP_COUNT,
)
from clasm.induction.effects.proposals import Proposal, Rule
from clasm.induction.effects.table import NumericTable

BIN_COUNT = 12  # along an input, to judge how much it says about the change


def make_sample(table: NumericTable, proposal: Proposal) -> Sample:
    """Return the main input of `proposal`, and for each rule some steps and its curve."""
    target = proposal.target
    rules = sorted((r for r in proposal.rules if len(r.rows)), key=lambda rule: -len(rule.rows))
    main_index = _choose_main_input(table, proposal, rules)
    stride = sum(len(rule.rows) for rule in rules) // PLOTTED_STEP_COUNT
    series = []
    for rule in rules:
        rows = rule.rows[:: max(1, min(stride, len(rule.rows) // MIN_PLOTTED_STEP_COUNT))]
        inputs = np.zeros((CURVE_POINT_COUNT, len(table.names)), order="F")
        for index in {max(0, target.own_index)}.union(*rule.fit.terms):
            inputs[:, index] = np.median(table.inputs[rows, index])
        values = table.inputs[rule.rows, main_index]
        inputs[:, main_index] = np.linspace(values.min(), values.max(), CURVE_POINT_COUNT)
        curve = rule.fit.predict_changes(target._replace(inputs=inputs), np.arange(len(inputs)))
        arrays = table.inputs[rows, main_index], target.changes[rows], inputs[:, main_index], curve
        rounded = tuple(tuple(float(f"{v:.7g}") for v in array.tolist()) for array in arrays)
        series.append((_format_title(table, rule), rounded))
    return table.names[main_index], tuple(series)


def _format_title(table: NumericTable, rule: Rule) -> str:
    conditions = [
        Condition(Phrase.of(Term(item.number), item.spelled_edge, "<"), is_on)
        if isinstance(item, Comparison)
        else Condition(item, is_on)
        for item, is_on in rule.context.items()
    ]
    conditions.sort(key=lambda condition: condition.relation == "<")
    actions = ", ".join(table.action_names[action] for action in rule.actions)
    if len(rule.actions) == len(table.action_names) > 1:
        actions = ANY_ACTION
    return f"{conjunction(conditions)} | {actions}" if conditions else actions


def _choose_main_input(table: NumericTable, proposal: Proposal, rules: list[Rule]) -> int:
    """Return the input in use whose bins explain most of the change under each action."""
    target = proposal.target
    used = {index for rule in rules for term in rule.fit.terms for index in term}
    used |= {table.names.index(comparison.number) for comparison in proposal.comparisons}
    if len(used) < 2:
        return min(used, default=max(0, target.own_index))
    groups = [
        np.concatenate([rule.rows for rule in rules if rule.actions == actions])
        for actions in dict.fromkeys(rule.actions for rule in rules)
    ]

    def compute_explained_squares(index: int) -> float:
        orders = (rows[np.argsort(table.inputs[rows, index])] for rows in groups)
        bins = (b for order in orders for b in np.array_split(target.changes[order], BIN_COUNT))
        return float(sum(changes.sum() ** 2 / max(1, len(changes)) for changes in bins))

    return max(sorted(used), key=compute_explained_squares)
