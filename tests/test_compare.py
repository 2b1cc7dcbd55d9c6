import json
from itertools import product

import pytest
from test_model import model_of, schema, steps

import clasm

# d always equals a
STEPS = steps([[a, b, c, a, 0] for a, b, c in product((0, 1), repeat=3)], names="abcde")


@pytest.mark.parametrize(
    ("mine", "theirs", "kinds"),
    [
        (schema("a", "c"), schema("a ~c", "c"), ["identical"]),
        (schema("a", "b c"), schema("a", "c"), ["only", "identical"]),
        (schema("a", "c"), schema("d ~e", "c"), ["equivalent"]),
        (schema("a", "c"), schema("d b", "c"), ["more general"]),
        (schema("a b", "c"), schema("a", "c"), ["more specific"]),
        (schema("a b", "c"), schema("", "c", 1, 4), ["only"]),
        (schema("a", "c"), schema("b", "c"), ["only"]),
    ],
)
def test_schemas_match_by_meaning(mine, theirs, kinds):
    comparison = clasm.compare({"x": model_of(STEPS, mine), "y": model_of(STEPS, theirs)}, on=STEPS)
    assert [found.kind for found in comparison.matches["x", "y"]] == kinds


def test_stepping_stones_are_counted():
    trail = model_of(STEPS, schema("", "c", 1, 4), schema("a", "c", 1, 2), schema("a b", "c"))
    runs = clasm.compare(trail, model_of(STEPS, schema("a", "c", 1, 2)), on=STEPS).runs
    assert [run["stepping_stones"] for run in runs.values()] == [2, 0]


def test_runs_over_different_items_are_refused():
    with pytest.raises(clasm.ClasmError, match=r"different items\. Only one has d, e"):
        clasm.compare(model_of(STEPS), model_of(steps([[0, 1, 0]])), on=STEPS)


def test_the_command(command, tmp_path):
    for learner in ("clasm", "marginal"):
        command(
            "learn", "taxi", "--steps", 5000, "--learner", learner, "--out", learner, "--no-figures"
        )
    assert "<row=" in command("compare", "clasm", "marginal", "--figure", "both.png").stdout
    assert (tmp_path / "both.png").stat().st_size > 10_000
    found = json.loads(command("compare", "clasm", "marginal", "--on", "taxi", "--json").stdout)
    assert [run["run"] for run in found["runs"]] == ["clasm", "marginal"]
    assert found["on"] == "taxi" and not found["warning"]
    assert found["pairs"][0]["counts"]["identical"] >= 8
    for run in ("clasm", "marginal"):
        schemas = clasm.load(tmp_path / run).ground().schemas
        claims = [match for match in found["matches"] if match["run"] == run]
        assert len(claims) == sum(len(schema.result) for schema in schemas)
        assert all(m["result"].items() <= m["schema"]["result"].items() for m in claims)
        assert all((m["other"] is None) == (m["kind"] == "only") for m in claims)


def test_errors_on_the_training_log_are_called_so_under_any_name(room_log, tmp_path):
    log = clasm.read_log(room_log)
    runs = {"all": clasm.CLASM().fit(log).model_, "late": clasm.CLASM().fit(log[120:]).model_}
    found = clasm.compare(runs, on=str(room_log)).to_json()
    assert found["warning"].startswith("The errors of all are on the training log")
    assert found["on"] == "room.csv"
    runs["all"].trained(digest=log.digest()).save(tmp_path / "run")
    assert clasm.compare(tmp_path / "run", runs["late"], on=log).warning
    assert not clasm.compare(runs, on=log[60:]).warning
