"""The proposer of latches: which of some cues occurred last in the episode, however long ago.

A short history cannot see that far, and EM gets no gradient until the whole memory is in place.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clasm.induction.criterion import compute_description_length, is_significant
from clasm.latent.budget import Budget
from clasm.latent.code_lengths import (
    compute_held_out_loss,
    compute_split_lengths,
    renumber_rows,
)
from clasm.latent.constants import MAX_SPLIT_COUNT, MIN_EXPLAINED_SHARE, STATE_COST
from clasm.latent.cues import NEVER, CueRanking, CueTable
from clasm.latent.graded_items import add_group
from clasm.latent.hmm import InputOutputHMM
from clasm.latent.present import find_context_items, split_by_outcome
from clasm.latent.proposals import Proposal
from clasm.latent.targets import PredictionTarget
from clasm.model.model import Model


@dataclass(frozen=True, eq=False)
class LatchProposal(Proposal):
    """A latch with `states` before and after each step, and setters in `situations` only.

    In other situations it keeps its state, and leaves the prediction to the schemas.
    """

    states: np.ndarray
    situations: np.ndarray

    def compute_loss(self, classes: np.ndarray, blocks: np.ndarray) -> float:
        situations = self.target.situation_indices[self.steps]
        own_classes = renumber_rows([situations, self.states[0, self.steps]])
        return compute_held_out_loss(own_classes, self.outcomes, blocks)

    def add_items(self, model: Model) -> Model:
        hmm = InputOutputHMM.from_states(self.target.sequence, *self.states)
        return add_group(model, self.target, hmm, self.situations)


@dataclass(frozen=True)
class LatchProposer:
    """Selects a latch's cues greedily from the ranking of each sensor in `rankings`."""

    table: CueTable
    rankings: dict[int, CueRanking]
    budget: Budget

    def propose(self, target: PredictionTarget) -> Iterator[LatchProposal]:
        """Yield the latch that predicts `target` best, if it explains much of the residual loss."""
        cues = self._select_cues(self.rankings[target.sensors[0]])
        if not cues:
            return
        ages = self.table.ages[cues]
        after = np.where(ages.min(axis=0) == NEVER, 0, ages.argmin(axis=0) + 1)
        description_length = self._compute_description_length(len(cues))
        if not is_significant(_compute_explained_length(target, after), description_length):
            return
        items = find_context_items(target, include_own=True)
        split_target = split_by_outcome(target, items, self.budget.scale_limit(MAX_SPLIT_COUNT))
        if split_target is None:
            return
        for cue in cues:
            split_target = split_target.split_all_situations(int(self.table.items[cue]))
        before = np.where(target.residuals.episode_ages == 0, 0, np.roll(after, 1))
        situations = _find_relevant_situations(split_target, before, after)
        steps = split_target.complete_steps
        steps = steps[np.isin(split_target.situation_indices[steps], situations)]
        outcomes = split_target.outcome_indices[1, steps]
        states = np.stack([before, after])
        yield LatchProposal(split_target, steps, outcomes, description_length, states, situations)

    def _select_cues(self, ranking: CueRanking) -> list[int]:
        """Return the set of the cues of `ranking` whose latch gives the shortest code."""
        if not ranking.is_significant or not len(ranking.cues):
            return []
        _, _, steps, classes, outcomes = ranking
        ages = self.table.ages[ranking.cues].take(steps, axis=1)
        unsplit = compute_split_lengths(np.zeros((1, len(steps)), np.int8), classes, outcomes)[0]
        best_gain = 0.0
        best_cues: list[int] = []
        # One cue alone predicts nothing in an unbroken log, so the best few each start a search.
        for first in range(min(3, len(ages))):
            chosen: list[int] = []
            latest_ages = np.full(len(steps), NEVER)
            states = np.zeros(len(steps), np.int8)
            candidates = np.array([first])
            previous_gain = -math.inf
            while len(candidates):
                new_states = np.where(
                    ages[candidates] < latest_ages, np.int8(len(chosen) + 1), states
                )
                class_gains = np.maximum(
                    unsplit - compute_split_lengths(new_states, classes, outcomes), 0
                )
                index = int(class_gains.sum(axis=1).argmax())
                gain = float(class_gains[index].sum())
                if gain <= previous_gain and len(chosen) > 1:
                    break
                previous_gain = gain
                chosen.append(int(candidates[index]))
                states = new_states[index]
                latest_ages = np.minimum(latest_ages, ages[chosen[-1]])
                candidates = np.setdiff1d(np.arange(len(ages)), chosen)
                net_gain = gain - self._compute_description_length(len(chosen))
                if net_gain > best_gain:
                    best_gain = net_gain
                    best_cues = chosen.copy()
        return list(ranking.cues[best_cues].tolist())

    def _compute_description_length(self, cue_count: int) -> float:
        """Return the description length of a latch with `cue_count` cues."""
        choice_length = compute_description_length(cue_count, len(self.table.items))
        return choice_length + STATE_COST * (cue_count + 1)


def _compute_explained_length(target: PredictionTarget, states: np.ndarray) -> float:
    """Return the gain of `states` in the residual classes of `target` that they largely explain.

    Only a class's first step after each change of state counts. A trial item predicts the others.
    """
    steps, classes, outcomes = target.residual_sample
    periods = np.cumsum((target.residuals.episode_ages == 0) | (states != np.roll(states, 1)))
    rows = np.unique(periods[steps] * (classes.max(initial=0) + 1) + classes, return_index=True)[1]
    steps = steps[rows]
    classes = classes[rows]
    outcomes = outcomes[rows]
    features = np.stack([np.zeros(len(steps), np.int8), states[steps]])
    unsplit, split = compute_split_lengths(features, classes, outcomes)
    gains = unsplit - split
    return float(gains[gains >= MIN_EXPLAINED_SHARE * unsplit].sum())


def _find_relevant_situations(
    target: PredictionTarget, before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """Return the situations in which the state `before` predicts the outcome or is not `after`."""
    steps = target.complete_steps
    features = np.stack([np.zeros(len(steps), np.int8), before[steps]])
    situations = target.situation_indices
    unsplit, split = compute_split_lengths(
        features, situations[steps], target.outcome_indices[1, steps]
    )
    return np.union1d(np.flatnonzero(split < unsplit), situations[before != after])
