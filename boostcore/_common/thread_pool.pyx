"""A pool of threads that share out tasks.

The calling thread posts tasks, works on them too, and waits only for tasks that another thread has
begun. So a thread that the system has descheduled delays nobody. The helper threads run in one
long-lived OpenMP region, which a separate thread opens. If the caller opened it, it would spin at
the region's barriers for whole time slices whenever a helper was waiting for a core.
"""

cimport cython
from cpython.buffer cimport PyBUF_WRITE
from cpython.exc cimport PyErr_CheckSignals
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from libc.stdlib cimport free, malloc

from boostcore._common.os_threads cimport (
    Thread, join_thread, omp_get_thread_num, omp_get_wtime, run_openmp_region, sleep_microseconds,
    start_thread, yield_thread,
)
from boostcore._common.simd cimport cpu_relax

import atexit
import os
import re
from contextlib import suppress

from boostcore.affinity import bound_cores
from boostcore.communicator import ALONE


cdef extern from * nogil:
    enum: ACQUIRE "__ATOMIC_ACQUIRE", RELEASE "__ATOMIC_RELEASE", BOTH "__ATOMIC_ACQ_REL"
    int64_t atomic_load "__atomic_load_n"(int64_t* address, int order)
    void atomic_store "__atomic_store_n"(int64_t* address, int64_t value, int order)
    int64_t atomic_add "__atomic_fetch_add"(int64_t* address, int64_t value, int order)


# A task as C sees it: it returns -1 and leaves its exception pending.
ctypedef int (*UncheckedTask)(void* context, Py_ssize_t index, int worker) noexcept nogil

cdef enum:
    STOPPED = -1
    SPINS = 1000
    YIELDS = 4000
    SLEEP_MICROSECONDS = 100
    MAX_IDLE_POOLS = 8
    # So many more threads than needed must be able to start, to leave room for their set-up.
    SPARE_THREADS = 2

cdef double SIGNAL_CHECK_SECONDS = 0.05


class Cancelled(Exception):
    """Ends a task because another one has failed. Callers see that other failure."""


cdef inline void back_off(int64_t attempts) noexcept nogil:
    if attempts < SPINS:
        cpu_relax()
    elif attempts < SPINS + YIELDS:
        yield_thread()
    else:
        sleep_microseconds(SLEEP_MICROSECONDS)


cdef inline int64_t claim(Counter* queue) noexcept nogil:
    """Take a task, or return -1. A queue holds its end in the high half and its next in the low."""
    cdef int64_t state = atomic_load(&queue.value, ACQUIRE)
    if state & 0xFFFFFFFFLL < state >> 32:
        state = atomic_add(&queue.value, 1, BOTH)
    return state & 0xFFFFFFFFLL if state & 0xFFFFFFFFLL < state >> 32 else -1


cdef void share_out(Counter* queues, int64_t n_queues, int64_t n_tasks) noexcept nogil:
    """Give each queue a run of tasks. The first queue is never empty."""
    cdef int64_t queue, end, first = 0
    for queue in range(n_queues):
        end = ((queue + 1) * n_tasks + n_queues - 1) // n_queues
        atomic_store(&queues[queue].value, end << 32 | first, RELEASE)
        first = end


cdef int raise_pending() except -1:
    return -1


cdef int call_python(void* function, Py_ssize_t index, int worker) except -1 nogil:
    with gil:
        (<object>function)(index, worker)
    return 0


cdef int check_pool(void* pool, Py_ssize_t index, int worker) except -1 nogil:
    return (<ThreadPool>pool).check_interrupt()


cdef class ThreadPool:
    """`ThreadPool()` is the calling thread alone; `run_with_pool` makes larger ones.

    `communicator` links the processes that share the fit, each of which has a pool of its own.
    """

    def __cinit__(self, int size=1, communicator=ALONE):
        self.size, self.communicator = size, communicator
        self.is_distributed = communicator.size > 1
        self.watches_signals, self.spare_histograms = True, []
        if size > 1:
            self.arena = Arena()
            self.jobs_posted = <Counter*>self.arena.take(size + 2, sizeof(Counter))
            self.tasks_done = self.jobs_posted + 1
            self.queues = self.jobs_posted + 2

    def member(self, int worker):
        """Return a pool of one, for use inside the tasks that `worker` runs."""
        cdef ThreadPool member = make_part(self, 1)
        member.watches_signals = self.watches_signals and worker == 0
        return member

    def divide(self, int count):
        """Return `count` pools, at most one per thread, that share out this one's threads."""
        return SubPools(self, count)

    def each(self, function, Py_ssize_t n_tasks):
        """Call `function(index, worker)` for every index. It should mostly release the GIL."""
        with nogil:
            self.run(call_python, <void*>function, n_tasks)

    cdef int run(self, Task task, void* context, Py_ssize_t n_tasks) except -1 nogil:
        """Run all tasks, or raise the first failure once none is running.

        Worker w starts with the w-th share of the tasks, so that it finds the data of the job
        before in its cache.
        """
        cdef int64_t index, n_queues = min(n_tasks, self.size), attempts = 0
        if n_queues <= 1:
            for index in range(n_tasks):
                self.check_interrupt()
                task(context, index, 0)
            return 0
        self.task = task
        self.context = context
        atomic_store(&self.tasks_done.value, 0, RELEASE)
        atomic_store(&self.n_queues, n_queues, RELEASE)
        share_out(self.queues, n_queues, n_tasks)
        atomic_add(&self.jobs_posted.value, 1, RELEASE)
        self._work(0)
        while atomic_load(&self.tasks_done.value, ACQUIRE) < n_tasks:
            back_off(attempts)
            attempts += 1
            if attempts > SPINS and (<UncheckedTask>check_pool)(<void*>self, 0, 0) < 0:
                self._keep_error()
        if self.failed:
            with gil:
                error, self.error = self.error, None
                atomic_store(&self.failed, False, RELEASE)
                raise error
        return 0

    cdef int all_reduce(
        self, int64_t* words, Py_ssize_t count, Py_ssize_t n_maxima
    ) except -1 nogil:
        """Call `Communicator.all_reduce`. Across processes, this must not be called from a task."""
        if self.is_distributed:
            with gil:
                self.communicator.all_reduce(
                    PyMemoryView_FromMemory(<char*>words, count * sizeof(int64_t), PyBUF_WRITE),
                    n_maxima,
                )
        return 0

    cdef int check_interrupt(self) except -1 nogil:
        """Raise after Ctrl-C. Long tasks call this now and then, on their `member` pool."""
        cdef void* outer = <void*>self.whole
        while outer != <void*>None:
            if atomic_load(&(<ThreadPool>outer).failed, ACQUIRE):
                with gil:
                    raise Cancelled
            outer = <void*>(<ThreadPool>outer).whole
        if self.watches_signals and omp_get_wtime() > self.next_signal_check:
            self.next_signal_check = omp_get_wtime() + SIGNAL_CHECK_SECONDS
            with gil:
                PyErr_CheckSignals()
                self.communicator.check()
        return 0

    cdef void _work(self, int worker) noexcept nogil:
        cdef int64_t index, turn, done = 0, n_queues = atomic_load(&self.n_queues, ACQUIRE)
        if worker >= n_queues:
            # A job of few tasks is left to as few threads, so it costs what it would in their pool.
            return
        for turn in range(n_queues):
            while True:
                index = claim(&self.queues[(worker + turn) % n_queues])
                if index < 0:
                    break
                done += 1
                if atomic_load(&self.failed, ACQUIRE):
                    continue
                if (
                    (worker == 0 and (<UncheckedTask>check_pool)(<void*>self, 0, 0) < 0)
                    or (<UncheckedTask>self.task)(self.context, index, worker) < 0
                ):
                    self._keep_error()
        if done:
            atomic_add(&self.tasks_done.value, done, RELEASE)

    cdef void _keep_error(self) noexcept nogil:
        with gil:
            try:
                raise_pending()
            except BaseException as error:
                if self.error is None:
                    self.error = error
        atomic_store(&self.failed, True, RELEASE)


cdef ThreadPool make_part(ThreadPool whole, int size):
    cdef ThreadPool part = ThreadPool(size, whole.communicator)
    part.whole, part.spare_histograms = whole, whole.spare_histograms
    return part


cdef int join_subpool(void* subpools, Py_ssize_t seat, int worker) except -1 nogil:
    return (<SubPools>subpools).join(seat, worker)


@cython.final
cdef class SubPools:
    """Pools that work side by side, on threads that the whole pool lends them during `each`.

    The first thread to join a sub-pool posts its jobs, and the later ones help. So here too,
    nobody waits for a thread that has not begun.
    """

    cdef readonly list pools
    cdef ThreadPool whole
    cdef object function
    cdef Arena arena
    cdef int count
    # Each of these has an entry for every sub-pool.
    cdef void** addresses
    cdef Counter* queues
    cdef Counter* n_joined
    cdef Counter* has_ended

    def __cinit__(self, ThreadPool whole, int count):
        if not 1 <= count <= whole.size:
            raise ValueError(f"A pool of {whole.size} cannot be divided into {count}.")
        self.whole, self.count, self.arena = whole, count, Arena()
        self.pools = [
            make_part(whole, self.first_seat(index + 1) - self.first_seat(index))
            for index in range(count)
        ]
        self.addresses = <void**>self.arena.take(count, sizeof(void*))
        for index in range(count):
            self.addresses[index] = <void*>self.pools[index]
        self.queues = <Counter*>self.arena.take(3 * count, sizeof(Counter))
        self.n_joined, self.has_ended = self.queues + count, self.queues + 2 * count

    def each(self, function, Py_ssize_t n_tasks):
        """Call `function(index, pool)` for every index. A pool is in one call at a time."""
        for index in range(self.count):
            self.n_joined[index].value = self.has_ended[index].value = 0
        share_out(self.queues, self.count, n_tasks)
        self.function = function
        try:
            with nogil:
                self.whole.run(join_subpool, <void*>self, self.whole.size)
        finally:
            self.function = None

    cdef int first_seat(self, int index) noexcept nogil:
        """The whole pool has a seat for each thread, and each sub-pool has a run of them."""
        return (index * self.whole.size + self.count - 1) // self.count

    cdef int join(self, Py_ssize_t seat, int worker) except -1 nogil:
        cdef int index = seat * self.count // self.whole.size
        cdef int rank = atomic_add(&self.n_joined[index].value, 1, BOTH)
        if rank > 0:
            return self.help(index, rank, worker)
        with gil:
            try:
                self.lead(index, worker)
            finally:
                atomic_store(&self.has_ended[index].value, True, RELEASE)
        return 0

    cdef int lead(self, int index, int worker) except -1:
        cdef ThreadPool pool = self.pools[index]
        cdef int64_t task, turn
        pool.watches_signals = self.whole.watches_signals and worker == 0
        for turn in range(self.count):
            while (task := claim(&self.queues[(index + turn) % self.count])) >= 0:
                pool.check_interrupt()
                self.function(task, pool)
        return 0

    cdef int help(self, int index, int rank, int worker) except -1 nogil:
        cdef void* pool = self.addresses[index]
        cdef int64_t posted, served = 0, attempts = 0
        while not atomic_load(&self.has_ended[index].value, ACQUIRE):
            if worker == 0:
                self.whole.check_interrupt()
            posted = atomic_load(&(<ThreadPool>pool).jobs_posted.value, ACQUIRE)
            if posted != served:
                served, attempts = posted, 0
                (<ThreadPool>pool)._work(rank)
            else:
                back_off(attempts)
                attempts += 1
        return 0


@cython.final
cdef class HelperThreads:
    """The helper threads of a pool. Between calls they sleep on the lock `gate`."""

    cdef ThreadPool pool
    cdef Thread host
    cdef PyThread_type_lock gate
    cdef int wanted_size
    cdef size_t stack_size
    cdef int64_t has_started
    cdef frozenset cores

    def __cinit__(self, int size):
        self.pool, self.wanted_size = ThreadPool(size), size
        self.stack_size, self.cores = openmp_stack_size(), bound_cores()
        self.gate = PyThread_allocate_lock()

    cdef bint start(self) noexcept nogil:
        """Start as many of the threads as the system allows; return False if it allows none."""
        cdef int64_t attempts = 0
        if self.gate == NULL or not start_thread(&self.host, open_region, <void*>self, 0):
            return False
        # Until they all exist, the caller must not take the memory that was found for them.
        while not atomic_load(&self.has_started, ACQUIRE):
            back_off(attempts)
            attempts += 1
        return True

    def __dealloc__(self):
        if self.gate != NULL:
            PyThread_free_lock(self.gate)

    cdef void serve(self, int worker) noexcept nogil:
        cdef int64_t posted, served = 0, attempts = 0
        while True:
            posted = atomic_load(&self.pool.jobs_posted.value, ACQUIRE)
            if posted == STOPPED:
                return
            if posted != served:
                served, attempts = posted, 0
                self.pool._work(worker)
                continue
            back_off(attempts)
            attempts += 1
            if attempts > SPINS + YIELDS:
                if not PyThread_acquire_lock(self.gate, NOWAIT_LOCK):
                    PyThread_acquire_lock(self.gate, WAIT_LOCK)
                    attempts = 0
                PyThread_release_lock(self.gate)

    cdef void sleep(self) noexcept:
        PyThread_acquire_lock(self.gate, WAIT_LOCK)
        self.pool.communicator, self.pool.spare_histograms = ALONE, []
        if self.pool.size == self.wanted_size:
            idle_helpers.append(self)
        else:
            # Resources are short, so the threads are not kept.
            with nogil:
                self.stop()

    cdef void stop(self) noexcept nogil:
        atomic_store(&self.pool.jobs_posted.value, STOPPED, RELEASE)
        PyThread_release_lock(self.gate)
        join_thread(self.host)


cdef void run_helper(void* helpers, int worker) noexcept with gil:
    # A task's exception waits in the thread's Python state, which lasts as long as this call.
    cdef HelperThreads held = <HelperThreads>helpers
    if held.cores:
        # OpenMP would bind the first helper to the core of the thread that it helps.
        with suppress(OSError):
            os.sched_setaffinity(0, held.cores)
    with nogil:
        held.serve(worker)


cdef void* enter_region(void* helpers) noexcept nogil:
    atomic_store(&(<HelperThreads>helpers).has_started, True, RELEASE)
    run_helper(helpers, 1 + omp_get_thread_num())
    return NULL


cdef void* open_region(void* helpers) noexcept nogil:
    # The caller and this thread are two of the pool.
    cdef int n_more = (<HelperThreads>helpers).wanted_size - 2, n_possible
    if n_more:
        n_possible = count_startable(<HelperThreads>helpers, n_more + SPARE_THREADS)
        if n_possible < n_more + SPARE_THREADS:
            # Half of what is left is kept for the work itself.
            n_more = n_possible // 2
    (<HelperThreads>helpers).pool.size = 2 + n_more
    run_openmp_region(1 + n_more, enter_region, helpers)
    return NULL


cdef void* pass_gate(void* gate) noexcept nogil:
    PyThread_acquire_lock(gate, WAIT_LOCK)
    PyThread_release_lock(gate)
    return NULL


cdef size_t openmp_stack_size() except? 0:
    """The bytes of stack that the environment gives each OpenMP thread, or 0 for the default."""
    setting = os.environ.get("OMP_STACKSIZE") or os.environ.get("GOMP_STACKSIZE", "")
    match = re.fullmatch(r"\s*(\d{1,9})\s*([BKMG]?)\s*", setting.upper())
    return int(match[1]) << 10 * "BKMG".index(match[2] or "K") if match else 0


cdef int count_startable(HelperThreads helpers, int n_wanted) noexcept nogil:
    """Try how many of `n_wanted` threads can run at once.

    OpenMP ends the process if it cannot start a thread, so it is asked for no more than that.
    """
    cdef Thread* threads = <Thread*>malloc(n_wanted * sizeof(Thread))
    cdef PyThread_type_lock gate = helpers.gate
    cdef size_t stack_size = helpers.stack_size
    cdef int i, count = 0
    if threads != NULL:
        PyThread_acquire_lock(gate, WAIT_LOCK)
        while count < n_wanted and start_thread(&threads[count], pass_gate, gate, stack_size):
            count += 1
        PyThread_release_lock(gate)
        for i in range(count):
            join_thread(threads[i])
    free(threads)
    return count


# The longest idle comes first. The GIL guards the list.
cdef list idle_helpers = []


cdef HelperThreads wake_helpers(int size):
    """Return helpers for a pool of `size`, or fewer if the system allows no more, or None."""
    cdef Py_ssize_t index
    cdef HelperThreads helpers
    cdef bint has_started
    for index in reversed(range(len(idle_helpers))):
        if (<HelperThreads>idle_helpers[index]).pool.size == size:
            helpers = idle_helpers.pop(index)
            PyThread_release_lock(helpers.gate)
            return helpers
    stop_idle_threads(MAX_IDLE_POOLS - 1)
    helpers = HelperThreads(size)
    with nogil:
        has_started = helpers.start()
    return helpers if has_started else None


def stop_idle_threads(Py_ssize_t n_kept=0):
    cdef HelperThreads helpers
    while len(idle_helpers) > n_kept:
        helpers = idle_helpers.pop(0)
        with nogil:
            helpers.stop()


def run_with_pool(int n_threads, function, communicator=ALONE):
    """Return `function(pool)`, called on this thread while the others stand by for its tasks.

    The pool has fewer threads if the system refuses some. It must not be used afterwards.
    """
    cdef bint is_distributed = communicator.size > 1
    cdef HelperThreads helpers = wake_helpers(n_threads) if n_threads > 1 else None
    if helpers is None:
        return function(ThreadPool(1, communicator))
    helpers.pool.communicator, helpers.pool.is_distributed = communicator, is_distributed
    try:
        return function(helpers.pool)
    finally:
        helpers.sleep()


atexit.register(stop_idle_threads)
if hasattr(os, "register_at_fork"):
    # A child has none of its parent's threads.
    os.register_at_fork(before=stop_idle_threads, after_in_child=idle_helpers.clear)
