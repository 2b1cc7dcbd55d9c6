"""Files and frames of rows and columns, as tables."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clasm.base.errors import ClasmError, check_limit
from clasm.data.columns import relabelled, without_unread
from clasm.data.sensors import Column
from clasm.data.spelling import clean, spell
from clasm.sources.delimited import read_delimited
from clasm.sources.sheet import Table


def read_csv(path: Path, action: str) -> list[Table]:
    return [_under_header(read_delimited(path, action))]


def read_frame(frame: Any) -> list[Table]:
    return [Table(_columns(frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()))]


def read_parquet(path: Path, action: str) -> list[Table]:
    import pyarrow.parquet

    path.open("rb").close()
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            check_limit("steps", file.metadata.num_rows - 1)
            check_limit("steps times items", file.metadata.num_rows * (len(names) - 1))
            # A name with a dot may also bring a field of another column.
            frames = (file.read([n]).to_pandas(ignore_metadata=True)[[n]] for n in names)
            return [Table([column for frame in frames for column in _columns(frame)])]
    except ClasmError:
        raise
    except (ValueError, OSError, pyarrow.ArrowException) as error:
        raise ClasmError(f"it is not a whole Parquet file ({error}).") from error


def read_json_lines(path: Path, action: str) -> list[Table]:
    records = []
    for number, line in enumerate(path.read_bytes().splitlines(), start=1):
        try:
            records += [json.loads(line)] if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise ClasmError(f"line {number} is not JSON in UTF-8 ({error}).") from error
        if records and not isinstance(records[-1], dict):
            raise ClasmError(f"line {number} is not a JSON object.")
    return read_frame(pd.DataFrame(records, dtype=object))


def read_workbook(path: Path, action: str) -> list[Table]:
    """A table for each sheet that has the `action` column."""
    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (ValueError, KeyError, SyntaxError, zipfile.BadZipFile) as error:
        raise ClasmError(f"it is not a whole .xlsx workbook ({error}).") from error
    tables = []
    for cells in sheets.values():
        naming = cells.map(lambda cell: clean(str(cell)).lower() == action.lower()).any(axis=1)
        if naming.any():
            tables.append(_under_header(_columns(cells[naming.argmax() :])))
    if not tables:
        raise ClasmError(f"no sheet has a column named {action!r}. Name it with --action.")
    return tables


def _under_header(columns: list[Column]) -> Table:
    """Columns named by their first row. Logs that were joined end to end repeat it."""
    names = [c.texts()[c.codes[0]] if c.codes[0] >= 0 else "" for c in columns]
    headers = np.arange(len(columns[0].codes))
    for name, column in sorted(zip(names, columns, strict=True), key=lambda p: len(p[1].labels)):
        if len(headers) > 1:
            same = np.array([text.lower() == name.lower() for text in column.texts()], bool)
            headers = headers[column.take(headers).lookup(same, not name)]
    rows = (
        np.delete(np.arange(len(columns[0].codes)), headers) if len(headers) > 1 else slice(1, None)
    )
    named = [
        without_unread(replace(c.take(rows), name=n), c.codes[headers])
        for n, c in zip(names, columns, strict=True)
    ]
    if len(names) > 1 and all(
        any(name in c.labels for c in named if not c.is_numeric) for name in names
    ):
        raise ClasmError("its header comes again further down, with the columns in another order.")
    return Table(named)


def _columns(frame: pd.DataFrame, prefix: str = "") -> list[Column]:
    # A named index may hold the episodes; an unnamed one only numbers the rows.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = []
    for key, values in (frame.reset_index(named) if named else frame).items():
        name = clean(f"{prefix}{key}")
        exact = values.dtype.kind not in "iu" or values.abs().max() < 2**53  # as a float
        if values.dtype.kind in "biuf" and len(values) and exact:
            gaps = {"dtype": float, "na_value": np.nan} if values.hasnans else {}
            columns.append(Column.of_numbers(name, values.to_numpy(**gaps)))
        elif values.dtype.kind == "O" and (nested := _nested(values)).any():
            if not (nested | values.isna()).all():
                raise ClasmError(f"column {name!r} mixes lists or objects with single values.")
            cells: list[Any] = [c if ok else {} for c, ok in zip(values, nested, strict=True)]
            rows = [cell if isinstance(cell, dict) else dict(enumerate(cell)) for cell in cells]
            columns += _columns(pd.DataFrame(rows, dtype=object), f"{name}_")
        else:
            codes, labels = pd.factorize(values)
            texts = [spell(int(label) if isinstance(label, bool) else label) for label in labels]
            columns.append(relabelled(Column(name, labels, codes), list(map(clean, texts))))
    return columns


def _nested(values: pd.Series) -> np.ndarray:
    if isinstance(values.dtype, pd.StringDtype | pd.CategoricalDtype):
        return np.zeros(len(values), bool)
    return np.fromiter(map(pd.api.types.is_list_like, values), bool)
