"""Choosing the folds for a table, and the hold-outs that early stopping follows."""

from collections import deque
from typing import Any

import numpy as np

from boostcore._common.sampling import derive_key, hash_rows
from boostcore._common.thread_pool import ThreadPool
from boostcore._losses.gradients import HELD_OUT, IN_BAG, UNUSED
from boostcore.data.binning.binned import BinnedTable
from boostcore.data.groups import read_groups, renumber
from boostcore.data.schema import Schema
from boostcore.training.boosting.blocks import blocks_by_position, blocks_by_time
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.folds import Folds, HoldOut, Strata
from boostcore.training.boosting.inferred_folds import infer_folds
from boostcore.training.boosting.job import BoostingJob
from boostcore.training.boosting.outliers import heavy_rows
from boostcore.training.boosting.settings import BoostingSettings
from boostcore.training.boosting.tasks import TrainingData
from boostcore.training.meta.cross_validation import all_folds
from boostcore.training.user_rows import UserRows


def make_folds(
    data: TrainingData,
    dataset: Dataset,
    job: BoostingJob,
    settings: BoostingSettings,
    time_feature: int | None,
    pool: ThreadPool,
) -> Folds:
    """Keep together what the user says belongs together, or else what the table shows to."""
    table, communicator, schema = dataset.table, pool.communicator, data.source.schema
    wanted = job.parameters.folds
    if (groups := data.source.arguments[0].groups) is not None:
        part = data.parts[0]
        numbers = read_groups(groups, part.rows.table.n_rows, "groups", communicator)
        return Folds.of_groups(renumber(part.select(numbers), communicator), job.seed, communicator)
    if time_feature is not None:
        return blocks_by_time(table, time_feature)
    if wanted == "blocks":
        return blocks_by_position(table, dataset.usable)
    if wanted == "auto":
        inferred = infer_folds(dataset, schema.instants, data.loss, settings.tree, job.seed, pool)
        if inferred is not None:
            return inferred

    keys = hash_rows(job.seed, table.n_training_rows, table.first_row)
    classes = data.loss.classes_of(dataset.targets[:, : table.n_training_rows])
    return Folds("random", keys, Strata(classes, len(keys), communicator))


def make_hold_outs(
    data: TrainingData, dataset: Dataset, folds: Folds, job: BoostingJob, settings: BoostingSettings
) -> list[HoldOut]:
    """Return what early stopping follows. A tiny table may leave nothing to hold out."""
    stopping, communicator = settings.stopping, dataset.table.communicator
    if dataset.has_validation or stopping is None:
        return [validation_rows(dataset)]
    if job.parameters.cv is not None:
        return [_last_split(job.parameters.cv, data)]
    share, indices = stopping.validation_fraction, range(stopping.n_hold_outs)
    if folds.kind == "counts":
        return [_split_counts(data, dataset, share, derive_key(job.seed, i)) for i in indices]
    masks = [folds.held_out(share, index) for index in indices]
    if dataset.weights is not None and folds.units is None:
        # A row that outweighs the others would decide the held-out loss by itself.
        is_ordinary = ~heavy_rows(dataset, data.loss)
        masks = [mask & is_ordinary for mask in masks]
    hold_outs = [HoldOut.of_mask(mask) for mask in masks if communicator.greatest(mask.any())]
    if not (hold_outs or stopping.refit):
        raise ValueError(
            f"validation_fraction={share} holds out none of the {dataset.n_rows} rows, so "
            "n_iter_no_change has nothing to go by. Raise it, or pass X_val and y_val."
        )
    return hold_outs


def validation_rows(dataset: Dataset) -> HoldOut:
    """Hold out the rows of `X_val`, if there are any."""
    if not dataset.has_validation:
        return HoldOut()
    return HoldOut.of_mask(np.arange(dataset.table.n_rows) >= dataset.table.n_training_rows)


def read_time_column(
    time_column: str | int | None, schema: Schema, table: BinnedTable
) -> int | None:
    """Return the feature that `time_column` names, if it is given."""
    if time_column is None:
        return None
    (feature,) = schema.positions([time_column], "time_column").tolist()
    if table.bins.edges[feature] is None or table.bins.counts[feature] < 2:
        raise ValueError(
            f"time_column names {schema.label(feature)!r}, which must hold dates or numbers, and "
            "more than one of them."
        )
    return feature


def _last_split(cv: Any, data: TrainingData) -> HoldOut:
    """Take the splitter's last split, which in time order has the most to learn from."""
    given, weights = data.source.arguments[0], data.source.weights[0]
    rows = UserRows.unchecked(given.X, given.y, weights, data.response.classes is not None)
    roles = np.full(len(rows), UNUSED, np.uint8)
    for fold in deque(all_folds(cv, rows, given.groups), 1):
        roles[fold.train], roles[fold.test] = IN_BAG, HELD_OUT
    roles = data.parts[0].select(roles)
    if IN_BAG not in roles or HELD_OUT not in roles:
        raise ValueError("The last split of cv needs rows of positive weight on both sides.")
    return HoldOut(roles)


def _split_counts(data: TrainingData, dataset: Dataset, share: float, key: int) -> HoldOut:
    """Hold out a share of the cases that each row's weight counts, as if each had its own row."""
    table, weights = dataset.table, dataset.weights
    assert weights is not None
    given = data.source.weights[0]
    counts = np.ones(table.n_rows) if given is None else data.parts[0].select(given)
    counts = counts / min(table.communicator.least(counts.min()), 1)
    spread, rounding = (
        hash_rows(derive_key(key, draw), table.n_rows, table.first_row) / 2**32 for draw in range(2)
    )
    # This has about the mean and the variance of a binomial draw.
    deviations = (spread - 0.5) * np.sqrt(12 * (counts - 1) * share * (1 - share))
    held_out = np.floor(counts * share + deviations + rounding).clip(0, counts) / counts
    held_out_weights = (weights * held_out).astype(np.float32)
    return HoldOut(weights=(weights - held_out_weights, held_out_weights))
