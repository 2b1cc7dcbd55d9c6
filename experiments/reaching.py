"""Reaching goals in the microworld

An agent with default CLASM's model of 100,000 random steps replans after every step, in a new walk
where the objects keep moving. It gets 100 steps for a goal; medians of five seeds. Hand and glance
goals go from each of the nine places to each other, three times over. A goal counts if the hand
had a free path to it throughout. "Seen object" moves object 2 to each cell of the visual field that
a glance can put it in. "Canonical" is Drescher's virtual generalisation: centre object 2 in the
fovea by its looks, and then use the single schema for moving the fovea's centre to its left.
"""

import logging
from itertools import permutations, product

import numpy as np

import clasm
from clasm.worlds.microworld import REACH, SIDES, Microworld, in_reach, shift
from experiments.common import OTHER_WALK, SEEDS, grouped, sized, write_report

PATIENCE = 100
PLACES = [f"{x}{y}" for x, y in product("123", repeat=2)]


class Trial:
    def __init__(self, model: clasm.Model, seed: int) -> None:
        self.world = Microworld()
        self.observation = self.world.reset(seed=seed)[0]
        self.agent = clasm.Agent(self.world, model, explore="random", seed=seed)
        self.agent.begin(self.observation)

    def step(self, action: int | None = None) -> None:
        chosen = self.agent.act(self.observation) if action is None else action
        self.observation = self.world.step(chosen)[0]
        if action is None:
            self.agent.observe(self.observation)
        else:
            self.agent.begin(self.observation)

    def reach(self, goal: str, possible=lambda: True) -> tuple[bool, int] | None:
        """Whether and in how many steps; None if the goal was not always possible."""
        self.agent.goal = goal
        for steps in range(PATIENCE):
            if self.agent.reached:
                return True, steps
            if not possible():
                return None
            self.step()
        return False, PATIENCE

    def hand_can_get_to(self, place: str) -> bool:
        cells, taken = [self.world.hand.cell], {thing.cell for thing in self.world.objects}
        for cell in cells:
            steps = (shift(cell, by) for by in SIDES.values())
            cells += [to for to in steps if in_reach(to) and to not in {*taken, *cells}]
        return (int(place[0]) + 1, int(place[1]) + 1) in cells

    def hand(self, place: str, goal: str = "") -> tuple[bool, int] | None:
        return self.reach(goal or f"hp{place}", lambda: self.hand_can_get_to(place))


def measure(model: clasm.Model, seed: int, rounds: int = 3) -> list[dict]:
    trial, results = Trial(model, seed), {}
    world, ball = trial.world, trial.world.objects[1]

    def note(task: str, result: tuple[bool, int] | None) -> None:
        results.setdefault(task, []).extend([result] if result else [])

    for first, second in list(permutations(PLACES, 2)) * rounds:
        trial.hand(first)
        note("hand", trial.hand(second))
        trial.reach(f"vp{first}")
        note("glance", trial.reach(f"vp{second}"))
    for first, (x, y) in product(PLACES, product(REACH, REACH)):
        trial.hand(first)
        note("hand to mouth", trial.hand("21", "taste0,taste1"))
        trial.reach(f"vp{first}")
        was = ball.cell
        across, up = was[0] - x + 2, was[1] - y + 2
        if max(across, up, *np.abs(np.subtract(was, world.glance)) + 2) <= 4:
            note("seen object", trial.reach(f"vf{across}{up}", lambda was=was: ball.cell == was))
    looks = [f"{row}{column}" for row, column in product(range(4), repeat=2)]
    centred = ",".join(f"fovx{at}={on}" for at, on in zip(looks, ball.looks, strict=True))
    shifts = (
        s
        for s in model.ground().select(item="vf12")
        if any(c.on and c.item.startswith(("vf22", "fovx")) for c in s.context)
    )
    canonical = next(s for s in shifts if ("vf12", True) in s.result and s.action.startswith("eye"))
    for first, cell in product(PLACES, [(3, 3), (3, 4), (2, 4), (2, 3)]):
        trial.hand("31")
        if all(thing.cell != cell for thing in world.things if thing is not ball):
            ball.cell = cell
            trial.step(world.action_names.index("ungrasp"))
            trial.reach(f"vp{first}")
            if result := trial.reach(centred, lambda cell=cell: ball.cell == cell):
                trial.step(world.action_names.index(canonical.action))
                note("canonical", (shift(world.glance, SIDES["l"]) == cell, result[1] + 1))
    return [
        {
            "task": task,
            "goals": len(r),
            "% reached": 100 * np.mean([ok for ok, _ in r]),
            "mean steps": np.mean([n for _, n in r]),
        }
        for task, r in results.items()
        if r
    ]


def main() -> None:
    logging.disable()
    rows = []
    for seed in SEEDS:
        model = (
            clasm.CLASM(seed=seed).fit(clasm.record("microworld", sized(100_000), seed=seed)).model_
        )
        rows += measure(model, seed + OTHER_WALK)
    write_report(grouped(rows, "task"))


if __name__ == "__main__":
    main()
