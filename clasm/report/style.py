"""What all figures share."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from matplotlib import rc_context, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from clasm.base.errors import ClasmError, printable
from clasm.base.files import staged
from clasm.views.colours import COLOURS

LONGEST_LABEL = 28
OTHER_SCRIPTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
)
DPI = 130
FORMATS = ("png", "svg", "pdf")


def label(name: str, longest: int = LONGEST_LABEL) -> str:
    """A user's name for something, as text that matplotlib will not read as mathematics."""
    name = printable(name)
    if len(name) > longest:
        name = f"{name[: longest // 2]}…{name[1 - longest // 2 :]}"
    return name.replace("$", r"\$")


def any_script() -> AbstractContextManager:
    """While this lasts, text falls back on the installed fonts for other scripts."""
    installed = {font.name for font in fontManager.ttflist}
    fallbacks = [name for name in OTHER_SCRIPTS if name in installed]
    return rc_context({"font.family": [*rcParams["font.family"], *fallbacks]})


def axes(ax: Axes | None, width: float = 5, height: float = 4) -> Axes:
    """The given axes, or those of a new pyplot figure, which a notebook shows."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def panels(
    rows: int, columns: int, width: float = 4.2, height: float = 3.2
) -> tuple[Figure, list[Axes]]:
    """A figure that needs no display, and its axes row by row. Sizes are for each panel."""
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def plain(*many: Axes) -> None:
    for ax in many:
        ax.spines[["top", "right"]].set_visible(False)


def bars(ax: Axes, values: dict[str, float], measure: str) -> None:
    """A labelled horizontal bar for each name."""
    drawn = ax.barh(range(len(values)), list(values.values()), color=COLOURS)
    ax.bar_label(drawn, fmt=lambda v: f"{v:,.0f}" if v > 99 else f"{v:.3g}", padding=2, fontsize=9)
    ax.set_yticks(range(len(values)), map(label, values))
    ax.set_xlabel(measure)
    ax.margins(x=0.25)
    ax.invert_yaxis()
    plain(ax)


def hide(unused: Iterable[Axes]) -> None:
    for ax in unused:
        ax.set_axis_off()


def save_figure(figure: Figure, path: Path) -> Path:
    if path.suffix[1:] not in FORMATS:
        raise ClasmError(f"Figures can be {', '.join(FORMATS)}, not {path.suffix!r}.")
    with staged(path) as draft:
        figure.savefig(draft, dpi=DPI)
    return path
