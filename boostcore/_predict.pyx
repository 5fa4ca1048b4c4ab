"""What the ways of applying trees share: tasks of rows, and turning leaves into results."""

from libc.stdint cimport uint32_t

from boostcore._simd cimport LANES, VECTOR_BITS, Reals

cdef enum:
    GROUP = 8  # Trees that are added to a score while it is in a register.


cdef int process_task(void* job, Py_ssize_t index, int worker) except -1 nogil:
    cdef Py_ssize_t start = index * (<RowJob>job).rows_per_task
    cdef Py_ssize_t count = min((<RowJob>job).rows_per_task, (<RowJob>job).rows.n_rows - start)
    return (<RowJob>job).process(start, count, worker)


cdef class RowJob:
    """One call's work on the rows of a table, each independent of the others."""

    def __init__(self, StoredTrees trees not None, Rows rows not None):
        if rows.n_columns != trees.n_features:
            raise ValueError(
                f"The table has {rows.n_columns} columns, and the trees {trees.n_features}."
            )
        self.trees, self.rows, self.arena = trees, rows, Arena()

    def run(self, Team team not None):
        cdef int worker
        self.members = [team.member(worker) for worker in range(team.size)]
        self.member_of = <void**>self.arena.take(team.size, sizeof(void*))
        for worker in range(team.size):
            self.member_of[worker] = <void*>self.members[worker]
        self.prepare(team.size)
        with nogil:
            team.run(
                process_task,
                <void*>self,
                (self.rows.n_rows + self.rows_per_task - 1) // self.rows_per_task,
            )

    cdef int prepare(self, int n_workers) except -1:
        """Set `rows_per_task`, and take the workers' scratch space."""
        raise NotImplementedError

    cdef int process(self, Py_ssize_t start, Py_ssize_t count, int worker) except -1 nogil:
        raise NotImplementedError

    cdef int check_interrupt(self, int worker) except -1 nogil:
        return (<Team>self.member_of[worker]).check_interrupt()


cdef class Routing(RowJob):
    """Finds leaves. An int32 `result` receives them, and a float64 one the sum of their values."""

    def __init__(self, trees, rows, result, bint starts_from_base=True):
        cdef double[:, ::1] scores
        cdef int32_t[:, ::1] leaves
        RowJob.__init__(self, trees, rows)
        self.result, self.starts_from_base = result, starts_from_base
        if result.itemsize == sizeof(double):
            scores = result
            self.output.scores = &scores[0, 0]
        else:
            leaves = result
            self.output.leaves = &leaves[0, 0]

    cdef Output begin(self, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i, k, n_outputs = self.trees.n_outputs
        if self.output.scores == NULL:
            return Output(NULL, self.output.leaves + start * self.trees.n_trees)
        cdef double* scores = self.output.scores + start * n_outputs
        for k in range(n_outputs if self.starts_from_base else 0):
            for i in range(count):
                scores[i * n_outputs + k] = self.trees.base[k]
        return Output(scores, NULL)


cdef inline void add_trees(
    StoredTrees trees, const int32_t* order, int n_trees, Py_ssize_t width, bint shares_values,
    const leaf_number* leaves, Py_ssize_t stride, Py_ssize_t n_rows, double* scores,
) noexcept nogil:
    """Add trees that have the same outputs. Callers pass constants, to specialise the loops."""
    cdef const double* values[GROUP]
    cdef const uint32_t* value_rows[GROUP]
    cdef const double* reached[GROUP]
    cdef Py_ssize_t i, k, t, leaf, n_outputs = trees.n_outputs
    cdef Reals sums
    cdef double total
    for t in range(n_trees):
        leaf = trees.starts[order[t]] + order[t]
        values[t] = trees.values + (0 if shares_values else leaf * width)
        value_rows[t] = trees.leaf_values + leaf if shares_values else NULL
    scores += trees.outputs[order[0]]
    for i in range(n_rows):
        for t in range(n_trees):
            leaf = leaves[t * stride + i]
            reached[t] = values[t] + width * (value_rows[t][leaf] if shares_values else leaf)
        for k in range(width // LANES):
            sums = (<Reals*>scores)[k]
            for t in range(n_trees):
                sums = sums + (<const Reals*>reached[t])[k]
            (<Reals*>scores)[k] = sums
        for k in range(width - width % LANES, width):
            total = scores[k]
            for t in range(n_trees):
                total += reached[t][k]
            scores[k] = total
        scores += n_outputs


cdef inline void add_trees_of_any_width(
    StoredTrees trees, const int32_t* order, int n_trees,
    const leaf_number* leaves, Py_ssize_t stride, Py_ssize_t n_rows, double* scores,
) noexcept nogil:
    cdef bint shared = trees.leaf_values != NULL
    if trees.width == 1 and not shared:
        add_trees(trees, order, n_trees, 1, False, leaves, stride, n_rows, scores)
    elif trees.width == 1:
        add_trees(trees, order, n_trees, 1, True, leaves, stride, n_rows, scores)
    elif trees.width == 2:
        add_trees(trees, order, n_trees, 2, shared, leaves, stride, n_rows, scores)
    else:
        add_trees(trees, order, n_trees, trees.width, shared, leaves, stride, n_rows, scores)


cdef inline bint is_group(const int32_t* outputs, const int32_t* order) noexcept nogil:
    cdef int t
    for t in range(1, GROUP):
        if outputs[order[t]] != outputs[order[0]]:
            return False
    return True


cdef void collect(
    StoredTrees trees, const int32_t* order, Py_ssize_t n_trees,
    const leaf_number* leaves, Py_ssize_t stride, Py_ssize_t n_rows, Output output,
) noexcept nogil:
    """Record that row `i` reached `leaves[t * stride + i]` in tree `order[t]`.

    Every score of every route is summed here, one tree after another, so all have the same bits.
    """
    cdef Py_ssize_t i, t = 0
    if leaf_number is uint8_t:
        # Always so, and as a constant it frees a register for each tree of a group.
        stride = VECTOR_BITS
    if output.leaves != NULL:
        for i in range(n_rows):
            for t in range(n_trees):
                output.leaves[i * trees.n_trees + order[t]] = leaves[t * stride + i]
        return
    while t < n_trees:
        if t + GROUP <= n_trees and is_group(trees.outputs, order + t):
            add_trees_of_any_width(
                trees, order + t, GROUP, leaves + t * stride, stride, n_rows, output.scores
            )
            t += GROUP
        else:
            add_trees_of_any_width(
                trees, order + t, 1, leaves + t * stride, stride, n_rows, output.scores
            )
            t += 1
