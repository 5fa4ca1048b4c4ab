from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t

from boostcore._common.arena cimport Arena


cdef struct Limits:
    int64_t max_leaf_nodes  # 0 for no limit
    int64_t max_depth
    int64_t min_samples_split
    int64_t min_samples_leaf
    double min_weight_leaf
    double min_gain


cdef struct Node:
    # Set by the grower. The right child follows the left one; a leaf has `left` 0.
    int32_t left
    int32_t parent
    int32_t depth  # -1 once pruned away
    int32_t order  # in which the nodes joined the tree; -1 until then
    uint64_t key  # random, and a function of the tree's key and the path alone
    # Set by the splitter when it makes the node.
    int64_t count
    double weight
    # The best split, set by the splitter's search. `feature` is -1 if there is none.
    int32_t feature
    double gain
    # Set by the splitter no later than when it divides the node. For a categorical split,
    # `threshold` is the result of `add_categories`.
    bint missing_left
    bint categorical
    double threshold


cdef class Grower:
    cdef Limits limits
    cdef Arena arena
    cdef Node* nodes
    cdef int32_t n_nodes, n_splits, capacity
    cdef int32_t* queue
    cdef int32_t n_queued
    cdef int32_t* categories
    cdef int64_t n_categories, category_capacity
    # Per node: a split's place in preorder, or a leaf's place from the left.
    cdef int32_t* places
    cdef int32_t* splits_below

    cdef int reserve(self, int32_t capacity) except -1 nogil
    cdef int open_root(self) except -1 nogil
    cdef int divide(self, int32_t parent) except -1 nogil

    cdef int grow_tree(self, uint64_t key) except -1 nogil
    cdef int add_children(self, int32_t parent) except -1 nogil
    cdef bint may_split(self, int32_t node) noexcept nogil
    cdef bint is_worth_splitting(self, int32_t node) noexcept nogil
    cdef int64_t add_categories(self, const int32_t* categories, int32_t count) except -1 nogil
    cdef int prune(self, double split_cost) except -1 nogil
    cdef void number_nodes(self) noexcept nogil
    cdef int _add_node(self, int32_t parent, uint64_t key) except -1 nogil
    cdef bint _precedes(self, int32_t node, int32_t other) noexcept nogil
    cdef void _enqueue(self, int32_t node) noexcept nogil
    cdef int32_t _dequeue(self) noexcept nogil


cdef inline bint is_leaf(const Node* node) noexcept nogil:
    return node.left == 0 and node.depth >= 0


cdef inline bint separates_only_missing(const Node* node) noexcept nogil:
    """Missing values are neither low nor high, so no monotone constraint applies to this split."""
    return node.threshold == INFINITY
