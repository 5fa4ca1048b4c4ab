"""The grower of decision trees and forests."""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t

from boostcore._cart.node_rows cimport ERROR, Sample, weigh
from boostcore._cart.ranks cimport RankedTable
from boostcore._cart.search cimport FeatureSplit, Searcher, SplitContext
from boostcore._cart.sparse_node cimport SparseNode
from boostcore._common.hashing cimport derive_key, draw_below, draw_fraction, hash_row
from boostcore._common.lanes cimport LANES
from boostcore._common.partition cimport Entry, SplitRule, partition_gathered
from boostcore._common.sort_keys cimport key_float
from boostcore._common.sorting cimport sort_keys
from boostcore._common.thread_pool cimport ThreadPool
from boostcore._common.thresholds cimport threshold_near
from boostcore._tree cimport Grower, Node, is_leaf, separates_only_missing

import numpy as np

cdef enum:
    # A smaller search is over before other threads could have helped.
    SHARED_CELLS = 20000
    NODES_AHEAD = 24
    # Positions in the sequence of a node's key. The children have 0 and 1.
    THRESHOLD_DRAW = 2
    FIRST_FEATURE_DRAW = 3

# Products of two weights must not underflow.
cdef double MIN_WEIGHT_RATIO = 1e-100
# A relative tolerance, so that a limit that was computed from a gain counts as equal to it.
cdef double TOLERANCE = 1e-9
# Gains that come from sums found by subtraction may be off by this share of the node's impurity.
cdef double SUBTRACTION_ERROR = 1e-8


cdef struct NodeRows:
    int32_t start  # in `entries`
    int32_t n_left
    bint pure
    uint32_t rows_beside[2]  # the nearest row on each side of the threshold
    double lowest_value, highest_value


cdef int search_batch(void* grower, Py_ssize_t batch, int worker) except -1 nogil:
    return (<CartGrower>grower).search_batch(batch, worker)


cdef inline double place_threshold(double low, double high, double share) noexcept nogil:
    """A threshold that keeps `low` on the left and `high` on the right."""
    if high == INFINITY:
        return DBL_MAX
    return threshold_near(low * (1 - share) + high * share, low, high)


cdef inline void find_neighbours(
    const uint32_t* codes, uint32_t count, uint32_t first_right, uint32_t* lowest, uint32_t* highest
) noexcept nogil:
    """Find the first rows with the lowest and the highest code, counted from `first_right`."""
    cdef uint64_t counted, least = <uint64_t>-1, largest = 0
    cdef size_t i
    for i in range(count):
        counted = <uint64_t>(codes[i * LANES] - first_right) << 32
        least, largest = min(least, counted | i), max(largest, counted | (count - i))
    lowest[0], highest[0] = <uint32_t>least, count - <uint32_t>largest


@cython.final
cdef class CartGrower(Grower):
    """Grows one tree after another on a table, with all threads of `pool`.

    Thresholds are random if the table is `spaced`. `Sample` describes `targets` and `n_values`.
    Gains and impurities are multiplied by `unit` before users see them.
    """

    cdef RankedTable table
    cdef Sample sample
    cdef SparseNode stored  # None for a dense table
    cdef ThreadPool pool
    cdef list searcher_list
    cdef void** searchers
    cdef double unit, min_weight_fraction, min_impurity_decrease, ccp_alpha
    cdef bint monotone, sharpens, isolates, draws_unknown_side
    cdef const double[::1] weights  # kept alive for `sample`
    cdef NodeRows* spans
    cdef Entry* entries
    cdef Entry* spare
    cdef int32_t n_entries
    # The tree's features. A node draws its own by swapping them to the front, and back.
    cdef int32_t* features
    cdef int32_t* swaps
    cdef int32_t n_features, n_drawn, max_features
    # The search in progress: a candidate per feature, and the range of features whose codes are
    # still in the first searcher's block.
    cdef SplitContext context
    cdef const int32_t* searched
    cdef int32_t n_searched
    cdef FeatureSplit* candidates
    cdef int32_t batch_size, first_loaded, end_loaded

    def __init__(
        self, RankedTable table, targets, int n_values, double unit, settings, ThreadPool pool
    ):
        Grower.__init__(self, settings.limits)
        self.table, self.pool, self.unit = table, pool, unit
        self.min_weight_fraction = settings.min_weight_fraction_leaf
        self.min_impurity_decrease = settings.min_impurity_decrease
        self.ccp_alpha, self.sharpens = settings.ccp_alpha, settings.sharpens
        self.isolates, self.draws_unknown_side = settings.isolates, settings.draws_unknown_side
        self.monotone = settings.monotone_constraints is not None
        cdef bint counted = self.limits.min_samples_leaf > 1
        self.sample = Sample(targets, n_values, settings.criterion, counted)
        monotone_constraints = settings.monotone_constraints
        if not self.monotone:
            monotone_constraints = np.zeros(table.n_features, np.int8)
        self.stored = SparseNode(table) if table.sparse else None
        self.searcher_list = [
            Searcher(
                table, self.sample, self.stored, monotone_constraints, settings.exact_rows,
                settings.max_bins, pool if pool.size == 1 else pool.member(worker),
            )
            for worker in range(pool.size)
        ]
        self.searchers = <void**>self.arena.take(pool.size, sizeof(void*))
        for worker, searcher in enumerate(self.searcher_list):
            self.searchers[worker] = <void*>searcher
        self.entries = <Entry*>self.arena.take(table.n_rows + 1, sizeof(Entry))
        self.spare = <Entry*>self.arena.take(2 * table.n_rows, sizeof(Entry))
        self.features = <int32_t*>self.arena.take(table.n_features + LANES, sizeof(int32_t))
        self.swaps = <int32_t*>self.arena.take(table.n_features, sizeof(int32_t))
        self.candidates = <FeatureSplit*>self.arena.take(table.n_features, sizeof(FeatureSplit))
        self.context.constraints.min_count = self.limits.min_samples_leaf
        self.context.constraints.any = self.monotone or counted or self.min_weight_fraction > 0

    def grow(
        self, uint64_t key, const double[::1] weights, const uint32_t[::1] counts,
        const int32_t[::1] features, int32_t max_features,
    ):
        """Grow a tree on the rows whose weight and count are positive. Either may be None."""
        cdef Py_ssize_t row, n_entries = 0
        cdef uint64_t count
        cdef double heaviest = 0
        self.weights = weights
        self.sample.weights = NULL
        if weights is not None:
            self.sample.weights = &weights[0]
        self.n_features, self.max_features = len(features), max_features
        with nogil:
            for row in range(self.n_features):
                self.features[row] = features[row]
            for row in range(self.table.n_rows):
                count = 1 if counts is None else counts[row]
                if weights is not None:
                    count *= weights[row] > 0
                    heaviest = max(heaviest, weights[row])
                self.entries[n_entries] = count << 32 | row
                n_entries += count > 0
        if n_entries == 0:
            raise ValueError("A tree was given no row of positive weight.")
        self.n_entries, self.sample.min_weight = n_entries, heaviest * MIN_WEIGHT_RATIO
        with nogil:
            self.grow_tree(key)
            if self.ccp_alpha > 0:
                self.prune(self.ccp_alpha * self.nodes[0].weight * (1 + TOLERANCE))
            self._place_thresholds()

    def export_values(self):
        """Return each leaf's source, and the values and impurities of the mixed leaves.

        A pure leaf's source is the number of one of its rows. That of mixed leaf `i` is `-1 - i`.
        """
        cdef int32_t node, n_mixed = 0
        with nogil:
            for node in range(self.n_nodes):
                n_mixed += is_leaf(&self.nodes[node]) and not self.spans[node].pure
        arrays = (
            np.empty(self.splits_below[0] + 1, dtype=np.int32),
            np.zeros((n_mixed, self.sample.n_values)),
            np.empty(n_mixed),
        )
        cdef int32_t[::1] sources = arrays[0]
        cdef double[:, ::1] values = arrays[1]
        cdef double[::1] impurities = arrays[2]
        with nogil:
            for node in range(self.n_nodes):
                if not is_leaf(&self.nodes[node]):
                    continue
                if self.spans[node].pure:
                    sources[self.places[node]] = <uint32_t>self.entries[self.spans[node].start]
                    continue
                n_mixed -= 1
                sources[self.places[node]] = -1 - n_mixed
                self._write_values(node, &values[n_mixed, 0])
                impurities[n_mixed] = self.sample.sums.impurity / self.sample.sums.weight
                impurities[n_mixed] *= self.unit
        return arrays

    def export_split_values(self):
        """Return what each split would predict if it were a leaf."""
        cdef int32_t node
        array = np.zeros((self.splits_below[0], self.sample.n_values))
        cdef double[:, ::1] values = array
        with nogil:
            for node in range(self.n_nodes):
                if self.nodes[node].left:
                    self._write_values(node, &values[self.places[node], 0])
        return array

    def export_leaves(self):
        """Return each row's leaf, or None if the tree was grown without some rows."""
        cdef int32_t node, i, start
        if self.n_entries < self.table.n_rows:
            return None
        array = np.empty(self.n_entries, dtype=np.int32)
        cdef int32_t[::1] leaves = array
        with nogil:
            for node in range(self.n_nodes):
                if not is_leaf(&self.nodes[node]):
                    continue
                start = self.spans[node].start
                for i in range(start, start + self.nodes[node].count):
                    leaves[<uint32_t>self.entries[i]] = self.places[node]
        return array

    cdef int reserve(self, int32_t capacity) except -1 nogil:
        self.spans = <NodeRows*>self.arena.enlarge(self.spans, capacity, sizeof(NodeRows))
        return Grower.reserve(self, capacity)

    cdef int open_root(self) except -1 nogil:
        self.spans[0] = NodeRows(0, 0, False, [0, 0], -INFINITY, INFINITY)
        self.nodes[0].count = self.n_entries
        self._describe(0)
        cdef double weight = self.nodes[0].weight
        self.context.constraints.min_weight = self.min_weight_fraction * weight
        self.limits.min_weight_leaf = self.context.constraints.min_weight * (1 - TOLERANCE)
        self.limits.min_gain = self.min_impurity_decrease * weight * (1 - TOLERANCE)
        return self._split(0)

    cdef int divide(self, int32_t parent) except -1 nogil:
        cdef NodeRows span = self.spans[parent]
        cdef Node* node = &self.nodes[parent]
        cdef int32_t left = node.left, child
        self.spans[left] = self.spans[left + 1] = span
        self.spans[left + 1].start += span.n_left
        self.nodes[left].count, self.nodes[left + 1].count = span.n_left, node.count - span.n_left
        if self.monotone:
            self._bound_children(parent)
        for child in range(left + 1, left - 1, -1):
            self._describe(child)
            self._split(child)
        if node.missing_left < 0:
            node.missing_left = (
                self.nodes[left].weight > self.nodes[left + 1].weight * (1 + TOLERANCE)
            )
        return 0

    cdef inline void _describe(self, int32_t node) noexcept nogil:
        cdef const Entry* entries = self.entries + self.spans[node].start
        if self.nodes[node].count == 1 and not self.monotone:
            self.nodes[node].weight = weigh(
                self.sample.weights, self.sample.min_weight, entries[0]
            )
            self.spans[node].pure = True
            return
        self.sample.describe(entries, self.nodes[node].count)
        self.nodes[node].weight = self.sample.sums.weight
        self.spans[node].pure = self.sample.sums.pure and not self.monotone

    cdef double _bounded_value(self, int32_t node) noexcept nogil:
        self.sample.describe(self.entries + self.spans[node].start, self.nodes[node].count)
        return min(
            max(self.sample.first_value(), self.spans[node].lowest_value),
            self.spans[node].highest_value,
        )

    cdef void _write_values(self, int32_t node, double* values) noexcept nogil:
        cdef double value = self._bounded_value(node)
        self.sample.write_values(values)
        if self.monotone:
            values[0] = 1 - value  # the other class, if there is one
            values[self.sample.n_values - 1] = value

    cdef void _bound_children(self, int32_t parent) noexcept nogil:
        """Keep everything below a constrained split on its own side of the children's middle."""
        cdef int32_t left = self.nodes[parent].left
        cdef int32_t feature = self.nodes[parent].feature
        cdef int direction = (<Searcher>self.searchers[0]).monotone_constraints[feature]
        cdef double middle
        if direction and not separates_only_missing(&self.nodes[parent]):
            middle = self._bounded_value(left) / 2 + self._bounded_value(left + 1) / 2
            self.spans[left + (direction < 0)].highest_value = middle
            self.spans[left + (direction > 0)].lowest_value = middle

    cdef int _split(self, int32_t index) except -1 nogil:
        """Find the best split of the node that `sample` describes, and order its rows by it."""
        cdef Node* node = &self.nodes[index]
        cdef SplitRule rule
        if not self.may_split(index) or self.sample.sums.pure:
            return 0
        if node.count > 100:
            self.pool.check_interrupt()
        self.context.entries, self.context.key = self.entries + self.spans[index].start, node.key
        self.context.constraints.lowest_value = self.spans[index].lowest_value
        self.context.constraints.highest_value = self.spans[index].highest_value
        cdef int32_t best = self._search()
        if best >= 0:
            node.feature = self.searched[best]
            if self.sharpens and self.candidates[best].width > 1:
                (<Searcher>self.searchers[0]).sharpen(
                    &self.context, self.searched + best, self.candidates + best
                )
                self.end_loaded = 0
            node.gain = self.unit * max(self.candidates[best].gain - self.sample.sums.slack, 0.0)
        if self.is_worth_splitting(index):
            self._record_split(node, best, &rule)
            self.spans[index].n_left = partition_gathered(
                &rule, LANES, <Entry*>self.context.entries, node.count, self.spare
            )
        self._return_features()
        return 0

    cdef void _draw_features(self, int32_t end) noexcept nogil:
        cdef int32_t i, other
        if self.max_features < self.n_features:
            for i in range(self.n_drawn, end):
                other = self.swaps[i] = i + draw_below(
                    derive_key(self.context.key, FIRST_FEATURE_DRAW + i), self.n_features - i
                )
                self.features[i], self.features[other] = self.features[other], self.features[i]
        self.n_drawn = end

    cdef void _return_features(self) noexcept nogil:
        cdef int32_t i, other
        if self.max_features < self.n_features:
            for i in reversed(range(self.n_drawn)):
                other = self.swaps[i]
                self.features[i], self.features[other] = self.features[other], self.features[i]

    cdef int search_batch(self, Py_ssize_t batch, int worker) except -1 nogil:
        cdef int32_t first = batch * self.batch_size
        self._search_range(first, min(first + self.batch_size, self.n_searched), worker)

    cdef inline int _search_range(self, int32_t first, int32_t end, int worker) except -1 nogil:
        (<Searcher>self.searchers[worker]).search(
            &self.context, self.searched + first, end - first, self.candidates + first
        )
        if worker == 0 and self.stored is None:
            self.first_loaded, self.end_loaded = first, end

    cdef int32_t _search(self) except -2 nogil:
        """Return the position in `searched` of the best split, or -1."""
        cdef int32_t i, first
        self.n_drawn = self.first_loaded = self.end_loaded = 0
        self._draw_features(self.max_features)
        self.searched, self.n_searched = self.features, self.max_features
        if self.stored is not None:
            self.stored.open(self.context.entries, self.sample.sums.count, self.max_features)
            if self.stored.is_listed and self.max_features == self.table.n_features:
                self.searched, self.n_searched = self.stored.features, self.stored.n_features
        self._search_in_batches()
        for i in range(self.n_searched):
            if self.candidates[i].varies:
                self._recheck_sparse(0, self.n_searched)
                return self._choose(self.n_searched)
        # Only constant features were drawn: go on to the first that is not.
        while self.n_drawn < self.n_features:
            first = self.n_drawn
            self._draw_features(min(first + LANES, self.n_features))
            if self.stored is not None:
                self.stored.expect(self.n_drawn)
            self._search_range(first, self.n_drawn, 0)
            for i in range(first, self.n_drawn):
                if self.candidates[i].varies:
                    self._recheck_sparse(i, i + 1)
                    return i if self.candidates[i].gain >= 0 else -1
        return -1

    cdef inline int _search_in_batches(self) except -1 nogil:
        cdef int32_t i, n_batches = (self.n_searched + LANES - 1) // LANES
        self.batch_size = LANES
        if self.sample.sums.count * self.n_searched < SHARED_CELLS:
            for i in range(n_batches):
                self.search_batch(i, 0)
            return 0
        if n_batches < self.pool.size:
            self.batch_size = (self.n_searched + self.pool.size - 1) // self.pool.size
            n_batches = (self.n_searched + self.batch_size - 1) // self.batch_size
        return self.pool.run(search_batch, <void*>self, n_batches)

    cdef inline int _recheck_sparse(self, int32_t first, int32_t end) except -1 nogil:
        """Search the best sparse features again on all rows, to get a dense table's exact gains."""
        cdef int32_t i
        cdef double largest = 0
        if self.stored is None or self.sample.sums_whole_numbers():
            return 0
        for i in range(first, end):
            largest = max(largest, self.candidates[i].gain)
        largest = max(largest - SUBTRACTION_ERROR * self.sample.sums.impurity, 0.0)
        for i in range(first, end):
            if self.candidates[i].gain >= largest and self.candidates[i].by_subtraction:
                (<Searcher>self.searchers[0]).search_all_rows(
                    &self.context, self.searched + i, 1, self.candidates + i
                )

    cdef int32_t _choose(self, int32_t n_candidates) noexcept nogil:
        """Ties go to a random feature, so that none is favoured; under ERROR to the first."""
        cdef int32_t i
        cdef double largest = -1
        cdef uint64_t draw, winner = <uint64_t>-1
        for i in range(n_candidates):
            largest = max(largest, self.candidates[i].gain)
        if largest < 0:
            return -1
        largest = max(largest - self.sample.sums.slack, 0.0)
        for i in range(n_candidates):
            draw = self.searched[i]
            if self.sample.sums.criterion != ERROR:
                draw = hash_row(<uint32_t>self.context.key, draw)
            winner = min(winner, draw << 32 | i | -<uint64_t>(self.candidates[i].gain < largest))
        return <uint32_t>winner

    cdef int _record_split(self, Node* node, int32_t best, SplitRule* rule) except -1 nogil:
        """Fill `rule`, and record the node's categories or the rows beside its threshold."""
        cdef const FeatureSplit* split = &self.candidates[best]
        cdef const uint32_t* codes = (<Searcher>self.searchers[0]).block
        node.categorical = self.table.n_categories[node.feature] >= 0
        if self.first_loaded <= best < self.end_loaded and not node.categorical:
            codes += best - self.first_loaded
        else:
            (<Searcher>self.searchers[0]).load(&self.context, self.searched + best, 1)
        # Counted from just above the threshold, with wrap-around, the codes come in this order: the
        # right side, missing values, the left side.
        rule[0] = SplitRule(
            codes, 4, NULL, split.threshold + 1, ~split.threshold + (not split.missing_left)
        )
        if node.categorical:
            return self._list_categories(
                node, rule,
                <uint32_t>key_float(split.threshold) if self.table.spaced else split.threshold,
            )
        cdef uint32_t last_left, first_right
        find_neighbours(codes, node.count, rule.first_right, &first_right, &last_left)
        # Without missing values, `divide` sends them to the heavier child.
        node.missing_left = split.missing_left if split.has_missing else -1
        node.threshold = INFINITY if codes[<size_t>first_right * LANES] == 0 else 0
        cdef uint32_t* rows = self.spans[node - self.nodes].rows_beside
        rows[0], rows[1] = self.context.entries[last_left], self.context.entries[first_right]
        return 0

    cdef void _place_thresholds(self) noexcept nogil:
        """Look up the values beside all thresholds in one sweep, so that cache misses overlap."""
        cdef int32_t index, ahead
        cdef const uint32_t* rows
        cdef Node* node
        cdef double share = 0.5
        for index in range(self.n_nodes):
            ahead = min(index + NODES_AHEAD, self.n_nodes - 1)
            node, rows = &self.nodes[ahead], self.spans[ahead].rows_beside
            if node.left:
                self.table.prefetch_value(rows[0], node.feature)
                self.table.prefetch_value(rows[1], node.feature)
            node, rows = &self.nodes[index], self.spans[index].rows_beside
            if not node.left or node.categorical or node.threshold == INFINITY:
                continue
            if self.table.spaced:
                share = draw_fraction(derive_key(node.key, THRESHOLD_DRAW))
            node.threshold = place_threshold(
                self.table.value(rows[0], node.feature), self.table.value(rows[1], node.feature),
                share,
            )

    cdef int _list_categories(
        self, Node* node, const SplitRule* rule, Py_ssize_t n_left
    ) except -1 nogil:
        """Store the categories of the side that unknown values do not take.

        If the node has no such values, they take the heavier side, or one that is drawn by weight.
        """
        cdef const uint32_t* ordered = (<Searcher>self.searchers[0]).categories.ordered
        cdef Py_ssize_t i, n_present = (<Searcher>self.searchers[0]).categories.n_present
        cdef Py_ssize_t step = 1 if self.sample.sums.labelled else self.sample.sums.n_channels
        cdef double right_weight = 0
        cdef int32_t* listed = <int32_t*>(self.spare + n_present)
        for i in range(node.count):
            right_weight += self.sample.sums.amounts[i * step] * (
                (<const uint32_t*>rule.codes)[i * LANES] >= rule.first_right
            )
        node.missing_left = 2 * right_weight * (1 + TOLERANCE) < node.weight
        if self.draws_unknown_side:
            node.missing_left = (
                draw_fraction(derive_key(node.key, THRESHOLD_DRAW)) * node.weight >= right_weight
            )
        elif self.isolates and 2 * n_present <= node.count:
            # Where categories repeat, an unseen one is an anomaly, so it takes the lighter side.
            node.missing_left = not node.missing_left
        for i in range(n_present):
            if ordered[i] == 0:
                node.missing_left = i < n_left
        if node.missing_left:
            ordered += n_left
        cdef Py_ssize_t n_listed = n_present - n_left if node.missing_left else n_left
        for i in range(n_listed):
            self.spare[i] = <uint64_t>(ordered[i] - 1) << 32
        sort_keys(self.spare, n_listed, self.spare + n_present)
        for i in range(n_listed):
            listed[i] = self.spare[i] >> 32
        node.threshold = self.add_categories(listed, n_listed)
        return 0
