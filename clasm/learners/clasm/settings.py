"""CLASM's settings."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

from clasm.base.errors import ClasmError, check_limit
from clasm.induction.maps import MapSettings
from clasm.learners.base import Learner
from clasm.model.model import Model
from clasm.som.stability import Schedule
from clasm.som.trainers import TRAINERS

PUBLISHED_LEVELS = 2


@dataclass(kw_only=True)
class Settings(Learner):
    """Each is explained on `CLASM`."""

    name: ClassVar[str] = "clasm"
    levels: int | None = None
    published: bool = False
    trainer: str = "fast"
    side: int = 10
    threshold: float = 0.9
    schedule: Schedule = field(default_factory=Schedule)
    use_maps: bool = True
    effort: float = 1.0
    synthetic_items: bool = True
    composite_actions: bool = True
    threads: int | None = None
    families: dict[str, list] = field(default_factory=dict)
    no_families: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.schedule, dict):  # as a sweep's file gives it
            self.schedule = Schedule(**self.schedule)
        self.no_families = (
            [self.no_families] if isinstance(self.no_families, str) else [*self.no_families]
        )
        for name in ("levels", "side", "threads"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise ClasmError(f"{name} must be at least 1.")
        if not 0 < self.effort < math.inf:
            raise ClasmError("effort must be a number above 0.")
        check_limit("nodes in a map", self.side**2)
        if not 0.5 <= self.threshold < 1:
            raise ClasmError("threshold must be at least 0.5 and below 1.")
        if self.trainer not in TRAINERS:
            raise ClasmError(f"No trainer is named {self.trainer!r}. Try {' or '.join(TRAINERS)}.")
        if self.published and not self.use_maps:
            raise ClasmError("The published method needs its maps.")

    @property
    def level_count(self) -> int | None:
        return self.levels or (PUBLISHED_LEVELS if self.published else None)

    @property
    def map_settings(self) -> MapSettings:
        return MapSettings(
            self.side, self.threshold, self.trainer, self.schedule, self.seed, self.published
        )

    def check_start(self, start: Model, further: bool = True) -> None:
        """Refuse a model that these settings cannot go on from, or add no `further` level to."""
        if start.settings.get("learner") != self.name:
            raise ClasmError("Only a model that CLASM made has levels to go on from.")
        if self.published != start.settings["published"]:
            raise ClasmError("A run cannot go on by another method. Leave `published` as it was.")
        if further and self.level_count and self.level_count <= start.levels:
            raise ClasmError(f"The model has {start.levels} level(s) already. Ask for more levels.")

    def needs_level(self, model: Model) -> bool:
        """Return whether another level is due after `model`."""
        if self.level_count:
            return model.levels < self.level_count
        return not model.levels or any(item.level == model.levels for item in model.synthetic_items)
