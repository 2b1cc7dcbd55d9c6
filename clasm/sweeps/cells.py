"""One cell of a sweep: a learner fitted to a source and scored on other steps."""

import hashlib
import json
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from clasm.agent.development import develop, practised
from clasm.base import VERSION
from clasm.base.errors import ClasmError
from clasm.data.experience import Experience
from clasm.learners import make_learner
from clasm.learners.holdout import HELD_BACK
from clasm.model.model import Model
from clasm.sources import fresh_seed
from clasm.sources.environments import record
from clasm.worlds import make_world
from clasm.worlds.hidden import HiddenWorld
from clasm.worlds.pomdp import Pomdp

# A world's name, or what a file held: workers need no disk.
Material = str | Experience | Pomdp
BY_LEVEL = "by_level"  # among a cell's measures: those after each level


@dataclass(frozen=True)
class Cell:
    source: str
    digest: str  # of the source's contents
    learner: str
    settings: dict[str, Any]
    steps: int | None
    fresh_steps: int
    seed: int
    explore: str = ""  # how each level gathers its own steps in a world; else, a random walk

    @property
    def key(self) -> str:
        described = json.dumps([VERSION, asdict(self)], sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()[:20]


def run_cell(cell: Cell, material: Material) -> dict[str, Any]:
    """The cell's measures, or why it failed."""
    try:
        return _measure(cell, material)
    except Exception as error:  # one cell must not end the sweep
        kind = "" if isinstance(error, ClasmError) else f"{type(error).__name__}: "
        return {"failure": f"{kind}{error}"}


def _measure(cell: Cell, material: Material) -> dict[str, Any]:
    learner = make_learner(cell.learner, seed=cell.seed, **cell.settings)
    if hasattr(learner, "threads"):
        learner.threads = 1  # the cells already fill the cores
    if isinstance(material, Experience):
        cut = round(len(material) * (1 - HELD_BACK))
        seen, fresh = material[:cut][: cell.steps], material[cut:]
        levels = list(learner.stages(seen))
    else:
        levels, fresh = _in_world(cell, learner, material)
    measures = [_measures(model, fresh) for model in levels]
    return measures[-1] | {BY_LEVEL: measures}


def _in_world(cell: Cell, learner: Any, material: str | Pomdp) -> tuple[list[Model], Experience]:
    """The model after each level, and the steps to score them on."""
    steps, other_seed = cell.steps or 0, fresh_seed(cell.seed)
    with closing(
        HiddenWorld(material) if isinstance(material, Pomdp) else make_world(material)
    ) as env:
        if not cell.explore:
            levels = list(learner.stages(record(env, steps, seed=cell.seed)))
            return levels, record(env, cell.fresh_steps, seed=other_seed)
        levels = list(develop(env, learner, steps, explore=cell.explore))
        return levels, practised(env, levels[-1], cell.fresh_steps, other_seed)


def _measures(model: Model, fresh: Experience) -> dict[str, Any]:
    score = asdict(model.score(fresh))
    del score["worst_sensors"], score["steps"], score["numbers"]
    reach = {"in_reach": len(model.outings[-1].reach)} if model.outings else {}
    return {
        "steps": model.training.steps,
        **score,
        "schemas": len(model.schemas),
        "conditions": float(np.mean([len(schema.context) for schema in model.schemas] or 0)),
        "synthetic_items": len(model.synthetic_items),
        "composite_actions": len(model.composite_actions),
        **reach,
        "levels_trained": model.levels,
        "seconds": model.training.seconds,
    }
