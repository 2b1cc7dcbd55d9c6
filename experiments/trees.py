"""The tree baselines. Each predicts, for an action, which items change."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from clasm.data.experience import Experience

PRICES = (0.5, 2, 4)  # bits that a leaf must save
LEAVES = (1, 2, 5)  # the fewest steps in one
ROUNDS = (30, 100)


def plain(_steps: int, criterion: str = "gini", leaf: int = 2) -> DecisionTreeClassifier:
    return DecisionTreeClassifier(criterion=criterion, min_samples_leaf=leaf, random_state=0)


def pruned(steps: int, price: float) -> DecisionTreeClassifier:
    return DecisionTreeClassifier(criterion="entropy", ccp_alpha=price / steps, random_state=0)


def boosted(_steps: int, rounds: int):
    from lightgbm import LGBMClassifier

    fitting = {"learning_rate": 0.3, "min_child_samples": 2, "reg_lambda": 0.1, "max_delta_step": 3}
    return LGBMClassifier(n_estimators=rounds, **fitting, n_jobs=1, verbose=-1)


class Trees:
    """A classifier for each action and item. `make` takes the number of the action's steps."""

    def __init__(self, experience: Experience, make: Callable = plain) -> None:
        self.sensors, self.action_names = experience.sensors, experience.action_names
        self.trees = []
        for action in np.unique(experience.actions):
            rows = experience.actions == action
            before = np.asfortranarray(experience.before[rows], np.float32)
            changes = experience.before[rows] != experience.after[rows]
            # An item that never changes needs no tree; skipping it favours the baseline's time.
            for items in self.targets(np.flatnonzero(changes.any(axis=0))):
                self.trees.append((action, items, make(len(before)).fit(before, changes[:, items])))

    def targets(self, changing: np.ndarray) -> list:
        return list(changing)

    def wrong_items(self, fresh: Experience) -> float:
        fresh = fresh.aligned(self.sensors, self.action_names)
        wrong = fresh.before != fresh.after
        rows = [np.flatnonzero(fresh.actions == at) for at in range(len(self.action_names))]
        inputs = [fresh.before[own].astype(np.float32) for own in rows]
        for action, items, fitted in self.trees:
            changes = fitted.predict(inputs[action]).reshape(len(rows[action]), -1)
            wrong[rows[action][:, None], items] ^= changes.astype(bool)
        return float(wrong.sum() / len(fresh))

    def claims(self) -> int:
        """The changes that the leaves predict."""
        total = 0
        for _, _, fitted in self.trees:
            leaves = fitted.tree_.value[fitted.tree_.children_left == -1].argmax(axis=2)
            classes = fitted.classes_ if fitted.n_outputs_ > 1 else [fitted.classes_]
            total += sum(own[leaves[:, at]].sum() for at, own in enumerate(classes))
        return int(total)


class MultiOutputTrees(Trees):
    """One tree for each action."""

    def targets(self, changing: np.ndarray) -> list:
        return [changing] * bool(len(changing))


# For each baseline, the settings to choose among.
BASELINES = {
    "pruned trees": [partial(Trees, make=partial(pruned, price=price)) for price in PRICES],
    "multi-output trees": [
        partial(MultiOutputTrees, make=partial(plain, criterion=criterion, leaf=leaf))
        for criterion in ("gini", "entropy")
        for leaf in LEAVES
    ],
    "LightGBM": [partial(Trees, make=partial(boosted, rounds=rounds)) for rounds in ROUNDS],
}


def tuned(settings: list[Callable], seen: Experience, fresh: Experience) -> Callable:
    return min(settings, key=lambda fit: fit(seen).wrong_items(fresh))
