"""The neural schema mechanism as a learner."""

from dataclasses import dataclass, field
from typing import ClassVar

from clasm.core.vocabulary import Vocabulary
from clasm.learners.marginal.learners import StepByStep
from clasm.learners.marginal.mechanism import Room
from clasm.learners.marginal.tables import Criteria
from clasm.learners.neural.mechanism import Faculties, NeuralMechanism


@dataclass(kw_only=True)
class NeuralSchemas(StepByStep):
    """McCauley's network of item, action, schema and goal nodes.

    drives: primitive desirabilities of conditions, such as {"has_gold": 1, "dead": -1}.
    attention, broadcast, delegation: False leaves that part out.
    The other settings are MarginalAttribution's.
    """

    name: ClassVar[str] = "neural"
    drives: dict[str, float] = field(default_factory=dict)
    attention: bool = True
    broadcast: bool = True
    delegation: bool = True
    window: int = 20
    most_conjunctions: int = 32

    def mechanism(self, vocabulary: Vocabulary) -> NeuralMechanism:
        faculties = Faculties(self.drives, self.attention, self.broadcast, self.delegation)
        return NeuralMechanism(vocabulary, self._criteria(0), self._room(), faculties)

    def _criteria(self, steps: int) -> Criteria:
        return super()._criteria(steps)._replace(window=int(self.window), by_links=True)

    def _room(self) -> Room:
        return Room(self.megabytes, self.most_items, self.most_conjunctions, composites=True)
