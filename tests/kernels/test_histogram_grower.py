"""Histograms, the split search, the partition and leaf sums, through the trees that they grow.

Gradients and hessians are small whole numbers, which the engine's rounding leaves as they are.
Every node of a tree is then checked against sums that NumPy takes over the node's own rows.
"""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import pytest
from helpers.engine_tables import NUMBERS, all_codes, binned, random_signal, random_table
from helpers.memory import peak_bytes
from helpers.naive_boosting import best_split, gain
from helpers.random_trees import children, goes_left, naive_leaves, root
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from boostcore._common.thread_pool import ThreadPool, run_with_pool
from boostcore._hist.feature_sampling import FeatureChoice
from boostcore._hist.grower import HistogramGrower
from boostcore._hist.layout import Layout
from boostcore._hist.leaves import add_to_scores, sum_leaves
from boostcore.data.binning.feature_groups import arrange_feature_groups
from boostcore.model.ensemble import Ensemble, Tree
from boostcore.training.boosting.settings import HistogramSettings
from boostcore.training.limits import GrowthLimits

EVERY_NUMBER = tuple(NUMBERS)
# A split whose gain rounding alone could explain is not made.
NEGLIGIBLE_GAIN = 0.5


@dataclass(frozen=True)
class Case:
    n_rows: int
    kinds: tuple = EVERY_NUMBER
    n_threads: int = 2
    form: type = np.array
    max_bins: int = 255
    outliers: tuple = (0, 1)  # how many, and by what factor
    out_of_bag: float = 0.0
    limits: GrowthLimits = field(default=GrowthLimits(max_leaf_nodes=12, min_samples_leaf=5))
    settings: dict = field(default_factory=dict)


MANY_LEAVES = GrowthLimits(max_leaf_nodes=40, min_samples_leaf=3)
CASES = {
    "two rows": Case(2, limits=GrowthLimits()),
    "fully grown": Case(120, limits=GrowthLimits()),
    "limited depth": Case(500, limits=GrowthLimits(max_depth=3, min_samples_split=90)),
    "large leaves": Case(2000, limits=GrowthLimits(min_samples_leaf=150), n_threads=1),
    "l2": Case(1000, settings={"l2": 30.0}),
    "nothing usable": Case(100, ("constant", "empty")),
    "two bins": Case(1000, max_bins=2),
    "two-byte bins": Case(3000, max_bins=2000),
    "the most rows in a cell": Case(16_383),
    "one more": Case(16_384, n_threads=1),
    "wide parents of packed children": Case(40_000, n_threads=5),
    "a full shard": Case(65_536, ("gaps", "few"), n_threads=1),
    "several shards each": Case(140_000, ("smooth", "gaps", "flag", "few", "rare"), out_of_bag=0.2),
    "shared bundles": Case(20_000, ("flag", "few", "few with gaps", "rare") * 4),
    "many feature groups": Case(9000, ("smooth", "gaps") * 40, n_threads=1),
    "many feature groups in threads": Case(600, ("smooth", "gaps") * 140),
    "sparse columns of a dense table": Case(3000, ("rare beside a common value", "rare") * 40),
    "sparse": Case(3000, (*EVERY_NUMBER, "rare", "rare"), form=sparse.csr_array),
    "sparse and tall": Case(70_000, ("rare",) * 5, form=sparse.csc_array, outliers=(9, 2**12)),
    "outliers that fit cells": Case(1100, outliers=(2, 2**7)),
    "huge outliers": Case(1000, outliers=(8, 2**20), max_bins=500, limits=MANY_LEAVES),
    "outliers in a tall table": Case(30_000, outliers=(200, 2**10), out_of_bag=0.1),
    "rows out of bag": Case(3000, out_of_bag=0.6),
    "no room for histograms": Case(20_000, limits=MANY_LEAVES, settings={"histogram_bytes": 1}),
    "categories": Case(3000, (2, 7, 40, 255, 256, "gaps"), out_of_bag=0.3, limits=MANY_LEAVES),
    "tall categories": Case(70_000, (3, 60, 1000, 70_000, "few"), outliers=(20, 2**10)),
    **{f"{count} bundles": Case(300, ("smooth",) * count, n_threads=1) for count in range(1, 35)},
}


def grow(case, X, n_categories, gradients, hessians, out_of_bag):
    """Return the bins, the tree, its leaf sums and the number of each row's leaf."""

    def in_pool(pool):
        table = binned(case.form(X), n_categories, pool, case.max_bins)
        usable, n_features = table.usable_features(), X.shape[1]
        monotone_constraints = np.zeros(n_features, np.int8)
        settings = HistogramSettings(
            limits=case.limits,
            monotone_constraints=monotone_constraints,
            **case.settings,
        )
        choice = FeatureChoice(usable.view(np.uint8), n_features, n_features, None, 0)
        layout = Layout(table, arrange_feature_groups(table, usable, pool))
        grower = HistogramGrower(layout, settings, 0.0, False, choice, pool)
        excluded = out_of_bag.view(np.uint8) if out_of_bag.any() else None
        # The first tree leaves behind whatever a grower fails to clear.
        for own in (gradients[::-1].copy(), gradients):
            grower.grow(own, hessians, excluded, 1, 2)
        arrays, leaves = grower.export(), np.zeros(len(X))
        numbers = np.arange(len(arrays[0]) + 1.0)
        add_to_scores(grower, numbers, leaves)
        tree = Ensemble.from_trees([Tree(*arrays, numbers[:, None])], np.zeros(1), n_categories)
        return table, tree, sum_leaves(grower, None, 1.0), leaves

    return run_with_pool(case.n_threads, in_pool)


def check_splits(case, X, table, tree, parts, rows):
    """Replay the growth: the open node of most gain is split next, and at its best threshold."""
    limits, l2 = case.limits, case.settings.get("l2", 0.0)
    numeric = tree.n_categories < 0
    codes, n_bins = all_codes(table)[:, numeric], np.array(table.bins.counts)[numeric]

    def opened(rows, node, depth):
        best = 0
        if len(rows) >= limits.min_samples_split and depth != limits.max_depth:
            best, _ = best_split(codes[rows], n_bins, parts[:, rows], limits.min_samples_leaf, l2)
        return rows, node, depth, best

    leaves = [opened(rows, root(tree, 0), 0)]
    while to_split := [i for i, (_, (_, size, _), _, _) in enumerate(leaves) if size]:
        rows, node, depth, best = leaves.pop(
            max(to_split, key=lambda i: tree.gains[leaves[i][1][0]])
        )
        left, claimed = goes_left(tree, node[0], X[rows]), tree.gains[node[0]]
        assert min(left.sum(), (~left).sum()) >= limits.min_samples_leaf
        assert len(rows) >= limits.min_samples_split
        assert depth != limits.max_depth
        rivals = [gain for _, _, _, gain in leaves] if limits.max_leaf_nodes else []
        assert claimed >= max([best, *rivals]) * (1 - 1e-4) - 1e-3
        if numeric[tree.features[node[0]]]:
            actual = gain(parts[:, rows[left]].sum(axis=1), parts[:, rows].sum(axis=1), l2)
            assert claimed == pytest.approx(actual, rel=1e-4, abs=1e-3)
        for side, child in zip((left, ~left), children(tree, *node), strict=True):
            leaves.append(opened(rows[side], child, depth + 1))
    assert len(leaves) <= (limits.max_leaf_nodes or len(X))
    if len(leaves) != limits.max_leaf_nodes:
        assert max(gain for _, _, _, gain in leaves) < NEGLIGIBLE_GAIN


def check_tree(case, X, n_categories, gradients, hessians, out_of_bag):
    arrays = gradients.astype(np.float32), hessians.astype(np.float32)
    table, tree, sums, leaves = grow(case, X, n_categories, *arrays, out_of_bag)
    parts, active = np.array([*arrays, np.ones(len(X))]), np.flatnonzero(~out_of_bag)
    assert_array_equal(leaves, naive_leaves(tree, X)[:, 0])
    expected = [np.bincount(leaves[active].astype(int), part[active]) for part in parts]
    assert_array_equal(sums[:2], expected[:2])
    assert_array_equal(tree.leaf_counts, expected[2])
    check_splits(case, X, table, tree, parts, active)
    return tree


def draw_problem(case):
    rng = np.random.default_rng(0)
    X, n_categories = random_table(rng, case.n_rows, case.kinds)
    gradients = np.round(2 * random_signal(rng, X)).clip(-4, 4).astype(np.float32)
    hessians = rng.choice([1.0, 2.0], len(X)).astype(np.float32)
    count, factor = case.outliers
    outlying = rng.choice(len(X), count, replace=False)
    gradients[outlying] *= factor
    hessians[outlying[::2]] *= factor
    return X, n_categories, gradients, hessians, rng.random(len(X)) < case.out_of_bag


@pytest.mark.parametrize("name", CASES)
def test_every_split_is_the_best_one(name):
    check_tree(CASES[name], *draw_problem(CASES[name]))


@pytest.mark.parametrize("name", [name for name in CASES if not name[0].isdigit()])
@pytest.mark.parametrize(
    "limits", [GrowthLimits(max_leaf_nodes=40), GrowthLimits(max_depth=5)], ids=["leaves", "depth"]
)
def test_threads_that_split_nodes_ahead_of_their_turn_grow_the_same_tree(name, limits):
    case, results = replace(CASES[name], limits=limits), []
    problem = draw_problem(case)
    for n_threads in (1, 12):
        _, tree, sums, leaves = grow(replace(case, n_threads=n_threads), *problem)
        results.append([tree.splits, tree.gains, tree.categories, sums, leaves])
    for alone, together in zip(*results, strict=True):
        assert_array_equal(together, alone)


@pytest.mark.parametrize("n_rows", [127, 128, 1023, 16_383, 16_384, 33_000, 65_537, 140_000])
@pytest.mark.parametrize("sign", [-1, 1])
def test_cells_do_not_overflow_when_every_row_is_as_large_as_can_be(n_rows, sign):
    X = np.zeros((n_rows, 2))
    X[:5, 0], X[n_rows // 2 :, 1] = 1, 1
    gradients, none = np.where(X[:, 0], -sign, sign), np.zeros(n_rows, bool)
    tree = check_tree(Case(n_rows), X, np.array([-1, -1]), gradients, np.ones(n_rows), none)
    assert tree.leaf_counts.tolist() == [n_rows - 5, 5]


@pytest.mark.parametrize("n_categories", [2, 5, 48, 49, 300, 3000])
def test_two_groups_of_categories_are_found(n_categories):
    rng = np.random.default_rng(0)
    X = rng.permutation(np.arange(-1.0, n_categories).repeat(30))[:, None]
    gradients = np.where(rng.permutation(n_categories + 1) % 3, 3.0, -1.0)[X[:, 0].astype(int)]
    none = np.zeros(len(X), bool)
    tree = check_tree(Case(len(X)), X, np.array([n_categories]), gradients, np.ones(len(X)), none)
    assert sorted(tree.leaf_counts) == sorted(np.unique(gradients, return_counts=True)[1])


def test_growers_that_run_in_turn_share_their_histograms():
    rng = np.random.default_rng(0)
    X, ones = rng.normal(size=(300, 200)), np.ones(300, np.float32)
    gradients = X[:, :5].sum(axis=1).astype(np.float32)

    def grower_on(n_features, pool):
        table = binned(X[:, :n_features], np.full(n_features, -1), pool, 255)
        usable = table.usable_features()
        layout = Layout(table, arrange_feature_groups(table, usable, pool))
        settings = HistogramSettings(
            limits=MANY_LEAVES, monotone_constraints=np.zeros(n_features, np.int8)
        )
        choice = FeatureChoice(usable.view(np.uint8), n_features, n_features, None, 0)
        return HistogramGrower(layout, settings, 0.0, False, choice, pool)

    def splits_of(growers):
        for grower in growers:
            grower.grow(gradients, ones, None, 1, 2)
        return [grower.export()[0].tobytes() for grower in growers]

    widths, pool = [180, 200, 150, 200, 190], ThreadPool()
    apart = [grower_on(width, ThreadPool()) for width in widths]
    in_turn = [grower_on(width, pool) for width in widths]
    assert peak_bytes(lambda: splits_of(in_turn)) < peak_bytes(lambda: splits_of(apart)) / 3
    assert splits_of(in_turn) == splits_of(apart)


def full_grid(n_values, n_features, repeats):
    grid = np.array(list(product(range(n_values), repeat=n_features)), dtype=float)
    return grid.repeat(repeats, axis=0)


def grow_on_grid(X, gradients, n_categories=-1, **case):
    """Return the tree, and the mean gradient of each row's leaf."""
    arrays = gradients.astype(np.float32), np.ones(len(X), np.float32), np.zeros(1, bool)
    case = Case(len(X), limits=GrowthLimits(max_leaf_nodes=64), **case)
    _, tree, sums, leaves = grow(case, X, np.full(X.shape[1], n_categories), *arrays)
    return tree, (sums[0] / sums[1])[leaves.astype(int)]


@pytest.mark.parametrize("n_features", [2, 3])
@pytest.mark.parametrize("n_categories", [-1, 2])
@pytest.mark.parametrize("settings", [{}, {"split_noise": 1.0, "l2": 0.5}, {"histogram_bytes": 1}])
def test_parity_is_learned_although_no_first_split_gains(n_features, n_categories, settings):
    X = full_grid(2, n_features, 250)
    gradients = X.sum(axis=1) % 2 - 0.5
    assert_array_equal(grow_on_grid(X, gradients, n_categories, settings=settings)[1], gradients)


def test_a_product_is_learned_below_a_main_effect_in_any_layout():
    X = full_grid(4, 3, 20)
    gradients = (X[:, 0] > 1) + (X[:, 1] - 1.5) * (X[:, 2] - 1.5)
    dense, fitted = grow_on_grid(X, gradients, n_threads=1)
    assert_array_equal(fitted, gradients)
    other, _ = grow_on_grid(X, gradients, n_threads=3, form=sparse.csr_array)
    assert_array_equal(other.splits, dense.splits)


def test_splits_without_gain_are_undone_if_nothing_below_them_gains():
    X = full_grid(3, 2, 20)
    tree, _ = grow_on_grid(X, np.arange(len(X)) % 2 - 0.5)
    assert tree.leaf_counts.tolist() == [len(X)]


def test_stronger_split_noise_gives_up_more_gain():
    rng = np.random.default_rng(0)
    X = rng.random((1000, 8))
    tables = [(X @ rng.uniform(0.7, 1, 8) - 3.4).astype(np.float32) for _ in range(10)]

    def first_gains(strength):
        case = Case(len(X), n_threads=1, settings={"split_noise": strength})
        rest = np.ones(len(X), np.float32), np.zeros(1, bool)
        return sum(grow(case, X, np.full(8, -1), each, *rest)[1].gains[0] for each in tables)

    assert first_gains(0) > first_gains(0.2) > first_gains(5)


@pytest.mark.parametrize("n_categories", [-1, 60])
def test_rows_without_hessians_are_not_split(n_categories):
    X = np.arange(600.0)[:, None] % 60
    arrays = (X[:, 0] % 3 - 1).astype(np.float32), np.zeros(600, np.float32), np.zeros(1, bool)
    _, tree, _, _ = grow(Case(600), X, np.array([n_categories]), *arrays)
    assert tree.leaf_counts.tolist() == [600]


@pytest.mark.parametrize("n_rows", [500, 70_000])
def test_leaves_sum_the_true_gradients_and_gains_are_near_the_true_ones(n_rows):
    rng = np.random.default_rng(0)
    X, n_categories = random_table(rng, n_rows, ("smooth", "gaps", "few"))
    gradients = (1e-7 * random_signal(rng, X)).astype(np.float32)
    hessians = rng.uniform(0.5, 3, n_rows).astype(np.float32)
    _, tree, sums, leaves = grow(
        Case(n_rows), X, n_categories, gradients, hessians, np.zeros(1, bool)
    )
    expected = np.array([np.bincount(leaves.astype(int), part) for part in (gradients, hessians)])
    assert_allclose(sums[:2], expected, rtol=1e-9)
    total_gain = (expected[0] ** 2 / expected[1]).sum() - expected[0].sum() ** 2 / expected[1].sum()
    assert tree.gains.sum() == pytest.approx(total_gain, rel=0.02, abs=0)
