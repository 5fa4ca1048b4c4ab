"""Splits that are chosen from a sample, with the rule scaled down to small tables."""

import numpy as np
import pandas as pd
import pytest
from helpers.shared_fits import assert_same_model, classifier, regressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import log_loss

from boostcore.training.boosting import split_sampling
from boostcore.training.boosting.tree_maker import TreeMaker

N_ROWS = 20_000
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N_ROWS, 16))
SIGNAL = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * (X[:, 3] > 0)
Y = SIGNAL + RNG.normal(size=N_ROWS) / 2
WEIGHTS = RNG.choice([0.25, 1, 1, 4], N_ROWS)
# Few bins keep those of a small table from being rare.
SETTINGS = {"max_leaf_nodes": 16, "max_bins": 32, "n_jobs": 1}


@pytest.fixture(autouse=True)
def draws(monkeypatch):
    """Sample a fifth of the rows for one output, and list the share that each tree was given."""
    monkeypatch.setattr(split_sampling, "MIN_NOISE_ROWS", N_ROWS // 4)
    monkeypatch.setattr(split_sampling, "NOISE_ROWS_PER_LEAF", 10)
    shares, finish = [], TreeMaker._finish_sampled

    def record(maker, grower, output):
        shares.append(grower.export()[3].sum() / maker._data.n_training_rows)
        return finish(maker, grower, output)

    monkeypatch.setattr(TreeMaker, "_finish_sampled", record)
    return shares


def with_every_kind_of_column():
    """Return a frame with missing values, categories and sparse columns, and targets for it."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(np.hstack([X, rng.random((N_ROWS, 64)) < 0.03])).rename(columns=str)
    frame.loc[rng.random(N_ROWS) < 0.2, "0"] = np.nan
    frame["17"] = 1 - frame["17"]
    frame["kind"] = pd.Categorical.from_codes(rng.integers(-1, 6, N_ROWS), list("abcdef"))
    return frame, Y + 6 * frame["16"] + 6 * frame["17"] + 2 * frame["kind"].isin(["b", "e"])


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("max_bins", [32, 300])
def test_leaves_have_the_means_counts_and_gains_of_all_rows(weights, max_bins, draws, monkeypatch):
    monkeypatch.setattr(split_sampling, "_PLAIN_FEATURES", 100)
    monkeypatch.setattr(split_sampling, "_MIN_SAMPLED_PER_SIDE", 0)
    frame, y = with_every_kind_of_column()
    y = y.to_numpy() + 500 * (np.arange(N_ROWS) % 2000 == 0)
    settings = {"max_bins": max_bins, "max_leaf_nodes": 64, "min_samples_leaf": 2}
    model = regressor(**SETTINGS | settings, n_estimators=1, learning_rate=1.0)
    model.fit(frame, y, sample_weight=weights)
    assert draws == [pytest.approx(0.2, abs=0.03)]

    weights = np.ones(N_ROWS) if weights is None else weights
    leaves = np.unique(model.apply(frame).ravel(), return_inverse=True)[1]
    totals = np.bincount(leaves, weights)
    means = np.bincount(leaves, weights * y) / totals
    assert_allclose(model.predict(frame), means[leaves], atol=1e-4)
    tree = model._ensemble.select(range(1))
    assert_array_equal(tree.leaf_counts, np.bincount(leaves))
    assert_allclose(tree.leaf_weights, totals)
    explained = totals @ (means - np.average(y, weights=weights)) ** 2
    assert tree.gains.sum() == pytest.approx(explained, rel=1e-4)
    for name in ("16", "17", "kind", "0"):
        assert model.feature_importances_[frame.columns.get_loc(name)] > 0


@pytest.mark.parametrize("y", [Y > 0, Y > 3, np.digitize(Y, [-1, 0, 1.5])])
def test_the_loss_is_that_of_the_model_and_near_the_exact_fits(y, draws):
    train, test, new_losses = slice(15_000), slice(15_000, None), {}
    for sampling in ("uniform", "auto"):
        model = classifier(**SETTINGS, n_estimators=30, learning_rate=0.3, sampling=sampling)
        model.fit(X[train], y[train])
        assert bool(draws) == (sampling == "auto")
        predictions = model.predict_proba(X)
        assert model.train_score_[-1] == pytest.approx(
            log_loss(y[train], predictions[train]), rel=1e-3
        )
        new_losses[sampling] = log_loss(y[test], predictions[test])
    # A sample of 4,000 rows is far noisier than the smallest that the rule allows.
    assert new_losses["auto"] < 1.1 * new_losses["uniform"]


def test_threads_and_sparse_storage_change_nothing(draws):
    values = np.hstack([X, RNG.random((N_ROWS, 2)) < 0.03])
    y = np.digitize(Y + 3 * values[:, -1], [-1, 0, 1.5])
    expected = classifier(**SETTINGS).fit(values, y, sample_weight=WEIGHTS)
    assert len(draws) == 16
    found = classifier(**SETTINGS | {"n_jobs": 3}).fit(values, y, sample_weight=WEIGHTS)
    assert_same_model(found, expected)
    found = classifier(**SETTINGS).fit(sparse.csr_array(values), y, sample_weight=WEIGHTS)
    assert_array_equal(found.predict_proba(values), expected.predict_proba(values))


def test_a_flag_that_just_fills_a_leaf_is_found(draws):
    flag = np.arange(N_ROWS) % 1000 == 7
    values = np.column_stack([X, flag])
    model = classifier(**SETTINGS, n_estimators=3, learning_rate=1.0, min_samples_leaf=20)
    model.fit(values, flag | (Y - SIGNAL > 0.3))
    assert len(draws) == 3
    # Without a leaf of their own, these rows would get the others' chance of 0.27.
    assert model.predict_proba(values[flag])[:, 1].min() > 0.6


def test_limits_and_constraints_hold(draws):
    model = classifier(**SETTINGS, min_samples_leaf=50, monotonic_cst=[0, 1] + [0] * 14)
    model.fit(X, Y > 0)
    assert draws
    for leaves in model.apply(X).reshape(N_ROWS, -1).T:
        assert np.unique(leaves, return_counts=True)[1].min() >= 50
    grid = np.repeat(X[:50], 40, axis=0)
    grid[:, 1] = np.tile(np.linspace(-3, 3, 40), 50)
    steps = np.diff(model.decision_function(grid).reshape(50, 40))
    assert steps.min() == 0 < steps.max()


@pytest.mark.parametrize(
    "given",
    [
        {"subsample": 0.5},
        {"min_hessian_leaf": 5},
        {"min_weight_fraction_leaf": 0.001},
        {"min_impurity_decrease": 1e-4},
        {"ccp_alpha": 1e-4},
        {"max_leaf_nodes": 257},
        {"max_leaf_nodes": None},
        {"max_bins": 16},
        {"min_samples_leaf": 500},
        {"sampling": "uniform"},
    ],
    ids=str,
)
def test_settings_that_rule_out_a_sample(given, draws):
    classifier(**SETTINGS | given, n_estimators=1).fit(X, Y > 0)
    assert not draws


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_leaves_that_are_no_newton_steps_rule_out_a_sample(loss, draws):
    regressor(**SETTINGS, n_estimators=1, loss=loss).fit(X, Y)
    assert not draws


def test_tables_that_rule_out_a_sample(draws):
    model, y = classifier(**SETTINGS, n_estimators=1), Y > 0
    model.fit(X[: N_ROWS // 8], y[: N_ROWS // 8])
    model.fit(X[:, :3], y)
    model.set_params(categorical_features=[16])
    model.fit(np.column_stack([X, np.arange(N_ROWS) % 1000]), y)
    assert not draws
    model.fit(np.column_stack([X, np.arange(N_ROWS) % 8]), y)
    assert draws


def test_the_sample_grows_to_all_rows_as_the_loss_nears_zero(draws):
    regressor(**SETTINGS, n_estimators=20, learning_rate=0.3).fit(X, SIGNAL)
    assert 2 < len(draws) < 15
    assert draws[0] == pytest.approx(0.2, abs=0.02)
    assert draws[-1] > 0.35


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_a_warm_start_draws_the_same_samples(loss, draws):
    y = np.exp(Y / 2)
    expected = regressor(**SETTINGS, loss=loss, n_estimators=8, learning_rate=0.3).fit(X, y)
    assert len(draws) == 8
    found = clone(expected).set_params(n_estimators=5, warm_start=True).fit(X, y)
    found.set_params(n_estimators=8).fit(X, y)
    assert_allclose(found.predict(X), expected.predict(X), rtol=1e-6)


@pytest.mark.parametrize("n_categories", [5, 100])
def test_rows_are_routed_by_sets_of_categories(n_categories, draws, monkeypatch):
    """Few categories are tested as ranges of codes, and many are looked up."""
    monkeypatch.setattr(split_sampling, "_MIN_SAMPLED_PER_SIDE", 0)
    codes = np.random.default_rng(2).integers(0, n_categories, N_ROWS)
    values, y = np.column_stack([X, codes]), Y + 2 * (codes % 2)
    model = regressor(**SETTINGS, categorical_features=[16], min_samples_leaf=1, n_estimators=3)
    model.fit(values, y)
    assert len(draws) == 3
    assert model.feature_importances_[16] > 0.2
    assert model.train_score_[-1] == pytest.approx(np.mean((model.predict(values) - y) ** 2))
