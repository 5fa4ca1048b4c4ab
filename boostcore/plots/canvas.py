"""What all plots share."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

# Text properties for whatever the user named, so that "$" or "\" in it starts no formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_or_new(ax: Axes | None, width: float = 6.4, height: float = 4.0) -> Axes:
    """Return `ax`, or else the axes of a new figure of the given size in inches."""
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def largest_first(amounts: np.ndarray, max_features: int | None) -> np.ndarray:
    """Return the positions of the features to show."""
    if max_features is not None and max_features < 1:
        raise ValueError(f"max_features must be at least 1, or None. Got {max_features}.")
    return np.argsort(-amounts, kind="stable")[:max_features]
