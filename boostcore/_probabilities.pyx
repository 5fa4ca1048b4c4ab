"""Scores to class probabilities, alike for a row in any batch and on any platform."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport fabs

from boostcore._columns cimport numbers_of
from boostcore._math cimport decay

from numpy import ascontiguousarray, dtype, empty

cdef object FLOAT64 = dtype(float)


cdef void logistic(const double* scores, Py_ssize_t n_rows, double* out) noexcept nogil:
    cdef double odds, likelier
    cdef Py_ssize_t i
    for i in range(n_rows):
        odds = decay(-fabs(scores[i]))
        likelier = 1 / (1 + odds)
        out[2 * i] = odds * likelier if scores[i] > 0 else likelier
        out[2 * i + 1] = likelier if scores[i] > 0 else odds * likelier


cdef void softmax(const double* scores, Py_ssize_t n_classes, double* out) noexcept nogil:
    cdef double largest = scores[0], total = 0
    cdef Py_ssize_t k
    for k in range(n_classes):
        largest = scores[k] if scores[k] > largest else largest
    for k in range(n_classes):
        out[k] = decay(scores[k] - largest)
    for k in range(n_classes):
        total += out[k]
    for k in range(n_classes):
        out[k] /= total


cdef void convert(
    const double* scores, Py_ssize_t n_rows, Py_ssize_t n_outputs, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    if n_outputs == 1:
        logistic(scores, n_rows, out)
        return
    for i in range(n_rows):
        softmax(scores + i * n_outputs, n_outputs, out + i * n_outputs)


def class_probabilities(scores):
    """Turn rows of log odds (one column) or of a score per class into a probability per class."""
    cdef Py_buffer view
    scores = ascontiguousarray(scores, FLOAT64)
    PyObject_GetBuffer(scores, &view, PyBUF_C_CONTIGUOUS)
    cdef const double* source = <const double*>view.buf
    cdef Py_ssize_t n_rows = view.shape[0], n_outputs = view.shape[1] if view.ndim == 2 else 1
    PyBuffer_Release(&view)
    result = empty((n_rows, max(n_outputs, 2)))
    cdef double* target = numbers_of(result)
    # Taking the GIL back can mean a wait of milliseconds, so small calls keep it.
    if n_rows < 1000:
        convert(source, n_rows, n_outputs, target)
    else:
        with nogil:
            convert(source, n_rows, n_outputs, target)
    return result
