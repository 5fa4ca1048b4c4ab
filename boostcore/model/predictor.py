"""Raw scores and leaves of an ensemble for the rows of a table."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from boostcore._columns import Columns
from boostcore._predict import walk_trees
from boostcore._team import run_with_team
from boostcore.data.table import Table
from boostcore.model.ensemble import Ensemble
from boostcore.threads import count_threads


class Predictor:
    """Routes rows through one ensemble. Safe to call from several threads at once."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble

    def scores(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """Return the raw scores, one column per output."""
        return next(self.staged_scores(table, self.ensemble.n_trees, n_jobs))

    def staged_scores(
        self, table: Table, trees_per_stage: int, n_jobs: int | None
    ) -> Iterator[np.ndarray]:
        """Yield the raw scores after each further `trees_per_stage` trees."""
        scores = np.tile(self.ensemble.base, (table.n_rows, 1))
        for first in range(0, self.ensemble.n_trees, trees_per_stage):
            self._walk(table, range(first, first + trees_per_stage), scores, None, n_jobs)
            yield scores.copy()

    def leaves(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """Return each row's leaf in each tree, counted from that tree's left."""
        leaves = np.empty((table.n_rows, self.ensemble.n_trees), dtype=np.int32)
        self._walk(table, range(self.ensemble.n_trees), None, leaves, n_jobs)
        return leaves

    def _walk(
        self,
        table: Table,
        trees: range,
        scores: np.ndarray | None,
        leaves: np.ndarray | None,
        n_jobs: int | None,
    ) -> None:
        columns = Columns(table.values, table.n_rows)
        walk = partial(walk_trees, self.ensemble, trees, columns, scores, leaves)
        run_with_team(count_threads(n_jobs), walk)
