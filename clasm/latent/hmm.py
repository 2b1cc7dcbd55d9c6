"""An input-output hidden Markov model (HMM), fitted by expectation-maximisation (EM)."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clasm.base.compiled import float_kernel
from clasm.latent.constants import (
    BATCH_SIZE,
    CHANGE_RATE_COST,
    EXACT_LOSS,
    FIRST_LEARNING_RATE,
    LAST_LEARNING_RATE,
    SMOOTHING,
    STATE_COST,
)

MIN_PROBABILITY = np.float32(1e-9)  # no symbol is impossible, and no product is denormal
MIN_BELIEF = 1e-5  # less likely states are skipped, which is most of the speed of a pass


class SymbolSequence(NamedTuple):
    """A log as symbols. A symbol is a situation (the input) with its outcome (the output)."""

    symbols: np.ndarray  # for each step
    first_readings: np.ndarray  # the reading before a step that starts an episode; else -1
    situations: np.ndarray  # for each symbol
    outcomes: np.ndarray  # for each symbol; `outcome_count` stands for Unknown
    outcome_count: int


class Messages(NamedTuple):
    """The results of the forward-backward algorithm for each step."""

    forward: np.ndarray  # the belief before the step
    backward: np.ndarray  # the scaled likelihood of the later steps, by the state after the step
    likelihoods: np.ndarray  # of the step's symbol, given the earlier ones


@dataclass(frozen=True)
class InputOutputHMM:
    """Expected counts on `sequence`, from which the probabilities follow.

    If `is_tied`, an outcome depends only on the next state, which takes far fewer steps to learn.
    Otherwise it may depend on the situation and both states.
    """

    sequence: SymbolSequence
    counts: np.ndarray  # symbol x state x next state
    initial_counts: np.ndarray  # first reading x state
    is_tied: bool
    loss: float = math.inf  # nats

    @classmethod
    def draw_random(
        cls,
        sequence: SymbolSequence,
        state_count: int,
        rng: np.random.Generator,
        *,
        is_tied: bool = False,
        is_sticky: bool = False,
    ) -> InputOutputHMM:
        """Return sparse random counts, since uniform ones are a saddle point of the likelihood.

        States tend to persist in every situation if `is_sticky`, and otherwise in about half.
        """
        shape = (sequence.situations.max() + 1, state_count, state_count)
        transitions = rng.gamma(0.5 / state_count**0.5, size=shape)
        self_loops = rng.choice([3 * state_count**0.5] if is_sticky else [0, 0.5], (shape[0], 1, 1))
        transitions += self_loops * np.eye(state_count) + SMOOTHING / state_count
        emissions = (
            rng.gamma(0.5, size=(sequence.outcome_count + 1, 1, state_count)) + 2 * SMOOTHING
        )
        counts = transitions[sequence.situations] * emissions[sequence.outcomes]
        initial_counts = np.ones((sequence.outcome_count + 1, state_count))
        return cls(sequence, counts.astype(np.float32), initial_counts, is_tied)

    @classmethod
    def from_states(
        cls, sequence: SymbolSequence, before: np.ndarray, after: np.ndarray
    ) -> InputOutputHMM:
        """Return the counts of a known path, with the states `before` and `after` each step."""
        state_count = int(max(before.max(), after.max())) + 1
        counts = np.zeros((len(sequence.situations), state_count, state_count), np.float32)
        np.add.at(counts, (sequence.symbols, before, after), 1)
        is_first = sequence.first_readings >= 0
        initial_counts = np.zeros((sequence.outcome_count + 1, state_count))
        np.add.at(initial_counts, (sequence.first_readings[is_first], before[is_first]), 1)
        return cls(sequence, counts, initial_counts, is_tied=False)

    @property
    def state_count(self) -> int:
        return self.counts.shape[1]

    @property
    def occupancy(self) -> np.ndarray:
        """The expected number of steps in each state."""
        return self.counts.sum(axis=(0, 2)) + MIN_PROBABILITY

    @property
    def is_exact(self) -> bool:
        return self.loss < EXACT_LOSS * len(self.sequence.symbols)

    @cached_property
    def parameter_costs(self) -> tuple[float, float]:
        """One nat for each free parameter in use, and half the length of a code for their set.

        The first alone, Akaike's criterion, would let a large, sparse table memorise the log.
        """
        transitions = _sum_groups(self.sequence.situations, self.counts)
        tables = [self.counts]
        constraint_count = int((transitions.sum(axis=2) > 0.5).sum())
        if self.is_tied:
            tables = [transitions, _sum_groups(self.sequence.outcomes, self.counts.sum(axis=1))]
            constraint_count += self.state_count
        used_count = sum(int((table > 0.5).sum()) for table in tables)
        size = sum(table.size for table in tables)
        log_choices = math.lgamma(size + 1) - math.lgamma(used_count + 1)
        log_choices -= math.lgamma(size - used_count + 1)
        return used_count - constraint_count, log_choices / 2

    @property
    def description_length(self) -> float:
        """Of the structure: the states, and the set of parameters in use."""
        change_rate = float(1 - self.counts.sum(axis=0).trace() / self.counts.sum())
        state_cost = STATE_COST * self.state_count + CHANGE_RATE_COST * change_rate
        return state_cost + self.parameter_costs[1]

    @cached_property
    def cost(self) -> float:
        """The penalised loss, which guides the search."""
        return self.loss + self.parameter_costs[0] + self.description_length

    def compute_probabilities(self) -> np.ndarray:
        """Return P(outcome, next state | situation, state) for each symbol."""
        _, _, situations, outcomes, outcome_count = self.sequence
        is_known = outcomes < outcome_count
        is_counted = is_known | (np.bincount(situations, is_known) == 0)[situations]
        counts = self.counts * is_counted[:, None, None] + MIN_PROBABILITY
        transitions = _sum_groups(situations, counts)[situations]
        totals = transitions.sum(axis=2, keepdims=True)
        transitions /= totals
        if self.is_tied:
            emissions = _sum_groups(outcomes, counts.sum(axis=1))
            table = (
                transitions * (emissions / emissions[:outcome_count].sum(axis=0))[outcomes, None]
            )
        else:
            table = counts / totals
        table[~is_known] = transitions[~is_known]
        return np.asarray(np.maximum(table, MIN_PROBABILITY))

    def compute_messages(
        self, first: int = 0, end: int | None = None
    ) -> tuple[InputOutputHMM, Messages]:
        """Run one pass of EM on the steps from `first` to `end`.

        Return the new counts, with the loss of the old ones, and the messages of those steps.
        """
        table = self.compute_probabilities()
        occupancy = self.occupancy
        stationary = occupancy / occupancy.sum()
        priors = self.initial_counts + SMOOTHING * stationary
        priors = np.vstack([priors / priors.sum(axis=1, keepdims=True), stationary])
        symbols = self.sequence.symbols[first:end]
        forward, backward = np.empty((2, len(symbols), self.state_count), np.float32)
        messages = Messages(forward, backward, np.empty(len(symbols), np.float32))
        flows = np.zeros_like(table)
        initial_counts = np.zeros(priors.shape, np.float32)
        first_readings = self.sequence.first_readings[first:end]
        _run_forward_backward(
            table,
            priors.astype(np.float32),
            symbols,
            first_readings,
            *messages,
            flows,
            initial_counts,
        )
        loss = -float(np.log(messages.likelihoods).sum(dtype=np.float64))
        hmm = InputOutputHMM(self.sequence, flows * table, initial_counts[:-1], self.is_tied, loss)
        return hmm, messages

    def run_em(self, pass_count: int = 1) -> InputOutputHMM:
        """Return the HMM after `pass_count` passes of EM on all steps."""
        hmm = self
        for _ in range(pass_count):
            hmm = hmm.compute_messages()[0]
        return hmm

    def run_stepwise_em(self, batch_count: int, rng: np.random.Generator) -> InputOutputHMM:
        """Return the HMM after an update on each of `batch_count` random batches of steps."""
        step_count = len(self.sequence.symbols)
        scale = np.float32(min(BATCH_SIZE, step_count) / self.counts.sum())
        counts = self.counts * scale
        initial_counts = self.initial_counts * scale
        smoothing = np.float32(SMOOTHING / 5 / self.state_count)
        rates = np.linspace(FIRST_LEARNING_RATE, LAST_LEARNING_RATE, batch_count, endpoint=False)
        hmm = self
        for rate in rates.tolist():
            first = int(rng.integers(max(1, step_count - BATCH_SIZE)))
            batch = hmm.compute_messages(first, first + BATCH_SIZE)[0]
            counts += rate * (batch.counts - counts)
            initial_counts = initial_counts + rate * (batch.initial_counts - initial_counts)
            hmm = InputOutputHMM(self.sequence, counts + smoothing, initial_counts, self.is_tied)
        return hmm.run_em(2)

    def split_states(self, rng: np.random.Generator) -> InputOutputHMM:
        """Return the HMM in which each state has become two that differ at random."""
        situations = self.sequence.situations
        counts = np.repeat(np.repeat(self.counts, 2, axis=1), 2, axis=2)
        noise = rng.gamma(1.0, size=(situations.max() + 1, *counts.shape[1:]))[situations]
        noise *= rng.gamma(2.0, size=(len(counts), 1, counts.shape[2]))
        counts += 2 * SMOOTHING * counts.mean(axis=2, keepdims=True)
        initial_counts = np.repeat(self.initial_counts, 2, axis=1)
        return InputOutputHMM(
            self.sequence, counts * noise.astype(np.float32), initial_counts, self.is_tied
        )

    def merge_states(self, kept: int, dropped: int) -> InputOutputHMM:
        """Return the HMM in which state `dropped` is merged into state `kept`."""
        projection = np.eye(self.state_count, dtype=np.float32)
        projection[dropped] = projection[kept]
        projection = np.delete(projection, dropped, axis=1)
        counts = projection.T @ self.counts @ projection
        return InputOutputHMM(self.sequence, counts, self.initial_counts @ projection, self.is_tied)

    def smooth_transitions(self, share: float) -> InputOutputHMM:
        """Return the HMM in which `share` of each count is spread over all next states."""
        spread = self.counts.mean(axis=2, keepdims=True)
        return replace(self, counts=(1 - share) * self.counts + share * spread)

    def transfer_counts(self, sequence: SymbolSequence) -> InputOutputHMM:
        """Return the HMM on `sequence`, which has the same steps in other situations."""
        overlaps = np.zeros((len(sequence.situations), len(self.counts)), np.float32)
        np.add.at(overlaps, (sequence.symbols, self.sequence.symbols), 1)
        counts = np.tensordot(overlaps / overlaps.sum(axis=0), self.counts, 1)
        return replace(self, sequence=sequence, counts=counts)


def select_cheapest(*hmms: InputOutputHMM) -> InputOutputHMM:
    """Return the first of `hmms` with the lowest cost."""
    return min(hmms, key=lambda hmm: hmm.cost)


def _sum_groups(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the sum of the rows of `values` for each label in `groups`."""
    members = (groups == np.arange(groups.max() + 1)[:, None]).astype(np.float32)
    return (members @ values.reshape(len(groups), -1)).reshape(-1, *values.shape[1:])


@float_kernel
def _run_forward_backward(
    table: np.ndarray,
    priors: np.ndarray,
    symbols: np.ndarray,
    first_readings: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    likelihoods: np.ndarray,
    flows: np.ndarray,
    initial_counts: np.ndarray,
) -> None:
    """Fill the messages, `initial_counts` and `flows`. The expected counts are `flows * table`."""
    state_count = table.shape[1]
    later = np.empty(state_count, np.float32)
    earlier = np.empty(state_count, np.float32)
    scale = np.float32(1)
    for step in range(len(symbols)):
        is_first = step == 0 or first_readings[step] >= 0
        symbol = symbols[step]
        for state in range(state_count):
            prior = priors[first_readings[step], state] if is_first else later[state] * scale
            forward[step, state] = prior
            later[state] = 0
        for state in range(state_count):
            belief = forward[step, state]
            if belief > MIN_BELIEF:
                for next_state in range(state_count):
                    later[next_state] += belief * table[symbol, state, next_state]
        likelihood = np.float32(0)
        for state in range(state_count):
            likelihood += later[state]
        likelihoods[step] = likelihood
        scale = np.float32(1) / likelihood
    for step in range(len(symbols) - 1, -1, -1):
        is_last = step == len(symbols) - 1 or first_readings[step + 1] >= 0
        symbol = symbols[step]
        scale = np.float32(1) / likelihoods[step]
        for state in range(state_count):
            later[state] = scale if is_last else earlier[state] * scale
            backward[step, state] = later[state]
        for state in range(state_count):
            belief = forward[step, state]
            total = np.float32(0)
            if belief > MIN_BELIEF:
                for next_state in range(state_count):
                    total += table[symbol, state, next_state] * later[next_state]
                    flows[symbol, state, next_state] += belief * later[next_state]
            earlier[state] = total
        if first_readings[step] >= 0:
            for state in range(state_count):
                initial_counts[first_readings[step], state] += forward[step, state] * earlier[state]
