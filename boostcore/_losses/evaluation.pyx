"""One pass over all rows: weighted gradients and hessians, and the total loss by role."""

from libc.math cimport frexp, ldexp
from libc.stdint cimport int64_t, uint8_t

from boostcore._common.fixed_point cimport Total, add_block, share_of_largest
from boostcore._common.roles cimport HELD_OUT, IN_BAG, OUT_OF_BAG
from boostcore._common.thread_pool cimport ThreadPool
from boostcore._losses.gradients cimport BLOCK, LossBlock, LossKernel

import numpy as np

cdef enum:
    N_TOTALS = 5
    # Each output of a block of rows counts as one.
    BLOCKS_PER_TASK = 8
    # No row's loss counts for more than 2**LOSS_BITS, in the kernel's own units.
    LOSS_BITS = 20


cdef struct EvaluationJob:
    void* kernel
    LossBlock rows
    Py_ssize_t rows_per_task
    const float* weights
    const uint8_t* next_roles
    double largest_loss
    Total* totals  # N_TOTALS + 1 per worker, to keep the workers' cache lines apart


cdef inline void apply_weights(LossBlock block, const float* weights) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(block.n_outputs):
        for i in range(block.count):
            block.gradients[k * block.stride + i] *= weights[i]
            block.hessians[k * block.stride + i] *= weights[i]
    for i in range(block.count):
        block.losses[i] *= weights[i]


cdef inline void add_bags(
    const EvaluationJob* job, LossBlock block, Py_ssize_t start, Total* totals
) noexcept nogil:
    """Add the losses out of this bag and out of the next, and then the latter rows' weights."""
    cdef const uint8_t* roles = job.next_roles + start
    cdef double largest = job.largest_loss
    cdef Py_ssize_t i
    add_block(block.losses, block.roles, OUT_OF_BAG, OUT_OF_BAG, block.count, largest, totals)
    add_block(block.losses, roles, OUT_OF_BAG, OUT_OF_BAG, block.count, largest, totals + 1)
    for i in range(block.count):
        block.losses[i] = 1 if job.weights == NULL else job.weights[start + i]
    add_block(block.losses, roles, OUT_OF_BAG, OUT_OF_BAG, block.count, largest, totals + 2)


cdef int evaluate_rows(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef const EvaluationJob* job = <EvaluationJob*>context
    cdef double losses[BLOCK]
    cdef Py_ssize_t start, first = index * job.rows_per_task
    cdef Total* totals = job.totals + worker * (N_TOTALS + 1)
    cdef LossBlock block, rows = job.rows
    cdef double largest = job.largest_loss
    for start from first <= start < min(first + job.rows_per_task, rows.count) by BLOCK:
        block = LossBlock(
            min(<Py_ssize_t>BLOCK, rows.count - start), rows.n_outputs, rows.stride,
            rows.targets + start, rows.scores + start,
            rows.gradients + start, rows.hessians + start, &losses[0], NULL,
        )
        if rows.roles != NULL:
            block.roles = rows.roles + start
        (<LossKernel>job.kernel).evaluate(block)
        if job.weights != NULL:
            apply_weights(block, job.weights + start)
        if block.roles == NULL:
            add_block(losses, NULL, 0, 0, block.count, largest, totals)
            continue
        add_block(losses, block.roles, IN_BAG, OUT_OF_BAG, block.count, largest, totals)
        add_block(losses, block.roles, HELD_OUT, HELD_OUT, block.count, largest, totals + 1)
        if job.next_roles != NULL:
            add_bags(job, block, start, totals + 2)
    return 0


def evaluate(
    LossKernel kernel, const double[:, ::1] targets, const double[:, ::1] scores,
    const float[::1] weights, double largest_weight,
    const uint8_t[::1] roles, const uint8_t[::1] next_roles,
    float[:, ::1] gradients, float[:, ::1] hessians, ThreadPool pool,
):
    """Fill `gradients` and `hessians`, and return as many fields of `Totals` as apply.

    The 2-D arrays have one column per row of the table. Without `roles`, every row is in the bag.
    """
    cdef int64_t[:, :, ::1] totals = np.zeros((pool.size, N_TOTALS + 1, 4), dtype=np.int64)
    cdef Py_ssize_t worker, which, quarter, n_rows = scores.shape[1]
    cdef int exponent
    frexp(largest_weight, &exponent)
    cdef EvaluationJob job
    job.kernel, job.totals = <void*>kernel, <Total*>&totals[0, 0, 0]
    job.rows = LossBlock(
        n_rows, scores.shape[0], n_rows,
        &targets[0, 0], &scores[0, 0], &gradients[0, 0], &hessians[0, 0], NULL, NULL,
    )
    job.rows.roles = NULL if roles is None else <uint8_t*>&roles[0]
    job.weights = NULL if weights is None else <float*>&weights[0]
    job.next_roles = NULL if next_roles is None else <uint8_t*>&next_roles[0]
    job.largest_loss = ldexp(1, exponent + LOSS_BITS)
    job.rows_per_task = BLOCK * max(BLOCKS_PER_TASK // scores.shape[0], 1)
    with nogil:
        pool.run(evaluate_rows, &job, (n_rows - 1) // job.rows_per_task + 1)
    for worker in range(1, pool.size):
        for which in range(N_TOTALS):
            for quarter in range(4):
                totals[0, which, quarter] += totals[worker, which, quarter]
    pool.all_reduce(&totals[0, 0, 0], 4 * N_TOTALS, 0)
    sums = [share_of_largest(&job.totals[which]) * job.largest_loss for which in range(N_TOTALS)]
    if roles is None:
        return sums[:1]
    return sums[:2] if next_roles is None else sums
