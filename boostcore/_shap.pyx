"""Exact path-dependent SHAP values, by quadrature.

Let each player be known with probability t. A known player's splits follow the row, and the
others divide it as the training weight divides. A SHAP value is the integral over t of the slope
of the expected score in that player's probability. The slope is a polynomial, so a few points
give the integral exactly. The points lie in the lanes of vectors.

Say a split sends the share r left, and earlier splits by its player kept the share z. Given that
the row came this far, the player is known with probability `known` = t / (t + (1 - t) z). So the
row goes left with probability r + known * pull, where `pull` is 1 - r if its value goes left, -r
if it goes right, and 0 if it has failed one of those earlier splits. The split adds to the slope
P(reaching it) * pull * (left mean - right mean) * z / (t + (1 - t) z)².
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from boostcore._columns cimport numbers_of
from boostcore._nodes cimport CATEGORICAL, FEATURE_MASK, StoredSplit
from boostcore._predict cimport RowJob
from boostcore._shap_plan cimport Rule, ShapPlan
from boostcore._simd cimport Quad, spread, sum_lanes
from boostcore._stored cimport compare_levels, number_goes_right

cdef enum:
    ROWS = 32
    LEVEL_QUADS = 256  # Fewer rows are taken if a level would outgrow this,
    SCRATCH_QUADS = 1 << 19  # or the whole path this.
    ELSEWHERE = 0
    LEFT = 1
    RIGHT = 2


# A split on the current path. Level 0 stands for "no earlier split by this player".
cdef struct Level:
    int64_t split, size, leaf
    Py_ssize_t player, earlier
    int side  # The child being visited; ELSEWHERE before the first.
    double kept_before, kept  # The shares that this player's splits keep, above and with it.
    double left_share
    double pulls[3]
    uint8_t sides[ROWS]  # Each row's own way.
    Quad* known
    Quad* slope  # The last factor of the slope, times the point's weight.
    Quad* reach  # By row and point.
    Quad* means[3]  # For each side, by row, output and point. Those of a leaf serve all rows.


# Callers pass constants here, to specialise the loops.
cdef struct Shape:
    Py_ssize_t n_rows, n_quads, width


cdef struct Workspace:
    Level* levels
    int32_t* latest_level  # By player.
    double* cells  # Feature by row.
    double* result  # Of the first row.
    Rule rule


cdef inline void pass_down(
    const Level* level, Quad* reach, double share, double sign, Shape shape
) noexcept nogil:
    cdef const Quad* above = level.reach
    cdef const Quad* known = level.known
    cdef Py_ssize_t i, q
    cdef double pull
    for i in range(shape.n_rows):
        pull = sign * level.pulls[level.sides[i]]
        for q in range(shape.n_quads):
            reach[i * shape.n_quads + q] = above[i * shape.n_quads + q] * (share + known[q] * pull)


cdef inline bint is_leaf(const Level* level, const StoredSplit* split, int side) noexcept nogil:
    return split.left_splits == (0 if side == LEFT else level.size - 1)


@cython.final
cdef class Shap(RowJob):
    """Adds to `result`, which is by row, player, perhaps a second player, and output."""

    cdef ShapPlan plan
    cdef object result
    cdef double* first_result
    cdef bint has_pairs
    cdef Py_ssize_t row_step, player_step
    cdef Workspace* workspaces

    def __init__(self, trees, rows, result, ShapPlan plan not None):
        RowJob.__init__(self, trees, rows)
        self.plan, self.result, self.first_result = plan, result, numbers_of(result)
        self.has_pairs, self.row_step = result.ndim == 4, result.size // len(result)
        # With pairs, a player's own value goes on the diagonal.
        self.player_step = self.trees.n_outputs * (plan.n_players + 1 if self.has_pairs else 1)

    cdef int prepare(self, int n_workers) except -1:
        cdef Py_ssize_t i, n_levels = self.plan.depth + 1, n_quads = self.plan.most_quads
        cdef Py_ssize_t row_quads = n_quads * (1 + 2 * self.trees.width)
        cdef Py_ssize_t n_rows = max(1, min(
            ROWS,
            max(LEVEL_QUADS // row_quads, 8),
            SCRATCH_QUADS // (n_levels * row_quads + self.rows.n_columns // 4),
            (self.rows.n_rows - 1) // n_workers + 1,
        ))
        cdef Py_ssize_t level_quads = 2 * n_quads + n_rows * row_quads
        cdef Workspace* work
        cdef Level* level
        cdef Quad* quads
        self.rows_per_task = n_rows
        self.workspaces = <Workspace*>self.arena.take(n_workers, sizeof(Workspace))
        for worker in range(n_workers):
            work = self.workspaces + <int>worker
            work.levels = <Level*>self.arena.take(n_levels, sizeof(Level))
            work.latest_level = <int32_t*>self.arena.take(self.plan.n_players, sizeof(int32_t))
            work.cells = <double*>self.arena.take(n_rows * self.rows.n_columns, sizeof(double))
            quads = <Quad*>self.arena.take(n_levels * level_quads, sizeof(Quad))
            for i in range(n_levels):
                level = work.levels + i
                level.known = quads + i * level_quads
                level.slope, level.reach = level.known + n_quads, level.known + 2 * n_quads
                level.means[LEFT] = level.reach + n_rows * n_quads
                level.means[RIGHT] = level.means[LEFT] + n_rows * n_quads * self.trees.width
            work.levels.side, work.levels.kept = LEFT, 1
            for i in range(ROWS):
                work.levels.sides[i] = LEFT
        return 0

    cdef int process(self, Py_ssize_t start, Py_ssize_t count, int worker) except -1 nogil:
        cdef Workspace work = self.workspaces[worker]
        cdef Py_ssize_t tree
        work.result = self.first_result + start * self.row_step
        self.rows.fill(self.trees, start, count, work.cells, self.rows_per_task)
        for tree in range(self.trees.n_trees):
            work.rule = self.plan.rule(tree)
            if count == 1:
                self.explain_any_tree(tree, &work, 1, worker)
            else:
                self.explain_any_tree(tree, &work, count, worker)
        self.rows.release(start, count, work.cells, self.rows_per_task)
        return 0

    cdef inline int explain_any_tree(
        self, Py_ssize_t tree, const Workspace* work, Py_ssize_t n_rows, int worker
    ) except -1 nogil:
        cdef Py_ssize_t n_quads = work.rule.n_quads, width = self.trees.width
        if n_quads == 1 and width == 1:
            return self.explain_tree(tree, work, Shape(n_rows, 1, 1), worker)
        if n_quads == 2 and width == 1:
            return self.explain_tree(tree, work, Shape(n_rows, 2, 1), worker)
        if n_quads == 3:
            return self.explain_tree(tree, work, Shape(n_rows, 3, width), worker)
        return self.explain_tree(tree, work, Shape(n_rows, n_quads, width), worker)

    cdef inline int explain_tree(
        self, Py_ssize_t tree, const Workspace* work, Shape shape, int worker
    ) except -1 nogil:
        """Visit the splits depth first, without recursion: a tree may be thousands deep."""
        cdef Level* level = work.levels + 1
        cdef int64_t start = self.trees.starts[tree], size = self.trees.starts[tree + 1] - start
        cdef double* result = work.result + self.trees.outputs[tree]
        cdef const StoredSplit* split
        cdef Py_ssize_t i
        if size == 0:
            return 0
        for i in range(shape.n_rows * shape.n_quads):
            level.reach[i] = spread(1)
        self.enter(level, start, size, start + tree, work, shape)
        while level != work.levels:
            split = self.trees.splits + level.split
            if level.side == ELSEWHERE and not is_leaf(level, split, LEFT):
                level.side, level.kept = LEFT, level.kept_before * level.left_share
                pass_down(level, level[1].reach, level.left_share, 1, shape)
                self.enter(level + 1, level.split + 1, split.left_splits, level.leaf, work, shape)
                level += 1
            elif level.side != RIGHT and not is_leaf(level, split, RIGHT):
                level.side, level.kept = RIGHT, level.kept_before * (1 - level.left_share)
                pass_down(level, level[1].reach, 1 - level.left_share, -1, shape)
                i = split.left_splits + 1
                self.enter(level + 1, level.split + i, level.size - i, level.leaf + i, work, shape)
                level += 1
            else:
                self.leave(level, split, work, result, shape)
                if level.split % 1024 == 0:
                    self.check_interrupt(worker)
                level -= 1
        return 0

    cdef inline void enter(
        self, Level* level, int64_t index, int64_t size, int64_t leaf,
        const Workspace* work, Shape shape,
    ) noexcept nogil:
        cdef StoredSplit split = self.trees.splits[index]
        cdef Py_ssize_t i, feature = split.feature_and_flags & FEATURE_MASK
        cdef Py_ssize_t player = self.plan.players[feature]
        cdef const Level* earlier = work.levels + work.latest_level[player]
        cdef double share = self.plan.left_shares[index], kept = earlier.kept
        cdef const double* values = work.cells + feature * self.rows_per_task
        cdef double compared[ROWS]
        cdef uint8_t side = earlier.side
        cdef Quad inverse
        level.split, level.size, level.leaf, level.side = index, size, leaf, ELSEWHERE
        level.player, level.earlier = player, earlier - work.levels
        work.latest_level[player] = level - work.levels
        level.kept_before, level.left_share = kept, share
        level.pulls[LEFT], level.pulls[RIGHT] = 1 - share, -share
        for i in range(shape.n_quads):
            inverse = 1 / (work.rule.points[i] + (1 - work.rule.points[i]) * kept)
            level.known[i] = work.rule.points[i] * inverse
            level.slope[i] = work.rule.weights[i] * kept * (inverse * inverse)
        if split.feature_and_flags & CATEGORICAL:
            self.compare(split, values, shape.n_rows, compared)
            values = compared
        for i in range(shape.n_rows):
            level.sides[i] = (earlier.sides[i] == side) << number_goes_right(
                values[i], split.threshold, split.feature_and_flags
            )

    cdef void compare(
        self, StoredSplit split, const double* values, Py_ssize_t n_rows, double* compared
    ) noexcept nogil:
        cdef uint32_t flags[ROWS]
        cdef double places[ROWS]
        cdef Py_ssize_t i
        for i in range(n_rows):
            flags[i], places[i], compared[i] = split.feature_and_flags, split.threshold, values[i]
        compare_levels(self.trees.levels, flags, places, compared, n_rows)

    cdef inline Py_ssize_t load_leaf(
        self, Level* level, const StoredSplit* split, int side, Shape shape
    ) noexcept nogil:
        """Spread a child's values if it is a leaf. Return the step between its rows' means."""
        cdef Py_ssize_t k, q, leaf = level.leaf + (0 if side == LEFT else level.size)
        cdef double value
        if not is_leaf(level, split, side):
            return shape.width * shape.n_quads
        if self.trees.leaf_values != NULL:
            leaf = self.trees.leaf_values[leaf]
        for k in range(shape.width):
            value = self.trees.values[leaf * shape.width + k]
            for q in range(shape.n_quads):
                level.means[side][k * shape.n_quads + q] = spread(value)
        return 0

    cdef inline void leave(
        self, Level* level, const StoredSplit* split,
        const Workspace* work, double* result, Shape shape,
    ) noexcept nogil:
        """Credit the split's player, and hand the subtree's means to the level above."""
        cdef Py_ssize_t left_step = self.load_leaf(level, split, LEFT, shape)
        cdef Py_ssize_t right_step = self.load_leaf(level, split, RIGHT, shape)
        cdef Py_ssize_t i, k, q, at, row_step = self.row_step
        cdef const Quad* left = level.means[LEFT]
        cdef const Quad* right = level.means[RIGHT]
        cdef const Quad* reach = level.reach
        cdef const Quad* known = level.known
        cdef const Quad* slope = level.slope
        cdef Quad* means = (level - 1).means[(level - 1).side]
        cdef double pull, share = level.left_share
        cdef Quad gap, total
        work.latest_level[level.player] = level.earlier
        if self.has_pairs:
            self.credit_pairs(level, work, left_step, right_step, result, shape)
        result += level.player * self.player_step
        for i in range(shape.n_rows):
            pull = level.pulls[level.sides[i]]
            for k in range(shape.width):
                total = spread(-0.0)
                for q in range(shape.n_quads):
                    at = k * shape.n_quads + q
                    gap = left[at] - right[at]
                    means[at] = right[at] + (share + known[q] * pull) * gap
                    total = total + reach[q] * slope[q] * gap
                result[k] += pull * sum_lanes(total)
            left, right, reach = left + left_step, right + right_step, reach + shape.n_quads
            means, result = means + shape.width * shape.n_quads, result + row_step

    cdef void credit_pairs(
        self, const Level* level, const Workspace* work,
        Py_ssize_t left_step, Py_ssize_t right_step, double* result, Shape shape,
    ) noexcept nogil:
        """Move the second slopes with each other player on the path off the diagonal."""
        cdef Py_ssize_t i, k, q, at, one = level.player, other, n_players = self.plan.n_players
        cdef Py_ssize_t n_quads = shape.n_quads, n_outputs = self.trees.n_outputs
        cdef const Quad* points = work.rule.points
        # Level 0 has no use for its own vectors. They take the slope of the other player's
        # factor over that factor: for rows that have left the path, and for those on it.
        cdef Quad* factors[2]
        factors[0], factors[1] = work.levels.known, work.levels.slope
        cdef const Level* above = level
        cdef const Quad* factor
        cdef Quad total, gap
        cdef double half, value
        cdef double* row
        while above - 1 != work.levels:
            above -= 1
            other = above.player
            if other == one or work.levels + work.latest_level[other] != above:
                continue
            for q in range(n_quads):
                factors[0][q] = level.slope[q] / (points[q] - 1)
                factors[1][q] = (
                    level.slope[q] * (1 - above.kept) / (points[q] + (1 - points[q]) * above.kept)
                )
            for i in range(shape.n_rows):
                factor, row = factors[above.sides[i] == above.side], result + i * self.row_step
                half = level.pulls[level.sides[i]] / 2
                for k in range(shape.width):
                    total = spread(0)
                    for q in range(n_quads):
                        at = k * n_quads + q
                        gap = (
                            level.means[LEFT][i * left_step + at]
                            - level.means[RIGHT][i * right_step + at]
                        )
                        total = total + level.reach[i * n_quads + q] * factor[q] * gap
                    value = half * sum_lanes(total)
                    row[(one * n_players + other) * n_outputs + k] += value
                    row[(other * n_players + one) * n_outputs + k] += value
                    row[one * self.player_step + k] -= value
                    row[other * self.player_step + k] -= value
