import numpy as np
import pytest

import clasm
from experiments import logs
from experiments.claims import overrated


def learned(steps):
    return clasm.CLASM(no_families=("all",)).fit(steps).model_


def claims(model, action=None):
    return sorted(str(schema) for schema in model.schemas if action in (None, schema.action))


def simulated(start, choose, move, steps=3000, seed=0):
    """A log of states that are dicts."""
    rng, rows, actions = np.random.default_rng(seed), [start], []
    for _ in range(steps):
        actions.append(choose(rows[-1], rng))
        rows.append(rows[-1] | move(rows[-1], actions[-1], rng))
    return logs.walk(np.array([[*row.values()] for row in rows]), np.array(actions), [*start])


@pytest.mark.parametrize("lasting", [0, 0.8])
def test_a_habit_is_no_cause(lasting):
    model = learned(logs.weather(3000, 0, lasting=lasting))
    rains = [s for s in model.schemas if ("rain", True) in s.result]
    assert rains
    assert all(("cloudy", True) in schema.context for schema in rains)
    with pytest.raises(clasm.NoPlan):
        model.plan("cloudy=0,rain=0", "rain")


@pytest.mark.parametrize("policy", [logs.legal, logs.expert])
@pytest.mark.parametrize("steps", [300, 2000])
def test_legal_moves_give_preconditions(policy, steps):
    model = learned(logs.played("ferry", policy, steps, 0))
    bad, judged = overrated(model, logs.played("ferry", logs.at_random, 20_000, 1))
    assert (bad, judged >= 20) == (0, True)


@pytest.mark.parametrize(
    ("allowed", "contexts"),
    [
        (lambda s: s["a"] or s["b"] or s["c"], ["a", "b", "c"]),
        (lambda s: s["a"] != s["b"], ["a & ~b", "~a & b"]),
        (lambda s: True, [""]),
    ],
)
def test_alternatives_stay_in_the_context(allowed, contexts):
    steps = simulated(
        dict.fromkeys(["a", "b", "c", "d", "bell"], 0),
        lambda state, rng: "ring" if allowed(state) and rng.random() < 0.5 else "wait",
        lambda _, action, rng: {n: rng.integers(2) for n in "abcd"} | {"bell": action == "ring"},
    )
    rings = [s for s in learned(steps).schemas if ("bell", True) in s.result]
    said = (" & ".join(str(c) for c in s.context if c.item != "bell") for s in rings)
    assert sorted(said) == contexts


@pytest.mark.parametrize("repeats", [1, 25])
def test_a_random_walk_gains_no_scope(repeats):
    world, kept = clasm.make_world("taxi"), []

    def sticky(_, rng):
        kept[:] = kept[1:] or [logs.at_random(world, rng)] * repeats
        return kept[0]

    assert not learned(logs.played("taxi", sticky, 5000, 0)).scopes


def traffic(actions):
    def move(state, action, _):
        light = (state["light"] + (action != "hold")) % 3
        return {"light": light, "lamp": state["lamp"] ^ (action == "switch")}

    return learned(simulated({"light": 0, "lamp": 0}, lambda _, rng: rng.choice(actions), move))


def test_what_happens_anyway_is_said_once():
    model = traffic(["honk", "wait", "switch"])
    assert claims(model, "*") == [f"<light={n} | * | light={(n + 1) % 3}>" for n in range(3)]
    assert (len(model.schemas), len(model.ground().schemas)) == (5, 11)


def test_one_action_may_stop_what_happens_anyway():
    model = traffic(["honk", "wait", "switch", "wave", "sing", "jump", "look", "hold"])
    assert len(claims(model, "*")) == 3
    course = model.simulate("light=0,lamp=0", ["wave", "hold", "sing"])
    assert [step.state["light"] for step in course] == [1, 1, 2]


def test_moves_that_mirror_each_other_keep_their_actions():
    def move(state, action, _):
        return {"place": (state["place"] + (1 if action == "left" else -1)) % 5}

    model = learned(simulated({"place": 0}, lambda _, rng: rng.choice(["left", "right"]), move, 60))
    assert not claims(model, "*")


def test_slow_sensors_are_tied_to_no_action():
    def wandering(seed):
        def move(state, action, rng):
            steps = rng.choice([-1, 0, 1], 30, p=[0.03, 0.94, 0.03])
            slow = {
                f"slow{chr(65 + n)}": (state[f"slow{chr(65 + n)}"] + steps[n]) % 6
                for n in range(30)
            }
            return slow | {"lamp": state["lamp"] ^ (action == 0)}

        start = {f"slow{chr(65 + n)}": 0 for n in range(30)} | {"lamp": 0}
        return simulated(start, lambda _, rng: rng.integers(4), move, 2000, seed)

    model = learned(wandering(0))
    acted = [s for s in model.schemas if s.action in model.vocabulary.primitive_actions]
    assert sorted(map(str, acted)) == ["<lamp | 0 | ~lamp>", "<~lamp | 0 | lamp>"]
    score = model.score(wandering(1))
    assert score.wrong_items < score.no_change_wrong_items - 0.2


def test_a_few_layouts_do_no_harm_in_new_ones():
    pytest.importorskip("minigrid")
    score = learned(logs.layouts(10, 0)).score(logs.layouts(20, 1))
    assert score.wrong_items < score.no_change_wrong_items


def test_a_rare_effect_needs_what_its_siblings_need():
    rows = [(1, n, "dig", 1, n + 1) for n in range(4) for _ in range(20)]
    rows += [(0, n, "dig", 0, n) for n in range(4) for _ in range(20)] + [(1, 4, "dig", 1, 5)] * 2
    rows += [(at, n, "walk", 1 - at, n) for at in (0, 1) for n in range(4) for _ in range(20)]
    table = np.array(rows, object)[np.random.default_rng(0).permutation(len(rows))]
    table[:, [1, 4]] = np.array([*"abcdef"])[table[:, [1, 4]].astype(int)]
    sides = table[:, :2], table[:, 2], table[:, 3:]
    model = learned(clasm.Experience.from_arrays(*sides, names=["at_mine", "pit"]))
    plan = model.plan("at_mine=0,pit=e", "pit=f")
    assert plan.actions == ["walk", "dig"]
    assert plan.probability < 0.9
