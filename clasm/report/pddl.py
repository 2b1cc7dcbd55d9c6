"""A model's reliable schemas as a PDDL domain, and a problem for it."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from clasm.base.errors import printable
from clasm.base.literals import item_of, literal_of, negated, value_of
from clasm.core.dice import State
from clasm.core.schema import RELIABLE, Schema
from clasm.core.terms import Conditions
from clasm.data.sensors import OFF, ON, UNKNOWN
from clasm.model.model import Model
from clasm.planning.planner import FIRST_BUDGET

log = logging.getLogger("clasm")

MOST_CASES = 2000  # of one action
SAMPLED_GOALS = 40  # each takes a search
RESERVED = """and or not when exists forall imply either object number define domain problem at over
    start end all increase decrease assign scale-up scale-down minimize maximize total-cost
    total-time always sometime within at-most-once sometime-after sometime-before always-within
    hold-during hold-after preference is-violated oneof unknown undefined true false"""


class TooManyCases(Exception):
    pass


class Names:
    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = set(reserved)

    def fresh(self, text: str) -> str:
        """A legal name that nothing else has."""
        stem = re.sub(r"[^a-z0-9_-]+", "-", text.lower()).strip("-")
        name = stem = stem if re.match("[a-z]", stem) else f"x{stem}"
        while name in self._taken:
            name = f"{stem}_{len(self._taken)}" if name == stem else f"{name}_"
        self._taken.add(name)
        return name


class Pddl:
    """Plain STRIPS where that is small enough, since every planner reads it.

    Each literal has its own predicate (`lamp`, `not-lamp`), and an Unknown item has neither.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.transition = model, model.transition
        self.vocabulary = model.transition.vocabulary
        self._name = Names(RESERVED.split()).fresh
        self.predicates = [
            self._name(c.item if c.on else f"not {c.item}") for c in self.vocabulary.conditions
        ]
        self.operators: dict[str, str] = {}  # the action that each stands for

    def domain(self) -> str:
        stems = {action: self._name(action) for action in self.vocabulary.primitive_actions}
        try:
            requirement, bodies = ":strips", {a: list(self._cases(a)) for a in stems}
        except TooManyCases:
            log.warning("Too many cases for STRIPS, so the domain uses conditional effects.")
            requirement, bodies = ":adl", {a: list(self._conditional(a)) for a in stems}
        lines = [f"(define (domain learned)\n  (:requirements {requirement})\n  (:predicates"]
        for predicate, condition in zip(self.predicates, self.vocabulary.conditions, strict=True):
            lines.append(f"    ({predicate})  ; {_comment(str(condition))}")
        lines.append("  )")
        for action, cases in bodies.items():
            for number, (needs, effects) in enumerate(cases, start=1):
                name = (
                    stems[action] if len(cases) == 1 else self._name(f"{stems[action]}--{number}")
                )
                self.operators[name] = action
                lines.append(f"  (:action {name}  ; {_comment(action)}\n    :parameters ()")
                lines.append(f"    :precondition {needs}\n    :effect (and {effects}))")
        return "\n".join(lines) + "\n)\n"

    def problem(self, start: np.ndarray, goal: Conditions) -> str:
        start = self.transition.start(start).items
        facts = " ".join(f"({self.predicates[literal]})" for literal in _literals(start))
        wanted = self._all(self.vocabulary.literals(goal))
        parts = (
            "(define (problem task)",
            "(:domain learned)",
            f"(:init {facts})",
            f"(:goal {wanted})",
        )
        return "\n  ".join(parts) + "\n)\n"

    def sample_goal(self, start: np.ndarray) -> Conditions:
        """Of the first few results, the one that takes the longest plan."""
        state = self.transition.start(start)
        results = dict.fromkeys(
            c for schema in self.transition.schemas for c in schema.result if c.relation != " "
        )
        lengths = {self.vocabulary.spelled(_literals(state.items)[:1]): 0}
        for result in sorted(results, key=lambda condition: not condition.on)[:SAMPLED_GOALS]:
            if plan := self.model.planner.route(state, (result,), RELIABLE, FIRST_BUDGET):
                lengths[result,] = len(plan)
        return max(lengths, key=lengths.__getitem__)

    def _cases(self, action: str) -> Iterator[tuple[str, str]]:
        """Divide the states until the same schemas are activated throughout each part."""
        index, categories = self.vocabulary.action_index[action], self.vocabulary.categories
        mine = [schema for schema in self.transition.schemas if schema.action == action]
        # The contexts that a part has not ruled out, and whether a reliable schema has each.
        contexts: dict[tuple[int, ...], bool] = {}
        for schema in mine:
            context = tuple(self.vocabulary.literals(schema.context))
            contexts[context] = contexts.get(context, False) or self._counts(schema)
        pending = [(np.full(len(categories), UNKNOWN, np.int8), list[int](), contexts)]
        for _ in range(MOST_CASES):
            if not pending:
                return
            state, needs, contexts = pending.pop()
            met = set(_literals(state))
            denied = {negated(literal) for literal in met}
            contexts = {c: reliable for c, reliable in contexts.items() if denied.isdisjoint(c)}
            if not any(contexts.values()):
                continue
            undecided = Counter(item_of(lit) for c in contexts for lit in c if lit not in met)
            if undecided:
                item = undecided.most_common(1)[0][0]
                for on in (OFF, ON):
                    part = state.copy()
                    part[self.vocabulary.alternatives[item] if on else item] = OFF
                    part[item] = on
                    pending.append((part, [*needs, literal_of(item, on)], contexts))
                continue
            known = State(state, (state[self.transition.dynamics.groups.items] == ON).astype(float))
            after = self.transition.sure_successor(known, index, RELIABLE).items
            if (after != state).any():
                doubted = _literals(np.where(after == UNKNOWN, state, UNKNOWN))
                lost = [f"(not ({self.predicates[literal]}))" for literal in doubted]
                changes = _literals(np.where(after != state, after, UNKNOWN))
                yield self._all(needs), " ".join([*map(self._set, changes), *lost])
        raise TooManyCases

    def _counts(self, schema: Schema) -> bool:
        """Setters count however unreliable, since several may lead to one sure hidden state."""
        return schema.reliability >= RELIABLE or self.vocabulary.is_upkeep(schema)

    def _conditional(self, action: str) -> Iterator[tuple[str, str]]:
        vocabulary, rules, effects = self.vocabulary, self.transition.dynamics.rules, []
        for index, schema in enumerate(self.transition.schemas):
            if schema.action != action or schema.reliability < RELIABLE:
                continue
            context = vocabulary.literals(schema.context)
            for place, result in enumerate(vocabulary.literals(schema.result)):
                if vocabulary.conditions[result].relation == " ":
                    continue  # an effect on a number, which `NumericPddl` writes
                ruled = index < len(rules.reliabilities)
                rivals = (
                    rules.overriders.of_list(rules.results.starts[index] + place) if ruled else ()
                )
                unless = [
                    f"(not {self._all(vocabulary.literals(rival.context))})"
                    for rival in map(self.transition.schemas.__getitem__, rivals)
                    if rival.reliability < RELIABLE
                ]
                others = range(len(vocabulary.items))[vocabulary.alternatives[item_of(result)]]
                changes = {literal_of(item, OFF) for item in others if value_of(result)}
                changes = changes - {negated(result)} | {result}
                if result not in context:
                    given = self._all({*context, negated(result)}, unless)
                    effects.append(
                        f"\n      (when {given} (and {' '.join(map(self._set, sorted(changes)))}))"
                    )
        if effects:
            yield "(and)", "".join(effects)

    def _all(self, literals: Iterable[int], more: Iterable[str] = ()) -> str:
        atoms = (f"({self.predicates[literal]})" for literal in sorted(literals))
        return f"({' '.join(['and', *atoms, *more])})"

    def _set(self, literal: int) -> str:
        return f"({self.predicates[literal]}) (not ({self.predicates[negated(literal)]}))"


def _literals(state: np.ndarray) -> list[int]:
    known = np.flatnonzero(state != UNKNOWN)
    return literal_of(known, state[known]).tolist()


def _comment(text: str) -> str:
    return printable(text).encode("ascii", "backslashreplace").decode()
