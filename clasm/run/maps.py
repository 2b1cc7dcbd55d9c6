"""What a model remembers of the maps that its schemas were harvested from."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Stability:
    """How a map's training went, epoch by epoch."""

    stable: bool  # False if training stopped at the cap on epochs
    errors: tuple[float, ...]  # quantization error
    drifts: tuple[float, ...]  # the share of the harvest that changed

    @property
    def epochs(self) -> int:
        return len(self.errors)


@dataclass(frozen=True, eq=False)
class ActionMap:
    """A trained map. Its weights are those of the level's items before, then of their changes."""

    level: int
    action: str
    weights: np.ndarray  # side x side x (2 * items), float16
    hits: np.ndarray  # side x side: the number of steps that each node won
    stability: Stability
    harvested: int | None = None  # how many schemas its weights gave
    frame: str = ""  # what the variables of its items range over
    items: tuple[str, ...] = ()  # those of its frame; a ground map's, if not all of its level's

    def to_minisom(self) -> Any:
        """This map as a `minisom.MiniSom`."""
        return as_minisom(self.weights)


def as_minisom(weights: np.ndarray, **options: float) -> Any:
    from minisom import MiniSom

    som = MiniSom(*weights.shape, **options)
    som.get_weights()[...] = weights
    return som
