"""What the ways of applying trees share: tasks of rows, and turning leaves into results."""

from libc.stdint cimport int64_t, uint32_t

from boostcore._common.bitset cimport SET_ROWS
from boostcore._common.lanes cimport Pair
from boostcore._common.simd cimport LANES, Reals
from boostcore._inference.probabilities cimport to_probabilities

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

    def run(self, ThreadPool pool not None):
        cdef int worker
        self.members = [pool.member(worker) for worker in range(pool.size)]
        self.member_of = <void**>self.arena.take(pool.size, sizeof(void*))
        for worker in range(pool.size):
            self.member_of[worker] = <void*>self.members[worker]
        self.prepare(pool.size)
        with nogil:
            pool.run(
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
        return (<ThreadPool>self.member_of[worker]).check_interrupt()


cdef class Routing(RowJob):
    """Finds leaves. An int32 `result` receives them, and a float64 one the sum of their values.

    With `as_probabilities`, each task then turns its sums into a probability per class.
    """

    def __init__(self, trees, rows, result, bint as_probabilities, bint starts_from_base=True):
        cdef double[:, ::1] scores
        cdef int32_t[:, ::1] leaves
        RowJob.__init__(self, trees, rows)
        self.result, self.starts_from_base = result, starts_from_base
        self.as_probabilities, self.result_width = as_probabilities, result.shape[1]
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
        cdef double* scores = self.output.scores + start * self.result_width
        if self.starts_from_base:
            for i in range(count):
                for k in range(n_outputs):
                    scores[i * n_outputs + k] = self.trees.base[k]
        return Output(scores, NULL)

    cdef void finish(self, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        if self.as_probabilities:
            to_probabilities(
                self.output.scores + start * self.result_width, count, self.trees.n_outputs
            )


cdef inline void add_trees(
    StoredTrees trees, Py_ssize_t first, int n_trees, Py_ssize_t width, bint shares_values,
    const leaf_number* leaves, Py_ssize_t stride, Py_ssize_t n_rows, double* scores,
) noexcept nogil:
    """Add trees that have the same outputs. Callers pass constants, to specialise the loops."""
    cdef const double* values[GROUP]
    cdef const uint32_t* value_rows[GROUP]
    cdef const double* reached[GROUP]
    cdef Py_ssize_t i, k, t, leaf, n_outputs = trees.n_outputs
    cdef Reals sums
    cdef Pair pair
    cdef double total
    for t in range(n_trees):
        leaf = trees.starts[first + t] + first + t
        values[t] = trees.values + (0 if shares_values else leaf * width)
        value_rows[t] = trees.leaf_values + leaf if shares_values else NULL
    scores += trees.outputs[first]
    for i in range(n_rows):
        for t in range(n_trees):
            leaf = leaves[t * stride + i]
            reached[t] = values[t] + width * (value_rows[t][leaf] if shares_values else leaf)
        for k in range(width // LANES):
            sums = (<Reals*>scores)[k]
            for t in range(n_trees):
                sums = sums + (<const Reals*>reached[t])[k]
            (<Reals*>scores)[k] = sums
        for k in range((width - width % LANES) // 2, width // 2):
            pair = (<Pair*>scores)[k]
            for t in range(n_trees):
                pair = pair + (<const Pair*>reached[t])[k]
            (<Pair*>scores)[k] = pair
        if width % 2:
            total = scores[width - 1]
            for t in range(n_trees):
                total += reached[t][width - 1]
            scores[width - 1] = total
        scores += n_outputs


cdef inline void add_trees_of_any_width(
    StoredTrees trees, Py_ssize_t first, int n_trees,
    const leaf_number* leaves, Py_ssize_t stride, Py_ssize_t n_rows, double* scores,
) noexcept nogil:
    cdef bint shared = trees.leaf_values != NULL
    if trees.width == 1 and not shared:
        add_trees(trees, first, n_trees, 1, False, leaves, stride, n_rows, scores)
    elif trees.width == 1:
        add_trees(trees, first, n_trees, 1, True, leaves, stride, n_rows, scores)
    elif trees.width == 2:
        add_trees(trees, first, n_trees, 2, shared, leaves, stride, n_rows, scores)
    else:
        add_trees(trees, first, n_trees, trees.width, shared, leaves, stride, n_rows, scores)


cdef inline void add_to_one_row(
    StoredTrees trees, Py_ssize_t first, Py_ssize_t n_trees,
    const leaf_number* leaves, Py_ssize_t stride, double* scores,
) noexcept nogil:
    """Add trees that have a plain number in each leaf."""
    cdef const int64_t* starts = trees.starts
    cdef const double* values = trees.values
    cdef double total = scores[0]
    cdef Py_ssize_t t
    if trees.n_outputs > 1:
        for t in range(first, first + n_trees):
            scores[trees.outputs[t]] += values[starts[t] + t + leaves[(t - first) * stride]]
        return
    for t in range(first, first + n_trees):
        total += values[starts[t] + t + leaves[(t - first) * stride]]
    scores[0] = total


cdef inline bint is_group(const int32_t* outputs) noexcept nogil:
    cdef int t
    for t in range(1, GROUP):
        if outputs[t] != outputs[0]:
            return False
    return True


cdef void collect(
    StoredTrees trees, Py_ssize_t first_tree, Py_ssize_t n_trees,
    const leaf_number* leaves, Py_ssize_t stride, Py_ssize_t n_rows, Output output,
) noexcept nogil:
    """Record that row `i` reached `leaves[t * stride + i]` in tree `first_tree + t`.

    Every predictor adds the trees in the same order, so all give the same bits.
    """
    cdef Py_ssize_t i, t = 0
    if leaf_number is uint8_t:
        # Byte leaves always have this stride. As a constant, it frees a register per tree.
        stride = SET_ROWS
    if output.leaves != NULL:
        for i in range(n_rows):
            for t in range(n_trees):
                output.leaves[i * trees.n_trees + first_tree + t] = leaves[t * stride + i]
        return
    if n_rows == 1 and trees.width == 1 and trees.leaf_values == NULL:
        add_to_one_row(trees, first_tree, n_trees, leaves, stride, output.scores)
        return
    while t < n_trees:
        if t + GROUP <= n_trees and is_group(trees.outputs + first_tree + t):
            add_trees_of_any_width(
                trees, first_tree + t, GROUP, leaves + t * stride, stride, n_rows, output.scores
            )
            t += GROUP
        else:
            add_trees_of_any_width(
                trees, first_tree + t, 1, leaves + t * stride, stride, n_rows, output.scores
            )
            t += 1
