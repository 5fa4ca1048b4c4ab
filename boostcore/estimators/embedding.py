"""Coding rows by the leaves of random trees."""

from dataclasses import field
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from boostcore._common.sampling import draw_uniform
from boostcore.batches.methods import by_batch, reads_whole
from boostcore.estimators._base.fitted import check_input_features
from boostcore.estimators._base.parameters import (
    BOOLEAN,
    allowed_values,
    with_constructor,
)
from boostcore.estimators._forests.cart import indicator_matrix
from boostcore.estimators._forests.forest import BaseForest
from boostcore.estimators._forests.parameters import FOREST
from boostcore.estimators._io.saving import stored_as
from boostcore.estimators.tree import DecisionTreeRegressor
from boostcore.model.onnx.export import OnnxExport
from boostcore.training.cart.trees import Targets
from boostcore.training.weights import weighted_rows


@stored_as("RandomTreesEmbedding")
@allowed_values(FOREST | {"sparse_output": BOOLEAN})
@with_constructor
class RandomTreesEmbedding(TransformerMixin, BaseForest):
    """A one-hot code of each row's leaf in trees with random features and thresholds.

    Parameters
    ----------
    n_estimators : int >= 1, default=100
        The number of trees.
    max_depth : int >= 1 or None, default=5
        The maximum number of splits from a tree's root to a leaf.
    min_samples_leaf : int >= 1 or float in (0, 1), default=1
        The minimum number of rows, or share of all rows, in a leaf.
    max_leaf_nodes : int >= 2 or None, default=None
        The maximum number of leaves in a tree. The best split is made first.
    categorical_features : array-like or "from_dtype" or None, default="from_dtype"
        Names, positions or a mask of numeric columns to treat as categories. Categorical dtypes
        always are.
    column_types : dict or None, default=None
        A type for each column, by name or position, that is to be read otherwise than its values
        suggest: "number", "decimal comma", "datetime", "category", "text", or a date's format such
        as "%d/%m/%Y".
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The minimum number of rows, or share of all rows, in a node that may be split.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The minimum share of the total sample weight in a leaf.
    min_impurity_decrease : float in [0, inf), default=0.0
        A split must lower the impurity, averaged over all rows, by at least this.
    sparse_output : bool, default=True
        Whether `transform` returns a CSR matrix or a dense array.
    warm_start : bool, default=False
        Whether `fit` keeps the fitted trees, and adds up to `n_estimators`.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
        Views of the trees, which were fitted to random targets.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the fall in impurity.
    column_readings_ : dict
        How each column was read, and what is derived from it.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from boostcore import RandomTreesEmbedding
    >>> X = [[0, 0], [1, 3], [2, 1], [3, 2]]
    >>> code = RandomTreesEmbedding(5, max_depth=1, random_state=0).fit_transform(X)
    >>> code.shape  # two leaves in each of five trees
    (4, 10)
    """

    _member = DecisionTreeRegressor
    criterion, splitter, max_features = "squared_error", "random", 1
    bootstrap, max_samples, oob_score, ccp_alpha, monotonic_cst = False, None, False, 0.0, None

    n_estimators: int = field(default=100, kw_only=False)
    max_depth: int | None = 5
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    sparse_output: bool = True
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0
    warm_start: bool = False
    categorical_features: Any = "from_dtype"
    column_types: Any = None

    @reads_whole
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The table, with its missing values and text columns as they are.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Only the weights' ratios matter. Rows of weight 0 are ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        return super().fit(X, None, sample_weight)

    @reads_whole
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Grow the trees, and code the same rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The table, with its missing values and text columns as they are.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Only the weights' ratios matter. Rows of weight 0 are ignored.

        Returns
        -------
        CSR matrix or ndarray of shape (n_samples, n_leaves)
            A column for each leaf, with a 1 where the row reaches that leaf.
        """
        return self.fit(X, y, sample_weight).transform(X)

    def _read_targets(
        self, y: Any, n_rows: int, weights: np.ndarray | None, warm: bool
    ) -> tuple[Targets, np.ndarray | None, dict[str, Any]]:
        # Random targets keep every node impure. Rows of weight 0 must not shift the others'.
        rows, noise = weighted_rows(weights), draw_uniform(0, n_rows)
        if rows is not None:
            noise[rows] = noise[: len(rows)].copy()
        return Targets.of_numbers(noise), weights, {}

    @by_batch
    def transform(self, X: Any) -> Any:
        """Code each row by its leaves.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        CSR matrix or ndarray of shape (n_samples, n_leaves)
            A column for each leaf, with a 1 where the row reaches that leaf.
        """
        table, ensemble = self._read(X), self._ensemble
        leaves = self._predictor.leaves(table, self.n_jobs)
        columns = leaves + ensemble.first_leaves
        starts = np.arange(0, columns.size + 1, ensemble.n_trees)
        code = indicator_matrix(columns.ravel(), starts, len(ensemble.leaf_values), np.float64)
        return code if self.sparse_output else code.toarray()

    def _add_onnx_outputs(self, export: OnnxExport) -> None:
        ensemble = self._ensemble
        leaves = self._onnx_trees(export).per_tree(np.arange(len(ensemble.leaf_values)))
        export.graph.add_output("leaves", leaves, np.int64, ensemble.n_trees)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of the code as `randomtreesembedding_<tree>_<node>`.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the fitted columns, which are checked if given.

        Returns
        -------
        ndarray of str
            The names.
        """
        ensemble = self._ensemble
        check_input_features(self, input_features)
        trees = np.arange(ensemble.n_trees).repeat(np.diff(ensemble.tree_starts) + 1)
        leaves = zip(trees, self._predictor.decision_paths.leaf_nodes, strict=True)
        return np.array([f"randomtreesembedding_{t}_{node}" for t, node in leaves], dtype=object)
