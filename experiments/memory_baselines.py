"""Baselines for hidden state. Each gives the odds of the next observation in fresh steps."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from clasm.data.experience import Experience
from clasm.latent.hmm import InputOutputHMM, SymbolSequence
from clasm.worlds.pomdp import Pomdp


class Walk(NamedTuple):
    """One episode: step t sees `seen[t]`, takes `actions[t]`, and then sees `seen[t + 1]`."""

    seen: np.ndarray
    actions: np.ndarray
    outcomes: int

    @classmethod
    def of(cls, experience: Experience, tables: Pomdp) -> Walk:
        column = experience.column("obs")
        codes = np.array([tables.observations.index(text) for text in column.texts()])[column.codes]
        return cls(np.append(codes[0, 0], codes[1]), experience.actions, len(tables.observations))

    def symbols(self) -> np.ndarray:
        return self.actions * self.outcomes + self.seen[1:]


def exact_belief(tables: Pomdp, fresh: Walk) -> np.ndarray:
    joint = tables.transitions[..., None] * tables.emissions
    return filtered(np.moveaxis(joint, -1, 1), tables.start, fresh)


def filtered(joint: np.ndarray, belief: np.ndarray, fresh: Walk) -> np.ndarray:
    """`joint` is action x observation x state x next state."""
    shows, odds = joint.sum(axis=3), np.empty((len(fresh.actions), fresh.outcomes))
    for step, (action, seen) in enumerate(zip(fresh.actions, fresh.seen[1:], strict=True)):
        odds[step] = shows[action] @ belief
        belief = belief @ joint[action, seen] / odds[step, seen]
    return odds


def plain_em(seen: Walk, fresh: Walk, states: int, rounds: int = 100) -> np.ndarray:
    """A hidden Markov model with inputs, by Baum-Welch from one random start."""
    shape = seen.actions.max() + 1, seen.outcomes
    first_readings = np.append(seen.seen[0], np.full(len(seen.actions) - 1, -1))
    situations, outcomes = np.indices(shape).reshape(2, -1)
    sequence = SymbolSequence(seen.symbols(), first_readings, situations, outcomes, seen.outcomes)
    hmm = InputOutputHMM.draw_random(sequence, states, np.random.default_rng(states), is_tied=True)
    joint = hmm.run_em(rounds).compute_probabilities().reshape(*shape, states, states).astype(float)
    return filtered(joint, np.full(states, 1 / states), fresh)


def no_change(fresh: Walk) -> np.ndarray:
    return np.eye(fresh.outcomes)[fresh.seen[:-1]]


def last_steps(seen: Walk, fresh: Walk, k: int) -> np.ndarray:
    """A table over the last k observations and actions, backing off to shorter ones."""

    def suffixes(walk: Walk) -> list[list[tuple]]:
        pairs = list(zip(walk.seen.tolist(), walk.actions.tolist(), strict=False))
        return [[tuple(pairs[max(0, t - n) : t + 1]) for n in range(k)] for t in range(len(pairs))]

    counts = defaultdict(lambda: np.zeros(seen.outcomes))
    for keys, outcome in zip(suffixes(seen), seen.seen[1:], strict=True):
        for key in keys:
            counts[key][outcome] += 1
    odds = np.full((len(fresh.actions), fresh.outcomes), 1 / fresh.outcomes)
    for step, keys in enumerate(suffixes(fresh)):
        for key in filter(counts.__contains__, keys):
            odds[step] = (counts[key] + 2 * odds[step]) / (counts[key].sum() + 2)
    return odds


def spectral(seen: Walk, fresh: Walk, rank: int, most_words: int = 300) -> np.ndarray:
    """A transformed predictive state representation, from the SVD of a Hankel matrix.

    Histories and tests are the most frequent words of up to four steps.
    """
    symbols, actions = seen.symbols(), seen.actions.max() + 1
    count, length = actions * seen.outcomes, 4
    words = np.lib.stride_tricks.sliding_window_view(symbols + 1, length)
    prefixes = (words * (count + 1) ** np.arange(length)).cumsum(axis=1)
    suffixes = (words[:, ::-1] * (count + 1) ** np.arange(length)).cumsum(axis=1)

    def features(ids: np.ndarray) -> np.ndarray:
        known, counts = np.unique(ids, return_counts=True)
        kept = np.argsort(-counts)[:most_words]
        present = (ids[:, :, None] == known[kept]).any(axis=1)
        return (present / np.sqrt(counts[kept])).astype(np.float32)

    past, future = features(suffixes)[: -length - 1], features(prefixes)
    now, later, between = future[length:-1], future[length + 1 :], symbols[length:-length]
    left, sizes, right = np.linalg.svd(now.T @ past, full_matrices=False)
    rank = min(rank, int((sizes > 1e-5).sum()))
    back, later = past @ right[:rank].T / sizes[:rank], later @ left[:, :rank]
    operators = np.array([later[between == s].T @ back[between == s] for s in range(count)])
    reads = np.array([back[between == s].sum(axis=0) for s in range(count)]).reshape(
        actions, -1, rank
    )
    state = usual = (now @ left[:, :rank]).mean(axis=0)
    odds = np.empty((len(fresh.actions), fresh.outcomes))
    for step, symbol in enumerate(fresh.symbols()):
        raw = np.maximum(reads[symbol // fresh.outcomes] @ state, 1e-9)
        odds[step] = raw / raw.sum()
        state = operators[symbol] @ state
        mass = (reads @ state).sum()
        state = state / mass if abs(mass) > 1e-12 else usual
    return odds


def alergia(seen: Walk, fresh: Walk, setting: tuple[float, int]) -> np.ndarray:
    """AALpy's IOAlergia. It needs many short traces, so the walk is cut into pieces.

    To predict, it restarts from the first state whenever the automaton has no way on.
    """
    from aalpy.learning_algs import run_Alergia

    eps, piece = setting
    steps = list(zip(seen.actions.tolist(), seen.seen[1:].tolist(), strict=True))
    traces = [["start", *steps[at : at + piece]] for at in range(0, len(steps), piece)]
    automaton = run_Alergia(traces, automaton_type="mdp", eps=eps)
    state, odds = automaton.initial_state, np.full((len(fresh.actions), fresh.outcomes), 1e-9)
    for step, (action, outcome) in enumerate(zip(fresh.actions, fresh.seen[1:], strict=True)):
        ways = state.transitions.get(action) or automaton.initial_state.transitions[action]
        for reached, chance in ways:
            odds[step, reached.output] += chance
        ways = [*ways, *automaton.initial_state.transitions[action]]
        state = next((s for s, _ in ways if s.output == outcome), automaton.initial_state)
    return odds / odds.sum(axis=1, keepdims=True)
