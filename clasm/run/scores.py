"""How well a model predicted, and what its synthetic items did."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Score:
    """Errors for each scored step. An outcome that is Unknown counts as neither right nor wrong."""

    steps: int
    worst_sensors: dict[str, list[float]]  # the share of steps wrong, and the same for no change
    wrong_items: float
    wrong_steps: float  # the share of steps with any wrong item
    log_loss: float  # nats a step, summed over sensors
    no_change_wrong_items: float
    no_change_wrong_steps: float
    unscored_steps: int = 0  # among `steps`, those after which nothing is known
    # For each number, the root mean square error, and the same for no change.
    numbers: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Outing:
    """The steps that one level gathered in a live world, and how far its schemas lead."""

    steps: int
    composites: int  # the composite actions that were carried out to their goals
    reach: list[str]  # the conditions that a reliable plan brings about, from the first state


@dataclass(frozen=True)
class Insight:
    """What the synthetic items did on some steps."""

    # Wrong items a step that each item prevents. The items of a group share one figure.
    removes: dict[str, float]
    # The most useful items' values before each of the first steps: 0 to 1, with 0.5 for Unknown.
    values: dict[str, list[float]]
    truth: list[str]  # the world's hidden state before those steps, if it reports one
