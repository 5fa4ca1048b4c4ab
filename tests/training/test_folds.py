"""Rows that would mislead a random hold-out: in time order, sorted, repeated or counted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, mean_squared_error

from boostcore import GradientBoostingClassifier, GradientBoostingRegressor
from boostcore._common.sampling import hash_rows
from boostcore.communicator import ALONE
from boostcore.training.boosting.folds import Folds, Strata

SIZES = pytest.mark.parametrize(("n_rows", "seed"), [(600, 0), (1500, 1), (4000, 2)])


def regressor(**parameters):
    return GradientBoostingRegressor(**{"random_state": 0} | parameters)


def classifier(**parameters):
    return GradientBoostingClassifier(**{"random_state": 0} | parameters)


def drifting(n_rows, seed):
    """One column has a true effect. The others, and the noise, wander slowly."""
    rng = np.random.default_rng(seed)
    walks = pd.DataFrame(rng.normal(size=(n_rows, 5))).ewm(halflife=15).mean().to_numpy()
    walks = walks / walks.std(axis=0)
    x = rng.normal(size=n_rows)
    return np.column_stack([x, walks[:, 1:]]), x + walks[:, 0]


def test_hold_outs_are_disjoint_and_keep_the_classes_in_proportion():
    classes = np.arange(1000) % 10 // 8
    folds = Folds("random", hash_rows(7, 1000), Strata(classes, 1000, ALONE))
    masks = np.array([folds.held_out(0.15, index) for index in range(5)])
    assert masks.sum(axis=0).max() == 1
    assert_array_equal([np.bincount(classes[mask]) for mask in masks], [[120, 30]] * 5)
    assert_array_equal(folds.held_out(0.2, 3), folds.numbers == 3)


@SIZES
def test_rows_in_time_order_get_rounds_that_suit_later_rows(n_rows, seed):
    X, y = drifting(n_rows + 3000, seed)
    model = regressor(random_state=seed).fit(X[:n_rows], y[:n_rows])
    assert model.folds_ == "blocks"
    best = mean_squared_error(y[n_rows:], X[n_rows:, 0] + y[:n_rows].mean())
    assert mean_squared_error(y[n_rows:], model.predict(X[n_rows:])) < 1.4 * best


def test_rows_without_a_date_do_not_pass_for_the_latest():
    rng = np.random.default_rng(0)
    days = pd.Series(pd.date_range("2020-01-01", periods=2000)).where(np.arange(2000) % 4 > 0)
    X, held_out = pd.DataFrame({"day": days, "price": rng.random(2000)}), []

    def scorer(model, X, y):
        held_out.append(X.day)
        return 0.0

    regressor(scoring=scorer, learning_rate=0.5).fit(X, X.price + rng.normal(size=2000))
    assert held_out[0].max() == days.max()
    assert held_out[0].isna().mean() == pytest.approx(0.25, abs=0.07)


def test_a_panel_is_divided_by_its_dates_and_a_named_column_in_any_order():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "product": np.repeat(list("abcdef"), 100),
            "day": np.tile(pd.date_range("2020-01-01", periods=100), 6),
            "price": rng.random(600),
        }
    )
    y, held_out = X.price + rng.normal(size=600), []

    def scorer(model, X, y):
        held_out.append(X.day.value_counts())
        return -abs(model.predict(X) - y).mean()

    assert regressor(scoring=scorer).fit(X, y).folds_ == "time"
    assert set(held_out[0]) == {6}
    assert X.day.max() in held_out[0].index

    order = rng.permutation(600)
    assert regressor().fit(X.iloc[order], y[order]).folds_ == "random"
    assert (
        regressor(scoring=scorer, time_column="day").fit(X.iloc[order], y[order]).folds_ == "time"
    )
    assert held_out[-1].sort_index().equals(held_out[0].sort_index())


@pytest.mark.parametrize(("n_entities", "seed"), [(25, 0), (40, 1), (60, 2)])
def test_blocks_end_where_entities_do(n_entities, seed):
    rng = np.random.default_rng(seed)
    entity = np.repeat(np.arange(n_entities), rng.integers(30, 70, n_entities))
    X = np.column_stack([rng.normal(size=(n_entities, 2))[entity], rng.normal(size=len(entity))])
    held_out = []

    def scorer(model, X_held_out, y):
        held_out.append(np.isin(X[:, 2], X_held_out[:, 2]))
        return 0

    regressor(folds="blocks", scoring=scorer).fit(X, X[:, 0])
    assert not set(entity[held_out[0]]) & set(entity[~held_out[0]])


def test_the_user_can_say_how_rows_are_ordered():
    X, y = drifting(600, 0)
    assert regressor(folds="random").fit(X, y).folds_ == "random"
    assert regressor(folds="blocks").fit(X, X[:, 0]).folds_ == "blocks"
    assert regressor().fit(X, y, groups=np.arange(600) // 7).folds_ == "groups"
    assert regressor(n_estimators=3).fit(X, y).folds_ is None
    with pytest.raises(ValueError, match="rules out"):
        regressor(folds="random", time_column=0).fit(X, y)
    with pytest.raises(ValueError, match="'x0', which must hold dates or numbers"):
        regressor(time_column=0, categorical_features=[0]).fit(X.round(), y)


@SIZES
@pytest.mark.parametrize("key", ["target", "class", "category", "column"])
def test_independent_rows_that_are_sorted_are_not_taken_for_a_series(n_rows, seed, key):
    rng = np.random.default_rng(seed)
    X, shop = rng.normal(size=(n_rows, 3)), rng.integers(30, size=n_rows)
    y = 2 * np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(size=30)[shop] + rng.normal(size=n_rows) / 2
    order = np.argsort(
        {"category": shop, "column": X[:, 0], "class": y > 0}.get(key, y), kind="stable"
    )
    X = np.column_stack([X, shop])[order]
    model = classifier if key == "class" else regressor
    y = y[order] > 0 if key == "class" else y[order]
    assert model(categorical_features=[3], learning_rate=0.5).fit(X, y).folds_ == "random"


@pytest.mark.parametrize("n_rows", [200, 3000])
def test_a_curve_without_noise_is_learned_from_sorted_rows(n_rows):
    x = np.linspace(0, 20, n_rows)[:, None]
    assert regressor().fit(x, np.sin(x[:, 0])).score(x, np.sin(x[:, 0])) > 0.99


@SIZES
@pytest.mark.parametrize("form", ["joined", "jittered", "tiled", "uneven", "noisy targets"])
def test_repeated_entities_do_not_fool_the_fit(n_rows, seed, form):
    rng, n_entities = np.random.default_rng(seed), n_rows // 5
    X = rng.normal(size=(n_entities + 5000, 5))
    odds = X[:, 0] + rng.logistic(size=len(X))
    rows = {
        "tiled": np.tile(np.arange(n_entities), 5),
        "uneven": rng.integers(n_entities, size=15 * n_entities),
    }.get(form, np.arange(n_entities).repeat(5))
    jitter = rng.normal(size=(len(rows), 5)) * (0.02 if form == "jittered" else 0)
    y = odds[rows] + rng.normal(size=len(rows)) * (form == "noisy targets") > 0
    model = classifier(random_state=seed).fit(X[rows] + jitter, y)
    assert log_loss(odds[n_entities:] > 0, model.predict_proba(X[n_entities:])) < np.log(2)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_well_filled_categories_are_learned_beside_their_attributes(seed, order):
    rng = np.random.default_rng(seed)
    shop, sales = np.arange(100).repeat(20), rng.normal(size=100)
    shop = shop if order == "sorted" else rng.permutation(shop)
    X = pd.DataFrame({"shop": [f"shop{i}" for i in shop], "area": rng.random(100)[shop]})
    y = sales[shop] + rng.normal(size=len(shop)) / 2
    assert regressor().fit(X, y).score(X, sales[shop]) > 0.95


@pytest.mark.parametrize(("seed", "size"), [(0, 100), (1, 1000), (2, 100_000)])
@pytest.mark.parametrize("form", ["category", "number", "grid"])
def test_a_frequency_table_gives_each_cell_its_rate(seed, size, form):
    rng = np.random.default_rng(seed)
    yes = np.rint(rng.permutation(np.linspace(0.05, 0.95, 30)) * size)
    cells = {
        "category": pd.DataFrame({"cell": [f"cell{i}" for i in range(30)]}),
        "number": pd.DataFrame({"cell": np.arange(30.0)}),
        "grid": pd.DataFrame({"age": np.arange(30) // 5, "town": list("abcde") * 6}),
    }[form]
    X, y = pd.concat([cells, cells]), np.repeat(["yes", "no"], 30)
    model = classifier(random_state=seed).fit(X, y, sample_weight=np.append(yes, size - yes))
    assert model.folds_ == "counts"
    assert_allclose(model.predict_proba(cells)[:, 1], yes / size, atol=0.03)


def test_a_frequency_table_of_noise_is_not_learned_by_heart():
    yes = np.random.default_rng(0).binomial(10, 0.4, 300)
    cells = np.random.default_rng(1).normal(size=(300, 2))
    X, y = np.tile(cells, (2, 1)), np.repeat([1, 0], 300)
    model = classifier().fit(X, y, sample_weight=np.append(yes, 10 - yes))
    assert model.predict_proba(cells)[:, 1].std() < (yes / 10).std() / 3
