# Sets of rows as vectors of bits.

from libc.stdint cimport uint8_t, uint64_t

from boostcore._simd cimport VECTOR_BYTES, Bits


cdef inline size_t bit_of_row(size_t row) noexcept nogil:
    """The order in which `transpose_eight` turns eight sets into one byte for each row in turn."""
    return row % VECTOR_BYTES * 8 + row // VECTOR_BYTES


cdef inline void add_row_at(Bits* rows, size_t byte, int bit) noexcept nogil:
    (<uint8_t*>rows)[byte] |= 1 << bit


cdef inline void add_row(Bits* rows, size_t row) noexcept nogil:
    add_row_at(rows, row % VECTOR_BYTES, row // VECTOR_BYTES)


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


cdef inline void transpose_eight(const Bits* source, Bits* target, int unit) noexcept nogil:
    """Transpose 8 × 8 squares of runs of `unit` bits, over eight vectors `unit` apart."""
    cdef Bits vectors[8]
    exchange_bits(source, unit, vectors, 1, 4, 4 * unit)
    exchange_bits(vectors, 1, vectors, 1, 2, 2 * unit)
    exchange_bits(vectors, 1, target, unit, 1, unit)
