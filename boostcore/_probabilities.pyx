"""Scores to class probabilities, alike for a row in any batch and on any platform."""

from libc.math cimport fabs

from boostcore._columns cimport numbers_of
from boostcore._simd cimport bits_double, double_bits

from numpy import ascontiguousarray, empty, float64


cdef inline double decay(double x) noexcept nogil:
    """exp(x) for x <= 0, to the last digit or so; 0 where that would be subnormal."""
    cdef double rounder = 6755399441055744.0, bounded = -708 if x < -708 else x
    cdef double shifted = bounded * 1.4426950408889634 + rounder
    cdef double octaves = shifted - rounder
    # ln 2 in two parts, the first with few enough bits for an exact product.
    cdef double r = (bounded - octaves * 0.6931471803691238) - octaves * 1.9082149292705877e-10
    cdef double square = r * r, fourth = square * square
    cdef double low = (1.0 / 2 + r * (1.0 / 6)) + square * (1.0 / 24 + r * (1.0 / 120))
    cdef double middle = (
        (1.0 / 720 + r * (1.0 / 5040)) + square * (1.0 / 40320 + r * (1.0 / 362880))
    )
    cdef double high = (
        (1.0 / 3628800 + r * (1.0 / 39916800))
        + square * (1.0 / 479001600 + r * (1.0 / 6227020800.0))
    )
    cdef double series = 1 + (r + square * (low + fourth * (middle + fourth * high)))
    cdef double scale = bits_double(((double_bits(shifted) + 1023) & 0x7FF) << 52)
    return 0 if x < -708 else series * scale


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
    cdef Py_ssize_t n_rows, n_outputs
    scores = ascontiguousarray(scores, float64)
    n_rows, n_outputs = scores.shape
    result = empty((n_rows, max(n_outputs, 2)))
    cdef const double* source = numbers_of(scores)
    cdef double* target = numbers_of(result)
    # Taking the GIL back can mean a wait of milliseconds, so small calls keep it.
    if n_rows < 1000:
        convert(source, n_rows, n_outputs, target)
    else:
        with nogil:
            convert(source, n_rows, n_outputs, target)
    return result
