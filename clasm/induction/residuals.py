"""Residuals: the changes that no exact rule explains. They say what is left to learn."""

from collections.abc import Iterable

import numpy as np

from clasm.base.literals import item_of
from clasm.induction.dataset import Dataset
from clasm.induction.rules import Rule, group_by_dataset
from clasm.induction.table import TransitionTable


class Residuals:
    """The unexplained changes of a `table`, as words x literals."""

    def __init__(self, table: TransitionTable) -> None:
        self.table = table
        self.bits = table.changes * table.get_learnable_literals()

    def copy(self) -> Residuals:
        """Return residuals that can change independently of these."""
        residuals = Residuals.__new__(Residuals)
        residuals.table = self.table
        residuals.bits = self.bits.copy()
        return residuals

    def remove_changes(self, words: np.ndarray, literals: np.ndarray, masks: np.ndarray) -> None:
        """Mark the changes to `literals` as explained in the `masks` of `words`."""
        np.bitwise_and.at(self.bits.reshape(-1), words * self.bits.shape[1] + literals, ~masks)

    def remove_explained(self, rules: Iterable[Rule]) -> None:
        """Mark what the exact ones among `rules` explain, also where a reading is missing."""
        for dataset, exact in group_by_dataset(rule for rule in rules if rule.is_exact).items():
            contexts = [rule.context for rule in exact]
            rows = np.array([rule.successes for rule in exact])
            if self.table.possible is not self.table.before:
                possible = dataset.select_rows(contexts, self.table.possible)
                rows |= possible & ~dataset.select_rows(contexts)
            indices, segments = np.nonzero(rows)
            results = np.array([rule.result for rule in exact])[indices]
            literals = dataset.view.literals[dataset.bindings[segments], results]
            self.remove_changes(dataset.words[segments], literals, rows[indices, segments])
            if dataset.view.anchor:
                self._remove_unanchored(dataset, exact)

    def find_literals(self, words: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return, for each literal, whether it has a residual in the `masks` of `words`."""
        word_masks = np.zeros(len(self.bits), np.uint64)
        np.bitwise_or.at(word_masks, words, masks)
        used = np.flatnonzero(word_masks)
        return np.asarray((self.bits[used] & word_masks[used, None]).any(axis=0))

    def find_targets(self, dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Return the results that have residuals in `dataset`, and those rows for each."""
        view = dataset.view
        has_residual = self.find_literals(dataset.words, dataset.masks)[view.literals].any(axis=0)
        results = np.flatnonzero(has_residual)
        results = results[view.is_target[item_of(results)]]
        rows = dataset.select_rows(results[:, None], self.bits)
        is_pending = rows.any(axis=1)
        return results[is_pending], rows[is_pending]

    def _remove_unanchored(self, dataset: Dataset, rules: list[Rule]) -> None:
        """Mark what `rules` may explain in the rows where their anchor's reading is missing."""
        table = self.table
        if table.possible is table.before:
            return
        view = dataset.view
        segments = table.get_segments(dataset.action)
        anchors = view.literals[:, view.anchor[0], None]
        masks = table.possible[segments.words, anchors] & ~table.before[segments.words, anchors]
        masks &= segments.masks
        bindings, indices = np.nonzero(masks)
        words = segments.words[indices]
        for rule in rules:
            rows = masks[bindings, indices]
            for literal in rule.context:
                rows &= table.possible[words, view.literals[bindings, literal]]
            self.remove_changes(words, view.literals[bindings, rule.result], rows)
