"""Refine: one level's rules, from each dataset's harvest to the selection among all views."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from clasm.base.literals import item_of, literal_count
from clasm.core.schema import ANY_ACTION, RELIABLE, Schema
from clasm.core.terms import Conditions
from clasm.induction.composite_actions import find_side_effects, list_composite_datasets
from clasm.induction.constants import RATE_TOLERANCE
from clasm.induction.criterion import compute_table_gain, is_significant
from clasm.induction.cross_validation import cross_validate
from clasm.induction.dataset import Dataset
from clasm.induction.exceptions import Trials, find_exceptions
from clasm.induction.exogenous_effects import (
    find_exogenous_targets,
    is_exogenous,
    keep_complete_results,
    pool_rules,
    was_tried_by_all,
)
from clasm.induction.grid_views import EACH_CELL
from clasm.induction.layer_effects import learn_layer_effects
from clasm.induction.locality import have_local_causes
from clasm.induction.maps import Harvest
from clasm.induction.preconditions import propose_operator_contexts
from clasm.induction.refinement import Proposals, refine_dataset
from clasm.induction.residuals import Residuals
from clasm.induction.rules import Rule, create_rules, group_copies, is_general, select_changes
from clasm.induction.schema_writer import SchemaWriter
from clasm.induction.selection import select_rules
from clasm.induction.splitting import Splitter
from clasm.induction.stages import Stages
from clasm.induction.table import TransitionTable


class Refiner:
    """The rules of one level. Each stage's exact rules leave smaller residuals to the next.

    Parameters
    ----------
    table
        The level's transitions.
    level
        Its number. From 2 on, a rule must use an item that the level below made.
    known
        The schemas of the levels below.
    candidates
        Uncounted ground schemas that a proposer of numeric effects has already paid for.
    tolerance
        The share of the readings that may be wrong.
    map_function
        `map`, or that of a thread pool.
    """

    def __init__(
        self,
        table: TransitionTable,
        level: int,
        known: Sequence[Schema],
        candidates: Sequence[Schema],
        tolerance: float,
        map_function: Callable,
    ) -> None:
        vocabulary = table.vocabulary
        self.table = table
        self.level = level
        self.tolerance = tolerance
        self.map_function = map_function
        self.residuals = Residuals(table)
        self.stages = Stages(table, self.residuals)
        self.rules: list[Rule] = []
        self.composite_rules: list[Rule] = []
        self.harvests: dict[Dataset, Harvest] = {}
        self.targets: dict[Dataset, tuple[np.ndarray, np.ndarray]] = {}  # results, and their rows
        self.is_new = np.zeros(table.before.shape[1], bool)
        self.splitter = None
        self.splits: list[Schema] = []
        if level > 1:
            first_new = literal_count(len(vocabulary.up_to(level - 2).items))
            self.is_new[first_new : len(vocabulary.conditions)] = True
            is_new = self.is_new[: len(vocabulary.conditions)]
            self.splitter = Splitter(known, self.stages.ground_view, is_new)
            self.splits = self.splitter.split_schemas(level)
            self.splitter.remove_predicted(self.residuals)
        self.first_residuals = self.residuals.copy()
        self.candidates: dict[str, dict] = defaultdict(lambda: defaultdict(dict))
        for schema in candidates:
            context = tuple(sorted(vocabulary.literals(schema.context)))
            for action in (schema.action, ANY_ACTION):
                self.candidates[action][vocabulary.literal[schema.result[0]]][context] = 0.0

    def list_stages(self) -> Iterator[list[Dataset]]:
        """Yield each stage's datasets that have residuals, and all the ground ones."""
        stages = self.stages
        if self.level == 1:
            rules = learn_layer_effects(
                stages.grids, stages.ground_view, self.residuals, self.map_function
            )
            self.rules += rules
            for values in group_copies(rules):
                # A faulty copy may be right about one value, which a better law explains too.
                success_count = sum(rule.success_count for rule in values)
                if success_count >= RELIABLE * sum(rule.trial_count for rule in values):
                    self.residuals.remove_explained(values)
        for datasets in stages.list_stages():
            targets = self.map_function(self._find_targets, datasets)
            self.targets |= dict(zip(datasets, targets, strict=True))
            yield [dataset for dataset in datasets if self._needs_map(dataset)]
        if self.splitter:
            datasets = list_composite_datasets(
                stages.ground_view, self.level, self.splitter.reliable_trials
            )
            self.targets |= {dataset: find_side_effects(dataset) for dataset in datasets}
            yield datasets

    def get_changes(self, dataset: Dataset) -> np.ndarray:
        """Return the rows of `dataset` that have a residual."""
        return np.asarray(np.bitwise_or.reduce(self.targets[dataset][1]))

    def refine_stage(self, datasets: list[Dataset], harvests: Sequence[Harvest]) -> None:
        """Add the rules of one stage's `datasets`, starting from the `harvests` of their maps."""
        self.harvests |= {harvest.dataset: harvest for harvest in harvests}
        rules = [rule for found in self.map_function(self._refine, datasets) for rule in found]
        if not rules:
            return
        dataset = datasets[0]
        if dataset.is_composite:
            self.composite_rules += rules
        elif dataset.is_any_action:
            self.rules += rules
            self.residuals.remove_explained(keep_complete_results(rules, *self.targets[dataset]))
        else:
            rules = self._pool_rules(rules, dataset) + rules
            self.rules += rules
            self.residuals.remove_explained(rules)

    def select_rules(self) -> list[Rule]:
        """Return the rules that hold out of sample and shorten the description of the table."""
        searched = {
            dataset: results
            for dataset, (results, _) in self.targets.items()
            if len(results) and not dataset.is_composite
        }
        rules = cross_validate(self.rules, searched, self.first_residuals, self.map_function)
        if self.level > 1:
            rules = [rule for rule in rules if rule.is_reliable]
        candidates = group_copies(rules)
        is_kept = select_rules(self.table, candidates, self.tolerance)
        return [
            rule for group, kept in zip(candidates, is_kept, strict=True) if kept for rule in group
        ]

    def write_schemas(
        self, rules: Sequence[Rule]
    ) -> tuple[list[Schema], dict[str, tuple[Conditions, ...]]]:
        """Return the level's schemas, from the selected `rules`, and the actions' scopes."""
        writer = SchemaWriter(self.stages, self.harvests, self.level, self.tolerance)
        listed = [
            rule
            for rule in rules
            if rule.reliability >= RATE_TOLERANCE
            or rule.dataset.view.is_outcome[item_of(rule.result)]
        ]
        schemas = writer.write_rules(listed + self.composite_rules)
        scopes = writer.write_scopes(listed) if self.level == 1 else {}
        return [*map(writer.cite_origins, self.splits), *schemas], scopes

    def _needs_map(self, dataset: Dataset) -> bool:
        """Every primitive action has a map. In trajectories, that of its verb will do."""
        is_primitive = not dataset.view.frame and not dataset.is_any_action
        has_verb_map = bool(self.table.vocabulary.signature and self.stages.frames)
        return len(self.targets[dataset][0]) > 0 or (is_primitive and not has_verb_map)

    def _find_targets(self, dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
        results, rows = self.residuals.find_targets(dataset)
        if len(results) and self.level > 1:
            is_kept = self._depend_on_new_items(dataset, results, rows)
            results, rows = results[is_kept], rows[is_kept]
        if len(results) and dataset.is_any_action:
            is_kept = find_exogenous_targets(dataset, results)
            results, rows = results[is_kept], rows[is_kept]
        if len(results) and dataset.view.frame.endswith(EACH_CELL):
            is_kept = have_local_causes(dataset, results, rows)
            results, rows = results[is_kept], rows[is_kept]
        return results, rows

    def _depend_on_new_items(
        self, dataset: Dataset, results: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Return, for each of `results`, whether a new item tells its `rows` from its failures."""
        literals = np.flatnonzero(self.is_new[dataset.view.literals[0]])
        if not len(literals):
            return np.zeros(len(results), bool)
        holds = dataset.select_rows(literals[:, None])
        outcomes = np.stack([rows, select_changes(dataset, results)[1]], axis=1)
        inside = np.moveaxis(dataset.count_shared_steps(outcomes, holds), -1, 0)
        counts = np.stack([inside, dataset.count_steps(outcomes) - inside], axis=2)
        gains = compute_table_gain(counts).max(axis=0)
        return np.array([is_significant(gain, math.log(len(literals))) for gain in gains.tolist()])

    def _refine(self, dataset: Dataset) -> list[Rule]:
        results, rows = self.targets[dataset]
        if not len(results):
            return []
        proposals: Proposals = {}
        if not dataset.view.frame:
            proposals = self.candidates.get(dataset.action, {})
        elif dataset in self.stages.frames and dataset.view.has_row_per_step:
            proposals = propose_operator_contexts(dataset, results, rows, self.tolerance)
        rules = refine_dataset(dataset, results, rows, self.harvests.get(dataset), proposals)
        if dataset.is_any_action and dataset.view.frame:
            # The view cannot say "unless the action is on this member". A verb's exception can.
            stated = {rule.result for rule in rules if not rule.context}
            claims = [((), result, 0.0) for result in results.tolist() if result not in stated]
            usual = (one for one in create_rules(dataset, claims) if one.reliability > 0.5)
            rules += [
                one for one in self._check_rules(list(filter(is_general, usual))) if one.is_exact
            ]
        return rules if dataset.is_composite else self._check_rules(rules)

    def _check_rules(self, rules: list[Rule]) -> list[Rule]:
        """Return the admissible `rules`, with the rows of their exceptions taken out."""
        admissible = []
        for rule in rules:
            dataset = rule.dataset
            view = dataset.view
            if self.level > 1 and not self.is_new[view.literals[0, list(rule.context)]].any():
                continue
            if dataset.is_any_action and not was_tried_by_all(rule):
                continue
            if rule.success_count < rule.trial_count and (view.frame or dataset.is_any_action):
                trials = Trials(
                    dataset, rule.context, (rule.result,), rule.successes, rule.failures
                )
                for exception in find_exceptions(trials, self.stages.verb_datasets):
                    rule.exclude_rows(exception.rows)
                    rule.exception_cost += math.log(view.literal_count)
            if dataset.is_any_action and not is_exogenous(rule):
                continue
            frame = self.stages.frames.get(dataset)
            # An effect on every object is exported as one that is sure.
            if rule.success_count and (rule.is_exact or not (frame and frame.quantified)):
                admissible.append(rule)
        return admissible

    def _pool_rules(self, rules: list[Rule], dataset: Dataset) -> list[Rule]:
        """Return rules for any action where most actions have `rules` in the view of `dataset`."""
        pooled = (one for one in self.targets if one.is_any_action and one.view is dataset.view)
        any_action = next(pooled, None)
        if any_action is None:
            return []
        known = [rule for rule in self.rules if rule.dataset is any_action]
        return self._check_rules(pool_rules(rules, any_action, known))
