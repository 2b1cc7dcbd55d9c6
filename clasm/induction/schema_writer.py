"""From selected rules to schemas: merge them, add their preconditions and scope, and decode."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from clasm.core.schema import Schema
from clasm.core.terms import Conditions, has_variables
from clasm.induction.dataset import Dataset, View
from clasm.induction.decoding import center_schemas, decode_copies, decode_draft
from clasm.induction.maps import Harvest
from clasm.induction.merging import Draft, merge_rules
from clasm.induction.negative_preconditions import find_negative_preconditions
from clasm.induction.preconditions import (
    add_consumed_conditions,
    add_invariant_facts,
    add_references,
    add_shared_conditions,
)
from clasm.induction.rules import Rule, group_by_dataset
from clasm.induction.scope import Scope, find_scopes
from clasm.induction.stages import Stages


class SchemaWriter:
    """Writes rules in the views of `stages` as schemas of `level`, citing their `harvests`.

    `tolerance` is the share of the readings that may be wrong.
    """

    def __init__(
        self, stages: Stages, harvests: Mapping[Dataset, Harvest], level: int, tolerance: float
    ) -> None:
        self.stages = stages
        self.harvests = harvests
        self.level = level
        self.tolerance = tolerance
        self.find_scopes = cache(self._find_scopes)
        self.ground_harvests = {
            dataset.action: harvest
            for dataset, harvest in harvests.items()
            if not dataset.view.frame
        }

    def write_rules(self, rules: Sequence[Rule]) -> list[Schema]:
        """Return the schemas of `rules`, those of the most general views first."""
        schemas = decode_copies(rules, self.level)
        for dataset, group in group_by_dataset(rule for rule in rules if not rule.copy).items():
            schemas += self._write_dataset(dataset, group)
        # An exception may repeat its action's own schema, which has the origins.
        distinct = {
            (frozenset(s.context) - {c.opposite() for c in s.result}, s.action, s.result): s
            for s in schemas
        }
        return list(distinct.values())

    def write_scopes(self, rules: Sequence[Rule]) -> dict[str, tuple[Conditions, ...]]:
        """Return the alternatives under which alone each action was taken.

        An action that has only general `rules` keeps its scope in their contexts.
        """
        view = self.stages.ground_view
        general = {rule.dataset.action for rule in rules if rule.dataset.view.frame}
        for verb, members in view.table.vocabulary.action_members.items():
            if any(has_variables(one) and one.startswith(f"{verb}(") for one in general):
                general.update(members.values())
        general -= {rule.dataset.action for rule in rules if not rule.dataset.view.frame}
        actions = view.table.vocabulary.primitive_actions
        if view.table.vocabulary.signature or general.issuperset(actions):
            return {}
        alternatives = {
            action: scope.list_alternatives(())
            for action, scope in self.find_scopes(view).items()
            if action not in general
        }
        return {
            action: tuple(map(view.decode_literals, contexts))
            for action, contexts in alternatives.items()
            if contexts != [()]
        }

    def cite_origins(self, schema: Schema) -> Schema:
        """Return `schema` with its origins in its action's ground harvest, if it is ground."""
        harvest = self.ground_harvests.get(schema.action)
        if harvest is None or schema.has_variables:
            return schema
        literals = self.stages.table.vocabulary.literals
        origins = tuple(harvest.find_origins(literals(schema.context), literals(schema.result)))
        nodes = tuple(node for origin in origins for node in origin.nodes)
        return replace(schema, origins=origins, nodes=nodes)

    def _write_dataset(self, dataset: Dataset, rules: list[Rule]) -> list[Schema]:
        stages = self.stages
        drafts = merge_rules(dataset, rules, self.tolerance)
        if not dataset.is_any_action and not dataset.is_composite:
            drafts = self._add_preconditions(dataset, drafts)
        harvest = self.harvests.get(dataset)
        schemas = [
            schema
            for draft in drafts
            for schema in decode_draft(draft, harvest, stages.verb_datasets, self.level)
        ]
        frame = stages.frames.get(dataset)
        if frame and not frame.quantified and all(not rule.context for rule in rules) and schemas:
            # The action never failed, so no search could find its negative conditions.
            first = schemas[0]
            negative_conditions = find_negative_preconditions(
                frame, first.context, first.result, self.tolerance
            )
            if first.reliability >= 1 - 4 * self.tolerance:
                schemas = [
                    replace(s, context=(*dict.fromkeys(s.context + negative_conditions),))
                    for s in schemas
                ]
        for grid in stages.grids:
            if dataset.view is grid.free_view:
                general = [schema for schema in schemas if schema.has_variables]
                schemas = center_schemas(general, grid) + [
                    s for s in schemas if not s.has_variables
                ]
        return schemas

    def _add_preconditions(self, dataset: Dataset, drafts: list[Draft]) -> list[Draft]:
        view = dataset.view
        if view.has_row_per_step:
            drafts = add_consumed_conditions(add_shared_conditions(drafts))
        if has_variables(dataset.action) or dataset in self.stages.frames:
            if view.has_row_per_step:
                drafts = add_invariant_facts(drafts, self.tolerance)
            return list(map(add_references, drafts))
        scope_view = view if view.has_row_per_step else self.stages.ground_view
        scope = self.find_scopes(scope_view).get(dataset.action)
        return (
            [part for draft in drafts for part in scope.confine_draft(draft)] if scope else drafts
        )

    def _find_scopes(self, view: View) -> dict[str, Scope]:
        return find_scopes(view, self.tolerance)
