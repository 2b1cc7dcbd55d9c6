"""The learners that run on the marginal attribution engine."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from clasm.base.errors import ClasmError
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience
from clasm.learners.base import Learner, Progress
from clasm.learners.marginal.mechanism import REVIEW_EVERY, Mechanism, Room
from clasm.learners.marginal.tables import Criteria
from clasm.model.model import Model

LOOK_EVERY = 8  # trials
LOOK_EVERY_IN_FOCUS = (
    64  # most trials say nothing about an item, so it takes longer to pick the best
)


@dataclass(kw_only=True)
class StepByStep(Learner):
    """A learner that runs the mechanism over its steps, going on from where it last stopped."""

    evidence: float = 9.0
    least_count: int = 4
    megabytes: float = 512
    most_items: int = 32
    published: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.evidence <= 0 or self.least_count < 1 or self.most_items < 0:
            raise ClasmError(
                "evidence and least_count must be positive, and most_items at least 0."
            )

    def mechanism(self, vocabulary: Vocabulary) -> Mechanism:
        """A mechanism with these settings that has learned nothing yet."""
        return Mechanism(vocabulary, self._criteria(0), self._room())

    def _forget(self) -> None:
        super()._forget()
        self.mechanism_: Mechanism | None = None

    def _learn(
        self, experience: Experience, progress: Progress, start: Model | None
    ) -> Iterator[Model]:
        if start:
            return
        vocabulary = Vocabulary(experience.sensors, experience.action_names)
        earlier = self.mechanism_
        # Labels that come from the next step are lost where a batch ends between two reviews.
        torn = earlier and earlier.criteria.by_value and earlier.steps % REVIEW_EVERY
        if self.mechanism_ is None or torn or self.mechanism_.vocabulary.up_to(0) != vocabulary:
            self.mechanism_ = self.mechanism(vocabulary)
        mechanism = self.mechanism_
        while mechanism.steps < len(experience):
            progress("step by step", mechanism.steps, len(experience))
            reviews = mechanism.steps // REVIEW_EVERY
            mechanism.criteria = self._criteria(reviews * REVIEW_EVERY)
            mechanism.learn(experience[mechanism.steps : (reviews + 1) * REVIEW_EVERY])
        model = Model(mechanism.vocabulary, tuple(mechanism.schemas()), settings=self.settings())
        yield model.trained(counter_updates=mechanism.tables.total("work"))

    def _criteria(self, steps: int) -> Criteria:
        return Criteria(
            evidence=float(self.evidence),
            least_count=int(self.least_count),
            look_every=LOOK_EVERY,
            ratio=1.0,
            window=0,
            embellished=True,
            focus=False,
            count_held=bool(self.published),
            by_value=False,
            by_links=False,
        )

    def _room(self) -> Room:
        return Room(self.megabytes, self.most_items, conjunctions=0, composites=False)


@dataclass(kw_only=True)
class MarginalAttribution(StepByStep):
    """Drescher's schema mechanism, or with `focus`, Foner & Maes' focus of attention.

    evidence: the nats of log-likelihood that a spinoff must explain.
    least_count: the successes that a spinoff needs.
    window: the steps for which a locally consistent schema is expected to keep succeeding.
    megabytes: the memory budget for schemas and their counters.
    most_items, most_conjunctions: how many synthetic items and conjunctive results it may make.
    published: count a trial even when its result held already.
    embellished: False leaves only the paper's Figures 3 to 7.
    """

    name: ClassVar[str] = "marginal"
    focus: bool = False
    window: int = 20
    most_conjunctions: int = 32
    embellished: bool = True

    def _criteria(self, steps: int) -> Criteria:
        criteria = super()._criteria(steps)
        if self.focus:
            criteria = criteria._replace(focus=True, look_every=LOOK_EVERY_IN_FOCUS)
        return criteria._replace(window=int(self.window), embellished=bool(self.embellished))

    def _room(self) -> Room:
        if not self.embellished:
            return Room(self.megabytes, 0, 0, composites=False)
        return Room(self.megabytes, self.most_items, self.most_conjunctions, composites=True)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"learner": "focus" if self.focus else self.name}


@dataclass(kw_only=True)
class HolmesIsbell(StepByStep):
    """Holmes & Isbell's schema learner for hidden state. Its settings are MarginalAttribution's.

    annealing: the steps over which the ratio that a context spinoff needs falls from 2 to 1.5.
    """

    name: ClassVar[str] = "holmes-isbell"
    annealing: int = 2000

    def _criteria(self, steps: int) -> Criteria:
        ratio = 1 + 1 / (1 + steps / max(1, self.annealing))
        return super()._criteria(steps)._replace(ratio=ratio, count_held=True, by_value=True)
