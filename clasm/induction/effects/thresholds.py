"""Threshold sensors: their edges, and their items in an experience."""

import math
from collections.abc import Iterable
from dataclasses import replace

from clasm.data.effects import Comparison
from clasm.data.experience import Experience
from clasm.data.packed import set_columns
from clasm.data.sensors import UNKNOWN, Sensor


def round_threshold(
    below: float, above: float, is_whole: bool = False, estimate: float | None = None
) -> float:
    """Return the decimal with the fewest digits for which `below < edge <= above`.

    The edge is an integer if `is_whole`. Among equally short ones it is the nearest to `estimate`,
    which defaults to the midpoint.
    """
    if not below < above:
        raise ValueError(f"below ({below}) must be less than above ({above}).")
    if below < 0 <= above:
        return 0.0
    if estimate is None:
        estimate = (below + above) / 2
    coarsest = -math.floor(math.log10(max(abs(below), abs(above))))
    for decimal_count in range(coarsest, 1 if is_whole else coarsest + 17):
        unit = 10.0**-decimal_count
        nearest = round(estimate, decimal_count)
        candidates = (round(nearest + step * unit, decimal_count) for step in (0, 1, -1))
        if edges := [edge for edge in candidates if below < edge <= above]:
            return float(edges[0])
    return float(above)


def add_thresholds(experience: Experience, comparisons: Iterable[Comparison]) -> Experience:
    """Return `experience` with a threshold sensor appended for each new one of `comparisons`.

    The existing items keep their indices and their values, training labels included.
    """
    existing = {sensor.compares for sensor in experience.sensors}
    sensors = [Sensor.threshold(c) for c in dict.fromkeys(comparisons) if c not in existing]
    if not sensors:
        return experience
    before = {}
    after = {}
    for index, sensor in enumerate(sensors, len(experience.items)):
        assert sensor.compares
        (values,) = sensor.encode(experience.column(sensor.compares.number))
        values[1] = UNKNOWN
        before[index] = values[0]
        after[index] = values[1]
    return replace(
        experience,
        sensors=(*experience.sensors, *sensors),
        before=set_columns(experience.before, before),
        after=set_columns(experience.after, after),
    )
