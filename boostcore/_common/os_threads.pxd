# Threads and OpenMP on every system. Cython's `prange`, `parallel` and `openmp` must not be used,
# because the build for Windows has no OpenMP pragmas.

cdef extern from "_common/os_threads.h" nogil:
    ctypedef struct Thread:
        pass
    ctypedef void* (*ThreadBody)(void* argument) noexcept

    # Returns whether the thread has started. A `stack_size` of 0 is the system's default.
    bint start_thread(Thread* thread, ThreadBody body, void* argument, size_t stack_size)
    void join_thread(Thread thread)
    void yield_thread()
    void sleep_microseconds(int count)

    # Calls `body` on the calling thread and `n_threads - 1` others, and waits for them all.
    void run_openmp_region(int n_threads, ThreadBody body, void* argument)
    int omp_get_thread_num()
    int omp_get_max_threads()
    bint omp_in_parallel()
    double omp_get_wtime()
