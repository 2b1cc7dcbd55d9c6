"""Running an agent in an environment."""

from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium
import numpy as np

from clasm.agent.actor import Actor
from clasm.agent.agent import Agent, Choice
from clasm.agent.neural import NeuralAgent
from clasm.base.errors import ClasmError
from clasm.base.intervals import mean_and_margin
from clasm.data.experience import Experience
from clasm.sources.environments import MASK
from clasm.worlds import make_world

MOST_FRAMES = 200


@dataclass
class Outcome:
    steps: int = 0
    attempts: int = 0  # episodes that were finished; reaching a goal finishes one too
    successes: int = 0  # attempts that reached the goal, if there is one
    reward: float = 0.0
    returns: list[float] = field(default_factory=list, repr=False)  # of each attempt
    choices: list[Choice] = field(default_factory=list, repr=False)
    frames: list[Any] = field(default_factory=list, repr=False)

    def summary(self, had_goal: bool) -> dict[str, Any]:
        """The mean return is that of the attempts that were finished."""
        mean, margin = mean_and_margin(self.returns) if self.returns else (None, 0.0)
        return {
            "steps": self.steps,
            "episodes": self.attempts,
            "attempts": self.attempts,
            "successes": self.successes if had_goal else None,
            "reward": self.reward,
            "mean_return": mean,
            "interval": [mean - margin, mean + margin]
            if mean is not None and self.attempts > 1
            else None,
        }


class Aimless(Agent):
    """Acts at random. Its model only tells it when a goal holds."""

    def _choose(self) -> int:
        return int(self._rng.choice(np.flatnonzero(self._allowed)))


def run(
    agent: Actor,
    env: gymnasium.Env,
    steps: int,
    seed: int | None = 0,
    patience: int | None = None,
    film: bool = False,
    masked: bool = False,
    episodes: int | None = None,
    explain: bool = False,
) -> Outcome:
    """Take `steps` steps, or stop sooner after `episodes` attempts.

    An attempt that lasts `patience` steps is given up.
    """
    outcome, over, observation = Outcome(), True, None
    while outcome.steps < steps and outcome.attempts != episodes:
        if over:
            observation, info = env.reset(seed=None if outcome.steps else seed)
            if masked and MASK not in info:
                raise ClasmError(f'The world gives no info["{MASK}"].')
            agent.begin(observation)
            began, total = outcome.steps, 0.0
        if over and film and len(outcome.frames) < MOST_FRAMES:
            outcome.frames.append(env.render())
        outcome.steps += 1
        reward, ended = 0.0, False
        if not agent.reached:
            action = agent.act(observation, info if masked else None)
            if explain and isinstance(agent, Agent):
                outcome.choices.append(agent.why())
            observation, gained, terminated, truncated, info = env.step(action)
            reward, ended = float(gained), terminated or truncated
            agent.observe(observation, reward, terminated, truncated)
            if film and len(outcome.frames) < MOST_FRAMES:
                outcome.frames.append(env.render())
        over = ended or agent.reached or outcome.steps - began == patience
        outcome.reward, total = outcome.reward + reward, total + reward
        outcome.returns += [total] * over
        outcome.attempts += over
        outcome.successes += agent.reached
    return outcome


def explored(
    world: str, learner: Any, how: str | None, steps: int, seed: int, masked: bool = False
) -> Experience:
    """The steps of an agent that explores, or without `how` follows its drives, as it learns."""
    # While it acts, one level is enough to give it composite actions, and far quicker.
    quick = replace(learner, levels=1) if hasattr(learner, "levels") else learner
    with closing(make_world(world)) as env:
        agent = (
            Agent(env, learner=quick, explore=how, seed=seed) if how else NeuralAgent(env, learner)
        )
        run(agent, env, steps, seed, masked=masked)
    return agent.experience
