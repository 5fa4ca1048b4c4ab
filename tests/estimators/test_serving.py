"""One row at a time, and explanations, through every estimator that holds trees."""

import datetime as dt
import json
from decimal import Decimal
from functools import cache
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from helpers.estimators import answers, each
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.exceptions import NotFittedError

from boostcore import GradientBoostingClassifier, GradientBoostingRegressor, IsolationForest
from boostcore._inference.probabilities import class_probabilities


def mixed_frame(X):
    return pd.DataFrame(
        {
            "size": np.where(X[:, 4] > 1, np.nan, X[:, 0]),
            "town": np.where(X[:, 1] > 1.5, None, np.where(X[:, 1] > 0, "Ulm", "Graz")),
            "floor": pd.Categorical(X[:, 2].round().astype(int)),
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(X[:, 3].round(1), "D"),
            "new": X[:, 0] > 0.5,
        }
    )


@cache
def fitted(kind):
    X = np.random.default_rng(0).normal(size=(400, 5))
    y = X[:, :4].sum(axis=1)
    frame = mixed_frame(X).set_axis(range(1000, 1400))
    if kind == "regressor":
        return GradientBoostingRegressor(n_estimators=20).fit(frame, y), frame
    labels = np.array(["low", "mid", "top"])[np.digitize(y, [-1, 1])]
    return GradientBoostingClassifier(n_estimators=20).fit(frame, labels), frame


@each("predict_one")
def test_one_row_gets_the_bits_of_the_batch(entry):
    X, y = entry.table()
    frame = mixed_frame(X)
    model = entry.quick_model().fit(frame, y)
    for method in {"predict", "predict_proba"} & set(dir(model)):
        batch, one = getattr(model, method)(frame), getattr(model, f"{method}_one")
        assert_array_equal([one(row) for row in frame.to_dict("records")], batch)
        assert_array_equal([one(row) for row in frame.to_numpy().tolist()], batch)
    assert json.loads(json.dumps(model.predict_one(frame.iloc[0]))) == model.predict(frame)[0]
    assert hasattr(model, "predict_proba_one") == hasattr(model, "predict_proba")


@pytest.mark.parametrize(
    "hold",
    [
        lambda rows: dict(reversed(rows.iloc[0].to_dict().items())) | {"other": object()},
        lambda rows: MappingProxyType(rows.iloc[0].to_dict()),
        lambda rows: rows.iloc[0, ::-1],
        lambda rows: rows.iloc[0].reset_index(drop=True),
        lambda rows: next(rows.iloc[:, ::-1].itertuples()),
        lambda rows: rows.iloc[:, ::-1].to_records()[0],
        lambda rows: tuple(rows.iloc[0]),
        lambda rows: rows.to_numpy()[0],
    ],
)
def test_a_row_may_come_in_any_holder(hold):
    model, frame = fitted("regressor")
    assert [model.predict_one(hold(frame[i:])) for i in range(20)] == list(
        model.predict(frame)[:20]
    )


@pytest.mark.parametrize(
    ("column", "given", "meant"),
    [
        ("size", None, np.nan),
        ("size", pd.NA, np.nan),
        ("size", Decimal("1.5"), 1.5),
        ("size", np.float32(1.5), 1.5),
        ("size", -2, -2.0),
        ("town", "Atlantis", "Lemuria"),
        ("town", np.nan, None),
        ("town", np.str_("Ulm"), "Ulm"),
        ("floor", 1.0, 1),
        ("floor", 99, None),
        ("sold", dt.date(2024, 1, 2), pd.Timestamp("2024-01-02")),
        ("sold", None, pd.NaT),
    ],
)
def test_a_cell_means_what_it_means_in_a_frame(column, given, meant):
    model, frame = fitted("regressor")
    rows = frame[:30].to_dict("records")
    expected = model.predict(frame[:30].assign(**{column: meant}))
    assert_array_equal([model.predict_one(row | {column: given}) for row in rows], expected)


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda row: {k: row[k] for k in row if k != "town"}, ValueError, "missing:\n- town"),
        (lambda row: row | {"size": "big"}, ValueError, "'size'.*text"),
        (lambda row: row | {"size": 10**400}, ValueError, "'size'"),
        (lambda row: row | {"size": [1, 2]}, TypeError, "'size'"),
        (lambda row: row | {"sold": 3}, ValueError, "'sold'"),
        (lambda row: list(row.values())[:4], ValueError, "4 values.*5 columns"),
        (lambda row: "abcde", TypeError, "not this str"),
        (lambda row: pd.DataFrame([row]), TypeError, "Tables go to predict"),
        (lambda row: np.zeros((1, 5)), TypeError, "flat sequence"),
    ],
)
def test_a_bad_row_is_refused_with_its_cause(spoil, error, message):
    model, frame = fitted("regressor")
    with pytest.raises(error, match=message):
        model.predict_one(spoil(frame.iloc[0].to_dict()))


@each("predict_one", "supervised")
def test_an_array_of_one_row_gets_the_bits_of_the_batch(entry):
    X, y = entry.table()
    model = entry.quick_model().fit(X, y)
    X[::3, 0] = np.nan
    unaligned = np.zeros(len(X), [("flag", "u1"), ("cells", "f8", 5)])["cells"]
    unaligned[:] = X
    for rows in (X, X.astype("f4", "F"), X.astype(">f8"), X[:, ::-1], unaligned, X > 0):
        singles = [answers(model, rows[i : i + 1])[0] for i in range(20)]
        assert_array_equal(singles, answers(model, rows)[:20])


def test_columns_without_names():
    X = np.random.default_rng(0).normal(size=(100, 2))
    model = GradientBoostingRegressor(n_estimators=5).fit(X, X[:, 0])
    assert model.predict_one(X[0]) == model.predict_one(pd.Series(X[0])) == model.predict(X)[0]
    with pytest.raises(ValueError, match="without column names"):
        model.predict_one({"a": 1, "b": 2})
    model.fit(pd.DataFrame(X, columns=[7, 3]), X[:, 0])
    row = {3: X[0, 1], 7: X[0, 0]}
    assert model.predict_one(row) == model.predict_one(pd.Series(row)) == model.predict(X)[0]


@pytest.mark.parametrize("method", ["predict_one", "predict_proba_one", "explain"])
def test_an_unfitted_model_says_so(method):
    with pytest.raises(NotFittedError):
        getattr(GradientBoostingClassifier(), method)([1.0])


def test_probabilities_are_scipys_to_the_last_digits():
    scores = (
        np.random.default_rng(0).normal(size=(3000, 7)) * np.geomspace(1e-9, 900, 3000)[:, None]
    )
    odds = np.append(scores[:, 0], [0, np.inf, -np.inf])[:, None]
    close = {"rtol": 2e-15, "atol": 1e-307}
    assert_allclose(class_probabilities(scores), special.softmax(scores, axis=1), **close)
    assert_allclose(class_probabilities(odds), special.expit(odds * [-1, 1]), **close)


def raw_scores(model, X):
    methods = ("decision_function", "predict_proba", "predict")
    return getattr(model, next(name for name in methods if hasattr(model, name)))(X)


@each("explain", "supervised")
def test_values_and_base_add_up_to_the_models_answer(entry):
    X, y = entry.table()
    frame = mixed_frame(X).assign(constant=1.0)
    model = entry.quick_model().fit(frame, y)
    found, pairs = model.explain(frame), model.explain(frame, interactions=True)
    assert found.feature_names == list(frame)
    assert_allclose(found.values.sum(axis=1) + found.base_values, raw_scores(model, frame), 0, 1e-9)
    assert_allclose(pairs.values.sum(axis=2), found.values, atol=1e-10)
    assert found.values[:, 0].any()
    assert not found.values[:, -1].any()


def test_an_isolation_forest_explains_the_mean_path_length():
    X = np.random.default_rng(0).normal(size=(300, 4))
    X[0, 2] = 9
    model = IsolationForest(random_state=0).fit(X)
    found = model.explain(X)
    ordinary_length = 2 * (np.log(255) + np.euler_gamma) - 2 * 255 / 256
    lengths = found.values.sum(axis=1) + found.base_values
    assert_allclose(-(2 ** (-lengths / ordinary_length)), model.score_samples(X))
    assert found.values[0].argmin() == 2


@each("explain", "sparse")
def test_sparse_rows_are_explained_as_dense_ones(entry):
    X, y = entry.table()
    X[X < 0.3] = 0
    model = entry.quick_model().fit(X, y)
    found = model.explain(sparse.csr_array(X))
    assert_array_equal(found.values, model.explain(X).values)
    assert_array_equal(found.data.toarray(), X)


def test_data_shows_the_users_values_in_the_fitted_order():
    model, frame = fitted("regressor")
    row = {"new": True, "sold": dt.datetime(2024, 3, 1, 12), "floor": -1, "town": "Ulm", "size": 2}
    assert model.explain(row).data.tolist() == [[row[name] for name in frame]]
    found = model.explain(frame.iloc[:, ::-1])
    assert [town or "?" for town in found.data[:, 1]] == frame["town"].fillna("?").tolist()


def test_selecting_rows_and_outputs():
    model, frame = fitted("classifier")
    found = model.explain(frame)
    assert found.output_names == ["low", "mid", "top"]
    assert_array_equal(found[5].values, model.explain(frame[5:6]).values)
    assert_array_equal(found.for_output("top").values, found.values[:, :, 2])
    assert found[-2:].index.tolist() == [1398, 1399]
    with pytest.raises(ValueError, match="'low', 'mid', 'top'"):
        found.for_output(2)


def test_frames_name_every_value():
    model, frame = fitted("classifier")
    pairs = model.explain(frame[:4], interactions=True)
    assert_array_equal(pairs.to_frame("polars")["town | sold | top"], pairs.values[:, 1, 3, 2])
    single = model.explain(frame).for_output("low")
    expected = pd.DataFrame(single.values, frame.index, frame.columns)
    pd.testing.assert_frame_equal(single.to_frame(), expected)


def test_the_shap_package_takes_an_explanation():
    pytest.importorskip("shap")
    model, frame = fitted("classifier")
    found = model.explain(frame)
    assert_array_equal(found.to_shap()[:, "town", "mid"].values, found.values[:, 1, 1])
