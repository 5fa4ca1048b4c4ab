"""Histograms: the sums of gradient, hessian and count in each bin.

Rows are added to packed cells in a task's scratch. A small node's histogram stays packed. A large
node's is wide: its cells are flushed into three planes before they can overflow. Histograms hold
cumulative sums, so that one subtraction gives the larger child's, ready for the search.
"""

cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from boostcore._common.cells cimport (
    COUNTS, GRADIENTS, HESSIANS, ROW_MASK, cell_of_entry, count_planes, pack, padded, subtract,
    sums_through,
)
from boostcore._common.partition cimport code_at, code_t
from boostcore._common.simd cimport in_byte_register, load_eight_bytes, prefetch_to_l1
from boostcore._hist.row_partition cimport ORDINARY, OUTLYING, entries_of, span_of

cdef enum:
    # The two feature groups of a row-major block take turns on this many rows, so that each keeps
    # its cells in the L1 cache.
    MAX_BLOCK_ROWS = 1024
    MIN_BLOCK_ROWS = 256
    LOOKAHEAD = 24
    MAX_BUNDLES = 16


# One turn of one feature group. It fetches the rows of `entries` and adds them. If another group,
# its partner, shares the row-major block, it also copies the partner's bins to `listed`. Meanwhile
# it adds the `n_listed` rows that the partner copied in the turn before. Fetching is slower than
# adding, and this way it never pauses.
cdef struct Pass:
    Cell* cells
    const Entry* entries
    Py_ssize_t count
    const Entry* listed_entries
    Py_ssize_t n_listed
    uint8_t* listed
    Py_ssize_t to_partner  # in bytes; 0 if there is none


cdef struct RowBins:
    const uint8_t* bins
    uint64_t first_eight


cdef inline RowBins row_at(const uint8_t* bins) noexcept nogil:
    return RowBins(bins, load_eight_bytes(bins))


cdef inline void add_row(Cell* cells, Entry entry, RowBins row, const int n) noexcept nogil:
    """The innermost step of training. With the number of bundles a constant, they unroll.

    It runs at about one store a cycle if few other instructions compete, which takes a mix: the
    first eight bins come from one load, and the rest from a load each.
    """
    cdef Py_ssize_t bundle
    cdef uint64_t word = row.first_eight
    cdef Cell cell = cell_of_entry(entry)
    for bundle in range(0, min(n, 8), 2):
        word = in_byte_register(word)
        (cells + 256 * bundle)[word & 0xFF] += cell
        if bundle + 1 < n:
            (cells + 256 * (bundle + 1))[word >> 8 & 0xFF] += cell
        word >>= 16
    for bundle in range(8, n):
        (cells + 256 * bundle)[row.bins[bundle]] += cell


cdef inline RowBins add_fetched_row(
    Pass rows, Py_ssize_t i, RowBins row, const uint8_t* codes, Py_ssize_t stride,
    const int n_bundles, const bint lists,
) noexcept nogil:
    """Add row `i` and return the next, which is loaded first so that it waits for no store."""
    cdef RowBins following = row_at(codes + (rows.entries[i + 1] & ROW_MASK) * stride)
    prefetch_to_l1(codes + (rows.entries[i + LOOKAHEAD] & ROW_MASK) * stride)
    add_row(rows.cells, rows.entries[i], row, n_bundles)
    if lists:
        memcpy(rows.listed + i * MAX_BUNDLES, row.bins + rows.to_partner, MAX_BUNDLES)
    return following


cdef inline void add_bundles(
    Pass rows, const uint8_t* codes, Py_ssize_t stride, const int n_bundles
) noexcept nogil:
    cdef Py_ssize_t i, n_both = min(rows.count, rows.n_listed)
    cdef RowBins row = row_at(codes + (rows.entries[0] & ROW_MASK) * stride)
    if not rows.to_partner:
        for i in range(rows.count):
            row = add_fetched_row(rows, i, row, codes, stride, n_bundles, False)
        return
    for i in range(n_both):
        add_row(
            rows.cells, rows.listed_entries[i], row_at(rows.listed + i * MAX_BUNDLES), n_bundles
        )
        row = add_fetched_row(rows, i, row, codes, stride, n_bundles, True)
    for i in range(n_both, rows.n_listed):
        add_row(
            rows.cells, rows.listed_entries[i], row_at(rows.listed + i * MAX_BUNDLES), n_bundles
        )
    for i in range(n_both, rows.count):
        row = add_fetched_row(rows, i, row, codes, stride, n_bundles, True)


cdef inline void add_four_widths(
    Pass rows, const uint8_t* codes, const GroupLayout* group, const int max_bundles
) noexcept nogil:
    if group.n_bundles == max_bundles:
        add_bundles(rows, codes, group.stride, max_bundles)
    elif group.n_bundles == max_bundles - 1:
        add_bundles(rows, codes, group.stride, max_bundles - 1)
    elif group.n_bundles == max_bundles - 2:
        add_bundles(rows, codes, group.stride, max_bundles - 2)
    else:
        add_bundles(rows, codes, group.stride, max_bundles - 3)


cdef inline void add_column(Pass rows, const code_t* codes) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(rows.count):
        rows.cells[codes[rows.entries[i] & ROW_MASK]] += cell_of_entry(rows.entries[i])


cdef inline void add_sparse_rows(
    Pass rows, const uint32_t* codes, const int64_t* starts
) noexcept nogil:
    cdef Py_ssize_t i, row, stored
    cdef Cell cell
    for i in range(rows.count):
        prefetch_to_l1(starts + (rows.entries[i + LOOKAHEAD] & ROW_MASK))
        prefetch_to_l1(codes + starts[rows.entries[i + LOOKAHEAD // 3] & ROW_MASK])
        row, cell = rows.entries[i] & ROW_MASK, cell_of_entry(rows.entries[i])
        for stored in range(starts[row], starts[row + 1]):
            rows.cells[codes[stored]] += cell


cdef void add_entries(Pass rows, const GroupLayout* group, Py_ssize_t first_row) noexcept nogil:
    cdef const uint8_t* codes = <const uint8_t*>group.codes + first_row * group.stride
    if group.row_starts != NULL:
        add_sparse_rows(rows, <const uint32_t*>group.codes, group.row_starts + first_row)
    elif group.n_bundles == 0 and group.stride == 2:
        add_column(rows, <const uint16_t*>codes)
    elif group.n_bundles == 0:
        add_column(rows, <const uint32_t*>codes)
    elif group.n_bundles > 12:
        add_four_widths(rows, codes, group, 16)
    elif group.n_bundles > 8:
        add_four_widths(rows, codes, group, 12)
    elif group.n_bundles > 4:
        add_four_widths(rows, codes, group, 8)
    else:
        add_four_widths(rows, codes, group, 4)


cdef inline bint share_a_block(const GroupLayout* first, const GroupLayout* second) noexcept nogil:
    return first.n_bundles != 0 and second.codes == <const char*>first.codes + first.n_bundles


cdef void add_to_plane(
    Cell* plane, const GroupLayout* group, Py_ssize_t row, Cell value
) noexcept nogil:
    """Add one part of an outlying row, which no cell could hold."""
    cdef const uint8_t* codes = <const uint8_t*>group.codes + row * group.stride
    cdef Py_ssize_t i
    if group.n_bundles:
        for i in range(group.n_bundles):
            plane[256 * i + codes[i]] += value
    elif group.row_starts != NULL:
        for i in range(group.row_starts[row], group.row_starts[row + 1]):
            plane[(<const uint32_t*>group.codes)[i]] += value
    else:
        plane[code_at(group.codes, group.stride, row)] += value


cdef inline void add_unpacked(
    Cell* planes, Py_ssize_t plane, const Cell* cells, Py_ssize_t count, const int sign
) noexcept nogil:
    cdef Py_ssize_t i
    # Shifting the gradient into the unsigned range spares AVX2 a signed 64-bit shift.
    cdef Cell half = 1 << 23
    for i in range(count):
        planes[GRADIENTS * plane + i] += sign * (((cells[i] >> 40) ^ half) - half)
    for i in range(count):
        planes[HESSIANS * plane + i] += sign * (cells[i] >> 16 & 0xFFFFFF)
    for i in range(count):
        planes[COUNTS * plane + i] += sign * (cells[i] & 0xFFFF)


cdef inline void cumulate_plane(
    const Feature* feature, Cell* sums, Cell total, Cell* running_sums
) noexcept nogil:
    cdef Py_ssize_t i, n_cells = feature.n_bins + 1
    cdef Cell running = 0
    if feature.implied:
        for i in range(n_cells):
            running += sums[i]
        sums[feature.column.common] += total - running
        running = 0
    for i in range(0, n_cells & ~3, 4):
        running_sums[i] = running = running + sums[i]
        running_sums[i + 1] = running = running + sums[i + 1]
        running_sums[i + 2] = running = running + sums[i + 2]
        running_sums[i + 3] = running = running + sums[i + 3]
    for i in range(n_cells & ~3, padded(n_cells)):
        running_sums[i] = running = running + (sums[i] if i < n_cells else 0)


cdef inline void take_from(
    Histogram* parent, const Histogram* child, Py_ssize_t offset, Py_ssize_t n_cells
) noexcept nogil:
    if parent == NULL:
        return
    cdef Py_ssize_t i, part, plane = child.plane
    cdef const Cell* cells = child.cells + offset
    cdef Cell* remainder = parent.cells + offset
    if parent.plane != plane:
        add_unpacked(remainder, parent.plane, cells, n_cells, -1)
        return
    for part in range(count_planes(plane != 0)):
        for i in range(part * plane, part * plane + n_cells):
            remainder[i] -= cells[i]


cdef Cumulative cumulative_sums(
    const Histogram* histogram, const Feature* feature, Sums total, Cell* scratch
) noexcept nogil:
    """Return a feature's cumulative sums. In a sparse group they are built in `scratch`."""
    cdef Cumulative stored = bins_of(histogram, feature)
    cdef Py_ssize_t i, plane = padded(feature.n_bins + 1)
    cdef Sums left
    if not feature.n_thresholds:
        return stored
    for i in range(plane):
        left = sums_through(stored, i) if i < feature.n_thresholds else Sums(0, 0, 0)
        if i >= feature.column.common:
            left = subtract(total, left)
        scratch[GRADIENTS * plane + i], scratch[HESSIANS * plane + i] = left.gradient, left.hessian
        scratch[COUNTS * plane + i] = left.count
    return Cumulative(scratch, plane)


cdef inline Cell* cells_at(const Scratch* scratch, int64_t cell) noexcept nogil:
    return scratch.cells + (cell - scratch.first_cell)


cdef inline void move_cells(Cell* source, Cell* target, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] += source[i]
        source[i] = 0


cdef void flush(
    const Scratch* source, const Scratch* target, int64_t start, Py_ssize_t count
) noexcept nogil:
    """Move packed cells into planes."""
    add_unpacked(sums_at(target, 0, start), target.n_cells, cells_at(source, start), count, 1)
    memset(cells_at(source, start), 0, count * sizeof(Cell))


cdef void collect(
    const Segment* segment, const Scratch* source, const Scratch* target
) noexcept nogil:
    """Move all that `source` has of a segment to the final sums of `target`, which it may be."""
    cdef Py_ssize_t plane, group = segment.group - source.first_group
    cdef int64_t start = segment.start
    if source.wide and source.n_pending[group]:
        flush(source, target, start, segment.n_summed)
    if source != target and (source.has_planes[group] or not source.wide):
        for plane in range(count_planes(source.wide)):
            move_cells(
                sums_at(source, plane, start), sums_at(target, plane, start), segment.n_summed
            )


cdef void cumulate(
    const Feature* feature, const Scratch* scratch, Sums total, Histogram* histogram,
    Histogram* parent,
) noexcept nogil:
    """Write a feature's collected sums to `histogram`, and take them from `parent` if given."""
    cdef Py_ssize_t plane
    cdef Cell totals[N_PLANES]
    totals[GRADIENTS], totals[HESSIANS] = total.gradient, total.hessian
    totals[COUNTS] = total.count
    if not scratch.wide:
        totals[0] = pack(total.gradient, total.hessian, total.count)
    for plane in range(count_planes(scratch.wide)):
        cumulate_plane(
            feature, sums_at(scratch, plane, feature.source), totals[plane],
            histogram.cells + plane * histogram.plane + feature.offset,
        )
    take_from(parent, histogram, feature.offset, padded(feature.n_bins + 1))


cdef void copy_sparse_group(
    const GroupLayout* group, const Scratch* scratch, Histogram* histogram, Histogram* parent
) noexcept nogil:
    """Do what `cumulate` does for a whole sparse group, whose sums need no adding up."""
    cdef Py_ssize_t plane, n_cells = padded(group.n_cells)
    for plane in range(count_planes(scratch.wide)):
        memcpy(
            histogram.cells + plane * histogram.plane + group.offset,
            sums_at(scratch, plane, group.start),
            n_cells * sizeof(Cell),
        )
    take_from(parent, histogram, group.offset, n_cells)


cdef void clear(const Segment* segment, const Scratch* scratch) noexcept nogil:
    cdef Py_ssize_t plane
    for plane in range(count_planes(scratch.wide)):
        memset(sums_at(scratch, plane, segment.start), 0, segment.n_summed * sizeof(Cell))
        if segment.n_targets:
            memset(
                sums_at(scratch, plane, segment.first_target), 0, segment.n_targets * sizeof(Cell)
            )


cdef Histograms borrow_histograms(Layout layout, Gradients gradients, ThreadPool pool):
    """Take the pool's spare histograms, or make new ones if they are too small for this layout.

    This way growers that run in turn, such as those of a fit's folds, use the same memory.
    """
    cdef Histograms histograms
    try:
        histograms = pool.spare_histograms.pop()
    except IndexError:
        histograms = Histograms.__new__(Histograms)
    cdef Capacity old = histograms.capacity
    cdef Capacity new = Capacity(
        max(old.n_histogram_cells, layout.n_histogram_cells),
        max(old.max_pair_cells, layout.max_pair_cells),
        max(old.n_features, layout.n_features),
        max(old.n_workers, pool.size),
    )
    if memcmp(&old, &new, sizeof(Capacity)):
        allocate(histograms, new)
    histograms.layout, histograms.gradients = layout, gradients
    return histograms


cdef int allocate(Histograms self, Capacity capacity) except -1:
    """Free all memory, and make new scratch."""
    self.capacity, self.arena = capacity, Arena()
    self.free[0] = self.free[1] = NULL
    self.worker_cells = <Cell**>self.arena.take(capacity.n_workers, sizeof(Cell*))
    for worker in range(capacity.n_workers):
        self.worker_cells[worker] = <Cell*>self.arena.take(
            (1 + N_PLANES) * capacity.max_pair_cells, sizeof(Cell)
        )
    return 0


@cython.final
cdef class Histograms:
    """The tasks' scratch, and the nodes' histograms. `borrow_histograms` makes them.

    A task that sums all of a node's rows uses its worker's cells. One that sums a part of them gets
    some of `part_cells`, where the sums can wait to be merged.
    """

    cdef int give_back(self, ThreadPool pool) except -1:
        self.layout, self.gradients = None, None
        pool.spare_histograms.append(self)
        return 0

    cdef int64_t size_of(self, bint wide) noexcept nogil:
        """The same for every process, so that all drop the same histograms."""
        return count_planes(wide) * self.layout.n_feature_cells * sizeof(Cell)

    cdef Histogram* acquire(self, bint wide) except NULL nogil:
        cdef Histogram* histogram = self.free[wide]
        cdef int64_t size
        if histogram == NULL:
            size = count_planes(wide) * self.capacity.n_histogram_cells * sizeof(Cell)
            histogram = <Histogram*>self.arena.take(64 + size + self.capacity.n_features, 1)
            histogram.cells = <Cell*>(<char*>histogram + 64)
            histogram.spent = <uint8_t*>histogram.cells + size
        histogram.plane = self.layout.n_histogram_cells if wide else 0
        self.free[wide] = histogram.next_free
        self.bytes_in_use += self.size_of(wide)
        return histogram

    cdef void release(self, Histogram* histogram) noexcept nogil:
        cdef bint wide = histogram.plane != 0
        histogram.next_free, self.free[wide] = self.free[wide], histogram
        self.bytes_in_use -= self.size_of(wide)

    cdef int reserve_parts(self, int64_t n_cells) except -1 nogil:
        if n_cells > self.n_part_cells:
            with gil:
                self.part_arena = Arena()
            self.n_part_cells = n_cells + n_cells // 4
            self.part_cells = <Cell*>self.part_arena.take(self.n_part_cells, sizeof(Cell))
        return 0

    cdef void add_rows(
        self, const Shard* shards, Py_ssize_t n_shards, int32_t node, int32_t part,
        int32_t n_parts, Scratch* scratch,
    ) noexcept nogil:
        """Add one of `n_parts` runs of a node's rows. A run may begin and end within a shard."""
        cdef int32_t index, first = scratch.first_group, end = scratch.end_group
        cdef const GroupLayout* group = &self.layout.groups[first]
        cdef bint is_block = end - first == 2 and share_a_block(group, group + 1)
        cdef const Shard* shard
        cdef const Entry* entries
        cdef Py_ssize_t number, count, skipped, low, high
        # The run's ends, in units of which each shard has `n_parts`.
        cdef Py_ssize_t start = part * n_shards, stop = start + n_shards
        cdef Py_ssize_t first_shard = start // n_parts, end_shard = (stop - 1) // n_parts + 1
        # Other threads have just written the lists, so all are asked for before any is needed.
        for number in range(first_shard, end_shard):
            prefetch_to_l1(entries_of(&shards[number], node, ORDINARY))
        for number in range(first_shard, end_shard):
            shard = &shards[number]
            low, high = max(start - number * n_parts, 0), min(stop - number * n_parts, n_parts)
            entries, count = entries_of(shard, node, ORDINARY), span_of(shard, node, ORDINARY).count
            if high - low < n_parts:
                skipped = count * low // n_parts
                entries, count = entries + skipped, count * high // n_parts - skipped
            if is_block:
                self._add_ordinary(entries, count, shard.first_row, first, first + 1, scratch)
            for index in range(first, end):
                if not is_block:
                    self._add_ordinary(entries, count, shard.first_row, index, index, scratch)
                if low == 0 and span_of(shard, node, OUTLYING).count:
                    self._add_outliers(shard, node, index, scratch)

    cdef void _add_ordinary(
        self, const Entry* entries, Py_ssize_t count, Py_ssize_t first_row, int32_t index,
        int32_t partner, Scratch* scratch,
    ) noexcept nogil:
        """Add ordinary rows to a group and to its partner, which may be the group itself."""
        cdef uint8_t listed[MAX_BLOCK_ROWS * MAX_BUNDLES]
        cdef const GroupLayout* groups = self.layout.groups
        cdef Py_ssize_t i, row, own, n_left = count
        cdef Py_ssize_t block = min(max(n_left // 4 + 1, MIN_BLOCK_ROWS), MAX_BLOCK_ROWS)
        cdef Pass rows = Pass(NULL, entries, 0, NULL, 0, &listed[0], 0)
        if groups[index].n_bundles:
            for i in range(min(n_left, <Py_ssize_t>LOOKAHEAD)):
                row = first_row + (rows.entries[i] & ROW_MASK)
                prefetch_to_l1(<const char*>groups[index].codes + row * groups[index].stride)
        while n_left or rows.n_listed:
            own = index - scratch.first_group
            rows.cells, rows.count = cells_at(scratch, groups[index].start), min(block, n_left)
            rows.to_partner = <const char*>groups[partner].codes - <const char*>groups[index].codes
            if scratch.n_pending[own] + rows.count + rows.n_listed > self.gradients.capacity:
                flush(scratch, scratch, groups[index].start, groups[index].n_summed)
                scratch.n_pending[own], scratch.has_planes[own] = 0, True
            scratch.n_pending[own] += rows.count + rows.n_listed
            add_entries(rows, &groups[index], first_row)
            rows.listed_entries, rows.n_listed = rows.entries, rows.count if partner != index else 0
            rows.entries, n_left = rows.entries + rows.count, n_left - rows.count
            index, partner = partner, index

    cdef void _add_outliers(
        self, const Shard* shard, int32_t node, int32_t index, Scratch* scratch
    ) noexcept nogil:
        cdef const GroupLayout* group = &self.layout.groups[index]
        cdef const Entry* entries = entries_of(shard, node, OUTLYING)
        cdef Py_ssize_t i, row, count = span_of(shard, node, OUTLYING).count
        cdef Sums sums
        if not scratch.wide:
            add_entries(
                Pass(cells_at(scratch, group.start), entries, count, NULL, 0, NULL, 0),
                group, shard.first_row,
            )
            return
        scratch.has_planes[index - scratch.first_group] = True
        for i in range(count):
            row = shard.first_row + (entries[i] & ROW_MASK)
            sums = self.gradients.outlier(row)
            add_to_plane(sums_at(scratch, GRADIENTS, group.start), group, row, sums.gradient)
            add_to_plane(sums_at(scratch, HESSIANS, group.start), group, row, sums.hessian)
            add_to_plane(sums_at(scratch, COUNTS, group.start), group, row, sums.count)

    cdef void unbundle(self, const Segment* segment, const Scratch* scratch) noexcept nogil:
        cdef const int32_t* pairs = segment.unbundling
        cdef Py_ssize_t i, plane, n_pairs = segment.n_unbundled
        cdef Cell* sums
        for plane in range(count_planes(scratch.wide)):
            sums = sums_at(scratch, plane, self.layout.groups[segment.group].start)
            for i in range(n_pairs):
                sums[pairs[2 * i + 1]] += sums[pairs[2 * i]]
