"""Every route through the trees gives the bits of a naive walk."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from helpers.interrupting import stops_within_a_second
from helpers.random_trees import as_table, naive_leaves, naive_stages, random_ensemble, random_rows
from numpy.testing import assert_array_equal
from scipy import sparse

from boostcore._inference.probabilities import class_probabilities
from boostcore.data.table import Table
from boostcore.model import blocks, conditions, predictor
from boostcore.model.predictor import Predictor

NUMBERS = [-1] * 6
MIXED = [-1, 2, -1, 40, -1, 100_000, -1]
MODELS = {
    "booster": (NUMBERS, {"sizes": [30] * 43}),
    "categories": (MIXED, {"sizes": [40] * 40}),
    "stumps and bare leaves": (MIXED, {"sizes": [1, 0, 1, 1] * 70}),
    "only bare leaves": (NUMBERS, {"sizes": [0] * 3}),
    "sizes about each digit": (MIXED, {"sizes": [6, 7, 8, 62, 63, 64, 127, 128, 254, 255]}),
    "sizes about each register": (
        NUMBERS,
        {"sizes": [size for limit in (2, 8, 16, 32, 64) for size in [limit - 1] * 31 + [limit]]},
    ),
    "sizes about the largest top": (MIXED, {"sizes": [256, 257, 502, 503, 504]}),
    "a tree per class": (MIXED, {"sizes": [12] * 57, "groups": 3}),
    "vector leaves": (NUMBERS, {"sizes": [12] * 19, "width": 11}),
    "groups of vector leaves": (NUMBERS, {"sizes": [12] * 19, "width": 2, "groups": 2}),
    "shared leaves": (NUMBERS, {"sizes": [20] * 17, "width": 3, "shared": True}),
    "forest": (NUMBERS, {"sizes": [256, 700, 0, 300], "width": 2, "shared": True}),
    "forest with categories": (MIXED, {"sizes": [400] * 3}),
    "few levels": ([3, -1, 70], {"sizes": [9] * 200}),
    "one feature": ([-1], {"sizes": [100] * 20}),
    "more features than a tile": ([-1] * 19, {"sizes": [191, 192, 193, 199, 200]}),
}


@pytest.fixture(autouse=True)
def tree_tops_are_free(monkeypatch):
    """Otherwise tables as small as these would never get the bitset traversal."""
    monkeypatch.setattr(predictor, "cost_of_tree_tops", lambda trees, n_splits: 0)


@cache
def case(name, missing=0.1):
    n_categories, settings = MODELS[name]
    rng = np.random.default_rng(len(name))
    X = random_rows(rng, 1100, n_categories, missing)
    ensemble = random_ensemble(rng, X, n_categories, **settings)
    return ensemble, X, naive_stages(ensemble, X)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("name", MODELS)
def test_scores_and_leaves_do_not_depend_on_the_batch(name, missing):
    ensemble, X, stages = case(name, missing)
    model, leaves = Predictor(ensemble), naive_leaves(ensemble, X)
    batches = [slice(n) for n in (2, 3, 17, 127, 129, 256, 257, 512, 513, 1100)]
    for rows in batches + [slice(i, i + 1) for i in range(150)]:
        assert_array_equal(model.scores(as_table(X[rows]), None), stages[-1][rows])
        assert_array_equal(model.leaves(as_table(X[rows]), None), leaves[rows])


@pytest.mark.parametrize("name", MODELS)
def test_stages_are_the_running_sums(name):
    ensemble, X, stages = case(name)
    found = list(Predictor(ensemble).staged_scores(as_table(X), 3, None))
    assert_array_equal(found, [*stages[2:-1:3], stages[-1]])


@pytest.mark.parametrize("n_rows", [1, 5, 1100])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("name", ["booster", "categories", "forest", "forest with categories"])
def test_sparse_rows_score_as_dense_ones(name, form, n_rows):
    ensemble, X, _ = case(name)
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.6, 0, X)[:n_rows]
    X[1:3] = 0
    scores = Predictor(ensemble).scores(as_table(form(X)), None)
    assert_array_equal(scores, naive_stages(ensemble, X)[-1])


@pytest.mark.parametrize("sizes", [[50] * 20, [300] * 3])
def test_a_wide_sparse_table_is_never_made_dense(sizes):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((2000, 400)) < 0.5, 0, rng.normal(size=(2000, 400)))
    ensemble = random_ensemble(rng, X, [-1] * 400, sizes)
    expected = naive_stages(ensemble, X)[-1]
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((2000, 99_600))], format="csr")
    model = Predictor(replace(ensemble, n_categories=np.full(100_000, -1, np.int32)))
    scores, peak = with_peak_memory(lambda: model.scores(as_table(wide), 2))
    assert_array_equal(scores, expected)
    assert peak < 20e6


@pytest.mark.parametrize("name", ["categories", "forest"])
def test_csc_is_cut_into_blocks_however_unevenly_it_is_filled(name, monkeypatch):
    monkeypatch.setattr(blocks, "_STORED_AT_ONCE", 40)
    ensemble, X, _ = case(name)
    X = X.copy()
    X[:500] = X[600:1099] = X[:, 2] = 0
    model, table = Predictor(ensemble), as_table(sparse.csc_array(X))
    assert max(block.values.nnz for _, block in blocks.row_blocks(table, 1000)) <= 80
    assert_array_equal(model.scores(table, None), naive_stages(ensemble, X)[-1])
    assert_array_equal(
        model.contributions(table, False, None)[0], model.contributions(as_table(X), False, None)[0]
    )


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
def test_a_sparse_table_is_not_copied_whole(form, monkeypatch):
    monkeypatch.setattr(blocks, "_STORED_AT_ONCE", 10_000)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 10))
    model, table = Predictor(random_ensemble(rng, X, [-1] * 10, [5] * 3)), as_table(form(X))
    for call in (lambda: model.scores(table, 2), lambda: model.contributions(table, False, 2)[0]):
        result, peak = with_peak_memory(call)
        assert peak - result.nbytes < X.nbytes / 4


@pytest.mark.parametrize("name", ["forest", "forest with categories"])
def test_tops_are_cut_down_if_their_conditions_are_many(name, monkeypatch):
    ensemble, X, stages = case(name)
    sizes = []
    monkeypatch.setattr(predictor, "_CACHED_SLOTS", 10)
    monkeypatch.setattr(
        predictor,
        "plan_conditions",
        lambda *splits: sizes.append(len(splits[1])) or conditions.plan_conditions(*splits),
    )
    assert_array_equal(Predictor(ensemble).scores(as_table(X), None), stages[-1])
    assert 0 < sizes[1] < sizes[0] / 2


def test_over_65536_thresholds_of_one_feature():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400_000, 1))
    ensemble = random_ensemble(rng, X, [-1], [255] * 300)
    assert len(np.unique(ensemble.splits["threshold"])) > 65_536
    X = np.where(rng.random((60, 1)) < 0.1, np.nan, X[:60])
    assert_array_equal(Predictor(ensemble).leaves(as_table(X), None), naive_leaves(ensemble, X))


@pytest.mark.parametrize("name", ["booster", "a tree per class", "forest"])
def test_probabilities_formed_on_the_way_are_those_of_the_scores(name):
    ensemble, X, stages = case(name)
    model, expected = Predictor(ensemble), class_probabilities(stages[-1])
    for n_rows in (1, 2, 129, 1100):
        assert_array_equal(model.scores(as_table(X[:n_rows]), None, True), expected[:n_rows])


def test_one_row_of_floats_in_any_layout_is_read():
    ensemble, X, stages = case("booster")
    scorer = Predictor(ensemble).row_scorer
    unaligned = np.frombuffer(b"?" + X[0].tobytes(), offset=1)[None]
    for row in (np.asfortranarray(X)[:1], X[:1, ::-1].copy()[:, ::-1], unaligned, tuple(X[:1].T)):
        assert_array_equal(scorer.score(row, False), stages[-1][:1])


def with_peak_memory(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["booster", "forest"])
def test_memory_beyond_the_output_does_not_grow_with_the_rows(name):
    ensemble, X, _ = case(name)
    many = np.broadcast_to(X[0], (1_000_000, X.shape[1]))
    scores, peak = with_peak_memory(lambda: Predictor(ensemble).scores(as_table(many), 2))
    assert peak - scores.nbytes < 6e6


def test_columns_of_any_type_and_layout_are_read():
    ensemble, X, _ = case("categories")
    X = np.nan_to_num(X).clip(-100, 100)
    kinds = [np.float32, np.int8, np.int64, np.int16, np.float64, np.int32, np.float32]
    columns = tuple(X[::-1, j].astype(kind)[::-1] for j, kind in enumerate(kinds))
    expected = naive_stages(ensemble, np.column_stack(columns))[-1]
    for n_rows in (1, 4, len(X)):
        table = Table(n_rows, len(kinds), tuple(column[:n_rows] for column in columns))
        assert_array_equal(Predictor(ensemble).scores(table, None), expected[:n_rows])


def test_a_tree_ten_thousand_categories_deep():
    rng = np.random.default_rng(0)
    X = np.arange(0.0, 10_001, 50)[:, None]
    ensemble = random_ensemble(rng, X, [-1], [10_000])
    ensemble.splits["left_splits"], ensemble.splits["threshold"] = 0, np.arange(10_000)
    assert_array_equal(Predictor(ensemble).leaves(as_table(X), None), X)


@pytest.mark.parametrize("count", [0, np.inf])
def test_a_top_is_found_whatever_a_file_says_of_the_training_rows(count):
    rng = np.random.default_rng(0)
    X = np.arange(0.0, 1001, 2)[:, None]
    ensemble = random_ensemble(rng, X, [-1], [1000])
    ensemble.splits["left_splits"], ensemble.splits["threshold"] = 0, np.arange(1000)
    ensemble = replace(ensemble, leaf_counts=np.append(np.zeros(1000), count))
    assert_array_equal(Predictor(ensemble).leaves(as_table(X), None), X)


def test_listings_too_large_to_tabulate_are_walked(monkeypatch):
    monkeypatch.setattr(conditions, "_CATEGORY_TABLE_BYTES", 0)
    rng = np.random.default_rng(0)
    X = random_rows(rng, 4000, [100_000])
    ensemble = random_ensemble(rng, X, [100_000], [100] * 40)
    assert conditions.plan_conditions(ensemble, np.arange(4000)) is None
    scores = Predictor(ensemble).scores(as_table(X[:200]), None)
    assert_array_equal(scores, naive_stages(ensemble, X[:200])[-1])


@pytest.mark.parametrize("name", ["categories", "forest"])
def test_threads_and_concurrent_callers_change_nothing(name):
    ensemble, X, stages = case(name)
    model, table = Predictor(ensemble), as_table(np.tile(X, (12, 1)))
    with ThreadPoolExecutor(4) as pool:
        for scores in pool.map(lambda n_jobs: model.scores(table, n_jobs), [1, 2, 3, 5] * 2):
            assert_array_equal(scores, np.tile(stages[-1], (12, 1)))


def test_single_rows_from_many_threads():
    ensemble, X, stages = case("categories")
    model = Predictor(ensemble)
    with ThreadPoolExecutor(4) as pool:
        scores = list(pool.map(lambda row: model.scores(as_table(row[None]), None)[0], X))
    assert_array_equal(scores, stages[-1])


def test_only_large_batches_start_threads(monkeypatch):
    ensemble, X, _ = case("booster")
    sizes, run = [], predictor.run_with_pool
    monkeypatch.setattr(predictor, "run_with_pool", lambda n, job: (sizes.append(n), run(n, job)))
    for rows in (X[:100], np.tile(X, (20, 1))):
        Predictor(ensemble).scores(as_table(rows), 2)
    assert sizes == [1, 2]


def test_tree_tops_are_prepared_only_for_a_model_that_goes_on_predicting(monkeypatch):
    monkeypatch.undo()
    ensemble, X, stages = case("booster")
    model, are_prepared = Predictor(ensemble), []
    for _ in range(20):
        assert_array_equal(model.scores(as_table(X[:100]), None), stages[-1][:100])
        are_prepared.append("_tree_tops" in vars(model))
    assert (are_prepared[0], are_prepared[-1]) == (False, True)


def test_what_was_prepared_is_not_pickled():
    ensemble, X, stages = case("categories")
    model = Predictor(ensemble)
    fresh = pickle.dumps(model)
    model.scores(as_table(X), None)
    assert pickle.dumps(model) == fresh
    assert_array_equal(pickle.loads(fresh).scores(as_table(X), None), stages[-1])


def test_a_table_of_another_width_is_refused():
    ensemble, X, _ = case("booster")
    for rows in (X[:1, :-1], X[:, :-1]):
        with pytest.raises(ValueError, match="5 columns"):
            Predictor(ensemble).scores(as_table(rows), None)


@pytest.mark.clock
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_ends_a_long_prediction(n_jobs):
    X = np.broadcast_to(10_000.0, (10_000_000, 1))
    ensemble = random_ensemble(np.random.default_rng(0), X, [-1], [3000])
    ensemble.splits["left_splits"], ensemble.splits["threshold"] = 0, 0
    assert stops_within_a_second(lambda: Predictor(ensemble).scores(as_table(X), n_jobs))
