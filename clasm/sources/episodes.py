"""Columns that tell episodes apart: ids, and flags such as `done`."""

import numpy as np
import pandas as pd

from clasm.base.errors import Unclear
from clasm.data.columns import flags_of, is_binary
from clasm.data.evidence import DECISIVE, Crossing, dependence, plainly_more
from clasm.data.sensors import FEW_NUMBERS, Column
from clasm.data.values import is_dated
from clasm.sources.clocks import cut_at_restarts, sort_by_clock
from clasm.sources.course import EPOCH, FLAGS, NEARLY_ALL, Course, filled, pairs_of
from clasm.sources.names import proposal

IDS = ("episode", "group")
GRID = 8  # cells of episodes x steps for each row: the longest episode against the mean one
SHORT_STRETCH = 1.5  # rows; ids that change more often than this take turns


def settle(course: Course) -> None:
    """Give clocks, ids and flags their roles, and follow them."""
    timed = sort_by_clock(course, before_episodes=True)
    named = (c for c in course.sheet.undecided() if proposal(c.name) in IDS)
    # Unnamed ids are judged last, by what they add to the others.
    unnamed = (c for c in course.sheet.undecided() if proposal(c.name) in (None, "clock"))
    for column in (*course.sheet.having("episode"), *named, *unnamed):
        if proposal(column.name) != "first" and _cut_by_id(course, column):
            course.sheet.roles[column.name] = "episode"
    if not timed:
        sort_by_clock(course, before_episodes=False)
    # `done` may only repeat what more exact flags say.
    for column in sorted(course.sheet.columns.values(), key=lambda c: proposal(c.name) == "done"):
        _cut_at_flags(course, column)
    for column in (*course.sheet.having("clock"), *course.sheet.undecided()):
        cut_at_restarts(course, column)


def _cut_by_id(course: Course, column: Column) -> bool:
    """Whether a column names episodes. If it does, they are cut apart and gathered."""
    stated, name = column.name in course.sheet.roles, column.name
    kind = "episode" if stated else proposal(name)
    values, inside = len(column.labels), ~course.cuts[1:]
    if values <= (1 if kind else 2) or (name in course.sheet.follows.values() and not kind):
        return kind == "episode"
    gaps = column.codes < 0
    ids = filled(np.where(gaps, np.nan, column.codes)) if gaps.any() else column.codes
    ids = ids[course.order].astype(np.int32)
    ticks = np.diff(ids) != 0
    if not kind and values <= FEW_NUMBERS and not course.timed:  # too few to be gathered
        found = _divides(course, column, kind, ids, False)
        course.cuts[1:] |= ticks & found
        return found
    keys = pd.factorize(np.cumsum(course.cuts) * (values + 1) + ids)[0]
    stretches = 1 + np.count_nonzero(ticks | ~inside)
    if not stated and (kind == "clock" or is_dated(column)):  # such as the day of each trial
        if ticks.mean() > 1 / SHORT_STRETCH or course.crossing(ticks, name) != Crossing.RESET:
            return False
    elif keys.max() + 1 == len(keys):  # it only numbers the rows
        if not (stated or name.lower() == "episode"):
            return False
    elif stretches > keys.max() + 1 and _take_turns(course, column, kind, keys, ticks):
        gathered = np.argsort(keys, kind="stable")
        course.order, course.cuts = course.order[gathered], np.diff(keys[gathered], prepend=-1) != 0
        return True
    elif not stated and not _divides(course, column, kind, ids, stretches == keys.max() + 1):
        return False
    course.cuts[1:] |= ticks
    return True


def _take_turns(
    course: Course, column: Column, kind: str | None, keys: np.ndarray, ticks: np.ndarray
) -> bool:
    """Whether the rows of a value that comes back are one episode, among others."""
    name, many = column.name, len(column.labels) > FEW_NUMBERS
    if _completes_a_clock(course, column, kind is not None):
        return True
    jumpy = ticks.mean() > 1 / SHORT_STRETCH
    labels = not column.is_numeric or (
        jumpy and not (column.labels % 1).any() and column.labels[0] < EPOCH
    )
    if not kind and (not (labels and many) or course.sheet.having("episode")):
        return False
    gathered = np.argsort(keys, kind="stable")
    order, cuts = course.order[gathered], np.diff(keys[gathered], prepend=-1) != 0
    now, then = course.effect(course.order, course.cuts, name), course.effect(order, cuts, name)
    if kind == "group" and many:
        # Sessions come and go, and each remembers its own last row, whatever the alignment.
        lives = gathered[np.append(cuts[1:], True)] - gathered[cuts]
        passing = np.median(lives) < len(order) / FEW_NUMBERS and not _is_caused(course, ticks)
        orders = pairs_of(course.order, ~course.cuts[1:]), pairs_of(order, ~cuts[1:])
        mixed, apart = (course.evidence.memory(pairs, name) for pairs in orders)
        return then > now + DECISIVE or (bool(passing) and apart > mixed + DECISIVE)
    if kind != "episode":
        return plainly_more(then, now)
    stated = name in course.sheet.roles
    if not stated and (plainly_more(now, then) or _is_caused(course, ticks)) and then <= now:
        return False
    returns = np.diff(gathered) > 1
    within, across = (pairs_of(order, ~cuts[1:] & places) for places in (~returns, returns))
    if jumpy and (stated or many or name.lower() == "episode" or then > now + DECISIVE):
        return True
    return course.evidence.crossing(within, across, name) == Crossing.CARRY_ON


def _completes_a_clock(course: Course, column: Column, named: bool) -> bool:
    """Whether steps that count from the start of each episode need it to tell rows apart."""
    free, rows = course.sheet.undecided() if named else [], len(course.order)
    ids = [c for c in free if c is not column and proposal(c.name) in IDS]
    for clock in (*course.timed, *free):
        # Any measurement tells rows apart, but only steps and ids fill a grid.
        fills = rows <= len(column.labels) * len(clock.labels) < GRID * rows
        timed = clock.name in course.sheet.roles or proposal(clock.name) == "clock"
        counts = fills and clock.is_numeric and (np.diff(clock.labels) == 1).all()
        if (
            len(clock.labels) < rows
            and clock is not column
            and ((timed and (named or fills)) or (named and counts))
        ):
            keys = [np.cumsum(course.cuts), *(c.codes[course.order] for c in (clock, *ids, column))]
            unique = (pd.MultiIndex.from_arrays(some).is_unique for some in (keys[:-1], keys))
            if not next(unique) and next(unique):
                return True
    return False


def _divides(
    course: Course, column: Column, kind: str | None, ids: np.ndarray, whole: bool
) -> bool:
    """Whether each stretch of a value is an episode. `whole`: none comes back within one."""
    values, ticks = len(column.labels), np.diff(ids) != 0
    counts = ((np.diff(ids) == 1) | (ids[1:] == ids.min()))[ticks]
    fresh = len(counts) <= values or (whole and kind == "episode")
    numbering = fresh or (column.is_numeric and values > 2 and counts.mean() > NEARLY_ALL)
    if not kind and (not numbering or ticks.mean() > NEARLY_ALL):
        return False
    many, unmarked = fresh and values > FEW_NUMBERS, ticks & ~course.marks()
    if not unmarked.any():
        return kind == "episode" or (numbering and (kind == "group" or values > FEW_NUMBERS))
    if column.name.lower() == "episode" and fresh:
        return True
    caused = _is_caused(course, ticks)
    # A few episodes cannot be decisive, and little else counts up unprompted, never to return.
    enough = DECISIVE / 3 if fresh and counts.all() and not caused else DECISIVE
    crossing = course.crossing(unmarked, column.name, enough)
    if caused and not kind and course.marks()[1:-1].any():
        return False
    if crossing == Crossing.RESET:
        return not caused or many or bool(kind and numbering)
    if crossing == Crossing.CARRY_ON:
        return kind == "episode" and numbering and not caused
    others = any(sensor is not column for sensor in course.evidence.sensors)
    if not others or not (many or kind or (numbering and not fresh and crossing == Crossing.MIXED)):
        return False
    if not caused and (many or kind):
        return numbering or crossing == Crossing.MIXED
    if numbering and (many or kind or not caused):
        raise Unclear(column.name, "may number the episodes", episode="if so", sensor="if not")
    return False


def _is_caused(course: Course, ticks: np.ndarray) -> bool:
    """Whether it depends on the action where a column changes."""
    acted = ~course.cuts[1:] & (course.actions.codes[course.order[:-1]] >= 0)
    return (
        dependence(course.evidence.acts(course.order[:-1][acted]), ticks[acted] * 1) > DECISIVE / 2
    )


def _cut_at_flags(course: Course, column: Column) -> None:
    """Cut where a column such as `done` is set, if it ends episodes."""
    name, kind = column.name, proposal(column.name) or ""
    role = course.sheet.roles.get(name, FLAGS.get(kind, "") if is_binary(column) else "")
    if role not in ("end", "limit") and (role, kind) != ("episode", "first"):
        return
    flags, idle = flags_of(column)[course.order], course.actions.codes[course.order] < 0
    places = flags[1:] if kind == "first" else flags[:-1].copy()
    if kind != "first" and not idle[0] and course.sheet.alignment != "previous":
        closing = places & idle[1:] & ~course.cuts[1:]  # the next row holds the last state
        places = places & ~closing | np.append(False, closing[:-1])
    if name not in course.sheet.roles and not _ends_episodes(course, name, flags, places):
        return
    course.sheet.roles[name] = role
    course.cuts[1:] |= places


def _ends_episodes(course: Course, name: str, flags: np.ndarray, places: np.ndarray) -> bool:
    if name in course.sheet.follows.values() or not course.evidence.sensors:
        return False
    if (
        course.sheet.follows
        or course.sheet.having("end", "limit")
        or not (places & ~course.cuts[1:]).any()
    ):
        return True
    crossing = course.crossing(places)
    lasts = flags[1:][flags[:-1]].mean() > flags.mean()
    lasts = lasts and dependence(flags[:-1] * 1, flags[1:] * 1) > DECISIVE
    plausible = crossing != Crossing.CARRY_ON or proposal(name) == "limit"
    if crossing == Crossing.RESET or (plausible and not lasts):
        return True
    if crossing == Crossing.CARRY_ON and lasts:
        return False
    cause = "is set on rows after which the steps seem to go on"
    raise Unclear(
        name, cause, **{FLAGS[proposal(name) or ""]: "if episodes part there"}, sensor="if not"
    )
