"""Writing logs and other tables as CSV."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from clasm.base.errors import ClasmError
from clasm.base.files import refuse_existing, staged
from clasm.data.amounts import as_cells
from clasm.data.columns import relabelled
from clasm.data.experience import Experience, require_steps
from clasm.data.sensors import UNKNOWN, Column, code_type
from clasm.data.spelling import escaped
from clasm.sources.logs import READERS, UNREAD
from clasm.sources.sheet import Options, Table
from clasm.sources.transitions import transitions

ROWS_AT_ONCE = 8192  # Arrow's 1,024 spends its time setting up each batch


def write_log(
    experience: Experience, path: str | PathLike[str], *, overwrite: bool = False
) -> None:
    """Write a CSV log that `read_log` reads back to the same transitions."""
    require_steps(experience)
    path = Path(path)
    refuse_existing(path, overwrite)
    if clash := {"action", "episode"} & {sensor.name.lower() for sensor in experience.sensors}:
        raise ClasmError(f"A log cannot hold a sensor named {clash.pop()!r}.")
    if path.suffix.lower() in (*READERS, *UNREAD):
        raise ClasmError(f"Logs are written as CSV, so the name cannot end in {path.suffix}.")
    episodes = np.cumsum(np.append(False, experience.starts[1:]))
    rows = np.arange(len(experience)) + episodes

    def spread(column: Column) -> Column:
        before, after = column.codes if column.codes.ndim == 2 else (column.codes, UNKNOWN)
        codes = np.empty(rows[-1] + 2, before.dtype)
        codes[rows + 1] = after
        codes[rows] = before
        return replace(column, codes=codes)

    readings = [Column("episode", np.arange(episodes[-1] + 1.0), np.stack([episodes] * 2))]
    readings += [experience.column(sensor.name) for sensor in experience.senses]
    taken = Column("action", np.array(experience.action_names, object), experience.actions)
    readings.append(
        as_cells(np.stack([c.numbers() for c in experience.amounts], 1))
        if experience.amounts
        else taken
    )
    meant = {sensor.name: sensor.type for sensor in experience.senses}
    roles = {sensor.role for sensor in experience.sensors}
    for role, column in experience.outcomes.items():
        if role in roles or (role == "limit" and experience.truncated.any()):
            readings.append(column)
            meant[column.name] = role
    columns = list(map(spread, readings))
    stated = _to_state(columns, meant, experience)
    columns = [
        replace(c, name=f"{c.name}:{stated[c.name]}") if c.name in stated else c for c in columns
    ]
    with staged(path) as draft, pa.OSFile(str(draft), "wb") as file:
        _write(columns, file)


def as_csv(frame: pd.DataFrame, header: bool = True) -> bytes:
    """Any table, with no text that a spreadsheet would run."""
    columns, out = [], pa.BufferOutputStream()
    for name, cells in frame.items():
        codes, values = cells.factorize()
        small = codes.astype(code_type(len(values)))
        columns.append(Column(str(name), np.array(list(map(str, values)), object), small))
    _write(columns, out, header)
    return out.getvalue().to_pybytes()


def _to_state(columns: list[Column], meant: dict[str, str], steps: Experience) -> dict[str, str]:
    """The readings that the header must state, since they would not be inferred."""
    written = [relabelled(column, column.texts()) for column in columns]
    values = {s.name: {*s.values} for s in steps.senses if s.kind == "categorical"}
    stated: dict[str, str] = {}
    while True:
        try:
            read = transitions([Table(written, dict(stated))], Options())
        except ClasmError:
            return meant | ({} if steps.amounts else {"action": "category"})
        assert read.reading
        wrong = {n: how for n, how in meant.items() if read.reading.columns.get(n) != how}
        wrong |= {
            s.name: "category"
            for s in read.senses
            if {*s.values} != values.get(s.name, {*s.values})
        }
        if not steps.amounts and {*read.action_names} != {*steps.action_names}:
            wrong["action"] = "category"
        if wrong.keys() <= stated.keys():
            return stated
        stated |= wrong


def _write(columns: Sequence[Column], file: Any, header: bool = True) -> None:
    names = [Column("", np.array([column.name], object), np.zeros(1, int)) for column in columns]
    for part in (names, columns) if header else (columns,):
        labels = [list(map(escaped, column.texts())) for column in part]
        cells = [
            pa.DictionaryArray.from_arrays(c.codes, pa.array(texts, pa.string()), mask=c.codes < 0)
            for c, texts in zip(part, labels, strict=True)
        ]
        # Arrow quotes all text or none.
        plain = {*'",\r\n'}.isdisjoint("".join(map("".join, labels)))
        options = pyarrow.csv.WriteOptions(
            include_header=False,
            batch_size=ROWS_AT_ONCE,
            quoting_style="none" if plain else "needed",
        )
        pyarrow.csv.write_csv(pa.table(cells, [""] * len(cells)), file, options)
