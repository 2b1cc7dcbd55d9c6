"""Experience whose sensors are facts about objects, and the PDDL signature that types them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clasm.base.errors import ClasmError, check_limit
from clasm.data.experience import Experience
from clasm.data.sensors import Sensor

ANY_TYPE = "object"

Typed = tuple[tuple[str, str], ...]  # names, each with its type
Declared = tuple[tuple[str, Typed], ...]  # names, each with its parameters


@dataclass(frozen=True)
class Signature:
    """A PDDL domain without its preconditions and effects. It has no name if none was given."""

    name: str = ""
    requirements: tuple[str, ...] = ()
    types: Typed = ()  # each with its parent
    constants: Typed = ()
    predicates: Declared = ()
    functions: Declared = ()
    actions: Declared = ()

    def is_a(self, kind: str, wanted: str) -> bool:
        """Several types with spaces between them mean either of them."""
        parents, accepted = dict(self.types), {*wanted.split()}

        def descends(own: str) -> bool:
            while own not in accepted and own != ANY_TYPE:
                own = parents.get(own, ANY_TYPE)
            return own in accepted

        return all(map(descends, kind.split()))


@dataclass(frozen=True, eq=False, repr=False)
class Trajectories(Experience):
    """Steps among objects. A fact that is not among the sensors is false throughout."""

    signature: Signature = Signature()

    @classmethod
    def concatenate(cls, parts: Sequence[Experience]) -> Experience:
        """The parts one after another, whatever their objects."""
        own = [part for part in parts if isinstance(part, Trajectories)]
        if len(own) < len(parts):
            raise ClasmError("Trajectories cannot be joined with other kinds of steps.")
        if len(own) == 1:
            return own[0]
        facts = tuple(map(Sensor, sorted({s.name for part in own for s in part.sensors})))
        names = tuple(sorted({name for part in own for name in part.action_names}))
        check_limit("items", len(facts))
        check_limit("actions", len(names))
        widened = [part.aligned(facts, names) for part in own]
        before, actions, after, starts = (
            np.concatenate([getattr(part, name) for part in widened])
            for name in ("before", "actions", "after", "declared_starts")
        )
        signature = next((p.signature for p in own if p.signature.name), Signature())
        return cls(facts, names, before, actions, after, starts, signature=signature)

    def require_same_sensors(self, other: Experience) -> None:
        """Any facts will do."""

    def aligned(self, sensors: tuple[Sensor, ...], action_names: tuple[str, ...]) -> Experience:
        if not all(sensor.kind == "binary" for sensor in sensors):
            return super().aligned(sensors, action_names)
        place = {sensor.name: at for at, sensor in enumerate(self.sensors)}
        if place.keys().isdisjoint(sensor.name for sensor in sensors):
            return super().aligned(sensors, action_names)  # another world, as its error says
        columns = [place.get(sensor.name, -1) for sensor in sensors]
        before, after = (
            np.pad(states, ((0, 0), (0, 1))).take(columns, axis=1)
            for states in (self.before, self.after)
        )
        widened = replace(self, sensors=sensors, before=before, after=after)
        return Experience.aligned(widened, sensors, action_names)
