"""Which schemas to show first."""

from collections import defaultdict
from itertools import chain, zip_longest

from clasm.core.schema import Schema
from clasm.core.terms import has_variables
from clasm.run.record import Record

TURNS_ON, GENERAL, LENGTH = (
    0.1,
    0.05,
    0.005,
)  # beside a confidence, these only order schemas about as good


def merit(schema: Schema) -> float:
    """How telling a schema is. Most items stay Off anyway, so turning one On says more."""
    turns_on = any(c.on and c not in schema.context for c in schema.result)
    return (
        schema.confidence
        + TURNS_ON * turns_on
        + GENERAL * any(has_variables(c.item) for c in schema.result)
        - LENGTH * (len(schema.context) + len(schema.result))
    )


def ranked(model: Record) -> list[Schema]:
    """The most telling first, and those of composite actions last."""
    return sorted(model.schemas, key=lambda s: (s.action in model.vocabulary.goals, -merit(s)))


def best_schemas(model: Record, count: int) -> list[Schema]:
    """The most telling schemas of each primitive action in turn."""
    by_action = defaultdict(list)
    for schema in sorted(model.schemas, key=merit, reverse=True):
        if schema.action not in model.vocabulary.goals:
            by_action[schema.action].append(schema)
    in_turn = chain.from_iterable(zip_longest(*by_action.values()))
    chosen = [schema for schema in in_turn if schema][:count]
    return sorted(chosen, key=lambda schema: model.vocabulary.action_index.get(schema.action, -1))
