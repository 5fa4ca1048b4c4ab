"""Bitset traversal: routing sets of rows, one bit per row, through the tops of the trees.

Like QuickScorer (Lucchese et al., 2015, "QuickScorer: A Fast Algorithm to Rank Documents with
Additive Ensembles of Regression Trees"), it evaluates the conditions feature by feature and
replaces branches by bit operations. There the bits stand for leaves, and here for rows.

A tree's top is the splits that most rows pass, which for a booster is usually the whole tree.
Number the top's exits from the left, and let `beyond[j]` be the rows that leave by exit j or a
later one. Take a split that has the exits from `first` up to `end` below it, and whose right child
begins at `middle`. Whether it is numeric or categorical,

    beyond[middle] = beyond[end] | beyond[first] & (the rows that its condition sends right)

The exits' numbers are read off through a Gray code. Counting to j flips its digit k whenever the
lowest set bit of the count is 2^k, so digit k is the exclusive or of `beyond` at those counts.
"""

cimport cython

from boostcore._common.bitset cimport PARTS, SET_ROWS, fill, transpose_eight
from boostcore._common.nodes cimport (
    StoredSplit, end_leaf, first_leaf, has_splits, left_child, right_child, whole_tree,
)
from boostcore._common.simd cimport (
    NO_BITS, TABLE_WORDS, VECTOR_BITS, Bits, bit_field, double_bits, opaque, trailing_zeros,
)
from boostcore._inference.batch cimport Output, Routing, collect
from boostcore._inference.leaf_sums cimport add_by_loads, add_by_shuffles, place_of_total

import numpy as np

cdef extern from *:
    # So many trees take their steps in turn, since a step often waits for the result of its
    # parent. Narrow vectors need fewer, because the parts of a set wait side by side. The trees'
    # sets `beyond` are interleaved in memory, and the conditions' slots follow them.
    enum: IN_TURN "(VECTOR_BYTES / 16)"

cdef enum:
    MAX_EXITS = 504  # With the 7 empty sets after the last, their places fit in `PLACE_BITS`.
    BYTE_EXITS = 256  # Up to this many exits, their numbers take one byte.
    TREES_AT_ONCE = 16
    # A step packs the places of four sets into one word: `first`, `end`, `middle` and the
    # condition's slot. Places count 8-byte units, a scale that an address can apply for free.
    UNITS_PER_SET = 8
    PLACE_BITS = 14

MAX_TOP_SPLITS = MAX_EXITS - 1
MAX_WHOLE_LEAVES = BYTE_EXITS


cdef Py_ssize_t list_top(
    const StoredSplit* splits, int32_t n_splits, const double* rows_before, double min_rows,
    TopNode* nodes, Py_ssize_t max_nodes,
) noexcept:
    """List the splits that over `min_rows` training rows passed and their children, by level.

    In this order a step rarely needs the result of the one before. Returns the number of nodes,
    or 0 if there are too many. Without `rows_before`, every split is listed.
    """
    cdef Py_ssize_t i = 0, n_nodes = 1
    cdef Subtree own
    cdef bint is_in_top
    nodes[0].subtree = whole_tree(n_splits)
    while i < n_nodes:
        own, nodes[i].left = nodes[i].subtree, 0
        is_in_top = has_splits(own)
        if is_in_top and rows_before != NULL:
            is_in_top = rows_before[end_leaf(own)] - rows_before[first_leaf(own)] > min_rows
        if is_in_top:
            if n_nodes + 2 > max_nodes:
                return 0
            nodes[i].left = n_nodes
            nodes[n_nodes].subtree = left_child(own, splits[own.first].left_splits)
            nodes[n_nodes + 1].subtree = right_child(own, splits[own.first].left_splits)
            n_nodes += 2
        i += 1
    return n_nodes


cdef void number_exits(TopNode* nodes, Py_ssize_t n_nodes) noexcept:
    cdef Py_ssize_t i, left
    for i in range(n_nodes - 1, -1, -1):
        left = nodes[i].left
        nodes[i].n_exits = nodes[left].n_exits + nodes[left + 1].n_exits if left else 1
    nodes[0].first_exit = 0
    for i in range(n_nodes):
        left = nodes[i].left
        if left:
            nodes[left].first_exit = nodes[i].first_exit
            nodes[left + 1].first_exit = nodes[i].first_exit + nodes[left].n_exits


cdef inline uint64_t place_of_exit(uint64_t exit) noexcept:
    return exit * IN_TURN * UNITS_PER_SET


@cython.final
cdef class TreeTops:
    """The tops of at most `max_splits` splits. `use_slots` must be called before they are used."""

    def __cinit__(self, StoredTrees trees not None, Py_ssize_t max_splits):
        cdef Py_ssize_t tree
        max_splits = min(max_splits, MAX_EXITS - 1)
        cdef Py_ssize_t n_splits = np.diff(trees.ensemble.tree_starts).clip(max=max_splits).sum()
        self.trees, self.arena = trees, Arena()
        self.starts = np.zeros(trees.n_trees + 1, np.int64)
        self.splits = np.empty(n_splits, np.int64)
        self.steps = <uint64_t*>self.arena.take(n_splits, sizeof(uint64_t))
        self.are_whole = trees.max_leaves <= min(BYTE_EXITS, max_splits + 1)
        if not self.are_whole:
            self.exits = <Subtree*>self.arena.take(n_splits + trees.n_trees, sizeof(Subtree))
        for tree in range(trees.n_trees):
            self._plan_steps(tree, max_splits)
        self.splits = self.splits[:self.starts[trees.n_trees]]
        # The digits are read from whole eights of sets.
        self.n_sets = IN_TURN * (min(trees.max_leaves, max_splits + 1) + 7)
        outputs = trees.ensemble.tree_outputs
        self.by_output = np.argsort(outputs, kind="stable")
        self.output_starts = np.searchsorted(np.sort(outputs), np.arange(trees.n_outputs + 1))
        if self.are_whole and trees.width == 1 and trees.leaf_values == NULL:
            self._halve_values()

    cdef int _plan_steps(self, Py_ssize_t tree, Py_ssize_t max_splits) except -1:
        cdef TopNode nodes[2 * MAX_EXITS]
        cdef TopNode node
        cdef Py_ssize_t i, start = self.trees.starts[tree], step = self.starts[tree]
        cdef Py_ssize_t n_nodes = self._choose_top(tree, max_splits, nodes)
        number_exits(nodes, n_nodes)
        for i in range(n_nodes):
            node = nodes[i]
            if node.left:
                self.splits[step] = start + node.subtree.first
                self.steps[step] = (
                    place_of_exit(node.first_exit)
                    | place_of_exit(node.first_exit + node.n_exits) << PLACE_BITS
                    | place_of_exit(nodes[node.left + 1].first_exit) << 2 * PLACE_BITS
                )
                step += 1
            elif not self.are_whole:
                self.exits[self.starts[tree] + tree + node.first_exit] = node.subtree
        self.starts[tree + 1] = step
        return 0

    cdef Py_ssize_t _choose_top(
        self, Py_ssize_t tree, Py_ssize_t max_splits, TopNode* nodes
    ) except -1:
        """List the whole tree if it fits, and else raise the rows per split until the top does."""
        cdef Py_ssize_t start = self.trees.starts[tree], size = self.trees.starts[tree + 1] - start
        cdef const StoredSplit* splits = self.trees.splits + start
        cdef Py_ssize_t n_nodes = 0, max_nodes = 2 * max_splits + 1
        if size <= max_splits:
            return list_top(splits, size, NULL, 0, nodes, max_nodes)
        counts = self.trees.ensemble.leaf_counts[start + tree:start + tree + size + 1]
        cdef double[::1] rows_before = np.concatenate([[0], np.cumsum(counts, dtype=np.float64)])
        cdef double min_rows = max(rows_before[size + 1] / max_splits, 1)
        while not n_nodes:
            n_nodes = list_top(splits, size, &rows_before[0], min_rows, nodes, max_nodes)
            min_rows *= 1.125
        return n_nodes

    cdef int _halve_values(self) except -1:
        """Copy the leaf values for `add_by_shuffles`, with room for it to read past the last."""
        cdef Py_ssize_t leaf, n_leaves = self.trees.starts[self.trees.n_trees] + self.trees.n_trees
        cdef uint64_t bits
        self.to_high_words = n_leaves
        self.low_words = <uint32_t*>self.arena.take(2 * (n_leaves + TABLE_WORDS), sizeof(uint32_t))
        for leaf in range(n_leaves):
            bits = double_bits(self.trees.values[leaf])
            self.low_words[leaf], self.low_words[n_leaves + leaf] = bits, bits >> 32
        return 0

    def use_slots(self, Conditions conditions, const uint32_t[::1] slots):
        cdef Py_ssize_t i
        self.conditions, self.splits = conditions, None
        for i in range(slots.shape[0]):
            self.steps[i] |= <uint64_t>(self.n_sets + slots[i]) * UNITS_PER_SET << 3 * PLACE_BITS

    cdef Py_ssize_t scratch_sets(self) noexcept nogil:
        return self.conditions.scratch_sets() + self.n_sets

    cdef void load(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, RowSet* scratch
    ) noexcept nogil:
        """Evaluate the conditions for at most `SET_ROWS` rows."""
        cdef int k
        for k in range(IN_TURN):
            fill(scratch + k, ~NO_BITS)
        self.conditions.evaluate(rows, start, count, scratch + self.n_sets)

    cdef void find_exits(
        self, const Py_ssize_t* trees, Py_ssize_t n_trees, Py_ssize_t count, RowSet* scratch,
        uint8_t* exits, Py_ssize_t stride,
    ) noexcept nogil:
        """Write the exits of the `count` loaded rows, `stride` bytes further for each tree.

        A tree gets `SET_ROWS` low bytes. Unless the tops `are_whole`, as many high bytes follow.
        """
        cdef const uint64_t* steps[IN_TURN]
        cdef Py_ssize_t n_steps[IN_TURN]
        cdef Py_ssize_t t, k, j
        cdef Bits no_rows = ~scratch.parts[0]  # With a constant, the compiler would call memset.
        for t from 0 <= t < n_trees by IN_TURN:
            for k in range(IN_TURN):
                n_steps[k] = 0
            for k in range(min(IN_TURN, n_trees - t)):
                steps[k] = self.steps + self.starts[trees[t + k]]
                n_steps[k] = self.starts[trees[t + k] + 1] - self.starts[trees[t + k]]
                for j in range(7):
                    fill(scratch + IN_TURN * (n_steps[k] + 1 + j) + k, no_rows)
            take_steps(steps, n_steps, count, scratch)
            for k in range(min(IN_TURN, n_trees - t)):
                write_exits(
                    scratch + k, n_steps[k], count, not self.are_whole, exits + (t + k) * stride
                )


cdef inline void take_step(uint64_t step, uint64_t** parts, int n_parts, int k) noexcept nogil:
    """Fill one set `beyond` of the tree whose turn is `k`."""
    cdef uint64_t first = bit_field(step, 0, PLACE_BITS), slot = step >> 3 * PLACE_BITS
    cdef uint64_t end = bit_field(step, PLACE_BITS, PLACE_BITS)
    cdef uint64_t middle = bit_field(step, 2 * PLACE_BITS, PLACE_BITS)
    cdef Bits found[PARTS]
    cdef int part
    for part in range(n_parts):
        found[part] = (<Bits*>(parts[part] + first))[k * PARTS] & (<Bits*>(parts[part] + slot))[0]
        found[part] = found[part] | (<Bits*>(parts[part] + end))[k * PARTS]
    for part in range(n_parts):
        (<Bits*>(parts[part] + middle))[k * PARTS] = found[part]


cdef void take_steps(
    const uint64_t** steps, const Py_ssize_t* n_steps, Py_ssize_t count, RowSet* sets
) noexcept nogil:
    if count <= VECTOR_BITS:
        take_steps_in_parts(steps, n_steps, sets, 1)
    else:
        take_steps_in_parts(steps, n_steps, sets, PARTS)


cdef inline void take_steps_in_parts(
    const uint64_t** steps, const Py_ssize_t* n_steps, RowSet* sets, int n_parts
) noexcept nogil:
    # With a pointer for each part, every address is a base and a scaled index.
    cdef uint64_t* parts[PARTS]
    cdef const uint64_t* own[IN_TURN]
    cdef Py_ssize_t i, k, n_in_turn = n_steps[0]
    for k in range(n_parts):
        parts[k] = <uint64_t*>opaque(<uint64_t>&sets.parts[k])
    for k in range(IN_TURN):
        own[k], n_in_turn = steps[k], min(n_in_turn, n_steps[k])
    for i in range(n_in_turn):
        for k in range(IN_TURN):
            take_step(own[k][i], parts, n_parts, k)
    for k in range(IN_TURN):
        for i in range(n_in_turn, n_steps[k]):
            take_step(own[k][i], parts, n_parts, k)


cdef inline void write_exits(
    const RowSet* beyond, Py_ssize_t n_steps, Py_ssize_t count, bint has_high_bytes, uint8_t* exits
) noexcept nogil:
    cdef Bits low[8]
    cdef Bits high[8]
    cdef Py_ssize_t part, k
    for part in range((count + VECTOR_BITS - 1) // VECTOR_BITS):
        if has_high_bytes:
            # There are under 512 exits, so the high byte has one digit.
            for k in range(8):
                high[k] = NO_BITS
            if n_steps >= BYTE_EXITS:
                high[0] = beyond[IN_TURN * BYTE_EXITS].parts[part]
            transpose_eight(high, <Bits*>(exits + SET_ROWS) + 8 * part, 1, 1)
        find_low_digits(&beyond.parts[part], n_steps // 8 + 1, low)
        transpose_eight(low, <Bits*>exits + 8 * part, 1, 1)


cdef inline void find_low_digits(
    const Bits* beyond, Py_ssize_t n_eights, Bits* digits
) noexcept nogil:
    """Find the low 8 binary digits of each row's exit. The sets after the last exit are empty."""
    cdef Py_ssize_t i, k
    cdef bint is_odd = True  # Whether the next multiple of 64 is an odd one.
    for k in range(8):
        digits[k] = NO_BITS
    while True:
        for i in range(1, 9):
            for k in range(1, 8):
                digits[trailing_zeros(k)] = digits[trailing_zeros(k)] ^ beyond[k * IN_TURN * PARTS]
            beyond += 8 * IN_TURN * PARTS
            n_eights -= 1
            if n_eights == 0:
                for k in range(6, -1, -1):
                    digits[k] = digits[k] ^ digits[k + 1]
                return
            if i < 8:
                digits[3 + trailing_zeros(i)] = digits[3 + trailing_zeros(i)] ^ beyond[0]
        if is_odd:
            digits[6] = digits[6] ^ beyond[0]
        else:
            digits[7] = digits[7] ^ beyond[0]
        is_odd = not is_odd


@cython.final
cdef class BitsetTraversal(Routing):
    """Routes rows through trees that are small enough to be their own tops."""

    cdef TreeTops tree_tops
    cdef RowSet* scratch
    cdef uint32_t places[SET_ROWS]  # Each row's `place_of_total`.

    def __init__(self, trees, rows, result, TreeTops tree_tops not None, bint as_probabilities):
        Routing.__init__(self, trees, rows, result, as_probabilities)
        self.tree_tops = tree_tops

    cdef int prepare(self, int n_workers) except -1:
        cdef int32_t row
        for row in range(SET_ROWS):
            self.places[row] = place_of_total(row)
        self.rows_per_task = SET_ROWS
        self.scratch = <RowSet*>self.arena.take(
            n_workers * self.tree_tops.scratch_sets(), sizeof(RowSet)
        )
        return 0

    cdef int process(self, Py_ssize_t start, Py_ssize_t count, int worker) except -1 nogil:
        cdef RowSet* scratch = self.scratch + worker * self.tree_tops.scratch_sets()
        cdef Output output = self.begin(start, count)
        cdef Py_ssize_t k
        self.tree_tops.load(self.rows, start, count, scratch)
        if output.scores != NULL and self.tree_tops.low_words != NULL:
            for k in range(self.trees.n_outputs):
                self.sum_output(k, count, scratch, output.scores + k)
        else:
            self.collect_all(count, scratch, output)
        self.finish(start, count)
        return 0

    cdef void sum_output(
        self, Py_ssize_t output, Py_ssize_t count, RowSet* scratch, double* scores
    ) noexcept nogil:
        """Add up a score whose trees have a plain number in each leaf, as boosters' do."""
        cdef Bits leaves[TREES_AT_ONCE * 8 * PARTS]
        cdef double totals[SET_ROWS]
        cdef const Py_ssize_t* trees
        cdef Py_ssize_t i, n_trees, done = self.tree_tops.output_starts[output]
        for i in range(SET_ROWS):
            totals[i] = self.trees.base[output]
        while done < self.tree_tops.output_starts[output + 1]:
            n_trees = min(TREES_AT_ONCE, self.tree_tops.output_starts[output + 1] - done)
            trees = &self.tree_tops.by_output[done]
            self.tree_tops.find_exits(trees, n_trees, count, scratch, <uint8_t*>leaves, SET_ROWS)
            self.add_leaves(trees, n_trees, <uint8_t*>leaves, count, totals)
            done += n_trees
        for i in range(count):
            scores[i * self.trees.n_outputs] = totals[self.places[i]]

    cdef void add_leaves(
        self, const Py_ssize_t* trees, Py_ssize_t n_trees, const uint8_t* leaves, Py_ssize_t count,
        double* totals,
    ) noexcept nogil:
        """Add trees in order, as `collect` does."""
        cdef const double* values[TREES_AT_ONCE]
        cdef const uint32_t* low_words[TREES_AT_ONCE]
        cdef const int64_t* starts = self.trees.starts
        cdef Py_ssize_t t, tree, max_leaves = 0, to_high_words = self.tree_tops.to_high_words
        for t in range(n_trees):
            tree = trees[t]
            values[t] = self.trees.values + starts[tree] + tree
            low_words[t] = self.tree_tops.low_words + starts[tree] + tree
            max_leaves = max(max_leaves, starts[tree + 1] - starts[tree] + 1)
        if max_leaves <= TABLE_WORDS:
            add_by_shuffles(low_words, to_high_words, 1, n_trees, leaves, count, totals)
        elif max_leaves <= 2 * TABLE_WORDS:
            add_by_shuffles(low_words, to_high_words, 2, n_trees, leaves, count, totals)
        else:
            add_by_loads(values, n_trees, leaves, count, totals)

    cdef void collect_all(self, Py_ssize_t count, RowSet* scratch, Output output) noexcept nogil:
        cdef Bits leaves[TREES_AT_ONCE * 8 * PARTS]
        cdef Py_ssize_t trees[TREES_AT_ONCE]
        cdef Py_ssize_t t, n_trees, done = 0
        while done < self.trees.n_trees:
            n_trees = min(TREES_AT_ONCE, self.trees.n_trees - done)
            for t in range(n_trees):
                trees[t] = done + t
            self.tree_tops.find_exits(trees, n_trees, count, scratch, <uint8_t*>leaves, SET_ROWS)
            collect(self.trees, done, n_trees, <uint8_t*>leaves, SET_ROWS, count, output)
            done += n_trees
