import json
import subprocess
import sys
from itertools import pairwise

import pytest
from conftest import room_rows, write_rows


def test_help_imports_nothing_heavy():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "clasm", "--help"],
        capture_output=True,
        text=True,
    )
    imported = {line.split("|")[-1].strip() for line in trace.stderr.splitlines()}
    assert "learn" in trace.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "pandas", "matplotlib", "gymnasium"}


def test_from_a_log_to_predictions(command, room_log, tmp_path):
    learned = command("learn", room_log, "--out", "run").stdout
    assert "<lamp | push | door=open>" in learned
    assert "held-back" in learned
    assert (tmp_path / "run/figures/weights-level1-push.png").stat().st_size > 10_000

    (shown,) = json.loads(command("show", "run", "--action", "push", "--json").stdout)
    tries = sum(row[2:] == ["1", "push"] for row in room_rows())
    assert shown == {
        "id": "1",
        "context": {"lamp": True},
        "action": "push",
        "result": {"door=open": True},
        "reliability": 1.0,
        "activations": tries,
        "level": 1,
    }

    rows = room_rows(seed=1)
    write_rows(tmp_path / "fresh.csv", rows)
    for _ in range(2):  # its own earlier output may be replaced
        command("predict", "run", "fresh.csv", "--out", "next.csv")
    truth = [",".join(row[1:3]) for last, row in pairwise(rows[1:]) if last[3]]
    assert (tmp_path / "next.csv").read_text().splitlines() == ["door,lamp", *truth]
    assert "exists" in command("predict", "run", "fresh.csv", "--out", "fresh.csv", status=2).stderr
    assert json.loads(command("score", "run", "fresh.csv", "--json").stdout)["wrong_items"] == 0
    assert "exists" in command("learn", room_log, "--out", "run", status=2).stderr
    drawn = command("plot", "run", "--action", "push", "--item", "lamp", "--format", "svg").stdout
    assert (tmp_path / drawn.strip()).read_text().startswith("<?xml")


def test_a_recorded_world_scores_like_the_world(command):
    command("record", "taxi", "--steps", 400, "--seed", 5, "--out", "taxi.csv")
    command("learn", "taxi", "--steps", 500, "--out", "run", "--published", "--no-figures")
    on_log = command("score", "run", "taxi.csv", "--json").stdout
    assert on_log == command("score", "run", "taxi", "--steps", 400, "--seed", 5, "--json").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("learn missing.csv", "No such file"),
        ("learn nowhere", "no file or world"),
        ("learn taxi --learner oracle", "No learner"),
        ("show nothing", "not a run folder"),
    ],
)
def test_a_mistake_gets_one_message(command, words, cause):
    done = command(*words.split(), status=2)
    assert cause in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
