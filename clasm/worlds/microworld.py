"""Drescher's microworld: a body, a hand, a movable glance and two objects on a 7x7 grid."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

Cell = tuple[int, int]

SIZE = 7
REACH = range(2, 5)  # of the hand and of the glance's centre, on both axes
SIDES = {"f": (0, 1), "b": (0, -1), "r": (1, 0), "l": (-1, 0)}
FOVEA = {**SIDES, "x": (0, 0)}
WANDER = [SIDES[side] for side in "rblf"]
WANDER_CHANCE = 1 / 200
GRIP_STEPS = 3

ACTIONS = (*(part + side for part in ("hand", "eye") for side in SIDES), "grasp", "ungrasp")
ITEMS = (
    *(f"{part}{x}{y}" for part in ("hp", "vp") for x in "123" for y in "123"),
    *(f"vf{x}{y}" for x in range(5) for y in range(5)),
    *(f"fov{side}{row}{column}" for side in FOVEA for row in range(4) for column in range(4)),
    *(f"tact{side}" for side in SIDES),
    *(f"text{index}" for index in range(4)),
    *(f"body{side}" for side in SIDES),
    *(f"taste{index}" for index in range(4)),
    "hcl",
    "hgr",
)
INDEX = {item: index for index, item in enumerate(ITEMS)}


@dataclass(eq=False)
class Thing:
    cell: Cell
    looks: np.ndarray
    texture: np.ndarray
    taste: np.ndarray
    turn: int = 0  # its place in the cycle of directions

    @classmethod
    def at(cls, cell: Cell, *patterns: str, turn: int = 0) -> Thing:
        looks, texture, taste = (np.array(list(p.replace(" ", "")), np.int8) for p in patterns)
        return cls(cell, looks, texture, taste, turn)


def shift(cell: Cell, by: Cell) -> Cell:
    return cell[0] + by[0], cell[1] + by[1]


def in_reach(cell: Cell) -> bool:
    return cell[0] in REACH and cell[1] in REACH


class Microworld(gymnasium.Env):
    """Observation: 141 binary items. Actions: ten. Reward: none. An episode never ends."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    sensor_names = ITEMS
    action_names = ACTIONS
    size, fovea = SIZE, FOVEA

    def __init__(self, render_mode: str | None = None) -> None:
        self.observation_space = spaces.MultiBinary(len(ITEMS))
        self.action_space = spaces.Discrete(len(ACTIONS))
        self.render_mode = render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.body = Thing.at((3, 1), "1111 1001 1001 1111", "1100", "1000")
        self.hand = Thing.at((3, 2), "1111 1111 0011 1111", "1010", "1110")
        self.objects = [
            Thing.at((1, 5), "0110 1001 1001 0110", "0011", "0110"),
            Thing.at((5, 5), "1100 0110 0011 0001", "0100", "0101", turn=1),
        ]
        self.things = [self.body, self.hand, *self.objects]
        self.glance = (3, 3)
        self.held: Thing | None = None
        self.grip = 0  # actions left until the hand opens; 0 while it is open
        return self._sense(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        name = ACTIONS[action]
        if name.startswith("hand"):
            self._move_hand(SIDES[name[-1]])
        elif name.startswith("eye") and in_reach(shift(self.glance, SIDES[name[-1]])):
            self.glance = shift(self.glance, SIDES[name[-1]])
        if name == "grasp" and not self.grip:
            left = shift(self.hand.cell, SIDES["l"])
            self.held = next((thing for thing in self.objects if thing.cell == left), None)
            self.grip = GRIP_STEPS
        elif name == "ungrasp" or self.grip == 1:
            self.held, self.grip = None, 0
        elif self.grip:
            self.grip -= 1
        for thing in self.objects:
            if self.np_random.random() < WANDER_CHANCE and thing is not self.held:
                self._wander(thing)
        return self._sense(), 0.0, False, False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        from clasm.worlds.pictures import draw_microworld

        return draw_microworld(self)

    def _move_hand(self, by: Cell) -> None:
        moving = [self.hand, self.held] if self.held else [self.hand]
        taken = {thing.cell for thing in self.things if thing not in moving}
        free = all(shift(thing.cell, by) not in taken for thing in moving)
        if free and in_reach(shift(self.hand.cell, by)):
            for thing in moving:
                thing.cell = shift(thing.cell, by)

    def _wander(self, thing: Thing) -> None:
        cell = shift(thing.cell, WANDER[thing.turn])
        if min(cell) >= 0 and max(cell) < SIZE and all(cell != t.cell for t in self.things):
            thing.cell = cell
            thing.turn = (thing.turn + 1) % len(WANDER)

    def _sense(self) -> np.ndarray:
        items = np.zeros(len(ITEMS), np.int8)

        def show(first: str, pattern: np.ndarray) -> None:
            items[INDEX[first] : INDEX[first] + len(pattern)] = pattern

        at = {thing.cell: thing for thing in self.things}
        for part, (x, y) in (("hp11", self.hand.cell), ("vp11", self.glance)):
            items[INDEX[part] + 3 * (x - REACH[0]) + y - REACH[0]] = 1
        for x, y in at:
            across, up = x - self.glance[0] + 2, y - self.glance[1] + 2
            if 0 <= across < 5 and 0 <= up < 5:
                items[INDEX["vf00"] + 5 * across + up] = 1
        for side, by in FOVEA.items():
            if seen := at.get(shift(self.glance, by)):
                show(f"fov{side}00", seen.looks)
        for side, by in SIDES.items():
            if touched := at.get(shift(self.hand.cell, by)):
                items[INDEX["tact" + side]] = 1
                if side == "l":
                    show("text0", touched.texture)
            if touched := at.get(shift(self.body.cell, by)):
                items[INDEX["body" + side]] = 1
                if side == "f":
                    show("taste0", touched.taste)
        items[INDEX["hcl"]] = self.grip > 0
        items[INDEX["hgr"]] = self.held is not None
        return items
