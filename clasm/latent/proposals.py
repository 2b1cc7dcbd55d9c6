"""The protocol of every proposer, and the one test that accepts their proposals."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from clasm.induction.criterion import is_significant
from clasm.latent.code_lengths import compute_held_out_loss, renumber_rows
from clasm.latent.constants import BLOCK_COUNT
from clasm.latent.present import refine_classes
from clasm.latent.targets import PredictionTarget
from clasm.model.model import Model


@dataclass(frozen=True, eq=False)
class Proposal(ABC):
    """Synthetic items that claim to predict `outcomes`, a function of `target`, in `steps`."""

    target: PredictionTarget
    steps: np.ndarray
    outcomes: np.ndarray
    description_length: float

    @abstractmethod
    def compute_loss(self, classes: np.ndarray, blocks: np.ndarray) -> float:
        """Return the log-loss with the items, each of `blocks` predicted from the others.

        `classes` holds what is known of each step without the items.
        """

    @abstractmethod
    def add_items(self, model: Model) -> Model:
        """Return `model` with the items."""

    @cached_property
    def gain(self) -> float:
        """The held-out log-loss that the items save over the best predictor without them.

        That predictor knows the schemas' forecasts, and whatever else of the present helps.
        """
        if len(self.steps) < 2:
            return 0.0
        target = self.target
        blocks = np.arange(len(self.steps)) * BLOCK_COUNT // len(self.steps)
        classes = target.residuals.classify_predictions(target.sensors, self.steps)
        classes = refine_classes(target.residuals, self.steps, classes, self.outcomes)
        # Coarser classes may generalise better, and the items deserve no credit for that.
        situations = target.situation_indices[self.steps]
        readings = target.outcome_indices[0, self.steps]
        baselines = (classes, situations, renumber_rows([situations, readings]))
        baseline_loss = min(compute_held_out_loss(one, self.outcomes, blocks) for one in baselines)
        return baseline_loss - self.compute_loss(classes, blocks)

    @property
    def is_accepted(self) -> bool:
        """The acceptance test."""
        return is_significant(self.gain, self.description_length)

    @property
    def net_gain(self) -> float:
        """The gain less the description length, by which rival proposals are ranked."""
        return self.gain - self.description_length


@dataclass(frozen=True, eq=False)
class ConditionProposal(Proposal):
    """An item for the contexts of schemas, which has `item_values` before `steps`."""

    item_values: np.ndarray

    def compute_loss(self, classes: np.ndarray, blocks: np.ndarray) -> float:
        split_classes = renumber_rows([classes, self.item_values])
        return compute_held_out_loss(split_classes, self.outcomes, blocks)


class Proposer(Protocol):
    """A search for one kind of synthetic item."""

    def propose(self, target: PredictionTarget) -> Iterator[Proposal]:
        """Yield candidates that may explain the residuals of `target`."""
