"""The table, the search and the views, against plain counts and known laws."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import clasm
from clasm.core.trials import recount
from clasm.core.vocabulary import Vocabulary
from clasm.induction.criterion import (
    compute_description_length,
    compute_log_likelihood_ratio,
    compute_table_gain,
)
from clasm.induction.dataset import Dataset, View
from clasm.induction.rules import select_changes
from clasm.induction.search import count_literals, search_conditions
from clasm.induction.table import TransitionTable
from experiments.panel import Panel

MOVES = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}


def create_dataset(before, after):
    names = [chr(ord("a") + index) for index in range(before.shape[1])]
    experience = clasm.Experience.from_arrays(before, ["act"] * len(before), after, names=names)
    vocabulary = Vocabulary(experience.sensors, experience.action_names)
    view = View.from_table(TransitionTable.from_experience(experience, vocabulary))
    return Dataset.from_action(view, "act")


def generate_orchard(size, episode_count, seed):
    """`pick` turns the tree under the farmer into fruit, which `sell` takes in column 0 alone."""
    rng = np.random.default_rng(seed)
    rows = []
    for episode in range(episode_count):
        trees = rng.random((size, size)) < 0.4
        x, y = rng.integers(size, size=2).tolist()
        fruit = int(rng.integers(40))
        for action in rng.choice([*MOVES, "pick", "sell"], 40):
            row = {"episode": episode, "fruit": fruit, "action": action}
            for cell in np.ndindex(size, size):
                row["tree[{},{}]".format(*cell)] = int(trees[cell])
                row["farmer[{},{}]".format(*cell)] = int(cell == (x, y))
            rows.append(row)
            if action in MOVES:
                x, y = np.clip(np.add((x, y), MOVES[action]), 0, size - 1).tolist()
            elif action == "pick" and trees[x, y]:
                trees[x, y] = False
                fruit += 3
            elif action == "sell" and x == 0:
                fruit -= 1
    return clasm.read_log(pd.DataFrame(rows), alignment="next")


@pytest.mark.parametrize("seed", range(5))
def test_gains_equal_half_the_g_statistic(seed):
    counts = np.random.default_rng(seed).integers(1, 200, (2, 2))
    expected = chi2_contingency(counts, correction=False, lambda_="log-likelihood").statistic / 2
    assert abs(compute_log_likelihood_ratio(*counts.ravel())) == pytest.approx(expected)
    assert compute_table_gain(counts) == pytest.approx(expected)


def test_the_description_length_counts_subsets():
    assert compute_description_length(4, 300) == pytest.approx(math.log(math.comb(300, 4)))


@pytest.mark.parametrize("seed", range(5))
def test_counts_on_distinct_rows_equal_counts_on_steps(seed):
    rng = np.random.default_rng(seed)
    before, after = rng.integers(2, size=(2, int(rng.integers(50, 3000)), 4))
    dataset = create_dataset(before, after)
    for item, value in product(range(4), (0, 1)):
        changes = select_changes(dataset, np.array([2 * item + value]))[0][0]
        is_changed = (before[:, item] != value) & (after[:, item] == value)
        expected = [(before[is_changed, i] == v).sum() for i, v in product(range(4), (0, 1))]
        assert count_literals(dataset, changes).tolist() == expected


@pytest.mark.parametrize("seed", range(10))
def test_the_search_recovers_a_planted_disjunction(seed):
    rng = np.random.default_rng(seed)
    before = rng.integers(2, size=(3000, 20))
    items = rng.permutation(np.arange(1, 20))[:6].reshape(2, 3)
    values = rng.integers(2, size=(2, 3))
    after = before.copy()
    after[:, 0] |= (before[:, items] == values).all(axis=2).any(axis=1)
    dataset = create_dataset(before, after)
    changes, stays = select_changes(dataset, np.array([1]))
    expected = {tuple(sorted(context)) for context in (2 * items + values).tolist()}
    assert set(search_conditions(dataset, changes[0], stays[0])) == expected


@pytest.mark.parametrize("seed", range(5))
def test_a_coin_toss_gets_no_condition(seed):
    rng = np.random.default_rng(seed)
    before = rng.integers(2, size=(3000, 20))
    after = before.copy()
    after[:, 0] = rng.random(3000) < 0.3
    names = [chr(ord("a") + index) for index in range(20)]
    experience = clasm.Experience.from_arrays(before, ["act"] * 3000, after, names=names)
    schemas = clasm.CLASM().fit(experience).model_.schemas
    assert sorted(map(str, schemas)) == ["<a | act | ~a>", "<~a | act | a>"]


def test_cells_and_columns_gate_a_count_at_any_size(tmp_path):
    training = generate_orchard(5, 100, 0)
    model = clasm.CLASM().fit(training).model_
    assert len(model.schemas) == 6
    (selling,) = model.select(action="sell")
    assert str(selling) == "<farmer(?x,?y) & farmer(0,?y) | sell | fruit -= 1>"
    assert recount(model.schemas, model.vocabulary, training) == list(model.schemas)
    model.save(tmp_path / "run")
    score = clasm.load(tmp_path / "run").score(generate_orchard(8, 20, 1))
    assert score.wrong_steps == 0
    assert score.numbers["fruit"][0] == 0


@pytest.mark.parametrize("world", ["walls", "blocksworld", "gym:CartPole-v1", "taxi"])
def test_every_primitive_action_has_a_ground_map(world):
    experience = clasm.record(world, 1000)
    model = clasm.CLASM(levels=1).fit(experience).model_
    for index, action in enumerate(experience.action_names):
        assert model.map(action).hits.sum() == np.count_nonzero(experience.actions == index)


def test_a_few_common_causes_are_found_among_many_items():
    model = clasm.CLASM(levels=1).fit(clasm.record(Panel(400), 1000)).model_
    score = model.score(clasm.record(Panel(400), 1000, seed=1))
    assert score.wrong_items < 0.2 * score.no_change_wrong_items
