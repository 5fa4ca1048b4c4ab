from boostcore._predict cimport Output
from boostcore._stored cimport StoredTrees


cdef void walk_row(StoredTrees trees, const double* row, Output output) noexcept nogil
