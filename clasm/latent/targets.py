"""The sensors that a proposal predicts, and the situations that it tells apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clasm.data.effects import Comparison
from clasm.data.sensors import UNKNOWN
from clasm.latent.code_lengths import find_distinct_rows, find_impure_rows, renumber_rows
from clasm.latent.hmm import SymbolSequence
from clasm.latent.residuals import Residuals

Feature = int | Comparison  # a primitive item, or a threshold that the vocabulary lacks


class Situation(NamedTuple):
    """An action in a context. The situations of one action are the leaves of a decision tree."""

    action: int
    context: tuple[tuple[Feature, bool], ...] = ()

    def split(self, feature: Feature) -> list[Situation]:
        """Return the two situations in which `feature` is Off and On."""
        return [Situation(self.action, (*self.context, (feature, on))) for on in (False, True)]


class ResidualSample(NamedTuple):
    """Some steps, with the class of each one's forecast and with its outcome."""

    steps: np.ndarray
    classes: np.ndarray
    outcomes: np.ndarray


@dataclass(frozen=True)
class PredictionTarget:
    """The next values of `sensors`, with `situations` as the input of an HMM."""

    residuals: Residuals
    sensors: tuple[int, ...]
    situations: tuple[Situation, ...]

    @classmethod
    def from_sensors(cls, residuals: Residuals, sensors: Sequence[int]) -> PredictionTarget:
        """Return the target for `sensors`, with one situation for each action."""
        actions = range(len(residuals.vocabulary.primitive_actions))
        return cls(residuals, tuple(sensors), tuple(map(Situation, actions)))

    @property
    def is_split(self) -> bool:
        """Whether any situation has a context."""
        return any(situation.context for situation in self.situations)

    @cached_property
    def situation_indices(self) -> np.ndarray:
        """Each step's situation. If a reading is missing, `len(situations)` plus its action."""
        actions = self.residuals.experience.actions
        if not self.is_split:
            return actions.astype(np.int64)
        indices = actions.astype(np.int64) + len(self.situations)
        unsplit = np.arange(actions.max() + 1) + len(self.situations)
        for index, (action, context) in enumerate(self.situations):
            if context:
                is_member = actions == action
                for feature, on in context:
                    is_member &= self.get_values(feature) == on
                indices[is_member] = index
            elif action < len(unsplit):
                unsplit[action] = index
        return np.asarray(np.minimum(indices, unsplit[actions]))

    @cached_property
    def _outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        if len(self.sensors) == 1:
            readings = self.residuals.get_readings(self.sensors[0])
            if readings.min() == 0 and readings.max() == 1:
                return np.array([[0], [1]]), readings.astype(np.int64)
        codes = np.array([self.residuals.get_readings(sensor).ravel() for sensor in self.sensors])
        is_known = (codes != UNKNOWN).all(axis=0)
        values, known_indices = find_distinct_rows(list(codes[:, is_known]))
        indices = np.full(len(is_known), len(values))
        indices[is_known] = known_indices
        return values, indices.reshape(2, -1)

    @property
    def outcome_values(self) -> np.ndarray:
        """The distinct rows of the sensors' values: outcomes x sensors."""
        return self._outcomes[0]

    @property
    def outcome_indices(self) -> np.ndarray:
        """The row before and after each step (2 x steps); one past the last if it is Unknown."""
        return self._outcomes[1]

    @cached_property
    def complete_steps(self) -> np.ndarray:
        """The steps on which proposals are scored: see `Residuals.find_complete_steps`."""
        is_complete = self.residuals.find_complete_steps(self.sensors)
        return np.flatnonzero(is_complete & (self.situation_indices < len(self.situations)))

    @cached_property
    def residual_sample(self) -> ResidualSample:
        """The complete steps in whose class, by the schemas' forecast, the outcome varies."""
        steps = self.complete_steps
        classes = self.residuals.classify_predictions(self.sensors, steps)
        outcomes = self.outcome_indices[1].take(steps)
        rows = find_impure_rows(classes, outcomes)
        return ResidualSample(steps[rows], renumber_rows([classes[rows]]), outcomes[rows])

    @cached_property
    def sequence(self) -> SymbolSequence:
        """The steps as the symbols of an HMM. An outcome counts only in a known situation."""
        readings, outcomes = self.outcome_indices
        unknown = len(self.outcome_values)
        outcomes = np.where(self.situation_indices < len(self.situations), outcomes, unknown)
        pairs, symbols = find_distinct_rows([self.situation_indices, outcomes])
        first_readings = np.where(self.residuals.episode_ages == 0, readings, -1)
        return SymbolSequence(
            symbols, first_readings, pairs[:, 0].copy(), pairs[:, 1].copy(), unknown
        )

    def get_values(self, feature: Feature) -> np.ndarray:
        """Return On, Off or Unknown for `feature` before each step."""
        if isinstance(feature, Comparison):
            readings = self.residuals.numbers[feature.number]
            return np.where(np.isnan(readings), UNKNOWN, readings < feature.edge).astype(np.int8)
        return np.asarray(self.residuals.primitive_values[0][feature])

    def split_situations(self, features: dict[int, Feature]) -> PredictionTarget:
        """Return the target in which situation i is split on `features[i]`, if that is given."""
        situations: list[Situation] = []
        for index, situation in enumerate(self.situations):
            situations += situation.split(features[index]) if index in features else [situation]
        return replace(self, situations=tuple(situations))

    def split_all_situations(self, item: int) -> PredictionTarget:
        """Return the target in which each situation that has `item` On in some step is split."""
        values = self.get_values(item)
        mixed = np.intersect1d(*(self.situation_indices[values == on] for on in (False, True)))
        return self.split_situations(dict.fromkeys(mixed.tolist(), item))
