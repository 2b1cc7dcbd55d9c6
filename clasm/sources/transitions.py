"""From a log's tables to its transitions."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from clasm.base.errors import ClasmError, Unclear, some
from clasm.data.amounts import is_measured
from clasm.data.columns import MISSING, is_binary, join_columns
from clasm.data.evidence import DECISIVE, SAMPLE, dependence
from clasm.data.experience import Experience, Reading
from clasm.data.sensors import FEW_CODES, UNKNOWN, Column
from clasm.data.spelling import NUMBER
from clasm.data.values import as_sensor, entries, parsed
from clasm.sources.alignment import alignment_of, outcomes_of, refuse_unknown_order
from clasm.sources.course import Course
from clasm.sources.episodes import settle
from clasm.sources.pairing import joined_pairs, pair_columns
from clasm.sources.roles import settle_actions, settle_the_rest
from clasm.sources.sheet import Options, Sheet, Table

log = logging.getLogger("clasm")


def transitions(tables: list[Table], options: Options) -> Experience:
    """The steps in some tables with the same columns. No episode spans two tables."""
    sheet = Sheet(tables, options)
    sensor_names = pair_columns(sheet)
    encoded, places, alignment = _settled(sheet, sensor_names, options)
    experience = encoded()
    kinds = {sensor.name: sensor.type for sensor in experience.senses}
    read = {name: sheet.roles[name] for name in sheet.columns}
    read |= {c.name: kinds[sensor_names.get(c.name, c.name)] for c in sheet.having("sensor")}
    read |= {name: f"next:{present}" for name, present in sheet.follows.items()}
    read[sheet.action] += " category" * (sheet.types.get(sheet.action) == "category")
    reading = Reading(read, alignment, tuple(options.missing))
    return replace(experience, places=places, reading=reading)


def _settled(
    sheet: Sheet, sensor_names: dict[str, str], options: Options
) -> tuple[Callable[[], Experience], np.ndarray | None, str]:
    """How to encode the steps, their rows if out of order, and the alignment.

    Encoding is left to the caller, so that the tables used here are freed first.
    """
    course = Course(sheet)
    settle(course)
    actions = settle_actions(sheet, course)
    left_out = {column.name for column in sheet.having("ignored")}
    settle_the_rest(sheet, course)
    refuse_unknown_order(sheet, course, left_out)
    alignment = "next" if sheet.follows else sheet.alignment
    alignment = alignment or alignment_of(course, actions, options.remembered_alignment)
    order, sensors = course.order, sheet.having("sensor")
    sheet.require_everywhere(c.name for c in sheet.having("sensor", "next", "action"))
    following = np.where(np.append(course.cuts[1:], True), UNKNOWN, np.roll(order, -1))
    rows = np.stack([order, order + len(order) if sheet.follows else following])
    taken = rows[int(alignment == "previous")]
    outcomes = outcomes_of(sheet, course, actions, taken, following)
    # A step whose next state is not logged is still worth its reward or its end.
    told = [rows[1] >= 0, *(c.codes >= 0 for role, c in outcomes.items() if role != "limit")]
    steps = np.flatnonzero((taken >= 0) & (actions.codes[taken] >= 0) & np.any(told, axis=0))
    if not len(steps):
        raise ClasmError("it has no transitions: no row with an action is followed by another.")
    lost = np.count_nonzero((following >= 0) & (actions.codes[taken] < 0))
    if lost and sheet.having("episode"):
        log.warning("%d row(s) within an episode have no action, and give no transition.", lost)
    if sheet.follows:
        sensors = joined_pairs(sheet, course, sensor_names)
    types = {sensor_names.get(name, name): kind for name, kind in sheet.types.items()}
    known = steps[rows[1, steps] >= 0][:SAMPLE]
    for column in (column for column in sensors if column.name not in types):
        _refuse_caused_gaps(column, rows[1, known], course.evidence.acts(taken[known]))
    encoded = partial(
        Experience.from_columns,
        [_typed(column, types.get(column.name)) for column in sensors],
        rows[:, steps].astype(np.intp),
        actions.take(taken[steps]),
        course.cuts[steps] | (np.diff(steps, prepend=-1) > 1),
        {name for name, kind in types.items() if kind == "category"},
        [] if sheet.follows else sheet.having("clock", "ignored", "episode"),
        numeric={name for name, kind in types.items() if kind == "number"},
        outcomes={role: column.take(steps) for role, column in outcomes.items()},
        even_if_zero=outcomes,
        amounts=[column.take(taken[steps]) for column in _amounts(sheet, actions)],
    )
    return encoded, order[steps] if (np.diff(order[steps]) < 0).any() else None, alignment


def _refuse_caused_gaps(column: Column, after: np.ndarray, acts: np.ndarray) -> None:
    """A reading that goes missing does so whatever the action."""
    for code, text in enumerate(() if column.is_numeric or is_binary(column) else column.labels):
        word = text.isalpha() and text.lower() in MISSING and text not in as_sensor(column).labels
        if word and dependence(acts, (column.codes[after] == code) * 1) > DECISIVE:
            cause = (
                f"reads {text!r} after some actions only. Pass --missing {text} if it is Unknown"
            )
            raise Unclear(column.name, cause, category="if it is a value")


def _typed(column: Column, stated: str | None) -> Column:
    if stated == "binary" and not is_binary(column):
        raise ClasmError(
            f"sensor {column.name!r} should be binary, but holds {some(column.texts())}."
        )
    if stated == "number" and not column.is_numeric:
        if odd := [text for text in column.labels if not NUMBER.fullmatch(text)]:
            raise ClasmError(f"sensor {column.name!r} should hold numbers, not {odd[0]!r}.")
        return Column.of_numbers(column.name, column.lookup(column.labels.astype(float), np.nan))
    return column if stated else join_columns([as_sensor(column)])


def _amounts(sheet: Sheet, actions: Column) -> list[Column]:
    """The numbers in an action such as `[0.3, -1.2]`. A single one needs no spreading."""
    if actions.is_numeric or sheet.action in sheet.types or len(actions.labels) <= FEW_CODES:
        return []
    columns = [parsed(column, False) for column in entries(replace(actions, name="action"))]
    measured = all(c.is_numeric for c in columns) and any(is_measured(c.labels) for c in columns)
    return columns if measured else []
