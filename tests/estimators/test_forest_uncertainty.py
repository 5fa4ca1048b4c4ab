"""The regression forests' intervals and quantiles, against their definitions."""

import io
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csc_array

import boostcore
from boostcore import ExtraTreesRegressor, RandomForestRegressor
from boostcore.model.conformal import ConformalScores

LEVELS = [0.9, 0, 0.25, 0.5, 1]


def table(n_rows, seed=0):
    """The target is higher and five times as noisy where the second column is positive."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 3))
    noise = rng.normal(size=n_rows)
    return X, 30 + 4 * X[:, 0] + np.where(X[:, 1] > 0, 5 + 2.5 * noise, 0.5 * noise)


def share_covered(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


@pytest.mark.parametrize(
    ("n_scores", "coverage", "expected"),
    [(0, 0.5, np.inf), (8, 0.9, np.inf), (9, 0.9, 9), (99, 0.9, 90), (99, 0.07, 7)],
)
def test_the_conformal_bound_is_the_score_of_the_right_rank(n_scores, coverage, expected):
    assert ConformalScores.of(np.arange(n_scores, 0.0, -1)).bound(coverage) == expected


def test_keeping_few_scores_widens_the_bound_a_little_and_never_narrows_it():
    scores = ConformalScores.of(np.arange(1.0, 10_008))
    for coverage in np.linspace(0.01, 0.9999, 50):
        assert 0 <= scores.bound(coverage) - np.ceil(10_008 * coverage) <= 21


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(),
        RandomForestRegressor(40, min_samples_leaf=30),
        RandomForestRegressor(40, min_samples_leaf=30, criterion="absolute_error"),
        RandomForestRegressor(40, min_samples_leaf=30, criterion="poisson"),
        ExtraTreesRegressor(bootstrap=True),
    ],
    ids=repr,
)
def test_intervals_cover_new_rows_and_follow_their_spread(model):
    (X, y), (X_new, y_new) = table(3000), table(6000, seed=1)
    model.set_params(random_state=0).fit(X, y)
    for coverage in (0.5, 0.9):
        lower, upper = model.predict_interval(X_new, coverage).T
        assert np.mean((lower <= y_new) & (y_new <= upper)) == pytest.approx(coverage, abs=0.025)
    assert_allclose((lower + upper) / 2, model.predict(X_new))
    widths, is_noisy = upper - lower, X_new[:, 1] > 0
    assert widths[is_noisy].mean() > 2.5 * widths[~is_noisy].mean()


def test_rare_claims_do_not_lower_the_coverage():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 9))
    y = rng.poisson(0.05, 12_000)
    model = RandomForestRegressor(random_state=0).fit(X[:2000], y[:2000])
    assert share_covered(model, X[2000:], y[2000:]) > 0.885


def with_trend(n_rows):
    """Rows in order of a date, whose target keeps rising."""
    X, y = table(n_rows)
    frame = pd.DataFrame(X).add_prefix("x").assign(day=pd.date_range("2000", periods=n_rows))
    return frame, y + np.arange(n_rows) / 30


def with_copies(n_rows, jitter):
    """Each row comes ten times on end, with the same target."""
    X, y = (np.repeat(one, 10, axis=0) for one in table(n_rows // 10))
    return X + jitter * np.random.default_rng(1).normal(size=X.shape), y


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_later_rows_of_a_trend_are_covered(step):
    X, y = with_trend(3400)
    model = RandomForestRegressor(random_state=0).fit(X[:3000][::step], y[:3000][::step])
    assert 0.84 < share_covered(model, X[3000:], y[3000:]) < 0.98


@pytest.mark.parametrize("jitter", [0, 0.01], ids=["shuffled copies", "adjacent near copies"])
def test_copies_of_training_rows_do_not_narrow_the_intervals_of_new_ones(jitter):
    X, y = with_copies(10_000, jitter)
    order = np.arange(len(y)) if jitter else np.random.default_rng(0).permutation(len(y))
    model = RandomForestRegressor(random_state=0).fit(X[order], y[order])
    assert 0.85 < share_covered(model, *table(3000, seed=1)) < 0.97


def test_rows_that_are_merely_sorted_by_the_target_get_no_wider_intervals():
    X, y = table(2000)
    model = RandomForestRegressor(random_state=0).fit(X[y.argsort()], np.sort(y))
    assert share_covered(model, *table(6000, seed=1)) == pytest.approx(0.9, abs=0.025)


def test_rows_in_order_give_the_same_with_threads_warm_starts_and_rows_of_weight_0():
    X, y = with_trend(600)
    weights = np.arange(600.0) % 3
    used = weights > 0
    model = RandomForestRegressor(9, n_jobs=2, random_state=0).fit(X, y, weights)
    grown = RandomForestRegressor(4, warm_start=True, n_jobs=1, random_state=0)
    for n_trees in (4, 9):
        grown.set_params(n_estimators=n_trees).fit(X[used], y[used], weights[used])
    assert_array_equal(grown.predict_interval(X), model.predict_interval(X))


@pytest.mark.parametrize("scale", [1e-9, 1e250])
def test_intervals_scale_with_the_target(scale):
    X, y = table(200)
    scale = 2.0 ** round(np.log2(scale))
    plain, scaled = (
        RandomForestRegressor(20, random_state=0).fit(X, y * factor).predict_interval(X)
        for factor in (1, scale)
    )
    assert_allclose(scaled, plain * scale)


def test_too_few_rows_give_infinite_ends_and_a_constant_target_none():
    X, y = table(100)
    assert np.isinf(RandomForestRegressor().fit(X[:8], -y[:8]).predict_interval(X)).all()
    assert_array_equal(RandomForestRegressor().fit(X, 0 * y + 2).predict_interval(X), 2)


def test_targets_that_are_never_negative_get_no_negative_end():
    X, y = table(300)
    model = RandomForestRegressor(20, random_state=0)
    assert model.fit(X, np.maximum(y - 30, 0)).predict_interval(X, 0.99).min() == 0
    assert model.fit(X, np.maximum(y - 30, -0.1)).predict_interval(X, 0.99).min() < -0.1


def test_a_search_passes_on_intervals_and_quantiles():
    X, y = table(100)
    forest = RandomForestRegressor(5, keep_targets=True, random_state=0)
    search = boostcore.GreedySearchCV(forest, {"max_depth": [2, 3]}, cv=2).fit(X, y)
    best = search.best_estimator_
    assert_array_equal(search.predict_interval(X, 0.5), best.predict_interval(X, 0.5))
    assert_array_equal(search.predict_quantiles(X, 0.2), best.predict_quantiles(X, 0.2))
    assert not hasattr(search, "predict_survival")


def quantiles_by_definition(model, X, y, weights, X_new):
    totals = np.zeros((len(X_new), len(X)))
    for tree, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        in_tree = np.bincount(rows, None if model.bootstrap else weights[rows], len(X))
        shared = (tree.apply(X_new)[:, None] == tree.apply(X)) * in_tree
        totals += shared / shared.sum(axis=1, keepdims=True) / len(model)
    order = y.argsort()
    cumulative = totals[:, order].cumsum(axis=1)
    reached = [(cumulative >= level - 1e-12) & (cumulative > 0) for level in LEVELS]
    return y[order][np.argmax(reached, axis=2).T]


@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
@pytest.mark.parametrize("min_samples_leaf", [1, 7])
@pytest.mark.parametrize("weights", [np.ones(300), np.arange(300.0) % 4], ids=["even", "weighted"])
def test_quantiles_are_those_of_the_rows_that_share_a_leaf(kind, min_samples_leaf, weights):
    (X, y), (X_new, _) = table(300), table(80, seed=1)
    y = y.round(1)
    model = kind(8, min_samples_leaf=min_samples_leaf, keep_targets=True, random_state=0)
    found = model.fit(X, y, weights).predict_quantiles(X_new, LEVELS)
    assert_array_equal(found, quantiles_by_definition(model, X, y, weights, X_new))
    assert_array_equal(model.predict_quantiles(X_new[:1], 0.5), found[:1, 3])


@pytest.mark.parametrize("n_targets", [1, 2, 128, 129, 20_000])
def test_quantiles_of_large_leaves_hold_for_any_number_of_distinct_targets(n_targets):
    X, y = table(20_000)
    y = y.argsort().argsort() * n_targets // len(y)
    model = RandomForestRegressor(4, max_depth=4, keep_targets=True, n_jobs=2, random_state=0)
    found = model.fit(X, y).predict_quantiles(X[:3000], LEVELS)
    assert_array_equal(found[-9:], quantiles_by_definition(model, X, y, None, X[2991:3000]))


def both(model, X):
    return np.hstack([model.predict_interval(X), model.predict_quantiles(X)])


def test_files_pickles_warm_starts_and_sparse_tables_give_the_same():
    X, y = table(200)
    X[X < 0] = 0
    options = {"keep_targets": True, "random_state": 0}
    model, file = RandomForestRegressor(9, **options).fit(X, y), io.BytesIO()
    model.save(file)
    grown = RandomForestRegressor(4, warm_start=True, n_jobs=1, **options).fit(X, y)
    grown.set_params(n_estimators=9).fit(X, y)
    for other in (
        boostcore.load(io.BytesIO(file.getvalue())),
        pickle.loads(pickle.dumps(model)),
        grown,
    ):
        assert_array_equal(both(other, X), both(model, X))
    sparse = RandomForestRegressor(9, **options).fit(csc_array(X), y)
    assert_array_equal(both(sparse, csc_array(X)), both(model, X))


def test_a_forest_that_is_not_asked_for_quantiles_keeps_only_a_summary_of_its_errors():
    X, y = table(20_000)
    model = RandomForestRegressor(5, max_depth=2, random_state=0).fit(X, y)
    assert len(pickle.dumps(model)) < 8000


def test_damaged_targets_are_refused():
    model = RandomForestRegressor(2, keep_targets=True).fit(*table(50))
    model._leaf_targets["positions"][0] = 50
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(model))


def test_what_a_fit_did_not_prepare_is_named():
    X, y = table(60)
    two = pd.DataFrame({"a": y, "b": y})
    moved = RandomForestRegressor(2, warm_start=True).fit(X, y).set_params(n_estimators=3)
    for model in (
        ExtraTreesRegressor(2).fit(X, y),
        RandomForestRegressor(2).fit(X, two),
        moved.fit(X[1:], y[1:]),
    ):
        with pytest.raises(ValueError, match="bootstrap=True and a y of one column"):
            model.predict_interval(X)
        with pytest.raises(ValueError, match="keep_targets=True"):
            model.predict_quantiles(X)
    with pytest.raises(ValueError, match="keep_targets needs the same rows"):
        moved.set_params(n_estimators=4, keep_targets=True).fit(X, y)
    with pytest.raises(ValueError, match="keep_targets needs a y of one column"):
        RandomForestRegressor(keep_targets=True).fit(X, two)


@pytest.mark.parametrize("bad", [90, -0.1, np.nan, "0.9", None, [], [[0.5]]], ids=repr)
def test_bad_levels_are_refused(bad):
    X, y = table(30)
    model = RandomForestRegressor(2, keep_targets=True).fit(X, y)
    with pytest.raises(ValueError, match="coverage must be"):
        model.predict_interval(X, bad)
    with pytest.raises(ValueError, match="quantiles must be"):
        model.predict_quantiles(X, bad)


def test_dask_collections_get_lazy_intervals_and_quantiles():
    X, y = table(100)
    model, lazy = RandomForestRegressor(5, keep_targets=True).fit(X, y), da.from_array(X, (40, 3))
    for method, level in [(model.predict_interval, 0.8), (model.predict_quantiles, [0.1, 0.7])]:
        assert_array_equal(method(lazy, level).compute(scheduler="sync"), method(X, level))
