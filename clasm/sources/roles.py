"""The roles that are left once a log's course is known: actions, rewards, counters and ids."""

from dataclasses import replace

import numpy as np

from clasm.data.columns import EMPTY, MISSING, flags_of, is_binary, join_columns
from clasm.data.evidence import Crossing
from clasm.data.sensors import FEW_NUMBERS, UNKNOWN, Column
from clasm.data.spelling import NUMBER
from clasm.data.values import AMOUNT, LIST, in_one_case, instants, without
from clasm.sources import names
from clasm.sources.course import NEARLY_ALL, Course
from clasm.sources.sheet import Sheet

SHORT_NAMES = {"r": "reward", "r_t": "reward", "d": "end"}  # as in s, a, r, s', d


def settle_actions(sheet: Sheet, course: Course) -> Column:
    """The actions, without the words that fill the cell where there was none."""
    actions = sheet.columns[sheet.action]
    for column in sheet.having("limit"):
        if names.proposal(column.name) == "last" and not sheet.follows:
            actions = replace(actions, codes=np.where(flags_of(column), UNKNOWN, actions.codes))
    if sheet.action in sheet.types or actions.is_numeric:
        return actions
    codes, capitals = actions.codes[course.order], all(map(str.isupper, actions.labels))
    for code, text in enumerate(actions.labels):
        if text.lower() in (*MISSING, "none"):
            at = codes == code
            edge = not (at[:-1] & ~course.cuts[1:]).any() or not (at & ~course.cuts).any()
            crossing = course.crossing(at[:-1])
            foreign = text in (*EMPTY, "N/A", "n/a") or (text in ("NA", "NULL") and not capitals)
            if edge or crossing == Crossing.RESET or (foreign and crossing != Crossing.CARRY_ON):
                actions = without(actions, [text])
    actions = join_columns([in_one_case(actions)])
    course.actions = course.evidence.actions = actions
    return actions


def settle_the_rest(sheet: Sheet, course: Course) -> None:
    """Rewards, counters and ids. What is left is sensed."""
    rows = course.pairs()
    rows = rows[:, course.actions.codes[rows[0]] >= 0]
    actions = course.actions.take(rows[0])
    proposed = set(map(names.proposal, sheet.columns))
    spatial = {"c", "g", "theta"} & {name.lower() for name in sheet.columns}  # r is a row, or red
    terse = sheet.follows or (sheet.having("end") and not spatial and "reward" not in proposed)
    for column in (undecided := sheet.undecided()):
        name, paired = column.name, column.name in sheet.follows.values()
        short = SHORT_NAMES.get(name.lower()) if terse else None
        role = "sensor" if paired else short or names.proposal(name)
        if role == "reward" and column.is_numeric and not sheet.having("reward"):
            sheet.roles[name] = role
        elif role == short == "end" and is_binary(column) and sheet.follows:
            sheet.roles[name] = "end"
        elif role == "total" and "reward" in proposed:
            sheet.roles[name] = "ignored"
        else:
            sheet.roles[name] = _bookkeeping(column, rows, actions)
    if not sheet.having("sensor"):  # then a count is all that there is to predict
        sheet.roles |= {c.name: "sensor" for c in undecided if not names.proposal(c.name)}
    for after, before in list(sheet.follows.items()):
        if sheet.roles[before] != "sensor":
            sheet.roles[after] = "ignored"
            del sheet.follows[after]


def _bookkeeping(column: Column, rows: np.ndarray, actions: Column) -> str:
    """A column's role: does it count steps, name rows, or sense something?"""
    values, named = len(column.labels), names.proposal(column.name) == "clock"
    if values <= 2 or rows.shape[1] < FEW_NUMBERS:
        return "sensor"
    for times in instants(column) if column.is_numeric or named or values > FEW_NUMBERS else ():
        moves = np.sign(np.nan_to_num(np.diff(times[rows], axis=0)[0])).astype(int)
        if moves.any() and (moves.min() >= 0 or moves.max() <= 0):
            # A level that only some actions raise is a sensor. A clock ticks whatever is done.
            ticks, taken = np.bincount(actions.codes, moves != 0), np.bincount(actions.codes)
            compared = np.count_nonzero(taken) > 1 or len(actions.labels) == 1
            regardless = (ticks + 3 >= taken * (moves != 0).mean() / 3).all()
            if regardless and (named or (compared and (moves.all() or values > FEW_NUMBERS))):
                return "clock" if moves.max() > 0 else "ignored"
    unique = values > NEARLY_ALL * len(column.codes)
    if column.is_numeric:
        numbered = column.labels[-1] - column.labels[0] == values - 1 == len(column.codes) - 1
        return (
            "ignored"
            if numbered or (unique and names.proposal(column.name) == "group")
            else "sensor"
        )
    measured = (
        AMOUNT.fullmatch(t) or NUMBER.fullmatch(t) or LIST.fullmatch(t) for t in column.labels
    )
    return "ignored" if unique and sum(map(bool, measured)) < values / 2 else "sensor"
