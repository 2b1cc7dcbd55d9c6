import numpy as np
import pytest
from aalpy.utils import load_automaton_from_file

import clasm
from clasm.views.text import item_table
from experiments.machines import misread, named_machines
from experiments.mazes import maze, wrong_rewards
from experiments.rooms import room


def test_each_cell_of_a_room_gets_an_item():
    model = clasm.CLASM().fit(room((6, 7), 30_000, layout=7, seed=0)).model_
    assert len(model.synthetic_items) == 6 * 7
    assert model.score(room((6, 7), 5000, layout=7, seed=1)).wrong_steps < 0.002


@pytest.mark.parametrize(
    ("corridor", "options"),
    [(40, {}), (40, {"numbered": True}), (3, {"constant": 20}), (12, {"random": 20})],
)
def test_a_sign_is_remembered_to_the_end_of_a_maze(corridor, options):
    model = clasm.CLASM().fit(maze(corridor, 200, 0, **options)).model_
    assert wrong_rewards(model, maze(corridor, 100, 1, **options)) == 0


def test_a_sign_that_means_nothing_gets_no_item():
    steps = maze(20, 300, 0, numbered=True)
    rewards = steps.terminated * np.random.default_rng(0).integers(2, size=len(steps))
    before, after = (
        np.transpose([steps.column(s.name).codes[side] for s in steps.senses]) for side in (0, 1)
    )
    lottery = clasm.Experience.from_arrays(
        before.astype(str),
        steps.actions,
        after.astype(str),
        rewards=rewards,
        terminated=steps.terminated,
    )
    assert not clasm.CLASM().fit(lottery).model_.synthetic_items


def dialogue(steps, seed):
    """A server accepts `send` only after `hello` and then `login`. Each visit has eight steps."""
    actions, rows = np.random.default_rng(seed).choice(["hello", "login", "send"], steps), []
    for step, action in enumerate(actions):
        if step % 8 == 0:
            stage, reply = 0, "none"
        before, accepted = reply, action == ["hello", "login", "send"][stage]
        reply, stage = "ok" if accepted else "no", min(2, stage + accepted)
        rows.append(([before], action, [reply]))
    return clasm.Experience.from_arrays(*zip(*rows, strict=True), names=["reply"])


def test_a_group_is_told_in_words_and_exported_as_a_machine(tmp_path):
    model, fresh = clasm.CLASM().fit(dialogue(4000, 0)).model_, dialogue(400, 1)
    said = item_table(model, model.schemas)
    assert "after hello then login; here send gives reply=ok" in said
    assert "at the start; here hello gives reply=ok" in said
    (path,) = clasm.export(model, "machine", tmp_path / "server.dot")
    machine, replies = load_automaton_from_file(path, "mealy"), fresh.column("reply")
    for start, action, code in zip(fresh.starts, fresh.actions, replies.codes[1], strict=True):
        if start:
            machine.reset_to_initial()
        assert machine.step(fresh.action_names[action]) == f"reply={replies.labels[code]}"


def test_items_can_be_renamed(command, tmp_path):
    command("learn", "door", "--steps", 5000, "--out", "run")
    before, fresh = clasm.load(tmp_path / "run"), clasm.record("door", 500, seed=1)
    command("rename", "run", "s1=key turned", "[s2]=s1")
    after = clasm.load(tmp_path / "run")
    assert [item.name for item in after.synthetic_items] == ["[key turned]", "[s1]"]
    assert after.probabilities(fresh).to_numpy() == pytest.approx(before.probabilities(fresh))
    assert "[s2]" not in command("show", "run").stdout + (tmp_path / "run/report.html").read_text()
    assert set(after.insight.values) == {"[key turned]", "[s1]"}
    assert (tmp_path / "run/figures/group-1.png").exists()
    for wrong, said in (("s9=x", "No synthetic"), ("s1=key turned", "taken"), ("s1=a,b", "none")):
        assert said in command("rename", "run", wrong, status=2).stderr


@pytest.mark.parametrize("name", ["counter with a probe", "three switches"])
def test_counters_and_parities_are_found_through_noise(name):
    world = misread(named_machines()[name], 0.05)
    model = clasm.CLASM().fit(clasm.record(world, 8000)).model_
    assert model.score(clasm.record(world, 5000, seed=1)).wrong_steps < 0.06


def test_a_spent_budget_is_said_and_effort_lifts_it(caplog):
    steps = room((3, 3), 4000, layout=1, seed=0)
    assert not clasm.CLASM(effort=0.04).fit(steps).model_.vocabulary.graded
    assert "left symbol untried. `--effort 0.08`" in caplog.text
    caplog.clear()
    assert clasm.CLASM().fit(steps).model_.vocabulary.graded
    assert "budget" not in caplog.text


def test_a_rare_coin_is_not_put_down_to_random_sensors():
    model = clasm.CLASM(levels=1).fit(maze(10, 400, 0, random=200)).model_
    assert 0.4 < max(schema.reliability for schema in model.select(item="reward")) < 0.6
