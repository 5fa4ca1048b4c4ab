"""Finding the edges between the bins of a numeric column."""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from boostcore._common.arena cimport address_of
from boostcore._common.simd cimport double_bits
from boostcore._common.thread_pool cimport ThreadPool
from boostcore._common.thresholds cimport threshold_near
from boostcore._table.columns cimport Columns

import numpy as np

cdef enum:
    BLOCK = 512
    # One bin in this many is reserved for an edge in a wide gap between values.
    BINS_PER_GAP = 32
    # Where most rows share one value, the others' bins hold at least 1/8 of an even share.
    FINEST_SHARE = 8
    # So many distinct values get a bin each however rare they are.
    FEW_VALUES = 16
    # Fewer rows are not worth another thread's reading.
    MIN_RUN_ROWS = 8192


@cython.final
cdef class DistinctValues:
    """What a sample could miss: a column's extremes, and all its values if they are few."""

    cdef double[::1] slots  # an open hash table, NaN where empty
    cdef Py_ssize_t n_slots, n_values, max_values, n_nonzero
    cdef int shift
    cdef double low, high
    cdef bint has_minus_infinity, has_infinity

    def __cinit__(self, max_values):
        self.slots = np.empty(8 * max_values)
        self.restart(max_values)

    cdef void restart(self, Py_ssize_t max_values) noexcept nogil:
        cdef Py_ssize_t slot
        self.max_values, self.n_slots, self.shift = max_values, 1, 64
        self.n_values = self.n_nonzero = 0
        while self.n_slots <= 4 * max_values:
            self.n_slots, self.shift = 2 * self.n_slots, self.shift - 1
        for slot in range(self.n_slots):
            self.slots[slot] = NAN
        self.low, self.high = INFINITY, -INFINITY
        self.has_minus_infinity = self.has_infinity = False

    cdef void add(self, const double* values, Py_ssize_t count) noexcept nogil:
        cdef double value, low = self.low, high = self.high
        cdef double* slots = &self.slots[0]
        cdef Py_ssize_t i, slot, mask = self.n_slots - 1
        cdef uint64_t bits
        for i in range(count):
            value = values[i]
            if value < low or value > high:
                if value == INFINITY:
                    self.has_infinity = True
                elif value == -INFINITY:
                    self.has_minus_infinity = True
                else:
                    low, high = min(low, value), max(high, value)
        self.low, self.high = low, high
        for i in range(count):
            if self.n_values > self.max_values:
                return
            value = values[i] + 0.0  # turns -0 into 0
            self.n_nonzero += value != 0
            bits = double_bits(value)
            slot = ((bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL) >> self.shift
            while slots[slot] != value and value == value:
                if slots[slot] != slots[slot]:
                    slots[slot] = value
                    self.n_values += 1
                else:
                    slot = (slot + 1) & mask

    cdef void add_run(
        self, Columns table, Py_ssize_t column, Py_ssize_t first, Py_ssize_t end
    ) noexcept nogil:
        cdef double block[BLOCK]
        cdef Py_ssize_t start, count
        for start from first <= start < end by BLOCK:
            count = min(<Py_ssize_t>BLOCK, end - start)
            table.read(column, start, count, block)
            self.add(block, count)

    cdef void merge(self, DistinctValues other) noexcept nogil:
        cdef Py_ssize_t n_nonzero = self.n_nonzero + other.n_nonzero
        self.add(&other.slots[0], other.n_slots)
        self.n_nonzero = n_nonzero
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.has_minus_infinity |= other.has_minus_infinity
        self.has_infinity |= other.has_infinity

    cdef bint suffices(self, double finest_bin) noexcept nogil:
        """Whether each value gets its own bin. A sparse column's many rare values do not."""
        return self.n_values <= self.max_values and (
            self.n_values <= FEW_VALUES or self.n_nonzero >= (self.n_values - 1) * finest_bin
        )

    cdef Py_ssize_t complete(self, double* sample, Py_ssize_t size, bint replace) noexcept nogil:
        """Replace a sample by all the values, or else add the extremes to it."""
        cdef Py_ssize_t slot
        if replace:
            size = 0
            for slot in range(self.n_slots):
                sample[size] = self.slots[slot]
                size += self.slots[slot] == self.slots[slot]
            return size
        sample[size], sample[size + 1] = self.low, self.high
        sample[size + 2] = -INFINITY if self.has_minus_infinity else NAN
        sample[size + 3] = INFINITY if self.has_infinity else NAN
        return size + 4


cdef inline double edge_between(double low, double high) noexcept nogil:
    """A threshold that sends `low` left and `high` right, and new finite values to finite ones."""
    cdef double middle = low / 2 + high / 2
    if low == -INFINITY:
        middle = 0 if high == INFINITY else -DBL_MAX
    elif high == INFINITY:
        middle = DBL_MAX
    return threshold_near(middle, low, high)


cdef Py_ssize_t count_runs(
    const double* sample, Py_ssize_t size, Py_ssize_t n_zeros, double* values, int32_t* through
) noexcept nogil:
    """Find the distinct values of a sorted sample, NaN last, and the rows up to and with each."""
    cdef Py_ssize_t i = 0, last = -1, rows = 0
    cdef double value, previous = NAN
    while n_zeros or (i < size and sample[i] == sample[i]):
        if n_zeros and not (i < size and sample[i] < 0):
            value, rows, n_zeros = 0, rows + n_zeros, 0
        else:
            value, rows, i = sample[i] + 0.0, rows + 1, i + 1
        last += value != previous
        values[last] = previous = value
        through[last] = rows
    return last + 1


cdef Py_ssize_t place_edges(
    const int32_t* through, Py_ssize_t n_values, double step, Py_ssize_t max_edges,
    uint8_t* has_edge,
) noexcept nogil:
    """Put an edge about every `step` rows; return their number, or stop above `max_edges`.

    A value that has `step` rows or more starts a new bin, unless the bin before would be tiny.
    """
    cdef Py_ssize_t first = 0, last, half, left, n_edges = 0, done = 0, own, before
    cdef double due = step
    memset(has_edge, 0, n_values)
    while n_edges <= max_edges:
        last, left = first, min(n_values - first, <Py_ssize_t>step + 2)
        while left > 1:
            half = left // 2
            last += half if through[last + half - 1] < due else 0
            left -= half
        before = through[last - 1] - done if last > first else 0
        own = through[last] - done - before
        if before and own >= step and (4 * before >= step or own >= 4 * step):
            last -= 1
        if last == n_values - 1:
            break
        has_edge[last], first, done = True, last + 1, through[last]
        due = step + (due if 0 <= done - due < 1 else done)
        n_edges += 1
    return n_edges


cdef void place_at_quantiles(
    const int32_t* through, Py_ssize_t n_values, Py_ssize_t n_bins, uint8_t* has_edge
) noexcept nogil:
    """Search for the smallest bins that fit. A frequent value takes one, which leaves more."""
    cdef double step = through[n_values - 1] / <double>n_bins
    cdef double too_small = step / FINEST_SHARE, fitting = through[n_values - 1]
    cdef Py_ssize_t n_edges
    while fitting > 1.02 * too_small:
        n_edges = place_edges(through, n_values, step, n_bins - 1, has_edge)
        if n_edges == n_bins - 1:
            return
        if n_edges < n_bins:
            fitting = step
        else:
            too_small = step
        step = sqrt(too_small * fitting)
    place_edges(through, n_values, fitting, n_bins - 1, has_edge)


cdef Py_ssize_t widest_gap(
    const double* values, Py_ssize_t n_values, const uint8_t* has_edge
) noexcept nogil:
    """Find the widest gap that takes up most of its bin, or return -1."""
    cdef Py_ssize_t i, first = 0, candidate = -1, best = -1
    cdef double gap = 0, best_gap = 0
    for i in range(n_values):
        if i == n_values - 1 or has_edge[i]:
            if gap > best_gap and 2 * gap >= values[i] - values[first]:
                best, best_gap = candidate, gap
            first, gap = i + 1, 0
        elif values[i + 1] - values[i] > gap:
            candidate, gap = i, values[i + 1] - values[i]
    return best


@cython.final
cdef class EdgeFinder:
    """Turns each column's distinct values and sample into edges."""

    cdef Py_ssize_t max_bins, max_values, sample_capacity
    cdef double finest_bin
    cdef object edges
    cdef double[::1] values
    cdef int32_t[::1] through
    cdef uint8_t[::1] has_edge

    def __cinit__(self, Py_ssize_t max_bins, Py_ssize_t n_rows, Py_ssize_t max_sampled):
        self.max_bins, self.max_values = max_bins, min(max_bins, n_rows + 1)
        self.finest_bin = n_rows / <double>(FINEST_SHARE * max_bins)
        self.sample_capacity = max(max_sampled, self.max_values) + 5
        self.values = self.edges = np.empty(self.sample_capacity)
        self.through = np.empty(self.sample_capacity, dtype=np.int32)
        self.has_edge = np.empty(self.sample_capacity, dtype=np.uint8)

    cdef find(self, DistinctValues distinct, sample, Py_ssize_t size, Py_ssize_t n_zeros):
        """Return the edges. `sample` holds `size` values, and leaves out `n_zeros` zeros."""
        cdef double* sampled = <double*>address_of(sample)
        cdef double* values = &self.values[0]
        cdef uint8_t* has_edge = &self.has_edge[0]
        cdef Py_ssize_t i, n_values, n_edges = 0, n_gaps = min(8, self.max_bins // BINS_PER_GAP)
        cdef bint every_value = distinct.suffices(self.finest_bin)
        size = distinct.complete(sampled, size, every_value)
        sample[:size].sort()
        if every_value:
            n_values = count_runs(sampled, size, 0, values, &self.through[0])
        else:
            with nogil:
                n_values = count_runs(sampled, size, n_zeros, values, &self.through[0])
                place_at_quantiles(&self.through[0], n_values, self.max_bins - n_gaps, has_edge)
                for _ in range(n_gaps):
                    i = widest_gap(values, n_values, has_edge)
                    if i < 0:
                        break
                    has_edge[i] = True
        for i in range(n_values - 1):
            if every_value or has_edge[i]:
                values[n_edges] = edge_between(values[i], values[i + 1])
                n_edges += 1
        return self.edges[:n_edges].copy()


cdef int add_rows(
    Columns table, const int64_t[::1] columns, Py_ssize_t first, Py_ssize_t end, list distincts,
    ThreadPool pool,
) except -1:
    cdef double block[BLOCK]
    cdef Py_ssize_t j, start, count
    cdef const uint64_t[::1] addresses = np.array([id(one) for one in distincts], dtype=np.uint64)
    with nogil:
        for start from first <= start < end by BLOCK:
            pool.check_interrupt()
            count = min(<Py_ssize_t>BLOCK, end - start)
            for j in range(columns.shape[0]):
                table.read(columns[j], start, count, block)
                (<DistinctValues><void*>addresses[j]).add(block, count)
    return 0


cdef int copy_rows(
    Columns table, const int64_t[::1] columns, const uint8_t[::1] is_wanted, Py_ssize_t first,
    Py_ssize_t end, double[:, ::1] copies,
) except -1:
    cdef Py_ssize_t j, start, count
    with nogil:
        for start from first <= start < end by BLOCK:
            count = min(<Py_ssize_t>BLOCK, end - start)
            for j in range(columns.shape[0]):
                if is_wanted[j]:
                    table.read(columns[j], start, count, &copies[j, start])
    return 0


def find_edges(Columns table, Columns sample, features, Py_ssize_t max_bins, ThreadPool pool):
    """Return the ascending edges of each of a few `features`; bin `b` holds `x <= edges[b]`.

    The features are read together, so that a row-major table passes through the cache once. Each
    thread reads a run of the rows.
    """
    cdef EdgeFinder finder = EdgeFinder(max_bins, table.n_rows, sample.n_rows)
    cdef DistinctValues distinct
    columns, finders = np.asarray(features, dtype=np.int64), {0: finder}
    n_runs = min(pool.size, table.n_rows // max(MIN_RUN_ROWS, 8 * finder.max_values) + 1)
    by_run = [[DistinctValues(finder.max_values) for _ in columns] for _ in range(n_runs)]
    samples, found = np.empty((len(columns), finder.sample_capacity)), [None] * len(columns)
    needs_sample = np.empty(len(columns), np.uint8)

    def read_table(run, worker):
        first, end = run * table.n_rows // n_runs, (run + 1) * table.n_rows // n_runs
        add_rows(table, columns, first, end, by_run[run], pool.member(worker))

    def read_sample(run, worker):
        first, end = run * sample.n_rows // n_runs, (run + 1) * sample.n_rows // n_runs
        copy_rows(sample, columns, needs_sample, first, end, samples)

    def find(j, worker):
        if worker not in finders:
            finders[worker] = EdgeFinder(max_bins, table.n_rows, sample.n_rows)
        found[j] = (<EdgeFinder>finders[worker]).find(by_run[0][j], samples[j], sample.n_rows, 0)

    pool.each(read_table, n_runs)
    for j, distinct in enumerate(by_run[0]):
        for others in by_run[1:]:
            distinct.merge(others[j])
        needs_sample[j] = not distinct.suffices(finder.finest_bin)
    pool.each(read_sample, n_runs)
    pool.each(find, len(columns))
    return found


def find_stored_edges(
    Columns stored, const int32_t[::1] rows, const int64_t[::1] starts, const int64_t[::1] stops,
    const uint8_t[::1] is_sampled, Py_ssize_t max_bins, ThreadPool pool,
):
    """Return what `find_edges` would for sparse columns, each a run of `stored` in its `rows`."""
    cdef double block[BLOCK]
    cdef double zero = 0
    cdef Py_ssize_t i, j, start, count, size, n_rows = is_sampled.shape[0]
    cdef Py_ssize_t n_sampled = np.count_nonzero(is_sampled)
    cdef EdgeFinder finder = EdgeFinder(max_bins, n_rows, n_sampled)
    cdef DistinctValues distinct = DistinctValues(finder.max_values)
    sample, found = np.empty(finder.sample_capacity), []
    cdef double[::1] sampled = sample
    for j in range(starts.shape[0]):
        pool.check_interrupt()
        distinct.restart(min(finder.max_values, stops[j] - starts[j] + 1))
        distinct.add(&zero, stops[j] - starts[j] < n_rows)
        size = 0
        for start from starts[j] <= start < stops[j] by BLOCK:
            count = min(<Py_ssize_t>BLOCK, stops[j] - start)
            stored.read(0, start, count, block)
            distinct.add(block, count)
            for i in range(count):
                sampled[size] = block[i]
                size += is_sampled[rows[start + i]]
        found.append(finder.find(distinct, sample, size, n_sampled - size))
    return found


def find_distinct_values(
    Columns table, runs, Py_ssize_t n_rows, Py_ssize_t max_bins, ThreadPool pool
):
    """Summarise each `(column, start, stop)`, which zeros fill up to `n_rows` values.

    Each summary is an array of the number of values that are not 0, and then a few values that give
    the same `DistinctValues`.
    """
    cdef DistinctValues distinct = DistinctValues(min(max_bins, n_rows + 1))
    cdef Py_ssize_t column, start, stop, size, max_values = distinct.max_values
    cdef double zero = 0
    summary, found = np.empty(max_values + 7), []
    cdef double[::1] values = summary
    for column, start, stop in runs:
        pool.check_interrupt()
        with nogil:
            distinct.restart(min(max_values, stop - start + 1))
            distinct.add(&zero, stop - start < n_rows)
            distinct.add_run(table, column, start, stop)
            values[0] = distinct.n_nonzero
            size = distinct.complete(&values[1], 0, True)
            if distinct.low <= distinct.high:
                size = distinct.complete(&values[1], size, False)
        found.append(summary[:1 + size].copy())
    return found


def edges_from_distinct_values(
    columns, Py_ssize_t n_rows, Py_ssize_t n_sampled, Py_ssize_t max_bins
):
    """Return what `find_edges` would, given each column's summaries and samples from all pieces.

    The samples may leave out zeros.
    """
    cdef EdgeFinder finder = EdgeFinder(max_bins, n_rows, n_sampled)
    cdef DistinctValues distinct = DistinctValues(finder.max_values)
    sample, found = np.empty(finder.sample_capacity), []
    for summaries, samples in columns:
        distinct.restart(finder.max_values)
        for piece in summaries:
            distinct.add(<const double*>address_of(piece) + 1, len(piece) - 1)
        distinct.n_nonzero = sum([int(piece[0]) for piece in summaries])
        size = sum(map(len, samples))
        np.concatenate(samples, out=sample[:size])
        found.append(finder.find(distinct, sample, size, n_sampled - size))
    return found
