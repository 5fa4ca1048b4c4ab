"""Weighted quantiles by radix selection, of an array or of the residuals in each leaf.

Selection only counts, in integers, so the order of the rows cannot matter.
"""

from libc.math cimport ceil
from libc.stdint cimport INT64_MAX, INT64_MIN, UINT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memset

from boostcore._cells cimport ROW_MASK
from boostcore._math cimport units_for
from boostcore._partition cimport Entry
from boostcore._shards cimport ORDINARY, PASSIVE, Shard, entries_of, span_of
from boostcore._simd cimport bits_double, bits_float, double_bits, float_bits
from boostcore._splitter cimport HistogramGrower
from boostcore._tree cimport is_leaf

import numpy as np


cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(uint64_t word)


cdef enum:
    LEAST_DIGIT_BITS = 4
    MOST_DIGIT_BITS = 11


cdef struct Items:
    int64_t* keys
    float* weights  # NULL if they are equal
    Py_ssize_t count


cdef inline int64_t flip_negative(int64_t bits) noexcept nogil:
    """Turn a float64's bits into an integer of the same order, or back."""
    return bits ^ INT64_MAX if bits < 0 else bits


cdef inline int64_t key_of(double value) noexcept nogil:
    return flip_negative(double_bits(value))


cdef inline double value_of(int64_t key) noexcept nogil:
    return bits_double(flip_negative(key))


cdef inline Items part_of(Items items, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    if items.weights != NULL:
        items.weights += start
    return Items(items.keys + start, items.weights, count)


cdef inline double heaviest(Items items) noexcept nogil:
    cdef int32_t bits = 0
    cdef Py_ssize_t i
    for i in range(items.count):
        bits = max(bits, float_bits(items.weights[i]))
    return bits_float(bits)


cdef inline void count_digits(
    Items items, double units, uint64_t least, int shift, int64_t* counts
) noexcept nogil:
    cdef Py_ssize_t i
    if items.weights == NULL:
        for i in range(items.count):
            counts[(items.keys[i] - least) >> shift] += 1
    else:
        for i in range(items.count):
            counts[(items.keys[i] - least) >> shift] += <int64_t>(items.weights[i] * units)


cdef inline Items keep_range(
    Items items, uint64_t first, uint64_t width, Items kept
) noexcept nogil:
    """Copy the items with keys from `first` to `first + width`. `kept` may be `items` itself."""
    cdef Py_ssize_t i, count = 0
    cdef int64_t key
    for i in range(items.count):
        key = kept.keys[count] = items.keys[i]
        if items.weights != NULL:
            kept.weights[count] = items.weights[i]
        count += key - first <= width
    return Items(kept.keys, kept.weights, count)


cdef inline int64_t next_key(Items items, int64_t key) noexcept nogil:
    cdef uint64_t first = key + 1, distance = UINT64_MAX
    cdef Py_ssize_t i
    for i in range(items.count):
        # Keys up to `key` wrap around to distances beyond all others.
        distance = min(distance, <uint64_t>items.keys[i] - first)
    return max(key, <int64_t>(first + distance))


cdef double select(Items items, double level, Items spare) noexcept nogil:
    """The value that minimises the pinball loss, or the middle of the range of such values."""
    cdef int64_t counts[1 << MOST_DIGIT_BITS]
    cdef int64_t least, greatest, total = items.count, wanted, equal
    cdef double units = 1
    cdef Items left = items
    cdef Py_ssize_t i
    cdef int bits, shift, digit
    if items.weights != NULL:
        # Below 2**52, the total is exact as a float64.
        units, total = units_for(heaviest(items), items.count << 10), 0
        for i in range(items.count):
            total += <int64_t>(items.weights[i] * units)
    wanted, equal = max(<int64_t>ceil(level * total), 1), total
    while True:
        least, greatest = INT64_MAX, INT64_MIN
        for i in range(left.count):
            least, greatest = min(least, left.keys[i]), max(greatest, left.keys[i])
        if least == greatest:
            break
        bits = min(max(63 - leading_zeros(left.count), LEAST_DIGIT_BITS), MOST_DIGIT_BITS)
        shift = max(64 - leading_zeros(<uint64_t>greatest - <uint64_t>least) - bits, 0)
        memset(counts, 0, sizeof(int64_t) << bits)
        count_digits(left, units, least, shift, counts)
        digit = 0
        while counts[digit] < wanted:
            wanted -= counts[digit]
            digit += 1
        equal = counts[digit]
        left = keep_range(
            left, <uint64_t>least + (<uint64_t>digit << shift), (<uint64_t>1 << shift) - 1, spare
        )
    if wanted == equal and ceil(level * total) == level * total:
        return value_of(least) / 2 + value_of(next_key(items, least)) / 2
    return value_of(least)


cdef double clipped_mean(Items items, double centre, double delta) noexcept nogil:
    """The mean of the values' distances from `centre`, each clipped to `delta` in size."""
    cdef double largest = 1 if items.weights == NULL else heaviest(items)
    cdef double share, weight = units_for(largest, items.count), units = weight, scale = 1 / delta
    cdef int64_t total = 0, total_weight = 0
    cdef Py_ssize_t i
    for i in range(items.count):
        share = (value_of(items.keys[i]) - centre) * scale
        share = share if share < 1 else 1
        share = share if share > -1 else -1
        if items.weights != NULL:
            weight = items.weights[i] * units
        total += <int64_t>(share * weight)
        total_weight += <int64_t>weight
    return delta * (<double>total / total_weight)


cdef class Room:
    """Items, and as many spare ones."""

    cdef int64_t[:, ::1] keys
    cdef float[:, ::1] weights
    cdef Items items, spare

    def __cinit__(self, Py_ssize_t count, bint weighted):
        self.keys = np.empty((2, count), np.int64)
        self.items = Items(&self.keys[0, 0], NULL, count)
        self.spare = Items(&self.keys[1, 0], NULL, count)
        if weighted:
            self.weights = np.empty((2, count), np.float32)
            self.items.weights, self.spare.weights = &self.weights[0, 0], &self.weights[1, 0]


def quantile(const double[::1] values, const float[::1] weights, double level):
    """Return the weighted quantile of one or more values. `level` is above 0 and at most 1."""
    cdef Room room = Room(values.shape[0], weights is not None)
    cdef Items items = room.items
    cdef Py_ssize_t i
    for i in range(items.count):
        items.keys[i] = key_of(values[i])
    if weights is not None:
        items.weights = <float*>&weights[0]
    return select(items, level, room.spare)


cdef struct LeafJob:
    void* grower
    const double* targets
    const double* scores
    const float* weights
    Items items, spare
    int64_t* starts  # of each leaf's items, and within them each shard's
    Py_ssize_t n_shards
    double level, delta
    double* values


cdef int gather_shard(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef const LeafJob* job = <LeafJob*>context
    cdef const Shard* shard = &(<HistogramGrower>job.grower).rows.shards[index]
    cdef const double* targets = job.targets + shard.first_row
    cdef const double* scores = job.scores + shard.first_row
    # Reading the rows in order first leaves one small array, in cache, to be read out of order.
    cdef int64_t* by_row = job.spare.keys + worker * (<HistogramGrower>job.grower).rows.shard_size
    cdef const Entry* entries
    cdef Items items = job.items
    cdef Py_ssize_t i, start, count = shard.n_rows
    cdef int32_t node, kind
    for i in range(count):
        by_row[i] = key_of(targets[i] - scores[i])
    for node in range((<HistogramGrower>job.grower).n_nodes):
        if not is_leaf(&(<HistogramGrower>job.grower).nodes[node]):
            continue
        start = job.starts[(<HistogramGrower>job.grower).places[node] * job.n_shards + index]
        for kind in range(ORDINARY, PASSIVE):
            entries, count = entries_of(shard, node, kind), span_of(shard, node, kind).count
            for i in range(count):
                items.keys[start + i] = by_row[entries[i] & ROW_MASK]
            for i in range(0 if job.weights == NULL else count):
                items.weights[start + i] = job.weights[shard.first_row + (entries[i] & ROW_MASK)]
            start += count
    return 0


cdef int select_in_leaf(void* context, Py_ssize_t leaf, int worker) except -1 nogil:
    cdef const LeafJob* job = <LeafJob*>context
    cdef Py_ssize_t start = job.starts[leaf * job.n_shards]
    cdef Py_ssize_t count = job.starts[(leaf + 1) * job.n_shards] - start
    cdef Items items = part_of(job.items, start, count)
    if count:
        job.values[leaf] = select(items, job.level, part_of(job.spare, start, count))
        if job.delta > 0:
            job.values[leaf] += clipped_mean(items, job.values[leaf], job.delta)
    return 0


def leaf_quantiles(
    HistogramGrower grower, const double[::1] targets, const double[::1] scores,
    const float[::1] weights, double level, double delta,
):
    """Return the quantile of the residuals in the bag, for each leaf of the grower's last tree.

    If `delta` is above 0, add the mean distance from the quantile, clipped to that size.
    """
    cdef Py_ssize_t index, n_leaves = grower.splits_below[0] + 1, n_shards = grower.rows.n_shards
    cdef int64_t[::1] starts = np.zeros(n_leaves * n_shards + 1, np.int64)
    cdef int32_t node, kind
    for node in range(grower.n_nodes):
        for index in range(n_shards if is_leaf(&grower.nodes[node]) else 0):
            for kind in range(ORDINARY, PASSIVE):
                starts[grower.places[node] * n_shards + index + 1] += span_of(
                    &grower.rows.shards[index], node, kind
                ).count
    for index in range(n_leaves * n_shards):
        starts[index + 1] += starts[index]
    cdef Room room = Room(
        max(grower.rows.n_rows, grower.team.size * grower.rows.shard_size), weights is not None
    )
    values = np.zeros(n_leaves)
    cdef double[::1] view = values
    cdef LeafJob job = LeafJob(
        <void*>grower, &targets[0], &scores[0], NULL,
        room.items, room.spare, &starts[0], n_shards, level, delta, &view[0],
    )
    job.weights = NULL if weights is None else <float*>&weights[0]
    with nogil:
        grower.team.run(gather_shard, &job, n_shards)
        grower.team.run(select_in_leaf, &job, n_leaves)
    return values
