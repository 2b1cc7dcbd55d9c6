import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import said

import clasm
from clasm.learners.checkpoints import claim_folder

RUNS = Path(__file__).parent / "runs"


def test_a_killed_run_keeps_its_levels_and_resumes_to_the_same_schemas(command, tmp_path):
    words = ["learn", "microworld", "--steps", "4000", "--no-figures", "--out", "run"]
    command("learn", "taxi", "--steps", 500, "--no-figures", "--out", "run")
    earlier = said(clasm.load(tmp_path / "run"))
    process = subprocess.Popen([sys.executable, "-m", "clasm", *words, "--overwrite"], cwd=tmp_path)
    while not (tmp_path / "run.unfinished/model.json").exists() and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert said(clasm.load(tmp_path / "run")) == earlier
    assert clasm.load(tmp_path / "run.unfinished").levels == 1
    other = command(*words, "--overwrite", "--resume", "--seed", 1, status=2)
    assert "other steps or settings" in other.stderr
    assert "Going on after level 1" in command(*words, "--overwrite", "--resume").stderr
    unbroken = clasm.CLASM().fit(clasm.record("microworld", 4000)).model_
    assert unbroken.levels > 1
    assert said(clasm.load(tmp_path / "run")) == said(unbroken)
    assert not (tmp_path / "run.unfinished").exists()


@pytest.mark.parametrize("record", [None, "{damaged"])
def test_a_users_files_in_an_unfinished_run_survive(command, tmp_path, room_log, record):
    waiting = tmp_path / "run.unfinished"
    waiting.mkdir()
    (waiting / "notes.txt").write_text("mine")
    words = "learn", room_log, "--no-figures", "--out", "run"
    if record:
        (waiting / "run.json").write_text(record)
        assert "--overwrite" in command(*words, status=2).stderr
    command(*words, *["--overwrite"] * bool(record))
    assert [path.name for path in waiting.iterdir()] == ["notes.txt"]


def test_runs_that_start_together_get_different_folders(tmp_path):
    assert [claim_folder(tmp_path / "room", False).name for _ in range(2)] == ["room", "room-2"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_one_message():
    words = [sys.executable, "-m", "clasm", "show", RUNS / "format1-clasm"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "No space" in done.stderr


def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file, so that no folder can be made there
    (tmp_path / "use.py").write_text(
        "from clasm.base.compiled import kernel\nprint(kernel(lambda n: n + 1)(1))"
    )
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), os.devnull)
    words = [sys.executable, tmp_path / "use.py"]
    done = subprocess.run(words, env=os.environ | nowhere, capture_output=True, text=True)
    assert done.stdout == "2\n" and "NUMBA_CACHE_DIR" in done.stderr


@pytest.mark.parametrize("run", sorted(RUNS.iterdir()), ids=lambda path: path.name)
def test_runs_that_earlier_releases_saved_still_open(run):
    """Never remake these folders: add new ones when the format changes."""
    model = clasm.load(run)
    predicted = model.predict(clasm.read_log(run / "steps.csv"))
    text = predicted.to_csv(index=False, float_format="%.6g")
    assert text.split() == (run / "predicted.csv").read_text().split()
    assert len(model.held_back) == model.levels
    page = clasm.report_page(model)
    if run.name.startswith("format1"):
        assert model.synthetic_items and "[s1]" in page
    else:
        assert list(map(repr, model.schemas)) == (run / "schemas.txt").read_text().splitlines()
        assert all(item.name in page for item in model.synthetic_items[:1])
        assert bool(model.maps) == (model.settings["learner"] == "clasm")


def test_a_saved_live_run_still_goes_on(command, tmp_path):
    more = "--steps", 7000, "--levels", 3, "--no-figures", "--out", "run"
    command("learn", "tower", "--from", RUNS / "format2-live", *more)
    model = clasm.load(tmp_path / "run")
    assert model.levels == 3 and model.training.steps > 6000


def test_input_past_a_limit_is_refused_at_once():
    with pytest.raises(clasm.ClasmError, match="past the limit"):
        clasm.record("microworld", 90_000_000)
