import math
from collections import Counter

import numpy as np
import pytest
from conftest import said

import clasm
from clasm.core.vocabulary import Vocabulary
from clasm.induction.dataset import Dataset, View
from clasm.induction.maps import Harvest, TrainedMap, encode_vectors
from clasm.induction.table import TransitionTable, unpack_masks
from clasm.report.landmarks import landmarks
from clasm.run.maps import ActionMap, Stability
from clasm.views.text import level_rows
from experiments.toy_text import frozen_lake
from experiments.trees import Trees


def create_dataset(before, after):
    experience = clasm.Experience.from_arrays(before, ["go"] * len(before), after, names="abc")
    table = TransitionTable.from_experience(experience, Vocabulary(experience.sensors, ("go",)))
    return Dataset.from_action(View.from_table(table), "go")


def test_encoding_follows_the_paper():
    dataset = create_dataset([[1, 0, np.nan], [1, 0, 1]], [[0, 1, 1], [1, 0, np.nan]])
    vectors = encode_vectors(dataset, *np.nonzero(unpack_masks(dataset.masks))) / 2
    assert sorted(vectors.tolist()) == [[1, 0, 0.5, -1, 1, 0], [1, 0, 1, 0, 0, 0]]


def test_harvest_follows_the_paper():
    nodes = [
        [0.95, 0.05, 0.5, -0.95, 0.95, 0.5],
        [0.99, 0.01, 0.89, -1.0, 0.91, -0.89],  # the same schema again
        [0.95, 0.95, 0.95, 0.89, 0.0, -0.5],  # no result
        [0.11, 0.5, 0.5, 0.0, 0.0, 0.95],
    ]
    dataset = create_dataset([[1, 0, 0], [1, 0, 1]], [[0, 1, 1], [1, 0, 1]])
    weights = np.array(nodes).reshape(2, 2, 6)
    record = ActionMap(1, "go", weights, np.ones((2, 2), int), Stability(True, (), ()))
    schemas = Harvest(TrainedMap(dataset, weights, np.arange(3), record), 0.9).decode_schemas()
    assert [(repr(s), s.nodes) for s in schemas] == [
        ("<a & ~b | go | ~a & b> 1/2", (0, 1)),
        ("< | go | c> 2/2", (3,)),
    ]


@pytest.mark.parametrize("trainer", ["fast", "minisom"])
def test_the_rooms_laws_are_found(room_log, trainer):
    model = clasm.CLASM(trainer=trainer).fit(clasm.read_log(room_log)).model_
    assert sorted(map(str, model.schemas)) == [
        "< | pull | door=shut>",
        "<lamp | push | door=open>",
        "<lamp | switch | ~lamp>",
        "<~lamp | switch | lamp>",
    ]
    assert (model.levels, model.synthetic_items) == (1, ())


def test_published_reifies_everything_and_trains_composite_actions(room_log):
    model = clasm.CLASM(published=True).fit(clasm.read_log(room_log)).model_
    first = model.up_to(1)
    assert model.levels == 2
    assert [item.host for item in model.synthetic_items] == list(model.schemas)
    assert {a.goal for a in first.composite_actions} == {c for s in first.schemas for c in s.result}
    assert {m.action for m in model.maps if m.level == 2} == set(first.vocabulary.actions)
    assert model.map("push", 2).weights.shape == (10, 10, 2 * len(first.vocabulary.items))
    for schema in model.schemas:
        goal = model.vocabulary.goals.get(schema.action)
        assert not goal or goal.item not in dict(schema.result)
    assert max(Counter(schema.claim for schema in model.schemas).values()) == 1


def test_one_level_beats_the_trees_with_a_third_of_the_rules(walk):
    seen, fresh = walk[:10_000], walk[10_000:]
    model, trees = clasm.CLASM(levels=1).fit(seen).model_, Trees(seen)
    assert model.score(fresh).wrong_items < trees.wrong_items(fresh)
    assert len(model.schemas) <= trees.claims() / 3
    assert np.mean([len(schema.context) for schema in model.schemas]) <= 5


def test_landmarks_are_found(walk, microworld_model):
    found = landmarks(microworld_model, walk[30_000:])
    shifts, of = found.pop("visual shifts")
    assert shifts >= 0.9 * of > 0
    assert [pair for pair, _ in found.values()] == [1, 24, 24, 1]


def test_refined_schemas_cite_the_harvested_ones_that_hold_them(walk):
    first = clasm.CLASM(levels=1, no_families=("all",)).fit(walk[:10_000]).model_
    moves = (s for s in first.select("eyef", "vp22") if len(s.context) == 1 and s.context[0].on)
    move = max(moves, key=lambda schema: len(schema.origins))
    assert len(move.origins) > 1
    for schema in first.schemas:
        trust = [origin.confidence for origin in schema.origins]
        assert trust == sorted(trust, reverse=True)
        assert all({*schema.context} <= {*origin.context} for origin in schema.origins)
    weights = first.map("eyef").weights.reshape(100, 2, -1)[list(move.nodes)]
    assert (weights[:, 0, first.vocabulary.place(move.context[0].item)] >= 0.9).all()
    arrival = next(condition.item for condition in move.result if condition.on)
    assert (weights[:, 1, first.vocabulary.place(arrival)] >= 0.9).all()
    header, (row,) = level_rows(first)
    assert row[header.index("harvested")] == f"{sum(m.harvested for m in first.maps):,}" != "0"


def test_a_chance_outcome_is_not_taken_for_noise():
    """The lamp lights by itself now and then, and always if `a` and `b` are both On."""
    rng = np.random.default_rng(0)
    before = rng.random((20_000, 3)) < (0.3, 0.8, 0)
    after = before.copy()
    after[:, 2] = (before[:, 0] & before[:, 1]) | (rng.random(len(before)) < 0.08)
    steps = clasm.Experience.from_arrays(before, [0] * len(before), after, names=["a", "b", "lamp"])
    best = clasm.CLASM(levels=1).fit(steps).model_.select(item="lamp")[0]
    assert (str(best), best.reliability) == ("<a & b | 0 | lamp>", 1)


def test_a_rare_exception_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    before = rng.random((5000, 6)) < (0.5, 0.5, 0.5, 0.5, 0.5, 0)
    after, excepted = before.copy(), before[:, :5].all(axis=1)
    after[:, 5] = np.where(before[:, 0], ~excepted, rng.random(len(before)) < 0.03)
    steps = clasm.Experience.from_arrays(before, [0] * len(before), after)
    assert not clasm.CLASM(levels=1).fit(steps).model_.predict(steps)["x5"][excepted].any()


@pytest.mark.parametrize("widths", [(1, 2), (2, 1)])
def test_partial_fit_refuses_steps_with_another_measurement(widths):
    readings = np.random.default_rng(0).random((51, 2))
    first, second = (
        clasm.Experience.from_arrays(readings[:-1, :n], [0] * 50, readings[1:, :n]) for n in widths
    )
    with pytest.raises(clasm.ClasmError, match="x1"):
        clasm.CLASM().partial_fit(first).partial_fit(second)


def test_the_second_level_uses_its_items(walk, microworld_model):
    first, second = (microworld_model.up_to(n).score(walk[30_000:]) for n in (1, 2))
    assert second.wrong_items < 0.8 * first.wrong_items
    assert all(0 < item.host.reliability < 1 for item in microworld_model.synthetic_items)
    assert any(s.action in microworld_model.vocabulary.goals for s in microworld_model.schemas)


def test_frozen_lake_matches_its_table():
    distances = frozen_lake(100_000, seed=1)
    assert len(distances) > 50
    assert max(distances, default=math.inf) < 4


def test_taxi_is_learned_exactly():
    model = clasm.CLASM().fit(clasm.record("taxi", 50_000)).model_
    assert model.score(clasm.record("taxi", 20_000, seed=1)).wrong_items == 0


@pytest.mark.parametrize(("steps", "items"), [(300, 4), (1000, 8), (5000, 30), (20_000, 12)])
def test_coins_give_no_reliable_schema(steps, items):
    rng = np.random.default_rng(steps)
    coins = rng.integers(2, size=(steps + 1, items))
    experience = clasm.Experience.from_arrays(coins[:-1], rng.integers(3, size=steps), coins[1:])
    model = clasm.CLASM().fit(experience).model_
    assert max(schema.reliability for schema in model.schemas) < 0.9
    assert not model.synthetic_items


def test_threads_do_not_change_the_schemas(walk):
    one, many = (clasm.CLASM(levels=2, threads=n).fit(walk[:1500]).model_ for n in (1, 3))
    assert said(one) == said(many)


def test_partial_fit_gives_what_fit_gives(walk):
    learner = clasm.CLASM(levels=1)
    early = learner.partial_fit(walk[:700]).model_
    learner.partial_fit(walk[700:701]).partial_fit(walk[701:2000])
    assert said(early) != said(learner.model_)
    assert said(learner.model_) == said(clasm.CLASM(levels=1).fit(walk[:2000]).model_)


def test_partial_fit_takes_new_values_and_actions():
    learner = clasm.CLASM()
    for before, action, after in [(0, "up", 1), (1, "up", 2), (2, "down", 1)] * 10:
        learner.partial_fit(clasm.Experience.from_arrays([[before]], [action], [[after]]))
    again = clasm.Experience.from_arrays([0, 1, 2], ["up", "up", "down"], [1, 2, 1])
    assert learner.model_.predict(again)["x0"].tolist() == [1, 2, 1]
    assert learner.model_.vocabulary.items == ("x0=0", "x0=1", "x0=2")


@pytest.mark.parametrize(
    "settings", [{"levels": 0}, {"side": 500}, {"trainer": "x"}, {"threshold": 2}, {"seed": -1}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(clasm.ClasmError):
        clasm.CLASM(**settings)


def test_a_map_has_weights_only_for_the_few_items_that_its_action_meets():
    rng, places, actions = np.random.default_rng(0), [0], []
    for _ in range(6000):
        actions.append(f"{places[-1] // 60}{rng.choice(list('nf'))}")
        places.append((places[-1] + (7 if "n" in actions[-1] else 61)) % 600)
    rows = np.char.add("p", np.array(places, str))[:, None]
    steps = clasm.Experience.from_arrays(rows[:-1], actions, rows[1:], names=["place"])
    model = clasm.CLASM(levels=1).fit(steps[:5500]).model_
    assert max(len(model.items_in(found)) for found in model.maps) <= 120
    assert model.score(steps[5500:]).wrong_steps < 0.05
    assert any(schema.origins for schema in model.schemas)
