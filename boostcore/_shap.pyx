"""Exact path-dependent SHAP values, by quadrature.

Let each player be known with probability t. A known player's splits follow the row, and the
others divide it as the training weight divides. A SHAP value is the integral over t of the slope
of the expected score in that player's probability. The slope is a polynomial, so a few points
give the integral exactly. Rows lie in the lanes of vectors.

Say a split sends the share r left, and earlier splits by its player kept the share z. Given that
the row came this far, the player is known with probability `known` = t / (t + (1 - t) z). So the
row goes left with probability r + known * pull, where `pull` is 1 - r if its value goes left, -r
if it goes right, and 0 if it has failed one of those earlier splits. The split adds to the slope
P(reaching it) * pull * (left mean - right mean) * z / (t + (1 - t) z)².
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from boostcore._columns cimport numbers_of
from boostcore._nodes cimport CATEGORICAL, FEATURE_MASK, MISSING_LEFT, StoredSplit
from boostcore._predict cimport RowJob
from boostcore._shap_plan cimport Rule, ShapPlan
from boostcore._simd cimport LANES, Reals, in_lanes, ones_above, ones_at_most, ones_equal
from boostcore._stored cimport compare_levels

cdef enum:
    VECTORS = 8  # Rows are taken this many vectors at a time, or else one.
    ROWS = VECTORS * LANES
    MOST_SCRATCH_BYTES = 1 << 26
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
    double* sides  # By row: its own way.
    Reals* pulls
    double* known  # By point.
    double* slope  # By point: the last factor of the slope, times the point's weight.
    Reals* reach  # By point and row.
    Reals* means[3]  # For each side that is no leaf: by output, point and row.


cdef struct Workspace:
    Level* levels
    int32_t* latest_level  # By player.
    double* cells  # By feature and row.
    Reals* sums  # Laid out as a row of the result, and then by row.
    Reals* tree_sums  # From the first output of the current tree.
    Rule rule


cdef inline void pass_down(
    Level* level, double share, double sign, Py_ssize_t n_points, int n_vectors
) noexcept nogil:
    cdef const Reals* above = level.reach
    cdef const Reals* pulls = level.pulls
    cdef Reals* reach = level[1].reach
    cdef Py_ssize_t i, q
    cdef double known
    level.kept = level.kept_before * share
    for q in range(n_points):
        known = sign * level.known[q]
        for i in range(n_vectors):
            reach[q * n_vectors + i] = above[q * n_vectors + i] * (share + known * pulls[i])


cdef inline void pass_up(
    const Level* level, const double* left_leaf, const double* right_leaf,
    Py_ssize_t output, Py_ssize_t n_points, int n_vectors, Reals* sums,
) noexcept nogil:
    """Credit the split's player, and hand the subtree's means to the level above."""
    cdef Py_ssize_t i, q, at, first = output * n_points * n_vectors
    cdef const Reals* lefts = level.means[LEFT] + first
    cdef const Reals* rights = level.means[RIGHT] + first
    cdef const Reals* reach = level.reach
    cdef const Reals* pulls = level.pulls
    cdef Reals* means = (level - 1).means[(level - 1).side] + first
    cdef double known, slope, share = level.left_share
    cdef Reals totals[VECTORS]
    cdef Reals left, right, gap
    left = in_lanes(0 if left_leaf == NULL else left_leaf[output])
    right = in_lanes(0 if right_leaf == NULL else right_leaf[output])
    for i in range(n_vectors):
        totals[i] = in_lanes(0)
    for q in range(n_points):
        known, slope = level.known[q], level.slope[q]
        for i in range(n_vectors):
            at = q * n_vectors + i
            if left_leaf == NULL:
                left = lefts[at]
            if right_leaf == NULL:
                right = rights[at]
            gap = left - right
            means[at] = (right + share * gap) + known * gap * pulls[i]
            totals[i] = totals[i] + reach[at] * (slope * gap)
    for i in range(n_vectors):
        sums[output * n_vectors + i] = sums[output * n_vectors + i] + pulls[i] * totals[i]


@cython.final
cdef class Shap(RowJob):
    """Fills `result`, which is by row, player, perhaps a second player, and output."""

    cdef ShapPlan plan
    cdef object result
    cdef double* first_result
    cdef bint has_pairs
    cdef Py_ssize_t row_size, player_step
    cdef Workspace* workspaces

    def __init__(self, trees, rows, result, ShapPlan plan not None):
        RowJob.__init__(self, trees, rows)
        self.plan, self.result, self.first_result = plan, result, numbers_of(result)
        self.has_pairs, self.row_size = result.ndim == 4, result.size // len(result)
        # With pairs, a player's own value goes on the diagonal.
        self.player_step = self.trees.n_outputs * (plan.n_players + 1 if self.has_pairs else 1)

    cdef int prepare(self, int n_workers) except -1:
        cdef Py_ssize_t worker, row_bytes = sizeof(double) * (
            (self.plan.depth + 1) * self.plan.most_points * (1 + 2 * self.trees.width)
            + self.rows.n_columns
            + self.row_size
        )
        cdef bint is_few = self.rows.n_rows <= n_workers * ROWS // 4
        self.rows_per_task = LANES if is_few or ROWS * row_bytes > MOST_SCRATCH_BYTES else ROWS
        self.workspaces = <Workspace*>self.arena.take(n_workers, sizeof(Workspace))
        for worker in range(n_workers):
            self.furnish(self.workspaces + worker, self.rows_per_task // LANES)
        return 0

    cdef int furnish(self, Workspace* work, Py_ssize_t n_vectors) except -1:
        cdef Py_ssize_t i, n_levels = self.plan.depth + 1
        cdef Py_ssize_t by_point = (self.plan.most_points + LANES - 1) // LANES
        cdef Py_ssize_t by_both = self.plan.most_points * n_vectors
        cdef Py_ssize_t size = 2 * (n_vectors + by_point) + by_both * (1 + 2 * self.trees.width)
        cdef Reals* space = <Reals*>self.arena.take(n_levels * size, sizeof(Reals))
        cdef Level* level
        work.levels = <Level*>self.arena.take(n_levels, sizeof(Level))
        work.latest_level = <int32_t*>self.arena.take(self.plan.n_players, sizeof(int32_t))
        work.cells = <double*>self.arena.take(self.rows.n_columns * n_vectors, sizeof(Reals))
        work.sums = <Reals*>self.arena.take(self.row_size * n_vectors, sizeof(Reals))
        for i in range(n_levels):
            level = work.levels + i
            level.pulls = space + i * size
            level.sides = <double*>(level.pulls + n_vectors)
            level.known = level.sides + n_vectors * LANES
            level.slope = level.known + by_point * LANES
            level.reach = <Reals*>level.slope + by_point
            level.means[LEFT] = level.reach + by_both
            level.means[RIGHT] = level.means[LEFT] + by_both * self.trees.width
        work.levels.side, work.levels.kept = LEFT, 1
        for i in range(n_vectors * LANES):
            work.levels.sides[i] = LEFT
        return 0

    cdef int process(self, Py_ssize_t start, Py_ssize_t count, int worker) except -1 nogil:
        cdef Workspace work = self.workspaces[worker]
        cdef Py_ssize_t tree, i, j, stride = self.rows_per_task
        self.rows.fill(self.trees, start, count, work.cells, stride)
        for tree in range(self.trees.n_trees):
            work.rule = self.plan.rule(tree)
            work.tree_sums = work.sums + self.trees.outputs[tree] * stride // LANES
            if stride == ROWS:
                self.explain_tree(tree, &work, VECTORS, worker)
            else:
                self.explain_tree(tree, &work, 1, worker)
        self.rows.release(start, count, work.cells, stride)
        for j in range(self.row_size):
            for i in range(count):
                self.first_result[(start + i) * self.row_size + j] = (
                    (<double*>work.sums)[j * stride + i]
                )
        memset(work.sums, 0, self.row_size * stride * sizeof(double))
        return 0

    cdef inline int explain_tree(
        self, Py_ssize_t tree, const Workspace* work, int n_vectors, int worker
    ) except -1 nogil:
        """Visit the splits depth first, without recursion: a tree may be thousands deep."""
        cdef Level* level = work.levels + 1
        cdef int64_t start = self.trees.starts[tree], size = self.trees.starts[tree + 1] - start
        cdef Py_ssize_t i, n_left, n_points = work.rule.n_points
        if size == 0:
            return 0
        for i in range(n_points * n_vectors):
            level.reach[i] = in_lanes(1)
        self.enter(level, start, size, start + tree, work, n_vectors)
        while level != work.levels:
            n_left = self.trees.splits[level.split].left_splits
            if level.side == ELSEWHERE and n_left > 0:
                level.side = LEFT
                pass_down(level, level.left_share, 1, n_points, n_vectors)
                self.enter(level + 1, level.split + 1, n_left, level.leaf, work, n_vectors)
                level += 1
            elif level.side != RIGHT and n_left + 1 < level.size:
                level.side, i = RIGHT, n_left + 1
                pass_down(level, 1 - level.left_share, -1, n_points, n_vectors)
                self.enter(
                    level + 1, level.split + i, level.size - i, level.leaf + i, work, n_vectors
                )
                level += 1
            else:
                self.leave(level, n_left, work, n_vectors)
                if level.split % 1024 == 0:
                    self.check_interrupt(worker)
                level -= 1
        return 0

    cdef inline void enter(
        self, Level* level, int64_t index, int64_t size, int64_t leaf,
        const Workspace* work, int n_vectors,
    ) noexcept nogil:
        cdef StoredSplit split = self.trees.splits[index]
        cdef Py_ssize_t i, feature = split.feature_and_flags & FEATURE_MASK
        cdef Py_ssize_t player = self.plan.players[feature]
        cdef const Level* earlier = work.levels + work.latest_level[player]
        cdef double share = self.plan.left_shares[index], kept = earlier.kept
        cdef Reals inverse, points, weights
        level.split, level.size, level.leaf, level.side = index, size, leaf, ELSEWHERE
        level.player, level.earlier = player, earlier - work.levels
        work.latest_level[player] = level - work.levels
        level.kept_before, level.left_share = kept, share
        for i in range((work.rule.n_points + LANES - 1) // LANES):
            points = (<const Reals*>work.rule.points)[i]
            weights = (<const Reals*>work.rule.weights)[i]
            inverse = 1 / (points + (1 - points) * kept)
            (<Reals*>level.known)[i] = points * inverse
            (<Reals*>level.slope)[i] = weights * kept * (inverse * inverse)
        self.find_sides(level, earlier, split, work.cells + feature * n_vectors * LANES, n_vectors)

    cdef inline void find_sides(
        self, Level* level, const Level* earlier, StoredSplit split,
        const double* cells, int n_vectors,
    ) noexcept nogil:
        cdef double values[ROWS]
        cdef double places[ROWS]
        cdef uint32_t flags[ROWS]
        cdef double side = earlier.side, share = level.left_share
        cdef Reals goes_right, is_here
        cdef Py_ssize_t i
        if split.feature_and_flags & CATEGORICAL:
            for i in range(n_vectors * LANES):
                values[i], places[i], flags[i] = cells[i], split.threshold, split.feature_and_flags
            compare_levels(self.trees.levels, flags, places, values, n_vectors * LANES)
            cells = values
        for i in range(n_vectors):
            if split.feature_and_flags & MISSING_LEFT:
                goes_right = ones_above((<const Reals*>cells)[i], split.threshold)
            else:
                goes_right = 1 - ones_at_most((<const Reals*>cells)[i], split.threshold)
            is_here = ones_equal((<const Reals*>earlier.sides)[i], side)
            (<Reals*>level.sides)[i] = is_here * (<double>LEFT + goes_right)
            level.pulls[i] = is_here * (1 - goes_right - share)

    cdef inline const double* leaf_values(self, int64_t leaf) noexcept nogil:
        if self.trees.leaf_values != NULL:
            leaf = self.trees.leaf_values[leaf]
        return self.trees.values + leaf * self.trees.width

    cdef inline void leave(
        self, const Level* level, Py_ssize_t n_left, const Workspace* work, int n_vectors
    ) noexcept nogil:
        cdef const double* left = self.leaf_values(level.leaf) if n_left == 0 else NULL
        cdef const double* right = (
            self.leaf_values(level.leaf + level.size) if n_left + 1 == level.size else NULL
        )
        cdef Reals* sums = work.tree_sums + level.player * self.player_step * n_vectors
        cdef Py_ssize_t k, n_points = work.rule.n_points
        work.latest_level[level.player] = level.earlier
        for k in range(self.trees.width):
            # The same call four times, so that each is compiled for its kinds of children.
            if left == NULL and right == NULL:
                pass_up(level, NULL, NULL, k, n_points, n_vectors, sums)
            elif left == NULL:
                pass_up(level, NULL, right, k, n_points, n_vectors, sums)
            elif right == NULL:
                pass_up(level, left, NULL, k, n_points, n_vectors, sums)
            else:
                pass_up(level, left, right, k, n_points, n_vectors, sums)
            if self.has_pairs:
                self.credit_pairs(level, left, right, k, work, n_vectors)

    cdef inline void credit_pairs(
        self, const Level* level, const double* left_leaf, const double* right_leaf,
        Py_ssize_t output, const Workspace* work, int n_vectors,
    ) noexcept nogil:
        """Move half the second slope with each other player on the path off the diagonal.

        That is the first slope times (1 - z) / (t + (1 - t) z) for a row that has passed all the
        other player's splits, which keep the share z, and times 1 / (t - 1) for any other row.
        """
        cdef Py_ssize_t i, q, at, n_points = work.rule.n_points
        cdef const Reals* lefts = level.means[LEFT] + output * n_points * n_vectors
        cdef const Reals* rights = level.means[RIGHT] + output * n_points * n_vectors
        cdef Reals* slopes = work.levels.reach  # Level 0 has no other use for it.
        cdef Reals failed[VECTORS]
        cdef Reals passed[VECTORS]
        cdef Reals left, right, is_here
        cdef double point, factor, half_slope
        cdef bint is_latest
        cdef const Level* above = level
        for i in range(n_vectors):
            failed[i] = in_lanes(0)
        for q in range(n_points):
            factor, half_slope = 1 / (work.rule.points[q] - 1), level.slope[q] / 2
            for i in range(n_vectors):
                at = q * n_vectors + i
                left = in_lanes(left_leaf[output]) if left_leaf else lefts[at]
                right = in_lanes(right_leaf[output]) if right_leaf else rights[at]
                slopes[at] = level.reach[at] * level.pulls[i] * (left - right) * half_slope
                failed[i] = failed[i] + factor * slopes[at]
        while above - 1 != work.levels:
            above -= 1
            is_latest = work.levels + work.latest_level[above.player] == above
            if above.player == level.player or not is_latest:
                continue
            for i in range(n_vectors):
                passed[i] = in_lanes(0)
            for q in range(n_points):
                point = work.rule.points[q]
                factor = (1 - above.kept) / (point + (1 - point) * above.kept)
                for i in range(n_vectors):
                    passed[i] = passed[i] + factor * slopes[q * n_vectors + i]
            for i in range(n_vectors):
                is_here = ones_equal((<const Reals*>above.sides)[i], above.side)
                passed[i] = is_here * passed[i] + (1 - is_here) * failed[i]
            self.move_to_pair(level.player, above.player, output, passed, work, n_vectors)
            self.move_to_pair(above.player, level.player, output, passed, work, n_vectors)

    cdef inline void move_to_pair(
        self, Py_ssize_t one, Py_ssize_t other, Py_ssize_t output,
        const Reals* amounts, const Workspace* work, int n_vectors,
    ) noexcept nogil:
        cdef Reals* own = work.tree_sums + (one * self.player_step + output) * n_vectors
        cdef Reals* pair = own + (other - one) * self.trees.n_outputs * n_vectors
        cdef Py_ssize_t i
        for i in range(n_vectors):
            own[i], pair[i] = own[i] - amounts[i], pair[i] + amounts[i]
