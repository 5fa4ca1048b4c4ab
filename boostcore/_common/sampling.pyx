"""Random draws of rows, each a function of a key and the number of the row or draw alone."""

from libc.math cimport INFINITY, fabsf
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from boostcore._common cimport hashing
from boostcore._common.roles cimport OUT_OF_BAG
from boostcore._common.thread_pool cimport ThreadPool

import numpy as np

cdef enum:
    DRAWS_AT_ONCE = 256


def derive_key(uint64_t key, uint64_t position):
    """Return a new 64-bit key, independent of those for other positions."""
    return hashing.derive_key(key, position)


def draw_counts(uint64_t key, uint32_t n_rows, int64_t n_draws, const double[::1] weights=None):
    """Return how often each row comes up in `n_draws` draws with replacement.

    A row's chance is in proportion to its weight, if there are any.
    """
    cdef int64_t draw
    array = np.zeros(n_rows, dtype=np.uint32)
    cdef uint32_t[::1] counts = array
    if weights is not None:
        count_weighted_draws(key, n_draws, np.cumsum(weights), counts)
        return array
    with nogil:
        for draw in range(n_draws):
            counts[hashing.draw_below(hashing.derive_key(key, draw), n_rows)] += 1
    return array


cdef int count_weighted_draws(
    uint64_t key, int64_t n_draws, double[::1] cumulative, uint32_t[::1] counts
) except -1:
    """Search the cumulative weights, starting from a table of the first row in each interval."""
    cdef Py_ssize_t start, count, i, row, n_rows = cumulative.shape[0]
    cdef double total = cumulative[n_rows - 1]
    cdef double points[DRAWS_AT_ONCE]
    cdef uint32_t rows[DRAWS_AT_ONCE]
    cdef uint32_t first_row = 0
    if not 0 < total < INFINITY:
        raise ValueError("Rows cannot be drawn unless their weights have a positive, finite sum.")
    cdef uint32_t[::1] first_rows = np.zeros(n_rows + 2, dtype=np.uint32)
    with nogil:
        for row in range(n_rows - 1):
            first_rows[<Py_ssize_t>(cumulative[row] / total * n_rows) + 1] = row + 1
        for i in range(n_rows + 1):
            first_row = max(first_row, first_rows[i])
            first_rows[i] = first_row
        cumulative[n_rows - 1] = INFINITY  # Every search ends at the last row at the latest.
        # Each part is a loop of its own, so that the cache misses of many draws overlap.
        for start from 0 <= start < n_draws by DRAWS_AT_ONCE:
            count = min(n_draws - start, DRAWS_AT_ONCE)
            for i in range(count):
                points[i] = hashing.draw_fraction(hashing.derive_key(key, start + i)) * total
                rows[i] = <uint32_t>(points[i] / total * n_rows)
            for i in range(count):
                rows[i] = first_rows[rows[i]]
            # Most searches end within two steps, which are taken without a branch.
            for _ in range(2):
                for i in range(count):
                    rows[i] += cumulative[rows[i]] <= points[i]
            for i in range(count):
                while cumulative[rows[i]] <= points[i]:
                    rows[i] += 1
            for i in range(count):
                counts[rows[i]] += 1
    return 0


def draw_uniform(uint64_t key, Py_ssize_t n_draws):
    """Return numbers that are uniform on [0, 1)."""
    array = np.empty(n_draws)
    cdef double[::1] draws = array
    cdef Py_ssize_t i
    with nogil:
        for i in range(n_draws):
            draws[i] = hashing.draw_fraction(hashing.derive_key(key, i))
    return array


def hash_rows(uint64_t key, Py_ssize_t n_rows, uint32_t first_row=0):
    """Return 32 random bits for each row from `first_row` on. No two rows get the same."""
    hashes = np.empty(n_rows, dtype=np.uint32)
    cdef uint32_t[::1] view = hashes
    cdef uint32_t row, mixed = hashing.derive_key(key, 0)
    for row in range(<uint32_t>n_rows):
        view[row] = hashing.hash_row(mixed, first_row + row)
    return hashes


def mix_hashes(uint64_t key, const uint64_t[::1] row_hashes):
    """Return 32 random bits for each row, which are the same for rows with the same hash."""
    hashes = np.empty(row_hashes.shape[0], dtype=np.uint32)
    cdef uint32_t[::1] view = hashes
    cdef uint64_t mixed = hashing.derive_key(key, 0)
    cdef Py_ssize_t row
    for row in range(row_hashes.shape[0]):
        view[row] = hashing.derive_key(mixed, row_hashes[row]) >> 32
    return hashes


def draw_rows(uint8_t[::1] roles, uint32_t first_row, double share, uint64_t key):
    """Put each training row in the bag with chance `share`, and else out of it."""
    cdef uint32_t bound = <uint32_t>min(share * 4294967296.0, 4294967295.0)
    cdef uint32_t mixed = hashing.derive_key(key, 0)
    cdef uint8_t* flags = &roles[0]
    cdef Py_ssize_t row, n_rows = roles.shape[0]
    cdef uint8_t left_out
    with nogil:
        for row in range(n_rows):
            left_out = hashing.hash_row(mixed, first_row + <uint32_t>row) >= bound
            flags[row] = flags[row] if flags[row] > OUT_OF_BAG else left_out


cdef enum:
    BLOCK = 256
    ROWS_PER_TASK = 16 * BLOCK


cdef struct GradientDraw:
    float* gradients
    float* hessians
    const float* weights  # may be NULL
    float* drawn_weights
    uint8_t* roles
    Py_ssize_t n_outputs, n_rows
    float min_chance, slope
    uint32_t key, first_row


cdef inline float chance_of(float size, float min_chance, float slope) noexcept nogil:
    cdef float chance = min_chance + slope * size, one = 1
    return chance if chance < one else one


cdef inline uint8_t is_left_out(uint32_t key, uint32_t row, float chance) noexcept nogil:
    cdef float draw = <int>(hashing.hash_row(key, row) >> 8)
    return draw >= chance * <float>(1 << 24)


cdef void draw_block(GradientDraw job, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef float sizes[BLOCK]
    cdef float* factors = job.drawn_weights + first
    cdef uint8_t* roles = job.roles + first
    cdef float chance, one = 1
    cdef uint8_t left_out
    cdef Py_ssize_t i, k
    for i in range(count):
        sizes[i] = 0
    for k in range(job.n_outputs):
        for i in range(count):
            sizes[i] += fabsf(job.gradients[k * job.n_rows + first + i])
    for i in range(count):
        chance = chance_of(sizes[i], job.min_chance, job.slope)
        left_out = is_left_out(job.key, job.first_row + <uint32_t>(first + i), chance)
        factors[i] = one / chance
        roles[i] = roles[i] if roles[i] > OUT_OF_BAG else left_out
    for k in range(job.n_outputs):
        for i in range(count):
            job.gradients[k * job.n_rows + first + i] *= factors[i]
            job.hessians[k * job.n_rows + first + i] *= factors[i]
    if job.weights != NULL:
        for i in range(count):
            factors[i] *= job.weights[first + i]


cdef int draw_task(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef const GradientDraw* job = <GradientDraw*>context
    cdef Py_ssize_t start, first = index * ROWS_PER_TASK
    for start from first <= start < min(first + ROWS_PER_TASK, job.n_rows) by BLOCK:
        draw_block(job[0], start, min(<Py_ssize_t>BLOCK, job.n_rows - start))
    return 0


def draw_by_gradient(
    float[:, ::1] gradients, float[:, ::1] hessians, const float[::1] weights,
    float[::1] drawn_weights, uint8_t[::1] roles, uint32_t first_row, float min_chance,
    float slope, uint64_t key, ThreadPool pool,
):
    """Put each training row in the bag with a chance that grows with the size of its gradients.

    Its gradients, hessians and weight are divided by that chance, so sums stay unbiased. This is a
    simpler form of Ibragimov and Gusev (2019), "Minimal Variance Sampling in Stochastic Gradient
    Boosting".
    """
    cdef GradientDraw job = GradientDraw(
        &gradients[0, 0], &hessians[0, 0], NULL,
        &drawn_weights[0], &roles[0], gradients.shape[0], gradients.shape[1], min_chance, slope,
        hashing.derive_key(key, 0), first_row,
    )
    job.weights = NULL if weights is None else <float*>&weights[0]
    with nogil:
        pool.run(draw_task, &job, (job.n_rows - 1) // ROWS_PER_TASK + 1)
