"""A level's distinct transitions as bitsets, which every view reads.

A row is one bit of a 64-bit word. A transition that occurred 13 times has a row in the words of
weight 8, 4 and 1, so a count of steps is a weighted sum of population counts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clasm.base.bits import pack, pack_states
from clasm.base.literals import item_of, literal_count, literal_of, negated
from clasm.core.schema import ANY_ACTION
from clasm.core.tracking import states
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience
from clasm.data.sensors import OFF, ON, UNKNOWN, item_slices
from clasm.induction.constants import BLOCK_COUNT, FOLD_COUNT

WORD_SIZE = 64
ALL_BITS = ~np.uint64(0)
PADDING = -1


class Segments(NamedTuple):
    """Sets of rows, each within one word and with one key: an action or a binding."""

    words: np.ndarray
    keys: np.ndarray
    masks: np.ndarray

    def take(self, index: np.ndarray | slice) -> Segments:
        """Return the segments that `index` selects."""
        return Segments(self.words[index], self.keys[index], self.masks[index])


@dataclass(frozen=True, eq=False)
class TransitionTable:
    """The distinct transitions of `experience`, over the items of `vocabulary`.

    Two items follow the vocabulary's: `false_item` is always Off, and `absent_item` has no value.
    """

    vocabulary: Vocabulary
    experience: Experience
    before: np.ndarray  # words x literals
    after: np.ndarray
    weights: np.ndarray  # for each word, the steps that one of its rows stands for
    steps: np.ndarray  # for each row, the first such step, or PADDING
    blocks: np.ndarray  # for each row, a bit for each block of time that it occurred in
    step_rows: np.ndarray  # for each step, one of its rows

    @classmethod
    def from_experience(cls, experience: Experience, vocabulary: Vocabulary) -> TransitionTable:
        """Build the table of `experience`, which is aligned with `vocabulary`."""
        before, after = states(vocabulary, experience)
        first_steps, transitions, counts = _find_distinct_steps(before, experience.actions, after)
        block_bits = np.zeros(len(counts), np.uint64)
        np.bitwise_or.at(block_bits, transitions, np.uint64(1) << _assign_blocks(experience))

        parts = []
        weights = []
        for bit in range(int(counts.max()).bit_length()):
            members = np.flatnonzero(counts >> bit & 1)
            parts.append(np.pad(members, (0, -len(members) % WORD_SIZE), constant_values=PADDING))
            weights += [1 << bit] * (len(parts[-1]) // WORD_SIZE)
        row_transitions = np.concatenate(parts)
        is_row = row_transitions != PADDING
        steps = np.where(is_row, first_steps[row_transitions], PADDING)
        transition_rows = np.empty(len(counts), np.int64)
        transition_rows[row_transitions[is_row]] = np.flatnonzero(is_row)

        after = after[steps]
        _mask_ambiguous_effects(after, vocabulary)
        return cls(
            vocabulary,
            experience,
            _pack_rows(before[steps], is_row),
            _pack_rows(after, is_row),
            np.array(weights, np.int64),
            steps,
            block_bits[row_transitions],
            transition_rows[transitions],
        )

    @property
    def false_item(self) -> int:
        return len(self.vocabulary.items)

    @property
    def absent_item(self) -> int:
        return len(self.vocabulary.items) + 1

    @cached_property
    def row_masks(self) -> np.ndarray:
        """For each word, the bits that are rows."""
        return pack(self.steps != PADDING)

    @cached_property
    def changes(self) -> np.ndarray:
        """Words x literals: the rows in which a literal came about."""
        return self.before[:, negated(np.arange(self.before.shape[1]))] & self.after

    @cached_property
    def possible(self) -> np.ndarray:
        """Words x literals: `before`, and the rows in which a sensor's reading is missing."""
        sensed = np.arange(literal_count(len(self.vocabulary.primitive_items)))
        missing = ~(self.before[:, sensed] | self.before[:, negated(sensed)])
        missing &= self.row_masks[:, None]
        if not missing.any():
            return self.before
        possible = self.before.copy()
        possible[:, sensed] |= missing
        return possible

    @cached_property
    def literal_rates(self) -> np.ndarray:
        """For each literal, the share of the item's known readings in which it holds."""
        counts = self.weights @ np.bitwise_count(self.before)
        return counts / np.maximum(1, counts + counts[negated(np.arange(len(counts)))])

    @cached_property
    def action_segments(self) -> Segments:
        """Every row, with its primitive action as the key."""
        rows = np.flatnonzero(self.steps != PADDING)
        return group_rows(rows, self.experience.actions[self.steps[rows]])

    def get_segments(self, action: str) -> Segments:
        """Return the rows of `action`: a primitive one, a composite one, or any."""
        vocabulary = self.vocabulary
        segments = self.action_segments
        if action in vocabulary.goals:
            goal = vocabulary.literal[vocabulary.goals[action]]
            masks = segments.masks & self.changes[segments.words, goal]
            return segments._replace(masks=masks).take(masks != 0)
        if action == ANY_ACTION and action not in vocabulary.action_index:
            return segments
        index = vocabulary.action_index[action]
        return segments.take(slice(*segments.keys.searchsorted([index, index + 1])))

    def select_blocks(self, block_bits: int) -> np.ndarray:
        """Return, for each word, the rows that occurred in one of the blocks in `block_bits`."""
        return pack(self.blocks & np.uint64(block_bits) != 0) & self.row_masks

    @cached_property
    def all_blocks(self) -> int:
        """The bits of all blocks of time."""
        return int(np.bitwise_or.reduce(self.blocks))

    @cached_property
    def folds(self) -> list[int]:
        """The bits of each fold's consecutive blocks, the latest fold first."""
        block_count = self.all_blocks.bit_length()
        edges = np.unique(np.arange(FOLD_COUNT + 1) * block_count // FOLD_COUNT).tolist()
        return [(1 << edges[index]) - (1 << edges[index - 1]) for index in range(len(edges))[:0:-1]]

    def expand_to_steps(self, words: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the indices of the steps whose rows are in `masks`, which belong to `words`."""
        bits = np.zeros(len(self.weights), np.uint64)
        np.bitwise_or.at(bits, words, masks)
        return np.flatnonzero(unpack_masks(bits).ravel()[self.step_rows])

    def get_learnable_literals(self) -> np.ndarray:
        """Return, for each literal, whether a schema may have it as a result."""
        vocabulary = self.vocabulary
        is_learnable = np.zeros(self.before.shape[1], bool)
        is_learnable[: len(vocabulary.conditions)] = ~vocabulary.is_implied
        items = item_of(np.arange(len(is_learnable)))
        return is_learnable & (items < len(vocabulary.primitive_items))


def group_rows(rows: np.ndarray, keys: np.ndarray) -> Segments:
    """Group `rows` into segments by their `keys` and words, in that order."""
    order = np.lexsort((rows, keys))
    rows = rows[order]
    keys = keys[order]
    words = rows // WORD_SIZE
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (words[1:] != words[:-1]) | (keys[1:] != keys[:-1])
    firsts = np.flatnonzero(is_first)
    bits = np.uint64(1) << (rows % WORD_SIZE).astype(np.uint64)
    return Segments(words[firsts], keys[firsts].astype(np.int64), np.add.reduceat(bits, firsts))


def unpack_masks(masks: np.ndarray) -> np.ndarray:
    """Return the bits of `masks` as booleans, along a new last axis."""
    octets = np.ascontiguousarray(masks)[..., None].view(np.uint8)
    return np.unpackbits(octets, axis=-1, bitorder="little").view(bool)


def _find_distinct_steps(
    before: np.ndarray, actions: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each distinct transition's first step, each step's transition, and their counts.

    Transitions are sorted by action and then by state, so that similar rows share a word.
    """
    planes = [pack(before == ON), pack(after == ON)]
    planes += [pack(side == UNKNOWN) for side in (before, after) if side.min() == UNKNOWN]
    columns = np.hstack([*planes, actions.astype(np.uint64)[:, None]])
    multipliers = np.random.default_rng(0).integers(2**64, size=columns.shape[1], dtype=np.uint64)
    for _ in range(2):  # xorshift and multiply, so that every bit reaches the whole hash
        columns ^= columns >> np.uint64(32)
        columns *= multipliers | np.uint64(1)
    _, first_steps, transitions, counts = np.unique(
        columns.sum(axis=1), return_index=True, return_inverse=True, return_counts=True
    )
    leading_items = planes[0][first_steps, 0].byteswap()
    order = np.lexsort((first_steps, leading_items, actions[first_steps]))
    return first_steps[order], np.argsort(order)[transitions], counts[order]


def _assign_blocks(experience: Experience) -> np.ndarray:
    """Return each step's block of time, whose steps may share a layout or a slow sensor's value.

    A block is whole episodes, or a stretch of one that is longer than a fold of the log.
    """
    steps = np.arange(len(experience))
    episode_starts = np.maximum.accumulate(np.where(experience.starts, steps, 0))
    is_long = np.bincount(episode_starts)[episode_starts] * (FOLD_COUNT - 2) > len(steps)
    blocks = np.where(is_long, steps, episode_starts) * BLOCK_COUNT // len(steps)
    return np.cumsum(np.diff(blocks, prepend=blocks[0]) > 0).astype(np.uint64)


def _mask_ambiguous_effects(after: np.ndarray, vocabulary: Vocabulary) -> None:
    """Make effects Unknown in `after` where several of one number explain the same row."""
    if not vocabulary.numbers:
        return
    for sensor, items in zip(vocabulary.sensors, item_slices(vocabulary.sensors), strict=True):
        if sensor.kind == "number":
            is_on = after[:, items] == ON
            after[:, items][is_on & (is_on.sum(axis=1, keepdims=True) > 1)] = UNKNOWN


def _pack_rows(values: np.ndarray, is_row: np.ndarray) -> np.ndarray:
    """Return `values` (rows x items) as words x literals, with the false and the absent item."""
    row_masks = pack(is_row)
    item_count = values.shape[1]
    bits = np.zeros((len(row_masks), literal_count(item_count + 2)), np.uint64)
    bits[:, : literal_count(item_count)] = pack_states(values).T & row_masks[:, None]
    bits[:, literal_of(item_count, OFF)] = row_masks
    return bits
