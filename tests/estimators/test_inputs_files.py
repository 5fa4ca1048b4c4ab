"""Columns as files leave them, through every estimator: dates and numbers in text, ids, remarks."""

import io
import json
import pickle
import re
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from helpers.estimators import answers, each
from helpers.file_tables import orders
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession

import boostcore

RNG = np.random.default_rng(0)
HOURS = pd.Series(pd.Timestamp("1986-01-01") + pd.to_timedelta(RNG.integers(30_000, size=200), "h"))
IDS = 900_000_001 + np.arange(200) % 10


def fit(entry, column, **parameters):
    """Fit 200 rows of one column to a target that suits the estimator."""
    model = entry.quick_model(**parameters)
    return model.fit(pd.DataFrame({"a": column}), entry.table(200)[1])


def predict(model, column):
    return answers(model, pd.DataFrame({"a": column}))


@each()
def test_dates_in_text_give_the_model_of_the_parsed_column(entry):
    formats = ["%m/%d/%Y", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S+11:00", "%Y%m%dT%H%M%S"]
    formats += ["%d.%m.%Y", "%d %b %Y", "%Y-%m"]
    # Voting and stacking only hand the frame on to their members.
    for format_ in formats[:1] if "estimators" in entry.traits else formats:
        texts = HOURS.dt.strftime(format_)
        parsed = pd.to_datetime(texts, format=format_.replace("+11:00", "%z"))
        from_text, from_dates = fit(entry, texts), fit(entry, parsed)
        expected = predict(from_dates, parsed)
        assert_array_equal(predict(from_text, texts), expected, format_)
        assert_array_equal(predict(from_text, parsed), expected, format_)
    with pytest.raises(ValueError, match=r"'a'.*day from the month"):
        fit(entry, ["01/02/2020", "03/04/2020"] * 100)


@each("exact")
@pytest.mark.parametrize(
    "is_high",
    [
        lambda t: t.day_of_week >= 5,
        lambda t: t.hour >= 18,
        lambda t: t.month > 6,
        lambda t: t.day < 9,
    ],
    ids=["weekday", "hour", "month", "day"],
)
def test_calendar_parts_are_learned_by_the_local_clock(entry, is_high):
    times = pd.date_range("2020-01-01", periods=900, freq="29h", tz="Australia/Melbourne")
    y = is_high(times).astype(int)
    model = entry.exact_model().fit(pd.DataFrame({"a": times[:750]}), y[:750])
    later = pd.DataFrame({"a": times[750:].tz_convert("UTC")})
    assert_allclose(model.predict(later), y[750:], atol=0.05)


@each()
def test_a_date_column_takes_iso_text_as_json_has_it(entry):
    dates = HOURS.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    model = fit(entry, dates)
    texts = json.loads(dates.to_json(orient="records", date_format="iso"))
    assert_array_equal(predict(model, texts), predict(model, dates))
    if "predict_one" in entry.traits:
        found = [model.predict_one({"a": text}) for text in texts[:20]]
        assert_array_equal(found, model.predict(dates[:20].to_frame("a")))


@each()
def test_amounts_in_text_give_the_model_of_the_numbers(entry):
    numbers = pd.Series(np.arange(200.0) * 37 % 200 * 50).mask(np.arange(200) % 40 == 0)
    expected = predict(fit(entry, numbers), numbers)
    for spelling in ("{:.0f}", "{:.1f}", "{:,.0f}", "${:.2f}", "{:.1f}%"):
        texts = numbers.map(spelling.format, na_action="ignore").fillna("?")
        texts[0] = "NA"
        model = fit(entry, texts)
        assert_array_equal(predict(model, texts), expected, spelling)
        assert_array_equal(predict(model, numbers), expected, spelling)


@each("exact")
@pytest.mark.parametrize("n_rows", [300, 900])
def test_codes_that_look_like_numbers_are_learned_as_categories(entry, n_rows):
    codes = np.arange(n_rows) % 100
    for spelling in ("1{:02}.4", "07{:03}"):
        X = pd.DataFrame({"a": list(map(spelling.format, codes))})
        # A single split on categories tells odd from even. Splits on numbers would take 99.
        finds_best = "max_depth" in entry.traits and "Extra" not in entry.name
        parameters = {"max_depth": 2} if finds_best else {}
        model = entry.exact_model(**parameters).fit(X, codes % 2)
        assert model.score(X, codes % 2) > 0.95


@each("save")
def test_remarks_are_not_stored_as_categories(entry):
    model = fit(entry, [f"{'very ' * (n % 7)}late {n}" for n in range(200)])
    assert model.column_readings_ == {"a": "text; length"}
    assert b"very late 8" not in pickle.dumps(model)


@each()
def test_a_category_matches_in_another_case_if_only_one_fits(entry):
    model = fit(entry, ["Bath", "York", "Ely", "ELY"] * 50)
    later = predict(model, ["BATH ", " york", "ELY", "ely"])
    assert_array_equal(later, predict(model, ["Bath", "York", "ELY", "never seen"]))


@each("categorical_features")
def test_ids_that_a_batch_holds_as_floats_match_or_are_refused(entry):
    for fitted in (IDS, IDS.astype(str)):
        model = fit(entry, fitted, categorical_features=["a"])
        assert_array_equal(predict(model, IDS.astype(float)), predict(model, fitted))
        with pytest.raises(ValueError, match=r"'a'.*float32.*900000001"):
            predict(model, IDS.astype(np.float32))
    rounded = (IDS + IDS % 10 * 1000).astype(np.float32)
    model = fit(entry, rounded, categorical_features=["a"])
    assert_array_equal(predict(model, IDS + IDS % 10 * 1000), predict(model, rounded))


@each()
def test_one_parquet_file_gives_one_model_through_every_reader(entry, tmp_path):
    X, y = entry.table(200)
    keys = [uuid.UUID(int=3**70 * (int(level) + 9)) for level in X[:, 0].round()]
    frame = pd.DataFrame({"id": y.argsort().argsort(), "key": keys, "x": X[:, 1]})
    frame.set_index("id").to_parquet(path := tmp_path / "table.parquet")
    tables = [pd.read_parquet(path), pq.read_table(path), pl.read_parquet(path).drop("id")]
    models = [entry.quick_model().fit(table, y) for table in tables]
    expected = answers(models[0], frame)
    for model, table in zip(models, tables[1:] + tables[:1], strict=True):
        assert model.feature_names_in_.tolist() == ["key", "x"]
        assert_array_equal(answers(model, table), expected)


def fitted_on_orders(entry, **parameters):
    X, y = orders()
    y = (y > np.median(y)).astype(int) if "classifier" in entry.traits else y
    return entry.quick_model(**parameters).fit(X, y), X, y


@each("save")
def test_derived_columns_are_part_of_the_saved_model(entry):
    model, _, _ = fitted_on_orders(entry)
    later, file = orders(seed=1)[0], io.BytesIO()
    model.save(file)
    file.seek(0)
    for loaded in (boostcore.load(file), pickle.loads(pickle.dumps(model))):
        assert loaded.column_readings_ == model.column_readings_
        assert_array_equal(answers(loaded, pl.from_pandas(later)), answers(model, later))
    if "predict_one" in entry.traits:
        found = [model.predict_one(row) for row in later[:30].to_dict("records")]
        assert_array_equal(found, model.predict(later[:30]))


@each("save", "regressor")
def test_the_manuals_recipe_prepares_the_inputs_of_onnx(entry, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text("utf-8")
    exec(re.search(r"```python\n([^`]*def prepare[^`]*)```", manual)[1], recipe := {})
    model, _, _ = fitted_on_orders(entry)
    model.to_onnx(tmp_path / "model.onnx")
    session, later = InferenceSession(tmp_path / "model.onnx"), orders(seed=1)[0]
    inputs = json.loads(session.get_modelmeta().custom_metadata_map["boostcore.inputs"])
    feed = {how["input"]: recipe["prepare"](later[how["column"]], how) for how in inputs}
    assert_allclose(session.run(None, feed)[0], model.predict(later), rtol=1e-9)


@each("explain", "regressor")
def test_shap_values_and_importances_speak_of_the_users_columns(entry):
    X = pd.DataFrame({"day": HOURS.dt.strftime("%d.%m.%Y"), "same": 1})
    model = entry.quick_model().fit(X, HOURS.dt.day_of_week)
    explanation = model.explain(X[:20], interactions=True)
    assert explanation.feature_names == ["day", "same"]
    assert explanation.data[0].tolist() == [HOURS[0].normalize(), 1]
    total = explanation.base_values + explanation.values[:, 0, 0]
    assert_allclose(total, model.predict(X[:20]), atol=1e-9)
    if hasattr(model, "feature_importances_"):
        assert_allclose(model.feature_importances_, [1, 0])


@each("monotonic_cst", "regressor")
def test_a_monotone_constraint_holds_whatever_could_be_derived(entry):
    days = pd.Series(pd.date_range("2020-01-01", periods=200))
    codes = [f"{n // 4:05}" for n in range(200)]
    y = np.arange(200) / 50 + 5 * (days.dt.day_of_week > 4) + np.arange(200) // 4 % 2
    for column in (days.astype(str), codes):
        X = pd.DataFrame({"a": column})
        steps = np.diff(entry.quick_model(monotonic_cst={"a": 1}).fit(X, y).predict(X))
        assert steps.min() >= 0 < steps.max()


def test_a_dates_parts_interact_as_its_column_may():
    X = pd.DataFrame({"day": HOURS, "x": np.arange(200) % 2})
    y = HOURS.dt.day_of_week * X["x"]
    for groups, may_interact in [([["day", "x"]], True), ([["day"], ["x"]], False)]:
        model = boostcore.GradientBoostingRegressor(n_estimators=20, interaction_cst=groups)
        values = model.fit(X, y).explain(X, interactions=True).values
        assert (abs(values[:, 0, 1]).max() > 1e-9) == may_interact


@each("warm_start", "save")
def test_a_warm_start_reads_the_columns_as_the_first_fit_did(entry):
    model, X, y = fitted_on_orders(entry, warm_start=True, n_estimators=3)
    readings = model.column_readings_
    is_ambiguous = X["ordered"].str[3:5].astype(float) <= 12
    later = pd.concat([X[is_ambiguous], X[is_ambiguous]])
    model.set_params(n_estimators=5).fit(later, np.tile(y[is_ambiguous], 2))
    assert model.column_readings_ == readings


def test_a_bagged_tree_takes_its_own_columns_with_what_is_derived_from_them():
    X, y = orders()
    model = boostcore.BaggingRegressor(max_features=0.5, random_state=0).fit(X, y)
    members = zip(model.estimators_, model.estimators_features_, strict=True)
    each_member = [tree.predict(X.iloc[:, columns]) for tree, columns in members]
    assert_allclose(np.mean(each_member, axis=0), model.predict(X))


def test_trees_and_notebooks_show_what_was_derived_and_keep_names_as_text():
    X = pd.DataFrame({"<b>day</b>": HOURS, "x": 0})
    tree = boostcore.DecisionTreeRegressor(max_features=2).fit(X, HOURS.dt.day_of_week > 4)
    assert tree.max_features_ == 2
    assert "weekday(<b>day</b>) <= 4.5" in boostcore.export_text(tree)
    page = tree._repr_mimebundle_()["text/html"]
    assert "<td>&lt;b&gt;day&lt;/b&gt;</td><td>datetime; year, month" in page
    assert "<b>day" not in page
