"""Routing rows through stored trees."""

from libc.stdint cimport int32_t, int64_t, uint32_t

from boostcore._columns cimport Columns
from boostcore._memory cimport Arena
from boostcore._nodes cimport CATEGORICAL, FEATURE_MASK, MISSING_LEFT, StoredSplit
from boostcore._team cimport Team

cdef enum:
    BLOCK = 64


cdef inline bint is_listed(const int32_t* listing, double level) noexcept nogil:
    cdef int32_t half, count = listing[0]
    listing += 1
    while count > 1:
        half = count // 2
        listing += half if listing[half] <= level else 0
        count -= half
    return count == 1 and listing[0] == level


cdef class Walk:
    cdef const StoredSplit[::1] splits
    cdef const int64_t[::1] tree_starts
    cdef const int32_t[::1] tree_outputs, levels
    cdef const uint32_t[::1] leaf_values
    cdef const double[:, ::1] values
    cdef double[:, ::1] scores
    cdef int32_t[:, ::1] leaves
    cdef Columns columns
    cdef double* blocks
    cdef Py_ssize_t first_tree, end_tree

    cdef inline int64_t find_leaf(self, Py_ssize_t tree, const double* row) noexcept nogil:
        cdef int64_t index = self.tree_starts[tree], leaf = 0
        cdef int64_t size = self.tree_starts[tree + 1] - index
        cdef StoredSplit split
        cdef double value
        cdef bint left
        while size:
            split = self.splits[index]
            value = row[(split.feature_and_flags & FEATURE_MASK) * BLOCK]
            left = split.feature_and_flags & MISSING_LEFT != 0
            if split.feature_and_flags & CATEGORICAL:
                left ^= is_listed(&self.levels[<int64_t>split.threshold], value)
            elif value == value:
                left = value <= split.threshold
            index += 1 if left else 1 + split.left_splits
            leaf += 0 if left else 1 + split.left_splits
            size = split.left_splits if left else size - 1 - split.left_splits
        return leaf

    cdef int block(self, Py_ssize_t start, int worker) except -1 nogil:
        cdef Py_ssize_t count = min(BLOCK, self.columns.n_rows - start), i, k, tree, leaf
        cdef double* block = self.blocks + worker * BLOCK * self.columns.n_columns
        for k in range(self.columns.n_columns):
            self.columns.read(k, start, count, block + k * BLOCK)
        for tree in range(self.first_tree, self.end_tree):
            for i in range(count):
                leaf = self.find_leaf(tree, block + i)
                if self.leaves is not None:
                    self.leaves[start + i, tree - self.first_tree] = leaf
                    continue
                leaf = self.leaf_values[self.tree_starts[tree] + tree + leaf]
                for k in range(self.values.shape[1]):
                    self.scores[start + i, self.tree_outputs[tree] + k] += self.values[leaf, k]
        return 0


cdef int walk_block(void* walk, Py_ssize_t index, int worker) except -1 nogil:
    return (<Walk>walk).block(index * BLOCK, worker)


def walk_trees(ensemble, trees, Columns columns, scores, leaves, Team team):
    """Add the leaf values of a range of trees to `scores`, or write their `leaves`."""
    cdef Walk walk = Walk()
    cdef Arena arena = Arena()
    walk.splits, walk.levels = ensemble.splits, ensemble.levels
    walk.tree_starts, walk.tree_outputs = ensemble.tree_starts, ensemble.tree_outputs
    walk.values, walk.leaf_values = ensemble.values, ensemble.leaf_values
    walk.columns, walk.scores, walk.leaves = columns, scores, leaves
    walk.first_tree, walk.end_tree = trees.start, trees.stop
    walk.blocks = <double*>arena.take(team.size * BLOCK * columns.n_columns, sizeof(double))
    with nogil:
        team.run(walk_block, <void*>walk, (columns.n_rows + BLOCK - 1) // BLOCK)
