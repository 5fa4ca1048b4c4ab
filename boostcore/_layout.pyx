"""A binned table and its bands, as the structs that kernels read."""

cimport cython

from boostcore._cells cimport padded
from boostcore._memory cimport address_of

from itertools import pairwise


@cython.final
cdef class Layout:
    def __cinit__(self, table, bands):
        self.table, self.band_arrays, self.arena = table, bands, Arena()
        self.n_bands, self.most_bins = len(bands), max(table.bins.counts)
        self.bands = <Band*>self.arena.take(self.n_bands, sizeof(Band))
        self.features = <Feature*>self.arena.take(len(table.columns), sizeof(Feature))
        self.positions = <int32_t*>self.arena.take(len(table.columns), sizeof(int32_t))
        for index, band in enumerate(bands):
            add_band(self, band, &self.bands[index])


cdef int add_band(Layout self, band, Band* described) except -1:
    described.codes, described.stride = address_of(band.codes), band.codes.strides[0]
    described.n_lanes = band.codes.shape[1] if band.codes.ndim == 2 else 0
    described.row_starts = <const int64_t*>address_of(band.row_starts)
    described.start = self.n_scratch_cells
    described.n_summed, described.n_cells = band.n_summed, band.n_cells
    described.unfolding = <const int32_t*>address_of(band.unfolding)
    described.n_unfolded = len(band.unfolding)
    described.first_feature, described.offset = self.n_features, self.n_histogram_cells
    bounds = pairwise([*band.sources.values(), band.n_cells])
    for index, (source, end) in zip(band.sources, bounds):
        add_feature(self, index, source, 0 if band.row_starts is None else end - source, described)
    self.n_histogram_cells = padded(self.n_histogram_cells)
    self.most_cuts = max(self.most_cuts, self.n_histogram_cells - described.offset)
    described.end_feature = self.n_features
    self.n_scratch_cells += padded(band.n_cells)
    return 0


cdef int add_feature(
    Layout self, int32_t index, int64_t source, int32_t n_cuts, Band* band
) except -1:
    cdef Feature* feature = &self.features[self.n_features]
    column, edges = self.table.columns[index], self.table.bins.edges[index]
    feature.index, feature.n_bins = index, self.table.bins.counts[index]
    feature.categorical, feature.edges = edges is None, <const double*>address_of(edges)
    feature.implied = source >= band.n_summed or self.table.peers.size > 1
    feature.n_cuts = n_cuts
    feature.source, feature.offset = band.start + source, self.n_histogram_cells
    feature.column.codes, feature.column.code_size = address_of(column.codes), column.codes.itemsize
    feature.column.stride = max(column.codes.strides[0], column.codes.itemsize)
    feature.column.rows = <const int32_t*>address_of(column.rows)
    feature.column.n_stored, feature.column.common = len(column.codes), column.common
    self.n_histogram_cells += n_cuts or padded(feature.n_bins + 1)
    self.has_categories |= feature.categorical
    band.has_sides |= needs_sides(feature)
    self.positions[index] = self.n_features
    self.n_features += 1
    return 0
