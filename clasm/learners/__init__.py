"""Learners: each reads an Experience and produces a Model."""

from dataclasses import fields
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from clasm.base.errors import ClasmError

if TYPE_CHECKING:
    from clasm.learners.base import Learner

LEARNERS: dict[str, tuple[str, dict[str, Any]]] = {
    "clasm": ("clasm:CLASM", {}),
    "marginal": ("marginal:MarginalAttribution", {}),
    "focus": ("marginal:MarginalAttribution", {"focus": True}),
    "holmes-isbell": ("marginal:HolmesIsbell", {}),
    "neural": ("neural:NeuralSchemas", {}),
}


def setting_names(name: str) -> set[str]:
    """The settings of the learner that the command line knows by `name`, apart from its seed."""
    if name not in LEARNERS:
        raise ClasmError(f"No learner is named {name!r}. The learners are {', '.join(LEARNERS)}.")
    return {field.name for field in fields(_class(name))} - {"seed"}


def make_learner(name: str, seed: int = 0, **settings: Any) -> Learner:
    """A setting of None is left as it is."""
    given = {setting: value for setting, value in settings.items() if value is not None}
    if foreign := sorted(set(given) - setting_names(name)):
        raise ClasmError(f"The {name} learner has no setting {foreign[0]!r}.")
    return _class(name)(seed=seed, **LEARNERS[name][1] | given)


def _class(name: str) -> type[Learner]:
    return resolve_name(f"clasm.learners.{LEARNERS[name][0]}")
