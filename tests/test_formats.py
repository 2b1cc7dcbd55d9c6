import io
import json

import gymnasium
import minari
import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import room_rows, write_rows
from minari.data_collector import EpisodeBuffer
from test_logs import ROWS, on_outcome, transitions

import clasm
from clasm.sources.writing import as_csv


@pytest.fixture
def clean(room_log):
    return transitions(clasm.read_log(room_log))


def test_frames_parquet_and_json_lines_read_as_csv_does(tmp_path, room_log, clean):
    frame = pd.read_csv(room_log)
    frame.to_parquet(tmp_path / "log.parquet")
    frame.astype({"lamp": bool}).to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    np.savez(
        tmp_path / "log.npz", **{name: np.array(cells) for name, *cells in zip(*ROWS, strict=True)}
    )
    files = [tmp_path / f"log.{suffix}" for suffix in ("parquet", "jsonl", "npz")]
    kinds = frame.astype({"door": "category", "lamp": "boolean"}).set_index("episode")
    for source in (frame, kinds, pl.read_csv(room_log), *files):
        assert transitions(clasm.read_log(source)) == clean


def test_lists_and_objects_become_columns(tmp_path):
    rows = [{"obs": [n % 2, 1], "arm": {"up": n > 1}, "action": "go"} for n in range(4)]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert clasm.read_log(tmp_path / "log.jsonl").items == ("obs_0", "obs_1", "arm_up")


def test_several_files_keep_their_episodes_apart(tmp_path, clean):
    second = [
        [row[3], row[1], "0" if at else "Episode", row[2]]
        for at, row in enumerate([ROWS[0], *ROWS[14:27]])
    ]
    parts = ROWS[:14], second, [ROWS[0], *ROWS[27:]]
    files = [write_rows(tmp_path / f"{n}.csv", rows) for n, rows in enumerate(parts)]
    assert transitions(clasm.read_log(files)) == clean
    write_rows(files[1], [[*r[:2], r[3]] for r in ROWS])
    with pytest.raises(clasm.ClasmError, match="differ in these columns: lamp"):
        clasm.read_log(files)


def test_npz_arrays(tmp_path):
    seen, actions = np.array([[0], [1], [2], [5], [6]]), np.array([7, 7, 8, 7, 7])
    layouts = [
        {"before": seen[[0, 1, 3]], "actions": actions[[0, 1, 3]], "after": seen[[1, 2, 4]]},
        {"observations": seen, "actions": actions, "timeouts": [0, 0, 1, 0, 0]},
        {"obs": seen, "action": actions[:4], "episode": [0, 0, 0, 1]},
    ]
    for arrays in layouts:
        np.savez(tmp_path / "log.npz", **arrays)
        column = clasm.read_log(tmp_path / "log.npz").column("x0")
        assert column.labels[column.codes].tolist() == [[0, 1, 5], [1, 2, 6]]


@pytest.mark.filterwarnings("ignore")
def test_a_minari_dataset_reads_as_its_world_does(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    walk = clasm.record("gym:FrozenLake-v1", 300)
    column, buffers = walk.column("state"), []
    states = column.labels[column.codes].astype(int)
    for steps in np.split(np.arange(300), np.flatnonzero(walk.starts)[1:]):
        ends = walk.terminated[steps].tolist()
        buffers.append(
            EpisodeBuffer(
                observations=[*states[0, steps], states[1, steps[-1]]],
                actions=list(walk.actions[steps]),
                rewards=walk.rewards[steps].tolist(),
                terminations=ends,
                truncations=[False] * len(steps),
            )
        )
    minari.create_dataset_from_buffers("lake/walk-v0", buffers, env=gymnasium.make("FrozenLake-v1"))
    for source in ("minari:lake/walk-v0", tmp_path / "lake/walk-v0"):
        read = clasm.read_log(source).aligned(walk.sensors, walk.action_names)
        assert transitions(read) == transitions(walk)
    with pytest.raises(clasm.ClasmError, match="not a whole local Minari dataset"):
        clasm.read_log("minari:lake/other-v0")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("storage", ["hdf5", "arrow"])
def test_a_minari_dataset_with_an_action_for_each_observation(tmp_path, monkeypatch, storage):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    seen, space, ends = [0, 2, 1, 1, 2], gymnasium.spaces.Discrete(3), [False] * 4 + [True]
    steps = {"observations": seen, "actions": seen, "rewards": [0.0] * 5, "terminations": ends}
    buffers = [EpisodeBuffer(**steps, truncations=[False] * 5)] * 2
    spaces = {"observation_space": space, "action_space": space}
    minari.create_dataset_from_buffers("equal-v0", buffers, data_format=storage, **spaces)
    with pytest.raises(clasm.ClasmError, match="as many actions as observations"):
        clasm.read_log("minari:equal-v0")
    for alignment, taken in (("previous", seen[1:]), ("next", seen)):
        read = clasm.read_log("minari:equal-v0", alignment=alignment)
        assert (read.actions.tolist(), read.terminated.sum()) == (taken * 2, 2)
        assert clasm.read_log("minari:equal-v0", **read.reading.options).digest() == read.digest()


def test_a_shift_that_only_the_steps_show_is_followed(tmp_path, clean):
    rows = [[*row[:3], row[3] or "pull"] for row in on_outcome(ROWS)]
    path = write_rows(tmp_path / "shifted.csv", rows)
    assert transitions(clasm.read_log(path)) == clean
    assert transitions(clasm.read_log(path, alignment="next")) != clean


def test_interleaved_episodes_are_predicted_in_the_logs_order(tmp_path, room_log):
    model = clasm.CLASM().fit(clasm.read_log(room_log)).model_
    rows = [ROWS[0], *(row for at in range(13) for row in ROWS[1 + at :: 13])]
    predicted = model.predict(clasm.read_log(write_rows(tmp_path / "mixed.csv", rows)))
    assert predicted.astype(str).to_numpy().tolist() == [row[1:3] for row in rows[31:]]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "npz"])
def test_mangled_files_are_read_or_refused(tmp_path, suffix):
    path, frame = tmp_path / f"log.{suffix}", pd.DataFrame(room_rows(3, 4)[1:], columns=ROWS[0])
    writers = {
        "csv": lambda: frame.to_csv(path, index=False),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "parquet": lambda: frame.to_parquet(path),
        "npz": lambda: np.savez(path, obs=np.eye(9), actions=np.arange(9), dones=np.zeros(9)),
    }
    writers[suffix]()
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    pieces = [
        b"",
        b'"',
        b",",
        b";",
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b"inf",
        b"[",
        b"{",
        b"-1e9",
        b" ",
    ]
    for _ in range(300):
        mangled = bytearray(whole)
        for at in rng.integers(len(whole), size=rng.integers(1, 4)):
            mangled[at : at + rng.choice([0, 1, 1, 30])] = pieces[rng.integers(len(pieces))]
        path.write_bytes(mangled)
        try:
            experience = clasm.read_log(path)
            assert experience.before.shape == (len(experience), len(experience.items))
        except clasm.ClasmError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize("seed", range(20))
def test_any_names_survive_writing_and_reading(tmp_path, seed):
    rng = np.random.default_rng(seed)
    names = [
        "<script>",
        "=SUM(A1)",
        "$x_1$",
        "a|b",
        "../x",
        "Дверь",
        "門",
        'say "hi"',
        "a,b",
        "c;d",
    ]
    rows, actions = rng.choice(names, (41, 3)), rng.choice(names, 40)
    sensors = rng.choice(names, 3, replace=False).tolist()
    experience = clasm.Experience.from_arrays(rows[:-1], actions, rows[1:], names=sensors)
    clasm.write_log(experience, tmp_path / "log.csv")
    assert transitions(clasm.read_log(tmp_path / "log.csv"))[:4] == transitions(experience)[:4]


def test_letter_case_is_forgiven_in_json_lines_too(tmp_path, room_log):
    table = pd.read_csv(room_log)
    table.loc[::7, "door"] = table["door"][::7].str.upper()
    table.to_json(tmp_path / "room.jsonl", orient="records", lines=True)
    assert clasm.read_log(tmp_path / "room.jsonl").digest() == clasm.read_log(room_log).digest()


def test_pandas_reads_predictions_back():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "a,b": rng.choice(["shut", 'say "hi"', "3,4", "門", "two\nlines"], 2000),
            "floor": rng.integers(300, size=2000),
            "volts": rng.choice([0.1, 2.0, 1e-7], 2000),
        }
    )
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(as_csv(frame))), frame)
