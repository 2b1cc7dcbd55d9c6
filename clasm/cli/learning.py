"""Commands that gather experience and learn from it."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from clasm.base.errors import ClasmError
from clasm.cli import options
from clasm.cli.options import log_options, say
from clasm.cli.progress import progress_display
from clasm.learners import LEARNERS, make_learner
from clasm.sources import WORLD_STEPS, is_log


def learn(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help=f"Log files, or a world. {options.WORLD_HELP}"),
    ],
    out: Annotated[
        Path | None, Option(help="The run folder [default: a new one in runs/].")
    ] = None,
    learner: Annotated[str, Option(help=f"One of {', '.join(LEARNERS)}.")] = "clasm",
    levels: Annotated[int | None, Option(min=1, help="Train exactly this many levels.")] = None,
    steps: options.Steps = None,
    seed: Annotated[
        int | None, Option(min=0, help="Seed for everything random [default: 0].")
    ] = None,
    published: Annotated[bool, Option("--published", help="The paper's method alone.")] = False,
    trainer: Annotated[str | None, Option(help="fast (the default) or minisom.")] = None,
    side: Annotated[
        int | None, Option(min=1, help="Nodes along a map's side [default: 10].")
    ] = None,
    threads: Annotated[int | None, Option(min=1, help="Maps to train at once.")] = None,
    effort: Annotated[
        float | None, Option(help="Multiplies the budget for hidden state [default: 1].")
    ] = None,
    megabytes: Annotated[
        float | None, Option(help="Memory budget for marginal attribution [default: 512].")
    ] = None,
    explore: Annotated[
        str | None, Option(help="Each level gathers its own steps: random, drescher or curious.")
    ] = None,
    drive: Annotated[
        list[str] | None, Option(help='For neural: act on drives such as "dead:-1".')
    ] = None,
    family: Annotated[
        list[str] | None,
        Option(
            help='Sensors that form a line, "lamp=a,b,c", or rows of a grid between semicolons.'
        ),
    ] = None,
    no_family: Annotated[list[str] | None, Option(help="A family to keep ground, or all.")] = None,
    signature: Annotated[
        Path | None, Option(help="A PDDL domain that gives the types in trajectory files.")
    ] = None,
    figures: Annotated[bool, Option(help="Draw the run's figures.")] = True,
    overwrite: options.Overwrite = False,
    resume: Annotated[bool, Option("--resume", help="Go on with an interrupted run.")] = False,
    earlier: Annotated[
        Path | None,
        Option("--from", help="Add levels to this run. --steps and --levels count its own too."),
    ] = None,
    synthetic_items: Annotated[bool, Option(help="Make synthetic items.")] = True,
    composite_actions: Annotated[bool, Option(help="Make composite actions.")] = True,
    action: options.ActionColumn = None,
    episode: options.EpisodeColumn = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    column: options.Column = None,
    missing: options.Missing = None,
    alignment: options.Alignment = None,
    masked: options.Masked = False,
) -> None:
    """Learn schemas from a log or a world, and save them in a run folder."""
    from clasm.cli import aside, jobs
    from clasm.learners.checkpoints import (
        claim_folder,
        discard,
        fit_resumably,
        is_finished,
        unfinished,
    )
    from clasm.run.storage import check_target
    from clasm.sources.logs import read_log
    from clasm.views import text
    from clasm.views.columns import column_table

    source = sources[0]
    if out and not resume:
        check_target(out, overwrite)
    settings = {
        "levels": levels,
        "trainer": trainer,
        "side": side,
        "threads": threads,
        "published": published or None,
        "megabytes": megabytes,
        "effort": effort,
        "drives": _drives(drive),
        "families": _families(family),
        "no_families": no_family or None,
        "synthetic_items": synthetic_items and None,
        "composite_actions": composite_actions and None,
    }
    start = None
    if earlier:
        start, chosen = jobs.continuing(earlier, learner, seed, settings)
        explore = explore or (start.training.explore if not is_log(source) else None)
    else:
        chosen = make_learner(learner, seed=seed or 0, **settings)
    columns = log_options(action, episode, ignore, alignment, column, missing, keep)
    columns |= {"signature": signature} if signature else {}
    work: jobs.Work
    if is_log(source) or len(sources) > 1:
        if explore or masked:
            raise ClasmError(
                f"--{'masked' if masked else 'explore'} needs a world, and this source is a log."
            )
        experience = read_log(sources, **(columns or (start.log_columns if start else {})))[:steps]
        say(column_table(experience))
        columns = experience.reading.options if experience.reading else {}
        work = jobs.Recorded(chosen, experience, None, start)
    elif columns:
        option = next(iter(columns)).removesuffix("s")
        raise ClasmError(f"--{option} is for logs, and {source} is a world.")
    else:
        work = jobs.in_world(source, chosen, explore, steps, masked, start)
    say(str(work))
    stem = re.sub(r"[^\w-]+", "-", Path(source).stem.split(":")[-1]) or "run"
    given, out = out, out or claim_folder(Path("runs", stem), resume)
    if resume and is_finished(out, work.job()):
        say(f"{out} is finished already.")
        return
    check_target(out, overwrite)
    try:
        with aside.compiling(threads), progress_display() as progress:
            afresh = overwrite and not resume
            model = fit_resumably(work.job(progress), unfinished(out), afresh)
            if model is None:
                raise ClasmError(f"{earlier} has run its course. Give more --steps or --levels.")
            model = work.scored(model, progress)
        model = model.trained(source=source, explore=explore, columns=columns)
        model.save(out, overwrite=overwrite)
    finally:
        if not given:
            with suppress(OSError):
                out.rmdir()  # only if nothing was saved in it
    discard(unfinished(out))
    print(text.summary(model), flush=True)
    if figures:
        say("Drawing figures")
        aside.draw(model, out, threads)
    say(f"Saved {len(model.schemas):,} schemas. Open {out / 'report.html'} to explore.")


def record(
    world: options.World,
    out: Annotated[Path, Option(help="The CSV file to write.")],
    steps: options.Steps = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    masked: options.Masked = False,
) -> None:
    """Take random actions in a world, and write the log."""
    from clasm.base.files import refuse_existing
    from clasm.sources.environments import record
    from clasm.sources.writing import write_log

    refuse_existing(out, overwrite)
    experience = record(world, steps or WORLD_STEPS, seed=seed, masked=masked)
    write_log(experience, out, overwrite=overwrite)
    say(f"Wrote {len(experience):,} steps to {out}")


def _drives(given: list[str] | None) -> dict[str, float] | None:
    try:
        pairs = (drive.rsplit(":", 1) for drive in given or ())
        return {conditions: float(value) for conditions, value in pairs} or None
    except ValueError:
        raise ClasmError(
            'A drive is conditions, a colon and a number, such as "dead:-1".'
        ) from None


def _families(given: list[str] | None) -> dict[str, list] | None:
    families = {}
    for name, _, members in (family.partition("=") for family in given or ()):
        rows = [[member.strip() for member in row.split(",")] for row in members.split(";")]
        families[name.strip()] = rows if len(rows) > 1 else rows[0]
    return families or None
