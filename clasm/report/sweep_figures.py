"""A sweep's figures: one for each source, with means and 95% intervals over the seeds."""

from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from clasm.base.intervals import mean_and_margin
from clasm.data.spelling import spell
from clasm.report.figures import slug
from clasm.report.style import COLOURS, any_script, label, panels, plain, save_figure

MEASURES = {
    "wrong_items": "wrong items a step",
    "schemas": "schemas",
    "seconds": "seconds to learn",
}


def variants(table: pd.DataFrame) -> pd.Series:
    """Each row's learner, with the settings that the sweep varies."""
    settings = table.columns[2 : table.columns.get_loc("steps")]
    varied = [name for name in settings if table[name].nunique() > 1]

    def named(row: pd.Series) -> str:
        chosen = (f"{name}={spell(row[name])}" for name in varied if pd.notna(row[name]))
        return " ".join([row["learner"], *chosen])

    return table.apply(named, axis=1)


def save_sweep_figures(table: pd.DataFrame, folder: Path) -> None:
    finished, sources = (
        table.assign(variant=variants(table))[table["failure"].isna()],
        table["source"].unique(),
    )
    with any_script():
        for source, rows in finished.groupby("source", sort=False):
            save_figure(_figure(source, rows), folder / f"{slug(source, tuple(sources))}.png")


def save_level_figures(table: pd.DataFrame, folder: Path) -> None:
    """For each source with several levels, those of the cells with the most steps."""
    if table.empty:
        return
    sources = tuple(table["source"].unique())
    with any_script():
        for source, rows in table.assign(variant=variants(table)).groupby("source", sort=False):
            longest = rows[rows["steps"] == rows["steps"].max()]
            if longest["level"].max() > 1:
                figure = _figure(source, longest, "level")
                save_figure(figure, folder / f"{slug(source, sources)}-levels.png")


def _figure(source: str, rows: pd.DataFrame, along: str = "steps") -> Figure:
    groups, as_curves = dict(list(rows.groupby("variant", sort=False))), rows[along].nunique() > 1
    figure, many = panels(1, len(MEASURES), 4, 3.4 if as_curves else 1.3 + 0.3 * len(groups))
    for ax, (measure, title) in zip(many, MEASURES.items(), strict=True):
        for place, (colour, (name, group)) in enumerate(zip(cycle(COLOURS), groups.items())):
            seeds = group.groupby(along)[measure].agg(list)
            means, margins = np.transpose([mean_and_margin(values) for values in seeds])
            style: dict[str, Any] = {
                "marker": "o",
                "color": colour,
                "capsize": 3,
                "label": label(name, 60),
            }
            if as_curves:
                ax.errorbar(seeds.index, means, margins, **style)
            else:
                ax.errorbar(means, [place], None, margins, **style)
        if as_curves:
            scale = {"xscale": "log"} if along == "steps" else {"xticks": rows[along].unique()}
            ax.set(xlabel=along, ylabel=title, **scale)
        else:
            names = [label(name, 60) * (ax is many[0]) for name in groups]
            ax.set(
                xlabel=title,
                yticks=range(len(names)),
                yticklabels=names,
                ylim=(len(names) - 0.5, -0.5),
            )
        plain(ax)
    if as_curves:
        figure.legend(
            *many[0].get_legend_handles_labels(), loc="outside right center", frameon=False
        )
    figure.suptitle(label(source, 80))
    return figure
