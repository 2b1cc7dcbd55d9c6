"""The proposer of HMMs: state merging, EM with a growing number of states, and clones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from clasm.latent.budget import Budget
from clasm.latent.clone_structured import grow_clones
from clasm.latent.code_lengths import compute_code_length
from clasm.latent.constants import (
    BATCH_COUNT,
    BATCH_SIZE,
    EXACT_LOSS,
    MAX_BATCH_COUNT,
    MAX_SPLIT_COUNT,
    MIN_EXPLAINED_SHARE,
    MIN_STATE_VISITS,
    SMALL_STATE_COUNT,
    STATE_COST,
    STATE_COUNTS,
)
from clasm.latent.context_refinement import (
    FittedHMM,
    add_conditions,
    find_condition_items,
    remove_conditions,
)
from clasm.latent.graded_items import HMMProposal
from clasm.latent.hmm import InputOutputHMM, SymbolSequence, select_cheapest
from clasm.latent.present import refine_classes
from clasm.latent.state_merging import infer_machines
from clasm.latent.state_reduction import reduce_many_states, reduce_states
from clasm.latent.targets import PredictionTarget


@dataclass(frozen=True)
class HMMProposer:
    """Searches for the cheapest HMM. `map_function` trains several initialisations at once."""

    budget: Budget
    rng: np.random.Generator
    map_function: Callable

    def propose(self, target: PredictionTarget) -> Iterator[HMMProposal]:
        """Yield the cheapest HMM that was found for `target`."""
        fitted = self._search_states(target)
        hmm = grow_clones(fitted.hmm, self.budget, self.rng, self.map_function)
        proposal = HMMProposal.from_hmm(fitted.target, hmm)
        if hmm.state_count > 1 and proposal.is_accepted:
            fitted = self._add_conditions(FittedHMM(fitted.target, self._train_longer(hmm)))
            yield HMMProposal.from_hmm(*remove_conditions(fitted))

    def _search_states(self, target: PredictionTarget) -> FittedHMM:
        """Return the cheapest small HMM. EM escapes poor optima more often with spare states."""
        machines = infer_machines(target.sequence)
        machine = self._select_exact_machine(machines)
        if machine and not _may_track_sensors(FittedHMM(target, machine)):
            return FittedHMM(target, machine)
        best = None
        state_counts: tuple[int, ...] = STATE_COUNTS
        if len(find_condition_items(target)) or target.residuals.numbers:
            fitted = self._search_conditions(target)
            if machine and machine.cost < fitted.hmm.cost:
                return FittedHMM(target, machine)
            if fitted.hmm.is_exact:
                return fitted
            if fitted.target.situations != target.situations:
                machines = infer_machines(fitted.target.sequence)
            target, best = fitted
            state_counts = STATE_COUNTS[2:]
        stall_count = 0
        for state_count in state_counts:
            hmm = self._train_states(target.sequence, state_count, best)
            stall_count = stall_count + 1 if best and hmm.cost > best.cost - STATE_COST else 0
            best = hmm
            if best.is_exact or stall_count == 2:
                break
        assert best
        if machines:
            best = select_cheapest(best, reduce_states(select_cheapest(*machines), self.rng))
        return FittedHMM(target, best)

    def _search_conditions(self, target: PredictionTarget) -> FittedHMM:
        """Return a small HMM with the conditions that it needs.

        These come first, since a larger HMM would spend its states on tracking other sensors. The
        splits of `target` may only correlate with the hidden state, so one search starts without.
        """
        initial_targets = [PredictionTarget.from_sensors(target.residuals, target.sensors)]
        if target.is_split:
            initial_targets.append(target)
        candidates = []
        for initial in initial_targets:
            hmm = self._train_states(initial.sequence, STATE_COUNTS[0], None)
            candidates.append(self._add_conditions(FittedHMM(initial, hmm)))
            if candidates[-1].hmm.is_exact:
                return candidates[-1]
        target, hmm = min(candidates, key=lambda fitted: fitted.hmm.cost)
        hmm = self._train_states(target.sequence, STATE_COUNTS[1], hmm)
        return self._add_conditions(FittedHMM(target, hmm))

    def _select_exact_machine(self, machines: list[InputOutputHMM]) -> InputOutputHMM | None:
        """Return the cheapest of `machines` that is conclusive, if there is one."""
        conclusive = [machine for machine in machines if _is_conclusive(machine)]
        if not conclusive:
            return None
        # Each state of a small machine is there because of a disagreement, however rare.
        machine = select_cheapest(*conclusive)
        is_small = machine.state_count <= SMALL_STATE_COUNT
        return machine if is_small else reduce_states(machine, self.rng)

    def _train_states(
        self, sequence: SymbolSequence, state_count: int, best: InputOutputHMM | None
    ) -> InputOutputHMM:
        """Return `best`, or a cheaper HMM from splitting it or from `state_count` random states."""
        rng = self.rng
        initial_hmms = [
            InputOutputHMM.draw_random(sequence, state_count, rng, is_tied=is_tied)
            for is_tied in (True, False, True, False)
        ]
        initial_hmms.append(InputOutputHMM.draw_random(sequence, state_count, rng, is_sticky=True))
        for is_tied in (best.is_tied, False) if best else ():
            assert best
            initial_hmms.append(replace(best.split_states(rng), is_tied=is_tied))
        trained = self.map_function(
            InputOutputHMM.run_stepwise_em,
            initial_hmms,
            repeat(BATCH_COUNT),
            rng.spawn(len(initial_hmms)),
        )
        # Merging has yet to remove the spare parameters, so a quarter of their cost is waived.
        hmm = reduce_states(min(trained, key=lambda hmm: hmm.loss + 3 * hmm.cost), rng)
        return select_cheapest(best, hmm) if best else hmm

    def _train_longer(self, best: InputOutputHMM) -> InputOutputHMM:
        """Return `best`, or a cheaper HMM from far more batches, repeated while that pays."""
        rng = self.rng
        while not best.is_exact and best.state_count <= STATE_COUNTS[-1]:
            state_count = min(4 * best.state_count, 2 * STATE_COUNTS[-1])
            initial_hmms = [
                best.split_states(rng),
                InputOutputHMM.draw_random(
                    best.sequence,
                    state_count,
                    rng,
                    is_tied=best.is_tied,
                    is_sticky=not best.is_tied,
                ),
            ]
            batch_count = min(MAX_BATCH_COUNT, BATCH_COUNT * best.state_count)
            previous_cost = best.cost
            trained = self.map_function(
                _train_and_reduce, initial_hmms, repeat(batch_count), rng.spawn(2)
            )
            best = select_cheapest(best, *trained)
            if previous_cost - best.cost < max(STATE_COST, 3 * EXACT_LOSS * previous_cost):
                break
        return select_cheapest(best, reduce_states(replace(best, is_tied=False).run_em(2), rng))

    def _add_conditions(self, fitted: FittedHMM) -> FittedHMM:
        return add_conditions(fitted, self.budget.scale_limit(MAX_SPLIT_COUNT), self.rng)


def _is_conclusive(machine: InputOutputHMM) -> bool:
    """Return whether `machine` is exact, and not just because it has many rarely visited states."""
    is_small = machine.state_count <= SMALL_STATE_COUNT
    return machine.is_exact and (is_small or machine.occupancy.min() >= MIN_STATE_VISITS)


def _may_track_sensors(fitted: FittedHMM) -> bool:
    """Return whether some states of `fitted` may track another sensor, which a condition replaces.

    The sign is that the present tells of its outcome, or much of its state.
    """
    target, hmm = fitted
    if not len(find_condition_items(target)) and not target.residuals.numbers:
        return False
    if target.is_split:
        return True
    states = hmm.compute_messages(0, BATCH_SIZE)[1].forward.argmax(axis=1)
    readings = target.outcome_indices[0, :BATCH_SIZE]
    classes = refine_classes(target.residuals, np.arange(len(states)), readings, states)
    remaining_share = compute_code_length(classes, states) / compute_code_length(readings, states)
    return 1 - remaining_share >= MIN_EXPLAINED_SHARE


def _train_and_reduce(
    hmm: InputOutputHMM, batch_count: int, rng: np.random.Generator
) -> InputOutputHMM:
    """Return `hmm` after `batch_count` batches, full passes to converge, and merging."""
    return reduce_many_states(hmm.run_stepwise_em(batch_count, rng).run_em(5), rng)
