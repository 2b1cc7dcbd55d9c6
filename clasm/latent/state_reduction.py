"""Merging the states of an HMM while that lowers its cost."""

import numpy as np

from clasm.latent.constants import BATCH_SIZE, LAG_COUNT, MERGE_CANDIDATE_COUNT, MERGE_SLACK
from clasm.latent.hmm import InputOutputHMM


def reduce_states(hmm: InputOutputHMM, rng: np.random.Generator) -> InputOutputHMM:
    """Return `hmm` after merging one pair of states at a time."""
    while hmm.state_count > 1:
        for pair in _find_similar_pairs(hmm, MERGE_CANDIDATE_COUNT, rng):
            merged = hmm.merge_states(*pair).run_em()
            if merged.cost < hmm.cost + MERGE_SLACK:
                merged = merged.run_em(2)
                if merged.cost < hmm.cost:
                    hmm = merged
                    break
        else:
            break
    return hmm


def reduce_many_states(hmm: InputOutputHMM, rng: np.random.Generator) -> InputOutputHMM:
    """Return `hmm` after merging many pairs at once first, since each try costs passes of EM."""
    pair_count = hmm.state_count // 4
    while pair_count > 1:
        seen_states = set[int]()
        disjoint_pairs = []
        for pair in _find_similar_pairs(hmm, pair_count, rng):
            if seen_states.isdisjoint(pair):
                disjoint_pairs.append(pair)
            seen_states.update(pair)
        merged = hmm
        for kept, dropped in sorted(disjoint_pairs, key=lambda pair: -pair[1]):
            merged = merged.merge_states(kept, dropped)
        merged = merged.run_em(2)
        if merged.cost < hmm.cost:
            hmm = merged
        else:
            pair_count //= 2
    return reduce_states(hmm, rng)


def _find_similar_pairs(
    hmm: InputOutputHMM, pair_count: int, rng: np.random.Generator
) -> list[tuple[int, int]]:
    """Return the `pair_count` pairs of states that differ least on random windows of the log.

    The distance is Hellinger's between the likelihoods of the windows, with Ward's weights.
    """
    table = hmm.compute_probabilities()
    symbols = hmm.sequence.symbols
    firsts = rng.integers(len(symbols), size=BATCH_SIZE // 5)
    likelihoods = np.ones((len(firsts), hmm.state_count, 1), np.float32)
    for offset in range(LAG_COUNT + 2, -1, -1):
        likelihoods = table[symbols[(firsts + offset) % len(symbols)]] @ likelihoods
        likelihoods /= likelihoods.sum(axis=1, keepdims=True)
    roots = np.sqrt(likelihoods[..., 0])
    occupancy = hmm.occupancy
    kept, dropped = np.triu_indices(hmm.state_count, 1)
    weights = occupancy[kept] * occupancy[dropped] / (occupancy[kept] + occupancy[dropped])
    distances = weights * ((roots[:, kept] - roots[:, dropped]) ** 2).sum(axis=0)
    return [(int(kept[index]), int(dropped[index])) for index in np.argsort(distances)[:pair_count]]
