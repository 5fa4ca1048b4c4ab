"""Routing whole sets of rows, one bit a row, through the crowns of trees.

A crown is the 255 splits that most rows pass, so a booster's tree is usually all crown. A split
divides the set that reaches it in three vector instructions, whatever its kind. The sets that
leave the crown are then turned into one byte a row: the number of its exit.
"""

cimport cython

from boostcore._bits cimport transpose_eight
from boostcore._predict cimport Output, Routing, collect
from boostcore._simd cimport NO_BITS, VECTOR_BITS, prefetch_to_l1

import numpy as np

cdef enum:
    MOST_EXITS = 256
    FIRST_SPLIT = MOST_EXITS + 8  # A tree's sets: of its exits, some empty, then of its splits.
    N_SETS = FIRST_SPLIT + MOST_EXITS
    TREES_AT_ONCE = 32
    STEPS_AHEAD = 24

MOST_CROWN_SPLITS = MOST_EXITS - 1


# A subtree below the crown so far, and the field of the step that leads to it.
cdef struct Branch:
    Subtree subtree
    uint16_t* link


cdef inline int32_t first_leaf(Subtree subtree) noexcept:
    return subtree.first - subtree.left_turns


cdef Py_ssize_t busiest(Branch* branches, Py_ssize_t count, double[::1] rows_before) noexcept:
    """Find the branch with splits that most training rows reached."""
    cdef Py_ssize_t j, best = 0
    cdef double rows, most_rows = 0
    cdef Subtree below
    for j in range(count):
        below = branches[j].subtree
        rows = rows_before[below.end - below.left_turns + 1] - rows_before[first_leaf(below)]
        if below.first < below.end and (rows > most_rows or is_leaf(branches[best].subtree)):
            best, most_rows = j, rows
    return best


cdef Py_ssize_t longest_waiting(const uint8_t* waiting, int* n_served, Branch* branches) noexcept:
    """Go level by level, so that a step rarely needs the result of the one before."""
    while is_leaf(branches[waiting[n_served[0]]].subtree):
        n_served[0] += 1
    n_served[0] += 1
    return waiting[n_served[0] - 1]


cdef inline bint is_leaf(Subtree subtree) noexcept:
    return subtree.first == subtree.end


@cython.final
cdef class Crowns:
    """The crown of each tree. It is ready once it has been told the slots of its `splits`."""

    def __cinit__(self, StoredTrees trees not None):
        cdef Py_ssize_t tree
        sizes = np.diff(trees.ensemble.tree_starts).clip(max=MOST_EXITS - 1)
        self.trees, self.arena = trees, Arena()
        self.starts = np.concatenate([[0], np.cumsum(sizes)])
        self.splits = np.empty(self.starts[trees.n_trees], np.int64)
        self.steps = <Step*>self.arena.take(len(self.splits) + STEPS_AHEAD, sizeof(Step))
        self.are_whole = trees.most_leaves <= MOST_EXITS
        if not self.are_whole:
            self.exits = <Subtree*>self.arena.take(
                len(self.splits) + trees.n_trees, sizeof(Subtree)
            )
        for tree in range(trees.n_trees):
            self._choose_splits(tree)
        # Only the order within an output matters to its sum.
        self.order = trees.in_order
        if trees.width == 1:
            self.order = np.argsort(trees.ensemble.tree_outputs, kind="stable").astype(np.int32)

    cdef int _choose_splits(self, Py_ssize_t tree) except -1:
        cdef Branch branches[MOST_EXITS]
        cdef uint8_t waiting[2 * MOST_EXITS]
        cdef double[::1] rows_before = None
        cdef Py_ssize_t i, j, start = self.trees.starts[tree], first_step = self.starts[tree]
        cdef Py_ssize_t n_steps = self.starts[tree + 1] - first_step
        cdef int32_t middle, size = self.trees.starts[tree + 1] - start
        cdef int n_served = 0
        cdef uint16_t root
        cdef Subtree below
        cdef Step* step
        if size > n_steps:
            counts = self.trees.ensemble.leaf_counts[start + tree:start + tree + size + 1]
            rows_before = np.concatenate([[0], np.cumsum(counts, dtype=np.float64)])
        branches[0], waiting[0] = Branch(Subtree(0, size, 0), &root), 0
        for i in range(n_steps):
            if size > n_steps:
                j = busiest(branches, i + 1, rows_before)
            else:
                j = longest_waiting(waiting, &n_served, branches)
            below, step = branches[j].subtree, &self.steps[first_step + i]
            branches[j].link[0] = (FIRST_SPLIT + i) * sizeof(Bits)
            self.splits[first_step + i] = start + below.first
            middle = below.first + 1 + self.trees.splits[start + below.first].left_splits
            branches[j] = Branch(Subtree(below.first + 1, middle, below.left_turns + 1), &step.left)
            branches[i + 1] = Branch(Subtree(middle, below.end, below.left_turns), &step.right)
            waiting[2 * i + 1], waiting[2 * i + 2] = j, i + 1
        for j in range(n_steps + 1):
            i = first_leaf(branches[j].subtree) if self.are_whole else j
            branches[j].link[0] = i * sizeof(Bits)
            if not self.are_whole:
                self.exits[first_step + tree + j] = branches[j].subtree
        return 0

    def use_slots(self, Conditions conditions, uint32_t[::1] first, uint32_t[::1] second):
        cdef Py_ssize_t i
        self.conditions, self.splits = conditions, None
        for i in range(first.shape[0]):
            self.steps[i].first = first[i] * sizeof(Bits)
            self.steps[i].second = second[i] * sizeof(Bits)

    cdef Py_ssize_t scratch_vectors(self) noexcept nogil:
        return N_SETS + self.conditions.scratch_vectors()

    cdef void load(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, Bits* scratch
    ) noexcept nogil:
        """Take at most `VECTOR_BITS` rows."""
        self.conditions.evaluate(rows, start, count, scratch + N_SETS)

    cdef void sieve(self, Py_ssize_t tree, Bits* scratch, uint8_t* exits) noexcept nogil:
        """Write the exits of the loaded rows, `VECTOR_BITS` bytes in any case."""
        sieve_crown(
            self.steps + self.starts[tree], self.starts[tree + 1] - self.starts[tree],
            scratch + N_SETS, scratch, <Bits*>exits,
        )


cdef inline Py_ssize_t fold(Bits* sets, Py_ssize_t count, Bits* digits) noexcept nogil:
    """Find the last three binary digits of the set that each row is in, and merge by eights."""
    cdef Bits ones = NO_BITS, twos = NO_BITS, fours = NO_BITS, second_pair, last_pair, upper
    cdef Bits* spare = sets + count
    cdef const Bits* eight
    cdef Py_ssize_t i
    # As a loop this would become a slow call to memset.
    spare[0] = spare[1] = spare[2] = spare[3] = spare[4] = spare[5] = spare[6] = NO_BITS
    count = (count + 7) >> 3
    for i in range(count):
        eight = sets + 8 * i
        second_pair, last_pair = eight[2] | eight[3], eight[6] | eight[7]
        upper = eight[4] | eight[5] | last_pair
        ones = ones | eight[1] | eight[3] | eight[5] | eight[7]
        twos = twos | second_pair | last_pair
        fours = fours | upper
        sets[i] = eight[0] | eight[1] | second_pair | upper
    digits[0], digits[1], digits[2] = ones, twos, fours
    return count


cdef inline Bits* at(const Bits* sets, size_t offset) noexcept nogil:
    return <Bits*>(<char*>sets + offset)


cdef inline void sieve_crown(
    const Step* steps, Py_ssize_t n_steps, const Bits* slots, Bits* sets, Bits* exits
) noexcept nogil:
    cdef Bits digits[9]
    cdef Bits reached, right
    cdef Py_ssize_t i
    cdef Step step
    sets[FIRST_SPLIT] = ~NO_BITS
    for i in range(n_steps):
        prefetch_to_l1(at(slots, steps[i + STEPS_AHEAD].first))
        step, reached = steps[i], sets[FIRST_SPLIT + i]
        right = reached & (at(slots, step.first)[0] ^ at(slots, step.second)[0])
        at(sets, step.left)[0] = reached ^ right
        at(sets, step.right)[0] = right
    fold(sets, fold(sets, fold(sets, n_steps + 1, digits), digits + 3), digits + 6)
    transpose_eight(digits, exits, 1)


@cython.final
cdef class Sieve(Routing):
    """Routes rows through trees that are all crown."""

    cdef Crowns crowns
    cdef Bits* scratch

    def __init__(self, trees, rows, result, Crowns crowns not None):
        Routing.__init__(self, trees, rows, result)
        self.crowns = crowns

    cdef int prepare(self, int n_workers) except -1:
        self.rows_per_task = VECTOR_BITS
        self.scratch = <Bits*>self.arena.take(
            n_workers * self.crowns.scratch_vectors(), sizeof(Bits)
        )
        return 0

    cdef int process(self, Py_ssize_t start, Py_ssize_t count, int worker) except -1 nogil:
        cdef uint8_t leaves[TREES_AT_ONCE * VECTOR_BITS]
        cdef Bits* scratch = self.scratch + worker * self.crowns.scratch_vectors()
        cdef const int32_t* order
        cdef Output output = self.begin(start, count)
        cdef Py_ssize_t t, n_trees, done = 0
        self.crowns.load(self.rows, start, count, scratch)
        while done < self.trees.n_trees:
            order, n_trees = &self.crowns.order[done], min(TREES_AT_ONCE, self.trees.n_trees - done)
            for t in range(n_trees):
                self.crowns.sieve(order[t], scratch, leaves + t * VECTOR_BITS)
            collect(self.trees, order, n_trees, &leaves[0], VECTOR_BITS, count, output)
            done += n_trees
        return 0
