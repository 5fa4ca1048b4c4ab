from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from boostcore._common.arena cimport Arena
from boostcore._common.partition cimport Entry

# How a node's impurity follows from its targets. Gini is SQUARED on one-hot labels, and entropy
# is DEVIANCE on them, as the Poisson deviance is on counts.
cdef enum Criterion:
    SQUARED, DEVIANCE, ERROR, ABSOLUTE


# A node's targets, as amounts that are added up in channels. Numbers and two-class flags have a
# channel for the weight and one per output. Labels have one per class that is present.
cdef struct NodeTargets:
    Criterion criterion
    bint labelled
    Py_ssize_t count
    int n_outputs
    int n_channels  # even, since channels are added in pairs
    int first_target, end_target
    bint counted  # whether channel `end_target` counts the rows
    double weight
    double* totals
    double* means  # per channel: its total over `weight`
    int32_t* output_ends  # for labels: the channel after each output's last
    # Numeric targets: `n_channels` amounts per row. Labels: a weight per row and, output
    # after output, each row's channel.
    double* amounts
    int32_t* channels
    bint pure
    double impurity  # weighted, and summed over the outputs
    double slack  # gains closer than this differ by rounding alone
    # The first output's prediction is `centre` plus the mean of this channel, if it is present.
    int value_channel
    double centre


cdef class Sample:
    cdef NodeTargets sums
    cdef Arena arena
    cdef const double[:, ::1] targets
    cdef const int32_t[:, ::1] labels
    cdef const uint8_t[::1] flags
    cdef const double* weights
    cdef double min_weight
    cdef int n_values, max_channels
    cdef int32_t* channel_of
    cdef int32_t* label_of
    cdef double* tallies
    cdef uint64_t* seen  # a bit per label
    cdef double* centres
    # For ABSOLUTE, per output: the rows' centred targets, and their positions in rising order.
    cdef double* residuals
    cdef uint64_t* orders
    # Whether the targets are outcomes. Those too use `orders`, and `at_risk` goes in that order.
    cdef bint is_log_rank
    cdef double* at_risk

    cdef void describe(self, const Entry* entries, Py_ssize_t count) noexcept nogil
    cdef void write_values(self, double* values) noexcept nogil
    cdef bint sums_whole_numbers(self) noexcept nogil
    cdef double first_value(self) noexcept nogil
    cdef void _add_numbers(self, const Entry* entries) noexcept nogil
    cdef bint _score_outcomes(self) noexcept nogil
    cdef void _add_flags(self, const Entry* entries) noexcept nogil
    cdef void _add_labels(self, const Entry* entries) noexcept nogil
    cdef inline void _tally(
        self, const Entry* entries, const int32_t* labels, Py_ssize_t step, const double* weights,
        bint are_few, int32_t* row_labels,
    ) noexcept nogil
    cdef int _open_channels(self, int n_present) noexcept nogil
    cdef double _label_impurity(self) noexcept nogil
    cdef double _deviance(self, int output) noexcept nogil
    cdef double _centre_on_median(self, const Entry* entries, int output) noexcept nogil


cdef inline double weigh(const double* weights, double least, Entry entry) noexcept nogil:
    """An entry holds its row, and above it how often the row was drawn."""
    if weights == NULL:
        return <int32_t>(entry >> 32)
    return <int32_t>(entry >> 32) * max(weights[<uint32_t>entry], least)
