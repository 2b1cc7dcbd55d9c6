"""The speed of every command

Seconds for a whole process with its compiled code cached, on logs of the made-up world of
`experiments/panel.py`. `learn` fits twice: once on everything, and once without the held-back
steps. Start-up sets the smallest log's commands beside `python -c "import ..."`, the best of nine
each. SciPy, which the experiments need and clasm does not, makes numba start more slowly, so it is
hidden.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import clasm
from clasm.learners import LEARNERS
from experiments.common import QUICK, sized, timed, write_report
from experiments.panel import Panel

SIZES = [(20, 1000)] if QUICK else [(20, 1000), (141, 100_000), (2000, 1000), (141, 1_000_000)]
MOST_CELLS = 20_000_000  # steps x items; past it, only CLASM learns
LEARN = "learn log.csv --no-figures --overwrite --learner {0} --out {0}"
COMMANDS = {f"learn --no-figures, {name}": LEARN.format(name) for name in LEARNERS} | {
    "show": "show clasm",
    "predict": "predict clasm log.csv --out next.csv --overwrite",
    "score": "score clasm log.csv",
    "plot": "plot clasm",
    "compare": "compare clasm clasm",
    "plan": "plan clasm --start state_0=0 --goal state_0",
    "export": "export clasm --format pddl --out pddl --overwrite",
}
NEEDED = {
    "learn --no-figures, clasm": "typer, numba, pandas, pyarrow.csv",
    "predict": "typer, numba, pandas, pyarrow.csv",
    "plan": "typer, numba",
}


def seconds(folder: Path, *words: str) -> float:
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(folder)}, "check": True}
    line = [sys.executable, *words]
    return timed(lambda: subprocess.run(line, capture_output=True, **options))[1]


def command(folder: Path, name: str) -> float:
    return seconds(folder, "-m", "clasm", *COMMANDS[name].split())


def start_up(folder: Path, name: str) -> dict:
    pairs = [
        (command(folder, name), seconds(folder, "-c", f"import {NEEDED[name]}"))
        for _ in range(1 if QUICK else 9)
    ]
    ours, theirs = map(min, zip(*pairs, strict=True))
    return {"command": name, "seconds": ours, "imports": NEEDED[name], "ratio": ours / theirs}


def main() -> None:
    rows, starts = {name: {"command": name} for name in COMMANDS}, []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "scipy.py").write_text("raise ImportError")
        for items, size in SIZES:
            walk = clasm.record(Panel(items), sized(size))
            clasm.write_log(walk, folder / "log.csv", overwrite=True)
            for name in COMMANDS:
                if items * size <= MOST_CELLS or not name.startswith("learn") or name in NEEDED:
                    if not starts and not QUICK:
                        command(folder, name)  # compiles
                    rows[name][f"{items:,} items, {size:,} steps"] = command(folder, name)
            starts = starts or [start_up(folder, name) for name in NEEDED]
    write_report(list(rows.values()), "Start-up:", starts)


if __name__ == "__main__":
    main()
