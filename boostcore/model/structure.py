"""One tree as arrays over its nodes, which are numbered in preorder as scikit-learn's are."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from boostcore._inference.preorder import add_upwards, link_nodes
from boostcore._tree import CATEGORICAL_FLAG, MISSING_LEFT_FLAG
from boostcore.model.ensemble import Ensemble
from boostcore.model.forest import Forest

LEAF = -1
UNDEFINED = -2


def link_tree(ensemble: Ensemble, tree: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's right child, or `LEAF`, and its depth."""
    start, end = ensemble.tree_starts[tree : tree + 2]
    return link_nodes(ensemble.splits["left_splits"][start:end])


@dataclass(frozen=True, eq=False)
class TreeStructure:
    """A tree's read-only arrays, with scikit-learn's names. Each has one entry per node.

    Attributes
    ----------
    children_left, children_right : ndarray of int
        -1 at a leaf.
    feature : ndarray of int
        -2 at a leaf.
    threshold : ndarray of float
        Values up to it go left. It is -2 at a leaf and NaN at a categorical split.
    missing_go_to_left : ndarray of uint8
    listed_levels : dict
        For each categorical split, the positions of the categories that go the other way than
        `missing_go_to_left` says. If the column had missing values, they have the last position.
    impurity, n_node_samples, weighted_n_node_samples, depth : ndarray
    gain : ndarray of float
        The fall in weighted impurity that a split brings.
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        The prediction, or each class's share of the weight.
    n_features : int
    n_classes : ndarray of shape (n_outputs,)
        1 for a numeric target.
    """

    children_left: np.ndarray
    children_right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_go_to_left: np.ndarray
    listed_levels: dict[int, np.ndarray]
    impurity: np.ndarray
    n_node_samples: np.ndarray
    weighted_n_node_samples: np.ndarray
    depth: np.ndarray
    gain: np.ndarray
    value: np.ndarray
    n_features: int
    n_classes: np.ndarray

    def __post_init__(self) -> None:
        for array in (*vars(self).values(), *self.listed_levels.values()):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    @classmethod
    def of(cls, forest: Forest, n_classes: Sequence[int]) -> Self:
        """Unfold a forest of one tree, whose values are `n_classes` per output."""
        tree = forest.ensemble
        rights, depths = link_tree(tree, 0)
        splits = np.flatnonzero(rights != LEAF)

        def per_node(per_split: np.ndarray, at_leaves: float, dtype: type) -> np.ndarray:
            array: np.ndarray = np.full(len(rights), at_leaves, dtype)
            array[splits] = per_split
            return array

        flags, thresholds = tree.splits["feature_and_flags"], tree.splits["threshold"]
        is_categorical = flags & CATEGORICAL_FLAG != 0
        listings = zip(splits[is_categorical], thresholds[is_categorical].astype(int), strict=True)
        counts, weights, impurity, values = _sum_over_nodes(forest, rights)
        is_class = np.arange(max(n_classes)) < np.array(n_classes)[:, None]
        value = np.zeros((len(rights), *is_class.shape))
        value[:, is_class] = values
        return cls(
            children_left=per_node(splits + 1, LEAF, np.intp),
            children_right=rights,
            feature=per_node(tree.features, UNDEFINED, np.intp),
            threshold=per_node(np.where(is_categorical, np.nan, thresholds), UNDEFINED, float),
            missing_go_to_left=per_node(flags & MISSING_LEFT_FLAG != 0, 0, np.uint8),
            listed_levels={
                int(n): tree.categories[at + 1 :][: tree.categories[at]] for n, at in listings
            },
            impurity=impurity,
            n_node_samples=counts.astype(np.intp),
            weighted_n_node_samples=weights,
            depth=depths,
            gain=per_node(tree.gains, 0, float),
            value=value,
            n_features=len(tree.n_categories),
            n_classes=np.array(n_classes),
        )

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def max_depth(self) -> int:
        return int(self.depth.max())

    @property
    def n_outputs(self) -> int:
        return self.value.shape[1]

    @property
    def max_n_classes(self) -> int:
        return self.value.shape[2]

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """Return each feature's fall in mean impurity, or with `normalize` its share of all."""
        is_split = self.children_right != LEAF
        gains = np.bincount(self.feature[is_split], self.gain[is_split], self.n_features)
        return gains / ((gains.sum() or 1) if normalize else self.weighted_n_node_samples[0])

    def pruning_path(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rising costs at which subtrees are pruned, and the leaves' impurity then."""
        shares = self.weighted_n_node_samples / self.weighted_n_node_samples[0]
        gains = (self.gain / self.weighted_n_node_samples[0]).tolist()
        rights = self.children_right.tolist()
        # Per subtree, a heap of the groups of splits that go together: -cost, gain, size.
        heaps: dict[int, list[tuple[float, float, int]]] = {}
        for node in np.flatnonzero(self.children_right != LEAF)[::-1].tolist():
            smaller, heap = sorted([heaps.pop(node + 1, []), heaps.pop(rights[node], [])], key=len)
            for group in smaller:
                heapq.heappush(heap, group)
            gain, size = gains[node], 1
            while heap and -heap[0][0] >= gain / size:
                _, more_gain, more_size = heapq.heappop(heap)
                gain, size = gain + more_gain, size + more_size
            heapq.heappush(heap, (-gain / size, gain, size))
            heaps[node] = heap
        groups = np.array([(0, 0, 0), *sorted(heaps.get(0, []), reverse=True)], dtype=float)
        grown = (shares * self.impurity)[self.children_right == LEAF].sum()
        return abs(groups[:, 0]), grown + np.cumsum(groups[:, 1])


def _sum_over_nodes(forest: Forest, rights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each node's count, weight, impurity and values."""
    tree, is_leaf = forest.ensemble, rights == LEAF
    at_leaves = np.column_stack(
        [forest.impurities[tree.leaf_values], tree.values[tree.leaf_values]]
    )
    sums = np.zeros((len(rights), 2 + at_leaves.shape[1]))
    sums[is_leaf] = np.column_stack(
        [tree.leaf_counts, tree.leaf_weights, tree.leaf_weights[:, None] * at_leaves]
    )
    sums[~is_leaf, 2] = tree.gains
    add_upwards(rights, sums)
    means = sums[:, 2:] / np.where(sums[:, 1:2], sums[:, 1:2], 1)  # A round's bag can be empty.
    means[is_leaf] = at_leaves
    if len(forest.split_values):
        means[~is_leaf, 1:] = forest.split_values
    return sums[:, 0], sums[:, 1].copy(), means[:, 0].copy(), means[:, 1:]
