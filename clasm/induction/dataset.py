"""Views, and the dataset of one action in one view.

A view has atoms, such as `wall(?x,?y+1)`, and bindings of their variables. Under a binding, each
atom is an item of the table. A dataset's rows are the table's rows, each under some bindings.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clasm.base.compiled import lean_kernel, popcount
from clasm.base.literals import item_of, literal_count, literal_of, negated, value_of
from clasm.core.schema import ANY_ACTION
from clasm.core.terms import Condition, Conditions, has_variables
from clasm.data.sensors import OFF, ON
from clasm.induction.table import PADDING, Segments, TransitionTable

Literals = tuple[int, ...]
NO_CATEGORY = -1


@dataclass(frozen=True, eq=False)
class View:
    """Atoms, and the item that each is under each binding. The ground view has one binding."""

    table: TransitionTable
    frame: str  # what its variables range over; empty for the ground view
    atoms: tuple[str, ...]
    items: np.ndarray  # bindings x atoms
    categories: np.ndarray  # for each atom, an id shared by the values of one sensor
    is_target: np.ndarray  # for each atom, whether its changes are learned in this view
    anchor: Literals = ()  # holds in every row, and so is in every context
    # For an atom about an object that a fact identifies: the literals of those facts.
    references: dict[int, Literals] = field(default_factory=dict)
    min_binding_count: int = 1  # a rule that succeeds under fewer bindings is not general
    has_row_per_step: bool = True  # otherwise a step has a row for each cell or object

    @classmethod
    def from_table(cls, table: TransitionTable) -> View:
        """Return the ground view of `table`."""
        vocabulary = table.vocabulary
        items = np.arange(len(vocabulary.items))
        is_target = np.ones(len(items), bool)
        return cls(table, "", vocabulary.items, items[None], vocabulary.categories, is_target)

    @cached_property
    def literals(self) -> np.ndarray:
        """Bindings x the view's literals: the table's literal."""
        view_literals = np.arange(literal_count(len(self.atoms)))
        literals = literal_of(self.items[:, item_of(view_literals)], value_of(view_literals))
        return np.ascontiguousarray(literals, np.uint32)

    @property
    def literal_count(self) -> int:
        return literal_count(len(self.atoms))

    @cached_property
    def conditions(self) -> list[Condition]:
        """The condition of each literal."""
        if not self.frame:
            return self.table.vocabulary.conditions
        return [Condition(atom, is_on) for atom in self.atoms for is_on in (False, True)]

    @cached_property
    def literal_index(self) -> dict[Condition, int]:
        return {condition: literal for literal, condition in enumerate(self.conditions)}

    @cached_property
    def has_variables(self) -> np.ndarray:
        """For each atom, whether it has variables."""
        return np.array([has_variables(atom) for atom in self.atoms], bool)

    @cached_property
    def is_outcome(self) -> np.ndarray:
        """For each atom, whether it is a reward, an end or an effect, which rests before a step."""
        is_outcome = np.append(self.table.vocabulary.is_outcome, [False, False])
        return np.asarray(is_outcome[self.items.min(axis=0)])

    def decode_literals(self, literals: Sequence[int]) -> Conditions:
        """Return the conditions of `literals`, in the order of their atoms."""
        return tuple(map(self.conditions.__getitem__, sorted(literals)))

    def encode_conditions(self, conditions: Conditions) -> Literals | None:
        """Return the literals of `conditions`, or None if the view lacks one of them."""
        if not all(condition in self.literal_index for condition in conditions):
            return None
        return tuple(sorted(self.literal_index[condition] for condition in conditions))


class DatasetArrays(NamedTuple):
    """A dataset as kernels read it. A set of its rows is an array with a mask for each segment."""

    bits: np.ndarray  # words x the table's literals
    words: np.ndarray  # for each segment
    bindings: np.ndarray
    weights: np.ndarray
    literals: np.ndarray  # bindings x the view's literals
    is_identity: bool  # whether the view's literals are the table's, which vectorises counting


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows of one action in one view, in segments that each have one word and one binding."""

    view: View
    action: str
    words: np.ndarray
    bindings: np.ndarray
    masks: np.ndarray
    weights: np.ndarray
    actions: np.ndarray  # for each segment, the primitive action; PADDING for a verb's

    @classmethod
    def from_action(cls, view: View, action: str) -> Dataset:
        """Return the rows of `action` under each binding of `view` at which its anchor holds."""
        segments = view.table.get_segments(action)
        masks = np.tile(segments.masks, (len(view.items), 1))
        for literal in view.anchor:
            masks &= view.table.before[segments.words, view.literals[:, literal, None]]
        bindings, indices = np.nonzero(masks)
        words = segments.words[indices]
        weights = view.table.weights[words]
        masks = masks[bindings, indices]
        return cls(view, action, words, bindings.copy(), masks, weights, segments.keys[indices])

    @classmethod
    def from_segments(cls, view: View, action: str, segments: Segments) -> Dataset:
        """Return the rows in `segments`, whose keys are bindings of `view`."""
        words, bindings, masks = segments
        actions = np.full(len(words), PADDING)
        return cls(view, action, words, bindings, masks, view.table.weights[words], actions)

    @property
    def table(self) -> TransitionTable:
        return self.view.table

    @property
    def is_any_action(self) -> bool:
        return self.action == ANY_ACTION and ANY_ACTION not in self.table.vocabulary.action_index

    @property
    def is_composite(self) -> bool:
        return self.action in self.table.vocabulary.goals

    @cached_property
    def arrays(self) -> DatasetArrays:
        view = self.view
        return DatasetArrays(
            self.table.before,
            self.words,
            self.bindings,
            self.weights,
            view.literals,
            not view.frame,
        )

    def restrict_rows(self, word_masks: np.ndarray) -> Dataset:
        """Return the same segments with only the rows in `word_masks`, a mask for each word."""
        return replace(self, masks=self.masks & word_masks[self.words])

    def select_rows(
        self,
        contexts: Sequence[Sequence[int]] | np.ndarray,
        bits: np.ndarray | None = None,
        literals: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return contexts x segments: the rows in which all literals of each of `contexts` hold.

        `bits` is a matrix of the table, by default `before`. `literals` maps the view's literals
        to its columns.
        """
        rows = np.empty((len(contexts), len(self.masks)), np.uint64)
        _select_rows(
            self.table.before if bits is None else bits,
            self.words,
            self.bindings,
            self.view.literals if literals is None else literals,
            self.masks,
            pad_contexts(contexts),
            rows,
        )
        return rows

    def select_failures(self, results: np.ndarray) -> np.ndarray:
        """Return results x segments: the rows after which each of `results` is refuted."""
        return self.select_rows(results[:, None], self.table.after, self._failure_literals)

    @cached_property
    def _failure_literals(self) -> np.ndarray:
        """Bindings x the view's literals: the table's literal that refutes it as a result.

        Where two atoms are one fact and the action adds one of them, deleting the other is
        overridden, and so cannot fail.
        """
        view = self.view
        failures = np.ascontiguousarray(view.literals[:, negated(np.arange(view.literal_count))])
        if not has_variables(self.action):
            return failures
        additions = literal_of(np.arange(len(view.atoms)), ON)[:, None]
        for atom in np.flatnonzero(self.select_rows(additions, self.table.changes).any(axis=1)):
            is_alias = (view.items == view.items[:, [atom]]) & (view.items < self.table.false_item)
            is_alias[:, atom] = False
            bindings, atoms = np.nonzero(is_alias)
            failures[bindings, literal_of(atoms, OFF)] = literal_of(self.table.absent_item, OFF)
        return failures

    def select_outcomes(self, results: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows after which all `results` hold, and those after which one is refuted.

        A row in which one of them does not exist is neither.
        """
        successes = self.select_rows([results], self.table.after)[0]
        failures = np.bitwise_or.reduce(self.select_failures(np.array(results)))
        return successes, failures & self.select_existing(results)

    def select_existing(self, literals: Sequence[int]) -> np.ndarray:
        """Return the rows under whose binding the atoms of all `literals` exist."""
        if not self.view.frame:
            return self.masks
        items = self.view.items[:, item_of(np.array(literals, np.int64))]
        exists = (items != self.table.absent_item).all(axis=1)
        return np.asarray(self.masks * exists[self.bindings])

    def count_steps(self, rows: np.ndarray) -> np.ndarray:
        """Return the number of steps in each set of `rows`, whose last axis is the segments."""
        return self.count_shared_steps(rows, self.masks[None])[..., 0]

    def count_shared_steps(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return the steps that each set of `rows` shares with each of `others`, as a last axis."""
        counts = np.empty((*rows.shape[:-1], len(others)), np.int64)
        set_count = math.prod(rows.shape[:-1])
        _count_shared_steps(
            self.weights,
            np.ascontiguousarray(rows).reshape(set_count, len(self.weights)),
            np.ascontiguousarray(others),
            counts.reshape(set_count, len(others)),
        )
        return counts

    def count_steps_by(self, keys: np.ndarray, rows: np.ndarray, key_count: int) -> np.ndarray:
        """Return sets x keys: the steps in each set of `rows`. Each segment has one of `keys`."""
        counts = np.zeros((len(rows), key_count), np.int64)
        _count_steps_by(self.weights, keys.astype(np.int64), np.ascontiguousarray(rows), counts)
        return counts


def pad_contexts(contexts: Sequence[Sequence[int]] | np.ndarray) -> np.ndarray:
    """Return `contexts` as a matrix whose rows are filled up with PADDING."""
    if isinstance(contexts, np.ndarray):
        return np.ascontiguousarray(contexts, np.int64)
    width = max(map(len, contexts), default=0)
    padded = [[*context, *[PADDING] * (width - len(context))] for context in contexts]
    return np.array(padded, np.int64).reshape(len(contexts), width)


@lean_kernel
def _select_rows(
    bits: np.ndarray,
    words: np.ndarray,
    bindings: np.ndarray,
    literals: np.ndarray,
    masks: np.ndarray,
    contexts: np.ndarray,
    rows: np.ndarray,
) -> None:
    for index in range(len(contexts)):
        for segment in range(len(masks)):
            mask = masks[segment]
            for column in range(contexts.shape[1]):
                literal = contexts[index, column]
                if literal == PADDING or not mask:
                    break
                mask &= bits[words[segment], literals[bindings[segment], literal]]
            rows[index, segment] = mask


@lean_kernel
def count_rows(weights: np.ndarray, rows: np.ndarray, others: np.ndarray) -> int:
    """Return the number of steps that are in both `rows` and `others`."""
    total = 0
    for segment in range(len(rows)):
        total += weights[segment] * popcount(rows[segment] & others[segment])
    return total


@lean_kernel
def _count_shared_steps(
    weights: np.ndarray, rows: np.ndarray, others: np.ndarray, counts: np.ndarray
) -> None:
    for index in range(len(rows)):
        for other in range(len(others)):
            counts[index, other] = count_rows(weights, rows[index], others[other])


@lean_kernel
def _count_steps_by(
    weights: np.ndarray, keys: np.ndarray, rows: np.ndarray, counts: np.ndarray
) -> None:
    for index in range(len(rows)):
        for segment in range(len(weights)):
            counts[index, keys[segment]] += weights[segment] * popcount(rows[index, segment])
