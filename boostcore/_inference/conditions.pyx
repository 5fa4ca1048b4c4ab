"""For a block of rows, the bitset of those that each distinct split sends right.

A number costs one look-up, however many thresholds its feature has, because the sets follow from
the binary digits of its rank among them. A category costs one look-up per 64 splits.
"""

cimport cython
from libc.math cimport INFINITY, copysignf, fabsf, isfinite
from libc.stdint cimport int64_t
from libc.string cimport memset

from boostcore._common.bitset cimport (
    PARTS, SET_ROWS, add_row, bit_of_row, fill, is_empty, transpose_eight, unite,
)
from boostcore._common.simd cimport LANES, NO_BITS, VECTOR_BITS, Bits
from boostcore._inference.rows cimport STORED_AT_ONCE

import numpy as np

cdef enum:
    MISSING_GO_LEFT = 1
    MISSING_GO_RIGHT = 2
    # A table in row order is read in tiles that stay in the first cache.
    TILE_COLUMNS = 8
    TILE_ROWS = 64


cdef inline int32_t cell_of(const Numeric* feature, double value) noexcept nogil:
    """Map a value to a cell of the grid, and NaN to one beyond it. The mapping is monotone."""
    cdef float offset = <float>((value - feature.centre) * feature.inverse_spread)
    cdef float half = <int32_t>feature.half_cells, one = 1
    cdef float cell = half + copysignf(half - half / (fabsf(offset) + one), offset)
    return <int32_t>(cell if cell == cell else half + half + one)


cdef inline int32_t rank_step(
    const Numeric* feature, int32_t rank, double value, int32_t reach
) noexcept nogil:
    return reach & -<int32_t>(value > (feature.thresholds + reach - 1)[rank])


cdef inline int32_t rank_from(
    const Numeric* feature, int32_t cell, double value, int32_t reach
) noexcept nogil:
    cdef int32_t rank = feature.ranks[cell]
    while reach:
        rank += rank_step(feature, rank, value, reach)
        reach >>= 1
    return rank


cdef inline void find_ranks(
    Numeric feature, const double* values, Py_ssize_t count, int32_t reach, int32_t* ranks
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int32_t rank
    for i in range(count):
        ranks[i] = cell_of(&feature, values[i])
    for i in range(count):
        rank = feature.ranks[ranks[i]]
        ranks[i] = rank + rank_step(&feature, rank, values[i], reach)
    # The binary searches take their further steps in turn, so that their loads overlap.
    while reach > 1:
        reach >>= 1
        for i in range(count):
            ranks[i] += rank_step(&feature, ranks[i], values[i], reach)


cdef void evaluate_numeric(
    const Numeric* feature, const double* values, Py_ssize_t count, RowSet* slots
) noexcept nogil:
    cdef int32_t ranks[SET_ROWS]
    cdef Bits eight_digits[8 * PARTS]
    cdef RowSet digits[32]
    cdef Py_ssize_t i, part
    cdef int n_digits = 0
    if feature.reach == 1:
        find_ranks(feature[0], values, count, 1, ranks)
    else:
        find_ranks(feature[0], values, count, feature.reach, ranks)
    while (feature.n_thresholds + 1) >> n_digits:
        for i in range(count):
            (<uint8_t*>eight_digits)[i] = ranks[i] >> n_digits
        for part in range((count + VECTOR_BITS - 1) // VECTOR_BITS):
            transpose_eight(eight_digits + 8 * part, &digits[n_digits].parts[part], PARTS, 1)
        n_digits += 8
    fill_rank_sets(digits, n_digits, feature.n_thresholds + 1, slots + feature.first_slot)
    narrow(feature[0], slots)


cdef inline void divide(
    RowSet* middle, const RowSet* first, const RowSet* end, const RowSet* upper
) noexcept nogil:
    """Of the rows in `first` but not in `end`, add those in `upper` to those of `end`."""
    cdef Bits found[PARTS]
    cdef int part
    for part in range(PARTS):
        found[part] = end.parts[part] | first.parts[part] & upper.parts[part]
    for part in range(PARTS):
        middle.parts[part] = found[part]


cdef inline void fill_rank_sets(
    const RowSet* digits, int n_digits, Py_ssize_t last, RowSet* at_least
) noexcept nogil:
    """Find the rows of at least each rank up to `last`, halving the ranges digit by digit."""
    cdef RowSet no_rows, digit
    cdef Py_ssize_t middle, half
    cdef int k
    fill(&no_rows, NO_BITS)
    fill(at_least, ~NO_BITS)
    for k in range(n_digits - 1, -1, -1):
        middle = half = 1LL << k
        unite(&digit, &no_rows, digits + k)
        while middle + half <= last:
            divide(at_least + middle, at_least + middle - half, at_least + middle + half, &digit)
            middle += 2 * half
        if middle <= last:
            divide(at_least + middle, at_least + middle - half, &no_rows, &digit)


cdef inline void narrow(Numeric feature, RowSet* slots) noexcept nogil:
    """Take the missing values out of the slots of the splits that send them left."""
    cdef RowSet missing = slots[feature.first_slot + feature.n_thresholds + 1]
    cdef Narrowing one
    cdef Py_ssize_t k, part
    # Without missing values, only the slots that are copies of others need any work.
    for k in range(feature.n_copies if is_empty(&missing) else feature.n_narrowings):
        one = feature.narrowings[k]
        for part in range(PARTS):
            slots[one.target].parts[part] = slots[one.source].parts[part] ^ missing.parts[part]


cdef inline void accumulate(Numeric feature, RowSet* slots) noexcept nogil:
    """Fill the slots from the rows that store a value of each rank. The others hold zero."""
    cdef RowSet* ranks = slots + feature.first_slot
    cdef RowSet above, stored
    cdef Py_ssize_t k, part
    fill(&stored, NO_BITS)
    for k in range(feature.n_thresholds + 2):
        unite(&stored, &stored, ranks + k)
    for part in range(PARTS):
        ranks[feature.rank_of_zero].parts[part] |= ~stored.parts[part]
    fill(&above, NO_BITS)
    for k in range(feature.n_thresholds + 1, 0, -1):
        unite(&above, &above, ranks + k)
        unite(ranks + k, &above, &above)
    narrow(feature, slots)


cdef inline void note_category(
    const Categorical* feature, double category, uint32_t* entries, size_t row
) noexcept nogil:
    """Store a row's entry at the place that transposing 64 vectors moves to the row's bit."""
    cdef size_t bit = bit_of_row(row % VECTOR_BITS)
    category = category if 0 <= category < feature.n_categories else feature.n_categories
    entries += row - row % VECTOR_BITS
    entries[bit % 64 * LANES + bit // 64] = feature.entry_of_category[<Py_ssize_t>category]


cdef void look_up_listings(
    const Categorical* feature, const uint32_t* entries, RowSet* slots, Py_ssize_t part
) noexcept nogil:
    cdef Bits square[64]
    cdef const uint64_t* listed
    cdef Py_ssize_t word, i
    entries += part * VECTOR_BITS
    slots += feature.first_slot
    for word in range(feature.n_words):
        listed = feature.listed + word * feature.n_entries
        for i in range(VECTOR_BITS):
            (<uint64_t*>square)[i] = listed[entries[i]]
        for i in range(8):
            transpose_eight(square + i, square + i, 8, 8)
        for i in range(8):
            transpose_eight(square + 8 * i, &slots[64 * word + 8 * i].parts[part], PARTS, 1)


def number_listings(
    const int32_t[::1] categories, const int64_t[::1] places, const uint8_t[::1] missing_right
):
    """Give equal category lists equal numbers. Return those, and one split for each number."""
    cdef uint32_t[::1] numbers = np.empty(places.shape[0], np.uint32)
    cdef dict known = {}
    cdef list distinct = []
    cdef Py_ssize_t i, n_bytes
    for i in range(places.shape[0]):
        n_bytes = (1 + categories[places[i]]) * sizeof(int32_t)
        listing = (<const char*>&categories[places[i]])[:n_bytes]
        numbers[i] = known.setdefault((listing, missing_right[i]), len(distinct))
        if numbers[i] == len(distinct):
            distinct.append(i)
    return np.asarray(numbers), np.array(distinct, np.int64)


@cython.final
cdef class Conditions:
    """Features are added one by one, and each takes the slots from `n_slots` on."""

    def __cinit__(self, Py_ssize_t n_features, Py_ssize_t n_used):
        self.arena = Arena()
        self.numeric = <Numeric*>self.arena.take(n_used, sizeof(Numeric))
        self.categorical = <Categorical*>self.arena.take(n_used, sizeof(Categorical))
        self.place_of_feature = <int32_t*>self.arena.take(n_features, sizeof(int32_t))
        self.is_used = <uint8_t*>self.arena.take(n_features, 1)

    def add_numeric(
        self, Py_ssize_t column, const double[::1] thresholds,
        const Py_ssize_t[::1] ranks, const uint8_t[::1] missing_right,
    ):
        """Add a feature whose splits are at `thresholds[ranks]`, and return their slots."""
        cdef Py_ssize_t i, k, count = thresholds.shape[0], first = self.n_slots + 1
        cdef Numeric* feature = &self.numeric[self.n_numeric]
        cdef Narrowing* narrowings = <Narrowing*>self.arena.take(count, sizeof(Narrowing))
        cdef uint32_t[::1] slots = np.empty(ranks.shape[0], np.uint32)
        cdef uint32_t[::1] ways = np.zeros(count, np.uint32), narrowed = np.empty(count, np.uint32)
        feature.feature, feature.first_slot, feature.narrowings = column, self.n_slots, narrowings
        self._lay_grid(feature, thresholds)
        self.n_slots += count + 2
        self.place_of_feature[column], self.is_used[column] = self.n_numeric, True
        self.n_numeric += 1
        for i in range(ranks.shape[0]):
            ways[ranks[i]] |= MISSING_GO_RIGHT if missing_right[i] else MISSING_GO_LEFT
        for k in range(count):
            if ways[k] == MISSING_GO_LEFT | MISSING_GO_RIGHT:
                narrowed[k] = self.n_slots
                narrowings[feature.n_copies] = Narrowing(narrowed[k], first + k)
                self.n_slots += 1
                feature.n_copies += 1
        feature.n_narrowings = feature.n_copies
        for k in range(count):
            if ways[k] == MISSING_GO_LEFT:
                narrowed[k] = first + k
                narrowings[feature.n_narrowings] = Narrowing(narrowed[k], first + k)
                feature.n_narrowings += 1
        for i in range(ranks.shape[0]):
            slots[i] = first + ranks[i] if missing_right[i] else narrowed[ranks[i]]
        return np.asarray(slots)

    cdef int _lay_grid(self, Numeric* feature, const double[::1] thresholds) except -1:
        cdef Py_ssize_t k, cell, count = thresholds.shape[0]
        cdef double inverse_spread = 2 / (thresholds[count * 4 // 5] - thresholds[count // 5])
        feature.n_thresholds = count
        feature.centre = thresholds[count // 2] if isfinite(thresholds[count // 2]) else 0
        feature.inverse_spread = inverse_spread if 0 < inverse_spread < INFINITY else 1
        feature.half_cells = min(max(min(16 * count, 512), count), 1 << 20)
        cdef Py_ssize_t nan_cell = 2 * feature.half_cells + 1
        cdef uint32_t* ranks = <uint32_t*>self.arena.take(nan_cell + 1, sizeof(uint32_t))
        for k in range(count):
            ranks[cell_of(feature, thresholds[k]) + 1] += 1
        feature.reach = 1
        for cell in range(1, nan_cell + 1):
            while 2 * feature.reach <= ranks[cell]:
                feature.reach *= 2
            ranks[cell] += ranks[cell - 1]
        ranks[nan_cell] = count + 1
        # A search looks up to `reach` places ahead, from the rank of NaN too.
        cdef double* padded = <double*>self.arena.take(count + 1 + feature.reach, sizeof(double))
        for k in range(count + 1 + feature.reach):
            padded[k] = thresholds[k] if k < count else INFINITY
        feature.thresholds, feature.ranks = padded, ranks
        feature.rank_of_zero = rank_from(feature, cell_of(feature, 0), 0, feature.reach)
        return 0

    def add_categorical(
        self, Py_ssize_t column, Py_ssize_t n_categories, const int32_t[::1] categories,
        const int64_t[::1] listings, const uint8_t[::1] missing_right, Py_ssize_t max_bytes,
    ):
        """Add a feature and return the size of its table, which is left out if over the limit."""
        cdef uint32_t* entry_of_category = <uint32_t*>self.arena.take(
            n_categories + 1, sizeof(uint32_t)
        )
        cdef Py_ssize_t k, i, n_entries = 1, n_words = (listings.shape[0] + 63) // 64
        for k in range(listings.shape[0]):
            for i in range(listings[k] + 1, listings[k] + 1 + categories[listings[k]]):
                if not entry_of_category[categories[i]]:
                    entry_of_category[categories[i]] = n_entries
                    n_entries += 1
        if 8 * n_words * n_entries > max_bytes:
            return 8 * n_words * n_entries
        cdef uint64_t* listed = <uint64_t*>self.arena.take(n_words * n_entries, sizeof(uint64_t))
        for k in range(listings.shape[0]):
            listed[k // 64 * n_entries] |= <uint64_t>missing_right[k] << (k % 64)
        for k in range(n_words):
            for i in range(n_entries):
                listed[k * n_entries + i] = listed[k * n_entries]
        for k in range(listings.shape[0]):
            for i in range(listings[k] + 1, listings[k] + 1 + categories[listings[k]]):
                listed[k // 64 * n_entries + entry_of_category[categories[i]]] ^= 1ULL << (k % 64)
        self.categorical[self.n_categorical] = Categorical(
            column, self.n_slots, n_categories, n_words, n_entries, entry_of_category, listed
        )
        self.n_slots += 64 * n_words
        self.n_categorical += 1
        self.place_of_feature[column], self.is_used[column] = -self.n_categorical, True
        return 8 * n_words * n_entries

    cdef Py_ssize_t scratch_sets(self) noexcept nogil:
        """The room that `evaluate` needs, zero at first: the slots, then 32 bits a category."""
        return self.n_slots + 32 * self.n_categorical

    cdef void evaluate(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, RowSet* slots
    ) noexcept nogil:
        """Fill the slots for at most `SET_ROWS` rows. The bits of further rows are arbitrary."""
        cdef uint32_t* entries = <uint32_t*>(slots + self.n_slots)
        cdef Py_ssize_t j, part
        if rows.is_sparse:
            self._evaluate_sparse(rows, start, count, slots, entries)
        else:
            self._evaluate_dense(rows, start, count, slots, entries)
        for j in range(self.n_categorical):
            for part in range((count + VECTOR_BITS - 1) // VECTOR_BITS):
                look_up_listings(&self.categorical[j], entries + j * SET_ROWS, slots, part)

    cdef void _evaluate_dense(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, RowSet* slots, uint32_t* entries
    ) noexcept nogil:
        cdef double values[TILE_COLUMNS][SET_ROWS]
        cdef Py_ssize_t i, j, first, width, height = TILE_ROWS if rows.dense.row_major else count
        for first from 0 <= first < self.n_numeric by TILE_COLUMNS:
            width = min(self.n_numeric - first, TILE_COLUMNS)
            for i from 0 <= i < count by height:
                for j in range(width):
                    rows.dense.read(
                        self.numeric[first + j].feature, start + i, min(height, count - i),
                        values[j] + i,
                    )
            for j in range(width):
                evaluate_numeric(&self.numeric[first + j], values[j], count, slots)
        for j in range(self.n_categorical):
            rows.dense.read(self.categorical[j].feature, start, count, values[0])
            for i in range(count):
                note_category(&self.categorical[j], values[0][i], entries + j * SET_ROWS, i)

    cdef void _evaluate_sparse(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, RowSet* slots, uint32_t* entries
    ) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef Stored stored
        memset(slots, 0, self.n_slots * sizeof(RowSet))
        for j in range(self.n_categorical):
            for i in range(count):
                note_category(&self.categorical[j], 0, entries + j * SET_ROWS, i)
        rows.open_stored(&stored, start, count)
        while count:
            count = rows.next_stored(&stored, self.is_used)
            self._add_stored(&stored, count, slots, entries)
        for j in range(self.n_numeric):
            accumulate(self.numeric[j], slots)

    cdef void _add_stored(
        self, const Stored* stored, Py_ssize_t count, RowSet* slots, uint32_t* entries
    ) noexcept nogil:
        """Each part is a loop of its own, so that the work on many values overlaps."""
        cdef int32_t places[STORED_AT_ONCE]
        cdef int32_t numbers[STORED_AT_ONCE]
        cdef int32_t found[STORED_AT_ONCE]
        cdef const Numeric* feature
        cdef Py_ssize_t i, j, n_numbers = 0
        for i in range(count):
            places[i] = self.place_of_feature[stored.columns[i]]
        for i in range(count):
            numbers[n_numbers] = i
            n_numbers += places[i] >= 0
        for j in range(n_numbers):
            found[j] = cell_of(&self.numeric[places[numbers[j]]], stored.values[numbers[j]])
        for j in range(n_numbers):
            i = numbers[j]
            feature = &self.numeric[places[i]]
            found[j] = feature.first_slot + rank_from(
                feature, found[j], stored.values[i], feature.reach
            )
        for j in range(n_numbers):
            add_row(slots + found[j], stored.rows[numbers[j]])
        if self.n_categorical:
            for i in range(count):
                j = -1 - places[i]
                if j >= 0:
                    note_category(
                        &self.categorical[j], stored.values[i], entries + j * SET_ROWS,
                        stored.rows[i],
                    )
