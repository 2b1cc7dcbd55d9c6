"""How a run was made, and how well it did."""

from dataclasses import asdict
from typing import Any

from clasm.base import VERSION
from clasm.data.sensors import Sensor
from clasm.run.record import Record
from clasm.views.columns import MEANINGS, action_meaning
from clasm.views.pages import source_name
from clasm.views.text import level_rows, noise_note


def run_part(model: Record) -> dict[str, Any]:
    training, (header, rows) = model.training, level_rows(model)
    facts = {
        "source": training.source and source_name(training.source),
        "steps": f"{training.steps:,}" if training.steps else None,
        "explore": training.explore,
        "seconds to learn": training.seconds and f"{training.seconds:.3g}",
        "page written by": f"clasm {VERSION}",
    }
    return {
        "learner": model.settings.get("learner", "unknown"),
        "steps": training.steps,
        "schemas": len(model.schemas),
        "maps": len(model.maps),
        "facts": [(name, value) for name, value in facts.items() if value],
        "settings": [(name, _setting(value)) for name, value in model.settings.items()],
        "levels": {"header": header, "rows": rows},
        "added": [sum(s.level == at for s in model.schemas) for at in range(1, model.levels + 1)],
        "scores": [asdict(score) for score in model.held_back],
        "noise": noise_note(model),
        "columns": _columns(model),
    }


def _setting(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_setting(own)}" for name, own in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "none"
    return "not set" if value is None else str(value)


def _columns(model: Record) -> list[tuple[str, str, str]]:
    """Each one's name, how it was read, and its values or its meaning."""
    vocabulary, reading = model.vocabulary, model.training.columns.get("like", {})
    sensors = (vocabulary.named.get(s.name, s) for s in vocabulary.logged)
    rows = {s.name: (f"{s.role}, {s.type}", _values(s)) for s in sensors if not s.compares}
    actions = ", ".join(vocabulary.primitive_actions)
    others = {} if reading else {"action": ("action", actions)}
    for name, how in reading.get("columns", {}).items():
        if (role := how.partition(":")[0]) in MEANINGS:
            others[name] = how, MEANINGS[role]
        elif role == "action":
            others[name] = action_meaning(reading["alignment"]), actions
    return [(name, *row) for some in (others, rows) for name, row in some.items()]


def _values(sensor: Sensor) -> str:
    if sensor.scale:
        return f"{sensor.scale.lowest:.6g} to {sensor.scale.highest:.6g}"
    return ", ".join(sensor.values)
