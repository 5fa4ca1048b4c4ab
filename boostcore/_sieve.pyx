"""Routing whole sets of rows, one bit a row: for batches through trees of up to 256 leaves.

A split divides the set that reaches it in three vector instructions, whatever its kind. The sets
that reach the leaves are then turned into one leaf number a row.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

from boostcore._bits cimport transpose_eight
from boostcore._conditions cimport Conditions
from boostcore._memory cimport Arena
from boostcore._predict cimport Output, Routing, collect
from boostcore._simd cimport NO_BITS, VECTOR_BITS, Bits
from boostcore._stored cimport StoredTrees

import numpy as np

cdef enum:
    MOST_LEAVES = 256
    FIRST_SPLIT = MOST_LEAVES + 8  # A tree's sets: of its leaves, some empty, then of its splits.
    TREES_AT_ONCE = 32

MOST_SIEVE_LEAVES = MOST_LEAVES


# A split. The slots `first` and `second` differ in the rows that go right.
cdef struct Step:
    uint32_t first, second
    uint16_t left, right


cdef struct Subtree:
    int64_t split, size, leaf


cdef inline uint16_t place_child(Subtree child, Subtree* queue, int* n_queued) noexcept:
    if child.size == 0:
        return child.leaf
    queue[n_queued[0]] = child
    n_queued[0] += 1
    return FIRST_SPLIT + n_queued[0] - 1


@cython.final
cdef class SievePlan:
    """The trees' splits, level by level so that neighbours do not wait for each other."""

    cdef Conditions conditions
    cdef Step* steps
    cdef const int32_t[::1] order
    cdef Arena arena

    def __cinit__(
        self, StoredTrees trees, Conditions conditions,
        const uint32_t[::1] first, const uint32_t[::1] second,
    ):
        cdef Subtree queue[MOST_LEAVES]
        cdef Py_ssize_t tree, i, start
        cdef int64_t split, size, leaf, n_left
        cdef int n_queued
        cdef Step* step
        self.conditions, self.arena = conditions, Arena()
        self.steps = <Step*>self.arena.take(trees.starts[trees.n_trees], sizeof(Step))
        for tree in range(trees.n_trees):
            start, n_queued = trees.starts[tree], 1
            queue[0] = Subtree(start, trees.starts[tree + 1] - start, 0)
            for i in range(queue[0].size):
                split, size, leaf = queue[i].split, queue[i].size, queue[i].leaf
                n_left, step = trees.splits[split].left_splits, &self.steps[start + i]
                step.first, step.second = first[split], second[split]
                step.left = place_child(Subtree(split + 1, n_left, leaf), queue, &n_queued)
                step.right = place_child(
                    Subtree(split + 1 + n_left, size - 1 - n_left, leaf + n_left + 1),
                    queue, &n_queued,
                )
        # Only the order within an output matters to its sum.
        self.order = trees.in_order
        if trees.width == 1:
            self.order = np.argsort(trees.ensemble.tree_outputs, kind="stable").astype(np.int32)


cdef inline Py_ssize_t fold(Bits* sets, Py_ssize_t count, Bits* digits) noexcept nogil:
    """Find the last three binary digits of the set that each row is in, and merge by eights."""
    cdef Bits ones = NO_BITS, twos = NO_BITS, fours = NO_BITS, second_pair, last_pair, upper
    cdef const Bits* eight
    cdef Py_ssize_t i
    for i in range(7):
        sets[count + i] = NO_BITS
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


cdef inline void sieve_tree(
    const Step* steps, Py_ssize_t n_steps, const Bits* slots, Bits* sets, Bits* leaves
) noexcept nogil:
    cdef Bits digits[9]
    cdef Bits reached, right
    cdef Py_ssize_t i, count = n_steps + 1
    cdef Step step
    sets[FIRST_SPLIT] = ~NO_BITS
    for i in range(n_steps):
        step, reached = steps[i], sets[FIRST_SPLIT + i]
        right = reached & (slots[step.first] ^ slots[step.second])
        sets[step.left] = reached ^ right
        sets[step.right] = right
    for i in range(9):
        digits[i] = NO_BITS
    for i in range(3):
        if count > 1:
            count = fold(sets, count, digits + 3 * i)
    transpose_eight(digits, leaves, 1)


@cython.final
cdef class Sieve(Routing):
    """Routes rows through all trees."""

    cdef SievePlan plan
    cdef Bits* scratch
    cdef Py_ssize_t scratch_vectors

    def __init__(self, trees, rows, result, SievePlan plan not None):
        Routing.__init__(self, trees, rows, result)
        self.plan = plan

    cdef int prepare(self, int n_workers) except -1:
        self.rows_per_task = VECTOR_BITS
        self.scratch_vectors = (
            8 * TREES_AT_ONCE + FIRST_SPLIT + MOST_LEAVES + self.plan.conditions.scratch_vectors()
        )
        self.scratch = <Bits*>self.arena.take(n_workers * self.scratch_vectors, sizeof(Bits))
        return 0

    cdef int process(self, Py_ssize_t start, Py_ssize_t count, int worker) except -1 nogil:
        cdef Bits* leaves = self.scratch + worker * self.scratch_vectors
        cdef Bits* sets = leaves + 8 * TREES_AT_ONCE
        cdef Bits* slots = sets + FIRST_SPLIT + MOST_LEAVES
        cdef const int64_t* starts = self.trees.starts
        cdef const int32_t* order
        cdef Output output = self.begin(start, count)
        cdef Py_ssize_t t, n_trees, done = 0
        self.plan.conditions.evaluate(self.rows, start, count, slots)
        while done < self.trees.n_trees:
            order, n_trees = &self.plan.order[done], min(TREES_AT_ONCE, self.trees.n_trees - done)
            for t in range(n_trees):
                sieve_tree(
                    self.plan.steps + starts[order[t]], starts[order[t] + 1] - starts[order[t]],
                    slots, sets, leaves + 8 * t,
                )
            collect(self.trees, order, n_trees, <const uint8_t*>leaves, VECTOR_BITS, count, output)
            done += n_trees
        return 0
