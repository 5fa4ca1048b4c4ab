# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""A pool that runs every task on the calling thread, and keeps the time that many cores would take.

It hands out the tasks as the real pool does, by the time at which each simulated core comes free.
Linux only.
"""

from libc.math cimport log2
from libc.signal cimport SIGALRM, signal
from posix.time cimport (
    CLOCK_MONOTONIC, CLOCK_THREAD_CPUTIME_ID, ITIMER_REAL, clock_gettime, clockid_t, itimerval,
    setitimer, timespec, timeval,
)

from boostcore._common.thread_pool cimport Task, ThreadPool

from contextlib import contextmanager
from statistics import median


cdef extern from "Python.h":
    int PyGILState_Check() nogil


cdef enum:
    MAX_CORES = 256
    SAMPLE_MICROSECONDS = 500
    N_TIMED_JOBS = 2000

# The thread is taken to have kept its core through any shorter interval.
cdef double MIN_PAUSE = 200e-6
cdef double TIMED_TASK_SECONDS = 5e-6


cdef struct Account:
    double job_cost  # in a pool of two
    double last_wall, off_core
    double saved  # by running tasks side by side
    int depth  # of jobs within jobs
    double in_jobs  # simulated seconds
    # Tasks that call Python: the seconds that they would wait if they held the GIL throughout, and
    # how often a timer found them to hold it.
    double at_stake
    Py_ssize_t n_samples, n_holding
    itimerval timer


cdef Account account


cdef inline double read(clockid_t clock) noexcept nogil:
    cdef timespec now
    clock_gettime(clock, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec


cdef double cpu_time() noexcept nogil:
    """The thread's CPU time. Asking for it takes a system call, so the wall clock fills in."""
    cdef double wall = read(CLOCK_MONOTONIC)
    if wall - account.last_wall > MIN_PAUSE:
        account.off_core = wall - read(CLOCK_THREAD_CPUTIME_ID)
    account.last_wall = wall
    return wall - account.off_core


cdef inline double simulated_time() noexcept nogil:
    return cpu_time() - account.saved


cdef int schedule(
    Task task, void* context, Py_ssize_t n_tasks, int n_cores, int n_woken
) except -1 nogil:
    """Run a job, and set the simulated clock to when its last task would end."""
    cdef double busy[MAX_CORES]
    cdef Py_ssize_t firsts[MAX_CORES]
    cdef Py_ssize_t ends[MAX_CORES]
    cdef double before, longest = 0, start = simulated_time()
    cdef int core, other, queue
    for core in range(n_cores):
        busy[core], firsts[core] = 0, ends[core - 1] if core else 0
        ends[core] = ((core + 1) * n_tasks + n_cores - 1) // n_cores
    account.depth += 1
    for _ in range(n_tasks):
        core = 0
        for other in range(n_cores):
            if busy[other] < busy[core]:
                core = other
        queue = core
        while firsts[queue] == ends[queue]:
            queue = (queue + 1) % n_cores
        before = simulated_time()
        task(context, firsts[queue], core)
        busy[core] += simulated_time() - before
        firsts[queue] += 1
        longest = max(longest, busy[core])
    account.depth -= 1
    longest += account.job_cost * log2(n_woken)
    account.saved += simulated_time() - start - longest
    if account.depth == 0:
        account.in_jobs += longest
    return 0


cdef void sample_gil(int number) noexcept nogil:
    account.n_samples += 1
    account.n_holding += PyGILState_Check()


cdef int call_python(void* function, Py_ssize_t index, int core) except -1 nogil:
    with gil:
        (<object>function)(index, core)
    return 0


cdef int schedule_python(function, Py_ssize_t n_tasks, int n_cores, int n_woken) except -1:
    cdef itimerval stopped = itimerval(timeval(0, 0), timeval(0, 0))
    cdef double start = cpu_time()
    setitimer(ITIMER_REAL, &account.timer, NULL)
    try:
        with nogil:
            schedule(call_python, <void*>function, n_tasks, n_cores, n_woken)
    finally:
        # The next job takes up the timer where it stops, so that short jobs are sampled too.
        setitimer(ITIMER_REAL, &stopped, &account.timer)
        account.timer.it_interval = timeval(0, SAMPLE_MICROSECONDS)
        account.timer.it_value.tv_usec = max(account.timer.it_value.tv_usec, 1)
    account.at_stake += (cpu_time() - start) * (1 - 1.0 / n_cores)
    return 0


cdef class SimulatedPool(ThreadPool):
    cdef int run(self, Task task, void* context, Py_ssize_t n_tasks) except -1 nogil:
        cdef int n_cores = min(n_tasks, self.size)
        if n_cores <= 1:
            return ThreadPool.run(self, task, context, n_tasks)
        return schedule(task, context, n_tasks, n_cores, n_cores)

    def each(self, function, Py_ssize_t n_tasks):
        cdef int n_cores = min(n_tasks, self.size)
        if n_cores <= 1:
            ThreadPool.each(self, function, n_tasks)
        else:
            schedule_python(function, n_tasks, n_cores, n_cores)

    def divide(self, int count):
        return SimulatedSubPools(ThreadPool.divide(self, count).pools)


class SimulatedSubPools:
    """Unlike the real ones, they share no histograms: those would all be in use at once."""

    def __init__(self, real_pools):
        self.pools = [SimulatedPool(pool.size) for pool in real_pools]

    def each(self, function, n_tasks):
        def call(index, core):
            function(index, self.pools[core])

        schedule_python(call, n_tasks, len(self.pools), sum(pool.size for pool in self.pools))


@contextmanager
def simulation(double job_cost):
    """Start the clock anew. A job on n cores costs `job_cost` times log2(n), besides its tasks."""
    account.job_cost, account.in_jobs, account.at_stake = job_cost, 0, 0
    account.n_samples = account.n_holding = 0
    account.timer = itimerval(timeval(0, SAMPLE_MICROSECONDS), timeval(0, SAMPLE_MICROSECONDS))
    handler = signal(SIGALRM, sample_gil)
    try:
        yield
    finally:
        signal(SIGALRM, handler)


def clock():
    """Return two readings in simulated seconds: of all time, and of the serial time in it.

    Time in which a task holds the GIL counts as serial.
    """
    cdef double holding = account.at_stake * account.n_holding / max(account.n_samples, 1)
    cdef double now = simulated_time() + holding
    return now, now - account.in_jobs


cdef int spin(void* workers, Py_ssize_t index, int worker) except -1 nogil:
    cdef double end = read(CLOCK_MONOTONIC) + TIMED_TASK_SECONDS
    (<int*>workers)[index] = worker
    while read(CLOCK_MONOTONIC) < end:
        pass
    return 0


def measure_job_cost(ThreadPool pool):
    """Return the seconds that a real job of two tasks on two threads takes beyond one task."""
    cdef int workers[2]
    cdef double start, end = 0, deadline = read(CLOCK_MONOTONIC) + 10
    costs = []
    while len(costs) < N_TIMED_JOBS and end < deadline:
        with nogil:
            start = read(CLOCK_MONOTONIC)
            pool.run(spin, workers, 2)
            end = read(CLOCK_MONOTONIC)
        if workers[0] != workers[1]:
            costs.append(end - start - TIMED_TASK_SECONDS)
    if not costs:
        raise RuntimeError("Measuring the cost of a job needs two cores at once.")
    return median(costs)
