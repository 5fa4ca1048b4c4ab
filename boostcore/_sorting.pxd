from libc.stdint cimport int32_t, uint32_t, uint64_t

from boostcore._simd cimport bits_float, float_bits


cdef inline uint32_t float_key(float value) noexcept nogil:
    """An integer that orders as the floats do."""
    cdef int32_t bits = float_bits(value)
    return <uint32_t>bits ^ (<uint32_t>(bits >> 31) | <uint32_t>0x80000000U)


cdef inline float key_float(uint32_t key) noexcept nogil:
    return bits_float(<int32_t>(key ^ (<uint32_t>(~<int32_t>key >> 31) | <uint32_t>0x80000000U)))


cdef void sort_keys(uint64_t* keys, Py_ssize_t count, uint64_t* spare) noexcept nogil
cdef uint64_t sort_and_number(
    uint64_t* keys, Py_ssize_t count, uint64_t* spare, const double* values, uint64_t code,
    bint keeps_gaps,
) noexcept nogil
cdef void sort_positions(
    const double* values, uint64_t* keys, Py_ssize_t count, uint64_t* spare
) noexcept nogil
