"""One round of gradient boosting after another."""

from dataclasses import replace

import numpy as np

from boostcore._common.sampling import derive_key
from boostcore._common.thread_pool import ThreadPool
from boostcore.model.ensemble import Tree
from boostcore.training.boosting.checkpoint import Checkpoint
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.folds import HoldOut
from boostcore.training.boosting.losses.base import Loss
from boostcore.training.boosting.parallelism import RoundThreads
from boostcore.training.boosting.row_sampling import EvenBags, GradientBags
from boostcore.training.boosting.rows import RowState
from boostcore.training.boosting.screening import FeatureScreen
from boostcore.training.boosting.settings import BoostingSettings
from boostcore.training.boosting.split_sampling import SplitSampler, choose_split_sampler
from boostcore.training.boosting.starts import Start
from boostcore.training.boosting.tree_maker import TreeMaker


class Booster:
    """Adds trees to a model, and follows its mean losses, in the units of `loss.loss_unit`."""

    def __init__(
        self,
        data: Dataset,
        hold_out: HoldOut,
        loss: Loss,
        settings: BoostingSettings,
        pool: ThreadPool,
        start: Start,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.data, self.settings, self.pool, self.start = data, settings, pool, start
        self.trees: list[Tree] = []
        self.training_losses: list[float] = []
        self.held_out_losses: list[float] = []
        self.hold_out, self._checkpoint = hold_out, checkpoint
        # For each round: the limit on leaves (0 for none), and the out-of-bag loss and its fall.
        self.leaf_limits: list[int] = []
        self.out_of_bag: list[tuple[float, float]] = []
        self._max_leaves = settings.tree.limits.max_leaf_nodes

        roles, weights = hold_out.roles, hold_out.weights[0] if hold_out.weights else data.weights
        rows = RowState.allocate(data.targets, weights, roles, loss.n_outputs, pool.communicator)
        if start.scores is not None:
            rows.scores[:] = start.scores
        base = start.constant
        self.base = (
            loss.best_constant(rows, start.scores is not None, pool) if base is None else base
        )
        np.add(rows.scores, self.base[:, None], out=rows.scores)

        weights = None if rows.weights_of(rows.training()) is None else rows.weights
        weighing = weights, rows.largest_weight
        self._bags: EvenBags | GradientBags | None = None
        if settings.subsample < 1:
            roles = np.zeros(data.table.n_rows, np.uint8) if roles is None else roles.copy()
            if settings.sample_by_gradient:
                rows = replace(rows, roles=roles)
                self._bags = GradientBags(rows, data.table.first_row, settings)
                weighing = self._bags.weights, self._bags.largest_weight
            else:
                rows = replace(rows, roles=roles, next_roles=roles.copy())
                self._bags = EvenBags(rows, data.table.first_row, settings, start.first_round)
        self.loss = self.held_out_loss = loss.following(rows)
        if hold_out.weights:
            self.held_out_loss = loss.following(rows.all_held_out(hold_out.weights[1]))
        self._weighing = weighing
        self._maker = TreeMaker(data, self.loss, settings, *weighing, pool)
        self._active_maker: TreeMaker | None = None
        self._threads = RoundThreads(data, loss.n_outputs, pool)
        self._screen = FeatureScreen(data, start.kept, pool) if settings.screens_features else None
        self._evaluate()
        is_plain = start.scores is None and start.constant is None
        self._constant_loss = self._totals.training if is_plain else None
        self._sampler = self._choose_sampler()
        held_out_weight = self.held_out_loss.rows.held_out_weight
        self.initial_held_out_loss = self._held_out_totals.held_out / (held_out_weight or 1)

    @property
    def features_per_node(self) -> int:
        return self._maker.features_per_node

    def limit_leaves(self, max_leaves: int | None) -> None:
        """Set the size of the trees from the next round on."""
        if max_leaves == self._max_leaves:
            return
        self._max_leaves = max_leaves
        self._maker.limit_leaves(max_leaves)
        self._sampler = self._choose_sampler()

    def _choose_sampler(self) -> SplitSampler | None:
        return choose_split_sampler(
            self.data, self.loss, self.settings, self._max_leaves, self._constant_loss, self.pool
        )

    def add_round(self) -> None:
        """Grow one tree per output."""
        number, checkpoint = self.start.first_round + len(self.training_losses), self._checkpoint
        if self._bags is not None:
            self._bags.draw(number, self.pool)
        if checkpoint is not None and checkpoint.earlier:
            trees = list(map(self._maker.replay, checkpoint.earlier.popleft()))
        else:
            trees = self._grow_round(number)
            if checkpoint is not None:
                checkpoint.fresh.append(trees)
        self.trees.extend(trees)
        if self._screen is not None:
            self._screen.follow(trees)
        self.leaf_limits.append(self._max_leaves or 0)
        self._follow_losses()

    def _grow_round(self, number: int) -> list[Tree]:
        key = derive_key(derive_key(self.settings.seed, number), 1)
        maker = self._maker_for_round()
        if self._sampler is not None:
            self._sampler.follow(self._totals.training)
        trees: dict[int, Tree] = {}

        def grow(output: int, pool: ThreadPool) -> None:
            trees[output] = maker.make(number, key, output, self._sampler, pool)

        self._threads.each(grow, self._max_leaves)
        return [trees[output] for output in range(self.loss.n_outputs)]

    def _maker_for_round(self) -> TreeMaker:
        if self._screen is None or self._screen.searches_all:
            # This frees the last active set's copy of the bins before the next is made.
            self._active_maker = None
            return self._maker
        if self._active_maker is None:
            self._active_maker = TreeMaker(
                self._screen.lay_out_active(), self.loss, self.settings, *self._weighing, self.pool
            )
        self._active_maker.limit_leaves(self._max_leaves)
        return self._active_maker

    def rewind(self, n_rounds: int) -> None:
        """Drop the later rounds, and bring the rows' scores and gradients back to that point."""
        n_trees = n_rounds * self.loss.n_outputs
        if n_trees == len(self.trees):
            return
        for tree in self.trees[n_trees:]:
            self._maker.replay(tree._replace(values=-tree.values))
        del self.trees[n_trees:]
        for by_round in (self.training_losses, self.leaf_limits, self.out_of_bag):
            del by_round[n_rounds:]
        self._evaluate()

    def _evaluate(self) -> None:
        self._totals = self._held_out_totals = self.loss.evaluate(self.pool)
        if self.held_out_loss is not self.loss:
            self._held_out_totals = self.held_out_loss.evaluate(self.pool)

    def _follow_losses(self) -> None:
        rows, before = self.loss.rows, self._totals
        self._evaluate()
        totals = self._totals
        self.training_losses.append(totals.training / rows.training_weight)
        if held_out_weight := self.held_out_loss.rows.held_out_weight:
            self.held_out_losses.append(self._held_out_totals.held_out / held_out_weight)
        if rows.next_roles is not None and self.loss.is_by_row:
            weight = before.weight_out_of_next_bag or np.nan
            after = totals.out_of_bag / weight
            self.out_of_bag.append((after, before.out_of_next_bag / weight - after))

    @property
    def balanced_held_out_loss(self) -> float:
        """The last held-out loss, in which no target counts for more because of its unit."""
        balanced = self._totals.balanced_held_out
        if balanced is None:
            return self.held_out_losses[-1]
        return balanced / self.loss.rows.held_out_weight
