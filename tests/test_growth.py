"""Logs that are long, wide, or still growing."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import clasm
from clasm.base.errors import LIMITS
from clasm.cli import app
from clasm.data import packed
from clasm.data.packed import Bits, States
from clasm.sources import delimited
from experiments.logs import misread


def switches(steps, seed=0, alarms=()):
    """`flip` toggles the lamp, and `wait` does nothing. The rare `pull` sets the alarm off."""
    actions = np.random.default_rng(seed).choice(["flip", "wait", "pull"], steps + 1)
    armed = np.isin(np.arange(steps + 1), alarms)
    actions[armed] = "pull"
    lamp = np.append(0, np.cumsum(actions[:-1] == "flip") % 2)
    columns = {"lamp": lamp, "armed": armed * 1, "alarm": np.append(0, armed[:-1])}
    return pd.DataFrame(columns | {"action": actions})


def activations(model, action):
    return sum(schema.activations for schema in model.select(action, "lamp"))


@pytest.fixture
def cramped(monkeypatch):
    """Call it, and a few thousand steps are a long log."""

    def shrink():
        for name, size in (("WHOLE_STEPS", 9000), ("STRETCH", 8000), ("SHORT_COLUMN", 100)):
            monkeypatch.setattr(packed, name, size)
        monkeypatch.setattr(delimited, "BATCH", 4096)

    return shrink


@pytest.mark.parametrize("seed", range(10))
def test_packed_values_are_cut_as_an_array_is(seed):
    rng = np.random.default_rng(seed)
    table = rng.integers(-(seed % 2), 2 + seed % 3 // 2, (rng.integers(20, 3000), 5), np.int8)
    states, _ = States.of_both_sides(np.array([item, item]) for item in table.T)
    first, last = sorted(rng.integers(len(table), size=2))
    rows = rng.integers(len(table), size=30)
    for key in (slice(first, last), rows, -1, (rows, slice(1, 3)), (slice(None), 2), np.s_[::7]):
        assert np.array_equal(states[key], table[key])
    assert np.array_equal(Bits(table).whole(), table)
    assert (states == table).all() and states.sum() == table.sum()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_long_log_is_read_and_predicted_as_a_short_one(tmp_path, cramped, suffix, order):
    walk, path = clasm.record("taxi", 20_000), tmp_path / f"log.{suffix}"
    clasm.write_log(walk, tmp_path / "log.csv")
    frame = pd.read_csv(tmp_path / "log.csv")
    frame = frame.assign(time=np.arange(len(frame)))[::order]
    getattr(frame, f"to_{suffix}")(path, index=False)
    model, whole = clasm.CLASM().fit(walk[:1500]).model_, clasm.read_log(path)
    digest, predicted, score = whole.digest(), model.predict(whole), model.score(whole)
    cramped()
    long = clasm.read_log(path)
    assert isinstance(long.before, States) and long.digest() == digest
    pd.testing.assert_frame_equal(model.predict(long), predicted)
    assert model.score(long).wrong_items == pytest.approx(score.wrong_items) != 0


def test_an_accent_and_a_short_row_may_come_late_in_a_long_file(tmp_path, cramped):
    cramped()
    rows = ["room,action,note", *["hall,go,", "yard,go,"] * 2000, "café,go", "hall,go,"]
    for encoding in ("cp1252", "utf-8", "utf-16"):
        (tmp_path / "log.csv").write_text("\n".join(rows).replace(",note", ","), encoding)
        steps = clasm.read_log(tmp_path / "log.csv")
        assert len(steps) == 4001 and "room=café" in steps.items


def test_a_long_log_gives_its_rare_law_and_all_its_counts(cramped):
    cramped()
    frame = switches(60_000, alarms=range(1500, 60_000, 3150))
    model = clasm.CLASM().fit(clasm.read_log(frame)).model_
    assert "<armed | pull | ~armed & alarm>" in map(str, model.schemas)
    assert activations(model, "flip") == (frame.action[:-1] == "flip").sum()


def test_the_command_learns_and_predicts_a_long_log(tmp_path, cramped, monkeypatch):
    cramped()
    monkeypatch.setattr("clasm.model.forecast.CELLS_AT_ONCE", 1000)
    frame = switches(20_000)
    frame.to_csv(tmp_path / "log.csv", index=False)
    monkeypatch.chdir(tmp_path)
    for words in ("learn log.csv --out run --no-figures", "predict run log.csv --out next.csv"):
        assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    assert pd.read_csv(tmp_path / "next.csv").lamp.tolist() == frame.lamp[1:].tolist()


def test_a_few_more_steps_are_counted_without_a_new_fit():
    frame = switches(3000)
    steps, learner = clasm.read_log(frame), clasm.CLASM()
    maps = learner.fit(steps[:2000]).model_.maps
    for last in (2020, 2040):
        model = learner.partial_fit(steps[last - 20 : last]).model_
        assert model.maps is maps and model.training.steps == last
        assert activations(model, "flip") == (frame.action[:last] == "flip").sum()
    model = learner.partial_fit(steps[2040:]).model_
    assert model.schemas == clasm.CLASM().fit(steps).model_.schemas


def test_a_noisy_model_counts_further_steps_as_corrected():
    frame = switches(4400)
    steps = misread(clasm.read_log(frame[["lamp", "action"]]), 0.05, seed=0)
    learner = clasm.CLASM().fit(steps[:4000])
    fitted = learner.model_
    model = learner.partial_fit(steps[4000:]).model_
    assert model.noise and model.maps is fitted.maps
    added_count = activations(model, "flip") - activations(fitted, "flip")
    assert added_count == pytest.approx((frame.action[4000:-1] == "flip").sum(), abs=3)
    assert min(schema.reliability for schema in model.schemas) > 0.995


def test_a_noisy_long_log_is_counted_whole(cramped):
    frame = switches(30_000)
    steps = misread(clasm.read_log(frame[["lamp", "action"]]), 0.05, seed=0)
    cramped()
    model = clasm.CLASM().fit(steps).model_
    assert model.noise == pytest.approx({"lamp": 0.05}, abs=0.01)
    assert activations(model, "flip") == pytest.approx((frame.action == "flip").sum(), rel=0.01)
    assert min(schema.reliability for schema in model.schemas) > 0.995


def test_a_few_more_steps_may_show_a_new_law():
    steps = clasm.read_log(switches(10_100, alarms=range(10_010, 10_100, 10)))
    learner = clasm.CLASM().fit(steps[:10_000])
    assert not learner.model_.select(item="alarm")
    assert learner.partial_fit(steps[10_000:]).model_.select("pull", "alarm")


def test_laws_are_found_among_many_drifting_numbers():
    rng, names = np.random.default_rng(0), [f"n{at}" for at in range(80)]
    before, actions = rng.normal(size=(4000, 80)), rng.choice(["up", "down"], 4000)
    after = before + rng.normal(size=before.shape)
    after[:, 0] = (
        before[:, 0] + np.where(actions == "up", 2, -2) * before[:, 31] + before[:, 7] / 50
    )
    after[:, 1] = before[:, 1] + 3 * before[:, 40] * before[:, 55]
    after[:, 2] = before[:, 2] + (before[:, 60] > 1.5) * before[:, 61]
    steps = clasm.Experience.from_arrays(before, actions, after, names=names)
    model = clasm.CLASM().fit(steps[:3000]).model_
    errors = model.score(steps[3000:]).numbers
    assert all(errors[name][0] < errors[name][1] / 100 for name in names[:2])
    assert errors["n2"][0] < errors["n2"][1] / 3
    assert {schema.result[0].term.name for schema in model.schemas} == {*names[:3]}


def test_a_sensor_of_many_values_makes_a_small_run(tmp_path):
    taken = np.random.default_rng(0).integers(100, size=3001)
    # Each episode starts at a value of its own, and the action alone decides the next.
    before = np.char.add("v", (np.arange(3000) % 700).astype(str))
    steps = clasm.Experience.from_arrays(
        before, np.char.add("a", taken[1:].astype(str)), np.char.add("v", taken[1:].astype(str))
    )
    model = clasm.CLASM(levels=1).fit(steps).model_
    model.save(tmp_path / "run")
    assert model.score(steps).wrong_steps == 0
    assert sum(path.stat().st_size for path in (tmp_path / "run").iterdir()) < 4_000_000


def test_maps_that_would_not_fit_are_refused(monkeypatch):
    monkeypatch.setitem(LIMITS, "weights in a level's maps", 1000)
    with pytest.raises(clasm.ClasmError, match="smaller --side"):
        clasm.CLASM().fit(clasm.read_log(switches(100)))


def test_show_reads_no_maps(tmp_path, command):
    clasm.CLASM().fit(clasm.read_log(switches(200))).model_.save(tmp_path / "run")
    (tmp_path / "run" / "maps.npz").write_bytes(b"")
    assert "flip" in command("show", "run").stdout


def test_rare_chance_in_a_long_log_keeps_its_odds_and_needs_no_hidden_state(cramped):
    cramped()
    rng, steps = np.random.default_rng(0), 80_000
    actions, level = rng.integers(2, size=steps), rng.integers(500, size=steps) / 10
    level[-5] = 99.0
    spills, alarms = (actions == 1) & (rng.random((2, steps)) < 0.004)
    before = np.c_[level, np.append(0, alarms[:-1])]
    after = np.c_[level + actions * (1 + 250 * spills), alarms]
    log = clasm.Experience.from_arrays(before, actions, after, names=["level", "alarm"])
    model = clasm.CLASM().fit(log).model_
    (jump,) = (schema for schema in model.schemas if "level += 251" in str(schema))
    assert (jump.successes, jump.activations) == (spills.sum(), actions.sum())
    assert not model.synthetic_items
    assert model.vocabulary.numbers["level"].scale.highest == after[:, 0].max()


def test_long_logs_stay_packed_when_they_are_joined(cramped):
    frame = switches(30_000)
    whole = clasm.read_log(frame)
    cramped()
    long = clasm.read_log(frame)
    both = clasm.Experience.concatenate([long[:29_990], long[29_990:]])
    assert isinstance(both.after, States) and both.digest() == whole.digest()


def test_a_few_steps_of_a_dial_keep_it_a_number():
    rng = np.random.default_rng(0)

    def turns(count):
        by, level = rng.uniform(-1, 1, count), rng.uniform(0, 9, count)
        return clasm.Experience.from_arrays(level, by, level + 2 * by)

    learner = clasm.CLASM().fit(turns(2000))
    for more in (5, 600):
        assert learner.partial_fit(turns(more)).model_.score(turns(500)).numbers["x0"][0] < 1e-6


@pytest.mark.parametrize("mark", ", ")
def test_a_vast_file_is_refused_by_its_size(tmp_path, monkeypatch, mark):
    monkeypatch.setitem(LIMITS, "steps times items", 100_000)
    (tmp_path / "log.csv").write_text(f"lamp{mark}action\n" + f"0{mark}go\n" * 300_000)
    with pytest.raises(clasm.ClasmError, match="file's size"):
        clasm.read_log(tmp_path / "log.csv")
