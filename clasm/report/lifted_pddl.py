"""Operators with parameters as a PDDL domain under the log's own names, and a problem for it."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np

from clasm.base.errors import some
from clasm.core.conditions import read_conditions, read_numbers, read_state
from clasm.core.objects import Fits, Position, candidates, positions, typed_candidates, types_of
from clasm.core.terms import Argument, Condition, Conditions, Term, Variable
from clasm.data.facts import ANY_TYPE, Signature
from clasm.data.sensors import ON
from clasm.model.model import Model
from clasm.report.fluents_pddl import format_assignments, format_comparison, format_digits
from clasm.report.operators import (
    EFFECT,
    EQUALITY,
    Atom,
    Literals,
    Operator,
    atom_of,
    find_effect,
    is_conditional,
    is_number,
    obstacle,
    operators,
    parse_name,
    sample_goal,
    values_of,
    variables_in,
)
from clasm.report.pddl import Names

log = logging.getLogger("clasm")

KEYWORDS = "and or not when exists forall imply either object define increase decrease assign"
LEGAL = re.compile(r"[a-z0-9][a-z0-9_-]*")
STRIPS = "strips", "typing"  # all that some planners read


def lifted_files(
    model: Model, world: Model, start: Any, goal: Any, *, alone: bool
) -> tuple[str, str] | None:
    """A domain and a problem, or None if a ground domain serves better.

    `world` is `model` among the problem's objects. With `alone`, the domain is for that problem
    only, so it may say what kinds its objects are.
    """
    vocabulary = model.vocabulary
    over_objects = not all(family.places for family in vocabulary.families)
    if not any(s.has_variables for s in model.schemas) or not (
        over_objects or vocabulary.signature
    ):
        return None
    wanted = None if goal is None else read_conditions(goal, world.vocabulary)
    pddl = LiftedPddl(model, world, start, alone)
    beyond = [f":{name}" for name in pddl.requirements if name not in STRIPS]
    cause = obstacle(model.schemas, vocabulary)
    if vocabulary.signature and cause:
        log.warning("The lifted operators leave out %s.", cause)
    elif not vocabulary.signature:
        if cause:
            log.warning("The domain is ground, since lifted operators would leave out %s.", cause)
            return None
        sensors = (world.vocabulary.named.get(c.term.name) for c in wanted or ())
        fleeting = any(
            world.vocabulary.is_outcome[world.vocabulary.place(c.item)]
            for c in wanted or ()
            if c in world.vocabulary.literal
        ) or any(sensor and sensor.role == "reward" for sensor in sensors)
        is_strips = not beyond and all(c.on for c in wanted or ())
        if fleeting or (alone and not is_strips and not vocabulary.numbers):
            return None  # the ground domain is plain STRIPS, unless it has numbers
    if beyond:
        log.warning("The domain needs a planner with %s.", " and ".join(beyond))
    return pddl.files(wanted)


class LiftedPddl:
    def __init__(self, model: Model, world: Model, start: Any, alone: bool) -> None:
        self.vocabulary, self.world = model.vocabulary, world.vocabulary
        self.signature = self.vocabulary.signature or Signature()
        self.operators = operators(model.schemas, self.vocabulary)
        state = read_state(start, self.world)
        true = np.flatnonzero(state[: len(self.world.primitive_items)] == ON).tolist()
        atoms = (atom_of(Condition(self.world.items[at], True), self.world) for at in true)
        self.start = [atom for atom in atoms if not atom.relation]
        numbers = zip(self.world.numbers.values(), read_numbers(start, self.world), strict=True)
        self.numbers = {
            parse_name(Term(sensor.name), self.world): value
            for sensor, value in numbers
            if sensor.role == "sensor"
        }
        self.alone = alone
        self._predicate, self._action, self._object = (self._namer() for _ in range(3))

    @cached_property
    def requirements(self) -> list[str]:
        contexts = [c for own in self.operators for c in (own.needs, *(c for c, _ in own.effects))]
        needed = {
            "strips": True,
            "typing": bool(self.signature.types),
            "negative-preconditions": any(not all(context.values()) for context in contexts)
            or bool(self.numbers),
            "equality": any(atom.name == EQUALITY for context in contexts for atom in context),
            "conditional-effects": any(map(is_conditional, self.operators)) or bool(self.numbers),
            "numeric-fluents": bool(self.numbers),
            "action-costs": "action-costs" in self.signature.requirements,
        }
        return [requirement for requirement, is_needed in needed.items() if is_needed]

    def files(self, goal: Conditions | None) -> tuple[str, str]:
        """The domain and the problem. Without a goal, the problem is a sample."""
        wanted = {atom_of(condition, self.world): condition.on for condition in goal or ()}
        facts = defaultdict(set)
        for atom in (*self.start, *self.numbers, *wanted):
            facts[atom.name].add(atom.arguments)
        # What the facts leave open is settled by the log, and last by what the objects could do.
        objects = types_of(self.signature, facts, self.vocabulary, *[self.world] * self.alone)
        fits = typed_candidates(self.signature, objects) or candidates(self.vocabulary, facts)
        if goal is None:
            wanted = sample_goal(self.operators, self.start, fits)
        guards = {} if self.signature.types else self._guards(fits, set(objects))
        if guards and not self.alone:
            loose = some(f"{atom.arguments[0]} of {name}" for (name, _), atom in guards.items())
            log.warning("Without a signature's types, a planner may put any object for %s.", loose)
            guards = {}
        kinds = [
            a._replace(arguments=(one,)) for at, a in guards.items() for one in sorted(fits[at])
        ]
        return self._domain(guards), self._problem(objects, [*self.start, *kinds], wanted)

    def _guards(self, fits: Fits, objects: set[Argument]) -> dict[Position, Atom]:
        """A fact for each parameter whose preconditions would let in objects of another kind."""
        stands, guards = positions(self.world.members), {}
        for action, needs, _ in self.operators:
            for at, parameter in enumerate(action.arguments):
                true = [atom for atom, on in needs.items() if on and parameter in atom.arguments]
                asked = {(atom.name, atom.arguments.index(parameter)) for atom in true}
                if any(asked <= stands[one] for one in objects - fits[action.name, at]):
                    guards[action.name, at] = Atom(f"fits {action.name}", f"{at + 1}", (parameter,))
        return guards

    def _domain(self, guards: dict[Position, Atom]) -> str:
        signature = self.signature
        lines = [
            f"(define (domain {signature.name or 'learned'})",
            f"  (:requirements {' '.join(f':{r}' for r in self.requirements)})",
        ]
        if signature.types:
            lines.append(f"  (:types {self._typed(signature.types)})")
        if self._constants:
            lines.append(f"  (:constants {self._typed(self._constants.items())})")
        predicates = [*self._declarations(False), *map(self._atom, guards.values())]
        if predicates:
            lines += ["  (:predicates", *(f"    {predicate}" for predicate in predicates), "  )"]
        functions = [self._declared(*function) for function in signature.functions]
        if self.numbers:
            functions += self._declarations(True)
        if functions:
            lines.append(f"  (:functions {' '.join(functions)})")
        learned = {operator.action.name: operator for operator in self.operators}
        for name, typed in signature.actions:
            idle = Operator(Term(name, tuple(Variable(own) for own, _ in typed)), {}, [])
            lines += self._operator(learned.pop(name, idle), {})
        for name, operator in learned.items():
            lines += self._operator(
                operator, {a: True for at, a in guards.items() if at[0] == name}
            )
        if idle_ones := dict(signature.actions).keys() - {o.action.name for o in self.operators}:
            log.warning("No sure effect was seen for %s.", some(sorted(idle_ones)))
        return "\n".join(lines) + "\n)\n"

    def _problem(self, objects: dict[Argument, str], true: Sequence[Atom], goal: Literals) -> str:
        kinds = {self._object(str(one)): kind for one, kind in objects.items()}
        own = ((name, kind) for name, kind in sorted(kinds.items()) if name not in self._constants)
        facts = [*map(self._atom, true)]
        # A quantified effect also reads the fluent of an object that has no such number.
        numbers = {
            Atom(name, None, arguments): 0.0
            for name, arity in {atom.name: len(atom.arguments) for atom in self.numbers}.items()
            for arguments in product(sorted(objects, key=str), repeat=arity)
        }
        for atom, value in (numbers | self.numbers).items():
            facts.append(f"(= {self._atom(atom)} {format_digits(value)})")
        parts = (
            "(define (problem task)",
            f"(:domain {self.signature.name or 'learned'})",
            f"(:objects {self._typed(own)})",
            f"(:init {' '.join(facts)})",
            f"(:goal {self._all(goal)})",
        )
        return "\n  ".join(parts) + "\n)\n"

    def _operator(self, operator: Operator, guards: Literals) -> list[str]:
        """An object that a fact picks out is a further parameter, after the log's own."""
        action, needs, effects = operator
        parameters = [*dict.fromkeys([*action.arguments, *variables_in(needs)])]
        said = []
        for context, result in effects:
            more = [v for v in variables_in(context | result) if v not in parameters]
            for case, changes in self._format_changes(result):
                text = " ".join(changes)
                if conditions := [*self._literals(context), *case]:
                    text = f"(when (and {' '.join(conditions)}) (and {text}))"
                elif more and len(changes) > 1:
                    text = f"(and {text})"
                if more:
                    text = f"(forall ({self._parameters(more, action, context | result)}) {text})"
                said.append(text)
        return [
            f"  (:action {self._action(action.name)}",
            f"    :parameters ({self._parameters(parameters, action, needs)})",
            f"    :precondition {self._all(needs | guards)}",
            f"    :effect ({' '.join(['and', *said])}))",
        ]

    def _format_changes(self, result: Literals) -> Iterator[tuple[list[str], list[str]]]:
        """Yield the changes that `result` makes, with the conditions of each case of clipping."""
        if facts := {atom: on for atom, on in result.items() if atom.relation != EFFECT}:
            yield [], list(self._literals(facts))
        for atom in (atom for atom in result if atom.relation == EFFECT):
            effect, factors = find_effect(atom, self.vocabulary)
            fluents = {name: self._atom(factor) for name, factor in factors.items()}
            fluent = self._atom(atom._replace(value=None))
            for case, assignment in format_assignments(fluent, effect, fluents.__getitem__):
                yield case, [assignment]

    def _parameters(self, variables: Sequence[Argument], action: Term, needs: Literals) -> str:
        predicates = dict(self.signature.predicates)
        kinds = {
            argument: kind
            for atom in needs
            for argument, (_, kind) in zip(
                atom.arguments, predicates.get(atom.name, ()), strict=False
            )
        } | {Variable(own): kind for own, kind in dict(self.signature.actions).get(action.name, ())}
        return self._typed((str(v), kinds.get(v, ANY_TYPE)) for v in variables)

    def _declarations(self, are_numbers: bool) -> Iterator[str]:
        """Yield the numeric fluents if `are_numbers`, and otherwise the predicates."""
        if self.signature.name:
            yield from (self._declared(*predicate) for predicate in self.signature.predicates)
            return
        vocabulary = self.vocabulary
        arity = {f.name: len(f.parts) - 1 for f in vocabulary.families if not f.places}
        inside = {name for family in arity for name in vocabulary.members[family].values()}
        sensors = (sensor for sensor in vocabulary.sensors if not sensor.compares)
        arity |= {sensor.name: 0 for sensor in sensors if sensor.name not in inside}
        for name, count in arity.items():
            if is_number(name, vocabulary) != are_numbers:
                continue
            arguments = tuple(Variable(f"x{at + 1}") for at in range(count))
            values = [] if are_numbers else values_of(name, vocabulary)
            atoms = [Atom(name, value, arguments) for value in values]
            yield from map(self._atom, atoms or [Atom(name, None, arguments)])

    def _declared(self, name: str, parameters: Iterable[tuple[str, str]]) -> str:
        typed = self._typed((f"?{own}", kind) for own, kind in parameters)
        return f"({self._predicate(name)}{' ' * bool(typed)}{typed})"

    @cached_property
    def _constants(self) -> dict[str, str]:
        sides = (s for _, needs, effects in self.operators for s in (needs, *sum(effects, ())))
        atoms = [atom for side in sides for atom in side]
        effects = [find_effect(a, self.vocabulary) for a in atoms if a.relation == EFFECT]
        atoms += [factor for _, factors in effects for factor in factors.values()]
        named = {a for atom in atoms for a in atom.arguments if isinstance(a, str)}
        kinds = dict.fromkeys(sorted(named), ANY_TYPE) | dict(self.signature.constants)
        return {self._object(constant): kind for constant, kind in kinds.items()}

    def _typed(self, names: Iterable[tuple[str, str]]) -> str:
        if not self.signature.types:
            return " ".join(name for name, _ in names)
        return " ".join(f"{n} - {f'(either {k})' if ' ' in k else k}" for n, k in names)

    def _all(self, literals: Literals) -> str:
        return f"({' '.join(['and', *self._literals(literals)])})"

    def _literals(self, literals: Literals) -> Iterator[str]:
        for atom, on in literals.items():
            if atom.relation:
                fluent = self._atom(atom._replace(value=None))
                yield format_comparison(fluent, atom.relation, float(str(atom.value)), on)
            else:
                yield self._atom(atom) if on else f"(not {self._atom(atom)})"

    def _atom(self, atom: Atom) -> str:
        name = atom.name if atom.value is None else f"{atom.name}={atom.value}"
        if name != EQUALITY:
            name = self._predicate(name)
        words = (
            str(a) if isinstance(a, Variable) else self._object(str(a)) for a in atom.arguments
        )
        return f"({' '.join([name, *words])})"

    def _namer(self) -> Callable[[str], str]:
        """A trajectory's names are PDDL already, and its problems will use them."""
        fresh, own = Names(KEYWORDS.split()).fresh, bool(self.vocabulary.signature)
        return cache(lambda text: text if own and LEGAL.fullmatch(text) else fresh(text))
