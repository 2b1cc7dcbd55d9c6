"""Pursuit where the states can be listed: the move with the greatest expected return."""

from math import log
from typing import NamedTuple

import numpy as np

from clasm.agent.mind import Mind, Steps
from clasm.agent.novelty import Novelty
from clasm.agent.trials import END, Trials
from clasm.core.dice import State
from clasm.planning.chart import Chart
from clasm.planning.successors import rows_of
from clasm.planning.values import DISCOUNT, solve
from clasm.sources.environments import Brought

# Times the root of its steps: how many of them a learner spends on looking for something better,
EXPLORING = 4.0  # when it is on its way to a gain
RESTLESS = 40.0  # when it can only cut its losses
IDLE = 0.9  # of the return of never getting anywhere: below this, it has no way at all
THOROUGH = 2.0  # times the log of its steps: the trials that a wholly chancy move needs
NOTHING = 1e-6  # of the largest payoff: a value below this is no gain


class Urge(NamedTuple):
    worths: np.ndarray  # of each move
    motive: str


VALUE, UNTRIED = "it has the greatest expected return", "it leads to something untried"


class Pursuit:
    """A learner also seeks what is untried: always while it has no way, and then ever less."""

    def __init__(
        self, mind: Mind, chart: Chart, learning: bool, foreign_steps: int, searched: int
    ) -> None:
        """`foreign_steps` are those behind the model that the agent will not note here."""
        self.mind, self.chart = mind, chart
        self.trials = Trials(chart, foreign_steps / chart.payoffs.size)
        self.novelty = Novelty(chart) if learning else None
        self.fits = True  # whether the chart is still within its budget
        self.surprises = 0
        self.searched = searched  # steps spent on the untried although there was a way
        self._values, self._worths = np.zeros(0), np.zeros((0, chart.moves))
        self._stale, self._searching, self._steps, self._need = True, False, 0, 1.0
        self._places: dict[tuple[bytes, int], tuple[np.ndarray, np.ndarray]] = {}

    def is_charted(self) -> bool:
        """Whether all that may follow the present state is on the chart, within its budget."""
        self._locate(self.mind.now, self.mind.mark)
        return self.fits

    def worths(self) -> np.ndarray:
        """The expected return of each move, here and now."""
        chart, (nodes, shares) = self.chart, self._locate(self.mind.now, self.mind.mark)
        if self._stale or len(self._values) < len(chart):
            self._values = np.pad(self._values, (0, len(chart) - len(self._values)))
            self._worths = solve(chart.edges, chart.wary_payoffs(), self._values)
            usual = min(0.0, float(np.median(chart.payoffs.max(axis=1))))
            self._idle = IDLE * usual / (1 - DISCOUNT) + NOTHING * np.abs(chart.payoffs).max()
            self._stale = False
        return shares @ self._worths[nodes]

    def payoffs(self) -> np.ndarray:
        """The primitive value that each move is expected to bring at once."""
        nodes, shares = self._locate(self.mind.now, self.mind.mark)
        return shares @ self.chart.payoffs[nodes]

    def urge(self) -> Urge:
        if not self.novelty:
            return Urge(self.worths(), VALUE)
        worths, place = self.worths(), self._locate(self.mind.now, self.mind.mark)
        has_way = worths.max() > self._idle
        spare = (EXPLORING if worths.max() > 0 else RESTLESS) * self._steps**0.5 * self._need
        toward = None
        if not has_way or self._searching or self.searched < spare:
            toward = self.novelty.worths(*place)
        self._searching = toward is not None and has_way
        self.searched += self._searching
        return Urge(worths, VALUE) if toward is None else Urge(toward, UNTRIED)

    def observe(self, before: State, mark: int, move: int, brought: Brought) -> None:
        """Take note of the step that the mind has just followed."""
        chart, mind, (nodes, shares) = self.chart, self.mind, self._locate(before, mark)
        if len(chart.lattice.kept):
            self.surprises += 1  # a number is never quite as it was expected
        elif self.fits:
            payoff = chart.aims.reward * brought.reward
            if chart.aims.wishes:
                payoff += float(chart.aims.gained(before, mind.arrived))
            over = brought.terminated or (chart.aims.goal and chart.aims.goal.holds(mind.arrived))
            target = END if over else self._locate(mind.now, mind.mark)[0].item()
            self.trials.note(nodes.item() * chart.moves + move, target, payoff)
        self._mend()
        if self.novelty:
            nearest, change = nodes[[shares.argmax()]], chart.change(before, mind.arrived)
            self._searching = self._searching and not self.novelty.untried(nearest)[0, move]
            self._count(self.novelty, nearest, np.array([move]), np.array([change]))

    def recall(self, steps: Steps) -> None:
        """Take note of many steps, which the model has already learned from."""
        chart, moves = self.chart, self.mind.move_of[steps.actions]
        rows, nodes, shares = chart.locate(steps.before)
        order = np.lexsort((-shares, rows))
        nodes = nodes[order][np.unique(rows[order], return_index=True)[1]]
        going, targets = ~(steps.ended | chart.is_over(steps.after)), np.full(len(moves), END)
        discrete = not len(chart.lattice.kept)
        if discrete:
            targets[going] = chart.locate(rows_of(steps.after, going))[1]
        self.fits &= chart.grow()
        payoffs = chart.aims.reward * steps.rewards + chart.aims.gained(steps.before, steps.after)
        known = (moves >= 0) & ~steps.cut
        if discrete and self.fits:
            pairs = nodes * chart.moves + moves
            for step in zip(
                *(own[known].tolist() for own in (pairs, targets, payoffs)), strict=True
            ):
                self.trials.note(*step)
        self._mend()
        self.surprises, changes = 0, chart.change(steps.before, steps.after)
        if self.novelty:
            self._count(self.novelty, nodes[known], moves[known], changes[known])

    def _mend(self) -> None:
        if self.trials.correct():
            self._stale, self.surprises = True, self.surprises + 1
            if self.novelty:
                self.novelty.forget()

    def _count(
        self, novelty: Novelty, nodes: np.ndarray, moves: np.ndarray, changes: np.ndarray
    ) -> None:
        self._steps += len(moves)
        if any(self.trials.differed):
            more = THOROUGH * log(self._steps) * self.trials.chanciness()
            needs = 2 ** np.log2(1 + more).round()  # in powers of two, so that they seldom change
            self._need = needs.mean()
            novelty.require(needs)
        novelty.note(nodes, moves, changes)

    def _locate(self, state: State, mark: int) -> tuple[np.ndarray, np.ndarray]:
        key = b"".join([part.tobytes() for part in state]), mark
        if key not in self._places:
            if len(self._places) > len(self.chart):
                self._places.clear()
            self._places[key] = self.chart.locate(rows_of(state, None), mark)[1:]
            self.fits = self.fits and self.chart.grow()
        return self._places[key]
