"""Conditions, actions and schemas as a page holds them: each once, and cited by its number."""

import base64
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from clasm.base.literals import literal_of
from clasm.core.schema import Schema, lower_bound
from clasm.core.terms import Condition, Conditions
from clasm.core.vocabulary import Vocabulary
from clasm.views.sentences import action_words, condition_words

LONG = 16  # conditions: a longer conjunction is written in runs
CONSTANT = re.compile(r"([+-])= [\d.]+( (down|up) to \S+)*")


class Lexicon:
    """page/lexicon.js reads what this writes."""

    def __init__(self) -> None:
        self.items: list[dict[str, Any]] = []
        self.actions: list[dict[str, Any]] = []
        self.schemas: list[list] = []
        self.size = 0  # the numbers in all contexts and results
        self._literals, self._actions = dict[Condition, int](), dict[str, int]()
        self._schemas: dict[int, tuple[int, Schema]] = {}  # holding it keeps its identity its own

    def learn(self, vocabulary: Vocabulary, schemas: Iterable[Schema]) -> None:
        """Take in a run's items in their order, which keeps runs long, and its actions."""
        schemas = list(schemas)
        used = vocabulary.enough_for(schemas)
        for item, first in zip(used.items, vocabulary.categories.tolist(), strict=False):
            self._add(item, vocabulary.items[first] if first >= 0 else None)
        for name in dict.fromkeys([*vocabulary.primitive_actions, *(s.action for s in schemas)]):
            self.actions[self.action(name)] |= {
                "words": action_words(name, vocabulary),
                "composite": name in vocabulary.goals,
            }

    def literal(self, condition: Condition) -> int:
        if condition not in self._literals:
            self._add(condition.item, None)
        return self._literals[condition]

    def action(self, name: str) -> int:
        if name not in self._actions:
            self._actions[name] = len(self.actions)
            self.actions.append({"name": name, "words": name})
        return self._actions[name]

    def schema(self, schema: Schema) -> int:
        if id(schema) not in self._schemas:
            self._schemas[id(schema)] = len(self.schemas), schema
            context, result = self._side(schema.context), self._side(schema.result)
            won, tried = schema.successes, schema.activations
            interval = round(schema.confidence, 3), round(1 - lower_bound(tried - won, tried), 3)
            claim = context, self.action(schema.action), result
            self.schemas.append([*claim, won, tried, *interval, schema.level])
            self.size += len(context) + len(result)
        return self._schemas[id(schema)][0]

    def cited(self, schemas: Iterable[Schema]) -> list[int]:
        return list(map(self.schema, schemas))

    def to_json(self) -> dict[str, Any]:
        return {"items": self.items, "actions": self.actions, "schemas": self.schemas}

    def _add(self, item: str, category: str | None) -> None:
        off, on = both = Condition(item, False), Condition(item, True)
        if on not in self._literals:
            self._literals |= {c: literal_of(len(self.items), c.on) for c in both}
            self.items.append(
                {
                    "text": [str(off), str(on)],
                    "words": list(map(condition_words, both)),
                    "sensor": on.term.name,
                    "kind": _kind(on),
                    "category": category,
                }
            )

    def _side(self, conditions: Conditions) -> list[int]:
        """A number -n stands for the n items after the last one named, with its value."""
        try:
            literals = list(map(self._literals.__getitem__, conditions))
        except KeyError:
            literals = list(map(self.literal, conditions))
        if len(literals) <= LONG:
            return literals
        own = np.array(literals)
        firsts = np.flatnonzero(np.diff(own, prepend=own[0]) != literal_of(1, 0))
        runs = np.stack([own[firsts], 1 - np.diff(firsts, append=len(own))], axis=1)
        return runs[(runs != 0) | [True, False]].tolist()


def _kind(condition: Condition) -> str | None:
    """What an item says of a number. An effect "moves" it, unless it is plain which way."""
    if condition.relation != " ":
        return "threshold" if condition.relation == "<" else None
    plain = CONSTANT.fullmatch(str(condition.value))
    return {"+": "rises", "-": "falls"}[plain[1]] if plain else "moves"


def encoded(raw: np.ndarray | bytes) -> str:
    return base64.b64encode(raw if isinstance(raw, bytes) else raw.tobytes()).decode()
