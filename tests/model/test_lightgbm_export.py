"""LightGBM, Treelite and shap read what `to_lightgbm` writes, and predict as we do."""

import io
import warnings

import lightgbm
import numpy as np
import pandas as pd
import pytest
import treelite
from helpers import other_libraries
from helpers.engine_tables import shops_by_year
from helpers.stored_models import fitted, table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import boostcore as bc

# Importing shap calls functions that Matplotlib is about to deprecate.
with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
    import shap

NAMES = [
    *("squared_error", "quantile", "tweedie", "statistics", "binary", "ranker"),
    *("survival_cox", "survival_aft"),
    *("tree_regressor", "forest_regressor", "extra_classifier"),
]


def text_of(model):
    model.to_lightgbm(file := io.BytesIO())
    return file.getvalue().decode()


def booster_of(model):
    return lightgbm.Booster(model_str=text_of(model))


def expected_of(model, X):
    if not hasattr(model, "predict_proba"):
        return model.predict(X)
    probabilities = model.predict_proba(X)
    is_binary = len(model.classes_) == 2 and model.predict(X).ndim == 1
    return probabilities[:, 1] if is_binary else probabilities


def assert_read_alike(model, X, tmp_path):
    model.to_lightgbm(path := tmp_path / "model.txt")
    inputs, expected = model.lightgbm_inputs(X), expected_of(model, X)
    found = lightgbm.Booster(model_file=path).predict(inputs, num_threads=1)
    assert_allclose(found, expected, rtol=1e-12, atol=1e-12)
    found = treelite.gtil.predict(treelite.frontend.load_lightgbm_model(path), inputs, nthread=1)
    # Treelite's softmax is in float32.
    assert_allclose(found.reshape(expected.shape), expected, rtol=1e-6, atol=1e-12)


@pytest.fixture(scope="module")
def rows():
    X, _ = table(300, seed=1)
    X.loc[::7, "town"] = "never seen"
    X.loc[::11, "id"] = np.resize([np.nan, np.inf, -np.inf], 28)
    return X


@pytest.mark.parametrize("name", NAMES)
def test_lightgbm_and_treelite_predict_as_we_do(name, rows, tmp_path):
    assert_read_alike(fitted(name), rows, tmp_path)


@pytest.mark.parametrize(
    ("parameters", "kind"), [({"loss": "exponential"}, "words"), ({}, "labels")]
)
def test_the_other_links_of_classes(parameters, kind, tmp_path):
    X, y = other_libraries.frame()
    model = bc.GradientBoostingClassifier(n_estimators=5, **parameters)
    assert_read_alike(model.fit(X, other_libraries.target(y, kind)), X, tmp_path)


def test_trees_without_a_split(tmp_path):
    X = np.zeros((4, 2))
    assert_read_alike(bc.RandomForestRegressor(2).fit(X, [1, 2, 3, 6]), X, tmp_path)


@pytest.fixture(scope="module")
def encoded():
    """A model that splits on the encodings of a column with many categories, and its rows."""
    rng = np.random.default_rng(0)
    shop, rent = rng.integers(150, size=3000), rng.normal(size=3000)
    X = pd.DataFrame({"rent": rent, "shop": np.char.add("s", shop.astype(str))})
    X.loc[::50, "shop"] = None
    model = bc.GradientBoostingRegressor(n_estimators=10, level_statistics=True, random_state=0)
    model.fit(X, rng.normal(size=150)[shop] + rent)
    assert "mean(shop)" in set(model.trees_to_frame()["feature"])
    X.loc[::40, "shop"] = "never seen"
    return model, X[:500]


def test_the_encodings_of_one_column_need_no_input_of_their_own(encoded, tmp_path):
    model, X = encoded
    assert booster_of(model).feature_name() == ["rent", "shop"]
    assert_read_alike(model, X, tmp_path)
    known = X[X["shop"] != "never seen"].astype({"shop": "category"})
    assert_allclose(booster_of(model).predict(known), model.predict(known), atol=1e-12)


def test_shap_finds_our_values_in_the_file(encoded):
    model, X = encoded
    explainer, ours = shap.TreeExplainer(booster_of(model)), model.explain(X)
    assert_allclose(explainer.shap_values(model.lightgbm_inputs(X)), ours.values, atol=1e-9)
    assert_allclose(explainer.expected_value, ours.base_values[0], atol=1e-9)


def test_shaps_own_reader_of_trees_agrees():
    X, y = other_libraries.numbers()
    model = bc.GradientBoostingRegressor(n_estimators=5).fit(X, y)
    explainer = shap.TreeExplainer(booster_of(model), X[:20])
    total = explainer.shap_values(X[:50]).sum(axis=1) + explainer.expected_value
    assert_allclose(total, model.predict(X[:50]), atol=1e-6)


def test_a_cross_becomes_a_further_input(tmp_path):
    X, y = shops_by_year(6000)
    model = bc.GradientBoostingRegressor(categorical_features=[0], random_state=0).fit(X, y)
    names = booster_of(model).feature_name()
    assert names[: X.shape[1]] == [f"Column_{j}" for j in range(X.shape[1])]
    assert "mean(Column_0_×_Column_1)" in names
    assert_read_alike(model, X[:300], tmp_path)


def test_text_and_dates_give_further_inputs_unless_fitted_as_the_manual_says(tmp_path):
    rng = np.random.default_rng(0)
    words = rng.choice(["damp", "bright", "quiet", "noisy", "new", "old", "large"], (1500, 8))
    days = pd.to_datetime(rng.integers(19000, 20000, 1500), unit="D")
    X = pd.DataFrame({"remarks": list(map(" ".join, words)), "day": days})
    y = 3.0 * (words == "damp").any(axis=1) + (days.day_of_week > 4)
    model = bc.GradientBoostingRegressor(n_estimators=10, learning_rate=0.5).fit(X, y)
    assert {"remarks", "day", "words(remarks)"} < set(booster_of(model).feature_name())
    assert_read_alike(model, X[:200], tmp_path)

    X["day"] = (days - pd.Timestamp(0)).total_seconds()
    types = {"remarks": "category", "day": "number"}
    model.set_params(level_statistics=False, column_types=types).fit(X, y)
    assert booster_of(model).feature_name() == ["remarks", "day"]


def test_small_integers_are_their_own_codes():
    X, y = other_libraries.codes()
    model = bc.RandomForestRegressor(3, categorical_features=[3], random_state=0).fit(X, y)
    assert_array_equal(model.lightgbm_inputs(X), X)
    X[::5, 3] = 2
    assert_allclose(booster_of(model).predict(X), model.predict(X), atol=1e-12)


@pytest.mark.parametrize("towns", [["a", "b", "c"], [3, 5, 4]])
def test_an_unknown_category_is_not_a_missing_one(towns, tmp_path):
    X = pd.DataFrame({"town": pd.Categorical([towns[0], *[towns[1]] * 3, None])})
    model = bc.DecisionTreeRegressor().fit(X, [0, 10, 10, 10, 30])
    new = pd.DataFrame({"town": pd.Categorical([towns[0], None, towns[2]])})
    assert_array_equal(booster_of(model).predict(model.lightgbm_inputs(new)), [0, 30, 10])
    assert_array_equal(booster_of(model).predict(X), [0, 10, 10, 10, 30])


def test_names_are_made_safe_and_kept_apart():
    X = pd.DataFrame(np.eye(4), columns=["a b", "a_b", 'x\n"y":=', "größe"])
    booster = booster_of(bc.DecisionTreeRegressor().fit(X, range(4)))
    assert booster.dump_model()["feature_names"] == ["a_b", "a_b_", "x__y___", "größe"]


def test_a_model_with_an_offset_is_written_for_an_offset_of_zero(rows):
    model = fitted("offset")
    found = booster_of(model).predict(model.lightgbm_inputs(rows))
    assert_allclose(found, model.predict(rows, offset=0), rtol=1e-12)


def test_a_model_from_xgboost_goes_on_to_lightgbm_and_back(tmp_path):
    X, y = other_libraries.frame()
    theirs = other_libraries.xgb("Classifier").fit(X, other_libraries.target(y, "three"))
    bc.import_model(theirs).to_lightgbm(tmp_path / "model.txt")
    back = bc.import_model(tmp_path / "model.txt")
    assert_allclose(back.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *(
            (name, "several targets")
            for name in ("quantiles", "extra_regressor", "tree_classifier")
        ),
        ("forest_classifier", "forest of more than two classes"),
        ("init", "an init estimator"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_by_name(name, words, tmp_path):
    with pytest.raises(ValueError, match=words):
        fitted(name).to_lightgbm(tmp_path / "model.txt")
    with pytest.raises(NotFittedError):
        type(fitted(name))().to_lightgbm(tmp_path / "model.txt")
    assert not list(tmp_path.iterdir())
