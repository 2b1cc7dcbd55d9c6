"""Several runs side by side."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from clasm.base.errors import ClasmError, printable, some
from clasm.core.schema import RELIABLE
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience
from clasm.model.model import Model, load
from clasm.report import landmarks
from clasm.report.matching import KINDS, MEANINGS, Claims, Match, claims, match, stepping_stones
from clasm.sources import WORLD_STEPS, experience_from, fresh_seed, is_log
from clasm.views.pages import source_name
from clasm.views.text import shortened, table

log = logging.getLogger("clasm")

EXAMPLES = 2  # of each kind of match
ORIGINS = {"learner": "learner", "source": "learned from"}
MEASURES = {
    "wrong_items": "wrong items a step",
    "no_change_wrong_items": "(predicting no change)",
    "schemas": "schemas",
    "reliable_schemas": "reliable schemas",
    "composite_schemas": "schemas of composite actions",
    "stepping_stones": "stepping-stone schemas",
    "conditions": "conditions a schema",
    "synthetic_items": "synthetic items",
    "seconds": "seconds to learn",
    "peak_megabytes": "peak memory (MB)",
}


@dataclass(frozen=True)
class Comparison:
    steps: int
    runs: dict[str, dict[str, Any]]  # ORIGINS, MEASURES, and "landmarks" in the microworld
    matches: dict[tuple[str, str], list[Match]]  # the first run's claims, against the second's
    source: str | None  # the name of the log or world that the steps came from
    trained_on_it: list[str]  # the runs that learned from these very steps
    vocabularies: dict[str, Vocabulary]

    def counts(self, pair: tuple[str, str]) -> dict[str, int]:
        counted = Counter(found.kind for found in self.matches[pair])
        return {kind: counted[kind] for kind in KINDS}

    def examples(self, pair: tuple[str, str], kind: str) -> list[Match]:
        """The best attested matches of a kind, with short schemas and On results first."""
        found = [one for one in self.matches[pair] if one.kind == kind]
        found.sort(key=lambda m: 0.01 * len(m.schema.result) - m.schema.confidence - m.result.on)
        return list({id(one.schema): one for one in found[: 20 * EXAMPLES]}.values())[:EXAMPLES]

    def example_rows(self, pair: tuple[str, str]) -> list[tuple[str, str, str, str]]:
        return [
            (kind, str(m.result), shortened(m.schema), shortened(m.other) if m.other else "")
            for kind in KINDS
            for m in self.examples(pair, kind)
        ]

    def to_json(self) -> dict[str, Any]:
        named = {pair: {"run": pair[0], "against": pair[1]} for pair in self.matches}
        return {
            "on": self.source,
            "steps": self.steps,
            "warning": self.warning,
            "kinds": MEANINGS,
            "runs": [{"run": name, **measures} for name, measures in self.runs.items()],
            "pairs": [names | {"counts": self.counts(pair)} for pair, names in named.items()],
            "matches": [
                names | found.to_json()
                for pair, names in named.items()
                for found in self.matches[pair]
            ],
        }

    @property
    def basis(self) -> str:
        """The steps that the runs were compared on."""
        return f"{self.steps:,} steps" + (f" of {self.source}" if self.source else "")

    @property
    def warning(self) -> str | None:
        if not self.trained_on_it:
            return None
        return (
            f"The errors of {some(self.trained_on_it)} are on the training log. "
            "Give fresh steps with --on."
        )

    def rows(self) -> list[list[str]]:
        """A row for each measure and landmark family, with a column for each run."""
        runs = list(self.runs.values())
        rows = [[title, *(run[key] or "-" for run in runs)] for key, title in ORIGINS.items()]
        rows += [[title, *(_number(run[key]) for run in runs)] for key, title in MEASURES.items()]
        for family in runs[0].get("landmarks", ()):
            rows.append([family, *("{} of {}".format(*run["landmarks"][family]) for run in runs)])
        return rows

    def __str__(self) -> str:
        header = [printable(f"on {self.basis}"), *map(printable, self.runs)]
        counts = ([*pair, *map(_number, self.counts(pair).values())] for pair in self.matches)
        parts = [
            table(header, self.rows(), left=[0]),
            table(["claims of", "against", *KINDS], counts, left=[0, 1]),
            table(["a claim is", "if"], MEANINGS.items(), left=[0, 1]),
        ]
        for pair in self.matches:
            header = ["examples", "about", *map(printable, pair)]
            parts.append(table(header, self.example_rows(pair), left=range(4)))
        return "\n\n".join(parts)


def compare(*runs: Any, on: Experience | str | None = None, steps: int | None = None) -> Comparison:
    """Compare models or run folders, given one by one, as a list, or as a dict by name.

    `on` is the experience, log or world to compare them on: by default the first run's source.
    """
    models = _named(
        runs[0] if len(runs) == 1 and isinstance(runs[0], Mapping | list | tuple) else runs
    )
    if len(models) < 2:
        raise ClasmError("A comparison needs at least two runs.")
    (first, model), *rest = models.items()
    for name, other in rest:
        sensed = (m.vocabulary.logged for m in (model, other))
        mine, theirs = ({sensor.name for sensor in own} for own in sensed)
        if odd := sorted(mine ^ theirs):
            raise ClasmError(
                f"{first} and {name} are over different items. Only one has {some(odd)}."
            )
    source = None if isinstance(on, Experience) else str(on or _own_source(model))
    experience = on if isinstance(on, Experience) else _steps(model, str(source), steps)
    said = {name: claims(model, experience) for name, model in models.items()}
    comparison = Comparison(
        len(experience),
        {name: _measures(model, said[name], experience) for name, model in models.items()},
        {(a, b): match(said[a], said[b]) for a, b in permutations(models, 2)},
        source and source_name(source),
        [name for name, model in models.items() if _has_seen(model, experience, source)],
        {name: model.vocabulary for name, model in models.items()},
    )
    if comparison.warning:
        log.warning("%s", printable(comparison.warning))
    return comparison


def _named(runs: Any) -> dict[str, Model]:
    models: dict[str, Model] = {}
    for given, run in runs.items() if isinstance(runs, Mapping) else ((None, run) for run in runs):
        model = run if isinstance(run, Model) else load(run)
        name = given or (model.settings.get("learner", "model") if run is model else str(run))
        models[f"{name} ({len(models) + 1})" if name in models else name] = model
    return models


def _own_source(model: Model) -> str:
    source = model.training.source
    if source is None or (is_log(source) and not Path(source).is_file()):
        raise ClasmError("Say which log or world to compare the runs on, with --on.")
    return source


def _steps(model: Model, source: str, steps: int | None) -> Experience:
    seed, columns = fresh_seed(model.settings.get("seed", 0)), model.log_columns
    return experience_from(source, steps or WORLD_STEPS, seed, **columns)[:steps]


def _has_seen(model: Model, experience: Experience, source: str | None) -> bool:
    """Whether it learned from this file, or from these steps under any name."""
    own = model.training.source
    if source and own and is_log(source) and Path(source).resolve() == Path(own).resolve():
        return True
    if model.sample:
        return model.sample.digest() == experience[: len(model.sample)].digest()
    return model.training.digest == experience.digest()


def _measures(model: Model, said: Claims, experience: Experience) -> dict[str, Any]:
    score, schemas = model.score(experience), model.schemas
    measures = {
        "learner": model.settings.get("learner"),
        "source": model.training.source and source_name(model.training.source),
        "wrong_items": score.wrong_items,
        "no_change_wrong_items": score.no_change_wrong_items,
        "schemas": len(schemas),
        "reliable_schemas": sum(schema.reliability >= RELIABLE for schema in schemas),
        "composite_schemas": sum(schema.action in model.vocabulary.goals for schema in schemas),
        "stepping_stones": stepping_stones(said),
        "conditions": float(np.mean([len(schema.context) for schema in schemas] or 0)),
        "synthetic_items": len(model.synthetic_items),
        "seconds": model.training.seconds,
        "peak_megabytes": model.training.peak_megabytes,
    }
    if landmarks.applies(model):
        measures["landmarks"] = landmarks.landmarks(model, experience)
    return measures


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.3g}"
