import numpy as np
import pytest

import clasm
from clasm.worlds.pomdp import read_pomdp

VAULT = """# a test of every form
values: cost
actions: knock wait turn-key
discount: 0.9  states: shut ajar 
  wide
observations: 2
start exclude: wide
T: knock
0.5 0.5 0
0 1 0  0 0 1
T: wait identity
T: turn-key uniform
T: turn-key : wide reset
T: knock : ajar
0 .25 7.5e-1
T: wait : 0 : shut 0.9
T: wait : 0 : ajar 0.1
O: * uniform
O: knock : wide 0 1
O: wait : * : 0 1  O: wait : * : 1 0
R: * : * : * : * 1
R: knock : shut : ajar 2 3
R: wait : wide
1 2 3 4 5 6
"""


def read(tmp_path, text):
    (tmp_path / "world.POMDP").write_text(text)
    return read_pomdp(tmp_path / "world.POMDP")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_form_is_read(tmp_path, newline):
    tables = read(tmp_path, VAULT.replace("\n", newline))
    third = [1 / 3] * 3
    expected = [
        [[0.5, 0.5, 0], [0, 0.25, 0.75], [0, 0, 1]],
        [[0.9, 0.1, 0], [0, 1, 0], [0, 0, 1]],
        [third, third, [0.5, 0.5, 0]],
    ]
    np.testing.assert_allclose(tables.transitions, expected)
    assert tables.emissions[:, 0, :, 1].tolist() == [[0.5, 0.5, 1], [0, 0, 0], [0.5] * 3]
    assert [tables.reward(*at) for at in [(2, 0, 0, 0), (0, 0, 1, 1), (1, 2, 2, 0)]] == [-1, -3, -5]


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("start: ajar", [0, 1, 0]),
        ("start: 0.2 0 0.8", [0.2, 0, 0.8]),
        ("start include: 0 wide", [0.5, 0, 0.5]),
        ("start: uniform", [1 / 3] * 3),
    ],
)
def test_starts(tmp_path, start, expected):
    assert read(tmp_path, VAULT.replace("start exclude: wide", start)).start.tolist() == expected


def test_without_observations_the_state_is_seen(tmp_path):
    read(tmp_path, "states: a b c actions: go T: go 0 1 0 0 0 1 1 0 0 R: go : a : b 5")
    world = clasm.make_world(str(tmp_path / "world.POMDP"))
    model = clasm.CLASM().fit(clasm.record(world, 300)).model_
    assert model.score(clasm.record(world, 50, seed=1)).wrong_items == 0
    assert sum(world.step(0)[1] for _ in range(3)) == 5


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("O: * uniform", "OO: * uniform", "line 18: expected `T:`"),
        ("0 .25 7.5e-1", "0 .25 .5", "line 14: `T: knock : ajar` sums to 0.75"),
        ("0 .25 7.5e-1", "0 .25", "line 16: expected number 3 of 3"),
        ("0 .25 7.5e-1", "0 -1 2", "line 15: -1 is not a probability"),
        (": wide reset", ": gone reset", "line 13: expected one of the states, found 'gone'"),
        ("T: turn-key uniform", "", "without giving `T: turn-key : shut`"),
        ("observations: 2", "observations: 99999999", "limit"),
        ("actions: knock wait turn-key", "", "expected `actions:`"),
    ],
)
def test_a_malformed_file_gets_its_line_and_cause(tmp_path, old, new, cause):
    with pytest.raises(clasm.ClasmError, match=cause):
        read(tmp_path, VAULT.replace(old, new))


def test_mangled_files_are_read_or_refused(tmp_path):
    rng, words = np.random.default_rng(0), VAULT.partition("\n")[2].split()
    refused = 0
    for _ in range(1500):
        mangled = list(words)
        for at in rng.integers(len(words), size=rng.integers(1, 4)):
            mangled[at] = rng.choice([*words, "", "1e999", "-0", "é", "9" * 30])
        try:
            np.testing.assert_allclose(read(tmp_path, " ".join(mangled)).transitions.sum(-1), 1)
        except clasm.ClasmError:
            refused += 1
    assert 1000 < refused < 1500
