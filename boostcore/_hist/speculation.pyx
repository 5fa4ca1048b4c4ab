"""Splitting nodes ahead of their turn, so that many threads share several splits in one job.

A node's best split depends on no other leaf, so it is the same whenever it is found. The grower
still takes the splits in its own order, and those whose turn never comes are undone. The tree is
therefore the same for any number of threads.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memmove

from boostcore._tree cimport Node

# A tree's gains are much like the last tree's, so a split far below its cutoff is seldom used.
cdef double MIN_SHARE_OF_CUTOFF = 0.8


@cython.final
cdef class SplitRanking:
    """The nodes that wait for their turn, in the order in which it would come."""

    def __cinit__(self):
        self.arena = Arena()

    cdef int reserve(self, int32_t n_nodes) except -1 nogil:
        self.ranked = <RankedNode*>self.arena.enlarge(self.ranked, n_nodes, sizeof(RankedNode))
        self.priorities = <double*>self.arena.enlarge(self.priorities, n_nodes, sizeof(double))
        return 0

    cdef void start_tree(self) noexcept nogil:
        self.count, self.last_cutoff, self.cutoff = 0, self.cutoff, 0

    cdef void add(self, Grower grower, int32_t node) noexcept nogil:
        cdef const Node* added = &grower.nodes[node]
        cdef double priority = added.gain
        if not grower.limits.max_leaf_nodes:
            # Every turn will come. Going deep first keeps the fewest histograms.
            priority = added.depth
        elif node > 0:
            # A node's turn cannot come before its parent's.
            priority = min(priority, self.priorities[added.parent])
        cdef int32_t place = self._end_of(priority)
        cdef RankedNode* slot = self.ranked + place
        memmove(slot + 1, slot, (self.count - place) * sizeof(RankedNode))
        slot[0], self.priorities[node] = RankedNode(priority, node), priority
        self.count += 1

    cdef void remove(self, Grower grower, int32_t node) noexcept nogil:
        cdef int32_t place = self._end_of(self.priorities[node]) - 1
        while self.ranked[place].node != node:
            place -= 1
        self.count -= 1
        if grower.n_splits + 1 == grower.limits.max_leaf_nodes:
            self.cutoff = self.priorities[node]
        cdef RankedNode* slot = self.ranked + place
        memmove(slot, slot + 1, (self.count - place) * sizeof(RankedNode))

    cdef int32_t suggest(self, Grower grower, int32_t* nodes, int32_t max_nodes) noexcept nogil:
        """List undivided nodes whose turn is likely to come, best first, and return how many."""
        cdef int64_t n_likely = self.count
        cdef int32_t place, count = 0
        cdef double min_priority = MIN_SHARE_OF_CUTOFF * self.last_cutoff
        if grower.limits.max_leaf_nodes:
            # A quarter of the remaining splits is left for nodes that are not known yet.
            n_likely = min(n_likely, (grower.limits.max_leaf_nodes - grower.n_splits) * 3 // 4)
        for place in range(self.count - 1, self.count - 1 - n_likely, -1):
            if count == max_nodes or self.ranked[place].priority < min_priority:
                break
            if not grower.nodes[self.ranked[place].node].left:
                nodes[count] = self.ranked[place].node
                count += 1
        return count

    cdef int32_t _end_of(self, double priority) noexcept nogil:
        """The first place with a higher priority."""
        cdef int32_t middle, first = 0, end = self.count
        while first < end:
            middle = (first + end) // 2
            if self.ranked[middle].priority <= priority:
                first = middle + 1
            else:
                end = middle
        return first


cdef int undo_unused_splits(Grower grower) except -1 nogil:
    """Leave the tree as if each split had been made in its turn.

    The unused nodes look like pruned ones. Their rows need not move, since a node's list of rows
    is its children's lists.
    """
    cdef int32_t* parents_in_order = grower.queue
    cdef int32_t index
    cdef Node* node
    for index in range(1, grower.n_nodes):
        node = &grower.nodes[index]
        if node.order < 0:
            node.depth, grower.nodes[node.parent].left = -1, 0
        else:
            parents_in_order[(node.order - 1) // 2] = node.parent
    if grower.n_categories:
        store_categories_anew(grower, parents_in_order)
    grower.number_nodes()
    return 0


cdef int store_categories_anew(Grower grower, const int32_t* parents_in_order) except -1 nogil:
    cdef int32_t* lists = <int32_t*>malloc(grower.n_categories * sizeof(int32_t))
    cdef const int32_t* listed
    cdef int32_t index
    cdef Node* node
    if lists == NULL:
        with gil:
            raise MemoryError
    memcpy(lists, grower.categories, grower.n_categories * sizeof(int32_t))
    grower.n_categories = 0
    for index in range(grower.n_splits):
        node = &grower.nodes[parents_in_order[index]]
        if node.categorical:
            listed = lists + <int64_t>node.threshold
            node.threshold = grower.add_categories(listed + 1, listed[0])
    free(lists)
    return 0
