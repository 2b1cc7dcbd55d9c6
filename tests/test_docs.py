"""Every `sh` and `python` example in the manual runs, a page at a time, in an empty folder."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, tmp_path):
    text, script = page.read_text("utf-8"), []
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {
        "cwd": tmp_path,
        "env": os.environ | {"PATH": path, "MPLBACKEND": "Agg"},
        "check": True,
    }
    for language, title, code in BLOCK.findall(text):
        if title:
            (tmp_path / title).write_text(code, "utf-8")
        elif language == "python":
            script.append(code)
        elif language == "sh" and "pip install" not in code:  # .ci/run checks the installs
            subprocess.run(["bash", "-ec", code], **options)
    if script:
        subprocess.run([sys.executable, "-c", "\n".join(script)], **options)
    for link in re.findall(r"\]\(([^)#]+)", BLOCK.sub("", text)):
        assert (page.parent / link).exists(), link


def test_the_notebook_runs(tmp_path):
    cells = json.loads((ROOT / "docs/tour.ipynb").read_bytes())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    options = {"cwd": tmp_path, "env": os.environ | {"MPLBACKEND": "Agg"}, "text": True}
    printed = subprocess.check_output([sys.executable, "-c", code], **options)
    assert "level 2:" in printed
    assert "identical" in printed
