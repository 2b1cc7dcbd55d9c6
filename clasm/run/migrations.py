"""Bringing what earlier releases saved up to today's format, one format at a time."""

from typing import Any

Saved = dict[str, Any]  # model.json, with the settings and training from run.json


def _from_format_1(saved: Saved) -> Saved:
    """There, settings held facts of training too, and flags chose a synthetic item's kind."""
    settings, schemas, items = saved["settings"], list(saved["schemas"]), []
    facts = "steps first_state seconds peak_megabytes counter_updates digest source explore columns"

    def cited(schema: int | Saved) -> int:
        if isinstance(schema, int):
            return schema
        schemas.append(schema)
        return len(schemas) - 1

    for item in saved["synthetic_items"]:
        item |= {"host": cited(item["host"]), "setters": list(map(cited, item["setters"]))}
        if item["group"] is not None:
            kind, own = "graded", "group setters priors"
        elif not item["remembers"]:
            kind, own = "predicted", "setters"
        elif item["duration"] is not None:
            kind, own = "consistent", "duration signs setters"
        else:
            kind, own = "trial", ""
        items.append({"kind": kind} | {f: item[f] for f in f"name host level {own}".split()})
    return saved | {
        "training": {fact: settings.pop(fact) for fact in facts.split() if fact in settings},
        "listed": list(range(len(saved["schemas"]))),
        "schemas": schemas,
        "synthetic_items": items,
        **{part: [] for part in ("ties", "families", "action_families", "phrases", "sensed")},
        "noise": {},
        "scopes": {},
        "signature": None,
    }


MIGRATIONS = (_from_format_1,)
FORMAT = len(MIGRATIONS) + 1


def migrated(saved: Saved, format: int) -> Saved:
    for migration in MIGRATIONS[format - 1 :]:
        saved = migration(saved)
    return saved
