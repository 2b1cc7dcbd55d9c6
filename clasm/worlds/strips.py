"""Classical planning domains, with an item for each ground fact and an action for each operator."""

from itertools import permutations, product
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces


class Operator(NamedTuple):
    needs: frozenset[str]
    adds: frozenset[str]
    deletes: frozenset[str]

    @classmethod
    def of(cls, consumes: str, adds: str, needs: str = "") -> Operator:
        parts = f"{consumes} {needs}", adds, consumes
        return cls(*(frozenset(part.split()) for part in parts))


class Strips(gymnasium.Env):
    """Observation: the facts. Actions: the operators; one whose precondition fails changes nothing.

    Reward: none. An episode never ends.
    """

    def __init__(self, operators: dict[str, Operator], first: str) -> None:
        self.operators, self.first = operators, frozenset(first.split())
        self.action_names = tuple(operators)
        self.sensor_names = tuple(
            sorted({f for op in operators.values() for f in op.needs | op.adds})
        )
        self.observation_space = spaces.MultiBinary(len(self.sensor_names))
        self.action_space = spaces.Discrete(len(operators))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.facts = self.first
        return self._sense(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        operator = self.operators[self.action_names[action]]
        if operator.needs <= self.facts:
            self.facts = self.facts - operator.deletes | operator.adds
        return self._sense(), 0.0, False, False, {}

    def _sense(self) -> np.ndarray:
        return np.array([fact in self.facts for fact in self.sensor_names], np.int8)


def blocksworld(blocks: str = "abcd") -> Strips:
    operators = {}
    for x in blocks:
        resting = f"clear_{x} ontable_{x} handempty"
        operators[f"pickup_{x}"] = Operator.of(resting, f"holding_{x}")
        operators[f"putdown_{x}"] = Operator.of(f"holding_{x}", resting)
    for x, y in permutations(blocks, 2):
        stacked, above = f"on_{x}_{y} clear_{x} handempty", f"holding_{x} clear_{y}"
        operators[f"stack_{x}_{y}"] = Operator.of(above, stacked)
        operators[f"unstack_{x}_{y}"] = Operator.of(stacked, above)
    return Strips(operators, " ".join(f"clear_{x} ontable_{x} handempty" for x in blocks))


def ferry(ports: str = "pqr", cars: str = "123") -> Strips:
    operators = {
        f"sail_{p}_{q}": Operator.of(f"ferry_{p}", f"ferry_{q}") for p, q in permutations(ports, 2)
    }
    for car, port in product(cars, ports):
        ashore, aboard = f"car{car}_{port} empty", f"aboard_car{car}"
        operators[f"board_car{car}_{port}"] = Operator.of(ashore, aboard, f"ferry_{port}")
        operators[f"debark_car{car}_{port}"] = Operator.of(aboard, ashore, f"ferry_{port}")
    return Strips(operators, " ".join(f"car{c}_{ports[0]} ferry_{ports[0]} empty" for c in cars))
