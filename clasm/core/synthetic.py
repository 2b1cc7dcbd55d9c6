"""The kinds of synthetic item. Each means "my host would succeed now", and knows it its own way."""

from dataclasses import dataclass
from typing import NamedTuple

from clasm.core.schema import Schema
from clasm.core.terms import Conditions
from clasm.data.sensors import OFF, UNKNOWN


class Evidence(NamedTuple):
    """What gives an item that is On, Off or Unknown its value, the strongest first."""

    trials: bool = True  # whether a trial's outcome is taken to hold after the trial too
    signs: tuple[Conditions, ...] = ()  # it is On in any state where one of these holds
    setters: tuple[Schema, ...] = ()  # each gives it its result's value when activated
    duration: int | None = None  # steps until a value lapses; None for never
    rest: int = UNKNOWN  # its value as an episode starts, and once a value has lapsed


@dataclass(frozen=True)
class SyntheticItem:
    name: str
    host: Schema
    level: int  # the level that made it

    @property
    def evidence(self) -> Evidence:
        return Evidence()


@dataclass(frozen=True)
class TrialItem(SyntheticItem):
    """Chaput's: it holds the outcome of its host's last trial."""


@dataclass(frozen=True)
class ConsistentItem(SyntheticItem):
    """Drescher's: trials, signs and setters give it a value, which lasts for a while."""

    duration: int
    signs: tuple[Conditions, ...]
    setters: tuple[Schema, ...]

    @property
    def evidence(self) -> Evidence:
        return Evidence(True, self.signs, self.setters, self.duration)


@dataclass(frozen=True)
class PredictedItem(SyntheticItem):
    """Holmes & Isbell's: it has a value only just after a setter has predicted one."""

    setters: tuple[Schema, ...]

    @property
    def evidence(self) -> Evidence:
        return Evidence(False, (), self.setters, 0)


@dataclass(frozen=True)
class RecipeItem(SyntheticItem):
    """It is Off until a row of actions has been taken. Its setters say which."""

    setters: tuple[Schema, ...]
    lasts: bool  # until a setter turns it Off; otherwise, for one step

    @property
    def evidence(self) -> Evidence:
        return Evidence(False, (), self.setters, None if self.lasts else 0, OFF)


@dataclass(frozen=True)
class GradedItem(SyntheticItem):
    """One of a group of alternatives, each with a probability that its setters carry forward."""

    group: int  # the place of the group's first item among the synthetic ones
    setters: tuple[Schema, ...]
    priors: tuple[tuple[Conditions, float], ...]  # by what is sensed as an episode starts

    @property
    def evidence(self) -> Evidence:
        return Evidence(False, (), self.setters)
