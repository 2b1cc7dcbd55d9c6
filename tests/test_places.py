import json
from dataclasses import replace

import numpy as np
import pytest

import clasm
from clasm.core.trials import recount
from clasm.worlds.walls import Walls

MOVES = {"north": (-1, 0), "south": (1, 0), "west": (0, -1), "east": (0, 1)}
LAMPS = ["attic", "bath", "cellar", "den", "hall", "loft", "porch"]


def fitted(*steps, **options):
    learner = clasm.CLASM(**options)
    for part in steps:
        learner.partial_fit(part)
    return learner.model_


def general(model):
    return [schema for schema in model.schemas if schema.has_variables]


def pushing(size, steps, seed):
    """A man pushes boxes. Each cell is one categorical sensor, named like `r3c4`."""
    rng, rows = np.random.default_rng(seed), []
    for step in range(steps):
        if step % 40 == 0:
            inside = rng.choice(["floor", "wall", "box"], (size - 2, size - 2), p=[0.7, 0.1, 0.2])
            grid, at = np.pad(inside, 1, constant_values="wall"), rng.integers(1, size - 1, 2)
            grid[tuple(at)] = "man"
        action, before = rng.choice(list(MOVES)), grid.flatten()
        ahead, beyond = (tuple(at + far * np.array(MOVES[action])) for far in (1, 2))
        if grid[ahead] == "box" and grid[beyond] == "floor":
            grid[ahead], grid[beyond] = "floor", "box"
        if grid[ahead] == "floor":
            grid[tuple(at)], grid[ahead], at = "floor", "man", np.array(ahead)
        rows.append((before, action, grid.flatten()))
    names = [f"r{row}c{column}" for row, column in np.ndindex(size, size)]
    return clasm.Experience.from_arrays(*zip(*rows, strict=True), names=names)


def turning(size, steps, seed):
    """Random pictures, as arrays with two axes, that turn or are mirrored."""
    rng, changes = np.random.default_rng(seed), {"turn": np.rot90, "mirror": np.fliplr}
    before, actions = rng.integers(2, size=(steps, size, size)), rng.choice(list(changes), steps)
    after = [changes[action](picture) for action, picture in zip(actions, before, strict=True)]
    return clasm.Experience.from_arrays(before, actions, after)


def along(names, steps, seed):
    """One lamp in a row is lit, and the light moves to a neighbour."""
    rng = np.random.default_rng(seed)
    lit, moves = rng.integers(len(names), size=steps), rng.choice([-1, 1], steps)
    rows = np.eye(len(names), dtype=int)
    after = rows[(lit + moves).clip(0, len(names) - 1)]
    actions = np.where(moves > 0, "on", "back")
    return clasm.Experience.from_arrays(rows[lit], actions, after, names=names)


@pytest.fixture(scope="module")
def walls():
    return fitted(clasm.record("walls", 200, seed=3))


@pytest.mark.parametrize("size", [4, 8, 20])
def test_four_laws_are_exact_in_a_world_of_any_size(walls, size):
    assert len(walls.schemas) == 4
    score = walls.score(clasm.record(Walls(size), 300, seed=size))
    assert score.wrong_steps == 0 < score.no_change_wrong_steps


def test_laws_come_from_harvested_nodes_of_their_frame(walls):
    for schema in walls.schemas:
        assert schema.nodes and schema.origins
        assert all(origin.frame == schema.frame for origin in schema.origins)
        assert any((m.action, m.frame) == (schema.action, schema.frame) for m in walls.maps)


def test_a_laws_counts_are_the_sums_of_its_instances():
    steps = clasm.record("walls", 300, seed=1)
    model = fitted(steps)
    for schema in model.schemas:
        spelled = replace(model, schemas=(schema,)).ground().schemas
        assert len(spelled) == 8 * 7
        counted = recount(spelled, model.vocabulary, steps)
        assert sum(one.successes for one in counted) == schema.successes > 0


def test_a_plan_goes_round_a_wall_in_a_larger_world(walls):
    start = {f"{kind}[{x},{y}]": 0 for kind in ("wall", "player") for x, y in np.ndindex(12, 12)}
    start |= {"player[9,9]": 1, "wall[10,9]": 1, "wall[10,8]": 1}
    plan = walls.plan(start, {"player[11,9]": 1})
    assert list(plan.actions) == ["up", "right", "right", "down"]
    assert walls.simulate(start, plan.actions)[-1].state["player[11,9]"] == 1


def test_pushing_carries_to_a_larger_room():
    model = fitted(pushing(7, 2000, 0))
    assert len(model.schemas) == len(general(model)) <= 12
    assert model.score(pushing(11, 1000, 1)).wrong_steps == 0


def test_logs_of_several_sizes_train_one_model():
    model = fitted(*(clasm.record(Walls(size), 200, seed=size) for size in (5, 9)))
    assert len(model.schemas) == 4
    assert model.score(clasm.record(Walls(12), 300, seed=0)).wrong_steps == 0


def test_a_view_that_turns_is_one_copy():
    model = fitted(turning(5, 200, 0))
    assert sorted(schema.action for schema in model.schemas) == ["mirror", "turn"]
    assert all(":=" in str(schema) for schema in model.schemas)
    assert model.score(turning(5, 200, 1)).wrong_steps == 0


def test_families_can_be_declared_and_forbidden():
    steps = along(LAMPS, 300, 0)
    assert not general(fitted(steps))
    declared = fitted(steps, families={"lamp": LAMPS})
    assert len(declared.schemas) == len(general(declared)) == 2
    assert declared.score(along(LAMPS, 200, 1)).wrong_steps == 0
    numbered = along([f"lamp{at}" for at in range(7)], 300, 0)
    assert general(fitted(numbered))
    assert not general(fitted(numbered, no_families=["lamp"]))
    assert not general(fitted(numbered, published=True, levels=1))


@pytest.mark.parametrize(
    ("members", "cause"),
    [(["attic", "bath", "shed"], "shed"), (["attic", "bath"], "at least"),
     ([["attic", "bath"], ["den"]], "differ in length")],
)  # fmt: skip
def test_a_wrong_declaration_names_its_cause(members, cause):
    with pytest.raises(clasm.ClasmError, match=cause):
        fitted(along(LAMPS, 50, 0), families={"lamp": members})


@pytest.mark.parametrize("seed", range(4))
def test_misleading_numbers_in_names_cost_nothing(seed):
    names = [f"lamp{at}" for at in np.random.default_rng(seed).permutation(9)]
    steps, fresh = along(names, 1000, seed), along(names, 300, seed + 10)
    model = fitted(steps)
    assert model.score(fresh).wrong_steps == 0
    assert len(model.schemas) <= len(fitted(steps, no_families=["all"]).schemas)


def test_a_ground_schema_covers_an_exception():
    def stuck(seed):
        steps = along([f"lamp{at}" for at in range(14)], 2000, seed)
        held = (steps.before[:, 6] == 1) & (np.array(steps.action_names)[steps.actions] == "on")
        return replace(steps, after=np.where(held[:, None], steps.before, steps.after))

    model = fitted(stuck(0))
    assert len(general(model)) == 2 < len(model.schemas) <= 5
    assert model.score(stuck(1)).wrong_steps == 0


def test_a_saved_run_still_carries_over(walls, tmp_path, command):
    walls.save(tmp_path / "run")
    loaded = clasm.load(tmp_path / "run")
    assert loaded.schemas == walls.schemas
    assert loaded.score(clasm.record(Walls(10), 200, seed=0)).wrong_steps == 0
    listed = json.loads(command("show", "run", "--ground", "--json").stdout)
    assert len(listed) == 4 * 8 * 7


def lights_out(shape, steps, seed):
    """Pressing a light toggles it and its neighbours."""
    rng, cells = np.random.default_rng(seed), np.array(list(np.ndindex(shape)))
    before, pressed = rng.integers(2, size=(steps, len(cells))), rng.choice(cells, steps)
    toggled = abs(pressed[:, None] - cells).sum(axis=2) <= 1
    actions, names = (
        [f"{word}_{'_'.join(map(str, at))}" for at in places]
        for word, places in (("press", pressed), ("lit", cells))
    )
    return clasm.Experience.from_arrays(before, actions, before ^ toggled, names=names)


@pytest.mark.parametrize(("small", "large"), [((6,), (11,)), ((4, 4), (5, 7))])
def test_actions_at_places_share_their_laws(small, large, tmp_path):
    fitted(lights_out(small, 400, 0)).save(tmp_path / "run")
    model = clasm.load(tmp_path / "run")
    assert len(model.schemas) == 2 * (1 + 2 * len(small))
    assert model.score(lights_out(large, 200, 1)).wrong_steps == 0


def test_plans_press_only_places_that_exist(tmp_path):
    model = fitted(lights_out((6,), 400, 0))
    dark = {f"lit_{at}": 0 for at in range(9)}
    assert list(model.plan(dark | {"lit_7": 1, "lit_8": 1}, dark).actions) == ["press_8"]
    smaller = model.for_world(["lit_0", "lit_1", "lit_2"])
    assert sorted(smaller.vocabulary.actions) == ["press_0", "press_1", "press_2"]
    clasm.export(model, "pddl", tmp_path / "task")
    assert "press_5" in (tmp_path / "task/domain.pddl").read_text()


def test_sand_falls_by_one_law_and_not_by_a_faulty_copy():
    def sand(size, seed):
        before = np.random.default_rng(seed).integers(2, size=(150, size, size))
        framed = np.pad(before, ((0, 0), (1, 1), (0, 0)), constant_values=((0, 0), (0, 1), (0, 0)))
        after = np.where(before, framed[:, 2:], framed[:, :-2])
        return clasm.Experience.from_arrays(before, ["wait"] * 150, after)

    model = fitted(sand(6, 0))
    assert len(model.schemas) == 1
    assert model.score(sand(9, 1)).wrong_steps == 0


def test_a_layer_is_cleared_or_copied_as_a_whole(microworld_model):
    model, fresh = microworld_model, clasm.record("microworld", 5000, seed=7)
    ground = [s for s in model.schemas if not any("?" in c.item for c in s.context)]
    wholes = [s for s in ground if s.action.startswith("hand") and "fov" in str(s.result[0])]
    said = {s.result[0].relation for s in wholes if s.has_variables}
    assert said == {"=", ":="}
    copies = [s for s in wholes if s.result[0].relation == ":="]
    counts = [(s.successes, s.activations) for s in recount(copies, model.vocabulary, fresh)]
    won, tried = np.sum(counts, axis=0)
    assert won > 0.95 * tried
