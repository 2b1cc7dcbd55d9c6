"""Reading the names and types in a PDDL domain. Its preconditions and effects are not read."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clasm.base.errors import ClasmError, printable
from clasm.data.facts import ANY_TYPE, Declared, Signature, Typed

COMMENT = re.compile(r";[^\n\r]*")
NAME = re.compile(r"[^\W_][\w-]*")


def lisp_text(path: Path) -> str:
    """Without comments, and in lower case, since PDDL knows no other."""
    return COMMENT.sub("", path.read_text("utf-8-sig", "replace")).lower()


def nested(text: str) -> list[Any]:
    """Words and lists."""
    stack: list[list[Any]] = [[]]
    for token in text.replace("(", " ( ").replace(")", " ) ").split():
        if token == "(":
            stack.append([])
        elif token != ")":
            stack[-1].append(token)
        elif len(stack) == 1:
            raise ClasmError("it has a ) too many.")
        else:
            stack[-2].append(stack.pop())
    if len(stack) > 1:
        raise ClasmError("a ( is never closed.")
    return stack[0]


def read_signature(path: Path) -> Signature:
    match nested(lisp_text(path)):
        case [["define", ["domain", name], *sections]]:
            pass
        case _:
            raise ClasmError("a signature is a PDDL domain: (define (domain NAME) ...).")
    parts, actions = dict[str, list[Any]](), []
    for section in sections:
        match section:
            case [":action", own, ":parameters", list(parameters), *_]:
                actions.append([own, *parameters])
            case [":action", own, *_]:
                actions.append([own])
            case [str(keyword), *content]:
                parts.setdefault(keyword, []).extend(content)
    types = tuple(pair for pair in _typed(parts.get(":types", ())) if pair[0] != ANY_TYPE)
    for kind, _ in types:
        _check_ancestry(kind, dict(types))
    return Signature(
        _name(name),
        tuple(_name(word, ":") for word in parts.get(":requirements", ())),
        types,
        _typed(parts.get(":constants", ())),
        _declared(parts.get(":predicates", ())),
        _declared([f for f in parts.get(":functions", ()) if isinstance(f, list)]),
        _declared(actions),
    )


def _name(word: Any, mark: str = "") -> str:
    if not isinstance(word, str) or not NAME.fullmatch(word.removeprefix(mark)):
        raise ClasmError(f"{printable(str(word))} is not a PDDL name.")
    return word.removeprefix(mark)


def _declared(entries: Sequence[Any]) -> Declared:
    if odd := [entry for entry in entries if not entry or isinstance(entry, str)]:
        raise ClasmError(f"{printable(str(odd[0]))} stands where (NAME ?x ...) should.")
    return tuple((_name(name), _typed(parameters, "?")) for name, *parameters in entries)


def _typed(words: Sequence[Any], mark: str = "") -> Typed:
    """From `a b - block c`."""
    found, waiting, rest = list[tuple[str, str]](), list[str](), iter(words)
    for word in rest:
        if word[:1] != "-":
            waiting.append(_name(word, mark))
            continue
        kind = word[1:] or next(rest, "-")
        either = kind[1:] if kind[:1] == ["either"] else [kind]
        found += [(name, " ".join(map(_name, either))) for name in waiting]
        waiting = []
    return (*found, *((name, ANY_TYPE) for name in waiting))


def _check_ancestry(kind: str, parents: dict[str, str]) -> None:
    line = [kind]
    while line[-1] in parents:
        line.append(parents[line[-1]])
        if line[-1] in line[:-1]:
            raise ClasmError(f"the type {line[-1]} descends from itself.")
