"""Ranking: each query's NDCG, and LambdaMART's gradients from its pairs of rows."""

cimport cython
from libc.math cimport fabsf
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport qsort

from boostcore._math cimport exp32, log32
from boostcore._memory cimport Arena
from boostcore._team cimport Team

import numpy as np

cdef enum:
    # Sums of pairs are kept in this many lanes, whatever the width of the machine's vectors.
    LANES = 8
    MOST_ROWS_TO_RANK_BY_COUNTING = 512
    QUERIES_PER_TASK = 16


cdef struct Ranked:
    double score
    int64_t place  # in `Queries.order`


cdef struct Room:
    # One worker's view of one query. All but `unranked` is in the order of rank.
    double* unranked
    Ranked* ranked
    float* scores
    float* odds
    float* gains
    float* gradients
    float* hessians
    float* pushes
    float* curvatures


cdef int compare(const void* first, const void* second) noexcept nogil:
    cdef Ranked a = (<Ranked*>first)[0], b = (<Ranked*>second)[0]
    if a.score != b.score:
        return -1 if a.score > b.score else 1
    return -1 if a.place < b.place else 1


cdef void rank_rows(
    const double* scores, int64_t start, Py_ssize_t count, Ranked* ranked
) noexcept nogil:
    """Order by falling score, and equal scores by place."""
    cdef Py_ssize_t i, j, rank
    for i in range(count):
        rank = i
        if count <= MOST_ROWS_TO_RANK_BY_COUNTING:
            rank = 0
            for j in range(i):
                rank += scores[j] >= scores[i]
            for j in range(i + 1, count):
                rank += scores[j] > scores[i]
        ranked[rank] = Ranked(scores[i], start + i)
    if count > MOST_ROWS_TO_RANK_BY_COUNTING:
        qsort(ranked, count, sizeof(Ranked), compare)


cdef inline float weigh_pairs(
    Room room, const float* discounts, Py_ssize_t top, Py_ssize_t count, float least_gap
) noexcept nogil:
    """Add the pairs of rank `top` with each lower rank; return the total size of their pushes."""
    cdef float score = room.scores[top], odds = room.odds[top], gain = room.gains[top]
    cdef float discount = discounts[top], zero = 0
    cdef float difference, share, stake, wrong, push, curvature
    cdef float pushed[LANES]
    cdef float curved[LANES]
    cdef float sizes[LANES]
    cdef int32_t j, lane, first = top + 1, end = count
    cdef int32_t whole_end = first + (end - first + LANES - 1) // LANES * LANES
    for j in range(first, whole_end):
        difference = gain - room.gains[j]
        share = <float>1 / (odds + room.odds[j])
        # The change in NDCG from swapping the two. Pairs that are far apart count for less.
        stake = difference * (discount - discounts[j]) / (least_gap + (score - room.scores[j]))
        stake = stake if j < end else zero
        wrong = (room.odds[j] if difference > zero else odds) * share
        room.pushes[j - first] = stake * wrong
        room.curvatures[j - first] = fabsf(stake) * ((odds * share) * (room.odds[j] * share))
    for lane in range(LANES):
        pushed[lane] = curved[lane] = sizes[lane] = 0
    for j in range(whole_end - first):
        room.gradients[first + j] += room.pushes[j]
        room.hessians[first + j] += room.curvatures[j]
    for j in range((whole_end - first) // LANES):
        for lane in range(LANES):
            pushed[lane] += room.pushes[j * LANES + lane]
            curved[lane] += room.curvatures[j * LANES + lane]
            sizes[lane] += fabsf(room.pushes[j * LANES + lane])
    room.gradients[top] -= add_lanes(pushed)
    room.hessians[top] += add_lanes(curved)
    return add_lanes(sizes)


cdef inline float add_lanes(const float* x) noexcept nogil:
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))


cdef int visit_queries(void* queries, Py_ssize_t index, int worker) except -1 nogil:
    cdef Py_ssize_t query, n_queries = (<Queries>queries).starts.shape[0] - 1
    for query in range(index * QUERIES_PER_TASK, min((index + 1) * QUERIES_PER_TASK, n_queries)):
        (<Queries>queries)._visit(query, (<Queries>queries).rooms[worker])
    return 0


@cython.final
cdef class Queries:
    """Query q has the rows `order[starts[q]:starts[q + 1]]`, with the `gains` at the same places.

    Gains are divided by the query's best DCG over `cutoff` ranks. Pairs count if one of their
    rows is within the first `depth` ranks. `discounts` has an entry for each rank.
    """

    cdef const int64_t[::1] order, starts
    cdef const double[::1] gains, discounts
    cdef float[::1] short_discounts
    cdef Py_ssize_t cutoff, depth
    cdef Arena arena
    cdef Team team
    cdef Room* rooms
    cdef const double* scores
    cdef const float* weights
    cdef const uint8_t* passive
    cdef float* gradients
    cdef float* hessians
    cdef double* ndcgs

    def __cinit__(self, order, starts, gains, discounts, cutoff, depth, Team team):
        self.order, self.starts, self.gains, self.discounts = order, starts, gains, discounts
        self.short_discounts = np.append(discounts, np.zeros(LANES)).astype(np.float32)
        self.cutoff, self.depth, self.team, self.arena = cutoff, depth, team, Arena()
        self.rooms = <Room*>self.arena.take(team.size, sizeof(Room))
        cdef Py_ssize_t worker, size = len(discounts) + LANES
        cdef float* floats
        for worker in range(team.size):
            floats = <float*>self.arena.take(7 * size, sizeof(float))
            self.rooms[worker] = Room(
                <double*>self.arena.take(size, sizeof(double)),
                <Ranked*>self.arena.take(size, sizeof(Ranked)),
                floats, floats + size, floats + 2 * size, floats + 3 * size, floats + 4 * size,
                floats + 5 * size, floats + 6 * size,
            )

    def evaluate(
        self, const double[::1] scores, const float[::1] weights=None,
        const uint8_t[::1] passive=None, float[::1] gradients=None, float[::1] hessians=None,
    ):
        """Return each query's NDCG. Fill any `gradients` and `hessians`, with 0 where `passive`."""
        cdef Py_ssize_t n_queries = self.starts.shape[0] - 1
        ndcgs = np.empty(n_queries)
        cdef double[::1] view = ndcgs
        self.scores, self.ndcgs = &scores[0], &view[0]
        self.weights = NULL if weights is None else <float*>&weights[0]
        self.passive = NULL if passive is None else <uint8_t*>&passive[0]
        self.gradients = NULL if gradients is None else &gradients[0]
        self.hessians = NULL if hessians is None else &hessians[0]
        with nogil:
            self.team.run(visit_queries, <void*>self, (n_queries - 1) // QUERIES_PER_TASK + 1)
        return ndcgs

    cdef void _visit(self, Py_ssize_t query, Room room) noexcept nogil:
        cdef int64_t row, start = self.starts[query]
        cdef Py_ssize_t i, count = self.starts[query + 1] - start
        cdef float factor = 0
        for i in range(count):
            room.unranked[i] = self.scores[self.order[start + i]]
        rank_rows(room.unranked, start, count, room.ranked)
        self.ndcgs[query] = self._dcg(room.ranked, count)
        if self.gradients == NULL:
            return
        for i in range(count):
            room.gradients[i] = room.hessians[i] = 0
        if self.passive == NULL or not self.passive[query]:
            factor = self._weigh_query(room, count)
        for i in range(count):
            row = self.order[room.ranked[i].place]
            self.gradients[row] = room.gradients[i] * factor
            self.hessians[row] = room.hessians[i] * factor
            if self.weights != NULL:
                self.gradients[row] *= self.weights[row]
                self.hessians[row] *= self.weights[row]

    cdef double _dcg(self, const Ranked* ranked, Py_ssize_t count) noexcept nogil:
        """Rows of equal score share their ranks' discounts, so their order earns nothing."""
        cdef Py_ssize_t first = 0, end
        cdef double gain, discount, total = 0
        while first < min(count, self.cutoff):
            gain, discount, end = 0, 0, first
            while end < count and ranked[end].score == ranked[first].score:
                gain += self.gains[ranked[end].place]
                discount += self.discounts[end] if end < self.cutoff else 0
                end += 1
            total += gain * discount / (end - first)
            first = end
        return total

    cdef float _weigh_query(self, Room room, Py_ssize_t count) noexcept nogil:
        """Sum the pairs, and return a factor that keeps queries with many from ruling the rest."""
        cdef double highest = room.ranked[0].score
        cdef float total = 0, least_gap = 1 if room.ranked[count - 1].score == highest else 0.01
        cdef Py_ssize_t i
        for i in range(count):
            room.scores[i] = room.ranked[i].score - highest
            room.gains[i] = self.gains[room.ranked[i].place]
        for i in range(count):
            room.odds[i] = exp32(room.scores[i])
        for i in range(min(self.depth, count - 1)):
            total += 2 * weigh_pairs(room, &self.short_discounts[0], i, count, least_gap)
        return <float>1.442695 * (log32(1 + total) / total if total > 1e-3 else 1)
