"""Which transitions share their parameters, and which sensors share their rate.

A *situation* is a sensor's value under an action. In the ground layout, each has its own
distribution of next values. In the lifted layout, a *view* holds all the actions of one verb, and
the facts of a family share a distribution if the action's arguments fill the same positions.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clasm.core.families import Members
from clasm.data.experience import Experience
from clasm.data.facts import Trajectories
from clasm.data.sensors import Sensor
from clasm.induction.criterion import compute_table_gain, is_significant
from clasm.induction.noise.readings import NO_ACTION, Readings
from clasm.induction.object_families import propose_object_families

NO_SENSOR = -1


class Layout(NamedTuple):
    """The indices of values, situations and slots. A slot is a fact about an action's arguments."""

    offsets: np.ndarray  # for each sensor, the index of its first value; then the number of values
    groups: np.ndarray  # for each sensor, the first of the sensors that share its rate
    is_ground: np.ndarray  # for each sensor, whether it is outside the families
    views: np.ndarray  # for each action
    situations: np.ndarray  # actions x sensors: the situation of the sensor's first value
    situation_groups: np.ndarray  # for each situation, the group of its sensors
    situation_values: np.ndarray  # for each situation, the value that its sensors have
    is_unrelated: np.ndarray  # for each situation, whether its facts are outside the slots
    slots: np.ndarray  # actions x slots: the sensor that fills each, or NO_SENSOR


def build_layout(experience: Experience, readings: Readings) -> Layout:
    """Return the lifted layout if `experience` has objects and `readings` agree with it."""
    sensors = experience.senses
    is_declared = isinstance(experience, Trajectories)
    indices = {s.name: index for index, s in enumerate(sensors) if s.kind != "ranges"}
    families, verbs = propose_object_families(list(indices), experience.action_names, is_declared)
    members = [
        {arguments: indices[name] for arguments, name in family.items()}
        for family in families.values()
        if len({sensors[indices[name]].values for name in family.values()}) == 1
    ]
    if members and (verbs or is_declared):
        layout = _build_lifted_layout(experience, members, list(verbs.values()))
        if is_declared or not _has_ground_effects(layout, readings):
            return layout
    return _build_ground_layout(sensors, np.arange(len(experience.action_names)))


def _build_ground_layout(sensors: Sequence[Sensor], views: np.ndarray) -> Layout:
    """Return the layout with a situation for each of the `views` and each value of `sensors`."""
    sizes = [len(sensor.values) for sensor in sensors]
    offsets = np.cumsum([0, *sizes])
    owners = np.repeat(np.arange(len(sensors)), sizes)
    view_count = views.max() + 1
    return Layout(
        offsets=offsets,
        groups=np.arange(len(sensors)),
        is_ground=np.ones(len(sensors), bool),
        views=views,
        situations=np.add.outer(views * offsets[-1], offsets[:-1]),
        situation_groups=np.tile(owners, view_count),
        situation_values=np.tile(np.arange(offsets[-1]) - offsets[owners], view_count),
        is_unrelated=np.zeros(view_count * offsets[-1], bool),
        slots=np.zeros((len(views), 0), np.int64),
    )


def _build_lifted_layout(
    experience: Experience, families: list[dict[tuple, int]], verbs: list[Members]
) -> Layout:
    """Return the layout for `families`, each of which maps arguments to a sensor's index."""
    objects = {name: None for family in families for arguments in family for name in arguments}
    object_indices = {name: index for index, name in enumerate(objects)}
    views, roles = _assign_roles(experience, verbs, object_indices)
    ground = _build_ground_layout(experience.senses, views)
    situation_groups = ground.situation_groups.tolist()
    situation_values = ground.situation_values.tolist()
    slot_counts = np.zeros(views.max() + 1, int)
    filled_slots = []
    for family in families:
        sensors = np.array(list(family.values()))
        arguments = np.array([[object_indices[name] for name in names] for names in family])
        value_count = len(experience.senses[sensors[0]].values)
        ground.groups[sensors] = sensors[0]
        ground.is_ground[sensors] = False
        # A pattern numbers the view, and the role of the object in each position of the fact.
        patterns = np.repeat(views[:, None], len(sensors), axis=1)
        for position in arguments.T:
            patterns = _renumber(patterns * (roles.max() + 1) + roles[:, position])
        ground.situations[:, sensors] = len(situation_groups) + value_count * patterns
        situation_groups += [sensors[0]] * (value_count * (patterns.max() + 1))
        situation_values += list(range(value_count)) * (patterns.max() + 1)
        actions, members = np.nonzero((roles > 0)[:, arguments].all(axis=2))
        for pattern in np.unique(patterns[actions, members]):
            is_match = patterns[actions, members] == pattern
            view = views[actions[is_match][0]]
            filled_slots.append((actions[is_match], slot_counts[view], sensors[members[is_match]]))
            slot_counts[view] += 1
    slots = np.full((len(views), slot_counts.max()), NO_SENSOR)
    is_unrelated = np.arange(len(situation_groups)) >= len(ground.situation_groups)
    for actions, slot, sensors in filled_slots:
        slots[actions, slot] = sensors
        situation = ground.situations[actions[0], sensors[0]]
        is_unrelated[situation : situation + len(experience.senses[sensors[0]].values)] = False
    return ground._replace(
        situation_groups=np.array(situation_groups),
        situation_values=np.array(situation_values),
        is_unrelated=is_unrelated,
        slots=slots,
    )


def _assign_roles(
    experience: Experience, verbs: list[Members], object_indices: dict
) -> tuple[np.ndarray, np.ndarray]:
    """Return each action's view, and the role of each object in each action.

    A role numbers the positions that an object has among the arguments and the constants. It is 0
    for an object that has none.
    """
    constants = experience.signature.constants if isinstance(experience, Trajectories) else ()
    bindings = {
        name: (view, arguments)
        for view, verb in enumerate(verbs)
        for arguments, name in verb.items()
    }
    views = np.empty(len(experience.action_names), np.int64)
    roles = np.zeros((len(views), len(object_indices)), np.int64)
    role_indices: dict[tuple, int] = {(): 0}
    for action, action_name in enumerate(experience.action_names):
        views[action], arguments = bindings.get(action_name, (len(verbs) + action, ()))
        names = [*arguments, *(name for name, _ in constants)]
        for name in filter(object_indices.__contains__, names):
            positions = tuple(index for index, other in enumerate(names) if other == name)
            role = role_indices.setdefault(positions, len(role_indices))
            roles[action, object_indices[name]] = role
    return _renumber(views), roles


def _renumber(codes: np.ndarray) -> np.ndarray:
    """Return the rank of each of `codes` among their distinct values."""
    return np.asarray((np.cumsum(np.bincount(codes.ravel()) > 0) - 1)[codes])


def _has_ground_effects(layout: Layout, readings: Readings) -> bool:
    """Return whether the changes outside the slots of `layout` depend on the ground action."""
    is_known = (readings.values[:-1] >= 0) & (readings.values[1:] >= 0)
    is_changed = is_known & (readings.values[:-1] != readings.values[1:])
    counts = np.zeros((*layout.situations.shape, 2))
    order = np.argsort(readings.actions[:-1], kind="stable")
    actions, starts = np.unique(readings.actions[order], return_index=True)
    for action, steps in zip(actions, np.split(order, starts[1:]), strict=True):
        if action != NO_ACTION:
            counts[action, :, 0] = is_changed[steps].sum(axis=0)
            counts[action, :, 1] = is_known[steps].sum(axis=0) - counts[action, :, 0]
            counts[action, layout.slots[action][layout.slots[action] != NO_SENSOR]] = 0
    counts = counts.reshape(-1, 2)
    pooled = np.zeros((len(layout.situation_groups), 2))
    np.add.at(pooled, layout.situations.ravel(), counts)
    gain = compute_table_gain(counts) - compute_table_gain(pooled)
    return is_significant(float(gain), 0.5 * np.log1p(counts.sum(axis=1)).sum())
