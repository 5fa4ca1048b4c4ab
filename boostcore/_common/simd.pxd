from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "_common/simd.h" nogil:
    void cpu_relax()
    void prefetch_to_l1(const void* address)
    int32_t float_bits(float value)
    float bits_float(int32_t bits)
    int64_t double_bits(double value)
    double bits_double(int64_t bits)
    uint64_t load_eight_bytes(const uint8_t* address)
    uint64_t in_byte_register(uint64_t word)
    int count_ones "__builtin_popcountll"(uint64_t word)
    int trailing_zeros "__builtin_ctzll"(uint64_t word)
    int equal_words(const int32_t* a, const int32_t* b)
    void reorder_words(int32_t* target, const int32_t* words, const uint8_t* order)
    uint64_t opaque(uint64_t word)
    uint64_t bit_field(uint64_t word, int start, int length)

    # Vectors are declared as their lanes' type, so that Cython passes their operators on to C.
    ctypedef uint64_t Bits
    ctypedef double Reals
    const Bits NO_BITS
    Reals in_lanes(double value)
    Bits lanes_above(Reals a, Reals b)
    Bits lanes_at_most(Reals a, Reals b)
    Reals select_lanes(Bits mask, Reals yes, Reals no)
    Bits look_up_words(const uint32_t* table, Bits index)
    Bits select_words(Bits index, Bits even, Bits odd)
    Reals join_first_words(Bits low, Bits high)
    Reals join_last_words(Bits low, Bits high)
    enum:
        TABLE_WORDS
        WORDS_AT_ONCE
        VECTOR_BYTES
        VECTOR_BITS "(8 * VECTOR_BYTES)"
        LANES "(VECTOR_BYTES / 8)"
