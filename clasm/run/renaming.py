"""Giving synthetic items the names that a user chose."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from clasm.base.errors import ClasmError, some
from clasm.core.vocabulary import Vocabulary
from clasm.data.sensors import Sensor


def new_names(vocabulary: Vocabulary, asked: Mapping[str, str]) -> dict[str, str]:
    """For the items, and the actions named after them. Brackets keep them apart from sensors."""
    own = [item.name for item in vocabulary.synthetic_items]
    names = {_bracketed(old): _bracketed(new) for old, new in asked.items()}
    taken = {*vocabulary.items, *vocabulary.actions, *vocabulary.named} - set(names)
    for old, new in names.items():
        if old not in own:
            raise ClasmError(
                f"No synthetic item is named {old}. This run has {some(own) or 'none'}."
            )
        if new in taken:
            raise ClasmError(f"The name {new} is taken.")
        if new == "[]" or set(new[1:-1]) & set("=<>,&|[]"):
            raise ClasmError(f"A name needs some text, and none of =<>,&|[]. It cannot be {new}.")
        taken.add(new)
    goals = ((action, goal.item) for action, goal in vocabulary.goals.items())
    return names | {a: a.replace(item, names[item]) for a, item in goals if item in names}


def with_names[Whole](whole: Whole, names: Mapping[str, str]) -> Whole:
    """A copy of any structure, with each of these names changed wherever it stands."""

    def changed(part: Any) -> Any:
        if isinstance(part, str):
            return names.get(part, part)
        if isinstance(part, dict):
            return {changed(key): changed(value) for key, value in part.items()}
        if isinstance(part, tuple | list):
            return getattr(part, "_make", type(part))(map(changed, part))
        if is_dataclass(part) and not isinstance(part, type | Sensor):
            return replace(part, **{f.name: changed(getattr(part, f.name)) for f in fields(part)})
        return part

    renamed: Whole = changed(whole)
    return renamed


def _bracketed(name: str) -> str:
    return f"[{name.strip().removeprefix('[').removesuffix(']')}]"
