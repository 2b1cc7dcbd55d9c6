import numpy as np
import pytest

import clasm
from clasm.agent.running import run
from clasm.report.landmarks import landmarks
from clasm.report.network import draw_network, draw_spotlight
from experiments.wumpus import DRIVES, episodes


def test_the_cave_follows_the_textbook():
    world = clasm.make_world("wumpus", render_mode="rgb_array").unwrapped

    def play(actions):
        world.reset(seed=0)
        for action in actions.split():
            sensed, reward, ended, _, _ = world.step(world.action_names.index(action))
        percepts = [
            name for name, value in zip(world.sensor_names[:5], sensed, strict=False) if value
        ]
        return percepts, reward, ended

    assert play("forward") == (["breeze"], -1, False)
    assert play("forward forward")[1:] == (-1001, True)
    assert play("right forward") == (["bump"], -1, False)
    assert play("left shoot") == (["scream"], -11, False)
    there = "forward left forward forward"
    assert play(there) == (["stench", "breeze", "glitter"], -1, False)
    assert play(f"{there} grab left left forward forward right forward climb")[1:] == (999, True)
    assert world.render().shape == (400, 400, 3)


@pytest.fixture(scope="module")
def explorer():
    world = clasm.make_world("wumpus")
    agent = clasm.NeuralAgent(world, clasm.NeuralSchemas(drives=DRIVES))
    run(agent, world, 25_000)
    return agent


def test_drives_alone_lead_out_with_the_gold(explorer):
    assert episodes(explorer.experience[20_000:])["% out with gold"] > 80
    start = "cell=x2y3,glitter,~has_gold,stench,breeze"
    assert explorer.model.plan(start, "has_gold").actions == ["grab"]


def test_the_most_active_schema_is_chosen_and_desirability_raises_activation(explorer):
    mechanism, world = explorer.mechanism, clasm.make_world("wumpus")
    nodes, first, chosen = mechanism.nodes, mechanism.first, 0
    for seed in range(5):
        explorer.begin(world.reset(seed=seed)[0])
        node, _ = mechanism.select(np.ones(6, bool))
        primitive = mechanism.network.actions < 6
        rivals = nodes.activation[first:][nodes.applicable[first:] & primitive]
        assert nodes.activation[node] >= rivals.max()
        chosen += nodes.desirability[node] > 0.1 and nodes.activation[node] > np.median(rivals)
    assert chosen >= 4


def test_a_result_may_have_several_items(explorer):
    results = [{*map(str, schema.result)} for schema in explorer.model.schemas]
    assert {"has_gold", "cell=out"} in results


def test_activation_is_capped_and_attention_is_normalised_and_selective(explorer):
    nodes = explorer.mechanism.nodes
    assert np.abs(nodes.activation).max() <= 1
    assert np.abs(nodes.activation).sum() <= len(nodes.activation) / 2 + 1e-3
    assert nodes.attention.sum() == pytest.approx(1, abs=1e-3)
    assert 0 < nodes.spotlit.mean() < 0.5


def test_the_figures_show_the_network(explorer):
    assert len(draw_network(explorer.mechanism).axes[0].texts) > 20
    assert draw_spotlight(explorer.mechanism, explorer.experience[-60:]).axes[0].images


def test_statistics_are_kept_only_on_links(walk):
    def linked(**settings):
        tables = clasm.NeuralSchemas(**settings).fit(walk[:3000]).mechanism_.tables
        links = np.unpackbits(tables.links.view(np.uint8), axis=1, bitorder="little")[
            : tables.total("used")
        ]
        counted = tables.contexts[: len(links)].sum(axis=1)[:, ::2] > 0
        assert counted.any()
        assert not (counted & (links[:, : counted.shape[1]] == 0)).any()
        return links.sum() / links.any(axis=1).sum()

    assert linked() < 0.7 * linked(attention=False)


def test_a_log_gives_the_moves(walk):
    found = landmarks(clasm.NeuralSchemas().fit(walk[:30_000]).model_, walk[30_000:])
    assert found["hand moves"][0] + found["glance moves"][0] >= 40


def test_the_command_acts_on_drives(command):
    words = "learn", "wumpus", "--learner", "neural", "--steps", 3000, "--no-figures"
    assert "| left |" in command(*words, "--drive", "has_gold:1", "--drive", "dead:-1").stdout
    assert "colon" in command(*words, "--drive", "dead", status=2).stderr
