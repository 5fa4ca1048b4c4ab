"""Rounding gradients and hessians to small integers, whose sums do not depend on their order.

Rounding is random and unbiased, as in Shi et al. (2022), "Quantized Training of Gradient Boosting
Decision Trees". The scale follows the bulk of the rows, so that a few huge values cannot turn the
others into noise. Those few are kept apart as outlying rows.
"""

cimport cython
from libc.math cimport fabs, fabsf, frexp, ldexp, llrint
from libc.string cimport memset

from boostcore._common.cells cimport GRADIENT_BITS, ROW_MASK, add, gradient_of, hessian_of, pack
from boostcore._common.hashing cimport hash_row
from boostcore._common.partition cimport Entry
from boostcore._common.simd cimport bits_float, float_bits
from boostcore._hist.row_partition cimport NOT_IN_BAG, ORDINARY, OUTLYING, Span, entries_of, span_of
from boostcore._hist.row_sample cimport MAX_DRAWN, DrawnRows, RowRun, draw_sample

cdef enum:
    MIN_BITS = 8
    MAX_BITS = 16
    NOISE_BITS = 12
    SAMPLE_SIZE = 1024
    # Ordinary values reach up to 2**HEADROOM times the 90th percentile.
    HEADROOM = 4
    # Sums of outlying rows stay below 2**SUM_BITS, which scans can convert to floating point.
    SUM_BITS = 50
    INFINITY_BITS = 0x7F800000


cdef inline int32_t largest_bits(
    const float* values, const uint8_t* excluded, Py_ssize_t count
) noexcept nogil:
    cdef int32_t bits, largest = 0
    cdef Py_ssize_t i
    for i in range(count):
        bits = float_bits(values[i]) & 0x7FFFFFFF
        largest = max(largest, bits if excluded == NULL else bits & -<int32_t>(excluded[i] == 0))
    return largest


cdef int measure_shard(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef const Shard* shard = &(<Gradients>context).rows.shards[index]
    cdef Sizes* tally = &(<Gradients>context).tallies[worker].sizes
    cdef const uint8_t* excluded = (<Gradients>context).excluded
    cdef Py_ssize_t row, first = shard.first_row
    cdef Py_ssize_t step = (<Gradients>context).n_training_rows // SAMPLE_SIZE | 1
    cdef const float* values
    cdef int32_t which, largest
    for which in range(2):
        values = (<Gradients>context).hessians if which else (<Gradients>context).gradients
        if excluded == NULL:
            largest = largest_bits(values + first, NULL, shard.n_rows)
        else:
            largest = largest_bits(values + first, excluded + first, shard.n_rows)
        tally.largest_bits[which] = max(tally.largest_bits[which], largest)
        row = first + step - 1 - ((<Gradients>context).first_row + first + step - 1) % step
        while row < first + shard.n_rows:
            if excluded == NULL or not excluded[row]:
                tally.exponents[which][float_bits(values[row]) >> 23 & 0xFF] += 1
            row += step
    return 0


cdef inline int32_t round_randomly(float size, float scale, uint32_t noise) noexcept nogil:
    return (<int32_t>(size * scale) + <int32_t>(noise & ((1 << NOISE_BITS) - 1))) >> NOISE_BITS


cdef inline void round_rows(
    Gradients self, const Shard* shard, const float* gradients, const float* hessians,
    const int32_t* rows, int32_t count, Entry* entries,
) noexcept nogil:
    """Make the entries of some `rows` of a shard, or with NULL of the first `count`."""
    cdef float gradient_limit = self.gradient_scale.limit, hessian_limit = self.hessian_scale.limit
    cdef float gradient_units = ldexp(self.gradient_scale.units, NOISE_BITS)
    cdef float hessian_units = ldexp(self.hessian_scale.units, NOISE_BITS)
    cdef uint32_t noise, key = self.key, first_row = self.first_row + shard.first_row
    cdef uint32_t* halves = <uint32_t*>entries
    cdef int32_t i, row, gradient, hessian
    cdef float size
    for i in range(count):
        row = i if rows == NULL else rows[i]
        noise = hash_row(key, first_row + row)
        # Rounding the size alone makes the model symmetric in the sign of the target.
        size = fabsf(gradients[i])
        size = size if size < gradient_limit else gradient_limit
        gradient = round_randomly(size, gradient_units, noise)
        gradient = -gradient if gradients[i] < 0 else gradient
        size = hessians[i] if hessians[i] < hessian_limit else hessian_limit
        hessian = round_randomly(size, hessian_units, noise >> 16)
        # This is `pack`, done on each half of the word, which vectorises twice as wide.
        halves[2 * <Py_ssize_t>i] = <uint32_t>hessian << 16 | <uint32_t>row
        halves[2 * <Py_ssize_t>i + 1] = <uint32_t>gradient << 8 | <uint32_t>hessian >> 16


cdef inline bint is_outlying(
    float gradient, float hessian, float gradient_limit, float hessian_limit
) noexcept nogil:
    return (fabsf(gradient) > gradient_limit) | (hessian > hessian_limit)


cdef void find_kinds(
    Gradients self, Py_ssize_t first, Py_ssize_t n_rows, uint8_t* kinds
) noexcept nogil:
    cdef const float* gradients = self.gradients + first
    cdef const float* hessians = self.hessians + first
    cdef float gradient_limit = self.gradient_scale.limit, hessian_limit = self.hessian_scale.limit
    cdef const uint8_t* excluded = self.excluded
    cdef Py_ssize_t i
    for i in range(n_rows):
        kinds[i] = is_outlying(gradients[i], hessians[i], gradient_limit, hessian_limit)
    if excluded != NULL:
        excluded += first
        for i in range(n_rows):
            kinds[i] = NOT_IN_BAG if excluded[i] else kinds[i]


cdef void list_all_rows(Gradients self, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Shard* shard = &self.rows.shards[index]
    round_rows(
        self, shard, self.gradients + shard.first_row, self.hessians + shard.first_row, NULL,
        shard.n_rows, shard.bitmap.by_row,
    )
    if self.has_mixed_kinds():
        find_kinds(self, shard.first_row, shard.n_rows, self.rows.flags_of(worker))
    self.rows.sort_by_kind(index, self.has_mixed_kinds(), worker)


cdef Py_ssize_t take_outliers(
    Gradients self, const Shard* shard, DrawnRows* drawn, Entry* outliers
) noexcept nogil:
    """Move the outlying rows from `drawn` to `outliers`, and return their number."""
    cdef const float* gradients = self.gradients + shard.first_row
    cdef const float* hessians = self.hessians + shard.first_row
    cdef float gradient_limit = self.gradient_scale.limit, hessian_limit = self.hessian_scale.limit
    cdef Py_ssize_t i, row, n_taken = 0
    for i in range(drawn.count):
        row = drawn.places[i]
        if is_outlying(gradients[row], hessians[row], gradient_limit, hessian_limit):
            outliers[n_taken] = row
            n_taken += 1
        elif n_taken:
            drawn.places[i - n_taken] = row
            drawn.gradients[i - n_taken] = drawn.gradients[i]
            drawn.hessians[i - n_taken] = drawn.hessians[i]
    drawn.count -= n_taken
    return n_taken


cdef void list_sample(Gradients self, Py_ssize_t index) noexcept nogil:
    """A sample needs no bitmap, so the outlying rows are listed where its entries would be."""
    cdef Shard* shard = &self.rows.shards[index]
    cdef Py_ssize_t i, start, row, n_ordinary = 0, n_outlying = 0
    cdef DrawnRows drawn
    cdef RowRun run
    for start from 0 <= start < shard.n_rows by MAX_DRAWN:
        row = shard.first_row + start
        run = RowRun(
            self.gradients + row, self.hessians + row, NULL, self.chances.certain + row,
            self.first_row + row, min(<Py_ssize_t>MAX_DRAWN, shard.n_rows - start),
        )
        if self.excluded != NULL:
            run.excluded = self.excluded + row
        draw_sample(self.chances, run, &drawn)
        for i in range(drawn.count):
            drawn.places[i] += start
        if self.has_outliers():
            n_outlying += take_outliers(self, shard, &drawn, shard.bitmap.by_row + n_outlying)
        round_rows(
            self, shard, drawn.gradients, drawn.hessians, drawn.places, drawn.count,
            shard.entries + n_ordinary,
        )
        n_ordinary += drawn.count
    shard.bitmap_node = -1
    span_of(shard, 0, ORDINARY)[0] = Span(0, n_ordinary)
    span_of(shard, 0, OUTLYING)[0] = Span(shard.bitmap.by_row - shard.entries, n_outlying)
    span_of(shard, 0, NOT_IN_BAG)[0] = Span(0, 0)


cdef int pack_shard(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef const Shard* shard = &(<Gradients>context).rows.shards[index]
    cdef Packed* tally = &(<Gradients>context).tallies[worker].packed
    if (<Gradients>context).is_sampled:
        list_sample(<Gradients>context, index)
    else:
        list_all_rows(<Gradients>context, index, worker)

    # Neither sum can pass 2**30, because the more rows there are, the fewer bits each gets.
    cdef int32_t gradient = 0, hessian = 0
    cdef Py_ssize_t i, count = span_of(shard, 0, ORDINARY).count
    cdef const Entry* entries = entries_of(shard, 0, ORDINARY)
    for i in range(count):
        gradient += gradient_of(entries[i])
        hessian += hessian_of(entries[i])
    tally.sums = add(tally.sums, Sums(gradient, hessian, count))
    tally.n_outlying += span_of(shard, 0, OUTLYING).count
    return 0


cdef int pack_outliers(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef const Shard* shard = &(<Gradients>context).rows.shards[index]
    cdef Packed* tally = &(<Gradients>context).tallies[worker].packed
    cdef Entry* entries = entries_of(shard, 0, OUTLYING)
    cdef Py_ssize_t i, row
    cdef Sums sums
    for i in range(span_of(shard, 0, OUTLYING).count):
        row = entries[i] & ROW_MASK
        sums = (<Gradients>context).outlier(shard.first_row + row)
        entries[i] = pack(sums.gradient, sums.hessian, row)
        tally.sums = add(tally.sums, sums)
        tally.load += max(sums.gradient, -sums.gradient, sums.hessian // 2 + 1)
    return 0


@cython.final
cdef class Gradients:
    """One tree's gradients and hessians, as the entries of `rows`.

    Values up to `natural_limit` never count as outlying, because the loss itself bounds them.
    """

    def __cinit__(
        self, Shards rows, Py_ssize_t first_row, Py_ssize_t n_training_rows, double natural_limit,
        ThreadPool pool,
    ):
        self.rows, self.first_row, self.pool, self.arena = rows, first_row, pool, Arena()
        self.tallies = <Tally*>self.arena.take(pool.size, sizeof(Tally))
        self.n_training_rows, self.natural_limit = n_training_rows, natural_limit
        self.bits = GRADIENT_BITS - int(n_training_rows).bit_length()
        self.bits = min(max(self.bits, MIN_BITS), MAX_BITS)
        self.capacity = (1 << (GRADIENT_BITS - self.bits)) - 1

    cdef int _measure(self) except -1 nogil:
        """Choose the scales of the gradients and the hessians."""
        memset(self.tallies, 0, self.pool.size * sizeof(Tally))
        self.pool.run(measure_shard, <void*>self, self.rows.n_shards)
        self._add_up(<int64_t*>&self.tallies[0].sizes, sizeof(Sizes) // sizeof(int64_t), 2)
        self._choose_scale(0, &self.gradient_scale)
        self._choose_scale(1, &self.hessian_scale)
        return 0

    cdef bint has_outliers(self) noexcept nogil:
        return (
            self.gradient_scale.largest > self.gradient_scale.limit
            or self.hessian_scale.largest > self.hessian_scale.limit
        )

    cdef bint has_mixed_kinds(self) noexcept nogil:
        """Whether any row may be outlying or out of the bag."""
        return self.excluded != NULL or self.has_outliers()

    cdef int quantise(
        self, const float* gradients, const float* hessians, const uint8_t* excluded, uint32_t key
    ) except -1 nogil:
        """Put every row into the root. Rows with `excluded` set are out of bag. It may be NULL."""
        cdef Packed* packed = &self.tallies[0].packed
        cdef Packed ordinary
        self.gradients, self.hessians, self.excluded, self.key = gradients, hessians, excluded, key
        self._measure()
        self.pool.run(pack_shard, <void*>self, self.rows.n_shards)
        self._add_up(<int64_t*>packed, sizeof(Packed) // sizeof(int64_t), 0)
        ordinary = packed[0]
        memset(packed, 0, sizeof(Packed))
        if ordinary.n_outlying:
            self.ceiling = ldexp(1, SUM_BITS) / ordinary.n_outlying
            self.pool.run(pack_outliers, <void*>self, self.rows.n_shards)
            self._add_up(<int64_t*>packed, sizeof(Packed) // sizeof(int64_t), 0)
        self.total = add(ordinary.sums, packed.sums)
        self.packed_rows = self.capacity - ((packed.load + (1 << self.bits) - 1) >> self.bits)
        return 0

    cdef int _add_up(
        self, int64_t* words, Py_ssize_t count, Py_ssize_t n_maxima
    ) except -1 nogil:
        """Add up some words of the tallies of all workers and processes, into the first tally."""
        cdef int64_t* others
        cdef Py_ssize_t worker, i
        for worker in range(1, self.pool.size):
            others = <int64_t*>(<char*>words + worker * sizeof(Tally))
            for i in range(count):
                words[i] = max(words[i], others[i]) if i < n_maxima else words[i] + others[i]
                others[i] = 0
        return self.pool.all_reduce(words, count, n_maxima)

    cdef Sums outlier(self, Py_ssize_t row) noexcept nogil:
        """Return an outlying row's integers.

        Beyond `ceiling`, gradient and hessian are scaled down together. Such a row dominates its
        node either way.
        """
        cdef double gradient = self.gradients[row] * self.gradient_scale.units
        cdef double hessian = self.hessians[row] * self.hessian_scale.units
        cdef double shrinkage = self.ceiling / max(self.ceiling, fabs(gradient), hessian)
        return Sums(llrint(gradient * shrinkage), llrint(hessian * shrinkage), 1)

    cdef int64_t sum_squares(self, const Shard* shard, int32_t node) noexcept nogil:
        """Add up the squared gradients of a shard's part of a node."""
        cdef const Entry* entries = entries_of(shard, node, ORDINARY)
        cdef Py_ssize_t i, count = span_of(shard, node, ORDINARY).count
        cdef int64_t gradient, total = 0
        for i in range(count):
            total += <int64_t>gradient_of(entries[i]) * gradient_of(entries[i])
        entries = entries_of(shard, node, OUTLYING)
        for i in range(span_of(shard, node, OUTLYING).count):
            gradient = self.outlier(shard.first_row + (entries[i] & ROW_MASK)).gradient
            total += <int64_t>min(<double>gradient * gradient, ldexp(self.ceiling, 12))
        return total

    cdef int _choose_scale(self, int which, Scale* scale) except -1 nogil:
        cdef const int64_t* counts = &self.tallies[0].sizes.exponents[which][0]
        cdef int32_t exponent, largest = self.tallies[0].sizes.largest_bits[which]
        cdef int64_t n_sampled = 0, n_above = 0
        cdef double slope
        for exponent in range(1, 256):
            n_sampled += counts[exponent]
        if largest >= INFINITY_BITS:
            with gil:
                raise ValueError(
                    "The loss's gradients are no longer finite. Try a lower learning_rate."
                )
        exponent = 255
        while n_sampled and 10 * (n_above + counts[exponent]) <= n_sampled:
            n_above += counts[exponent]
            exponent -= 1
        scale.largest = bits_float(largest)
        scale.limit = max(ldexp(1, exponent - 126 + HEADROOM), self.natural_limit)
        scale.limit = min(scale.limit, scale.largest)
        if self.is_sampled:
            # No value that is divided by its chance exceeds this, so outlying rows are certain to
            # be drawn, and keep their own values.
            slope = self.chances.per_hessian if which else self.chances.per_gradient
            scale.limit = max(scale.limit, min(1 / slope, scale.largest / self.chances.least))
        # The floor keeps `units` within float32.
        scale.limit = power_of_two_from(max(scale.limit, ldexp(1, -96)))
        scale.units = ldexp(1, self.bits + which) / scale.limit
        return 0


cdef inline double power_of_two_from(double value) noexcept nogil:
    cdef int exponent
    cdef double fraction = frexp(value, &exponent)
    return ldexp(1, exponent - (fraction == 0.5))
