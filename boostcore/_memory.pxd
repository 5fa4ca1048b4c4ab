cdef class Arena:
    cdef dict blocks

    cdef void* take(self, Py_ssize_t count, Py_ssize_t item_size) except NULL nogil
    cdef void* enlarge(self, void* block, Py_ssize_t count, Py_ssize_t item_size) except NULL nogil
