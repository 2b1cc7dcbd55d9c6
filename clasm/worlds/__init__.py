"""The built-in worlds. Importing this package registers each with Gymnasium as `clasm/<name>`."""

from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium

from clasm.base.errors import ClasmError
from clasm.worlds.hidden import HiddenWorld
from clasm.worlds.pomdp import PROBLEM_FILES, read_pomdp

WORLDS = {
    "microworld": "clasm.worlds.microworld:Microworld",
    "taxi": "clasm.worlds.taxi:Taxi",
    "door": "clasm.worlds.door:Door",
    "locked-door": "clasm.worlds.door:LockedDoor",
    "tower": "clasm.worlds.tower:Tower",
    "doorkey": "clasm.worlds.doorkey:DoorKey",
    "blocksworld": "clasm.worlds.strips:blocksworld",
    "ferry": "clasm.worlds.strips:ferry",
    "walls": "clasm.worlds.walls:Walls",
    "playroom": "clasm.worlds.playroom:Playroom",
    "wumpus": "clasm.worlds.wumpus:Wumpus",
    "wumpus-random": "clasm.worlds.wumpus:random_caves",
    "flip": "clasm.worlds.hidden:flip",
    "float-reset": "clasm.worlds.hidden:float_reset",
    "modified-float-reset": "clasm.worlds.hidden:modified_float_reset",
}

for _name, _entry_point in WORLDS.items():
    gymnasium.register(f"clasm/{_name}", _entry_point)


def make_world(name: str, **options: Any) -> gymnasium.Env:
    """The environment for a built-in name, a .POMDP file, or `gym:` and a Gymnasium id."""
    if name in WORLDS:
        return gymnasium.make(f"clasm/{name}", disable_env_checker=True, **options)
    if name.lower().endswith(PROBLEM_FILES):
        return HiddenWorld(read_pomdp(Path(name)))
    if not name.startswith("gym:"):
        raise ClasmError(
            f"There is no file or world named {name!r}. The worlds are {', '.join(WORLDS)}, "
            "a .POMDP file, and gym:ID for a Gymnasium environment."
        )
    try:
        if name.startswith(("gym:MiniGrid-", "gym:BabyAI-")):
            import_module("minigrid")  # which registers them
        return gymnasium.make(name.removeprefix("gym:"), disable_env_checker=True, **options)
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise ClasmError(f"Gymnasium cannot make {name!r}: {error}") from error
