"""Sums per bin.

Rows are added to packed cells in a worker's scratch. A small node's histogram stays packed. A
large node's is wide: its cells are flushed into three planes before they can overflow. Histograms
hold running sums, so that the larger child's come from one subtraction, ready to scan.
"""

cimport cython
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memset

from boostcore._cells cimport (
    COUNTS, GRADIENTS, HESSIANS, N_PLANES, ROW_MASK,
    cell_of_entry, pack, padded,
)
from boostcore._partition cimport Entry, code_at, code_t
from boostcore._shards cimport ORDINARY, OUTLYING, entries_of, span_of
from boostcore._simd cimport load_four_bytes, prefetch_to_l2

cdef enum:
    # Bands take turns on this many rows, whose bins then stay in L2 while the cells stay in L1.
    BLOCK = 2048
    LOOKAHEAD = 32


cdef inline void add_lanes(
    Cell* cells, const uint8_t* codes, Py_ssize_t stride, const int n_lanes,
    const Entry* entries, Py_ssize_t count,
) noexcept nogil:
    """The innermost loop of training. With `n_lanes` a constant, the lanes unroll."""
    cdef Py_ssize_t i, lane
    cdef const uint8_t* row
    cdef uint32_t word
    cdef Cell cell
    for i in range(count):
        prefetch_to_l2(codes + (entries[i + LOOKAHEAD] & ROW_MASK) * stride)
        row = codes + (entries[i] & ROW_MASK) * stride
        cell = cell_of_entry(entries[i])
        # Loads are the scarce resource, so four bins come from one.
        for lane in range(0, n_lanes & ~3, 4):
            word = load_four_bytes(row + lane)
            (cells + 256 * lane)[word & 0xFF] += cell
            (cells + 256 * (lane + 1))[word >> 8 & 0xFF] += cell
            (cells + 256 * (lane + 2))[word >> 16 & 0xFF] += cell
            (cells + 256 * (lane + 3))[word >> 24] += cell
        for lane in range(n_lanes & ~3, n_lanes):
            (cells + 256 * lane)[row[lane]] += cell


cdef inline void add_four_widths(
    Cell* cells, const uint8_t* codes, Py_ssize_t stride, int n_lanes, const int most,
    const Entry* entries, Py_ssize_t count,
) noexcept nogil:
    if n_lanes == most:
        add_lanes(cells, codes, stride, most, entries, count)
    elif n_lanes == most - 1:
        add_lanes(cells, codes, stride, most - 1, entries, count)
    elif n_lanes == most - 2:
        add_lanes(cells, codes, stride, most - 2, entries, count)
    else:
        add_lanes(cells, codes, stride, most - 3, entries, count)


cdef inline void add_column(
    Cell* cells, const code_t* codes, const Entry* entries, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        cells[codes[entries[i] & ROW_MASK]] += cell_of_entry(entries[i])


cdef inline void add_lists(
    Cell* cells, const uint32_t* codes, const int64_t* starts,
    const Entry* entries, Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t i, stored, end
    cdef Cell cell
    for i in range(count):
        prefetch_to_l2(starts + (entries[i + LOOKAHEAD] & ROW_MASK))
        prefetch_to_l2(codes + starts[entries[i + LOOKAHEAD // 4] & ROW_MASK])
        cell = cell_of_entry(entries[i])
        end = starts[(entries[i] & ROW_MASK) + 1]
        for stored in range(starts[entries[i] & ROW_MASK], end):
            cells[codes[stored]] += cell


cdef void add_entries(
    Cell* cells, const Band* band, Py_ssize_t first_row, const Entry* entries, Py_ssize_t count
) noexcept nogil:
    cdef const uint8_t* codes = <const uint8_t*>band.codes + first_row * band.stride
    if band.n_lanes > 12:
        add_four_widths(cells, codes, band.stride, band.n_lanes, 16, entries, count)
    elif band.n_lanes > 8:
        add_four_widths(cells, codes, band.stride, band.n_lanes, 12, entries, count)
    elif band.n_lanes > 4:
        add_four_widths(cells, codes, band.stride, band.n_lanes, 8, entries, count)
    elif band.n_lanes:
        add_four_widths(cells, codes, band.stride, band.n_lanes, 4, entries, count)
    elif band.row_starts != NULL:
        add_lists(cells, <const uint32_t*>band.codes, band.row_starts + first_row, entries, count)
    elif band.stride == 2:
        add_column(cells, <const uint16_t*>codes, entries, count)
    else:
        add_column(cells, <const uint32_t*>codes, entries, count)


cdef void add_to_plane(Cell* plane, const Band* band, Py_ssize_t row, Cell value) noexcept nogil:
    """Add one part of an outlying row, which no cell could hold."""
    cdef const uint8_t* codes = <const uint8_t*>band.codes + row * band.stride
    cdef Py_ssize_t i
    if band.n_lanes:
        for i in range(band.n_lanes):
            plane[256 * i + codes[i]] += value
    elif band.row_starts != NULL:
        for i in range(band.row_starts[row], band.row_starts[row + 1]):
            plane[(<const uint32_t*>band.codes)[i]] += value
    else:
        plane[code_at(band.codes, band.stride, row)] += value


cdef inline void add_unpacked(
    Cell* planes, Py_ssize_t plane, const Cell* cells, Py_ssize_t count, const int sign
) noexcept nogil:
    cdef Py_ssize_t i
    # Shifting the gradient into the unsigned range spares AVX2 a signed 64-bit shift.
    cdef Cell half = 1 << 23
    for i in range(count):
        planes[GRADIENTS * plane + i] += sign * (((cells[i] >> 40) ^ half) - half)
        planes[HESSIANS * plane + i] += sign * (cells[i] >> 16 & 0xFFFFFF)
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


@cython.final
cdef class Histograms:
    """The workers' scratch, and a pool of histograms for the nodes."""

    def __cinit__(self, Layout layout, Gradients gradients, int n_workers):
        self.layout, self.gradients, self.n_workers = layout, gradients, n_workers
        self.arena = Arena()
        self.scratch = <Scratch*>self.arena.take(n_workers, sizeof(Scratch))
        for worker in range(n_workers):
            self.scratch[worker] = Scratch(
                <Cell*>self.arena.take(layout.n_scratch_cells, sizeof(Cell)),
                <Cell*>self.arena.take(N_PLANES * layout.n_scratch_cells, sizeof(Cell)),
                <int64_t*>self.arena.take(layout.n_bands, sizeof(int64_t)),
                <uint8_t*>self.arena.take(layout.n_bands, 1),
            )

    cdef int64_t size_of(self, bint wide) noexcept nogil:
        return (N_PLANES if wide else 1) * self.layout.n_histogram_cells * sizeof(Cell)

    cdef Histogram* acquire(self, bint wide) except NULL nogil:
        cdef Histogram* histogram = self.free[wide]
        if histogram == NULL:
            histogram = <Histogram*>self.arena.take(
                64 + self.size_of(wide) + self.layout.n_features, 1
            )
            histogram.cells = <Cell*>(<char*>histogram + 64)
            histogram.plane = self.layout.n_histogram_cells if wide else 0
            histogram.spent = <uint8_t*>histogram.cells + self.size_of(wide)
        self.free[wide] = histogram.next_free
        self.bytes_in_use += self.size_of(wide)
        return histogram

    cdef void release(self, Histogram* histogram) noexcept nogil:
        cdef bint wide = histogram.plane != 0
        histogram.next_free, self.free[wide] = self.free[wide], histogram
        self.bytes_in_use -= self.size_of(wide)

    cdef void add_rows(
        self, const Shard* shard, int32_t node, bint wide,
        int32_t first_band, int32_t end_band, int worker,
    ) noexcept nogil:
        """Add a shard's part of a node to the worker's scratch."""
        cdef Scratch* scratch = &self.scratch[worker]
        cdef const Entry* entries = entries_of(shard, node, ORDINARY)
        cdef Py_ssize_t i, row, start, size, count = span_of(shard, node, ORDINARY).count
        cdef Py_ssize_t plane = self.layout.n_scratch_cells
        cdef Py_ssize_t n_outlying = span_of(shard, node, OUTLYING).count
        cdef const Entry* outlying = entries_of(shard, node, OUTLYING)
        cdef const Band* band
        cdef int32_t index
        cdef Sums sums
        for start from 0 <= start < count by BLOCK:
            size = min(<Py_ssize_t>BLOCK, count - start)
            for index in range(first_band, end_band):
                band = &self.layout.bands[index]
                if scratch.n_pending[index] + size > self.gradients.capacity:
                    self._flush(index, worker)
                add_entries(
                    scratch.cells + band.start, band, shard.first_row, entries + start, size
                )
                scratch.n_pending[index] += size
        for index in range(first_band, end_band):
            band = &self.layout.bands[index]
            scratch.used[index] = True
            if not wide:
                add_entries(scratch.cells + band.start, band, shard.first_row, outlying, n_outlying)
                continue
            for i in range(n_outlying):
                row = shard.first_row + (outlying[i] & ROW_MASK)
                sums = self.gradients.outlier(row)
                add_to_plane(scratch.planes + band.start, band, row, sums.gradient)
                add_to_plane(scratch.planes + band.start + plane, band, row, sums.hessian)
                add_to_plane(scratch.planes + band.start + 2 * plane, band, row, 1)

    cdef Cell* collect(self, int32_t index, bint wide, int worker, bint from_all) noexcept nogil:
        """Finish a band's sums per bin in the worker's scratch, and return that scratch."""
        cdef const Band* band = &self.layout.bands[index]
        cdef Py_ssize_t i, start, n_summed = band.n_summed, plane = self.layout.n_scratch_cells
        cdef Cell* own = self.scratch[worker].planes if wide else self.scratch[worker].cells
        cdef Cell* others
        cdef int other, part
        if wide:
            self._flush(index, worker)
        for other in range(self.n_workers if from_all else 0):
            if other != worker and self.scratch[other].used[index]:
                if wide:
                    self._flush(index, other)
                others = self.scratch[other].planes if wide else self.scratch[other].cells
                for part in range(N_PLANES if wide else 1):
                    start = part * plane + band.start
                    for i in range(start, start + n_summed):
                        own[i] += others[i]
                self.clear(index, wide, other)
        for part in range(N_PLANES if wide else 1):
            start = part * plane + band.start
            for i in range(band.n_unfolded):
                own[start + band.unfolding[2 * i + 1]] += own[start + band.unfolding[2 * i]]
        return own

    cdef void cumulate(
        self, const Feature* feature, Cell* sums, Sums total,
        Histogram* histogram, Histogram* parent,
    ) noexcept nogil:
        """Write a feature's collected sums to `histogram`, and take them from `parent` if given."""
        cdef Py_ssize_t i, part, n_cells = padded(feature.n_bins + 1)
        cdef Py_ssize_t plane = histogram.plane, scratch_plane = self.layout.n_scratch_cells
        cdef Cell* cells = histogram.cells + feature.offset
        cdef Cell totals[N_PLANES]
        totals[GRADIENTS], totals[HESSIANS] = total.gradient, total.hessian
        totals[COUNTS] = total.count
        if not plane:
            totals[0] = pack(total.gradient, total.hessian, total.count)
        for part in range(N_PLANES if plane else 1):
            cumulate_plane(
                feature, sums + part * scratch_plane + feature.source, totals[part],
                cells + part * plane,
            )
        if parent == NULL:
            return
        cdef Cell* remainder = parent.cells + feature.offset
        if parent.plane != plane:
            add_unpacked(remainder, parent.plane, cells, n_cells, -1)
            return
        for part in range(N_PLANES if plane else 1):
            for i in range(part * plane, part * plane + n_cells):
                remainder[i] -= cells[i]

    cdef void clear(self, int32_t index, bint wide, int worker) noexcept nogil:
        cdef const Band* band = &self.layout.bands[index]
        cdef Scratch* scratch = &self.scratch[worker]
        cdef Cell* cells = (scratch.planes if wide else scratch.cells) + band.start
        cdef Py_ssize_t part
        for part in range(N_PLANES if wide else 1):
            memset(cells + part * self.layout.n_scratch_cells, 0, band.n_cells * sizeof(Cell))
        scratch.n_pending[index], scratch.used[index] = 0, False

    cdef void _flush(self, int32_t index, int worker) noexcept nogil:
        cdef const Band* band = &self.layout.bands[index]
        cdef Scratch* scratch = &self.scratch[worker]
        if scratch.n_pending[index]:
            add_unpacked(
                scratch.planes + band.start, self.layout.n_scratch_cells,
                scratch.cells + band.start, band.n_summed, 1,
            )
            memset(scratch.cells + band.start, 0, band.n_summed * sizeof(Cell))
            scratch.n_pending[index] = 0
