"""The leaves of the tree that a `HistogramGrower` has just grown: sums, values and rows."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from boostcore._common.arena cimport address_of
from boostcore._common.cells cimport ROW_MASK
from boostcore._common.exp_log cimport units_for
from boostcore._common.partition cimport Entry
from boostcore._common.simd cimport double_bits
from boostcore._hist.grower cimport HistogramGrower
from boostcore._hist.quantise cimport Scale
from boostcore._hist.row_partition cimport (
    NOT_IN_BAG, N_KINDS, ORDINARY, OUTLYING, Shard, entries_of, span_of,
)
from boostcore._tree cimport Node, is_leaf, separates_only_missing

import numpy as np

cdef enum:
    # Gradient, hessian and sample weight, for ordinary and then for outlying rows.
    N_PARTS = 3
    N_SUMS = 2 * N_PARTS


cdef struct SumJob:
    void* grower
    const float* parts[N_PARTS]
    int n_parts
    double units[N_SUMS]
    int64_t* sums  # by worker, leaf and sum
    Py_ssize_t n_leaves


cdef inline void add_span(
    const SumJob* job, const Shard* shard, int32_t node, int kind, const int n_parts,
    int64_t* sums,
) noexcept nogil:
    cdef const Entry* entries = entries_of(shard, node, kind)
    cdef Py_ssize_t i, part, count = span_of(shard, node, kind).count
    cdef const float* parts[N_PARTS]
    cdef double offsets[N_PARTS]
    cdef uint64_t totals[N_PARTS]
    # Adding 1.5 * 2**52 steps rounds to whole steps, and leaves their number in the low bits.
    for part in range(n_parts):
        parts[part] = job.parts[part] + shard.first_row
        offsets[part] = 6755399441055744.0 / job.units[kind * N_PARTS + part]
        totals[part] = -<uint64_t>count * double_bits(offsets[part])
    for i in range(count):
        for part in range(n_parts):
            totals[part] += double_bits(parts[part][entries[i] & ROW_MASK] + offsets[part])
    for part in range(n_parts):
        sums[kind * N_PARTS + part] += <int64_t>totals[part]


cdef int sum_shard(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef const SumJob* job = <SumJob*>context
    cdef const Shard* shard = &(<HistogramGrower>job.grower).rows.shards[index]
    cdef int64_t* sums
    cdef int32_t node, kind
    for node in range((<HistogramGrower>job.grower).n_nodes):
        if not is_leaf(&(<HistogramGrower>job.grower).nodes[node]):
            continue
        sums = job.sums + N_SUMS * (
            worker * job.n_leaves + (<HistogramGrower>job.grower).places[node]
        )
        for kind in range(ORDINARY, NOT_IN_BAG):
            if job.n_parts == 1:
                add_span(job, shard, node, kind, 1, sums)
            elif job.n_parts == 2:
                add_span(job, shard, node, kind, 2, sums)
            else:
                add_span(job, shard, node, kind, 3, sums)
    return 0


def sum_leaves(
    HistogramGrower grower, const float[::1] weights, double largest_weight,
    bint only_gradients=False,
):
    """Return each leaf's true gradient, hessian and sample weight, as three rows.

    They are added in fixed point, so the order of the rows cannot matter.
    """
    cdef Py_ssize_t i, leaf, part, worker, n_rows = grower.gradients.n_training_rows
    cdef Py_ssize_t n_leaves = grower.splits_below[0] + 1
    # A job has no more workers than tasks.
    cdef Py_ssize_t n_workers = min(grower.pool.size, grower.rows.n_shards)
    by_worker = np.zeros(n_workers * n_leaves * N_SUMS, np.int64)
    cdef SumJob job
    cdef Scale scale
    job.grower, job.sums, job.n_leaves = <void*>grower, <int64_t*>address_of(by_worker), n_leaves
    job.parts[0], job.parts[1] = grower.gradients.gradients, grower.gradients.hessians
    job.parts[2] = NULL if weights is None else <float*>&weights[0]
    job.n_parts = 1 if only_gradients else 2 if weights is None else 3
    for part in range(2):
        scale = grower.gradients.hessian_scale if part else grower.gradients.gradient_scale
        job.units[ORDINARY * N_PARTS + part] = units_for(scale.limit, n_rows)
        job.units[OUTLYING * N_PARTS + part] = units_for(scale.largest, n_rows)
    job.units[2] = job.units[N_PARTS + 2] = units_for(largest_weight, n_rows)
    with nogil:
        grower.pool.run(sum_shard, &job, grower.rows.n_shards)

    for worker in range(1, n_workers):
        for i in range(n_leaves * N_SUMS):
            job.sums[i] += job.sums[worker * n_leaves * N_SUMS + i]
    grower.pool.all_reduce(job.sums, n_leaves * N_SUMS, 0)
    totals = np.zeros((N_PARTS, n_leaves))
    cdef double* cells = <double*>address_of(totals)
    for leaf in range(n_leaves):
        for part in range(N_SUMS):
            i = part % N_PARTS * n_leaves + leaf
            cells[i] += job.sums[leaf * N_SUMS + part] / job.units[part]
    return totals


def newton_steps(
    const double[:, ::1] sums, double l1, double l2, double min_hessian, double factor,
    double largest_step,
):
    """Return each leaf's gradient over its hessian, from `sum_leaves`, times `factor`."""
    array = np.empty(sums.shape[1])
    cdef double* steps = <double*>address_of(array)
    cdef double gradient, step
    cdef Py_ssize_t leaf
    for leaf in range(sums.shape[1]):
        gradient = sums[0, leaf]
        if l1:
            gradient -= clip(gradient, -l1, l1)
        step = gradient / max(sums[1, leaf] + l2, min_hessian) * factor
        steps[leaf] = clip(step, -largest_step, largest_step)
    return array


cdef struct ScoreJob:
    void* grower
    const double* values
    double* scores


cdef int score_shard(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef const ScoreJob* job = <ScoreJob*>context
    cdef const Shard* shard = &(<HistogramGrower>job.grower).rows.shards[index]
    cdef double* scores = job.scores + shard.first_row
    cdef const Entry* entries
    cdef int32_t node, kind, i
    cdef double value
    for node in range((<HistogramGrower>job.grower).n_nodes):
        if not is_leaf(&(<HistogramGrower>job.grower).nodes[node]):
            continue
        value = job.values[(<HistogramGrower>job.grower).places[node]]
        for kind in range(N_KINDS):
            entries = entries_of(shard, node, kind)
            for i in range(span_of(shard, node, kind).count):
                scores[entries[i] & ROW_MASK] += value
    return 0


def add_to_scores(HistogramGrower grower, const double[::1] values, double[::1] scores):
    """Add to every row's score the value of its leaf, whether or not it is in the bag."""
    cdef ScoreJob job = ScoreJob(<void*>grower, &values[0], &scores[0])
    with nogil:
        grower.pool.run(score_shard, &job, grower.rows.n_shards)


def prune(HistogramGrower grower, double split_cost, const uint8_t[::1] too_light):
    """Undo the splits that made the leaves that are `too_light`, and those not worth their cost."""
    cdef int32_t index
    cdef const Node* node
    if too_light is not None:
        for index in range(1, grower.n_nodes):
            node = &grower.nodes[index]
            if is_leaf(node) and too_light[grower.places[index]]:
                grower.nodes[node.parent].gain = -INFINITY
    grower.prune(split_cost)


cdef struct ValueRange:
    double least, greatest, mean, count  # of its leaves' values
    double lower, upper  # what the splits above it allow


cdef inline double clip(double value, double lower, double upper) noexcept nogil:
    return min(max(value, lower), upper)


def make_monotone(HistogramGrower grower, double[::1] values):
    """Clip the leaves' values so that the tree follows the monotone constraints exactly.

    Below a constrained split, all values on one side stay under a bound and all on the other above
    it. Values that are already in order are left alone.
    """
    cdef double[:, ::1] room = np.empty((grower.n_nodes, sizeof(ValueRange) // sizeof(double)))
    cdef ValueRange* ranges = <ValueRange*>&room[0, 0]
    cdef ValueRange* own
    cdef ValueRange* low
    cdef ValueRange* high
    cdef const Node* node
    cdef int32_t index, direction
    cdef double middle
    for index in range(grower.n_nodes - 1, -1, -1):
        node, own = &grower.nodes[index], &ranges[index]
        own.count, own.lower, own.upper = max(node.count, 1), -INFINITY, INFINITY
        if node.left:
            low, high = &ranges[node.left], &ranges[node.left + 1]
            own.least, own.greatest = min(low.least, high.least), max(low.greatest, high.greatest)
            own.mean = low.mean + (high.mean - low.mean) * (high.count / own.count)
        elif is_leaf(node):
            own.least = own.greatest = own.mean = values[grower.places[index]]
    for index in range(grower.n_nodes):
        node, own = &grower.nodes[index], &ranges[index]
        if is_leaf(node):
            values[grower.places[index]] = clip(own.mean, own.lower, own.upper)
        if not node.left:
            continue
        direction = grower.monotone_constraints[node.feature]
        low, high = &ranges[node.left + (direction < 0)], &ranges[node.left + (direction >= 0)]
        low.lower = high.lower = own.lower
        low.upper = high.upper = own.upper
        if direction and not separates_only_missing(node):
            middle = own.mean if low.mean > high.mean else (low.mean + high.mean) / 2
            middle = clip(middle, min(low.greatest, high.least), max(low.greatest, high.least))
            low.upper = high.lower = clip(middle, own.lower, own.upper)
