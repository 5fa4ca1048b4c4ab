# Sets of rows as vectors of bits.

from libc.stdint cimport uint8_t, uint64_t

from boostcore._simd cimport VECTOR_BYTES, Bits


cdef inline size_t bit_of_row(size_t row) noexcept nogil:
    """The order in which `transpose_eight` turns eight sets into one byte for each row in turn."""
    return row % VECTOR_BYTES * 8 + row // VECTOR_BYTES


cdef inline void add_row(Bits* rows, size_t row) noexcept nogil:
    (<uint8_t*>rows)[row % VECTOR_BYTES] |= 1 << (row // VECTOR_BYTES)


cdef inline void exchange_bits(Bits* vectors, int apart, int shift) noexcept nogil:
    cdef uint64_t lower_runs = 0xFFFFFFFFFFFFFFFFULL // ((1ULL << shift) + 1)
    cdef Bits difference
    cdef int i
    for i in range(8):
        if not i & apart:
            difference = ((vectors[i] >> shift) ^ vectors[i + apart]) & lower_runs
            vectors[i + apart] = vectors[i + apart] ^ difference
            vectors[i] = vectors[i] ^ (difference << shift)


cdef inline void transpose_eight(const Bits* source, Bits* target, int unit) noexcept nogil:
    """Transpose 8 × 8 squares of runs of `unit` bits, over eight vectors `unit` apart."""
    cdef Bits vectors[8]
    cdef int i
    for i in range(8):
        vectors[i] = source[i * unit]
    exchange_bits(vectors, 4, 4 * unit)
    exchange_bits(vectors, 2, 2 * unit)
    exchange_bits(vectors, 1, unit)
    for i in range(8):
        target[i * unit] = vectors[i]
