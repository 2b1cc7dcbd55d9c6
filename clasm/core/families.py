"""Families: sensors or actions that differ only in their place, or in their objects."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from clasm.core.terms import Argument

Members = dict[tuple[Argument, ...], str]  # each member's own name, by its arguments


@dataclass(frozen=True)
class Family:
    """Its members are named by a pattern, so that a world of another size can have others."""

    name: str
    parts: tuple[str, ...]  # the text around the arguments: ("cell[", ",", "]")
    places: bool  # whether its arguments are whole numbers, and not objects
    argument: str = r"-?\d+"  # a regular expression for one of them
    channels: tuple[int, ...] = ()  # the arguments that say what is sensed, and not where
    declared: tuple[tuple[str, tuple[int, ...]], ...] = ()  # members that no pattern names

    def arguments(self, name: str) -> tuple[Argument, ...] | None:
        """Those of the member with this name, if it is one."""
        if self.declared:
            return self._declared.get(name)
        found = self._pattern.fullmatch(name)
        return found and tuple(map(int if self.places else str, found.groups()))

    def member(self, arguments: Sequence[Argument]) -> str:
        return "".join(f"{part}{a}" for part, a in zip(self.parts, (*arguments, ""), strict=True))

    def among(self, names: Iterable[str]) -> Members:
        return {found: name for name in names if (found := self.arguments(name)) is not None}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(f"({self.argument})".join(map(re.escape, self.parts)))

    @cached_property
    def _declared(self) -> dict[str, tuple[int, ...]]:
        return dict(self.declared)
