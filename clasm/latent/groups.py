"""Choosing the targets that get a group of graded items, and the best proposal for each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from clasm.base.errors import some
from clasm.induction.criterion import is_significant
from clasm.latent.budget import Budget
from clasm.latent.code_lengths import compute_code_length, find_impure_rows, renumber_rows
from clasm.latent.constants import (
    CUE_ROW_COUNT,
    MAX_FAILED_SCREEN_COUNT,
    MAX_FAILED_SEARCH_COUNT,
    MAX_OUTCOME_COUNT,
    MAX_SPLIT_COUNT,
    MIN_EXPLAINED_SHARE,
    STATE_COST,
)
from clasm.latent.context_refinement import find_condition_items
from clasm.latent.cues import CueTable
from clasm.latent.graded_items import HMMProposal
from clasm.latent.history import compute_history_lengths
from clasm.latent.hmm_search import HMMProposer
from clasm.latent.latches import LatchProposer
from clasm.latent.modular_counters import CounterProposer
from clasm.latent.present import find_context_items, refine_classes, split_by_outcome
from clasm.latent.proposals import Proposal
from clasm.latent.residuals import Residuals
from clasm.latent.targets import PredictionTarget
from clasm.model.model import Model


class GroupSearch:
    """One search for groups. An accepted group is part of the present for every later target."""

    def __init__(
        self, residuals: Residuals, budget: Budget, rng: np.random.Generator, map_function: Callable
    ) -> None:
        self.initial_residuals = residuals
        self.residuals = residuals
        self.budget = budget
        self.proposers = (CounterProposer(rng), HMMProposer(budget, rng, map_function))
        explained = residuals.find_explained_sensors()
        self.sensors = [sensor for sensor in residuals.residual_sensors if sensor not in explained]
        self.cue_table = CueTable(
            residuals, budget.scale_limit(CUE_ROW_COUNT) // max(1, len(self.sensors))
        )
        self.rankings = {}
        self.priorities = {}
        for sensor in self.sensors:
            target = PredictionTarget.from_sensors(residuals, [sensor])
            # No group can save more than the residual loss, and the smallest has two items.
            residual_length = compute_code_length(*target.residual_sample[1:])
            if not is_significant(residual_length, 2 * STATE_COST + math.log(len(self.sensors))):
                continue
            self.rankings[sensor] = self.cue_table.rank_cues(target)
            priority = self._compute_priority(target)
            if priority or self.rankings[sensor].is_significant:
                self.priorities[sensor] = priority

    def add_groups(self) -> Model:
        """Return the model with every accepted HMM, and then every accepted latch."""
        self._join_hmms(self._add_hmms())
        proposer = LatchProposer(self.cue_table, self.rankings, self.budget)
        for sensor in self._sort_sensors():
            for proposal in proposer.propose(
                PredictionTarget.from_sensors(self.residuals, [sensor])
            ):
                if sensor in self.residuals.find_explained_sensors() and proposal.is_accepted:
                    # The latch overrides the sensor's HMM, so it must beat that one's forecasts.
                    residuals = Residuals(self.residuals.model, self.residuals.experience)
                    proposal = replace(
                        proposal, target=replace(proposal.target, residuals=residuals)
                    )
                if proposal.is_accepted:
                    self._add_proposal(proposal)
        return self.residuals.model

    def _add_proposal(self, proposal: Proposal) -> None:
        self.residuals = self.residuals.replace_model(proposal.add_items(self.residuals.model))

    def _sort_sensors(self) -> list[int]:
        """Return the screened sensors by priority.

        A reward and an end come after the other sensors with a priority, whose HMM they can join.
        """
        return sorted(
            self.priorities,
            key=lambda sensor: (
                not self.priorities[sensor],
                self._is_outcome(sensor),
                -self.priorities[sensor],
            ),
        )

    def _is_outcome(self, sensor: int) -> bool:
        return self.residuals.sensors[sensor].role in ("reward", "end")

    def _compute_priority(self, target: PredictionTarget) -> float:
        """Return the gain of the history of `target` for each uncertain class, if significant.

        So of several sensors that show one hidden state, the simplest comes first.
        """
        steps, classes, _ = target.residual_sample
        present_length, history_length = compute_history_lengths(target, steps, classes)
        gain = present_length - history_length
        if not is_significant(gain, math.log(len(self.sensors))):
            return 0.0
        return gain / int(classes.max() + 1)

    def _add_hmms(self) -> list[HMMProposal]:
        """Try the sensors in the order of their priority, until too many tries have failed."""
        screens_left = self.budget.scale_limit(MAX_FAILED_SCREEN_COUNT)
        searches_left = self.budget.scale_limit(MAX_FAILED_SEARCH_COUNT)
        proposals = []
        untried_names = []
        for sensor in self._sort_sensors():
            target = PredictionTarget.from_sensors(self.residuals, [sensor])
            if not (screens_left and searches_left and self._has_few_outcomes(target)):
                if self.priorities[sensor]:
                    untried_names.append(self.residuals.sensors[sensor].name)
                continue
            present_length, history_gain = self._compare_with_history(target)
            if not self._is_hmm_gain_significant(history_gain, target):
                continue
            split_targets = self._select_situations(target, present_length, history_gain)
            if not split_targets:
                screens_left -= 1
            elif proposal := self._select_proposal(split_targets):
                proposals.append(proposal)
                self._add_proposal(proposal)
            else:
                searches_left -= 1
        if untried_names:
            self.budget.omissions.append(f"{some(untried_names)} untried")
        return proposals

    def _join_hmms(self, proposals: Sequence[HMMProposal]) -> None:
        """Replace `proposals` by one HMM for their sensors and the reward, if that gains more."""
        if all(proposal.hmm.is_exact for proposal in proposals):
            return
        residuals = self.initial_residuals
        sensors = [proposal.target.sensors[0] for proposal in proposals]
        sensors += [
            sensor for sensor in self.sensors if self._is_outcome(sensor) and sensor not in sensors
        ]
        target = PredictionTarget.from_sensors(residuals, sensors)
        if len(sensors) < 2 or not self._has_few_outcomes(target):
            return
        split_target = self._split_by_outcome(target)
        joint = self._select_proposal([(split_target, 0.0)]) if split_target else None
        if joint and joint.net_gain > sum(proposal.net_gain for proposal in proposals):
            self.residuals = residuals
            self._add_proposal(joint)

    def _has_few_outcomes(self, target: PredictionTarget) -> bool:
        return len(target.outcome_values) <= self.budget.scale_limit(MAX_OUTCOME_COUNT)

    def _split_by_outcome(self, target: PredictionTarget) -> PredictionTarget | None:
        items = find_context_items(target, include_own=False)
        return split_by_outcome(target, items, self.budget.scale_limit(MAX_SPLIT_COUNT))

    def _compare_with_history(self, target: PredictionTarget) -> tuple[float, float]:
        """Return the code length of `target` given the present, and the gain of its history."""
        steps, classes, outcomes = target.residual_sample
        candidates = (target.split_all_situations(item) for item in self._get_cue_items(target))
        # The tree over the present costs most, so it waits for a history with a gain to explain.
        cued_targets = [
            candidate
            for candidate in (target, *candidates)
            if self._is_hmm_gain_significant(
                np.subtract(*compute_history_lengths(candidate, steps, classes)), target
            )
        ]
        if not cued_targets:
            return 0.0, 0.0
        classes = refine_classes(target.residuals, steps, classes, outcomes)
        length, history_length = min(
            compute_history_lengths(one, steps, classes) for one in cued_targets
        )
        return length, length - history_length

    def _is_hmm_gain_significant(self, gain: float, target: PredictionTarget) -> bool:
        """Return whether `gain` is significant against one nat for each situation and split."""
        split_count = len(target.situations) - len(target.residuals.vocabulary.primitive_actions)
        return is_significant(
            gain, len(target.situations) + split_count + math.log(len(self.sensors))
        )

    def _get_cue_items(self, target: PredictionTarget) -> list[int]:
        """Return the items of the three best cues of `target`, apart from its own."""
        ranking = self.rankings[target.sensors[0]]
        items = self.cue_table.items[ranking.cues[:3]] if ranking.is_significant else []
        return [int(i) for i in items if self.residuals.item_sensors[i] not in target.sensors]

    def _select_situations(
        self, target: PredictionTarget, present_length: float, history_gain: float
    ) -> list[tuple[PredictionTarget, float]]:
        """Return `target` in the situations that an HMM needs, without and with its cues.

        Each comes with its code length given its history. An HMM sees less of the present than the
        schemas do, so only those are returned whose length comes near `present_length`, and none if
        `history_gain` cannot pay for so many situations.
        """
        best = self._split_by_outcome(target)
        if best is None or not self._is_hmm_gain_significant(history_gain, best):
            return []
        steps = best.complete_steps
        classes = renumber_rows([best.situation_indices[steps], best.outcome_indices[0, steps]])
        rows = find_impure_rows(classes, best.outcome_indices[1, steps])
        best_length = compute_history_lengths(best, steps[rows], classes[rows])[1]
        candidates = [(best, best_length)]
        for item in self._get_cue_items(target):
            candidate = best.split_all_situations(item)
            length = compute_history_lengths(candidate, steps[rows], classes[rows])[1]
            if is_significant(best_length - length, math.log(len(self.cue_table.items))):
                best = candidate
                best_length = length
                candidates[1:] = [(best, best_length)]
        max_length = present_length / (1 - MIN_EXPLAINED_SHARE)
        gated = self._split_by_gates(candidates[0][0])
        candidates = [candidate for candidate in candidates if candidate[1] < max_length]
        return [*candidates, (gated, 0.0)] if candidates and gated else candidates

    def _split_by_gates(self, target: PredictionTarget) -> PredictionTarget | None:
        """Return `target` with every situation split on the other sensors' items that any has.

        An item that gates a change of the hidden state seems to predict the outcome, since it
        persists. The result is None if there is no such item, or too many situations.
        """
        features = {feature for situation in target.situations for feature, _ in situation.context}
        items = [item for item in find_condition_items(target).tolist() if item in features]
        max_count = len(target.situations) + self.budget.scale_limit(MAX_SPLIT_COUNT)
        for item in items:
            target = target.split_all_situations(item)
            if len(target.situations) > max_count:
                return None
        return target if items else None

    def _select_proposal(
        self, targets: Sequence[tuple[PredictionTarget, float]]
    ) -> HMMProposal | None:
        """Return the accepted proposal with the highest net gain, if there is one.

        Each of `targets` comes with a code length, and is skipped once an HMM has a lower loss.
        """
        accepted: list[HMMProposal] = []
        for target, length in targets:
            if any(proposal.hmm.loss < length for proposal in accepted):
                continue
            for proposer in self.proposers:
                for proposal in proposer.propose(target):
                    if proposal.hmm.state_count > 1 and proposal.is_accepted:
                        if proposal.hmm.is_exact:
                            return proposal
                        accepted.append(proposal)
        return max(accepted, key=lambda proposal: proposal.net_gain, default=None)
