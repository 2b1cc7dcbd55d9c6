"""Writing drafts and copies as schemas, with their counts, exceptions and origins."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from clasm.core.schema import Schema
from clasm.core.terms import Condition, Conditions, Phrase, Term, Variable, has_variables
from clasm.induction.constants import RATE_TOLERANCE
from clasm.induction.dataset import Dataset
from clasm.induction.exceptions import Trials, find_exceptions
from clasm.induction.grid_views import Grid, compute_distance
from clasm.induction.maps import Harvest
from clasm.induction.merging import Draft
from clasm.induction.rules import Rule, group_copies


def decode_draft(
    draft: Draft, harvest: Harvest | None, verb_datasets: Sequence[Dataset], level: int
) -> Iterator[Schema]:
    """Yield the schema of `draft` at `level`, and then its exceptions.

    It cites the schemas in `harvest` that have its conditions and results.
    """
    dataset = draft.dataset
    view = dataset.view
    successes, failures = draft.select_trials()
    exceptions = []
    if draft.has_exceptions:
        trials = Trials(dataset, draft.context, draft.results, successes, failures)
        exceptions = find_exceptions(trials, verb_datasets)
        for exception in exceptions:
            successes = successes & ~exception.rows
            failures = failures & ~exception.rows
    success_count, failure_count = dataset.count_steps(np.array([successes, failures])).tolist()
    if not success_count:
        return

    context = sorted({*view.anchor, *draft.context})
    origins = harvest.find_origins(context, list(draft.results)) if harvest else []
    yield Schema(
        view.decode_literals(context),
        dataset.action,
        view.decode_literals(draft.results),
        success_count,
        math.ceil((success_count + failure_count) / draft.trust - 0.5),
        level,
        tuple(node for origin in origins for node in origin.nodes),
        view.frame,
        tuple(origins),
    )
    for one in exceptions:
        counts = one.success_count, one.trial_count
        yield Schema(one.context, one.action, one.result, *counts, level, frame=one.frame)


def decode_copies(rules: Sequence[Rule], level: int) -> list[Schema]:
    """Return the copies among `rules` as schemas at `level`. Exact ones share their context."""
    groups = defaultdict(list)
    for values in group_copies(rule for rule in rules if rule.copy):
        first = values[0]
        success_count = sum(rule.success_count for rule in values)
        trial_count = math.ceil(sum(rule.trial_count for rule in values) / first.trust - 0.5)
        is_exact = success_count == trial_count
        key = first.dataset, first.context[1:], None if is_exact else first.copy
        groups[key].append((Condition(first.copy or "", True), success_count, trial_count))
    schemas = []
    for (dataset, context, _), copies in groups.items():
        result, success_counts, trial_counts = zip(*copies, strict=True)
        counts = sum(success_counts), sum(trial_counts)
        conditions = dataset.view.decode_literals(context)
        frame = dataset.view.frame
        schemas.append(Schema(conditions, dataset.action, result, *counts, level, frame=frame))
    return schemas


def center_schemas(schemas: Sequence[Schema], grid: Grid) -> list[Schema]:
    """Return `schemas` of the view from every cell of `grid`, each seen from its rarest condition.

    The two halves of a move then have one context, and become one schema.
    """
    rates = {
        (predicate.layer.family.name, predicate.layer.channel, str(predicate.value)): rate
        for predicate, rate in zip(grid.predicates, grid.rates.tolist(), strict=True)
    }
    centered = [_center_schema(schema, rates) for schema in schemas]
    merged: list[Schema] = []
    by_action: dict[str, list[int]] = defaultdict(list)
    for schema in sorted(centered, key=lambda schema: len(schema.context)):
        for index in by_action[schema.action]:
            if joint := _join_schemas(merged[index], schema):
                merged[index] = joint
                break
        else:
            by_action[schema.action].append(len(merged))
            merged.append(schema)
    return merged


def _center_schema(schema: Schema, rates: Mapping[tuple, float]) -> Schema:
    conditions = schema.context + schema.result
    if any(has_variables(one.item) and one.relation != "=" for one in conditions):
        return schema  # an effect's text names its own cell

    def rank_condition(condition: Condition) -> tuple[float, int, tuple[int, ...]]:
        channel = tuple(one for one in condition.term.arguments if not isinstance(one, Variable))
        offset = _get_offset(condition)
        return (
            rates[condition.term.name, channel, str(condition.value)],
            compute_distance(offset),
            offset,
        )

    entities = [one for one in schema.context if one.on and has_variables(one.item)]
    if not entities:
        return schema
    center = _get_offset(min(entities, key=rank_condition))

    def shift_conditions(conditions: Conditions) -> Conditions:
        return _sort_conditions([_shift_condition(one, center) for one in conditions])

    return replace(
        schema, context=shift_conditions(schema.context), result=shift_conditions(schema.result)
    )


def _join_schemas(first: Schema, second: Schema) -> Schema | None:
    """Return one schema for `first` and `second` if they differ only in guards and results."""
    results = {*first.result, *second.result}
    guards = {result.opposite() for result in results}
    is_exact = min(first.reliability, second.reliability) >= 1 - RATE_TOLERANCE
    has_same_counts = (first.successes, first.activations) == (second.successes, second.activations)
    if not {*first.context} <= {*second.context} <= {*first.context, *guards}:
        return None
    if not (has_same_counts and (is_exact or first.context == second.context)):
        return None
    if len({result.term for result in results}) < len(results):
        return None
    # Equal counts show that the longer context's guards only said that their cells exist.
    return replace(first, result=_sort_conditions(list(results)))


def _get_offset(condition: Condition) -> tuple[int, ...]:
    return tuple(one.offset for one in condition.term.arguments if isinstance(one, Variable))


def _shift_condition(condition: Condition, center: tuple[int, ...]) -> Condition:
    if not has_variables(condition.item):
        return condition
    shifts = iter(center)
    arguments = tuple(
        one._replace(offset=one.offset - next(shifts)) if isinstance(one, Variable) else one
        for one in condition.term.arguments
    )
    return Condition(Phrase.of(Term(condition.term.name, arguments), condition.value), condition.on)


def _sort_conditions(conditions: list[Condition]) -> Conditions:
    """Return `conditions` with the nearest cells first, and those without variables last."""

    def rank_condition(condition: Condition) -> tuple:
        if not has_variables(condition.item):
            return (1,)
        offset = _get_offset(condition)
        return 0, compute_distance(offset), offset, str(condition.item)

    return tuple(sorted(conditions, key=rank_condition))
