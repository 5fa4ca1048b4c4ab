from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

from boostcore._common.cells cimport Cell, Cumulative, Sums
from boostcore._common.partition cimport SplitRule
from boostcore._common.thread_pool cimport ThreadPool
from boostcore._hist.all_reduce cimport Exchange
from boostcore._hist.categorical_split cimport NodeCategories
from boostcore._hist.feature_sampling cimport FeatureChoice
from boostcore._hist.histogram cimport Histogram, Histograms, Scratch
from boostcore._hist.layout cimport Feature, Layout, Segment
from boostcore._hist.quantise cimport Gradients
from boostcore._hist.row_partition cimport Shards, StoredColumn
from boostcore._hist.speculation cimport SplitRanking
from boostcore._hist.sum_tasks cimport SumTask, SumTasks
from boostcore._split cimport Candidate, Search, SplitNoise
from boostcore._tree cimport Grower

cdef enum:
    MAX_STEPS = 64


cdef struct NodeState:
    Search search
    int64_t sum_squares
    Candidate best
    bint is_tentative  # `best` was drawn at random, since no split gains
    bint is_divided  # perhaps ahead of its turn
    Histogram* histogram  # kept while the node waits to be split, if memory allows


cdef struct WorkerState:
    int64_t step_number  # the step whose nodes `best` is for
    Candidate best[2]
    int64_t sum_squares[MAX_STEPS]
    int32_t* scores
    Cell* expanded
    NodeCategories categories
    int64_t rest_of_cache_line[8]


cdef struct SplitStep:
    # A split that is being applied. The histogram of `nodes[0]` is summed from its rows, and that
    # of `nodes[1]` is the parent's minus that one. The root has no parent (-1) and no sibling.
    int32_t parent
    int32_t nodes[2]
    bint searched[2]
    Histogram* histograms[2]
    const StoredColumn* column
    SplitRule rule  # sends the rows of `nodes[0]` to the right
    uint8_t* goes_right  # room for the rule's table
    uint8_t* allowed[2]  # by feature, if the choice is restricted


cdef class HistogramGrower(Grower):
    cdef ThreadPool pool
    cdef Layout layout
    cdef Shards rows
    cdef Gradients gradients
    cdef Histograms histograms  # borrowed for one tree at a time
    cdef Exchange exchange  # None without processes
    cdef FeatureChoice choice
    cdef const int8_t[::1] monotone_constraints
    cdef double l1, l2, min_hessian, categorical_smoothing
    cdef bint constrained, weighted
    cdef int64_t memory_limit
    cdef SplitNoise noise
    cdef bint has_tentative_splits
    cdef NodeState* states
    cdef WorkerState* workers
    cdef SplitRanking ranking  # None if nodes are divided only in their turn
    cdef SumTasks tasks
    # The steps that are taken together, and how many the grower has taken before them.
    cdef SplitStep steps[MAX_STEPS]
    cdef int32_t n_steps, max_steps
    cdef int64_t n_earlier_steps
    cdef bint is_exchanged  # whether the sums have been added up across the processes

    cdef int _divide_with_others(self, int32_t parent) except -1 nogil
    cdef void _note_tentative_split(self, int32_t node) noexcept nogil
    cdef int _add_step(self, int32_t parent) except -1 nogil
    cdef int _add_speculative_steps(self) except -1 nogil
    cdef int _take_steps(self) except -1 nogil
    cdef int _plan_tasks(self) except -1 nogil
    cdef void _share_sum_squares(self, const SplitStep* step, int64_t sum_squares) noexcept nogil
    cdef int _sum_node(self, int32_t node, bint searched) except -1 nogil
    cdef void _keep_best_splits(self) noexcept nogil
    cdef int _conclude(self, const SplitStep* step, int side) except -1 nogil
    cdef bint _draw_split(self, const SplitStep* step, int side, Candidate* split) noexcept nogil
    cdef int _try_tentative_split(self, const SplitStep* step, int side) except -1 nogil
    cdef int32_t _least_promising(self, int32_t newest) noexcept nogil
    cdef void _drop_histogram(self, int32_t node) noexcept nogil
    cdef Sums _split_bins(
        self, SplitStep* step, const Feature* feature, Cumulative bins
    ) noexcept nogil
    cdef int _split_categories(
        self, SplitStep* step, const Feature* feature, Cumulative bins, Sums* left
    ) except -1 nogil
    cdef bint _is_heavier(self, Sums left, Sums total) noexcept nogil
    cdef void _describe_children(self, int32_t parent, Sums left) noexcept nogil
    cdef void _visit_shard(self, Py_ssize_t index, int worker) noexcept nogil
    cdef void _sum_rows(self, SumTask* task, int worker) noexcept nogil
    cdef void _complete(self, SumTask* task, int worker) noexcept nogil
    cdef void _finish_segment(
        self, const SplitStep* step, const Segment* segment, const Scratch* scratch, int worker
    ) noexcept nogil
    cdef void _finish_features(
        self, const SplitStep* step, const Segment* segment, const Scratch* scratch, int worker
    ) noexcept nogil
    cdef void _search_sparse_group(
        self, const SplitStep* step, const Segment* segment, int side, int worker
    ) noexcept nogil
    cdef void _search_feature(
        self, const SplitStep* step, const Feature* feature, Cumulative bins, int side, int worker
    ) noexcept nogil
    cdef bint _is_allowed(
        self, const SplitStep* step, const Feature* feature, int side
    ) noexcept nogil
