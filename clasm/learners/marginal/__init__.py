"""Marginal attribution: one engine for Drescher, Foner & Maes, and Holmes & Isbell."""

from clasm.learners.marginal.learners import HolmesIsbell, MarginalAttribution

__all__ = ["HolmesIsbell", "MarginalAttribution"]
