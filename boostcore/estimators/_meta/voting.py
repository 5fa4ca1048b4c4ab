"""What voting's classifier and regressor share."""

from itertools import compress
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from boostcore.batches.methods import reads_whole
from boostcore.data.targets import read_weights
from boostcore.estimators._meta.heterogeneous import HeterogeneousEnsemble
from boostcore.estimators._meta.parameters import is_dropped
from boostcore.estimators._meta.routing import with_fit_metadata
from boostcore.training.members import fit_member
from boostcore.training.user_rows import UserRows


class BaseVoting(TransformerMixin, HeterogeneousEnsemble):
    weights: Any

    @reads_whole
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **metadata: Any
    ) -> Self:
        """Fit the members.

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
        self._check_templates()
        self._shares()
        rows = self._read_rows(X, y, sample_weight)
        rows = with_fit_metadata(self, rows, metadata, groups=groups, sample_weight=sample_weight)
        rows = rows.without_weightless()
        attributes = self._prepare(rows)
        tasks = [(member, rows) for member in self._clones()]
        self._keep_named(rows, self._run(fit_member, tasks, len(tasks)), **attributes)
        return self

    def _prepare(self, rows: UserRows) -> dict[str, Any]:
        """Check the parameters that depend on the data, and return further fitted state."""
        return {}

    def _shares(self) -> list[float]:
        """Return each member's share of the vote."""
        are_kept = [not is_dropped(member) for _, member in self.estimators]
        if self.weights is None:
            return [1 / sum(are_kept)] * sum(are_kept)
        if len(self.weights) != len(are_kept):
            raise ValueError(f"There are {len(self.weights)} weights for {len(are_kept)} members.")
        weights = read_weights(list(compress(self.weights, are_kept)), sum(are_kept), "weights")
        assert weights is not None
        return (weights / weights.sum()).tolist()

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
        widths = [self._columns_per_member()] * len(self.estimators_)
        return np.array(self._column_names(widths, input_features), dtype=object)

    def _columns_per_member(self) -> int:
        return 1
