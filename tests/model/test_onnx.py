"""Exported models give our answers in ONNX Runtime."""

import numpy as np
import onnx
import pandas as pd
import pytest
from helpers.engine_tables import shops_by_year
from helpers.random_trees import naive_stages, random_ensemble, random_rows
from helpers.stored_models import CASES, fitted, offsets, outputs, table
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession, SessionOptions
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

import boostcore as bc
from boostcore.data.schema import Schema


@pytest.fixture
def run(tmp_path):
    """Export a model, check the file against the standard, and return its outputs by name."""

    def run(model, feed):
        model.to_onnx(path := tmp_path / "model.onnx")
        onnx.checker.check_model(path, full_check=True)
        assert {node.domain for node in onnx.load(path).graph.node} == {"", "ai.onnx.ml"}
        options = SessionOptions()
        options.intra_op_num_threads = 1
        session = InferenceSession(path, options, providers=["CPUExecutionProvider"])
        assert [one.name for one in session.get_inputs()] == list(feed)
        names = [one.name for one in session.get_outputs()]
        return dict(zip(names, session.run(None, feed), strict=True))

    return run


def columns_of(X):
    def convert(column):
        if column.dtype.kind == "M":
            return (column - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        if column.dtype in (object, "str"):
            return column.fillna("").to_numpy(object)
        return column.to_numpy(float)

    return {name: convert(X[name]) for name in X}


def assert_alike(found, expected):
    if "label_0" in found:
        found = {
            "label": np.column_stack([found["label_0"], found["label_1"]]),
            "probabilities": np.hstack([found["probabilities_0"], found["probabilities_1"]]),
        }
    for ours, theirs in zip(expected.values(), found.values(), strict=True):
        assert theirs.shape == ours.shape
        if ours.dtype.kind == "f":
            assert_allclose(theirs, ours, rtol=1e-9, atol=1e-12)
        else:
            assert theirs.tolist() == ours.tolist()


@pytest.mark.parametrize("name", CASES)
def test_every_model_answers_alike_on_a_frame(run, name):
    X, _ = table(300, seed=1)
    X.loc[::7, "town"] = "never seen"
    keywords = offsets(name, len(X))
    assert_alike(run(fitted(name), columns_of(X) | keywords), outputs(fitted(name), X, **keywords))


@pytest.mark.parametrize("n_targets", [1, 3])
def test_statistics_of_categories_and_pairs_are_computed_from_the_columns(run, n_targets):
    rng = np.random.default_rng(0)
    X = rng.integers(40, size=(6000, 3)).astype(float)
    y = rng.normal(size=(40, 40, n_targets))[tuple(X[:, :2].astype(int).T)]
    X[rng.random(X.shape) < 0.03] = np.nan
    model = bc.GradientBoostingRegressor(
        n_estimators=5, level_statistics=True, categorical_features=[0, 1, 2], random_state=0
    ).fit(X[:5000], y[:5000])
    names = np.array(model._ensemble.feature_names(list("abc")))[model._ensemble.features]
    assert any("×" in name for name in names)
    X[::9, 1] = 99
    assert_alike(run(model, {"X": X[5000:]}), outputs(model, X[5000:]))


def test_statistics_of_a_pair_with_a_numeric_column_are_computed_too(run):
    X, y = shops_by_year(6000)
    model = bc.GradientBoostingRegressor(categorical_features=[0], random_state=0).fit(X, y)
    assert "mean(x0 × x1)" in model.level_statistics_
    X[:5, 1] = -np.inf, np.inf, 1900, 2100, 2001
    assert_alike(run(model, {"X": X[:500]}), outputs(model, X[:500]))


@pytest.mark.parametrize("width", [1, 3])
def test_random_trees_route_as_a_naive_walk(run, width):
    rng, n_categories = np.random.default_rng(width), [-1, 3, -1, 30, -1, 33, -1, 500, -1, 64]
    X = random_rows(rng, 1000, n_categories)
    ensemble = random_ensemble(rng, X, n_categories, [5, 0, 1, 200, 0, 60, 60], width)
    kinds = tuple("number" if n < 0 else "category" for n in n_categories)
    model = bc.RandomForestRegressor()
    model._keep(Schema(None, kinds, tuple(tuple(range(n)) for n in n_categories)), ensemble)
    expected = naive_stages(ensemble, X)[-1] / ensemble.n_trees
    assert_allclose(run(model, {"X": X})["prediction"], expected.squeeze(), atol=1e-12)


def test_a_root_whose_left_child_is_a_leaf_is_no_leaf_itself(run):
    """ONNX Runtime 1.21 to 1.23 got this wrong, in the second tree alone."""
    X, y = np.arange(3.0)[:, None], [0, 10, 11]
    model = bc.RandomForestRegressor(4, bootstrap=False).fit(X, y)
    assert model.estimators_[1].tree_.children_right.tolist() == [2, -1, 4, -1, -1]
    assert_array_equal(run(model, {"X": X})["prediction"], y)


@pytest.mark.parametrize("seed", range(4))
def test_rows_on_the_isolation_forests_border_stay_inliers(run, seed):
    X = np.random.default_rng(seed).integers(3, size=(300, 2)).astype(float)
    model = bc.IsolationForest(n_estimators=20, contamination=0.3, random_state=seed).fit(X)
    assert (model.decision_function(X) == 0).any()
    assert_alike(run(model, {"X": X}), outputs(model, X))


def test_a_model_without_a_split(run):
    X = np.zeros((4, 2))
    assert_array_equal(
        run(bc.DecisionTreeRegressor().fit(X, [1, 2, 3, 6]), {"X": X})["prediction"], 3
    )


def test_names_and_categories_stay_text_whatever_they_spell(run):
    categories = ["", "nan", "a\n\"b'", "日本", "x\0", "x"]
    names = ["label", "probabilities", "X", "Cast_0", "constant_1", "a b/c:0"]
    X = pd.DataFrame(
        {name: np.roll(np.array(categories, object), j) for j, name in enumerate(names)}
    )
    model = bc.ExtraTreesClassifier(10, random_state=0).fit(X, categories)
    found = run(model, {name: X[name].to_numpy(object) for name in names})
    assert list(found) == ["label_", "probabilities_"]
    assert_allclose(found["probabilities_"], model.predict_proba(X))
    assert found["label_"].tolist() == model.predict(X).tolist()


def test_identifiers_beyond_float64_are_an_int64_input(run):
    X = pd.DataFrame({"id": 2**60 + np.arange(4)})
    model = bc.DecisionTreeRegressor(categorical_features=["id"]).fit(X, [0, 30, 10, 20])
    assert_array_equal(run(model, {"id": X["id"].to_numpy()})["prediction"], [0, 30, 10, 20])


@pytest.mark.parametrize(
    ("values", "fed"),
    [
        (["a", "b"], np.array(["a", "", "new"], object)),
        ([7, 9], np.array([7, np.nan, 8])),
        ([2**60, 2**60 + 1], np.array([2**60, 0, 5])),
    ],
)
def test_an_unknown_category_is_not_a_missing_one(run, values, fed):
    X = pd.DataFrame({"id": pd.Series([values[0], *[values[1]] * 3, None], dtype=object)})
    model = bc.DecisionTreeRegressor(categorical_features=["id"]).fit(X, [0, 10, 10, 10, 30])
    assert_array_equal(run(model, {"id": fed})["prediction"], [0, 30, 10])


def test_an_array_with_text_is_one_input_of_text(run):
    X = np.array([["a", 0.1], ["a", np.nan], ["b", 0.1], ["b", 0.1 + 1e-15]], dtype=object)
    model = bc.DecisionTreeRegressor().fit(X, [0, 30, 10, 20])
    assert_array_equal(run(model, {"X": X.astype(str)})["prediction"], [0, 30, 10, 20])


def test_dates_as_labels_become_text(run):
    X, days = np.arange(2.0)[:, None], np.array(["2020-01-01", "2021-05-06"], "M8[D]")
    found = run(bc.DecisionTreeClassifier().fit(X, days), {"X": X})
    assert found["label"].tolist() == ["2020-01-01", "2021-05-06"]


def test_what_has_no_operator_is_refused_by_name(tmp_path):
    X, y = np.arange(40.0)[:, None], np.arange(40.0)
    for model in (
        bc.BaggingRegressor(LinearRegression(), 2),
        bc.GradientBoostingRegressor(n_estimators=2, init=LinearRegression()),
    ):
        with pytest.raises(NotFittedError):
            model.to_onnx(tmp_path / "model.onnx")
        with pytest.raises(TypeError, match="LinearRegression"):
            model.fit(X, y).to_onnx(tmp_path / "model.onnx")
    mixed = pd.DataFrame({"size": np.array([7, "7", "07"], dtype=object)})
    with pytest.raises(ValueError, match="'size' has a number and a text"):
        bc.DecisionTreeRegressor().fit(mixed, [0, 1, 2]).to_onnx(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
