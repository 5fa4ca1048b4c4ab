"""The one form in which every estimator keeps its trees."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from boostcore._tree import CATEGORICAL_FLAG, FEATURE_BITS, SPLIT_DTYPE
from boostcore.data.schema import Schema
from boostcore.features.credits import Credits
from boostcore.features.derived import DerivedColumns

# The fields that describe all the trees at once.
_SHARED_FIELDS = {"n_categories", "base", "derived", "origins"}


class Tree(NamedTuple):
    """One tree on its way into an `Ensemble`: `Grower.export()`, then a row of values per leaf."""

    splits: np.ndarray
    gains: np.ndarray
    categories: np.ndarray
    leaf_counts: np.ndarray
    leaf_weights: np.ndarray
    values: np.ndarray
    output: int = 0


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Trees whose leaf values, added in order to `base`, give a row's raw scores.

    A tree's splits lie in preorder and its leaves from left to right, so one number per split
    gives the shape. If split `i` heads `size` splits and its first leaf is `leaf`, its left child
    is `(i + 1, left_splits, leaf)` and its right child is
    `(i + 1 + left_splits, size - 1 - left_splits, leaf + left_splits + 1)`. Size 0 is a leaf.

    Attributes
    ----------
    n_categories : int32 array, one per feature
        The number of categories of a categorical feature, or -1 for a numeric one.
    base : float64 array, one per output
    tree_starts : int64 array, one per tree and one more
        Tree `t` has the splits from `tree_starts[t]` and the leaves from `tree_starts[t] + t`.
    tree_outputs : int32 array, one per tree
        The first of the `values.shape[1]` consecutive outputs that the tree adds to.
    splits : array of SPLIT_DTYPE
        A number goes left if it is at most `threshold`, and NaN if `MISSING_LEFT_FLAG` is set.
        With `CATEGORICAL_FLAG`, `threshold` is a position in `categories`.
    gains : float array, one per split
        The fall in weighted impurity or loss.
    categories : int32 array
        For each categorical split, a count and then that many ascending category codes. These go
        the other way than `MISSING_LEFT_FLAG` says, which every other code follows, -1 included.
    values : 2-D float64 array
    leaf_values : uint32 array, one per leaf
        The leaf's row of `values`. Leaves may share one.
    leaf_counts, leaf_weights : arrays of any numeric type, one per leaf
        The number and the total weight of the training rows that reached the leaf.
    derived : tuple of DerivedColumns
        These give the last features, which follow the table's own.
    origins : int array or None
        The user's column behind each of the table's features. None if they are those columns.
    """

    n_categories: np.ndarray
    base: np.ndarray
    tree_starts: np.ndarray
    tree_outputs: np.ndarray
    splits: np.ndarray
    gains: np.ndarray
    categories: np.ndarray
    values: np.ndarray
    leaf_values: np.ndarray
    leaf_counts: np.ndarray
    leaf_weights: np.ndarray
    derived: tuple[DerivedColumns, ...] = ()
    origins: np.ndarray | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_trees(cls, trees: Sequence[Tree], base: np.ndarray, n_categories: np.ndarray) -> Self:
        """Join one or more trees."""
        sizes = [len(tree.splits) for tree in trees]
        # NumPy joins plain words much faster than records.
        splits = np.concatenate([tree.splits.view(np.int64) for tree in trees]).view(SPLIT_DTYPE)
        categorical = (splits["feature_and_flags"] & CATEGORICAL_FLAG) != 0
        category_starts = np.cumsum([0] + [len(tree.categories) for tree in trees[:-1]])
        splits["threshold"][categorical] += np.repeat(category_starts, sizes)[categorical]
        values = np.concatenate([tree.values for tree in trees])
        return cls(
            n_categories=n_categories,
            base=base,
            tree_starts=np.cumsum([0, *sizes]),
            tree_outputs=np.array([tree.output for tree in trees], dtype=np.int32),
            splits=splits,
            gains=np.concatenate([tree.gains for tree in trees]),
            categories=np.concatenate([tree.categories for tree in trees]),
            values=values,
            leaf_values=np.arange(len(values), dtype=np.uint32),
            leaf_counts=np.concatenate([tree.leaf_counts for tree in trees]),
            leaf_weights=np.concatenate([tree.leaf_weights for tree in trees]),
        )

    def select(self, trees: range) -> Self:
        """Return consecutive trees as a view, which shares all of `values` and `categories`."""
        starts = self.tree_starts[trees.start : trees.stop + 1]
        splits = slice(starts[0], starts[-1])
        leaves = slice(starts[0] + trees.start, starts[-1] + trees.stop)
        return replace(
            self,
            tree_starts=starts - starts[0],
            tree_outputs=self.tree_outputs[trees.start : trees.stop],
            splits=self.splits[splits],
            gains=self.gains[splits],
            leaf_values=self.leaf_values[leaves],
            leaf_counts=self.leaf_counts[leaves],
            leaf_weights=self.leaf_weights[leaves],
        )

    def followed_by(self, later: "Ensemble") -> Self:
        """Return these trees and then those of `later`, whose `base` is dropped."""
        splits = later.splits.copy()
        splits["threshold"][splits["feature_and_flags"] & CATEGORICAL_FLAG != 0] += len(
            self.categories
        )
        later = replace(
            later,
            tree_starts=later.tree_starts[1:] + len(self.splits),
            splits=splits,
            leaf_values=later.leaf_values + np.uint32(len(self.values)),
        )
        names = {field.name for field in fields(self)} - _SHARED_FIELDS
        joined: dict = {n: np.concatenate([vars(self)[n], vars(later)[n]]) for n in names}
        return replace(self, **joined)

    @property
    def n_trees(self) -> int:
        return len(self.tree_outputs)

    @property
    def first_leaves(self) -> np.ndarray:
        """The number of each tree's first leaf among the leaves of all trees."""
        return self.tree_starts[:-1] + np.arange(self.n_trees)

    @property
    def features(self) -> np.ndarray:
        """The feature of each split."""
        return self.splits["feature_and_flags"] & FEATURE_BITS

    @property
    def n_derived_features(self) -> int:
        return sum(one.n_features for one in self.derived)

    @cached_property
    def raw_columns(self) -> list[int]:
        """The columns that `derived` needs in `Table.raw`."""
        return sorted({j for one in self.derived for j in one.raw_columns})

    @property
    def n_columns(self) -> int:
        """The number of the user's columns."""
        if self.origins is None:
            return len(self.n_categories) - self.n_derived_features
        return int(self.origins.max()) + 1

    @cached_property
    def credits(self) -> Credits:
        """Which of the user's columns are credited with each feature."""
        origins = np.arange(self.n_columns) if self.origins is None else self.origins
        return Credits.of(origins, self.derived)

    def for_schema(self, schema: Schema) -> Self:
        """Return these trees, knowing which columns the schema's derived features come from."""
        if not schema.derived and self.origins is None:
            return self
        return replace(self, origins=schema.origins if schema.derived else None)

    def feature_names(self, names: Sequence[str]) -> list[str]:
        """Name every feature, given the names of the table's features."""
        return [*names, *(label for one in self.derived for label in one.labels(names))]

    def sum_by_feature(self, per_split: np.ndarray) -> np.ndarray:
        """Add up a quantity, such as `gains`, over the splits on each of the user's columns."""
        players = self.credits.players
        sums = np.bincount(players[self.features], per_split, players.max() + 1)
        # Without splits, NumPy gives integers.
        return self.credits.by_column(sums.astype(np.float64, copy=False), 0)


def count_categories(schema: Schema, derived: Sequence[DerivedColumns]) -> np.ndarray:
    """Return the `n_categories` of an ensemble on a schema's table and these derived columns."""
    if not derived:
        return schema.n_categories
    n_derived = sum(one.n_features for one in derived)
    return np.pad(schema.n_categories, (0, n_derived), constant_values=-1)


def narrowed(array: np.ndarray) -> np.ndarray:
    """Return whole numbers from 0 up in the smallest type that holds them."""
    if array.dtype.kind not in "iuf" or not array.size or np.signbit(array).any():
        return array
    if not (largest := float(array.max())) < 2**32:
        return array
    narrow = array.astype(np.min_scalar_type(int(largest)))
    return narrow if narrow.itemsize < array.itemsize and np.array_equal(narrow, array) else array
