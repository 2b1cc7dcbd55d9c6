"""A model with numbers as a PDDL domain with numeric fluents, and a problem for it."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from clasm.base.errors import some
from clasm.core.conditions import read_conditions, read_numbers, read_state
from clasm.core.schema import RELIABLE, Schema
from clasm.core.terms import Condition, Conditions
from clasm.data.amounts import settings
from clasm.data.effects import Effect
from clasm.data.spelling import spell
from clasm.model.model import Model
from clasm.report.fluents_pddl import (
    format_assignments,
    format_comparison,
    format_digits,
    format_number,
)
from clasm.report.lifted_pddl import lifted_files
from clasm.report.pddl import Pddl, _comment, _literals

log = logging.getLogger("clasm")

SAMPLE_STEPS = 3  # of one action, which a sample goal takes


class Claim(NamedTuple):
    """One effect of `schema`, with the literals of its context."""

    context: list[int]
    effect: Effect
    schema: Schema


def numeric_files(
    model: Model, world: Model, start: Any, goal: Any, *, alone: bool
) -> tuple[str, str]:
    """Return a domain and a problem with numeric fluents, lifted if `lifted_files` accepts `model`.

    `world` is `model` among the objects of `start` and `goal`.
    """
    pddl = NumericPddl(world)
    pddl.warn_of_omissions()
    start = pddl.completed(start)
    if goal is None:
        goal = pddl.reachable(start)
    if not pddl.amounts and (files := lifted_files(model, world, start, goal, alone=alone)):
        return files
    return pddl.domain(), pddl.numeric_problem(start, read_conditions(goal, pddl.vocabulary))


class NumericPddl(Pddl):
    """Every effect is conditional. An action that is a number has an operator for some settings."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        numbers = self.vocabulary.numbers
        self.fluents = {n: f"({self._name(n)})" for n, s in numbers.items() if s.role == "sensor"}
        self.amounts = {
            n: s.scale[:2] for n, s in numbers.items() if s.role == "amount" and s.scale
        }
        self.values = dict(self.fluents)  # and the amounts of the operator being written
        self.moves = {
            ",".join(map(spell, row.tolist())): row for row in settings([*self.amounts.values()])
        }

    def domain(self) -> str:
        lines = ["(define (domain learned)\n  (:requirements :adl :numeric-fluents)"]
        facts = [
            f"    ({predicate})  ; {_comment(str(condition))}"
            for predicate, condition in zip(
                self.predicates, self.vocabulary.conditions, strict=True
            )
            if not self._is_numeric(condition)
        ]
        functions = [f"    {fluent}  ; {_comment(name)}" for name, fluent in self.fluents.items()]
        for section, own in (("predicates", facts), ("functions", functions)):
            lines += [f"  (:{section}", *own, "  )"] * bool(own)
        for move in self._moves():
            action = self.vocabulary.primitive_actions[0] if self.amounts else move
            self.values |= zip(
                self.amounts, map(format_number, self.moves.get(move, ())), strict=False
            )
            effects = "".join(text for _, text in self._conditional(action))
            schemas = [schema for schema in self.transition.schemas if schema.action == action]
            effects += "".join(f"\n      {text}" for text in self._list_assignments(schemas))
            if effects:
                name = self._name(f"{action} {move}" if self.amounts else action)
                self.operators[name] = move
                lines.append(f"  (:action {name}  ; {_comment(move)}\n    :parameters ()")
                lines.append(f"    :precondition (and)\n    :effect (and {effects}))")
        return "\n".join(lines) + "\n)\n"

    def numeric_problem(self, start: list[str], goal: Conditions) -> str:
        state = self.transition.start(read_state(start, self.vocabulary)).items
        known = self.vocabulary.spelled(_literals(state))
        facts = [self._atom(c) for c in known if not self._is_numeric(c)]
        numbers = zip(self.vocabulary.numbers, read_numbers(start, self.vocabulary), strict=True)
        facts += [
            f"(= {self.fluents[n]} {format_digits(v)})" for n, v in numbers if n in self.fluents
        ]
        wanted = " ".join(["and", *map(self._atom, goal)])
        head = "(define (problem task)\n  (:domain learned)"
        return f"{head}\n  (:init {' '.join(facts)})\n  (:goal ({wanted}))\n)\n"

    def completed(self, start: Any) -> list[str]:
        """A start as terms. PDDL has no Unknown number, so one left out begins in mid-range."""
        vocabulary = self.vocabulary
        known = vocabulary.spelled(_literals(read_state(start, vocabulary)))
        terms, guessed = [str(c) for c in known if not self._is_numeric(c)], []
        numbers = read_numbers(start, vocabulary).tolist()
        for (name, sensor), value in zip(vocabulary.numbers.items(), numbers, strict=True):
            if name in self.fluents and sensor.scale:
                middle = float(f"{np.mean(sensor.scale[:2]):.6g}")
                middle = round(middle) if sensor.scale.whole else middle
                terms.append(f"{name}={spell(middle if np.isnan(value) else value)}")
                guessed += terms[-1:] * bool(np.isnan(value))
        if guessed:
            log.warning("The problem starts at %s. Pass --start for others.", some(guessed))
        return terms

    def reachable(self, start: list[str]) -> list[str]:
        """Most of the way that some action takes a number; or else a goal for items."""
        numbers = dict(
            zip(self.vocabulary.numbers, read_numbers(start, self.vocabulary), strict=True)
        )
        for move in self._moves():
            end = self.model.simulate(start, [move] * SAMPLE_STEPS)[-1]
            assert not isinstance(end, list)
            for name in self.fluents if end.probability >= RELIABLE else ():
                if change := end.state.get(name, numbers[name]) - numbers[name]:
                    return [
                        f"{name}{'>' if change > 0 else '<'}={numbers[name] + 0.9 * change:.9g}"
                    ]
        sample = self.sample_goal(read_state(start, self.vocabulary))
        return [str(c) for c in sample if not self._is_numeric(c)] or start[-1:]

    def _moves(self) -> list[str]:
        return list(self.moves if self.amounts else self.vocabulary.primitive_actions)

    def warn_of_omissions(self) -> None:
        """Log what numeric fluents cannot express."""
        numbers = self.vocabulary.numbers.values()
        lost = {
            "the spread of numeric effects": any(e.spread for s in numbers for e in s.effects),
            "rewards that are numbers": any(s.role == "reward" for s in numbers),
            f"all but {len(self.moves)} settings of the action": bool(self.amounts),
        }
        if left_out := [what for what, applies in lost.items() if applies]:
            log.warning("This export leaves out: %s.", "; ".join(left_out))

    def _list_assignments(self, schemas: list[Schema]) -> Iterator[str]:
        """Yield the assignments for the reliable effects of one action's `schemas`."""
        for name, fluent in self.fluents.items():
            sensor = self.vocabulary.numbers[name]
            effects = dict(zip(sensor.items, sensor.effects, strict=True))
            claims = [
                Claim(self.vocabulary.literals(schema.context), effects[item], schema)
                for schema in schemas
                for item, _ in schema.result
                if item in effects
            ]
            # Where a group of hidden states predicts a number, it overrides the other schemas.
            claims = [one for one in claims if self.vocabulary.is_upkeep(one.schema)] or claims
            for index, claim in enumerate(claims):
                if claim.schema.reliability < RELIABLE or claim.effect == sensor.effects[0]:
                    continue
                exceptions = [
                    f"(not {self._all(rival.context)})"
                    for position, rival in enumerate(claims)
                    if self._overrides(rival, claim, position < index)
                ]
                cases = format_assignments(fluent, claim.effect, self.values.__getitem__)
                for case, assignment in cases:
                    if claim.context or case or exceptions:
                        yield f"(when {self._all(claim.context, case + exceptions)} {assignment})"
                    else:
                        yield assignment

    def _overrides(self, rival: Claim, claim: Claim, is_earlier: bool) -> bool:
        """Return whether `claim` must yield to `rival`, since a fluent is assigned only once.

        It yields to a more specific claim, and to the same effect if that `is_earlier`.
        """
        is_reliable = rival.schema.reliability >= RELIABLE
        if {*rival.context} > {*claim.context}:
            return is_reliable or rival.effect == claim.effect
        is_duplicate = is_earlier and is_reliable and rival.effect == claim.effect
        is_wider = {*rival.context} < {*claim.context}
        is_overlapping = self.vocabulary.consistent({*rival.context, *claim.context})
        return is_duplicate and is_overlapping and not is_wider

    def _all(self, literals: Iterable[int], more: Iterable[str] = ()) -> str:
        atoms = map(self._atom, self.vocabulary.spelled(literals))
        return f"({' '.join(['and', *atoms, *more])})"

    def _atom(self, condition: Condition) -> str:
        if not self._is_numeric(condition):
            return f"({self.predicates[self.vocabulary.literal[condition]]})"
        fluent = self.values.get(condition.term.name, "0")
        edge = float(str(condition.value))
        return format_comparison(fluent, condition.relation, edge, condition.on)

    def _is_numeric(self, condition: Condition) -> bool:
        return condition.term.name in self.vocabulary.numbers
