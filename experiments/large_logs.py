"""Reading, learning and predicting large logs

Microworld logs of 141 sensors. The longest is one walk of a million steps, ten times over as
separate episodes. The libraries' `read_csv` have their defaults; times to read are the better of
two. Commands are whole processes. `learn --no-figures` fits twice: on everything, and without the
held-back steps.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import clasm
from experiments import footprint
from experiments.common import QUICK, sized, timed, write_report


def reading(walk: clasm.Experience, folder: Path) -> dict:
    clasm.write_log(walk, path := folder / "log.csv", overwrite=True)
    readers = {"pandas": pd.read_csv, "pyarrow": pyarrow.csv.read_csv, "read_log": clasm.read_log}
    times = {
        f"{name} (s)": min(timed(read, path)[1] for _ in "12") for name, read in readers.items()
    }
    return {"steps": len(walk)} | times


def repeated(walk: clasm.Experience, times: int) -> pa.Table:
    table = pa.table(dict(zip(walk.items, walk.before.T.copy(), strict=True)))
    table = table.append_column("action", pa.array(walk.action_names).take(walk.actions))
    return pa.concat_tables(
        table.append_column("episode", [np.full(len(walk), number)]) for number in range(times)
    )


def main() -> None:
    walk, rows = clasm.record("microworld", sized(100_000 if QUICK else 1_000_000)), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        reads = [reading(walk[:steps], folder) for steps in (len(walk) // 10, len(walk))]
        pyarrow.parquet.write_table(
            table := repeated(walk, 1 if QUICK else 10), folder / "long.parquet"
        )
        pyarrow.csv.write_csv(table, folder / "long.csv")
        logs = {"log.csv": len(walk), "long.csv": len(table), "long.parquet": len(table)}
        for name, steps in list(logs.items())[-1 if QUICK else 0 :]:
            for words in (
                f"learn {name} --no-figures --out run",
                f"predict run {name} --out next.csv",
            ):
                rows.append({"rows": steps} | footprint.measure(f"{words} --overwrite", folder))
    write_report(reads, rows)


if __name__ == "__main__":
    main()
