"""The targets and weights of one node's rows, laid out for the search for its split."""

cimport cython
from libc.math cimport fabs

from boostcore._common.lanes cimport Quad, quad_log, spread
from boostcore._common.simd cimport trailing_zeros
from boostcore._common.sorting cimport sort_keys, sort_positions

CRITERIA = {
    "squared_error": SQUARED,
    "gini": SQUARED,
    "log_rank": SQUARED,
    "poisson": DEVIANCE,
    "entropy": DEVIANCE,
    "log_loss": DEVIANCE,
    "error": ERROR,
    "absolute_error": ABSOLUTE,
}

cdef enum:
    # Consecutive rows of a class add to different tallies, and so need not wait for each other.
    TALLIES = 4

cdef double ROUNDING = 1e-12


cdef inline double log_ratio(double numerator, double denominator) noexcept nogil:
    cdef Quad logs = quad_log(spread(max(numerator / denominator, 1e-300)))
    return (<double*>&logs)[0]


@cython.final
cdef class Sample:
    """Describes one node at a time in `sums`.

    `targets` has a column per output: float64 numbers, or int32 labels that number the classes
    of all outputs consecutively, `n_values` in all. One column of two classes may come as uint8
    flags, whose variance is half their Gini impurity and is quicker to search.

    Under "log_rank" the one target is `outcome_ranks`, from which each node finds its own scores.
    """

    def __cinit__(self, targets, int n_values, criterion, bint counted):
        cdef Py_ssize_t n_rows = targets.shape[0], n_outputs = targets.shape[1]
        cdef Py_ssize_t i
        cdef NodeTargets* sums = &self.sums
        self.arena, self.n_values = Arena(), n_values
        sums.criterion, sums.counted, sums.n_outputs = CRITERIA[criterion], counted, n_outputs
        sums.labelled = targets.dtype.kind == "i"
        self.max_channels = ((n_values if sums.labelled else 1 + n_outputs) + counted + 1) & ~1
        sums.totals = <double*>self.arena.take(self.max_channels, sizeof(double))
        sums.means = <double*>self.arena.take(self.max_channels, sizeof(double))
        if sums.labelled:
            self.labels = targets
            self.channel_of = <int32_t*>self.arena.take(n_values, sizeof(int32_t))
            self.label_of = <int32_t*>self.arena.take(n_values, sizeof(int32_t))
            self.seen = <uint64_t*>self.arena.take(n_values // 64 + 1, sizeof(uint64_t))
            self.tallies = <double*>self.arena.take(n_values * TALLIES, sizeof(double))
            sums.output_ends = <int32_t*>self.arena.take(n_outputs, sizeof(int32_t))
            sums.channels = <int32_t*>self.arena.take(n_rows * n_outputs, sizeof(int32_t))
            sums.amounts = <double*>self.arena.take(n_rows, sizeof(double))
            return
        if targets.dtype.kind == "u":
            self.flags = targets[:, 0]
        else:
            self.targets = targets
        self.centres = <double*>self.arena.take(n_outputs, sizeof(double))
        sums.first_target, sums.end_target, sums.value_channel = 1, 1 + n_outputs, 1
        sums.n_channels = self.max_channels
        sums.amounts = <double*>self.arena.take(n_rows * sums.n_channels, sizeof(double))
        if counted:
            for i in range(n_rows):
                sums.amounts[i * sums.n_channels + sums.end_target] = 1
        if sums.criterion == ABSOLUTE:
            self.residuals = <double*>self.arena.take(n_rows * n_outputs, sizeof(double))
            self.orders = <uint64_t*>self.arena.take(n_rows * (n_outputs + 1), sizeof(uint64_t))
        self.is_log_rank = criterion == "log_rank"
        if self.is_log_rank:
            self.at_risk = <double*>self.arena.take(n_rows, sizeof(double))
            self.orders = <uint64_t*>self.arena.take(2 * n_rows, sizeof(uint64_t))

    cdef void describe(self, const Entry* entries, Py_ssize_t count) noexcept nogil:
        cdef NodeTargets* sums = &self.sums
        cdef int channel
        sums.count = count
        if sums.labelled:
            self._add_labels(entries)
        elif self.n_values > sums.n_outputs:
            self._add_flags(entries)
        else:
            self._add_numbers(entries)
        for channel in range(sums.first_target, sums.end_target):
            sums.means[channel] = sums.totals[channel] / sums.weight
        sums.slack = ROUNDING * sums.impurity

    cdef void write_values(self, double* values) noexcept nogil:
        """Fill a zeroed row with what the node predicts."""
        cdef int channel
        if not self.sums.labelled and self.n_values > self.sums.n_outputs:
            values[0], values[1] = self.sums.totals[0] / self.sums.weight, self.sums.means[1]
            return
        for channel in range(self.sums.first_target, self.sums.end_target):
            if self.sums.labelled:
                values[self.label_of[channel]] = self.sums.means[channel]
            else:
                values[channel - 1] = self.centres[channel - 1] + self.sums.means[channel]

    cdef bint sums_whole_numbers(self) noexcept nogil:
        """Whether sums are exact in any order, as the counts of unweighted classes are."""
        return self.weights == NULL and (self.sums.labelled or self.n_values > self.sums.n_outputs)

    cdef double first_value(self) noexcept nogil:
        """The prediction that monotone constraints apply to."""
        cdef int channel = self.sums.value_channel
        return self.sums.centre + self.sums.means[channel] if channel >= 0 else 0

    cdef void _add_numbers(self, const Entry* entries) noexcept nogil:
        cdef NodeTargets* sums = &self.sums
        cdef Py_ssize_t i, count = sums.count, step = sums.n_channels, n_outputs = sums.n_outputs
        cdef const double* weights = self.weights
        cdef const double* targets
        cdef double* amounts = sums.amounts
        cdef double weight, total_weight = 0, total, squares, first, residual, centre
        cdef double min_weight = self.min_weight
        cdef int output
        cdef bint varies = False
        sums.impurity = 0
        for output in range(n_outputs):
            targets = &self.targets[0, output]
            first = targets[<uint32_t>entries[0] * n_outputs]
            total_weight = total = 0
            for i in range(count):
                weight = weigh(weights, min_weight, entries[i])
                residual = targets[<uint32_t>entries[i] * n_outputs]
                varies |= residual != first
                amounts[i * step], amounts[i * step + 1 + output] = weight, residual
                total_weight += weight
                total += weight * residual
            sums.weight = total_weight
            if self.is_log_rank:
                # Log-rank scores add up to 0.
                varies, total = self._score_outcomes(), 0
            if sums.criterion == ABSOLUTE:
                sums.impurity += self._centre_on_median(entries, output)
            elif sums.criterion == DEVIANCE:
                sums.totals[1 + output] = total
                sums.impurity += self._deviance(output)
            else:
                # Sums about the node's own mean lose nothing to a large common offset.
                centre = self.centres[output] = total / total_weight
                total = squares = 0
                for i in range(count):
                    residual = amounts[i * step + 1 + output] - centre
                    weight = amounts[i * step] * residual
                    amounts[i * step + 1 + output] = weight
                    total += weight
                    squares += weight * residual
                sums.totals[1 + output] = total
                sums.impurity += squares
        sums.pure, sums.centre = not varies, self.centres[0]

    cdef bint _score_outcomes(self) noexcept nogil:
        """Turn the rows' outcomes into log-rank scores, and tell whether those differ.

        A score is the row's event less the node's Nelson-Aalen hazard at the row's time.
        """
        cdef Py_ssize_t i, end, start = 0, count = self.sums.count, step = self.sums.n_channels
        cdef double* amounts = self.sums.amounts
        cdef uint64_t* order = self.orders
        cdef uint64_t outcome
        cdef double weight = 0, hazard = 0
        cdef bint is_event, varies = False
        for i in range(count):
            order[i] = <uint64_t>amounts[i * step + 1] << 32 | i
        sort_keys(order, count, order + count)
        for i in range(count - 1, -1, -1):
            weight += amounts[<uint32_t>order[i] * step]
            self.at_risk[i] = weight
        while start < count:
            outcome, end, weight = order[start] >> 32, start, 0
            while end < count and order[end] >> 32 == outcome:
                weight += amounts[<uint32_t>order[end] * step]
                end += 1
            is_event = outcome % 2 == 0
            hazard += is_event * weight / self.at_risk[start]
            # An event says something only if another row outlives it.
            varies |= is_event and end < count
            for i in range(start, end):
                amounts[<uint32_t>order[i] * step + 1] = is_event - hazard
            start = end
        return varies

    cdef void _add_flags(self, const Entry* entries) noexcept nogil:
        """`totals` get the weight of each class."""
        cdef NodeTargets* sums = &self.sums
        cdef Py_ssize_t i, step = sums.n_channels
        cdef const uint8_t* flags = &self.flags[0]
        cdef const double* weights = self.weights
        cdef double* amounts = sums.amounts
        cdef double weight, flagged, unset = 0, set_ = 0, min_weight = self.min_weight
        for i in range(sums.count):
            weight = weigh(weights, min_weight, entries[i])
            flagged = weight * <int32_t>flags[<uint32_t>entries[i]]
            amounts[i * step], amounts[i * step + 1] = weight, flagged
            set_ += flagged
            unset += weight - flagged
        sums.totals[0], sums.totals[1], sums.weight = unset, set_, unset + set_
        sums.pure, sums.impurity = unset == 0 or set_ == 0, unset * (set_ / sums.weight)

    cdef double _deviance(self, int output) noexcept nogil:
        """Multiply an output's targets by the weights, and return half their Poisson deviance."""
        cdef double* amounts = self.sums.amounts
        cdef double deviance = 0, mean = self.sums.totals[1 + output] / self.sums.weight, target
        cdef Py_ssize_t i, step = self.sums.n_channels
        for i in range(self.sums.count):
            target = amounts[i * step + 1 + output]
            amounts[i * step + 1 + output] *= amounts[i * step]
            if target > 0:
                deviance += amounts[i * step + 1 + output] * log_ratio(target, mean)
        return max(deviance, 0.0)

    cdef double _centre_on_median(self, const Entry* entries, int output) noexcept nogil:
        """Sort the targets of an output, and return their distance from the weighted median."""
        cdef Py_ssize_t i, count = self.sums.count, step = self.sums.n_channels
        cdef double* amounts = self.sums.amounts
        cdef double* residuals = self.residuals + output * count
        cdef uint64_t* order = self.orders + output * count
        cdef double below = 0, distance = 0, half = self.sums.weight / 2, median
        for i in range(count):
            residuals[i], order[i] = amounts[i * step + 1 + output], i
        sort_positions(residuals, order, count, order + count)
        i = -1
        while below < half * (1 - ROUNDING):
            i += 1
            below += amounts[<uint32_t>order[i] * step]
        median = residuals[<uint32_t>order[i]]
        if below <= half * (1 + ROUNDING) and i + 1 < count:
            median = median / 2 + residuals[<uint32_t>order[i + 1]] / 2
        for i in range(count):
            residuals[i] -= median
            amounts[i * step + 1 + output] = amounts[i * step] * residuals[i]
            distance += fabs(amounts[i * step + 1 + output])
        self.centres[output] = median
        return distance

    cdef void _add_labels(self, const Entry* entries) noexcept nogil:
        cdef NodeTargets* sums = &self.sums
        cdef Py_ssize_t i, count = sums.count, n_outputs = sums.n_outputs
        cdef const int32_t* labels
        cdef int32_t* channels = sums.channels
        cdef const int32_t* channel_of = self.channel_of
        cdef int output, channel, n_present = 0
        for output in range(n_outputs):
            labels = &self.labels[0, output]
            if self.weights == NULL and self.n_values <= 64:
                self._tally(entries, labels, n_outputs, NULL, True, channels + output * count)
            else:
                self._tally(
                    entries, labels, n_outputs, self.weights, False, channels + output * count
                )
            n_present = sums.output_ends[output] = self._open_channels(n_present)
        sums.pure = n_present == n_outputs
        if not sums.pure:
            for i in range(count * n_outputs):
                channels[i] = channel_of[channels[i]]
        sums.value_channel = n_present - 1 if self.label_of[n_present - 1] else -1
        sums.weight = 0
        for channel in range(sums.output_ends[0]):
            sums.weight += sums.totals[channel]
        sums.end_target, sums.n_channels = n_present, (n_present + sums.counted + 1) & ~1
        sums.impurity = 0 if sums.pure else self._label_impurity()

    cdef inline void _tally(
        self, const Entry* entries, const int32_t* labels, Py_ssize_t step, const double* weights,
        bint are_few, int32_t* row_labels,
    ) noexcept nogil:
        """Note each row's label and weight. A few labels' bits are collected in a register."""
        cdef uint64_t* seen = self.seen
        cdef double* tallies = self.tallies
        cdef double* amounts = self.sums.amounts
        cdef double weight, min_weight = self.min_weight
        cdef uint64_t label, bits = 0
        cdef Entry entry
        cdef Py_ssize_t i
        for i in range(self.sums.count):
            entry = entries[i]
            label = <uint32_t>labels[<uint32_t>entry * step]
            weight = weigh(weights, min_weight, entry)
            row_labels[i], amounts[i] = label, weight
            tallies[label * TALLIES + (i & (TALLIES - 1))] += weight
            if are_few:
                bits |= 1ULL << label
            else:
                seen[label >> 6] |= 1ULL << (label & 63)
        seen[0] |= bits

    cdef int _open_channels(self, int n_present) noexcept nogil:
        """Give each label that was seen the next channel and its total, and clear its tallies."""
        cdef Py_ssize_t word, label
        cdef uint64_t bits
        cdef double* tally
        for word in range(self.n_values // 64 + 1):
            bits, self.seen[word] = self.seen[word], 0
            while bits:
                label = 64 * word + trailing_zeros(bits)
                bits &= bits - 1
                tally = self.tallies + label * TALLIES
                self.sums.totals[n_present] = (tally[0] + tally[1]) + (tally[2] + tally[3])
                tally[0] = tally[1] = tally[2] = tally[3] = 0
                self.channel_of[label], self.label_of[n_present] = n_present, label
                n_present += 1
        return n_present

    cdef double _label_impurity(self) noexcept nogil:
        cdef const NodeTargets* sums = &self.sums
        cdef double total, largest, impurity = 0
        cdef int output, channel, start = 0
        for output in range(sums.n_outputs):
            largest = 0
            for channel in range(start, sums.output_ends[output]):
                total = sums.totals[channel]
                if sums.criterion == SQUARED:
                    impurity += total * ((sums.weight - total) / sums.weight)
                elif sums.criterion == DEVIANCE:
                    impurity -= total * log_ratio(total, sums.weight)
                else:
                    impurity += min(total, largest)
                    largest = max(total, largest)
            start = sums.output_ends[output]
        return max(impurity, 0.0)
