"""Plots on Matplotlib, the `plot` extra. Each function takes `ax` and returns it."""

from boostcore.plots.importance import plot_importance

__all__ = [
    "plot_importance",
]
