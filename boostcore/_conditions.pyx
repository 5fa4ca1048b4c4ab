"""For a block of rows, the set that meets each distinct condition of an ensemble: one bit a row.

A number costs one look-up, however many thresholds its feature has: it joins the set of its rank,
and the sets are then accumulated. A level costs one look-up for 64 listings.
"""

cimport cython
from libc.math cimport INFINITY, copysignf, fabsf, isfinite
from libc.stdint cimport int64_t
from libc.string cimport memset

from boostcore._bits cimport add_row, add_row_at, bit_of_row, transpose_eight
from boostcore._rows cimport Stored
from boostcore._simd cimport LANES, NO_BITS, VECTOR_BITS, VECTOR_BYTES

import numpy as np

cdef enum:
    NO_ROWS, ALL_ROWS, FIRST_FREE_SLOT

NO_ROWS_SLOT = NO_ROWS
ALL_ROWS_SLOT = ALL_ROWS


cdef inline int32_t cell_of(const Numeric* feature, double value) noexcept nogil:
    """Squash a value onto the grid; NaN has a cell beyond it. Each rounding keeps the order."""
    cdef float offset = <float>((value - feature.centre) * feature.inverse_spread)
    cdef float half = <int32_t>feature.half_cells, one = 1
    cdef float cell = half + copysignf(half - half / (fabsf(offset) + one), offset)
    return <int32_t>(cell if cell == cell else half + half + one)


cdef inline int32_t rank_from(
    const Numeric* feature, int32_t cell, double value, int32_t reach
) noexcept nogil:
    cdef int32_t rank = feature.ranks[cell]
    while reach:
        rank += reach & -<int32_t>(value > (feature.thresholds + reach - 1)[rank])
        reach >>= 1
    return rank


cdef inline size_t rank_of(const Numeric* feature, double value) noexcept nogil:
    return rank_from(feature, cell_of(feature, value), value, feature.reach)


cdef inline void mark_ranks(
    Numeric feature, const double* values, Py_ssize_t count, Bits* slots, int32_t reach
) noexcept nogil:
    cdef int32_t cells[VECTOR_BITS]
    cdef Py_ssize_t i, bit
    slots += feature.first_slot
    for i in range(count):
        cells[i] = cell_of(&feature, values[i])
    # Apart, because loads wait behind a store whose address is late.
    for i in range(count):
        cells[i] = rank_from(&feature, cells[i], values[i], reach)
    for bit in range(count // VECTOR_BYTES):
        for i in range(VECTOR_BYTES):
            add_row_at(slots + <uint32_t>cells[bit * VECTOR_BYTES + i], i, bit)
    for i in range(count - count % VECTOR_BYTES, count):
        add_row(slots + cells[i], i)


cdef inline void accumulate(const Numeric* feature, Bits* slots) noexcept nogil:
    cdef Bits above = NO_BITS
    cdef Py_ssize_t k
    slots += feature.first_slot
    for k in range(feature.n_thresholds, 0, -1):
        above = above | slots[k]
        slots[k] = above


cdef inline void note_level(
    const Categorical* feature, double level, uint32_t* entries, size_t row
) noexcept nogil:
    """Keep a row's entry where transposing 64 vectors brings it to the row's bit."""
    cdef size_t bit = bit_of_row(row)
    level = level if 0 <= level < feature.n_levels else feature.n_levels
    entries[bit % 64 * LANES + bit // 64] = feature.entry_of_level[<Py_ssize_t>level]


cdef void look_up_listings(
    const Categorical* feature, const uint32_t* entries, Bits* slots
) noexcept nogil:
    cdef Bits square[64]
    cdef const uint64_t* listed
    cdef Py_ssize_t word, i
    for word in range(feature.n_words):
        listed = feature.listed + word * feature.n_entries
        for i in range(VECTOR_BITS):
            (<uint64_t*>square)[i] = listed[entries[i]]
        for i in range(8):
            transpose_eight(square + i, square + i, 8)
        for i in range(8):
            transpose_eight(square + 8 * i, slots + feature.first_slot + 64 * word + 8 * i, 1)


def number_listings(const int32_t[::1] levels, const int64_t[::1] places):
    """Number the listings at `places`, equal ones alike. Return also where each number's is."""
    cdef uint32_t[::1] numbers = np.empty(places.shape[0], np.uint32)
    cdef dict known = {}
    cdef list distinct = []
    cdef Py_ssize_t i
    for i in range(places.shape[0]):
        listing = (<const char*>&levels[places[i]])[:(1 + levels[places[i]]) * sizeof(int32_t)]
        numbers[i] = known.setdefault(listing, len(distinct))
        if numbers[i] == len(distinct):
            distinct.append(places[i])
    return np.asarray(numbers), np.array(distinct, np.int64)


@cython.final
cdef class Conditions:
    """Features are added one by one, and each takes the slots from `n_slots` on."""

    def __cinit__(self, Py_ssize_t n_features, Py_ssize_t n_used):
        self.arena = Arena()
        self.n_slots = FIRST_FREE_SLOT
        self.numeric = <Numeric*>self.arena.take(n_used, sizeof(Numeric))
        self.categorical = <Categorical*>self.arena.take(n_used, sizeof(Categorical))
        self.place_of_feature = <int32_t*>self.arena.take(n_features, sizeof(int32_t))

    def add_numeric(self, Py_ssize_t column, const double[::1] thresholds):
        """Add a feature with these ascending thresholds."""
        cdef Py_ssize_t k, cell, count = thresholds.shape[0]
        cdef Numeric* feature = &self.numeric[self.n_numeric]
        cdef double inverse_spread = 2 / (thresholds[count * 4 // 5] - thresholds[count // 5])
        feature.feature, feature.first_slot, feature.n_thresholds = column, self.n_slots, count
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
        feature.rank_of_zero = rank_of(feature, 0)
        self.n_slots += count + 2
        self.n_numeric += 1
        self.place_of_feature[column] = self.n_numeric

    def add_categorical(
        self, Py_ssize_t column, Py_ssize_t n_levels,
        const int32_t[::1] levels, const int64_t[::1] listings, Py_ssize_t most_bytes,
    ):
        """Add a feature and return the size of its table, which is left out if over the limit."""
        cdef uint32_t* entry_of_level = <uint32_t*>self.arena.take(n_levels + 1, sizeof(uint32_t))
        cdef Py_ssize_t k, i, n_entries = 1, n_words = (listings.shape[0] + 63) // 64
        for k in range(listings.shape[0]):
            for i in range(listings[k] + 1, listings[k] + 1 + levels[listings[k]]):
                if not entry_of_level[levels[i]]:
                    entry_of_level[levels[i]] = n_entries
                    n_entries += 1
        if 8 * n_words * n_entries > most_bytes:
            return 8 * n_words * n_entries
        cdef uint64_t* listed = <uint64_t*>self.arena.take(n_words * n_entries, sizeof(uint64_t))
        for k in range(listings.shape[0]):
            for i in range(listings[k] + 1, listings[k] + 1 + levels[listings[k]]):
                listed[k // 64 * n_entries + entry_of_level[levels[i]]] |= 1ULL << (k % 64)
        self.categorical[self.n_categorical] = Categorical(
            column, self.n_slots, n_levels, n_words, n_entries, entry_of_level, listed
        )
        self.n_slots += 64 * n_words
        self.n_categorical += 1
        self.place_of_feature[column] = -self.n_categorical
        return 8 * n_words * n_entries

    cdef Py_ssize_t scratch_vectors(self) noexcept nogil:
        """The room that `evaluate` needs, zero at first: the slots, then 32 bits a level."""
        return self.n_slots + 32 * self.n_categorical

    cdef void evaluate(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, Bits* slots
    ) noexcept nogil:
        """Fill the slots for at most `VECTOR_BITS` rows. The bits of further rows are arbitrary."""
        cdef uint32_t* entries = <uint32_t*>(slots + self.n_slots)
        cdef Py_ssize_t j
        slots[ALL_ROWS] = ~NO_BITS
        if rows.is_sparse:
            self._mark_sparse(rows, start, count, slots, entries)
        else:
            self._mark_dense(rows, start, count, slots, entries)
        for j in range(self.n_categorical):
            look_up_listings(&self.categorical[j], entries + j * VECTOR_BITS, slots)

    cdef void _mark_dense(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, Bits* slots, uint32_t* entries
    ) noexcept nogil:
        cdef double values[VECTOR_BITS]
        cdef const Numeric* feature
        cdef Py_ssize_t i, j
        for j in range(self.n_numeric):
            feature = &self.numeric[j]
            rows.dense.read(feature.feature, start, count, values)
            memset(slots + feature.first_slot, 0, (feature.n_thresholds + 2) * sizeof(Bits))
            if feature.reach == 1:
                mark_ranks(feature[0], values, count, slots, 1)
            elif feature.reach == 2:
                mark_ranks(feature[0], values, count, slots, 2)
            else:
                mark_ranks(feature[0], values, count, slots, feature.reach)
            accumulate(feature, slots)
        for j in range(self.n_categorical):
            rows.dense.read(self.categorical[j].feature, start, count, values)
            for i in range(count):
                note_level(&self.categorical[j], values[i], entries + j * VECTOR_BITS, i)

    cdef void _mark_sparse(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, Bits* slots, uint32_t* entries
    ) noexcept nogil:
        cdef const Numeric* feature
        cdef Py_ssize_t i, j, k
        cdef Stored stored
        cdef Bits marked
        memset(slots + FIRST_FREE_SLOT, 0, (self.n_slots - FIRST_FREE_SLOT) * sizeof(Bits))
        for j in range(self.n_categorical):
            for i in range(count):
                note_level(&self.categorical[j], 0, entries + j * VECTOR_BITS, i)
        rows.open_stored(&stored, start, count)
        while count:
            count = rows.next_stored(&stored)
            for i in range(count):
                j = self.place_of_feature[<Py_ssize_t>stored.columns[i]]
                if j > 0:
                    feature = &self.numeric[j - 1]
                    k = feature.first_slot + rank_of(feature, stored.values[i])
                    add_row(slots + k, stored.rows[i])
                elif j < 0:
                    j = -1 - j
                    note_level(
                        &self.categorical[j], stored.values[i],
                        entries + j * VECTOR_BITS, stored.rows[i],
                    )
        for j in range(self.n_numeric):
            feature, marked = &self.numeric[j], NO_BITS
            for k in range(feature.n_thresholds + 2):
                marked = marked | slots[feature.first_slot + k]
            k = feature.first_slot + feature.rank_of_zero
            slots[k] = slots[k] | ~marked
            accumulate(feature, slots)
