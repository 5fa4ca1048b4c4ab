"""What the two decision trees share, and a forest's trees as such."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from boostcore._common.thread_pool import ThreadPool, run_with_pool
from boostcore.batches.methods import by_batch, reads_whole
from boostcore.data.schema import Schema
from boostcore.distributed.dispatch import on_dask
from boostcore.estimators._base.parameters import (
    check_parameters,
    with_constructor,
)
from boostcore.estimators._base.views import view_of
from boostcore.estimators._forests.cart import CartEstimator
from boostcore.model.forest import Forest
from boostcore.model.structure import TreeStructure
from boostcore.threads import count_threads
from boostcore.training.cart.trees import TreeTrainer
from boostcore.training.limits import count_features
from boostcore.training.sampling import draw_seed, growth_key


@with_constructor
class BaseDecisionTree(CartEstimator):
    criterion: str = "gini"
    splitter: str = "best"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    random_state: Any = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    class_weight: Any = None
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    categorical_features: Any = "from_dtype"
    column_types: Any = None
    n_jobs: int | None = None

    @reads_whole
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The table, with its missing values and text columns as they are.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Only the weights' ratios matter. Rows of weight 0 are ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        self._fit(X, y, sample_weight)
        return self

    @on_dask("trees:fit_tree")
    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        inputs = self._read_inputs(X, y, sample_weight)
        key = growth_key(draw_seed(self.random_state), 0)

        def grow(pool: ThreadPool) -> Forest:
            data = inputs.prepare(pool)
            return data.join([TreeTrainer(data, pool).grow(key, inputs.weights)])

        forest = run_with_pool(count_threads(self.n_jobs), grow)
        self._keep_forest(inputs.schema, forest, **inputs.attributes)

    @property
    def max_features_(self) -> int:
        return count_features(self.max_features, self._ensemble.n_columns)

    @property
    def tree_(self) -> TreeStructure:
        def structure() -> TreeStructure:
            n_classes = getattr(self, "n_classes_", [1] * self.n_outputs_)
            return TreeStructure.of(self._forest, np.ravel(n_classes).tolist())

        return view_of(self._ensemble, structure)

    def get_depth(self) -> int:
        """Return the depth of the tree.

        Returns
        -------
        int
            The largest number of splits from the root to a leaf.
        """
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Count the leaves of the tree.

        Returns
        -------
        int
            The number of leaves.
        """
        return len(self._ensemble.leaf_values)

    @by_batch
    def apply(self, X: Any) -> np.ndarray:
        """Find each row's leaf.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,)
            The leaf's number among the nodes of `tree_`.
        """
        return self._leaf_nodes(X)[:, 0]

    @reads_whole
    def decision_path(self, X: Any) -> Any:
        """Find the nodes that each row passes.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        CSR matrix of shape (n_samples, n_nodes)
            A 1 for each node of `tree_` on the row's path.
        """
        return self._paths(X)

    @reads_whole
    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow an unpruned tree on the data, and find the costs that prune it.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The table, with its missing values and text columns as they are.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Only the weights' ratios matter. Rows of weight 0 are ignored.

        Returns
        -------
        Bunch
            `ccp_alphas` are the rising values of `ccp_alpha` at which the tree shrinks, and
            `impurities` the total impurity of its leaves at each.
        """
        grown = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = grown.tree_.pruning_path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)


def tree_views(
    template: BaseDecisionTree, schema: Schema, forest: Forest, **attributes: Any
) -> list[BaseDecisionTree]:
    """Return each tree as a fitted copy of `template` that shares the forest's arrays.

    `attributes` are `n_outputs_` and, for a classifier, `classes_` and `n_classes_`.
    """

    def view(index: int) -> BaseDecisionTree:
        tree = copy(template)
        tree._keep_forest(schema, forest.tree(index), **attributes)
        return tree

    return view_of(forest.ensemble, lambda: list(map(view, range(forest.ensemble.n_trees))))
