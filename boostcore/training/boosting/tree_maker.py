"""One boosted tree: grown, pruned, given its values, and added to the scores."""

from dataclasses import replace

import numpy as np

from boostcore._common.sampling import derive_key
from boostcore._common.thread_pool import ThreadPool
from boostcore._hist.feature_sampling import FeatureChoice
from boostcore._hist.grower import HistogramGrower
from boostcore._hist.leaves import add_to_scores, make_monotone, newton_steps, prune, sum_leaves
from boostcore._hist.replay import replay
from boostcore._hist.routed_leaves import add_routed_to_scores, sum_routed_leaves
from boostcore.model.ensemble import Tree
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.losses.base import Loss, square_of
from boostcore.training.boosting.settings import BoostingSettings
from boostcore.training.boosting.split_sampling import SplitSampler
from boostcore.training.limits import count_features


class TreeMaker:
    """Fits trees to the gradients that `loss` has left in its rows.

    `weights` are those of the rows in the bag, at most `largest_weight`, or None if all are 1.
    """

    def __init__(
        self,
        data: Dataset,
        loss: Loss,
        settings: BoostingSettings,
        weights: np.ndarray | None,
        largest_weight: float,
        pool: ThreadPool,
    ) -> None:
        self._data, self._rows, self._settings, self._pool = data, loss.rows, settings, pool
        self._losses = [loss.of_output(output) for output in range(loss.n_outputs)]
        self._weights, self._largest_weight = weights, largest_weight
        tree = settings.tree
        self._bag_weight = loss.rows.training_weight
        if not settings.sample_by_gradient:
            self._bag_weight *= settings.subsample
        self._min_weight = tree.min_weight_fraction_leaf * self._bag_weight
        # Histograms hold no sample weights, so to limit a leaf's they stand in for the hessians.
        self._splits_by_weight = bool(self._min_weight) and weights is not None
        self._prunes = self._splits_by_weight or tree.ccp_alpha > 0
        self._is_monotone = bool(tree.monotone_constraints.any())
        n_usable = max(int(data.usable.sum()), 1)
        self._features_per_tree = count_features(tree.max_features_per_tree, n_usable)
        self.features_per_node = count_features(tree.max_features, self._features_per_tree)
        self._growers: dict[tuple[ThreadPool, float], HistogramGrower] = {}

    def limit_leaves(self, max_leaves: int | None) -> None:
        tree = self._settings.tree
        if max_leaves == tree.limits.max_leaf_nodes:
            return
        tree = replace(tree, limits=replace(tree.limits, max_leaf_nodes=max_leaves))
        self._settings = replace(self._settings, tree=tree)
        self._growers.clear()

    def make(
        self, number: int, key: int, output: int, sampler: SplitSampler | None, pool: ThreadPool
    ) -> Tree:
        """Make one output's tree of round `number`, on the fit's pool or one of its sub-pools."""
        rows, loss = self._rows, self._losses[output]
        grower = self._grower(loss, pool)
        # Rounding is keyed by the round alone: without `subsample`, the seed changes nothing.
        rounding_key = derive_key(0, number) >> 32
        is_sampled = sampler is not None and sampler.prepare(grower, number, output)
        curvatures = self._weights if self._splits_by_weight else rows.hessians[output]
        assert curvatures is not None
        grower.grow(rows.gradients[output], curvatures, rows.roles, rounding_key, key)
        tree = self._finish_sampled(grower, output) if is_sampled else self._finish(grower, output)
        if loss.unit != 1:
            tree.gains[:] *= square_of(loss.unit)
        return tree

    def replay(self, tree: Tree) -> Tree:
        """Add to the scores a tree that `make` gave when it was last at this point."""
        grower = self._grower(self._losses[tree.output], self._pool)
        replay(grower, tree, self._rows.scores[tree.output])
        return tree

    def _finish(self, grower: HistogramGrower, output: int) -> Tree:
        """Give a tree its values from the rows that it was grown on, and add it to the scores."""
        loss = self._losses[output]
        if self._prunes:
            self._prune(grower, loss)
        splits, gains, categories, counts, weights = grower.export()
        values = loss.leaf_steps(grower, self._weights)
        if values is None or self._weights is not None:
            sums = self._sum_leaves(grower, output, counts)
            weights = weights if self._weights is None else sums[2]
        if values is None:
            values = self._newton_steps(sums, loss)
        else:
            values *= self._settings.learning_rate
        if self._is_monotone:
            make_monotone(grower, values)
        add_to_scores(grower, values, self._rows.scores[output])
        return Tree(splits, gains, categories, counts, weights, values[:, None], output)

    def _finish_sampled(self, grower: HistogramGrower, output: int) -> Tree:
        """Do the same from all rows, for a tree that was grown on a sample."""
        rows = self._rows
        leaves = np.empty(self._data.table.n_rows, np.uint8)
        sums = sum_routed_leaves(grower, leaves, self._weights, self._largest_weight)
        splits, gains, categories, counts, weights = grower.export()
        weights = weights if self._weights is None else sums[2]
        values = self._newton_steps(sums, self._losses[output])
        if self._is_monotone:
            make_monotone(grower, values)
        add_routed_to_scores(grower, leaves, values, rows.scores[output])
        return Tree(splits, gains, categories, counts, weights, values[:, None], output)

    def _sum_leaves(self, grower: HistogramGrower, output: int, counts: np.ndarray) -> np.ndarray:
        if self._losses[output].has_unit_hessians and self._weights is None:
            sums = sum_leaves(grower, None, 1, only_gradients=True)
            sums[1] = counts
            return sums
        if not self._splits_by_weight:
            return sum_leaves(grower, self._weights, self._largest_weight)
        hessians = self._rows.hessians[output]
        return sum_leaves(
            grower, hessians, float(self._pool.communicator.greatest(hessians.max()))
        )[[0, 2, 1]]

    def _newton_steps(self, sums: np.ndarray, loss: Loss) -> np.ndarray:
        tree, factor = self._settings.tree, -self._settings.learning_rate * loss.unit
        l1 = tree.l1 / loss.unit
        return newton_steps(sums, l1, tree.l2, loss.min_hessian, factor, loss.largest_step)

    def _prune(self, grower: HistogramGrower, loss: Loss) -> None:
        cost = self._settings.tree.ccp_alpha * self._bag_weight / square_of(loss.unit)
        while self._splits_by_weight:
            # The search saw only rounded weights.
            too_light = sum_leaves(grower, None, 1)[1] < self._min_weight
            if len(too_light) == 1 or not too_light.any():
                break
            prune(grower, 0, too_light.view(np.uint8))
        prune(grower, cost, None)

    def _grower(self, loss: Loss, pool: ThreadPool) -> HistogramGrower:
        tree = self._settings.tree
        # Outputs share a grower unless it has limits that depend on their units.
        unit = loss.unit if tree.l1 or tree.min_impurity_decrease else 1.0
        if (pool, unit) not in self._growers:
            self._growers[pool, unit] = self._new_grower(loss, pool)
        return self._growers[pool, unit]

    def _interaction_groups(self) -> np.ndarray | None:
        """A derived feature is in the groups that hold all that it is derived from."""
        groups, plan = self._settings.tree.interaction_groups, self._data.plan
        if groups is None or plan is None or self._data.derived is None:
            return groups
        return np.ascontiguousarray(np.hstack([groups, groups[:, plan.sources].min(axis=2)]))

    def _new_grower(self, loss: Loss, pool: ThreadPool) -> HistogramGrower:
        tree = self._settings.tree
        limits = replace(
            tree.limits,
            min_gain=tree.min_impurity_decrease * self._bag_weight / square_of(loss.unit),
        )
        min_hessian = max(tree.min_hessian, min(each.min_hessian for each in self._losses))
        if self._splits_by_weight:
            min_hessian = max(min_hessian, self._min_weight)
        elif self._min_weight > limits.min_samples_leaf:
            limits = replace(limits, min_samples_leaf=int(np.ceil(self._min_weight)))
        choice = FeatureChoice(
            self._data.usable.view(np.uint8),
            self._features_per_tree,
            self.features_per_node,
            self._interaction_groups(),
            tree.features_per_path,
        )
        # The encodings come after the table's own features, and follow no constraint.
        constraints = np.zeros(len(self._data.usable), np.int8)
        constraints[: len(tree.monotone_constraints)] = tree.monotone_constraints
        return HistogramGrower(
            self._data.layout,
            replace(
                tree,
                limits=limits,
                monotone_constraints=constraints,
                l1=tree.l1 / loss.unit,
                min_hessian=min_hessian,
            ),
            loss.natural_limit,
            self._weights is not None,
            choice,
            pool,
        )
