"""The plot of a number's change."""

from matplotlib.axes import Axes

from clasm.base.errors import ClasmError, some
from clasm.model.model import Model
from clasm.report.style import COLOURS, axes, label, plain


def drawable(model: Model) -> list[str]:
    """The numbers that have a plot, those with most effects first."""
    numbers = [sensor for sensor in model.vocabulary.numbers.values() if sensor.sample]
    return [sensor.name for sensor in sorted(numbers, key=lambda sensor: -len(sensor.effects))]


def pieces(model: Model, number: str, ax: Axes | None = None) -> Axes:
    """A number's change against its main input: dots for some steps, and a line for each piece.

    Along a line, the piece's other inputs stay at their medians.
    """
    sensor = model.vocabulary.numbers.get(number)
    if not (sensor and sensor.sample):
        known = f"Try {some(drawable(model))}" if drawable(model) else "The run has none"
        raise ClasmError(f"No learned number is named {number!r}. {known}.")
    ax, (main, drawn) = axes(ax, 8, 5), sensor.sample
    lines, titles = [], [label(title, 90) for title, _ in drawn]
    for at, (_, (inputs, changes, along, curve)) in enumerate(drawn):
        colour = COLOURS[min(at, len(COLOURS) - 1)]
        ax.plot(inputs, changes, "o", color=colour, ms=3.5, alpha=0.35, mew=0, zorder=1)
        lines += ax.plot(along, curve, color=colour, lw=1.5, zorder=2 + 1 / (1 + at))
    if len(drawn) > len(COLOURS):
        titles[len(COLOURS) - 1 :] = [f"{len(drawn) - len(COLOURS) + 1} smaller pieces"]
    shown, below = lines[: len(titles)], (0, -0.14)
    ax.legend(shown, titles, loc="upper left", bbox_to_anchor=below, fontsize=8, frameon=False)
    measure = label(number) if sensor.role == "reward" else f"change in {label(number)}"
    ax.set(xlabel=label(main), ylabel=measure)
    plain(ax)
    return ax
