"""What decision trees and forests share: reading their training data, and their predictions."""

from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.utils import Tags

from boostcore.data.choices import ColumnChoices
from boostcore.data.targets import encode_labels, read_labels, read_targets, read_weights
from boostcore.distributed.dispatch import by_partition
from boostcore.estimators._base.averaging import AveragedTrees
from boostcore.estimators._base.scores import Classifier, Regressor
from boostcore.estimators._base.state_checks import (
    check_outputs,
    count_classes,
    is_count,
)
from boostcore.estimators._base.views import ForestHolder
from boostcore.estimators._forests.parameters import resolve_settings
from boostcore.estimators._io.lightgbm_export import LightGbmExport
from boostcore.features.reading import read_features
from boostcore.model.ensemble import Ensemble
from boostcore.model.formats.lightgbm_writer import LightGbmOutput
from boostcore.model.io.checks import require
from boostcore.training.cart.inputs import CartInputs
from boostcore.training.cart.trees import Targets
from boostcore.training.weights import (
    apply_class_weights,
    relative_weights,
    weigh_classes,
    weighted_rows,
)


def indicator_matrix(columns: np.ndarray, starts: np.ndarray, n_columns: int, dtype: type) -> Any:
    """Return a CSR matrix of ones, of the class that scikit-learn is set to return."""
    kind = csr_array if get_config()["sparse_interface"] == "sparray" else csr_matrix
    return kind((np.ones(len(columns), dtype), columns, starts), (len(starts) - 1, n_columns))


def gain_shares(ensemble: Ensemble, tree_weights: np.ndarray | None = None) -> np.ndarray:
    """Add up each feature's share of each tree's gain, times the tree's weight."""
    starts = ensemble.tree_starts
    sizes = starts[1:] - starts[:-1]
    totals = np.bincount(np.arange(len(sizes)).repeat(sizes), ensemble.gains, len(sizes))
    shares = ensemble.gains / np.where(totals, totals, 1).repeat(sizes)
    if tree_weights is not None:
        shares *= tree_weights.repeat(sizes)
    return ensemble.sum_by_feature(shares)


class CartEstimator(AveragedTrees, ForestHolder):
    """A decision tree, or a forest of them."""

    criterion: str
    n_jobs: int | None
    random_state: Any
    n_outputs_: int

    def _read_inputs(self, X: Any, y: Any, sample_weight: Any, warm: bool = False) -> CartInputs:
        """Read the arguments of `fit`; if `warm`, in the terms of the fitted model."""
        known = self._schema if warm else None
        schema, table = read_features(X, ColumnChoices.of(self), known)
        weights = read_weights(sample_weight, table.n_rows)
        targets, weights, attributes = self._read_targets(y, table.n_rows, weights, warm)
        attributes["n_outputs_"] = n_outputs = targets.columns.shape[1]
        if warm and n_outputs != self.n_outputs_:
            raise ValueError(f"y has {n_outputs} outputs, but the trees have {self.n_outputs_}.")
        rows = weighted_rows(weights)
        targets = targets.take(rows)
        if weights is not None:
            weights = weights if rows is None else weights[rows]
            # Weights keep their unit, as `tree_` shows it, unless their products would overflow.
            if weights.min() == weights.max() or not 1e-30 < weights.max() < 1e30:
                weights = relative_weights(weights)
        n_free_values = max(n_outputs, targets.n_values - len(targets.n_classes))
        settings = resolve_settings(self, schema, len(targets.columns), n_free_values)
        return CartInputs(schema, table, rows, targets, weights, settings, attributes)

    def _read_targets(
        self, y: Any, n_rows: int, weights: np.ndarray | None, warm: bool
    ) -> tuple[Targets, np.ndarray | None, dict[str, Any]]:
        """Return the targets, the weights with those of the classes, and fitted attributes."""
        raise NotImplementedError

    def _paths(self, X: Any) -> Any:
        table, ensemble = self._read(X), self._ensemble
        n_nodes = 2 * len(ensemble.splits) + ensemble.n_trees
        return indicator_matrix(*self._predictor.paths(table, self.n_jobs), n_nodes, np.int64)

    def _check_state(self) -> None:
        super()._check_state()
        require(is_count(self.n_outputs_, 1), "n_outputs_ is not a count")
        width = self._checked_leaf_width()
        check_outputs(self._ensemble, width, width)
        self._check_nodes(self._ensemble.values)

    def _checked_leaf_width(self) -> int:
        """Return the number of values in a leaf, according to the fitted attributes."""
        return self.n_outputs_

    @property
    def feature_importances_(self) -> np.ndarray:
        trees = self._ensemble
        shares = gain_shares(trees) if trees.n_trees > 1 else trees.sum_by_feature(trees.gains)
        return shares / (shares.sum() or 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class CartRegressor(Regressor, CartEstimator, LightGbmExport):
    def _read_targets(
        self, y: Any, n_rows: int, weights: np.ndarray | None, warm: bool
    ) -> tuple[Targets, np.ndarray | None, dict[str, Any]]:
        targets = Targets.of_numbers(read_targets(y, n_rows, several=True))
        used = targets.take(weighted_rows(weights)).columns
        if self.criterion == "poisson" and (used.min() < 0 or not used.any()):
            raise ValueError('criterion="poisson" needs a y that is not negative and not all 0.')
        return targets, weights, {}

    @by_partition
    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's target.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions.
        """
        return as_predictions(self._mean_scores(X))

    def _lightgbm_output(self) -> LightGbmOutput:
        return LightGbmOutput.of_mean(self._ensemble, self.n_outputs_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class CartClassifier(Classifier, CartEstimator, LightGbmExport):
    class_weight: Any
    classes_: Any
    n_classes_: Any

    def _read_targets(
        self, y: Any, n_rows: int, weights: np.ndarray | None, warm: bool
    ) -> tuple[Targets, np.ndarray | None, dict[str, Any]]:
        if warm:
            classes = self._classes
            codes = encode_labels(y, classes, n_rows, "y")
        else:
            classes, codes = read_labels(y, n_rows, several=True)
        classes = classes if isinstance(classes, list) else [classes]
        codes = codes.reshape(n_rows, -1)
        given = weights
        for output, rule in enumerate(self._class_weight_rules(len(classes))):
            factors = weigh_classes(rule, classes[output], codes[:, output], given)
            weights = apply_class_weights(factors, codes[:, output], weights)
        n_classes = [len(labels) for labels in classes]
        attributes: dict[str, Any] = {"classes_": classes, "n_classes_": n_classes}
        if len(classes) == 1:
            attributes = {name: values[0] for name, values in attributes.items()}
        return Targets.of_labels(codes, n_classes), weights, attributes

    def _class_weight_rules(self, n_outputs: int) -> list[Any]:
        """Return a dict or "balanced" per output, or nothing if there are no fixed weights."""
        rules = self.class_weight
        if rules is None or rules == "balanced_subsample":
            return []
        if rules == "balanced":
            return [rules] * n_outputs
        rules = rules if isinstance(rules, list) else [rules]
        if len(rules) != n_outputs or not all(isinstance(rule, Mapping) for rule in rules):
            raise ValueError(f"class_weight needs one dict for each of the {n_outputs} outputs.")
        return rules

    def _checked_leaf_width(self) -> int:
        counts = self.n_classes_ if self.n_outputs_ > 1 else [self.n_classes_]
        is_right = len(counts) == len(self._classes) == self.n_outputs_
        require(is_right, "classes_ does not match n_outputs_")
        return sum(map(count_classes, self._classes, counts))

    def _lightgbm_output(self) -> LightGbmOutput:
        return LightGbmOutput.of_mean(self._ensemble, self.n_outputs_)

    @property
    def _classes(self) -> list[np.ndarray]:
        return self.classes_ if self.n_outputs_ > 1 else [self.classes_]

    @by_partition
    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's likeliest class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predicted labels.
        """
        scores = self._raw_scores(X)
        return likeliest(self._classes, scores)

    @by_partition
    def predict_proba(self, X: Any) -> Any:
        """Return the shares of the classes in each row's leaf, averaged over the trees.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or a list of one per output
            The probability of each of `classes_`.
        """
        scores = self._mean_scores(X)
        return scores if self.n_outputs_ == 1 else by_output(self._classes, scores)

    @by_partition
    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithms of `predict_proba`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or a list of one per output
            The logarithm of the probability of each of `classes_`.
        """
        with np.errstate(divide="ignore"):
            logs = np.log(self._mean_scores(X))
        return logs if self.n_outputs_ == 1 else by_output(self._classes, logs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags


def as_predictions(scores: np.ndarray) -> np.ndarray:
    """Return a regressor's scores as a vector if there is one output."""
    return scores[:, 0] if scores.shape[1] == 1 else scores


def by_output(classes: list[np.ndarray], scores: np.ndarray) -> list[np.ndarray]:
    """Split the columns of all outputs' classes."""
    ends = accumulate(map(len, classes), initial=0)
    return [scores[:, start:end] for start, end in pairwise(ends)]


def best_columns(scores: np.ndarray) -> np.ndarray:
    """Return `argmax` along each row. With two columns, comparing them is several times quicker."""
    return scores[:, 1] > scores[:, 0] if scores.shape[1] == 2 else scores.argmax(axis=1)


def likeliest(classes: list[np.ndarray], scores: np.ndarray) -> np.ndarray:
    """Return the best-scored class of each output, as a vector if there is one output."""
    parts = by_output(classes, scores)
    picks = [labels.take(best_columns(part)) for labels, part in zip(classes, parts, strict=True)]
    if len({pick.dtype.kind for pick in picks}) > 1:
        picks = [pick.astype(object) for pick in picks]
    return np.column_stack(picks) if len(picks) > 1 else picks[0]
