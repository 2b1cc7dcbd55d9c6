"""One observation at a time, as the items and numbers of a model."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from clasm.base.errors import ClasmError, some
from clasm.data.sensors import UNKNOWN, UNSEEN, Column, Sensor
from clasm.sources.environments import AT_REST, Brought, Senses

REMEMBERED = 100_000  # encodings of one sensor's reading
# The cells that follow a reading's own.
REWARD, END, NOTHING = -3, -2, -1


class Encoder:
    def __init__(self, senses: Senses, sensors: Sequence[Sensor]) -> None:
        self.senses, self.sensors = senses, sensors
        self.names = [senses.positions.sensor(sensor.name) for sensor in sensors]
        cells = {name: at for at, name in enumerate(senses.names)}
        sensed = [name for name, s in zip(self.names, sensors, strict=True) if s.role == "sensor"]
        if missing := [name for name in sensed if name not in cells]:
            raise ClasmError(f"The world lacks these sensors of the model: {some(missing)}.")
        outcomes = {"reward": REWARD, "end": END}
        places = np.array(
            [
                cells[name] if sensor.role == "sensor" else outcomes.get(sensor.role, NOTHING)
                for name, sensor in zip(self.names, sensors, strict=True)
            ]
        )
        self._numbers = places[[sensor.kind == "number" for sensor in sensors]].tolist()
        self._places = np.where([sensor.is_read for sensor in sensors], places, NOTHING).tolist()
        self._lacks = [place for place in outcomes.values() if place not in places]
        self.unseen: set[tuple[int, float]] = set()  # readings that are none of a sensor's values
        self.met_unseen = False  # whether there was one so far, or an outcome that has no sensor
        self._items = lru_cache(REMEMBERED)(self._encode)

    def cells(self, reading: list[np.ndarray], brought: Brought = AT_REST) -> list[float]:
        cells = [number for part in reading for number in part.ravel().tolist()]
        return [*cells, brought.reward, float(brought.terminated), np.nan]

    def encode(self, reading: list[np.ndarray], brought: Brought = AT_REST) -> np.ndarray:
        return self.items(self.cells(reading, brought))

    def items(self, cells: list[float]) -> np.ndarray:
        """Those of numbers and of thresholds are Unknown."""
        self.met_unseen |= any(map(cells.__getitem__, self._lacks))
        items = map(
            self._items, range(len(self._places)), map(cells.__getitem__, self._places), strict=True
        )
        return np.frombuffer(b"".join(items), np.int8).copy()

    def numbers(self, cells: list[float]) -> np.ndarray:
        return np.array([cells[place] for place in self._numbers], float)

    def mark(self, cells: list[float]) -> int:
        """A number for the unseen readings among these; 0 if there are none."""
        pairs = ((at, cells[place]) for at, place in enumerate(self._places) if place >= 0)
        return sum(hash(pair) >> 8 for pair in pairs if pair in self.unseen) if self.unseen else 0

    def _encode(self, index: int, number: float) -> bytes:
        sensor = self.sensors[index]
        if not sensor.is_read:
            return np.full(len(sensor.items), UNKNOWN, np.int8).tobytes()
        name = self.names[index] if sensor.role == "sensor" else sensor.name
        column = self.senses.named(Column.of_numbers(name, np.array([float(number)])))
        column = self.senses.positions.readings_for(sensor, column)
        if (sensor.label_codes(column) == UNSEEN).any():
            self.unseen.add((index, number))
            self.met_unseen = True
        return b"".join(item.tobytes() for item in sensor.encode(column))
