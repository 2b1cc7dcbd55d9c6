"""Going on with new steps: what the levels below keep, and what is learned again.

New steps may show a schema wrong, or a value that was never seen. So the schemas are learned
afresh from all the steps. The synthetic items and composite actions stay, and are built on.
"""

from dataclasses import replace

from clasm.core.grounding import ground
from clasm.core.schema import ANY_ACTION, Schema
from clasm.core.synthetic import GradedItem, SyntheticItem
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience
from clasm.latent import add_sequence_splits, is_sequence_reliable
from clasm.model.model import Model


def extend_vocabulary(below: Model, experience: Experience) -> Model:
    """Return `below`, with every schema kept, over the values and actions `experience` adds."""
    old = below.vocabulary
    sensors = []
    for sensor in experience.sensors:
        known = old.named.get(sensor.name, sensor)
        # Ranges that were cut anew would have other names.
        sensors.append(known if {*known.items} - {*sensor.items} else sensor)
    actions = tuple(dict.fromkeys([*old.primitive_actions, *experience.action_names]))
    vocabulary = replace(old, sensors=tuple(sensors), primitive_actions=actions)
    maps = tuple(replace(one, items=below.items_in(one)) for one in below.maps)
    return replace(below, vocabulary=vocabulary, maps=maps)


def carry_reified(below: Model, refitted: Model, experience: Experience) -> Model:
    """Copy the synthetic items and composite actions of `below` into `refitted`, a new level 1.

    Action sequences that are unreliable on `experience` are dropped.
    """
    vocabulary = _carry_vocabulary(below.vocabulary, refitted.vocabulary, set())
    unreliable = {
        item.name
        for item in vocabulary.recipes
        if not is_sequence_reliable(item, vocabulary, experience)
    }
    vocabulary = _carry_vocabulary(below.vocabulary, refitted.vocabulary, unreliable)
    model = replace(refitted, vocabulary=vocabulary)
    for item in vocabulary.recipes:
        model = add_sequence_splits(model, item, experience)
    return model


def credit_levels(below: Model, refitted: Model) -> Model:
    """Return `refitted` as the level after `below`, with each part at the first level it had."""
    level = below.levels + 1
    item_levels = {item.name: item.level for item in below.synthetic_items}
    actions = {action.name: action for action in below.composite_actions}
    vocabulary = replace(
        refitted.vocabulary,
        synthetic_items=tuple(
            replace(item, level=item_levels.get(item.name, below.levels))
            for item in refitted.synthetic_items
        ),
        composite_actions=tuple(actions[action.name] for action in refitted.composite_actions),
    )
    known = {schema.claim: schema for schema in below.schemas}

    def credit_schema(schema: Schema) -> Schema:
        old = known.get(schema.claim)
        if old is None:
            return _move_schema(schema, level, has_map=schema.level > 1 or schema.has_variables)
        if all(_is_expressible(origin, vocabulary) for origin in old.origins):
            return replace(old, successes=schema.successes, activations=schema.activations)
        return _move_schema(schema, old.level, has_map=False)

    def list_earlier_schemas(earlier_level: int) -> tuple[Schema, ...]:
        return tuple(
            replace(schema, origins=(), general=None, frame="")
            for schema in ground(below.up_to(earlier_level).schemas, below.vocabulary)
            if _is_expressible(schema, vocabulary)
        )

    schemas = {schema.claim: credit_schema(schema) for schema in refitted.schemas}
    ties = (
        tie._replace(first=schemas[tie.first.claim], second=schemas[tie.second.claim])
        for tie in refitted.ties
    )
    maps = [replace(one, items=below.items_in(one)) for one in below.maps]
    maps += [replace(one, level=level) for one in refitted.maps if one.level > 1 or one.frame]
    return replace(
        refitted,
        vocabulary=vocabulary,
        schemas=tuple(schemas.values()),
        levels=level,
        maps=tuple(maps),
        ties=tuple(ties),
        earlier=tuple(map(list_earlier_schemas, range(1, level))),
    )


def _move_schema(schema: Schema, level: int, has_map: bool) -> Schema:
    """Return `schema` at `level`. It keeps its nodes only if the model `has_map` for them."""
    origins = tuple(_move_schema(origin, level, has_map) for origin in schema.origins)
    return replace(schema, level=level, origins=origins, nodes=schema.nodes if has_map else ())


def _carry_vocabulary(old: Vocabulary, new: Vocabulary, dropped: set[str]) -> Vocabulary:
    """Return `new` with what `old` reified, except the `dropped` items and what `new` lacks."""
    items = old.synthetic_items
    actions = old.composite_actions
    while True:
        joined = replace(new, synthetic_items=items, composite_actions=actions)
        items = tuple(one for one in items if one.name not in dropped and _is_intact(one, joined))
        actions = tuple(action for action in actions if action.goal in joined.literal)
        if items == joined.synthetic_items and actions == joined.composite_actions:
            break
    group_starts: dict[int, int] = {}
    renumbered = []
    for index, item in enumerate(items):
        if isinstance(item, GradedItem):
            item = replace(item, group=group_starts.setdefault(item.group, index))
        renumbered.append(item)
    return replace(new, synthetic_items=tuple(renumbered), composite_actions=actions).as_of(1)


def _is_intact(item: SyntheticItem, vocabulary: Vocabulary) -> bool:
    return all(_is_expressible(one, vocabulary) for one in (item.host, *item.evidence.setters))


def _is_expressible(schema: Schema, vocabulary: Vocabulary) -> bool:
    has_action = schema.action in vocabulary.action_index or schema.action == ANY_ACTION
    return has_action and all(one in vocabulary.literal for one in schema.context + schema.result)
