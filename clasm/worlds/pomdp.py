"""Reading the .POMDP format of pomdp-solve."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np

from clasm.base.errors import ClasmError, check_limit

PROBLEM_FILES = (".pomdp", ".mdp")
TOLERANCE = 1e-5
SETS = ("states", "actions", "observations")
AXES = {
    "T": ("actions", "states", "states"),
    "O": ("actions", "states", "observations"),
    "R": ("actions", "states", "states", "observations"),
}
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
INDEX = re.compile(r"[0-9]{1,18}")

Reference = int | slice


@dataclass(frozen=True)
class Pomdp:
    states: tuple[str, ...]
    actions: tuple[str, ...]
    observations: tuple[str, ...]
    start: np.ndarray
    transitions: np.ndarray  # action x state x next state
    emissions: np.ndarray  # action x state (or 1) x next state x observation
    # Entries as written, the last one first: a whole table of rewards would dwarf the others.
    rewards: tuple[tuple[tuple[Reference, ...], np.ndarray], ...] = ()

    def reward(self, *place: int) -> float:
        """For an action, state, next state and observation."""
        for references, values in self.rewards:
            if all(r in (at, slice(None)) for r, at in zip(references, place, strict=False)):
                return float(values[place[len(references) :]])
        return 0.0


def read_pomdp(path: Path) -> Pomdp:
    try:
        return _Parser(path.read_text("utf-8-sig", errors="replace")).parse()
    except OSError as error:
        raise ClasmError(f"Cannot read {path}: {error.strerror}.") from error
    except ClasmError as error:
        raise ClasmError(f"Cannot read {path}: {error}") from error


class _Parser:
    def __init__(self, text: str) -> None:
        lines = [re.findall(r":|[^\s:]+", line.partition("#")[0]) for line in text.split("\n")]
        self.words = [word for line in lines for word in line]
        self.line_ends = np.cumsum([len(line) for line in lines])
        self.at = 0
        self.names: dict[str, dict[str, int]] = {}
        self.sign = 1.0

    def parse(self) -> Pomdp:
        while self._peek() in ("discount", "values", *SETS):
            self._preamble()
        for needed in SETS[:2]:
            if needed not in self.names:
                self._fail(f"expected `{needed}:`, found {self._found()}")
        seen = "observations" not in self.names  # an MDP
        self.names.setdefault("observations", self.names["states"])
        actions, states, observations = (len(self.names[axis]) for axis in AXES["O"])
        check_limit("cells in a .POMDP table", actions * states * max(states, observations))
        self.start = np.full(states, 1 / states)
        tables = {"T": np.zeros((actions, states, states))}
        tables["O"] = np.zeros((actions, states, observations)) + (np.eye(states) if seen else 0)
        last_set = {kind: np.full((actions, states), -1) for kind in tables}
        rewards = []
        while self._peek():
            kind, began = self._peek(), self.at
            if kind not in ("start", *AXES) or (kind == "O" and seen):
                self._fail(
                    f"expected `T:`, {'' if seen else '`O:`, '}`R:` or `start`, found {kind!r}"
                )
            self.at += 1
            if kind == "start":
                self._start()
                continue
            references, values = self._entry(kind, AXES[kind][: 3 if seen else 4])
            if kind == "R":
                rewards.append((references, self.sign * values))
            else:
                tables[kind][references], last_set[kind][references[:2]] = values, began
        for kind, table in tables.items():
            self._check_rows(kind, table, last_set[kind])
        transitions, emissions = (t / t.sum(axis=-1, keepdims=True) for t in tables.values())
        return Pomdp(
            tuple(self.names["states"]),
            tuple(self.names["actions"]),
            tuple(self.names["observations"]),
            self.start,
            transitions,
            emissions[:, None],
            tuple(reversed(rewards)),
        )

    def _preamble(self) -> None:
        keyword = self._next()
        self._expect(":")
        if keyword == "discount":
            self._numbers(())
        elif keyword == "values":
            self.sign = (
                -1.0 if "cost" in self._expect("reward", "cost", "rewards", "costs") else 1.0
            )
        elif INDEX.fullmatch(self._peek()) and int(self._peek()):
            count = int(self._next())
            check_limit("actions" if keyword == "actions" else "items", count)
            self.names[keyword] = {str(index): index for index in range(count)}
        else:
            names = self.names[keyword] = {}
            while not names or not self._at_statement():
                if (
                    not NAME.fullmatch(self._peek())
                    or self._peek() in names
                    or self._at_statement()
                ):
                    self._fail(
                        f"expected a new name for one of the {keyword}, found {self._found()}"
                    )
                names[self._next()] = len(names)

    def _start(self) -> None:
        how = self._next() if self._peek() in ("include", "exclude") else ""
        self._expect(":")
        began, states = self.at, len(self.start)
        lone_index = states > 1 and not NUMBER.fullmatch(self._peek(1))
        if not how and self._peek() == "uniform":
            self.at += 1
            weights = np.ones(states)
        elif how or lone_index or not NUMBER.fullmatch(self._peek()):
            weights = np.zeros(states)
            while self.at == began or (how and not self._at_statement()):
                weights[self._reference("states")] = 1
            weights = 1 - weights if how == "exclude" else weights
        else:
            weights = self._numbers((states,), probabilities=True)
            if abs(weights.sum() - 1) > TOLERANCE:
                self._fail(f"the start probabilities sum to {weights.sum():g}, not 1", began)
        if not weights.any():
            self._fail("no state is left to start in", began)
        self.start = weights / weights.sum()

    def _entry(self, kind: str, axes: tuple[str, ...]) -> tuple[tuple[Reference, ...], np.ndarray]:
        self._expect(":")
        references = [self._reference(axes[0])]
        while self._peek() == ":" and len(references) < len(AXES[kind]):
            self.at += 1
            references.append(self._reference(AXES[kind][len(references)]))
        shape = tuple(len(self.names[axis]) for axis in axes[len(references) :])
        if len(shape) > 2:
            self._fail("`R:` needs a state after its action")
        word = self._peek()
        if word == "uniform" and shape and kind != "R":
            values = np.full(shape, 1 / shape[-1])
        elif word == "identity" and len(shape) == 2 and shape[0] == shape[1] and kind != "R":
            values = np.eye(shape[0])
        elif word == "reset" and len(shape) == 1 and kind == "T":
            values = self.start
        else:
            numbers = self._numbers(shape, probabilities=kind != "R")
            if len(references) <= len(axes) < len(AXES[kind]):  # an MDP's rewards lack an axis
                numbers = np.broadcast_to(numbers[..., None], (*shape, len(self.start)))
            return tuple(references), numbers
        self.at += 1
        return tuple(references), values

    def _check_rows(self, kind: str, table: np.ndarray, last_set: np.ndarray) -> None:
        sums = table.sum(axis=-1)
        for action, state in np.argwhere(np.abs(sums - 1) > TOLERANCE * 1.001)[:1]:
            actions, states = list(self.names["actions"]), list(self.names["states"])
            row = f"{kind}: {actions[action]} : {states[state]}"
            if last_set[action, state] < 0:
                self._fail(f"the file ends without giving `{row}`")
            self._fail(f"`{row}` sums to {sums[action, state]:g}, not 1", last_set[action, state])

    def _reference(self, axis: str) -> Reference:
        word, names = self._peek(), self.names[axis]
        index = int(word) if INDEX.fullmatch(word) else names.get(word, len(names))
        if word != "*" and index >= len(names):
            self._fail(f"expected one of the {axis}, found {self._found()}")
        self.at += 1
        return slice(None) if word == "*" else index

    def _numbers(self, shape: tuple[int, ...], probabilities: bool = False) -> np.ndarray:
        count = int(np.prod(shape))
        numbers: list[float] = []
        for _ in range(count):
            if not NUMBER.fullmatch(self._peek()) or not np.isfinite(float(self._peek())):
                self._fail(f"expected number {len(numbers) + 1} of {count}, found {self._found()}")
            if probabilities and not 0 <= float(self._peek()) <= 1 + TOLERANCE:
                self._fail(f"{self._peek()} is not a probability")
            numbers.append(float(self._next()))
        return np.reshape(numbers, shape)

    def _at_statement(self) -> bool:
        starting = self._peek() == "start" and self._peek(1) in ("include", "exclude")
        return not self._peek() or self._peek(1) == ":" or starting

    def _peek(self, ahead: int = 0) -> str:
        return self.words[self.at + ahead] if self.at + ahead < len(self.words) else ""

    def _next(self) -> str:
        self.at += 1
        return self._peek(-1)

    def _expect(self, *allowed: str) -> str:
        if self._peek() not in allowed:
            self._fail(f"expected {' or '.join(map(repr, allowed))}, found {self._found()}")
        return self._next()

    def _found(self) -> str:
        return repr(self._peek()[:40]) if self._peek() else "the end of the file"

    def _fail(self, cause: str, at: int | None = None) -> NoReturn:
        word = min(self.at if at is None else at, len(self.words) - 1)
        raise ClasmError(
            f"line {np.searchsorted(self.line_ends, word, side='right') + 1}: {cause}."
        )
