"""The listed schemas, each with all that is known of it."""

from collections import defaultdict
from typing import Any

import numpy as np

from clasm.core.schema import RELIABLE
from clasm.run.examples import Examples
from clasm.run.record import Record
from clasm.views.contents.maps import Atlas
from clasm.views.contents.steps import Glossary
from clasm.views.lexicon import Lexicon, encoded

# A page should stay small enough to send. Past this much lexicon, it says what it left out.
ROOM_FOR_SCHEMAS = 3_000_000
ROOM_FOR_MORE = 500_000  # instances and origins


def schemas_part(
    model: Record, examples: Examples, lexicon: Lexicon, glossary: Glossary, atlas: Atlas
) -> dict[str, Any]:
    ids = {id(schema): place for place, schema in enumerate(model.schemas)}
    instances, overrides = defaultdict(list), defaultdict(list)
    for instance in (schema for schema in examples.ground if schema.general):
        instances[id(instance.listed)].append(instance)
    for winner, loser in examples.overrides:
        overrides[id(winner)].append(ids[id(loser)])
    shown = []
    for schema in examples.ranked:
        if lexicon.size < ROOM_FOR_SCHEMAS:
            shown.append((schema, lexicon.schema(schema)))
    listed, room = [], lexicon.size + ROOM_FOR_MORE
    for schema, number in shown:
        key, roomy = id(schema), lexicon.size < room
        known = {
            "frame": schema.frame,
            "overrides": overrides.get(key),
            "instances": roomy and lexicon.cited(instances.get(key, ())),
            "origins": roomy and lexicon.cited(schema.origins),
            "nodes": list(map(atlas.nodes, schema.origins or [schema])),
            "abridged": not roomy and bool(schema.origins or key in instances),
        }
        entry: dict[str, Any] = {"id": ids[key], "schema": number} | {
            k: v for k, v in known.items() if v
        }
        if key in examples.cases:
            entry["cases"] = [
                (glossary.step(case.step), case.held, lexicon.schema(case.schema))
                for case in examples.cases[key]
            ]
        listed.append(entry)
    conditions, pairs = examples.apart
    apart = {
        "literals": list(map(lexicon.literal, conditions)),
        "bits": encoded(np.packbits(pairs, bitorder="little")),
    }
    return {"listed": listed, "apart": apart, "searched": examples.searched, "reliable": RELIABLE}
