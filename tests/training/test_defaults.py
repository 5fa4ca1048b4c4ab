"""What the boosters choose when they are told nothing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import log_loss, roc_auc_score

from boostcore import GradientBoostingClassifier, GradientBoostingRegressor


def regressor(**parameters):
    return GradientBoostingRegressor(random_state=0, **parameters)


def classifier(**parameters):
    return GradientBoostingClassifier(random_state=0, **parameters)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def pairs_table(n_rows=3000, seed=0):
    """Two id columns, whose effect on the target lies in their combination alone."""
    rng = np.random.default_rng(seed)
    shop = rng.integers(40, size=n_rows)
    item = (shop + rng.integers(8, size=n_rows)) % 40
    y = np.random.default_rng(1).normal(size=(40, 40))[shop, item] + rng.normal(size=n_rows) / 2
    X = pd.DataFrame({"shop": shop.astype(str), "item": item.astype(str), "x": rng.random(n_rows)})
    return X, y


@pytest.mark.parametrize("n_rows", [300, 3000])
def test_noise_is_left_alone(n_rows):
    rng = np.random.default_rng(n_rows)
    X, y = rng.normal(size=(n_rows + 5000, 10)), rng.normal(size=n_rows + 5000)
    model = regressor().fit(X[:n_rows], y[:n_rows])
    constant = np.sqrt(np.mean((y[n_rows:] - y[:n_rows].mean()) ** 2))
    assert rmse(model, X[n_rows:], y[n_rows:]) < 1.01 * constant
    model = classifier().fit(X[:n_rows], y[:n_rows] > 0)
    assert log_loss(y[n_rows:] > 0, model.predict_proba(X[n_rows:])) < 1.01 * np.log(2)


def test_twenty_rows_are_learned():
    x = np.arange(20.0)[:, None]
    assert regressor().fit(x, 3 * x[:, 0]).score(x, 3 * x[:, 0]) > 0.99
    assert classifier().fit(x, x[:, 0] > 9).score(x, x[:, 0] > 9) == 1


def test_one_percent_of_positives_are_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(16_000, 5))
    y = X[:, 0] + rng.normal(size=len(X)) > 3.3
    best = roc_auc_score(y[8000:], X[8000:, 0])
    for weights in (None, "balanced"):
        model = classifier(class_weight=weights).fit(X[:8000], y[:8000])
        assert roc_auc_score(y[8000:], model.predict_proba(X[8000:])[:, 1]) > best - 0.04


def test_a_step_function_is_learned_to_a_hundredth():
    X = np.random.default_rng(0).integers(100, size=(2000, 4))
    y = 5.0 * (X[:, 0] > 30) - 3 * (X[:, 0] > 80) + 2 * (X[:, 1] > 50)
    assert abs(regressor().fit(X, y).predict(X) - y).max() < 0.01 * np.ptp(y)


def test_only_being_missing_is_learned_to_a_thousandth():
    X = np.random.default_rng(0).normal(size=(3000, 5))
    X[::5, 0] = np.nan
    y = np.isnan(X[:, 0]) * 1.0
    assert abs(regressor().fit(X[:2000], y[:2000]).predict(X) - y).max() < 0.001


@pytest.mark.parametrize("n_copies", [25, 250])
@pytest.mark.parametrize("seed", range(3))
def test_a_gain_of_exactly_zero_does_not_end_the_fit(n_copies, seed):
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    X = corners.repeat(n_copies, axis=0)
    model = GradientBoostingClassifier(random_state=seed).fit(X, X[:, 0] ^ X[:, 1])
    assert model.predict_proba(corners)[:, 1] == pytest.approx([0, 1, 1, 0], abs=0.1)
    steps = np.arange(-5, 6) if n_copies == 25 else np.arange(-15, 16)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    model = GradientBoostingRegressor(random_state=seed).fit(grid, grid.prod(axis=1))
    assert model.score(grid, grid.prod(axis=1)) > 0.95


@pytest.mark.parametrize("n_rows", [20, 30, 49])
def test_a_few_dozen_rows_of_noise_stay_near_their_mean(n_rows):
    ratios = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(2000, 5)), rng.normal(size=2000)
        model = GradientBoostingRegressor(random_state=seed).fit(X[:n_rows], y[:n_rows])
        constant = np.mean((y[n_rows:] - y[:n_rows].mean()) ** 2)
        ratios.append(rmse(model, X[n_rows:], y[n_rows:]) ** 2 / constant)
    assert max(ratios) < 1.15


@pytest.mark.parametrize(("n_rows", "n_classes", "seed"), [(900, 30, 0), (300, 10, 1)])
def test_clear_classes_stop_once_the_loss_is_near_zero(n_rows, n_classes, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(2 * n_rows) % n_classes
    X = 10 * rng.normal(size=(n_classes, 5))[y] + rng.normal(size=(len(y), 5)) / 10
    model = classifier().fit(X[:n_rows], y[:n_rows])
    assert model.n_estimators_ < 600
    assert log_loss(y[n_rows:], model.predict_proba(X[n_rows:])) < 0.05


@pytest.mark.parametrize("seed", range(24))
def test_the_default_is_never_much_worse_than_the_constant(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = int(10 ** rng.uniform(1.7, 3.5)), rng.integers(2, 12)
    size = n_rows + 4000
    # Rows come in runs that share most of their features and of their noise.
    entity = np.arange(size) // rng.choice([1, 1, 5])
    X = rng.standard_t(rng.choice([2, 30]), (size, n_columns))[entity]
    X += rng.choice([0, 0.01]) * rng.normal(size=X.shape)
    if rng.random() < 0.3:
        X[:, -1] = np.arange(size)
    signal = rng.choice([0, 0.3, 2]) * np.tanh(X[:, 0]) * rng.choice([1, -1])
    y = signal + rng.standard_t(rng.choice([2.5, 5, 30]), size)[entity]
    past, future = slice(n_rows), slice(n_rows + 5, None)
    model = GradientBoostingRegressor(random_state=seed).fit(X[past], y[past])
    assert rmse(model, X[future], y[future]) < 1.15 * np.sqrt(
        np.mean((y[future] - y[past].mean()) ** 2)
    )
    y = y > np.quantile(y, rng.choice([0.5, 0.9]))
    if len(set(entity[past][y[past]])) >= 5 and not y[past].all():
        model = GradientBoostingClassifier(random_state=seed).fit(X[past], y[past])
        constant = log_loss(y[future], np.full(len(y[future]), y[past].mean()))
        assert log_loss(y[future], model.predict_proba(X[future])) < 1.1 * constant


def test_a_depth_alone_is_reached():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 5))
    model = regressor(max_depth=10, n_estimators=1).fit(X, np.sin(3 * X).sum(axis=1))
    assert np.diff(model._ensemble.tree_starts)[0] > 100


@pytest.mark.parametrize("n_rounds", [5, 50, "auto"])
def test_warm_start_does_not_change_a_first_fit(n_rounds):
    X, y = pairs_table(600)
    cold, warm = (regressor(n_estimators=n_rounds, warm_start=on).fit(X, y) for on in (False, True))
    assert (cold.predict(X) == warm.predict(X)).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_slope_over_many_columns_is_learned_from_few_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 12))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    assert rmse(regressor().fit(X[:300], y[:300]), X[300:], y[300:]) < 1.3


def test_a_few_dozen_noisy_labels_give_no_false_certainty():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5))
    y = X[:, 0] + rng.logistic(size=2000) > 0
    assert log_loss(y[40:], classifier().fit(X[:40], y[:40]).predict_proba(X[40:])) < 0.8


def test_a_long_tail_is_not_learned_by_heart():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 5)), rng.lognormal(size=4000)
    y[0] = 4000
    with pytest.warns(UserWarning, match="row 0"):
        assert regressor().fit(X, y).predict(X).max() < 100


def test_split_noise_moves_cuts_but_gains_stay_true():
    x = np.arange(200.0).repeat(5)[:, None]
    cuts = set()
    for seed in range(4):
        model = GradientBoostingRegressor(max_leaf_nodes=2, l2_regularization=0, random_state=seed)
        trees = model.fit(x, x[:, 0], X_val=x, y_val=np.full(1000, 99.5))._ensemble
        n_left = np.count_nonzero(x <= trees.splits["threshold"][0])
        # Wherever a ramp is cut, the means of its parts lie half its length apart.
        assert trees.gains[0] == pytest.approx(n_left * (1000 - n_left) / 1000 * 100**2, rel=1e-3)
        cuts.add(n_left)
    assert len(cuts) > 1


def test_unique_ids_leak_nothing():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=4000), "id": [f"id{i}" for i in range(4000)]})
    y = X["x"] + rng.normal(size=4000)
    model = regressor().fit(X[:2000], y[:2000])
    assert model.feature_importances_[1] == 0
    assert rmse(model, X[2000:], y[2000:]) < 1.05


@pytest.mark.parametrize(("n_rows", "share", "seed"), [(1000, 0.01, 4), (300, 0.3, 5)])
def test_a_chance_gain_on_noise_is_not_believed(n_rows, share, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows + 20_000, 8)), rng.random(n_rows + 20_000) < share
    model = GradientBoostingClassifier(random_state=seed).fit(X[:n_rows], y[:n_rows])
    constant = log_loss(y[n_rows:], np.full(20_000, y[:n_rows].mean()))
    assert log_loss(y[n_rows:], model.predict_proba(X[n_rows:])) < 1.02 * constant


def test_copied_rows_do_not_fool_the_hold_out():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 5))
    y = X[:, 0] + rng.normal(size=4000)
    once = regressor().fit(X[:800], y[:800])
    copied = regressor().fit(np.tile(X[:800], (4, 1)), np.tile(y[:800], 4))
    assert rmse(copied, X[800:], y[800:]) < 1.03 * rmse(once, X[800:], y[800:])


def test_trees_grow_only_where_interactions_pay():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(5000, 3))
    model = regressor().fit(X, np.sin(12 * X.prod(axis=1)) + rng.normal(size=len(X)) / 10)
    assert_array_equal(np.unique(model.max_leaf_nodes_), [12, 32, 64])
    leaves = np.diff(model._ensemble.tree_starts) + 1
    assert (leaves <= model.max_leaf_nodes_).all()
    model = regressor().fit(X, X[:, 0] + rng.normal(size=len(X)))
    assert np.median(model.max_leaf_nodes_) == 12


def test_given_values_are_obeyed():
    X, y = pairs_table(600)
    given = {"learning_rate": 0.2, "min_samples_leaf": 30, "l2_regularization": 7}
    model = regressor(max_leaf_nodes=3, max_features=2, level_statistics=False, **given).fit(X, y)
    assert {name: getattr(model, f"{name}_") for name in given} == given
    assert (model.max_features_, model.level_statistics_) == (2, [])
    assert np.diff(model._ensemble.tree_starts).max() == 2
    assert model._ensemble.leaf_counts.min() >= 30
    model = regressor(n_estimators=7).fit(X, y)
    assert (model.n_estimators_, model.level_statistics_) == (7, [])
    assert model._ensemble.leaf_counts.sum() == 7 * len(X)


def test_a_wide_table_is_screened_at_no_cost_in_accuracy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1100, 500))
    y = 3 * X[:, 0] + 2 * X[:, 1] + X[:, 2] + rng.normal(size=1100)
    screened, searched = (
        GradientBoostingRegressor(max_features=share, random_state=0).fit(X[:100], y[:100])
        for share in ("auto", 0.6)
    )
    assert screened.score(X[100:], y[100:]) > searched.score(X[100:], y[100:]) > 0.5
