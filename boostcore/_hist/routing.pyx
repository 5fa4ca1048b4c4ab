"""Finding every row's leaf in a tree that was grown on a sample.

Each row has a byte, which holds the number of the first leaf below the node that it has reached.
One split after another updates these bytes, without moving any rows.
"""

cimport cython
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memset

from boostcore._common.partition cimport code_at
from boostcore._common.simd cimport trailing_zeros
from boostcore._hist.grower cimport HistogramGrower
from boostcore._hist.layout cimport Feature
from boostcore._hist.row_bitmap cimport bits_of
from boostcore._hist.row_partition cimport first_stored_from, sends_right
from boostcore._tree cimport Node

# A leaf's number must fit a byte.
MAX_ROUTED_LEAVES = 256

cdef enum:
    # A set of categories is tested as this many ranges at most. With more, looking up is faster.
    MAX_RANGES = 16


cdef void apply_to_bytes(
    RoutedSplit split, Py_ssize_t first, Py_ssize_t count, uint8_t* leaves
) noexcept nogil:
    """The usual case, a range of adjacent one-byte codes, is tested for all rows in vectors."""
    cdef const uint8_t* codes = <const uint8_t*>split.column.codes + first
    cdef uint8_t first_right = split.rule.first_right, n_right = split.rule.n_right
    cdef uint8_t step = split.right - split.left, moves
    cdef Py_ssize_t i
    for i in range(count):
        moves = (leaves[i] == split.left) & (<uint8_t>(codes[i] - first_right) < n_right)
        leaves[i] += step if moves else <uint8_t>0


cdef void apply_to_dense(
    RoutedSplit split, Py_ssize_t first, Py_ssize_t count, uint8_t* leaves
) noexcept nogil:
    """Find the node's rows in vectors, and look up only their codes."""
    cdef StoredColumn column = split.column[0]
    cdef const char* codes = <const char*>column.codes + first * column.stride
    cdef uint8_t in_node[BLOCK_ROWS]
    cdef uint8_t step = split.right - split.left
    cdef Py_ssize_t i, word
    cdef uint64_t bits
    for i in range(count):
        in_node[i] = leaves[i] == split.left
    memset(in_node + count, 0, BLOCK_ROWS - count)
    for word in range((count + 63) // 64):
        bits = bits_of(in_node + 64 * word)
        while bits:
            i = 64 * word + trailing_zeros(bits)
            leaves[i] += step * sends_right(
                &split.rule, code_at(codes + i * column.stride, column.code_size, 0)
            )
            bits &= bits - 1


cdef void apply_to_sparse(
    RoutedSplit split, Py_ssize_t first, Py_ssize_t count, uint8_t* leaves
) noexcept nogil:
    """Send all the node's rows the way of the common bin, and then correct the stored ones."""
    cdef const StoredColumn* column = split.column
    cdef uint8_t usual = split.left
    cdef Py_ssize_t i, stored
    if sends_right(&split.rule, column.common):
        usual = split.right
        for i in range(count):
            leaves[i] = usual if leaves[i] == split.left else leaves[i]
    for stored in range(first_stored_from(column, first), first_stored_from(column, first + count)):
        i = column.rows[stored] - first
        if leaves[i] != usual:
            continue
        if sends_right(&split.rule, code_at(column.codes, column.code_size, stored)):
            leaves[i] = split.right
        else:
            leaves[i] = split.left


cdef inline bint has_adjacent_bytes(const StoredColumn* column) noexcept nogil:
    return column.rows == NULL and column.stride == 1


cdef int32_t list_ranges(RoutedSplit split, int32_t n_codes, RoutedSplit* ranges) noexcept:
    """Write a split for each range of codes that go right. Return their number, or -1."""
    cdef int32_t code, n_ranges = 0
    for code in range(n_codes):
        if not split.rule.goes_right[code]:
            continue
        if code and split.rule.goes_right[code - 1]:
            ranges[n_ranges - 1].rule.n_right += 1
            continue
        if n_ranges == MAX_RANGES:
            return -1
        ranges[n_ranges] = split
        ranges[n_ranges].rule = SplitRule(NULL, 0, NULL, code, 1)
        n_ranges += 1
    return n_ranges


cdef int add_split(
    Routes self, HistogramGrower grower, const Node* node, uint8_t left, uint8_t right
) except -1:
    cdef const Feature* feature = &grower.layout.features[grower.layout.positions[node.feature]]
    cdef RoutedSplit split
    cdef const int32_t* listed
    cdef uint8_t* goes_right
    cdef int32_t i, n_ranges, last_left = 0
    split.column, split.left, split.right = &feature.column, left, right
    if node.categorical:
        goes_right = <uint8_t*>self.arena.take(feature.n_bins + 1, 1)
        memset(goes_right, not node.missing_left, feature.n_bins + 1)
        listed = grower.categories + <int64_t>node.threshold
        for i in range(1, listed[0] + 1):
            goes_right[listed[i]] = node.missing_left
        split.rule = SplitRule(NULL, 0, goes_right, 0, 0)
        if has_adjacent_bytes(split.column):
            n_ranges = list_ranges(split, feature.n_bins + 1, self.splits + self.n_splits)
            if n_ranges >= 0:
                self.n_splits += n_ranges
                return 0
    else:
        while last_left + 1 < feature.n_bins and feature.edges[last_left] < node.threshold:
            last_left += 1
        split.rule = SplitRule(
            NULL, 0, NULL, last_left + 1, feature.n_bins - last_left - node.missing_left
        )
    self.splits[self.n_splits] = split
    self.n_splits += 1
    return 0


@cython.final
cdef class Routes:
    """The splits of a grower's last tree, which has at most `MAX_ROUTED_LEAVES`."""

    def __cinit__(self, HistogramGrower grower):
        self.arena = Arena()
        self.splits = <RoutedSplit*>self.arena.take(
            MAX_RANGES * grower.splits_below[0] + 1, sizeof(RoutedSplit)
        )
        cdef uint8_t* first_leaves = <uint8_t*>self.arena.take(grower.n_nodes, 1)
        cdef int32_t node, left
        for node in range(grower.n_nodes):
            left = grower.nodes[node].left
            if left:
                first_leaves[left] = first_leaves[node]
                first_leaves[left + 1] = first_leaves[node] + grower.splits_below[left] + 1
                add_split(
                    self, grower, &grower.nodes[node], first_leaves[left], first_leaves[left + 1]
                )
        self.columns = <const uint8_t**>self.arena.take(self.n_splits + 1, sizeof(void*))
        addresses = {
            <uintptr_t>split.column.codes
            for split in self.splits[:self.n_splits]
            if has_adjacent_bytes(split.column)
        }
        for address in addresses:
            self.columns[self.n_columns] = <const uint8_t*><uintptr_t>address
            self.n_columns += 1

    cdef void find_leaves(self, Py_ssize_t first, Py_ssize_t count, uint8_t* leaves) noexcept nogil:
        """Write the leaves of up to `BLOCK_ROWS` rows from `first` on."""
        cdef RoutedSplit split
        cdef int32_t i
        memset(leaves, 0, count)
        for i in range(self.n_splits):
            split = self.splits[i]
            if split.column.rows != NULL:
                apply_to_sparse(split, first, count, leaves)
            elif has_adjacent_bytes(split.column) and split.rule.goes_right == NULL:
                apply_to_bytes(split, first, count, leaves)
            else:
                apply_to_dense(split, first, count, leaves)
