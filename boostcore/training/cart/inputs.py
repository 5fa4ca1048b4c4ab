"""The checked arguments of a fit of decision trees."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from boostcore._common.thread_pool import ThreadPool
from boostcore.data.schema import Schema
from boostcore.data.table import Table
from boostcore.training.cart.trees import CartSettings, Targets, TrainingSet


@dataclass(frozen=True)
class CartInputs:
    """A table, and the targets and weights of its `rows` of positive weight (None for all).

    `attributes` are the fitted attributes that follow from the targets, such as `classes_`.
    """

    schema: Schema
    table: Table
    rows: np.ndarray | None
    targets: Targets
    weights: np.ndarray | None
    settings: CartSettings
    attributes: dict[str, Any]

    def take(self, positions: np.ndarray) -> Self:
        """Keep only some of `rows`, by their ascending positions there."""
        return replace(
            self,
            rows=positions if self.rows is None else self.rows[positions],
            targets=self.targets.take(positions),
            weights=None if self.weights is None else self.weights[positions],
        )

    def prepare(self, pool: ThreadPool, **changes: Any) -> TrainingSet:
        """Rank the table, for the settings with these `changes`."""
        settings = replace(self.settings, **changes)
        n_categories = self.schema.n_categories
        return TrainingSet.prepare(
            self.table, n_categories, self.targets, settings, pool, self.rows
        )
