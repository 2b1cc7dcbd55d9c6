"""The model that every learner produces."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from clasm.base.errors import ClasmError
from clasm.core.conditions import compiled_goal, read_conditions, read_numbers, read_state
from clasm.core.objects import needed_by
from clasm.core.resizing import carried, resized
from clasm.core.schema import RELIABLE
from clasm.data.amounts import warn_if_beyond
from clasm.data.experience import Experience, require_steps
from clasm.run import storage
from clasm.run.record import Record, sample_of
from clasm.run.scores import Insight, Score
from clasm.views.pages import notebook_table

if TYPE_CHECKING:
    import pandas as pd

    from clasm.core.dice import State
    from clasm.core.terms import Conditions
    from clasm.core.transition import Reason, Transition
    from clasm.planning.planner import Plan, Planner
    from clasm.planning.policy import Policy
    from clasm.planning.simulation import Move, Step


class Model(Record):
    """A record of what was learned, put to use.

    Its methods import what they need, so that listing or plotting a model does not wait for numba.
    """

    def __repr__(self) -> str:
        return f"<Model: {len(self.schemas):,} schemas in {self.levels} level(s)>"

    def predict(self, experience: Experience | pd.DataFrame) -> pd.DataFrame:
        """The most probable next value of every sensor, with a row for each step."""
        import pandas as pd

        return pd.concat(self.predictions(experience), ignore_index=True)

    def predictions(self, experience: Experience | pd.DataFrame) -> Iterator[pd.DataFrame]:
        """The same, a stretch of a long log at a time."""
        from clasm.model.predictions import predictions

        model, steps = self.meeting(experience)
        return predictions(model.transition, steps)

    def probabilities(self, experience: Experience | pd.DataFrame) -> pd.DataFrame:
        """The probability that each primitive item is On next, with a row for each step."""
        from clasm.model.forecast import forecasts
        from clasm.model.predictions import in_log_order

        model, steps = self.meeting(experience)
        odds = np.concatenate([part.odds for part in forecasts(model.transition, steps)])
        return in_log_order(odds, steps.items, steps)

    def score(self, experience: Experience | pd.DataFrame) -> Score:
        """The model's errors on some steps, beside those of predicting no change."""
        from clasm.model.scoring import score

        model, steps = self.meeting(experience)
        return score(model.transition, steps)

    def explain(self, experience: Experience | pd.DataFrame) -> Insight:
        """How much error each synthetic item removes from some steps, and its first values."""
        from clasm.model.scoring import insight

        model, steps = self.meeting(experience)
        return insight(model.transition, steps)

    def for_world(self, sensors: Collection[str], actions: Collection[str] = ()) -> Model:
        """The model of a world with these names, whose families may have other members."""
        vocabulary = resized(self.vocabulary, sensors, actions)
        if vocabulary is self.vocabulary:
            return self
        latest = self._latest_resized
        if not latest or latest[0].vocabulary != vocabulary:
            schemas = carried(self.schemas, self.vocabulary, vocabulary)
            latest[:] = [replace(self, vocabulary=vocabulary, schemas=schemas, maps=())]
        return latest[0]

    def for_conditions(self, *given: Any, actions: Collection[str] | None = None) -> Model:
        """The model of a world that also has the members that some starts or goals name."""
        if not self.vocabulary.families:
            return self
        return self.for_world(*needed_by(self.vocabulary, self.schemas, given, actions))

    def plan(
        self,
        start: Any,
        goal: Any,
        *,
        reliability: float = RELIABLE,
        budget: int = 200_000,
        shortest: bool = False,
    ) -> Plan:
        """A plan whose every needed change is at least this reliable.

        `start` and `goal` are text such as "door=shut,lamp=0", or dicts of sensors or items. What
        the start leaves out is Unknown. Raises NoPlan if there is none among `budget` states.
        A long plan comes from a heuristic, unless `shortest`; `Plan.shortest` says which.
        """
        planner, state, wanted = self._task(start, goal)
        return planner.plan(state, wanted, reliability, budget, shortest)

    def policy(self, start: Any, goal: Any, *, horizon: int = 100) -> Policy:
        """What to do in each state, so as to reach a goal most often within `horizon` steps."""
        planner, state, wanted = self._task(start, goal)
        return planner.policy(state, wanted, horizon)

    def simulate(
        self, start: Any, actions: Iterable[Any], *, samples: int | None = None, seed: int = 0
    ) -> list[Step] | list[list[Step]]:
        """The most probable course of some actions, or this many courses drawn at random."""
        from clasm.planning import simulation

        transition, state, moves = self._question(
            start, [actions] if isinstance(actions, str) else actions
        )
        if samples is None:
            return simulation.likeliest_course(transition, state, moves)
        if samples < 1 or seed < 0:
            raise ClasmError("samples must be at least 1, and seed at least 0.")
        rng = np.random.default_rng(seed)
        return [simulation.sampled_course(transition, state, moves, rng) for _ in range(samples)]

    def why(self, start: Any, action: Any) -> list[Reason]:
        """Each change that an action may bring, with the deciding and the overridden schemas."""
        transition, state, (move,) = self._question(start, [action])
        return transition.reasons(transition.carrying(state, move.amounts), move.action)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a run folder, whole or not at all."""
        storage.save(self, folder, overwrite=overwrite, page=report_page(self))

    def _repr_html_(self) -> str:
        return notebook_table(self)

    @cached_property
    def transition(self) -> Transition:
        from clasm.core.transition import Transition

        return Transition(self.vocabulary, self.schemas, self.ties, self.scopes, self.noise)

    @cached_property
    def planner(self) -> Planner:
        from clasm.planning.planner import Planner

        return Planner(self.transition)

    @cached_property
    def _latest_resized(self) -> list[Model]:
        return []

    def _task(self, start: Any, goal: Any) -> tuple[Planner, State, Conditions]:
        model = self.for_conditions(start, goal)
        wanted = read_conditions(goal, model.transition.vocabulary)
        if not wanted:
            raise ClasmError("The goal is empty.")
        state = model.state(start)
        if numbers := model.vocabulary.numbers:
            asked = compiled_goal(wanted, model.vocabulary)[1].T.reshape(-1, len(numbers))
            warn_if_beyond(numbers.values(), np.vstack([state.numbers, asked]))
        return model.planner, state, wanted

    def state(self, start: Any) -> State:
        """A start, as the transition takes it."""
        vocabulary = self.transition.vocabulary
        return self.transition.start(read_state(start, vocabulary), read_numbers(start, vocabulary))

    def _question(self, start: Any, actions: Iterable[Any]) -> tuple[Transition, State, list[Move]]:
        from clasm.planning.simulation import read_move, warn_of_unknowns

        actions = list(actions)
        model = self.for_conditions(start, actions=list(map(str, actions)))
        state, moves = model.state(start), [read_move(model.transition, a) for a in actions]
        warn_of_unknowns(model.transition, state, moves)
        return model.transition, state, moves

    def meeting(self, steps: Any) -> tuple[Model, Experience]:
        """The model for some steps' world, and the steps in its terms."""
        if hasattr(steps, "columns") and not isinstance(steps, Experience):
            from clasm.sources.logs import read_log

            steps = read_log(steps, **self.log_columns)
        require_steps(steps)
        model = self.for_world([sensor.name for sensor in steps.sensors], steps.action_names)
        aligned = steps.aligned(model.vocabulary.sensors, model.vocabulary.primitive_actions)
        if numbers := model.vocabulary.numbers:
            warn_if_beyond(
                numbers.values(), np.stack([aligned.numbers(n)[0] for n in numbers], axis=1)
            )
        return model, replace(aligned, places=steps.places) if steps.places is not None else aligned


def load(folder: str | PathLike[str]) -> Model:
    """The model saved in a run folder."""
    return Model(**vars(storage.read(folder)))


def report_page(model: Model, steps: Experience | None = None) -> str:
    """The model as one HTML file. Its examples come from `steps`, or else from its training."""
    from clasm.model.examples import examples
    from clasm.views.contents import run_page

    if steps is not None:
        require_steps(steps)
    sample = model.sample if steps is None else sample_of(steps)
    return run_page(model, examples(model, model.transition, sample))
