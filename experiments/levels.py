"""What the higher levels add in large worlds

Wrong items a step with default settings; medians of five seeds. The microworld trains for 100,000
steps, and MiniGrid's DoorKey-6x6, seen egocentrically, for 30,000. "Persisting objects" counts the
synthetic items whose host predicts a sight or touch, and that remove error.
"""

import logging

import clasm
from experiments.common import OTHER_WALK, SEEDS, grouped, sized, write_report
from experiments.trees import Trees

DOORKEY = "gym:minigrid:MiniGrid-DoorKey-6x6-v0"
FRESH = sized(20_000)


def errors(model: clasm.Model, fresh: clasm.Experience) -> dict[str, float]:
    first, whole = (m.score(fresh).wrong_items for m in (model.up_to(1), model))
    return {"level 1": first, "all levels": whole, "% fewer": 100 * (1 - whole / first)}


def main() -> None:
    logging.disable()
    microworld, doorkey = [], []
    for seed in SEEDS:
        walk = clasm.record("microworld", sized(100_000) + FRESH, seed=seed)
        model = clasm.CLASM(seed=seed).fit(walk[: sized(100_000)]).model_
        removes = model.explain(walk[sized(100_000) :]).removes
        objects = sum(
            item.host.result[0].item.startswith(("vf", "fov", "tact"))
            and removes.get(item.name, 0) > 0
            for item in model.synthetic_items
        )
        new = clasm.record("microworld", FRESH, seed=seed + OTHER_WALK)
        microworld += [
            {
                "microworld": "same walk",
                **errors(model, walk[sized(100_000) :]),
                "persisting objects": objects,
            },
            {"microworld": "new walk", **errors(model, new)},
        ]
        seen = clasm.record(DOORKEY, sized(30_000), seed=seed)
        fresh = clasm.record(DOORKEY, sized(10_000), seed=seed + OTHER_WALK)
        model = clasm.CLASM(seed=seed).fit(seen).model_
        trees = Trees(seen).wrong_items(fresh)
        doorkey.append({"DoorKey": "new walk", **errors(model, fresh), "trees": trees})
    write_report(grouped(microworld, "microworld"), grouped(doorkey, "DoorKey"))


if __name__ == "__main__":
    main()
