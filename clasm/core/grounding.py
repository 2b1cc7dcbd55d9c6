"""Spelling general schemas out over a vocabulary's own sensors and actions."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import is_

from clasm.core.families import Members
from clasm.core.schema import ANY_ACTION, Schema
from clasm.core.terms import Argument, Condition, Conditions, Phrase, Term, Variable, has_variables
from clasm.core.vocabulary import Vocabulary

Binding = dict[str, Argument]
Arguments = tuple[Argument, ...]


def ground(schemas: Iterable[Schema], vocabulary: Vocabulary) -> Iterator[Schema]:
    """An instance keeps the counts of its general schema."""
    spelled = [
        instance
        for schema in schemas
        for instance in (instances(schema, vocabulary) if schema.has_variables else (schema,))
    ]
    anyway = any(instance.action == ANY_ACTION for instance in spelled)
    claims = {_unguarded(instance, instance.action) for instance in spelled if anyway}
    for instance in spelled:
        if instance.action == ANY_ACTION and ANY_ACTION not in vocabulary.action_index:
            for action in vocabulary.primitive_actions:
                # An action that makes the same claim itself is an exception.
                if _unguarded(instance, action) not in claims:
                    yield replace(instance, action=action, general=instance.listed)
        else:
            yield instance


def _unguarded(schema: Schema, action: str) -> tuple:
    """Its claim about an action, apart from "the result did not hold"."""
    return frozenset(schema.context) - {c.opposite() for c in schema.result}, action, schema.result


def instances(schema: Schema, vocabulary: Vocabulary) -> Iterator[Schema]:
    """One for each binding under which the members that it needs exist.

    It needs every place that it mentions. A fact about objects that the vocabulary lacks is false.
    """
    layout = (
        vocabulary.sensors,
        vocabulary.primitive_actions,
        vocabulary.families,
        vocabulary.action_families,
    )
    cached_layout, claims = vocabulary.instance_cache.get(schema.claim, ((), []))
    if not cached_layout or not all(map(is_, layout, cached_layout, strict=True)):
        claims = list(_list_ground_claims(schema, vocabulary))
        vocabulary.instance_cache[schema.claim] = layout, claims
    for context, action, result in claims:
        yield Schema(
            context,
            action,
            result,
            schema.successes,
            schema.activations,
            schema.level,
            general=schema,
        )


def _list_ground_claims(
    schema: Schema, vocabulary: Vocabulary
) -> Iterator[tuple[Conditions, str, Conditions]]:
    said = [c for c in schema.context + schema.result if has_variables(c.item)]
    terms = dict.fromkeys(
        [c.term for c in said] + [c.value for c in said if isinstance(c.value, Term)]
    )
    for c in (c for c in said if c.relation == " "):  # an effect may read its member's like
        others = (Term(family.name, c.term.arguments) for family in vocabulary.families)
        terms |= dict.fromkeys(term for term in others if str(term) in str(c.value))
    facts = {family.name for family in vocabulary.families if not family.places}
    members = {term: vocabulary.members.get(term.name, {}) for term in terms}
    true = {c.term for c in schema.context if c.on}
    needed = [(term, members[term]) for term in terms if term in true or term.name not in facts]
    taken = schema.action.term if isinstance(schema.action, Phrase) else Term(schema.action)
    actions: Members = {(): schema.action}
    if taken.arguments:
        actions = vocabulary.action_members[taken.name]
    needed.insert(0, (taken, actions))
    bound = {name for term, _ in needed for name in variables_of(term)}
    needed += [(term, members[term]) for term in terms if not bound >= variables_of(term)]
    for binding in matches(needed):
        names = {t: name for t in terms if (name := members[t].get(filled(t, binding)))}
        action = actions[filled(taken, binding)]
        for context, result in _sides(schema, names, vocabulary):
            try:
                needs, gives = (set(vocabulary.literals(side)) for side in (context, result))
            except KeyError:  # a value that this member does not have
                continue
            # Where two variables are one object, adding a fact wins over deleting it.
            gives -= set(vocabulary.literals(c.opposite() for c in result if c.on))
            if vocabulary.consistent(needs):
                yield vocabulary.spelled(needs), action, vocabulary.spelled(gives)


def matches(wanted: Iterable[tuple[Term, Collection[Arguments]]]) -> list[Binding]:
    """Every binding under which each term is among the members that come with it."""
    pending, found, bound = list(wanted), [Binding()], set[str]()
    while pending and found:
        # The term that adds least goes first, so that the bindings stay few.
        sizes = [
            (bool(own) and own.isdisjoint(bound), bool(own - bound) * len(members))
            for own, members in ((variables_of(term), members) for term, members in pending)
        ]
        term, members = pending.pop(sizes.index(min(sizes)))
        if bound >= variables_of(term):
            found = [binding for binding in found if filled(term, binding) in members]
            continue
        known = [
            at
            for at, argument in enumerate(term.arguments)
            if not isinstance(argument, Variable) or argument.name in bound
        ]
        index, key = defaultdict(list), Term("", tuple(term.arguments[at] for at in known))
        for arguments in members:
            index[tuple(arguments[at] for at in known)].append(arguments)
        found = [
            wider
            for binding in found
            for arguments in index.get(filled(key, binding), ())
            if (wider := _unified(term, arguments, binding)) is not None
        ]
        bound |= variables_of(term)
    return found


def variables_of(term: Term) -> set[str]:
    return {argument.name for argument in term.arguments if isinstance(argument, Variable)}


def filled(term: Term, binding: Binding) -> Arguments:
    return tuple([_value(argument, binding) for argument in term.arguments])


def _sides(
    schema: Schema, names: dict[Term, str], vocabulary: Vocabulary
) -> Iterator[tuple[list[Condition], list[Condition]]]:
    """The context and the result. A copy gives a pair for each value."""

    def spelled(term: Term, value: object, on: bool) -> Condition:
        return Condition(names[term] if value is None else f"{names[term]}={value}", on)

    context, result, copies = list[Condition](), list[Condition](), []
    for side, conditions in ((context, schema.context), (result, schema.result)):
        for c in conditions:
            if isinstance(c.value, Term):
                copies.append((c.term, c.value))
            elif not has_variables(c.item):
                side.append(c)
            elif c.term in names and c.relation != "=":  # a threshold or an effect
                text = str(c.item)
                for term in sorted(names, key=lambda term: -len(term.name)):
                    text = text.replace(str(term), names[term])
                side.append(Condition(text, c.on))
            elif c.term in names:
                side.append(spelled(c.term, c.value, c.on))
    if result:
        yield context, result
    for target, source in copies:
        sensor = vocabulary.named[names[source]]
        binary = [(None, False), (None, True)]
        for value, on in binary if sensor.kind == "binary" else [(v, True) for v in sensor.values]:
            given, taken = spelled(source, value, on), spelled(target, value, on)
            yield [*context, given, taken.opposite()], [taken]


def _value(argument: Argument, binding: Binding) -> Argument:
    if not isinstance(argument, Variable):
        return argument
    value = binding[argument.name]
    return argument.sign * value + argument.offset if isinstance(value, int) else value


def _unified(term: Term, arguments: Sequence[Argument], binding: Binding) -> Binding | None:
    binding = dict(binding)
    for own, given in zip(term.arguments, arguments, strict=True):
        if isinstance(own, Variable) and own.name not in binding:
            binding[own.name] = own.sign * (given - own.offset) if isinstance(given, int) else given
        elif _value(own, binding) != given:
            return None
    return binding
