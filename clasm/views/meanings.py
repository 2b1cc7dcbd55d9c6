"""A group of graded items as a state machine, and each of its items in a sentence."""

from collections.abc import Sequence
from typing import NamedTuple

from clasm.core.schema import RELIABLE
from clasm.core.synthetic import GradedItem, SyntheticItem
from clasm.core.terms import conjunction
from clasm.run.record import Record

LONGEST_ROUTE = 4  # steps; a longer way is told from the item before


class Move(NamedTuple):
    source: str
    deed: str  # the action, and what must be sensed
    outcome: str
    target: str


def moves(group: Sequence[GradedItem]) -> list[Move]:
    """The likeliest for each item and deed, the most frequent first."""
    found: dict[tuple[str, str], Move] = {}
    for schema in sorted((s for item in group for s in item.setters), key=lambda s: -s.successes):
        (*sensed, source), (*outcome, target) = schema.context, schema.result
        deed = schema.action + f" when {conjunction(sensed)}" * bool(sensed)
        move = Move(source.item, deed, conjunction(outcome), target.item)
        found.setdefault((source.item, deed), move)
    return list(found.values())


def opening(model: Record, group: Sequence[GradedItem]) -> tuple[str, float]:
    """The item that an episode starts in, if it starts as training did, and how surely."""
    first = dict(zip(model.vocabulary.items, model.training.first_state, strict=False))
    chances = {
        item.name: next(
            p for sensed, p in item.priors if all(first.get(i) == on for i, on in sensed)
        )
        for item in group
    }
    return max(chances.items(), key=lambda pair: pair[1])


def meanings(model: Record, group: Sequence[GradedItem]) -> dict[str, str]:
    """How one gets to each item, and what it makes different."""
    (first, sure), known = opening(model, group), moves(group)
    routes: dict[str, list[str]] = {first: []} if sure >= RELIABLE else {}
    for _ in range(LONGEST_ROUTE):
        for move in [move for move in known if move.source in routes]:
            routes.setdefault(move.target, [*routes[move.source], move.deed])
    said = {}
    for item in group:
        arrivals = (m for m in known if m.target == item.name != m.source)
        way = next((f"after {m.deed} from {m.source}" for m in arrivals), "by chance")
        if (route := routes.get(item.name)) is not None:
            way = f"after {' then '.join(route)}" if route else "at the start"
        said[item.name] = f"{way}; {_test(item)}"
    return said


def every_meaning(model: Record) -> dict[str, str]:
    """A sentence for each synthetic item."""
    said = {item.name: _test(item) for item in model.synthetic_items}
    for group in model.vocabulary.graded.values():
        said |= meanings(model, group)
    return said


def _test(item: SyntheticItem) -> str:
    host = item.host
    when = f" when {conjunction(host.context)}" * bool(host.context)
    return f"here {host.action}{when} gives {conjunction(host.result)}"
