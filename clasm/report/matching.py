"""Matching the schemas of different models by what they mean."""

from collections import defaultdict
from typing import Any, NamedTuple

from clasm.core.schema import RELIABLE, Schema
from clasm.core.terms import Condition
from clasm.core.trials import trials
from clasm.data.experience import Experience
from clasm.model.model import Model

MEANINGS = {
    "identical": "the other run makes it with the same context",
    "equivalent": "the other run words it differently, but for the same steps",
    "more general": "it covers all that one of the other run's covers, and more",
    "more specific": "it covers a part of what one of the other run's covers",
    "only": "the other run has nothing like it for this action and result",
}
KINDS = tuple(MEANINGS)


class Claim(NamedTuple):
    """What a schema says about one of its results."""

    schema: Schema
    result: Condition  # as its own run names it
    context: frozenset[Condition]
    steps: int  # a bit for each step in which it was activated and the result did not hold yet

    @property
    def reliable(self) -> bool:
        return self.schema.reliability >= RELIABLE


class Match(NamedTuple):
    kind: str
    schema: Schema
    result: Condition
    other: Schema | None

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "result": {self.result.item: self.result.on},
            "schema": self.schema.to_json(),
            "other": self.other and self.other.to_json(),
        }


Claims = dict[tuple[object, Condition], list[Claim]]  # by action and result


def claims(model: Model, experience: Experience) -> Claims:
    """A model's claims, in terms that any model of the same sensors shares."""
    vocabulary, model = model.vocabulary, model.ground()
    meanings: dict[str, str] = {}

    def meant(condition: Condition) -> Condition:
        return Condition(meanings.get(condition.item, condition.item), condition.on)

    def action_of(schema: Schema) -> object:
        goal = vocabulary.goals.get(schema.action)
        return meant(goal) if goal else schema.action

    # Synthetic items are numbered by each run in its own order, so they go by their hosts.
    for item in vocabulary.enough_for(model.schemas).synthetic_items:
        parts = (sorted(map(meant, side)) for side in (item.host.context, item.host.result))
        meanings[item.name] = f"[{hash((action_of(item.host), *map(tuple, parts)))}]"
    implied = {
        Condition(item, True): {Condition(other, False) for other in sensor.items if other != item}
        for sensor in vocabulary.sensors
        if sensor.kind != "binary"
        for item in sensor.items
    }
    found: Claims = defaultdict(list)
    for place, _, steps, _, activations in trials(model.schemas, vocabulary, experience):
        schema = model.schemas[place]
        context = frozenset(map(meant, schema.context) if meanings else schema.context)
        context = context.difference(*(implied[on] for on in implied.keys() & context))
        for result in schema.result:
            open_steps = activations & steps.before[vocabulary.literal[result.opposite()]]
            said = context - {meant(result).opposite()}
            claim = Claim(schema, result, said, int.from_bytes(open_steps.tobytes()))
            found[action_of(schema), meant(result)].append(claim)
    return found


def match(mine: Claims, theirs: Claims) -> list[Match]:
    """Each of my claims, with its closest relative among theirs."""
    matches = []
    for key, group in mine.items():
        for claim in group:
            ranked = ((_relation(claim, other), other.schema) for other in theirs.get(key, ()))
            rank, other = min(ranked, key=lambda pair: pair[0], default=(len(KINDS) - 1, None))
            kind = KINDS[rank]
            relative = None if kind == "only" else other
            matches.append(Match(kind, claim.schema, claim.result, relative))
    return matches


def stepping_stones(mine: Claims) -> int:
    """The unreliable schemas that a more specific and more reliable one improves on."""
    stones = {
        id(claim.schema)
        for group in mine.values()
        for claim in group
        if not claim.reliable
        and any(
            claim.context < other.context and claim.schema.reliability < other.schema.reliability
            for other in group
        )
    }
    return len(stones)


def _relation(claim: Claim, other: Claim) -> int:
    """An index into KINDS."""
    if claim.context == other.context:
        return 0
    if claim.steps and claim.steps == other.steps:
        return 1
    # Every reliable schema is more specific than some bare guess, which says nothing.
    if claim.reliable == other.reliable:
        shared = claim.steps & other.steps
        if claim.context < other.context or (shared and shared == other.steps):
            return 2
        if claim.context > other.context or (shared and shared == claim.steps):
            return 3
    return 4
