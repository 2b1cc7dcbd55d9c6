"""A record as plain lists and dicts. Each schema is stored once, and referred to by its index."""

from dataclasses import replace

import numpy as np

from clasm.core.schema import ANY_ACTION, Schema, Tie
from clasm.core.synthetic import TrialItem
from clasm.core.terms import Condition, Conditions, has_variables
from clasm.core.vocabulary import Vocabulary
from clasm.run import stored_keys
from clasm.run.record import Record
from clasm.run.stored_keys import Decoders, Encoders, Saved

WALK = "walk_"  # the prefix of the names of the arrays that hold a live run's steps


def pack(record: Record) -> Saved:
    """Return the contents of model.json for `record`."""
    vocabulary = record.vocabulary
    literals = vocabulary.numbering(
        schema for listed in record.schemas for schema in (listed, *listed.origins)
    )
    indices: dict[tuple, int] = {}

    def encode_conditions(conditions: Conditions) -> list[int]:
        return [literals[condition] for condition in conditions]

    def encode_schema(schema: Schema) -> int:
        for origin in schema.origins:  # origins come first, so that one pass can read all schemas
            encode_schema(origin)
        return indices.setdefault((schema, schema.origins), len(indices))

    encode = Encoders(encode_schema, encode_conditions)
    phrases = [c.item for c in literals if c.on and has_variables(c.item)]
    saved = {
        "levels": record.levels,
        "sensors": list(map(stored_keys.pack_sensor, vocabulary.sensors)),
        "sensed": list(map(stored_keys.pack_sensor, vocabulary.sensed)),
        "actions": vocabulary.primitive_actions,
        "families": list(map(stored_keys.pack_family, vocabulary.families)),
        "action_families": list(map(stored_keys.pack_family, vocabulary.action_families)),
        "signature": vocabulary.signature and stored_keys.pack_signature(vocabulary.signature),
        "phrases": list(map(stored_keys.pack_phrase, phrases)),
        "listed": list(map(encode_schema, record.schemas)),
        "synthetic_items": [
            stored_keys.pack_synthetic_item(item, encode) for item in record.synthetic_items
        ],
        "composite_actions": list(map(stored_keys.pack_composite_action, record.composite_actions)),
        "ties": [
            [encode_schema(tie.first), encode_schema(tie.second), tie.together]
            for tie in record.ties
        ],
        "maps": list(map(stored_keys.pack_map, record.maps)),
        "scopes": {
            action: list(map(encode_conditions, alternatives))
            for action, alternatives in record.scopes.items()
        },
        "noise": record.noise,
        "earlier": [list(map(encode_schema, schemas)) for schemas in record.earlier],
        "outings": list(map(stored_keys.pack_outing, record.outings)),
        "held_back": list(map(stored_keys.pack_score, record.held_back)),
        "insight": record.insight and stored_keys.pack_insight(record.insight),
    }
    return saved | {"schemas": [_pack_schema(schema, encode) for schema, _ in indices]}


def unpack(saved: Saved, arrays: dict[str, np.ndarray]) -> Record:
    """Return the record that `saved` (from the JSON files) and `arrays` (from maps.npz) hold."""
    vocabulary = _unpack_vocabulary(saved)
    all_conditions = list(vocabulary.conditions)
    for phrase in map(stored_keys.unpack_phrase, saved["phrases"]):
        all_conditions += [Condition(phrase, False), Condition(phrase, True)]
    conditions = dict(enumerate(all_conditions))  # unlike a list, it rejects a negative literal

    def decode_conditions(literals: list[int]) -> Conditions:
        return tuple(conditions[literal] for literal in literals)

    schemas: list[Schema] = []
    decode = Decoders(schemas.__getitem__, decode_conditions)
    for saved_schema in saved["schemas"]:
        schemas.append(_unpack_schema(saved_schema, vocabulary, decode))
    items = [stored_keys.unpack_synthetic_item(item, decode) for item in saved["synthetic_items"]]
    return Record(
        vocabulary=replace(vocabulary, synthetic_items=tuple(items)),
        schemas=tuple(map(decode.schema, saved["listed"])),
        levels=int(saved["levels"]),
        maps=tuple(
            stored_keys.unpack_map(saved_map, arrays[f"weights{index}"], arrays[f"hits{index}"])
            for index, saved_map in enumerate(saved["maps"])
        ),
        settings=saved["settings"],
        training=stored_keys.unpack_training(saved["training"]),
        held_back=tuple(map(stored_keys.unpack_score, saved["held_back"])),
        insight=saved["insight"] and stored_keys.unpack_insight(saved["insight"]),
        ties=tuple(
            Tie(first=schemas[first], second=schemas[second], together=together)
            for first, second, together in saved["ties"]
        ),
        scopes={
            action: tuple(map(decode_conditions, alternatives))
            for action, alternatives in saved["scopes"].items()
        },
        noise=saved["noise"],
        earlier=tuple(tuple(map(decode.schema, level)) for level in saved.get("earlier", ())),
        outings=tuple(map(stored_keys.unpack_outing, saved.get("outings", ()))),
        walk={name.removeprefix(WALK): arrays[name] for name in arrays if name.startswith(WALK)},
    )


def _unpack_vocabulary(saved: Saved) -> Vocabulary:
    """Schemas and synthetic items refer to each other, so these items are placeholders."""
    placeholder = Schema((), "", ())
    return Vocabulary(
        sensors=tuple(map(stored_keys.unpack_sensor, saved["sensors"])),
        primitive_actions=tuple(saved["actions"]),
        synthetic_items=tuple(
            TrialItem(item["name"], placeholder, 0) for item in saved["synthetic_items"]
        ),
        composite_actions=tuple(
            map(stored_keys.unpack_composite_action, saved["composite_actions"])
        ),
        families=tuple(map(stored_keys.unpack_family, saved["families"])),
        action_families=tuple(map(stored_keys.unpack_family, saved["action_families"])),
        signature=saved["signature"] and stored_keys.unpack_signature(saved["signature"]),
        sensed=tuple(map(stored_keys.unpack_sensor, saved["sensed"])),
    )


def _pack_schema(schema: Schema, encode: Encoders) -> Saved:
    action = schema.action
    saved: Saved = {
        "context": encode.conditions(schema.context),
        "result": encode.conditions(schema.result),
        "action": stored_keys.pack_phrase(action) if has_variables(action) else action,
        "successes": schema.successes,
        "activations": schema.activations,
        "level": schema.level,
        "nodes": schema.nodes,
    }
    if schema.frame:
        saved["frame"] = schema.frame
    if schema.origins:
        saved["origins"] = list(map(encode.schema, schema.origins))
    return saved


def _unpack_schema(saved: Saved, vocabulary: Vocabulary, decode: Decoders) -> Schema:
    action = saved["action"]
    if isinstance(action, list):
        action = stored_keys.unpack_phrase(action)
    elif action not in vocabulary.action_index and action != ANY_ACTION:
        raise ValueError(f"unknown action {action!r}")
    schema = Schema(
        context=decode.conditions(saved["context"]),
        action=action,
        result=decode.conditions(saved["result"]),
        successes=saved["successes"],
        activations=saved["activations"],
        level=saved["level"],
        nodes=tuple(saved.get("nodes", ())),
        frame=saved.get("frame", ""),
        origins=tuple(map(decode.schema, saved.get("origins", ()))),
    )
    if not 0 <= schema.successes <= schema.activations:
        raise ValueError(f"impossible counts in {schema}")
    return schema
