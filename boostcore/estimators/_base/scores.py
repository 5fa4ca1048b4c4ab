"""Rating a model by any table and any targets that its `fit` takes."""

from typing import Any

import sklearn
from sklearn.base import ClassifierMixin, RegressorMixin

from boostcore.batches.methods import reads_vectors
from boostcore.data.targets import plain_labels


def accuracy(y: Any, predictions: Any, sample_weight: Any = None) -> float:
    return sklearn.metrics.accuracy_score(
        plain_labels(y), plain_labels(predictions), sample_weight=sample_weight
    )


class Regressor(RegressorMixin):
    score = reads_vectors(RegressorMixin.score)


class Classifier(ClassifierMixin):
    predict: Any

    @reads_vectors
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights in the score.

        Returns
        -------
        float
            The share of the rows that are predicted right.
        """
        return accuracy(y, self.predict(X), sample_weight)
