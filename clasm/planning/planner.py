"""Plans: a reliable way from a state to a goal."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import prod
from threading import get_ident
from typing import Any

import numpy as np

from clasm.base.errors import ClasmError, NoPlan, some
from clasm.base.literals import item_of
from clasm.core.conditions import compiled_goal
from clasm.core.dice import State
from clasm.core.schema import Schema
from clasm.core.terms import Condition, Conditions, conjunction
from clasm.core.transition import Transition
from clasm.data.sensors import UNKNOWN
from clasm.planning.appraisal import Appraisal, appraise
from clasm.planning.hierarchy import Task, as_json, outline, with_setters
from clasm.planning.policy import HORIZON, Policy, best_policy
from clasm.planning.relaxation import Relaxation, narrow
from clasm.planning.search import (
    EXHAUSTED,
    HOPEFUL,
    SURE,
    WEIGHED,
    Index,
    Query,
    Room,
    move_names,
    search,
)

FIRST_BUDGET = 512  # most searches are small, and should not pay for a large table
GROWTH = 8  # of the budget between tries, so that the failed ones cost a seventh of the last
MOST_BYTES = 2**31
PROOF = 2**21  # states times their items: the breadth-first search that comes before a guided one
STAGE_BUDGET = 20_000  # states: a stage that needs more is divided again, so none need be large
UNGUIDED = Relaxation.of()


@dataclass(frozen=True)
class Plan:
    actions: list[str]  # where an action is some numbers, those: "0.5" or "0.5,-1"
    schemas: list[list[Schema]]  # for each step, those that the rest of the plan relies on
    probability: float  # that these actions reach the goal, allowing for thin evidence
    shortest: bool = True  # whether it is known that no plan as reliable has fewer steps
    steps: list[Task | str] = field(default_factory=list)  # the actions, under composite ones

    def __len__(self) -> int:
        return len(self.actions)

    def __bool__(self) -> bool:
        return True  # a plan of no steps is still a plan

    def to_json(self) -> dict[str, Any]:
        schemas = [[schema.to_json() for schema in step] for step in self.schemas]
        return {
            "actions": self.actions,
            "probability": self.probability,
            "shortest": self.shortest,
            "schemas": schemas,
            "steps": as_json(self.steps),
        }


def _joined(first: Plan, second: Plan) -> Plan:
    chance = first.probability * second.probability
    return Plan(first.actions + second.actions, first.schemas + second.schemas, chance, False)


def _allowance(schema: Schema) -> float:
    """For how little was seen: Jeffreys' estimate, as a share of the counted reliability."""
    expected = (schema.successes + 0.5) / (schema.activations + 1)
    return min(1.0, expected / schema.reliability) if schema.successes else 1.0


class Planner:
    def __init__(self, transition: Transition) -> None:
        self.transition, self.vocabulary = transition, transition.vocabulary
        self.index = Index.of(transition)
        self.moves = move_names(transition, self.index)
        self._rooms: dict[int, Room] = {}
        self._guides: dict[tuple[int, float], Relaxation] = {}

    def plan(
        self,
        start: State,
        goal: Conditions,
        reliability: float,
        budget: int,
        shortest: bool = False,
    ) -> Plan:
        """By sure steps if there are such; failing that, by following every turn of chance."""
        if not 0.5 <= reliability <= 1 or budget < 1:
            raise ClasmError("reliability must be from 0.5 to 1, and the budget at least 1.")
        found = (
            self.attempt(start, goal, reliability, budget, SURE, shortest=True)
            if shortest
            else self.in_stages(start, goal, reliability, budget)
        )
        if found is None:
            found = self.attempt(start, goal, reliability, budget, WEIGHED, shortest=True)
        if found is None:
            unsaid = [
                i.name
                for i in self.vocabulary.crisp
                if start.items[self.vocabulary.place(i.name)] == UNKNOWN
            ]
            hint = f" The start leaves these synthetic items Unknown: {some(unsaid)}."
            raise NoPlan(
                f"No plan: schemas of reliability {reliability:g} do not lead from this start to "
                f"{conjunction(goal)}.{hint if unsaid else ''} {self.policy(start, goal).verdict()}"
            )
        schemas = found.schemas
        if any(item.evidence.setters for item in self.vocabulary.crisp):
            states = self._course(start, found.actions)
            schemas = with_setters(self.transition, states, found.actions, schemas, goal)
        steps = outline(self.transition, found.actions, schemas, goal)
        return replace(found, schemas=[[s.listed for s in own] for own in schemas], steps=steps)

    def in_stages(
        self,
        start: State,
        goal: Conditions,
        reliability: float,
        budget: int,
        above: Conditions = (),
    ) -> Plan | None:
        """By sure steps. If one search does not get there, composite actions come first.

        They bring about what the goal's last step needs, and may call on others in their turn.
        `above` holds the goals of those that are under way.
        """
        try:
            return self.attempt(start, goal, reliability, budget, SURE)
        except NoPlan:
            whole, stage_budget = Plan([], [], 1.0, False), min(budget, STAGE_BUDGET)
            for need in self._needs(goal, reliability, above):
                if start.items[self.vocabulary.place(need.item)] != need.on:
                    part = self.in_stages(start, (need,), reliability, stage_budget, above + goal)
                    if part is None:
                        raise
                    whole, start = _joined(whole, part), self._course(start, part.actions)[-1]
            if not whole.actions or not (last := self.route(start, goal, reliability, budget)):
                raise
            return _joined(whole, last)

    def _needs(self, goal: Conditions, reliability: float, above: Conditions) -> list[Condition]:
        """The goals of composite actions in the context of the best schema for a goal."""
        makers = [
            schema
            for schema in self.transition.rules
            if schema.reliability >= reliability
            and {*goal} <= {*schema.result}
            and {*schema.context}.isdisjoint(above + goal)
        ]
        best = max(makers, key=lambda schema: schema.confidence, default=Schema((), "", ()))
        return [need for need in best.context if need in self.vocabulary.goals.values()]

    def _course(self, start: State, moves: list[str]) -> list[State]:
        """The likeliest state before each move, and after the last."""
        states, transition, settings = [start], self.transition, self.index.settings
        for move in moves:
            action, setting = divmod(self.moves.index(move), len(settings))
            state = transition.carrying(states[-1], settings[setting, transition.amounts])
            states.append(transition.at_rest(transition.sure_successor(state, action, 0.5)))
        return states

    def policy(self, start: State, goal: Conditions, horizon: int = HORIZON) -> Policy:
        return best_policy(self.transition, self.index, start, goal, horizon)

    def attempt(
        self,
        start: State,
        goal: Conditions,
        reliability: float,
        budget: int,
        chance: int,
        shortest: bool = False,
    ) -> Plan | None:
        """Only a search by SURE steps is bound to end, so only it minds a spent budget."""
        width = len(start.items) + 8 * (len(start.belief) + len(start.numbers)) + 64
        budget = min(budget, MOST_BYTES // width)
        wanted, bounds = compiled_goal(goal, self.vocabulary)
        items = item_of(wanted)
        if len(bounds):
            items = np.append(items, self.index.number_items[np.isfinite(bounds).any(axis=1)])
        # The guide knows nothing of how far a number has to go.
        proof = budget if shortest or not len(wanted) else min(budget, PROOF // width)
        query = Query(start, wanted, bounds, items, float(reliability), chance, proof)
        node, room = self._search(query, FIRST_BUDGET)
        if node == EXHAUSTED and proof < budget:
            query = query._replace(budget=budget, guided=True)
            node, room = self._search(query, budget)  # untouched memory costs nothing
        if node == EXHAUSTED and chance == SURE:
            message = f"The search spent its budget of {budget:,} states and found no plan."
            raise NoPlan(message, True)
        if node < 0:
            return None
        listed = self.transition.schemas
        found = Appraisal.of(
            room.tree, self.index.settings, node, len(self.vocabulary.conditions), len(listed)
        )
        probability = appraise(self.transition.dynamics, self.index, query, room, found)
        schemas: list[list[Schema]] = [[] for _ in found.actions]
        for use in np.flatnonzero(found.uses).tolist():
            schemas[use // len(listed)].append(listed[use % len(listed)])
        # A step's schemas rest on much the same trials, so the least tried one speaks for them.
        probability *= prod(min(map(_allowance, own), default=1.0) for own in schemas)
        moves = found.actions * len(self.index.settings) + room.tree.settings[found.nodes[1:]]
        # Numbers that are close count as one, which may hide a shorter way.
        known = len(moves) < 2 or not (query.guided or room.pool.fineness.any())
        return Plan([self.moves[move] for move in moves.tolist()], schemas, probability, known)

    def _search(self, query: Query, size: int) -> tuple[int, Room]:
        """In ever more room, up to the query's budget."""
        guide, key = UNGUIDED, (get_ident(), query.sure)
        if query.guided:
            guide = self._guides.get(key) or Relaxation.of(self.transition, query.sure)
            self._guides[key] = guide
            narrow(guide, query.start.items, query.goal)
        while True:
            trial = query._replace(budget=min(query.budget, size))
            room = self._room(trial.budget)
            node, _ = search(self.transition.dynamics, self.index, guide, trial, room)
            if node != EXHAUSTED or size >= query.budget:
                return node, room
            size *= GROWTH

    def _room(self, budget: int) -> Room:
        """Making room takes longer than a small search, so each thread keeps a small one."""
        if budget > FIRST_BUDGET:
            return Room.of(self.transition, budget)
        if get_ident() not in self._rooms:
            self._rooms[get_ident()] = Room.of(self.transition, FIRST_BUDGET)
        return self._rooms[get_ident()]

    def route(self, start: State, goal: Conditions, reliability: float, budget: int) -> Plan | None:
        """A plan for an agent, which plans again after each step, and so may hope below 0.5."""
        try:
            chance = HOPEFUL if reliability < 0.5 else SURE
            return self.attempt(start, goal, reliability, budget, chance)
        except NoPlan:
            return None

    def within_reach(
        self, start: State, telling: np.ndarray, budget: int, sure: float = 0.5
    ) -> Iterator[tuple[np.ndarray, list[int]]]:
        """States that differ in `telling` items, the nearest first, with likely ways there."""
        query = Query(
            start,
            np.zeros(0, np.int64),
            np.zeros((0, 2)),
            np.flatnonzero(telling),
            sure,
            SURE,
            budget,
        )
        room = self._room(budget)
        nodes, (pool, tree, *_) = (
            search(self.transition.dynamics, self.index, UNGUIDED, query, room)[1],
            room,
        )
        ways: list[list[int]] = []
        for node in range(nodes):
            move = int(tree.moves[node]) * len(self.index.settings) + int(tree.settings[node])
            ways.append([*ways[tree.parents[node]], move] if node else [])
            yield pool.items[node].copy(), ways[node]
