"""Steps a second, beside pyalcs' ACS2

One microworld walk, replayed to each learner. All take its first 2,000 steps, and ours also take
100,000; ACS2 slows down as its population grows. Errors are wrong items a step in 2,000 steps of a
new walk. ACS2 predicts by its matching classifier of the highest quality, or by the best reliable
one that foretells a change; the better of the two counts.

pyalcs is not a dependency: `pip install --no-deps pyalcs`.
"""

import logging
from unittest.mock import patch

import numpy as np
from lcs import Perception
from lcs.agents.acs2 import ACS2, Configuration

import clasm
from clasm.data.experience import Experience
from clasm.learners import LEARNERS, make_learner
from experiments.common import OTHER_WALK, sized, timed, write_report


class Replay:
    """A recorded walk as an environment with the old four-value `step`."""

    def __init__(self, walk: Experience) -> None:
        self.walk, self.at, self.action_space = walk, 0, self

    def sample(self, *_: object) -> int:
        return int(self.walk.actions[self.at])

    def reset(self) -> tuple[str, ...]:
        return tuple(map(str, self.walk.before[0]))

    def step(self, _: int) -> tuple[tuple[str, ...], float, bool, dict]:
        self.at += 1
        return tuple(map(str, self.walk.after[self.at - 1])), 0, self.at == len(self.walk), {}


def acs2(walk: Experience) -> ACS2:
    replay, agent = Replay(walk), ACS2(Configuration(len(walk.items), len(walk.action_names)))
    with patch.dict(agent._run_trial_explore.__globals__, choose_action=replay.sample):
        agent.explore(replay, 1)
    return agent


def wrong_items(agent: ACS2, fresh: Experience) -> float:
    wrong = np.zeros(2)
    for before, action, after in zip(fresh.before, fresh.actions, fresh.after, strict=True):
        seen = Perception(tuple(map(str, before)))
        matching = [c for c in agent.population if c.action == action and c.does_match(seen)]
        bold = [c for c in matching if c.is_reliable() and c.does_anticipate_change()]
        for at, rivals in enumerate((matching, bold)):
            effect = max(rivals, key=lambda c: c.q).effect if rivals else ["#"] * len(seen)
            guess = [was if said == "#" else said for was, said in zip(seen, effect, strict=True)]
            wrong[at] += (np.array(guess, int) != after).sum()
    return wrong.min() / len(fresh)


def main() -> None:
    logging.disable()
    walk, few = clasm.record("microworld", sized(100_000)), sized(2000)
    fresh = clasm.record("microworld", few, seed=OTHER_WALK)
    agent, seconds = timed(acs2, walk[:few])
    theirs, idle = few / seconds, (fresh.before != fresh.after).sum() / few
    rows: list[dict[str, object]] = [
        {
            "learner": "ACS2",
            "steps": few,
            "error": wrong_items(agent, fresh),
            "steps a second": theirs,
        }
    ]
    for name in LEARNERS:
        make_learner(name).fit(walk[:few])  # compile before timing
        for steps in (few, len(walk)):
            learner, seconds = timed(make_learner(name).fit, walk[:steps])
            row = {
                "learner": name,
                "steps": steps,
                "error": learner.model_.score(fresh).wrong_items,
            }
            rows.append(
                row | {"steps a second": steps / seconds, "x ACS2": steps / seconds / theirs}
            )
    write_report([*rows, {"learner": "no change", "error": idle}])


if __name__ == "__main__":
    main()
