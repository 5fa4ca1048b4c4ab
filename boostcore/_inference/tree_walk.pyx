"""Routing by walking down the stored trees: for few rows, and below the tops of deep trees.

Many walks advance by one split in turn, as in Asadi, Lin and de Vries (2014), "Runtime
Optimizations for Tree-Based Machine Learning Models". Each part of a step is a short loop with no
branch on the data, so that the processor overlaps the cache misses and the rest vectorises.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from boostcore._common.bitset cimport SET_ROWS, RowSet
from boostcore._common.lanes cimport Pair
from boostcore._common.nodes cimport (
    FEATURE_MASK, StoredSplit, Subtree, child_of, first_leaf, has_splits, whole_tree,
)
from boostcore._common.simd cimport (
    WORDS_AT_ONCE, bits_double, count_ones, equal_words, reorder_words,
)
from boostcore._inference.batch cimport Routing, collect
from boostcore._inference.bitset_traversal cimport TreeTops
from boostcore._inference.stored_trees cimport COMPARED, compare_categories, number_goes_right

import numpy as np

cdef enum:
    WALKS = COMPARED
    PADDING = 8
    BLOCK_CELLS = 1 << 19  # A very wide table gets blocks of fewer rows.
    TASK_CELLS = 1 << 18  # Each tree is applied to this many cells while it is in cache.
    TASK_EXITS = 1 << 21
    MIN_ROWS_FOR_TOPS = 32


# Each walk is at a `Subtree`, whose splits are counted from the first of all the walks' trees.
cdef struct Walks:
    int32_t first[WALKS + PADDING]
    int32_t end[WALKS + PADDING]
    int32_t left_turns[WALKS + PADDING]
    int32_t place[WALKS + PADDING]  # Tree times the block's stride, plus row.


# Rows as `values[feature * stride + row]`. The stride is a power of two.
cdef struct RowBlock:
    const double* values
    Py_ssize_t stride, n_rows


# For each mask of eight walks, their lanes with the finished ones last.
cdef uint8_t UNFINISHED_FIRST[256][PADDING]
UNFINISHED_FIRST = [
    sorted(range(PADDING), key=lambda lane: mask >> lane & 1) for mask in range(256)
]


cdef inline Subtree subtree_of(const Walks* walks, Py_ssize_t i) noexcept nogil:
    return Subtree(walks.first[i], walks.left_turns[i], walks.end[i])


cdef inline int32_t advance(
    StoredTrees trees, const StoredSplit* splits, Walks* walks, Py_ssize_t count, RowBlock block
) noexcept nogil:
    """Take each unfinished walk past one split, and count those that are finished then."""
    cdef uint32_t split_of[WALKS]
    cdef uint32_t flags[WALKS]
    cdef uint32_t cells[WALKS]
    cdef int32_t left_splits[WALKS]
    cdef uint64_t copies[2 * WALKS]
    cdef double thresholds[WALKS]
    cdef double values[WALKS]
    cdef int32_t moves, left, n_finished = 0
    cdef Subtree subtree
    cdef uint32_t stride = block.stride
    cdef Py_ssize_t i, k
    count &= -PADDING  # So the compiler knows that no loop has a remainder.
    for i in range(count):
        split_of[i] = walks.first[i] & -<int32_t>(walks.first[i] != walks.end[i])
    # A split is one 16-byte load. The loop after this one takes the copies apart, in vectors.
    for i from 0 <= i < count by PADDING:
        for k in range(PADDING):
            (<Pair*>copies)[i + k] = (<const Pair*>splits)[split_of[i + k]]
    for i in range(count):
        thresholds[i] = bits_double(copies[2 * i])
        flags[i], left_splits[i] = copies[2 * i + 1], copies[2 * i + 1] >> 32
        cells[i] = (flags[i] & FEATURE_MASK) * stride + (walks.place[i] & (stride - 1))
    for i in range(count):
        values[i] = block.values[cells[i]]
    if trees.has_categories:
        compare_categories(trees.categories, flags, thresholds, values, count)
    for i in range(count):
        subtree = subtree_of(walks, i)
        moves = -<int32_t>has_splits(subtree)
        left = (number_goes_right(values[i], thresholds[i], flags[i]) - 1) & moves
        # A finished walk turns right past -1 splits, which leaves it where it is.
        subtree = child_of(subtree, left_splits[i] | ~moves, left)
        walks.first[i], walks.end[i] = subtree.first, subtree.end
        walks.left_turns[i] = subtree.left_turns
        n_finished += subtree.first == subtree.end
    return n_finished


cdef inline Py_ssize_t pad(Walks* walks, Py_ssize_t count) noexcept nogil:
    """Fill the last vector with finished walks, whose leaves go to a spare place."""
    cdef int i
    for i in range(PADDING):
        start_walk(walks, count + i, whole_tree(0), 0, WALKS)
    return (count + PADDING - 1) & -PADDING


cdef inline Py_ssize_t retire(Walks* walks, Py_ssize_t count, int32_t* leaves) noexcept nogil:
    """Write down the leaves of the finished walks, and keep the others."""
    cdef const uint8_t* order
    cdef int finished
    cdef Py_ssize_t i, n_kept = 0
    for i in range(count):
        leaves[walks.place[i]] = first_leaf(subtree_of(walks, i))
    for i from 0 <= i < count by WORDS_AT_ONCE:
        finished = equal_words(walks.first + i, walks.end + i)
        order = UNFINISHED_FIRST[finished]
        reorder_words(walks.first + n_kept, walks.first + i, order)
        reorder_words(walks.end + n_kept, walks.end + i, order)
        reorder_words(walks.left_turns + n_kept, walks.left_turns + i, order)
        reorder_words(walks.place + n_kept, walks.place + i, order)
        n_kept += WORDS_AT_ONCE - count_ones(finished)
    return pad(walks, n_kept)


cdef inline void start_walk(
    Walks* walks, Py_ssize_t i, Subtree subtree, int32_t offset, uint32_t place
) noexcept nogil:
    walks.first[i], walks.end[i] = offset + subtree.first, offset + subtree.end
    walks.left_turns[i], walks.place[i] = offset + subtree.left_turns, place


cdef void finish_walks(
    StoredTrees trees, Py_ssize_t first_tree, Py_ssize_t n_trees,
    Walks* walks, bint are_below_tops, RowBlock block, Output output,
) noexcept nogil:
    cdef int32_t leaves[WALKS + 1]
    cdef const StoredSplit* splits = trees.splits + trees.starts[first_tree]
    cdef Py_ssize_t count = pad(walks, n_trees * block.n_rows)
    # Many walks from the exits of a top are at a leaf already, and so are all if no tree splits.
    if are_below_tops or trees.starts[first_tree] == trees.starts[first_tree + n_trees]:
        count = retire(walks, count, leaves)
    while count:
        # Retiring walks pays once a third of them have finished.
        if 3 * advance(trees, splits, walks, count, block) >= count + 2 * PADDING:
            count = retire(walks, count, leaves)
    collect(trees, first_tree, n_trees, &leaves[0], block.stride, block.n_rows, output)


cdef inline void walk_from_roots(
    StoredTrees trees, Py_ssize_t first_tree, Py_ssize_t n_trees, RowBlock block, Output output
) noexcept nogil:
    """Route a block through at most `WALKS // block.stride` trees."""
    cdef const int64_t* starts = trees.starts + first_tree
    cdef Walks walks
    cdef Py_ssize_t t, i
    for t in range(n_trees):
        for i in range(block.n_rows):
            start_walk(
                &walks, t * block.n_rows + i, whole_tree(starts[t + 1] - starts[t]),
                starts[t] - starts[0], t * block.stride + i,
            )
    finish_walks(trees, first_tree, n_trees, &walks, False, block, output)


@cython.final
cdef class Walk(Routing):
    """Routes rows through the range `chosen` of the trees, starting below any `tree_tops`."""

    cdef TreeTops tree_tops
    cdef Py_ssize_t first_tree, end_tree, stride, exits_per_tree
    cdef Py_ssize_t[::1] chosen
    cdef double* cells
    cdef uint8_t* exits
    cdef RowSet* scratch

    def __init__(
        self, trees, rows, result, chosen, TreeTops tree_tops=None, as_probabilities=False
    ):
        Routing.__init__(self, trees, rows, result, as_probabilities, chosen.start == 0)
        self.first_tree, self.end_tree = chosen.start, min(chosen.stop, self.trees.n_trees)
        self.tree_tops = tree_tops

    cdef int prepare(self, int n_workers) except -1:
        cdef Py_ssize_t n_columns = self.rows.n_columns, n_trees = self.trees.n_trees
        cdef Py_ssize_t share = (self.rows.n_rows - 1) // n_workers + 1
        cdef Py_ssize_t max_rows = min(TASK_CELLS // n_columns, TASK_EXITS // max(n_trees, 1))
        self.stride = WALKS
        while self.stride > 1 and (
            self.stride >= 2 * share or self.stride * n_columns > BLOCK_CELLS
        ):
            self.stride //= 2
        cdef Py_ssize_t n_blocks = (share - 1) // self.stride + 1
        cdef Py_ssize_t n_tasks = (n_blocks - 1) // max(1, max_rows // self.stride) + 1
        self.rows_per_task = ((n_blocks - 1) // n_tasks + 1) * self.stride
        self.cells = <double*>self.arena.take(
            n_workers * self.rows_per_task * n_columns, sizeof(double)
        )
        if self.tree_tops is not None and self.rows_per_task >= MIN_ROWS_FOR_TOPS:
            self.chosen = np.arange(self.first_tree, self.end_tree, dtype=np.intp)
            self.exits_per_tree = 2 * ((self.rows_per_task + SET_ROWS - 1) & -SET_ROWS)
            self.exits = <uint8_t*>self.arena.take(n_workers * n_trees, self.exits_per_tree)
            self.scratch = <RowSet*>self.arena.take(
                n_workers * self.tree_tops.scratch_sets(), sizeof(RowSet)
            )
        return 0

    cdef int process(self, Py_ssize_t start, Py_ssize_t count, int worker) except -1 nogil:
        cdef Py_ssize_t n_columns = self.rows.n_columns, stride = self.stride
        cdef double* cells = self.cells + worker * self.rows_per_task * n_columns
        cdef Py_ssize_t b, row, n_trees, tree = self.first_tree
        cdef Py_ssize_t n_blocks = (count - 1) // stride + 1
        cdef Output output = self.begin(start, count)
        cdef RowBlock block
        if self.exits != NULL:
            self.find_exits(start, count, worker)
        for b in range(n_blocks):
            row = b * stride
            self.rows.fill(
                self.trees, start + row, min(stride, count - row), cells + row * n_columns, stride
            )
        while tree < self.end_tree:
            n_trees = min(WALKS // stride, self.trees.trees_per_walk, self.end_tree - tree)
            for b in range(n_blocks):
                if b % 64 == 0:
                    self.check_interrupt(worker)
                row = b * stride
                block = RowBlock(cells + row * n_columns, stride, min(stride, count - row))
                self.walk(tree, n_trees, block, row, output, worker)
            tree += n_trees
        for b in range(n_blocks):
            row = b * stride
            self.rows.release(
                self.trees, start + row, min(stride, count - row), cells + row * n_columns, stride
            )
        self.finish(start, count)
        return 0

    cdef inline uint8_t* exits_of(self, Py_ssize_t tree, Py_ssize_t row, int worker) noexcept nogil:
        """The low byte of a row's exit. Its high byte is `SET_ROWS` further."""
        cdef Py_ssize_t first = (worker * self.trees.n_trees + tree) * self.exits_per_tree
        return self.exits + first + row // SET_ROWS * 2 * SET_ROWS + row % SET_ROWS

    cdef void find_exits(self, Py_ssize_t start, Py_ssize_t count, int worker) noexcept nogil:
        cdef RowSet* scratch = self.scratch + worker * self.tree_tops.scratch_sets()
        cdef Py_ssize_t n_rows, row = 0
        while row < count:
            n_rows = min(SET_ROWS, count - row)
            self.tree_tops.load(self.rows, start + row, n_rows, scratch)
            self.tree_tops.find_exits(
                &self.chosen[0], self.end_tree - self.first_tree, n_rows, scratch,
                self.exits_of(self.first_tree, row, worker), self.exits_per_tree,
            )
            row += SET_ROWS

    cdef void walk(
        self, Py_ssize_t first_tree, Py_ssize_t n_trees,
        RowBlock block, Py_ssize_t row, Output output, int worker,
    ) noexcept nogil:
        """Route the block that begins at `row` of the task."""
        cdef const Subtree* subtrees
        cdef const uint8_t* exits
        cdef Py_ssize_t t, i, tree
        cdef int32_t offset
        cdef Subtree subtree
        cdef Walks walks
        if output.scores != NULL:
            output.scores += row * self.trees.n_outputs
        else:
            output.leaves += row * self.trees.n_trees
        if self.exits == NULL:
            walk_from_roots(self.trees, first_tree, n_trees, block, output)
            return
        for t in range(n_trees):
            tree = first_tree + t
            subtrees = self.tree_tops.exits + self.tree_tops.starts[tree] + tree
            exits = self.exits_of(tree, row, worker)
            offset = self.trees.starts[tree] - self.trees.starts[first_tree]
            for i in range(block.n_rows):
                subtree = subtrees[exits[i] | exits[SET_ROWS + i] << 8]
                start_walk(&walks, t * block.n_rows + i, subtree, offset, t * block.stride + i)
        finish_walks(self.trees, first_tree, n_trees, &walks, True, block, output)


cdef void walk_row(StoredTrees trees, const double* row, Output output) noexcept nogil:
    cdef Py_ssize_t n_trees, tree = 0
    while tree < trees.n_trees:
        n_trees = min(trees.trees_per_walk, trees.n_trees - tree)
        walk_from_roots(trees, tree, n_trees, RowBlock(row, 1, 1), output)
        tree += n_trees
