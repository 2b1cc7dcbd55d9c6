"""An agent that acts on any learner's model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from clasm.agent.actor import Actor
from clasm.agent.curiosity import Curious, kinds_of_item
from clasm.agent.exploration import Drescher, Explorer
from clasm.agent.mind import Mind, Steps
from clasm.agent.pursuit import UNTRIED, Pursuit, Urge
from clasm.agent.routes import Routes
from clasm.base.errors import ClasmError, UnseenValue
from clasm.core.conditions import read_conditions
from clasm.core.schema import Schema
from clasm.core.terms import Conditions
from clasm.model.model import Model
from clasm.planning.aims import Aims, Wish
from clasm.planning.chart import charted
from clasm.planning.delegation import Delegation
from clasm.sources.environments import Brought

EXPLORERS = {"random": Explorer, "drescher": Drescher, "curious": Curious}
FIRST_LESSON = 30  # steps
GROWTH = 1.5  # of the experience between lessons, so that all of them cost three times the last
CALM = 4.0  # the same while the schemas have not been wrong
WHIM = 4.0  # over the root of its steps: how often a learner leaves a choice to the explorer
TIE = 1e-9  # of the greatest worth: the rest is rounding
MOST_KEPT = 32  # pursuits, for an agent whose goal is changed to and fro
EXPLORE = "nothing of value depends on it, so it explores"


@dataclass(frozen=True)
class Choice:
    """Why an action was chosen."""

    action: str
    motive: str
    values: dict[str, float]  # each action's expected return: primitive and instrumental value
    because: list[Schema]  # those that say what this action will bring

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"because": list(map(str, self.because))}


class Agent(Actor):
    """Takes the action with the greatest expected return, and explores when it sees no gain.

    env: only its spaces and names are used.
    model: what the agent knows at the start.
    learner: if given, the agent also seeks what it has not tried. The learner is refitted as the
        agent's own steps grow, and its model takes over once it has seen more steps than `model`.
    goal: conditions to bring about, such as "door=open".
    values: primitive values of conditions, such as {"gold": 1, "dead": -1}.
    reward: also value the environment's reward.
    explore: "random", "drescher" or "curious": the choice where values leave it open.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        model: Model | None = None,
        *,
        learner: Any = None,
        goal: Any = None,
        values: Mapping[str, float] | None = None,
        reward: bool = False,
        explore: str = "curious",
        seed: int = 0,
    ) -> None:
        if explore not in EXPLORERS:
            raise ClasmError(f"explore must be one of {', '.join(EXPLORERS)}, not {explore!r}.")
        if model is None and learner is None:
            raise ClasmError("An agent needs a model, a learner, or both.")
        if isinstance(learner, type):
            raise ClasmError(f"learner should be an instance, such as {learner.__name__}().")
        super().__init__(env, seed)
        self.learner = learner
        self.explorer = EXPLORERS[explore](len(self._recorder.senses.actions), self._rng)
        self.values: dict[Conditions, float] = {}  # primitive
        self._goal, self._given, self._reward = goal, dict(values or {}), reward
        self._mind: Mind | None = None
        self._wish: Wish | None = None
        self._pursuit: Pursuit | Routes | None = None
        self._pursuits: dict[Conditions, Pursuit | Routes] = {}
        self._foreign = self._taught = model.training.steps if model else 0
        self._motive, self._searched = EXPLORE, 0
        if model:
            self._adopt(model)
            if reward and not learner and not self.values:
                raise ClasmError(
                    "The model knows of no reward. Give a goal, or learn from steps that have one."
                )

    @property
    def model(self) -> Model | None:
        return self._mind.model if self._mind else None

    @property
    def goal(self) -> Any:
        return self._goal

    @goal.setter
    def goal(self, goal: Any) -> None:
        self._goal = goal
        if self._mind:
            self._revalue(self._mind)

    @property
    def reached(self) -> bool:
        """Whether the goal holds in the latest observation."""
        return bool(self._mind and self._wish and self._wish.holds(self._mind.arrived))

    def instrumental_values(self) -> dict[str, float]:
        """What each action is worth now for where it leads, beyond its primitive value."""
        pursuit = self._pursuing() if self._recorder.readings else None
        return self._named(pursuit.worths() - pursuit.payoffs()) if pursuit else {}

    def delegated_values(self) -> dict[str, float]:
        """How much more return was within reach while each item was On than while it was Off."""
        if not self._mind:
            return {}
        items, values = self._mind.vocabulary.items, self._delegation.values()
        return dict(zip(items, values.tolist(), strict=True))

    def why(self) -> Choice:
        """Of the action that `act` has just chosen."""
        if self._action is None:
            raise ClasmError("Call why between act and observe.")
        mind, pursuit = self._mind, self._pursuing()
        reasons = mind.reasons(mind.now, self._action) if mind else []
        return Choice(
            self._recorder.senses.action_names[self._action],
            self._motive,
            self._named(pursuit.worths()) if pursuit else {},
            list(dict.fromkeys(schema for reason in reasons for schema in reason.schemas)),
        )

    def _begin(self, reading: list[np.ndarray]) -> None:
        self.explorer.execution = None
        if self._mind:
            self._mind.begin(reading)
        if isinstance(self._pursuit, Routes):
            self._pursuit.visits.clear()

    def _choose(self) -> int:
        mind, urge, self._motive = self._mind, self._urge(), EXPLORE
        if not mind or not urge:
            return self.explorer.choose()
        if urge.motive != UNTRIED:
            self._delegation.note(mind.state, urge.worths.max())
        worths = np.full(len(self._allowed), -np.inf)
        np.maximum.at(worths, mind.action_of, urge.worths)
        if self.learner:
            worths[mind.move_of < 0] = worths.max()  # so that the next model knows them
        worths[~self._allowed] = -np.inf
        top = worths.max()
        best = np.flatnonzero(worths >= top - TIE * abs(top))
        if len(best) > 1 and (top == 0 or len(best) == len(worths)) and not self.learner:
            action = self.explorer.choose()
            if action in best:
                return action
        self._motive = urge.motive
        return int(best[self._rng.integers(len(best))] if len(best) > 1 else best[0])

    def _urge(self) -> Urge | None:
        if not (pursuit := self._pursuing()):
            return None
        # Where steps cannot be tallied, only chance shows what the other actions would have done.
        blind = self.learner and (isinstance(pursuit, Routes) or len(pursuit.chart.lattice.kept))
        if blind and self._rng.random() * len(self._recorder.actions) ** 0.5 < WHIM:
            return None
        return pursuit.urge()

    def _learn(self, action: int, reading: list[np.ndarray], brought: Brought) -> None:
        mind, pursuit = self._mind, self._pursuit
        if mind:
            before, mark = mind.now, mind.mark
            mind.advance(action, reading, brought)
            if isinstance(pursuit, Pursuit) and mind.move_of[action] >= 0:
                pursuit.observe(before, mark, int(mind.move_of[action]), brought)
            if self._motive == EXPLORE:
                self.explorer.observe(before, action, mind.arrived.items)
        if self.learner and self._is_lesson_due():
            experience, self._foreign = self.experience, 0
            self._taught = len(experience)
            self._searched = pursuit.searched if isinstance(pursuit, Pursuit) else 0
            mind = self._adopt(self.learner.fit(experience).model_)
            self._pursuing(mind.recall(experience, self._recorder.actions))

    def _is_lesson_due(self) -> bool:
        steps, pursuit = len(self._recorder.actions), self._pursuit
        if self._foreign or not self._mind:
            return steps >= max(FIRST_LESSON, self._foreign)
        unknown = (self._mind.move_of < 0).any() or (self._goal and not self._wish)
        calm = isinstance(pursuit, Pursuit) and not pursuit.surprises and not unknown
        return steps >= self._taught * (CALM if calm else GROWTH)

    def _adopt(self, model: Model) -> Mind:
        self._mind = mind = Mind(model, self._recorder.senses)
        if self._recorder.readings:
            mind.begin(self._recorder.readings[-1])
        self._delegation = Delegation(len(mind.state))
        self._pursuits.clear()
        self.explorer.adopt(mind)
        self._revalue(mind)
        return mind

    def _revalue(self, mind: Mind) -> None:
        self._wanted = goal = self._understood(self._goal or (), mind)
        self._wish = Wish(goal, mind.vocabulary) if goal else None
        given = {self._understood(text, mind): value for text, value in self._given.items()}
        valued = {own: value for own, value in (given | {goal: 1.0}).items() if own}
        # A goal alone ends the attempt. Among other values it is one more.
        alone = not self._given and not self._reward
        self._aims = Aims(
            mind.vocabulary, goal if alone else (), {} if alone else valued, self._reward
        )
        self.values, self._pursuit = self._aims.rewards | valued, self._pursuits.get(goal)
        if isinstance(self._pursuit, Routes):
            self._pursuit.visits.clear()

    def _pursuing(self, past: Steps | None = None) -> Pursuit | Routes | None:
        """The pursuit of the present aims, which is made when it is first needed."""
        mind, pursuit = self._mind, self._pursuit
        if not mind or not (self._goal or self._given or self._reward):
            return None
        if pursuit is None:
            watched = kinds_of_item(mind)[0] if self.learner else None
            chart, fits = charted(
                mind.transition, mind.planner.index, self._aims, mind.now, watched
            )
            pursuit = (
                Pursuit(mind, chart, bool(self.learner), self._foreign, self._searched)
                if fits
                else Routes(mind, chart, self.values, self._rng)
            )
            if past and isinstance(pursuit, Pursuit):
                pursuit.recall(past)
        if isinstance(pursuit, Pursuit) and not pursuit.is_charted():
            pursuit = Routes(mind, pursuit.chart, self.values, self._rng)
        if pursuit is not self._pursuit and len(self._pursuits) >= MOST_KEPT:
            del self._pursuits[next(iter(self._pursuits))]
        self._pursuit = self._pursuits[self._wanted] = pursuit
        return pursuit

    def _named(self, worths: np.ndarray) -> dict[str, float]:
        assert self._mind
        names = (self._recorder.senses.action_names[action] for action in self._mind.action_of)
        return dict(zip(names, worths.tolist(), strict=True))

    def _understood(self, given: Any, mind: Mind) -> Conditions:
        try:
            return read_conditions(given, mind.vocabulary)
        except UnseenValue:
            if self.learner:
                return ()  # it may yet be seen
            raise
