from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from boostcore._common.arena cimport Arena
from boostcore._common.bitset cimport RowSet
from boostcore._common.nodes cimport Subtree
from boostcore._inference.conditions cimport Conditions
from boostcore._inference.rows cimport Rows
from boostcore._inference.stored_trees cimport StoredTrees


# A node of a tree's top, with `n_exits` of the top's exits below it.
cdef struct TopNode:
    Subtree subtree
    int32_t left, first_exit, n_exits  # The right child follows the left. An exit's `left` is 0.


cdef class TreeTops:
    cdef readonly bint are_whole  # Whether every tree is its own top, so that exits are leaves.
    cdef readonly int64_t[::1] splits
    cdef int64_t[::1] starts
    cdef const Py_ssize_t[::1] by_output, output_starts  # The trees, and each output's first.
    cdef uint64_t* steps
    cdef Subtree* exits  # Those of tree `t` begin at `starts[t] + t`.
    cdef Py_ssize_t n_sets
    # The halves of each leaf's value, if the tops are whole and that is a plain number.
    cdef uint32_t* low_words
    cdef Py_ssize_t to_high_words
    cdef StoredTrees trees
    cdef Conditions conditions
    cdef Arena arena

    cdef int _plan_steps(self, Py_ssize_t tree, Py_ssize_t max_splits) except -1
    cdef Py_ssize_t _choose_top(
        self, Py_ssize_t tree, Py_ssize_t max_splits, TopNode* nodes
    ) except -1
    cdef int _halve_values(self) except -1
    cdef Py_ssize_t scratch_sets(self) noexcept nogil
    cdef void load(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, RowSet* scratch
    ) noexcept nogil
    cdef void find_exits(
        self, const Py_ssize_t* trees, Py_ssize_t n_trees, Py_ssize_t count, RowSet* scratch,
        uint8_t* exits, Py_ssize_t stride,
    ) noexcept nogil
