"""Values to bins, and bins to the row-major form that histograms read."""

from libc.math cimport INFINITY
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from boostcore._common.arena cimport Arena, address_of
from boostcore._common.partition cimport code_t
from boostcore._common.simd cimport double_bits, opaque
from boostcore._common.thread_pool cimport ThreadPool
from boostcore._table.columns cimport Columns

import numpy as np

cdef enum:
    BLOCK = 256
    ROWS_PER_TASK = 16 * BLOCK
    # Searches that run side by side, so that each hides the others' loads.
    SEARCHES = 8


cdef struct Target:
    # The edges' sort keys as a heap: the children of key k are keys 2k and 2k + 1. NULL for a
    # categorical column.
    const uint64_t* tree
    int depth
    int32_t n_bins
    void* codes
    int code_size


cdef inline uint64_t sort_key(double value) noexcept nogil:
    """An integer that sorts as the value does. Comparing those needs no branch."""
    cdef int64_t bits = double_bits(value + 0.0)
    return bits ^ (-<int64_t>(bits < 0) | <int64_t>(1ULL << 63))


cdef Py_ssize_t fill_target(Target* target, edges, n_bins, codes, uint64_t* tree) except -1:
    """Fill a target, whose `edges` may be None; return how many keys of `tree` it uses."""
    cdef const double* bounds = <const double*>address_of(edges)
    cdef Py_ssize_t level, place, edge
    target.n_bins, target.codes, target.code_size = n_bins, address_of(codes), codes.itemsize
    target.tree, target.depth = NULL, 0
    if edges is None:
        return 0
    target.tree, target.depth = tree, len(edges).bit_length()
    for level in range(target.depth):
        for place in range(1 << level):
            edge = ((2 * place + 1) << (target.depth - level - 1)) - 1
            tree[(1 << level) + place] = sort_key(
                bounds[edge] if edge < target.n_bins - 1 else INFINITY
            )
    return 1 << target.depth


cdef inline void search(
    const double* values, Py_ssize_t count, const Target* target, int32_t* bins
) noexcept nogil:
    cdef uint64_t keys[BLOCK]
    cdef uint64_t found[SEARCHES]
    cdef const uint64_t* tree = target.tree
    cdef int32_t depth = target.depth, missing = target.n_bins
    cdef Py_ssize_t start, j
    for j in range((count + SEARCHES - 1) // SEARCHES * SEARCHES):
        keys[j] = sort_key(values[j])
    for start from 0 <= start < count by SEARCHES:
        for j in range(SEARCHES):
            found[j] = 1
        for _ in range(depth):
            for j in range(SEARCHES):
                found[j] += found[j] + <uint64_t>(tree[found[j]] < keys[start + j])
                # Vectors would gather the keys, which takes twice as long.
                found[j] = opaque(found[j])
        for j in range(SEARCHES):
            bins[start + j] = found[j]
    for j in range(count):
        bins[j] = bins[j] - (1 << depth) if values[j] == values[j] else missing


cdef inline void store(const int32_t* bins, Py_ssize_t count, code_t* codes) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        codes[i] = bins[i]


cdef void bin_block(
    const double* values, Py_ssize_t count, const Target* target, Py_ssize_t start
) noexcept nogil:
    cdef int32_t bins[BLOCK]
    cdef int32_t missing = target.n_bins
    cdef Py_ssize_t i
    if target.tree != NULL:
        search(values, count, target, bins)
    else:
        for i in range(count):
            bins[i] = <int32_t>(values[i] if values[i] >= 0 else missing)
    if target.code_size == 1:
        store(bins, count, <uint8_t*>target.codes + start)
    elif target.code_size == 2:
        store(bins, count, <uint16_t*>target.codes + start)
    else:
        store(bins, count, <uint32_t*>target.codes + start)


cdef struct BinningJob:
    void* columns
    Target* targets


cdef int bin_rows(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef BinningJob* job = <BinningJob*>context
    cdef double values[BLOCK]
    cdef Py_ssize_t column, start, count, first = index * ROWS_PER_TASK
    cdef Py_ssize_t end = min(first + ROWS_PER_TASK, (<Columns>job.columns).n_rows)
    memset(values, 0, sizeof(values))
    for start from first <= start < end by BLOCK:
        count = min(<Py_ssize_t>BLOCK, end - start)
        for column in range((<Columns>job.columns).n_columns):
            (<Columns>job.columns).read(column, start, count, values)
            bin_block(values, count, &job.targets[column], start)
    return 0


def assign_bins(Columns columns, edges, n_bins, codes, ThreadPool pool):
    """Write each column's bins into its array in `codes`. Missing values get `n_bins`.

    A column whose `edges` are None already holds category codes.
    """
    cdef Arena arena = Arena()
    cdef Target* targets = <Target*>arena.take(columns.n_columns, sizeof(Target))
    cdef BinningJob job = BinningJob(<void*>columns, targets)
    cdef Py_ssize_t column, n_keys = 2 * sum(
        [len(bounds) + 1 for bounds in edges if bounds is not None]
    )
    cdef uint64_t* keys = <uint64_t*>arena.take(n_keys, sizeof(uint64_t))
    for column in range(columns.n_columns):
        keys += fill_target(&targets[column], edges[column], n_bins[column], codes[column], keys)
    with nogil:
        pool.run(bin_rows, &job, (columns.n_rows + ROWS_PER_TASK - 1) // ROWS_PER_TASK)


def assign_stored_bins(
    Columns stored, const int64_t[::1] starts, const int64_t[::1] stops, edges, n_bins, codes,
    ThreadPool pool,
):
    """Do the same for runs of one array of values, into the same runs of one array of `codes`."""
    cdef double values[BLOCK]
    cdef uint64_t[::1] tree = np.empty(2 * max(n_bins, default=1), dtype=np.uint64)
    cdef Py_ssize_t run, start, count
    cdef Target target
    memset(values, 0, sizeof(values))
    for run in range(starts.shape[0]):
        pool.check_interrupt()
        fill_target(&target, edges[run], n_bins[run], codes, &tree[0])
        for start from starts[run] <= start < stops[run] by BLOCK:
            count = min(<Py_ssize_t>BLOCK, stops[run] - start)
            stored.read(0, start, count, values)
            bin_block(values, count, &target, start)


def join_codes(const uint8_t[:] first, const uint8_t[:] second, Py_ssize_t max_pairs):
    """Bundle two columns of bytes into one, by numbering the pairs of codes that occur.

    Return each row's pair number and each pair's two codes, or None if there are too many. This
    generalises the exclusive feature bundling of Ke et al. (2017), "LightGBM: A Highly Efficient
    Gradient Boosting Decision Tree": the features need not be exclusive, and nothing is lost.
    """
    cdef int16_t[::1] numbers = np.full(1 << 16, -1, dtype=np.int16)
    joint, pairs = np.empty(first.shape[0], dtype=np.uint8), np.empty((256, 2), dtype=np.uint8)
    cdef uint8_t[::1] joint_view = joint
    cdef uint8_t[:, ::1] pairs_view = pairs
    cdef Py_ssize_t row, pair, n_pairs = 0
    for row in range(first.shape[0]):
        pair = second[row] << 8 | first[row]
        if numbers[pair] < 0:
            if n_pairs == max_pairs:
                return None
            pairs_view[n_pairs, 0], pairs_view[n_pairs, 1] = first[row], second[row]
            numbers[pair] = n_pairs
            n_pairs += 1
        joint_view[row] = numbers[pair]
    return joint, pairs[:n_pairs]


cdef struct InterleavingJob:
    const uint8_t** bundles
    Py_ssize_t* steps  # between the rows of each bundle, which may lie in another block
    Py_ssize_t n_bundles
    uint8_t* block
    Py_ssize_t n_rows
    Py_ssize_t stride


cdef int interleave_rows(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef InterleavingJob job = (<InterleavingJob*>context)[0]
    cdef Py_ssize_t bundle, row, start, step, first = index * ROWS_PER_TASK
    cdef Py_ssize_t end = min(first + ROWS_PER_TASK, job.n_rows)
    cdef const uint8_t* codes
    for start from first <= start < end by BLOCK:
        for bundle in range(job.n_bundles):
            codes, step = job.bundles[bundle], job.steps[bundle]
            for row in range(start, min(start + BLOCK, end)):
                job.block[row * job.stride + bundle] = codes[row * step]
    return 0


def interleave(bundles, uint8_t[:, ::1] block, ThreadPool pool):
    """Copy columns of bytes into the first columns of a row-major `block`."""
    cdef Arena arena = Arena()
    cdef InterleavingJob job = InterleavingJob(
        <const uint8_t**>arena.take(len(bundles), sizeof(void*)),
        <Py_ssize_t*>arena.take(len(bundles), sizeof(Py_ssize_t)),
        len(bundles), &block[0, 0], block.shape[0], block.shape[1],
    )
    for index, bundle in enumerate(bundles):
        job.bundles[index] = <const uint8_t*>address_of(bundle)
        job.steps[index] = bundle.strides[0]
    with nogil:
        pool.run(interleave_rows, &job, (job.n_rows + ROWS_PER_TASK - 1) // ROWS_PER_TASK)


def count_codes(const code_t[:] codes, Py_ssize_t n_bins):
    """Count the codes of each bin and of missing values, without widening them as NumPy does."""
    counts = np.zeros(n_bins + 1, dtype=np.int64)
    cdef int64_t[::1] view = counts
    cdef Py_ssize_t row
    with nogil:
        for row in range(codes.shape[0]):
            view[codes[row]] += 1
    return counts


def find_common_bin(const code_t[:] codes, Py_ssize_t n_bins):
    """Return the commonest bin among some codes, and its share of them."""
    cdef int32_t[::1] counts = np.zeros(n_bins + 1, dtype=np.int32)
    cdef Py_ssize_t row, best = 0
    for row in range(codes.shape[0]):
        counts[codes[row]] += 1
        best = codes[row] if counts[codes[row]] > counts[best] else best
    return best, counts[best] / <double>codes.shape[0]
