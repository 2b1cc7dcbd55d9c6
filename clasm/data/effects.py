"""What a step does to a number."""

from collections.abc import Mapping
from typing import NamedTuple

from clasm.data.spelling import spell

Summand = tuple[float, tuple[str, ...]]  # a coefficient, and the numbers that it multiplies
# A number's main input, and for each piece its title and four series: that input and the change
# on some steps, and then both along the piece's curve.
Sample = tuple[str, tuple[tuple[str, tuple[tuple[float, ...], ...]], ...]]


class Effect(NamedTuple):
    """Add a sum of products to a number, or set the number to it; then keep within bounds."""

    summands: tuple[Summand, ...] = ()
    sets: bool = False
    low: float | None = None
    high: float | None = None
    spread: float = 0.0  # the standard deviation of what it leaves unsaid

    def renamed(self, names: Mapping[str, str]) -> Effect:
        """With other numbers as its factors."""
        summands = ((size, tuple(names.get(f, f) for f in own)) for size, own in self.summands)
        return self._replace(summands=tuple(summands))

    def __str__(self) -> str:
        """Without the number's name: `+= 2.5 - 0.03 level`. It says every digit that is used."""
        takes = len(self.summands) == 1 and self.summands[0][0] < 0 and not self.sets
        text = ""
        for coefficient, factors in self.summands:
            size = [spell(abs(coefficient))] * (abs(coefficient) != 1 or not factors)
            sign = (
                ("-" if coefficient < 0 else "+") if text else "-" * (coefficient < 0 and not takes)
            )
            text += f"{f' {sign} ' if text else sign}{' '.join([*size, '*'.join(factors)]).strip()}"
        for words, bound in (("down to", self.low), ("up to", self.high)):
            text += "" if bound is None else f" {words} {spell(bound)}"
        return f"{':=' if self.sets else '-=' if takes else '+='} {text if self.summands else 0}"


class Comparison(NamedTuple):
    """`number < edge`, or for a whole one `number = edge`."""

    number: str
    relation: str
    edge: float

    @property
    def spelled_edge(self) -> str:
        return spell(self.edge)

    def __str__(self) -> str:
        return f"{self.number}{self.relation}{self.spelled_edge}"


class Scale(NamedTuple):
    """What the log showed of a number."""

    lowest: float
    highest: float
    grain: float  # smaller differences hardly matter: half of a usual change
    whole: bool
