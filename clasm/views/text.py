"""Plain-text tables for the terminal."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median
from typing import Any

from clasm.base.errors import printable, some
from clasm.core.schema import Schema
from clasm.core.synthetic import Evidence, GradedItem, SyntheticItem
from clasm.core.terms import Conditions, Phrase, conjunction
from clasm.data.sensors import OFF
from clasm.run.record import Record
from clasm.run.scores import Score
from clasm.views.delays import delays
from clasm.views.meanings import meanings
from clasm.views.ranking import best_schemas

BEST_SCHEMAS = 20
MOST_CAUSES = 3
MOST_SHOWN = 8  # conditions on either side of a shortened schema


def table(header: Sequence[str], rows: Iterable[Sequence[object]], left: Sequence[int] = ()) -> str:
    """Columns are right-aligned, except those listed in `left`."""
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if at in left else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def shortened(schema: Schema) -> str:
    def side(conditions: Conditions) -> str:
        if len(conditions) <= MOST_SHOWN:
            return conjunction(conditions)
        shown = sorted(conditions, key=lambda condition: not condition.on)[: MOST_SHOWN - 1]
        return f"{conjunction(shown)} & {len(conditions) - len(shown)} more"

    return f"<{side(schema.context)} | {schema.action} | {side(schema.result)}>"


def schema_table(schemas: Iterable[Schema], whole: bool = True) -> str:
    rows = (
        (f"{s.reliability:.3f}", f"{s.activations:,}", s.level, _spread(s, whole)) for s in schemas
    )
    return table(("reliability", "activations", "level", "schema"), rows, left=[3])


def _spread(schema: Schema, whole: bool) -> str:
    """The schema, and how far its effects on numbers miss."""
    effects = [c.item for c in schema.result if isinstance(c.item, Phrase) and c.relation == " "]
    said = str(schema) if whole else shortened(schema)
    for effect in (effect for effect in effects if effect.spread):
        said += f" ± {effect.spread:.2g}"
        if len(effects) > 1:
            said += f" in {effect.term}"
    return said


def level_table(model: Record) -> str:
    return table(*level_rows(model))


def level_rows(model: Record) -> tuple[Sequence[str], Sequence[Sequence[object]]]:
    schemas, items, actions = (
        Counter(thing.level for thing in things)
        for things in (model.as_made(), model.synthetic_items, model.composite_actions)
    )
    rows = []
    for level in range(1, model.levels + 1):
        trainings = [found.stability for found in model.maps if found.level == level]
        epochs = [training.epochs for training in trainings if training.stable]
        when = f"{median(epochs):g} (at most {max(epochs)})" if epochs else "-"
        errors = ["-", "-"]
        if model.held_back:
            score = model.held_back[level - 1]
            errors = [f"{score.wrong_items:.4f}", f"{score.no_change_wrong_items:.4f}"]
        harvests = [m.harvested for m in model.maps if m.level == level and m.harvested is not None]
        harvested = f"{sum(harvests):,}" if harvests else "-"
        made = (f"{counts[level]:,}" for counts in (schemas, items, actions))
        rows.append((level, len(trainings), len(epochs), when, harvested, *made, *errors))
    header = ("level", "maps", "stable", "at epoch", "harvested", "schemas")
    columns = [*header, "new items", "new actions", "error", "no change"]
    if not model.outings:
        return columns, rows
    gathered = (*_outing_cells(model), *[("-",) * 3] * (model.levels - len(model.outings)))
    wider = [(*row, *cells) for row, cells in zip(rows, gathered, strict=True)]
    return [*columns, "steps", "composites run", "newly in reach"], wider


def _outing_cells(model: Record) -> Iterator[tuple[str, ...]]:
    reached = set[str]()
    for outing in model.outings:
        new = [name for name in outing.reach if name not in reached]
        yield f"{outing.steps:,}", f"{outing.composites:,}", some(new, MOST_CAUSES) if new else "-"
        reached.update(new)


def summary(model: Record) -> str:
    """What `learn` prints."""
    lines = [level_table(model)]
    if model.held_back:
        lines += [
            f"Errors are wrong items a step, on {model.held_back[0].steps:,} held-back steps."
        ]
        if misses := _misses(model.held_back[-1]):
            lines += ["", table(("held back", "model", "no change"), misses, left=[0])]
    lines += filter(None, [noise_note(model)])
    for group in model.vocabulary.graded.values():
        lines += [printable(f"Hidden state: {said}.") for said in delays(group)]
    return "\n".join([*lines, "", schema_table(best_schemas(model, BEST_SCHEMAS), whole=False)])


def plan_table(plan: Any) -> str:
    if not plan.actions:
        return "The goal holds already."
    rows = []
    for step, (action, schemas) in enumerate(zip(plan.actions, plan.schemas, strict=True), start=1):
        reasons = [f"{shortened(schema)} {schema.reliability:.3f}" for schema in schemas] or [""]
        rows += [(step, action, reasons[0]), *(("", "", reason) for reason in reasons[1:])]
    steps = table(("step", "action", "because"), rows, left=[1, 2])
    return f"{steps}\nprobability {plan.probability:.3f}"


def course_table(course: Sequence[Any]) -> str:
    """The whole state after the first step, and then what each step changes."""
    rows, known = list[tuple](), dict[str, Any]()
    for number, step in enumerate(course, start=1):
        changed = {name: v for name, v in step.state.items() if known.get(name) != v}
        said = some((f"{name}={'?' if v is None else v}" for name, v in changed.items()), 12)
        first, *rest = list(map(shortened, step.because)) or [""]
        rows.append((number, step.action, f"{step.probability:.3g}", said, first))
        rows += [("", "", "", "", reason) for reason in rest]
        known = step.state
    return table(("step", "action", "probability", "state", "because"), rows, left=[1, 3, 4])


def score_table(score: Score) -> str:
    rows = [
        ("wrong items a step", f"{score.wrong_items:.4f}", f"{score.no_change_wrong_items:.4f}"),
        ("steps with a mistake", f"{score.wrong_steps:.2%}", f"{score.no_change_wrong_steps:.2%}"),
        ("log-loss a step (nats)", f"{score.log_loss:.4f}", "-"),
    ]
    return table((f"{score.steps:,} steps", "model", "no change"), rows + _misses(score), left=[0])


def _misses(score: Score) -> list[tuple[str, str, str]]:
    return [
        (f"{name}: root mean square error", f"{own:.4g}", f"{idle:.4g}")
        for name, (own, idle) in score.numbers.items()
    ]


def describe_item(model: Record, item: SyntheticItem) -> dict[str, list[str]]:
    """An item's host, what turns it on and off, and how much error it removes."""
    about = {"host": [shortened(item.host)]}
    graded = isinstance(item, GradedItem)
    about |= _group_causes(model, item) if isinstance(item, GradedItem) else causes(item.evidence)
    if model.insight and item.name in model.insight.removes:
        shared = ", together with its group" * graded
        about["removes"] = [f"{model.insight.removes[item.name]:.4f} wrong items a step{shared}"]
    return about


def causes(evidence: Evidence, say: Callable[[Schema], str] = shortened) -> dict[str, list[str]]:
    trial = [f"its host {verb}" for verb in ("succeeds", "fails")] * evidence.trials
    setters = sorted(evidence.setters, key=lambda schema: -schema.successes)
    on, off = ([say(s) for s in setters if s.result[0].on == way] for way in (True, False))
    signs = [f"{conjunction(sign)} holds" for sign in evidence.signs]
    lapse = [f"after {evidence.duration} more steps with none of these"]
    about = {"on": trial[:1] + signs + on, "off": trial[1:] + off}
    if evidence.rest == OFF:
        return about | {
            "off": ["at the start", *off, *["after any other step"] * (evidence.duration == 0)]
        }
    return about | {"unknown": lapse * (evidence.duration is not None)}


def _group_causes(model: Record, item: GradedItem) -> dict[str, list[str]]:
    mates, about = model.vocabulary.graded[item.group], {}
    moves = [s for mate in mates for s in mate.setters if s.context[-1] != s.result[-1]]
    moves.sort(key=lambda schema: -schema.successes)
    for way, side in (("on", "result"), ("off", "context")):
        mine = (s for s in moves if getattr(s, side)[-1].item == item.name)
        about[way] = [f"{shortened(s)} {s.reliability:.2f}" for s in mine]
    return (
        {"means": [meanings(model, mates)[item.name]]}
        | about
        | {"group": [f"exactly one of {mates[0].name} to {mates[-1].name} is true"]}
    )


def item_table(model: Record, schemas: Iterable[Schema]) -> str:
    """The synthetic items that the schemas mention, explained."""
    mentioned = {c.item for schema in schemas for c in schema.context + schema.result}
    rows = []
    for item in (item for item in model.synthetic_items if item.name in mentioned):
        name = item.name
        for heading, lines in describe_item(model, item).items():
            more = [f"and {len(lines) - MOST_CAUSES} more"] * (len(lines) > MOST_CAUSES)
            for line in lines[:MOST_CAUSES] + more:
                rows.append((name, heading, line))
                name = heading = ""
    groups = (g for g in model.vocabulary.graded.values() if any(i.name in mentioned for i in g))
    notes = [
        printable(f"{g[0].name} to {g[-1].name}: {said}") for g in groups for said in delays(g)
    ]
    return "\n".join([*notes, table(("item", "", ""), rows, left=[0, 1, 2])]) if rows else ""


def noise_note(model: Record) -> str:
    """Which sensors give wrong readings, the noisiest first."""
    if not model.noise:
        return ""
    ranked = sorted(model.noise, key=lambda name: -model.noise[name])
    shares = some(f"{name} {model.noise[name]:.1%}" for name in ranked)
    return printable(
        f"Sensor noise, in wrong readings (median {median(model.noise.values()):.1%}): "
        f"{shares}. Reliabilities are those of the world behind the readings."
    )
