"""Predictions as tables, with a row for each step of a log."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd

from clasm.core.transition import Transition
from clasm.data.columns import transposed
from clasm.data.experience import Experience
from clasm.data.sensors import Sensor
from clasm.model.estimates import estimates
from clasm.model.forecast import forecasts
from clasm.planning.simulation import readings

FORECASTS_AT_ONCE = 16


def predictions(transition: Transition, experience: Experience) -> Iterator[pd.DataFrame]:
    """One table, unless the log is long and its rows are in the order of its steps."""
    vocabulary, first = transition.vocabulary, 0
    parts = (transposed(part.chosen) for part in forecasts(transition, experience))
    in_parts = experience.is_long and experience.places is None
    for some in batched(parts, FORECASTS_AT_ONCE if in_parts else len(experience), strict=False):
        chosen = np.hstack(some)
        steps, first = experience[first : first + chosen.shape[1]], first + chosen.shape[1]
        numbers = estimates(transition, steps, chosen.T) if vocabulary.numbers else {}
        columns = {
            s.name: numbers[s.name] if s.name in numbers else _values(s, codes, steps)
            for s, codes in zip(vocabulary.sensors, chosen, strict=True)
            if s.is_predicted
        }
        yield in_log_order(columns, None, steps)


def _values(sensor: Sensor, codes: np.ndarray, steps: Experience) -> np.ndarray:
    """A sensor that stays at a value which the model never saw has the log's own reading."""
    known = codes if sensor.kind == "binary" else readings(sensor)[codes]
    if (codes >= 0).all():
        return known
    seen = (column := steps.raw[sensor.name]).codes[0]
    latest = np.maximum.accumulate(np.where(seen >= 0, np.arange(len(seen)), 0))
    return np.where(
        codes >= 0, known.astype(object), np.array(column.texts(), object)[seen[latest]]
    )


def in_log_order(cells: Any, names: Sequence[str] | None, experience: Experience) -> pd.DataFrame:
    table = pd.DataFrame(cells, columns=names, copy=False)
    if experience.places is None:
        return table
    return table.iloc[np.argsort(experience.places)].reset_index(drop=True)
