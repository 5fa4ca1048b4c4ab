"""Fitting a forest: its trees, their draws of rows, and more trees later."""

from dataclasses import field
from typing import Any, Self

import numpy as np

from boostcore.batches.methods import by_batch, reads_whole
from boostcore.data.subsets import in_order
from boostcore.distributed.dispatch import on_dask
from boostcore.estimators._base.parameters import check_parameters, with_constructor
from boostcore.estimators._base.state_checks import (
    check_draws,
    check_seed,
)
from boostcore.estimators._base.views import MemberList
from boostcore.estimators._forests.cart import CartClassifier, CartEstimator
from boostcore.estimators._forests.growing import (
    after_kept_trees,
    count_drawn_rows,
    fitted_sampler,
    grow_trees,
    plan_trees,
    shared_draws,
)
from boostcore.estimators._forests.out_of_bag import out_of_bag_attributes
from boostcore.estimators._forests.tree import BaseDecisionTree, tree_views
from boostcore.estimators.tree import DecisionTreeClassifier
from boostcore.model.forest import Forest
from boostcore.training.cart.forest import ForestPlan, out_of_bag_scores
from boostcore.training.sampling import Sampler, bootstrap_weights


class BaseForest(MemberList, CartEstimator):
    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    oob_score: Any
    verbose: int
    splitter: str
    _member: type[BaseDecisionTree]
    _seed: int
    _draws: dict[str, Any] | None
    _stored_state: tuple[str, ...] = ("_seed", "_draws")

    @reads_whole
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees.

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
        self._check_bootstrap()
        trees, seed = plan_trees(self)
        with self._naming_targets(y, trees.start > 0) as names:
            self._add_trees(X, in_order(y, names), sample_weight, trees, seed)
        return self

    @on_dask("trees:add_trees")
    def _add_trees(self, X: Any, y: Any, sample_weight: Any, trees: range, seed: int) -> None:
        plan = self._plan(X, y, sample_weight, trees, seed)
        self._keep_grown(plan, grow_trees(self, plan))

    def _plan(self, X: Any, y: Any, sample_weight: Any, trees: range, seed: int) -> ForestPlan:
        inputs = self._read_inputs(X, y, sample_weight, warm=trees.start > 0)
        n_rows = len(inputs.targets.columns)
        if self.bootstrap:
            n_draws = count_drawn_rows(self.max_samples, n_rows)
            weights = bootstrap_weights(inputs.weights)
            sampler = Sampler(seed, inputs.rows, n_rows, n_draws, weights=weights)
        else:
            sampler = Sampler(seed, inputs.rows, n_rows, None)
        shared_draws(self, trees, sampler)  # Refuses an oob_score before any tree is grown.
        balances_draws = getattr(self, "class_weight", None) == "balanced_subsample"
        return ForestPlan(inputs, sampler, trees, balances_draws=balances_draws)

    def _keep_grown(self, plan: ForestPlan, grown: Forest | None) -> None:
        forest = after_kept_trees(self, plan.trees, grown)
        self._keep_forest(plan.inputs.schema, forest, **self._fitted_state(plan, forest))

    def _fitted_state(self, plan: ForestPlan, forest: Forest) -> dict[str, Any]:
        """Return the attributes of the fit beside its schema and its trees."""
        inputs, sampler = plan.inputs, plan.sampler
        draws = shared_draws(self, plan.trees, sampler)
        state = inputs.attributes | {"_seed": sampler.seed, "_draws": draws}
        if self.oob_score:
            scores = out_of_bag_scores(forest.ensemble, inputs.table, sampler, self.n_jobs)
            state |= out_of_bag_attributes(
                scores, inputs.targets, sampler, state.get("classes_"), self.oob_score
            )
        return state

    def _check_bootstrap(self) -> None:
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples cannot be set if bootstrap=False.")
        if not self.bootstrap and self.oob_score:
            raise ValueError("oob_score needs bootstrap=True: otherwise no row is out of bag.")

    def _check_state(self) -> None:
        super()._check_state()
        check_draws(self._draws)
        check_seed(self._seed)

    @property
    def estimator_(self) -> BaseDecisionTree:
        """An unfitted tree with the forest's parameters."""
        self._check_fitted()
        names = self._member._parameters.keys() - {"class_weight"}  # type: ignore[attr-defined]
        return self._member(**{name: getattr(self, name) for name in names})

    @property
    def estimators_(self) -> list[BaseDecisionTree]:
        names = vars(self).keys() & {"classes_", "n_classes_", "n_outputs_"}
        attributes = {name: vars(self)[name] for name in names}
        return tree_views(self.estimator_, self._schema, self._forest, **attributes)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        return list(map(fitted_sampler(self).sample, range(self._ensemble.n_trees)))

    @by_batch
    def apply(self, X: Any) -> np.ndarray:
        """Find each row's leaf in each tree.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples, n_estimators)
            The leaf's number among its tree's nodes.
        """
        return self._leaf_nodes(X)

    @reads_whole
    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """Find the nodes that each row passes.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        indicator : CSR matrix of shape (n_samples, n_nodes)
            A 1 for each node on the row's paths through all trees.
        n_nodes_ptr : ndarray of shape (n_estimators + 1,)
            The first column of each tree.
        """
        paths, starts = self._paths(X), self._ensemble.tree_starts
        return paths, 2 * starts + np.arange(len(starts))


@with_constructor
class SupervisedForest(BaseForest):
    n_estimators: int = field(default=100, kw_only=False)
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = "sqrt"
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    bootstrap: bool = True
    oob_score: Any = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0
    warm_start: bool = False
    class_weight: Any = None
    ccp_alpha: float = 0.0
    max_samples: float | None = None
    monotonic_cst: Any = None
    categorical_features: Any = "from_dtype"
    column_types: Any = None


class ForestClassifier(CartClassifier, SupervisedForest):
    _member = DecisionTreeClassifier
