"""An action sequence as a stack of synthetic items, with the schemas that set and read them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clasm.base.literals import item_of, value_of
from clasm.core.grounding import ground
from clasm.core.schema import ANY_ACTION, RELIABLE, Schema
from clasm.core.synthetic import RecipeItem
from clasm.core.terms import Condition, Conditions
from clasm.core.trials import recount
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience
from clasm.model.model import Model


class ActionSequence(NamedTuple):
    """`action` brings `result` if the actions of `prefix` came in turn while `origin` held."""

    origin: int  # the literal that the result replaces
    preconditions: tuple[int, ...]  # other literals that must hold at the trial
    prefix: tuple[str, ...]
    is_persistent: bool  # whether other actions may come between the prefix and the trial
    action: str
    result: int


def add_sequence_items(model: Model, sequence: ActionSequence, experience: Experience) -> Model:
    """Return `model` with the items of `sequence`, their setters and their splits.

    The first item means that the action would succeed, and each later one that an action of the
    prefix would set the item before it. The schemas are counted on `experience`.
    """
    older_items = model.synthetic_items
    vocabulary = model.vocabulary.with_items(
        [Schema((), "", ())] * len(sequence.prefix), model.levels
    )
    stack = [Condition(item.name, True) for item in vocabulary.synthetic_items[len(older_items) :]]
    origin = vocabulary.conditions[sequence.origin]

    def make_schema(context: Conditions, action: str, result: Condition) -> Schema:
        return Schema(
            vocabulary.spelled(vocabulary.literals(context)), action, (result,), level=model.levels
        )

    def make_vocabulary(hosts: Sequence[Schema], setters: Sequence[Sequence[Schema]]) -> Vocabulary:
        items = (
            RecipeItem(
                on.item, host, model.levels, tuple(own), sequence.is_persistent and on is stack[0]
            )
            for on, host, own in zip(stack, hosts, setters, strict=True)
        )
        return replace(vocabulary, synthetic_items=(*older_items, *items))

    actions = sequence.prefix[::-1]
    context = (origin, *vocabulary.spelled(sequence.preconditions))
    hosts = [make_schema(context, sequence.action, vocabulary.conditions[sequence.result])]
    hosts += [
        make_schema((origin,), action, on) for action, on in zip(actions[:-1], stack, strict=False)
    ]
    setters = [
        [make_schema((origin, *stack[index + 1 : index + 2]), action, stack[index])]
        for index, action in enumerate(actions)
    ]
    if sequence.is_persistent:
        setters[0].append(make_schema((stack[0],), sequence.action, stack[0].opposite()))
        if _is_origin_lost_otherwise(sequence, experience):
            setters[0].append(make_schema((origin.opposite(),), ANY_ACTION, stack[0].opposite()))
    draft = make_vocabulary(hosts, setters)
    hosts, *setters = (recount(schemas, draft, experience) for schemas in (hosts, *setters))
    model = replace(model, vocabulary=make_vocabulary(hosts, setters))
    model = model.with_schemas(setter for own in setters for setter in own)
    return add_sequence_splits(model, model.vocabulary.recipes[-1], experience)


def add_sequence_splits(model: Model, item: RecipeItem, experience: Experience) -> Model:
    """Return `model` with the schemas that `item` decides on `experience` replaced by halves."""
    vocabulary = model.vocabulary
    host = item.host
    schemas = [s for s in ground(model.schemas, vocabulary) if s.action == host.action]
    halves = [
        replace(half, level=model.levels) for half in _split_claims(item, schemas, vocabulary)
    ]
    halves = recount(halves, vocabulary, experience)
    # An item decides a schema if it moves its reliability by more than a half.
    splits = [
        half
        for on, off in zip(halves[::2], halves[1::2], strict=True)
        if on.activations and off.activations and abs(on.reliability - off.reliability) > 0.5
        for half in (on, off)
    ]
    decided_results = {half.result[0] for half in splits}
    # The item always has a value, so within the host's context one of the halves is activated.
    replaced = {
        s for s in schemas if {*host.context} <= {*s.context} and {*s.result} <= decided_results
    }
    remaining_results = {condition for s in schemas if s not in replaced for condition in s.result}
    model = replace(model, schemas=tuple(s for s in model.schemas if s not in replaced))
    return model.with_schemas(s for s in splits if s.successes or s.result[0] in remaining_results)


def is_sequence_reliable(item: RecipeItem, vocabulary: Vocabulary, experience: Experience) -> bool:
    """Return whether the host of `item` is reliable in the steps of `experience` with `item` On."""
    split = _add_condition(item.host, Condition(item.name, True), vocabulary)
    (split,) = recount([split], vocabulary, experience)
    return split.reliability >= RELIABLE or not split.activations


def _is_origin_lost_otherwise(sequence: ActionSequence, experience: Experience) -> bool:
    """Return whether any action but that of `sequence` ends its origin in `experience`."""
    item = item_of(sequence.origin)
    value = value_of(sequence.origin)
    is_lost = (experience.before[:, item] == value) & (experience.after[:, item] == 1 - value)
    return bool(
        (experience.actions[is_lost] != experience.action_names.index(sequence.action)).any()
    )


def _split_claims(
    item: RecipeItem, schemas: Sequence[Schema], vocabulary: Vocabulary
) -> Iterator[Schema]:
    """Yield each claim of `schemas` within the host's context, with `item` On and then Off.

    A half is more specific than the schema that it came from, and so overrides it.
    """
    host = item.host
    primitive_items = set(vocabulary.primitive_items)
    fixed_terms = {condition.term for condition in host.context if condition.on}
    claims = [(s.context, result) for s in (host, *schemas) for result in s.result]
    # The sensor's other values and the outcomes may be too rare to have schemas yet.
    values = vocabulary.alternatives[vocabulary.place(host.result[0].item)]
    rare_items = [
        *range(values.start, values.stop),
        *np.flatnonzero(vocabulary.is_outcome).tolist(),
    ]
    claims += [((), Condition(vocabulary.items[index], True)) for index in rare_items]
    for context, result in claims:
        conditions = [c for c in context if c != result.opposite() or c.term not in fixed_terms]
        literals = set(vocabulary.literals([*conditions, *host.context]))
        is_primitive = primitive_items.issuperset(c.item for c in (*context, result))
        if is_primitive and vocabulary.consistent(literals):
            schema = Schema(
                vocabulary.spelled(literals),
                host.action,
                vocabulary.spelled([vocabulary.literal[result]]),
            )
            if result not in schema.context:
                for on in (True, False):
                    yield _add_condition(schema, Condition(item.name, on), vocabulary)


def _add_condition(schema: Schema, condition: Condition, vocabulary: Vocabulary) -> Schema:
    """Return `schema` with `condition` in its context."""
    literals = vocabulary.literals([*schema.context, condition])
    return replace(schema, context=vocabulary.spelled(literals))
