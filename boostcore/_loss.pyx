"""Each loss's value, gradient and hessian for a block of rows, before sample weights."""

from libc.math cimport fabsf

from boostcore._math cimport exp32, log32


cdef class LossKernel:
    cdef void evaluate(self, Block block) noexcept nogil:
        pass


cdef class SquaredErrorKernel(LossKernel):
    """In multiples of `unit`, so that any scale of target fits float32 alike."""

    cdef double inverse_unit

    def __init__(self, double unit):
        self.inverse_unit = 1 / unit

    cdef void evaluate(self, Block block) noexcept nogil:
        cdef double error, inverse_unit = self.inverse_unit
        cdef Py_ssize_t i
        for i in range(block.count):
            error = (block.scores[i] - block.targets[i]) * inverse_unit
            block.gradients[i], block.hessians[i], block.losses[i] = error, 1, error * error


cdef class BinaryLogLossKernel(LossKernel):
    """Targets are 0 and 1. Swapping them only changes signs, to the bit."""

    cdef void evaluate(self, Block block) noexcept nogil:
        cdef float signs[BLOCK]
        cdef float errors[BLOCK]
        cdef float odds[BLOCK]
        cdef float likelier, one = 1, zero = 0
        cdef Py_ssize_t i
        # Short loops let the processor overlap the long chains of several rows.
        for i in range(block.count):
            signs[i] = one - 2 * <float>block.targets[i]
            errors[i] = signs[i] * <float>block.scores[i]
        for i in range(block.count):
            odds[i] = exp32(-fabsf(errors[i]))
        for i in range(block.count):
            likelier = one / (one + odds[i])
            block.gradients[i] = signs[i] * (likelier if errors[i] > zero else odds[i] * likelier)
            block.hessians[i] = odds[i] * likelier * likelier
        for i in range(block.count):
            block.losses[i] = (errors[i] if errors[i] > zero else zero) + log32(one + odds[i])


cdef class SoftmaxLogLossKernel(LossKernel):
    """Targets are class numbers, and there is one output per class."""

    cdef void evaluate(self, Block block) noexcept nogil:
        cdef float largest[BLOCK]
        cdef float labels[BLOCK]
        cdef float shares[BLOCK]
        cdef double totals[BLOCK]
        cdef float score, chance, label, one = 1, zero = 0
        cdef Py_ssize_t i, k, start
        for i in range(block.count):
            largest[i], labels[i], totals[i] = block.scores[i], block.targets[i], 0
        for k in range(1, block.n_outputs):
            for i in range(block.count):
                score = block.scores[k * block.stride + i]
                largest[i] = score if score > largest[i] else largest[i]
        for k in range(block.n_outputs):
            start = k * block.stride
            for i in range(block.count):
                block.gradients[start + i] = exp32(<float>block.scores[start + i] - largest[i])
                # In float64, the order of the classes all but never shows in the float32 result.
                totals[i] += block.gradients[start + i]
        for i in range(block.count):
            shares[i] = one / <float>totals[i]
            block.losses[i] = log32(<float>totals[i]) + largest[i]
        for i in range(block.count):
            block.losses[i] -= <float>block.scores[<Py_ssize_t>block.targets[i] * block.stride + i]
        for k in range(block.n_outputs):
            start, label = k * block.stride, k
            for i in range(block.count):
                chance = block.gradients[start + i] * shares[i]
                block.gradients[start + i] = chance - (one if labels[i] == label else zero)
                block.hessians[start + i] = fabsf(chance * (one - chance))
