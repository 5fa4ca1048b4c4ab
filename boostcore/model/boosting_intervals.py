"""A booster's prediction intervals: its prediction, and multiples of the row's spread each way.

This is locally weighted conformal prediction (Lei and others, 2018), with a bound for each tail.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from boostcore._common.portable_math import exp
from boostcore._tree import SPLIT_DTYPE
from boostcore.data.table import Table
from boostcore.model.blocks import row_blocks
from boostcore.model.conformal import ConformalScores, check_coverage
from boostcore.model.ensemble import Ensemble
from boostcore.model.io.checks import check_array, check_range, check_trees, require
from boostcore.model.predictor import Predictor

# A sparse table's features are made dense for so many rows at a time.
_ROWS_AT_ONCE = 1 << 16


class Tails(NamedTuple):
    """How far held-out targets lay below and above their predictions, divided by their spreads."""

    below: ConformalScores
    above: ConformalScores

    @classmethod
    def of(cls, ratios: np.ndarray) -> Self:
        return cls(ConformalScores.of(-ratios), ConformalScores.of(ratios))

    def multiples(self, coverage: float) -> np.ndarray:
        """Return how many spreads to add to a prediction for its lower and its upper end."""
        one_sided = (1 + float(coverage)) / 2
        return np.array([-self.below.bound(one_sided), self.above.bound(one_sided)])

    def state(self) -> dict[str, Any]:
        return {"below": self.below._asdict(), "above": self.above._asdict()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        below, above = ConformalScores(**state["below"]), ConformalScores(**state["above"])
        below.check()
        above.check()
        return cls(below, above)


class SpreadGroups(NamedTuple):
    """The tails of groups of rows, between ascending `edges` of the logarithm of the spread.

    Errors differ in shape as well as in size: a count with a low mean is nearly always 0.
    """

    edges: np.ndarray
    tails: list[Tails]

    def multiples(self, log_spreads: np.ndarray, coverage: float) -> np.ndarray:
        by_group = np.array([one.multiples(coverage) for one in self.tails])
        return by_group[self.edges.searchsorted(log_spreads, "right")]

    def state(self) -> dict[str, Any]:
        return {"edges": self.edges, "tails": [one.state() for one in self.tails]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        tails = [Tails.from_state(one) for one in state["tails"]]
        check_array(
            "the edges of the groups of spreads", state["edges"], np.float64, len(tails) - 1
        )
        return cls(state["edges"], tails)


class BoostingIntervals(NamedTuple):
    """What a fit learns from its held-out errors.

    Attributes
    ----------
    features : intp array
        Those of the table's features that `spread` reads. Its last one is the row's raw score.
    spread : Ensemble
        Gives the logarithm of a row's spread, which is proportional to its expected error.
    tails : Tails
        Those of all held-out rows.
    groups : SpreadGroups or None
        These take the place of `tails`, unless they have too few rows for the coverage.
    is_nonnegative : bool
        Whether no target can be below 0.
    """

    features: np.ndarray
    spread: Ensemble
    tails: Tails
    groups: SpreadGroups | None
    is_nonnegative: bool

    def predict(
        self,
        table: Table,
        scores: np.ndarray,
        predictions: np.ndarray,
        coverage: float,
        n_jobs: int | None,
    ) -> np.ndarray:
        """Return the lower and upper end for rows with these raw scores and predictions."""
        check_coverage(coverage)
        predictor, log_spreads = Predictor(self.spread), np.empty((table.n_rows, 1))
        for rows, block in row_blocks(table, _ROWS_AT_ONCE):
            columns = (*block.dense_columns(self.features.tolist()), scores[rows])
            log_spreads[rows] = predictor.scores(Table(block.n_rows, len(columns), columns), n_jobs)
        multiples = self.tails.multiples(coverage)
        if self.groups is not None:
            own = self.groups.multiples(log_spreads[:, 0], coverage)
            multiples = np.where(np.isinf(own), multiples, own)
        ends = predictions[:, None] + exp(log_spreads) * multiples
        return np.maximum(ends, 0) if self.is_nonnegative else ends

    def state(self) -> dict[str, Any]:
        """Return what a fitted model keeps, as plain data."""
        return {
            "features": self.features,
            "base": self.spread.base,
            "tree_starts": self.spread.tree_starts,
            "splits": self.spread.splits.view(np.int64),
            "categories": self.spread.categories,
            "values": self.spread.values,
            **self.tails.state(),
            "groups": None if self.groups is None else self.groups.state(),
            "is_nonnegative": self.is_nonnegative,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], n_categories: np.ndarray) -> Self:
        """Check and take a state, for a table whose features have `n_categories`."""
        features, values = state["features"], state["values"]
        check_array("the features of the spread", features, np.intp, None)
        check_range("the features of the spread", features, len(n_categories))
        check_array("the base of the spread", state["base"], np.float64, 1)
        check_array("the splits of the spread", state["splits"], np.int64, None)
        splits = np.ascontiguousarray(state["splits"]).view(SPLIT_DTYPE)
        spread = Ensemble(
            n_categories=spread_categories(n_categories, features),
            base=state["base"],
            tree_starts=state["tree_starts"],
            tree_outputs=np.zeros(len(state["tree_starts"]) - 1, np.int32),
            splits=splits,
            gains=np.zeros(len(splits)),
            categories=state["categories"],
            values=values,
            leaf_values=np.arange(len(values), dtype=np.uint32),
            leaf_counts=np.ones(len(values)),
            leaf_weights=np.ones(len(values)),
        )
        check_trees(spread)
        groups = None if state.get("groups") is None else SpreadGroups.from_state(state["groups"])
        require(type(state["is_nonnegative"]) is bool, "is_nonnegative is not a boolean")
        return cls(features, spread, Tails.from_state(state), groups, state["is_nonnegative"])


def spread_categories(n_categories: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return the `n_categories` of a spread that reads these features and then the raw score."""
    return np.append(n_categories[features], np.int32(-1))
