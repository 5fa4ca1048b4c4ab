"""One round of gradient boosting after another."""

from functools import partial

import numpy as np

from boostcore._features import FeatureChoice
from boostcore._leaves import add_to_scores, sum_leaves
from boostcore._objective import evaluate
from boostcore._sampling import derive_key, draw_rows
from boostcore._splitter import HistogramGrower
from boostcore._team import Team
from boostcore.model.ensemble import Tree
from boostcore.training.dataset import Dataset
from boostcore.training.losses import Loss
from boostcore.training.settings import BoostingSettings

# What a row is for in a round.
IN_BAG, OUT_OF_BAG, HELD_OUT = range(3)

# Up to this size it pays to give each thread a whole tree of a round, and its own list of rows.
_MOST_ROWS_FOR_TREES_APART = 1_000_000


class Booster:
    """Adds trees to a model, and follows its loss on the training and the held-out rows."""

    def __init__(
        self,
        data: Dataset,
        held_out: np.ndarray | None,
        loss: Loss,
        settings: BoostingSettings,
        team: Team,
    ) -> None:
        self.data, self.loss, self.settings, self.team = data, loss, settings, team
        self.trees: list[Tree] = []
        self.training_losses: list[float] = []
        self.held_out_losses: list[float] = []
        n_rows = data.table.n_rows
        self._roles = None
        if held_out is not None:
            self._roles = held_out * np.uint8(HELD_OUT)
        elif settings.subsample < 1:
            self._roles = np.zeros(n_rows, np.uint8)
        self._weigh_rows(held_out)
        self._scores = np.repeat(self.base[:, None], n_rows, axis=1)
        self._gradients = np.empty((loss.n_outputs, n_rows), np.float32)
        self._hessians = np.empty_like(self._gradients)
        self._growers: dict[int | None, HistogramGrower] = {}
        self.initial_held_out_loss = self._evaluate()[1]

    def add_round(self) -> None:
        """Grow one tree per output."""
        number, n_outputs = len(self.training_losses), self.loss.n_outputs
        key = derive_key(self.settings.seed, number)
        if self._roles is not None and self.settings.subsample < 1:
            draw_rows(self._roles, self.settings.subsample, derive_key(key, 0))
        trees: dict[int, Tree] = {}
        grow = partial(self._grow, trees, number, derive_key(key, 1))
        n_apart = 0
        if self.data.table.n_rows <= _MOST_ROWS_FOR_TREES_APART and self.team.size > 1:
            n_apart = n_outputs - n_outputs % self.team.size
        if n_apart:
            self.team.each(grow, n_apart)
        for output in range(n_apart, n_outputs):
            grow(output, None)
        self.trees.extend(trees[output] for output in range(n_outputs))
        training_loss, held_out_loss = self._evaluate()
        self.training_losses.append(training_loss)
        if self._held_out_weight:
            self.held_out_losses.append(held_out_loss)

    def _weigh_rows(self, held_out: np.ndarray | None) -> None:
        targets, weights = self.data.targets, self.data.weights
        self._largest_weight, self._held_out_weight = 1.0, 0.0
        if held_out is not None:
            self._held_out_weight = float(
                held_out.sum() if weights is None else weights[held_out].sum(dtype=np.float64)
            )
            targets = targets[:, ~held_out]
        own = weights if weights is None or held_out is None else weights[~held_out]
        self._training_weight = float(targets.shape[1] if own is None else own.sum(dtype=float))
        self._weighted = own is not None and bool((own != 1).any())
        if weights is not None:
            self._largest_weight = float(weights.max())
        self.base = self.loss.baseline(targets, own.astype(float) if self._weighted else None)

    def _evaluate(self) -> tuple[float, float]:
        """Find the next round's gradients; return the mean training and held-out loss."""
        totals = evaluate(
            self.loss.kernel,
            self.data.targets,
            self._scores,
            self.data.weights,
            self._largest_weight,
            self._roles,
            self._gradients,
            self._hessians,
            self.team,
        )
        return (
            (totals[IN_BAG] + totals[OUT_OF_BAG]) / self._training_weight,
            totals[HELD_OUT] / (self._held_out_weight or 1),
        )

    def _grower(self, worker: int | None) -> HistogramGrower:
        """Return the grower of one thread, or with None that of the whole team."""
        if worker not in self._growers:
            tree, table = self.settings.tree, self.data.table
            choice = FeatureChoice(
                self.data.usable.view(np.uint8),
                tree.features_per_tree,
                tree.features_per_node,
                tree.interaction_groups,
                tree.features_per_path,
            )
            self._growers[worker] = HistogramGrower(
                self.data.layout,
                table.n_rows,
                table.n_training_rows,
                tree,
                self.loss.natural_limit,
                self._weighted,
                choice,
                self.team if worker is None else self.team.member(worker),
            )
        return self._growers[worker]

    def _grow(
        self, trees: dict[int, Tree], number: int, key: int, output: int, worker: int | None
    ) -> None:
        grower, loss, tree = self._grower(worker), self.loss, self.settings.tree
        # Rounding is keyed by the round alone: without sampling, the seed changes nothing.
        rounding_key = derive_key(0, number) >> 32
        grower.grow(self._gradients[output], self._hessians[output], self._roles, rounding_key, key)
        splits, gains, levels, counts, weights = grower.export()
        sums = sum_leaves(
            grower, self.data.weights if self._weighted else None, self._largest_weight
        )
        values = sums[0] / np.maximum(sums[1] + tree.l2, tree.min_hessian)
        values *= -self.settings.learning_rate
        values = np.minimum(np.maximum(values, -loss.largest_step), loss.largest_step) * loss.unit
        add_to_scores(grower, values, self._scores[output])
        weights = sums[2] if self._weighted else weights
        trees[output] = Tree(splits, gains, levels, counts, weights, values[:, None], output)
