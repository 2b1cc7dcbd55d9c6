"""Encode: a level's datasets, in stages from the most general view to the ground one.

Each stage is built when it is reached, and only where earlier ones have left residuals.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from clasm.base.literals import literal_of
from clasm.core.schema import ANY_ACTION
from clasm.data.sensors import OFF, ON
from clasm.induction.constants import MIN_GROUND_STEP_COUNT
from clasm.induction.dataset import Dataset, View
from clasm.induction.deictic_references import (
    add_all_references,
    create_any_action_dataset,
    extend_frame,
    quantify_frame,
)
from clasm.induction.grid_views import Grid, list_grids
from clasm.induction.object_views import Facts, Frame
from clasm.induction.residuals import Residuals
from clasm.induction.table import TransitionTable


class Stages:
    """The views of `table`, and the datasets in them that have `residuals`."""

    def __init__(self, table: TransitionTable, residuals: Residuals) -> None:
        vocabulary = table.vocabulary
        self.table = table
        self.residuals = residuals
        self.ground_view = View.from_table(table)
        self.grids = list_grids(table)
        actions = vocabulary.primitive_actions
        self.has_any_action = len(actions) > 1 and ANY_ACTION not in actions
        self.facts = Facts(table) if any(not one.places for one in vocabulary.families) else None
        self.frames: dict[Dataset, Frame] = {}  # of the datasets over objects

    @cached_property
    def verb_datasets(self) -> list[Dataset]:
        """Those of the actions that have objects or cells as their arguments."""
        datasets = [frame.dataset for frame in self._base_frames if frame.action.arguments]
        return datasets + [one for group in self._grid_verb_datasets.values() for one in group]

    def list_stages(self) -> Iterator[list[Dataset]]:
        """Yield datasets that share no row, so that each stage can be refined in parallel."""
        if self.facts:
            yield from self._list_object_stages(self.facts)
        for grid in self.grids:
            if grid.anchored_view:
                yield from self._list_any_action_stage(grid.anchored_view)
                yield self._list_pending(grid.anchored_view)
            yield from self._list_any_action_stage(grid.free_view)
            yield self._grid_verb_datasets[grid]
            yield self._list_pending(grid.free_view)
        yield from self._list_any_action_stage(self.ground_view)
        yield self.list_ground_datasets()

    def list_ground_datasets(self) -> list[Dataset]:
        """Return the ground dataset of each primitive action that was taken.

        Each trajectory has objects of its own, so there a rare action is left to its verb.
        """
        vocabulary = self.table.vocabulary
        actions = vocabulary.primitive_actions
        counts = np.bincount(self.table.experience.actions, minlength=len(actions))
        if vocabulary.signature and self.facts and counts.mean() < MIN_GROUND_STEP_COUNT:
            return []
        return [Dataset.from_action(self.ground_view, actions[one]) for one in counts.nonzero()[0]]

    @cached_property
    def _base_frames(self) -> list[Frame]:
        if not self.facts:
            return []
        return [extend_frame(frame, self.residuals) for frame in self.facts.list_frames()]

    @cached_property
    def _grid_verb_datasets(self) -> dict[Grid, list[Dataset]]:
        return {grid: grid.list_verb_datasets() for grid in self.grids}

    def _list_object_stages(self, facts: Facts) -> Iterator[list[Dataset]]:
        frames = self._base_frames
        if self.has_any_action and (dataset := create_any_action_dataset(facts)):
            yield [dataset]
        framed = [frame for frame in frames if frame.slots or facts.is_declared]
        yield self._register_frames(framed)
        # If the facts about its slots leave residuals, other objects may decide or be affected.
        pending = [one for one in framed if len(self.residuals.find_targets(one.dataset)[0])]
        extended = [add_all_references(frame) for frame in pending]
        yield self._register_frames([one for one in extended if one not in pending])
        quantified = (quantify_frame(frame, self.residuals) for frame in frames)
        yield self._register_frames([frame for frame in quantified if frame])

    def _register_frames(self, frames: list[Frame]) -> list[Dataset]:
        self.frames |= {frame.dataset: frame for frame in frames if frame.view.atoms}
        return [frame.dataset for frame in frames if frame.view.atoms]

    def _list_any_action_stage(self, view: View) -> Iterator[list[Dataset]]:
        if self.has_any_action and not self.table.vocabulary.signature:
            yield [Dataset.from_action(view, ANY_ACTION)]

    def _list_pending(self, view: View) -> list[Dataset]:
        """Return the datasets in `view` of the primitive actions that leave residuals there."""
        items = np.unique(view.items[:, view.is_target])
        bits = self.residuals.bits[:, np.append(literal_of(items, OFF), literal_of(items, ON))]
        segments = self.table.action_segments
        is_pending = np.bitwise_or.reduce(bits, axis=1)[segments.words] & segments.masks != 0
        actions = self.table.vocabulary.primitive_actions
        indices = np.unique(segments.keys[is_pending])
        return [Dataset.from_action(view, actions[index]) for index in indices]
