"""Reading a sweep's TOML file."""

import hashlib
import tomllib
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from clasm.agent.agent import EXPLORERS
from clasm.base.errors import ClasmError, check_limit, some
from clasm.learners import LEARNERS, setting_names
from clasm.sources import WORLD_STEPS, is_log
from clasm.sources.logs import read_log
from clasm.sweeps.cells import Cell, Material
from clasm.worlds.pomdp import PROBLEM_FILES, read_pomdp

DEFAULTS: dict[str, Any] = {
    "sources": [],
    "learners": ["clasm"],
    "seeds": 3,
    "steps": [],
    "fresh_steps": 10_000,
    "explore": "",
    "out": "",
    "settings": {},
    "columns": {},
}
COLUMN_OPTIONS = {"action", "episode", "ignore", "keep", "columns", "missing", "alignment"}


@dataclass(frozen=True)
class Config:
    out: Path
    cells: list[Cell]
    materials: dict[str, Material]


def read_config(path: Path) -> Config:
    """Paths in the file are relative to it."""
    try:
        given = tomllib.loads(path.read_text("utf-8-sig"))
        if odd := sorted(given.keys() - DEFAULTS.keys()):
            raise ClasmError(f"{odd[0]!r} is none of {', '.join(DEFAULTS)}.")
        return _expand(DEFAULTS | given, path)
    except OSError as error:
        raise ClasmError(f"Cannot read {error.filename}: {error.strerror}.") from error
    except ValueError as error:
        raise ClasmError(f"In {path}: {error}") from error


def _expand(config: dict[str, Any], path: Path) -> Config:
    sources, learners = (_several(config, name, str) for name in ("sources", "learners"))
    seeds, steps, (fresh, *_) = (
        _several(config, n, int) for n in ("seeds", "steps", "fresh_steps")
    )
    if not isinstance(config["seeds"], list):
        check_limit("cells in a sweep", seeds[0])
        seeds = list(range(seeds[0]))
    if not (sources and learners and seeds):
        raise ClasmError("a sweep needs at least one source, learner and seed.")
    (settings,), (columns,) = (_several(config, name, dict) for name in ("settings", "columns"))
    if odd := sorted(columns.keys() - COLUMN_OPTIONS):
        raise ClasmError(f"[columns] takes {some(sorted(COLUMN_OPTIONS))}, not {odd[0]!r}.")
    variants = [(name, one) for name in learners for one in _variants(name, settings)]
    known = {*LEARNERS, *(setting for name in learners for setting in setting_names(name))}
    if odd := sorted(settings.keys() - known):
        raise ClasmError(f"none of the learners has a setting {odd[0]!r}.")
    check_limit("cells in a sweep", len(sources) * len(variants) * max(1, len(steps)) * len(seeds))
    explore = str(config["explore"])
    if explore and (explore not in EXPLORERS or learners != ["clasm"] or any(map(is_log, sources))):
        raise ClasmError(f"explore is one of {', '.join(EXPLORERS)}, for clasm in worlds alone.")
    cells, materials = [], {}
    for source in sources:
        materials[source], digest = _material(source, path.parent, columns)
        sizes = steps or [None if is_log(source) else WORLD_STEPS]
        for (learner, chosen), size, seed in product(variants, sizes, seeds):
            cells.append(Cell(source, digest, learner, chosen, size, fresh, seed, explore))
    return Config(path.parent / (str(config["out"]) or f"{path.stem}-results"), cells, materials)


def _several(config: dict[str, Any], name: str, kind: type) -> list[Any]:
    values = config[name] if isinstance(config[name], list) else [config[name]]
    if not all(type(value) is kind for value in values):
        wanted = {str: "text", int: "whole numbers", dict: "a table"}[kind]
        raise ClasmError(f"{name} should hold {wanted}.")
    return [value for at, value in enumerate(values) if value not in values[:at]]


def _variants(learner: str, settings: dict[str, Any]) -> list[dict[str, Any]]:
    """Every combination of the shared settings that a learner has, and of its own."""
    names, (own,) = setting_names(learner), _several({learner: {}} | settings, learner, dict)
    if odd := sorted(own.keys() - names):
        raise ClasmError(f"the {learner} learner has no setting {odd[0]!r}.")
    mine = {name: value for name, value in settings.items() if name in names} | own
    choices = [value if isinstance(value, list) else [value] for value in mine.values()]
    return [dict(zip(mine, values, strict=True)) for values in product(*choices)]


def _material(source: str, folder: Path, columns: dict[str, Any]) -> tuple[Material, str]:
    if source.lower().endswith(PROBLEM_FILES):
        return read_pomdp(folder / source), hashlib.sha256(
            (folder / source).read_bytes()
        ).hexdigest()
    if not is_log(source):
        return source, ""
    experience = read_log(source if source.startswith("minari:") else folder / source, **columns)
    return experience, experience.digest()
