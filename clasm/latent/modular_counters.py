"""The proposer of modular counters: hidden state that counts actions, as a parity does.

Noise defeats state merging, and EM gets no gradient until the whole cycle is in place. But the
actions are known exactly, so their counts can be enumerated.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice, product

import numpy as np

from clasm.induction.criterion import is_significant
from clasm.latent.code_lengths import (
    compute_code_length,
    compute_split_lengths,
    find_impure_rows,
    renumber_rows,
)
from clasm.latent.constants import COUNTER_STEP_COUNT, MAX_COUNTER_COUNT, MAX_MODULUS, STATE_COUNTS
from clasm.latent.context_refinement import FittedHMM, remove_conditions
from clasm.latent.graded_items import HMMProposal
from clasm.latent.hmm import InputOutputHMM
from clasm.latent.state_reduction import reduce_states
from clasm.latent.targets import PredictionTarget


@dataclass(frozen=True)
class CounterProposer:
    """Adds one counter after another to the state, while that shortens the code of the outcomes."""

    rng: np.random.Generator

    def propose(self, target: PredictionTarget) -> Iterator[HMMProposal]:
        """Yield the HMM whose state is the counters that predict `target`, if any do."""
        steps = target.complete_steps
        impure_rows = find_impure_rows(
            target.situation_indices[steps], target.outcome_indices[1, steps]
        )
        steps = steps[impure_rows[:COUNTER_STEP_COUNT]]
        if not len(steps):
            return
        outcomes = target.outcome_indices[1, steps]
        weights = list(_enumerate_weights(len(target.residuals.vocabulary.primitive_actions)))
        sums = np.array([_sum_weights(target, one, steps) for one in weights], np.int32)
        states = np.zeros((2, len(target.situation_indices)), np.int64)
        while (max_modulus := min(MAX_MODULUS, 2 * STATE_COUNTS[-1] // int(states.max() + 1))) > 1:
            classes = renumber_rows([target.situation_indices[steps], states[0, steps]])
            lengths = np.array(
                [
                    compute_split_lengths(sums % modulus, classes, outcomes).sum(axis=1)
                    for modulus in range(2, max_modulus + 1)
                ]
            )
            gain = compute_code_length(classes, outcomes) - lengths.min()
            if not is_significant(gain, math.log(lengths.size)):
                break
            modulus_index, best = np.unravel_index(lengths.argmin(), lengths.shape)
            before = _sum_weights(target, weights[best], np.arange(states.shape[1]))
            after = before + weights[best][target.residuals.experience.actions]
            counter = np.stack([before, after]) % (modulus_index + 2)
            states = renumber_rows([states.ravel(), counter.ravel()]).reshape(2, -1)
        if states.any():
            hmm = InputOutputHMM.from_states(target.sequence, *states).run_em(2)
            yield HMMProposal.from_hmm(
                *remove_conditions(FittedHMM(target, reduce_states(hmm, self.rng)))
            )


def _sum_weights(target: PredictionTarget, weights: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return the sum of the actions' `weights` in the episode before each of the sorted `steps`."""
    increments = weights.take(target.residuals.experience.actions[: steps[-1]])
    totals = np.append(0, np.cumsum(increments))
    return np.asarray(totals[steps] - totals[steps - target.residuals.episode_ages[steps]])


def _enumerate_weights(action_count: int) -> Iterator[np.ndarray]:
    """Yield what each of `action_count` actions adds to a counter: 1, -1 or 0."""
    vectors = (
        np.bincount(actions, (1, *signs), action_count).astype(np.int64)
        for size in range(1, action_count + 1)
        for actions in combinations(range(action_count), size)
        for signs in product((1, -1), repeat=size - 1)
    )
    return islice(vectors, action_count + MAX_COUNTER_COUNT)
