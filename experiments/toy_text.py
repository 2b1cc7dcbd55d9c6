"""FrozenLake against its own table, and taxi

100,000 steps and default settings, for each of five seeds. FrozenLake: for every move to another
cell whose state and action were tried 500 times, the distance between its schema's reliability and
the environment's probability, in standard errors. Taxi: wrong predictions in 100,000 fresh steps.
"""

import math
from collections import Counter

import gymnasium

import clasm
from experiments.common import OTHER_WALK, SEEDS, sized, write_report

STEPS = sized(100_000)


def frozen_lake(steps: int, seed: int) -> list[float]:
    """Each outcome's distance from the truth; infinite if it has no schema."""
    env = gymnasium.make("FrozenLake-v1")
    experience = clasm.record(env, steps, seed=seed)
    model = clasm.CLASM(seed=seed).fit(experience).model_.ground()
    schemas = {(s.context, s.action, s.result[:1]): s for s in model.schemas}
    states = experience.column("state")
    cells = states.labels[states.codes[0]].astype(int)
    distances = []
    for (state, action), tries in Counter(zip(cells, experience.actions, strict=True)).items():
        chances: Counter[int] = Counter()
        for chance, reached, *_ in env.unwrapped.P[state][action]:
            chances[reached] += chance
        for reached, chance in chances.items():
            if tries >= 500 and reached != state:
                here, there = ((clasm.Condition(f"state={s}", True),) for s in (state, reached))
                schema = schemas.get((here, experience.action_names[action], there))
                error = math.sqrt(chance * (1 - chance) / tries)
                distances.append(abs(schema.reliability - chance) / error if schema else math.inf)
    return distances


def main() -> None:
    rows = []
    for seed in SEEDS:
        distances = frozen_lake(STEPS, seed)
        taxi = clasm.CLASM(seed=seed).fit(clasm.record("taxi", STEPS, seed=seed)).model_
        score = taxi.score(clasm.record("taxi", STEPS, seed=seed + OTHER_WALK))
        rows.append(
            {
                "seed": seed,
                "FrozenLake outcomes": len(distances),
                "with a schema": sum(map(math.isfinite, distances)),
                "largest distance": max(distances, default=0),
                "taxi schemas": len(taxi.schemas),
                "taxi wrong steps": round(score.wrong_steps * STEPS),
            }
        )
    write_report(rows)


if __name__ == "__main__":
    main()
