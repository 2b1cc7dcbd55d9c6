"""Carrying schemas to a world whose families have more members, or fewer."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from clasm.base.errors import check_limit
from clasm.core.families import Family
from clasm.core.schema import Schema
from clasm.core.terms import Argument, Term, Variable
from clasm.core.vocabulary import Vocabulary
from clasm.data.sensors import Sensor


def resized(
    vocabulary: Vocabulary, sensors: Collection[str], actions: Collection[str]
) -> Vocabulary:
    """The vocabulary with just the members that are among these names. Itself, if it is that."""
    if vocabulary.named.keys() == {*sensors} and vocabulary.action_index.keys() >= {*actions}:
        return vocabulary
    members = {family: family.among(sensors) for family in vocabulary.families}
    # A family that is missing altogether is an error, which aligning the steps names.
    # Other objects may have no fact of some family, but they have some fact.
    has_objects = any(own for family, own in members.items() if not family.places)
    members = {f: own for f, own in members.items() if own or (has_objects and not f.places)}
    taken = [a for f in vocabulary.action_families for a in f.among(actions).values()]
    fresh = [action for action in taken if action not in vocabulary.action_index]
    if not fresh and all(own == vocabulary.members[f.name] for f, own in members.items()):
        return vocabulary
    earlier = {name for family in members for name in vocabulary.members[family.name].values()}
    made = {
        name: vocabulary.named.get(name) or _like_its_family(vocabulary, family, at, name)
        for family, own in members.items()
        for at, name in own.items()
    }
    kept = {s.name: s for s in vocabulary.sensors if s.name not in earlier} | made
    kept = _with_thresholds(kept, vocabulary)
    order = {name: at for at, name in enumerate(sensors)}
    listed = sorted(kept.values(), key=lambda sensor: order.get(sensor.name, len(order)))
    grown = replace(vocabulary, sensors=tuple(listed), composite_actions=())
    added = sorted(_places(grown) - _places(vocabulary))
    verbs = [verb for verb in vocabulary.action_families if verb.places]
    pointed = (v.member(at) for v in verbs for at in added if len(at) == len(v.parts) - 1)
    fresh = [*dict.fromkeys([*fresh, *pointed])]
    gone = _actions_gone(vocabulary, grown) - {*taken}
    staying = (action for action in vocabulary.primitive_actions if action not in gone)
    grown = replace(grown, primitive_actions=(*staying, *fresh))
    check_limit("items", len(grown.items))
    check_limit("actions", len(grown.actions))
    stale = _stale(vocabulary, grown)
    lost = any(
        _mentions([*item.host.context, *item.host.result, *sum(item.evidence.signs, ())], stale)
        or any(_mentions(s.context + s.result, stale) for s in item.evidence.setters)
        or item.host.action in vocabulary.goals
        or not gone.isdisjoint(s.action for s in (item.host, *item.evidence.setters))
        for item in vocabulary.synthetic_items
    )
    return replace(grown, synthetic_items=()) if lost else grown


def carried(schemas: Iterable[Schema], old: Vocabulary, new: Vocabulary) -> tuple[Schema, ...]:
    """Without what was only known of the old layout: its own members, and turns about its edges."""
    stale, gone = _stale(old, new), set(old.actions) - set(new.actions)
    changed = {name for name in old.members if old.members[name] != new.members[name]}

    def turns(term: object) -> bool:
        if not isinstance(term, Term) or term.name not in changed:
            return False
        return any(isinstance(a, Variable) and a.sign < 0 for a in term.arguments)

    facts = (n for f in old.families if not f.places for n in old.members[f.name].values())
    constant = {item for name in facts for item in old.named[name].items}
    false, unsound = constant - set(new.items), stale - constant
    kept = []
    for schema in schemas:
        if schema.has_variables:  # its facts about constants hold anywhere, or are false there
            needs = [condition for condition in schema.context if condition.on]
            if _mentions(needs, false) or _mentions(schema.context + schema.result, unsound):
                continue
            context, result = (
                tuple(c for c in side if c.item not in false)
                for side in (schema.context, schema.result)
            )
            schema = replace(schema, context=context, result=result)
        elif _mentions(schema.context + schema.result, stale):
            continue
        if (
            schema.action not in gone
            and schema.result
            and not any(turns(c.value) for c in schema.result)
        ):
            kept.append(schema)
    return tuple(kept)


def _stale(old: Vocabulary, new: Vocabulary) -> set[str]:
    """Items that are gone, or whose family lies in another layout or among other objects."""
    same_objects = _objects(old) == _objects(new)
    changed = (
        old.members[family.name]
        for family in old.families
        if not (
            old.members[family.name] == new.members[family.name] if family.places else same_objects
        )
    )
    moved = {item for own in changed for name in own.values() for item in old.named[name].items}
    return moved | set(old.items) - set(new.items)


def _objects(vocabulary: Vocabulary) -> set[Argument]:
    families = (vocabulary.members[f.name] for f in vocabulary.families if not f.places)
    return {one for members in families for arguments in members for one in arguments}


def _places(vocabulary: Vocabulary) -> set[tuple]:
    return {
        tuple(index for axis, index in enumerate(at) if axis not in family.channels)
        for family in vocabulary.families
        for at in (vocabulary.members[family.name] if family.places else ())
    }


def _actions_gone(old: Vocabulary, new: Vocabulary) -> set[str]:
    """Those on objects or at places that are gone. Each trajectory has its own, so there all."""
    lost, left = _objects(old) - _objects(new), _places(old) - _places(new)
    return {
        name
        for members in old.action_members.values()
        for arguments, name in members.items()
        if old.signature or arguments in left or not lost.isdisjoint(arguments)
    }


def _mentions(conditions: Sequence, items: set[str]) -> bool:
    return any(item in items for item, _ in conditions)


def _like_its_family(vocabulary: Vocabulary, family: Family, at: tuple, name: str) -> Sensor:
    """A new member reads like an old one of its channel."""
    members = vocabulary.members[family.name]
    kin = (own for there, own in members.items() if all(there[c] == at[c] for c in family.channels))
    like = next(kin, None) or next(iter(members.values()), None)
    if like and (model := vocabulary.named[like]).scale:
        there = family.arguments(like) or ()
        names = {one.member(there): one.member(at) for one in vocabulary.families}
        effects = (effect.renamed(names) for effect in model.effects)
        return Sensor.number(name, model.role, model.scale, effects)
    return replace(vocabulary.named[like], name=name) if like else Sensor(name)


def _with_thresholds(sensors: dict[str, Sensor], old: Vocabulary) -> dict[str, Sensor]:
    """A new number has the thresholds of its family's first, and one that is gone has none."""
    kept = {n: s for n, s in sensors.items() if not s.compares or s.compares.number in sensors}
    comparisons = [sensor.compares for sensor in old.sensors if sensor.compares]
    for family in old.families if comparisons else ():
        first = next(iter(old.members[family.name].values()), None)
        new = [name for name in family.among(sensors).values() if name not in old.named]
        own = (c._replace(number=name) for name in new for c in comparisons if c.number == first)
        kept |= {str(one): Sensor.threshold(one) for one in own}
    return kept
