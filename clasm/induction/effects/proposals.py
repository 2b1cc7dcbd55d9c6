"""What is proposed for one number, in the names of sensors and actions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clasm.data.effects import Comparison, Effect
from clasm.induction.effects.number_model import NumberModel
from clasm.induction.effects.regression import LinearFit, RegressionTarget
from clasm.induction.effects.table import NumericTable, Region

Context = dict[str | Comparison, bool]  # whether each item or threshold is On


class Rule(NamedTuple):
    """A context and actions under which an effect was seen, with its steps and its fit."""

    context: Context
    actions: tuple[int, ...]
    effect_index: int
    is_candidate: bool
    rows: np.ndarray
    fit: LinearFit


@dataclass(frozen=True, eq=False)
class Proposal:
    """The effects of one number, "no change" first, with their training labels and rules."""

    target: RegressionTarget
    effects: list[Effect]
    labels: np.ndarray  # effects x steps
    rules: list[Rule]
    comparisons: frozenset[Comparison]


def make_proposal(table: NumericTable, model: NumberModel) -> Proposal:
    """Return the proposal for `model`, which was fitted on `table`."""
    rules = [
        Rule(
            describe_region(table, region),
            tuple(sorted(region.actions)),
            index,
            is_candidate,
            region.rows,
            model.fits[index],
        )
        for region, index, is_candidate in model.regions
    ]
    return Proposal(model.target, model.effects, model.labels, rules, collect_comparisons(rules))


def collect_comparisons(rules: list[Rule]) -> frozenset[Comparison]:
    """Return the thresholds in the contexts of the `rules` that change their number."""
    conditions = (item for rule in rules if rule.effect_index for item in rule.context)
    return frozenset(item for item in conditions if isinstance(item, Comparison))


def describe_region(table: NumericTable, region: Region) -> Context:
    """Return the intervals of `region` as a context."""
    context: Context = {}
    for column, (low, high) in region.intervals.items():
        if column >= len(table.names):
            context[table.item_names[column - len(table.names)]] = low > 0
            continue
        for edge, is_below in ((low, False), (high, True)):
            if np.isfinite(edge):
                context[Comparison(table.names[column], "<", edge)] = is_below
    if all(isinstance(item, Comparison) for item in context):
        return context
    for items in (sensor.items for sensor in table.sensors if len(sensor.items) > 1):
        possible = [item for item in items if context.get(item)]
        possible = possible or [item for item in items if item not in context]
        if len(possible) == 1:  # this value replaces the denials of the others
            context = {item: is_on for item, is_on in context.items() if item not in items}
            context[possible[0]] = True
    return context


def rename_context(context: Context, names: Mapping[str, str]) -> Context:
    """Return `context` with the numbers and items that `names` maps to."""
    renamed: Context = {}
    for item, is_on in context.items():
        if isinstance(item, Comparison):
            renamed[item._replace(number=names[item.number])] = is_on
        else:
            renamed[names[item]] = is_on
    return renamed
