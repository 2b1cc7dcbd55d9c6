import csv
import json
import os
import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browsers import Chromium, Firefox, waited
from conftest import room_rows, write_rows
from test_model import model_of, schema, steps

import clasm
from clasm.data.spelling import escaped
from clasm.report.comparison_page import comparison_page

HOSTILE = "</script><img src=x onerror=alert(1)>"
VIEWS = ("schemas", "schema", "maps", "whatif", "hidden", "run", "terms")


@pytest.fixture(scope="module", params=[Chromium, Firefox], ids=lambda kind: kind.__name__)
def opened(request, tmp_path_factory):
    needed = request.param is Chromium and os.environ.get("CI")
    if not request.param.program() and not needed:
        pytest.skip(f"needs {request.param.__name__}")
    with request.param.opened(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def browser(opened):
    opened.resize(1200, 900)
    yield opened
    assert opened.run("errors") == []


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    @cache
    def written(model):
        path = tmp_path_factory.mktemp("page") / "report.html"
        path.write_text(clasm.report_page(model), "utf-8")
        return path

    return written


def fitted(experience, **settings):
    return clasm.CLASM(**settings).fit(experience).model_


def id_of(model, text):
    return list(map(str, model.schemas)).index(text)


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    log = write_rows(tmp_path_factory.mktemp("log") / "room.csv", room_rows())
    return fitted(clasm.read_log(log)).trained(source=str(log))


@pytest.fixture(scope="module")
def door():
    return fitted(clasm.record("door", 10_000, seed=0))


@pytest.fixture(scope="module")
def lift():
    """Its names are hard to tell apart, to parse, or to keep from running."""
    floor, mode, rows = 0, "a b", []
    for action in np.random.default_rng(0).choice(["=up()", "-down", HOSTILE], 900):
        rows.append((f"f{floor}", mode, action))
        floor = np.clip(floor + (action == "=up()") - (action == "-down"), 0, 12)
        mode = {"a b": "門", "門": "a b"}[mode] if action == HOSTILE else mode
    log = pd.DataFrame(rows, columns=["floor", "@x=y mode", "action"])
    return fitted(clasm.read_log(log)).trained(source=HOSTILE.replace("/", ""))


def test_one_schema_from_map_to_plan(browser, page, room):
    text = "<lamp | push | door=open>"
    own = room.schemas[id_of(room, text)]
    browser.visit(page(room), f"#schema={id_of(room, text)}")
    assert browser.text("h1") == "Schemas from room.csv"
    assert browser.text("#sentence") == "When lamp is on, after push, door is open."
    assert f"{own.confidence:.3f} to 1" in browser.text("#claim")
    assert len(browser.texts(".marked")) == len(own.nodes)
    assert browser.texts("#origins code") == list(map(str, own.origins[:3]))
    assert browser.texts("#before a") == ["<~lamp | switch | lamp>"]
    log = room.sample
    held = np.flatnonzero((log.before[:, 2] == 1) & (log.actions == log.action_names.index("push")))
    assert browser.texts("#cases td:nth-child(2)") == [str(row + 1) for row in held[:2]]

    browser.click(".sheets a")
    assert browser.chosen("map") == "push, level 1"
    assert set(browser.each(".marked", "id")) == {f"node-{node}" for node in own.nodes}
    browser.click(f"#node-{own.nodes[-1]}")
    weight = room.map("push").weights.reshape(100, -1)[own.nodes[-1], 2]
    assert f"lamp {weight:.2f}" in browser.text("#own")

    browser.click("#tab-schema")
    browser.click("#plans a")
    assert browser.texts("#course tbody tr:last-child li a") == [text]
    assert "door=open" in browser.text("#now")


def test_back_restores_the_view(browser, page, room, door):
    browser.visit(page(room))
    browser.choose("action", "switch")
    browser.click("#tab-maps")
    browser.choose("map", "switch, level 1")
    sheet = browser.text("#sheet")
    browser.navigate(page(door).as_uri())
    browser.back()
    assert (browser.chosen("map"), browser.text("#sheet")) == ("switch, level 1", sheet)
    browser.back()
    assert browser.chosen("map") != "switch, level 1" and browser.text("#sheet") != sheet
    browser.back()
    assert (browser.chosen("action"), browser.text("#count")) == ("switch", "1 to 2 of 2")
    browser.back()
    assert (browser.chosen("action"), browser.text("#count")) == ("any", "1 to 4 of 4")


def test_filters_are_exact_and_live_in_the_address(browser, page, lift):
    def found(test):
        return sorted(str(s) for s in lift.schemas if test(s))

    def shown():
        return sorted(browser.texts("#rows code"))

    first = ("floor=f1", True)
    assert "floor=f10" in lift.vocabulary.items
    browser.visit(page(lift))
    browser.type("q", "FLOOR=f1")
    assert shown() == found(lambda s: first in s.context + s.result)
    browser.type("result", "floor=f1")
    assert len(shown()) == 2 and shown() == found(lambda s: first in s.result)
    browser.visit(page(lift), browser.run("location.hash") + "&action=-down")
    assert shown() == ["<floor=f2 | -down | floor=f1>"]
    browser.visit(page(lift), "#activations=25&reliability=0.9&level=1&rows=100")
    assert shown() == found(lambda s: s.activations >= 25)
    browser.click("#sort-activations")
    counts = list(map(int, browser.texts("#rows td:nth-child(3)")))
    assert counts == sorted(counts, reverse=True)
    browser.visit(page(lift))
    pasted = found(lambda s: s.action == HOSTILE)[0]
    browser.type("q", f"  1.000  247  1  {pasted}")
    assert shown() == [pasted]
    assert "@x=y mode is " in browser.text("#rows")


def test_names_stay_text_in_the_page_and_in_saved_csv(browser, page, lift):
    for view in VIEWS:
        browser.visit(page(lift), f"#view={view}&schema={len(lift.schemas) - 1}")
        assert browser.run("[document.images.length, errors]") == [0, []]
    assert "<img src=x" in browser.text("h1")
    assert "<img" not in lift._repr_html_()
    browser.click("#tab-schemas")
    browser.click("#save")
    file = browser.downloads / "schemas.csv"
    saved = waited(lambda: file.exists() and file.read_text("utf-8-sig"))
    rows = list(csv.DictReader(saved.splitlines()))
    assert len(rows) == len(lift.schemas)
    for row in rows:
        own = lift.schemas[int(row["id"])]
        assert (row["action"], row["result"]) == (escaped(own.action), escaped(str(own.result[0])))


def test_the_keyboard_reaches_rows_and_crosses_a_map_in_one_stop(browser, page, room):
    browser.visit(page(room))
    browser.on("#sort-level", "e.focus()")
    first = browser.texts("#rows code")[0]
    browser.press("Tab")
    browser.press("Enter")
    assert waited(lambda: browser.text(".claim")) == first
    browser.visit(page(room), "#view=maps&node=0")
    browser.on("[name=map]", "e.focus()")
    for key in ("Tab", "ArrowDown", "ArrowRight"):
        browser.press(key)
    assert browser.text("#node h3").startswith("Node 1,1 ")
    assert browser.run("document.activeElement.id") == "node-11"
    browser.press("Tab")
    assert not browser.on("#sheet", "e.contains(document.activeElement)")


def test_every_view_fits_a_phone(browser, page, microworld_model, door):
    browser.resize(390, 800)
    for model in (door, microworld_model):
        browser.visit(page(model), "#schema=0&do=0-1")
        for view in (*VIEWS, "schemas"):
            browser.click(f"#tab-{view}")
            assert browser.on("html", "e.scrollWidth <= e.clientWidth"), view
    assert min(browser.each("#rows td:first-child", "offsetWidth")) > 300


def test_a_mistyped_address_still_shows_a_view(browser, page, door):
    for view in VIEWS:
        browser.visit(page(door), f"#view={view}&schema=x&map=length&start=9&do=7-a&page=-3&q=<||>")
        assert len(browser.texts("section")) == 1 and browser.run("errors") == []


def test_there_is_a_dark_style(browser, page, room):
    if isinstance(browser, Firefox):
        pytest.skip("its protocol is not used to set the preference")
    colours = {}
    for scheme in ("dark", "light"):
        browser.prefer(scheme)
        browser.visit(page(room))
        colours[scheme] = browser.on("body", "getComputedStyle(e).backgroundColor.match(/\\d+/g)")
    assert max(map(int, colours["dark"])) < 50 < 200 < min(map(int, colours["light"]))


def test_a_general_schema_has_instances_at_the_ids_that_show_gives(browser, page, microworld_model):
    general = next(
        s for s in microworld_model.schemas if s.action == "handb" and s.frame and s.origins
    )
    instances = [s for s in microworld_model.ground().schemas if s.general is general]
    place = microworld_model.schemas.index(general)
    browser.visit(page(microworld_model))
    browser.type("q", str(instances[1]))
    browser.click("#rows a")
    assert browser.run("location.hash").endswith(f"schema={place}")
    assert browser.texts("#instances code") == list(map(str, instances[:6]))
    browser.click("#origins button")
    assert browser.texts("#origins code")[0] == str(general.origins[0])
    browser.visit(page(microworld_model), f"#schema={place}.2")
    assert browser.text(".claim") == str(instances[1])
    browser.click("#tab-maps")
    assert browser.chosen("map") == f"handb, level 1, over {general.frame}"
    assert len(browser.texts("#sheet .picture")) == 100


def test_chains_hold_only_possible_links(browser, page):
    # No sensor says so, but a, b and c are one thing's places.
    seen = [[*np.eye(3, dtype=int)[at % 3], f"r{at % 4}", at % 5 % 2] for at in range(120)]
    log = steps(seen, names=["a", "b", "c", "row", "lamp"])
    said = [("a", "~a b"), ("b", "c"), ("c ~a", "lamp"), ("row=r1", "row=r2"), ("~row=r3", "lamp")]
    said += [("~row=r2", "~lamp"), *((f"b {more}", "c") for more in ("lamp", "~lamp", "~c"))]
    said += [(f"b row=r{row}", "c") for row in range(4)]
    model = replace(model_of(log, *(schema(*sides) for sides in said)), sample=log)
    browser.visit(page(model), "#schema=0")
    browser.click("#after button")
    assert sorted(browser.texts("#after a")) == sorted(
        str(s) for s in model.schemas if ("b", True) in s.context
    )
    browser.visit(page(model), "#schema=3")
    links = browser.text("#after")
    assert "row=r2 gives ~row=r3" in links and "~lamp>" not in links
    browser.visit(page(model), "#schema=1")
    assert "<b & lamp | go | c>" in browser.texts("#overridden a")
    assert browser.texts("#cases strong") == ["failed", "failed"]


def test_what_if_agrees_with_simulate(browser, page, microworld_model):
    browser.visit(page(microworld_model), "#view=whatif&start=1")
    browser.click("#do-4")
    browser.click("#do-0")
    words = shlex.split(browser.on("#course > details code", "e.textContent"))
    start, *actions = words[4::2]
    assert actions == [microworld_model.vocabulary.actions[at] for at in (4, 0)]
    browser.on("#now button", "e.click()")
    state = microworld_model.simulate(start, actions)[-1].state
    shown = {name for name in browser.texts("#now .chip") if name in state}
    assert shown == {name for name, on in state.items() if on}
    browser.click("#undo")
    assert len(browser.texts("#course tbody tr")) == 1


def test_numbers_have_sentences_cases_and_plans(browser, page):
    level, rows = 50.3, []
    for action in np.random.default_rng(0).choice(["pump", "drain"], 600):
        rows.append((level, action))
        level += -1.7 if action == "drain" else 2.5 if level < 61.3 else 0.4
    model = fitted(clasm.read_log(pd.DataFrame(rows, columns=["level", "action"])))
    (slow,) = (at for at, s in enumerate(model.schemas) if "+= 0.4" in str(s))
    browser.visit(page(model), f"#schema={slow}")
    assert browser.text("#sentence").startswith("When level is at least 61")
    assert browser.texts("#cases strong") == ["held", "held"]
    for number in browser.texts("#cases td:nth-child(2)"):
        assert rows[int(number)][0] - rows[int(number) - 1][0] == pytest.approx(0.4)
    assert "+= 2.5" in browser.text("#before") and "drain" not in browser.text("#before")


def test_hidden_state_is_drawn_and_told(browser, page, door):
    (group,) = door.vocabulary.graded.values()
    browser.visit(page(door), "#view=hidden")
    assert browser.each(".state text", "textContent") == [item.name for item in group]
    browser.click(".state:last-of-type")
    setters = [s for item in group for s in item.setters if s.context[-1] != s.result[-1]]
    arriving = [str(s) for s in setters if s.result[-1].item == group[-1].name]
    assert len(arriving) > 3 and sorted(browser.texts(".item ul:first-of-type code")) == sorted(
        arriving
    )
    assert "It belongs to Group 1" in browser.text(".item")
    assert "after try" in browser.text("#story") and "true: locked" in browser.text("#strips")


@pytest.mark.parametrize("run", ["format1-clasm", "format1-marginal"])
def test_an_old_run_has_every_view(browser, page, run):
    model = clasm.load(Path(__file__).parent / "runs" / run)
    browser.visit(page(model), "#schema=0")
    assert "written without steps" in browser.text("#whole")
    for view in VIEWS:
        browser.click(f"#tab-{view}")
    browser.click("#tab-run")
    assert f"{model.held_back[-1].steps:,} held-back steps" in browser.text("#mistakes")
    assert len(browser.texts("figure:first-child .bar")) == model.levels


@pytest.fixture(scope="module")
def large(microworld_model):
    """The copies have no activations, so that the transition leaves them out."""
    own = microworld_model.schemas
    copies = [replace(s, activations=0, successes=0) for s in own if not s.frame]
    more = [replace(s, origins=()) for s in copies * (20_000 // len(copies) + 1)]
    return replace(microworld_model, schemas=(*own, *more), maps=())


def test_twenty_thousand_schemas_stay_responsive(browser, page, large):
    browser.visit(page(large))
    browser.click("#next")
    assert browser.text("#count") == f"26 to 50 of {len(large.schemas):,}"
    assert browser.run("document.querySelectorAll('*').length") < 3000
    for change in ({"q": "hp2 eye"}, {"q": "", "sort": "schema"}, {"schema": 0}):
        took = f"(go({json.dumps(change)}), performance.now() - began)"
        assert browser.run(f"((began) => {took})(performance.now())") < 3000


def test_a_comparison_lists_every_claim(browser, lift, tmp_path):
    other = clasm.MarginalAttribution().fit(lift.sample).model_
    comparison = clasm.compare({HOSTILE: lift, "b": other}, on=lift.sample)
    (tmp_path / "both.html").write_text(comparison_page(comparison), "utf-8")
    browser.visit(tmp_path / "both.html", "#pair=1&rows=1000")
    matches = comparison.matches["b", HOSTILE]
    assert len(browser.texts("#claims tbody tr")) == len(matches)
    assert "training log" in browser.text("#warning") and "marginal" in browser.text("#measures")
    browser.click("#kind-0")
    about = next(m.result for m in matches if m.kind == "identical")
    browser.type("result", str(about))
    assert sorted(browser.texts("#claims td:nth-child(2) code")) == sorted(
        str(m.schema) for m in matches if (m.kind, m.result) == ("identical", about)
    )
    assert browser.texts("#claims h3") == ["identical"]
    assert browser.run("document.images.length") == 0


def test_a_renamed_run_still_quotes_its_steps(command, tmp_path):
    command("learn", "door", "--steps", 5000, "--out", "run", "--no-figures")
    command("rename", "run", "s1=unlocked")
    text = (tmp_path / "run/report.html").read_text("utf-8")
    assert '"searched":5000' in text and "[s1]" not in text.partition('id="data"')[2]
