"""Adding up the processes' sums per bin.

Each process arranges its feature groups to suit its own rows and threads, so the sums travel in the
order of the table's features. A process may not have summed a feature's commonest bin, so that bin
is found afterwards by subtracting the others from the total.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from boostcore._common.cells cimport N_PLANES, Cell, count_planes
from boostcore._hist.histogram cimport sums_at
from boostcore._hist.layout cimport Feature


cdef inline Py_ssize_t count_cells(const Feature* feature) noexcept nogil:
    return feature.n_thresholds if feature.n_thresholds else feature.n_bins + 1


@cython.final
cdef class Exchange:
    """The message of an all-reduce: a node's sum of squares, then one or three planes of cells."""

    def __cinit__(self, Layout layout, ThreadPool pool):
        self.layout, self.pool, self.arena = layout, pool, Arena()
        self.starts = <int64_t*>self.arena.take(layout.n_features, sizeof(int64_t))
        cdef int32_t position
        indices = [layout.features[position].index for position in range(layout.n_features)]
        for index in sorted(indices):
            position = layout.positions[index]
            self.starts[position] = self.plane
            self.plane += count_cells(&layout.features[position])
        self.words = <int64_t*>self.arena.take(1 + N_PLANES * self.plane, sizeof(int64_t))

    cdef void copy(
        self, const Segment* segment, const Scratch* scratch, bint outwards
    ) noexcept nogil:
        """Copy a segment's sums from scratch to the message, or back."""
        cdef const Feature* feature
        cdef void* own
        cdef void* sent
        cdef Py_ssize_t position, part
        for position in range(segment.first_feature, segment.end_feature):
            feature = &self.layout.features[position]
            for part in range(count_planes(scratch.wide)):
                own = sums_at(scratch, part, feature.source)
                sent = self.words + 1 + part * self.plane + self.starts[position]
                memcpy(
                    sent if outwards else own, own if outwards else sent,
                    count_cells(feature) * sizeof(Cell),
                )

    cdef int add_up(self, bint wide, int64_t* sum_squares) except -1 nogil:
        self.words[0] = sum_squares[0]
        self.pool.all_reduce(self.words, 1 + count_planes(wide) * self.plane, 0)
        sum_squares[0] = self.words[0]
        return 0
