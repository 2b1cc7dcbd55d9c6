from itertools import pairwise

import numpy as np
import pytest
from conftest import room_rows, write_rows

import clasm


def transitions(experience):
    taken = np.array(experience.action_names)[experience.actions]
    parts = experience.before, taken, experience.after, experience.starts
    return experience.items, *(part.tolist() for part in parts)


def read(tmp_path, text, **options):
    (tmp_path / "log.csv").write_text(text, "utf-8")
    return clasm.read_log(tmp_path / "log.csv", **options)


def test_a_small_log(tmp_path):
    log = (
        "episode,door,lamp,action\n0,shut,0,push\n0,open,,switch\n0,open,1,\n1,,1,push\n1,shut,1\n"
    )
    assert transitions(read(tmp_path, log)) == (
        ("door=open", "door=shut", "lamp"),
        [[0, 1, 0], [1, 0, -1], [-1, -1, 1]],
        ["push", "switch", "push"],
        [[1, 0, -1], [1, 0, 1], [0, 1, 1]],
        [True, False, True],
    )


def respell(rows, column, spellings):
    return [[spellings.get(c, c) if at == column else c for at, c in enumerate(r)] for r in rows]


def on_outcome(rows):
    return [
        rows[0],
        *([*row[:3], "" if last[0] != row[0] else last[3]] for last, row in pairwise(rows)),
    ]


ROWS = room_rows()
VARIANTS = {
    "semicolons": (ROWS, {"separator": ";"}),
    "tabs in UTF-16": (ROWS, {"separator": "\t", "encoding": "utf-16"}),
    "byte-order mark": (ROWS, {"encoding": "utf-8-sig", "newline": "\r\n"}),
    "old line ends": (ROWS, {"newline": "\r"}),
    "spaces": (ROWS, {"separator": " , "}),
    "title": (
        [["Caf\xe9 run; action log"], ["Monday", "", "", ""], [], *ROWS],
        {"encoding": "cp1252"},
    ),
    "empty rows": ([*ROWS[:5], [], ["", "", "", ""], *ROWS[5:], []], {}),
    "header case": ([["Episode", "door", "lamp", " ACTION"], *ROWS[1:]], {}),
    "header again": ([*ROWS[:14], ROWS[0], *ROWS[14:]], {}),
    "words": (respell(ROWS, 2, {"0": "No", "1": "YES"}), {}),
    "floats": (respell(ROWS, 2, {"0": "0,0", "1": "1,0"}), {"separator": ";"}),
    "one capital": ([ROWS[0], [ROWS[1][0], "Shut", *ROWS[1][2:]], *ROWS[2:]], {}),
    "no episodes": ([row[1:] for row in ROWS], {}),
    "row numbers": ([[str(at - 1) if at else "", *row] for at, row in enumerate(ROWS)], {}),
    "times": (
        [[f"12:{at // 60:02}:{at % 60:02}" if at else "t", *r] for at, r in enumerate(ROWS)],
        {},
    ),
    "step counter": ([[str((at - 1) % 13) if at else "step", *r] for at, r in enumerate(ROWS)], {}),
    "action on its outcome's row": (on_outcome(ROWS), {}),
    "interleaved": ([ROWS[0], *(row for at in range(13) for row in ROWS[1 + at :: 13])], {}),
    "a transition a row": (
        [
            [*ROWS[0], "next_door", "next_lamp"],
            *([*r, *n[1:3]] for r, n in pairwise(ROWS[1:]) if r[3]),
        ],
        {},
    ),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_as_the_clean_file_does(tmp_path, room_log, name):
    rows, options = VARIANTS[name]
    variant = clasm.read_log(write_rows(tmp_path / "variant.csv", rows, **options))
    assert transitions(variant) == transitions(clasm.read_log(room_log))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("door,action\n", "no rows"),
        ("door,action\nshut,push\n", "no transitions"),
        ("door,move\nshut,push\nopen,\n", "no column is named 'action'"),
        ("x,action\n1,a\ninf,a\n", "infinite"),
        ("x,x,action\n1,1,a\n0,0,a\n", "more than one column"),
        ("x,y,action\n1,1,a\n0,0,a,7\n", "line 3 has 4 cells"),
        ("x,y,z,action\n1,1,1,a\n0\n1,1,1,a\n", "line 3 has 1 cell"),
        ("x,y,next_x,action\n1,1,0,a\n", "'next_y'"),
        ("x;action\n1,234;a\n999;a\n", "thousands or a decimal"),
        ("action,episode\na,0\nb,0\n", "no sensors"),
    ],
)
def test_bad_logs_name_the_cause(tmp_path, text, cause):
    with pytest.raises(clasm.ClasmError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("world", ["taxi", "microworld", "gym:CartPole-v1"])
def test_a_written_log_reads_back(tmp_path, world):
    experience = clasm.record(world, 700)
    clasm.write_log(experience, tmp_path / "log.csv")
    again = clasm.read_log(tmp_path / "log.csv")
    assert {*again.items} == {*experience.items}
    assert (again.truncated == experience.truncated).all()
    aligned = again.aligned(experience.sensors, experience.action_names)
    assert transitions(aligned) == transitions(experience)


def test_arrays_take_nan_as_unknown():
    experience = clasm.Experience.from_arrays([[0, 2], [np.nan, 5]], ["a", "b"], [[1, 2], [1, 2]])
    assert experience.items == ("x0", "x1=2", "x1=5")
    assert experience.before.tolist() == [[0, 1, 0], [-1, 0, 1]]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (([[0], [1]], [0, 0], [[0, 1], [1, 1]]), "shape"),
        (([[0], [1]], [0], [[0], [1]]), "shape"),
        (([[0], [np.inf]], [0, 0], [[0], [1]]), "infinite"),
        (([[0], [1]], [0, np.nan], [[0], [1]]), "no action"),
        (([[0], [1, 1]], [0, 0], [[0], [1]]), "differ in length"),
        ((np.zeros((0, 2)), [], np.zeros((0, 2))), "no steps"),
        ((np.zeros(2), [[0.5, np.nan]] * 2, np.zeros(2)), "no action_1"),
    ],
)
def test_bad_arrays_name_the_cause(arrays, cause):
    with pytest.raises(clasm.ClasmError, match=cause):
        clasm.Experience.from_arrays(*arrays)


def with_column(name, value):
    return [[name, *ROWS[0]], *([str(value(at)), *row] for at, row in enumerate(ROWS[1:]))]


ALWAYS_ACTING = [[*row[:3], row[3] or "pull"] for row in ROWS]
BOOKKEEPING = {
    "a clock that restarts": with_column("at", lambda at: f"00:00:{at % 13:02}"),
    "a coarse clock": with_column("time", lambda at: at % 13 // 3),
    "a countdown": with_column("left", lambda at: 13 - at % 13),
    "another name for episodes": [["Episode ID", *ROWS[0][1:]], *ALWAYS_ACTING[1:]],
    "huge episode ids": [
        ROWS[0],
        *([str(17 * 10**17 + int(r[0])), *r[1:]] for r in ALWAYS_ACTING[1:]),
    ],
}


@pytest.mark.parametrize("name", BOOKKEEPING)
def test_bookkeeping_is_no_sensor(tmp_path, room_log, name):
    variant = clasm.read_log(write_rows(tmp_path / "variant.csv", BOOKKEEPING[name]))
    assert transitions(variant) == transitions(clasm.read_log(room_log))


def test_a_level_that_one_action_raises_is_a_sensor_and_keep_keeps_any(tmp_path):
    pushes = np.cumsum([0, *(row[3] == "push" for row in ROWS[1:])])
    tank = write_rows(tmp_path / "tank.csv", with_column("tank", pushes.__getitem__))
    assert clasm.read_log(tank).sensors[0].name == "tank"
    counter = write_rows(tmp_path / "counter.csv", with_column("n", lambda at: at % 13))
    assert clasm.read_log(counter, keep="n").sensors[0].name == "n"


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (with_column("heat", lambda at: "#DIV/0!" if at == 9 else at * 37 % 997 / 7), "#DIV/0!"),
        (with_column("heat", lambda at: "ERR" if at == 9 else at * 37 % 101 / 7), "also 'ERR'"),
    ],
)
def test_misleading_columns_are_refused(tmp_path, rows, cause):
    with pytest.raises(clasm.ClasmError, match=cause):
        clasm.read_log(write_rows(tmp_path / "log.csv", rows))


def test_odd_cells(tmp_path):
    text = "Log of lamp, action, room\nlamp;v;room;action\n?;1.1;007;a\n1;1.10;-;a\n0;1.1;010;\n"
    assert read(tmp_path, text).items == ("lamp", "v=1.1", "v=1.10", "room=007", "room=010")


def test_readings_in_two_clusters_are_cut_at_the_gap():
    rng = np.random.default_rng(0)
    volts = 5 * (rng.random(300) < 0.3) + rng.normal(0, 0.05, 300)
    (sensor,) = clasm.Experience.from_arrays(volts, [0] * 300, volts).sensors
    assert sensor.edges == (2.5,)


def test_a_row_that_lacks_a_cell_is_not_taken_for_an_episodes_last(tmp_path):
    rows = room_rows()
    del rows[5][1]
    with pytest.raises(clasm.ClasmError, match="line 6 has 3 cells"):
        clasm.read_log(write_rows(tmp_path / "log.csv", rows))


def test_awkward_names_survive_writing(tmp_path):
    values = np.array([["a,b"], ['say "hi"'], ["ÿ 日本"], ["two\nlines"]] * 3)
    steps = clasm.Experience.from_arrays(values[:-1], ["x,y"] * 11, values[1:], names=['c,"d"'])
    clasm.write_log(steps, tmp_path / "log.csv")
    back = clasm.read_log(tmp_path / "log.csv")
    assert (back.items, back.action_names) == (steps.items, steps.action_names)
    assert (back.before == steps.before).all() and (back.after == steps.after).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a,b,action\n1,x,go\n0,x,"stop\n1,y,go\n0,y,stop\n', "quote before 'stop'"),
        ('a,b,action\n1,"x,go\n0,x,stop\n1,"y,go\n0,y,stop\n0,x,go\n', "line 4|quote before"),
        ("a,b,action\n1,x,go\n0,x,stop\nb,a,action\ny,1,go\n", "another order"),
        ("a b action\n1 0 go\n 1 go\n0 1 stop\n", "line 3"),
    ],
)
def test_rows_that_would_be_misread_are_refused(tmp_path, text, cause):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(clasm.ClasmError, match=cause):
        clasm.read_log(tmp_path / "log.csv")


def test_joined_files_may_each_have_a_byte_order_mark(tmp_path):
    (tmp_path / "log.csv").write_bytes("a,action\n1,go\n0,stop\n1,\n".encode("utf-8-sig") * 2)
    steps = clasm.read_log(tmp_path / "log.csv")
    assert (steps.items, steps.action_names, len(steps)) == (("a",), ("go", "stop"), 4)


def test_a_log_is_not_written_under_another_formats_name(tmp_path):
    steps = clasm.Experience.from_arrays([[0, 1]], ["go"], [[1, 0]])
    with pytest.raises(clasm.ClasmError, match="as CSV"):
        clasm.write_log(steps, tmp_path / "log.parquet")
