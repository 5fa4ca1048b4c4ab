"""The first pass over a table's partitions, which finds its schema and its bins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from boostcore._common.thread_pool import ThreadPool
from boostcore.data.binning.bins import Bins, Digest, bins_from_digests, sampled_rows
from boostcore.data.choices import ColumnChoices
from boostcore.data.limits import check_size
from boostcore.data.schema import Schema
from boostcore.data.selection import Selection
from boostcore.data.subsets import count_rows
from boostcore.data.table import Table
from boostcore.partitioned.partition import Partition
from boostcore.partitioned.summaries import (
    TableSummary,
    merge_summaries,
    summarise,
    uncounted_columns,
)

# A column may turn out to mix numbers and text. Then columns may have to be parsed or derived
# before they can be binned. And the guess at the partitions' lengths may be wrong.
_MAX_PASSES = 4

# Gives the positions of a partition's rows of positive weight, or None for all.
WeightedRows = Callable[[Partition], np.ndarray | None]


@dataclass(frozen=True)
class PassOptions:
    """How to read a partition: by a known `schema`, or else with these `choices`.

    Without `max_bins` no bins are learned. Their sample is drawn by the rows' numbers, which follow
    from `n_weighted`, a guess at each partition's rows of positive weight. `counted` is as in
    `summarise`.
    """

    schema: Schema | None
    choices: ColumnChoices
    weighted_rows: WeightedRows = lambda partition: None
    max_bins: int | None = None
    counted: Sequence[int] = ()
    n_weighted: Sequence[int] = ()


class TableInfo(NamedTuple):
    """Per partition, `lengths` counts all rows and `n_weighted` those of positive weight."""

    schema: Schema
    bins: Bins | None
    lengths: list[int]
    n_weighted: list[int]
    is_sparse: bool
    n_bytes: int


class PartitionInfo(NamedTuple):
    """What a pass finds in one partition. The digest's sample assumed this `first_row`."""

    summary: TableSummary | None = None
    digest: Digest | None = None
    length: int = 0
    n_weighted: int = 0
    is_sparse: bool = False
    n_bytes: int = 0
    first_row: int = 0


def repeat_passes(
    one_pass: Callable[[PassOptions], TableInfo | PassOptions], options: PassOptions
) -> TableInfo:
    """Read the table, and again for as long as that shows that it must be read otherwise.

    `one_pass` calls `read_partition` on every partition, and returns what `merge_partitions` does.
    """
    for _ in range(_MAX_PASSES):
        outcome = one_pass(options)
        if isinstance(outcome, TableInfo):
            return outcome
        options = outcome
    raise ValueError("X has other rows each time that it is computed. Persist it first.")


def read_partition(partition: Partition, options: PassOptions, first_row: int) -> PartitionInfo:
    """`first_row` is the number of rows of positive weight before this partition, or a guess."""
    X = partition["X"]
    if not count_rows(X):
        return PartitionInfo()
    weighted_rows, summary, digest = options.weighted_rows(partition), None, None
    if options.schema is None:
        summary, table = summarise(X, options.choices, options.counted, weighted_rows)
    else:
        table = options.schema.read(X)
    rows = Selection(table, weighted_rows)
    if options.max_bins is not None and rows.n_rows:
        n_all_rows = sum(options.n_weighted) or 1
        sampled = sampled_rows(rows.n_rows, first_row, n_all_rows, options.max_bins)
        digest = Digest.of(rows, sampled, options.max_bins, ThreadPool())
    n_bytes = _count_bytes(table)
    return PartitionInfo(
        summary, digest, table.n_rows, rows.n_rows, rows.is_sparse, n_bytes, first_row
    )


def _count_bytes(table: Table) -> int:
    values: Any = table.values
    if issparse(values):
        return values.data.nbytes + values.indices.nbytes
    return sum(column.nbytes for column in values) if isinstance(values, tuple) else values.nbytes


def merge_partitions(
    infos: Sequence[PartitionInfo], options: PassOptions
) -> TableInfo | PassOptions:
    """Return the result, or the options of the next pass if another is needed."""
    lengths, n_weighted = [one.length for one in infos], [one.n_weighted for one in infos]
    if not any(lengths):
        raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
    if not any(n_weighted):
        raise ValueError("Every row's weight is zero; at least one must be positive.")
    check_size("X", sum(lengths), "rows")
    is_sample_right = _are_numbered_right(infos, options)
    schema, options = options.schema, replace(options, n_weighted=n_weighted)
    if schema is None:
        summaries = [one.summary for one in infos if one.summary is not None]
        if uncounted := uncounted_columns(summaries):
            return replace(options, counted=uncounted)
        schema = merge_summaries(summaries, options.choices)
        options = replace(options, schema=schema)
        if schema.spellings or schema.derived:
            return options
    bins = None
    if options.max_bins is not None:
        if not is_sample_right:
            return options
        digests = [one.digest for one in infos if one.digest is not None]
        bins = bins_from_digests(digests, schema.n_categories, options.max_bins)
    is_sparse, n_bytes = any(one.is_sparse for one in infos), sum(one.n_bytes for one in infos)
    return TableInfo(schema, bins, lengths, n_weighted, is_sparse, n_bytes)


def _are_numbered_right(infos: Sequence[PartitionInfo], options: PassOptions) -> bool:
    n_before = 0
    for one in infos:
        if one.n_weighted and one.first_row != n_before:
            return False
        n_before += one.n_weighted
    return n_before == sum(options.n_weighted)
