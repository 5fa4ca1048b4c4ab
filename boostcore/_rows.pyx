"""Blocks of rows of a dense or sparse table, for the kernels that apply a model."""

cimport cython

from numpy import ndarray


cdef inline Py_ssize_t read_integer(Columns column, Py_ssize_t index) noexcept nogil:
    cdef double value
    column.read(0, index, 1, &value)
    return <Py_ssize_t>value


@cython.final
cdef class Rows:
    """The `values` of a `Table`."""

    def __cinit__(self, values, Py_ssize_t n_rows):
        self.n_rows = n_rows
        if isinstance(values, (ndarray, tuple)):
            self.dense = Columns(values, n_rows)
            self.n_columns = self.dense.n_columns
            return
        matrix = values.tocsr()
        self.is_sparse = True
        self.n_columns = matrix.shape[1]
        self.row_starts = Columns((matrix.indptr,), n_rows + 1)
        self.entries = Columns((matrix.indices, matrix.data), len(matrix.data))

    cdef void open_stored(self, Stored* stored, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        stored.start, stored.n_rows, stored.row = start, count, -1
        stored.position = stored.row_end = read_integer(self.row_starts, start)

    cdef Py_ssize_t next_stored(self, Stored* stored) noexcept nogil:
        """Read the block's next stored values and return how many; 0 after the last."""
        cdef Py_ssize_t i, length, count = 0, first = stored.position
        while count < STORED_AT_ONCE:
            if stored.position == stored.row_end:
                if stored.row + 1 == stored.n_rows:
                    break
                stored.row += 1
                stored.row_end = read_integer(self.row_starts, stored.start + stored.row + 1)
            length = min(stored.row_end - stored.position, STORED_AT_ONCE - count)
            for i in range(length):
                stored.rows[count + i] = stored.row
            count += length
            stored.position += length
        self.entries.read(0, first, count, stored.columns)
        self.entries.read(1, first, count, stored.values)
        return count

    cdef void fill(
        self, StoredTrees trees,
        Py_ssize_t start, Py_ssize_t count, double* block, Py_ssize_t stride,
    ) noexcept nogil:
        """Set `block[feature * stride + row]` for the trees' features.

        A sparse table writes only what it stores: the block must be zero, as `release` leaves it.
        """
        cdef Py_ssize_t j, feature
        if self.is_sparse:
            self._scatter(start, count, block, stride, False)
            return
        for j in range(trees.used_features.shape[0]):
            feature = trees.used_features[j]
            self.dense.read(feature, start, count, block + feature * stride)

    cdef void release(
        self, Py_ssize_t start, Py_ssize_t count, double* block, Py_ssize_t stride
    ) noexcept nogil:
        if self.is_sparse:
            self._scatter(start, count, block, stride, True)

    cdef void _scatter(
        self, Py_ssize_t start, Py_ssize_t count, double* block, Py_ssize_t stride, bint erase
    ) noexcept nogil:
        cdef Stored stored
        cdef Py_ssize_t i
        self.open_stored(&stored, start, count)
        while count:
            count = self.next_stored(&stored)
            for i in range(count):
                block[<Py_ssize_t>stored.columns[i] * stride + stored.rows[i]] = (
                    0 if erase else stored.values[i]
                )
