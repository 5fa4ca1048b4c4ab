"""One pass over all rows: weighted gradients and hessians, and the total loss by role."""

from libc.math cimport frexp, ldexp
from libc.stdint cimport int64_t, uint8_t

from boostcore._loss cimport BLOCK, Block, LossKernel
from boostcore._simd cimport double_bits
from boostcore._team cimport Team

import numpy as np

cdef enum:
    N_ROLES = 3
    ROWS_PER_TASK = 8 * BLOCK
    # A loss is summed as two integers of this many bits, of which BLOCK fit a word.
    LIMB_BITS = 50
    # No row's loss counts for more than 2**LOSS_BITS, in the kernel's own units.
    LOSS_BITS = 20


cdef struct Total:
    # The high and the low limb, each cut in two so that any number of blocks fit.
    int64_t quarters[4]


cdef struct Job:
    void* kernel
    Block rows
    const float* weights
    const uint8_t* roles
    int n_roles
    double largest_loss
    Total* totals  # N_ROLES + 1 per worker, to keep the workers' cache lines apart


cdef inline void add_losses(
    const double* losses, const uint8_t* roles, uint8_t role, Py_ssize_t count, double largest,
    Total* total,
) noexcept nogil:
    """Add in fixed point, so that the total does not depend on how the rows are shared out."""
    # Adding 1.5 * 2**52 steps rounds to whole steps, and leaves their number in the low bits.
    cdef double high_offset = ldexp(1.5, 52 - LIMB_BITS) * largest
    cdef double low_offset = ldexp(high_offset, -LIMB_BITS)
    cdef double loss, rounded
    cdef int64_t high = 0, low = 0
    cdef Py_ssize_t i
    for i in range(count):
        loss = losses[i]
        loss = loss if loss < largest else largest
        loss = loss if loss > -largest else -largest
        if roles != NULL:
            loss = loss if roles[i] == role else 0
        rounded = loss + high_offset
        high += double_bits(rounded) - double_bits(high_offset)
        low += double_bits(loss - (rounded - high_offset) + low_offset) - double_bits(low_offset)
    total.quarters[0] += high >> 32
    total.quarters[1] += high & 0xFFFFFFFFLL
    total.quarters[2] += low >> 32
    total.quarters[3] += low & 0xFFFFFFFFLL


cdef inline void apply_weights(Block block, const float* weights) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(block.n_outputs):
        for i in range(block.count):
            block.gradients[k * block.stride + i] *= weights[i]
            block.hessians[k * block.stride + i] *= weights[i]
    for i in range(block.count):
        block.losses[i] *= weights[i]


cdef int evaluate_rows(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef const Job* job = <Job*>context
    cdef double losses[BLOCK]
    cdef Py_ssize_t start, first = index * ROWS_PER_TASK
    cdef Total* totals = job.totals + worker * (N_ROLES + 1)
    cdef Block block, rows = job.rows
    cdef int role
    for start from first <= start < min(first + ROWS_PER_TASK, rows.count) by BLOCK:
        block = Block(
            min(<Py_ssize_t>BLOCK, rows.count - start), rows.n_outputs, rows.stride,
            rows.targets + start, rows.scores + start,
            rows.gradients + start, rows.hessians + start, &losses[0],
        )
        (<LossKernel>job.kernel).evaluate(block)
        if job.weights != NULL:
            apply_weights(block, job.weights + start)
        if job.roles == NULL:
            add_losses(losses, NULL, 0, block.count, job.largest_loss, totals)
        for role in range(job.n_roles):
            add_losses(
                losses, job.roles + start, role, block.count, job.largest_loss, totals + role
            )
    return 0


def evaluate(
    LossKernel kernel, const double[:, ::1] targets, const double[:, ::1] scores,
    const float[::1] weights, double largest_weight, const uint8_t[::1] roles,
    float[:, ::1] gradients, float[:, ::1] hessians, Team team,
):
    """Fill `gradients` and `hessians`, and return the weighted loss of the rows of each role.

    The 2-D arrays have one column per row of the table. Without `roles`, every row has role 0.
    """
    cdef int64_t[:, :, ::1] totals = np.zeros((team.size, N_ROLES + 1, 4), dtype=np.int64)
    cdef Py_ssize_t worker, role, quarter, n_rows = scores.shape[1]
    cdef int exponent
    frexp(largest_weight, &exponent)
    cdef Job job
    job.kernel, job.totals = <void*>kernel, <Total*>&totals[0, 0, 0]
    job.rows = Block(
        n_rows, scores.shape[0], n_rows,
        &targets[0, 0], &scores[0, 0], &gradients[0, 0], &hessians[0, 0], NULL,
    )
    job.weights = NULL if weights is None else <float*>&weights[0]
    job.roles = NULL if roles is None else <uint8_t*>&roles[0]
    job.n_roles = 0 if roles is None else N_ROLES
    job.largest_loss = ldexp(1, exponent + LOSS_BITS)
    with nogil:
        team.run(evaluate_rows, &job, (n_rows - 1) // ROWS_PER_TASK + 1)
    losses = []
    for role in range(N_ROLES):
        for worker in range(1, team.size):
            for quarter in range(4):
                totals[0, role, quarter] += totals[worker, role, quarter]
        high = (int(totals[0, role, 0]) << 32) + int(totals[0, role, 1])
        low = (int(totals[0, role, 2]) << 32) + int(totals[0, role, 3])
        losses.append(ldexp((high << int(LIMB_BITS)) + low, -2 * LIMB_BITS) * job.largest_loss)
    return losses
