"""Large HMMs in which each state emits one outcome, as in clone-structured cognitive graphs.

The states of an outcome are its clones. Only the clones of the last reading can be true, so a pass
of EM costs far less than the square of the number of states.
"""

from collections.abc import Callable

import numpy as np

from clasm.latent.budget import Budget
from clasm.latent.code_lengths import find_distinct_rows, renumber_rows
from clasm.latent.constants import (
    CLONE_PROGRESS,
    MAX_STEP_COUNT,
    MAX_TABLE_SIZE,
    MIN_STATE_VISITS,
    STATE_COUNTS,
)
from clasm.latent.hmm import InputOutputHMM, SymbolSequence, select_cheapest
from clasm.latent.state_reduction import reduce_many_states


def grow_clones(
    small: InputOutputHMM, budget: Budget, rng: np.random.Generator, map_function: Callable
) -> InputOutputHMM:
    """Return `small`, or if it ran out of states, a cheaper HMM from doubling the clones."""
    if small.is_exact or 2 * small.state_count <= STATE_COUNTS[-1]:
        return small
    sequence = small.sequence
    # With the last reading in the situation, a state need only say which clone it is.
    last_outcomes = np.roll(sequence.outcomes[sequence.symbols], 1)
    readings = np.where(sequence.first_readings >= 0, sequence.first_readings, last_outcomes)
    pairs, symbols = find_distinct_rows([sequence.symbols, readings])
    situations = renumber_rows([sequence.situations[pairs[:, 0]], pairs[:, 1]])
    clone_sequence = sequence._replace(
        symbols=symbols, situations=situations, outcomes=sequence.outcomes[pairs[:, 0]]
    )
    best = None
    clone_count = STATE_COUNTS[-1]
    max_table_size = budget.scale_limit(MAX_TABLE_SIZE)
    while len(sequence.situations) * (clone_count * sequence.outcome_count) ** 2 <= max_table_size:
        initial_hmms = [
            InputOutputHMM.draw_random(clone_sequence, clone_count, rng) for _ in range(2)
        ]
        if best:
            initial_hmms.append(best.split_states(rng))
        trained = map_function(_train_clones, initial_hmms, rng.spawn(len(initial_hmms)))
        candidate = min(trained, key=lambda hmm: hmm.loss)
        if candidate.loss > CLONE_PROGRESS * (best or small).loss:
            break
        best = candidate
        clone_count *= 2
        if best.is_exact:
            break
        if len(symbols) < CLONE_PROGRESS * MIN_STATE_VISITS * clone_count * (situations.max() + 1):
            if len(symbols) == budget.scale_limit(MAX_STEP_COUNT):
                budget.omissions.append("the earlier steps unused")
            break
    else:
        budget.omissions.append(f"HMMs of {clone_count * sequence.outcome_count:,} states untried")
    # Reducing so many states takes long, and their parameters alone can save half of the loss.
    if not best or best.loss > small.loss / 2:
        return small
    return select_cheapest(small, reduce_many_states(_expand_clones(best, pairs, sequence), rng))


def _train_clones(hmm: InputOutputHMM, rng: np.random.Generator) -> InputOutputHMM:
    """Return `hmm` after stepwise EM on a number of batches that grows with its states."""
    return hmm.run_stepwise_em(16 * hmm.state_count, rng)


def _expand_clones(
    hmm: InputOutputHMM, pairs: np.ndarray, sequence: SymbolSequence
) -> InputOutputHMM:
    """Return the HMM on `sequence` with a state for each clone of `hmm` that is in use.

    `pairs` holds, for each symbol of `hmm`, the symbol of `sequence` and the reading before it.
    """
    shape = (sequence.outcome_count + 1, hmm.state_count)
    blocks = np.zeros((len(sequence.situations), *shape, *shape), np.float32)
    blocks[pairs[:, 0], pairs[:, 1], :, sequence.outcomes[pairs[:, 0]]] = hmm.counts
    counts = blocks.reshape(len(blocks), shape[0] * shape[1], -1)
    used = np.flatnonzero(counts.sum(axis=(0, 2)) > 0.5)
    initial_counts = (np.eye(shape[0])[..., None] * hmm.initial_counts).reshape(shape[0], -1)
    return InputOutputHMM(
        sequence, counts[:, used][..., used], initial_counts[:, used], True
    ).run_em(2)
