"""The synthetic items that schemas use: groups as state machines, and the others one by one."""

from collections.abc import Sequence
from typing import Any

from clasm.core.synthetic import GradedItem, SyntheticItem
from clasm.core.terms import Condition
from clasm.run.examples import Timeline
from clasm.run.record import Record
from clasm.views.contents.steps import Glossary
from clasm.views.delays import delays
from clasm.views.lexicon import Lexicon
from clasm.views.meanings import meanings, moves, opening
from clasm.views.text import causes


def hidden_part(
    model: Record, timeline: Timeline, lexicon: Lexicon, glossary: Glossary
) -> dict[str, Any]:
    vocabulary = model.vocabulary
    used = {item.name for item in vocabulary.enough_for(model.schemas).synthetic_items}
    crisp = [
        _item(model, item, lexicon) | causes(item.evidence, str)
        for item in vocabulary.crisp
        if item.name in used
    ]
    groups = (group for group in vocabulary.graded.values() if group[0].name in used)
    return {
        "groups": [_group(model, group, lexicon) for group in groups],
        "items": sorted(crisp, key=lambda item: -(item["removes"] or 0)),
        "timeline": timeline._asdict() | {"steps": list(map(glossary.step, timeline.steps))},
    }


def _item(model: Record, item: SyntheticItem, lexicon: Lexicon) -> dict[str, Any]:
    removes = model.insight.removes.get(item.name) if model.insight else None
    return {"name": item.name, "host": lexicon.schema(item.host), "removes": removes}


def _group(model: Record, group: Sequence[GradedItem], lexicon: Lexicon) -> dict[str, Any]:
    vocabulary, means = model.vocabulary, meanings(model, group)
    setters = sorted((s for item in group for s in item.setters), key=lambda s: -s.successes)
    predicted = (Condition(vocabulary.items[item], True) for item in vocabulary.predicted_by(group))
    listed = {schema: schema for schema in model.schemas if vocabulary.is_upkeep(schema)}
    return {
        "items": [_item(model, item, lexicon) | {"means": means[item.name]} for item in group],
        "predicts": list(dict.fromkeys(condition.term.name for condition in predicted)),
        "opening": opening(model, group),
        "moves": [move._asdict() for move in moves(group)],
        "setters": [
            (s.context[-1].item, s.result[-1].item, lexicon.schema(listed.get(s, s)))
            for s in setters
        ],
        "delays": list(delays(group)),
    }
