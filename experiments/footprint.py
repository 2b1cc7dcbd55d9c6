"""Time and peak memory of whole commands

Each line is one process, with all cores; the memory is that of its largest process. The first runs
with an empty cache of compiled code. Given the folder of a 0.1.0 checkout, the first two run there
as well.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from experiments.common import sized, write_report

COMMANDS = (
    "learn microworld --out first",
    "learn microworld --out again",
    "learn microworld --steps {steps} --levels 2 --no-figures --out default",
    "learn microworld --steps {steps} --levels 2 --no-figures --out published --published",
    "learn gym:FrozenLake-v1 --out lake",
    "show again",
    "--help",
)
# A child inherits its parent's peak memory, so a small process starts it and reports.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(words: str, folder: str | Path, **variables: str) -> dict[str, object]:
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "clasm", *words.split()],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        check=True,
    )
    seconds = time.perf_counter() - start
    return {"command": f"`clasm {words}`", "seconds": seconds, "GiB": int(done.stdout) / 2**20}


def table(commands: tuple[str, ...], **variables: str) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        lines = (words.format(steps=sized(100_000)) for words in commands)
        return [measure(line, folder, NUMBA_CACHE_DIR=folder, **variables) for line in lines]


def main() -> None:
    ours = table(COMMANDS)
    theirs = ["With 0.1.0:", table(COMMANDS[:2], PYTHONPATH=sys.argv[1])] if sys.argv[1:] else []
    write_report(ours, *theirs)


if __name__ == "__main__":
    main()
