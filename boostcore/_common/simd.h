/* Primitives that Cython cannot spell. Each compiles for every instruction set. */
#ifndef BOOSTCORE_SIMD_H
#define BOOSTCORE_SIMD_H

#include <stdint.h>

#if defined(__x86_64__)
#define cpu_relax() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define cpu_relax() __asm__ volatile("yield")
#else
#define cpu_relax() ((void)0)
#endif

#define prefetch_to_l1(address) __builtin_prefetch(address)

/* Reinterpretations that the compiler can vectorise. */
#define BIT_CAST(name, From, To) \
    static inline To name(From value) { \
        To result; \
        __builtin_memcpy(&result, &value, sizeof result); \
        return result; \
    }
BIT_CAST(float_bits, float, int32_t)
BIT_CAST(bits_float, int32_t, float)
BIT_CAST(double_bits, double, int64_t)
BIT_CAST(bits_double, int64_t, double)

static inline uint64_t load_eight_bytes(const uint8_t *address) {
    uint64_t word;
    __builtin_memcpy(&word, address, sizeof word);
    return word;
}

/* The same value, in a register whose two low bytes x86 reads without shifting. */
static inline uint64_t in_byte_register(uint64_t word) {
#if defined(__x86_64__)
    __asm__("" : "+Q"(word));
#endif
    return word;
}

/* The same value, which the compiler cannot merge with the arithmetic around it. */
static inline uint64_t opaque(uint64_t word) {
    __asm__("" : "+r"(word));
    return word;
}

/* Vectors of a fixed number of lanes. None may cross a call that is not inlined. */
#pragma GCC diagnostic ignored "-Wpsabi"
typedef double Pair __attribute__((vector_size(16), aligned(8)));
typedef double Quad __attribute__((vector_size(32), aligned(8)));
typedef uint64_t QuadBits __attribute__((vector_size(32), aligned(8)));
typedef uint32_t Octet __attribute__((vector_size(32), aligned(4)));
typedef float Floats __attribute__((vector_size(32), aligned(4)));
#define floats_bits(x) ((Octet)(x))
#define bits_floats(x) ((Floats)(x))
#define spread(value) ((Quad){value, value, value, value})
#define pair_of(first, second) ((Pair){first, second})
#define octet_of(x) ((Octet){0} + (uint32_t)(x))
#define every_other(p) ((Quad){(p)[0], (p)[2], (p)[4], (p)[6]})
#define quad_bits(x) ((QuadBits)(x))
#define bits_quad(x) ((Quad)(x))

/* GCC would compare a vector that is wider than a register one lane at a time. */
#define BY_PARTS(name, Result, Vector, Lane, expression) \
    static inline __attribute__((always_inline)) Result name(Vector first, Vector second) { \
        typedef Lane Part __attribute__((vector_size(32 / PARTS_OF_WIDE))); \
        union { Vector all; Part parts[PARTS_OF_WIDE]; Result result; } x = {first}, y = {second}; \
        for (int i = 0; i < PARTS_OF_WIDE; i++) { \
            Part a = x.parts[i], b = y.parts[i]; \
            x.parts[i] = (Part)(expression); \
        } \
        return x.result; \
    }

/* All that depends on the instruction set. Builds for AVX2 also have BMI.

   `VECTOR_BYTES` is the size of a register. `bit_field` takes `length` bits from bit `start`,
   on which compilers would spend three instructions. */
#if defined(__AVX2__)
#include <immintrin.h>
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#else
#define VECTOR_BYTES 32
#endif
#define PARTS_OF_WIDE 1
#define bit_field(word, start, length) _bextr_u64(word, start, length)
#define widen_half(x, i) \
    ((QuadBits)_mm256_cvtepi32_epi64(_mm256_extracti128_si256((__m256i)(x), (i) / 4)))
#define quad_select(mask, yes, no) ((Quad)_mm256_blendv_pd(no, yes, (__m256d)(mask)))
#define quad_max(a, b) ((Quad)_mm256_max_pd(a, b))
#define octet_min(a, b) ((Octet)_mm256_min_epu32((__m256i)(a), (__m256i)(b)))
#define octet_max(a, b) ((Octet)_mm256_max_epu32((__m256i)(a), (__m256i)(b)))
#else
#define VECTOR_BYTES 16
#define PARTS_OF_WIDE 2
#define bit_field(word, start, length) ((word) >> (start) & ((1ull << (length)) - 1))
#define lane_at(x, i) ((int64_t)(int32_t)(x)[i])
#define widen_half(x, i) \
    ((QuadBits){lane_at(x, i), lane_at(x, i + 1), lane_at(x, i + 2), lane_at(x, i + 3)})
#define quad_select(mask, yes, no) \
    bits_quad(quad_bits(no) ^ ((quad_bits(yes) ^ quad_bits(no)) & (mask)))
#define quad_max(a, b) quad_select(quad_above(a, b), a, b)
BY_PARTS(octet_min, Octet, Octet, uint32_t, a ^ ((a ^ b) & (Part)(a > b)))
BY_PARTS(octet_max, Octet, Octet, uint32_t, b ^ ((a ^ b) & (Part)(a > b)))
#endif

BY_PARTS(quad_above, QuadBits, Quad, double, a > b)
BY_PARTS(octet_above, Octet, Octet, uint32_t, a > b)
BY_PARTS(small_octet_above, Octet, Octet, int32_t, a > b)
BY_PARTS(octet_equal, Octet, Octet, uint32_t, a == b)

/* One register. C's operators act on every lane, and spread a scalar. */
typedef uint64_t Bits __attribute__((vector_size(VECTOR_BYTES), aligned(8)));
typedef double Reals __attribute__((vector_size(VECTOR_BYTES), aligned(8)));
#define NO_BITS ((Bits){0})
#define in_lanes(value) ((double)(value) - (Reals){0})
/* Masks have all bits set in the lanes where the comparison holds. */
#define lanes_above(a, b) ((Bits)((a) > (b)))
#define lanes_at_most(a, b) ((Bits)((a) <= (b)))
#define select_lanes(mask, yes, no) ((Reals)((Bits)(no) ^ (((Bits)(yes) ^ (Bits)(no)) & (mask))))

/* Operations on `WORDS_AT_ONCE` 32-bit words in memory. `equal_words` has a bit for each equal
   pair. `reorder_words` sets `target[i]` to `words[order[i]]`, and the two may overlap. */
#if defined(__AVX2__)
#define WORDS_AT_ONCE 8
#define load_words(words) _mm256_loadu_si256((const __m256i *)(words))
#define equal_words(a, b) \
    _mm256_movemask_ps((__m256)_mm256_cmpeq_epi32(load_words(a), load_words(b)))
#define reorder_words(target, words, order) _mm256_storeu_si256((__m256i *)(target), \
    _mm256_permutevar8x32_epi32( \
        load_words(words), _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(order)))))
#else
#define WORDS_AT_ONCE 1
#define equal_words(a, b) (*(a) == *(b))
#define reorder_words(target, words, order) ((void)(order), *(target) = *(words))
#endif

/* Look-ups in registers. A word is 32 bits, and a table has `TABLE_WORDS` of them.

   `look_up_words` takes for each word of `index` the table's entry at `index % TABLE_WORDS`.
   `select_words` takes the word of `odd` where `index / TABLE_WORDS` is odd, else that of `even`.
   `join_first_words` and `join_last_words` make doubles of the first or the last two words in
   every four of `low` and `high`. */
#if defined(__AVX512F__)
#define TABLE_WORDS 32
#define look_up_words(table, index) ((Bits)_mm512_permutex2var_epi32( \
    _mm512_loadu_si512(table), (__m512i)(index), _mm512_loadu_si512((table) + 16)))
#define select_words(index, even, odd) ((Bits)_mm512_mask_blend_epi32( \
    _mm512_test_epi32_mask((__m512i)(index), _mm512_set1_epi32(32)), \
    (__m512i)(even), (__m512i)(odd)))
#define join_first_words(low, high) ((Reals)_mm512_unpacklo_epi32((__m512i)(low), (__m512i)(high)))
#define join_last_words(low, high) ((Reals)_mm512_unpackhi_epi32((__m512i)(low), (__m512i)(high)))
#elif defined(__AVX2__)
#define TABLE_WORDS 8
#define look_up_words(table, index) \
    ((Bits)_mm256_permutevar8x32_epi32(load_words(table), (__m256i)(index)))
#define select_words(index, even, odd) \
    ((Bits)_mm256_blendv_ps((__m256)(even), (__m256)(odd), (__m256)((index) << 28)))
#define join_first_words(low, high) ((Reals)_mm256_unpacklo_epi32((__m256i)(low), (__m256i)(high)))
#define join_last_words(low, high) ((Reals)_mm256_unpackhi_epi32((__m256i)(low), (__m256i)(high)))
#else
typedef uint32_t Words __attribute__((vector_size(16)));
#define TABLE_WORDS 1
#define look_up_words(table, index) ((Bits)((Words){0} + (table)[0]))
#define select_words(index, even, odd) \
    ((even) ^ (((even) ^ (odd)) & (Bits)-((Words)(index) & 1)))
#define join_words(a, b, i) ((Reals)(Words){(a)[i], (b)[i], (a)[i + 1], (b)[i + 1]})
#define join_first_words(low, high) join_words((Words)(low), (Words)(high), 0)
#define join_last_words(low, high) join_words((Words)(low), (Words)(high), 2)
#endif

#endif
