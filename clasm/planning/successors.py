"""Every outcome of every move, for many states at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clasm.base.compiled import lean_kernel
from clasm.core.dice import Cup, Focus, State, cup_for
from clasm.core.rules import Dynamics
from clasm.core.transition import Transition
from clasm.planning.search import CROWD, Pool, advance, carry

THROWS = 256.0  # of the dice in one step; sensors past this take their likeliest value
POOL_BYTES = 2**21  # of items: small enough to stay in the processor's cache


class Outcomes(NamedTuple):
    states: State  # with a row for each
    pairs: np.ndarray  # state * moves + move
    chances: np.ndarray


def rows_of(states: State, rows: np.ndarray | slice | int | None) -> State:
    """Some rows of many states; or with None, one state as a row."""
    return State(*(part[rows] for part in states))


def hashes(count: int, seed: int) -> np.ndarray:
    """Numbers to hash a row of whole numbers by, with a product."""
    return np.random.default_rng(seed).integers(2**62, size=count)


class Successors:
    """A move is an action with one of the `settings`. Only `relevant` items get dice."""

    def __init__(self, transition: Transition, settings: np.ndarray, relevant: np.ndarray) -> None:
        self.dynamics, self.settings = transition.dynamics, settings
        self.moves = len(transition.vocabulary.primitive_actions) * len(settings)
        items, graded, numbers = len(relevant), self.dynamics.groups.items, settings.shape[1]
        rows, watched = max(4 * CROWD, POOL_BYTES // max(64, items)), hashes(items, 0) * relevant
        watched[graded] = 0
        self._focus, self._cup = Focus(relevant, 0.5, True, THROWS), cup_for(self.dynamics, items)
        self._pairs = np.empty(rows, np.int64)
        self._pool = Pool(
            np.empty((rows, items), np.int8),
            np.empty((rows, len(graded))),
            np.empty((rows, numbers)),
            np.empty(rows),
            np.empty(rows, np.int64),
            watched,
            np.zeros(numbers),
        )

    def of(self, states: State) -> Iterator[Outcomes]:
        """In the order of their pairs. Each part is overwritten by the next."""
        pool, pair, pairs = self._pool, 0, len(states.items) * self.moves
        rows = State(pool.items, pool.beliefs, pool.numbers)
        while pair < pairs:
            first, move = divmod(pair, self.moves)
            count = min(len(states.items) - first, len(self._pairs) // 4)
            for part, own in zip(rows, states, strict=True):
                part[:count] = own[first : first + count]
            pool.weights[:count] = 1
            work = Work(self.settings, self._pairs, move, count)
            reached, end = _expand(self.dynamics, work, self._focus, pool, self._cup)
            found = slice(count, end)
            own, weights = self._pairs[found], pool.weights[found]
            chances = weights / np.bincount(own, weights)[own]  # the least likely were dropped
            yield Outcomes(rows_of(rows, found), own + first * self.moves, chances)
            pair = first * self.moves + reached


class Work(NamedTuple):
    settings: np.ndarray
    pairs: np.ndarray  # for each row that is found
    first_pair: int
    states: int  # the pool's first rows


@lean_kernel
def _expand(dynamics: Dynamics, work: Work, focus: Focus, pool: Pool, cup: Cup) -> tuple[int, int]:
    """Until the pool is full. Returns the next pair, and the end of the rows."""
    settings, pairs, pair, end = work
    moves = (len(dynamics.rules.firsts) - 1) * len(settings)
    while pair < work.states * moves and end + CROWD < len(pairs):
        row, move = divmod(pair, moves)
        action, setting = divmod(move, len(settings))
        carry(settings[setting], cup)
        first, end = end, advance(dynamics, (row, row + 1, end), action, focus, pool, cup)
        for at in range(first, end):
            pairs[at] = pair
        pair += 1
    return pair, end
