"""The boosted regressor's intervals, against distributions whose true quantiles are known."""

import copy
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import norm

import boostcore
from boostcore import GradientBoostingRegressor


def booster(**parameters):
    quick = {"learning_rate": 0.3, "n_jobs": 1, "random_state": 0}
    return GradientBoostingRegressor(**quick | parameters)


def rows(n_rows, seed=0):
    """The first column sets the mean, and the second alone the noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 4))
    return X, 3 * X[:, 0] + noise_of(X) * rng.normal(size=n_rows)


def noise_of(X):
    return np.where(X[:, 1] > 0, 2.0, 0.5)


def covered(ends, y):
    return np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))


def widths(ends):
    return ends[:, 1] - ends[:, 0]


X, Y = rows(10_000)
NEW_X, NEW_Y = rows(10_000, seed=1)


@pytest.fixture(scope="module")
def model():
    return booster().fit(X, Y)


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_new_rows_are_covered_as_often_as_asked(model, coverage):
    chance = 3 * np.sqrt(coverage * (1 - coverage) / 2000)
    found = covered(model.predict_interval(NEW_X, coverage), NEW_Y)
    assert found == pytest.approx(coverage, abs=chance)


def test_widths_follow_the_noise_of_each_row(model):
    shares = widths(model.predict_interval(NEW_X)) / (2 * norm.ppf(0.95) * noise_of(NEW_X))
    for side in (NEW_X[:, 1] > 0, NEW_X[:, 1] <= 0):
        assert np.median(shares[side]) == pytest.approx(1, abs=0.2)


def test_widths_follow_a_category_and_missing_values():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shop": rng.choice(list("abcd"), 6000), "size": rng.normal(size=6000)})
    table.loc[::5, "size"] = np.nan
    is_noisy = ((table.shop == "c") | table["size"].isna()).to_numpy()
    y = np.where(is_noisy, 5, 1) * rng.normal(size=6000)
    found = widths(booster().fit(table, y).predict_interval(table))
    assert found[is_noisy].mean() / found[~is_noisy].mean() == pytest.approx(5, rel=0.35)
    assert np.quantile(found[is_noisy], 0.01) > np.quantile(found[~is_noisy], 0.99)


def test_a_skewed_target_is_missed_equally_often_on_both_sides():
    rng = np.random.default_rng(0)
    y, new_y = (one[:, 0] + rng.exponential(size=len(one)) for one in (X, NEW_X))
    lower, upper = booster().fit(X, y).predict_interval(NEW_X).T
    assert_allclose([np.mean(new_y < lower), np.mean(new_y > upper)], 0.05, atol=0.015)


@pytest.fixture(scope="module")
def two_shapes():
    """Errors are small and only upward for half of the rows, and large and downward otherwise."""
    X, _ = rows(40_000)
    y = np.where(X[:, 1] > 0, -5, 1) * np.random.default_rng(1).exponential(size=len(X))
    return booster().fit(X[:30_000], y[:30_000]), X[30_000:], y[30_000:]


def test_rows_of_unlike_spread_get_tails_of_their_own(two_shapes):
    fitted, new_X, new_y = two_shapes
    lower, upper = pickle.loads(pickle.dumps(fitted)).predict_interval(new_X).T
    # With the same tails for all rows, each long tail would take all the misses of its side.
    in_long_tails = (
        (new_y < lower)[new_X[:, 1] > 0].mean(),
        (new_y > upper)[new_X[:, 1] <= 0].mean(),
    )
    assert_allclose(in_long_tails, 0.05, atol=0.02)


def test_a_coverage_too_high_for_one_group_takes_all_rows(two_shapes):
    fitted, new_X, _ = two_shapes
    assert np.isfinite(fitted.predict_interval(new_X, 0.9995)).all()


@pytest.mark.parametrize(
    "parameters",
    [
        {"loss": "absolute_error"},
        {"loss": "quantile", "alpha": 0.8},
        {"learning_rate": "auto"},  # This table then gets a linear start.
        {"n_estimators": 50, "n_iter_no_change": 5, "validation_fraction": 0.2},
        {"subsample": 0.5},
        {"cv": 4},
        {"init": GradientBoostingRegressor(n_estimators=3)},
    ],
)
def test_every_fit_that_holds_out_rows_is_calibrated(parameters):
    ends = booster(**parameters).fit(X, Y).predict_interval(NEW_X)
    assert covered(ends, NEW_Y) == pytest.approx(0.9, abs=0.025)


def test_the_refit_narrows_intervals_where_more_rows_help():
    def exact(X):
        return np.sin(5 * X[:, 0] * X[:, 1]) + X[:, 2] * X[:, 3]

    shares = []
    for seed in range(4):
        table = rows(1000, seed + 2)[0]
        ends = booster().fit(table, exact(table)).predict_interval(NEW_X, 0.7)
        shares.append(covered(ends, exact(NEW_X)))
    assert np.mean(shares) == pytest.approx(0.7, abs=0.035)


def test_validation_rows_of_a_fixed_fit_give_the_split_conformal_coverage():
    """Of 58 rows, 29 calibrate, and their extremes hold a new row with a chance of 28 in 30."""
    shares = []
    for seed in range(2, 202):
        X_val, y_val = rows(58, seed)
        fitted = booster(n_estimators=3).fit(X[:200], Y[:200], X_val=X_val, y_val=y_val)
        shares.append(covered(fitted.predict_interval(NEW_X), NEW_Y))
    assert np.mean(shares) == pytest.approx(28 / 30, abs=0.012)


def test_rows_that_only_calibrate_get_the_spread_that_new_rows_get():
    fitted = booster(n_estimators=20).fit(X, Y, X_val=NEW_X[:998], y_val=NEW_Y[:998])
    lower, upper = fitted.predict_interval(NEW_X[1:998:2]).T
    y = NEW_Y[1:998:2]
    # Each end is the 475th of 499 scores, which leaves 24 beyond it.
    assert np.sum(y < lower - 1e-9) == np.sum(y > upper + 1e-9) == 24


def test_an_exposure_widens_the_interval_of_a_count():
    rng = np.random.default_rng(0)
    exposure = rng.choice([10, 160], len(X))
    y, new_y = (rng.poisson(exposure * np.exp(one[:, 0] / 2)) for one in (X, NEW_X))
    fitted = booster(loss="poisson").fit(X, y, offset=np.log(exposure))
    ends = fitted.predict_interval(NEW_X, offset=np.log(exposure))
    assert covered(ends, new_y) == pytest.approx(0.9, abs=0.02)
    ratio = widths(ends)[exposure == 160].mean() / widths(ends)[exposure == 10].mean()
    assert ratio == pytest.approx(4, rel=0.25)
    with pytest.raises(ValueError, match="needs offset"):
        fitted.predict_interval(NEW_X)


def test_rows_count_by_their_weights():
    rng = np.random.default_rng(0)
    is_noisy = rng.random(len(X)) < 0.5
    y = np.where(is_noisy, 10, 1) * rng.normal(size=len(X))
    fitted = booster().fit(X, y, sample_weight=np.where(is_noisy, 0.001, 1))
    assert widths(fitted.predict_interval(NEW_X)).mean() == pytest.approx(3.29, rel=0.1)


def test_large_targets_of_one_kind_of_row_are_covered_too():
    def with_large(X, y):
        is_large = X[:, 2] > 0.94
        return np.column_stack([X, is_large]), y + 1e4 * is_large, is_large

    table, y, _ = with_large(X, Y)
    new_table, new_y, is_large = with_large(NEW_X, NEW_Y)
    ends = booster().fit(table, y).predict_interval(new_table)
    assert covered(ends, new_y) == pytest.approx(0.9, abs=0.02)
    assert covered(ends[is_large], new_y[is_large]) > 0.75


def test_later_rows_get_the_larger_errors_of_the_last_block():
    noise = np.where(np.arange(len(X)) < 9500, 1, 3)
    y = X[:, 0] + noise * np.random.default_rng(0).normal(size=len(X))
    ends = booster(folds="blocks").fit(X, y).predict_interval(NEW_X)
    assert covered(ends, NEW_X[:, 0] + 3 * np.random.default_rng(1).normal(size=len(X))) > 0.86


def test_targets_that_are_never_negative_get_no_negative_end():
    ends = booster().fit(X, np.maximum(Y, 0)).predict_interval(NEW_X, 0.99)
    assert ends.min() == 0


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**900])
def test_intervals_are_in_the_unit_of_the_target(unit):
    plain, scaled = (booster().fit(X[:1000], Y[:1000] * one) for one in (1, unit))
    assert_allclose(scaled.predict_interval(X) / unit, plain.predict_interval(X), atol=1e-6)


def test_a_constant_target_or_table_is_no_trouble():
    assert_array_equal(booster().fit(X[:200], np.full(200, 7)).predict_interval(X[:3]), 7)
    ends = booster().fit(np.zeros((10_000, 1)), Y).predict_interval(np.zeros((1, 1)))
    assert_allclose(ends[0], np.quantile(Y, [0.05, 0.95]), rtol=0.1)


def test_too_few_rows_for_the_coverage_give_unbounded_ends():
    assert_array_equal(
        booster().fit(X[:50], Y[:50]).predict_interval(X[:1], 0.99), [[-np.inf, np.inf]]
    )


def test_a_wide_sparse_table_gives_the_intervals_of_its_dense_form():
    extra = sparse.random(3000, 100, density=0.05, random_state=0)
    table = sparse.hstack([extra, X[:3000]], format="csr")
    fitted = booster().fit(table, Y[:3000])
    ends = fitted.predict_interval(table)
    assert_array_equal(ends, fitted.predict_interval(table.toarray()))
    assert np.corrcoef(widths(ends), noise_of(X[:3000]))[0, 1] > 0.7


def test_threads_files_and_pickles_give_the_same_bits(model):
    file = io.BytesIO()
    model.save(file)
    file.seek(0)
    others = boostcore.load(file), pickle.loads(pickle.dumps(model)), booster(n_jobs=2).fit(X, Y)
    for other in others:
        assert_array_equal(other.predict_interval(NEW_X), model.predict_interval(NEW_X))


@pytest.mark.parametrize(
    "damage",
    [
        {"features": np.array([0, 1, 2, 4])},
        {"features": np.array([0])},
        {"values": np.zeros((3, 1))},
        {"base": np.zeros(2)},
        {"tree_starts": np.array([0, 10**6])},
        {"splits": np.zeros(3, np.int64)},
        {"above": {"kept": np.zeros(3), "n_scores": 2000}},
        {"is_nonnegative": None},
        {"groups": {"edges": np.zeros(1), "tails": []}},
    ],
)
def test_damaged_intervals_are_refused_on_load(model, damage):
    damaged = copy.copy(model)
    damaged._intervals = model._intervals | damage
    with pytest.raises(ValueError, match="is damaged"):
        pickle.loads(pickle.dumps(damaged))


def test_a_fit_without_unseen_rows_says_what_to_do(model):
    fixed = copy.copy(model).set_params(n_estimators=3).fit(X, Y)
    continued = copy.copy(model).set_params(warm_start=True).fit(X, Y)
    for fitted in (fixed, continued, booster().fit(X[:5], Y[:5])):
        with pytest.raises(ValueError, match=r'n_estimators="auto".*X_val'):
            fitted.predict_interval(X)
    with pytest.raises(ValueError, match="one target"):
        booster().fit(X[:100], X[:100, :2]).predict_interval(X)


def test_a_refit_that_a_callback_ends_has_no_intervals():
    callback = pytest.importorskip("sklearn.callback")
    rounds = []

    class EndAt(callback.FitCallback):
        last = None

        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...

        def on_fit_task_end(self, estimator, context):
            rounds.append(context.task_name)
            return rounds.count("round") == self.last

    whole = booster().set_callbacks(EndAt()).fit(X[:4000], Y[:4000])
    assert np.isfinite(whole.predict_interval(X)).all()
    EndAt.last = rounds.count("round") - 3
    rounds.clear()
    with pytest.raises(ValueError, match="callback"):
        booster().set_callbacks(EndAt()).fit(X[:4000], Y[:4000]).predict_interval(X)


@pytest.mark.parametrize("coverage", [0, 1, -0.5, 90, np.nan, "0.9"])
def test_a_coverage_must_be_a_share(model, coverage):
    with pytest.raises(ValueError, match="coverage must be a number between 0 and 1"):
        model.predict_interval(X, coverage)


def test_a_dask_array_gets_lazy_intervals(model):
    da = pytest.importorskip("dask.array")
    lazy = model.predict_interval(da.from_array(NEW_X, chunks=(3000, 4)), 0.8)
    assert_array_equal(lazy.compute(scheduler="sync"), model.predict_interval(NEW_X, 0.8))
