"""Figures, comparisons and exports."""
