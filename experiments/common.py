"""What the experiments share: seeds, timing, and writing a table into figures/."""

import os
import platform
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from matplotlib.axes import Axes

from clasm.base.intervals import mean_and_margin
from clasm.data.experience import Experience
from clasm.report.style import COLOURS, plain

QUICK = "CLASM_QUICK" in os.environ  # names a scratch folder; see `python -m experiments --help`
FIGURES = Path(os.environ.get("CLASM_QUICK", Path(__file__).parent.parent / "figures"))
OTHER_WALK = 1000  # added to a seed, for a walk that starts afresh


def seeds(count: int) -> range:
    return range(1 if QUICK else count)


def sized(steps: int) -> int:
    """A number of steps, or in quick mode a twentieth of it."""
    return max(steps // 20, min(steps, 200)) if QUICK else steps


SEEDS = seeds(5)


def in_parallel[Result](work: Callable[..., Result], jobs: Iterable[tuple]) -> list[Result]:
    """For work that is not timed."""
    return Parallel(n_jobs=-1)(delayed(work)(*job) for job in jobs)


def interval(values: Sequence[float]) -> str:
    mean, margin = mean_and_margin(values)
    return f"{mean:.3g} ± {margin:.2g}"


def timed[Result](
    work: Callable[..., Result], *arguments: object, clock: Callable[[], float] = time.perf_counter
) -> tuple[Result, float]:
    start = clock()
    return work(*arguments), clock() - start


def medians(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    rows = list(rows)
    return {name: float(np.median([row[name] for row in rows])) for name in rows[0]}


def cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value).replace("|", r"\|")


def markdown(rows: Sequence[dict[str, object]]) -> str:
    header = list(dict.fromkeys(name for row in rows for name in row))
    lines = [header, ["---"] * len(header), *([cell(r.get(n, "")) for n in header] for r in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write_report(*sections: str | Sequence[dict[str, object]]) -> None:
    """Write the running script's docstring, and then text and tables, to figures/NAME.md."""
    script = sys.modules["__main__"]
    name = Path(str(script.__file__)).stem
    machine = f"{_processor()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    parts = [
        f"# {str(script.__doc__).strip()}",
        *(section if isinstance(section, str) else markdown(section) for section in sections),
        f"Made by `python -m experiments.{name}` on {machine}.",
    ]
    report = "\n\n".join(parts) + "\n"
    (FIGURES / f"{name}.md").write_text(report, "utf-8")
    print(report)


def curves(
    ax: Axes, rows: Sequence[dict], x: str, y: str, by: str = "learner", trim: float = 0
) -> None:
    """A line for each value of `by`: the median of `y`. Bands leave out `trim`% at each end."""
    for colour, name in zip(cycle(COLOURS), dict.fromkeys(row[by] for row in rows)):
        xs = sorted({row[x] for row in rows if row[by] == name})
        ys = [[row[y] for row in rows if (row[by], row[x]) == (name, at)] for at in xs]
        ax.plot(xs, [np.median(v) for v in ys], "o-", color=colour, label=name, ms=3)
        ax.fill_between(
            xs,
            *np.transpose([np.percentile(v, [trim, 100 - trim]) for v in ys]),
            color=colour,
            alpha=0.15,
            lw=0,
        )
    ax.set(xlabel=x, ylabel=y)
    plain(ax)


def grouped(rows: Sequence[dict], *keys: str) -> list[dict]:
    """The medians of the rows that agree on `keys`."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append({k: row[k] for k in row if k not in keys})
    return [dict(zip(keys, at, strict=True)) | medians(group) for at, group in groups.items()]


def with_noise(steps: Experience, share: float, seed: int) -> Experience:
    """One unbroken walk, with this share of its readings flipped."""
    flips = np.random.default_rng(seed).random((len(steps) + 1, len(steps.items))) < share
    return replace(steps, before=steps.before ^ flips[:-1], after=steps.after ^ flips[1:])


def with_distractors(experience: Experience, count: int, seed: int) -> Experience:
    """More items, each On a tenth of the time, ten steps at a stretch, whatever the action."""
    rng = np.random.default_rng(seed)
    noise = np.empty((len(experience) + 1, count), np.int8)
    noise[0] = rng.random(count) < 0.1
    for step in range(len(experience)):
        noise[step + 1] = rng.random(count) < np.where(noise[step], 0.9, 1 / 90)
    return Experience.from_arrays(
        np.hstack([experience.before, noise[:-1]]),
        np.array(experience.action_names)[experience.actions],
        np.hstack([experience.after, noise[1:]]),
        names=[*experience.items, *(f"noise{index}" for index in range(count))],
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
