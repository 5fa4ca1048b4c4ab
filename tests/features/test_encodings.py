"""Target and count encodings, feature crosses, and categories that were never seen."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers.engine_tables import binned, shops_by_year
from helpers.texts import remarks
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from scipy.sparse import csr_array
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

import boostcore
from boostcore import export_text, load
from boostcore._common.thread_pool import ThreadPool
from boostcore._losses.gradients import HELD_OUT
from boostcore.communicator import ALONE
from boostcore.data.table import Table
from boostcore.model import predictor
from boostcore.plots import plot_tree
from boostcore.training.boosting.fold_targets import TargetSource
from boostcore.training.boosting.target_encoding import PRIOR_ROWS, Categories, fit_encodings


def regressor(**parameters):
    return boostcore.GradientBoostingRegressor(random_state=0, **parameters)


def classifier(**parameters):
    return boostcore.GradientBoostingClassifier(random_state=0, **parameters)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def names(prefix, numbers):
    return [f"{prefix}{number}" for number in numbers]


def pairs_table(n_rows=3000, seed=0):
    """Two id columns, whose effect on the target lies in their combination alone."""
    rng = np.random.default_rng(seed)
    shop = rng.integers(40, size=n_rows)
    item = (shop + rng.integers(8, size=n_rows)) % 40
    y = np.random.default_rng(1).normal(size=(40, 40))[shop, item] + rng.normal(size=n_rows) / 2
    return pd.DataFrame(
        {"shop": names("s", shop), "item": names("i", item), "x": rng.random(n_rows)}
    ), y


def shops_table(n_rows=2000, n_shops=300, seed=0):
    """A shop with an effect of its own, and a number."""
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(n_shops, size=n_rows), rng.normal(size=n_rows)
    y = np.random.default_rng(1).normal(size=n_shops)[shop] + x + rng.normal(size=n_rows) / 2
    return pd.DataFrame({"shop": names("s", shop), "x": x}), y


def encoded(X, n_categories, pairs, y, weights=None, roles=None):
    """Return the encodings and the rows' features. Row i is in fold i % 5."""
    table, folds = binned(X, np.array(n_categories), ThreadPool()), np.arange(len(y)) % 5
    loss = SimpleNamespace(classes_of=lambda targets: None)
    source = TargetSource(y[None], weights, loss, np.int32([0]), folds, False, ALONE)
    groups = [Categories.of(table, pair) for pair in pairs]
    features = np.empty((2 * len(pairs), len(y)), np.float32)
    targets = source.prepare(roles, None)
    return fit_encodings(table, groups, targets, False, features, ThreadPool()), features


def test_encodings_match_a_group_by_of_the_training_rows_in_other_folds():
    rng = np.random.default_rng(0)
    X, y = rng.integers(-1, 35, size=(3000, 2)), 50 + 9 * rng.normal(size=3000)
    weights, trains, pairs = rng.uniform(1, 2, 3000), rng.random(3000) < 0.8, [(0, 0), (0, 1)]
    encodings, features = encoded(X, [35, 35], pairs, y, weights, ~trains * np.uint8(HELD_OUT))

    def group_by(pair, counts):
        excess = y - np.average(y[counts], weights=weights[counts])
        rows = pd.DataFrame({"sum": excess * weights, "weight": weights, "rows": 1})
        sums = rows.mul(counts, axis=0).groupby([X[:, j] for j in pair]).transform("sum")
        return sums["sum"] / (sums["weight"] + PRIOR_ROWS), sums["rows"]

    stored, in_first_fold = encodings.apply(Table(*X.shape, X)), np.arange(3000) % 5 == 0
    for group, pair in enumerate(pairs):
        means, counts = group_by(pair, trains)
        center = np.average(y[trains], weights=weights[trains])
        assert_allclose(stored[2 * group : 2 * group + 2], [center + means, counts], atol=1e-5)
        found = features[2 * group] * encodings.scales[0]
        assert_allclose(found[~trains], means[~trains], atol=1e-5)
        assert_array_equal(features[2 * group + 1], counts - trains)
        means, _ = group_by(pair, trains & ~in_first_fold)
        assert_allclose(found[trains & in_first_fold], means[trains & in_first_fold], atol=1e-5)


def test_numbers_have_the_same_categories_in_training_and_afterwards():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=3000), rng.integers(5, size=3000)])
    X[:300, 0] = rng.choice([np.nan, np.inf, -np.inf], 300)
    encodings, features = encoded(X, [-1, -1], [(0, 1)], X[:, 1])
    assert 150 < len(encodings.keys) <= 33 * 5
    assert_array_equal(encodings.apply(Table(*X.shape, X))[-1], features[-1] + 1)


def test_the_count_of_a_category_does_not_give_an_oversampled_class_away():
    rng = np.random.default_rng(0)
    x, ids = rng.normal(size=6000), rng.integers(400, size=(2, 6000))
    X = pd.DataFrame({"a": names("a", ids[0]), "b": names("b", ids[1]), "x": x})
    y = x + rng.logistic(size=6000) > 2.5
    rows = np.r_[:3000, np.flatnonzero(y[:3000]).repeat(2)]
    chances = classifier().fit(X.iloc[rows], y[rows]).predict_proba(X[3000:])[:, 1]
    assert roc_auc_score(y[3000:], chances) > roc_auc_score(y[3000:], x[3000:]) - 0.05


def test_crosses_help_and_stay_behind_the_users_columns(monkeypatch):
    (X, y), (new_X, new_y) = pairs_table(), pairs_table(seed=5)
    model = regressor().fit(X, y)
    assert "mean(shop × item)" in model.level_statistics_
    assert rmse(model, new_X, new_y) < 0.6
    assert_allclose(model.feature_importances_, [0.5, 0.5, 0], atol=0.1)

    expected, few = model.predict(new_X), new_X[:20]
    assert model.predict_one(new_X.iloc[3].to_dict()) == expected[3]
    assert_array_equal(list(model.staged_predict(few))[-1], expected[:20])
    single, paired = model.explain(few), model.explain(few, interactions=True)
    assert_allclose(single.values.sum(axis=1) + single.base_values, expected[:20], atol=1e-9)
    assert_allclose(paired.values.sum(axis=2), single.values, atol=1e-9)
    monkeypatch.setattr(predictor, "_CELLS_AT_ONCE", 1000)
    assert_array_equal(model.predict(new_X), expected)
    assert_array_equal(model.explain(few, interactions=True).values, paired.values)


@pytest.mark.parametrize("seed", range(2))
def test_a_random_column_beside_a_strong_category_earns_no_credit(seed):
    (X, y), rng = shops_table(4000, 100, seed), np.random.default_rng(seed + 9)
    X["country"] = names("c", rng.integers(1, 40, len(X)) * (rng.random(len(X)) < 0.05))
    model = regressor().fit(X, y)
    assert model.feature_importances_[-1] < 0.01
    sizes = abs(model.explain(X[:300]).values).mean(axis=0)
    assert sizes[-1] < 0.01 * sizes.sum()


def test_encodings_do_not_depend_on_container_threads_or_labels():
    frame, y = pairs_table(800)
    X = np.column_stack([frame.shop.str[1:], frame.item.str[1:], frame.x]).astype(float)

    def chances(X, labels, **parameters):
        return classifier(categorical_features=[0, 1], **parameters).fit(X, labels).predict_proba(X)

    expected = chances(X, y > 0, n_jobs=1)
    assert_array_equal(chances(csr_array(X), y > 0, n_jobs=3), expected)
    assert_allclose(chances(X, np.where(y > 0, "a", "b"))[:, ::-1], expected, atol=1e-9)


def test_trees_show_encodings_in_the_units_of_the_target():
    X, y = pairs_table(1000)
    model = regressor().fit(X, 5000 + 100 * y)
    text = "".join(map(export_text, model.estimators_[:9, 0]))
    thresholds = [float(one) for one in re.findall(r"mean\(shop × item\) <= (\S+)", text)]
    assert 4700 < min(thresholds) <= max(thresholds) < 5300
    axes = [plot_tree(tree, ax=Figure().gca()) for tree in model.estimators_[:3, 0]]
    assert any("mean(shop" in text.get_text() for one in axes for text in one.texts)


@pytest.mark.parametrize(("sign", "label"), [(1, "mean(shop)"), (-1, "1 - mean(shop)")])
def test_a_label_says_which_of_two_classes_is_encoded(sign, label):
    X, y = shops_table(500, 20)
    labels = sign * y > sign * 1
    model = classifier(n_estimators=1, level_statistics=True).fit(X, labels)
    (encodings,) = model._ensemble.derived
    assert encodings.labels(list(X))[0] == label
    assert_allclose(encodings.centers, np.mean(labels if sign == 1 else ~labels))
    assert model.level_statistics_ == ["mean(shop)", "rows(shop)"]


def test_a_cross_with_a_numeric_column_is_found_and_saved(tmp_path):
    model = regressor(categorical_features=[0]).fit(*shops_by_year(8000))
    X, y = shops_by_year(2000, seed=5)
    assert model.level_statistics_[2:] == ["mean(x0 × x1)", "rows(x0 × x1)"]
    assert rmse(model, X, y) < 0.6
    expected = model.predict(X)
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(X), expected)
    assert_array_equal(model.predict(csr_array(X)), expected)
    assert model.predict_one(X[3]) == expected[3]


def test_a_cross_that_would_break_a_monotone_constraint_is_left_out():
    model = regressor(categorical_features=[0], monotonic_cst=[0, 1, 0]).fit(*shops_by_year(4000))
    assert not any("x1" in name for name in model.level_statistics_)


def test_encodings_obey_the_interaction_constraints_of_their_column():
    X, y = shops_table()
    model = regressor(interaction_cst=[["shop"], ["x"]]).fit(X, y * X.x)
    assert "mean(shop)" in model.level_statistics_
    assert_allclose(model.explain(X[:50], interactions=True).values[:, 0, 1], 0, atol=1e-12)


@pytest.mark.parametrize("rows_per_rare_category", [1, 3])
@pytest.mark.parametrize(
    "model",
    [
        regressor(),
        regressor(n_estimators=50),
        boostcore.DecisionTreeRegressor(),
        boostcore.RandomForestRegressor(n_estimators=20, random_state=0),
    ],
    ids=["default", "fixed rounds", "tree", "forest"],
)
def test_an_unknown_category_is_not_taken_for_a_rare_one(model, rows_per_rare_category):
    rng = np.random.default_rng(0)
    rare = 20 + np.arange(90) // rows_per_rare_category
    jobs, x = rng.permutation(np.r_[rng.integers(20, size=1910), rare]), rng.normal(size=2000)
    y = np.where(jobs < 20, jobs / 4, 100) + 5 * x + rng.normal(size=2000)
    model.fit(pd.DataFrame({"job": names("j", jobs), "x": x}), y)
    found = model.predict(pd.DataFrame({"job": "new", "x": x[:200]}))
    # Without the column, a model would give 5 * x + 7.
    assert abs(np.mean(found - 5 * x[:200]) - 7) < 10


@pytest.mark.parametrize("kind", [boostcore.RandomForestRegressor, boostcore.ExtraTreesRegressor])
def test_a_forest_blends_the_known_categories_for_an_unknown_one(kind):
    jobs = np.repeat(np.arange(5), [400, 150, 150, 150, 150])
    y = np.array([0, 10, 20, 30, 40])[jobs]
    model = kind(n_estimators=400, random_state=0).fit(pd.DataFrame({"job": names("j", jobs)}), y)
    assert model.predict_one({"job": "new"}) == pytest.approx(y.mean(), abs=2.5)
    assert model.predict_one({"job": "j3"}) == pytest.approx(30)


def test_stored_encodings_still_tell_unknown_strings_from_missing_ones():
    X, y = pairs_table()
    model = regressor(n_estimators=1, level_statistics=True).fit(X, y)
    encodings = model._ensemble.derived[0]
    # Those models gave a missing value the code -1. Lowering the codes gives it that of "s0".
    keys = encodings.keys.copy()
    keys[encodings.starts[-2] :] -= 1 << 32
    assert encodings.groups[-1].tolist() == [0, 1]
    stored = replace(encodings, keys=keys, told_apart=np.int32([0]))
    new = pd.DataFrame({"shop": [None, "new"], "item": "i3", "x": 0.5})
    counts = stored.apply(model._schema.read(new))[-1]
    assert counts.tolist() == [((X.shop == "s0") & (X.item == "i3")).sum(), 0]


def test_a_cross_does_not_take_an_unknown_category_for_a_missing_one(tmp_path):
    X, y = pairs_table()
    X.loc[X.item == "i7", "item"] = None
    model = regressor(n_estimators=20, level_statistics=True).fit(X, y)
    new = pd.DataFrame({"shop": "s5", "item": [None, "new", "i8"], "x": 0.5})
    counts = model._ensemble.derived[0].apply(model._schema.read(new))[-1]
    items = X.item[X.shop == "s5"]
    assert counts.tolist() == [items.isna().sum(), 0, (items == "i8").sum()]

    expected = model.predict(new)
    assert [model.predict_one(row) for row in new.to_dict("records")] == list(expected)
    model.save(tmp_path / "model")
    load(tmp_path / "model").to_onnx(tmp_path / "model.onnx")
    feed = {name: new[name].fillna("").to_numpy(object) for name in ("shop", "item")}
    (found,) = InferenceSession(tmp_path / "model.onnx").run(None, feed | {"x": new.x.to_numpy()})
    assert_allclose(found, expected)


def test_whole_numbers_that_name_things_are_encoded(tmp_path):
    def table(seed):
        X, y = shops_table(seed=seed)
        shop = X.shop.str[1:].astype(int) * 7_000_000_003 % 10**11 - 10**9
        return X.assign(shop=shop.where(X.x < 2), x=np.rint(100 * X.x)), y

    model, (X, y) = regressor().fit(*table(0)), table(1)
    assert model.level_statistics_[:2] == ["mean(shop)", "rows(shop)"]
    assert "mean(x)" not in model.level_statistics_
    assert rmse(model, X, y) < 0.9 * rmse(regressor(level_statistics=False).fit(*table(0)), X, y)
    X.loc[:3, "shop"] = [np.inf, -1e300, -12.5, 77]
    model.save(tmp_path / "model")
    load(tmp_path / "model").to_onnx(tmp_path / "model.onnx")
    feed = {name: X[name].to_numpy(float) for name in X}
    assert_allclose(InferenceSession(tmp_path / "model.onnx").run(None, feed)[0], model.predict(X))
    assert not regressor(monotonic_cst={"shop": 1}).fit(*table(0)).level_statistics_


def test_categories_that_never_recur_hide_nothing_from_the_trees():
    rng = np.random.default_rng(0)
    invoice = np.arange(6000) // 12
    x = rng.normal(size=(500, 3))[invoice]
    y = x.sum(axis=1) + rng.normal(size=500)[invoice] + rng.normal(size=6000) / 3
    X = pd.DataFrame(x, columns=list("abc")).assign(invoice=names("i", invoice))
    model = regressor().fit(X, y, groups=invoice)
    assert model.feature_importances_[-1] == 0


def test_encodings_are_of_what_an_offset_or_an_init_leaves():
    X, y = shops_table()
    offset = 30 * X.x.to_numpy()
    plain, shifted = regressor().fit(X, y), regressor().fit(X, y + offset, offset=offset)
    assert_allclose(
        shifted._ensemble.derived[0].values, plain._ensemble.derived[0].values, atol=1e-6
    )

    class OfX(LinearRegression):
        def fit(self, X, y):
            return super().fit(X[["x"]], y)

        def predict(self, X):
            return super().predict(X[["x"]])

    means = regressor(init=OfX()).fit(X, y + offset)._ensemble.derived[0].values[:, 0]
    assert (
        np.corrcoef(means, regressor().fit(X, y - X.x)._ensemble.derived[0].values[:, 0])[0, 1]
        > 0.99
    )


def test_under_a_log_link_encodings_are_rates_per_exposure():
    rng = np.random.default_rng(0)
    shop, rates = rng.integers(15, size=3000), np.linspace(1, 4, 15)
    exposure = rng.uniform(1, 2, 3000) * (20 - shop)
    X, counts = shop[:, None], rng.poisson(rates[shop] * exposure)
    model = regressor(
        loss="poisson", n_estimators=1, level_statistics=True, categorical_features=[0]
    )
    (encodings,) = model.fit(X, counts, offset=np.log(exposure))._ensemble.derived
    assert_allclose(encodings.apply(Table(15, 1, np.arange(15)[:, None]))[0], rates, rtol=0.1)


def with_remarks(n_rows, seed=0):
    (X, y), (texts, signal) = shops_table(n_rows, seed=seed), remarks(n_rows, seed + 7)
    return X.assign(remark=texts.remark), y + signal


def test_a_warm_start_on_the_same_rows_gives_the_model_of_one_longer_fit():
    (X, y), new_X = with_remarks(1000), with_remarks(200, seed=3)[0]
    settings = {"learning_rate": 0.2, "level_statistics": True}
    model = regressor(n_estimators=8, warm_start=True, **settings).fit(X, y)
    model.set_params(n_estimators=16).fit(X, y)
    expected = regressor(n_estimators=16, **settings).fit(X, y)
    assert len(expected._ensemble.derived) == 2
    assert_allclose(model.train_score_, expected.train_score_)
    assert_allclose(model.predict(new_X), expected.predict(new_X))


@pytest.mark.parametrize("n_rows", [400, 2000])
def test_a_warm_start_on_new_rows_keeps_the_earlier_rounds_and_improves(n_rows):
    new_X, new_y = with_remarks(500, seed=3)
    model = regressor(n_estimators=8, learning_rate=0.1, level_statistics=True, warm_start=True)
    before, error = model.fit(*with_remarks(1500)).predict(new_X), rmse(model, new_X, new_y)
    model.set_params(n_estimators=30).fit(*with_remarks(n_rows, seed=4))
    assert_array_equal(list(model.staged_predict(new_X))[7], before)
    assert rmse(model, new_X, new_y) < 0.85 * error


@pytest.mark.parametrize(("rows", "are_new"), [(slice(1000), False), (slice(3000, 4000), True)])
def test_a_small_warm_start_splits_on_stored_encodings_only_for_new_rows(rows, are_new):
    X, y = shops_table(7000, 1500)
    model = regressor(n_estimators=40, learning_rate=0.1, level_statistics=True, warm_start=True)
    error = rmse(model.fit(X[:3000], y[:3000]), X[4000:], y[4000:])
    model.set_params(n_estimators=70).fit(X[rows], y[rows])
    added = model.trees_to_frame().query("tree >= 40")
    assert (added.feature == "mean(shop)").any() == are_new
    # Splitting on the old rows' own targets raises the error by over 6%.
    assert rmse(model, X[4000:], y[4000:]) < (1 if are_new else 1.04) * error


def test_warm_start_changes_no_first_fit():
    X, y = shops_table(600, 50)
    assert_array_equal(*(regressor(warm_start=on).fit(X, y).predict(X) for on in (True, False)))
