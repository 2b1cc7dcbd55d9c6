import subprocess
import sys

import numpy as np
import pytest

import clasm


def room_rows(episodes=30, length=12, seed=0):
    """A door that `push` opens if the lamp is on and `pull` shuts; `switch` toggles the lamp."""
    rng = np.random.default_rng(seed)
    rows = []
    for episode in range(episodes):
        door, lamp = "shut", int(rng.integers(2))
        for action in rng.choice(["push", "pull", "switch"], length):
            rows.append([episode, door, lamp, str(action)])
            door = {"push": "open" if lamp else door, "pull": "shut"}.get(action, door)
            lamp ^= int(action == "switch")
        rows.append([episode, door, lamp, ""])
    return [["episode", "door", "lamp", "action"], *(list(map(str, row)) for row in rows)]


def write_rows(path, rows, separator=",", encoding="utf-8", newline="\n"):
    path.write_bytes("".join(separator.join(row) + newline for row in rows).encode(encoding))
    return path


def said(model):
    return sorted(map(repr, model.schemas))


@pytest.fixture
def room_log(tmp_path):
    return write_rows(tmp_path / "room.csv", room_rows())


@pytest.fixture(scope="session")
def walk():
    return clasm.record("microworld", 40_000, seed=0)


@pytest.fixture(scope="session")
def microworld_model(walk):
    return clasm.CLASM(levels=2).fit(walk[:30_000]).model_


@pytest.fixture
def command(tmp_path):
    def run(*words, status=0):
        done = subprocess.run(
            [sys.executable, "-m", "clasm", *map(str, words)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
