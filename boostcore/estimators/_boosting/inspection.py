"""Looking at a booster's trees, and at the history of its fit."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from boostcore.batches.methods import by_batch
from boostcore.estimators._base.views import MemberList, view_of
from boostcore.estimators._io.lightgbm_export import LightGbmExport
from boostcore.estimators.tree import DecisionTreeRegressor
from boostcore.model.forest import Forest
from boostcore.model.formats.lightgbm_writer import LightGbmOutput, objective_for
from boostcore.model.links import link_named
from boostcore.model.structure import LEAF
from boostcore.training.boosting.history import PhaseScores, as_columns, check_history


class BoostedTrees(MemberList, LightGbmExport):
    """An ensemble that has one tree per score in each round."""

    n_jobs: int | None
    _link: str
    _history: list[PhaseScores]
    _stored_state: tuple[str, ...] = ("_history",)

    def _lightgbm_output(self) -> LightGbmOutput:
        if "init_" in vars(self):
            raise ValueError("LightGBM's format cannot hold an init estimator. Use to_onnx.")
        return LightGbmOutput(objective_for(link_named(self._link), len(self._ensemble.base)))

    def _check_state(self) -> None:
        super()._check_state()
        if "_history" in vars(self):
            check_history(self._history)

    @property
    def history_(self) -> dict[str, np.ndarray]:
        self._check_fitted()
        if "_history" not in vars(self):
            raise AttributeError("An imported model, or one of release 0.1.0, has no history_.")
        return as_columns(self._history)

    @property
    def estimators_(self) -> np.ndarray:
        ensemble, schema = self._ensemble, self._schema

        def views() -> np.ndarray:
            alone = replace(ensemble, base=np.zeros(1), tree_outputs=0 * ensemble.tree_outputs)
            # Boosting does not measure the impurity of a leaf.
            forest = Forest(alone, np.full(len(alone.values), np.nan), np.empty((0, 1)))
            trees = np.empty(alone.n_trees, dtype=object)
            for index in range(alone.n_trees):
                trees[index] = DecisionTreeRegressor()
                trees[index]._keep_forest(schema, forest.tree(index), n_outputs_=1)
            return trees.reshape(-1, len(ensemble.base))

        return view_of(ensemble, views)

    @by_batch
    def apply(self, X: Any) -> np.ndarray:
        """Find each row's leaf in each tree.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples, n_estimators_, n_scores)
            The leaf's number among the nodes of that `tree_`. Only a classifier keeps a last axis
            of length 1.
        """
        nodes, ensemble = self._leaf_nodes(X), self._ensemble
        if len(ensemble.base) == 1 and not is_classifier(self):
            return nodes
        return nodes.reshape(len(nodes), -1, len(ensemble.base))

    def importances(self, kind: str = "gain") -> np.ndarray:
        """Add up a quantity over each feature's splits.

        Parameters
        ----------
        kind : "gain", "split" or "cover", default="gain"
            The splits' gains, their number, or the weight of the training rows that they divide.

        Returns
        -------
        ndarray of shape (n_features_in_,)
            The total for each column.
        """
        ensemble = self._ensemble
        if kind == "gain":
            return ensemble.sum_by_feature(ensemble.gains)
        if kind == "split":
            return ensemble.sum_by_feature(np.ones(len(ensemble.splits)))
        if kind != "cover":
            raise ValueError(f'kind must be "gain", "split" or "cover". Got {kind!r} instead.')
        trees = [tree.tree_ for tree in self.estimators_.flat]
        covers = [tree.weighted_n_node_samples[tree.children_left != LEAF] for tree in trees]
        return ensemble.sum_by_feature(np.concatenate(covers))

    @property
    def feature_importances_(self) -> np.ndarray:
        gains = self.importances()
        return gains / (gains.sum() or 1)
