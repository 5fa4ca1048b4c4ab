"""The methods of the estimators that LightGBM's format can hold."""

from typing import Any

import numpy as np

from boostcore.batches.methods import by_batch
from boostcore.estimators._base.tree_estimator import TreeEstimator, check_exportable
from boostcore.model.formats.lightgbm_writer import LightGbmInputs, LightGbmOutput, lightgbm_text
from boostcore.model.io.files import File, writing


class LightGbmExport(TreeEstimator):
    """A subclass says in `_lightgbm_output` how its predictions follow from the raw scores."""

    def _lightgbm_output(self) -> LightGbmOutput:
        raise NotImplementedError

    def to_lightgbm(self, path: File) -> None:
        """Write the model in LightGBM's text format, which Treelite, shap and many scorers read.

        Given `lightgbm_inputs(X)`, the file predicts what `predict` does, or for a classifier
        `predict_proba`. Of two classes it gives the second's probability. It takes no offset.

        Parameters
        ----------
        path : str, path-like or binary file object
            A file that is already there is replaced only once the new one is complete. A file
            object is written front to back, and left open.

        Raises
        ------
        ValueError
            If the model has several targets or quantiles, starts from an `init` estimator, or is
            a tree or forest of more than two classes.
        """
        ensemble = self._ensemble
        check_exportable(self)
        text = lightgbm_text(self._schema, ensemble, self._lightgbm_output())
        with writing(path) as file:
            file.write(text.encode(errors="replace"))

    @by_batch
    def lightgbm_inputs(self, X: Any) -> np.ndarray:
        """Compute the numbers that the file from `to_lightgbm` takes.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples, n_inputs)
            The columns, with codes for categories and seconds for dates, and then any derived
            columns that the trees split on. The file's `feature_names` name them.
        """
        table = self._read(X)
        return LightGbmInputs(self._schema, self._ensemble).compute(table)
