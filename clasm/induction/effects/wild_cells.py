"""Readings that are faults of the log: a number leaves its course for one cell, and returns."""

from dataclasses import replace

import numpy as np

from clasm.induction.effects.constants import (
    MAX_OUTLIER_SHARE,
    MAX_UNSCREENED_COUNT,
    SEPARATION_RATIO,
)
from clasm.induction.effects.label_tree import LabelTreeBuilder
from clasm.induction.effects.table import NumericTable


def mask_wild_cells(table: NumericTable, starts: np.ndarray) -> NumericTable:
    """Return `table` with its wild cells missing. `starts` marks the first step of each episode."""
    wild_steps = {
        index: steps
        for index, role in enumerate(table.roles)
        if role == "sensor" and len(steps := _find_wild_steps(table, index, starts))
    }
    if not wild_steps:
        return table
    readings = table.readings.copy()
    for index, steps in wild_steps.items():
        readings[index][:, steps] = np.nan
    return replace(table, readings=readings)


def _find_wild_steps(table: NumericTable, index: int, starts: np.ndarray) -> np.ndarray:
    """Return the steps with a huge change of the number at `index`, if those are wild cells.

    They are if most are spikes, and if nothing before a step predicts one: a pulse has a cause.
    """
    changes = np.nan_to_num(table.readings[index, 1] - table.readings[index, 0])
    sizes = np.abs(changes)
    usual_size = max(np.quantile(sizes, 1 - MAX_OUTLIER_SHARE), table.tolerances[index])
    is_huge = SEPARATION_RATIO * sizes > usual_size
    returns = np.abs(changes[:-1] + changes[1:]) <= SEPARATION_RATIO * sizes[:-1] + usual_size
    is_spike = np.append(is_huge[:-1] & is_huge[1:] & returns & ~starts[1:], False)
    is_paired = is_spike | np.roll(is_spike, 1)
    if 2 * np.count_nonzero(is_paired) <= np.count_nonzero(is_huge):
        return np.zeros(0, np.int64)
    inputs = range(len(table.names)) if len(table.names) <= MAX_UNSCREENED_COUNT else [index]
    builder = LabelTreeBuilder(table, is_spike, inputs, np.arange(table.items.shape[1]))
    leaves = builder.build_regions(np.flatnonzero(is_spike | ~is_huge), {})
    if any(is_spike[leaf.rows].mean() > SEPARATION_RATIO for leaf in leaves):
        return np.zeros(0, np.int64)
    is_between = np.roll(is_huge, 1) & np.roll(is_huge, -1)  # from one wild cell to the next
    return np.flatnonzero(is_huge | is_between)
