"""The schema pass on a cluster, with a task for each partition."""

from dataclasses import replace
from functools import partial

import numpy as np
from dask import delayed

from boostcore.data.limits import check_size
from boostcore.distributed.cluster import Cluster
from boostcore.distributed.partitions import Partitions
from boostcore.partitioned.schema_pass import (
    PassOptions,
    TableInfo,
    merge_partitions,
    read_partition,
    repeat_passes,
)


def schema_pass(cluster: Cluster, partitions: Partitions, options: PassOptions) -> TableInfo:
    counts = [0] * len(partitions.tasks)
    if options.max_bins is not None:
        counts = partitions.guess_lengths(cluster)
        check_size("X", sum(counts), "rows")
    one_pass = partial(_one_pass, cluster, partitions)
    return repeat_passes(one_pass, replace(options, n_weighted=counts))


def _one_pass(
    cluster: Cluster, partitions: Partitions, options: PassOptions
) -> TableInfo | PassOptions:
    starts, shared = np.cumsum([0, *options.n_weighted]).tolist(), delayed(options, traverse=False)
    infos = [
        delayed(read_partition)(task, shared, starts[min(index, len(starts) - 1)])
        for index, task in enumerate(partitions.tasks)
    ]
    return cluster.compute([delayed(merge_partitions)(infos, shared)])[0]
