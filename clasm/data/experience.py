"""Experience: the transitions that every learner reads."""

import hashlib
import logging
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np

from clasm.base.errors import ClasmError, check_limit, some
from clasm.data.amounts import amounts_of, in_ranges, is_measured
from clasm.data.columns import (
    EMPTY,
    MISSING,
    column_of,
    join_columns,
    outcome_of,
    relabelled,
    transposed,
)
from clasm.data.effect_labels import ReadingLookup, label_effects
from clasm.data.numbered import strangers
from clasm.data.packed import States, is_long, joined, stretch_of
from clasm.data.positions import Positions
from clasm.data.sensors import (
    UNKNOWN,
    UNSEEN,
    Column,
    Role,
    Sensor,
    code_type,
    item_names,
    item_slices,
)
from clasm.data.spelling import spell

log = logging.getLogger("clasm")

TRUE_STATE = "(true state)"  # among the raw readings of a world that knows its hidden state
PREDICTED: tuple[Role, ...] = ("reward", "end")  # a time limit is no fact about the world
CACHED_COLUMN_COUNT = 32  # decoded at once while effects are labelled; bounds the memory
OUTCOME_NAMES = {"reward": "reward", "end": "end", "limit": "truncated"}


@dataclass(frozen=True)
class Reading:
    """How a log was read."""

    columns: dict[str, str]  # each column's role or type, as `read_log` takes them
    alignment: str
    missing: tuple[str, ...] = ()

    @property
    def options(self) -> dict[str, Any]:
        """The keywords with which `read_log` reads another log in the same way. Plain JSON."""
        return {"like": asdict(self) | {"missing": list(self.missing)}}


@dataclass(frozen=True, eq=False, repr=False)
class Experience:
    """Transitions in time order. `before` and `after` hold item values: 1, 0, or -1 for Unknown.

    A reward and an end are the last sensors. They read 0 before each step, and after it what the
    step brought.
    """

    sensors: tuple[Sensor, ...]
    action_names: tuple[str, ...]
    before: np.ndarray  # steps x items
    actions: np.ndarray  # indices into action_names; -1 for an action that is not among them
    after: np.ndarray
    declared_starts: np.ndarray  # the steps that their source says begin an episode
    # Readings (2 x steps) that the items do not preserve: those cut into ranges or unseen, and
    # those set aside. A model that was trained on other steps may read them differently.
    raw: dict[str, Column] = field(default_factory=dict)
    places: np.ndarray | None = None  # each step's row, if its log was in another order
    # What the source says of each step's "reward", "end" and time "limit", even if always 0.
    outcomes: dict[str, Column] = field(default_factory=dict)
    reading: Reading | None = None  # of a log
    positions: Positions = field(default_factory=Positions)  # in a world
    # The numbers that each action carried, if any. `actions` then names their ranges.
    amounts: tuple[Column, ...] = ()

    @classmethod
    def from_arrays(
        cls,
        before: Any,
        actions: Any,
        after: Any,
        *,
        names: Sequence[str] | None = None,
        episodes: Any = None,
        rewards: Any = None,
        terminated: Any = None,
        truncated: Any = None,
    ) -> Experience:
        """Experience from two arrays of steps x sensors (or x grid), and each step's action.

        NaN is Unknown. `rewards`, `terminated` and `truncated` are what each step brought. A new
        episode starts after either flag, where `episodes` changes, and wherever a row of `before`
        differs from the row of `after` above it.
        """
        if names is None and hasattr(before, "columns"):
            names = [str(name) for name in before.columns]
        if hasattr(after, "columns") and set(map(str, after.columns)) == set(names or ()):
            after = after[sorted(after.columns, key=lambda c: list(names or ()).index(str(c)))]
        before, after = _as_table(before, "before"), _as_table(after, "after")
        actions = np.asarray(actions)
        if before.shape != after.shape:
            raise ClasmError(f"before has shape {before.shape}, but after has {after.shape}.")
        steps, cells, width = len(before), before.shape[1:], math.prod(before.shape[1:])
        before, after = before.reshape(steps, width), after.reshape(steps, width)
        vectors = actions.ndim == 2 and actions.shape[1] > 1 and actions.dtype.kind == "f"
        if actions.shape[:1] != (steps,) or not (vectors or actions.size == steps):
            raise ClasmError(f"actions has shape {actions.shape}, but there are {steps} steps.")
        if steps == 0:
            raise ClasmError("The arrays hold no steps.")
        check_limit("items", width)
        form = "x{}" if len(cells) == 1 else "cell[{}]"
        names = (
            [form.format(",".join(map(str, at))) for at in np.ndindex(cells)]
            if names is None
            else list(names)
        )
        if len(names) != width:
            raise ClasmError(f"There are {len(names)} names for {width} sensors.")
        starts = np.zeros(steps, bool)
        if episodes is not None:
            episodes = np.asarray(episodes)
            if episodes.shape != (steps,):
                raise ClasmError(f"episodes has shape {episodes.shape}, not ({steps},).")
            starts[1:] = episodes[1:] != episodes[:-1]
        outcomes = outcomes_from(steps, names, reward=rewards, end=terminated, limit=truncated)
        for role in outcomes.keys() - {"reward"}:
            starts[1:] |= outcomes[role].numbers()[:-1] == 1
        readings = transposed(np.vstack([before, after]))
        columns = [column_of(name, row) for name, row in zip(names, readings, strict=True)]
        rows = np.arange(2 * steps).reshape(2, steps)
        amounts = amounts_of(actions) if vectors else []
        taken = column_of("action", actions.reshape(steps, -1)[:, 0], missing=EMPTY)
        return cls.from_columns(columns, rows, taken, starts, outcomes=outcomes, amounts=amounts)

    @classmethod
    def from_columns(
        cls,
        columns: Sequence[Column],
        rows: np.ndarray,
        actions: Column,
        starts: np.ndarray,
        categorical: Collection[str] = (),
        aside: Sequence[Column] = (),
        *,
        numeric: Collection[str] = (),
        outcomes: Mapping[str, Column] | None = None,
        even_if_zero: Collection[str] = (),
        amounts: Sequence[Column] = (),
    ) -> Experience:
        """Experience whose step t goes from reading `rows[0, t]` to `rows[1, t]` of each column.

        Row -1 is a state that was not logged. `outcomes` have a reading for each step; one that is
        always 0 becomes no sensor, unless its role is in `even_if_zero`.
        """
        if not columns:
            raise ClasmError("There are no sensors to learn from.")
        if (actions.codes < 0).any():
            raise ClasmError(f"Step {np.argmax(actions.codes < 0)} has no action.")
        if not amounts and actions.is_numeric and is_measured(actions.labels):
            amounts = [actions]
        actions = in_ranges(amounts) if amounts else actions
        check_limit("actions", len(actions.labels))
        outcomes = dict(outcomes or {})
        sensors = [Sensor.infer(c, c.name in categorical, c.name in numeric) for c in columns]
        told = {role: _from_rest(outcomes[role]) for role in PREDICTED if role in outcomes}
        brought = {
            Sensor.of_outcome(column, role): column
            for role, column in told.items()
            if role in even_if_zero or np.nan_to_num(column.numbers()).any()
        }
        _check_items([*sensors, *brought], len(starts))
        read = (_at(column, rows) for column in columns)
        before, after = _encode([*sensors, *brought], chain(read, brought.values()), len(starts))
        cut = [c for s, c in zip(sensors, columns, strict=True) if s.kind == "ranges"]
        raw = {column.name: _at(column, rows) for column in (*cut, *aside)}
        raw |= {s.name: column for s, column in brought.items() if s.kind == "ranges"}
        names, taken = tuple(actions.texts()), actions.codes.astype(np.int32)
        steps = before, taken, after, starts
        return cls((*sensors, *brought), names, *steps, raw, None, outcomes, amounts=(*amounts,))

    @classmethod
    def concatenate(cls, parts: Sequence[Experience]) -> Experience:
        """The parts one after another. Their sensors are matched by name, and outcomes by role."""
        first = parts[0]
        if len(parts) == 1:
            return first
        for part in parts[1:]:
            first.require_same_sensors(part)
        starts = np.concatenate([part.declared_starts for part in parts])
        named = {role: c.name for part in parts[::-1] for role, c in part.outcomes.items()}
        outcomes = {
            role: join_columns([part._outcome(role, name) for part in parts])
            for role, name in named.items()
        }
        measured = any(part.amounts for part in parts)
        cut = measured or any(sensor.kind == "ranges" for sensor in first.sensors)
        if all(part._has_layout_of(first) for part in parts) and not cut:
            before, after = joined([p.before for p in parts]), joined([p.after for p in parts])
            actions = np.concatenate([part.actions for part in parts])
            layout = first.sensors, first.action_names
            return cls(*layout, before, actions, after, starts, outcomes=outcomes)
        senses = {
            s.name: s
            for part in parts
            for s in part.senses
            if s.name not in first.raw or s in first.senses
        }
        columns = [join_columns([part._column_if_any(name) for part in parts]) for name in senses]
        taken = join_columns(
            [Column("action", np.array(part.action_names, object), part.actions) for part in parts]
        )
        carried = [part.amounts or part._as_amounts() for part in parts if measured]
        if len({*map(len, carried)}) > 1 or not all(c.is_numeric for own in carried for c in own):
            raise ClasmError("The steps differ in how many numbers their actions carry.")
        return cls.from_columns(
            [replace(column, codes=column.codes.ravel()) for column in columns],
            np.arange(2 * len(starts)).reshape(2, -1),
            taken,
            starts,
            {s.name for s in senses.values() if s.declared and s.kind == "categorical"},
            numeric={s.name for s in senses.values() if s.declared and s.kind == "ranges"},
            outcomes=outcomes,
            even_if_zero={sensor.role for part in parts for sensor in part.sensors},
            amounts=list(map(join_columns, zip(*carried, strict=True))),
        )

    @property
    def senses(self) -> tuple[Sensor, ...]:
        """The sensors that are no outcomes."""
        return tuple(sensor for sensor in self.sensors if sensor.role == "sensor")

    @property
    def rewards(self) -> np.ndarray:
        """Each step's reward: NaN where its cell was empty, and 0 if the source has none."""
        return (
            self.outcomes["reward"].numbers() if "reward" in self.outcomes else np.zeros(len(self))
        )

    @property
    def terminated(self) -> np.ndarray:
        """Whether each step ended its episode."""
        return self._outcome("end", "").numbers() == 1

    @property
    def truncated(self) -> np.ndarray:
        """Whether a time limit stopped the episode after each step."""
        return self._outcome("limit", "").numbers() == 1

    @cached_property
    def items(self) -> tuple[str, ...]:
        return item_names(self.sensors)

    @cached_property
    def starts(self) -> np.ndarray:
        """Whether each step begins an episode, or does not go on from where the last one ended."""
        starts = self.declared_starts.copy()
        sensed = len(item_names(self.senses))
        stride = stretch_of(len(self.items))
        for first in range(1, len(self), stride):
            now = self.before[first : first + stride, :sensed]
            differs = now != self.after[first - 1 : first - 1 + len(now), :sensed]
            if not all(sensor.is_read for sensor in self.senses):
                differs = differs[:, _read_items(self.senses)]
            starts[first : first + stride] |= differs.any(axis=1)
        return starts

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return (
            f"<Experience: {len(self):,} steps, {len(self.items):,} items, "
            f"{len(self.action_names):,} actions>"
        )

    def __getitem__(self, steps: slice) -> Experience:
        """A stretch of consecutive steps."""
        if not isinstance(steps, slice) or steps.step not in (None, 1):
            raise TypeError("Experience takes a slice of consecutive steps, such as [:1000].")
        return self._taken(steps)

    @property
    def is_long(self) -> bool:
        """Whether it is too long to be worked on whole."""
        return is_long(len(self), len(self.items))

    def stretches(self) -> Iterator[Experience]:
        """Itself, or if it is long, one part after another."""
        stride = stretch_of(len(self.items))
        firsts = range(0, len(self), stride)
        return (self[at : at + stride] for at in firsts) if self.is_long else iter([self])

    def excerpt(self, kept: np.ndarray) -> Experience:
        """The steps that are marked, with a new episode after each gap."""
        rows = np.flatnonzero(kept)
        starts = self.starts[rows] | (np.diff(rows, prepend=-1) > 1)
        return replace(self._taken(rows), declared_starts=starts)

    def _taken(self, steps: slice | np.ndarray) -> Experience:
        return replace(
            self,
            before=self.before[steps],
            actions=self.actions[steps],
            after=self.after[steps],
            declared_starts=self.declared_starts[steps],
            raw={name: column.take(steps) for name, column in self.raw.items()},
            places=None if self.places is None else self.places[steps],
            outcomes={role: column.take(steps) for role, column in self.outcomes.items()},
            amounts=tuple(column.take(steps) for column in self.amounts),
        )

    def require_same_sensors(self, other: Experience) -> None:
        """A column that one of the two has set aside, as a counter or an id, still counts."""
        if self.sensors != other.sensors:
            mine, theirs = ({sensor.name for sensor in one.senses} for one in (self, other))
            if odd := strangers(
                sorted(mine - theirs - {*other.raw} | theirs - mine - {*self.raw}), mine & theirs
            ):
                raise ClasmError(f"The steps differ in these sensors: {some(odd)}.")

    def digest(self) -> str:
        """A hash of the steps, to tell whether a run was made from them."""
        digest = hashlib.sha256(repr((self.items, self.action_names)).encode())
        stride = stretch_of(len(self.items))
        for array in (self.before, self.actions, self.after, self.starts):
            for first in range(0, len(self), stride):
                digest.update(np.ascontiguousarray(array[first : first + stride]).data)
        for column in (
            *self.amounts,
            *(self.raw[s.name] for s in self.sensors if s.kind == "ranges" and s.name in self.raw),
        ):
            digest.update(column.lookup(column.labels.astype(float), np.nan).tobytes())
        return digest.hexdigest()

    def column(self, name: str) -> Column:
        """What one sensor read before and after each step (2 x steps)."""
        found = self._sensors_by_name.get(name) or self._sensors_by_name.get(name.lower())
        for column in self.raw.values():
            if column.name == found[0].name if found else column.name.lower() == name.lower():
                return column
        if found is None:
            present = some(sensor.name for sensor in self.sensors)
            raise ClasmError(f"Sensor {name!r} is missing. The sensors here are: {present}.")
        sensor, place = found
        codes = [sensor.decode(np.asarray(side[:, place])) for side in (self.before, self.after)]
        return Column(name, sensor.labels(), np.stack(codes))

    def numbers(self, name: str) -> np.ndarray:
        """A numeric sensor's readings before and after each step (2 x steps); NaN for Unknown."""
        column = self.column(name)
        return column.lookup(column.labels.astype(float), np.nan)

    def aligned(self, sensors: tuple[Sensor, ...], action_names: tuple[str, ...]) -> Experience:
        """The same steps in terms of a model's sensors and actions.

        After each step, every effect of a number that explains the step is On (`label_effects`).
        """
        if (sensors, action_names) == (self.sensors, self.action_names):
            return self
        before, after, starts, raw = self.before, self.after, self.declared_starts, dict(self.raw)
        if sensors != self.sensors:
            columns = [self._readings(sensor, sensors) for sensor in sensors]
            unseen = []
            for sensor, column in zip(sensors, columns, strict=True):
                strange = sensor.label_codes(column) == UNSEEN
                if strange.any():
                    strange &= column.counts() > 0
                unseen += [f"{sensor.name}={spell(v)}" for v in column.labels[strange].tolist()]
                if strange.any() or sensor.kind == "number":
                    raw[sensor.name] = replace(column, name=sensor.name)
                # What read only 0 and 1 so far may be a count, or a numbered state.
                counts = column.is_numeric and not (column.labels % 1).any()
                if sensor.kind == "binary" and len(strange) and strange.all() and not counts:
                    found = some(column.texts())
                    raise ClasmError(f"Sensor {sensor.name!r} should be binary, but holds {found}.")
            if unseen:
                log.warning("The model never saw these values: %s.", some(unseen))
            before, after = _encode(sensors, columns, len(self), _make_reading_lookup(raw))
            if not all(sensor.is_read for sensor in sensors):
                starts = self.starts
        if any(sensor.role == "amount" for sensor in sensors):
            steps = before, np.zeros_like(self.actions), after, starts
            return Experience(
                sensors, action_names, *steps, raw, None, self.outcomes, amounts=self.amounts
            )
        spelled = self.positions.actions_for(action_names, self.action_names)
        names = Column("action", np.array(spelled, object), self.actions)
        codes = Sensor("action", "categorical", action_names).label_codes(names)
        if (codes == UNSEEN).any():
            unseen_actions = some(names.labels[codes == UNSEEN])
            log.warning(
                "The model predicts no change for actions it never saw: %s.", unseen_actions
            )
        actions = names.lookup(np.maximum(codes, -1).astype(np.int32), -1)
        steps = before, actions, after, starts
        return Experience(
            sensors, action_names, *steps, raw, None, self.outcomes, amounts=self.amounts
        )

    def _readings(self, sensor: Sensor, sensors: Sequence[Sensor]) -> Column:
        if sensor.compares:
            return self._readings(
                next(s for s in sensors if s.name == sensor.compares.number), sensors
            )
        if sensor.role == "amount":
            place = [s for s in sensors if s.role == "amount"].index(sensor)
            if place < len(self.amounts):
                return replace(self.amounts[place], codes=np.stack([self.amounts[place].codes] * 2))
            taken = column_of(sensor.name, np.array(self.action_names))
            return replace(taken, codes=np.stack([taken.codes[self.actions]] * 2))
        if sensor.role != "sensor":
            return _from_rest(self._outcome(sensor.role, sensor.name))
        name = self.positions.sensor(sensor.name)
        column = self.positions.readings_for(sensor, replace(self.column(name), name=name))
        if column.is_numeric:
            return column
        unknown = {text for text in column.labels if text.lower() in MISSING} - {*sensor.values}
        return relabelled(column, ["" if text in unknown else text for text in column.labels])

    def _as_amounts(self) -> tuple[Column, ...]:
        """The numbers in its actions' names, which a few steps take for codes."""
        from clasm.data.values import entries, parsed  # pandas would slow every command's start

        taken = Column("action", np.array(self.action_names, object), self.actions)
        return tuple(parsed(column, False) for column in entries(taken))

    def _column_if_any(self, name: str) -> Column:
        """A member that this part's world lacks is Unknown."""
        if name in self.raw or name.lower() in self._sensors_by_name:
            return self.column(name)
        return Column(name, np.zeros(0), np.full((2, len(self)), UNKNOWN, np.int8))

    def _outcome(self, role: str, name: str) -> Column:
        unknown = Column(name, np.zeros(0), np.full(len(self), UNKNOWN, np.int8))
        return replace(self.outcomes.get(role, unknown), name=name)

    @cached_property
    def _sensors_by_name(self) -> dict[str, tuple[Sensor, slice]]:
        pairs = list(zip(self.sensors, item_slices(self.sensors), strict=True))
        return {pair[0].name.lower(): pair for pair in pairs} | {p[0].name: p for p in pairs}

    def _has_layout_of(self, other: Experience) -> bool:
        return (self.sensors, self.action_names) == (other.sensors, other.action_names)


def require_steps(experience: object) -> None:
    if not isinstance(experience, Experience):
        raise ClasmError(
            f"Expected an Experience, not a {type(experience).__name__}. "
            "Make one with read_log, record or Experience.from_arrays."
        )
    if not len(experience):
        raise ClasmError("The experience holds no steps.")


def outcomes_from(steps: int, taken: Collection[str], **arrays: Any) -> dict[str, Column]:
    """The arrays given for "reward", "end" and "limit", under names that are not `taken`."""
    outcomes = {}
    for role, values in arrays.items():
        if values is not None:
            name, values = OUTCOME_NAMES[role], np.ravel(values)
            if len(values) != steps:
                raise ClasmError(f"{name} has {len(values):,} entries for {steps:,} steps.")
            name = f"step_{name}" if name in taken else name
            outcomes[role] = outcome_of(column_of(name, values), role)
    return outcomes


def _read_items(sensors: Sequence[Sensor]) -> np.ndarray:
    return np.repeat([s.is_read for s in sensors], [len(s.items) for s in sensors])


def _from_rest(outcome: Column) -> Column:
    """An outcome's readings before and after each step."""
    labels = np.union1d(outcome.labels, 0.0)
    after = outcome.lookup(
        labels.searchsorted(outcome.labels).astype(code_type(len(labels))), UNKNOWN
    )
    resting = np.full_like(after, labels.searchsorted(0.0))
    return Column(outcome.name, labels, np.stack([resting, after]))


def _check_items(sensors: Sequence[Sensor], steps: int) -> None:
    items, widest = item_names(sensors), max(sensors, key=lambda sensor: len(sensor.values))
    check_limit("items", len(items), f"Sensor {widest.name!r} has {len(widest.values):,} values.")
    check_limit("steps times items", steps * len(items), "Use fewer steps.")
    if repeated := [name for name, count in Counter(items).items() if count > 1]:
        raise ClasmError(f"More than one item is named {some(repeated)}.")


def _at(column: Column, rows: np.ndarray) -> Column:
    """Its readings in these rows, of which -1 is Unknown."""
    codes = column.codes
    return replace(column, codes=np.append(codes, codes.dtype.type(UNKNOWN)).take(rows))


def _make_reading_lookup(columns: Mapping[str, Column]) -> ReadingLookup:
    """Return a function that decodes the numeric column with a given name among `columns`."""

    @lru_cache(CACHED_COLUMN_COUNT)
    def get_readings(name: str) -> np.ndarray:
        return columns[name].lookup(columns[name].labels.astype(float), np.nan)

    return get_readings


def _encode(
    sensors: Sequence[Sensor],
    columns: Iterable[Column],
    steps: int,
    get_readings: ReadingLookup | None = None,
) -> tuple[Any, Any]:
    """Return the states before and after each step. A threshold is Unknown after a step.

    `get_readings` supplies the readings from which the effects of number sensors are labelled.
    """
    width = item_slices(sensors)[-1].stop

    def items() -> Iterator[np.ndarray]:
        for sensor, column in zip(sensors, columns, strict=True):
            labels = None
            if get_readings and sensor.kind == "number" and sensor.is_predicted:
                labels = label_effects(sensor, get_readings)
            for index, item in enumerate(sensor.encode(column)):
                if not sensor.is_read:
                    item[1] = UNKNOWN if labels is None else labels[index]
                yield item

    if is_long(steps, width):
        return States.of_both_sides(items())
    # Stacking by item and transposing once is much faster than filling strided columns.
    planes = np.fromiter(items(), np.dtype((np.int8, (2, steps))), width)
    return transposed(planes[:, 0]), transposed(planes[:, 1])


def _as_table(values: Any, name: str) -> np.ndarray:
    try:
        table = np.asarray(values)
    except ValueError:
        raise ClasmError(f"The rows of {name} differ in length.") from None
    if not table.ndim:
        raise ClasmError(f"{name} has shape {table.shape}; it should be steps x sensors.")
    return table[:, None] if table.ndim == 1 else table
