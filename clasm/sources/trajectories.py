"""Trajectory files: `(:trajectory (:state (on a b) ...) (:action (unstack a b)) (:state ...))`."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clasm.base.errors import LIMITS, ClasmError, check_limit, printable, some
from clasm.data.experience import Reading
from clasm.data.facts import Declared, Signature, Trajectories
from clasm.data.sensors import ON, Sensor
from clasm.sources.signatures import lisp_text, nested

log = logging.getLogger("clasm")

OPENING = re.compile(r"(?:\s|;[^\n\r]*+)*+\(\s*(?::trajectory\b|\(\s*:(?:init|state)\b)", re.I)
HEAD = 65_536  # characters: room for any comment above the opening
SECTION = re.compile(r"\(\s*(:[\w-]+|operator:)")
ATOM = re.compile(r"\(([^()]*)\)")
WORD = re.compile(r"[^,\[\]=~!?\ufffd]+")  # these would read as something else in a condition
STATES, ACTIONS = (":state", ":init"), (":action", ":operator", "operator:")


class Walk(NamedTuple):
    """One trajectory, with its facts and actions as the file spells them."""

    states: list[list[str]]
    actions: list[str]


def is_trajectory(source: Any) -> bool:
    if not isinstance(source, str | PathLike) or not Path(source).is_file():
        return False
    with Path(source).open(encoding="utf-8-sig", errors="replace") as file:
        return bool(OPENING.match(file.read(HEAD)))


def read_walks(source: Any, signature: Signature) -> list[Walk]:
    """The trajectories in a file, with facts and actions under their names: `on(a,b)`."""
    text = lisp_text(Path(source)) if isinstance(source, str | PathLike) else ""
    if not OPENING.match(text):
        raise ClasmError("only (:trajectory ...) files go with each other, or with a signature.")
    walks = [Walk([], [])]
    _, *sections = SECTION.split(text)
    for keyword, body in zip(sections[::2], sections[1::2], strict=True):
        states, actions = walks[-1]
        if keyword == ":trajectory":
            walks.append(Walk([], []))
        elif keyword in STATES:
            if len(states) > len(actions):
                raise ClasmError(f"no action follows state {len(states)}.")
            states.append(_atoms(body, f"state {len(states) + 1}"))
        elif keyword in ACTIONS:
            if len(states) == len(actions):
                raise ClasmError(f"no state comes before action {len(actions) + 1}.")
            taken = _atoms(body, f"action {len(actions) + 1}")
            if len(taken) != 1:
                raise ClasmError(f"action {len(actions) + 1} should be one (NAME OBJECT ...).")
            actions += taken
        elif keyword not in (":objects", ":goal", ":domain", ":problem"):
            raise ClasmError(f"({keyword} ...) is neither a :state nor an :action.")
    if text.count("(") != text.count(")"):
        raise ClasmError("its brackets do not pair up. Was it cut short?")
    return [_named(walk, signature) for walk in walks if len(walk.states) > 1]


def trajectories(walks: Sequence[Walk], signature: Signature) -> Trajectories:
    """Each walk is an episode. A fact that a state leaves out is false."""
    if not walks:
        raise ClasmError("there is no step: a state, an action and the next state.")
    states = [state for walk in walks for state in walk.states]
    taken = [action for walk in walks for action in walk.actions]
    facts, names = sorted(set().union(*states)), sorted(set(taken))
    if not facts:
        raise ClasmError("no state holds a fact.")
    if len(facts) > LIMITS["items"]:
        facts = _acted_on(facts, names, signature)
        states = [[*state] for state in map(set(facts).intersection, states)]
    check_limit("items", len(facts))
    check_limit("actions", len(names))
    check_limit("steps times items", len(taken) * len(facts), "Use fewer steps.")
    column, number = ({name: at for at, name in enumerate(own)} for own in (facts, names))
    table = np.zeros((len(states), len(facts)), np.int8)
    for row, state in zip(table, states, strict=True):
        row[list(map(column.__getitem__, state))] = ON
    episodes = np.repeat(np.arange(len(walks)), [len(walk.actions) for walk in walks])
    rows, starts = np.arange(len(taken)) + episodes, np.diff(episodes, prepend=-1) > 0
    actions = np.array([number[action] for action in taken], np.int32)
    steps = table[rows], actions, table[rows + 1], starts
    sensors, reading = tuple(map(Sensor, facts)), Reading({"action": "action"}, "next")
    return Trajectories(sensors, tuple(names), *steps, reading=reading, signature=signature)


def _acted_on(facts: list[str], actions: list[str], signature: Signature) -> list[str]:
    """The facts whose objects some one action has, which are all that an operator speaks of."""

    def objects(name: str) -> set[str]:
        return {*name[:-1].partition("(")[2].split(",")} - {"", *dict(signature.constants)}

    taking = defaultdict(set)
    for action in actions:
        for one in objects(action):
            taking[one].add(action)
    takers = ([taking[one] for one in objects(fact)] for fact in facts)
    kept = [f for f, own in zip(facts, takers, strict=True) if not own or set.intersection(*own)]
    log.warning(
        "Of %s facts, only the %s about some action's objects are read.",
        f"{len(facts):,}",
        f"{len(kept):,}",
    )
    return kept


def _atoms(body: str, where: str) -> list[str]:
    """The true atoms in a section, whose closing bracket and any after it end `body`."""
    *pieces, closing = ATOM.split(body)
    if not "".join(pieces[::2]).strip() and not closing.replace(")", "").strip():
        return pieces[1::2]  # the usual case, and ten times as fast
    try:
        surplus = body.count(")") - body.count("(")
        return list(_true(nested(body.rsplit(")", max(0, surplus))[0])))
    except ClasmError as error:
        raise ClasmError(f"in {where}, {error}") from None


def _true(entries: Iterable[Any]) -> Iterator[str]:
    for entry in entries:
        match entry:
            case ["and", *inner]:
                yield from _true(inner)
            case ["not", list()]:
                pass
            case ["=", [str(function), *_], _]:
                yield f"= {function}"
            case [*words] if all(isinstance(word, str) for word in words):
                yield " ".join(words)
            case _:
                raise ClasmError(f"{printable(str(entry))} is not (NAME OBJECT ...).")


def _named(walk: Walk, signature: Signature) -> Walk:
    """An action after the last state is left out, like the last row's in a table."""
    atoms = set().union(*walk.states)
    if numbers := {atom for atom in atoms if atom.startswith("= ")}:
        log.warning("Numeric fluents are left out: %s.", some(sorted(n[2:] for n in numbers)))
        walk = walk._replace(states=[[a for a in own if a not in numbers] for own in walk.states])
    typed = bool(signature.name)
    facts = _names(atoms - numbers, signature.predicates if typed else None, "predicate")
    actions = _names(walk.actions, signature.actions if typed else None, "action")
    states = [list(map(facts.__getitem__, state)) for state in walk.states]
    return Walk(states, [actions[action] for action in walk.actions[: len(states) - 1]])


def _names(atoms: Iterable[str], declared: Declared | None, kind: str) -> dict[str, str]:
    arity, names = {name: len(parameters) for name, parameters in declared or ()}, {}
    for atom in sorted(atoms):
        if not WORD.fullmatch(atom) or atom.isspace():
            raise ClasmError(f"({printable(atom)}) is not (NAME OBJECT ...).")
        name, *objects = atom.split()
        if declared is not None and name not in arity:
            raise ClasmError(f"the signature has no {kind} {name!r}. It has {some(arity)}.")
        if arity.get(name, len(objects)) != len(objects):
            raise ClasmError(f"({atom}) should have {arity[name]} object(s), by the signature.")
        names[atom] = f"{name}({','.join(objects)})" if objects else name
    return names
