"""A log beside a model's predictions for it: what the schemas leave unexplained."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from clasm.base.literals import item_of, value_of
from clasm.core.schema import Schema
from clasm.core.tracking import states
from clasm.core.transition import Transition
from clasm.data.columns import transposed
from clasm.data.experience import Experience
from clasm.data.sensors import ON, UNKNOWN, item_slices
from clasm.latent.code_lengths import renumber_rows
from clasm.latent.constants import MAX_CUE_COUNT, PROBABILITY_BIN_COUNT
from clasm.model.forecast import forecasts
from clasm.model.model import Model

CERTAIN_BIN = PROBABILITY_BIN_COUNT + 1  # bin 0 holds the impossible, and this one the certain


class Residuals:
    """The steps of `experience` as `model` sees them. Each array is computed on first use.

    Sensors and items are given by their indices in the model's vocabulary.
    """

    def __init__(self, model: Model, experience: Experience) -> None:
        self.model = model
        self.vocabulary = model.vocabulary
        self.experience = experience
        self.sensors = model.vocabulary.sensors
        self.item_slices = item_slices(self.sensors)
        self._readings: dict[int, np.ndarray] = {}

    @cached_property
    def transition(self) -> Transition:
        """The model's transition, with the setters of graded items that no level has listed yet."""
        model = self.model
        groups = model.vocabulary.graded.values()
        if any(group[0].level == model.levels for group in groups):
            model = model.with_schemas(s for group in groups for i in group for s in i.setters)
        # The experience is denoised already, so the observation filter is not needed.
        return (replace(model, noise={}) if model.noise else model).transition

    @cached_property
    def primitive_values(self) -> tuple[np.ndarray, np.ndarray]:
        """The primitive items before and after each step, both items x steps."""
        experience = self.experience
        return transposed(np.asarray(experience.before)), transposed(np.asarray(experience.after))

    @cached_property
    def item_values(self) -> np.ndarray:
        """All items, the synthetic ones too, before each step: items x steps."""
        if not self.vocabulary.synthetic_items:
            return self.primitive_values[0]
        return transposed(states(self.vocabulary, self.experience)[0])

    @cached_property
    def varying_items(self) -> np.ndarray:
        """The items that are On before some steps and Off before others."""
        values = self.item_values
        return np.flatnonzero((values == ON).any(axis=1) & (values == 0).any(axis=1))

    @cached_property
    def numbers(self) -> dict[str, np.ndarray]:
        """Each number before each step, or NaN. A reward is 0 then, and is left out."""
        sensors = self.vocabulary.numbers.values()
        return {s.name: self.experience.numbers(s.name)[0] for s in sensors if s.role != "reward"}

    @cached_property
    def episode_ages(self) -> np.ndarray:
        """For each step, the number of steps since its episode started."""
        steps = np.arange(len(self.experience))
        return steps - np.maximum.accumulate(np.where(self.experience.starts, steps, 0))

    @cached_property
    def repeat_ages(self) -> np.ndarray:
        """For each step, the number of steps since its action was last taken in its episode."""
        actions = self.experience.actions
        order = np.argsort(actions.astype(np.min_scalar_type(actions.max())), kind="stable")
        is_repeat = np.diff(actions[order]) == 0
        ages = self.episode_ages.copy()
        repeats = order[1:][is_repeat]
        ages[repeats] = np.minimum(ages[repeats], np.diff(order)[is_repeat] - 1)
        return ages

    @cached_property
    def intervening_actions(self) -> np.ndarray:
        """How each frequent action was taken before each step: two features x steps for each.

        The first is 0 if it was not taken within the step's repeat age, and otherwise 1 plus the
        parity of its count. The second is the parity of its count in the episode.
        """
        actions = self.experience.actions
        steps = np.arange(len(actions))
        rows = []
        for action in np.argsort(-np.bincount(actions), kind="stable")[:MAX_CUE_COUNT]:
            earlier_counts = np.append(0, np.cumsum(actions == action)[:-1])
            counts = earlier_counts - earlier_counts[steps - self.repeat_ages]
            rows.append(np.where(counts > 0, 1 + counts % 2, 0))
            rows.append((earlier_counts - earlier_counts[steps - self.episode_ages]) % 2)
        return np.array(rows, np.int8)

    @cached_property
    def item_sensors(self) -> np.ndarray:
        """The sensor of each primitive item."""
        item_counts = [items.stop - items.start for items in self.item_slices]
        return np.repeat(np.arange(len(self.sensors)), item_counts)

    @cached_property
    def probability_bins(self) -> np.ndarray:
        """The binned probability that each primitive item is On next: items x steps."""
        parts = []
        for probabilities, _, _ in forecasts(self.transition, self.experience):
            # Stretched a little, so that only a probability within 0.001 of 0 or 1 gets an end bin.
            scaled = probabilities * np.float32(PROBABILITY_BIN_COUNT + 0.02) + np.float32(0.99)
            parts.append(scaled.astype(np.int8))
        return transposed(np.concatenate(parts))

    @cached_property
    def residual_sensors(self) -> list[int]:
        """The predicted sensors that the model got wrong, or was unsure of, in some step."""
        after = self.primitive_values[1]
        is_missed = (self.probability_bins != after * np.int8(CERTAIN_BIN)) & (after != UNKNOWN)
        sensors = np.unique(self.item_sensors[is_missed.any(axis=1)]).tolist()
        return [sensor for sensor in sensors if self.sensors[sensor].is_predicted]

    @cached_property
    def schemas_by_sensor(self) -> dict[int, list[Schema]]:
        """The ground schemas of primitive actions that predict each sensor."""
        owners = dict(zip(self.vocabulary.primitive_items, self.item_sensors.tolist(), strict=True))
        schemas = defaultdict(list)
        for schema in self.transition.rules:
            for sensor in {owners[c.item] for c in schema.result if c.item in owners}:
                schemas[sensor].append(schema)
        return schemas

    @cached_property
    def has_missing_readings(self) -> bool:
        return bool(self.primitive_values[0].min() == UNKNOWN)

    def replace_model(self, model: Model) -> Residuals:
        """Return the residuals of `model`, which may have further items, on the same steps.

        If only items were added the forecasts are kept, even those of a new group's sensors.
        """
        if model is self.model:
            return self
        vocabulary = model.vocabulary
        experience = self.experience.aligned(vocabulary.sensors, vocabulary.primitive_actions)
        residuals = Residuals(model, experience)
        if model.schemas is self.model.schemas and experience is self.experience:
            unchanged = ("primitive_values", "transition", "probability_bins", "schemas_by_sensor")
            vars(residuals).update(
                {name: vars(self)[name] for name in unchanged if name in vars(self)}
            )
        return residuals

    def find_explained_sensors(self) -> set[int]:
        """Return the sensors that a group of graded items or an action sequence predicts."""
        vocabulary = self.vocabulary
        items = [vocabulary.place(item.host.result[0].item) for item in vocabulary.recipes]
        for group in vocabulary.graded.values():
            items += vocabulary.predicted_by(group)
        return set(self.item_sensors[items].tolist())

    def get_readings(self, sensor: int) -> np.ndarray:
        """Return the index of the value of `sensor` before and after each step: 2 x steps.

        A number's value after a step is the effect that applied.
        """
        if sensor not in self._readings:
            before, after = (side[self.item_slices[sensor]] for side in self.primitive_values)
            decode = self.sensors[sensor].decode
            readings = np.stack([decode(before.T), decode(after.T)])
            if self.sensors[sensor].kind == "number":
                readings[1] = self._select_effects(sensor, after)
            self._readings[sensor] = readings
        return self._readings[sensor]

    def classify_predictions(self, sensors: Sequence[int], steps: np.ndarray) -> np.ndarray:
        """Return a class for each of `steps`: its action, and each sensor's value and forecast."""
        columns = [self.experience.actions.take(steps)]
        for sensor in sensors:
            bins = self.probability_bins[self.item_slices[sensor]].take(steps, axis=1)
            columns.append(self.get_readings(sensor)[0].take(steps))
            columns += [bins[0]] if len(bins) == 1 else [bins.argmax(axis=0), bins.max(axis=0)]
        return renumber_rows(columns)

    def find_complete_steps(self, sensors: Sequence[int]) -> np.ndarray:
        """Return a mask of the steps in which the prediction of `sensors` lacks no reading.

        In the others the past can fill in a missing or wrong reading, which is no hidden state.
        """
        is_complete = np.ones(len(self.experience), bool)
        for sensor in sensors:
            is_complete &= (self.get_readings(sensor) != UNKNOWN).all(axis=0)
            if self.sensors[sensor].name in self.model.noise:
                is_complete &= ~self._find_suspect_readings(sensor)
            for schema in self.schemas_by_sensor[sensor] if self.has_missing_readings else ():
                is_complete[self._find_undecided_steps(schema)] = False
        return is_complete

    def _select_effects(self, sensor: int, labels: np.ndarray) -> np.ndarray:
        """Return the one effect that is On in `labels`; of several, the one that was certain."""
        bins = self.probability_bins[self.item_slices[sensor]]
        is_expected = (labels == ON) & (bins >= PROBABILITY_BIN_COUNT)
        effects = np.where((labels == ON).sum(axis=0) == 1, labels.argmax(axis=0), UNKNOWN)
        return np.where(is_expected.any(axis=0), is_expected.argmax(axis=0), effects)

    def _find_suspect_readings(self, sensor: int) -> np.ndarray:
        """Return a mask of the steps before which `sensor` took a value that was ruled out."""
        items = self.item_slices[sensor]
        bins = self.probability_bins[items]
        after = self.primitive_values[1][items]
        errors = np.where(after == ON, CERTAIN_BIN - bins, bins) * (after != UNKNOWN)
        is_surprise = (errors >= PROBABILITY_BIN_COUNT).any(axis=0)
        return np.asarray(np.roll(is_surprise, 1) & (self.episode_ages > 0))

    def _find_undecided_steps(self, schema: Schema) -> np.ndarray:
        """Return the steps in which only missing readings keep `schema` from being activated."""
        before = self.primitive_values[0]
        literals = np.array(self.vocabulary.literals(schema.context), np.int64)
        literals = literals[item_of(literals) < len(before)]
        action = self.vocabulary.action_index[schema.action]
        steps = np.flatnonzero(self.experience.actions == action)
        values = before[np.ix_(item_of(literals), steps)]
        is_false = (values == 1 - value_of(literals)[:, None]).any(axis=0)
        return steps[~is_false & (values == UNKNOWN).any(axis=0)]
