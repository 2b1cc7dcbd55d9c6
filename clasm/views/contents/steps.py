"""States and steps: those that were taken, and those that the model foresees."""

from shlex import quote
from typing import Any

from clasm.run.examples import UNREAD, Readings, Step, WhatIf
from clasm.run.record import Record
from clasm.views.lexicon import Lexicon


class Glossary:
    """Each reading and each step once. page/states.js reads what this writes."""

    def __init__(self) -> None:
        self._readings, self._steps = dict[tuple[str, str], int](), dict[int, dict[str, Any]]()

    def state(self, readings: Readings) -> list[int]:
        return [self._readings.setdefault(reading, len(self._readings)) for reading in readings]

    def step(self, step: Step) -> int:
        if step.number not in self._steps:
            states = {n: self.state(getattr(step, n)) for n in ("before", "after", "brought")}
            self._steps[step.number] = step._asdict() | states
        return step.number

    def to_json(self) -> dict[str, Any]:
        return {"readings": list(self._readings), "steps": self._steps}


def what_if_part(
    model: Record, graph: WhatIf, lexicon: Lexicon, glossary: Glossary
) -> dict[str, Any]:
    turns = {
        state: [
            (
                [(to, round(p, 4), glossary.state(brought)) for to, p, brought in turn.outcomes],
                [
                    (lexicon.literal(change), round(chance, 4), *map(lexicon.cited, schemas))
                    for change, chance, *schemas in turn.reasons
                ],
            )
            for turn in own
        ]
        for state, own in graph.turns.items()
    }
    return {
        "starts": [
            {"state": state, "step": step, "option": _start_option(model, graph.states[state])}
            for state, step in graph.starts.items()
        ],
        "actions": [{"name": name, "option": f"--do {quote(name)}"} for name in graph.actions],
        "states": list(map(glossary.state, graph.states)),
        "turns": turns,
    }


def _start_option(model: Record, readings: Readings) -> str:
    """As `simulate` and `plan` take it."""
    read, said = dict(readings), []
    for sensor in (s for s in model.vocabulary.sensors if s.role == "sensor"):
        if read.get(sensor.name) != UNREAD:
            value = int(sensor.name in read) if sensor.kind == "binary" else read.get(sensor.name)
            said += [f"{sensor.name}={value}"] * (value is not None)
    return f"--start {quote(','.join(said))}"
