"""Commands that read a run."""

import filecmp
import json
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from clasm.base.files import refuse_existing, staged
from clasm.cli import options
from clasm.cli.options import log_options, say
from clasm.sources import WORLD_STEPS, experience_from, fresh_seed

Action = Annotated[str | None, Option(help="Only this action.")]
Item = Annotated[str | None, Option(help="Only this item.")]
Level = Annotated[int | None, Option(min=1, help="Only this level.")]


def predict(
    run: options.Run,
    log: Annotated[Path, Argument(help="The log to predict.")],
    out: Annotated[Path, Option(help="The CSV file to write.")],
    overwrite: options.Overwrite = False,
    action: options.ActionColumn = None,
    episode: options.EpisodeColumn = None,
    ignore: options.Ignore = None,
    column: options.Column = None,
    missing: options.Missing = None,
    alignment: options.Alignment = None,
) -> None:
    """Write the predicted next value of every sensor, for each transition of a log."""
    from clasm.model.model import load
    from clasm.sources.logs import read_log
    from clasm.sources.writing import as_csv

    model = load(run)
    columns = model.log_columns | log_options(action, episode, ignore, alignment, column, missing)
    steps = read_log(log, **columns)
    with staged(out) as draft:
        with draft.open("wb") as file:
            for number, table in enumerate(model.predictions(steps)):
                file.write(as_csv(table, header=not number))
        if not overwrite:
            _make_way(out, draft)
    say(f"Wrote {len(steps):,} predictions to {out}")


def score(
    run: options.Run,
    source: options.Source,
    steps: options.Steps = None,
    seed: Annotated[int | None, Option(min=0, help="By default, not the run's seed.")] = None,
    as_json: options.Json = False,
    action: options.ActionColumn = None,
    episode: options.EpisodeColumn = None,
    ignore: options.Ignore = None,
    column: options.Column = None,
    missing: options.Missing = None,
    alignment: options.Alignment = None,
    masked: options.Masked = False,
) -> None:
    """Measure a run's errors on a log, or on fresh steps in a world."""
    from clasm.model.model import load
    from clasm.views.text import score_table

    model = load(run)
    seed = fresh_seed(model.settings.get("seed", 0)) if seed is None else seed
    columns = model.log_columns | log_options(action, episode, ignore, alignment, column, missing)
    result = model.score(
        experience_from(source, steps or WORLD_STEPS, seed, masked, **columns)[:steps]
    )
    if result.unscored_steps:
        say(f"{result.unscored_steps:,} of {result.steps:,} steps have no known outcome.")
    print(json.dumps(asdict(result)) if as_json else score_table(result))


def plot(
    run: options.Run,
    action: Action = None,
    item: Annotated[
        str | None, Option(help="Draw this item's plane, or this number's pieces.")
    ] = None,
    level: Level = None,
    suffix: Annotated[str, Option("--format", help="png, svg or pdf.")] = "png",
) -> None:
    """Draw a run's figures into its figures/ folder."""
    from clasm.model.model import load
    from clasm.report.figures import save_figures

    for path in save_figures(load(run), run / "figures", suffix, action, item, level):
        print(path)


def compare(
    runs: Annotated[list[Path], Argument(help="Two or more run folders.")],
    on: Annotated[str | None, Option(help="A log or world. By default, the first run's.")] = None,
    steps: options.Steps = None,
    as_json: options.Json = False,
    figure: Annotated[Path | None, Option(help="Also draw the comparison in this file.")] = None,
    html: Annotated[Path | None, Option(help="Also write it as a page to this file.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Match the schemas of several runs by meaning, and set their errors and costs side by side."""
    from clasm.report.comparison import compare

    for target in filter(None, (figure, html)):
        refuse_existing(target, overwrite)
    comparison = compare(*runs, on=on, steps=steps)
    print(json.dumps(comparison.to_json()) if as_json else comparison)
    if html:
        from clasm.report.comparison_page import comparison_page

        with staged(html) as draft:
            draft.write_text(comparison_page(comparison), "utf-8")
    if figure:
        from clasm.report.comparison_figure import draw_comparison
        from clasm.report.style import save_figure

        save_figure(draw_comparison(comparison), figure)


def _make_way(path: Path, new: Path) -> None:
    """Move what looks like earlier predictions aside, and refuse to replace anything else."""
    if not path.is_file():
        refuse_existing(path, False)
    elif path.stat().st_size and not filecmp.cmp(path, new, shallow=False):
        with path.open("rb") as theirs, new.open("rb") as ours:
            refuse_existing(path, theirs.readline() == ours.readline())
        spares = (path.with_name(f"{path.name}.{number}.old") for number in count(1))
        say(f"Kept the earlier file as {path.rename(next(p for p in spares if not p.exists()))}")
