"""Synthetic worlds in which one kind of feature gates another.

A world is a chain of components. Each has its own sensors and actions, and one action that works
only while the gate of the previous component is open. Noise and missing cells corrupt the log.
"""

from collections.abc import Sequence
from itertools import permutations, product

import numpy as np
import pandas as pd

import clasm

EPISODE_LENGTH = 50
NOISE_RATE = 0.03
MISSING_RATE = 0.02
MEASUREMENT_ERROR = 0.02  # the standard deviation of a noisy number


class Component:
    """A part of a world. The constructor draws the state in which an episode starts."""

    actions: tuple[str, ...]

    def __init__(self, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def apply_action(self, action: str, is_enabled: bool) -> None:
        """Change the state by `action`. The gated action needs `is_enabled`."""
        raise NotImplementedError

    def is_gate_open(self) -> bool:
        """Return whether the gated action of the next component works."""
        raise NotImplementedError

    def read_sensors(self) -> dict[str, object]:
        """Return the value of each sensor."""
        raise NotImplementedError


class Grid(Component):
    """A robot on a board of 5x4 cells. `east` is gated, and the gate is the first row."""

    actions = ("east", "west", "north", "south")
    shape = (5, 4)

    def __init__(self, rng: np.random.Generator) -> None:
        self.x, self.y = rng.integers(self.shape).tolist()

    def apply_action(self, action: str, is_enabled: bool) -> None:
        if action == "east" and is_enabled:
            self.x = min(self.x + 1, self.shape[0] - 1)
        elif action == "west":
            self.x = max(self.x - 1, 0)
        elif action == "south":
            self.y = min(self.y + 1, self.shape[1] - 1)
        elif action == "north":
            self.y = max(self.y - 1, 0)

    def is_gate_open(self) -> bool:
        return self.y == 0

    def read_sensors(self) -> dict[str, object]:
        position = (self.x, self.y)
        return {f"robot[{x},{y}]": int((x, y) == position) for x, y in np.ndindex(self.shape)}


class Objects(Component):
    """A crane that moves crates between docks. `lift` is gated, and the gate is an idle crane."""

    crates = ("red", "green", "blue")
    docks = ("pier", "yard")
    actions = tuple(map("{0[0]}({0[1]},{0[2]})".format, product(("lift", "lower"), crates, docks)))

    def __init__(self, rng: np.random.Generator) -> None:
        self.locations = {crate: str(rng.choice(self.docks)) for crate in self.crates}

    def apply_action(self, action: str, is_enabled: bool) -> None:
        verb, arguments = action.removesuffix(")").split("(")
        crate, dock = arguments.split(",")
        if verb == "lower" and self.locations[crate] == "crane":
            self.locations[crate] = dock
        elif verb == "lift" and self.locations[crate] == dock and self.is_gate_open():
            self.locations[crate] = "crane" if is_enabled else dock

    def is_gate_open(self) -> bool:
        return "crane" not in self.locations.values()

    def read_sensors(self) -> dict[str, object]:
        readings: dict[str, object] = {"idle": int(self.is_gate_open())}
        for crate, location in self.locations.items():
            readings[f"hoisted({crate})"] = int(location == "crane")
            for dock in self.docks:
                readings[f"at({crate},{dock})"] = int(location == dock)
        return readings


class Numbers(Component):
    """A temperature. `heat` is gated, and the gate is a temperature of 20 or more."""

    actions = ("heat", "cool")

    def __init__(self, rng: np.random.Generator) -> None:
        # Multiples of 0.5 offset by 0.25 leave a margin on both sides of the threshold.
        self.temperature = 10.25 + 0.5 * int(rng.integers(40))

    def apply_action(self, action: str, is_enabled: bool) -> None:
        if action == "cool":
            self.temperature -= 1.5
        elif is_enabled:
            self.temperature += 2.5

    def is_gate_open(self) -> bool:
        return self.temperature >= 20

    def read_sensors(self) -> dict[str, object]:
        return {"temperature": self.temperature}


class Categories(Component):
    """A dial with four colours. `advance` is gated, and the gate is the colour cyan."""

    actions = ("advance", "reverse")
    colours = ("cyan", "magenta", "yellow", "black")

    def __init__(self, rng: np.random.Generator) -> None:
        self.index = int(rng.integers(len(self.colours)))

    def apply_action(self, action: str, is_enabled: bool) -> None:
        if action == "reverse":
            self.index = (self.index - 1) % len(self.colours)
        elif is_enabled:
            self.index = (self.index + 1) % len(self.colours)

    def is_gate_open(self) -> bool:
        return self.index == 0

    def read_sensors(self) -> dict[str, object]:
        return {"colour": self.colours[self.index]}


class HiddenState(Component):
    """A relay that only `probe` shows. `toggle` is gated, and the gate is a closed relay."""

    actions = ("toggle", "probe")

    def __init__(self, rng: np.random.Generator) -> None:
        self.is_closed = False
        self.beep = 0

    def apply_action(self, action: str, is_enabled: bool) -> None:
        if action == "probe":
            self.beep = int(self.is_closed)
        elif is_enabled:
            self.is_closed = not self.is_closed

    def is_gate_open(self) -> bool:
        return self.is_closed

    def read_sensors(self) -> dict[str, object]:
        return {"beep": self.beep}


class Reward(Component):
    """`collect` is gated, and pays 1. It has no sensor, so it must follow another component."""

    actions = ("collect",)

    def __init__(self, rng: np.random.Generator) -> None:
        pass

    def apply_action(self, action: str, is_enabled: bool) -> None:
        pass

    def read_sensors(self) -> dict[str, object]:
        return {}


COMPONENTS: dict[str, type[Component]] = {
    "grid": Grid,
    "objects": Objects,
    "numbers": Numbers,
    "categories": Categories,
    "hidden": HiddenState,
    "reward": Reward,
}
CORRUPTIONS = ("noise", "missing")
SENSED = tuple(name for name in COMPONENTS if name != "reward")
# Every pair of features. The last three need a component to supply the sensors.
PAIRS = (
    *permutations(SENSED, 2),
    *product(SENSED, ("reward", *CORRUPTIONS)),
    ("categories", "reward", "noise"),
    ("categories", "reward", "missing"),
    ("grid", "noise", "missing"),
)


def remove_corruptions(features: Sequence[str]) -> list[str]:
    """Return the components among `features`, in order."""
    return [name for name in features if name in COMPONENTS]


def generate_log(features: Sequence[str], step_count: int, seed: int) -> clasm.Experience:
    """Return at least `step_count` random steps in the world with `features`.

    Each component in `features` gates the next. "noise" and "missing" corrupt the readings.
    """
    rng = np.random.default_rng(seed)
    rows = []
    for episode in range(-(-step_count // EPISODE_LENGTH)):
        components = [COMPONENTS[name](rng) for name in remove_corruptions(features)]
        rows += [{"episode": episode} | row for row in _run_episode(components, rng)]
    table = pd.DataFrame(rows)
    sensor_names = [name for name in table if name not in ("episode", "action", "reward")]
    for name in sensor_names:
        if "noise" in features:
            table[name] = _add_noise(table[name].to_numpy(), rng)
        if "missing" in features:
            table[name] = table[name].mask(rng.random(len(table)) < MISSING_RATE)
    if "reward" not in features:
        del table["reward"]
    return clasm.read_log(table, alignment="next", columns=dict.fromkeys(sensor_names, "sensor"))


def _run_episode(components: Sequence[Component], rng: np.random.Generator) -> list[dict]:
    """Return one row for each state of `components`, with the action that was taken in it."""
    rows = []
    for _ in range(EPISODE_LENGTH):
        index = int(rng.integers(len(components)))
        actions = components[index].actions
        action = actions[rng.integers(len(actions))]
        is_enabled = index == 0 or components[index - 1].is_gate_open()
        reward = int(action == "collect" and is_enabled)
        rows.append(_read_sensors(components) | {"action": action, "reward": reward})
        components[index].apply_action(action, is_enabled)
    return [*rows, _read_sensors(components)]


def _read_sensors(components: Sequence[Component]) -> dict[str, object]:
    return {name: value for part in components for name, value in part.read_sensors().items()}


def _add_noise(readings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `readings` with a measurement error, or with `NOISE_RATE` of them replaced."""
    if readings.dtype.kind == "f":
        return (readings + rng.normal(0, MEASUREMENT_ERROR, len(readings))).round(3)
    values, codes = np.unique(readings, return_inverse=True)
    is_wrong = rng.random(len(codes)) < NOISE_RATE
    shifts = rng.integers(1, max(2, len(values)), len(codes))
    return values[np.where(is_wrong, codes + shifts, codes) % len(values)]
