"""Run folders: `run.json` (how it was made), `model.json` and `maps.npz`."""

import json
import platform
import re
import shutil
import zipfile
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from clasm.base import VERSION
from clasm.base.errors import ClasmError
from clasm.base.files import refuse_existing, staged
from clasm.run.migrations import FORMAT, migrated
from clasm.run.packing import WALK, pack, unpack
from clasm.run.record import Record
from clasm.run.stored_keys import pack_training

OURS = re.compile(
    r"run\.json|model\.json|maps\.npz|report\.html"
    r"|figures/((sheet|weights|nodes|plane)-level\d.*|number-.*|group-\d+"
    r"|stability|growth|synthetic-items)\.(png|svg|pdf)"
)


def check_target(folder: Path, overwrite: bool) -> None:
    """Refuse a folder that a run may not be saved to."""
    if Path.cwd().is_relative_to(folder.resolve()):
        raise ClasmError("A run replaces its folder whole, so it cannot be the current one.")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    refuse_existing(folder, overwrite)
    record = folder / "run.json"
    if not (record.is_file() and b'"clasm":' in record.read_bytes()):
        raise ClasmError(f"{folder} is not a run folder, so it will not be overwritten.")


def save(
    model: Record, folder: str | PathLike[str], *, overwrite: bool = False, page: str = ""
) -> None:
    folder = Path(folder)
    check_target(folder, overwrite)
    versions = {"clasm": VERSION, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("numpy", "numba", "minisom", "gymnasium")}
    run = {"format": FORMAT, "versions": versions, "settings": model.settings}
    run["training"] = pack_training(model.training)
    arrays: dict[str, Any] = {WALK + name: own for name, own in model.walk.items()}
    for index, found in enumerate(model.maps):
        arrays |= {f"weights{index}": found.weights, f"hits{index}": found.hits}

    def ours(at: str, names: list[str]) -> list[str]:
        inside = Path(at).relative_to(folder)
        return [name for name in names if OURS.fullmatch((inside / name).as_posix())]

    with staged(folder) as draft:
        if folder.exists():  # what the user put beside an earlier run stays
            shutil.copytree(folder, draft, symlinks=True, ignore=ours)
        draft.mkdir(exist_ok=True)
        (draft / "run.json").write_text(json.dumps(run, indent=1), "utf-8")
        (draft / "model.json").write_text(json.dumps(pack(model), separators=(",", ":")), "utf-8")
        if page:
            (draft / "report.html").write_text(page, "utf-8")
        np.savez(draft / "maps.npz", **arrays)


def read(folder: str | PathLike[str], maps: bool = True) -> Record:
    """What a run folder of any format holds, with or without its `maps`."""
    folder = Path(folder)
    if not (folder / "run.json").is_file():
        why = "it has no run.json" if folder.exists() else "it does not exist"
        raise ClasmError(f"{folder} is not a run folder: {why}.")
    part = "run.json"
    try:
        run = json.loads((folder / part).read_bytes())
        if run["format"] > FORMAT:
            raise ClasmError(f"{folder} has format {run['format']}, which needs a newer clasm.")
        settings = dict(run["settings"])
        part = "maps.npz"
        with (folder / part).open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False)) if maps else {}
        part = "model.json"
        saved = json.loads((folder / part).read_bytes())
        saved |= {"settings": settings, "training": run.get("training", {})}
        saved = migrated(saved, run["format"])
        return unpack(saved if maps else saved | {"maps": []}, arrays)
    except ClasmError:
        raise
    except (
        OSError,
        EOFError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        zipfile.BadZipFile,
    ) as error:
        raise ClasmError(f"The run {folder} is damaged: cannot read {part} ({error}).") from error
