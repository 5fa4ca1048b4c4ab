"""One tree, with the user's own column and category names."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from boostcore._tree import CATEGORICAL_FLAG, FEATURE_BITS, MISSING_LEFT_FLAG
from boostcore.data.readers.seconds import spell_seconds
from boostcore.data.schema import Schema
from boostcore.estimators._base.tree_estimator import TreeEstimator
from boostcore.estimators._forests.cart import CartClassifier
from boostcore.estimators._meta.homogeneous import HomogeneousEnsemble
from boostcore.model.ensemble import Ensemble
from boostcore.plots.canvas import LITERAL, axes_or_new

_MAX_CATEGORIES_LISTED = 3
_MAX_VALUES_LISTED = 4
# Deeper trees have more boxes than a figure can hold.
_DEEPEST = 8


class _Box(NamedTuple):
    text: str
    x: float
    depth: int
    children: list[tuple[str, "_Box"]]


def plot_tree(model: Any, index: int = 0, *, max_depth: int = 3, ax: Axes | None = None) -> Axes:
    """Draw one tree of a model. "NA" marks the way of missing values.

    Parameters
    ----------
    model : fitted estimator
        Any of boostcore's models that holds trees.
    index : int, default=0
        Which tree. A booster of many classes has one tree per class in each round.
    max_depth : int in [1, 8], default=3
        What lies deeper is summed up in one box.
    ax : matplotlib Axes, default=None
        Where to draw. None opens a new figure of a fitting size.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    if not isinstance(model, TreeEstimator):
        raise TypeError(f"{type(model).__name__} is not one of boostcore's tree models.")
    if not 1 <= max_depth <= _DEEPEST:
        raise ValueError(f"max_depth must be from 1 to {_DEEPEST}. Got {max_depth}.")
    if not 0 <= index < (n_trees := model._ensemble.n_trees):
        raise ValueError(f"index is {index}, but the model has the trees 0 to {n_trees - 1}.")
    if isinstance(model, HomogeneousEnsemble):
        model, index = model.estimators_[index], 0
    layout = _TreeLayout(model, max_depth)
    first, end = model._ensemble.tree_starts[index : index + 2]
    root = layout.place(first, end - first, first + index, 0)
    ax = axes_or_new(ax, 0.8 + 1.25 * layout.width, 0.9 + 1.05 * layout.depth)
    _draw(ax, root)
    ax.set(xlim=(-0.6, layout.width - 0.4), ylim=(layout.depth + 0.35, -0.35))
    ax.set_axis_off()
    return ax


class _TreeLayout:
    """Sets the lowest boxes side by side, and every other above the middle of its children."""

    def __init__(self, model: Any, max_depth: int) -> None:
        self.ensemble: Ensemble = model._ensemble
        self.schema: Schema = model._schema
        self.names = self.ensemble.feature_names(self.schema.feature_names())
        holds_shares = isinstance(model, CartClassifier) and model.n_outputs_ == 1
        self.classes = model.classes_ if holds_shares else None
        self.max_depth, self.width, self.depth = max_depth, 0, 0

    def place(self, split: int, size: int, leaf: int, depth: int) -> _Box:
        if size == 0 or depth == self.max_depth:
            n_rows = int(self.ensemble.leaf_counts[leaf : leaf + size + 1].sum())
            text = f"{size + 1:,} more leaves" if size else self._answer(leaf)
            self.width, self.depth = self.width + 1, max(self.depth, depth)
            return _Box(f"{text}\n{n_rows:,} row{'s' * (n_rows != 1)}", self.width - 1, depth, [])
        threshold, flags, n_left = self.ensemble.splits[split].tolist()
        left = self.place(split + 1, n_left, leaf, depth + 1)
        right = self.place(split + 1 + n_left, size - 1 - n_left, leaf + n_left + 1, depth + 1)
        missing_left, feature = bool(flags & MISSING_LEFT_FLAG), flags & FEATURE_BITS
        if flags & CATEGORICAL_FLAG:
            question, answers = self._ask_categories(feature, int(threshold))
            if missing_left:
                answers.reverse()
        else:
            question = _compare(threshold, self.schema.kind_of_split(feature))
            answers = ["yes, NA", "no"] if missing_left else ["yes", "no, NA"]
        text, children = (
            f"{self.names[feature]}\n{question}",
            zip(answers, [left, right], strict=True),
        )
        return _Box(text, (left.x + right.x) / 2, depth, list(children))

    def _answer(self, leaf: int) -> str:
        values = self.ensemble.values[self.ensemble.leaf_values[leaf]]
        if self.classes is not None:
            return f"{self.classes[values.argmax()]} ({values.max():.0%})"
        return _some([f"{value:.4g}" for value in values], _MAX_VALUES_LISTED)

    def _ask_categories(self, feature: int, start: int) -> tuple[str, list[str]]:
        """Return a split's question, and the answers for the listed categories and the others."""
        codes = self.ensemble.categories[start + 1 : start + 1 + self.ensemble.categories[start]]
        listed = [self.schema.categories[feature][code] for code in codes]
        names = ["NA" if category is None else str(category) for category in listed]
        answers = ["yes, NA", "no"] if None in listed else ["yes", "no, NA"]
        return f"is {_some(names, _MAX_CATEGORIES_LISTED)}", answers


def _some(words: list[str], most: int) -> str:
    rest = f"\nor {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def _compare(threshold: float, kind: str) -> str:
    if threshold == np.inf:
        return "is present"
    if kind != "number":
        return f"≤ {spell_seconds(threshold, kind)}"
    # Large numbers are often identifiers or counts, whose last digits matter.
    return f"≤ {threshold:,.1f}" if 1e4 <= abs(threshold) < 1e15 else f"≤ {threshold:.5g}"


def _draw(ax: Axes, box: _Box) -> None:
    centred = {"ha": "center", "va": "center", **LITERAL}
    colour = "#dbe9f6" if box.children else "#f3f3f3"
    frame = {"boxstyle": "round", "facecolor": colour, "edgecolor": "#777777"}
    ax.text(box.x, box.depth, box.text, bbox=frame, fontsize=9, **centred)
    for answer, child in box.children:
        ax.plot([box.x, child.x], [box.depth, child.depth], color="#777777", linewidth=1)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        ax.text((box.x + child.x) / 2, box.depth + 0.5, answer, bbox=backing, fontsize=8, **centred)
        _draw(ax, child)
