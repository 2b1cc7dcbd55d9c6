"""Logs: tables with what was sensed and the action taken next."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from clasm.base.errors import ClasmError, some
from clasm.data.experience import Experience
from clasm.data.facts import Signature
from clasm.sources import datasets, tables
from clasm.sources.sheet import Options, Table
from clasm.sources.signatures import read_signature
from clasm.sources.trajectories import is_trajectory, read_walks, trajectories
from clasm.sources.transitions import transitions

READERS = {
    ".parquet": tables.read_parquet,
    ".pq": tables.read_parquet,
    ".jsonl": tables.read_json_lines,
    ".ndjson": tables.read_json_lines,
    ".xlsx": tables.read_workbook,
    ".npz": datasets.read_npz,
}
UNREAD = (".xls", ".ods", ".json")


def read_log(
    source: Any,
    *,
    action: str | None = None,
    episode: str | None = None,
    ignore: Collection[str] = (),
    keep: Collection[str] = (),
    columns: Mapping[str, str] | None = None,
    missing: Collection[str] = (),
    alignment: str | None = None,
    like: Mapping[str, Any] | None = None,
    ignore_if_present: Collection[str] = (),
    signature: str | PathLike[str] | None = None,
) -> Experience:
    """The transitions in a file, a pandas or polars frame, a Minari dataset, or a list of them.

    columns: the role or type of any column, such as {"won": "end", "floor": "category"}.
    action, episode, ignore, keep: short for the roles action, episode, ignored and sensor.
    missing: texts that mean Unknown.
    alignment: "next" if a row's action is taken after it, "previous" if it led to that row.
    like: how another log was read, as a model's `log_columns` gives it. Neither its columns nor
        those in `ignore_if_present` need exist.
    signature: a PDDL domain that gives the types of the objects in trajectory files.
    """
    if alignment not in (None, "next", "previous"):
        raise ClasmError(f"alignment must be next or previous, not {alignment!r}.")
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise ClasmError("There is no log to read.")
    stated = _all(keep, "sensor") | _all(ignore, "ignored") | _all(episode or (), "episode")
    stated |= columns or {}
    with _reading(sources):
        walked = any(map(is_trajectory, sources))
    if walked or signature:
        if stated or action or missing or alignment:
            raise ClasmError("Trajectory files have no columns to name or shift.")
        return _read_trajectories(sources, signature)
    like = like or {}
    remembered = _all(ignore_if_present, "ignored") | like.get("columns", {})
    named = (
        name for name, how in [*stated.items(), *remembered.items()] if how.startswith("action")
    )
    action = action or next(named, "action")
    unknown = [*_all(missing, ""), *like.get("missing", ())]
    options = Options(action, stated, unknown, alignment, remembered, like.get("alignment"))
    parts = []
    for one in sources:
        with _reading([one]):
            parts += _read(one, options)
    pa.default_memory_pool().release_unused()
    with _reading(sources):
        return transitions(parts, options)


def _all(names: Collection[str], how: str) -> dict[str, str]:
    return dict.fromkeys([names] if isinstance(names, str) else names, how)


def _read(source: Any, options: Options) -> list[Table]:
    if hasattr(source, "columns"):
        return tables.read_frame(source)
    if not isinstance(source, str | PathLike):
        raise ClasmError(f"a {type(source).__name__} is not a path or a frame.")
    path, suffix = Path(source), Path(source).suffix.lower()
    if str(source).startswith("minari:") or (path / "data").is_dir():
        alignment = options.alignment or options.remembered_alignment
        return datasets.read_minari(str(source), options.action, alignment)
    if suffix in UNREAD:
        raise ClasmError(f"{suffix} files are not read. Save it as CSV, .xlsx or .jsonl.")
    return READERS.get(suffix, tables.read_csv)(path, options.action)


def _read_trajectories(sources: Sequence[Any], domain: str | PathLike[str] | None) -> Experience:
    with _reading([domain]):
        signature = read_signature(Path(domain)) if domain else Signature()
    walks = []
    for one in sources:
        with _reading([one]):
            walks += read_walks(one, signature)
    with _reading(sources):
        return trajectories(walks, signature)


@contextmanager
def _reading(sources: Sequence[Any]) -> Iterator[None]:
    names = some((s if isinstance(s, str | PathLike) else "the table" for s in sources), 3)
    try:
        yield
    except OSError as error:
        raise ClasmError(f"Cannot read {names}: {error.strerror or error}.") from error
    except ClasmError as error:
        raise ClasmError(f"Cannot read {names}: {error}") from error
