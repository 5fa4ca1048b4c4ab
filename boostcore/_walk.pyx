"""Routing by walking down the stored trees: for deep trees, and for few rows.

Many walks advance by one split in turn. None waits for another and no branch depends on the
data, so the processor overlaps their cache misses.
"""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from boostcore._columns cimport Columns
from boostcore._nodes cimport FEATURE_MASK, StoredSplit
from boostcore._predict cimport Output, Routing, collect
from boostcore._stored cimport StoredTrees, goes_right

from numpy import empty

cdef enum:
    WALKS = 256
    BLOCK_ROWS = 128
    BLOCK_CELLS = 1 << 19  # Fewer rows make a block of a very wide table.
    TASK_CELLS = 1 << 18  # A tree serves this much of the table while it is in cache.


# Walk `w` is among the splits from `first[w]` up to `end[w]`, and is over when there are none.
cdef struct Walks:
    int64_t first[WALKS]
    int64_t end[WALKS]
    int64_t left_turns[WALKS]
    uint32_t unfinished[WALKS]


cdef inline void descend(
    StoredTrees trees, Walks* walks, Py_ssize_t n_unfinished,
    const double* block, Py_ssize_t stride, bint is_plain,
) noexcept nogil:
    """Finish the walks. Only numbers are compared if `is_plain`."""
    cdef const StoredSplit* splits = trees.splits
    cdef const int32_t* levels = trees.levels
    cdef const StoredSplit* split
    cdef Py_ssize_t i, w, count
    cdef int64_t first, end, middle, left
    cdef double value
    while n_unfinished:
        count, n_unfinished = n_unfinished, 0
        for i in range(count):
            w = walks.unfinished[i]
            first, end = walks.first[w], walks.end[w]
            split = splits + first
            value = block[(split.feature_and_flags & FEATURE_MASK) * stride + (w & (stride - 1))]
            left = <int64_t>(
                value > split.threshold if is_plain else goes_right(split, levels, value)
            ) - 1
            middle = first + 1 + split.left_splits
            first = middle - (split.left_splits & left)
            end += (middle - end) & left
            walks.first[w], walks.end[w] = first, end
            walks.left_turns[w] -= left
            walks.unfinished[n_unfinished] = w
            n_unfinished += first != end


cdef inline void walk_block(
    StoredTrees trees, Py_ssize_t first_tree, Py_ssize_t n_trees,
    const double* block, Py_ssize_t stride, Py_ssize_t n_rows, bint is_plain, Output output,
) noexcept nogil:
    """Route a block through at most `WALKS // stride` trees. `stride` is a power of two."""
    cdef Walks walks
    cdef const int64_t* starts = trees.starts + first_tree
    cdef Py_ssize_t t, w, n_unfinished = 0
    for t in range(n_trees):
        for w in range(t * stride, t * stride + n_rows):
            walks.first[w], walks.end[w] = starts[t], starts[t + 1]
            walks.left_turns[w] = starts[t]
            walks.unfinished[n_unfinished + w - t * stride] = w
        n_unfinished += n_rows if starts[t] < starts[t + 1] else 0
    if is_plain:
        descend(trees, &walks, n_unfinished, block, stride, True)
    else:
        descend(trees, &walks, n_unfinished, block, stride, False)
    # A right turn passes as many leaves as splits, and a left turn passes one split only.
    for t in range(n_trees):
        for w in range(t * stride, t * stride + n_rows):
            walks.first[w] -= walks.left_turns[w]
    collect(trees, &trees.in_order[first_tree], n_trees, &walks.first[0], stride, n_rows, output)


@cython.final
cdef class Walk(Routing):
    """Routes rows through the range `chosen` of the trees."""

    cdef Py_ssize_t first_tree, end_tree, stride, block_cells, task_cells
    cdef double* blocks

    def __init__(self, trees, rows, result, chosen):
        Routing.__init__(self, trees, rows, result, chosen.start == 0)
        self.first_tree, self.end_tree = chosen.start, min(chosen.stop, self.trees.n_trees)

    cdef int prepare(self, int n_workers) except -1:
        cdef Py_ssize_t n_blocks, n_tasks, share = (self.rows.n_rows - 1) // n_workers + 1
        self.stride = BLOCK_ROWS
        while self.stride > 1 and (
            self.stride >= 2 * share or self.stride * self.rows.n_columns > BLOCK_CELLS
        ):
            self.stride //= 2
        self.block_cells = self.stride * self.rows.n_columns
        n_blocks = (share - 1) // self.stride + 1
        n_tasks = (n_blocks - 1) // max(1, TASK_CELLS // self.block_cells) + 1
        n_blocks = (n_blocks - 1) // n_tasks + 1
        self.rows_per_task = n_blocks * self.stride
        self.task_cells = n_blocks * self.block_cells
        self.blocks = <double*>self.arena.take(n_workers * self.task_cells, sizeof(double))
        return 0

    cdef int process(self, Py_ssize_t start, Py_ssize_t count, int worker) except -1 nogil:
        cdef double* blocks = self.blocks + worker * self.task_cells
        cdef Py_ssize_t b, n_rows, n_trees, stride = self.stride, tree = self.first_tree
        cdef Py_ssize_t n_blocks = (count - 1) // stride + 1
        cdef Output output = self.begin(start, count)
        cdef bint is_plain = not self.trees.has_categories
        for b in range(n_blocks):
            is_plain &= not self.rows.fill(
                self.trees, start + b * stride, min(stride, count - b * stride),
                blocks + b * self.block_cells, stride,
            )
        while tree < self.end_tree:
            n_trees = min(WALKS // stride, self.end_tree - tree)
            for b in range(n_blocks):
                if b % 64 == 0:
                    self.check_interrupt(worker)
                n_rows = min(stride, count - b * stride)
                walk_any_block(
                    self.trees, tree, n_trees, blocks + b * self.block_cells, stride, n_rows,
                    is_plain, rows_later(self.trees, output, b * stride),
                )
            tree += n_trees
        for b in range(n_blocks):
            self.rows.release(
                start + b * stride, min(stride, count - b * stride),
                blocks + b * self.block_cells, stride,
            )
        return 0


cdef inline Output rows_later(StoredTrees trees, Output output, Py_ssize_t n_rows) noexcept nogil:
    if output.scores == NULL:
        return Output(NULL, output.leaves + n_rows * trees.n_trees)
    return Output(output.scores + n_rows * trees.n_outputs, NULL)


cdef void walk_any_block(
    StoredTrees trees, Py_ssize_t first_tree, Py_ssize_t n_trees,
    const double* block, Py_ssize_t stride, Py_ssize_t n_rows, bint is_plain, Output output,
) noexcept nogil:
    if stride == BLOCK_ROWS:
        walk_block(trees, first_tree, n_trees, block, BLOCK_ROWS, n_rows, is_plain, output)
    elif stride == 1:
        walk_block(trees, first_tree, n_trees, block, 1, 1, is_plain, output)
    else:
        walk_block(trees, first_tree, n_trees, block, stride, n_rows, is_plain, output)


def score_row(StoredTrees trees not None, values):
    """Return the scores of a dense table of one row, with nothing set up for threads."""
    cdef Columns columns = Columns(values, 1)
    cdef Py_ssize_t j, feature, tree = 0
    cdef bint is_plain = not trees.has_categories
    cdef Py_buffer scores
    if columns.n_columns != trees.n_features:
        raise ValueError(f"The row has {columns.n_columns} columns, not {trees.n_features}.")
    result = empty((1, trees.n_outputs))
    PyObject_GetBuffer(result, &scores, PyBUF_WRITABLE)
    cdef Output output = Output(<double*>scores.buf, NULL)
    PyBuffer_Release(&scores)
    cdef double* row = <double*>PyMem_Malloc(trees.n_features * sizeof(double))
    if row == NULL:
        raise MemoryError
    for j in range(trees.used_features.shape[0]):
        feature = trees.used_features[j]
        columns.read(feature, 0, 1, row + feature)
        is_plain &= row[feature] == row[feature]
    memcpy(output.scores, trees.base, trees.n_outputs * sizeof(double))
    while tree < trees.n_trees:
        walk_any_block(trees, tree, min(WALKS, trees.n_trees - tree), row, 1, 1, is_plain, output)
        tree += WALKS
    PyMem_Free(row)
    return result
