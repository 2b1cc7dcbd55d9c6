"""Labels that say which of a number's effects explain each step."""

from collections.abc import Callable, Sequence

import numpy as np

from clasm.data.effects import Effect, Scale
from clasm.data.sensors import UNKNOWN, Sensor

SPREAD_COUNT = 4.0  # a Gaussian residual exceeds this many standard deviations once in 16,000 steps
RELATIVE_PRECISION = 1e-6  # of a reading: a few roundings in single precision
MAX_GRAIN_SHARE = 0.01  # of a small change: the limit of that precision for a large reading
MAX_DECIMAL_COUNT = 9  # readings with more decimals count as unrounded
RESOLUTION_SAMPLE_SIZE = 100  # readings that are tested first, to reject a resolution cheaply

# Returns the readings of the named number before and after each step (2 x steps), NaN if missing.
ReadingLookup = Callable[[str], np.ndarray]


def apply_effect(effect: Effect, name: str, get_readings: ReadingLookup) -> np.ndarray:
    """Return the reading of the number `name` that `effect` predicts after each step."""
    before = get_readings(name)[0]
    predictions = np.zeros(len(before)) if effect.sets else before.copy()
    for coefficient, factors in effect.summands:
        product: float | np.ndarray = coefficient
        for factor in factors:
            product = product * get_readings(factor)[0]
        predictions += product
    if effect.low is not None or effect.high is not None:
        np.clip(predictions, effect.low, effect.high, out=predictions)
    return predictions


def infer_resolution(readings: np.ndarray) -> float:
    """Return the unit of the last logged decimal of `readings`, or 0 if they are not rounded."""
    known = readings[np.isfinite(readings)]
    sample = known[:RESOLUTION_SAMPLE_SIZE]
    for decimal_count in range(MAX_DECIMAL_COUNT + 1):
        if all(
            (np.abs(values - values.round(decimal_count)) <= 1e-14 * np.abs(values)).all()
            for values in (sample, known)
        ):
            return float(10.0**-decimal_count)
    return 0.0


def compute_rounding_tolerance(readings: np.ndarray | None, scale: Scale) -> float:
    """Return the largest residual that the rounding of `readings`, with this `scale`, explains.

    Two rounded readings differ from their true difference by less than one unit of the last
    decimal, so a residual of a whole unit is a different change. Without `readings`, only the
    error of floating-point arithmetic counts.
    """
    magnitude = max(abs(scale.lowest), abs(scale.highest))
    arithmetic_error = min(RELATIVE_PRECISION * magnitude, MAX_GRAIN_SHARE * scale.grain)
    if readings is None:
        return arithmetic_error
    return max(0.9 * infer_resolution(readings), arithmetic_error)


def label_effects(
    sensor: Sensor, get_readings: ReadingLookup, is_logged: bool = True
) -> np.ndarray:
    """Return the value of each effect item of `sensor` after each step (effects x steps).

    An effect is On if it predicts the next reading within rounding or `SPREAD_COUNT` spreads. All
    are Unknown in a step that lacks a reading which an effect needs, or that no effect explains.
    Readings count as rounded to their last decimal only if `is_logged`.
    """
    readings = get_readings(sensor.name)
    assert sensor.scale
    tolerance = compute_rounding_tolerance(readings if is_logged else None, sensor.scale)
    labels = np.empty((len(sensor.effects), readings.shape[1]), np.int8)
    is_missing = np.zeros(readings.shape[1], bool)
    for index, effect in enumerate(sensor.effects):
        errors = np.abs(apply_effect(effect, sensor.name, get_readings) - readings[1])
        labels[index] = errors <= max(tolerance, SPREAD_COUNT * effect.spread)
        is_missing |= np.isnan(errors)
    labels[:, is_missing | ~labels.any(axis=0)] = UNKNOWN
    return labels


def find_effect_items(sensors: Sequence[Sensor]) -> np.ndarray:
    """Return a mask of the items of `sensors` that stand for effects on numbers."""
    is_number = [sensor.kind == "number" for sensor in sensors]
    item_counts = [1 if sensor.kind == "binary" else len(sensor.values) for sensor in sensors]
    return np.repeat(np.array(is_number, bool), item_counts)
