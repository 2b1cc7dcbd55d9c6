"""Protocol machines: CLASM beside AALpy's passive learners

Each learner gets 30,000 random steps of a Mealy machine, which is reset every 30. Errors are the
share of wrong replies in 30,000 fresh steps, as means of five seeds. "Shown" counts only steps
whose episode has kept to transitions that training showed. Where AALpy's automaton has no
transition, it stays and gives the input's commonest reply. Times are processor seconds.

Name a folder of machines in AALpy's DOT format: `python -m experiments.protocols FOLDER`. Without
one, a random machine stands in.
"""

import logging
import random
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from aalpy.automata import MealyMachine
from aalpy.learning_algs import run_EDSM, run_RPNI
from aalpy.utils import generate_random_mealy_machine, load_automaton_from_file

import clasm
from experiments.common import OTHER_WALK, SEEDS, sized, timed, write_report

STEPS, EPISODE = sized(30_000), 30
PEERS = {"RPNI": run_RPNI, "EDSM": run_EDSM}


class Traces(NamedTuple):
    """Each is episodes x steps."""

    states: np.ndarray
    inputs: np.ndarray
    replies: np.ndarray

    @classmethod
    def of(cls, machine: MealyMachine, seed: int) -> Traces:
        alphabet, rows = sorted(machine.get_input_alphabet()), []
        for inputs in np.random.default_rng(seed).choice(alphabet, (STEPS // EPISODE, EPISODE)):
            machine.reset_to_initial()
            rows.append([(machine.current_state.state_id, i, machine.step(i)) for i in inputs])
        return cls(*np.transpose(np.char.strip(np.array(rows, str)), (2, 0, 1)))

    def experience(self) -> clasm.Experience:
        earlier = np.insert(self.replies[:, :-1], 0, "-", axis=1)
        return clasm.Experience.from_arrays(
            earlier.reshape(-1, 1),
            self.inputs.ravel(),
            self.replies.reshape(-1, 1),
            names=["reply"],
            episodes=np.arange(earlier.size) // EPISODE,
        )

    def shown_by(self, other: Traces) -> np.ndarray:
        own, known = (np.char.add(np.char.add(t.states, " "), t.inputs) for t in (self, other))
        return np.logical_and.accumulate(np.isin(own, known), axis=1)


def by_clasm(seen: Traces, fresh: Traces, seed: int) -> tuple[np.ndarray, int, float]:
    learner = clasm.CLASM(seed=seed, threads=1)
    model, seconds = timed(lambda: learner.fit(seen.experience()).model_, clock=time.process_time)
    replies = model.predict(fresh.experience())["reply"].to_numpy(str)
    return replies.reshape(-1, EPISODE), len(model.vocabulary.graded_names), seconds


def by_aalpy(learn, seen: Traces, fresh: Traces) -> tuple[np.ndarray, int, float]:
    pairs = zip(seen.inputs.tolist(), seen.replies.tolist(), strict=True)
    data = [(tuple(inputs[: at + 1]), said[at]) for inputs, said in pairs for at in range(EPISODE)]
    machine, seconds = timed(
        lambda: learn(data, "mealy", print_info=False), clock=time.process_time
    )
    usual = {
        given: Counter(seen.replies[seen.inputs == given]).most_common(1)[0][0]
        for given in np.unique(seen.inputs)
    }
    replies = []
    for inputs in fresh.inputs:
        state = machine.initial_state
        for given in inputs:
            replies.append(state.output_fun.get(given, usual[given]))
            state = state.transitions.get(given, state)
    return np.reshape(replies, (-1, EPISODE)), len(machine.states), seconds


def measured(machine: MealyMachine, seed: int, peers: dict = PEERS) -> dict[str, dict]:
    seen, fresh = Traces.of(machine, seed), Traces.of(machine, seed + OTHER_WALK)
    answers = {"CLASM": by_clasm(seen, fresh, seed)}
    answers |= {name: by_aalpy(learn, seen, fresh) for name, learn in peers.items()}
    return {
        name: {
            "wrong %": 100 * (replies != fresh.replies).mean(),
            "shown: wrong %": 100 * (replies != fresh.replies)[fresh.shown_by(seen)].mean(),
            "states": states,
            "true states reached": len(np.unique(seen.states)),
            "seconds": seconds,
        }
        for name, (replies, states, seconds) in answers.items()
    }


def main() -> None:
    logging.disable()
    random.seed(0)
    paths = sorted(path for folder in sys.argv[1:] for path in Path(folder).glob("*.dot"))
    machines = {path.stem: load_automaton_from_file(path, "mealy") for path in paths}
    machines = machines or {"random": generate_random_mealy_machine(6, list("abc"), list("xyz"))}
    table = []
    for name, machine in machines.items():
        runs = [measured(machine, seed) for seed in SEEDS]
        for learner, row in runs[0].items():
            means = {key: float(np.mean([run[learner][key] for run in runs])) for key in row}
            table.append({"machine": name, "learner": learner} | means)
    write_report(table)


if __name__ == "__main__":
    main()
