import json

import numpy as np
import pytest
from conftest import room_rows, said, write_rows

import clasm
from clasm import Condition, Model, Schema
from clasm.core.tracking import states
from clasm.core.trials import recount
from clasm.core.vocabulary import Vocabulary


def conditions(text):
    return tuple(Condition(word.lstrip("~"), not word.startswith("~")) for word in text.split())


def schema(context, result, successes=1, activations=1, action="go"):
    return Schema(conditions(context), action, conditions(result), successes, activations)


def steps(before, after=None, actions=None, names="abc", **options):
    actions = actions or ["go"] * len(before)
    return clasm.Experience.from_arrays(before, actions, after or before, names=names, **options)


def model_of(experience, *schemas):
    return Model(Vocabulary(experience.sensors, experience.action_names), schemas)


def test_evidence_outranks_a_lucky_streak_and_the_specific_overrides():
    experience = steps([[1, 1, 0], [1, 0, 0], [0, 1, 0]])
    rivals = model_of(experience, schema("a", "c", 3, 3), schema("b", "c", 490, 1000))
    assert rivals.predict(experience)["c"].tolist() == [0, 1, 0]
    family = model_of(experience, schema("a", "c", 990, 1000), schema("a b", "c", 0, 10))
    assert family.predict(experience)["c"].tolist() == [0, 1, 0]


def test_staying_has_the_probability_left_over():
    experience = steps([["p"], ["q"], ["r"]], names=["s"])
    model = model_of(
        experience,
        *(schema("s=p", "s=q", 40, 100), schema("s=p", "s=r", 35, 100)),
        *(schema("s=q", "s=p", 30, 100), schema("s=q", "s=r", 30, 100)),
    )
    assert model.predict(experience)["s"].tolist() == ["q", "q", "r"]
    expected = [[0.25, 0.4, 0.35], [0.3, 0.4, 0.3], [0, 0, 1]]
    np.testing.assert_allclose(model.probabilities(experience), expected, atol=1e-6)


def test_a_synthetic_item_holds_its_hosts_last_trial():
    readings = [[1, 0, 0], [1, 1, 0], [0, 0, 0], [1, 0, 0], [1, 0, 0], [1, 1, 0]]
    experience = steps(readings[:-1], readings[1:], episodes=[0, 0, 0, 0, 1])
    vocabulary = model_of(experience).vocabulary.with_items([schema("a ~b", "b")], 1)
    before, after = states(vocabulary, experience)
    assert before[:, 3].tolist() == [-1, 1, 1, 1, -1]
    assert after[:, 3].tolist() == [1, 1, 1, 0, 1]


def test_counts_equal_a_plain_count(walk, microworld_model):
    seen = walk[:30_000]
    vocabulary = microworld_model.vocabulary
    counted = [s for s in microworld_model.schemas if not vocabulary.is_upkeep(s)]
    pairs = list(zip(recount(counted, vocabulary, seen), counted, strict=True))
    assert all(a.successes == b.successes and a.activations <= b.activations for a, b in pairs)
    ground = [s for s, _ in pairs if s.level == 1 and s.action != "*" and not s.has_variables]
    for found in ground[::20]:
        active = seen.actions == seen.action_names.index(found.action)
        for item, on in found.context:
            active &= seen.before[:, seen.items.index(item)] == on
        results = [seen.after[active, seen.items.index(item)] == on for item, on in found.result]
        assert (found.successes, found.activations) == (np.all(results, 0).sum(), active.sum())


def test_score_counts_what_predict_gets_wrong(walk, microworld_model):
    fresh = walk[30_000:]
    wrong = microworld_model.predict(fresh).to_numpy() != fresh.after
    score = microworld_model.score(fresh)
    assert score.wrong_items == pytest.approx(wrong.sum() / len(fresh))
    assert score.wrong_steps == pytest.approx(wrong.any(axis=1).mean())
    assert score.no_change_wrong_items == (fresh.before != fresh.after).sum() / len(fresh)


def test_a_prediction_never_uses_the_future(walk, microworld_model):
    whole = walk[30_000:33_000]
    for cut in (1, 700, 2000):
        after = whole.after[:cut].copy()
        after[-1] ^= 1
        taken = np.array(whole.action_names)[whole.actions[:cut]]
        altered = clasm.Experience.from_arrays(whole.before[:cut], taken, after, names=whole.items)
        assert microworld_model.predict(altered).equals(microworld_model.predict(whole)[:cut])


def test_prediction_copes_with_other_orders_values_and_actions(tmp_path, room_log, caplog):
    model = clasm.CLASM().fit(clasm.read_log(room_log)).model_
    rows = [["Lamp", "action", "door"], ["on", "push", "ajar"], ["on", "sing", "open"]]
    rows += [["", "pull", "open"], ["off", "", "shut"]]
    table = model.predict(clasm.read_log(write_rows(tmp_path / "new.csv", rows)))
    assert table.to_dict("list") == {"door": ["open", "open", "shut"], "lamp": [1, 1, 1]}
    assert "ajar" in caplog.text
    assert "sing" in caplog.text
    short = write_rows(tmp_path / "short.csv", [[row[1], row[3]] for row in room_rows()])
    with pytest.raises(clasm.ClasmError, match="'lamp' is missing"):
        model.predict(clasm.read_log(short))


def test_fresh_numbers_are_cut_at_the_models_edges():
    rng = np.random.default_rng(0)
    heat = rng.uniform(0, 60, 500)
    model = clasm.HolmesIsbell().fit(clasm.Experience.from_arrays(heat, [0] * 500, heat)).model_
    (sensor,), cold = model.vocabulary.sensors, rng.uniform(0, 5, 100)
    predicted = model.predict(clasm.Experience.from_arrays(cold, [0] * 100, cold))
    assert set(predicted["x0"]) == {sensor.values[0]}


def test_a_saved_run_loads_whole(tmp_path, walk, microworld_model):
    microworld_model.save(tmp_path / "run")
    loaded = clasm.load(tmp_path / "run")
    assert loaded.schemas == microworld_model.schemas
    assert loaded.vocabulary == microworld_model.vocabulary
    assert loaded.predict(walk[30_000:]).equals(microworld_model.predict(walk[30_000:]))
    assert np.array_equal(loaded.maps[-1].weights, microworld_model.maps[-1].weights)


@pytest.fixture
def saved(tmp_path, room_log):
    model = clasm.CLASM().fit(clasm.read_log(room_log)).model_
    model.save(tmp_path / "run")
    return model, tmp_path / "run"


def test_nothing_is_overwritten_unasked(saved, tmp_path):
    model, run = saved
    with pytest.raises(clasm.ClasmError, match="already exists"):
        model.save(run)
    with pytest.raises(clasm.ClasmError, match="not a run folder"):
        model.save(tmp_path, overwrite=True)
    (run / "notes.txt").write_text("mine")
    model.up_to(0).save(run, overwrite=True)
    assert not clasm.load(run).schemas
    assert (run / "notes.txt").read_text() == "mine"


def test_a_failed_save_leaves_the_earlier_run(saved, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    model, run = saved
    monkeypatch.setattr(np, "savez", full_disk)
    for folder in (run, tmp_path / "other"):
        with pytest.raises(clasm.ClasmError, match="No space left"):
            model.up_to(0).save(folder, overwrite=True)
    assert said(clasm.load(run)) == said(model)
    assert {path.name for path in tmp_path.iterdir()} == {"run", "room.csv"}


@pytest.mark.parametrize("name", ["run.json", "model.json", "maps.npz"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_run_is_named(saved, name, kept):
    path = saved[1] / name
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(clasm.ClasmError, match=f"damaged: cannot read {name}"):
        clasm.load(saved[1])


def test_a_newer_format_is_refused(saved):
    (saved[1] / "run.json").write_text(json.dumps({"format": 999}))
    with pytest.raises(clasm.ClasmError, match="newer clasm"):
        clasm.load(saved[1])


def test_overwriting_spares_other_figures_and_other_tools_runs(saved, tmp_path):
    model, run = saved
    (run / "figures").mkdir()
    for name in ("mine.png", "growth.png"):
        (run / "figures" / name).write_text("x")
    model.save(run, overwrite=True)
    assert [path.name for path in (run / "figures").iterdir()] == ["mine.png"]
    (run / "run.json").write_text('{"loss": 3}')
    with pytest.raises(clasm.ClasmError, match="not a run folder"):
        model.save(run, overwrite=True)


def test_a_log_that_the_model_cannot_read_is_not_scored():
    with pytest.raises(clasm.ClasmError, match="should be binary, but holds open, shut"):
        model_of(steps([[0]], names="a")).score(steps([["open"], ["shut"]], names="a"))


def test_a_count_that_was_only_0_or_1_may_read_2():
    seen, later = (
        clasm.Experience.from_arrays([[0, a], [1, b]], [0, 0], [[1, b], [0, a]])
        for a, b in ((0, 1), (2, 2))
    )
    assert clasm.CLASM().fit(seen).model_.score(later).steps == 2
