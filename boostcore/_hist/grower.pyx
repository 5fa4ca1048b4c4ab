"""The boosters' grower: trees grown from histograms of gradients.

Splits are applied in up to three parallel jobs. The first runs over the shards of rows and sends
each row to its child. The second sums the smaller children's rows, in the tasks that `sum_tasks`
plans. A task that has summed a whole node goes on to complete both children's histograms and to
search them. Where several tasks have summed parts of a node, the third job does that. With many
threads the same jobs serve several splits (`speculation`). Across processes the search is a job of
its own, after the all-reduce.
"""

cimport cython
from libc.math cimport INFINITY, ceil
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from boostcore._common.cells cimport N_PLANES, add, padded, subtract, sums_in, sums_through
from boostcore._common.hashing cimport derive_key, draw_below
from boostcore._hist.categorical_split cimport (
    allocate_categories, rank_categories, search_categories,
)
from boostcore._hist.histogram cimport (
    bins_of, borrow_histograms, clear, collect, copy_sparse_group, cumulate, cumulative_sums, place,
)
from boostcore._hist.layout cimport GroupLayout, feature_at, needs_sides
from boostcore._hist.speculation cimport undo_unused_splits
from boostcore._hist.sum_tasks cimport cost_of
from boostcore._hist.tentative_split cimport draw_threshold, gains_nothing, gradients_vary
from boostcore._split cimport (
    beats, choose_with_noise, first_with, gain_of, leaf_value, no_candidate, score_sides,
    search_bins, split_noise_of,
)
from boostcore._tree cimport Node, separates_only_missing

cdef enum:
    # Fewer rows are divided by one thread.
    ROWS_TO_DIVIDE_TOGETHER = 512
    # Splits that give each thread this much to sum, in rows times feature groups, need no others.
    AMPLE_COST_PER_THREAD = 65536
    MIN_HISTOGRAM_BYTES = 128 << 20
    # Looking further for a tentative split would slow down wide, sparse tables.
    MAX_TENTATIVE_FEATURES = 16
    # This position of a node's key lies beyond those of split noise, which has one per feature.
    TENTATIVE_DRAW = 0x7FFFFFFF


cdef int visit_shard(void* grower, Py_ssize_t index, int worker) except -1 nogil:
    (<HistogramGrower>grower)._visit_shard(index, worker)
    return 0


cdef int list_leaves(void* rows, Py_ssize_t index, int worker) except -1 nogil:
    (<Shards>rows).list_rows(index, (<Shards>rows).shards[index].bitmap_node)
    return 0


cdef int sum_rows(void* grower, Py_ssize_t index, int worker) except -1 nogil:
    (<HistogramGrower>grower)._sum_rows(&(<HistogramGrower>grower).tasks.tasks[index], worker)
    return 0


cdef int complete(void* grower, Py_ssize_t index, int worker) except -1 nogil:
    cdef SumTask* task = &(<HistogramGrower>grower).tasks.tasks[index]
    if task.n_parts > 1 or (<HistogramGrower>grower).is_exchanged:
        (<HistogramGrower>grower)._complete(task, worker)
    return 0


cdef void reverse_rule(SplitStep* step, int32_t n_bins) noexcept nogil:
    """Swap the sides. Rows that go right are moved twice, so they should be the fewer."""
    cdef SplitRule* rule = &step.rule
    cdef int32_t code
    rule.first_right, rule.n_right = rule.first_right + rule.n_right, -rule.n_right
    if rule.goes_right != NULL:
        for code in range(n_bins + 1):
            step.goes_right[code] ^= 1


@cython.final
cdef class HistogramGrower(Grower):
    """Grows one tree after another on the same table. `settings` are the booster's for a tree."""

    def __init__(
        self, Layout layout, settings, double natural_limit, bint weighted, FeatureChoice choice,
        ThreadPool pool,
    ):
        super().__init__(settings.limits)
        self.layout, self.choice, self.pool = layout, choice, pool
        table = layout.table
        self.rows = Shards(table.n_rows, pool.size)
        self.gradients = Gradients(
            self.rows, table.first_row, table.n_all_training_rows, natural_limit, pool
        )
        self.exchange = Exchange(layout, pool) if pool.is_distributed else None
        self.l1, self.l2, self.min_hessian = settings.l1, settings.l2, settings.min_hessian
        self.monotone_constraints, self.weighted = settings.monotone_constraints, weighted
        self.constrained = settings.l1 > 0 or settings.monotone_constraints.any()
        # A table of few rows has small nodes, which are quickly summed again.
        affordable = max(MIN_HISTOGRAM_BYTES, 8 * table.n_all_training_rows * layout.n_features)
        self.memory_limit = min(settings.histogram_bytes, affordable)
        self.categorical_smoothing = settings.categorical_smoothing
        self.noise = split_noise_of(settings.split_noise)
        self.tasks, self.max_steps = SumTasks(layout, pool.size), 1
        # Two threads lose less between jobs than unused splits would cost them. Processes may
        # differ in their threads, and yet must exchange the same nodes.
        if pool.size > 2 and not pool.is_distributed:
            self.ranking = SplitRanking()
            self.max_steps = min(8 * pool.size // (layout.n_groups + 1) + 1, MAX_STEPS)
        cdef Py_ssize_t n_columns = len(settings.monotone_constraints)
        cdef Py_ssize_t step_bytes = 2 * n_columns + layout.max_bins + 1
        cdef uint8_t* room = <uint8_t*>self.arena.take(self.max_steps, step_bytes)
        for index in range(self.max_steps):
            self.steps[index].allowed[0], self.steps[index].allowed[1] = room, room + n_columns
            self.steps[index].goes_right = room + 2 * n_columns
            room += step_bytes
        self.workers = <WorkerState*>self.arena.take(pool.size, sizeof(WorkerState))
        for worker in range(pool.size):
            self.workers[worker].scores = <int32_t*>self.arena.take(
                padded(layout.max_bins) + layout.max_thresholds, sizeof(int32_t)
            )
            self.workers[worker].expanded = <Cell*>self.arena.take(
                N_PLANES * padded(layout.max_bins + 1), sizeof(Cell)
            )
            if layout.has_categories:
                allocate_categories(
                    &self.workers[worker].categories, layout.max_bins + 1, self.arena
                )
        self.reserve(64)

    def grow(
        self, const float[::1] gradients, const float[::1] hessians, const uint8_t[::1] excluded,
        uint32_t rounding_key, uint64_t key,
    ):
        """Grow a tree on the rows that are not `excluded`. Those too are sent to their leaves.

        If the `gradients` are sampled, only the sample is.
        """
        cdef const uint8_t* out_of_bag = NULL if excluded is None else <uint8_t*>&excluded[0]
        cdef int32_t node
        self.histograms = borrow_histograms(self.layout, self.gradients, self.pool)
        self.has_tentative_splits = False
        with nogil:
            self.gradients.quantise(&gradients[0], &hessians[0], out_of_bag, rounding_key)
            self.choice.start_tree(key)
            self.grow_tree(key)
            if self.ranking is not None:
                undo_unused_splits(self)
            self.pool.run(list_leaves, <void*>self.rows, self.rows.n_shards)
            for node in range(self.n_nodes):
                self._drop_histogram(node)
            if self.has_tentative_splits:
                self.prune(0)
        # After an exception the scratch may not be zero, so it is given back only here.
        self.histograms.give_back(self.pool)
        self.histograms = None

    cdef int reserve(self, int32_t capacity) except -1 nogil:
        self.states = <NodeState*>self.arena.enlarge(self.states, capacity, sizeof(NodeState))
        self.rows.reserve(capacity)
        if self.ranking is not None:
            self.ranking.reserve(capacity)
        return Grower.reserve(self, capacity)

    cdef int open_root(self) except -1 nogil:
        cdef double gradient_units = self.gradients.gradient_scale.units
        cdef double hessian_units = self.gradients.hessian_scale.units
        cdef Search* search = &self.states[0].search
        search.total, search.min_count = self.gradients.total, self.limits.min_samples_leaf
        search.min_hessian = <int64_t>min(max(ceil(self.min_hessian * hessian_units), 1.0), 1e18)
        search.l1, search.l2 = self.l1 * gradient_units, min(self.l2 * hessian_units, 1e18)
        search.constrained, search.lower, search.upper = self.constrained, -INFINITY, INFINITY
        search.categorical_smoothing, search.noise = self.categorical_smoothing, self.noise
        search.shares_noise, search.key = False, self.nodes[0].key
        self.states[0].histogram, self.states[0].is_divided = NULL, False
        self.nodes[0].weight = self.nodes[0].count = self.gradients.total.count
        if self.ranking is not None:
            self.ranking.start_tree()
        if self.may_split(0):
            self._sum_node(0, True)
        self._note_tentative_split(0)
        return 0

    cdef int divide(self, int32_t parent) except -1 nogil:
        if not self.states[parent].is_divided:
            self._divide_with_others(parent)
        if self.ranking is not None and self.limits.max_leaf_nodes:
            self.ranking.remove(self, parent)
        self._note_tentative_split(self.nodes[parent].left)
        self._note_tentative_split(self.nodes[parent].left + 1)
        return 0

    cdef void _note_tentative_split(self, int32_t node) noexcept nogil:
        """Only a node that has joined the tree counts, and only if it would be searched now."""
        if self.may_split(node) and self.states[node].is_tentative:
            self.has_tentative_splits = True

    cdef int _divide_with_others(self, int32_t parent) except -1 nogil:
        cdef int32_t index
        if self.states[parent].histogram == NULL:
            self._sum_node(parent, False)
        self.n_steps = 0
        self._add_step(parent)
        if self.ranking is not None:
            self._add_speculative_steps()
        self._take_steps()
        for index in range(self.n_steps):
            if self.histograms.bytes_in_use > self.memory_limit:
                self._drop_histogram(self._least_promising(self.steps[index].nodes[0]))
        return 0

    cdef int _add_speculative_steps(self) except -1 nogil:
        """Add likely splits until the threads have enough to do, or memory is short."""
        cdef int32_t nodes[MAX_STEPS]
        cdef int32_t index, count = self.ranking.suggest(self, nodes, self.max_steps - 1)
        cdef int64_t cost = cost_of(self.nodes[self.steps[0].nodes[0]].count)
        for index in range(count):
            if (
                cost * self.layout.n_groups >= <int64_t>AMPLE_COST_PER_THREAD * self.pool.size
                or self.histograms.bytes_in_use >= self.memory_limit
            ):
                break
            if self.states[nodes[index]].histogram != NULL:
                self.add_children(nodes[index])
                self._add_step(nodes[index])
                cost += cost_of(self.nodes[self.steps[self.n_steps - 1].nodes[0]].count)
        return 0

    cdef int _add_step(self, int32_t parent) except -1 nogil:
        cdef SplitStep* step = &self.steps[self.n_steps]
        cdef NodeState* state = &self.states[parent]
        cdef const Feature* feature = &self.layout.features[
            self.layout.positions[state.best.feature]
        ]
        cdef int32_t side, left = self.nodes[parent].left
        cdef Sums left_sums
        cdef Cumulative bins = cumulative_sums(
            state.histogram, feature, state.search.total, self.workers[0].expanded
        )
        self.n_steps += 1
        step.parent, step.column, state.is_divided = parent, &feature.column, True
        if self.ranking is not None and not self.limits.max_leaf_nodes:
            # Without a limit, a divided node takes no other's turn.
            self.ranking.remove(self, parent)
        if feature.categorical:
            self._split_categories(step, feature, bins, &left_sums)
        else:
            left_sums = self._split_bins(step, feature, bins)
        self._describe_children(parent, left_sums)

        step.nodes[0] = left + (self.nodes[left + 1].count < self.nodes[left].count)
        step.nodes[1] = 2 * left + 1 - step.nodes[0]
        if step.nodes[0] == left:
            reverse_rule(step, feature.n_bins)
        for side in range(2):
            step.searched[side] = self.may_split(step.nodes[side])
        step.histograms[0], step.histograms[1], state.histogram = NULL, state.histogram, NULL
        if step.searched[0] or step.searched[1]:
            step.histograms[0] = self.histograms.acquire(
                self.nodes[step.nodes[0]].count > self.gradients.packed_rows
            )
        return 0

    cdef int32_t _least_promising(self, int32_t newest) noexcept nogil:
        """Of the open nodes that have a histogram, return the least likely to be split."""
        cdef int32_t i, node, worst = newest
        if not self.limits.max_leaf_nodes:
            return worst
        for i in range(self.n_queued):
            node = self.queue[i]
            if self.states[node].histogram != NULL and (
                self.states[worst].histogram == NULL
                or self.nodes[node].gain < self.nodes[worst].gain
            ):
                worst = node
        return worst

    cdef int _sum_node(self, int32_t node, bint searched) except -1 nogil:
        """Make a node's histogram from its rows alone."""
        cdef SplitStep* step = &self.steps[0]
        self.n_steps, step.parent, step.nodes[0] = 1, -1, node
        step.searched[0], step.searched[1], step.histograms[1] = searched, False, NULL
        step.histograms[0] = self.histograms.acquire(
            self.nodes[node].count > self.gradients.packed_rows
        )
        return self._take_steps()

    cdef int _take_steps(self) except -1 nogil:
        cdef int64_t sum_squares = 0, n_rows = 0
        cdef Py_ssize_t index, worker
        for index in range(self.n_steps):
            n_rows += self.nodes[max(self.steps[index].parent, 0)].count
        if n_rows >= ROWS_TO_DIVIDE_TOGETHER:
            self.pool.run(visit_shard, <void*>self, self.rows.n_shards)
        else:
            for index in range(self.rows.n_shards):
                self._visit_shard(index, 0)
        if self.layout.has_categories:
            for index in range(self.n_steps):
                sum_squares = 0
                for worker in range(self.pool.size):
                    sum_squares += self.workers[worker].sum_squares[index]
                    self.workers[worker].sum_squares[index] = 0
                self._share_sum_squares(&self.steps[index], sum_squares)

        self._plan_tasks()
        self.is_exchanged = False
        self.pool.run(sum_rows, <void*>self, self.tasks.count)
        if self.tasks.n_part_cells:
            self.pool.run(complete, <void*>self, self.tasks.count)
        if self.exchange is not None and self.steps[0].histograms[0] != NULL:
            self.exchange.add_up(self.steps[0].histograms[0].plane != 0, &sum_squares)
            self._share_sum_squares(&self.steps[0], sum_squares)
            self.is_exchanged = True
            self.pool.run(complete, <void*>self, self.tasks.count)

        self._keep_best_splits()
        for index in range(self.n_steps):
            self._conclude(&self.steps[index], 0)
            if self.steps[index].parent >= 0:
                self._conclude(&self.steps[index], 1)
        self.n_earlier_steps += self.n_steps
        return 0

    cdef void _share_sum_squares(self, const SplitStep* step, int64_t sum_squares) noexcept nogil:
        self.states[step.nodes[0]].sum_squares = sum_squares
        if step.parent >= 0:
            sum_squares = self.states[step.parent].sum_squares - sum_squares
            self.states[step.nodes[1]].sum_squares = sum_squares

    cdef int _plan_tasks(self) except -1 nogil:
        cdef const SplitStep* step
        cdef NodeState* state
        cdef int32_t index, side
        cdef int64_t cost = 0
        for index in range(self.n_steps):
            step = &self.steps[index]
            if step.histograms[0] != NULL:
                cost += cost_of(self.nodes[step.nodes[0]].count)
            for side in range(2):
                if step.searched[side]:
                    state = &self.states[step.nodes[side]]
                    state.best = no_candidate(&state.search)
        self.tasks.start(cost)
        for index in range(self.n_steps):
            step = &self.steps[index]
            if step.histograms[0] != NULL:
                self.tasks.add_node(
                    index, self.nodes[step.nodes[0]].count, step.histograms[0].plane != 0
                )
        return self.tasks.place_parts(self.histograms)

    cdef void _keep_best_splits(self) noexcept nogil:
        cdef const SumTask* task
        cdef Candidate* best
        cdef Py_ssize_t index, side
        for index in range(self.tasks.count):
            task = &self.tasks.tasks[index]
            for side in range(2):
                if self.steps[task.step].searched[side]:
                    best = &self.states[self.steps[task.step].nodes[side]].best
                    if beats(task.best[side].score, task.best[side].feature, best):
                        best[0] = task.best[side]

    cdef int _conclude(self, const SplitStep* step, int side) except -1 nogil:
        """Note a node's best split, and keep its histogram if that will be needed."""
        cdef int32_t node = step.nodes[side]
        cdef NodeState* state = &self.states[node]
        cdef double gradient_units = self.gradients.gradient_scale.units
        state.histogram = step.histograms[side]
        if step.searched[side]:
            self.nodes[node].feature = state.best.feature
            self.nodes[node].gain = gain_of(&state.search, state.best) * (
                self.gradients.hessian_scale.units / gradient_units / gradient_units
            )
            state.is_tentative = False
            if state.best.feature < 0 and self.limits.min_gain == 0:
                self._try_tentative_split(step, side)
        if not self.is_worth_splitting(node):
            self._drop_histogram(node)
        elif step.searched[side] and self.ranking is not None:
            self.ranking.add(self, node)
        return 0

    cdef int _try_tentative_split(self, const SplitStep* step, int side) except -1 nogil:
        """Give a random split to a node whose gradients vary although no split of it gains."""
        cdef int32_t node = step.nodes[side]
        cdef NodeState* state = &self.states[node]
        cdef int64_t sum_squares = 0
        cdef Py_ssize_t index
        cdef Candidate split
        if not self._draw_split(step, side, &split):
            return 0
        for index in range(self.rows.n_shards):
            self.rows.list_rows(index, node)
            sum_squares += self.gradients.sum_squares(&self.rows.shards[index], node)
        self.pool.all_reduce(&sum_squares, 1, 0)
        if gradients_vary(&state.search, sum_squares):
            state.best, state.is_tentative = split, True
            self.nodes[node].feature, self.nodes[node].gain = split.feature, 0
        return 0

    cdef bint _draw_split(self, const SplitStep* step, int side, Candidate* split) noexcept nogil:
        """Draw a split that the limits allow; return whether there is one and it gains nothing."""
        cdef const NodeState* state = &self.states[step.nodes[side]]
        cdef uint64_t key = derive_key(state.search.key, TENTATIVE_DRAW)
        # Features are taken in the table's order, because the layout's depends on the threads.
        cdef int32_t n_columns = self.choice.usable.shape[0], first = draw_below(key, n_columns)
        cdef int32_t offset, index, position, last_left, n_tried = 0
        cdef const Feature* feature
        cdef Cumulative bins
        for offset in range(n_columns):
            index = (first + offset) % n_columns
            if not self.choice.usable[index] or self.monotone_constraints[index]:
                continue
            position = self.layout.positions[index]
            feature = &self.layout.features[position]
            if not self._is_allowed(step, feature, side):
                continue
            n_tried += 1
            if n_tried > MAX_TENTATIVE_FEATURES:
                break
            # Features of sparse groups never set `spent`.
            if not feature.n_thresholds and state.histogram.spent[position]:
                continue
            bins = cumulative_sums(
                state.histogram, feature, state.search.total, self.workers[0].expanded
            )
            last_left = draw_threshold(&state.search, bins, feature.n_bins, derive_key(key, 0))
            if last_left >= 0:
                split[0] = Candidate(0, 0, index, last_left, False)
                return gains_nothing(&state.search, sums_through(bins, last_left))
        return False

    cdef void _drop_histogram(self, int32_t node) noexcept nogil:
        if self.states[node].histogram != NULL:
            self.histograms.release(self.states[node].histogram)
            self.states[node].histogram = NULL

    cdef Sums _split_bins(
        self, SplitStep* step, const Feature* feature, Cumulative bins
    ) noexcept nogil:
        """Describe a numeric split in its node and in the step's rule; return the left sums."""
        cdef NodeState* state = &self.states[step.parent]
        cdef Node* node = &self.nodes[step.parent]
        cdef int32_t first = state.best.last_left, last = first, n_bins = feature.n_bins
        cdef Sums left = sums_through(bins, first), missing = sums_in(bins, n_bins)
        # Every threshold up to the next occupied bin divides these rows alike. The middle one is
        # safest for new rows, or infinity if only missing values go right.
        while last + 1 < n_bins and sums_through(bins, last + 1).count == left.count:
            last += 1
        node.threshold = INFINITY
        if last + 1 < n_bins:
            last = (first + last) // 2
            node.threshold = feature.edges[last]
        node.missing_left = state.best.missing_left
        if missing.count == 0:
            node.missing_left = self._is_heavier(left, state.search.total)
        step.rule = SplitRule(NULL, 0, NULL, last + 1, n_bins - last - node.missing_left)
        return add(left, missing) if node.missing_left else left

    cdef int _split_categories(
        self, SplitStep* step, const Feature* feature, Cumulative bins, Sums* left
    ) except -1 nogil:
        """Do for a categorical split what `_split_bins` does for a numeric one."""
        cdef NodeState* state = &self.states[step.parent]
        cdef Node* node = &self.nodes[step.parent]
        cdef NodeCategories* categories = &self.workers[0].categories
        cdef int32_t i, code, n_listed = 0, last_left = state.best.last_left
        rank_categories(&state.search, bins, feature.n_bins, state.sum_squares, categories)
        if state.is_tentative:
            # All categories look alike, so the split was drawn in the order of their codes.
            memcpy(categories.ranks, categories.codes, categories.count * sizeof(int32_t))
        left[0] = Sums(0, 0, 0)
        for i in range(categories.count):
            if categories.ranks[i] <= last_left:
                left[0] = add(left[0], sums_in(bins, categories.codes[i]))
        if categories.codes[categories.count - 1] == feature.n_bins:
            node.missing_left = categories.ranks[categories.count - 1] <= last_left
        else:
            node.missing_left = self._is_heavier(left[0], state.search.total)
        # The sides swap if the target changes sign. The children's keys follow the first category,
        # so that the random draws below stay the same.
        cdef Node* children = &self.nodes[node.left]
        if categories.ranks[0] > last_left:
            children[0].key, children[1].key = children[1].key, children[0].key
        memset(step.goes_right, not node.missing_left, feature.n_bins + 1)
        for i in range(categories.count):
            code = categories.codes[i]
            if (categories.ranks[i] <= last_left) != node.missing_left:
                step.goes_right[code] = node.missing_left
                categories.codes[n_listed] = code
                n_listed += 1
        node.categorical, node.threshold = True, self.add_categories(categories.codes, n_listed)
        step.rule = SplitRule(NULL, 0, step.goes_right, 0, 0)
        return 0

    cdef bint _is_heavier(self, Sums left, Sums total) noexcept nogil:
        if self.weighted or self.gradients.is_sampled:
            return 2 * left.hessian >= total.hessian
        return 2 * left.count >= total.count

    cdef void _describe_children(self, int32_t parent, Sums left_sums) noexcept nogil:
        cdef const Search* search = &self.states[parent].search
        cdef int32_t side, left = self.nodes[parent].left
        cdef Sums right_sums = subtract(search.total, left_sums)
        for side in range(2):
            self.states[left + side].is_divided = False
            self.states[left + side].search = search[0]
            self.states[left + side].search.total = right_sums if side else left_sums
            self.states[left + side].search.key = self.nodes[left + side].key
            self.nodes[left + side].count = right_sums.count if side else left_sums.count
            self.nodes[left + side].weight = self.nodes[left + side].count
        cdef int direction = self.monotone_constraints[self.nodes[parent].feature]
        cdef double middle
        if direction and not separates_only_missing(&self.nodes[parent]):
            middle = (leaf_value(search, left_sums) + leaf_value(search, right_sums)) / 2
            self.states[left + (direction < 0)].search.upper = middle
            self.states[left + (direction > 0)].search.lower = middle

    cdef void _visit_shard(self, Py_ssize_t index, int worker) noexcept nogil:
        """Divide a shard's rows. The shards' tasks also take turns to draw the nodes' features."""
        cdef const SplitStep* step
        cdef int32_t number, side
        for number in range(self.n_steps):
            step = &self.steps[number]
            if step.parent >= 0:
                self.rows.divide(
                    index, step.parent, step.nodes[1], step.nodes[0], step.column, step.rule, worker
                )
            if step.histograms[0] == NULL:
                continue
            self.rows.list_rows(index, step.nodes[0])
            if self.layout.has_categories:
                self.workers[worker].sum_squares[number] += self.gradients.sum_squares(
                    &self.rows.shards[index], step.nodes[0]
                )
        if self.choice.restricts:
            number = index
            while number < 2 * self.n_steps:
                step, side = &self.steps[number // 2], number % 2
                if step.searched[side]:
                    self.choice.choose(self.nodes, step.nodes[side], step.allowed[side])
                number += self.rows.n_shards

    cdef void _sum_rows(self, SumTask* task, int worker) noexcept nogil:
        if task.n_parts == 1:
            place(&task.scratch, self.histograms.worker_cells[worker])
        self.histograms.add_rows(
            self.rows.shards, self.rows.n_shards, self.steps[task.step].nodes[0], task.part,
            task.n_parts, &task.scratch,
        )
        if task.n_parts == 1:
            self._complete(task, worker)

    cdef void _complete(self, SumTask* task, int worker) noexcept nogil:
        """Merge the parts' sums of a task's segments into the first part's, and search them."""
        cdef const SplitStep* step = &self.steps[task.step]
        cdef SumTask* parts = task - task.part
        cdef Scratch* scratch = &parts[0].scratch
        cdef WorkerState* own = &self.workers[worker]
        cdef const Segment* segment
        cdef int32_t index, part, side
        if task.n_parts == 1:
            place(scratch, self.histograms.worker_cells[worker])
        # A worker goes on from its best split of the same node, which spares it some searches.
        if own.step_number != self.n_earlier_steps + task.step + 1:
            own.step_number = self.n_earlier_steps + task.step + 1
            for side in range(2):
                if step.searched[side]:
                    own.best[side] = self.states[step.nodes[side]].best
        for index in range(task.first_segment, task.end_segment):
            segment = &self.layout.segments[index]
            if not self.is_exchanged:
                for part in range(task.n_parts):
                    collect(segment, &parts[part].scratch, scratch)
                self.histograms.unbundle(segment, scratch)
            if self.exchange is not None:
                self.exchange.copy(segment, scratch, not self.is_exchanged)
            if self.exchange is None or self.is_exchanged:
                self._finish_segment(step, segment, scratch, worker)
            clear(segment, scratch)
        task.best[0], task.best[1] = own.best[0], own.best[1]

    cdef void _finish_segment(
        self, const SplitStep* step, const Segment* segment, const Scratch* scratch, int worker
    ) noexcept nogil:
        cdef const GroupLayout* group = &self.layout.groups[segment.group]
        cdef int side
        if group.row_starts == NULL:
            self._finish_features(step, segment, scratch, worker)
            return
        copy_sparse_group(
            group, scratch, step.histograms[0], step.histograms[1] if step.searched[1] else NULL
        )
        for side in range(2):
            if step.searched[side]:
                self._search_sparse_group(step, segment, side, worker)

    cdef void _finish_features(
        self, const SplitStep* step, const Segment* segment, const Scratch* scratch, int worker
    ) noexcept nogil:
        """Complete both histograms for one feature after another, searching each while in cache."""
        cdef Histogram* summed = step.histograms[0]
        cdef const Feature* feature
        cdef const Search* search
        cdef Cumulative bins
        cdef int64_t n_common
        cdef int32_t position, side
        for position in range(segment.first_feature, segment.end_feature):
            feature = &self.layout.features[position]
            summed.spent[position] = step.parent >= 0 and step.histograms[1].spent[position]
            if summed.spent[position]:
                continue
            cumulate(
                feature, scratch, self.states[step.nodes[0]].search.total, summed,
                step.histograms[1] if step.searched[1] else NULL,
            )
            for side in range(2):
                if not step.searched[side]:
                    continue
                search = &self.states[step.nodes[side]].search
                bins = bins_of(step.histograms[side], feature)
                n_common = sums_in(bins, feature.column.common).count
                if search.total.count - n_common < search.min_count:
                    step.histograms[side].spent[position] = True
                elif self._is_allowed(step, feature, side):
                    self._search_feature(step, feature, bins, side, worker)

    cdef void _search_sparse_group(
        self, const SplitStep* step, const Segment* segment, int side, int worker
    ) noexcept nogil:
        """Score all thresholds of a sparse group in one pass, since most features have few."""
        cdef const GroupLayout* group = &self.layout.groups[segment.group]
        cdef const Search* search = &self.states[step.nodes[side]].search
        cdef const Histogram* histogram = step.histograms[side]
        cdef WorkerState* own = &self.workers[worker]
        cdef int32_t* scores = own.scores + padded(self.layout.max_bins)
        cdef const Feature* feature
        cdef const int32_t* own_scores
        cdef int32_t position, threshold, score, top
        cdef Candidate* best = &own.best[side]
        top = score_sides(
            search, Cumulative(histogram.cells + group.offset, histogram.plane), group.n_cells,
            scores,
        )
        cdef int32_t first = segment.first_feature, end = segment.end_feature
        if not (
            group.has_sides or search.constrained or search.noise.is_on or self.choice.restricts
        ):
            # With nothing to adjust the scores, the first feature with the top score wins.
            if top < best.score:
                return
            first = feature_at(self.layout, segment, first_with(scores, group.n_cells, top))
            end = first + 1
        for position in range(first, end):
            feature = &self.layout.features[position]
            if not self._is_allowed(step, feature, side):
                continue
            if needs_sides(feature) or (
                search.constrained and self.monotone_constraints[feature.index]
            ):
                self._search_feature(
                    step, feature, cumulative_sums(histogram, feature, search.total, own.expanded),
                    side, worker,
                )
                continue
            own_scores = scores + feature.offset - group.offset
            if search.noise.is_on:
                choose_with_noise(
                    search, own_scores, feature.n_thresholds, top, feature.index, False, best
                )
            elif top >= best.score:
                for threshold in range(feature.n_thresholds):
                    score = own_scores[threshold]
                    if beats(score, feature.index, best):
                        best[0] = Candidate(score, score, feature.index, threshold, False)

    cdef bint _is_allowed(
        self, const SplitStep* step, const Feature* feature, int side
    ) noexcept nogil:
        return not self.choice.restricts or step.allowed[side][feature.index]

    cdef void _search_feature(
        self, const SplitStep* step, const Feature* feature, Cumulative bins, int side, int worker
    ) noexcept nogil:
        cdef const NodeState* state = &self.states[step.nodes[side]]
        cdef WorkerState* own = &self.workers[worker]
        if feature.categorical:
            search_categories(
                &state.search, bins, feature.n_bins, feature.index, state.sum_squares,
                &own.best[side], &own.categories,
            )
        else:
            search_bins(
                &state.search, bins, feature.n_bins, feature.index,
                self.monotone_constraints[feature.index], &own.best[side], own.scores,
            )
