"""Growing one tree: the order of splits, the limits on growth, and the stored form."""

cimport cython
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from boostcore._common.arena cimport address_of
from boostcore._common.hashing cimport derive_key
from boostcore._common.nodes cimport CATEGORICAL, FEATURE_MASK, MISSING_LEFT, StoredSplit

import numpy as np

SPLIT_DTYPE = np.dtype([("threshold", "f8"), ("feature_and_flags", "u4"), ("left_splits", "u4")])
MISSING_LEFT_FLAG = MISSING_LEFT
CATEGORICAL_FLAG = CATEGORICAL
FEATURE_BITS = FEATURE_MASK

cdef enum:
    # A smaller tree is exported in less time than it takes to get the GIL back.
    MIN_NODES_TO_RELEASE_GIL = 1024


cdef struct StoredTree:
    StoredSplit* splits
    double* gains
    int32_t* categories
    int64_t* counts
    double* weights


cdef void store_tree(Grower grower, StoredTree tree) noexcept nogil:
    cdef int32_t index, place
    cdef const Node* node
    if grower.n_categories:
        memcpy(tree.categories, grower.categories, grower.n_categories * sizeof(int32_t))
    for index in range(grower.n_nodes):
        node, place = &grower.nodes[index], grower.places[index]
        if node.left:
            tree.splits[place] = StoredSplit(
                node.threshold,
                node.feature
                | (MISSING_LEFT if node.missing_left else 0)
                | (CATEGORICAL if node.categorical else 0),
                grower.splits_below[node.left],
            )
            tree.gains[place] = node.gain
        elif node.depth >= 0:
            tree.counts[place], tree.weights[place] = node.count, node.weight


cdef class Grower:
    """Decides which leaf to split next. Subclasses, the splitters, find and apply the splits.

    With a limit on leaves the best split goes first. Without one the order cannot matter, and
    depth first keeps the fewest nodes open.
    """

    def __init__(self, limits):
        self.arena = Arena()
        self.limits = Limits(
            limits.max_leaf_nodes or 0,
            2**31 if limits.max_depth is None else limits.max_depth,
            max(limits.min_samples_split, 2 * limits.min_samples_leaf),
            limits.min_samples_leaf,
            limits.min_weight_leaf,
            limits.min_gain,
        )

    cdef int reserve(self, int32_t capacity) except -1 nogil:
        """Make room for more nodes. Subclasses extend this to their own arrays."""
        self.nodes = <Node*>self.arena.enlarge(self.nodes, capacity, sizeof(Node))
        self.queue = <int32_t*>self.arena.enlarge(self.queue, capacity, sizeof(int32_t))
        self.places = <int32_t*>self.arena.enlarge(self.places, capacity, sizeof(int32_t))
        self.splits_below = <int32_t*>self.arena.enlarge(
            self.splits_below, capacity, sizeof(int32_t)
        )
        self.capacity = capacity
        return 0

    cdef int open_root(self) except -1 nogil:
        """Describe node 0 and, if it `may_split`, search for its best split."""
        with gil:
            raise NotImplementedError

    cdef int divide(self, int32_t parent) except -1 nogil:
        """Send the rows to the two children, and treat each as `open_root` treats the root.

        A splitter may do this for other nodes ahead of their turn, after calling `add_children`.
        """
        with gil:
            raise NotImplementedError

    cdef int grow_tree(self, uint64_t key) except -1 nogil:
        cdef int32_t parent, left
        self.n_nodes = self.n_splits = self.n_queued = self.n_categories = 0
        self._add_node(-1, key)
        self.nodes[0].order = 0
        self.open_root()
        self._enqueue(0)
        while self.n_queued and self.n_splits + 1 != self.limits.max_leaf_nodes:
            parent = self._dequeue()
            if not self.nodes[parent].left:
                self.add_children(parent)
            self.n_splits += 1
            left = self.nodes[parent].left
            self.nodes[left].order = 2 * self.n_splits - 1
            self.nodes[left + 1].order = 2 * self.n_splits
            self.divide(parent)
            self._enqueue(left + 1)
            self._enqueue(left)
        self.number_nodes()
        return 0

    @cython.final
    cdef int add_children(self, int32_t parent) except -1 nogil:
        self.nodes[parent].left = self.n_nodes
        self._add_node(parent, derive_key(self.nodes[parent].key, 0))
        return self._add_node(parent, derive_key(self.nodes[parent].key, 1))

    @cython.final
    cdef bint may_split(self, int32_t node) noexcept nogil:
        return (
            self.n_splits + 1 != self.limits.max_leaf_nodes
            and self.nodes[node].depth < self.limits.max_depth
            and self.nodes[node].count >= self.limits.min_samples_split
            and self.nodes[node].weight >= 2 * self.limits.min_weight_leaf
        )

    @cython.final
    cdef bint is_worth_splitting(self, int32_t node) noexcept nogil:
        return self.nodes[node].feature >= 0 and self.nodes[node].gain >= self.limits.min_gain

    @cython.final
    cdef int64_t add_categories(self, const int32_t* categories, int32_t count) except -1 nogil:
        """Store a split's list of categories, and return its position.

        The list ascends, and holds the categories that do not go the way of missing values.
        """
        cdef int64_t start = self.n_categories
        self.n_categories += 1 + count
        if self.n_categories > self.category_capacity:
            self.categories = <int32_t*>self.arena.enlarge(
                self.categories, 2 * self.n_categories, sizeof(int32_t)
            )
            self.category_capacity = 2 * self.n_categories
        self.categories[start] = count
        memcpy(self.categories + start + 1, categories, count * sizeof(int32_t))
        return start

    @cython.final
    cdef int prune(self, double split_cost) except -1 nogil:
        """Make leaves of the subtrees that gain at most `split_cost` per split.

        Nodes keep their numbers. Those below a new leaf get depth -1 and are not exported.
        """
        cdef int32_t index
        cdef Node* node
        cdef double* profits = <double*>malloc(self.n_nodes * sizeof(double))
        if profits == NULL:
            with gil:
                raise MemoryError
        for index in range(self.n_nodes - 1, -1, -1):
            node = &self.nodes[index]
            profits[index] = (
                max(0.0, node.gain - split_cost + profits[node.left] + profits[node.left + 1])
                if node.left else 0.0
            )
        for index in range(self.n_nodes):
            node = &self.nodes[index]
            if node.left and (node.depth < 0 or profits[index] == 0):
                self.nodes[node.left].depth = self.nodes[node.left + 1].depth = -1
                node.left = 0
        free(profits)
        self.number_nodes()
        return 0

    @cython.final
    cdef void number_nodes(self) noexcept nogil:
        """Fill `places`. Children follow their parents, so two sweeps stand in for recursion."""
        cdef int32_t node, left, first_leaf
        cdef int32_t* first_leaves = self.queue
        cdef int32_t* below = self.splits_below
        for node in range(self.n_nodes - 1, -1, -1):
            left = self.nodes[node].left
            below[node] = 1 + below[left] + below[left + 1] if left else 0
        self.places[0] = first_leaves[0] = 0
        for node in range(self.n_nodes):
            left, first_leaf = self.nodes[node].left, first_leaves[node]
            if left:
                self.places[left] = self.places[node] + 1
                self.places[left + 1] = self.places[node] + 1 + below[left]
                first_leaves[left] = first_leaf
                first_leaves[left + 1] = first_leaf + below[left] + 1
            else:
                self.places[node] = first_leaf

    def export(self):
        """Return the last tree's splits, gains, categories, leaf counts and leaf weights."""
        cdef int32_t n_splits = self.splits_below[0]
        splits, gains = np.empty(n_splits, SPLIT_DTYPE), np.empty(n_splits)
        categories = np.empty(self.n_categories, np.int32)
        counts, weights = np.empty(n_splits + 1, np.int64), np.empty(n_splits + 1)
        # Typed memoryviews would take longer than the rest of a small tree's export.
        cdef StoredTree tree = StoredTree(
            <StoredSplit*>address_of(splits), <double*>address_of(gains),
            <int32_t*>address_of(categories), <int64_t*>address_of(counts),
            <double*>address_of(weights),
        )
        if self.n_nodes < MIN_NODES_TO_RELEASE_GIL:
            store_tree(self, tree)
        else:
            with nogil:
                store_tree(self, tree)
        return splits, gains, categories, counts, weights

    @cython.final
    cdef int _add_node(self, int32_t parent, uint64_t key) except -1 nogil:
        if self.n_nodes == self.capacity:
            self.reserve(max(128, 2 * self.capacity))
        cdef Node* node = &self.nodes[self.n_nodes]
        memset(node, 0, sizeof(Node))
        node.parent, node.key, node.order, node.feature = parent, key, -1, -1
        node.depth = self.nodes[parent].depth + 1 if parent >= 0 else 0
        self.n_nodes += 1
        return 0

    @cython.final
    cdef bint _precedes(self, int32_t node, int32_t other) noexcept nogil:
        cdef double gain = self.nodes[node].gain, other_gain = self.nodes[other].gain
        return gain > other_gain or (
            gain == other_gain and self.nodes[node].order < self.nodes[other].order
        )

    @cython.final
    cdef void _enqueue(self, int32_t node) noexcept nogil:
        cdef int32_t slot = self.n_queued
        if not self.is_worth_splitting(node):
            return
        self.n_queued += 1
        if self.limits.max_leaf_nodes:
            while slot and self._precedes(node, self.queue[(slot - 1) // 2]):
                self.queue[slot] = self.queue[(slot - 1) // 2]
                slot = (slot - 1) // 2
        self.queue[slot] = node

    @cython.final
    cdef int32_t _dequeue(self) noexcept nogil:
        self.n_queued -= 1
        cdef int32_t best = self.queue[0], last = self.queue[self.n_queued], slot = 0, child = 1
        if not self.limits.max_leaf_nodes:
            return last
        while child < self.n_queued:
            child += child + 1 < self.n_queued and self._precedes(
                self.queue[child + 1], self.queue[child]
            )
            if self._precedes(last, self.queue[child]):
                break
            self.queue[slot] = self.queue[child]
            slot, child = child, 2 * child + 1
        self.queue[slot] = last
        return best
