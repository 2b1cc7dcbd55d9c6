"""Training a map until what would be harvested from it stops changing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clasm.run.maps import Stability
from clasm.som.trainers import Trainer

# An epoch repeats a short log, and samples a long one: a node remembers only its last few dozen.
FEWEST_ROWS, MOST_ROWS = 10, 120  # for each node
PATIENCE = 4  # epochs without a clear fall in the drift, after which a map will not settle


@dataclass(frozen=True)
class Schedule:
    """Each epoch's rate and sigma are a third of the last one's, down to a floor.

    They never reach zero, since a frozen map would look stable whatever it had learned.
    """

    rate: float = 0.5
    sigma: float = 0.3  # as a share of the map's side
    least_rate: float = 0.1
    least_sigma: float = 0.4  # in nodes
    most_drift: float = 0.05
    most_error_change: float = 0.05
    most_epochs: int = 30

    def at(self, epoch: int, side: int) -> tuple[float, float]:
        """The rate and sigma that an epoch starts with."""
        fall = 3**epoch
        return max(self.rate / fall, self.least_rate), max(
            self.sigma * side / fall, self.least_sigma
        )


def train_until_stable(
    trainer: Trainer,
    presentations: np.ndarray,
    epoch_size: int,
    harvest: Callable[[np.ndarray], np.ndarray],
    schedule: Schedule,
    rng: np.random.Generator,
) -> Stability:
    """Train until the signs (+1, -1 or 0) that `harvest` reads from the weights stop changing.

    `presentations` lists each row of `trainer` as often as it occurred. An epoch draws
    `epoch_size` of them, within the bounds for the map's size.
    """
    weights = trainer.weights()
    side, signs = len(weights), harvest(weights)
    repeats = -(-FEWEST_ROWS * side**2 // len(presentations))
    pool = np.tile(presentations, repeats)
    epoch_size = min(max(epoch_size * repeats, FEWEST_ROWS * side**2), MOST_ROWS * side**2)
    errors: list[float] = []
    drifts: list[float] = []
    for epoch in range(schedule.most_epochs):
        order = rng.choice(pool, epoch_size, replace=False)
        errors.append(trainer.train(order, *schedule.at(epoch, side)))
        earlier, signs = signs, harvest(trainer.weights())
        changed, read = int((signs != earlier).sum()), int(np.count_nonzero(signs | earlier))
        drifts.append(changed / max(1, read))
        # Errors are distances between rows of 0s and 1s; changes far below 1 mean nothing.
        steady = epoch and abs(errors[-1] - errors[-2]) <= schedule.most_error_change * max(
            errors[-2], 1.0
        )
        if steady and drifts[-1] <= schedule.most_drift:
            return Stability(True, tuple(errors), tuple(drifts))
        if min(drifts[-PATIENCE:]) > 0.9 * min(drifts[:-PATIENCE], default=np.inf):
            break
    return Stability(False, tuple(errors), tuple(drifts))
