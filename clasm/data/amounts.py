"""Actions that are numbers, and numbers that go beyond their log."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import product

import numpy as np

from clasm.base.errors import ClasmError, some
from clasm.data.sensors import FEW_CODES, Column, Sensor

SLACK = 0.02  # of a number's span: another walk always strays about this far
DIGITS = 11  # of the 15 that a float has
SETTINGS, MOST_SETTINGS = 9, 16  # each multiplies the branches of a search
NAMED_AMOUNTS = 2  # the ranges of more would make hundreds of actions
_SAYS_BEYOND = ContextVar("says_beyond", default=True)


def is_measured(numbers: np.ndarray) -> bool:
    """Whether an action's distinct values are too many, and too fine, to be codes."""
    return len(numbers) > FEW_CODES and bool((numbers % 1).any())


def amounts_of(table: np.ndarray) -> list[Column]:
    """From steps x numbers."""
    names = [f"action_{at}" for at in range(table.shape[1])] if table.shape[1] > 1 else ["action"]
    return list(map(Column.of_numbers, names, table.T, strict=True))


def as_cells(table: np.ndarray) -> Column:
    """Steps x numbers as a log's column of actions."""
    if table.shape[1] == 1:
        return Column.of_numbers("action", table[:, 0])
    return Column("action", np.array(list(map(str, table.tolist())), object), np.arange(len(table)))


def settings(bounds: Sequence[tuple[float, float]]) -> np.ndarray:
    """The amounts that plans and agents choose among: rows of them, evenly spread."""
    count = max(2, int(SETTINGS ** (1 / max(1, len(bounds)))))
    if count ** len(bounds) > MOST_SETTINGS:  # then one amount at a time leaves its middle
        low, high = np.array(bounds, float).T
        half = np.diag(high - low) / 2
        return ((low + high) / 2 + np.vstack([-half, 0 * half[:1], half])).round(6)
    return np.array(
        list(product(*(np.linspace(*own, count, dtype=float) for own in bounds)))
    ).round(6)


def in_ranges(amounts: Sequence[Column]) -> Column:
    """Names for the actions, for learners that need them."""
    texts = []
    for column in amounts:
        if (column.codes < 0).any():
            raise ClasmError(f"Step {np.argmax(column.codes < 0)} has no {column.name}.")
        ranges = Sensor.infer(column, numeric=True)
        texts.append(np.array(ranges.values, object)[ranges.label_codes(column)[column.codes]])
    joined = np.array([",".join(row) for row in zip(*texts[:NAMED_AMOUNTS], strict=True)])
    labels, codes = np.unique(joined, return_inverse=True)
    return Column("action", labels.astype(object), codes)


def warn_if_beyond(sensors: Iterable[Sensor], values: np.ndarray) -> None:
    """Say which numbers, in some rows of them, lie well outside what the log showed."""
    beyond = []
    for sensor, own in zip(sensors, values.T, strict=True):
        low, high = sensor.scale[:2] if sensor.scale else (-np.inf, np.inf)
        own, slack = own[np.isfinite(own)], SLACK * (high - low)
        if sensor.role != "reward" and ((own < low - slack) | (own > high + slack)).any():
            beyond.append(f"{sensor.name} (from {low:.4g} to {high:.4g})")
    if beyond and _SAYS_BEYOND.get():
        logging.getLogger("clasm").warning(
            "This goes beyond what the log covered: %s.", some(beyond)
        )


@contextmanager
def beyond_unsaid() -> Iterator[None]:
    """For steps that the user did not choose."""
    token = _SAYS_BEYOND.set(False)
    try:
        yield
    finally:
        _SAYS_BEYOND.reset(token)


def as_read(values: np.ndarray, sensor: Sensor) -> np.ndarray:
    """Whole if the sensor is, and otherwise without the last digits' errors of arithmetic."""
    if sensor.scale and sensor.scale.whole and np.allclose(values, values.round()):
        return values.round().astype(np.int64)
    size = np.abs(values[np.isfinite(values)]).max(initial=0) or 1.0
    return values.round(DIGITS - int(np.log10(size)))
