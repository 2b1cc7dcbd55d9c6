"""All that a run folder holds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from clasm.base.errors import ClasmError, some
from clasm.core.grounding import ground
from clasm.core.schema import ANY_ACTION, CompositeAction, Schema, Tie
from clasm.core.synthetic import SyntheticItem
from clasm.core.terms import Conditions
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience
from clasm.run.maps import ActionMap
from clasm.run.renaming import new_names, with_names
from clasm.run.scores import Insight, Outing, Score

SAMPLE_STEPS, SAMPLE_CELLS = 30_000, 10_000_000  # steps, and steps x items


def sample_of(steps: Experience) -> Experience:
    """As many of the first steps as a report looks through."""
    return steps[: min(SAMPLE_STEPS, SAMPLE_CELLS // len(steps.items))]


@dataclass(frozen=True)
class Training:
    """What a model was learned from, and at what cost."""

    steps: int = 0
    first_state: list[int] = field(default_factory=list)
    seconds: float | None = None
    peak_megabytes: float | None = None
    counter_updates: int | None = None  # the work of a step-by-step learner
    # The `learn` command adds the rest.
    digest: str | None = None  # of the steps
    source: str | None = None
    explore: str | None = None
    columns: dict[str, Any] = field(default_factory=dict)  # the options that `read_log` was given


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """Schemas, the items and actions that they speak of, and how they were learned."""

    vocabulary: Vocabulary
    schemas: tuple[Schema, ...]
    levels: int = 1
    maps: tuple[ActionMap, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    training: Training = field(default_factory=Training)
    held_back: tuple[Score, ...] = ()  # for each level, when the `learn` command measured it
    insight: Insight | None = None  # likewise
    ties: tuple[Tie, ...] = ()
    # The alternatives under which alone an action was taken, if it was not tried everywhere.
    scopes: dict[str, tuple[Conditions, ...]] = field(default_factory=dict)
    noise: dict[str, float] = field(default_factory=dict)  # each sensor's share of wrong readings
    # The schemas of the first levels as they stood, if later steps have revised them.
    earlier: tuple[tuple[Schema, ...], ...] = ()
    outings: tuple[Outing, ...] = ()  # for each level, if it gathered its own steps
    walk: dict[str, np.ndarray] = field(default_factory=dict)  # those steps, to go on from
    sample: Experience | None = None  # the first steps of training, for the report; never saved

    @property
    def synthetic_items(self) -> tuple[SyntheticItem, ...]:
        return self.vocabulary.synthetic_items

    @property
    def composite_actions(self) -> tuple[CompositeAction, ...]:
        return self.vocabulary.composite_actions

    @property
    def log_columns(self) -> dict[str, Any]:
        """The `read_log` options that describe the training log's layout."""
        options = dict(self.training.columns)
        options.pop("keep", None)  # a column that was set aside still reaches a model that uses it
        return {"ignore_if_present": options.pop("ignore", []), **options}

    def trained(self, **facts: Any) -> Self:
        """The same, with more said about its training."""
        return replace(self, training=replace(self.training, **facts))

    def renamed(self, names: Mapping[str, str]) -> Self:
        """The same, with new names for some synthetic items: {"[s1]": "unlocked"}."""
        return with_names(self, new_names(self.vocabulary, names))

    def with_schemas(self, more: Iterable[Schema]) -> Self:
        """The same, with those of `more` that make a new claim."""
        distinct: dict[tuple, Schema] = {}
        for schema in (*self.schemas, *more):
            distinct.setdefault(schema.claim, schema)
        return replace(self, schemas=tuple(distinct.values()))

    def ground(self) -> Self:
        """The same, with every general schema spelled out."""
        return replace(self, schemas=tuple(ground(self.schemas, self.vocabulary)))

    def select(self, action: str | None = None, item: str | None = None) -> list[Schema]:
        """The schemas of an action, or about an item or sensor, the most trusted first."""
        vocabulary = self.vocabulary
        known = [*vocabulary.actions, *vocabulary.action_members]
        if action not in (None, ANY_ACTION, *known, *(schema.action for schema in self.schemas)):
            raise ClasmError(f"No action is named {action!r}. Try {some(known)}.")
        actions = {action, *vocabulary.action_members.get(action or "", {}).values()}
        items = None if item is None else set(vocabulary.items_of(item))

        def fits(schema: Schema) -> bool:
            return (action is None or bool(actions & {schema.action, schema.listed.action})) and (
                items is None or any(c.item in items for c in schema.context + schema.result)
            )

        chosen = (s for s in self.schemas if fits(s) or any(map(fits, ground([s], vocabulary))))
        return sorted(chosen, key=lambda schema: -schema.confidence)

    def map(self, action: str, level: int = 1, frame: str | None = None) -> ActionMap:
        """Return the map of `action` at `level`: without a `frame`, the ground one if it has one.

        The actions of trajectories share the map of their verb.
        """
        maps = [one for one in self.maps if one.level == level and frame in (None, one.frame)]
        maps.sort(key=lambda one: bool(one.frame))
        verbs = self.vocabulary.action_members
        verb = next((verb for verb, members in verbs.items() if action in members.values()), None)
        matching = [one for one in maps if one.action == action]
        matching += [one for one in maps if verb and one.action.startswith(f"{verb}(?")]
        if matching:
            return matching[0]
        raise ClasmError(f"Level {level} has no such map for an action named {action!r}.")

    def items_in(self, found: ActionMap) -> tuple[str, ...]:
        """The items of each half of a map's weights."""
        return found.items or self.vocabulary.items[: found.weights.shape[-1] // 2]

    def as_made(self) -> list[Schema]:
        """The schemas that each level made, those that later steps overturned included."""
        stood = (*self.earlier, *[self.schemas] * (self.levels - len(self.earlier)))
        return [s for level, own in enumerate(stood, start=1) for s in own if s.level == level]

    def up_to(self, level: int) -> Self:
        """The model as it stood when `level` was finished."""
        stood = self.earlier[level - 1] if 0 < level <= len(self.earlier) else self.schemas
        return replace(
            self,
            vocabulary=self.vocabulary.up_to(level),
            schemas=tuple(schema for schema in stood if schema.level <= level),
            levels=min(level, self.levels),
            maps=tuple(found for found in self.maps if found.level <= level),
            held_back=self.held_back[:level],
            insight=None,
            earlier=self.earlier[: max(0, level - 1)],
            outings=self.outings[:level],
        )
