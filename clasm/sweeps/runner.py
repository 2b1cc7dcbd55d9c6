"""Running the cells that are not finished yet, and gathering all of them into one table."""

import json
import logging
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from clasm.base.errors import ClasmError
from clasm.base.files import staged
from clasm.learners.base import Progress, quietly
from clasm.sources.writing import as_csv
from clasm.sweeps.cells import BY_LEVEL, Cell, Material, run_cell
from clasm.sweeps.config import read_config

log = logging.getLogger("clasm")

DEATHS = 2  # in a row, before cells run one at a time; as many again, and the cell is the cause

Work = list[tuple[Cell, Material]]
Results = Iterator[tuple[Cell, dict[str, Any]]]


def sweep(
    path: str | PathLike[str],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = quietly,
) -> pd.DataFrame:
    """Run a sweep's file, write its table and figures, and return the table."""
    from clasm.report.sweep_figures import save_level_figures, save_sweep_figures

    config = read_config(Path(path))
    folder = config.out / "cells"
    if (
        config.out.exists()
        and not folder.is_dir()
        and (config.out.is_file() or any(config.out.iterdir()))
    ):
        raise ClasmError(f"{config.out} exists and is not a sweep's folder. Set another `out`.")
    results = {cell.key: _saved(folder / f"{cell.key}.json") for cell in config.cells}
    work = [(cell, config.materials[cell.source]) for cell in config.cells if not results[cell.key]]
    done = len(config.cells) - len(work)
    progress("cells", done, len(config.cells))
    for cell, result in _on_dask(work, scheduler) if scheduler else _locally(work, jobs):
        results[cell.key], done = result, done + 1
        if "failure" in result:  # not saved, so the next run tries it again
            log.warning(
                "%s on %s, seed %d, failed: %s",
                cell.learner,
                cell.source,
                cell.seed,
                result["failure"],
            )
        else:
            with staged(folder / f"{cell.key}.json") as draft:
                draft.write_text(json.dumps(result))
        progress("cells", done, len(config.cells))
    levels = [(cell, own) for cell in config.cells for own in _levels(results[cell.key])]
    table = _table([(cell, results[cell.key]) for cell in config.cells])
    by_level = _table(levels).drop(columns=["failure", "levels_trained"], errors="ignore")
    for name, rows in (("results", table), ("levels", by_level)):
        with staged(folder.parent / f"{name}.csv") as draft:
            folder.mkdir(exist_ok=True)
            draft.write_bytes(as_csv(rows))
    save_sweep_figures(table, config.out)
    save_level_figures(by_level, config.out)
    table.attrs["folder"] = config.out
    return table


def _saved(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return {}


def _levels(measures: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Each level's measures, from a cell's. `steps` still tells which cell it is."""
    for own in measures.get(BY_LEVEL, ()):
        yield {
            "level": own["levels_trained"],
            "steps_taken": own["steps"],
            **own,
            "steps": measures["steps"],
        }


def _table(results: list[tuple[Cell, dict[str, Any]]]) -> pd.DataFrame:
    """The columns before `steps` say what was run; those after `seed` what came of it."""
    settings = dict.fromkeys(name for cell, _ in results for name in cell.settings)
    rows = []
    for cell, measures in results:
        chosen = {
            name: json.dumps(v) if isinstance(v, dict) else v for name, v in cell.settings.items()
        }
        named = {"source": cell.source, "learner": cell.learner, **settings, **chosen}
        rows.append(named | {"steps": cell.steps, "seed": cell.seed} | measures)
    table = pd.DataFrame(rows).drop(columns=BY_LEVEL, errors="ignore")
    return table.reindex(columns=[*table.columns.drop("failure", errors="ignore"), "failure"])


def _labelled(cell: Cell, material: Material) -> tuple[Cell, dict[str, Any]]:
    return cell, run_cell(cell, material)


def _locally(work: Work, jobs: int | None) -> Results:
    from joblib import Parallel, delayed

    left, deaths = {one[0].key: one for one in work}, 0
    while left:
        alone = deaths >= DEATHS
        batch = list(left.values())[: 1 if alone else None]
        try:
            pool = Parallel(jobs or -1, return_as="generator_unordered", batch_size=1)
            for cell, result in pool(delayed(_labelled)(*one) for one in batch):
                del left[cell.key]
                deaths = 0
                yield cell, result
        except BrokenExecutor:
            deaths += 1
            log.warning("A worker was killed. Its cells will run again.")
        if deaths == 2 * DEATHS:
            deaths, (cell, _) = 0, left.pop(batch[0][0].key)
            yield cell, {"failure": "its worker was killed each time, perhaps for lack of memory"}


def _on_dask(work: Work, address: str) -> Results:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise ClasmError('A scheduler needs the dask extra: pip install ".[dask]"') from error
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise ClasmError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if work and not client.nthreads():
            log.warning("The scheduler has no workers. Waiting for `dask worker %s`.", address)
        cells = {client.submit(run_cell, *one, pure=False): one[0] for one in work}
        for future in as_completed(cells):
            try:
                yield cells[future], future.result()
            except Exception as error:  # such as a cell that kills every worker it is given to
                yield cells[future], {"failure": f"{type(error).__name__}: {error}"}
