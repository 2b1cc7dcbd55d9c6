"""What all learners have in common."""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

from clasm.base.errors import ClasmError
from clasm.data.experience import Experience, require_steps
from clasm.model.model import Model
from clasm.run.record import sample_of

Progress = Callable[[str, int, int], None]  # the stage, how much of it is done, and out of how much


def quietly(stage: str, done: int, total: int) -> None:
    """Progress that goes nowhere."""


@dataclass(kw_only=True)
class Learner:
    """Settings go in the constructor, work in `fit` or `partial_fit`, the result in `model_`."""

    name: ClassVar[str]
    seed: int = 0

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise ClasmError("seed must be at least 0.")
        self._model: Model | None = None
        self._forget()

    def fit(
        self, experience: Experience, progress: Progress = quietly, start: Model | None = None
    ) -> Self:
        """Learn from `experience`, forgetting anything earlier, or going on from `start`."""
        for _ in self.stages(experience, progress, start):
            pass
        return self

    def stages(
        self, experience: Experience, progress: Progress = quietly, start: Model | None = None
    ) -> Iterator[Model]:
        """`fit`, yielding the model after each level.

        `start` is a model to go on from. `experience` then holds its steps, and perhaps more.
        """
        self._forget()
        self.partial_fit(experience)
        yield from self._measured(progress, start)

    def partial_fit(self, experience: Experience) -> Self:
        """Take more steps, which the next use of `model_` accounts for."""
        require_steps(experience)
        if self._parts:
            self._parts[0].require_same_sensors(experience)
        self._parts.append(experience)
        self._model = None
        return self

    @property
    def model_(self) -> Model:
        if not self._parts:
            raise AttributeError("There is no model_ until fit or partial_fit has been called.")
        self._model = self._model or self._caught_up()
        if self._model is None:
            *_, self._model = self._measured(quietly)
        return self._model

    def _forget(self) -> None:
        self._parts: list[Experience] = []

    def _caught_up(self) -> Model | None:
        """The model for all the steps, if that needs no new fit."""
        return None

    def _experience(self) -> Experience:
        self._parts = [self._parts[0].concatenate(self._parts)]
        return self._parts[0]

    def _measured(self, progress: Progress, start: Model | None = None) -> Iterator[Model]:
        began, experience = time.perf_counter(), self._experience()
        seconds = (start and start.training.seconds) or 0.0
        seen: dict[str, Any] = {
            "steps": len(experience),
            "first_state": experience.before[0].tolist(),
        }
        seen["columns"] = experience.reading.options if experience.reading else {}
        sample = sample_of(experience)
        latest = start and replace(start, sample=sample)
        for model in self._learn(experience, progress, start):
            seconds += time.perf_counter() - began
            cost = {"seconds": seconds, "peak_megabytes": _peak_megabytes()}
            latest = replace(model.trained(**cost, **seen), sample=sample)
            yield latest
            began = time.perf_counter()
        self._model = latest

    def settings(self) -> dict[str, Any]:
        """What a run records of this learner."""
        plain = {k: v.item() if hasattr(v, "item") else v for k, v in asdict(self).items()}
        return {"learner": self.name, **plain}

    def _learn(
        self, experience: Experience, progress: Progress, start: Model | None
    ) -> Iterator[Model]:
        """The model after each level that follows `start`."""
        raise NotImplementedError


def _peak_megabytes() -> float | None:
    """The most memory that this process has held so far."""
    if sys.platform == "win32":
        return None
    import resource

    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
