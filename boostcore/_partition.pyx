"""Sending a node's rows to its children."""

from libc.string cimport memcpy


cdef inline Py_ssize_t separate(
    const code_t* codes, const Rule* rule, bint by_table,
    Entry* entries, Py_ssize_t count, Entry row_mask, Entry* spare,
) noexcept nogil:
    cdef const uint8_t* goes_right = rule.goes_right
    cdef uint32_t code, first_right = rule.first_right, n_right = rule.n_right
    cdef Py_ssize_t i, moved = 0
    cdef Entry entry
    # Each entry is written to both sides and kept by one: a branch here could not be predicted.
    for i in range(count):
        entry = entries[i]
        code = codes[entry & row_mask]
        entries[i - moved] = entry
        spare[moved] = entry
        if by_table:
            moved += goes_right[code]
        else:
            moved += <Py_ssize_t>(code - first_right < n_right)
    memcpy(entries + count - moved, spare, moved * sizeof(Entry))
    return count - moved


cdef inline Py_ssize_t separate_codes(
    const code_t* codes, const Rule* rule,
    Entry* entries, Py_ssize_t count, Entry row_mask, Entry* spare,
) noexcept nogil:
    if rule.goes_right != NULL:
        return separate(codes, rule, True, entries, count, row_mask, spare)
    return separate(codes, rule, False, entries, count, row_mask, spare)


cdef Py_ssize_t partition(
    const Rule* rule, Entry* entries, Py_ssize_t count, Entry row_mask, Entry* spare
) noexcept nogil:
    """Put the left child's entries first, keeping both sides in order, and return how many.

    `spare` has room for `count` entries.
    """
    if rule.code_size == 1:
        return separate_codes(<const uint8_t*>rule.codes, rule, entries, count, row_mask, spare)
    if rule.code_size == 2:
        return separate_codes(<const uint16_t*>rule.codes, rule, entries, count, row_mask, spare)
    return separate_codes(<const uint32_t*>rule.codes, rule, entries, count, row_mask, spare)
