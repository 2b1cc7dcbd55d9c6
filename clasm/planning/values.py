"""Value iteration."""

from typing import NamedTuple

import numpy as np

from clasm.base.compiled import lean_kernel

DISCOUNT = 0.99  # for each step, so that about a hundred steps ahead count
TOLERANCE = 1e-5  # of the largest payoff: a sweep that changes less is the last
ROUGHLY = 1e-3  # the same for prospects, which only have to point the way
MOST_SWEEPS = 3000  # three times what TOLERANCE takes at DISCOUNT


class Edges(NamedTuple):
    """Where each pair of a node and a move may lead. The chance that is missing is an end."""

    spans: np.ndarray  # for each pair, its first edge and the one after its last
    targets: np.ndarray
    chances: np.ndarray


class Sweep(NamedTuple):
    payoffs: np.ndarray  # node x move
    floors: np.ndarray  # for each node: what it is worth to stop there
    discount: float
    tolerance: float


def solve(
    edges: Edges, payoffs: np.ndarray, values: np.ndarray, discount: float = DISCOUNT
) -> np.ndarray:
    """Improve the nodes' `values` in place. Returns what each move is worth, as node x move."""
    worths, tolerance = np.empty_like(payoffs), TOLERANCE * np.abs(payoffs).max()
    _sweep(
        edges, Sweep(payoffs, np.full(len(values), -np.inf), discount, tolerance), values, worths
    )
    return worths


def prospects(edges: Edges, prizes: np.ndarray) -> np.ndarray:
    """What each move is worth, where some moves have a prize and only one prize can be won."""
    worths, best = np.empty_like(prizes), prizes.max(axis=1)
    _sweep(edges, Sweep(np.zeros_like(prizes), best, DISCOUNT, ROUGHLY), best.copy(), worths)
    return np.maximum(worths, prizes)


@lean_kernel
def _sweep(edges: Edges, sweep: Sweep, values: np.ndarray, worths: np.ndarray) -> None:
    payoffs, floors, discount, tolerance = sweep
    (spans, targets, chances), (nodes, moves) = edges, payoffs.shape
    for _ in range(MOST_SWEEPS):
        change = 0.0
        for node in range(nodes - 1, -1, -1):  # the farthest first, so that value flows back
            best = floors[node]
            for move in range(moves):
                onward, stays = 0.0, 0.0
                for edge in range(spans[node * moves + move, 0], spans[node * moves + move, 1]):
                    if targets[edge] == node:
                        stays += discount * chances[edge]
                    else:
                        onward += chances[edge] * values[targets[edge]]
                worth = payoffs[node, move] + discount * onward
                worths[node, move] = worth + stays * values[node]
                best = max(best, worth / (1 - stays))  # as if repeated until it leads elsewhere
            change, values[node] = max(change, abs(best - values[node])), best
        if change <= tolerance:
            break
