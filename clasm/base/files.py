"""Writing files and folders whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clasm.base.errors import ClasmError


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to write a file or folder to. It takes the place of `target` only on success."""
    target = target.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex[:8]}.partial{target.suffix}")
    displaced = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}.old")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if draft.is_dir() and target.is_dir():
            target.rename(displaced)
        draft.replace(target)
    except OSError as error:
        raise ClasmError(f"Cannot write {target}: {error.strerror or error}.") from error
    finally:
        if displaced.exists() and not target.exists():
            displaced.rename(target)
        if draft.is_file():
            draft.unlink()
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(displaced, ignore_errors=True)


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise ClasmError(f"{path} already exists. Choose another name, or ask to overwrite it.")
