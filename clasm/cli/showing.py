"""The command that lists a run's schemas."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from clasm.base.errors import ClasmError
from clasm.cli import options
from clasm.cli.options import say
from clasm.cli.using import Action, Item, Level
from clasm.core.schema import Schema
from clasm.sources import experience_from

if TYPE_CHECKING:
    from clasm.data.experience import Experience
    from clasm.run.record import Record


def show(
    run: options.Run,
    action: Action = None,
    item: Item = None,
    level: Level = None,
    ground: Annotated[bool, Option("--ground", help="Spell general schemas out.")] = False,
    as_json: options.Json = False,
) -> None:
    """List a run's schemas, the most trusted first."""
    from clasm.run.storage import read
    from clasm.views import text

    saved = read(run, maps=False)
    model = saved.ground() if ground else saved
    schemas = [schema for schema in model.select(action, item) if level in (None, schema.level)]
    if as_json:
        ids = _ids(saved.schemas, model.schemas)
        print(json.dumps([{"id": ids[id(schema)]} | schema.to_json() for schema in schemas]))
        return
    print(text.schema_table(sorted(schemas, key=lambda s: s.action in model.vocabulary.goals)))
    for note in filter(None, (text.item_table(model, schemas), text.noise_note(model))):
        print(f"\n{note}")


def rename(
    run: options.Run,
    names: Annotated[list[str], Argument(metavar="OLD=NEW...", help="Such as s1=unlocked.")],
) -> None:
    """Rename a run's synthetic items, in its model, its page and its figures."""
    from clasm.model.model import load

    if odd := [name for name in names if "=" not in name]:
        raise ClasmError(f"Write the old name, = and the new one, not {odd[0]!r}.")
    model = load(run).renamed(dict(name.split("=", 1) for name in names))
    suffixes = [path.suffix[1:] for path in run.glob("figures/growth.*")]
    replace(model, sample=_training_sample(model)).save(run, overwrite=True)
    for suffix in suffixes:
        from clasm.report.figures import save_figures

        save_figures(model, run / "figures", suffix)


def _training_sample(model: Record) -> Experience | None:
    """The steps that the run's page quotes, if its source still gives the same ones."""
    from clasm.run.record import sample_of

    training, seed = model.training, model.settings.get("seed", 0)
    if training.source:
        with suppress(ClasmError):
            steps = experience_from(training.source, training.steps, seed, **model.log_columns)
            if steps[: training.steps].digest() == training.digest:
                return sample_of(steps[: training.steps])
    say("The run's steps could not be read again, so its page now quotes none.")
    return None


def _ids(listed: Sequence[Schema], shown: Sequence[Schema]) -> dict[int, str]:
    """By each schema's identity: its place in the run, and for an instance its number too."""
    places, seen = {id(schema): place for place, schema in enumerate(listed)}, Counter[int]()
    ids = {}
    for schema in shown:
        place = places[id(schema.listed)]
        seen[place] += 1
        ids[id(schema)] = f"{place}.{seen[place]}" if schema.general else str(place)
    return ids
