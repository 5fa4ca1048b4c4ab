"""Finding rows with equal features, which would give each other's targets away across folds."""

from typing import NamedTuple

import numpy as np

from boostcore._common.sampling import mix_hashes
from boostcore.data.binning.binned import BinnedTable
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.losses.base import Loss

# Fewer duplicates than this share of the rows cannot mislead a hold-out.
MIN_SHARE = 0.02
# Columns depend on each other, so ordinary tables have some times more equal rows than chance.
_MIN_EXCESS_OVER_CHANCE = 10
# A category with this many rows is something to learn about, not the id of one duplicated row.
MIN_ROWS_PER_CATEGORY = 10
_SAMPLE_ROWS = 200_000
_MULTIPLIER = 0x9E3779B97F4A7C15


class Duplicates(NamedTuple):
    """`hashes` is equal for training rows with equal bins.

    They `exceed_chance` if far more rows are equal than the columns' few values explain. Otherwise
    new rows will repeat them too, and they are no leak. They `are_counts` if the table has one
    weighted row for each target that a combination of features occurs with.
    """

    hashes: np.ndarray
    exceed_chance: bool = False
    are_counts: bool = False


def find_duplicates(dataset: Dataset, loss: Loss) -> Duplicates:
    table, communicator = dataset.table, dataset.table.communicator
    hashes = _hash_bins(table, dataset.usable)
    # Rows are sampled by their hashes, so that a row comes with all its duplicates.
    share = min(_SAMPLE_ROWS / dataset.n_training_rows, 1)
    sampled = np.flatnonzero(mix_hashes(0, hashes) <= int(share * (2**32 - 1)))
    sample = communicator.join(hashes[sampled])
    counts = np.unique(sample, return_counts=True)[1]
    if len(sample) - len(counts) <= MIN_SHARE * len(sample):
        return Duplicates(hashes)
    if dataset.weights is not None and len(dataset.targets) == 1:
        targets = communicator.join(loss.observations(dataset.targets)[sampled])
        if _are_counts(sample, counts, targets):
            return Duplicates(hashes, are_counts=True)
    # Counting the duplicates instead of their pairs keeps one very common row from deciding.
    n_duplicates = (len(sample) - len(counts)) / share
    exceed_chance = n_duplicates > _MIN_EXCESS_OVER_CHANCE * _chance_pairs(dataset)
    return Duplicates(hashes, exceed_chance and not _are_one_category(dataset, len(counts) / share))


def _hash_bins(table: BinnedTable, usable: np.ndarray) -> np.ndarray:
    hashes, of_common_bins = np.zeros(table.n_rows, np.uint64), 0
    for place, feature in enumerate(np.flatnonzero(usable).tolist()):
        column, factor = table.columns[feature], pow(_MULTIPLIER, place + 1, 2**64)
        rows = slice(None) if column.rows is None else column.rows
        # A sparse column stores only the rows outside its common bin, so only those are touched.
        change = column.codes.astype(np.uint64) - np.uint64(column.common)
        hashes[rows] += change * np.uint64(factor)
        of_common_bins += column.common * factor
    return hashes[: table.n_training_rows] + np.uint64(of_common_bins % 2**64)


def _are_counts(hashes: np.ndarray, counts: np.ndarray, targets: np.ndarray) -> bool:
    """Whether many rows share features, yet none share a target too, although targets repeat."""
    order = np.lexsort((targets, hashes))
    repeats = (np.diff(hashes[order]) == 0) & (np.diff(targets[order]) == 0)
    n_duplicates = len(hashes) - len(counts)
    chance_of_equal_targets = _chance_of_equal(np.unique(targets, return_counts=True)[1])
    are_many = n_duplicates >= len(hashes) / 8 and n_duplicates * chance_of_equal_targets >= 1
    return are_many and not repeats.any()


def _chance_pairs(dataset: Dataset) -> float:
    """How many pairs of equal training rows independent columns would make."""
    pairs = dataset.n_training_rows**2 / 2
    for feature in np.flatnonzero(dataset.usable).tolist():
        pairs *= _chance_of_equal(dataset.table.count_training_rows(feature))
        if pairs < 1:
            break
    return pairs


def _are_one_category(dataset: Dataset, n_distinct: float) -> bool:
    """Whether the distinct rows are just the well-filled categories of one column."""
    if n_distinct * MIN_ROWS_PER_CATEGORY > dataset.n_training_rows:
        return False
    bins = dataset.table.bins
    sizes = (count for count, edges in zip(bins.counts, bins.edges, strict=True) if edges is None)
    return max(sizes, default=0) >= n_distinct / 2


def _chance_of_equal(counts: np.ndarray) -> float:
    """The chance that two draws have the same value, given each value's count."""
    return int((counts * counts).sum()) / int(counts.sum()) ** 2
