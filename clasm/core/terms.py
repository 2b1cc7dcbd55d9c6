"""What conditions and effects are made of."""

from collections.abc import Iterable
from typing import NamedTuple

OPPOSITES = {"<": ">=", "<=": ">"}


class Variable(NamedTuple):
    """It stands for an object, or for `sign * index + offset` along one axis of a place."""

    name: str
    offset: int = 0
    sign: int = 1

    def __str__(self) -> str:
        if self.sign < 0:
            return f"{self.offset}-?{self.name}"
        return f"?{self.name}{self.offset:+d}" if self.offset else f"?{self.name}"


Argument = Variable | int | str


class Term(NamedTuple):
    """A sensor, a synthetic item or an action; or with arguments, a member of a family."""

    name: str
    arguments: tuple[Argument, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}({','.join(map(str, self.arguments))})" if self.arguments else self.name


class Phrase(str):
    """Text that keeps its parts: `lamp`, `door=open`, `on(?x,?y)`, or a copy `a(?x):=a(?x+1)`."""

    term: Term
    value: str | Term | None
    relation: str  # "=", ":=" for a copy, "<" for a threshold, and " " before a number's effect
    spread: float = 0.0  # of that effect

    @classmethod
    def of(cls, term: Term, value: str | Term | None = None, relation: str = "=") -> Phrase:
        relation = ":=" if isinstance(value, Term) else relation
        phrase = cls(term if value is None else f"{term}{relation}{value}")
        phrase.term, phrase.value, phrase.relation = term, value, relation
        return phrase


def has_variables(text: str) -> bool:
    """A ground phrase goes by its sensor's or action's own name, so it has no arguments."""
    return isinstance(text, Phrase) and bool(text.term.arguments)


class Condition(NamedTuple):
    """An item being On or Off: `term = value` or `!=`, and in a result `term := value`."""

    item: str
    on: bool

    @property
    def term(self) -> Term:
        return self.item.term if isinstance(self.item, Phrase) else Term(self.item)

    @property
    def value(self) -> str | Term | None:
        """None if the term is binary."""
        return self.item.value if isinstance(self.item, Phrase) else None

    @property
    def relation(self) -> str:
        return self.item.relation if isinstance(self.item, Phrase) else "="

    def __str__(self) -> str:
        if not self.on and self.relation in OPPOSITES:
            return f"{self.term}{OPPOSITES[self.relation]}{self.value}"
        return str(self.item) if self.on else f"~{self.item}"

    def opposite(self) -> Condition:
        return Condition(self.item, not self.on)


Conditions = tuple[Condition, ...]


def conjunction(conditions: Iterable[Condition]) -> str:
    return " & ".join(map(str, conditions))
