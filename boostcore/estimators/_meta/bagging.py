"""What bagging's classifier and regressor share."""

from collections.abc import Callable
from dataclasses import field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from boostcore.batches.methods import reads_whole
from boostcore.data.schema import Schema
from boostcore.data.subsets import conform, outline
from boostcore.data.targets import encode_labels
from boostcore.estimators._base.averaging import AveragedTrees
from boostcore.estimators._base.parameters import (
    with_constructor,
)
from boostcore.estimators._base.state_checks import (
    check_draws,
    check_outputs,
    check_seed,
)
from boostcore.estimators._forests.growing import (
    after_kept_trees,
    count_drawn_rows,
    count_draws,
    fitted_sampler,
    grow_trees,
    plan_trees,
    shared_draws,
)
from boostcore.estimators._forests.out_of_bag import out_of_bag_attributes
from boostcore.estimators._meta.homogeneous import HomogeneousEnsemble, is_our_tree
from boostcore.estimators._meta.routing import RoutesMetadata, route, with_fit_metadata
from boostcore.model.forest import Forest
from boostcore.model.io.checks import check_array, check_range, require
from boostcore.training.cart.forest import ForestPlan, out_of_bag_scores
from boostcore.training.cart.trees import Targets
from boostcore.training.members import seeded_clone, takes_weights
from boostcore.training.meta.bagging import fit_on_bag, out_of_bag_means, with_features
from boostcore.training.meta.predictions import member_scores
from boostcore.training.sampling import Sampler, bootstrap_weights, growth_key
from boostcore.training.user_rows import UserRows
from boostcore.training.weights import relative_weights, weighted_rows


@with_constructor
class BaseBagging(RoutesMetadata, HomogeneousEnsemble, AveragedTrees):
    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = field(default=10, kw_only=False)
    max_samples: float | None = None
    max_features: float = 1.0
    bootstrap: bool = True
    bootstrap_features: bool = False
    oob_score: bool = False
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    estimators_features_: list[np.ndarray] = field(init=False)
    _seed: int = field(init=False)
    _draws: dict[str, Any] | None = field(init=False)
    _stored_state = ("_seed", "_draws")

    @reads_whole
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **metadata: Any
    ) -> Self:
        """Fit each member on its own draw of rows and columns.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Whatever the members can read. They see your own frame.
        y : array-like of shape (n_samples,)
            The targets or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Only the weights' ratios matter. Rows of weight 0 are ignored.
        groups : array-like of shape (n_samples,), default=None
            Ids of rows that belong together, for the members whose `fit` takes `groups`.
        **metadata : dict
            Further arguments for the members that request them. They need
            `sklearn.set_config(enable_metadata_routing=True)`.

        Returns
        -------
        self
            The fitted estimator.
        """
        template = self._checked_template()
        new, seed = plan_trees(self, len(getattr(self, "estimators_features_", ())))
        if new.start:
            rows = self._read_more(template, X, y, sample_weight)
        else:
            rows = self._read_rows(X, y, sample_weight)
        rows = with_fit_metadata(self, rows, metadata, groups=groups)
        if is_our_tree(template):
            self._fit_trees(template, rows, seed, new)
        else:
            self._fit_models(template, rows, seed, new)
        return self

    def _read_more(self, template: Any, X: Any, y: Any, sample_weight: Any) -> UserRows:
        """Read the arguments of a warm start in the terms of the members that there are."""
        if is_our_tree(template) != self._holds_trees:
            raise ValueError("warm_start cannot mix boostcore's trees with other members.")
        X = conform(X, self._schema if self._holds_trees else self._outline)
        rows = self._read_rows(X, y, sample_weight)
        if rows.classes is None:
            return rows
        codes = encode_labels(rows.y, self.classes_, len(rows), "y")
        return replace(rows, targets=codes, classes=self.classes_)

    def _plan_draws(
        self, seed: int, rows: UserRows, kept: np.ndarray | None, template: Any
    ) -> Sampler:
        n_rows = len(rows if kept is None else kept)
        n_features = schema.n_columns if (schema := outline(rows.X)) else 1
        n_draws = count_drawn_rows(self.max_samples, n_rows)
        n_feature_draws = count_draws(self.max_features, n_features)
        if n_draws > n_rows and not self.bootstrap:
            raise ValueError(f"max_samples={n_draws} is more than the {n_rows} rows.")
        if n_feature_draws > n_features:
            raise ValueError(f"max_features is more than the {n_features} features of X.")
        takes_all = n_draws == n_rows and not self.bootstrap
        if self.oob_score and takes_all:
            raise ValueError("oob_score needs bootstrap or max_samples: no row is out of bag.")
        weights = rows.weights if rows.weights is None or kept is None else rows.weights[kept]
        if takes_weights(template):
            weights = bootstrap_weights(weights) if self.bootstrap else None
        elif takes_all and weights is not None:
            raise TypeError(f"{type(template).__name__} does not support sample weights.")
        else:
            weights = relative_weights(weights)
        return Sampler(
            seed,
            kept,
            n_rows,
            n_draws,
            replace_rows=bool(self.bootstrap),
            weights=weights,
            n_features=n_features,
            n_feature_draws=n_feature_draws,
            replace_features=bool(self.bootstrap_features),
        )

    def _describe_draws(self, sampler: Sampler, new: range) -> dict[str, Any]:
        earlier = self.estimators_features_ if new.start else []
        return {
            "_seed": sampler.seed,
            "_draws": shared_draws(self, new, sampler),
            "estimators_features_": earlier + list(map(sampler.features, new)),
        }

    def _fit_models(self, template: Any, rows: UserRows, seed: int, new: range) -> None:
        sampler = self._plan_draws(seed, rows, weighted_rows(rows.weights), template)
        state = self._describe_draws(sampler, new)
        drawable = rows.without_weightless()
        drawable = replace(drawable, weights=sampler.remaining_weights(drawable.weights))
        tasks = ((seeded_clone(template, growth_key(seed, i)), drawable, sampler, i) for i in new)
        members = (self._members if new.start else []) + self._run(fit_on_bag, tasks, len(new))
        if self.oob_score:
            scores = out_of_bag_means(members, state["estimators_features_"], sampler, rows)
            state |= self._score_out_of_bag(scores, rows, sampler)
        self._keep_models(rows, members, **state)

    def _fit_trees(self, template: Any, rows: UserRows, seed: int, new: range) -> None:
        reader = self._view(self._schema, self._forest.tree(0)) if new.start else template
        inputs = reader._read_inputs(rows.X, rows.y, rows.weights, warm=new.start > 0)
        sampler = self._plan_draws(seed, rows, inputs.rows, template)
        state = self._describe_draws(sampler, new)
        forest = after_kept_trees(self, new, grow_trees(self, ForestPlan(inputs, sampler, new)))
        if self.oob_score:
            scores = out_of_bag_scores(forest.ensemble, inputs.table, sampler, self.n_jobs)
            state |= self._score_out_of_bag(scores, rows, sampler)
        self._keep_trees(rows, inputs.schema, forest, **state)

    def _score_out_of_bag(
        self, scores: np.ndarray, rows: UserRows, sampler: Sampler
    ) -> dict[str, Any]:
        if rows.classes is None:
            targets = Targets.of_numbers(rows.targets)
        else:
            targets = Targets.of_labels(rows.targets, [len(rows.classes)])
        targets = targets.take(sampler.rows)
        return out_of_bag_attributes(scores, targets, sampler, rows.classes, self.oob_score)

    def _check_state(self) -> None:
        super()._check_state()
        ensemble, width = self._ensemble, self._checked_leaf_width()
        check_outputs(ensemble, width, width)
        self._check_nodes(ensemble.values)
        require(not ensemble.derived, "a member has encodings")
        require(len(self.estimators_features_) == ensemble.n_trees, "a member has no features")
        starts, used = ensemble.tree_starts, self._schema.origins[ensemble.features]
        for tree, features in enumerate(self.estimators_features_):
            check_array("estimators_features_", features, np.intp, None)
            check_range("estimators_features_", features, ensemble.n_columns)
            ascend = len(features) and (features[1:] > features[:-1]).all()
            require(ascend, "features do not ascend")
            is_drawn = np.isin(used[starts[tree] : starts[tree + 1]], features)
            require(is_drawn.all(), "a member splits on a feature that it did not draw")
        check_draws(self._draws)
        check_seed(self._seed)

    def _tree_views(self) -> list[Any]:
        return [
            self._view(*_narrow(self._schema, self._forest.tree(index), features))
            for index, features in enumerate(self.estimators_features_)
        ]

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        return list(map(fitted_sampler(self).sample, range(len(self.estimators_features_))))

    def get_metadata_routing(self) -> MetadataRouter:
        """Tell scikit-learn's metadata routing what the members request.

        Returns
        -------
        MetadataRouter
            The routes from this estimator's methods to the members'.
        """
        mapping = MethodMapping().add(caller="fit", callee="fit")
        for caller in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
            if hasattr(self, caller):
                mapping.add(caller=caller, callee=self._member_method(caller))
        router = MetadataRouter(owner=self).add_self_request(self)
        return router.add(estimator=self._templates()[0], method_mapping=mapping)

    def _member_method(self, caller: str) -> str:
        """Return the method of the members that one of bagging's own methods calls."""
        if caller == "decision_function":
            return caller
        has_probabilities = is_classifier(self) and hasattr(self._templates()[0], "predict_proba")
        return "predict_proba" if has_probabilities else "predict"

    def _member_options(self, caller: str, metadata: dict[str, Any]) -> dict[str, Any]:
        if not metadata:
            return {}
        return route(self, caller, metadata)["estimator"][self._member_method(caller)]

    def _mean_prediction(self, X: Any, caller: str, metadata: dict[str, Any]) -> np.ndarray:
        """Return the mean of the members' numbers, probabilities or votes."""
        options = self._member_options(caller, metadata)
        if self._holds_trees:
            return self._mean_scores(X)
        classes = getattr(self, "classes_", None)
        return self._mean_over_members(X, partial(member_scores, classes=classes, **options))

    def _mean_over_members(self, X: Any, predict: Callable[[Any, Any], np.ndarray]) -> np.ndarray:
        X = self._conform(X)
        pairs = zip(self._members, self.estimators_features_, strict=True)
        total = sum(predict(member, with_features(X, features)) for member, features in pairs)
        return np.divide(total, len(self._members))


def _narrow(schema: Schema, tree: Forest, columns: np.ndarray) -> tuple[Schema, Forest]:
    """Make a tree take its own columns alone, as any other member does."""
    if len(columns) == schema.n_columns:
        return schema, tree
    schema, features = schema.select_columns(columns.tolist())
    splits, used = tree.ensemble.splits.copy(), tree.ensemble.features
    splits["feature_and_flags"] -= used - features.searchsorted(used).astype(np.uint32)
    ensemble = replace(tree.ensemble, splits=splits, n_categories=schema.n_categories)
    return schema, tree._replace(ensemble=ensemble)
