"""Quick checks and conversions of the inputs that services pass, one row at a time."""

cimport numpy as cnp
from libc.math cimport NAN

# NumPy's C interface is used because its Python calls would take as long as the trees.
cnp.import_array()


def count_plain_rows(X, Py_ssize_t n_columns):
    """Return the rows of a matrix with `n_columns` that the core reads as it is, and else 0."""
    if not cnp.PyArray_CheckExact(X):
        return 0
    cdef cnp.ndarray array = <cnp.ndarray>X
    if cnp.PyArray_NDIM(array) != 2 or cnp.PyArray_DIM(array, 1) != n_columns:
        return 0
    cdef int code = cnp.PyArray_TYPE(array)
    cdef bint is_plain = cnp.PyArray_ISINTEGER(array) or code in (
        cnp.NPY_BOOL, cnp.NPY_FLOAT32, cnp.NPY_FLOAT64
    )
    return cnp.PyArray_DIM(array, 0) if is_plain and cnp.PyArray_ISBEHAVED_RO(array) else 0


def encode_record(list cells not None, list shortcuts not None, convert):
    """Return a table of one row. Cells of unusual types go through `convert(column, cell)`.

    A column's shortcut is a dict from categories to codes, or else whether it takes plain numbers.
    """
    cdef Py_ssize_t j
    cdef cnp.npy_intp shape[2]
    shape[:] = [1, len(shortcuts)]
    cdef cnp.ndarray result = cnp.PyArray_SimpleNew(2, shape, cnp.NPY_FLOAT64)
    cdef double* row = <double*>cnp.PyArray_DATA(result)
    for j in range(min(len(cells), len(shortcuts))):
        cell, shortcut = cells[j], shortcuts[j]
        if shortcut is True and type(cell) is float:
            row[j] = cell
            continue
        kind = type(cell)
        is_plain = isinstance(cell, float) or kind is bool or (kind is int and abs(cell) < 1e308)
        if shortcut is True and (is_plain or cell is None):
            row[j] = NAN if cell is None else cell
        elif type(shortcut) is dict and (is_plain or kind is str or cell is None):
            code = (<dict>shortcut).get(cell if cell == cell else None)
            row[j] = convert(j, cell) if code is None else code
        else:
            row[j] = convert(j, cell)
    return result
