"""The components of the level loop, and the paper's own choice of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from clasm.base.errors import check_limit
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience
from clasm.induction.dataset import Dataset, View
from clasm.induction.maps import Harvest
from clasm.induction.table import TransitionTable
from clasm.learners.clasm.settings import Settings
from clasm.learners.clasm.warm_start import extend_vocabulary
from clasm.model.model import Model


class Level(Protocol):
    """One level under way."""

    def list_stages(self) -> Iterator[list[Dataset]]:
        """Yield the datasets that need a map, a stage at a time."""

    def get_changes(self, dataset: Dataset) -> np.ndarray:
        """Return the rows of `dataset` whose changes are to be learned."""

    def refine_stage(self, datasets: list[Dataset], harvests: Sequence[Harvest]) -> None:
        """Take the `harvests` of one stage's `datasets`."""


class Method:
    """How a fit to `experience` encodes, selects and reifies, going on from `start` if given."""

    first_model: Model  # what the first level of this fit builds on

    def __init__(
        self,
        settings: Settings,
        experience: Experience,
        start: Model | None,
        map_function: Callable,
    ) -> None:
        self.settings = settings
        self.experience = experience
        self.start = start
        self.map_function = map_function
        # Whether the next level is the first to see steps that `start` did not.
        self.has_new_steps = start is not None and start.training.steps != len(experience)
        if start:
            settings.check_start(start, further=self.has_new_steps)
            self.first_model = replace(
                start, settings=settings.settings(), held_back=(), insight=None
            )

    def level_number(self, below: Model) -> int:
        """Return the number by which users know the level above `below`."""
        return max(below.levels, self.start.levels if self.start else 0) + 1

    def grow_model(self, model: Model, learn_level: Callable[[Model], Model]) -> Model:
        """Return `model` with one more level, which `learn_level` adds to what it is given."""
        return learn_level(model)

    def encode(self, below: Model) -> Level:
        """Return the datasets of the level above `below`."""
        raise NotImplementedError

    def select(self, level: Any, below: Model) -> Model | None:
        """Return `below` with the schemas and maps of `level`, or None to encode it anew."""
        raise NotImplementedError

    def reify(self, model: Model) -> Model:
        """Return `model` with its last level's synthetic items and composite actions."""
        raise NotImplementedError

    def build_table(self, experience: Experience, below: Model) -> TransitionTable:
        """Return the table of `experience` over the items of `below`, if it is within limits."""
        item_count = len(below.vocabulary.items)
        check_limit("items", item_count, f"Level {self.level_number(below)} cannot be trained.")
        check_limit("steps times items", len(experience) * item_count, "Train fewer levels.")
        return TransitionTable.from_experience(experience, below.vocabulary)


class PublishedLevel:
    """A level as the paper has it: a map for each action in `table`, and its harvest unrefined."""

    def __init__(self, table: TransitionTable) -> None:
        self.view = View.from_table(table)
        self.harvests: list[Harvest] = []

    def list_stages(self) -> Iterator[list[Dataset]]:
        actions = self.view.table.vocabulary.actions
        datasets = (Dataset.from_action(self.view, action) for action in actions)
        yield [dataset for dataset in datasets if len(dataset.masks)]

    def get_changes(self, dataset: Dataset) -> np.ndarray:
        return dataset.masks

    def refine_stage(self, datasets: list[Dataset], harvests: Sequence[Harvest]) -> None:
        self.harvests += harvests


class PublishedMethod(Method):
    """The paper's method: every harvested schema stays, and is reified."""

    def __init__(
        self,
        settings: Settings,
        experience: Experience,
        start: Model | None,
        map_function: Callable,
    ) -> None:
        super().__init__(settings, experience, start, map_function)
        if not start:
            vocabulary = Vocabulary(experience.sensors, experience.action_names)
            self.first_model = Model(vocabulary, (), 0, settings=settings.settings())
        elif self.has_new_steps:
            self.first_model = extend_vocabulary(self.first_model, experience)
        vocabulary = self.first_model.vocabulary
        self.experience = experience.aligned(vocabulary.sensors, vocabulary.primitive_actions)
        if start and start.outings and self.has_new_steps:  # a level trains on its own steps
            self.experience = self.experience[start.training.steps :]

    def encode(self, below: Model) -> PublishedLevel:
        return PublishedLevel(self.build_table(self.experience, below))

    def select(self, level: PublishedLevel, below: Model) -> Model:
        schemas = [schema for harvest in level.harvests for schema in harvest.decode_schemas()]
        maps = (*below.maps, *(harvest.record for harvest in level.harvests))
        return replace(below.with_schemas(schemas), maps=maps, levels=below.levels + 1)

    def reify(self, model: Model) -> Model:
        self.has_new_steps = False
        vocabulary = model.vocabulary
        schemas = [schema for schema in model.schemas if schema.level == model.levels]
        if self.settings.synthetic_items:
            vocabulary = vocabulary.with_items(schemas, model.levels)
        if self.settings.composite_actions:
            results = {result for schema in schemas for result in schema.result}
            vocabulary = vocabulary.with_actions(results, model.levels)
        return replace(model, vocabulary=vocabulary)
