"""Reading states and goals as people write them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from clasm.base.errors import ClasmError, UnseenValue, some
from clasm.base.literals import item_of, value_of
from clasm.core.terms import Condition, Conditions, Phrase, Term
from clasm.core.vocabulary import Vocabulary
from clasm.data.columns import column_of_text
from clasm.data.sensors import OFF, ON, TRUTH, UNKNOWN, UNSEEN, Sensor, item_names, item_slices
from clasm.data.spelling import NUMBER, spell

MOST_PIECES = 8  # of one name, between its commas
COMPARISON = re.compile(rf"(.+?)\s*(<=|>=|<|>)\s*({NUMBER.pattern})", re.IGNORECASE)
RELATIONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
EQUAL = 1e-9  # of a number: what rounding may leave of a sum that is exact
NO_BOUNDS = np.zeros((0, 2))


def read_conditions(given: Any, vocabulary: Vocabulary) -> Conditions:
    """From "door=open,lamp=0,~wet,temp>=20", a dict of sensors or items, or a list of terms."""
    if hasattr(given, "items"):
        said = [
            _assignment(str(name), spell(value), vocabulary)
            for name, value in given.items()
            if value is not None
        ]
    else:
        terms = _split(given, vocabulary) if isinstance(given, str) else given
        said = [_term(str(term).strip(), vocabulary) for term in terms if str(term).strip()]
    found = [condition for own in said for condition in own]
    numeric = [c for c in found if c.term.name in vocabulary.numbers] if vocabulary.numbers else []
    literals = set(vocabulary.literals(c for c in found if c not in numeric))
    bounds = _bounds(numeric, vocabulary)
    if not vocabulary.consistent(literals) or (numeric and (bounds[:, 0] > bounds[:, 1]).any()):
        raise ClasmError(f"These conditions contradict each other: {some(found, 20)}.")
    return (*vocabulary.spelled(literals), *numeric)


def compiled_goal(goal: Conditions, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Its literals; and unless it says nothing of numbers, the least and the most for each."""
    numeric = [c for c in goal if c.term.name in vocabulary.numbers] if vocabulary.numbers else []
    literals = np.array(vocabulary.literals(c for c in goal if c not in numeric), np.int64)
    return literals, _bounds(numeric, vocabulary)


def read_state(given: Any, vocabulary: Vocabulary) -> np.ndarray:
    """Item values, from conditions or from a row of an Experience. The rest are Unknown."""
    state, given = np.full(len(vocabulary.items), UNKNOWN, np.int8), _readings(given, vocabulary)
    if isinstance(given, np.ndarray):
        state[: len(given)] = given
        return state
    if vocabulary.signature:
        state[: len(vocabulary.primitive_items)] = OFF
    values = state.tolist()
    for literal in compiled_goal(read_conditions(given, vocabulary), vocabulary)[0].tolist():
        span = vocabulary.alternatives[item_of(literal)]
        if value_of(literal):
            values[span] = [OFF] * (span.stop - span.start)
        values[item_of(literal)] = value_of(literal)
    return np.array(values, np.int8)


def read_numbers(given: Any, vocabulary: Vocabulary) -> np.ndarray:
    """NaN for Unknown. A number that is only compared takes the nearest value that is allowed."""
    numbers = np.full(len(vocabulary.numbers), np.nan)
    if not len(numbers) or isinstance(given := _readings(given, vocabulary), np.ndarray):
        return numbers
    bounds = compiled_goal(read_conditions(given, vocabulary), vocabulary)[1].tolist()
    for at, (own, sensor) in enumerate(zip(bounds, vocabulary.numbers.values(), strict=False)):
        exact = own[1] - own[0] < 3 * EQUAL * max(1, abs(own[0])) < np.inf
        whole = sensor.scale and sensor.scale.whole and not exact
        known = [
            b for b in ((np.ceil(own[0]), np.floor(own[1])) if whole else own) if np.isfinite(b)
        ]
        numbers[at] = float(f"{np.mean(known):.12g}") if exact else np.mean(known or np.nan)
    return numbers


def _readings(row: Any, vocabulary: Vocabulary) -> Any:
    """A row of the log's items as readings, if the model has others. A range gives no number."""
    if not isinstance(row, np.ndarray):
        return row
    own, sensed = len(vocabulary.primitive_items), len(item_names(vocabulary.sensed))
    sizes = (own,), (sensed or own,), (len(vocabulary.items),)
    if row.shape not in sizes or not np.isin(row, (OFF, ON, UNKNOWN)).all():
        raise ClasmError(f"A state holds 0, 1 or -1 for each of the {sensed or own} items.")
    if len(row) != sensed:
        return row
    codes = (
        int(s.decode(row[at]))
        for s, at in zip(vocabulary.sensed, item_slices(vocabulary.sensed), strict=True)
    )
    return {
        sensor.name: code if sensor.kind == "binary" else sensor.values[code]
        for sensor, code in zip(vocabulary.sensed, codes, strict=True)
        if code != UNKNOWN and not (sensor.kind == "ranges" and sensor.name in vocabulary.numbers)
    }


def _bounds(numeric: Sequence[Condition], vocabulary: Vocabulary) -> np.ndarray:
    if not numeric:
        return NO_BOUNDS
    bounds = np.tile([-np.inf, np.inf], (len(vocabulary.numbers), 1))
    for condition in numeric:
        own, edge = (
            bounds[list(vocabulary.numbers).index(condition.term.name)],
            float(str(condition.value)),
        )
        below, above, slack = (
            np.nextafter(edge, -np.inf),
            np.nextafter(edge, np.inf),
            EQUAL * max(1, abs(edge)),
        )
        allowed = {
            ("<", True): (-np.inf, below),
            ("<", False): (edge, np.inf),
            ("<=", True): (-np.inf, edge),
            ("<=", False): (above, np.inf),
            ("=", True): (edge - slack, edge + slack),
        }.get((condition.relation, condition.on))
        if allowed is None:
            raise ClasmError(f"Compare the number {condition.term} with =, <, <=, > or >=.")
        own[:] = max(own[0], allowed[0]), min(own[1], allowed[1])
    return bounds


def sensors_named(given: Any) -> list[str]:
    """The names that some conditions may be about, whether or not a model knows them."""
    if isinstance(given, np.ndarray):
        return []
    terms = _pieces(given) if isinstance(given, str) else given
    return [re.split("[<>=]", str(term).strip(" ~!"))[0].strip(" !") for term in terms]


def _pieces(text: str) -> list[str]:
    """Split at commas, except those within brackets."""
    return re.split(r",(?![^()\[\]]*[)\]])", text)


def _split(text: str, vocabulary: Vocabulary) -> list[str]:
    """At commas, except those within an item's name."""
    pieces, terms, at = _pieces(text), list[str](), 0
    while at < len(pieces):
        ends = range(at + 1, min(len(pieces), at + MOST_PIECES) + 1)
        joined = {end: ",".join(pieces[at:end]) for end in ends}
        named = (end for end in ends if (joined[end].strip(" ~!"), True) in vocabulary.literal)
        at = max(named, default=at + 1)
        terms.append(joined[at])
    return terms


def _term(text: str, vocabulary: Vocabulary) -> list[Condition]:
    if (text, True) in vocabulary.literal:
        return [vocabulary.conditions[vocabulary.literal[Condition(text, True)]]]
    if text.startswith(("~", "!")):
        return _opposite(_term(text[1:].strip(), vocabulary), text)
    if compared := COMPARISON.fullmatch(text):
        return _compared(_sensor(compared[1], vocabulary), compared[2], float(compared[3]))
    name, equals, value = text.rpartition("=")
    if name.endswith("!"):
        return _opposite(_assignment(name[:-1].strip(), value.strip(), vocabulary), text)
    return _assignment(*((name.strip(), value.strip()) if equals else (text, "1")), vocabulary)


def _opposite(conditions: list[Condition], text: str) -> list[Condition]:
    if len(conditions) != 1:
        raise ClasmError(f"Write {text!r} as a comparison of its own.")
    return [conditions[0].opposite()]


def _compared(sensor: Sensor, relation: str, edge: float) -> list[Condition]:
    """A number meets it by its reading. Other sensors do where all that a value stands for does."""
    if sensor.kind == "number":
        own = {">=": "<", ">": "<="}.get(relation, relation)
        return [Condition(Phrase.of(Term(sensor.name), spell(edge), own), own == relation)]
    if sensor.kind == "ranges":
        edges = np.array([-np.inf, *sensor.edges, np.inf])
        values = edges[:-1] if ">" in relation else np.nextafter(edges[1:], -np.inf)
    elif (values := sensor.labels()).dtype.kind != "f":
        raise ClasmError(f"{sensor.name} is no number. It has {some(sensor.values)}.")
    met = RELATIONS[relation](values, edge)
    if not met.any():
        raise UnseenValue(
            f"{sensor.name} is never {relation} {spell(edge)}. It has {some(sensor.values)}."
        )
    if sensor.kind == "binary":
        return [] if met.all() else [Condition(sensor.name, bool(met[1]))]
    if met.sum() == 1:
        return [Condition(sensor.items[met.argmax()], True)]
    return [Condition(item, False) for item, ok in zip(sensor.items, met, strict=True) if not ok]


def _assignment(name: str, value: str, vocabulary: Vocabulary) -> list[Condition]:
    if name not in vocabulary.numbers and (f"{name}={value}", True) in vocabulary.literal:
        return [Condition(f"{name}={value}", True)]
    if (name, True) in vocabulary.literal and value.lower() in TRUTH:
        return [
            vocabulary.conditions[vocabulary.literal[Condition(name, bool(TRUTH[value.lower()]))]]
        ]
    sensor = _sensor(name, vocabulary)
    if sensor.kind == "number":
        if not NUMBER.fullmatch(value):
            raise ClasmError(f"{sensor.name} is a number, and {value!r} is not.")
        return [Condition(Phrase.of(Term(sensor.name), spell(float(value))), True)]
    codes = sensor.label_codes(column_of_text(name, [value], np.zeros(1, int), ()))
    if codes[0] == UNSEEN:
        raise UnseenValue(f"{name} has no value {value!r}. It has {some(sensor.values)}.")
    if sensor.kind == "binary":
        return [Condition(sensor.name, bool(codes[0]))]
    return [Condition(sensor.items[codes[0]], True)]


def _sensor(name: str, vocabulary: Vocabulary) -> Sensor:
    alike = (sensor for sensor in vocabulary.sensors if sensor.name.lower() == name.lower())
    if sensor := vocabulary.named.get(name) or next(alike, None):
        return sensor
    sensors = some(sensor.name for sensor in vocabulary.sensors if sensor.is_predicted)
    raise ClasmError(f"Unknown item {name!r}. The sensors are {sensors}.")
