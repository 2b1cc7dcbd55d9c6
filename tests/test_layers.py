import ast
from graphlib import TopologicalSorter
from pathlib import Path

import clasm

ROOT = Path(clasm.__file__).parent
ROOMS = (
    "base data core planning run views worlds sources model som induction latent learners "
    "agent report sweeps cli"
)
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("*/**/*.py")
}


def imports(module):
    """Those inside functions and those for type checking too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in inner)


GRAPH = {m: {name for name in imports(m) if name.split(".")[0] == "clasm"} for m in MODULES}


def test_imports_point_down_and_never_through_the_top():
    floor = {f"clasm.{room}": at for at, room in enumerate(ROOMS.split())}
    for module, used in GRAPH.items():
        assert "clasm" not in used, module
        own, *others = (floor[".".join(name.split(".")[:2])] for name in (module, *used))
        assert max(others, default=0) <= own, module


def test_there_is_no_import_circle():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(MODULES)
