"""States and steps, as names with values."""

from collections.abc import Iterable

import numpy as np

from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import PREDICTED, Experience
from clasm.data.sensors import ON, UNKNOWN, item_slices
from clasm.run.examples import UNREAD, Readings, Step


class Reader:
    """It names either what lasts from step to step, or else the `outcomes` of one step."""

    def __init__(self, vocabulary: Vocabulary, outcomes: bool = False) -> None:
        roles = PREDICTED if outcomes else ("sensor",)
        self.names: dict[tuple[int, int], tuple[str, str]] = {}  # by item and its value
        for sensor, place in zip(vocabulary.sensors, item_slices(vocabulary.sensors), strict=True):
            if sensor.is_read and sensor.role in roles:
                values = ("on",) if sensor.kind == "binary" else sensor.values
                self.names[place.start, UNKNOWN] = sensor.name, UNREAD
                for at, value in enumerate(values, place.start):
                    self.names[at, ON] = sensor.name, value
        for item in () if outcomes else vocabulary.synthetic_items:
            self.names[vocabulary.place(item.name), ON] = item.name, "on"
        numbers = enumerate(vocabulary.numbers.values())
        self.numbers = {at: sensor.name for at, sensor in numbers if sensor.role in roles}

    def __call__(self, items: np.ndarray, numbers: np.ndarray) -> Readings:
        places = np.flatnonzero(items)
        said = map(self.names.get, zip(places.tolist(), items[places].tolist(), strict=True))
        counted = (
            (name, UNREAD if np.isnan(numbers[at]) else f"{numbers[at]:.6g}")
            for at, name in self.numbers.items()
        )
        return [*filter(None, said), *counted]


def numbers_in(vocabulary: Vocabulary, steps: Experience) -> np.ndarray:
    """Before and after x steps x numbers."""
    read = [steps.numbers(name) for name in vocabulary.numbers]
    return np.stack(read, axis=-1) if read else np.zeros((2, len(steps), 0))


def told(vocabulary: Vocabulary, steps: Experience, rows: Iterable[int]) -> list[Step]:
    """Some of the steps, which are in the vocabulary's terms."""
    state, brought = Reader(vocabulary), Reader(vocabulary, outcomes=True)
    before, after = numbers_in(vocabulary, steps)
    is_amount = [sensor.role == "amount" for sensor in vocabulary.numbers.values()]
    names = (*steps.action_names, UNREAD)  # an action that the model never saw is -1
    return [
        Step(
            step_number(steps, row),
            ",".join(f"{a:.4g}" for a in before[row][is_amount]) or names[steps.actions[row]],
            state(steps.before[row], before[row]),
            state(steps.after[row], after[row]),
            brought(steps.after[row], after[row]),
        )
        for row in rows
    ]


def step_number(steps: Experience, row: int) -> int:
    """In the order of the log, which is that of the rows that `predict` writes."""
    return 1 + int(row if steps.places is None else steps.places[row])
