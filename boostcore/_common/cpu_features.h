/* What an x86 processor reports about itself; other processors report no bits. The compiler's
   `__builtin_cpu_supports` is not used, because in the build for Windows it finds no feature. */
#ifndef BOOSTCORE_CPU_FEATURES_H
#define BOOSTCORE_CPU_FEATURES_H

#include <stdint.h>

typedef struct {
    uint32_t eax, ebx, ecx, edx;
} CpuidLeaf;

#if defined(__x86_64__)
#include <cpuid.h>

static inline CpuidLeaf read_cpuid(uint32_t number) {
    CpuidLeaf leaf = {0};
    __get_cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

static inline uint32_t read_xcr0(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#else
#define read_cpuid(number) ((CpuidLeaf){0})
#define read_xcr0() 0
#endif

#endif
