"""The transition, worked out around a few starts, so that a page can step through it."""

from collections.abc import Mapping
from heapq import heappop, heappush

import numpy as np

from clasm.core.dice import State
from clasm.core.transition import Transition
from clasm.data.sensors import ON
from clasm.model.readings import Reader
from clasm.planning.simulation import Move
from clasm.run.examples import Turn, WhatIf

MOST_TURNS = 900  # pairs of a state and an action
MOST_WORK = 1_500_000  # turns times items and schemas: a large model gets fewer turns
MOST_OUTCOMES = 3
UNLIKELY = 0.05
DECIMALS = 3  # beliefs that agree so far are one


def what_if(transition: Transition, starts: Mapping[int, State]) -> WhatIf:
    """`starts` go by the numbers of their steps.

    A state that is the first to have some item On comes before the rest, which go by distance.
    So the graph is whole near the starts, and also has a way to most things that can be reached.
    """
    moves, vocabulary = _moves(transition), transition.vocabulary
    size = len(vocabulary.items) + len(transition.schemas) // len(moves)
    room = max(1, min(MOST_TURNS, MOST_WORK // size) // len(moves))
    states, places = list[State](), dict[bytes, int]()
    waiting, seen = list[tuple[int, int, int]](), np.zeros(len(vocabulary.items), bool)

    lasting, brought = Reader(vocabulary), Reader(vocabulary, outcomes=True)

    def place(state: State, distance: int) -> int:
        ended, rest = transition.has_ended(state), transition.at_rest(state)
        parts = rest.items, rest.belief.round(DECIMALS), rest.numbers, np.bool_(ended)
        if (key := b"".join(part.tobytes() for part in parts)) not in places:
            places[key], on = len(states), rest.items == ON
            if not ended:
                usual = distance > 1 and not (on & ~seen).any()
                heappush(waiting, (usual, distance, len(states)))
            states.append(rest)
            seen[on] = True
        return places[key]

    def turn(state: State, move: Move, distance: int) -> Turn:
        state = transition.carrying(state, move.amounts)
        first, *others = transition.outcomes(state, move.action, MOST_OUTCOMES)
        likely = [first, *(outcome for outcome in others if outcome.probability >= UNLIKELY)]
        outcomes = [
            (place(after, distance + 1), float(chance), brought(after.items, after.numbers))
            for after, chance in likely
        ]
        return Turn(outcomes, list(transition.reasons(state, move.action)))

    numbered: dict[int, int] = {}
    for number, state in list(starts.items())[:room]:
        numbered.setdefault(place(state, 0), number)
    turns: dict[int, list[Turn]] = {}
    while waiting and len(turns) < room:
        _, distance, at = heappop(waiting)
        turns[at] = [turn(states[at], move, distance) for move in moves]
    said = [lasting(state.items, state.numbers) for state in states]
    return WhatIf(numbered, [move.name for move in moves], said, turns)


def _moves(transition: Transition) -> list[Move]:
    """Where an action is numbers, their least, middle and greatest values."""
    vocabulary = transition.vocabulary
    spans = [s.scale[:2] for s in vocabulary.numbers.values() if s.role == "amount" and s.scale]
    if not spans:
        return [Move(name, at) for at, name in enumerate(vocabulary.primitive_actions)]
    lows, highs = np.transpose(spans)
    rows = np.array([lows, (lows + highs) / 2, highs])
    settings = ([f"{a:.3g}" for a in row] for row in rows)
    return [Move(",".join(own), 0, tuple(map(float, own))) for own in settings]
