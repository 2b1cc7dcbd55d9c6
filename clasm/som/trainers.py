"""Two interchangeable ways to train a square map on a fixed set of rows."""

from typing import Any, Protocol

import numpy as np

from clasm.run.maps import as_minisom
from clasm.som.kernel import present
from clasm.som.lanes import WIDE
from clasm.som.rows import Rows


class Trainer(Protocol):
    def __init__(self, weights: np.ndarray, rows: Rows) -> None:
        """Start from `weights` (side x side x columns)."""

    def train(self, order: np.ndarray, rate: float, sigma: float) -> float:
        """Present the rows in `order`. Returns their quantization error."""

    def weights(self) -> np.ndarray: ...

    def winners(self) -> np.ndarray:
        """Each row's nearest node, numbered row by row across the grid."""


class FastTrainer:
    def __init__(self, weights: np.ndarray, rows: Rows) -> None:
        self.rows, self.side = rows, len(weights)
        nodes = self.side**2
        shape = (weights.shape[-1], -(-nodes // WIDE) * WIDE)
        self._v = _aligned_zeros(shape)
        self._v[:, :nodes] = (weights.reshape(nodes, -1) - rows.centre).T
        self._winners = np.zeros(rows.size, np.int32)

    def train(self, order: np.ndarray, rate: float, sigma: float) -> float:
        return present(self._v, self.side, self.rows, order, (rate, sigma), self._winners)

    def weights(self) -> np.ndarray:
        return (self._v[:, : self.side**2].T + self.rows.centre).reshape(self.side, self.side, -1)

    def winners(self) -> np.ndarray:
        self.train(np.arange(self.rows.size), 0.0, 1.0)
        return self._winners


class MiniSomTrainer:
    def __init__(self, weights: np.ndarray, rows: Rows) -> None:
        self._rows = rows.dense()
        self._som: Any = as_minisom(weights)

    def train(self, order: np.ndarray, rate: float, sigma: float) -> float:
        self._som = as_minisom(self._som.get_weights(), learning_rate=rate, sigma=sigma)
        self._som.train(self._rows[order], len(order))
        return float(self._som.quantization_error(self._rows))

    def weights(self) -> np.ndarray:
        return self._som.get_weights().astype(np.float32)

    def winners(self) -> np.ndarray:
        places = np.array([self._som.winner(row) for row in self._rows])
        return (places[:, 0] * len(self._som.get_weights()) + places[:, 1]).astype(np.int32)


TRAINERS: dict[str, type[Trainer]] = {"fast": FastTrainer, "minisom": MiniSomTrainer}


def _aligned_zeros(shape: tuple[int, int]) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that no SIMD vector straddles two."""
    size = shape[0] * shape[1]
    buffer = np.zeros(size + 16, np.float32)
    skip = -buffer.ctypes.data % 64 // 4
    return buffer[skip : skip + size].reshape(shape)
