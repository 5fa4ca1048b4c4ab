"""Cox's partial likelihood and its derivatives, in linear time.

Where the features all but fix the times, scores lie hundreds apart. So at each time, risks are
taken relative to that of the highest score still at risk, and none that matters can underflow.

Threads share the work on single rows. One thread makes the sums, so that their order is fixed.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from boostcore._common.exp_log cimport decay, exp32, log32
from boostcore._common.thread_pool cimport ThreadPool

import numpy as np

# Denominators must be normal float32 numbers, however light the last rows at risk are.
cdef double MIN_DENOMINATOR = 1e-37
cdef Py_ssize_t ROWS_PER_TASK = 8192


cdef struct GroupSums:
    # The group's rows' weighted sums of the relative risks, and of their logarithms.
    double risk
    double scores


cdef struct GroupHazards:
    # Sums over the events at which the group is at risk, of c / D and of (c / D)². D is the event's
    # denominator, and c the share of the group's risk that is in it.
    double first
    double second


cdef int find_risks(void* risk_sets, Py_ssize_t task, int worker) except -1 nogil:
    (<RiskSets>risk_sets).find_risks(task * ROWS_PER_TASK)


cdef int differentiate(void* risk_sets, Py_ssize_t task, int worker) except -1 nogil:
    (<RiskSets>risk_sets).differentiate(task * ROWS_PER_TASK)


cdef class RiskSets:
    """Rows in sets, each of which has a partial likelihood of its own.

    A set's rows lie in slots, from `set_starts` on. Its first slot has no events, and each later
    one begins at an event time. `groups` is twice a row's slot, plus 1 if the row is censored.
    `n_events` counts each slot's events, and `event_weights` has their mean weight.
    """

    cdef const int32_t[::1] groups, n_events
    cdef const int64_t[::1] set_starts
    cdef const float[::1] weights
    cdef const double[::1] event_weights
    cdef bint is_efron
    cdef double[:, ::1] sums, hazards
    # For each slot: the highest score at risk, the ratio of its risk to that of the slot before,
    # and the risk of the rows that outlive the slot's events.
    cdef double[::1] highest, ratios, later_risks
    cdef float[::1] denominators
    # The arrays of the evaluation in progress. Until its last pass, `gradients` holds the rows'
    # weighted risks, and `hessians` the logarithms of their risks.
    cdef const double* scores
    cdef float* gradients
    cdef float* hessians

    def __init__(self, groups, weights, set_starts, n_events, event_weights, bint is_efron):
        self.groups, self.weights, self.set_starts = groups, weights, set_starts
        self.n_events, self.event_weights, self.is_efron = n_events, event_weights, is_efron
        self.sums, self.hazards = np.empty((2, 2 * len(n_events), 2))
        self.highest, self.ratios, self.later_risks = np.empty((3, len(n_events)))
        self.denominators = np.empty(n_events.sum() + 1, np.float32)

    def evaluate(
        self, const double[::1] scores, float[::1] gradients, float[::1] hessians, ThreadPool pool
    ):
        """Fill in the weighted gradients and hessians, and return each set's loss."""
        cdef double[::1] losses = np.empty(self.set_starts.shape[0] - 1)
        cdef Py_ssize_t k, n_tasks = (self.groups.shape[0] + ROWS_PER_TASK - 1) // ROWS_PER_TASK
        self.scores, self.gradients, self.hessians = &scores[0], &gradients[0], &hessians[0]
        with nogil:
            self.find_highest()
            pool.run(find_risks, <void*>self, n_tasks)
            self.sum_groups()
            for k in range(losses.shape[0]):
                losses[k] = self.sum_over_time(self.set_starts[k], self.set_starts[k + 1])
            pool.run(differentiate, <void*>self, n_tasks)
        # Iterating over a memoryview was seen to swallow a pending Ctrl-C.
        return np.asarray(losses).tolist()

    def baseline(self):
        """Return the first set's cumulative hazards by event time, and the scores they are for."""
        cdef Py_ssize_t end = self.set_starts[1]
        return np.asarray(self.hazards)[3 : 2 * end : 2, 0], np.asarray(self.highest)[1:end]

    cdef void find_highest(self) noexcept nogil:
        cdef const double* scores = self.scores
        cdef double* highest = &self.highest[0]
        cdef const int32_t* groups = &self.groups[0]
        cdef Py_ssize_t i, k, slot
        self.highest[:] = -INFINITY
        self.ratios[:] = 1
        for i in range(self.groups.shape[0]):
            highest[groups[i] >> 1] = max(highest[groups[i] >> 1], scores[i])
        for k in range(self.set_starts.shape[0] - 1):
            for slot in range(self.set_starts[k + 1] - 1, self.set_starts[k], -1):
                if highest[slot - 1] > highest[slot]:
                    self.ratios[slot] = decay(highest[slot] - highest[slot - 1])
                else:
                    highest[slot - 1] = highest[slot]

    cdef void find_risks(self, Py_ssize_t start) noexcept nogil:
        cdef const int32_t* groups = &self.groups[0]
        cdef const float* weights = &self.weights[0]
        cdef const double* highest = &self.highest[0]
        cdef const double* scores = self.scores
        cdef float* risks = self.gradients
        cdef float* log_risks = self.hessians
        cdef Py_ssize_t i, end = min(start + ROWS_PER_TASK, self.groups.shape[0])
        for i in range(start, end):
            log_risks[i] = scores[i] - highest[groups[i] >> 1]
        for i in range(start, end):
            risks[i] = weights[i] * exp32(log_risks[i])

    cdef void sum_groups(self) noexcept nogil:
        cdef GroupSums* sums = <GroupSums*>&self.sums[0, 0]
        cdef const int32_t* groups = &self.groups[0]
        cdef const float* weights = &self.weights[0]
        cdef const float* risks = self.gradients
        cdef const float* log_risks = self.hessians
        cdef Py_ssize_t i
        memset(sums, 0, self.sums.shape[0] * sizeof(GroupSums))
        for i in range(self.groups.shape[0]):
            sums[groups[i]].risk += risks[i]
            sums[groups[i]].scores += <double>weights[i] * log_risks[i]

    cdef double sum_over_time(self, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
        """Find the hazards of one set's groups, and return its loss."""
        cdef const GroupSums* sums = <GroupSums*>&self.sums[0, 0]
        cdef GroupHazards* hazards = <GroupHazards*>&self.hazards[0, 0]
        cdef float* denominators = &self.denominators[0]
        cdef double* later_risks = &self.later_risks[0]
        cdef double later = 0, loss = 0, first = 0, second = 0
        cdef double events_first, events_second, failing, weight, share, fall, denominator, inverse
        cdef Py_ssize_t slot, _tie, n_ties, event = 0
        for slot in range(end - 1, start - 1, -1):
            later_risks[slot] = later + sums[2 * slot + 1].risk
            later = (later_risks[slot] + sums[2 * slot].risk) * self.ratios[slot]
        for slot in range(start, end):
            n_ties, weight = self.n_events[slot], self.event_weights[slot]
            later, failing = later_risks[slot] + MIN_DENOMINATOR, sums[2 * slot].risk
            # Efron (1977) takes the tied events out of the risk set in equal steps.
            fall = 1.0 / n_ties if n_ties > 1 and self.is_efron else 0
            first *= self.ratios[slot]
            second *= self.ratios[slot] * self.ratios[slot]
            events_first, events_second, share = first, second, 1
            for _tie in range(n_ties):
                denominator = later + share * failing
                inverse = 1 / denominator
                first += weight * inverse
                second += weight * inverse * inverse
                events_first += weight * (share * inverse)
                events_second += weight * (share * inverse) * (share * inverse)
                denominators[event] = denominator
                event += 1
                share -= fall
            hazards[2 * slot] = GroupHazards(events_first, events_second)
            hazards[2 * slot + 1] = GroupHazards(first, second)
            loss -= sums[2 * slot].scores
        return loss + self.sum_log_denominators(start, end, event)

    cdef double sum_log_denominators(
        self, Py_ssize_t start, Py_ssize_t end, Py_ssize_t n_events
    ) noexcept nogil:
        """The logarithms have a loop of their own, so that it vectorises."""
        cdef float* logs = &self.denominators[0]
        cdef Py_ssize_t slot, event, _tie
        cdef double total = 0
        for event in range(n_events):
            logs[event] = log32(logs[event])
        event = 0
        for slot in range(start, end):
            for _tie in range(self.n_events[slot]):
                total += self.event_weights[slot] * logs[event]
                event += 1
        return total

    cdef void differentiate(self, Py_ssize_t start) noexcept nogil:
        cdef float* gradients = self.gradients
        cdef float* hessians = self.hessians
        cdef const GroupHazards* hazards = <GroupHazards*>&self.hazards[0, 0]
        cdef const int32_t* groups = &self.groups[0]
        cdef const float* weights = &self.weights[0]
        # A lookup keeps the compiler from branching on the event, which no processor can predict.
        cdef float[2] events = [1, 0]
        cdef double risk, expected
        cdef Py_ssize_t i
        for i in range(start, min(start + ROWS_PER_TASK, self.groups.shape[0])):
            risk = gradients[i]
            expected = risk * hazards[groups[i]].first
            gradients[i] = expected - weights[i] * events[groups[i] & 1]
            hessians[i] = max(expected - risk * risk * hazards[groups[i]].second, 0)
