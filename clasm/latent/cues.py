"""Cues: readings whose age, the number of steps since they last occurred, predicts an outcome."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clasm.base.literals import literal_of
from clasm.data.sensors import OFF, ON
from clasm.induction.criterion import is_significant
from clasm.latent.code_lengths import (
    compute_split_lengths,
    renumber_rows,
)
from clasm.latent.constants import LAG_COUNT, MAX_CUE_COUNT, MIN_CUE_ROW_COUNT
from clasm.latent.residuals import Residuals
from clasm.latent.targets import PredictionTarget

NEVER = np.iinfo(np.uint16).max  # the age of a cue that has not occurred in the episode


class CueRanking(NamedTuple):
    """The best cues for a target, and the sample of its residuals on which they were ranked."""

    cues: np.ndarray  # indices into `CueTable.literals`, the best first
    is_significant: bool  # whether the age of the best cue predicts the outcome
    steps: np.ndarray
    classes: np.ndarray
    outcomes: np.ndarray


class CueTable:
    """The age of the rarer value of each primitive item. A ranking samples `row_count` steps."""

    def __init__(self, residuals: Residuals, row_count: int) -> None:
        self.residuals = residuals
        self.row_count = max(row_count, MIN_CUE_ROW_COUNT)
        items = residuals.varying_items[residuals.varying_items < len(residuals.item_sensors)]
        before = residuals.primitive_values[0]
        is_binary = residuals.vocabulary.categories[items] < 0
        is_mostly_on = 2 * np.count_nonzero(before == ON, axis=1)[items] > before.shape[1]
        self.items = items
        self.values = np.where(is_binary & is_mostly_on, OFF, ON)
        self.literals = literal_of(items, self.values)

    @cached_property
    def ages(self) -> np.ndarray:
        """Cues x steps. A cue that holds before a step has age 0 there."""
        before = self.residuals.primitive_values[0]
        episode_ages = self.residuals.episode_ages.astype(np.int32)
        steps = np.arange(before.shape[1], dtype=np.int32)
        ages = np.empty((len(self.items), len(steps)), np.uint16)
        for cue, (item, value) in enumerate(zip(self.items, self.values.tolist(), strict=True)):
            own_ages = steps + 1 - np.maximum.accumulate((steps + 1) * (before[item] == value))
            ages[cue] = np.where(own_ages > episode_ages, NEVER, np.minimum(own_ages, NEVER - 1))
        return ages

    @cached_property
    def _age_bins(self) -> np.ndarray:
        """The bin of each age: one for each recent age, then one for each factor of 4."""
        edges = [*range(1, LAG_COUNT), *(LAG_COUNT * 4 ** np.arange(6)), NEVER]
        return np.searchsorted(edges, np.arange(NEVER + 1), "right").astype(np.int8)

    def rank_cues(self, target: PredictionTarget) -> CueRanking:
        """Return the cues whose binned ages shorten the code of the residuals of `target` most."""
        steps, classes, outcomes = target.residual_sample
        rows = _sample_classes(classes, outcomes, self.row_count)
        steps = steps[rows]
        classes = renumber_rows([classes[rows]])
        outcomes = outcomes[rows]
        if not len(steps) or not len(self.items):
            return CueRanking(np.zeros(0, np.int64), False, steps, classes, outcomes)
        bins = self._age_bins.take(self.ages.take(steps, axis=1))
        # A cue may matter in one class only, and then pays for no parameters in the others.
        unsplit = compute_split_lengths(np.zeros((1, len(steps)), np.int8), classes, outcomes)
        class_gains = unsplit - compute_split_lengths(bins, classes, outcomes)
        gains = np.maximum(class_gains - math.log(class_gains.shape[1]), 0).sum(axis=1)
        cues = np.lexsort([-class_gains.sum(axis=1), -gains])[:MAX_CUE_COUNT]
        is_best_significant = is_significant(gains.max(), 2 * math.log(len(gains)))
        return CueRanking(cues, is_best_significant, steps, classes, outcomes)


def _sample_classes(classes: np.ndarray, outcomes: np.ndarray, row_count: int) -> np.ndarray:
    """Return about `row_count` row indices. Each class's share follows the entropy of its outcomes.

    So a rare class, in which a cue decides the outcome, is not diluted by frequent ones.
    """
    if len(classes) <= row_count:
        return np.arange(len(classes))
    totals = np.maximum(np.bincount(classes), 1)
    unsplit = np.zeros((1, len(classes)), np.int8)
    entropies = compute_split_lengths(unsplit, classes, outcomes)[0] / totals
    rates = row_count * entropies / entropies.sum() / totals
    # The golden ratio gives a low-discrepancy sequence, which follows no period of the log.
    draws = np.arange(len(classes)) * (math.sqrt(5) - 1) / 2 % 1
    return np.flatnonzero(draws < rates[classes])
