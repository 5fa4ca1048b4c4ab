"""Screening the features of wide tables, with the rule scaled down to few rows."""

import numpy as np
import pytest
from helpers.shared_fits import assert_same_model, classifier, regressor
from numpy.testing import assert_allclose
from sklearn.base import clone

from boostcore.training.boosting import automatic
from boostcore.training.boosting.tree_maker import TreeMaker

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4000, 80))
Y = 2 * X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * (X[:, 3] > 0) + RNG.normal(size=len(X))
SETTINGS = {"n_estimators": 40, "max_leaf_nodes": 8, "learning_rate": 0.1, "n_jobs": 1}


@pytest.fixture(autouse=True)
def searched(monkeypatch):
    """List the features that each tree was given."""
    monkeypatch.setattr(automatic, "MIN_ROWS_TO_SCREEN", 1000)
    masks, make = [], TreeMaker.make

    def record(maker, *arguments):
        masks.append(maker._data.usable)
        return make(maker, *arguments)

    monkeypatch.setattr(TreeMaker, "make", record)
    return masks


def test_most_rounds_search_few_features_at_about_the_same_loss(searched):
    errors = {}
    for sampling in ("uniform", "auto"):
        searched.clear()
        model = regressor(**SETTINGS, sampling=sampling).fit(X[:2000], Y[:2000])
        errors[sampling] = np.mean((model.predict(X[2000:]) - Y[2000:]) ** 2)
        assert (np.mean(searched) == 1) == (sampling == "uniform")
    assert np.mean(searched) < 0.4
    assert errors["auto"] < 1.03 * errors["uniform"]
    full_rounds = np.flatnonzero(np.all(searched, axis=1))
    assert full_rounds[0] == 0
    assert np.diff([*full_rounds, len(searched)]).max() <= 12


def test_a_weak_feature_is_found_once_the_strong_one_is_fitted():
    y = 100 * (X[:, 0] > 0) + (X[:, 50] > 0)
    model = regressor(**SETTINGS | {"max_leaf_nodes": 2, "learning_rate": 0.5}, max_bins=4001)
    assert_allclose(model.fit(X, y).predict(X), y, atol=0.05)


def test_flags_are_searched_in_every_round(searched):
    flags = np.random.default_rng(1).random((len(X), 3)) < 0.01
    regressor(**SETTINGS).fit(np.hstack([X, flags]), Y)
    assert np.all(searched, axis=0)[-3:].all()
    assert not np.all(searched)


@pytest.mark.parametrize(
    "given", [{"max_features": 0.5}, {"max_features": 1}, {"max_features_per_tree": 0.9}], ids=str
)
def test_the_users_draws_are_from_all_features(given, searched):
    regressor(**SETTINGS | given).fit(X, Y)
    assert np.all(searched)


def test_threads_and_warm_starts_change_nothing(searched):
    y = np.digitize(Y, [-1, 1])
    expected = classifier(**SETTINGS).fit(X, y)
    assert not np.all(searched)
    assert_same_model(classifier(**SETTINGS | {"n_jobs": 3}).fit(X, y), expected)
    found = clone(expected).set_params(n_estimators=17, warm_start=True).fit(X, y)
    found.set_params(n_estimators=40).fit(X, y)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), rtol=1e-6)
