"""Writing a model for other programs."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from clasm.base.errors import ClasmError, printable
from clasm.base.files import refuse_existing, staged
from clasm.core.conditions import read_conditions, read_state
from clasm.core.schema import RELIABLE, Schema
from clasm.core.synthetic import GradedItem
from clasm.core.terms import conjunction
from clasm.model.model import Model
from clasm.views.meanings import moves, opening

log = logging.getLogger("clasm")


def export(
    model: Model,
    format: str,
    path: str | PathLike[str],
    *,
    start: Any = None,
    goal: Any = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write "pddl", "dot", "machine" or "csv", and return the files.

    For PDDL, `path` is a folder for domain.pddl and problem.pddl, or the domain's own .pddl file.
    Without `start` and `goal`, the problem is a sample from the first training state.
    """
    path = Path(path)
    if format == "csv":
        files = {path: _csv(model.schemas)}
    elif format == "dot":
        files = {path: _dot(_expressible(model))}
    elif format == "machine":
        groups = list(model.vocabulary.graded.values())
        if not groups:
            raise ClasmError("This run has no group of graded items, so it has no state machine.")
        paths = (path, *(path.with_stem(f"{path.stem}-{at + 1}") for at in range(1, len(groups))))
        files = dict(zip(paths, (_machine(model, group) for group in groups), strict=True))
    elif format == "pddl":
        _expressible(model)
        named = path.suffix.lower() == ".pddl"
        beside = (path, path.with_stem(f"{path.stem}-problem"))
        paths = beside if named else (path / "domain.pddl", path / "problem.pddl")
        files = dict(zip(paths, _pddl(model, start, goal), strict=True))
    else:
        raise ClasmError(f"The formats are pddl, dot, machine and csv, not {format!r}.")
    for target in files:
        refuse_existing(target, overwrite)
    for target, text in files.items():
        with staged(target) as draft:
            draft.write_text(text, "utf-8", newline="")
    return list(files)


def _expressible(model: Model) -> list[Schema]:
    """The reliable schemas of primitive actions. Says what is left out."""
    primitive = [schema for schema in model.schemas if schema.action not in model.vocabulary.goals]
    kept = [schema for schema in primitive if schema.reliability >= RELIABLE]
    lost = {
        "unreliable schemas": len(primitive) - len(kept),
        "schemas of composite actions": len(model.schemas) - len(primitive),
        "synthetic items' upkeep by what is sensed": len(model.synthetic_items),
    }
    if left_out := [f"{what} ({count:,})" for what, count in lost.items() if count]:
        log.warning("This export cannot express: %s.", "; ".join(left_out))
    return kept


def _pddl(model: Model, start: Any, goal: Any) -> tuple[str, str]:
    from clasm.report.lifted_pddl import lifted_files
    from clasm.report.numeric_pddl import numeric_files
    from clasm.report.pddl import Pddl

    first = np.array(model.training.first_state) if model.training.first_state else ()
    given = first if start is None else start
    world = model if start is None else model.for_conditions(start, () if goal is None else goal)
    if world.vocabulary.numbers:
        return numeric_files(model, world, given, goal, alone=start is not None)
    if files := lifted_files(model, world, given, goal, alone=start is not None):
        return files
    pddl = Pddl(world)
    state = read_state(given, pddl.vocabulary)
    wanted = pddl.sample_goal(state) if goal is None else read_conditions(goal, pddl.vocabulary)
    return pddl.domain(), pddl.problem(state, wanted)


def _csv(schemas: Sequence[Schema]) -> str:
    import pandas as pd

    from clasm.sources.writing import as_csv

    rows = [
        (
            conjunction(s.context),
            s.action,
            conjunction(s.result),
            s.reliability,
            s.activations,
            s.level,
        )
        for s in schemas
    ]
    names = ("context", "action", "result", "reliability", "activations", "level")
    return as_csv(pd.DataFrame(rows, columns=names)).decode()


def _dot(schemas: Sequence[Schema]) -> str:
    """Conditions lead to the schemas that need them, and schemas to their results."""
    conditions = dict.fromkeys(c for schema in schemas for c in schema.context + schema.result)
    nodes = {condition: f"c{number}" for number, condition in enumerate(conditions)}
    lines = ["digraph schemas {", "  rankdir=LR; node [fontname=Helvetica];"]
    lines += [f"  {node} [label={_quoted(str(condition))}];" for condition, node in nodes.items()]
    for number, schema in enumerate(schemas):
        label = _quoted(f"{schema.action} {schema.reliability:.2f}")
        lines.append(f'  s{number} [label={label}, shape=box, style=filled, fillcolor="#DDEBF7"];')
        lines += [f"  {nodes[condition]} -> s{number};" for condition in schema.context]
        lines += [f"  s{number} -> {nodes[condition]};" for condition in schema.result]
    return "\n".join([*lines, "}\n"])


def _machine(model: Model, group: Sequence[GradedItem]) -> str:
    """A Mealy machine as AALpy writes one. A slash parts a label, so no name may keep its own."""
    nodes = {item.name: f"s{number}" for number, item in enumerate(group)}
    lines = ["digraph machine {", *(f"{nodes[name]} [label={_quoted(name)}];" for name in nodes)]
    for source, *label, target in moves(group):
        said = "/".join(part.replace("/", "\N{DIVISION SLASH}") for part in label)
        lines.append(f"{nodes[source]} -> {nodes[target]} [label={_quoted(said)}];")
    lines += [
        '__start0 [shape=none, label=""];',
        f'__start0 -> {nodes[opening(model, group)[0]]} [label=""];',
    ]
    return "\n".join([*lines, "}\n"])


def _quoted(text: str) -> str:
    escaped = printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'
