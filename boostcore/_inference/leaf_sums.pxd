# Adding the leaf values of several trees to the totals of a block of rows, tree after tree.
#
# `leaves` has `SET_ROWS` bytes for each tree, one for each row.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from boostcore._common.bitset cimport SET_ROWS
from boostcore._common.simd cimport (
    LANES, TABLE_WORDS, VECTOR_BYTES, Bits, Reals, in_byte_register, join_first_words,
    join_last_words, load_eight_bytes, look_up_words, select_words,
)

cdef enum:
    SUMS = 16  # Rows whose totals are in scalar registers at a time.


cdef inline size_t place_of_total(size_t row) noexcept nogil:
    """The totals are in the order in which `add_by_shuffles` produces the rows."""
    cdef size_t word = row % VECTOR_BYTES // 4
    cdef size_t vector = row % 4 * 2 + word // 2 % 2, lane = word // 4 * 2 + word % 2
    return row - row % VECTOR_BYTES + vector * LANES + lane


cdef inline void add_by_loads(
    const double** values, Py_ssize_t n_trees, const uint8_t* leaves, Py_ssize_t count,
    double* totals,
) noexcept nogil:
    """Read each value from memory. Loads are the bottleneck, so one load gets 8 leaf numbers."""
    cdef double sums[SUMS]
    cdef volatile double* own  # Volatile stops the compiler from vectorising, which is slower here.
    cdef const double* tree
    cdef uint64_t word = 0
    cdef Py_ssize_t row, t, k
    for row from 0 <= row < count by SUMS:
        own = totals + place_of_total(row)
        for k in range(SUMS):
            sums[k] = own[place_of_total(k)]
        for t in range(n_trees):
            tree = values[t]
            for k in range(0, SUMS, 2):
                word = word >> 16 if k % 8 else load_eight_bytes(leaves + t * SET_ROWS + row + k)
                word = in_byte_register(word)
                sums[k] += tree[word & 255]
                sums[k + 1] += tree[word >> 8 & 255]
        for k in range(SUMS):
            own[place_of_total(k)] = sums[k]


cdef inline Bits look_up(const uint32_t* words, int n_tables, Bits leaves) noexcept nogil:
    if n_tables == 1:
        return look_up_words(words, leaves)
    return select_words(
        leaves, look_up_words(words, leaves), look_up_words(words + TABLE_WORDS, leaves)
    )


cdef inline void add_by_shuffles(
    const uint32_t** low_words, Py_ssize_t to_high_words, int n_tables, Py_ssize_t n_trees,
    const uint8_t* leaves, Py_ssize_t count, double* totals,
) noexcept nogil:
    """Pick the values out of registers, for trees of at most `n_tables * TABLE_WORDS` leaves.

    The two 32-bit halves of the values are looked up apart, since a shuffle of 32-bit words serves
    twice the rows from twice the leaves. `n_tables` is the constant 1 or 2.
    """
    cdef Reals sums[8]
    cdef Bits numbers, low, high
    cdef Py_ssize_t row, t, k
    for row from 0 <= row < count by VECTOR_BYTES:
        for k in range(8):
            sums[k] = (<Reals*>(totals + row))[k]
        for t in range(n_trees):
            numbers = (<const Bits*>(leaves + t * SET_ROWS + row))[0]
            for k in range(4):
                low = look_up(low_words[t], n_tables, numbers >> 8 * k)
                high = look_up(low_words[t] + to_high_words, n_tables, numbers >> 8 * k)
                sums[2 * k] = sums[2 * k] + join_first_words(low, high)
                sums[2 * k + 1] = sums[2 * k + 1] + join_last_words(low, high)
        for k in range(8):
            (<Reals*>(totals + row))[k] = sums[k]
