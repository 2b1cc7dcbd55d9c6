"""A disk cache for kernels that is keyed on the source of the whole package.

numba checks only the file that defines a kernel, though a kernel includes the functions, constants
and classes of other files. It also unpickles an index before it checks that, which fails if a class
in a signature has been renamed. So the key is in the file names, and a stale file is never opened.
"""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache

PACKAGE_DIRECTORY = Path(__file__).parent.parent


@cache
def compute_source_key() -> str:
    """Return a hash of the path and the contents of each source file of the package."""
    digest = hashlib.sha256()
    root = str(PACKAGE_DIRECTORY)
    for directory, subdirectories, names in os.walk(root):
        subdirectories[:] = sorted(name for name in subdirectories if name != "__pycache__")
        for name in sorted(name for name in names if name.endswith(".py")):
            path = os.path.join(directory, name)
            # An editor's lock file may be a link to nowhere.
            with suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
                digest.update(os.fsencode(path.removeprefix(root)) + b"\0" + file.read() + b"\0")
    return digest.hexdigest()[:16]


@cache
def remove_stale_files(directory: Path, pattern: str) -> None:
    """Delete the cache files that match `pattern` in `directory` and lack the current key."""
    for path in directory.glob(pattern):
        if compute_source_key() not in path.name:
            with suppress(OSError):  # another process was faster, or the directory is read-only
                path.unlink()


class KeyedCacheImpl(CompileResultCacheImpl):
    """numba's choice of a cache directory, with the source key in each file name."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{compute_source_key()}"


class KeyedCache(FunctionCache):
    """The cache of one kernel. Saving a compiled form deletes what other sources left behind."""

    _impl_class = KeyedCacheImpl

    def save_overload(self, signature: Any, result: Any) -> None:
        # numba gives each source directory a cache directory, so ours hold no other files.
        if Path(self._py_func.__code__.co_filename).is_relative_to(PACKAGE_DIRECTORY):
            remove_stale_files(Path(self.cache_path), "*.nb[ic]")
            remove_stale_files(PACKAGE_DIRECTORY, "**/__pycache__/*.nb[ic]")
        super().save_overload(signature, result)
