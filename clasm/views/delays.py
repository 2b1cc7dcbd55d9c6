"""What a group of graded items means, where that is an effect that comes late."""

from collections.abc import Iterator, Sequence

import numpy as np

from clasm.core.synthetic import GradedItem
from clasm.core.terms import conjunction

CLEAR = 0.5  # how much likelier an action must make an outcome, to be said to bring it


def delays(group: Sequence[GradedItem]) -> Iterator[str]:
    """Sentences such as "parcel follows order after 5 steps", worked out from the setters.

    The actions in between are taken to come as often as they did in the log.
    """
    setters = [setter for item in group for setter in item.setters]
    states = {item.name: place for place, item in enumerate(group)}
    actions = list(dict.fromkeys(setter.action for setter in setters))
    outcomes = list(dict.fromkeys(c for s in setters for c in s.result[:-1] if c.on))
    moves = np.zeros((len(actions), len(group), len(group)))
    shows = np.zeros((len(group), len(outcomes)))
    for setter in setters:
        was, now = (states[side[-1].item] for side in (setter.context, setter.result))
        moves[actions.index(setter.action), was, now] += setter.successes
        shows[was] += [setter.successes * (outcome in setter.result) for outcome in outcomes]
    visits = np.maximum(1, moves.sum(axis=(0, 2)))[:, None]
    step, shows = moves.sum(axis=0) / visits, shows / visits
    for action, reached in zip(actions, moves.sum(axis=1), strict=True):
        # Where the group stands after this action, and after any other.
        beliefs = np.array([reached, moves.sum(axis=(0, 1)) - reached])
        if not beliefs.sum(axis=1).all():
            continue
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        odds = np.array(
            [beliefs @ np.linalg.matrix_power(step, n) @ shows for n in range(len(group))]
        )
        for outcome, (own, others) in zip(outcomes, odds.T, strict=True):
            if (own - others).max() > CLEAR:
                wait = int((own - others).argmax())
                yield (
                    f"{conjunction([outcome])} follows {action} after {wait + 2} steps "
                    f"({own[wait]:.0%} of the time; {others[wait]:.0%} after other actions)"
                )
