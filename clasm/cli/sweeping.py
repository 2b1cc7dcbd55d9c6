"""The command that runs a sweep."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from clasm.cli.options import say
from clasm.cli.progress import progress_display


def sweep(
    config: Annotated[Path, Argument(help="A TOML file of sources, learners, settings and seeds.")],
    jobs: Annotated[int | None, Option(min=1, help="Local processes [default: all cores].")] = None,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
) -> None:
    """Run sources x learners x settings x seeds into one table and figures."""
    from clasm.base.intervals import mean_and_margin
    from clasm.report.sweep_figures import variants
    from clasm.sweeps import sweep
    from clasm.views.text import table

    with progress_display(counting=True) as progress:
        results = sweep(config, jobs=jobs, scheduler=scheduler, progress=progress)
    failed = results["failure"].notna()
    finished = results.assign(variant=variants(results))[~failed]
    rows = [
        (
            *key,
            "{:.4f} ± {:.4f}".format(*mean_and_margin(group["wrong_items"])).removesuffix(" ± nan"),
        )
        for key, group in finished.groupby(["source", "variant", "steps"], sort=False)
    ]
    print(table(("source", "learner", "steps", "wrong items a step"), rows, left=[0, 1]))
    written = results.attrs["folder"] / "results.csv"
    say(f"{len(finished):,} of {len(results):,} cells finished. The table is {written}")
    raise Exit(int(failed.any()))
