"""What stacking's classifier and regressor share."""

from dataclasses import field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin, clone, is_classifier
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from boostcore.batches.methods import by_batch, reads_whole
from boostcore.data.subsets import outline, prepend_columns, take_rows
from boostcore.estimators._base.parameters import (
    with_constructor,
)
from boostcore.estimators._meta.heterogeneous import HeterogeneousEnsemble
from boostcore.estimators._meta.routing import is_routing_enabled, route, with_fit_metadata
from boostcore.training.members import fit_member, fit_on_part, kind_of
from boostcore.training.meta.cross_validation import Fold, split_rows
from boostcore.training.meta.predictions import (
    class_columns,
    label_columns,
    predicted_codes,
    predicted_numbers,
)
from boostcore.training.user_rows import UserRows

STACK_METHODS = ("predict_proba", "decision_function", "predict")


def _member_columns(member: Any, method: str, X: Any, classes: Any) -> np.ndarray:
    """Return the columns that a member gives to the final model."""
    if isinstance(classes, list):
        return label_columns(member, method, X)
    if classes is None or kind_of(member) == "regressor":
        return predicted_numbers(member, X)[:, None]
    if method == "predict":
        return predicted_codes(member, X, classes)[:, None].astype(np.float64)
    columns = class_columns(member, method, X, classes)
    # The first of two classes tells nothing that the second does not.
    return columns[:, 1:] if columns.shape[1] == 2 else columns


def _fit_fold(member: Any, method: str, rows: UserRows, fold: Fold | None) -> Any:
    """Return the member's columns for a fold's test rows, or else the member fitted on all."""
    if fold is None:
        return fit_member(member, rows.without_weightless())
    member = fit_on_part(member, rows.take(fold.train))
    return _member_columns(member, method, take_rows(rows.X, fold.test), rows.classes)


def final_has(method: str) -> Any:
    def check(self: Any) -> bool:
        final = getattr(self, "final_estimator_", self.final_estimator)
        return final is None or hasattr(final, method)

    return available_if(check)


@with_constructor
class BaseStacking(TransformerMixin, HeterogeneousEnsemble):
    estimators: Any = field(kw_only=False)
    final_estimator: Any = field(default=None, kw_only=False)
    cv: Any = None
    stack_method: str = "auto"
    passthrough: bool = False
    n_jobs: int | None = None
    verbose: int = 0

    final_estimator_: Any = field(init=False)
    stack_method_: list[str] = field(init=False)
    _widths: list[int] = field(init=False)
    _other_member_kinds = ("regressor",)

    @reads_whole
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **metadata: Any
    ) -> Self:
        """Fit the members, and the final model on their out-of-fold predictions.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Whatever the members can read. They see your own frame.
        y : array-like of shape (n_samples,)
            The targets or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Only the weights' ratios matter. Rows of weight 0 are ignored.
        groups : array-like of shape (n_samples,), default=None
            Ids of rows that belong together, for the splitter and for every model whose `fit` takes
            `groups`. With a number or None for `cv`, each group stays within one fold.
        **metadata : dict
            Further arguments for the members that request them. They need
            `sklearn.set_config(enable_metadata_routing=True)`.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_templates()
        rows = self._read_rows(X, y, sample_weight)
        rows = with_fit_metadata(self, rows, metadata, groups=groups, sample_weight=sample_weight)
        if self.passthrough and outline(rows.X) is None:
            raise ValueError("passthrough=True needs a 2D table for X. Reshape your data.")
        methods = [self._choose_method(*named) for named in self._named_templates().items()]
        if isinstance(self.cv, str):
            members, tested = self._templates(), rows.without_weightless()
            blocks = self._member_blocks(members, methods, tested.X, rows.classes)
        else:
            folds = split_rows(self.cv, rows)
            members, blocks = self._cross_fit(methods, rows, folds)
            order = np.argsort(test_rows := np.concatenate([f.test for f in folds]), kind="stable")
            tested, blocks = rows.take(test_rows[order]), [block[order] for block in blocks]
        tested = tested.with_metadata(groups=tested.metadata.get("groups"))
        final = self._fit_final(replace(tested, X=self._join(blocks, tested.X)))
        widths = [block.shape[1] for block in blocks]
        self._keep_named(
            rows, members, final_estimator_=final, stack_method_=methods, _widths=widths
        )
        return self

    def _choose_method(self, name: str, model: Any) -> str:
        wanted = getattr(self, "stack_method", "predict")
        for method in STACK_METHODS if wanted == "auto" else [wanted]:
            if hasattr(model, method):
                return method
        raise ValueError(f"The member {name!r} does not implement the method {wanted}.")

    def _cross_fit(
        self, methods: list[str], rows: UserRows, folds: list[Fold]
    ) -> tuple[list[Any], list[np.ndarray]]:
        """Return the members fitted on all rows, and their columns for fold after fold."""
        tasks = (
            (member, method, rows, fold)
            for fold in [None, *folds]
            for member, method in zip(self._clones(), methods, strict=True)
        )
        n_members = len(methods)
        results = self._run(_fit_fold, tasks, n_members * (1 + len(folds)))
        blocks = [np.vstack(results[n_members + i :: n_members]) for i in range(n_members)]
        return results[:n_members], blocks

    def _fit_final(self, rows: UserRows) -> Any:
        if self.final_estimator is not None:
            return fit_member(clone(self.final_estimator, safe=False), rows)
        # Importing these takes longer than importing boostcore's own modules.
        from sklearn.linear_model import LogisticRegression, RidgeCV
        from sklearn.multioutput import MultiOutputClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        if rows.weights is not None:
            # Otherwise the penalty would depend on the unit of the weights.
            rows = replace(rows, weights=rows.weights / rows.weights.mean())
        if isinstance(rows.classes, list):
            return fit_member(MultiOutputClassifier(LogisticRegression()), rows)
        if is_classifier(self):
            return fit_member(LogisticRegression(), rows)
        if self.passthrough:
            return fit_member(make_pipeline(StandardScaler(with_mean=False), RidgeCV()), rows)
        # The members' columns share the unit of y, on which the penalty must not depend either.
        unit = np.abs(rows.targets - rows.targets.mean()).mean() or 1.0
        ridge = fit_member(RidgeCV(), replace(rows, X=rows.X / unit, y=rows.targets / unit))
        ridge.intercept_ *= unit
        return ridge

    @staticmethod
    def _member_blocks(
        members: list[Any], methods: list[str], X: Any, classes: Any
    ) -> list[np.ndarray]:
        return [_member_columns(*pair, X, classes) for pair in zip(members, methods, strict=True)]

    def _join(self, blocks: list[np.ndarray], X: Any) -> Any:
        if not self.passthrough:
            return np.hstack(blocks)
        names = self._column_names([block.shape[1] for block in blocks], None)
        return prepend_columns(np.hstack(blocks), names, X)

    def _stack(self, X: Any) -> Any:
        X, classes = self._conform(X), getattr(self, "classes_", None)
        return self._join(self._member_blocks(self.estimators_, self.stack_method_, X, classes), X)

    @by_batch
    def transform(self, X: Any) -> Any:
        """Return the table that the final model sees.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray, sparse matrix or data frame
            The members' columns. With `passthrough` those of `X` follow, in its container.
        """
        return self._stack(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the fitted columns, which are checked if given.

        Returns
        -------
        ndarray of str
            The names.
        """
        check_is_fitted(self)
        names = self._column_names(self._widths, input_features)
        if self.passthrough and (schema := self._outline) is not None:
            own = map(schema.label, range(schema.n_columns))
            names.extend(own if input_features is None else input_features)
        return np.array(names, dtype=object)

    @final_has("predict")
    @by_batch
    def predict(self, X: Any, **options: Any) -> Any:
        """Return the final model's prediction.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        **options : dict
            Passed to the final model's `predict`, such as `return_std`.

        Returns
        -------
        ndarray
            The predictions.
        """
        stacked = self._stack(X)
        if is_routing_enabled():
            options = route(self, "predict", options)["final_estimator_"]["predict"]
        return self.final_estimator_.predict(stacked, **options)

    def get_metadata_routing(self) -> MetadataRouter:
        """Tell scikit-learn's metadata routing what the members request.

        Returns
        -------
        MetadataRouter
            The routes from this estimator's methods to the members'.
        """
        final = getattr(self, "final_estimator_", self.final_estimator)
        mapping = MethodMapping().add(caller="predict", callee="predict")
        return super().get_metadata_routing().add(final_estimator_=final, method_mapping=mapping)
