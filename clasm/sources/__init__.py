"""Turning logs and environments into experience."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clasm.data.experience import Experience

WORLD_STEPS = 30_000


def is_log(source: str) -> bool:
    """Whether a source names a log file, and not a world."""
    path = Path(source)
    if source.startswith("gym:") or path.suffix.lower() in (".pomdp", ".mdp"):
        return False
    return (
        path.is_file()
        or bool(path.suffix)
        or "/" in source
        or source.startswith("minari:")
        or (path / "data").is_dir()
    )


def experience_from(
    source: str, steps: int, seed: int, masked: bool = False, **columns: Any
) -> Experience:
    """A whole log, read with the `columns` options, or a random walk in a world."""
    from clasm.sources.environments import record
    from clasm.sources.logs import read_log

    if is_log(source):
        return read_log(source, **columns)
    return record(source, steps, seed=seed, masked=masked)


def fresh_seed(seed: int) -> int:
    """A seed for scoring, far from the small ones that people train with."""
    return seed + 1_000_000
