"""Logs as people keep them: each is read as it was meant, or refused with the option to give."""

import io

import numpy as np
import pandas as pd
import pytest
from conftest import room_rows
from test_logs import transitions

import clasm
from clasm.sources.writing import as_csv


def room(episodes=1, length=400, seed=0):
    """Every row has an action, so that nothing but the column `episode` marks the episodes."""
    header, *rows = room_rows(episodes, length + 1, seed)
    table = pd.DataFrame([row for row in rows if row[3]], columns=header)
    return table.astype({"episode": int, "lamp": int})


WALK, TRIALS = room().drop(columns="episode"), room(60, 8)
ROWS, TRIAL = np.arange(len(WALK)), TRIALS["episode"]
STEP = TRIALS.groupby("episode").cumcount()
BARE = TRIALS.drop(columns="episode")
HOURS = pd.date_range("2025-12-20", periods=len(WALK), freq="7h")


@pytest.fixture
def read(tmp_path):
    def through_csv(table, **options):
        table.to_csv(tmp_path / "log.csv", index=False)
        return clasm.read_log(tmp_path / "log.csv", **options)

    return through_csv


def steps_of(experience):
    _, *parts = transitions(experience)
    return experience.items, sorted(zip(*parts, strict=True))


CLOCKS = {
    "created": HOURS.strftime("%Y-%m-%dT%H:%M:%S+02:00"),
    "Zeit": HOURS.strftime("%d.%m.%Y %H:%M"),
    "bare midnights": HOURS.strftime("%d/%m/%Y %H:%M").str.removesuffix(" 00:00"),
    "when": HOURS.strftime("%m/%d/%Y %I:%M %p"),
    "day": pd.date_range("2026-05-01", periods=len(WALK)).strftime("%A, %B %d, %Y"),
    "datum": pd.date_range("2026-01-01", periods=len(WALK)).strftime("%d/%m/%y"),
    "night": pd.date_range("23:00", periods=len(WALK), freq="17s").strftime("%H:%M:%S"),
    "n": ROWS,
    "t": ROWS / 10,
    "logged": 1.7e9 + np.random.default_rng(0).exponential(9, len(WALK)).cumsum(),
    "offset": np.random.default_rng(0).exponential(9, len(WALK)).cumsum(),
    "picture": [f"img_{row}.png" for row in ROWS],
    "lap": [f"{row // 6}:{row % 6}0" for row in ROWS],
}
ORDERS = {
    "as taken": lambda table: table,
    "reversed": lambda table: table[::-1],
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
    "by door": lambda table: table.sort_values("door", kind="stable"),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", CLOCKS)
def test_a_clock_orders_the_rows(read, name, order):
    steps = read(ORDERS[order](WALK.assign(**{name: CLOCKS[name]})))
    assert transitions(steps) == transitions(read(WALK))
    assert steps.reading.columns[name] == "clock"


@pytest.mark.parametrize("order", ORDERS)
def test_a_date_and_an_hour_are_one_clock(read, order):
    table = WALK.assign(hour=HOURS.strftime("%H:%M"), date=HOURS.strftime("%d %b %Y"))
    assert transitions(read(ORDERS[order](table))) == transitions(read(WALK))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    "columns",
    [
        {"episode": TRIAL, "step": STEP},
        {"episode": TRIAL, "k": STEP},
        {"attempt": TRIAL, "step": STEP},
        {"attempt": TRIAL, "timestamp": np.arange(len(STEP)) * 5},
        {"subject": TRIAL // 6, "trial": TRIAL % 6, "t": STEP},
    ],
    ids=" ".join,
)
def test_a_clock_orders_the_rows_of_each_episode(read, columns, order):
    assert steps_of(read(ORDERS[order](BARE.assign(**columns)))) == steps_of(read(TRIALS))


def test_a_measured_time_and_a_countdown_order_nothing(read):
    spent = np.random.default_rng(0).exponential(size=len(WALK))
    steps = read(WALK.assign(time=spent, steps=999 - ROWS))
    assert (steps.reading.columns["time"], steps.places) == ("number", None)


EPISODES = {
    "any name": {"Versuch": TRIAL},
    "words": {"visit": [f"{n * 7919 % 1000:x}z" for n in TRIAL]},
    "renumbered": {"trial": TRIAL % 5 + 1},
    "renumbered, any name": {"Durchgang": TRIAL % 5},
    "for each participant": {"who": [f"P{n}" for n in TRIAL // 3], "trial_no": TRIAL % 3},
    "renumbered unevenly": {"trial": np.r_[:3, :7, :2, :48][TRIAL]},
    "two numbers in turn": {"episode": TRIAL % 2},
    "a date for each": {"day": HOURS[::4].strftime("%Y-%m-%d")[TRIAL]},
    "a count that restarts": {"i": STEP},
    "a step that restarts": {"step": STEP},
    "a flag on the first row": {"is_first": STEP == 0},
    "a time limit": {"TimeLimit.truncated": STEP == 8},
    "named once": {"Episode #": TRIAL.astype(str).where(STEP == 0, "")},
}


@pytest.mark.parametrize("name", EPISODES)
def test_episodes_are_found(read, name):
    assert transitions(read(BARE.assign(**EPISODES[name]))) == transitions(read(TRIALS))


@pytest.mark.parametrize("name", ["episode", "run", "q"])
@pytest.mark.parametrize(("episodes", "length"), [(300, 1), (6, 60)])
def test_episodes_are_found_however_short_or_few(read, name, episodes, length):
    table = room(episodes, length)
    steps = read(table.rename(columns={"episode": name}))
    assert (len(steps), steps.starts.sum()) == (episodes * length, episodes)


@pytest.mark.parametrize("name", ["episode", "ticket_id", "ticket"])
def test_interleaved_episodes_are_gathered(read, name):
    turns = (STEP + np.random.default_rng(0).random(len(STEP)) + TRIAL * 2).argsort()
    table = BARE.assign(**{name: "T" + TRIAL.astype(str)}).iloc[turns]
    assert steps_of(read(table)) == steps_of(read(TRIALS))


@pytest.mark.parametrize("name", ["ep", "trial", "episode", "run", "session_id", "done", "time"])
def test_a_sensor_keeps_its_role_whatever_its_name(read, name):
    steps = read(WALK.assign(door=WALK["door"] == "open").rename(columns={"door": name}))
    assert (steps.items, len(steps)) == ((name, "lamp"), len(WALK) - 1)


@pytest.mark.parametrize("name", ["gear", "round", "trial"])
@pytest.mark.parametrize("wrap", [4, 1000])
def test_a_count_that_an_action_raises_is_a_sensor(read, name, wrap):
    count = (WALK["action"] == "push").cumsum().shift(fill_value=0) % wrap
    assert len(read(WALK.assign(**{name: count})).senses) == 3


def corridor(steps=600):
    rng, pos, rows = np.random.default_rng(0), 0, []
    for action in rng.choice(["left", "right"], steps):
        won = pos == 2 and action == "right"
        rows.append((pos, action, 5 * won, int(won)))
        pos = 0 if won else max(0, pos + (1 if action == "right" else -1))
    return pd.DataFrame(rows, columns=["pos", "action", "reward", "done"])


@pytest.mark.parametrize(
    ("reward", "end"), [("reward", "done"), ("Rewards", "isTerminal"), ("rew", "game_over")]
)
@pytest.mark.parametrize("numbered", [False, True])
def test_reward_and_end_belong_to_their_rows_action(read, reward, end, numbered):
    table = corridor()
    ids = {"q": table["done"].shift(fill_value=0).cumsum()} if numbered else {}
    steps = read(table.assign(**ids).rename(columns={"reward": reward, "done": end}))
    assert steps.items[3:] == (f"{reward}=0", f"{reward}=5", end)
    assert (steps.rewards == table["reward"]).all() and (steps.terminated == table["done"]).all()
    assert (steps.after[steps.terminated, :3] == -1).all()


def test_outcomes_that_were_logged_on_arrival_go_to_the_step_before(read):
    table = corridor()
    last = table[table["done"] == 1].assign(pos=3, action="")
    steps = read(pd.concat([table.assign(reward=0, done=0), last]).sort_index(kind="stable"))
    assert (steps.rewards[:-1] == table["reward"][: len(steps) - 1]).all()
    assert (steps.after[steps.terminated, 3] == 1).all() and steps.terminated.sum() == len(last)


@pytest.mark.parametrize("names", [("done", "truncated"), ("terminated", "done")])
def test_a_time_limit_is_no_end(read, names):
    table = corridor()
    won, late = table.pop("done") == 1, (table["pos"] == 0) & (table.index % 9 == 0)
    flags = {"done": won | late, "truncated": late, "terminated": won}
    steps = read(table.assign(**{name: flags[name] for name in names}))
    assert (steps.terminated == won).all() and (steps.truncated == late).all()


def test_episodes_of_one_step(read):
    rng, pos, rows = np.random.default_rng(0), 0, []
    for stop in rng.random(500) < 0.7:
        rows.append((pos, "stop" if stop else "inc", int(stop)))
        pos = rng.integers(3) if stop else pos + 1
    table = pd.DataFrame(rows, columns=["pos", "action", "done"])
    assert (read(table).terminated == table["done"]).all()


@pytest.mark.parametrize("order", ["as taken", "shuffled"])
@pytest.mark.parametrize(
    "names",
    [
        *(("{}", after) for after in ("{}_next", "next {}", "Next.{}", "{}'", "new_{}", "{}_t+1")),
        *[("{}_before", "{}_after"), ("prev_{}", "{}"), ("{}_t", "{}_t1"), ("from_{}", "to_{}")],
        ("{} (before)", "{} (after)"),
    ],
    ids=" ".join,
)
def test_one_transition_a_row(read, names, order):
    parts = WALK[:-1], WALK[1:].reset_index()
    columns = {
        n.format(s): p[s] for n, p in zip(names, parts, strict=True) for s in ("door", "lamp")
    }
    steps = read(ORDERS[order](pd.DataFrame(columns).assign(action=WALK["action"])))
    assert [step[:3] for step in steps_of(steps)[1]] == [
        step[:3] for step in steps_of(read(WALK))[1]
    ]
    assert steps.items == read(WALK).items


def test_s_a_r_s(read):
    table = corridor().set_axis(["s", "a", "r", "d"], axis=1)
    table["s2"] = table["s"].shift(-1, fill_value=0)
    with pytest.raises(clasm.ClasmError, match="--column s2=next:s"):
        read(table[["s", "a", "s2"]], action="a")
    steps = read(table, action="a", columns={"s2": "next:s"})
    assert (steps.rewards == table["r"]).all() and (steps.terminated == table["d"]).all()


@pytest.mark.parametrize("filler", ["NA", "None", "-", "null", "NaN"])
def test_a_word_for_no_action_ends_an_episode(read, filler):
    table = BARE.assign(action=BARE["action"].where(STEP < 8, filler))
    assert transitions(read(table)) == transitions(read(TRIALS))


@pytest.mark.parametrize("name", ["none", "null", "-"])
def test_an_action_may_have_such_a_name(read, name):
    assert name in read(WALK.replace({"action": {"pull": name}})).action_names


def test_alignment_follows_the_steps_and_not_one_blank_cell(read):
    blank = WALK.assign(action=WALK["action"].where(ROWS > 0, ""))
    assert transitions(read(blank)) == transitions(read(WALK[1:]))
    late = WALK.assign(action=WALK["action"].shift(fill_value="pull"))
    assert transitions(read(late)) == transitions(read(WALK))


def test_an_agent_that_reacts_is_not_taken_for_a_shifted_log(read):
    rng = np.random.default_rng(0)
    cloudy = np.cumsum(rng.random(900) < 0.2) % 2
    table = pd.DataFrame({"cloudy": cloudy, "action": np.where(cloudy, "umbrella", "hat")})
    assert read(table).reading.alignment == "next"
    echo = pd.DataFrame({"action": rng.choice(["a", "b"], 300)})
    with pytest.raises(clasm.ClasmError, match="--alignment previous"):
        read(echo.assign(reply=echo["action"] + "!"))


def test_sessions_that_take_turns_with_each_reply_on_its_requests_row(read):
    rng, logged_in, rows = np.random.default_rng(0), {}, []
    for at, request in enumerate(rng.choice(["login", "get", "logout"], 2000)):
        session = f"s{at // 40 * 3 + rng.integers(3)}"
        logged_in[session] = {"login": 1, "logout": 0}.get(request, logged_in.get(session, 0))
        rows.append((session, request, f"{request}{logged_in[session]}"))
    table = pd.DataFrame(rows, columns=["session", "action", "status"])
    steps = read(table, alignment="previous")
    assert steps.digest() == read(table, alignment="previous", episode="session").digest()


def with_values(values):
    return WALK.assign(v=np.random.default_rng(7).choice(values, len(WALK)))


@pytest.mark.parametrize(
    "values",
    [
        ["mW", "MW"],
        ["AA", "Aa", "aa"],
        ["EU", "NA", "AS"],
        ["Na", "K", "Cl"],
        ["None", "some"],
        ["+", "-"],
    ],
    ids=" ".join,
)
def test_different_values_stay_apart(read, values):
    assert read(with_values(values)).sensors[-1].values == tuple(sorted(values))


@pytest.mark.parametrize("values", [["Mb", "MB"], ["APAC", "NA"], ["noise", "null"]], ids=" ".join)
def test_unclear_values_are_refused_until_stated(read, values):
    with pytest.raises(clasm.ClasmError, match="--column v=category"):
        read(with_values(values))
    assert {*read(with_values(values), columns={"v": "category"}).sensors[-1].values} == {*values}
    assert read(with_values(values), missing=values[1:]).sensors[-1].values == (values[0],)


def test_a_word_for_unknown_that_actions_bring_about_is_a_question(read):
    place = WALK["action"].shift().map({"push": "Europe", "pull": "Asia", "switch": "NA"})
    with pytest.raises(clasm.ClasmError, match="--missing NA"):
        read(WALK.assign(place=place))


def test_dates_that_cannot_be_read_are_a_question_if_the_order_is_in_doubt(read):
    table = WALK.assign(tag=HOURS.strftime("%d. %B %Y %H:%M").str.replace("March", "März"))
    assert transitions(read(table)) == transitions(read(WALK))
    with pytest.raises(clasm.ClasmError, match="column 'tag' holds dates"):
        read(table[::-1])


@pytest.mark.parametrize("marks", [("", "1"), ("N", "Y")])
def test_outcomes_as_people_fill_them_in(read, marks):
    table = corridor()
    sparse = {"done": np.take(marks, table["done"]), "reward": table["reward"].replace(0, "")}
    total = table["reward"].cumsum()
    assert transitions(read(table.assign(**sparse, total_reward=total))) == transitions(read(table))


def test_one_value_is_not_split_across_files(read):
    loud = WALK.assign(door=WALK["door"].str.title(), action=WALK["action"].str.upper())
    assert clasm.read_log([WALK, loud]).digest() == clasm.read_log([WALK, WALK]).digest()
    assert read(with_values(["up", "down", "NA"])).sensors[-1].values == ("down", "up")


@pytest.mark.parametrize(
    "spell",
    [
        "${:,.2f}".format,
        "{:,.2f}".format,
        "{:.2f}%".format,
        "{:.2f} °C".format,
        "EUR {:.2f}".format,
        lambda n: f"{n:,.2f} €".translate(str.maketrans(",.", ".,")),
        lambda n: f"{n:,.2f}".replace(",", "\u202f").replace("-", "\u2212"),
    ],
)
def test_formatted_numbers_are_numbers(read, spell):
    numbers = np.random.default_rng(0).normal(900, 900, len(WALK)).round(2)
    column = read(WALK.assign(v=list(map(spell, numbers)))).column("v")
    assert (column.numbers()[0] == numbers[:-1]).all()


@pytest.mark.parametrize(
    "form", ["{}{}{}", "[{} {} {}]", "({}, {}, {})", "array([{}., {}., {}.])", "{};{};{}"]
)
def test_each_entry_in_a_cell_is_a_sensor(read, form):
    bits = np.random.default_rng(0).integers(2, size=(len(WALK), 3))
    steps = read(WALK.assign(v=[form.format(*row) for row in bits]))
    assert steps.items[3:] == ("v_0", "v_1", "v_2") and (steps.before[:, 3:] == bits[:-1]).all()


@pytest.mark.parametrize(
    "values",
    [
        [f"{n} {'kg' if n % 2 else 'g'}" for n in range(40)],
        [f"{n},{n * 7:03}" for n in range(1, 40)],
        ["[1]", "[1, 2]", "[]"],
        ["{'a': 1}", "{'a': 2}"],
        [f"{n:b}" for n in range(64)],
    ],
)
def test_disguised_numbers_and_lists_are_refused(read, values):
    with pytest.raises(clasm.ClasmError, match="column 'v'"):
        read(with_values(values))


@pytest.mark.parametrize("first", [0, 500])
def test_a_type_does_not_depend_on_how_often_values_occur(first):
    values = np.random.default_rng(0).permutation(60) + first
    logs = (pd.DataFrame({"v": np.tile(values, n), "action": "go"}) for n in (2, 100))
    assert {clasm.read_log(log).sensors[0].type for log in logs} == {
        "number" if first else "category"
    }


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, ROWS % 7 == 0) for name in ("done", "reward", "next_lamp", "trial", "a:end")),
        *(("step", values) for values in (ROWS, ROWS // 9)),
        *(
            ("v", np.resize(values, len(ROWS)))
            for values in (
                ["null", "noise"],
                ["NA", "up"],
                ["Open", "open"],
                ["0011", "0101"],
                ["=1+1", "'=2", "-3"],
            )
        ),
    ],
)
def test_what_is_written_reads_back_the_same(tmp_path, name, values):
    seen = WALK[["door", "lamp"]].assign(**{name: values})
    actions = WALK["action"].replace({"pull": "NA", "switch": "PUSH"})
    steps = clasm.Experience.from_arrays(seen[:-1] * 1, actions[:-1], seen[1:] * 1)
    clasm.write_log(steps, tmp_path / "log.csv")
    assert transitions(clasm.read_log(tmp_path / "log.csv"))[:4] == transitions(steps)[:4]


def test_only_text_that_would_run_is_escaped():
    cells = ["=1+1", "@a", "-x", "-3", "-3..-1", "-1e-07..", "'tis"]
    written = pd.read_csv(io.BytesIO(as_csv(pd.DataFrame({"+n": cells}))))
    assert written["'+n"].tolist() == ["'=1+1", "'@a", "'-x", *cells[3:]]


def test_a_workbook_reads_as_its_csv_does(tmp_path, read):
    table = WALK.assign(when=HOURS, v=ROWS * 37 % 101 / 7)[::-1]
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="about")
        table.to_excel(book, sheet_name="steps", startrow=2, startcol=1, index=False)
    assert transitions(clasm.read_log(tmp_path / "log.xlsx")) == transitions(read(table))


def test_a_run_remembers_its_reading(command, tmp_path):
    table = corridor().rename(columns={"reward": "pay", "done": "won", "action": "move"})
    table.to_csv(tmp_path / "log.csv", index=False)
    stated = ["--column", "pay=reward", "--column", "won=end", "--column", "move=action"]
    printed = command("learn", "log.csv", *stated, "--out", "run", "--no-figures").stderr
    assert "ended its episode" in printed
    command("predict", "run", "log.csv", "--out", "next.csv")
    predicted = pd.read_csv(tmp_path / "next.csv")
    assert predicted[["pay", "won"]].equals(table[["pay", "won"]])
