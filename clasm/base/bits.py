"""Counting on bit sets. A set of steps is a row of uint64 words, with one bit for each step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clasm.base.compiled import kernel
from clasm.base.literals import literal_count, negated


@dataclass(frozen=True)
class Steps:
    """Some steps, as the set of those in which each literal holds before and after."""

    before: np.ndarray  # literals x words
    after: np.ndarray
    every: np.ndarray

    @classmethod
    def of(cls, before: np.ndarray, after: np.ndarray) -> Steps:
        return cls(pack_states(before), pack_states(after), pack(np.ones(len(before), bool)))

    def where(self, context: Sequence[int]) -> np.ndarray:
        return np.bitwise_and.reduce(self.before[list(context)]) & self.every

    def trials(
        self, context: Sequence[int], result: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The successes and activations of a schema. A step with an Unknown outcome is neither."""
        active = self.where(context)
        successes = active & np.bitwise_and.reduce(self.after[list(result)])
        failures = active & np.bitwise_or.reduce(
            self.after[[negated(literal) for literal in result]]
        )
        return successes, successes | failures

    def count(self, context: Sequence[int], result: Sequence[int]) -> tuple[int, int]:
        successes, activations = self.trials(context, result)
        return size(successes), size(activations)


def size(steps: np.ndarray) -> int:
    return int(np.bitwise_count(steps).sum())


def pack(flags: np.ndarray) -> np.ndarray:
    """The last axis of a boolean array, as words."""
    octets = np.packbits(flags, axis=-1, bitorder="little")
    packed = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 8), np.uint8)
    packed[..., : octets.shape[-1]] = octets
    return packed.view(np.uint64)


def unpack(steps: np.ndarray, length: int) -> np.ndarray:
    return np.unpackbits(steps.view(np.uint8), count=length, bitorder="little").view(bool)


def pack_states(states: np.ndarray) -> np.ndarray:
    words = np.zeros((2, -(-len(states) // 64), states.shape[1]), np.uint64)
    _pack_states(np.ascontiguousarray(states), words[0], words[1])
    return np.ascontiguousarray(words.transpose(2, 0, 1)).reshape(
        literal_count(states.shape[1]), words.shape[1]
    )


@kernel
def _pack_states(states: np.ndarray, off: np.ndarray, on: np.ndarray) -> None:
    for step in range(states.shape[0]):
        word, bit = step // 64, np.uint64(step % 64)
        for item in range(states.shape[1]):
            off[word, item] |= np.uint64(states[step, item] == 0) << bit
        for item in range(states.shape[1]):
            on[word, item] |= np.uint64(states[step, item] == 1) << bit
