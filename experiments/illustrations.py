"""The pictures in the README and the manual."""

import shutil
import subprocess
import sys
import tempfile

from matplotlib.figure import Figure
from matplotlib.image import imsave

import clasm
from clasm.report import plots
from clasm.report.sheets import node_sheet
from clasm.report.style import save_figure
from experiments.common import FIGURES, sized


def main() -> None:
    model = clasm.CLASM(levels=1).fit(clasm.record("microworld", sized(30_000))).model_
    figure = Figure(figsize=(11, 7))
    plots.weight_map(model, "handf", ax=figure.add_axes((0.06, 0.13, 0.92, 0.74)))
    save_figure(figure, FIGURES / "handf-map.png")
    figure = Figure(figsize=(11, 8), layout="constrained")
    node_sheet(model, "handf", ax=figure.subplots())
    save_figure(figure, FIGURES / "handf-sheet.png")
    world = clasm.make_world("microworld", render_mode="rgb_array")
    world.reset(seed=0)
    imsave(FIGURES / "microworld-state.png", world.render())
    with tempfile.TemporaryDirectory() as folder:
        words = f"learn tower --explore curious --steps {sized(24_000)} --out run".split()
        subprocess.run([sys.executable, "-m", "clasm", *words], cwd=folder, check=True)
        shutil.copy(f"{folder}/run/figures/growth.png", FIGURES / "tower-levels.png")


if __name__ == "__main__":
    main()
