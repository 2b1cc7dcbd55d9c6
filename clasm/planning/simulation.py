"""What if: the course that some actions would take."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clasm.base.errors import ClasmError, some
from clasm.core.dice import State
from clasm.core.schema import Schema
from clasm.core.transition import Outcome, Transition
from clasm.data.amounts import as_read, warn_if_beyond
from clasm.data.sensors import UNKNOWN, Sensor, item_slices
from clasm.data.spelling import NUMBER

log = logging.getLogger("clasm")

BEAM = 16  # courses kept at each step: the likeliest step need not begin the likeliest course


@dataclass(frozen=True)
class Step:
    action: str
    state: dict[str, Any]  # each sensor's value after it; None for Unknown
    probability: float  # of the course up to here
    because: list[Schema]
    hidden: dict[str, float]  # each graded item's probability

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"because": list(map(str, self.because))}


class Move(NamedTuple):
    name: str
    action: int
    amounts: tuple[float, ...] = ()


def read_move(transition: Transition, given: Any) -> Move:
    """An action's name; or where actions are numbers, those."""
    names, count = transition.vocabulary.primitive_actions, len(transition.amounts)
    if count:
        parts = given.split(",") if isinstance(given, str) else list(map(str, np.ravel(given)))
        if len(parts) != count or not all(NUMBER.fullmatch(part.strip()) for part in parts):
            raise ClasmError(f"An action here is {count} number(s), and {str(given)!r} is not.")
        return Move(",".join(parts), 0, tuple(map(float, parts)))
    if str(given) not in names:
        raise ClasmError(f"No primitive action is named {str(given)!r}. Try {some(names)}.")
    return Move(str(given), names.index(str(given)))


def likeliest_course(transition: Transition, start: State, moves: Sequence[Move]) -> list[Step]:
    # Each course is its log-probability, its last outcome, and the course before that.
    courses: list[tuple] = [(0.0, Outcome(start, 1.0), None)]
    for _, action, amounts in moves:
        longer = [course for course in courses if transition.has_ended(course[1].state)]
        for course in courses:
            if not transition.has_ended(course[1].state):
                outcomes = transition.outcomes(
                    transition.carrying(course[1].state, amounts), action, BEAM
                )
                longer += [
                    (course[0] + np.log(o.probability or 1e-300), o, course) for o in outcomes
                ]
        distinct: dict[bytes, tuple] = {}
        for course in sorted(longer, key=lambda course: -course[0]):
            distinct.setdefault(b"".join(part.tobytes() for part in course[1].state), course)
        courses = list(distinct.values())[:BEAM]
    course, taken = courses[0], []
    while course[2]:
        taken.append(course[1])
        course = course[2]
    return _told(transition, start, moves, taken[::-1])


def sampled_course(
    transition: Transition, start: State, moves: Sequence[Move], rng: np.random.Generator
) -> list[Step]:
    state, taken = start, []
    for _, action, amounts in moves:
        taken.append(transition.sample(transition.carrying(state, amounts), action, rng))
        if transition.has_ended(state := taken[-1].state):
            break
    return _told(transition, start, moves, taken)


def warn_of_unknowns(transition: Transition, start: State, moves: Sequence[Move]) -> None:
    """A schema whose context is Unknown is not activated, which a user may not have meant."""
    vocabulary, unsaid = transition.vocabulary, dict[str, None]()
    names, sensed = (
        {vocabulary.actions[move.action] for move in moves},
        len(vocabulary.primitive_items),
    )
    for schema in (schema for schema in transition.schemas if schema.action in names):
        for condition in schema.context:
            item = vocabulary.place(condition.item)
            if item < sensed and start.items[item] == UNKNOWN:
                unsaid[vocabulary.conditions[vocabulary.literal[condition]].term.name] = None
    for name in (name for name, sensor in vocabulary.numbers.items() if sensor.role == "amount"):
        unsaid.pop(name, None)
    if unsaid:
        log.warning("The start leaves %s Unknown, so no schema on that is activated.", some(unsaid))


def _told(
    transition: Transition, state: State, moves: Sequence[Move], outcomes: Sequence[Outcome]
) -> list[Step]:
    vocabulary, probability, steps = transition.vocabulary, 1.0, []
    warn_if_beyond(
        vocabulary.numbers.values(), np.array([state.numbers, *(o.state.numbers for o in outcomes)])
    )
    graded = [vocabulary.items[item] for item in transition.dynamics.groups.items]
    for (name, action, amounts), (after, chance) in zip(moves, outcomes, strict=False):
        because = {
            schema: None
            for (item, on), _, schemas, _ in transition.reasons(
                transition.carrying(state, amounts), action
            )
            if after.items[vocabulary.place(item)] == on
            for schema in schemas
        }
        values, numbers = {}, dict(zip(vocabulary.numbers, after.numbers[:, None], strict=True))
        for sensor, place in zip(vocabulary.sensors, item_slices(vocabulary.sensors), strict=True):
            code = int(sensor.decode(after.items[place]))
            if not sensor.is_predicted:
                continue
            if sensor.name in numbers:
                known = not np.isnan(numbers[sensor.name]).any()
                values[sensor.name] = (
                    as_read(numbers[sensor.name], sensor).item() if known else None
                )
            else:
                values[sensor.name] = None if code == UNKNOWN else readings(sensor).tolist()[code]
        state, probability = after, probability * chance
        hidden = dict(zip(graded, after.belief.clip(0, 1).round(4).tolist(), strict=True))
        shown = float(f"{probability:.6g}")
        steps.append(Step(name, values, shown, list(because), hidden))
    return steps


def readings(sensor: Sensor) -> np.ndarray:
    """A sensor's values as predictions give them."""
    labels = np.arange(2, dtype=np.int16) if sensor.kind == "binary" else sensor.labels()
    return (
        labels.astype(np.int64) if labels.dtype.kind == "f" and not (labels % 1).any() else labels
    )
