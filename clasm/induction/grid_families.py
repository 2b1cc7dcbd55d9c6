"""The families over grid cells that names suggest or users declare."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from clasm.base.errors import ClasmError
from clasm.core.families import Family
from clasm.data.numbered import LEAST_MEMBERS
from clasm.data.sensors import Sensor

NUMBER = re.compile(r"((?<![^\[(,])-?\d+|\d+)")  # a sign counts only where it cannot be a dash


def find_grid_families(
    sensors: Mapping[str, Sensor], declared: Mapping[str, Any], forbidden: Collection[str]
) -> list[Family]:
    """Return the `declared` families, and those that the names of `sensors` suggest.

    A suggested family is left out if its name is in `forbidden`.
    """
    families = [_declare_family(name, members, sensors) for name, members in declared.items()]
    declared_names = {name for family in families for name, _ in family.declared}
    for family in propose_grid_families([name for name in sensors if name not in declared_names]):
        while any(family.name == other.name for other in families):
            family = replace(family, name=f"{family.name}_")
        if family.name not in forbidden:
            families.append(family)
    return [_assign_channels(family, sensors) for family in families]


def propose_grid_families(names: Sequence[str]) -> Iterator[Family]:
    """Yield the families of `names` that differ only in numbers: `cell[3,4]`, `r3c4`, `hp22`.

    Numbers that fill less than half of their bounding box are labels, and not coordinates.
    """
    numbers_by_parts = defaultdict(list)
    for name in names:
        tokens = NUMBER.split(name)
        numbers_by_parts[tuple(tokens[::2])].append(tokens[1::2])
    for parts, numbers in numbers_by_parts.items():
        if len(parts) == 1 or len(numbers) < LEAST_MEMBERS:
            continue
        name = "_".join(re.findall(r"[^\W_]+", " ".join(parts))) or "x"
        candidates = [Family(name, parts, True)]
        widths = {len(number) for member in numbers for number in member}
        if len(parts) == 2 and len(widths) == 1:  # coordinates may be joined: `hp22` or `c0304`
            width = widths.pop()
            for digit_count in range(1, width):
                if width % digit_count == 0:
                    separators = [""] * (width // digit_count - 1)
                    joined_parts = (parts[0], *separators, parts[1])
                    candidates.append(Family(name, joined_parts, True, rf"\d{{{digit_count}}}"))
        densities = [_compute_density(list(family.among(names))) for family in candidates]
        if max(densities) >= 0.5:
            yield candidates[int(np.argmax(densities))]


def _compute_density(coordinates: Sequence[tuple]) -> float:
    axes = zip(*coordinates, strict=True)
    return len(coordinates) / prod(max(axis) - min(axis) + 1 for axis in axes)


def _declare_family(name: str, members: Any, sensor_names: Collection[str]) -> Family:
    try:
        grid = np.array(members, str)
    except ValueError:
        raise ClasmError(f"The rows of the family {name!r} differ in length.") from None
    for member in map(str, grid.flat):
        if member not in sensor_names:
            raise ClasmError(f"The family {name!r} names {member!r}, which is no sensor.")
    if grid.size < LEAST_MEMBERS or len(set(grid.flat)) < grid.size:
        raise ClasmError(f"The family {name!r} needs at least {LEAST_MEMBERS} different members.")
    declared = tuple((str(member), index) for index, member in np.ndenumerate(grid))
    return Family(name, (), True, declared=declared)


def _assign_channels(family: Family, sensors: Mapping[str, Sensor]) -> Family:
    """Return `family` with all axes but the grid's one or two as its channels."""
    members: dict[Any, str] = family.among(sensors)
    axes = range(len(next(iter(members))))
    lengths = [len({index[axis] for index in members}) for axis in axes]

    def count_slice_values(axis: int) -> float:
        """Return the mean number of values in a slice across `axis`. A channel has few."""
        slices: dict[int, set[str]] = defaultdict(set)
        for index, name in members.items():
            slices[index[axis]].update(sensors[name].values)
        return float(np.mean([len(values) for values in slices.values()]))

    def rank_axes(pair: tuple[int, int]) -> tuple[bool, float, int]:
        first, second = pair
        value_count = round(count_slice_values(first) + count_slice_values(second), 1)
        return lengths[first] == lengths[second], value_count, lengths[first] + lengths[second]

    # A grid's two axes are adjacent, and more often equal in length than not.
    pairs = [(axis, axis + 1) for axis in axes[:-1] if min(lengths[axis : axis + 2]) > 1]
    spatial_axes = max(pairs, key=rank_axes) if pairs else (int(np.argmax(lengths)),)
    return replace(family, channels=tuple(axis for axis in axes if axis not in spatial_axes))
