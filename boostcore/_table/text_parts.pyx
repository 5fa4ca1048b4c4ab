"""Numbering the distinct parts of many texts, such as the days and the times of timestamps."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memchr, memcpy

from boostcore._common.hashing cimport derive_key

import numpy as np

cdef enum:
    MAX_SLOTS = 1 << 18  # Half of them hold every second of a day.
    SLOT_BYTES = 16
    TEXTS_PER_CHECK = 1 << 14


cdef struct Slot:
    uint64_t words[2]  # The part's bytes, and zeros after them.
    int32_t length, next_code  # The code plus 1, so that an empty slot is all zeros.


@cython.final
cdef class PartCodes:
    """Gives each distinct part the next code.

    Short parts are also kept in a hash table of their bytes. Finding one there makes no object and
    costs one cache miss, where the dict costs several.
    """

    cdef dict codes
    cdef Slot* slots
    cdef Py_ssize_t n_slots

    def __cinit__(self, Py_ssize_t n_texts):
        self.codes, self.n_slots = {}, 2
        while self.n_slots < min(2 * n_texts, MAX_SLOTS):
            self.n_slots *= 2
        self.slots = <Slot*>PyMem_Calloc(self.n_slots, sizeof(Slot))
        if self.slots == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.slots)

    cdef int32_t code_of(self, const char* part, Py_ssize_t length) except -1:
        if length > SLOT_BYTES:
            return self.code_in_dict(part, length)
        cdef Slot wanted
        wanted.words[0], wanted.words[1], wanted.length = 0, 0, length
        memcpy(wanted.words, part, length)
        cdef uint64_t place = derive_key(derive_key(wanted.words[0], 0), wanted.words[1])
        cdef Slot* slot = self.slots + (place & (self.n_slots - 1))
        while slot.next_code:
            if (
                slot.words[0] == wanted.words[0] and slot.words[1] == wanted.words[1]
                and slot.length == length
            ):
                return slot.next_code - 1
            place += 1
            slot = self.slots + (place & (self.n_slots - 1))
        wanted.next_code = self.code_in_dict(part, length) + 1
        # The table stays half empty, so that searches end soon.
        if 2 * wanted.next_code <= self.n_slots:
            slot[0] = wanted
        return wanted.next_code - 1

    cdef int32_t code_in_dict(self, const char* part, Py_ssize_t length) except -1:
        return self.codes.setdefault(part[:length].decode("utf-8"), len(self.codes))


def split_at_space(list texts not None):
    """Return the distinct parts before and after each text's first space, and the texts' codes.

    Raises `UnicodeEncodeError` if a text has a lone surrogate.
    """
    cdef PartCodes before = PartCodes(len(texts)), after = PartCodes(len(texts))
    result = np.empty((2, len(texts)), np.int32)
    cdef int32_t[:, ::1] codes = result
    cdef const char* text
    cdef const char* space
    cdef Py_ssize_t i, length
    for i in range(codes.shape[1]):
        if i % TEXTS_PER_CHECK == 0:
            PyErr_CheckSignals()
        text = PyUnicode_AsUTF8AndSize(texts[i], &length)
        space = <const char*>memchr(text, ord(" "), length)
        if space == NULL:
            codes[0, i], codes[1, i] = before.code_of(text, length), after.code_of(text, 0)
        else:
            codes[0, i] = before.code_of(text, space - text)
            codes[1, i] = after.code_of(space + 1, text + length - space - 1)
    return list(before.codes), list(after.codes), result[0], result[1]
