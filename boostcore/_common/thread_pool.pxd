from libc.stdint cimport int64_t

from boostcore._common.arena cimport Arena

# `worker` is below the pool's size, and no two tasks run at once with the same `worker`.
ctypedef int (*Task)(void* context, Py_ssize_t index, int worker) except -1 nogil


cdef struct Counter:
    int64_t value
    int64_t rest_of_cache_line[7]


cdef class ThreadPool:
    cdef readonly int size
    cdef readonly object communicator
    cdef bint is_distributed
    cdef ThreadPool whole
    # Histograms that no grower is using. A pool shares the list with its members.
    cdef list spare_histograms
    cdef bint watches_signals
    cdef double next_signal_check
    cdef object error
    cdef int64_t failed
    cdef Task task
    cdef void* context
    cdef Arena arena
    cdef Counter* jobs_posted
    cdef Counter* tasks_done
    cdef Counter* queues
    cdef int64_t n_queues  # in use by the current job

    cdef int run(self, Task task, void* context, Py_ssize_t n_tasks) except -1 nogil
    cdef int all_reduce(self, int64_t* words, Py_ssize_t count, Py_ssize_t n_maxima) except -1 nogil
    cdef int check_interrupt(self) except -1 nogil
    cdef void _work(self, int worker) noexcept nogil
    cdef void _keep_error(self) noexcept nogil
