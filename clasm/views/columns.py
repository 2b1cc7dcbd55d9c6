"""How a log was read, as a table."""

from collections import defaultdict

import numpy as np

from clasm.base.errors import some
from clasm.data.experience import Experience
from clasm.data.sensors import Sensor, item_slices
from clasm.views.text import table

MOST_SENSORS = 12  # to list one by one
MEANINGS = {
    "episode": "tells episodes apart",
    "clock": "orders the rows",
    "end": "the action ended its episode",
    "limit": "the episode was cut short",
    "ignored": "left out",
    "next": "the value after the action",
}


def column_table(experience: Experience) -> str:
    """How each column was read. Many sensors of one type share a line."""
    assert experience.reading
    read = experience.reading.columns
    readings = np.vstack([experience.before[:10_000], experience.after[-1:]])
    sensed = defaultdict(list)
    for sensor, place in zip(experience.senses, item_slices(experience.senses), strict=True):
        kind, unknown = f"sensor, {sensor.type}", (readings[:, place.start] < 0).mean()
        sensed[kind].append((sensor.name, kind, _values(sensor, experience), f"{unknown:.0%}"))
    for name, how in read.items():
        if (role := how.partition(":")[0]) in MEANINGS:
            sensed[role].append((name, how, MEANINGS[role], ""))
    rows = []
    for kind, lines in sensed.items():
        shared = [(f"{len(lines):,} columns", kind, some((line[0] for line in lines), 4), "")]
        rows += shared if len(lines) > MOST_SENSORS else lines
    rows += [
        (s.name, s.role, _values(s, experience), "")
        for s in experience.sensors
        if s.role == "reward"
    ]
    action = next(name for name, how in read.items() if how.startswith("action"))
    taken = [_span(amount.labels) for amount in experience.amounts] or experience.action_names
    rows.append((action, action_meaning(experience.reading.alignment), some(taken, 6), ""))
    return table(("column", "read as", "values", "unknown"), rows, left=[0, 1, 2])


def action_meaning(alignment: str) -> str:
    return "action that led to its row" if alignment == "previous" else "action taken next"


def _values(sensor: Sensor, experience: Experience) -> str:
    if sensor.kind == "ranges":
        return _span(experience.numbers(sensor.name))
    return some(sensor.values, 6)


def _span(numbers: np.ndarray) -> str:
    return f"{np.nanmin(numbers):.6g} to {np.nanmax(numbers):.6g}"
