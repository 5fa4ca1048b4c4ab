"""Drawing the rows that a tree's splits are chosen from.

A row's chance grows with its gradient and hessian, which are then divided by it, so that sums stay
unbiased. See Ibragimov and Gusev (2019), "Minimal Variance Sampling in Stochastic Gradient
Boosting".
"""

from libc.math cimport fabsf
from libc.stdint cimport uint64_t
from libc.string cimport memset

from boostcore._common.hashing cimport hash_row
from boostcore._common.simd cimport count_ones, trailing_zeros
from boostcore._hist.row_bitmap cimport bits_of

cdef enum:
    # Set bits are listed this many at a time, so that the loop's end is easy to predict.
    BITS_AT_ONCE = 8


cdef inline Py_ssize_t list_flagged(
    const uint8_t* flags, Py_ssize_t count, int32_t* places
) noexcept nogil:
    """`places` needs room for `BITS_AT_ONCE` more than are flagged."""
    cdef Py_ssize_t first, i, j, n_set, n_listed = 0
    cdef uint64_t bits, last_bit = <uint64_t>1 << 63
    for first from 0 <= first < count by 64:
        bits = bits_of(flags + first)
        n_set = count_ones(bits)
        for i from 0 <= i < n_set by BITS_AT_ONCE:
            for j in range(BITS_AT_ONCE):
                places[n_listed + i + j] = first + trailing_zeros(bits | last_bit)
                bits &= bits - 1
        n_listed += n_set
    return n_listed


cdef void draw_sample(Chances chances, RowRun rows, DrawnRows* drawn) noexcept nogil:
    cdef float row_chances[MAX_DRAWN]
    cdef float drawn_chances[MAX_DRAWN]
    cdef int32_t places[MAX_DRAWN + BITS_AT_ONCE]
    cdef uint8_t is_drawn[MAX_DRAWN]
    cdef float chance, draw, one = 1
    cdef Py_ssize_t i, place
    memset(is_drawn + rows.count, 0, MAX_DRAWN - rows.count)
    for i in range(rows.count):
        chance = chances.least + rows.certain[i] + chances.per_hessian * rows.hessians[i]
        row_chances[i] = chance + chances.per_gradient * fabsf(rows.gradients[i])
        draw = <int32_t>(hash_row(chances.key, rows.first_row + <uint32_t>i) >> 8)
        is_drawn[i] = draw < row_chances[i] * <float>(1 << 24)
    if rows.excluded != NULL:
        for i in range(rows.count):
            is_drawn[i] &= rows.excluded[i] == 0
    cdef Py_ssize_t count = list_flagged(is_drawn, rows.count, places)
    for i in range(count):
        drawn.places[i] = place = places[i]
        drawn.gradients[i], drawn.hessians[i] = rows.gradients[place], rows.hessians[place]
        drawn_chances[i] = row_chances[place]
    for i in range(count):
        chance = one / (drawn_chances[i] if drawn_chances[i] < one else one)
        drawn.gradients[i] *= chance
        drawn.hessians[i] *= chance
    drawn.count = count
