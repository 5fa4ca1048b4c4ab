"""The folds that a table calls for by itself. Boosters and the forests' intervals both ask."""

from collections.abc import Iterable
from dataclasses import replace

from boostcore._common.sampling import mix_hashes
from boostcore._common.thread_pool import ThreadPool
from boostcore.training.boosting.blocks import blocks_by_position, blocks_by_time
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.duplicates import find_duplicates
from boostcore.training.boosting.folds import Folds, Strata
from boostcore.training.boosting.losses.base import Loss
from boostcore.training.boosting.row_order import follows_order, neighbours_depend
from boostcore.training.boosting.settings import BoostingSettings, HistogramSettings


def infer_folds(
    dataset: Dataset,
    dates: Iterable[int],
    loss: Loss,
    tree: HistogramSettings,
    seed: int,
    pool: ThreadPool,
) -> Folds | None:
    """Return None unless the rows follow one of the `dates`, resemble neighbours, or repeat.

    A pilot fit may be needed, with trees like `tree`.
    """
    table = dataset.table
    for feature in dates:
        if follows_order(table, feature):
            return blocks_by_time(table, feature)
    duplicates = find_duplicates(dataset, loss)
    if not duplicates.are_counts and neighbours_depend(
        dataset, duplicates.hashes, loss, _pilot_settings(tree, seed), pool
    ):
        return blocks_by_position(table, dataset.usable)
    if duplicates.are_counts or duplicates.exceed_chance:
        kind = "counts" if duplicates.are_counts else "duplicates"
        keys = mix_hashes(seed, duplicates.hashes)
        return Folds(kind, keys, Strata(None, len(keys), pool.communicator))
    return None


def _pilot_settings(tree: HistogramSettings, seed: int) -> BoostingSettings:
    """Return the settings of a short, rough fit."""
    tree = replace(tree, limits=replace(tree.limits, max_leaf_nodes=31))
    return BoostingSettings(n_rounds=30, learning_rate=0.3, tree=tree, seed=seed)
