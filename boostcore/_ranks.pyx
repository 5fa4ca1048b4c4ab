"""A table coded so that comparing two codes of a feature compares their values exactly."""

cimport cython
from libc.math cimport INFINITY, fabs, frexp, ldexp
from libc.stdint cimport uint8_t, uint16_t, uint64_t, uintptr_t

from boostcore._lanes cimport LANES
from boostcore._memory cimport Arena, address_of
from boostcore._partition cimport code_t
from boostcore._simd cimport prefetch_to_l1
from boostcore._sorting cimport float_key, sort_positions
from boostcore._team cimport Team

import numpy as np

cdef enum:
    ROWS_AHEAD = 24
    # The rows of a smaller node are still in the cache from its parent's search.
    CACHED_ROWS = 512
    CACHE_LINE = 64


cdef inline void gather_rows(
    const code_t* codes, Py_ssize_t width, const Entry* entries, Py_ssize_t count,
    const int32_t* features, int n_lanes, bint consecutive, uint32_t* block,
) noexcept nogil:
    cdef Py_ssize_t i, lane, lowest = features[0], highest = features[0]
    cdef Py_ssize_t offsets[LANES]
    cdef uint32_t widened[LANES]
    cdef Py_ssize_t n_prefetched = count - ROWS_AHEAD if count > CACHED_ROWS else 0
    cdef const code_t* row
    for lane in range(n_lanes):
        offsets[lane] = features[lane]
        lowest, highest = min(lowest, offsets[lane]), max(highest, offsets[lane])
    for i in range(count):
        if i < n_prefetched:
            row = codes + <uint32_t>entries[i + ROWS_AHEAD] * width
            prefetch_to_l1(row + lowest)
            prefetch_to_l1(row + highest)
        row = codes + <uint32_t>entries[i] * width
        if consecutive:
            for lane in range(LANES):
                widened[lane] = row[lowest + lane]
            for lane in range(LANES):
                block[i * LANES + lane] = widened[lane]
        else:
            for lane in range(n_lanes):
                block[i * LANES + lane] = row[offsets[lane]]


cdef inline void gather_codes(
    const code_t* codes, Py_ssize_t width, const Entry* entries, Py_ssize_t count,
    const int32_t* features, int n_lanes, uint32_t* block,
) noexcept nogil:
    cdef int lane, strays = 0
    for lane in range(n_lanes):
        strays |= features[lane] - features[0] - lane
    if strays == 0:
        gather_rows(codes, width, entries, count, features, n_lanes, True, block)
    elif n_lanes == LANES:
        gather_rows(codes, width, entries, count, features, LANES, False, block)
    elif n_lanes == 4:
        gather_rows(codes, width, entries, count, features, 4, False, block)
    else:
        gather_rows(codes, width, entries, count, features, n_lanes % LANES, False, block)


cdef inline Py_ssize_t count_below(
    const uint32_t* rows, Py_ssize_t step, Py_ssize_t count, uint32_t row
) noexcept nogil:
    """How many of the ascending `rows`, which lie `step` words apart, are below `row`."""
    cdef Py_ssize_t half, first = 0
    while count > 1:
        half = count // 2
        first += half if rows[(first + half - 1) * step] < row else 0
        count -= half
    return first + (count == 1 and rows[first * step] < row)


cdef inline void store_codes(
    const uint32_t* codes, Py_ssize_t count, code_t* out, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i * stride] = codes[i]


cdef void space_out(const double* values, uint64_t* keys, Py_ssize_t count) noexcept nogil:
    """Replace sorted ranks by the keys of floats that keep the proportions between the values.

    Values that would round together are pushed apart. Infinities lie a little beyond the rest.
    """
    cdef Py_ssize_t i
    cdef double value, low = INFINITY, high = -INFINITY
    cdef int exponent
    cdef uint64_t rank = 0, code = 0
    for i in range(count):
        value = values[<uint32_t>keys[i]]
        if fabs(value) < INFINITY:
            low, high = min(low, value), max(high, value)
    if low > high:
        low = high = 0
    cdef double origin = min(max(0.0, low), high)
    frexp(max(high - origin, origin - low), &exponent)
    # So small a scale leaves 2³⁰ codes above the largest value to be pushed into.
    cdef double scale = ldexp(1, min(-exponent, 1000))
    for i in range(count):
        if i == 0 or keys[i] >> 32 != rank:
            rank = keys[i] >> 32
            value = min(max((values[<uint32_t>keys[i]] - origin) * scale, -2.0), 2.0)
            code = max(code + 1, <uint64_t>float_key(<float>value))
        keys[i] = (code - 1) << 32 | <uint32_t>keys[i]


@cython.final
cdef class Ranking:
    """The scratch space for coding columns, and the highest code of each."""

    cdef RankedTable table
    cdef Arena arena
    cdef uint64_t* scratch
    cdef Py_ssize_t room
    cdef uint32_t[::1] highest

    def __cinit__(self, RankedTable table, int n_workers):
        self.table, self.arena, self.room = table, Arena(), table.n_rows + 1
        self.scratch = <uint64_t*>self.arena.take(3 * self.room * n_workers, sizeof(uint64_t))
        self.highest = np.zeros(table.n_features, dtype=np.uint32)

    cdef const uint32_t* code(
        self, Py_ssize_t feature, double* values, Py_ssize_t count
    ) noexcept nogil:
        cdef uint64_t* keys = <uint64_t*>values + self.room
        cdef uint32_t* codes = <uint32_t*>(keys + self.room)
        cdef Py_ssize_t i, known = 0
        if self.table.n_levels[feature] >= 0:
            for i in range(count):
                codes[i] = <uint32_t>(values[i] + 1)
            self.highest[feature] = self.table.n_levels[feature]
            return codes
        for i in range(count):
            keys[known] = i
            known += values[i] == values[i]
        sort_positions(values, keys, known, <uint64_t*>codes)
        if self.table.spaced:
            space_out(values, keys, known)
        for i in range(count):
            codes[i] = 0
        for i in range(known):
            codes[<uint32_t>keys[i]] = (keys[i] >> 32) + 1
        self.highest[feature] = (keys[known - 1] >> 32) + 1 if known else 0
        return codes

    cdef int code_column(self, Py_ssize_t feature, int worker) except -1 nogil:
        cdef double* values = <double*>self.scratch + 3 * self.room * worker
        cdef Py_ssize_t first = feature, stride = self.table.row_length, count = self.table.n_rows
        cdef const uint32_t* codes
        if self.table.sparse:
            first, stride = self.table.starts[feature], 1
            count = self.table.starts[feature + 1] - first
            self.table.columns.read(0, first, count, values)
            values[count] = 0
            codes = self.code(feature, values, min(count + 1, self.table.n_rows))
            self.table.zero_codes[feature] = codes[count] if count < self.table.n_rows else 0
        else:
            self.table.columns.read(feature, 0, count, values)
            codes = self.code(feature, values, count)
        if self.table.code_size == 2:
            store_codes(codes, count, <uint16_t*>self.table.codes + first, stride)
        else:
            store_codes(codes, count, <uint32_t*>self.table.codes + first, stride)
        return 0


cdef int code_column(void* ranking, Py_ssize_t feature, int worker) except -1 nogil:
    return (<Ranking>ranking).code_column(feature, worker)


@cython.final
cdef class RankedTable:
    """Codes by row, or by column for a sparse table. Code 0 is a missing value.

    A level's code is its position plus 1. A number's code is its rank from 1 among the column's
    distinct values or, if `spaced`, the key of a float that is in proportion to the number.
    `columns` is the table, or else the one column of values that `starts` and `stored_rows` place.
    """

    def __init__(
        self, Columns columns, Py_ssize_t n_rows, n_levels, bint spaced, Team team,
        starts=None, stored_rows=None,
    ):
        self.columns, self.n_levels, self.spaced = columns, n_levels, spaced
        self.n_rows, self.n_features = n_rows, len(n_levels)
        self.sparse, self.starts, self.row_array = starts is not None, starts, stored_rows
        self.stored_rows = <const uint32_t*>address_of(stored_rows)
        self.zero_codes = np.zeros(self.n_features, dtype=np.uint32)
        is_wide = self.sparse or spaced or max(n_rows, n_levels.max()) >= 2**16
        codes = self._allocate(np.dtype(np.uint32 if is_wide else np.uint16))
        cdef Ranking ranking = Ranking(self, team.size)
        with nogil:
            team.run(code_column, <void*>ranking, self.n_features)
        narrowest = np.min_scalar_type(np.max(ranking.highest))
        if not self.sparse and narrowest != codes.dtype:
            self._allocate(narrowest)[:] = codes

    cdef object _allocate(self, dtype):
        """Make room for the codes. Rows that nearly fill whole cache lines are padded to them."""
        cdef Py_ssize_t n_rows = self.columns.n_rows, n_columns = self.columns.n_columns
        cdef Py_ssize_t per_line = CACHE_LINE // dtype.itemsize
        cdef Py_ssize_t padded = (n_columns + per_line - 1) // per_line * per_line
        self.code_size = dtype.itemsize
        self.row_length = padded if 3 * padded <= 4 * n_columns else n_columns
        # A gather of consecutive features reads all its lanes, even past the last row.
        self.code_array = np.zeros(n_rows * self.row_length + LANES + per_line, dtype)
        skipped = -<uintptr_t>address_of(self.code_array) % CACHE_LINE // self.code_size
        codes = self.code_array[skipped:skipped + n_rows * self.row_length]
        self.codes = <char*>address_of(self.code_array) + <Py_ssize_t>skipped * self.code_size
        return codes.reshape(n_rows, self.row_length)[:, :n_columns]

    cdef void gather(
        self, const Entry* entries, Py_ssize_t count, const int32_t* features, int n_lanes,
        uint32_t* block,
    ) noexcept nogil:
        """Write `LANES` codes per entry, of which the first `n_lanes` are those of `features`."""
        cdef int lane
        cdef Py_ssize_t width = self.row_length
        if self.sparse:
            for lane in range(n_lanes):
                self._gather_stored(entries, count, features[lane], block + lane)
        elif self.code_size == 1:
            gather_codes(<uint8_t*>self.codes, width, entries, count, features, n_lanes, block)
        elif self.code_size == 2:
            gather_codes(<uint16_t*>self.codes, width, entries, count, features, n_lanes, block)
        else:
            gather_codes(<uint32_t*>self.codes, width, entries, count, features, n_lanes, block)

    cdef void _gather_stored(
        self, const Entry* entries, Py_ssize_t count, int32_t feature, uint32_t* lane
    ) noexcept nogil:
        """Match the entries' rows and the stored rows, which both ascend, from the fewer."""
        cdef Py_ssize_t i, k, first = self.starts[feature]
        cdef Py_ssize_t n_stored = self.starts[feature + 1] - first
        cdef const uint32_t* rows = self.stored_rows + first
        cdef const uint32_t* codes = <const uint32_t*>self.codes + first
        cdef uint32_t zero = self.zero_codes[feature]
        for i in range(count):
            lane[i * LANES] = zero
        if n_stored < count:
            for k in range(n_stored):
                i = count_below(<const uint32_t*>entries, 2, count - 1, rows[k])
                if <uint32_t>entries[i] == rows[k]:
                    lane[i * LANES] = codes[k]
        else:
            for i in range(count):
                k = count_below(rows, 1, n_stored - 1, <uint32_t>entries[i])
                if <uint32_t>entries[i] == rows[k]:
                    lane[i * LANES] = codes[k]

    cdef void prefetch_value(self, uint32_t row, int32_t feature) noexcept nogil:
        if not self.sparse:
            prefetch_to_l1(
                self.columns.columns[feature].data + self.columns.columns[feature].stride
                * (row if self.columns.selected == NULL else self.columns.selected[row])
            )

    cdef double value(self, uint32_t row, int32_t feature) noexcept nogil:
        cdef double value = 0
        cdef Py_ssize_t place, end
        if not self.sparse:
            self.columns.read(feature, row, 1, &value)
            return value
        place, end = self.starts[feature], self.starts[feature + 1]
        place += count_below(self.stored_rows + place, 1, end - place, row)
        if place < end and self.stored_rows[place] == row:
            self.columns.read(0, place, 1, &value)
        return value
