"""Gymnasium spaces as flat lists of sensors and actions."""

import logging
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from gymnasium import spaces

from clasm.base.errors import ClasmError, check_limit
from clasm.data.amounts import settings
from clasm.data.spelling import spell

log = logging.getLogger("clasm")


@dataclass(frozen=True)
class Part:
    """One array within an observation. Each of its cells is a sensor."""

    path: tuple[str | int, ...]
    shape: tuple[int, ...]
    categorical: tuple[bool, ...]  # for each cell: whether the space says it holds category codes

    def names(self) -> list[str]:
        named = any(isinstance(key, str) for key in self.path)
        stem = self.path if named else ("state", *self.path)
        return ["_".join(map(str, (*stem, *index))) for index in np.ndindex(self.shape)]

    def pick(self, observation: Any) -> np.ndarray:
        for key in self.path:
            observation = observation[key]
        return np.array(observation)  # a copy: some environments reuse their buffer


def observation_parts(space: spaces.Space, path: tuple[str | int, ...] = ()) -> list[Part]:
    match space:
        case spaces.Dict():
            return [p for key, sub in space.items() for p in observation_parts(sub, (*path, key))]
        case spaces.Tuple():
            return [p for at, sub in enumerate(space) for p in observation_parts(sub, (*path, at))]
        case spaces.Discrete():
            return [Part(path, (), (bool(space.n > 2),))]
        case spaces.MultiDiscrete():
            return [Part(path, space.shape, tuple((space.nvec > 2).ravel().tolist()))]
        case spaces.MultiBinary() | spaces.Box():
            check_limit("items", math.prod(space.shape), "Give the world a smaller observation.")
            return [Part(path, space.shape, (False,) * math.prod(space.shape))]
    where = "_".join(map(str, path)) or "the observation"
    log.warning("Skipping %s: a %s cannot be read as items.", where, type(space).__name__)
    return []


def list_actions(space: spaces.Space) -> dict[str, Any]:
    """Every action of a discrete space, by name; or some spread over a Box."""
    match space:
        case spaces.Discrete():
            check_limit("actions", int(space.n))
            first = int(space.start)  # in the space's own dtype, the sum below could overflow
            cast = int if space.dtype == np.int64 else type(space.start)
            return {str(action): cast(action) for action in range(first, first + int(space.n))}
        case spaces.MultiBinary():
            return list_actions(spaces.MultiDiscrete(np.full(space.shape, 2), dtype=np.int8))
        case spaces.Box() if space.low.dtype.kind in "biu":
            bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
            return _arrays(space, [(low, high - low + 1) for low, high in bounds])
        case spaces.Box() if space.is_bounded():
            values = settings(list(zip(space.low.flat, space.high.flat, strict=True)))
            return {
                ",".join(map(spell, v.tolist())): v.astype(space.dtype).reshape(space.shape)
                for v in values
            }
        case spaces.MultiDiscrete():
            return _arrays(space, list(zip(space.start.flat, space.nvec.flat, strict=True)))
        case spaces.Tuple():
            return _combine(list(space), tuple)
        case spaces.Dict():
            return _combine(list(space.values()), lambda v: dict(zip(space, v, strict=True)))
    raise ClasmError(f"The world's actions are neither discrete nor a bounded Box: {space}.")


def carries_amounts(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and space.low.dtype.kind == "f"


def _arrays(space: spaces.Space, cells: list[tuple[int, int]]) -> dict[str, Any]:
    """Every array of a space, from each cell's first value and its count of values."""
    check_limit("actions", math.prod(int(count) for _, count in cells))
    choices = product(*(range(int(first), int(first) + int(count)) for first, count in cells))
    arrays = (("_".join(map(str, choice)), np.array(choice, space.dtype)) for choice in choices)
    return {name: array.reshape(space.shape or ()) for name, array in arrays}


def allowed_actions(space: spaces.Space, mask: Any) -> np.ndarray:
    """Whether a mask, as the space's `sample` takes it, allows each action in `list_actions`."""
    if isinstance(space, spaces.Dict):
        return _every_mix(allowed_actions(part, mask[key]) for key, part in space.items())
    if isinstance(space, spaces.Tuple):
        return _every_mix(map(allowed_actions, space, mask, strict=True))
    if isinstance(space, spaces.MultiDiscrete) and isinstance(mask, tuple):
        return _every_mix(mask)
    if isinstance(space, spaces.MultiBinary):  # each cell must be 0, must be 1, or (2) is free
        return _every_mix([cell != 1, cell != 0] for cell in np.ravel(mask))
    return np.ravel(mask) != 0


def _every_mix(masks: Iterable[Any]) -> np.ndarray:
    return np.ravel(reduce(np.logical_and.outer, masks, np.ones(1, bool)))


def _combine(parts: list[spaces.Space], build: Callable[[list[Any]], Any]) -> dict[str, Any]:
    choices = [list_actions(part).items() for part in parts]
    check_limit("actions", math.prod(map(len, choices)))
    return {
        "_".join(name for name, _ in choice): build([action for _, action in choice])
        for choice in product(*choices)
    }
