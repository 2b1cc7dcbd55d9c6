"""What a report shows of a model at work. None of it is saved with the model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clasm.core.schema import Schema
from clasm.core.terms import Condition

UNREAD = "?"  # the value of what is Unknown
Readings = list[tuple[str, str]]  # names and values, without the binary items that are Off


class Step(NamedTuple):
    """One that was taken."""

    number: int  # from 1
    action: str
    before: Readings
    after: Readings
    brought: Readings  # its reward and its end


class Case(NamedTuple):
    """A step in which a ground schema was activated."""

    schema: Schema
    step: Step
    held: bool


class Apart(NamedTuple):
    """Conditions that exclude each other, as far as the steps show."""

    conditions: list[Condition]
    pairs: np.ndarray  # conditions x conditions


class Turn(NamedTuple):
    """What the model says of one action in one state."""

    outcomes: list[tuple[int, float, Readings]]  # state, probability, and reward and end
    reasons: list[tuple[Condition, float, list[Schema], list[Schema]]]  # as `why` gives them


class WhatIf(NamedTuple):
    """A part of the graph of states."""

    starts: dict[int, int]  # for each state that is one, the number of its step
    actions: list[str]
    states: list[Readings]
    turns: dict[int, list[Turn]]  # one for each action, in the states that were worked out


class Timeline(NamedTuple):
    """Synthetic items before each of some steps."""

    values: dict[str, list[float]]  # 0 to 1, with 0.5 for Unknown
    truth: list[str]
    steps: list[Step]  # none, if only the values were kept
    starts: list[int]  # the places of those that begin an episode


@dataclass(frozen=True)
class Examples:
    ranked: list[Schema]  # the listed ones, in the order in which they get room
    ground: list[Schema]
    overrides: list[tuple[Schema, Schema]]  # listed schemas: the first overrides the second
    what_if: WhatIf
    timeline: Timeline
    apart: Apart
    searched: int  # the number of steps that the cases were sought in
    cases: dict[int, list[Case]]  # by the identity of each listed schema that they were sought for
