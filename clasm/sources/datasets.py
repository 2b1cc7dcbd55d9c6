"""Experience that was saved as arrays, as tables: .npz files and Minari datasets."""

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from clasm.base.errors import ClasmError, some
from clasm.data.columns import column_of, transposed
from clasm.data.experience import outcomes_from
from clasm.data.sensors import UNKNOWN, Column
from clasm.sources.names import proposal
from clasm.sources.sheet import Table
from clasm.sources.spaces import carries_amounts

BEFORE = ("before", "observations", "observation", "obs", "states")
AFTER = ("after", "next_observations", "next_observation", "next_obs", "next_states")


def read_npz(path: Path, action: str) -> list[Table]:
    """Arrays of observations beside the others, or an array for each column of a log."""
    try:
        with path.open("rb") as file:
            arrays = {k.lower(): v for k, v in dict(np.load(file, allow_pickle=False)).items()}
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ClasmError("it is not a whole .npz file of plain arrays.") from error
    listed = some(arrays)

    def take(*names: str) -> np.ndarray | None:
        return next((np.atleast_1d(arrays.pop(name)) for name in names if name in arrays), None)

    before, after, names = take(*BEFORE), take(*AFTER), take("names")
    actions = take(action.lower(), "actions")
    if actions is None or not len(actions) or actions.size != len(actions):
        raise ClasmError(f"it has no array with one action for each step. It has: {listed}.")
    rows, table = len(actions if before is None else before), Table([])
    if rows - len(actions) not in (0, after is None):
        raise ClasmError(f"it has {rows:,} observations but {len(actions):,} actions.")
    if before is not None:
        cells = transposed(before.reshape(rows, -1))
        sensors = (
            [f"x{at}" for at in range(len(cells))] if names is None else names.astype(str).tolist()
        )
        if len(sensors) != len(cells) or (after is not None and after.shape != before.shape):
            raise ClasmError(f"its names or next observations do not fit the shape {before.shape}.")
        table = Table(
            list(map(column_of, sensors, cells, strict=True)), dict.fromkeys(sensors, "sensor")
        )
        if after is not None:
            following = {f"next_{name}": f"next:{name}" for name in sensors}
            table.columns += map(
                column_of, following, transposed(after.reshape(rows, -1)), strict=True
            )
            table.stated |= following
        arrays = {name: array for name, array in arrays.items() if proposal(name)}
    for name, array in {**arrays, action: actions}.items():
        if array.size not in (rows, len(actions)):
            raise ClasmError(
                f"its array {name!r} does not have one entry for each of {rows:,} steps."
            )
        column = column_of(name, array.ravel(), missing=("", "nan"))
        table.columns.append(replace(column, codes=np.append(column.codes, UNKNOWN)[:rows]))
    return [table]


def read_minari(source: str, action: str, alignment: str | None) -> list[Table]:
    """A local dataset, by `minari:ID` or by its folder. Nothing is downloaded."""
    import gymnasium

    from clasm.sources.environments import Senses
    from clasm.sources.spaces import observation_parts

    try:
        import minari
    except ImportError as error:
        raise ClasmError('Minari needs its extra: pip install ".[minari]"') from error
    try:
        if source.startswith("minari:"):
            dataset = minari.load_dataset(source.removeprefix("minari:"), download=False)
        else:
            dataset = minari.MinariDataset(Path(source, "data"))
        episodes = list(dataset.iterate_episodes())
    except (OSError, ValueError, KeyError) as error:
        raise ClasmError(f"it is not a whole local Minari dataset ({error}).") from error
    if not episodes:
        raise ClasmError("it holds no episodes.")
    env: gymnasium.Env = gymnasium.Env()
    env.observation_space, env.action_space = dataset.observation_space, dataset.action_space
    senses, parts = Senses(env, dataset.env_spec), observation_parts(env.action_space)
    named = {code: name for name, code in senses.positions.actions.items()}
    readings: list[Any] = []
    steps: list[tuple[Any, ...]] = []
    whole = len(senses.read(episodes[0].observations)[0]) > episodes[0].rewards.size
    equal = dataset.total_steps == sum(len(senses.read(one.observations)[0]) for one in episodes)
    if equal and not alignment:
        raise ClasmError(
            "its episodes hold as many actions as observations. Pass --alignment next if each "
            "action was taken after its observation, or --alignment previous if it led to it."
        )
    for number, one in enumerate(episodes):
        readings += zip(*senses.read(one.observations), strict=True)
        if equal and whole:
            one = _with_last_row(one, dataset)
        cells = np.hstack([part.pick(one.actions).reshape(len(one.rewards), -1) for part in parts])
        codes = ["_".join(map(str, row)) for row in cells.astype(int).tolist()]
        if carries_amounts(env.action_space):
            codes = [str(row if row[1:] else row[0]) for row in cells.tolist()]
        rest = zip(codes, one.rewards, one.terminations, one.truncations, strict=True)
        steps += [(number, named.get(code, code), *brought) for code, *brought in rest]
        steps += [(number, "", np.nan, np.nan, np.nan)] * (not equal)
        if len(steps) != len(readings):
            raise ClasmError(f"the observations and actions of episode {one.id} do not match.")
    episode, taken, reward, end, limit = map(np.array, zip(*steps, strict=True))
    outcomes = outcomes_from(len(steps), senses.names, reward=reward, end=end, limit=limit)
    outcomes = {role: c for role, c in outcomes.items() if np.nan_to_num(c.numbers()).any()}
    stated = {name: "category" if name in senses.categorical else "sensor" for name in senses.names}
    stated |= {"(episode)": "episode"} | {column.name: role for role, column in outcomes.items()}
    columns = [Column.of_numbers("(episode)", episode), *senses.columns(readings)]
    columns += [column_of(action, taken, ("",)), *outcomes.values()]
    return [Table(columns, stated, alignment if equal else "next")]


def _with_last_row(episode: Any, dataset: Any) -> Any:
    """Minari's Arrow storage takes an episode's last row for padding, and drops its action."""
    import pyarrow.dataset

    folder = Path(dataset.storage.data_path, str(episode.id))
    files = [str(path) for path in sorted(folder.glob("part-*"))]
    table = pyarrow.dataset.dataset(files, format=dataset.storage.FORMAT).to_table()
    if table["actions"].type.num_fields:
        raise ClasmError("Minari drops the last action of each of its episodes. Save it as HDF5.")
    fields = ("actions", "rewards", "terminations", "truncations")
    return replace(episode, **{name: table[name].to_numpy() for name in fields})
