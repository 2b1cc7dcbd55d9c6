"""The default components of the level loop: features, views, refinement and proposers."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clasm.core.families import Family
from clasm.core.schema import Schema
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience
from clasm.data.facts import Trajectories
from clasm.induction.composite_actions import find_useful_goals
from clasm.induction.constants import MAX_THRESHOLD_ROUND_COUNT, NOISE_TOLERANCE
from clasm.induction.effects import add_thresholds, encode_numbers
from clasm.induction.families import (
    keep_used_families,
    list_grid_cells,
    propose_families,
    share_layer_values,
)
from clasm.induction.noise import denoise
from clasm.induction.refiner import Refiner
from clasm.induction.thresholds import propose_thresholds
from clasm.induction.ties import find_ties
from clasm.latent import drop_unreliable_composite_schemas, reify_items
from clasm.learners.clasm.methods import Method
from clasm.learners.clasm.settings import Settings
from clasm.learners.clasm.warm_start import carry_reified, credit_levels
from clasm.model.model import Model

log = logging.getLogger("clasm")


class RefinedMethod(Method):
    """Numbers become thresholds and effects, families get views, and the harvest is refined."""

    def __init__(
        self,
        settings: Settings,
        experience: Experience,
        start: Model | None,
        map_function: Callable,
    ) -> None:
        super().__init__(settings, experience, start, map_function)
        self.experience, self.noise = denoise(experience, map_function)
        self.candidates: tuple[Schema, ...] = ()
        self.threshold_round_count = 0
        self._aligned = self.experience
        if start and not self.has_new_steps:
            return
        numbers = encode_numbers(
            self.experience,
            excluded_sensors=list_grid_cells(self.experience, settings.no_families),
            no_families=settings.no_families,
            seed=settings.seed,
            map_function=map_function,
        )
        self.candidates = numbers.candidates
        families = propose_families(numbers.experience, settings.families, settings.no_families)
        self._set_features(numbers.experience, *families)

    def grow_model(self, model: Model, learn_level: Callable[[Model], Model]) -> Model:
        """New steps may show the schemas below wrong, so then those are learned again."""
        start = self.start
        if start is None or model.levels > start.levels:
            return learn_level(model)
        if self.has_new_steps:
            model = learn_level(model)
            model = carry_reified(start, model, self._align_experience(model))
        if start.settings["levels"] == start.levels and not start.outings:
            # Its last level made no items for a level that was not to come.
            is_searched = self.has_new_steps or start.levels == 1
            model = self._reify_items(model, is_last_level=False, has_new_steps=is_searched)
        model = learn_level(model)
        return credit_levels(start, model) if self.has_new_steps else model

    def encode(self, below: Model) -> Refiner:
        # Level 1 learns from the effect that the proposers assigned to each step.
        experience = self._align_experience(below) if below.levels else self._labelled
        return Refiner(
            self.build_table(experience, below),
            below.levels + 1,
            below.schemas,
            () if below.levels else self.candidates,
            NOISE_TOLERANCE if self.noise else 0.0,
            self.map_function,
        )

    def select(self, level: Refiner, below: Model) -> Model | None:
        rules = level.select_rules()
        vocabulary = below.vocabulary
        if not below.levels and (thresholds := propose_thresholds(level.table, rules)):
            self.threshold_round_count += 1
            if self.threshold_round_count > MAX_THRESHOLD_ROUND_COUNT:
                message = "The search for thresholds stopped after %d rounds, with more to find."
                log.warning(message, MAX_THRESHOLD_ROUND_COUNT)
            else:
                experience = add_thresholds(self._numeric, thresholds)
                self._set_features(experience, vocabulary.families, vocabulary.action_families)
                return None

        schemas, scopes = level.write_schemas(rules)
        if not below.levels:
            vocabulary = keep_used_families(vocabulary, schemas)
            # The members of a family that proved false keep their own values.
            if share_layer_values(self._numeric, vocabulary.families).sensors != vocabulary.sensors:
                self._set_features(self._numeric, vocabulary.families, vocabulary.action_families)
                return None
            _warn_of_unexplained_facts(level)
        setters = [one for item in vocabulary.synthetic_items for one in item.evidence.setters]
        model = below.with_schemas([*setters, *schemas])
        cited = {(schema.action, schema.frame) for schema in schemas}
        maps = [
            harvest.record
            for dataset, harvest in level.harvests.items()
            if not dataset.is_any_action
            and (not dataset.view.frame or (dataset.action, dataset.view.frame) in cited)
        ]
        return replace(
            model,
            vocabulary=vocabulary,
            levels=below.levels + 1,
            maps=(*below.maps, *maps),
            ties=find_ties(model.schemas, level.stages.ground_view),
            scopes=below.scopes | scopes,
        )

    def reify(self, model: Model) -> Model:
        settings = self.settings
        model = self._reify_items(
            model,
            is_last_level=settings.levels == model.levels,
            has_new_steps=self.has_new_steps or model.levels == 1,
        )
        self.has_new_steps = False
        if settings.composite_actions:
            goals = find_useful_goals(model.schemas, model.vocabulary)
            model = replace(model, vocabulary=model.vocabulary.with_actions(goals, model.levels))
        return drop_unreliable_composite_schemas(model)

    def _reify_items(self, model: Model, is_last_level: bool, has_new_steps: bool) -> Model:
        if not self.settings.synthetic_items:
            return model
        return reify_items(
            model,
            self._align_experience(model),
            effort=self.settings.effort,
            seed=self.settings.seed,
            is_last_level=is_last_level,
            has_new_steps=has_new_steps,
            map_function=self.map_function,
        )

    def _set_features(
        self, experience: Experience, families: tuple[Family, ...], verbs: tuple[Family, ...]
    ) -> None:
        """Make level 1 start from the sensors of `experience`, with `families` and `verbs`."""
        self._numeric = experience
        self._labelled = share_layer_values(experience, families)
        sensors = self._labelled.sensors
        logged = self.experience
        vocabulary = Vocabulary(
            sensors,
            experience.action_names,
            families=families,
            action_families=verbs,
            signature=logged.signature if isinstance(logged, Trajectories) else None,
            sensed=() if logged.sensors == sensors else logged.sensors,
        )
        settings = self.settings.settings()
        self.first_model = Model(vocabulary, (), 0, settings=settings, noise=self.noise)

    def _align_experience(self, model: Model) -> Experience:
        """Return the steps in the terms of `model`, as it would read them from the log."""
        layout = model.vocabulary.sensors, model.vocabulary.primitive_actions
        if (self._aligned.sensors, self._aligned.action_names) != layout:
            self._aligned = self.experience.aligned(*layout)
        return self._aligned


def _warn_of_unexplained_facts(level: Refiner) -> None:
    """Name the actions of trajectories that change facts which none of their views holds."""
    stages = level.stages
    if level.tolerance or not level.table.vocabulary.signature or stages.list_ground_datasets():
        return
    bits = level.residuals.bits.copy()
    for dataset in stages.frames:
        cells = dataset.words[:, None], dataset.view.literals[dataset.bindings]
        if dataset.view.has_row_per_step:
            np.bitwise_and.at(bits, cells, ~dataset.masks[:, None])
    unexplained = np.bitwise_or.reduce(bits, axis=1)
    counts = {
        frame.action.name: int(dataset.count_steps(unexplained[dataset.words] & dataset.masks))
        for dataset, frame in stages.frames.items()
        if not frame.quantified
    }
    for action, count in counts.items():
        if count:
            message = "No general schema gives what %s does to other objects (in %d steps)."
            log.warning(message, action, count)
