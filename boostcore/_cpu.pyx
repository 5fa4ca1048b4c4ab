"""What the processor can run, and on how many threads. This is built for the baseline only."""

from boostcore._common.os_threads cimport omp_get_max_threads, omp_in_parallel


cdef extern from "_common/simd.h":
    # The compiler wants string literals here, which Cython would turn into variables.
    bint HAS_AVX2 '(cpu_has("avx2") && cpu_has("bmi") && cpu_has("bmi2") && cpu_has("popcnt"))'
    bint HAS_AVX512F 'cpu_has("avx512f")'
    bint HAS_AVX512_REST '(cpu_has("avx512bw") && cpu_has("avx512dq") && cpu_has("avx512vl"))'


def supported_isas():
    has_avx512 = HAS_AVX2 and HAS_AVX512F and HAS_AVX512_REST
    supported = {"avx512": has_avx512, "avx2": HAS_AVX2, "baseline": True}
    return [name for name, present in supported.items() if present]


def openmp_thread_limit():
    """The threads that OMP_NUM_THREADS and threadpoolctl allow right now."""
    if omp_in_parallel():
        return 1
    return omp_get_max_threads()
