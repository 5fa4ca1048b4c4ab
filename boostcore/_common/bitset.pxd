# Sets of rows as vectors of bits.

from libc.stdint cimport uint8_t, uint64_t

from boostcore._common.simd cimport VECTOR_BITS, VECTOR_BYTES, Bits


cdef extern from *:
    enum: PARTS "(64 / VECTOR_BYTES)"

cdef enum:
    SET_ROWS = 512


# One cache line. Each part has `VECTOR_BITS` consecutive rows.
cdef struct RowSet:
    Bits parts[PARTS]


cdef inline void fill(RowSet* rows, Bits bits) noexcept nogil:
    cdef int part
    for part in range(PARTS):
        rows.parts[part] = bits


cdef inline void unite(RowSet* both, const RowSet* one, const RowSet* other) noexcept nogil:
    cdef int part
    for part in range(PARTS):
        both.parts[part] = one.parts[part] | other.parts[part]


cdef inline bint is_empty(const RowSet* rows) noexcept nogil:
    cdef uint64_t any_bits = 0
    cdef int word
    for word in range(SET_ROWS // 64):
        any_bits |= (<const uint64_t*>rows)[word]
    return any_bits == 0


cdef inline size_t bit_of_row(size_t row) noexcept nogil:
    """A row's bit. In this order, `transpose_eight` gives one byte per row, row after row."""
    return row // VECTOR_BITS * VECTOR_BITS + row % VECTOR_BYTES * 8 + row // VECTOR_BYTES % 8


cdef inline void add_row(RowSet* rows, size_t row) noexcept nogil:
    (<uint8_t*>rows)[bit_of_row(row) // 8] |= 1 << bit_of_row(row) % 8


cdef inline void exchange_bits(
    const Bits* source, int source_step, Bits* target, int target_step, int apart, int shift
) noexcept nogil:
    cdef uint64_t lower_runs = 0xFFFFFFFFFFFFFFFFULL // ((1ULL << shift) + 1)
    cdef Bits first, second, difference
    cdef int pair, i
    for pair in range(4):
        i = pair + (pair & -apart)
        first, second = source[i * source_step], source[(i + apart) * source_step]
        difference = ((first >> shift) ^ second) & lower_runs
        target[i * target_step] = first ^ (difference << shift)
        target[(i + apart) * target_step] = second ^ difference


cdef inline void transpose_eight(
    const Bits* source, Bits* target, int target_step, int unit
) noexcept nogil:
    """Transpose 8 × 8 squares of runs of `unit` bits, from eight vectors `unit` apart."""
    cdef Bits vectors[8]
    exchange_bits(source, unit, vectors, 1, 4, 4 * unit)
    exchange_bits(vectors, 1, vectors, 1, 2, 2 * unit)
    exchange_bits(vectors, 1, target, target_step, 1, unit)
