"""Sweeps: sources x learners x settings x seeds, on local cores or a Dask cluster."""

from clasm.sweeps.runner import sweep

__all__ = ["sweep"]
