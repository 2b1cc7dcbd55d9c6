import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import stats
from test_pomdp import VAULT

import clasm
from clasm.base.intervals import mean_and_margin

CONFIG = """
sources = ["taxi", "room.csv", "vault.pomdp"]
learners = ["clasm", "marginal"]
steps = 600
fresh_steps = 300
seeds = 2
[settings]
levels = 1
[settings.clasm]
side = [3, 6]
"""


@pytest.fixture
def config(tmp_path, room_log):
    (tmp_path / "vault.pomdp").write_text(VAULT)
    (tmp_path / "study.toml").write_text(CONFIG)
    return tmp_path / "study.toml"


def test_finished_cells_are_kept_and_failed_ones_reported(command, config, tmp_path):
    class Interrupted(Exception):
        pass

    def interrupt(stage, done, total):
        if done == 5:
            raise Interrupted

    with pytest.raises(Interrupted):
        clasm.sweep(config, jobs=1, progress=interrupt)
    early = {path: path.stat().st_mtime_ns for path in (tmp_path / "study-results/cells").iterdir()}
    config.write_text(CONFIG.replace("[3, 6]", "[3, 6, 0]"))
    done = command("sweep", config, "--jobs", 2, status=1)
    assert len(early) == 5
    assert early == {path: path.stat().st_mtime_ns for path in early}
    assert "side must be at least 1" in done.stderr
    table = pd.read_csv(tmp_path / "study-results/results.csv")
    assert (len(table), table["failure"].notna().sum()) == (24, 6)
    model = clasm.CLASM(levels=1, side=3, seed=1).fit(clasm.record("taxi", 600, seed=1)).model_
    assert table.query("source == 'taxi' and side == 3 and seed == 1")["schemas"].item() == len(
        model.schemas
    )
    assert len(list((tmp_path / "study-results").glob("*.png"))) == 3


def test_the_cells_of_a_killed_local_worker_run_again(config, caplog):
    def kill_midway(stage, done, total):
        if done == 2:
            workers = [p for p in multiprocessing.active_children() if "Loky" in p.name]
            os.kill(workers[0].pid, signal.SIGKILL)

    table = clasm.sweep(config, jobs=2, progress=kill_midway)
    assert "worker was killed" in caplog.text
    assert len(table) == 18 and table["failure"].isna().all()


def test_a_scheduler_without_workers_is_said(config, caplog):
    config.write_text('sources = ["door"]\nsteps = 100\nfresh_steps = 100\nseeds = 1')
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=0, processes=False, **options) as cluster:

        def start_one_once_said(record):
            cluster.scale(1)
            return True

        caplog.handler.addFilter(start_one_once_said)
        table = clasm.sweep(config, scheduler=cluster.scheduler_address)
        caplog.handler.removeFilter(start_one_once_said)
    assert "no workers" in caplog.text and table["failure"].isna().all()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(config, tmp_path):
    local = clasm.sweep(config, jobs=1)
    config.write_text('out = "cluster"' + CONFIG)
    elsewhere = tmp_path / "elsewhere"  # the workers cannot see the sources by their names
    elsewhere.mkdir()

    def start(program, *words):
        words = (
            program,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            *words,
        )
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([sys.executable, "-m", "dask", *words], cwd=elsewhere, **quiet)

    def kill_midway(stage, done, total):
        if done == 4:
            processes[1].kill()

    processes, card = [], elsewhere / "scheduler.json"
    try:
        processes.append(start("scheduler", "--port", "0", "--scheduler-file", card))
        deadline = time.monotonic() + 60
        while not (card.exists() and card.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        address = json.loads(card.read_text())["address"]
        processes += [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        remote = clasm.sweep(config, scheduler=address, progress=kill_midway)
        assert processes[1].poll() is not None
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert remote["failure"].isna().all()
    pd.testing.assert_frame_equal(remote.drop(columns="seconds"), local.drop(columns="seconds"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("steps = 600", "step = 600", "'step' is none of"),
        ("levels", "level", "none of the learners has a setting 'level'"),
        ("seeds = 2", 'seeds = "two"', "whole numbers"),
        ("seeds = 2", "seeds = 10_000_000", "limit"),
        ("room.csv", "gone.csv", "No such file"),
        ("[settings]", "[settings", "line 7"),
    ],
)
def test_a_bad_file_names_the_cause(config, old, new, cause):
    config.write_text(CONFIG.replace(old, new))
    with pytest.raises(clasm.ClasmError, match=cause):
        clasm.sweep(config)


@pytest.mark.parametrize("seeds", [2, 3, 5, 10, 200])
def test_intervals_match_scipy(seeds):
    values = np.random.default_rng(seeds).random(seeds)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_and_margin(values) == pytest.approx(((low + high) / 2, (high - low) / 2), rel=1e-5)
