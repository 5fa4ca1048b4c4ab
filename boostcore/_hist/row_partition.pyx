"""Which rows are in which node of a boosted tree.

The rows are divided into shards, and each shard keeps its own part of every node. One thread can
then partition a shard and sum it while it is in cache, and no two threads write near each other.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memmove

from boostcore._common.cells cimport ROW_MASK
from boostcore._common.partition cimport code_at, partition, partition_strided
from boostcore._hist.row_bitmap cimport set_all_rows, take_all, take_right, take_row

cdef enum:
    # Histogram passes look this far past a node's last entry. Whatever lies there is a valid row.
    LOOKAHEAD_ROOM = 64
    STRIDE = 8
    # Beyond two shards, a smaller one would cost each node more than another thread saves.
    MIN_SHARD_ROWS = 4096
    # A bitmap's cost follows the shard's rows, and a list's the node's. Up to this ratio of the
    # two, the bitmap is faster.
    MAX_ROWS_PER_SET_BIT = 4


cdef Py_ssize_t first_stored_from(const StoredColumn* column, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t middle, stored = 0, end = column.n_stored
    while stored < end:
        middle = (stored + end) // 2
        if column.rows[middle] < row:
            stored = middle + 1
        else:
            end = middle
    return stored


cdef int32_t pull_out(
    const StoredColumn* column, const SplitRule* rule, const Shard* shard, Span span, Entry* spare
) noexcept nogil:
    """Move to the end of a span the rows that go the other way than a sparse column's common bin.

    Those are few, so the runs between them are skipped and moved whole. Returns their number.
    """
    cdef Entry* entries = shard.entries + span.start
    cdef uint8_t usual = sends_right(rule, column.common)
    cdef Py_ssize_t stored, row, at = 0, settled = 0, n_pulled = 0
    for stored in range(first_stored_from(column, shard.first_row), column.n_stored):
        row = column.rows[stored] - shard.first_row
        if row >= shard.n_rows or at == span.count:
            break
        if sends_right(rule, code_at(column.codes, column.code_size, stored)) == usual:
            continue
        while at + STRIDE < span.count and <Py_ssize_t>(entries[at + STRIDE] & ROW_MASK) <= row:
            at += STRIDE
        while at < span.count and <Py_ssize_t>(entries[at] & ROW_MASK) < row:
            at += 1
        if at < span.count and <Py_ssize_t>(entries[at] & ROW_MASK) == row:
            spare[n_pulled] = entries[at]
            memmove(entries + settled - n_pulled, entries + settled, (at - settled) * sizeof(Entry))
            n_pulled += 1
            settled = at = at + 1
    memmove(entries + settled - n_pulled, entries + settled, (span.count - settled) * sizeof(Entry))
    memcpy(entries + span.count - n_pulled, spare, n_pulled * sizeof(Entry))
    return n_pulled


cdef int32_t take_stored(
    const StoredColumn* column, const SplitRule* rule, const Shard* shard, Entry* taken
) noexcept nogil:
    """Do what `pull_out` does for the node in the bitmap."""
    cdef uint8_t usual = sends_right(rule, column.common)
    cdef Py_ssize_t end = first_stored_from(column, shard.first_row + shard.n_rows)
    cdef Py_ssize_t stored, count = 0
    for stored in range(first_stored_from(column, shard.first_row), end):
        if sends_right(rule, code_at(column.codes, column.code_size, stored)) != usual:
            count += take_row(shard.bitmap, column.rows[stored] - shard.first_row, taken + count)
    return count


cdef inline void list_taken(Shard* shard, int32_t node, int kind, int32_t count) noexcept nogil:
    span_of(shard, node, kind)[0] = Span(shard.n_listed, count)
    shard.n_listed += count


cdef inline void keep_in_bitmap(Shard* shard, int32_t node) noexcept nogil:
    shard.bitmap_node = node
    span_of(shard, node, ORDINARY)[0] = Span(shard.n_listed, shard.n_rows - shard.n_listed)


cdef inline bint suits_bitmap(const Shard* shard, const StoredColumn* column) noexcept nogil:
    cdef bint is_full = MAX_ROWS_PER_SET_BIT * (shard.n_rows - shard.n_listed) > shard.n_rows
    return column.rows != NULL or (is_full and column.stride == column.code_size)


cdef void divide_bitmap(
    Shard* shard, int32_t staying, int32_t leaving, const StoredColumn* column,
    const SplitRule* rule,
) noexcept nogil:
    cdef Entry* taken = shard.entries + shard.n_listed
    if column.rows == NULL:
        list_taken(shard, leaving, ORDINARY, take_right(shard.bitmap, rule, taken))
    else:
        list_taken(shard, leaving, ORDINARY, take_stored(column, rule, shard, taken))
    keep_in_bitmap(shard, staying)


@cython.final
cdef class Shards:
    def __cinit__(self, Py_ssize_t n_rows, int n_workers):
        cdef Py_ssize_t index, first_row
        self.arena = Arena()
        self.n_rows = n_rows
        cdef Py_ssize_t n_busy = min(n_workers, max(n_rows // MIN_SHARD_ROWS, 2))
        self.n_shards = n_busy * ((n_rows - 1) // (n_busy * (ROW_MASK + 1)) + 1)
        # Whole cache lines of every per-row array belong to one shard.
        self.shard_size = ((n_rows - 1) // (64 * self.n_shards) + 1) * 64
        self.n_shards = (n_rows - 1) // self.shard_size + 1
        self.shards = <Shard*>self.arena.take(self.n_shards, sizeof(Shard))
        self.spare = <Entry*>self.arena.take(n_workers * self.shard_size, sizeof(Entry))
        self.flags = <uint8_t*>self.arena.take(n_workers * self.shard_size, 1)
        # Each shard has its nodes' lists, and then its entries by row.
        cdef Py_ssize_t room = self.shard_size + LOOKAHEAD_ROOM
        cdef Entry* entries = <Entry*>self.arena.take(2 * self.n_shards * room, sizeof(Entry))
        cdef uint64_t* words = <uint64_t*>self.arena.take(self.n_shards, self.shard_size // 8)
        cdef Shard* shard
        for index in range(self.n_shards):
            shard, first_row = &self.shards[index], index * self.shard_size
            shard.first_row, shard.n_rows = first_row, min(self.shard_size, n_rows - first_row)
            shard.entries = entries + 2 * index * room
            shard.bitmap = RowBitmap(words + first_row // 64, shard.entries + room, shard.n_rows)

    cdef int reserve(self, int32_t n_nodes) except -1 nogil:
        cdef Py_ssize_t index
        for index in range(self.n_shards):
            self.shards[index].spans = <Span*>self.arena.enlarge(
                self.shards[index].spans, n_nodes, N_KINDS * sizeof(Span)
            )
        return 0

    cdef uint8_t* flags_of(self, int worker) noexcept nogil:
        """A scratch byte for each row of a shard."""
        return self.flags + worker * self.shard_size

    cdef void sort_by_kind(self, Py_ssize_t index, bint mixed, int worker) noexcept nogil:
        """Put all rows into the root. If `mixed`, the worker's flags give each row's kind."""
        cdef Shard* shard = &self.shards[index]
        cdef SplitRule rule = SplitRule(self.flags_of(worker), 1, NULL, 0, 1)
        cdef int32_t kind, count = 0
        set_all_rows(shard.bitmap)
        shard.n_listed = 0
        for kind in range(OUTLYING, N_KINDS):
            if mixed:
                rule.first_right = kind
                count = take_right(shard.bitmap, &rule, shard.entries + shard.n_listed)
            list_taken(shard, 0, kind, count)
        keep_in_bitmap(shard, 0)
        if shard.n_listed:
            take_all(shard.bitmap, entries_of(shard, 0, ORDINARY))
        else:
            span_of(shard, 0, ORDINARY).start = shard.bitmap.by_row - shard.entries

    cdef void list_rows(self, Py_ssize_t index, int32_t node) noexcept nogil:
        """Fill a node's spans with its entries, if they are still in the bitmap."""
        cdef Shard* shard = &self.shards[index]
        if node > 0 and node == shard.bitmap_node:
            take_all(shard.bitmap, entries_of(shard, node, ORDINARY))
            shard.bitmap_node = -1

    cdef void divide(
        self, Py_ssize_t index, int32_t parent, int32_t left, int32_t right,
        const StoredColumn* column, SplitRule rule, int worker,
    ) noexcept nogil:
        """Give a shard's part of `parent` to its children. `rule` says which codes go right."""
        cdef Shard* shard = &self.shards[index]
        cdef Entry* spare = self.spare + worker * self.shard_size
        cdef Span span
        cdef int32_t kind, n_first, first = 0, first_listed_kind = ORDINARY
        if column.rows == NULL:
            rule.codes = <const char*>column.codes + shard.first_row * column.stride
            rule.code_size = column.code_size
        else:
            first = sends_right(&rule, column.common)
        if shard.bitmap_node == parent and suits_bitmap(shard, column):
            divide_bitmap(shard, right if first else left, left if first else right, column, &rule)
            first_listed_kind = OUTLYING
        elif shard.bitmap_node == parent:
            self.list_rows(index, parent)
            shard.bitmap_node = -1
        for kind in range(first_listed_kind, N_KINDS):
            span, n_first = span_of(shard, parent, kind)[0], 0
            if span.count and column.stride > column.code_size:
                n_first = partition_strided(
                    &rule, column.stride, shard.entries + span.start, span.count, ROW_MASK, spare
                )
            elif span.count and column.rows == NULL:
                n_first = partition(&rule, shard.entries + span.start, span.count, ROW_MASK, spare)
            elif span.count:
                n_first = span.count - pull_out(column, &rule, shard, span, spare)
            span_of(shard, right if first else left, kind)[0] = Span(span.start, n_first)
            span_of(shard, left if first else right, kind)[0] = Span(
                span.start + n_first, span.count - n_first
            )
