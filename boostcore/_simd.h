/* Primitives that Cython cannot spell. Each compiles for every instruction set. */
#ifndef BOOSTCORE_SIMD_H
#define BOOSTCORE_SIMD_H

#include <stdint.h>

#if defined(__x86_64__)
#define cpu_has(feature) __builtin_cpu_supports(feature)
#define cpu_relax() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define cpu_has(feature) 0
#define cpu_relax() __asm__ volatile("yield")
#else
#define cpu_has(feature) 0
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

/* One register of the instruction set. C's operators act on every lane, and spread a scalar. */
#ifndef VECTOR_BYTES
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#endif
typedef uint64_t Bits __attribute__((vector_size(VECTOR_BYTES), aligned(8)));
typedef double Reals __attribute__((vector_size(VECTOR_BYTES), aligned(8)));
/* Four lanes on every instruction set, for sums across lanes that must come out alike on all. */
typedef double Quad __attribute__((vector_size(32), aligned(8)));
#define spread(value) ((Quad){value, value, value, value})
#define sum_lanes(quad) (((quad)[0] + (quad)[2]) + ((quad)[1] + (quad)[3]))
#define NO_BITS ((Bits){0})

#endif
