"""The neural schema mechanism, acting on its drives as it learns."""

from collections import defaultdict

import gymnasium
import numpy as np

from clasm.agent.actor import Actor
from clasm.agent.encoder import Encoder
from clasm.base.errors import ClasmError
from clasm.core.tracking import Tracker
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience
from clasm.data.sensors import UNKNOWN
from clasm.learners.marginal.mechanism import REVIEW_EVERY
from clasm.learners.marginal.tables import NONE
from clasm.learners.neural import NeuralSchemas
from clasm.learners.neural.cycle import Mood
from clasm.learners.neural.mechanism import NeuralMechanism
from clasm.model.model import Model
from clasm.sources.environments import Brought

WHIM = 0.03  # the chance of exploring although something is worth pursuing
HABITUATION = 0.3  # of desirability, each time it fails to lead out of a situation in an episode


class NeuralAgent(Actor):
    """Acts at random for its first 500 steps, which show it what its sensors read."""

    def __init__(self, env: gymnasium.Env, learner: NeuralSchemas) -> None:
        super().__init__(env, learner.seed)
        self.learner = learner
        self.mechanism: NeuralMechanism | None = None
        self.recruits = 0  # choices of a schema that answered the broadcast, and did not apply
        self._steps: list[tuple[np.ndarray, int, np.ndarray, bool]] = []
        count = len(self._recorder.senses.actions)
        self._tries: dict[bytes, np.ndarray] = defaultdict(lambda: np.zeros(count))

    @property
    def model(self) -> Model:
        if self.mechanism is None:
            raise ClasmError(f"The agent has no model until it has taken {REVIEW_EVERY} steps.")
        schemas = tuple(self.mechanism.schemas())
        return Model(self.mechanism.vocabulary, schemas, settings=self.learner.settings())

    def delegated_values(self) -> dict[str, float]:
        if self.mechanism is None:
            return {}
        items, values = self.mechanism.vocabulary.items, self.mechanism.delegation.values()
        return dict(zip(items, values.tolist(), strict=False))

    def _begin(self, reading: list[np.ndarray]) -> None:
        self._tries.clear()
        if self.mechanism:
            self._sensed, self._opening = self._encoder.encode(reading), True
            self._perceive(self.mechanism, self._sensed, NONE)

    def _choose(self) -> int:
        count = len(self._recorder.senses.actions)
        if not self.mechanism:
            return int(self._rng.integers(count))
        node, action = self.mechanism.select(self._allowed)
        nodes = self.mechanism.nodes
        self.recruits += node >= self.mechanism.first and not nodes.applicable[node]
        self._tries[self._sensed.tobytes()][action] += nodes.desirability[node] > 0
        return action

    def _learn(self, action: int, reading: list[np.ndarray], brought: Brought) -> None:
        mechanism = self.mechanism
        if mechanism:
            before, self._sensed = self._sensed, self._encoder.encode(reading)
            state = self._encoder.encode(reading, brought)
            self._steps.append((before, action, state, self._opening))
            self._opening = False
            if mechanism.hosts:
                state = self._tracker.follow(self._latest(mechanism, 1))[1][0]
            self._perceive(mechanism, state, action)
        if len(self._recorder.actions) % REVIEW_EVERY:
            return
        if mechanism and not self._encoder.met_unseen:
            mechanism.learn(self._latest(mechanism, REVIEW_EVERY))
            self._tracker.adopt(mechanism.vocabulary)
        else:
            mechanism = self._start_over(reading)
        self._steps.clear()
        self._perceive(mechanism, self._sensed, NONE)

    def _start_over(self, reading: list[np.ndarray]) -> NeuralMechanism:
        """Build a network with a node for every value met so far, and replay the steps to it."""
        experience = self.experience
        mechanism = self.learner.mechanism(Vocabulary(experience.sensors, experience.action_names))
        for first in range(0, len(experience), REVIEW_EVERY):
            mechanism.learn(experience[first : first + REVIEW_EVERY])
        mechanism.live, self.mechanism = True, mechanism
        self._encoder = Encoder(self._recorder.senses, experience.sensors)
        self._tracker = Tracker(mechanism.vocabulary)
        self._sensed, self._opening = self._encoder.encode(reading), False
        return mechanism

    def _latest(self, mechanism: NeuralMechanism, count: int) -> Experience:
        before, actions, after, starts = map(np.array, zip(*self._steps[-count:], strict=True))
        names = mechanism.vocabulary.sensors, mechanism.vocabulary.primitive_actions
        return Experience(*names, before, actions.astype(np.int32), after, starts)

    def _perceive(self, mechanism: NeuralMechanism, known: np.ndarray, action: int) -> None:
        state = np.full(mechanism.width, UNKNOWN, np.int8)
        state[: len(known)] = known
        tries = self._tries[self._sensed.tobytes()]
        freshness = HABITUATION**tries * (self._rng.random() > WHIM)
        mechanism.mood = Mood(freshness, self._rng.random(len(tries)))
        mechanism.perceive(state, action)
