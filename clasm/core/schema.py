"""Schemas, and the composite actions made from their results."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from clasm.core.terms import Condition, Conditions, Phrase, conjunction

RELIABLE = 0.9
SIDE_EFFECT = 0.5  # of a goal's arrivals: what a composite action's result must come with
ANY_ACTION = "*"


@dataclass(frozen=True, slots=True)
class Schema:
    """`<context | action | result>`, with how often it was activated and how often it succeeded."""

    context: Conditions
    action: str
    result: Conditions
    successes: int = 0
    activations: int = 0
    level: int = 1
    nodes: tuple[int, ...] = ()  # of its action's map at its level, numbered row by row
    frame: str = ""  # what its variables range over, which names its map too; none if it has none
    origins: tuple[Schema, ...] = field(default=(), compare=False)  # harvested; the best first
    # The listed schema that this one is an instance of.
    general: Schema | None = field(default=None, compare=False)

    @property
    def reliability(self) -> float:
        return self.successes / self.activations if self.activations else 0.0

    @property
    def confidence(self) -> float:
        """A lower bound on reliability, by which schemas are ranked."""
        return lower_bound(self.successes, self.activations)

    @property
    def has_variables(self) -> bool:
        return bool(self.frame)

    @property
    def listed(self) -> Schema:
        """This schema as its model lists it."""
        return self.general or self

    @property
    def claim(self) -> tuple[Conditions, str, Conditions]:
        """What the schema says, without its evidence. Schemas with one claim are duplicates."""
        return self.context, self.action, self.result

    def __str__(self) -> str:
        return f"<{conjunction(self.context)} | {self.action} | {conjunction(self.result)}>"

    def __repr__(self) -> str:
        return f"{self} {self.successes}/{self.activations}"

    def to_json(self) -> dict[str, Any]:
        effects = (c.item for c in self.result if isinstance(c.item, Phrase) and c.relation == " ")
        spreads = {effect.term.name: effect.spread for effect in effects}
        return ({"spread": spreads} if spreads else {}) | {
            "context": dict(self.context),
            "action": self.action,
            "result": dict(self.result),
            "reliability": self.reliability,
            "activations": self.activations,
            "level": self.level,
        }


class Tie(NamedTuple):
    """Two uncertain schemas whose results come together, or else exclude each other."""

    first: Schema
    second: Schema
    together: bool


@dataclass(frozen=True, slots=True)
class CompositeAction:
    """The action of bringing a goal about."""

    name: str
    goal: Condition
    level: int  # the level that made it


def lower_bound(successes: float, trials: float, z: float = 1.96) -> float:
    """Wilson's lower confidence bound on a rate."""
    if not trials:
        return 0.0
    spread = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4)
    return (successes + z * z / 2 - spread) / (trials + z * z)
