"""Rules: schemas in the literals of a view, with the rows that they were counted on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from clasm.base.literals import item_of, negated, value_of
from clasm.core.schema import RELIABLE, lower_bound
from clasm.core.terms import Phrase, has_variables
from clasm.induction.constants import RATE_TOLERANCE
from clasm.induction.dataset import Dataset, Literals


@dataclass(eq=False, slots=True)
class Rule:
    """A claim that `context` brings `result` about, in the rows where it does not hold yet."""

    dataset: Dataset
    context: Literals
    result: int
    cost: float  # the description length of `context`
    successes: np.ndarray  # sets of the dataset's rows
    failures: np.ndarray
    success_count: int
    trial_count: int
    trust: float = 1.0  # the share of its successes that cross-validation expects to recur
    exception_cost: float = 0.0  # the description length of its exceptions
    # The copy that it is one value of. Its first condition is then that value of the source.
    copy: Phrase | None = None

    @property
    def reliability(self) -> float:
        return self.trust * self.success_count / max(1, self.trial_count)

    @property
    def confidence(self) -> float:
        return lower_bound(self.success_count, self.trial_count / self.trust)

    @property
    def is_reliable(self) -> bool:
        return self.reliability >= RELIABLE

    @property
    def is_exact(self) -> bool:
        return self.reliability >= 1 - RATE_TOLERANCE

    def exclude_rows(self, rows: np.ndarray) -> None:
        """Take `rows` out of the rule's trials, since an exception decides them."""
        self.successes = self.successes & ~rows
        self.failures = self.failures & ~rows
        self.success_count = int(self.dataset.count_steps(self.successes))
        self.trial_count = self.success_count + int(self.dataset.count_steps(self.failures))


def select_changes(dataset: Dataset, results: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in which each of `results` came about, and those in which it did not."""
    is_open = dataset.select_rows(negated(results)[:, None])
    changes = is_open & dataset.select_rows(results[:, None], dataset.table.after)
    return changes, is_open & dataset.select_failures(results)


def create_rules(dataset: Dataset, claims: Sequence[tuple[Literals, int, float]]) -> list[Rule]:
    """Return a rule, counted on `dataset`, for each context, result and cost in `claims`."""
    if not claims:
        return []
    contexts, results, costs = zip(*claims, strict=True)
    active = dataset.select_rows(contexts)
    successes, failures = select_changes(dataset, np.array(results))
    successes &= active
    failures &= active
    success_counts = dataset.count_steps(successes)
    trial_counts = (success_counts + dataset.count_steps(failures)).tolist()
    columns = (contexts, results, costs, successes, failures, success_counts.tolist(), trial_counts)
    return [Rule(dataset, *fields) for fields in zip(*columns, strict=True)]


def is_general(rule: Rule) -> bool:
    """Return whether `rule` says something that a ground rule could not."""
    dataset = rule.dataset
    view = dataset.view
    if view.min_binding_count == 1:
        return True
    # A result without variables must come from something under the binding, or from the verb.
    # Beside an anchor, even an item that is Off says where the anchor is.
    bound = (one for one in rule.context if value_of(one) or view.anchor)
    literals = np.array([*bound, rule.result])
    is_bound = has_variables(dataset.action) or bool(view.references)
    if not is_bound and not view.has_variables[item_of(literals)].any():
        return False
    # A schema cannot say that the binding exists, other than by speaking of it.
    atoms = item_of(np.array([*rule.context, rule.result]))
    if not view.has_row_per_step and not (view.is_target & view.has_variables)[atoms].any():
        return False
    bindings = dataset.bindings[rule.successes != 0]
    return len(np.unique(bindings)) >= view.min_binding_count


def group_by_dataset(rules: Iterable[Rule]) -> dict[Dataset, list[Rule]]:
    """Return `rules` by their datasets, in their order."""
    groups = defaultdict(list)
    for rule in rules:
        groups[rule.dataset].append(rule)
    return dict(groups)


def group_copies(rules: Iterable[Rule]) -> list[list[Rule]]:
    """Return `rules` one to a list, except that the values of one copy stay together."""
    groups = defaultdict(list)
    for rule in rules:
        groups[(rule.dataset, rule.context[1:], rule.copy) if rule.copy else rule].append(rule)
    return list(groups.values())
