"""The protocol of every agent: `act`, step the environment, `observe`."""

from typing import Any

import gymnasium
import numpy as np

from clasm.base.errors import ClasmError
from clasm.data.experience import Experience
from clasm.sources.environments import MASK, Brought, Recorder


class Actor:
    def __init__(self, env: gymnasium.Env, seed: int) -> None:
        self._recorder = Recorder(env)
        self._rng = np.random.default_rng([seed, 2])
        self._action: int | None = None
        self._in_episode = False
        self._allowed = np.ones(len(self._recorder.senses.actions), bool)

    @property
    def experience(self) -> Experience:
        return self._recorder.experience()

    @property
    def recorder(self) -> Recorder:
        return self._recorder

    @property
    def reached(self) -> bool:
        """Whether a goal that ends the attempt holds."""
        return False

    def begin(self, observation: Any) -> None:
        """Start an episode. `act` does this itself after an episode's end."""
        self._recorder.start(observation, {})
        self._in_episode = True
        self._begin(self._recorder.readings[-1])

    def act(self, observation: Any, info: dict[str, Any] | None = None) -> Any:
        """The action to pass to the environment's `step`. It obeys `info["action_mask"]`."""
        reading = [part.tobytes() for part in self._recorder.senses.read(observation)]
        if not self._in_episode or reading != [p.tobytes() for p in self._recorder.readings[-1]]:
            self.begin(observation)
        self._allowed[:] = self._recorder.senses.allowed(info) if info and MASK in info else True
        self._action = self._choose()
        if not self._allowed[self._action]:
            self._action = int(self._rng.choice(np.flatnonzero(self._allowed)))
        return self._recorder.senses.actions[self._action]

    def observe(
        self,
        observation: Any,
        reward: float = 0.0,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Take the outcome of the last action."""
        if self._action is None:
            raise ClasmError("Call act before each observe.")
        brought = Brought(float(reward), bool(terminated), bool(truncated))
        action, self._action, self._in_episode = self._action, None, not (terminated or truncated)
        self._recorder.step(action, observation, {}, brought)
        self._learn(action, self._recorder.readings[-1], brought)

    def _begin(self, reading: list[np.ndarray]) -> None:
        raise NotImplementedError

    def _choose(self) -> int:
        raise NotImplementedError

    def _learn(self, action: int, reading: list[np.ndarray], brought: Brought) -> None:
        raise NotImplementedError
