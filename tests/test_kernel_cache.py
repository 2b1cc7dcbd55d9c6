"""Compiled kernels are reused until any source file of the package changes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import clasm

DEFINITIONS = """
from typing import NamedTuple

FACTOR = {factor}

class {class_name}(NamedTuple):
    value: int

argument = {class_name}(7)
"""
KERNELS = """
from clasm.base.compiled import kernel
from clasm.definitions import FACTOR

@kernel
def scale(argument):
    return FACTOR * argument.value
"""
PROGRAM = """
from clasm.base.compiled import is_cached
from clasm.definitions import argument
from clasm.kernels import scale

print(is_cached(scale), scale(argument), sum(scale.stats.cache_hits.values()))
"""


@pytest.mark.parametrize("has_cache_directory", [False, True])
def test_a_change_in_another_file_invalidates_the_cache(tmp_path, has_cache_directory):
    package = tmp_path / "clasm"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(clasm.__file__).parent / "base", package / "base", ignore=ignore)
    (package / "__init__.py").touch()
    (package / "kernels.py").write_text(KERNELS)
    (package / "definitions.py").write_text(DEFINITIONS.format(factor=2, class_name="Before"))
    orphan = package / "removed" / "__pycache__" / "module.kernel-1.py314.nbi"
    orphan.parent.mkdir(parents=True)
    orphan.touch()
    cache_directory = str(tmp_path / "cache") if has_cache_directory else ""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}

    def run_program():
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert run_program() == ["False", "14", "0"]
    assert run_program() == ["True", "14", "1"]
    (package / "definitions.py").write_text(DEFINITIONS.format(factor=3, class_name="Second"))
    assert run_program() == ["False", "21", "0"]
    assert sorted(path.suffix for path in tmp_path.rglob("*.nb[ic]")) == [".nbc", ".nbi"]
