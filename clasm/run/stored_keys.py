"""The keys under which each class is stored in a run, and their order.

They are written out, so that renaming or reordering a field never changes the file format. A key
that earlier releases did not write has a default. JSON has no tuples, so reading restores them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from clasm.core.families import Family
from clasm.core.schema import CompositeAction, Schema
from clasm.core.synthetic import (
    ConsistentItem,
    GradedItem,
    PredictedItem,
    RecipeItem,
    SyntheticItem,
    TrialItem,
)
from clasm.core.terms import Argument, Condition, Conditions, Phrase, Term, Variable
from clasm.data.effects import Comparison, Effect, Scale
from clasm.data.facts import Signature
from clasm.data.sensors import Sensor
from clasm.run.maps import ActionMap, Stability
from clasm.run.record import Training
from clasm.run.scores import Insight, Outing, Score

Saved = dict[str, Any]


class Encoders(NamedTuple):
    """The functions that turn a schema into its index, and conditions into their literals."""

    schema: Callable[[Schema], int]
    conditions: Callable[[Conditions], list[int]]


class Decoders(NamedTuple):
    """The inverse functions of `Encoders`."""

    schema: Callable[[int], Schema]
    conditions: Callable[[list[int]], Conditions]


def convert_to_tuples(value: Any) -> Any:
    """Return `value` with each list in it, at any depth, replaced by a tuple."""
    return tuple(map(convert_to_tuples, value)) if isinstance(value, list) else value


def pack_sensor(sensor: Sensor) -> Saved:
    scale = sensor.scale
    comparison = sensor.compares
    return {
        "name": sensor.name,
        "kind": sensor.kind,
        "values": sensor.values,
        "edges": sensor.edges,
        "usual": sensor.usual,
        "declared": sensor.declared,
        "role": sensor.role,
        "effects": [pack_effect(effect) for effect in sensor.effects],
        "scale": scale and [scale.lowest, scale.highest, scale.grain, scale.whole],
        "compares": comparison and [comparison.number, comparison.relation, comparison.edge],
        "sample": sensor.sample,
    }


def unpack_sensor(saved: Saved) -> Sensor:
    return Sensor(
        name=saved["name"],
        kind=saved["kind"],
        values=tuple(saved["values"]),
        edges=tuple(saved["edges"]),
        usual=saved.get("usual", 0),
        declared=saved.get("declared", False),
        role=saved.get("role", "sensor"),
        effects=tuple(map(unpack_effect, saved.get("effects", ()))),
        scale=unpack_scale(saved["scale"]) if saved.get("scale") else None,
        compares=unpack_comparison(saved["compares"]) if saved.get("compares") else None,
        sample=convert_to_tuples(saved.get("sample")),
    )


def pack_effect(effect: Effect) -> list:
    return [effect.summands, effect.sets, effect.low, effect.high, effect.spread]


def unpack_effect(saved: list) -> Effect:
    summands, sets, low, high, spread = convert_to_tuples(saved)
    return Effect(summands=summands, sets=sets, low=low, high=high, spread=spread)


def unpack_scale(saved: list) -> Scale:
    lowest, highest, grain, whole = saved
    return Scale(lowest=lowest, highest=highest, grain=grain, whole=whole)


def unpack_comparison(saved: list) -> Comparison:
    number, relation, edge = saved
    return Comparison(number=number, relation=relation, edge=edge)


def pack_family(family: Family) -> Saved:
    return {
        "name": family.name,
        "parts": family.parts,
        "places": family.places,
        "argument": family.argument,
        "channels": family.channels,
        "declared": family.declared,
    }


def unpack_family(saved: Saved) -> Family:
    return Family(
        name=saved["name"],
        parts=tuple(saved["parts"]),
        places=saved["places"],
        argument=saved["argument"],
        channels=tuple(saved["channels"]),
        declared=convert_to_tuples(saved["declared"]),
    )


def pack_signature(signature: Signature) -> Saved:
    return {
        "name": signature.name,
        "requirements": signature.requirements,
        "types": signature.types,
        "constants": signature.constants,
        "predicates": signature.predicates,
        "functions": signature.functions,
        "actions": signature.actions,
    }


def unpack_signature(saved: Saved) -> Signature:
    return Signature(
        name=saved["name"],
        requirements=tuple(saved["requirements"]),
        types=convert_to_tuples(saved["types"]),
        constants=convert_to_tuples(saved["constants"]),
        predicates=convert_to_tuples(saved["predicates"]),
        functions=convert_to_tuples(saved["functions"]),
        actions=convert_to_tuples(saved["actions"]),
    )


def pack_phrase(phrase: Any) -> list:
    """Return the term and value of `phrase`. A numeric one adds its relation and spread."""
    value = _pack_term(phrase.value) if isinstance(phrase.value, Term) else phrase.value
    if phrase.relation in (" ", "<"):
        return [_pack_term(phrase.term), value, phrase.relation, phrase.spread]
    return [_pack_term(phrase.term), value]


def unpack_phrase(saved: list) -> Phrase:
    term = _unpack_term(saved[0])
    value = _unpack_term(saved[1]) if isinstance(saved[1], list) else saved[1]
    if len(saved) == 2:
        return Phrase.of(term, value)
    phrase = Phrase.of(term, value, saved[2])
    phrase.spread = saved[3]
    return phrase


def _pack_term(term: Term) -> list:
    return [term.name, [_pack_argument(argument) for argument in term.arguments]]


def _unpack_term(saved: list) -> Term:
    name, arguments = saved
    return Term(name=name, arguments=tuple(map(_unpack_argument, arguments)))


def _pack_argument(argument: Argument) -> list | int | str:
    if isinstance(argument, Variable):
        return [argument.name, argument.offset, argument.sign]
    return argument


def _unpack_argument(saved: list | int | str) -> Argument:
    if isinstance(saved, list):
        name, offset, sign = saved
        return Variable(name=name, offset=offset, sign=sign)
    return saved


def pack_composite_action(action: CompositeAction) -> Saved:
    return {"name": action.name, "goal": [action.goal.item, action.goal.on], "level": action.level}


def unpack_composite_action(saved: Saved) -> CompositeAction:
    item, on = saved["goal"]
    goal = Condition(item=item, on=on)
    return CompositeAction(name=saved["name"], goal=goal, level=saved["level"])


def pack_synthetic_item(item: SyntheticItem, encode: Encoders) -> Saved:
    saved = {"name": item.name, "host": encode.schema(item.host), "level": item.level}
    match item:
        case TrialItem():
            return saved | {"kind": "trial"}
        case ConsistentItem():
            return saved | {
                "duration": item.duration,
                "signs": list(map(encode.conditions, item.signs)),
                "setters": list(map(encode.schema, item.setters)),
                "kind": "consistent",
            }
        case PredictedItem():
            return saved | {"setters": list(map(encode.schema, item.setters)), "kind": "predicted"}
        case RecipeItem():
            setters = list(map(encode.schema, item.setters))
            return saved | {"setters": setters, "lasts": item.lasts, "kind": "recipe"}
        case GradedItem():
            return saved | {
                "group": item.group,
                "setters": list(map(encode.schema, item.setters)),
                "priors": [[encode.conditions(sensed), prior] for sensed, prior in item.priors],
                "kind": "graded",
            }
    raise TypeError(f"A synthetic item of type {type(item).__name__} has no stored keys.")


def unpack_synthetic_item(saved: Saved, decode: Decoders) -> SyntheticItem:
    name = saved["name"]
    host = decode.schema(saved["host"])
    level = saved["level"]
    if saved["kind"] == "trial":
        return TrialItem(name, host, level)
    setters = tuple(map(decode.schema, saved["setters"]))
    match saved["kind"]:
        case "consistent":
            signs = tuple(map(decode.conditions, saved["signs"]))
            duration = saved["duration"]
            return ConsistentItem(
                name, host, level, duration=duration, signs=signs, setters=setters
            )
        case "predicted":
            return PredictedItem(name, host, level, setters=setters)
        case "recipe":
            return RecipeItem(name, host, level, setters=setters, lasts=saved["lasts"])
        case "graded":
            priors = tuple((decode.conditions(sensed), prior) for sensed, prior in saved["priors"])
            group = saved["group"]
            return GradedItem(name, host, level, group=group, setters=setters, priors=priors)
    raise ValueError(f"unknown kind of synthetic item {saved['kind']!r}")


def pack_map(action_map: ActionMap) -> Saved:
    """Return all of `action_map` but its weights and hits, which are stored as arrays."""
    return {
        "level": action_map.level,
        "action": action_map.action,
        "harvested": action_map.harvested,
        "frame": action_map.frame,
        "items": action_map.items,
        "stable": action_map.stability.stable,
        "errors": action_map.stability.errors,
        "drifts": action_map.stability.drifts,
    }


def unpack_map(saved: Saved, weights: Any, hits: Any) -> ActionMap:
    stability = Stability(
        stable=saved["stable"], errors=tuple(saved["errors"]), drifts=tuple(saved["drifts"])
    )
    return ActionMap(
        level=saved["level"],
        action=saved["action"],
        weights=weights,
        hits=hits,
        stability=stability,
        harvested=saved.get("harvested"),
        frame=saved.get("frame", ""),
        items=tuple(saved.get("items", ())),
    )


def pack_training(training: Training) -> Saved:
    return {
        "steps": training.steps,
        "first_state": training.first_state,
        "seconds": training.seconds,
        "peak_megabytes": training.peak_megabytes,
        "counter_updates": training.counter_updates,
        "digest": training.digest,
        "source": training.source,
        "explore": training.explore,
        "columns": training.columns,
    }


def unpack_training(saved: Saved) -> Training:
    return Training(
        steps=saved.get("steps", 0),
        first_state=saved.get("first_state", []),
        seconds=saved.get("seconds"),
        peak_megabytes=saved.get("peak_megabytes"),
        counter_updates=saved.get("counter_updates"),
        digest=saved.get("digest"),
        source=saved.get("source"),
        explore=saved.get("explore"),
        columns=saved.get("columns", {}),
    )


def pack_score(score: Score) -> Saved:
    return {
        "steps": score.steps,
        "worst_sensors": score.worst_sensors,
        "wrong_items": score.wrong_items,
        "wrong_steps": score.wrong_steps,
        "log_loss": score.log_loss,
        "no_change_wrong_items": score.no_change_wrong_items,
        "no_change_wrong_steps": score.no_change_wrong_steps,
        "unscored_steps": score.unscored_steps,
        "numbers": score.numbers,
    }


def unpack_score(saved: Saved) -> Score:
    return Score(
        steps=saved["steps"],
        worst_sensors=saved["worst_sensors"],
        wrong_items=saved["wrong_items"],
        wrong_steps=saved["wrong_steps"],
        log_loss=saved["log_loss"],
        no_change_wrong_items=saved["no_change_wrong_items"],
        no_change_wrong_steps=saved["no_change_wrong_steps"],
        unscored_steps=saved.get("unscored_steps", 0),
        numbers=saved.get("numbers", {}),
    )


def pack_outing(outing: Outing) -> Saved:
    return {"steps": outing.steps, "composites": outing.composites, "reach": outing.reach}


def unpack_outing(saved: Saved) -> Outing:
    return Outing(steps=saved["steps"], composites=saved["composites"], reach=saved["reach"])


def pack_insight(insight: Insight) -> Saved:
    return {"removes": insight.removes, "values": insight.values, "truth": insight.truth}


def unpack_insight(saved: Saved) -> Insight:
    return Insight(removes=saved["removes"], values=saved["values"], truth=saved["truth"])
