from libc.stdint cimport int32_t, uint8_t, uint32_t

cdef enum:
    MAX_DRAWN = 1024


cdef struct Chances:
    # A row's chance is the sum of these, the last two times its own values, and at most 1.
    float least, per_gradient, per_hessian
    const uint8_t* certain  # 1 for the rows that are always drawn
    uint32_t key


cdef struct RowRun:
    # Up to MAX_DRAWN adjacent rows. `first_row` counts the rows of all processes.
    const float* gradients
    const float* hessians
    const uint8_t* excluded  # may be NULL
    const uint8_t* certain
    uint32_t first_row
    Py_ssize_t count


cdef struct DrawnRows:
    # Their places in the run, and their gradients and hessians divided by their chances.
    int32_t places[MAX_DRAWN]
    float gradients[MAX_DRAWN]
    float hessians[MAX_DRAWN]
    Py_ssize_t count


cdef void draw_sample(Chances chances, RowRun rows, DrawnRows* drawn) noexcept nogil
