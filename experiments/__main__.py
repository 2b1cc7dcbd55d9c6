"""Remake every table and figure in figures/."""

import argparse
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

PEERS = {
    "kernel_speed": ("fastersom", "xpysom", "sparse_som"),
    "acs2_speed": ("lcs",),
    "long_plans": ("amlgym",),
    "action_models": ("amlgym", "offlam", "nolam", "up_fast_downward"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="one seed, few steps, a scratch folder"
    )
    parser.add_argument("--pomdp", default="", help="a folder of .POMDP files to include")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
            if "\ndef main(" not in path.read_text("utf-8"):
                continue
            if missing := [name for name in PEERS.get(path.stem, ()) if not find_spec(name)]:
                print(f"Skipping {path.stem}, which needs {', '.join(missing)}", flush=True)
                continue
            print(f"Running {path.stem}", flush=True)
            extra = (
                [given.pomdp] if given.pomdp and path.stem in ("hidden_state", "control") else []
            )
            subprocess.run(
                [sys.executable, "-m", f"experiments.{path.stem}", *extra],
                env=os.environ | ({"CLASM_QUICK": scratch} if given.quick else {}),
                stdout=subprocess.DEVNULL,
                check=True,
            )


main()
