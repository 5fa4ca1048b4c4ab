"""Adding a node's rows into bins and finding the best boundary, for several features at once."""

from libc.stdint cimport int32_t
from libc.string cimport memset

from boostcore._lanes cimport (
    Octet, Pair, Quad, QuadBits, bits_quad, every_other, octet_above, octet_of,
    pair_of, quad_above, quad_bits, quad_log, quad_max, spread, quad_select, widen_half,
)
from boostcore._sample cimport ABSOLUTE, DEVIANCE, ERROR, SQUARED, Criterion

# The lighter side of a split is the difference of two sums, and may have drowned in rounding.
cdef double LEAST_SHARE = 2.0 ** -53
cdef double ROUNDING = 1e-12


cdef inline Py_ssize_t cell_offset(
    Py_ssize_t n_channels, Py_ssize_t bin_, Py_ssize_t channel, Py_ssize_t lane
) noexcept nogil:
    """Two channels of numbers lie side by side, so that one addition serves both."""
    return (bin_ * n_channels + (channel & ~1)) * LANES + 2 * lane + (channel & 1)


cdef inline Py_ssize_t label_offset(
    Py_ssize_t n_channels, Py_ssize_t n_bins, Py_ssize_t bin_, Py_ssize_t channel, Py_ssize_t lane
) noexcept nogil:
    """A label adds to one channel, so labels lie as `sweep` reads them: four lanes at a time."""
    return 4 * (((lane >> 2) * n_bins + bin_) * n_channels + channel) + (lane & 3)


cdef void clear_cells(const Sums* sums, Bins* bins) noexcept nogil:
    cdef Py_ssize_t n_lanes = 4 if sums.labelled and bins.n_lanes <= 4 else LANES
    memset(bins.cells, 0, bins.n_bins * sums.n_channels * n_lanes * sizeof(double))


cdef void add_rest(
    const Sums* sums, const double* rest, Py_ssize_t bin_, Bins* bins
) noexcept nogil:
    """Add an amount per channel to a bin of the first lane."""
    cdef Py_ssize_t channel, n_channels = sums.n_channels
    for channel in range(n_channels):
        if sums.labelled:
            bins.cells[label_offset(n_channels, bins.n_bins, bin_, channel, 0)] += rest[channel]
        else:
            bins.cells[cell_offset(n_channels, bin_, channel, 0)] += rest[channel]


cdef inline void add_numbers(
    const double* amounts, Py_ssize_t n_channels, Py_ssize_t count, const uint32_t* row_bins,
    int n_lanes, double* cells,
) noexcept nogil:
    cdef Py_ssize_t i, lane, pair
    cdef Pair amount
    for i in range(count):
        for pair in range(n_channels // 2):
            amount = (<const Pair*>(amounts + i * n_channels))[pair]
            for lane in range(n_lanes):
                (<Pair*>(
                    cells + cell_offset(n_channels, row_bins[i * LANES + lane], 2 * pair, lane)
                ))[0] += amount


cdef inline void add_to_channel(
    double amount, Py_ssize_t channel, Py_ssize_t n_channels, Py_ssize_t n_bins,
    const uint32_t* row_bins, int n_lanes, double* cells,
) noexcept nogil:
    cdef Py_ssize_t lane
    cells += label_offset(n_channels, n_bins, 0, channel, 0)
    for lane in range(n_lanes):
        cells[label_offset(n_channels, n_bins, row_bins[lane], 0, lane)] += amount


cdef inline void add_in_lanes(
    const Sums* sums, Py_ssize_t start, Py_ssize_t count, const uint32_t* row_bins,
    int n_lanes, Bins* bins,
) noexcept nogil:
    cdef double* cells = bins.cells
    cdef Py_ssize_t n_bins = bins.n_bins
    cdef Py_ssize_t i, output, n_channels = sums.n_channels, n_outputs = sums.n_outputs
    cdef const double* amounts = sums.amounts + start * (1 if sums.labelled else n_channels)
    cdef const int32_t* channels
    if sums.labelled:
        for output in range(n_outputs):
            channels = sums.channels + output * sums.count + start
            for i in range(count):
                add_to_channel(
                    amounts[i], channels[i], n_channels, n_bins, row_bins + i * LANES, n_lanes,
                    cells,
                )
        for i in range(count if sums.counted else 0):
            add_to_channel(
                1, sums.end_target, n_channels, n_bins, row_bins + i * LANES, n_lanes, cells
            )
    elif n_channels == 2:
        add_numbers(amounts, 2, count, row_bins, n_lanes, cells)
    else:
        add_numbers(amounts, n_channels, count, row_bins, n_lanes, cells)


cdef void add_rows(
    const Sums* sums, Py_ssize_t start, Py_ssize_t count, const uint32_t* row_bins, Bins* bins
) noexcept nogil:
    """Add `count` rows from `start`, whose bins are the first in `row_bins`."""
    if bins.n_lanes == LANES:
        add_in_lanes(sums, start, count, row_bins, LANES, bins)
    elif bins.n_lanes == 4:
        add_in_lanes(sums, start, count, row_bins, 4, bins)
    elif bins.n_lanes == 1:
        add_in_lanes(sums, start, count, row_bins, 1, bins)
    else:
        add_in_lanes(sums, start, count, row_bins, bins.n_lanes % LANES, bins)


cdef inline void add_where(double amount, Octet mask, Quad* low, Quad* high) noexcept nogil:
    """Add to the first four lanes, and to the others unless `high` is NULL."""
    cdef QuadBits bits = quad_bits(spread(amount))
    low[0] += bits_quad(bits & widen_half(mask, 0))
    if high != NULL:
        high[0] += bits_quad(bits & widen_half(mask, 4))


cdef inline void sum_numbers(
    const Sums* sums, Py_ssize_t n_channels, const Octet* codes, Octet first, Octet size,
    Quad* totals,
) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef const double* amounts = sums.amounts
    cdef Octet inside
    for k in range(2 * n_channels):
        totals[k] = spread(0)
    for i in range(sums.count):
        inside = octet_above(size, codes[i] - first)
        for k in range(n_channels):
            add_where(amounts[i * n_channels + k], inside, totals + 2 * k, totals + 2 * k + 1)


cdef inline void sum_labels(
    const Sums* sums, const Octet* codes, Octet first, Octet size, Quad* low, Quad* high
) noexcept nogil:
    cdef Py_ssize_t i, k, count = sums.count
    cdef const double* amounts = sums.amounts
    cdef const int32_t* channels = sums.channels
    cdef Octet inside
    memset(low, 0, sums.n_channels * sizeof(Quad))
    if high != NULL:
        memset(high, 0, sums.n_channels * sizeof(Quad))
    for k in range(sums.n_outputs):
        for i in range(count):
            inside = octet_above(size, codes[i] - first)
            add_where(amounts[i], inside, low + channels[i], high + channels[i] if high else NULL)
        channels += count
    for i in range(count if sums.counted else 0):
        inside = octet_above(size, codes[i] - first)
        add_where(1, inside, low + sums.end_target, high + sums.end_target if high else NULL)


cdef inline void store_totals(
    const Quad* totals, Py_ssize_t n_channels, double* cells
) noexcept nogil:
    cdef Py_ssize_t pair, lane
    cdef const double* planes = <const double*>totals
    for pair in range(n_channels // 2):
        for lane in range(LANES):
            (<Pair*>cells)[pair * LANES + lane] = pair_of(
                planes[2 * pair * LANES + lane], planes[(2 * pair + 1) * LANES + lane]
            )


cdef void add_rows_up_to(
    const Sums* sums, const uint32_t* block, const uint32_t* cuts, Py_ssize_t bin_, Bins* bins,
    double* scratch,
) noexcept nogil:
    """Set bin 0 to the missing values, or bin 1 to the others up to each lane's cut."""
    cdef Octet first = octet_of(bin_), size = (<const Octet*>cuts)[0] if bin_ else octet_of(1)
    cdef const Octet* codes = <const Octet*>block
    cdef double* cells = bins.cells + cell_offset(sums.n_channels, bin_, 0, 0)
    cdef Quad registers[4]
    cdef Quad* low = <Quad*>(bins.cells + label_offset(sums.n_channels, bins.n_bins, bin_, 0, 0))
    if sums.labelled and bins.n_lanes <= 4:
        sum_labels(sums, codes, first, size, low, NULL)
    elif sums.labelled:
        sum_labels(sums, codes, first, size, low, low + bins.n_bins * sums.n_channels)
    elif sums.n_channels > 2:
        sum_numbers(sums, sums.n_channels, codes, first, size, <Quad*>scratch)
        store_totals(<Quad*>scratch, sums.n_channels, cells)
    else:
        sum_numbers(sums, 2, codes, first, size, registers)
        store_totals(registers, 2, cells)


cdef inline Quad squared_gain(
    const Sums* sums, int first, int end, const Quad* left, Quad left_weight, Quad right_weight
) noexcept nogil:
    """`split_gain` summed over the channels, with one division for all of them."""
    cdef Quad contrast, squares = spread(0), product = left_weight * right_weight
    cdef int channel
    for channel in range(first, end):
        contrast = left[channel] - left_weight * sums.means[channel]
        squares = contrast * contrast if channel == first else squares + contrast * contrast
    squares = squares / product
    return squares * sums.weight


cdef inline Quad divergence(Quad total, Quad expected) noexcept nogil:
    cdef Quad ratio = total / expected
    return total * quad_log(quad_max(ratio, spread(1e-300)))


cdef inline Quad deviance_gain(
    const Sums* sums, const Quad* left, Quad left_weight, Quad right_weight
) noexcept nogil:
    cdef Quad right, least, gain = spread(0)
    cdef QuadBits positive = ~quad_bits(gain)
    cdef int channel
    for channel in range(sums.first_target, sums.end_target):
        right = quad_max(sums.totals[channel] - left[channel], spread(0))
        if sums.totals[channel] > 0:
            gain += divergence(left[channel], left_weight * sums.means[channel])
            gain += divergence(right, right_weight * sums.means[channel])
            if not sums.labelled:  # a Poisson mean of 0 is no prediction
                least = spread(ROUNDING * sums.totals[channel])
                positive &= quad_above(left[channel], spread(0)) & quad_above(right, least)
    return quad_select(positive, quad_max(gain, spread(0)), spread(-1))


cdef inline Quad error_gain(const Sums* sums, const Quad* left) noexcept nogil:
    cdef Quad most_left, most_right, gain = spread(0)
    cdef double most
    cdef int output, channel, start = 0
    for output in range(sums.n_outputs):
        most_left, most_right, most = spread(0), spread(0), 0
        for channel in range(start, sums.output_ends[output]):
            most_left = quad_max(most_left, left[channel])
            most_right = quad_max(most_right, sums.totals[channel] - left[channel])
            most = max(most, sums.totals[channel])
        gain += most_left + most_right - most
        start = sums.output_ends[output]
    return quad_max(gain, spread(0))


cdef inline QuadBits meets(
    const Sums* sums, const Demands* demands, Quad direction, const Quad* left,
    Quad left_weight, Quad right_weight,
) noexcept nogil:
    cdef Quad low, high, least = spread(demands.least_weight * (1 - ROUNDING))
    cdef QuadBits fails = quad_above(least, left_weight) | quad_above(least, right_weight), astray
    if sums.counted:
        least = spread(demands.least_count)
        fails |= quad_above(least, left[sums.end_target])
        fails |= quad_above(least, <double>sums.count - left[sums.end_target])
    if sums.value_channel >= 0 and sums.criterion != ABSOLUTE:
        low = left[sums.value_channel]
        high = sums.totals[sums.value_channel] - low
        low, high = low / left_weight, high / right_weight
        astray = quad_above(direction * low, direction * high)
        astray |= quad_above(quad_max(-low, -high), spread(sums.centre - demands.lowest_value))
        astray |= quad_above(quad_max(low, high), spread(demands.highest_value - sums.centre))
        fails |= astray & quad_above(direction * direction, spread(0))
    return ~fails


cdef inline Quad add_classes(
    const Quad* cells, Py_ssize_t n_classes, Py_ssize_t n_channels, Quad* left
) noexcept nogil:
    """Add a bin to `left`, and return the new weight: that of the first output's classes."""
    cdef Py_ssize_t channel
    cdef Quad total, weight = spread(0)
    for channel in range(n_classes):
        left[channel] = total = left[channel] + cells[channel]
        weight += total
    for channel in range(n_classes, n_channels):
        left[channel] += cells[channel]
    return weight


cdef inline void sweep(
    const Sums* sums, const Demands* demands, Bins* bins, int lane, bint missing_right,
    Criterion criterion, bint labelled, int n_channels, int end_target, Quad* left,
) noexcept nogil:
    """Try every boundary in four lanes. A gain must beat the earlier ones by the slack."""
    cdef Py_ssize_t bin_, first_bin = missing_right or not bins.any_missing
    cdef int channel, first_target = not labelled
    cdef int n_classes = sums.output_ends[0] if labelled else 0, n_used = end_target + sums.counted
    cdef Quad bar = (<Quad*>&bins.best_gain[lane])[0], best = (<Quad*>&bins.best_bin[lane])[0]
    cdef Quad last = (<Quad*>&bins.last[lane])[0], number = spread(first_bin)
    cdef Quad left_weight, right_weight, gain, least = spread(LEAST_SHARE * sums.weight)
    cdef QuadBits better
    cdef const double* cells
    for channel in range(n_channels):
        left[channel] = spread(0)
    for bin_ in range(first_bin, bins.n_bins - 1):
        if labelled:
            cells = bins.cells + label_offset(n_channels, bins.n_bins, bin_, 0, lane)
            left_weight = add_classes(<const Quad*>cells, n_classes, n_used, left)
        else:
            cells = bins.cells + cell_offset(n_channels, bin_, 0, lane)
            for channel in range(n_channels // 2):
                left[2 * channel] += every_other(cells + 2 * channel * LANES)
                left[2 * channel + 1] += every_other(cells + 2 * channel * LANES + 1)
            left_weight = left[0]
        right_weight = quad_max(sums.weight - left_weight, least)
        if criterion == SQUARED:
            gain = squared_gain(sums, first_target, end_target, left, left_weight, right_weight)
        elif criterion == DEVIANCE:
            gain = deviance_gain(sums, left, left_weight, right_weight)
        elif criterion == ERROR:
            gain = error_gain(sums, left)
        else:
            gain = (<Quad*>&bins.gains[(missing_right * bins.n_bins + bin_) * LANES + lane])[0]
        better = quad_above(left_weight, spread(0)) & quad_above(last, number)
        if demands != NULL:
            better &= meets(
                sums, demands, (<Quad*>&bins.directions[lane])[0], left, left_weight, right_weight
            )
        better &= quad_above(gain, bar)
        bar = quad_select(better, gain + sums.slack, bar)
        best = quad_select(better, -number if missing_right else number, best)
        number += 1.0
    (<Quad*>&bins.best_gain[lane])[0], (<Quad*>&bins.best_bin[lane])[0] = bar, best


cdef void scan(
    const Sums* sums, const Demands* demands, Bins* bins, double* scratch
) noexcept nogil:
    """Find each lane's best boundary. `scratch` has room for `LANES` numbers per channel."""
    cdef int lane, half, side, n_channels = sums.n_channels, end = sums.end_target
    cdef Quad registers[2]
    cdef Quad* left = <Quad*>scratch
    cdef bint plain = sums.criterion == SQUARED and not demands.any
    for lane in range(LANES):
        bins.best_gain[lane] = -1
    for half in range((bins.n_lanes + 3) // 4):
        lane = 4 * half
        for side in range(1 + bins.any_missing):
            if plain and sums.labelled:
                sweep(sums, NULL, bins, lane, side, SQUARED, True, n_channels, end, left)
            elif plain and n_channels == 2:
                sweep(sums, NULL, bins, lane, side, SQUARED, False, 2, 2, registers)
            else:
                sweep(
                    sums, demands if demands.any else NULL, bins, lane, side, sums.criterion,
                    sums.labelled, n_channels, end, left,
                )
