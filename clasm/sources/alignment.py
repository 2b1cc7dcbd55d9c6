"""Which rows hold a step's action and its outcomes."""

from dataclasses import replace

import numpy as np

from clasm.base.errors import ClasmError, Unclear, some
from clasm.data.columns import flags_of, outcome_of
from clasm.data.evidence import DECISIVE, plainly_more
from clasm.data.sensors import UNKNOWN, Column
from clasm.data.values import instants, is_dated
from clasm.sources import names
from clasm.sources.course import Course
from clasm.sources.sheet import Sheet


def alignment_of(course: Course, actions: Column, remembered: str | None) -> str:
    """Whether each action was taken after its row, or led to it."""
    acted, firsts = actions.codes[course.order] >= 0, course.cuts
    lasts = np.append(firsts[1:], True)
    firsts, lasts = firsts & ~lasts, lasts & ~firsts
    if not acted[lasts].any():
        return "next"
    own, following = (course.evidence.effect(course.pairs(), acting) for acting in (0, 1))
    if not acted[firsts].any() and acted[lasts].all() and not plainly_more(own, following):
        if (~acted).sum() > 1 or plainly_more(following, own) or remembered == "previous":
            return "previous"
    elif remembered or not plainly_more(following, own):
        return remembered if remembered and not plainly_more(own, following) else "next"
    # An agent that reacts to what it senses ties each action to its own row too. But then the row
    # before tells of the action only through that row.
    alone, beyond = course.evidence.foresight(course.pairs())
    if remembered or alone > beyond + DECISIVE:
        return remembered or "next"
    if plainly_more(following, own) and plainly_more(beyond, alone):
        return "previous"
    raise ClasmError(
        f"each action in column {actions.name!r} may have led to its own row. Pass --alignment "
        "previous if it did, or --alignment next if it was chosen after that row was sensed."
    )


def refuse_unknown_order(sheet: Sheet, course: Course, stated: set[str]) -> None:
    """Newest first looks like another alignment, so a clock that was not understood is a doubt."""
    for column in () if sheet.having("clock") or sheet.alignment else sheet.having("ignored"):
        if column.name not in stated and is_dated(column) and not instants(column):
            own, following = (course.evidence.effect(course.pairs(), acting) for acting in (0, 1))
            if not plainly_more(own, following):
                cause = f"holds dates such as {column.labels[0]!r}. Write them as 2031-12-24"
                raise Unclear(column.name, cause, ignored="if the rows are in order")


def outcomes_of(
    sheet: Sheet, course: Course, actions: Column, taken: np.ndarray, following: np.ndarray
) -> dict[str, Column]:
    """What the step from each row in order brought."""
    idle = actions.codes[course.order] < 0

    def brought(column: Column, role: str) -> Column:
        column = outcome_of(column, role)
        numbers = column.numbers()
        if numbers.all() and 1 / 2 < np.isnan(numbers[course.order][~idle]).mean() < 1:
            # It is filled in only when something happens.
            column = outcome_of(Column.of_numbers(column.name, np.nan_to_num(numbers)), role)
        given = np.nan_to_num(column.numbers())[course.order] != 0
        # Where it is set on last rows that have no action, it was logged on arrival.
        arrived = (given & idle).any() and not (given & course.cuts).any()
        arrived &= role == "reward" or not (given & ~idle).any()
        rows = following if arrived else taken
        return replace(column, codes=np.where(rows < 0, UNKNOWN, column.codes[rows]))

    if len(rewards := sheet.having("reward")) > 1:
        raise ClasmError(f"only one column can be the reward, not {some(c.name for c in rewards)}.")
    outcomes = {"reward": brought(rewards[0], "reward")} if rewards else {}
    # `done` is set for either cause, so it is the end only where nothing says more.
    ends = sorted(sheet.having("end"), key=lambda column: names.proposal(column.name) == "done")
    sheet.roles |= {column.name: "limit" for column in ends[1:]}
    ended = limited = np.zeros(len(taken), bool)
    if ends:
        outcomes["end"] = end = brought(ends[0], "end")
        ended = flags_of(end)
    for column in sheet.having("limit"):
        flags = flags_of(brought(column, "limit"))
        limited = limited | flags & (~ended | (names.proposal(column.name) == "limit"))
        outcomes["limit"] = Column.of_numbers(column.name, limited)
    if ends and names.proposal(end.name) == "done":
        outcomes["end"] = replace(end, codes=np.where(limited, 0, end.codes))
    return outcomes
