"""Adding a stored tree to the scores, so that a fit can catch up without growing it again."""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from boostcore._common.arena cimport Arena, address_of
from boostcore._common.cells cimport ROW_MASK
from boostcore._common.nodes cimport (
    CATEGORICAL, FEATURE_MASK, MISSING_LEFT, StoredSplit, Subtree, first_leaf, has_splits,
    left_child, right_child, whole_tree,
)
from boostcore._common.partition cimport Entry, SplitRule
from boostcore._hist.grower cimport HistogramGrower
from boostcore._hist.layout cimport Feature
from boostcore._hist.row_partition cimport (
    ORDINARY, Shard, Shards, StoredColumn, entries_of, span_of,
)

import numpy as np


cdef struct ReplayedSplit:
    # Split `i` sends the rows of `node` to the nodes 2i + 1 and 2i + 2.
    int32_t node
    const StoredColumn* column
    SplitRule rule


cdef struct ReplayJob:
    void* rows
    ReplayedSplit* splits
    Py_ssize_t n_splits
    int32_t* leaf_nodes
    const double* values
    double* scores


cdef int replay_shard(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef const ReplayJob* job = <ReplayJob*>context
    cdef const Shard* shard = &(<Shards>job.rows).shards[index]
    cdef const ReplayedSplit* replayed
    cdef const Entry* entries
    cdef Py_ssize_t i, leaf
    for i in range(shard.n_rows):
        shard.bitmap.by_row[i] = i
    (<Shards>job.rows).sort_by_kind(index, False, worker)
    for i in range(job.n_splits):
        replayed = &job.splits[i]
        (<Shards>job.rows).divide(
            index, replayed.node, 2 * i + 1, 2 * i + 2, replayed.column, replayed.rule, worker
        )
    (<Shards>job.rows).list_rows(index, shard.bitmap_node)
    for leaf in range(job.n_splits + 1):
        entries = entries_of(shard, job.leaf_nodes[leaf], ORDINARY)
        for i in range(span_of(shard, job.leaf_nodes[leaf], ORDINARY).count):
            job.scores[shard.first_row + (entries[i] & ROW_MASK)] += job.values[leaf]
    return 0


cdef int describe(
    HistogramGrower grower, StoredSplit split, const int32_t[::1] categories,
    ReplayedSplit* replayed, Arena arena,
) except -1:
    cdef int32_t position = grower.layout.positions[split.feature_and_flags & FEATURE_MASK]
    cdef const Feature* feature = &grower.layout.features[position]
    cdef uint8_t* goes_right = <uint8_t*>arena.take(feature.n_bins + 1, 1)
    cdef bint missing_left = (split.feature_and_flags & MISSING_LEFT) != 0
    cdef const int32_t* listed
    cdef int32_t i
    if split.feature_and_flags & CATEGORICAL:
        listed = &categories[<Py_ssize_t>split.threshold]
        memset(goes_right, not missing_left, feature.n_bins)
        for i in range(1, listed[0] + 1):
            goes_right[listed[i]] = missing_left
    else:
        for i in range(1, feature.n_bins):
            goes_right[i] = feature.edges[i - 1] >= split.threshold
    goes_right[feature.n_bins] = not missing_left
    replayed.column, replayed.rule = &feature.column, SplitRule(NULL, 0, goes_right, 0, 0)
    return 0


cdef void note_node(ReplayJob* job, Subtree* subtrees, int32_t node, Subtree subtree) noexcept:
    subtrees[node] = subtree
    if has_splits(subtree):
        job.splits[subtree.first].node = node
    else:
        job.leaf_nodes[first_leaf(subtree)] = node


def replay(HistogramGrower grower, tree, double[::1] scores):
    """Add to every row's score its leaf's value in a `Tree` that was grown on the same bins."""
    cdef Arena arena = Arena()
    cdef const double[::1] values = tree.values[:, 0].copy()
    cdef const int32_t[::1] categories = tree.categories
    cdef Py_ssize_t n_splits = len(tree.splits)
    cdef ReplayJob job = ReplayJob(
        <void*>grower.rows, <ReplayedSplit*>arena.take(n_splits, sizeof(ReplayedSplit)), n_splits,
        <int32_t*>arena.take(n_splits + 1, sizeof(int32_t)), &values[0], &scores[0],
    )
    records = np.ascontiguousarray(tree.splits)
    cdef const StoredSplit* splits = <const StoredSplit*>address_of(records)
    # The subtree of each node. In preorder, a split's node is known before the split is reached.
    cdef Subtree* subtrees = <Subtree*>arena.take(2 * n_splits + 1, sizeof(Subtree))
    cdef Subtree subtree
    cdef Py_ssize_t i
    note_node(&job, subtrees, 0, whole_tree(n_splits))
    for i in range(n_splits):
        describe(grower, splits[i], categories, &job.splits[i], arena)
        subtree = subtrees[job.splits[i].node]
        note_node(&job, subtrees, 2 * i + 1, left_child(subtree, splits[i].left_splits))
        note_node(&job, subtrees, 2 * i + 2, right_child(subtree, splits[i].left_splits))
    grower.reserve(max(grower.capacity, 2 * n_splits + 1))
    with nogil:
        grower.pool.run(replay_shard, &job, grower.rows.n_shards)
