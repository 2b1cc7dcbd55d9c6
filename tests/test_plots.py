import numpy as np
import pytest
from matplotlib.figure import Figure

import clasm
from clasm.report import plots
from clasm.report.figures import save_figures
from clasm.report.sheets import node_sheet
from clasm.views.pictures import pictures
from clasm.views.sheets import halves


def test_a_weight_map_stays_readable_and_marks_its_nodes(microworld_model):
    ax = Figure().subplots()
    assert plots.weight_map(microworld_model, "handf", ax=ax) is ax
    assert len(ax.get_xticklabels()) == 2 * plots.MOST_COLUMNS
    own = (s for s in microworld_model.up_to(1).schemas if s.action == "handf" and not s.frame)
    sources = {node for schema in own for node in schema.nodes}
    assert set(ax.lines[-1].get_ydata()) == sources


def test_a_sheet_puts_each_nodes_meaning_in_its_place(room_log):
    model = clasm.CLASM().fit(clasm.read_log(room_log)).model_
    ax = node_sheet(model, "push", ax=Figure().subplots())
    said = {text.get_position()[::-1]: text.get_text().split("\n") for text in ax.texts}
    opens = model.map("push").weights[..., 3 + model.vocabulary.place("door=open")] > 0.5
    assert {place for place in said if "→ door=open" in said[place]} == set(
        map(tuple, np.argwhere(opens).tolist())
    )
    (schema,) = model.select("push")
    assert set(ax.lines[0].get_xydata().round() @ [1, 10]) == set(schema.nodes)


def test_a_nodes_picture_shows_the_hand_before_and_after(microworld_model):
    found, place = microworld_model.map("handf"), microworld_model.vocabulary.place
    context, result = halves(found)
    node = (context[:, place("hp11")] + result[:, place("hp12")]).argmax()
    pixels, legend = pictures(microworld_model, found)
    blue = (pixels[node, ..., :3] == [*bytes.fromhex(legend["hp"][1:])]).all(axis=-1)
    assert np.argwhere(blue).tolist() == [[1, 4], [2, 0]]  # after: one up; before: bottom left


def test_an_item_plane_shows_that_items_weights(microworld_model):
    ax = plots.item_plane(microworld_model, "handf", "hp12", half="result", ax=Figure().subplots())
    assert np.array_equal(ax.images[0].get_array(), microworld_model.map("handf").weights[..., 142])


@pytest.mark.parametrize("side", [1, 4])
def test_odd_names_stay_text_and_stay_in_the_folder(tmp_path, side):
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(61, 2))
    actions = rng.choice(["../x", "$\\bad{$", "A", "a"], 60)
    experience = clasm.Experience.from_arrays(bits[:-1], actions, bits[1:], names=["$x_$", "a/b"])
    paths = save_figures(clasm.CLASM(side=side).fit(experience).model_, tmp_path / "figures")
    assert {path.parent for path in paths} == {tmp_path / "figures"}
    for kind, count in (("weights", 4), ("sheet", 2)):
        assert len({path.name.lower() for path in paths if path.name.startswith(kind)}) == count
