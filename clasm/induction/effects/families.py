"""The same effects for the members of a family of numbers, fitted on all their steps together."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from clasm.core.families import Family, Members
from clasm.data.sensors import item_slices
from clasm.induction.criterion import compute_gaussian_gain, is_significant
from clasm.induction.effects.constants import ROUNDING_PENALTY
from clasm.induction.effects.number_model import UNASSIGNED, NumberModel
from clasm.induction.effects.proposals import (
    Proposal,
    Rule,
    collect_comparisons,
    make_proposal,
    rename_context,
)
from clasm.induction.effects.screening import fit_numbers
from clasm.induction.effects.table import NumericTable
from clasm.induction.grid_families import propose_grid_families
from clasm.induction.object_families import propose_object_families


def pool_families(
    table: NumericTable, models: Mapping[str, NumberModel], no_families: Collection[str]
) -> dict[str, Proposal]:
    """Return proposals for the numbers among `models` that share their laws with a family.

    The families named in `no_families` are left out, or with "all", every family.
    """
    if "all" in no_families:
        return {}
    names = [*models, *(sensor.name for sensor in table.sensors)]
    families, action_families = propose_object_families(names, table.action_names, False)
    taken = {name for members in families.values() for name in members.values()}
    for family in propose_grid_families([name for name in names if name not in taken]):
        families[family] = family.among(names)
    families = {f: members for f, members in families.items() if f.name not in no_families}
    proposals: dict[str, Proposal] = {}
    for members in families.values():
        members = {arguments: name for arguments, name in members.items() if name in models}
        # Members that differ leave the pool, and the rest are fitted again.
        while sum(len(models[name].effects) > 1 for name in members.values()) > 1:
            pool = FamilyPool(table, members, families, action_families)
            remaining = pool.select_local_members(models)
            if remaining == members:
                pooled_table = pool.stack_members()
                index = list(pooled_table.names).index(next(iter(members.values())))
                (model,) = fit_numbers(pooled_table, [index])
                remaining = pool.select_served_members(models, model)
                if remaining == members:
                    proposals |= pool.instantiate_proposal(pooled_table, model, models)
                    break
                if 2 * len(remaining) < len(members):
                    break  # most members differ, so the family has no law of its own
            members = remaining
    return proposals


class FamilyPool:
    """The steps as each member sees them, under the names of the first member.

    A member sees the sensors with its own arguments, and those of no family.
    """

    def __init__(
        self,
        table: NumericTable,
        members: Members,
        families: Mapping[Family, Members],
        action_families: Mapping[Family, Members],
    ) -> None:
        self.table = table
        self.members = members
        self.number_indices = {name: index for index, name in enumerate(table.names)}
        values = {sensor.name: sensor.values for sensor in table.sensors}
        related = [
            family
            for family in families.values()
            if family.keys() >= members.keys()
            and len({values.get(family[arguments]) for arguments in members}) == 1
        ]
        hidden = {name for family in related for name in family.values()}
        shared = {name: name for name in (*table.names, *values) if name not in hidden}
        first = next(iter(members))
        # For each member, the sensor that each pooled name stands for.
        self.renamings = [
            shared | {family[first]: family[arguments] for family in related}
            for arguments in members
        ]
        self.action_families = [
            family for family in action_families.values() if family.keys() & members.keys()
        ]
        codes: dict[int | str | None, int] = {}
        # For each member, the pooled action that each action is to it.
        self.action_codes = [
            np.array([codes.setdefault(key, len(codes)) for key in self._classify_actions(own)])
            for own in members
        ]
        self.action_names = [str(key) for key in codes]

    def select_local_members(self, models: Mapping[str, NumberModel]) -> Members:
        """Return the members whose own effects multiply only numbers that they see."""
        return {
            arguments: name
            for (arguments, name), renaming in zip(
                self.members.items(), self.renamings, strict=True
            )
            if {self.table.names[index] for index in models[name].get_factor_indices()}
            <= set(renaming.values())
        }

    def stack_members(self) -> NumericTable:
        """Return a table with the steps of one member after another."""
        table = self.table
        names = [name for name in self.renamings[0] if name in self.number_indices]
        sensors = [sensor for sensor in table.sensors if sensor.name in self.renamings[0]]
        columns = {
            sensor.name: range(items.start, items.stop)
            for sensor, items in zip(table.sensors, item_slices(table.sensors), strict=True)
        }
        number_indices = [
            [self.number_indices[renaming[name]] for name in names] for renaming in self.renamings
        ]
        item_indices = [
            [column for sensor in sensors for column in columns[renaming[sensor.name]]]
            for renaming in self.renamings
        ]
        return NumericTable(
            names,
            [table.roles[index] for index in number_indices[0]],
            np.concatenate([table.readings[indices] for indices in number_indices], axis=2),
            sensors,
            np.vstack([table.items[:, indices] for indices in item_indices]),
            table.is_cell[item_indices[0]],
            self.action_names,
            np.concatenate([codes[table.actions] for codes in self.action_codes]),
            table.seed,
        )

    def select_served_members(
        self, models: Mapping[str, NumberModel], pooled: NumberModel
    ) -> Members:
        """Return the members that `pooled` serves as well as their own `models`.

        A member differs if its error grows, or if it is significantly the only one with an effect.
        """
        member_count = len(self.members)
        assignments = pooled.assignments.reshape(member_count, -1)
        residuals = pooled.compute_residuals().reshape(member_count, -1)
        counts = np.array(
            [np.bincount(row + 1, minlength=len(pooled.effects) + 1)[1:] for row in assignments]
        )
        served = {}
        for position, (arguments, name) in enumerate(self.members.items()):
            model = models[name]
            exclusive_count = counts[position, counts[position] == counts.sum(axis=0)].sum()
            if not any(effect.spread for effect in model.effects):
                is_lost = (assignments[position] == UNASSIGNED) & (model.assignments != UNASSIGNED)
                exclusive_count += np.count_nonzero(is_lost)
            gain = float(exclusive_count * math.log(member_count))
            is_exclusive = is_significant(gain, math.log(counts.size))
            if not is_exclusive and not _is_more_accurate(model, residuals[position], member_count):
                served[arguments] = name
        return served

    def instantiate_proposal(
        self, pooled_table: NumericTable, pooled: NumberModel, models: Mapping[str, NumberModel]
    ) -> dict[str, Proposal]:
        """Return the effects and rules of `pooled` under the names of each member."""
        template = make_proposal(pooled_table, pooled)
        step_count = len(self.table.actions)
        sensors = {sensor.name: sensor for sensor in self.table.sensors}
        proposals = {}
        for position, name in enumerate(self.members.values()):
            renaming = dict(self.renamings[position])
            visible = set(renaming.values())
            indices = [self.number_indices[renaming[other]] for other in pooled_table.names]
            for sensor in pooled_table.sensors:
                member_items = sensors[self.renamings[position][sensor.name]].items
                renaming |= dict(zip(sensor.items, member_items, strict=True))
            rules = [
                self._instantiate_rule(rule, position, renaming, indices) for rule in template.rules
            ]
            own = make_proposal(self.table, models[name])
            foreign = {c for c in own.comparisons if c.number not in visible}
            proposals[name] = replace(
                own,
                effects=[effect.renamed(renaming) for effect in template.effects],
                labels=template.labels[:, position * step_count : (position + 1) * step_count],
                rules=rules,
                comparisons=collect_comparisons(rules) | foreign,
            )
        return proposals

    def _instantiate_rule(
        self, rule: Rule, position: int, renaming: Mapping[str, str], indices: list[int]
    ) -> Rule:
        """Return `rule` for the member at `position`. `indices` maps the pooled numbers."""
        step_count = len(self.table.actions)
        terms = tuple(tuple(indices[index] for index in term) for term in rule.fit.terms)
        actions = np.flatnonzero(np.isin(self.action_codes[position], rule.actions))
        return rule._replace(
            context=rename_context(rule.context, renaming),
            actions=tuple(actions.tolist()),
            rows=rule.rows[rule.rows // step_count == position] % step_count,
            fit=rule.fit._replace(terms=terms),
        )

    def _classify_actions(self, arguments: tuple) -> list[int | str | None]:
        """Return what each action is to the member with `arguments`.

        That is the index of its family if it acts on this member, None if it acts on another, and
        otherwise its own name.
        """
        keys: dict[str, int | None] = {
            name: index if own_arguments == arguments else None
            for index, family in enumerate(self.action_families)
            for own_arguments, name in family.items()
        }
        return [keys.get(name, name) for name in self.table.action_names]


def _is_more_accurate(model: NumberModel, pooled_residuals: np.ndarray, member_count: int) -> bool:
    """Return whether a member's own `model` pays for its parameters against `pooled_residuals`."""
    residuals = pooled_residuals[model.assignments != UNASSIGNED]
    error = float(np.square(model.compute_residuals()).sum())
    reduction = float(residuals @ residuals) - error
    # Two trees approximate a smooth curve differently, even if it is the same curve.
    reduction -= ROUNDING_PENALTY * (len(model.effects) - 1) * error
    reduction -= model.target.compute_error_floor(len(residuals))
    parameter_count = sum(len(fit.terms) for fit in model.fits[1:])
    description_length = math.log(member_count) + parameter_count * math.log1p(len(residuals)) / 2
    gain = compute_gaussian_gain(reduction, error, float(len(residuals)))
    return is_significant(gain, description_length)
