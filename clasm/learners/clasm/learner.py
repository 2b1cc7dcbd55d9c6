"""CLASM as an estimator: the level loop, for steps that come at once, in parts, or in millions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from clasm.data.experience import Experience
from clasm.learners.base import Progress
from clasm.learners.clasm.incremental import IncrementalFit
from clasm.learners.clasm.levels import learn_levels
from clasm.learners.clasm.settings import Settings
from clasm.learners.clasm.subsampling import fit_subsample
from clasm.model.model import Model


@dataclass(kw_only=True)
class CLASM(Settings):
    """One self-organizing map for each action, harvested into schemas, level by level.

    levels: how many to train. By default, until one adds nothing (two when `published`).
    published: the paper's method, without refinement, and reifying every schema.
    trainer: "fast" or "minisom".
    side: a map has side x side nodes. Raise it if one action meets very many situations.
    threshold: weights above it are harvested as On, and those below 1 - threshold as Off.
    use_maps: False refines from all conditions instead of the nodes' (an ablation).
    effort: multiplies the budget of the search for hidden state. Raise it when a message says so.
    synthetic_items, composite_actions: False makes none (ablations).
    threads: maps trained at once; by default one for each core. It never changes the result.
    families: sensors to take as a line or a grid, beyond those whose names say so:
        {"lamp": ["left", "middle", "right"]}, or a list of rows.
    no_families: names of families to keep ground, or ["all"].
    """

    def _learn(
        self, experience: Experience, progress: Progress, start: Model | None
    ) -> Iterator[Model]:
        loop = partial(learn_levels, self, progress)
        if not experience.is_long:
            yield from loop(experience, start)
        elif not start or start.training.steps != len(experience) or self.needs_level(start):
            yield fit_subsample(loop, experience, start, progress)

    def _forget(self) -> None:
        super()._forget()
        self._fitted: IncrementalFit | None = None

    def _measured(self, progress: Progress, start: Model | None = None) -> Iterator[Model]:
        yield from super()._measured(progress, start)
        self._fitted = IncrementalFit(self._model, self._experience()) if self._model else None

    def _caught_up(self) -> Model | None:
        return self._fitted.update_model(self._experience()) if self._fitted else None
