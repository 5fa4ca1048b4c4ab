"""Scoring one row, with nothing set up for threads or blocks.

Small trees that are asked often are copied into nodes that a walk can follow in registers, several
trees at a time. Others are walked as they are stored.
"""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from boostcore._columns cimport Columns, numbers_of
from boostcore._memory cimport Arena
from boostcore._nodes cimport CATEGORICAL, FEATURE_MASK, MISSING_LEFT, StoredSplit
from boostcore._predict cimport Output, collect
from boostcore._simd cimport double_bits
from boostcore._stored cimport StoredTrees
from boostcore._walk cimport walk_row

from numpy import dtype, empty

cdef object FLOAT32 = dtype("f4"), FLOAT64 = dtype("f8")

cdef enum:
    MOST_LEAVES = 256
    MOST_BYTES = 1 << 25
    CALLS_BEFORE_COPYING = 64  # By then walking has lost about what the copy costs.
    TOGETHER = 12
    TREES_AT_ONCE = 16 * TOGETHER

cdef extern from *:
    # Above the key of infinity, in this order.
    const uint64_t MISSING_RIGHT_KEY "0xFFF8000000000000u"
    const uint64_t LEAF_KEY "0xFFFFFFFF00000000u"


# The walk goes on to `child`, or to the next node if the row's key is above `threshold`. A leaf is
# its own child. A row has three runs of keys by feature: with missing values first, with missing
# values last, and level numbers. For those, `threshold` is a position among bits that say "right".
cdef struct Node:
    uint64_t threshold
    uint32_t key, child


cdef inline uint64_t key_of(double value) noexcept nogil:
    """An integer in the order of the numbers, the same for both zeros."""
    cdef int64_t bits = double_bits(value + 0.0)
    return bits ^ ((bits >> 63) | (1ULL << 63))


@cython.final
cdef class RowScorer:
    cdef StoredTrees trees
    cdef const int32_t[::1] n_levels
    cdef Node* nodes
    cdef uint32_t* roots
    cdef uint8_t* level_bits
    cdef uint64_t n_level_bits, n_calls
    cdef bint is_copied
    cdef tuple shape, result_shape
    cdef Arena arena

    def __cinit__(self, StoredTrees trees not None):
        self.trees, self.n_levels, self.arena = trees, trees.ensemble.n_levels, Arena()
        self.shape, self.result_shape = (1, trees.n_features), (1, trees.n_outputs)

    cdef int copy_trees(self) except -1:
        cdef StoredTrees trees = self.trees
        cdef Py_ssize_t tree, start, n_nodes = 2 * trees.starts[trees.n_trees] + trees.n_trees
        if trees.most_leaves > MOST_LEAVES:
            return 0
        n_bits = int((trees.ensemble.n_levels[trees.ensemble.features] + 1).sum(dtype="i8"))
        if n_nodes * sizeof(Node) + n_bits // 8 > MOST_BYTES:
            return 0
        self.level_bits = <uint8_t*>self.arena.take(n_bits // 8 + 1, 1)
        self.nodes = <Node*>self.arena.take(n_nodes, sizeof(Node))
        self.roots = <uint32_t*>self.arena.take(trees.n_trees + TOGETHER, sizeof(uint32_t))
        for tree in range(trees.n_trees):
            start = trees.starts[tree]
            self.roots[tree] = 2 * start + tree
            self.copy(self.roots[tree], tree, start, trees.starts[tree + 1] - start, 0)
        # Last, because other threads go on scoring meanwhile.
        self.is_copied = True
        return 0

    cdef void copy(
        self, uint32_t place, Py_ssize_t tree, int64_t index, int64_t size, int64_t leaf
    ) noexcept:
        if size == 0:
            self.nodes[place] = Node(LEAF_KEY | leaf, 0, place)
            return
        cdef StoredSplit split = self.trees.splits[index]
        cdef uint32_t child = 2 * index + tree + 1, feature = split.feature_and_flags & FEATURE_MASK
        cdef bint missing_right = not split.feature_and_flags & MISSING_LEFT
        cdef int64_t skipped = split.left_splits + 1
        if split.feature_and_flags & CATEGORICAL:
            self.nodes[place] = Node(self.n_level_bits, 2 * self.trees.n_features + feature, child)
            self.copy_listing(<int64_t>split.threshold, self.n_levels[feature], missing_right)
        else:
            self.nodes[place] = Node(
                key_of(split.threshold), missing_right * self.trees.n_features + feature, child
            )
        self.copy(child, tree, index + 1, split.left_splits, leaf)
        self.copy(child + 1, tree, index + skipped, size - skipped, leaf + skipped)

    cdef void copy_listing(self, int64_t place, int32_t n_levels, bint missing_right) noexcept:
        """Append a bit for missing values, and then one for each level."""
        cdef const int32_t* listing = self.trees.levels + place
        cdef uint64_t bit, first = self.n_level_bits
        cdef Py_ssize_t i
        self.n_level_bits += n_levels + 1
        for bit in range(first, self.n_level_bits if missing_right else first):
            self.level_bits[bit >> 3] |= 1 << (bit & 7)
        for i in range(1, listing[0] + 1):
            bit = first + 1 + listing[i]
            self.level_bits[bit >> 3] ^= 1 << (bit & 7)

    def score(self, values):
        """Return the scores of the `values` of a dense `Table` of one row."""
        cdef Columns columns = Columns(values, 1)
        cdef Py_ssize_t j, feature
        if columns.n_columns != self.trees.n_features:
            raise ValueError(
                f"The row has {columns.n_columns} columns, not {self.trees.n_features}."
            )
        cdef double* row = self.take_row()
        for j in range(self.trees.used_features.shape[0]):
            feature = self.trees.used_features[j]
            columns.read(feature, 0, 1, row + feature)
        return self.finish(row)

    def score_floats(self, array):
        """Return the scores of an array if it is one row of floats, and otherwise None."""
        kind = array.dtype
        cdef bint is_double = kind == FLOAT64
        if not (is_double or kind == FLOAT32) or array.shape != self.shape:
            return None
        cdef Py_ssize_t j, feature
        cdef Py_buffer view
        cdef float single
        PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
        cdef const char* cells = <const char*>view.buf
        cdef Py_ssize_t stride = view.strides[1]
        PyBuffer_Release(&view)
        cdef double* row = self.take_row()
        for j in range(self.trees.used_features.shape[0]):
            feature = self.trees.used_features[j]
            if is_double:
                memcpy(row + feature, cells + feature * stride, sizeof(double))
            else:
                memcpy(&single, cells + feature * stride, sizeof(float))
                row[feature] = single
        return self.finish(row)

    cdef double* take_row(self) except NULL:
        """Room for a row's values, and then for its keys."""
        cdef double* row = <double*>PyMem_Malloc(4 * self.trees.n_features * sizeof(double))
        if row == NULL:
            raise MemoryError
        return row

    cdef finish(self, double* row):
        """Score a row and free it."""
        cdef Output output
        try:
            self.n_calls += 1
            if self.n_calls == CALLS_BEFORE_COPYING:
                self.copy_trees()
            result = empty(self.result_shape)
            output = Output(numbers_of(result), NULL)
            memcpy(output.scores, self.trees.base, self.trees.n_outputs * sizeof(double))
            if not self.is_copied:
                with nogil:
                    walk_row(self.trees, row, output)
            else:
                self.route(row, <uint64_t*>row + self.trees.n_features, output)
            return result
        finally:
            PyMem_Free(row)

    cdef void route(self, const double* row, uint64_t* keys, Output output) noexcept:
        cdef Py_ssize_t j, group, feature, count, first = 0, n_features = self.trees.n_features
        cdef int32_t leaves[TREES_AT_ONCE]
        cdef double value
        keys[0] = 0
        for j in range(self.trees.used_features.shape[0]):
            feature = self.trees.used_features[j]
            value = row[feature]
            keys[feature] = key_of(value) if value == value else 0
            keys[n_features + feature] = key_of(value) if value == value else MISSING_RIGHT_KEY
            if self.n_levels[feature] >= 0:
                value = value if 0 <= value < self.n_levels[feature] else -1
                keys[2 * n_features + feature] = <int64_t>value + 1
        while first < self.trees.n_trees:
            count = min(TREES_AT_ONCE, self.trees.n_trees - first)
            for group in range((count + TOGETHER - 1) // TOGETHER):
                j = group * TOGETHER
                if self.trees.has_categories:
                    self.descend(self.roots + first + j, keys, True, leaves + j)
                else:
                    self.descend(self.roots + first + j, keys, False, leaves + j)
            collect(self.trees, &self.trees.in_order[first], count, &leaves[0], 1, 1, output)
            first += count

    cdef inline void descend(
        self, const uint32_t* roots, const uint64_t* keys, bint has_categories, int32_t* leaves
    ) noexcept:
        cdef const Node* nodes = self.nodes
        cdef const Node* node
        cdef uint32_t places[TOGETHER]
        cdef uint32_t first_level_key = 2 * self.trees.n_features
        cdef uint64_t right, is_level, bit, thresholds = 0
        cdef int i
        for i in range(TOGETHER):
            places[i] = roots[i]
        while thresholds < LEAF_KEY:
            thresholds = LEAF_KEY
            for i in range(TOGETHER):
                node = nodes + places[i]
                thresholds &= node.threshold
                right = keys[node.key] > node.threshold
                if has_categories:
                    is_level = -<uint64_t>(node.key >= first_level_key)
                    bit = (node.threshold + keys[node.key]) & is_level
                    right ^= (right ^ self.level_bits[bit >> 3] >> (bit & 7)) & is_level & 1
                places[i] = node.child + right
        for i in range(TOGETHER):
            leaves[i] = <uint8_t>nodes[places[i]].threshold
