"""Sensors whose names differ only in their numbers."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

LEAST_MEMBERS = 3  # of a family: with two, an offset only names the other one


def strangers(names: Iterable[str], shared: Collection[str]) -> list[str]:
    """The names that are not just more members of a family that every log has."""
    families = Counter(map(_pattern, shared))
    return [name for name in names if families[_pattern(name)] < LEAST_MEMBERS]


def _pattern(name: str) -> str:
    return re.sub(r"-?\d+", "0", name.lower())
