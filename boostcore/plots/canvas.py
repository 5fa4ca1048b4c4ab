"""What all plots share."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

# Text properties for whatever the user named, so that "$" or "\" in it starts no formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_or_new(ax: Axes | None, width: float = 6.4, height: float = 4.0) -> Axes:
    """Return `ax`, or else the axes of a new figure of the given size in inches."""
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax
