"""Trees that are grown on a sample, and then get their leaves' sums from all rows.

What `leaves` does from lists of rows is done here from the leaf that `routing` finds for each row.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from boostcore._common.exp_log cimport units_for
from boostcore._common.simd cimport double_bits
from boostcore._hist.grower cimport HistogramGrower
from boostcore._hist.quantise cimport Gradients, find_kinds
from boostcore._hist.routing cimport BLOCK_ROWS, Routes, prefetch_codes
from boostcore._hist.row_partition cimport N_KINDS, ORDINARY, OUTLYING, Shard, Shards
from boostcore._hist.row_sample cimport Chances
from boostcore._tree cimport Node, is_leaf

import numpy as np

cdef enum:
    GRADIENT = 0
    HESSIAN = 1
    WEIGHT = 2
    COUNT = 3
    N_FIELDS = 4
    CACHE_LINE = 64


def sample_next_tree(HistogramGrower grower, chances, const uint8_t[::1] certain, uint32_t key):
    """Let the grower see only a sample, or with None all rows. `chances` begins a `Chances`."""
    grower.gradients.is_sampled = chances is not None
    if chances is not None:
        grower.gradients.chances = Chances(chances[0], chances[1], chances[2], &certain[0], key)


cdef struct RoutedSumJob:
    void* gradients
    void* routes
    uint8_t* leaves
    const float* weights  # may be NULL
    # Values are rounded to whole steps by adding an offset, as in `sum_leaves`.
    double offsets[N_KINDS][N_FIELDS]
    uint64_t* sums  # by worker, leaf, kind and field
    Py_ssize_t n_leaves


cdef inline void add_rows(
    RoutedSumJob job, Py_ssize_t first, Py_ssize_t count, const uint8_t* kinds,
    const bint weighted, uint64_t* sums,
) noexcept nogil:
    """Without `kinds`, all rows are ordinary. Meanwhile the next block's codes are fetched."""
    cdef const float* gradients = (<Gradients>job.gradients).gradients + first
    cdef const float* hessians = (<Gradients>job.gradients).hessians + first
    cdef const float* weights = job.weights + first if weighted else NULL
    cdef const uint8_t* leaves = job.leaves + first
    cdef uint64_t* own
    cdef Py_ssize_t start, i, kind
    for start from 0 <= start < count by CACHE_LINE:
        prefetch_codes(<Routes>job.routes, first + BLOCK_ROWS + start)
        for i in range(start, min(start + CACHE_LINE, count)):
            kind = ORDINARY if kinds == NULL else kinds[i]
            own = sums + (<Py_ssize_t>leaves[i] * N_KINDS + kind) * N_FIELDS
            own[GRADIENT] += double_bits(gradients[i] + job.offsets[kind][GRADIENT])
            own[HESSIAN] += double_bits(hessians[i] + job.offsets[kind][HESSIAN])
            own[COUNT] += 1
            if weighted:
                own[WEIGHT] += double_bits(weights[i] + job.offsets[kind][WEIGHT])


cdef int route_and_sum(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef const RoutedSumJob* job = <RoutedSumJob*>context
    cdef const Shard* shard = &(<Gradients>job.gradients).rows.shards[index]
    cdef Py_ssize_t first, count, end = shard.first_row + shard.n_rows
    cdef uint64_t* sums = job.sums + worker * job.n_leaves * N_KINDS * N_FIELDS
    cdef uint8_t kinds[BLOCK_ROWS]
    for first from shard.first_row <= first < end by BLOCK_ROWS:
        count = min(end - first, <Py_ssize_t>BLOCK_ROWS)
        (<Routes>job.routes).find_leaves(first, count, job.leaves + first)
        if job.weights == NULL and not (<Gradients>job.gradients).has_mixed_kinds():
            add_rows(job[0], first, count, NULL, False, sums)
            continue
        find_kinds(<Gradients>job.gradients, first, count, kinds)
        if job.weights == NULL:
            add_rows(job[0], first, count, kinds, False, sums)
        else:
            add_rows(job[0], first, count, kinds, True, sums)
    return 0


cdef inline double leaf_score(HistogramGrower grower, const double* sums) noexcept:
    cdef double gradient = max(fabs(sums[GRADIENT]) - grower.l1, 0.0)
    return gradient * gradient / max(sums[HESSIAN] + grower.l2, grower.min_hessian)


cdef int describe_nodes(HistogramGrower grower, const double[:, ::1] by_leaf) except -1:
    """Replace the sample's counts and gains by those of all rows."""
    cdef double[:, ::1] by_node = np.zeros((grower.n_nodes, N_FIELDS))
    cdef Node* node
    cdef int32_t index, field
    cdef double children
    for index in range(grower.n_nodes - 1, -1, -1):
        node = &grower.nodes[index]
        for field in range(N_FIELDS):
            if node.left:
                by_node[index, field] = by_node[node.left, field] + by_node[node.left + 1, field]
            elif is_leaf(node):
                by_node[index, field] = by_leaf[grower.places[index], field]
        node.weight = node.count = <int64_t>by_node[index, COUNT]
        if node.left:
            children = leaf_score(grower, &by_node[node.left, 0])
            children += leaf_score(grower, &by_node[node.left + 1, 0])
            node.gain = max(children - leaf_score(grower, &by_node[index, 0]), 0.0)
    return 0


def sum_routed_leaves(
    HistogramGrower grower, uint8_t[::1] leaves, const float[::1] weights, double largest_weight
):
    """Write every row's leaf in the grower's last tree, and return what `sum_leaves` does.

    The sums are over all rows in the bag, whose counts and gains the tree's nodes get too.
    """
    cdef Gradients measured = grower.gradients
    cdef Routes routes = Routes(grower)
    cdef Py_ssize_t n_leaves = grower.splits_below[0] + 1, n_rows = measured.n_training_rows
    by_worker = np.zeros((grower.pool.size, n_leaves, N_KINDS, N_FIELDS), np.uint64)
    cdef uint64_t[:, :, :, ::1] sums = by_worker
    cdef RoutedSumJob job
    job.gradients, job.routes, job.leaves = <void*>measured, <void*>routes, &leaves[0]
    job.sums, job.n_leaves = &sums[0, 0, 0, 0], n_leaves
    job.weights = NULL if weights is None else <float*>&weights[0]
    units = np.ones((N_KINDS, N_FIELDS))
    units[ORDINARY, GRADIENT] = units_for(measured.gradient_scale.limit, n_rows)
    units[ORDINARY, HESSIAN] = units_for(measured.hessian_scale.limit, n_rows)
    units[OUTLYING, GRADIENT] = units_for(measured.gradient_scale.largest, n_rows)
    units[OUTLYING, HESSIAN] = units_for(measured.hessian_scale.largest, n_rows)
    units[:, WEIGHT] = units_for(largest_weight, n_rows)
    offsets = 6755399441055744.0 / units
    job.offsets = offsets.tolist()
    with nogil:
        grower.pool.run(route_and_sum, &job, grower.rows.n_shards)
    by_worker[0] = totals = by_worker.sum(axis=0)
    n_summed = WEIGHT if weights is None else COUNT
    by_worker[0, ..., :n_summed] -= totals[..., COUNT:] * offsets[:, :n_summed].view(np.uint64)
    grower.pool.all_reduce(<int64_t*>job.sums, n_leaves * N_KINDS * N_FIELDS, 0)
    by_kind = by_worker[0].view(np.int64) / units
    by_leaf = by_kind[:, ORDINARY] + by_kind[:, OUTLYING]
    describe_nodes(grower, by_leaf)
    return by_leaf.T[:COUNT].copy()


cdef struct RoutedScoreJob:
    void* rows
    const uint8_t* leaves
    const double* values
    double* scores


cdef int score_shard(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef RoutedScoreJob job = (<RoutedScoreJob*>context)[0]
    cdef const Shard* shard = &(<Shards>job.rows).shards[index]
    cdef Py_ssize_t row
    for row in range(shard.first_row, shard.first_row + shard.n_rows):
        job.scores[row] += job.values[job.leaves[row]]
    return 0


def add_routed_to_scores(
    HistogramGrower grower, const uint8_t[::1] leaves, const double[::1] values, double[::1] scores
):
    """Add to every row's score the value of its leaf."""
    cdef RoutedScoreJob job = RoutedScoreJob(<void*>grower.rows, &leaves[0], &values[0], &scores[0])
    with nogil:
        grower.pool.run(score_shard, &job, grower.rows.n_shards)
