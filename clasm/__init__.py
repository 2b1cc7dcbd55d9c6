"""Learn short, readable rules of cause and effect from an agent's experience."""

from importlib import import_module
from typing import Any

from clasm.base import VERSION

__version__ = VERSION

# Names load on first use, so that `clasm --help` imports nothing heavy.
_HOMES = {
    "Agent": "clasm.agent.agent",
    "CLASM": "clasm.learners.clasm",
    "ClasmError": "clasm.base.errors",
    "Condition": "clasm.core.schema",
    "Experience": "clasm.data.experience",
    "HolmesIsbell": "clasm.learners.marginal",
    "MarginalAttribution": "clasm.learners.marginal",
    "Model": "clasm.model.model",
    "NeuralAgent": "clasm.agent.neural",
    "NeuralSchemas": "clasm.learners.neural",
    "NoPlan": "clasm.base.errors",
    "Schema": "clasm.core.schema",
    "compare": "clasm.report.comparison",
    "develop": "clasm.agent.development",
    "export": "clasm.report.exports",
    "load": "clasm.model.model",
    "make_world": "clasm.worlds",
    "notebook_table": "clasm.views.pages",
    "read_log": "clasm.sources.logs",
    "record": "clasm.sources.environments",
    "report_page": "clasm.model.model",
    "sweep": "clasm.sweeps",
    "write_log": "clasm.sources.writing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'clasm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
