"""What the processor can run, and on how many threads. This is built for the baseline only."""

from libc.stdint cimport uint32_t


cdef extern from "_common/cpu_features.h":
    ctypedef struct CpuidLeaf:
        uint32_t ebx, ecx
    CpuidLeaf read_cpuid(uint32_t number)
    uint32_t read_xcr0()


cdef extern from "_common/os_threads.h":
    int omp_get_max_threads()
    bint omp_in_parallel()


# Positions of bits in ECX of CPUID's leaf 1, and in EBX of its leaf 7.
POPCNT, OSXSAVE, AVX = 23, 27, 28
BMI, AVX2, BMI2, AVX512F, AVX512DQ, AVX512BW, AVX512VL = 3, 5, 8, 16, 17, 30, 31
# XCR0 has these bits if the system saves such registers when it switches threads.
YMM_STATE, ZMM_STATE = (1, 2), (5, 6, 7)


def _has_bits(word, positions):
    return all(word >> position & 1 for position in positions)


def supported_isas():
    # XCR0 cannot be read without OSXSAVE.
    if not _has_bits(read_cpuid(1).ecx, (POPCNT, OSXSAVE, AVX)):
        return ["baseline"]
    features, saved = read_cpuid(7).ebx, read_xcr0()
    if not (_has_bits(features, (BMI, AVX2, BMI2)) and _has_bits(saved, YMM_STATE)):
        return ["baseline"]
    has_avx512 = _has_bits(features, (AVX512F, AVX512DQ, AVX512BW, AVX512VL))
    if not (has_avx512 and _has_bits(saved, ZMM_STATE)):
        return ["avx2", "baseline"]
    return ["avx512", "avx2", "baseline"]


def openmp_thread_limit():
    """The threads that OMP_NUM_THREADS and threadpoolctl allow right now."""
    if omp_in_parallel():
        return 1
    return omp_get_max_threads()
