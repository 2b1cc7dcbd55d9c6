"""Reify: the results that become composite actions, and those actions that get a map."""

from collections.abc import Iterator, Sequence

import numpy as np

from clasm.base.literals import item_of
from clasm.core.schema import RELIABLE, Schema
from clasm.core.terms import Condition, has_variables
from clasm.core.vocabulary import Vocabulary
from clasm.induction.dataset import Dataset, View

# A change that comes with a smaller share of a goal's arrivals is no result of its action.
MIN_SIDE_EFFECT_SHARE = 1 - RELIABLE


def find_useful_goals(schemas: Sequence[Schema], vocabulary: Vocabulary) -> set[Condition]:
    """Return what a reliable one of `schemas` brings about, and another needs to turn an item On.

    What only an action sequence leads to is a goal too, since chance seldom gets there.
    """
    synthetic = {item.name for item in vocabulary.synthetic_items}
    achieved = set[Condition]()
    needed = {item.host.result[0] for item in vocabulary.recipes}
    for schema in schemas:
        new = {one for one in schema.result if one.on and one not in schema.context}
        if new and schema.reliability >= RELIABLE and schema.action not in vocabulary.goals:
            achieved |= new
            # A synthetic item that only sets the next one is a step, and no goal.
            is_sensed = any(one.item not in synthetic for one in new)
            needed.update(
                one for one in schema.context if one.on and (is_sensed or one.item not in synthetic)
            )
    achieved, needed = (
        {instance for one in conditions for instance in _ground_condition(one, vocabulary)}
        for conditions in (achieved, needed)
    )
    return achieved & needed


def list_composite_datasets(view: View, level: int, foreseen: np.ndarray) -> list[Dataset]:
    """Return the datasets, in the ground `view`, of the composite actions new to `level`.

    Only those count whose goals often come with a change that is not in `foreseen` (words x
    literals). The map of any other could only repeat the primitive actions' schemas.
    """
    table = view.table
    unforeseen = table.changes * table.get_learnable_literals() & ~foreseen
    datasets = []
    for action in table.vocabulary.composite_actions:
        if action.level == level - 1:
            goal = table.vocabulary.literal[action.goal]
            arrivals = table.changes[:, goal]
            words = np.flatnonzero(arrivals)
            weights = table.weights[words]
            counts = weights @ np.bitwise_count(unforeseen[words] & arrivals[words, None])
            counts[goal] = 0
            if counts.max() > MIN_SIDE_EFFECT_SHARE * (weights @ np.bitwise_count(arrivals[words])):
                datasets.append(Dataset.from_action(view, action.name))
    return datasets


def find_side_effects(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequent results of a composite action's `dataset`, and the rows of each."""
    table = dataset.table
    goal = table.vocabulary.literal[table.vocabulary.goals[dataset.action]]
    results = np.flatnonzero(table.get_learnable_literals())
    results = results[item_of(results) != item_of(goal)]
    rows = dataset.select_rows(results[:, None], table.changes)
    min_count = MIN_SIDE_EFFECT_SHARE * dataset.count_steps(dataset.masks)
    is_frequent = dataset.count_steps(rows) >= min_count
    return results[is_frequent], rows[is_frequent]


def _ground_condition(condition: Condition, vocabulary: Vocabulary) -> Iterator[Condition]:
    """Yield `condition`, or that of each member which its variables may stand for."""
    instances = [condition]
    if has_variables(condition.item):
        suffix = "" if condition.value is None else f"={condition.value}"
        names = vocabulary.members.get(condition.term.name, {}).values()
        instances = [Condition(name + suffix, True) for name in names]
    for instance in instances:
        if instance in vocabulary.literal:
            known = vocabulary.conditions[vocabulary.literal[instance]]
            if known.relation != " ":
                yield known
