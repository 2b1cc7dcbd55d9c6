"""A plan's steps, grouped under the composite actions that they carry out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from clasm.core.dice import State
from clasm.core.schema import Schema
from clasm.core.terms import Condition, Conditions
from clasm.core.transition import Transition


class Task(NamedTuple):
    """A composite action, and the actions by which a plan carries it out."""

    action: str
    steps: list[Task | str]

    def to_json(self) -> dict[str, Any]:
        return {"action": self.action, "steps": as_json(self.steps)}


def as_json(steps: Sequence[Task | str]) -> list[Any]:
    return [step if isinstance(step, str) else step.to_json() for step in steps]


def with_setters(
    transition: Transition,
    states: Sequence[State],
    actions: Sequence[str],
    schemas: Sequence[list[Schema]],
    goal: Conditions,
) -> list[list[Schema]]:
    """Each step's schemas, and those that set a synthetic item which a later step needs."""
    vocabulary, needed, found = transition.vocabulary, set(goal), []

    def holds(state: State, condition: Condition) -> bool:
        return bool(state.items[vocabulary.place(condition.item)] == condition.on)

    for step in reversed(range(len(actions))):
        setters = [
            setter
            for item in vocabulary.crisp
            for setter in item.evidence.setters
            if setter.action == actions[step]
            and setter.result[0] in needed
            and holds(states[step + 1], setter.result[0])
            and all(holds(states[step], condition) for condition in setter.context)
        ]
        found.append(list(dict.fromkeys([*schemas[step], *setters])))
        needed -= {condition for setter in setters for condition in setter.result}
        needed.update(condition for schema in found[-1] for condition in schema.context)
    return found[::-1]


def outline(
    transition: Transition,
    actions: Sequence[str],
    schemas: Sequence[list[Schema]],
    goal: Conditions,
) -> list[Task | str]:
    """A composite action ends at the step that brings its goal about, if the plan uses that.

    One for a synthetic item is a part of the next one for something sensed.
    """
    vocabulary = transition.vocabulary
    names = {aim: name for name, aim in vocabulary.goals.items()}
    synthetic = {item.name for item in vocabulary.synthetic_items}
    used, ends = set(goal), list[Condition | None]()
    for own in reversed(schemas):
        made = [c for schema in own for c in schema.result if c not in schema.context]
        aims = sorted(
            (c for c in made if c in used and c in names), key=lambda c: c.item in synthetic
        )
        ends.append(aims[0] if aims else None)
        # What a step only moves on from, as from one cell to the next, is no aim of its own.
        left = {c.term for c in made} - {c.term for c in made if c.item in synthetic}
        used -= {*made}
        used.update(c for schema in own for c in schema.context if c.term not in left)
    done, inner, loose = list[Task | str](), list[Task | str](), list[Task | str]()
    for action, aim in zip(actions, reversed(ends), strict=True):
        loose.append(action)
        if aim and aim.item in synthetic:
            inner, loose = [*inner, Task(names[aim], loose)], []
        elif aim:
            done, inner, loose = [*done, Task(names[aim], inner + loose)], [], []
    return done + inner + loose
