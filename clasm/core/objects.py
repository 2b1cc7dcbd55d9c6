"""The facts and actions that some objects call for."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np

from clasm.base.errors import check_limit
from clasm.core.conditions import sensors_named
from clasm.core.grounding import Arguments, filled, matches, variables_of
from clasm.core.schema import Schema
from clasm.core.terms import Argument, Condition, Phrase, Term, Variable, has_variables
from clasm.core.vocabulary import Vocabulary
from clasm.data.facts import ANY_TYPE, Signature

EACH = Variable("each")  # an action's schema holds for all its values at once

Facts = Mapping[str, Collection[Arguments]]  # by family
Position = tuple[str, int]  # a family, and one of its arguments
Fits = dict[Position, set[Argument]]  # the objects that each argument of each action may be


def needed_by(
    vocabulary: Vocabulary,
    schemas: Sequence[Schema],
    given: Sequence[Any],
    actions: Collection[str] | None = None,
) -> tuple[list[str], list[str]]:
    """The sensors and actions of the world of a start and a goal.

    They are all that schemas over objects could come to from there, or by just these `actions`.
    """
    sensors, taken = list(vocabulary.named), list(vocabulary.primitive_actions)
    if any(isinstance(conditions, np.ndarray) for conditions in given):
        return sensors, taken
    named = [name for conditions in given for name in sensors_named(conditions)]
    if any(verb.places for verb in vocabulary.action_families):  # they come with their places
        return [*dict.fromkeys([*sensors, *named])], taken
    known = vocabulary.named.keys() >= {*named} and actions is None
    if known and not vocabulary.signature and _is_whole(vocabulary):
        return sensors, taken
    if vocabulary.signature:  # a problem has its own objects, and no others
        named = [name.lower() for name in named]
        sensors = _outside(sensors, vocabulary.members)
        taken = _outside(taken, vocabulary.action_members)
    families = {family.name: family for family in vocabulary.families if not family.places}
    verbs = {family.name: family for family in vocabulary.action_families}
    # Facts about constants are simply taken to be within reach.
    said = [c for s in schemas if s.has_variables for c in s.context + s.result]
    items = {c.item for c in said if not has_variables(c.item)}
    named += [s.name for s in vocabulary.sensors if not items.isdisjoint(s.items)]
    facts = {name: set(family.among(named)) for name, family in families.items()}
    if actions is None:
        deeds = _fitting(vocabulary, schemas, facts)
    else:
        deeds = {name: set(verb.among(actions)) for name, verb in verbs.items()}
        _spread(schemas, facts, lambda action: [(action, deeds[action.name])])
    sensors += [families[name].member(at) for name, own in facts.items() for at in sorted(own)]
    taken += [verbs[name].member(at) for name, own in deeds.items() for at in sorted(own)]
    return [*dict.fromkeys([*sensors, *named])], [*dict.fromkeys(taken)]


def action_term(schema: Schema) -> Term:
    return schema.action.term if isinstance(schema.action, Phrase) else Term(schema.action)


def positions(facts: Facts) -> dict[Argument, set[Position]]:
    """Where each object stands."""
    found = defaultdict(set)
    for family, members in facts.items():
        for at, objects in enumerate(zip(*members, strict=True)):
            for one in set(objects):
                found[one].add((family, at))
    return found


def candidates(vocabulary: Vocabulary, facts: Facts) -> Fits:
    """For each argument of each action, the objects in some facts that are of its kind.

    A signature's types say so. Without one, an object must stand only where that argument's did.
    """
    if (signature := vocabulary.signature) and signature.name:
        return typed_candidates(signature, types_of(signature, facts, vocabulary))
    here = positions(facts)
    known, usual = positions(vocabulary.members), defaultdict[Position, set[Position]](set)
    for one, roles in positions(vocabulary.action_members).items():
        for role in roles:
            usual[role] |= known[one]
    return {role: {one for one in here if here[one] <= own} for role, own in usual.items()}


def types_of(signature: Signature, facts: Facts, *known: Vocabulary) -> dict[Argument, str]:
    """The narrowest type of each object in some facts, by those and then by what else is known."""
    kinds = dict.fromkeys(positions(facts), ANY_TYPE) | dict[Argument, str](signature.constants)
    sources = [(signature.predicates, facts)]
    for vocabulary in known:
        sources += [(signature.predicates, vocabulary.members)]
        sources += [(signature.actions, vocabulary.action_members)]
    for declared, members in sources if signature.types else ():
        typed = dict(declared)
        for one, own in positions(members).items():
            for kind in sorted({typed[name][at][1] for name, at in own}) if one in kinds else ():
                if " " not in kind and signature.is_a(kind, kinds[one]):
                    kinds[one] = kind
    return kinds


def typed_candidates(signature: Signature, kinds: Mapping[Argument, str]) -> Fits:
    """An object whose type is only roughly known may be of any narrower one."""
    return {
        (name, at): {
            one
            for one, kind in kinds.items()
            if signature.is_a(kind, wanted) or any(signature.is_a(w, kind) for w in wanted.split())
        }
        for name, parameters in signature.actions
        for at, (_, wanted) in enumerate(parameters)
    }


def of_their_kinds(action: Term, fits: Fits) -> list:
    """For `matches`: each of an action's arguments, and the objects that it may be."""
    return [
        (Term("", (argument,)), {(one,) for one in fits[action.name, at]})
        for at, argument in enumerate(action.arguments)
    ]


def _is_whole(vocabulary: Vocabulary) -> bool:
    """Whether it has every action on its own objects already, as a random walk's does."""
    return all(
        arguments in members or len({*arguments}) < len(arguments)
        for members in vocabulary.action_members.values()
        for arguments in product(*(_kin(vocabulary, {*own}) for own in zip(*members, strict=True)))
    )


def _kin(vocabulary: Vocabulary, objects: set[Argument]) -> set[Argument]:
    """These objects, and all that stand in some position with one of them."""
    columns = (set(c) for own in vocabulary.members.values() for c in zip(*own, strict=True))
    return objects.union(*(column for column in columns if column & objects))


def _fitting(
    vocabulary: Vocabulary, schemas: Sequence[Schema], facts: dict[str, set[Arguments]]
) -> dict[str, set[Arguments]]:
    """The actions that may ever apply, with the facts that they bring added to `facts`."""
    fits = candidates(vocabulary, facts)
    # An argument that no fact mentions, such as a colour that nothing has yet, keeps its objects.
    known = positions(vocabulary.members)
    for one, roles in positions(vocabulary.action_members).items():
        for role in roles if one not in known else ():
            fits[role].add(one)
    twins = {
        name: set().union(*map(twins_in, own)) for name, own in vocabulary.action_members.items()
    }
    return _spread(
        schemas,
        facts,
        lambda action: of_their_kinds(action, fits),
        lambda name, arguments: twins_in(arguments) <= twins[name],
    )


def twins_in(arguments: Sequence[object]) -> set[tuple[int, int]]:
    """The pairs of arguments that are one object."""
    pairs = combinations(range(len(arguments)), 2)
    return {(one, other) for one, other in pairs if arguments[one] == arguments[other]}


def _spread(
    schemas: Sequence[Schema],
    facts: dict[str, set[Arguments]],
    ranges: Callable[[Term], list],
    is_usual: Callable[[str, Arguments], bool] = lambda name, arguments: True,
) -> dict[str, set[Arguments]]:
    """Add results to `facts` until none is new, as if nothing were ever deleted."""

    def true(conditions: Iterable[Condition]) -> list[Term]:
        return [c.term for c in conditions if c.on and c.term.arguments and c.term.name in facts]

    deeds, count = defaultdict[str, set[Arguments]](set), -1
    general = [s for s in schemas if action_term(s).arguments or true(s.context + s.result)]
    while count < (count := sum(map(len, facts.values()))):
        check_limit("items", count, "Export the model, and use a planner.")
        for schema in general:
            action = action_term(schema)
            wanted = [(term, facts[term.name]) for term in true(schema.context)]
            for binding in matches(wanted + (ranges(action) if action.arguments else [])):
                if arguments := filled(action, binding):
                    if not is_usual(action.name, arguments):
                        continue
                    deeds[action.name].add(arguments)
                for term in true(schema.result):
                    if variables_of(term) <= binding.keys():
                        facts[term.name].add(filled(term, binding))
        check_limit(
            "actions", sum(map(len, deeds.values())), "Export the model, and use a planner."
        )
    return deeds


def _outside(names: Iterable[str], families: Mapping[str, Mapping[Arguments, str]]) -> list[str]:
    inside = {name for members in families.values() for name in members.values()}
    return [name for name in names if name not in inside]
