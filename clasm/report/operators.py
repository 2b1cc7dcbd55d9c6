"""A model's reliable schemas over objects, gathered into one operator for each action."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from clasm.core.grounding import Arguments, Binding, filled, matches, variables_of
from clasm.core.objects import EACH, Fits, action_term, of_their_kinds, twins_in
from clasm.core.schema import ANY_ACTION, RELIABLE, Schema
from clasm.core.terms import Argument, Condition, Term, Variable, has_variables
from clasm.core.vocabulary import Vocabulary
from clasm.data.effects import Effect

SAMPLE_STEPS = 6  # enough for a sample problem to need a plan
EFFECT = " "  # the relation between a number and its effect
EQUALITY = "="  # the name of the atom that says that two arguments are one object


class Atom(NamedTuple):
    """A sensor or a family, its value unless it is binary, and its arguments.

    For a number, `relation` compares it with the value, or is `EFFECT` if the value is an effect.
    """

    name: str
    value: str | None
    arguments: Arguments = ()
    relation: str | None = None

    @property
    def term(self) -> Term:
        return Term(self.name, self.arguments)


Literals = dict[Atom, bool]


class Rule(NamedTuple):
    """A schema as literals."""

    context: Literals
    result: Literals
    is_reliable: bool
    is_universal: bool  # whether it holds under any action


class Operator(NamedTuple):
    action: Term
    needs: Literals
    effects: list[tuple[Literals, Literals]]  # each with what it needs besides


def variables_in(atoms: Iterable[Atom]) -> list[Variable]:
    return [*dict.fromkeys(a for atom in atoms for a in atom.arguments if isinstance(a, Variable))]


def is_conditional(operator: Operator) -> bool:
    """Whether an effect has conditions of its own, or is about each of several objects."""
    bound = {*operator.action.arguments, *variables_in(operator.needs)}
    return any(needs or not bound >= {*variables_in(result)} for needs, result in operator.effects)


def obstacle(schemas: Sequence[Schema], vocabulary: Vocabulary) -> str | None:
    """What the operators would leave out, though a ground domain could say it."""
    places = {family.name for family in vocabulary.families if family.places}
    schemas = [schema for schema in schemas if schema.action not in vocabulary.goals]
    if vocabulary.enough_for(schemas).synthetic_items:
        return "hidden state"
    if any(c.term.name in places for s in schemas if s.has_variables for c in s.context + s.result):
        return "schemas over places"
    for schema in schemas:
        reliable = schema.reliability >= RELIABLE
        if _is_exception(schema, vocabulary) and (
            reliable or any(atom_of(c, vocabulary).arguments for c in schema.result)
        ):
            return f"the ground schema {schema}"
    return None


def operators(schemas: Sequence[Schema], vocabulary: Vocabulary) -> list[Operator]:
    """Rewards and ends are left out, since they are no facts that last.

    A schema of any action is an effect of every operator, for all values of its variables.
    """
    rules = _collect_rules(schemas, vocabulary)
    universal = rules.pop(Term(ANY_ACTION), [])
    if any(rule.is_reliable for rule in universal):
        for action in _list_action_terms(vocabulary):
            if all(action.name != other.name for other in rules):
                rules[action] = []
    found = []
    for action, action_rules in rules.items():
        action_rules = action_rules + universal
        own = [
            effect
            for rule in action_rules
            if rule.is_reliable
            for effect in _exclude_exceptions(rule, action_rules, action, vocabulary)
        ]
        if not own:
            continue
        quantified = {v for r in universal for v in variables_in(r.context)} | {EACH}
        quantified -= {*action.arguments}
        needs = {a: on for a, on in own[0][0].items() if all(c.get(a) == on for c, _ in own)}
        needs = {a: on for a, on in needs.items() if quantified.isdisjoint(a.arguments)}
        effects = [({a: on for a, on in c.items() if a not in needs}, r) for c, r in own]
        found.append(Operator(action, needs, effects))
    return found


def atom_of(condition: Condition, vocabulary: Vocabulary) -> Atom:
    if not has_variables(condition.item) and condition in vocabulary.literal:
        condition = vocabulary.conditions[vocabulary.literal[condition]]  # it knows its parts
    atom = parse_name(condition.term, vocabulary)
    return atom._replace(
        value=None if condition.value is None else str(condition.value),
        relation=condition.relation if is_number(atom.name, vocabulary) else None,
    )


def parse_name(term: Term, vocabulary: Vocabulary) -> Atom:
    """Return `term` as an atom without a value, under its family if it is a member of one."""
    for family in () if term.arguments else vocabulary.families:
        if not family.places and (arguments := family.arguments(term.name)):
            return Atom(family.name, None, arguments)
    return Atom(term.name, None, term.arguments)


def is_number(name: str, vocabulary: Vocabulary) -> bool:
    """Return whether `name` is that of a number, or of a family of numbers."""
    names = vocabulary.members[name].values() if name in vocabulary.members else [name]
    return bool(vocabulary.numbers) and any(member in vocabulary.numbers for member in names)


def find_effect(atom: Atom, vocabulary: Vocabulary) -> tuple[Effect, dict[str, Atom]]:
    """Return the effect that `atom` names, and the atom for each of its factors."""
    members = vocabulary.members.get(atom.name, {(): atom.name})
    for arguments, name in members.items():
        factors = {
            family[arguments]: Atom(family_name, None, atom.arguments)
            for family_name, family in vocabulary.members.items()
            if arguments in family and variables_in([atom])
        }
        names = {member: str(factor.term) for member, factor in factors.items()}
        for effect in vocabulary.numbers[name].effects:
            if str(effect.renamed(names)) == atom.value:
                used = (factor for _, product in effect.summands for factor in product)
                return effect, {f: factors.get(f) or parse_name(Term(f), vocabulary) for f in used}
    raise ValueError(f"No member of {atom.name!r} has the effect {atom.value!r}.")


def values_of(name: str, vocabulary: Vocabulary) -> list[str]:
    """Those of a family or a sensor that is not binary."""
    names = vocabulary.members[name].values() if name in vocabulary.members else [name]
    sensors = (vocabulary.named[own] for own in names)
    return [*dict.fromkeys(v for s in sensors if s.kind != "binary" for v in s.values)]


def sample_goal(usable: Sequence[Operator], start: Sequence[Atom], fits: Fits) -> Literals:
    """What a few steps bring about, each of which makes something true for the first time."""
    objects = {one for members in fits.values() for one in members}
    initial = {*start, *(Atom(EQUALITY, None, (one, one)) for one in objects)}
    state = set(initial)
    seen = set(initial)
    for _ in range(SAMPLE_STEPS):
        nexts = (
            _applied(operator, binding, state)
            for operator in usable
            for binding in _applicable(operator.needs, of_their_kinds(operator.action, fits), state)
            if not twins_in(filled(operator.action, binding))
        )
        state = next((after for after in nexts if after - seen), state)
        seen |= state
    return dict.fromkeys(sorted(state - initial, key=str) or start[:1], True)


def _collect_rules(schemas: Sequence[Schema], vocabulary: Vocabulary) -> dict[Term, list[Rule]]:
    """Return the rules of each action. The variables of a rule of any action get new names."""
    fleeting = {s.name for s in vocabulary.sensors if s.role not in ("sensor", "threshold")}
    hidden = {item.name for item in vocabulary.synthetic_items}
    rules = defaultdict(list)
    for schema in schemas:
        if (
            schema.action in vocabulary.goals
            or _is_exception(schema, vocabulary)
            or any(c.item in hidden for c in schema.context + schema.result)
        ):
            continue
        context, result = (
            {a: c.on for c in side if (a := atom_of(c, vocabulary)).name not in fleeting}
            for side in (schema.context, schema.result)
        )
        is_universal = schema.action == ANY_ACTION
        if is_universal:
            renaming = {v: Variable(f"any-{v.name}") for v in variables_in(context | result)}
            context = _substitute(context, renaming)
            result = _substitute(result, renaming)
        if result:
            rule = Rule(context, result, schema.reliability >= RELIABLE, is_universal)
            rules[action_term(schema)].append(rule)
    return rules


def _list_action_terms(vocabulary: Vocabulary) -> Iterator[Term]:
    """Yield a term with variables for each family of actions, and one for each other action."""
    families = [family for family in vocabulary.action_families if not family.places]
    for family in families:
        arguments = (Variable(f"x{index}") for index in range(1, len(family.parts)))
        yield Term(family.name, tuple(arguments))
    for action in vocabulary.primitive_actions:
        if not any(family.arguments(action) for family in families):
            yield Term(action)


def _exclude_exceptions(
    rule: Rule, rules: Sequence[Rule], action: Term, vocabulary: Vocabulary
) -> Iterator[tuple[Literals, Literals]]:
    """Yield disjoint contexts with the results of `rule` that no other of `rules` overrides there.

    That concerns effects on numbers, which PDDL may assign only once, and rules of any action.
    """
    unconditional = {}
    for atom, on in rule.result.items():
        contexts = [rule.context]
        is_earlier = True
        for rival in rules if rule.is_universal or atom.relation else ():
            is_earlier &= rival is not rule
            for exception in _list_exceptions(rule, atom, rival, action, is_earlier):
                contexts = [part for c in contexts for part in _subtract_context(c, exception)]
        if contexts == [rule.context]:
            unconditional[atom] = on
        else:
            yield from ((c, _without_other_values({atom: on}, vocabulary)) for c in contexts)
    if unconditional:
        yield rule.context, _without_other_values(unconditional, vocabulary)


def _list_exceptions(
    rule: Rule, atom: Atom, rival: Rule, action: Term, is_earlier: bool
) -> Iterator[Literals]:
    """Yield the conditions under which `rival` overrides the result `atom` of `rule`.

    It must be more specific, or have the same effect on a number and come first (`is_earlier`).
    """
    for other, on in rival.result.items() if rival is not rule else ():
        is_same = (other.value, on) == (atom.value, rule.result[atom])
        is_denial = is_same and not rival.is_reliable
        if other.name != atom.name or not (is_denial or (atom.relation and rival.is_reliable)):
            continue
        renaming: dict[Variable, Argument] = {}
        equalities = {}
        for own, theirs in zip(atom.arguments, other.arguments, strict=True):
            if isinstance(theirs, Variable) and theirs not in action.arguments:
                renaming[theirs] = own
            elif own != theirs:
                equalities[Atom(EQUALITY, None, (own, theirs))] = True
        context = _substitute(rival.context, renaming)
        bound = {*action.arguments, *variables_in(rule.context | rule.result)}
        # A rule about the action's own objects is more specific than one about all objects.
        ranks = [
            (not one.is_universal, {*variables_in([result])} <= {*action.arguments})
            for one, result in ((rule, atom), (rival, other))
        ]
        is_narrower = context.items() > rule.context.items()
        is_duplicate = is_earlier and is_same and rival.is_reliable
        is_duplicate = is_duplicate and not context.items() < rule.context.items()
        wins = ranks[0] < ranks[1] or (ranks[0] == ranks[1] and (is_narrower or is_duplicate))
        if wins and bound.issuperset(variables_in(context)):
            yield equalities | context


def _subtract_context(context: Literals, exception: Literals) -> Iterator[Literals]:
    """Yield disjoint conjunctions that together say `context` and not `exception`."""
    if any(context.get(atom, on) != on for atom, on in exception.items()):
        yield context
        return
    for atom, on in exception.items():
        if atom not in context:
            yield context | {atom: not on}
            context = context | {atom: on}


def _substitute(literals: Literals, renaming: Mapping[Variable, Argument]) -> Literals:
    """Return `literals` with the variables of `renaming` replaced, in the text of effects too."""
    substituted = {}
    for atom, on in literals.items():
        arguments = tuple(
            renaming.get(a, a) if isinstance(a, Variable) else a for a in atom.arguments
        )
        value = atom.value
        if value and atom.relation == EFFECT and arguments:
            value = value.replace(str(Term("", atom.arguments)), str(Term("", arguments)))
        substituted[atom._replace(value=value, arguments=arguments)] = on
    return substituted


def _applicable(needs: Literals, ranges: list, state: set[Atom]) -> list[Binding]:
    true = defaultdict(set)
    for atom in state:
        true[atom[:2]].add(atom.arguments)
    wanted = [(atom.term, true[atom[:2]]) for atom, on in needs.items() if on]
    denied = [atom for atom, on in needs.items() if not on]
    found = (b for b in matches(wanted + ranges) if state.isdisjoint(_bound(denied, b)))
    return sorted(found, key=lambda binding: sorted(binding.items()))


def _applied(operator: Operator, binding: Binding, state: set[Atom]) -> set[Atom]:
    fixed = [(Term("", (Variable(name),)), {(value,)}) for name, value in binding.items()]
    changes: dict[bool, set[Atom]] = {False: set(), True: set()}
    for needs, result in operator.effects:
        for wider in _applicable(needs, fixed, state) if needs else [binding]:
            for atom, on in result.items():
                changes[on].update(_bound([atom], wider))
    return state - changes[False] | changes[True]


def _bound(atoms: Iterable[Atom], binding: Binding) -> list[Atom]:
    whole = (atom for atom in atoms if variables_of(atom.term) <= binding.keys())
    return [atom._replace(arguments=filled(atom.term, binding)) for atom in whole]


def _is_exception(schema: Schema, vocabulary: Vocabulary) -> bool:
    """Whether it is about an action on particular objects."""
    return not has_variables(schema.action) and any(
        verb.arguments(schema.action) for verb in vocabulary.action_families
    )


def _without_other_values(result: Literals, vocabulary: Vocabulary) -> Literals:
    others = {
        atom._replace(value=value): False
        for atom, on in result.items()
        if on and atom.value is not None and not atom.relation
        for value in values_of(atom.name, vocabulary)
    }
    return others | result
