from dataclasses import replace

import numpy as np
import pytest

import clasm
from clasm.learners.holdout import with_held_back
from clasm.views.text import item_table
from experiments.machines import named_machines, random_machine
from experiments.memory_baselines import Walk, exact_belief, last_steps


def learned(world, learner=clasm.CLASM, steps=30_000):
    return learner().fit(clasm.record(world, steps)).model_


@pytest.mark.parametrize("learner", [clasm.CLASM, clasm.HolmesIsbell])
@pytest.mark.parametrize("world", ["flip", "modified-float-reset"])
def test_flip_and_modified_float_reset_are_solved(world, learner, tmp_path):
    learned(world, learner).save(tmp_path / "run")
    assert clasm.load(tmp_path / "run").score(clasm.record(world, seed=1)).wrong_steps <= 0.001


def test_float_reset_gets_the_odds_of_the_exact_filter():
    world = clasm.make_world("float-reset").unwrapped
    seen, fresh = clasm.record(world, 30_000), clasm.record(world, seed=1)
    old, new = Walk.of(seen, world.tables), Walk.of(fresh, world.tables)
    floor, memoryless = (
        -np.log(odds[np.arange(len(fresh)), new.seen[1:]]).mean()
        for odds in (exact_belief(world.tables, new), last_steps(old, new, 1))
    )
    assert clasm.CLASM().fit(seen).model_.score(fresh).log_loss < floor + 0.2 * (memoryless - floor)


@pytest.mark.parametrize("world", [*named_machines().values(), *map(random_machine, range(3))])
def test_deterministic_machines_are_learned(world):
    assert learned(world).score(clasm.record(world, 5000, seed=1)).wrong_steps < 0.01


def test_items_stack_on_earlier_items():
    model = learned(named_machines()["counter with a probe"])
    names = [item.name for item in model.synthetic_items]
    assert len(names) == 8
    assert model.levels == 2
    cited = [
        [c.item for c in item.host.result if c.item in names] for item in model.synthetic_items
    ]
    assert not cited[0]
    assert all(earlier and earlier[0] in names[:at] for at, earlier in enumerate(cited) if at)


def test_a_cue_is_remembered_in_short_episodes():
    rng = np.random.default_rng(0)

    def mazes(count):
        cues = rng.integers(2, size=count)
        walks = [[("start", -1), ("sign", c), ("hall", -1), ("fork", -1), ("end", c)] for c in cues]
        rows = np.array(walks)
        rows[..., 1] = np.array(["left", "right", "none"])[rows[..., 1].astype(int)]
        before, after = rows[:, :-1].reshape(-1, 2), rows[:, 1:].reshape(-1, 2)
        return clasm.Experience.from_arrays(before, ["go"] * len(before), after)

    wrong = clasm.CLASM().fit(mazes(500)).model_.score(mazes(500)).wrong_steps
    assert wrong < 0.14  # only the sign itself is a toss-up, in half of a quarter of the steps


@pytest.mark.parametrize("world", ["taxi", "gym:FrozenLake-v1", "gym:FrozenLake8x8-v1"])
def test_a_fully_observed_world_gets_no_items(world):
    model = learned(world)
    assert (model.levels, model.synthetic_items) == (1, ())


@pytest.mark.parametrize("learner", [clasm.CLASM, clasm.HolmesIsbell])
def test_items_use_only_their_episodes_past(learner):
    model, fresh = learned("flip", learner, 10_000), clasm.record("flip", 400, seed=1)
    odds = model.probabilities(fresh).to_numpy()
    other = clasm.record("flip", 400, seed=2)
    joined = clasm.Experience.concatenate([fresh[:200], other])
    assert np.array_equal(model.probabilities(joined)[:200], odds[:200])
    assert np.array_equal(model.probabilities(joined)[200:], model.probabilities(other))
    after = fresh.after[:200].copy()
    after[-1] ^= 1
    assert np.array_equal(model.probabilities(replace(fresh[:200], after=after)), odds[:200])


def test_a_belief_survives_gaps_in_the_readings():
    model, fresh = learned("flip", steps=5000), clasm.record("flip", 2000, seed=1)
    before, after = fresh.before.copy(), fresh.after.copy()
    before[11::3] = after[10:-1:3] = -1
    predicted = model.predict(replace(fresh, before=before, after=after))["obs"]
    assert np.array_equal(predicted[10:], fresh.after[10:, 0])


def test_the_doors_item_follows_the_lock():
    insight = learned("door").explain(clasm.record("door", 3000, seed=1))
    unlocked = np.array(insight.truth) == "unlocked"
    assert len(insight.values) == 2
    assert max(((np.array(v) > 0.5) == unlocked).mean() for v in insight.values.values()) > 0.8
    assert min(insight.removes.values()) > 0.01


def test_show_explains_the_items(command, tmp_path):
    command("learn", "flip", "--steps", 3000, "--out", "run")
    shown = command("show", "run").stdout
    assert all(word in shown for word in ("host", " on ", " off ", "wrong items a step"))
    assert (tmp_path / "run/figures/synthetic-items.png").exists()


def locks(count, coins, steps, seed):
    """Each door shows, when pushed, whether its own key has been turned an odd number of times."""
    rng = np.random.default_rng(seed)
    actions, rows, unlocked = (
        rng.integers(2 * count, size=steps),
        np.zeros((steps + 1, count)),
        [0] * count,
    )
    for step, action in enumerate(actions):
        unlocked[action // 2] ^= action % 2
        rows[step + 1, action // 2] = unlocked[action // 2] and not action % 2
    rows = np.hstack([rows, rng.integers(2, size=(steps + 1, coins))])
    return clasm.Experience.from_arrays(rows[:-1], actions, rows[1:])


@pytest.mark.parametrize(("count", "coins"), [(1, 3), (1, 20), (3, 0), (14, 0)])
def test_locks_are_found_apart_and_among_noise(count, coins):
    model, fresh = (
        clasm.CLASM().fit(locks(count, coins, max(6000, 1400 * count), 0)).model_,
        locks(count, coins, 2000, 1),
    )
    assert len(model.synthetic_items) == 2 * count
    assert (model.predict(fresh).to_numpy() != fresh.after)[:, :count].sum() <= count


@pytest.mark.parametrize("seed", range(3))
def test_chance_and_blank_cells_are_not_hidden_state(seed):
    rng = np.random.default_rng(seed)
    table, actions, states = rng.integers(16, size=(16, 3, 2)), rng.integers(3, size=4000), [0]
    for action in actions:
        states.append(table[states[-1], action, int(rng.random() < 0.3)])
    bits = (np.array(states)[:, None] >> np.arange(4) & 1).astype(float)
    lamp = np.cumsum([0, *(actions == 0)]) % 2 + np.where(rng.random(4001) < 0.05, np.nan, 0)
    for rows in (bits, lamp):
        experience = clasm.Experience.from_arrays(rows[:-1], actions, rows[1:])
        assert not clasm.CLASM().fit(experience).model_.synthetic_items


def test_a_delay_is_said_in_words():
    actions = np.random.default_rng(0).choice(["order", "wait", "read"], 3000)
    parcel = np.append([False] * 3, actions == "order")[:3001]
    steps = clasm.Experience.from_arrays(parcel[:-1], actions, parcel[1:], names=["parcel"])
    model = clasm.CLASM().fit(steps).model_
    said = [line for line in item_table(model, model.schemas).splitlines() if "follows" in line]
    assert len(said) == 1
    assert "parcel follows order after 3 steps (100% of the time; 0% after" in said[0]


def test_an_item_is_not_credited_on_steps_that_it_was_learned_from():
    """The lock is there only in the last fifth of the log."""
    late = locks(1, 0, 1500, 0)
    early = replace(locks(1, 0, 6000, 1), before=np.zeros((6000, 1), np.int8))
    steps = clasm.Experience.concatenate([replace(early, after=early.before), late])
    model = clasm.CLASM().fit(steps).model_
    assert max(model.explain(late).removes.values()) > 0.05
    assert not with_held_back(model, clasm.CLASM(), steps).insight.removes


def test_every_item_is_used(microworld_model):
    first = [item.name for item in microworld_model.synthetic_items if item.level == 1]
    used = {
        c.item for s in microworld_model.schemas if "achieve" not in s.action for c in s.context
    }
    assert first
    assert used >= set(first)
