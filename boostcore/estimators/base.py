"""What every estimator that holds an `Ensemble` has in common."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from boostcore.data.schema import Schema
from boostcore.data.table import Table
from boostcore.model.ensemble import Ensemble
from boostcore.model.predictor import Predictor


def draw_seed(random_state: Any) -> int:
    """Return the one number from which a fit hashes all its random draws."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype=np.uint32))


class TreeEstimator(BaseEstimator):
    """An estimator whose fitted state is a schema, an ensemble and public attributes."""

    _schema: Schema
    _predictor: Predictor

    def _hold_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        vars(self).update((name, value) for name, value in arguments.items() if name != "self")

    def _keep(self, schema: Schema, ensemble: Ensemble, **attributes: Any) -> None:
        """Replace the fitted state. Call this last, so that a failed fit changes nothing."""
        attributes |= {
            "_schema": schema,
            "_predictor": Predictor(ensemble),
            "n_features_in_": schema.n_columns,
        }
        if schema.names is not None:
            attributes["feature_names_in_"] = np.array(schema.names, dtype=object)
        unfitted = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = unfitted | attributes

    def __sklearn_is_fitted__(self) -> bool:
        return "_predictor" in self.__dict__

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")

    @property
    def _ensemble(self) -> Ensemble:
        self._check_fitted()
        return self._predictor.ensemble

    def _read(self, X: Any) -> Table:
        self._check_fitted()
        return self._schema.read(X)

    def _raw_scores(self, X: Any) -> np.ndarray:
        table = self._read(X)
        return self._predictor.scores(table, getattr(self, "n_jobs", None))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
