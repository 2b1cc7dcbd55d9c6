import math
from collections import Counter

import numpy as np
import pytest
from conftest import said

import clasm
from clasm.core.tracking import states
from clasm.learners.marginal.learners import LOOK_EVERY
from clasm.report.landmarks import landmarks


def significant(p, n, q, m):
    """The spinoff test: p of p + n is a higher rate than q of q + m, by 9 nats, and p is 4."""

    def fit(*counts):
        return sum(count * math.log(count / sum(counts)) for count in counts if count)

    return p >= 4 and p * m > q * n and fit(p, n) + fit(q, m) - fit(p + q, n + m) >= 9


def figures_3_to_7(experience):
    """The paper's pseudocode. A schema is (context, action, result); a literal is (i, v)."""
    actions, items = range(len(experience.action_names)), range(len(experience.items))
    activated, results, schemas = Counter(), Counter(), {}
    for total, (before, action, after) in enumerate(
        zip(
            experience.before.tolist(),
            experience.actions.tolist(),
            experience.after.tolist(),
            strict=True,
        ),
        1,
    ):
        activated[action] += 1
        for bare in actions:
            for i in items:
                if before[i] != after[i]:
                    results[bare, (i, after[i]), bare == action] += 1
                    p, q = (results[bare, (i, after[i]), taken] for taken in (True, False))
                    n, m = activated[bare] - p, total - activated[bare] - q
                    if bare == action and significant(p, n, q, m):
                        schemas.setdefault((frozenset(), bare, (i, after[i])), Counter())
        for (context, own, result), count in list(schemas.items()):
            if own == action and all(before[i] == value for i, value in context):
                success = after[result[0]] == result[1]
                count["trials"] += 1
                for i in items:
                    count[i, before[i], success] += 1
                for i, value in ((i, value) for i in items for value in (0, 1)):
                    cells = [count[i, v, s] for v in (value, 1 - value) for s in (True, False)]
                    if count["trials"] % LOOK_EVERY == 0 and significant(*cells):
                        schemas.setdefault((context | {(i, value)}, own, result), Counter())
    return results, schemas


def random_world(seed, steps=1500, items=5):
    """Each action sets some items to noisy conjunctions of the others."""
    rng = np.random.default_rng(seed)
    laws = rng.integers(items, size=(3, 2, 3))
    rows, actions = [rng.integers(2, size=items)], rng.integers(3, size=steps)
    for action in actions:
        row = rows[-1] ^ (rng.random(items) < 0.1)
        for target, a, b in laws[action]:
            row[target] = rows[-1][a] & ~rows[-1][b] & 1
        rows.append(row)
    return clasm.Experience.from_arrays(rows[:-1], actions, rows[1:])


@pytest.mark.parametrize("seed", range(4))
def test_the_engine_equals_the_papers_pseudocode(seed):
    experience = random_world(seed)
    results, schemas = figures_3_to_7(experience)
    learner = clasm.MarginalAttribution(published=True, embellished=False).fit(experience)
    tables = learner.mechanism_.tables
    for (action, (item, value), taken), count in results.items():
        own = tables.results["count"][action, 2 * item + value]
        assert count == (own if taken else tables.changes[2 * item + value] - own)
    ours = {}
    for slot, row in enumerate(tables.in_use()):
        if not row["duplicate"]:
            context = frozenset(divmod(literal, 2) for literal in tables.context(slot))
            ours[context, row["action"], divmod(row["target"], 2)] = tables.contexts[slot]
    assert ours.keys() == schemas.keys()
    assert max(len(context) for context, _, _ in ours) >= 2
    for schema, count in schemas.items():
        expected = [[count[i, v, s] for i in range(5) for v in (0, 1)] for s in (False, True)]
        assert ours[schema].tolist() == expected


@pytest.fixture(scope="module")
def marginal(walk):
    return clasm.MarginalAttribution().fit(walk[:30_000]).model_


def test_the_moves_are_found(marginal):
    longer = clasm.record("microworld", 70_000)
    focus = clasm.MarginalAttribution(focus=True).fit(longer[:60_000]).model_
    for model in (marginal, focus):
        found = landmarks(model, longer[60_000:])
        assert found["hand moves"][0] + found["glance moves"][0] >= 46
    assert focus.training.counter_updates < marginal.training.counter_updates / 2


def test_the_embellishments_show(marginal, walk):
    assert any(len(schema.result) > 1 for schema in marginal.schemas)
    assert any(schema.action in marginal.vocabulary.goals for schema in marginal.schemas)
    assert any(schema.reliability == 0 for schema in marginal.schemas)  # an override
    assert any(item.evidence.signs for item in marginal.synthetic_items)
    assert marginal.score(walk[30_000:]).wrong_items < 1


def test_deferring_finds_each_cause_without_their_conjunction():
    rng = np.random.default_rng(0)
    before, actions = rng.integers(2, size=(6000, 3)), rng.choice(["go", "wait"], 6000)
    after = before.copy()
    after[:, 2] |= (actions == "go") & (before[:, 0] | before[:, 1]).astype(bool)
    experience = clasm.Experience.from_arrays(before, actions, after, names="abc")
    schemas = clasm.MarginalAttribution().fit(experience).model_.select("go")
    assert {str(s) for s in schemas if s.reliability > 0.9} == {"<a | go | c>", "<b | go | c>"}


def test_the_door_gets_an_item_for_unlocked(tmp_path):
    clasm.MarginalAttribution().fit(clasm.record("door", 20_000)).model_.save(tmp_path / "run")
    model = clasm.load(tmp_path / "run")
    (item,) = model.synthetic_items
    assert str(item.host) == "<at_door & ~open | try | open>"
    fresh, world = clasm.record("door", 5000, seed=1), clasm.make_world("door")
    world.reset(seed=1)
    unlocked = np.array([world.step(action)[4]["state"] for action in fresh.actions])
    values = states(model.vocabulary, fresh)[1][:, -1]
    assert (values == unlocked)[values >= 0].mean() > 0.9
    assert 0.02 < (values < 0).mean() < 0.5  # it lapses to Unknown


@pytest.mark.parametrize("focus", [False, True])
def test_coins_give_no_reliable_schema(focus):
    rng = np.random.default_rng(0)
    coins = rng.integers(2, size=(30_001, 20))
    experience = clasm.Experience.from_arrays(coins[:-1], rng.integers(4, size=30_000), coins[1:])
    model = clasm.MarginalAttribution(focus=focus).fit(experience).model_
    assert not [schema for schema in model.schemas if schema.reliability >= 0.9]


def test_a_full_memory_is_collected_and_learning_goes_on(walk, caplog):
    learner = clasm.MarginalAttribution(megabytes=2).fit(walk[:20_000])
    tables = learner.mechanism_.tables
    assert "being replaced" in caplog.text
    assert tables.schemas.nbytes + tables.contexts.nbytes + tables.results.nbytes <= 2 * 2**20
    live = tables.in_use()[tables.in_use()["action"] >= 0]
    assert len(live) == tables.total("live")
    assert (live["born"] > 19_000).sum() > 10
    assert landmarks(learner.model_, walk[30_000:])["grasping"] == (1, 1)
    with pytest.raises(clasm.ClasmError, match="too little"):
        clasm.MarginalAttribution(megabytes=0.01).fit(walk[:10])


def test_partial_fit_goes_on_where_it_stopped(walk):
    learner = clasm.MarginalAttribution()
    for start in range(0, 4200, 700):
        assert learner.partial_fit(walk[start : start + 700]).model_.schemas
    assert said(learner.model_) == said(clasm.MarginalAttribution().fit(walk[:4200]).model_)
