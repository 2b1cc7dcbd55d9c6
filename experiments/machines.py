"""Deterministic machines with hidden states, as worlds."""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from clasm.worlds.hidden import HiddenWorld
from clasm.worlds.pomdp import Pomdp


def machine(successors: np.ndarray, outputs: np.ndarray) -> HiddenWorld:
    """Both tables are actions x states: where each step leads, and what it shows."""
    actions, states = successors.shape
    seen = np.eye(outputs.max() + 1)[outputs][:, :, None]
    names = (tuple(map(str, range(count))) for count in (states, actions, seen.shape[-1]))
    emissions = np.repeat(seen, states, axis=2)
    return HiddenWorld(Pomdp(*names, np.eye(states)[0], np.eye(states)[successors], emissions))


def random_machine(seed: int) -> HiddenWorld:
    """Strongly connected. By turns: outputs on states, outputs on steps, and permuting actions."""
    rng = np.random.default_rng(seed)
    states, actions, outputs = rng.integers(4, 9), rng.integers(2, 5), rng.integers(2, 4)
    while True:
        successors = rng.integers(states, size=(actions, states))
        if seed % 3 == 2:
            successors = np.array([rng.permutation(states) for _ in range(actions)])
        shown = rng.integers(outputs, size=(actions, states))
        shown = shown if seed % 3 == 1 else shown[0][successors]
        links = np.eye(states)[successors].sum(axis=0)
        if connected_components(links, connection="strong")[0] == 1 and np.ptp(shown):
            return machine(successors, shown)


def named_machines() -> dict[str, HiddenWorld]:
    s = np.arange(8)
    wraps, stays = (s + 1) % 8, np.zeros(8, int)
    return {
        "counter": machine(np.array([wraps, s]), np.array([s == 7, stays])),
        "counter with a probe": machine(np.array([wraps, s]), np.array([stays, s == 0])),
        "cycle": machine(np.array([wraps, (s - 1) % 8]), np.array([s == 7, s == 1], int)),
        "three switches": machine(
            np.array([s ^ 1, s ^ 2, s ^ 4, s]), np.array([stays, stays, stays, s == 7])
        ),
        "delay line": machine(np.array([2 * s % 8, 2 * s % 8 + 1]), np.array([s >> 2, s >> 2])),
        "switch and ring": machine(
            np.array([s ^ 4, s & 4 | (s + 1) % 4]), np.array([stays, (s % 4 == 3) * (1 + s // 4)])
        ),
    }


def misread(world: HiddenWorld, share: float) -> HiddenWorld:
    """The same machine, with this share of its outputs swapped for others."""
    true = world.tables.emissions
    emissions = (1 - share) * true + share * (1 - true) / (true.shape[-1] - 1)
    return HiddenWorld(replace(world.tables, emissions=emissions))


def corner_maze(side: int = 4) -> HiddenWorld:
    """Only the goal in one corner looks different, and any move from it leads to a random cell."""
    cells = np.arange(side * side)
    row, column = np.divmod(cells, side)
    moves = [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)]
    successors = np.ravel_multi_index(np.swapaxes(moves, 0, 1), (side, side), mode="clip")
    tables = machine(successors, (successors == cells[-1]).astype(int)).tables
    elsewhere = (cells < cells[-1]) / cells[-1]
    tables.transitions[:, -1], tables.emissions[:, -1] = elsewhere, (1, 0)
    return HiddenWorld(replace(tables, start=elsewhere))
