"""Tables as users hold them, through `fit` and `predict` of every estimator."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers.estimators import answers, each
from helpers.memory import peak_bytes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from boostcore import DecisionTreeRegressor

NAMES = list("abcde")
TOWNS = ["York", "Bath", "Ely", "Hull"]
TOWN_TARGETS = [0, 30, 10, 20]


def in_arrow(X):
    return pa.table({name: pa.array(X[:, j], from_pandas=True) for j, name in enumerate(NAMES)})


def in_pandas(dtype):
    return lambda X: pd.DataFrame(X, columns=NAMES, index=np.arange(len(X))[::-1]).astype(dtype)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


CONTAINERS = {
    "pandas": in_pandas("float64"),
    "nullable floats": in_pandas("Float32"),
    "nullable integers": in_pandas("Int16"),
    "arrow-backed": in_pandas("int64[pyarrow]"),
    "polars": lambda X: pl.DataFrame(X, schema=NAMES, orient="row").fill_nan(None).cast(pl.Int32),
    "arrow": in_arrow,
    "arrow in chunks": lambda X: pa.concat_tables([in_arrow(X[:7]), in_arrow(X[7:])]),
    "lists": lambda X: np.where(np.isnan(X), None, X).tolist(),
    "masked": lambda X: np.ma.array(np.nan_to_num(X, nan=99), mask=np.isnan(X)),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "big-endian": lambda X: X.astype(">f8"),
    "float16": lambda X: X.astype(np.float16),
    "float32": lambda X: X.astype(np.float32),
    "objects": lambda X: X.astype(object),
}

TEXT_CONTAINERS = {
    "strings": lambda cells: pd.DataFrame({"town": cells}),
    "objects": lambda cells: pd.DataFrame({"town": cells}, dtype=object),
    "categorical": lambda cells: pd.DataFrame(
        {"town": pd.Categorical(cells, [cell for cell in dict.fromkeys(cells) if cell])}
    ),
    "polars": lambda cells: pl.DataFrame({"town": cells}),
    "polars categorical": lambda cells: pl.DataFrame({"town": cells}, {"town": pl.Categorical}),
    "arrow dictionary": lambda cells: pa.table({"town": pa.array(cells).dictionary_encode()}),
    "lists": lambda cells: [[cell] for cell in cells],
}


def whole_numbers(entry):
    X, y = entry.table()
    return np.round(8 * X), y


@each()
def test_every_container_gives_the_model_of_floats_with_nan(entry):
    X, y = whole_numbers(entry)
    X[::7, 0] = X[::5, 3] = np.nan
    plain = entry.quick_model().fit(X, y)
    expected = answers(plain, X)
    for name, convert in CONTAINERS.items():
        model = entry.quick_model().fit(convert(X), y)
        assert_array_equal(answers(model, X), expected, f"fitted on {name}")
        assert_array_equal(answers(plain, convert(X)), expected, f"predicted on {name}")


@each()
def test_every_integer_dtype_gives_the_model_of_floats(entry):
    X, y = whole_numbers(entry)
    for code in "?bBhHiIqQ":
        narrow = (X > 0 if code == "?" else X if code.islower() else X + 200).astype(code)
        expected = answers(entry.quick_model().fit(narrow.astype(float), y), narrow.astype(float))
        assert_array_equal(answers(entry.quick_model().fit(narrow, y), narrow), expected, code)


@each("exact")
def test_categories_match_by_value_in_any_container(entry):
    for fit_name, fit_on in TEXT_CONTAINERS.items():
        model = entry.exact_model().fit(fit_on([*TOWNS, None] * 30), [*TOWN_TARGETS, 40] * 30)
        for name, later in TEXT_CONTAINERS.items():
            predicted = model.predict(later(["Hull", "Bath", None]))
            assert_allclose(predicted, [20, 30, 40], atol=1e-3, err_msg=f"{fit_name}, {name}")


@each("exact", "min_samples_leaf")
def test_categories_of_one_row_are_learned_where_leaves_of_one_row_are_allowed(entry):
    frame = pd.DataFrame({"town": TOWNS})
    predicted = entry.exact_model().fit(frame, TOWN_TARGETS).predict(frame)
    assert_allclose(predicted, TOWN_TARGETS, atol=0.5)


@each("supervised", "strong")
def test_default_settings_learn_text_and_booleans(entry):
    frame = pd.DataFrame({"town": TOWNS * 100, "flag": [True] * 200 + [False] * 200})
    y = np.tile(TOWN_TARGETS, 100) + 40 * frame["flag"].to_numpy()
    assert entry.default().fit(frame, y).score(frame, y) > 0.9


@each()
def test_an_unseen_category_goes_with_missing_values_or_is_an_anomaly(entry):
    model = entry.quick_model().fit(pd.DataFrame({"town": TOWNS * 30}), TOWN_TARGETS * 30)
    unseen, missing = answers(model, pd.DataFrame({"town": ["Never seen", None]}))
    if "outlier_detector" in entry.traits:
        assert unseen < missing
    else:
        assert_array_equal(unseen, missing)


@each("regressor")
@pytest.mark.parametrize("towns", [["Bath", "Ely"], [7, 9]])
def test_an_unseen_category_does_not_mean_what_missing_did(entry, towns):
    rows = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [150, 120, 30]))
    column = pd.Series(np.array([*towns, None], object)[rows], dtype="category")
    model = entry.default().fit(column.to_frame("town"), np.array([1, 2, 20])[rows])
    later = pd.Series([towns[0] + towns[1], None], dtype=object)
    unseen, missing = model.predict(later.to_frame("town"))
    # Without the column, a model would give 3.3.
    assert abs(unseen - 3.3) < 2.5
    assert missing > 15


@each("exact")
@pytest.mark.parametrize(("n_categories", "rows_each"), [(400, 40), (100_000, 4)])
def test_many_categories_are_learned(entry, n_categories, rows_each):
    rng = np.random.default_rng(0)
    n_targets = 400 if "regressor" in entry.traits and n_categories == 400 else 2
    categories = pd.DataFrame(
        {"shop": [f"shop {category}" for category in range(n_categories)]}, dtype="category"
    )
    targets = rng.permutation(n_categories) % n_targets
    rows = np.tile(np.arange(n_categories), rows_each)
    model = entry.exact_model().fit(categories.iloc[rows], targets[rows])
    assert model.score(categories, targets) > 0.97


@each("regressor")
def test_default_settings_learn_400_categories(entry):
    codes = np.tile(np.arange(400), 40)
    frame, y = pd.DataFrame({"shop": codes.astype(str)}), codes * 37 % 400
    assert entry.default().fit(frame, y).score(frame, y) > 0.9


@each()
def test_columns_match_by_name(entry):
    X, y = entry.table()
    names = ["dose [mg]", "größe", 'a<5, "x"', "", "e"]
    frame = pd.DataFrame(X, columns=names)
    model = entry.quick_model().fit(frame, y)
    assert model.feature_names_in_.tolist() == names
    shuffled = frame[names[::-1]].assign(extra="text")
    for later in (shuffled, pa.table(shuffled)):
        assert_array_equal(answers(model, later), answers(model, X))


@each()
def test_a_column_that_does_not_fit_is_named(entry):
    X, y = entry.table()
    frame = pd.DataFrame(X, columns=["age", "dose", "mass", "size", "rank"])
    model = entry.quick_model().fit(frame, y)
    twice = pd.concat([frame, frame[["dose"]]], axis=1)
    for later in (frame.drop(columns="dose"), twice, frame.assign(dose="high")):
        with pytest.raises(ValueError, match="dose"):
            answers(model, later)
    with pytest.raises(ValueError, match="dose"):
        entry.quick_model().fit(twice, y)


@each("X_val")
def test_validation_data_is_matched_to_the_schema(entry):
    X, y = entry.table()
    frame = pd.DataFrame(X, columns=NAMES).assign(a=np.where(X[:, 0] > 0, "up", "down"))
    later = pl.from_pandas(frame[NAMES[::-1]]).cast({"a": pl.Enum(["up", "other", "down"])})
    model = entry.quick_model().fit(frame, y, X_val=later, y_val=y.tolist())
    assert_allclose(model.validation_score_, model.train_score_, rtol=1e-5)


@each("exact")
def test_times_match_in_any_unit_and_zone(entry):
    steps = np.tile(np.arange(4), 30)
    waits = pd.Series(pd.to_timedelta(steps, "s")).dt.as_unit("ns")
    instants = pd.Timestamp("2024-03-31 00:59:58", tz="UTC") + waits
    zoned = instants.dt.tz_convert("Europe/Berlin")
    for fitted, later in [(waits, waits), (instants, zoned)]:
        model = entry.exact_model().fit(fitted.to_frame("t"), 10 * steps)
        in_seconds = later.dt.as_unit("s").to_frame("t")
        for frame in (in_seconds, pa.table(in_seconds), pl.from_pandas(in_seconds)):
            assert_allclose(model.predict(frame), 10 * steps, atol=1e-3)


def dated_frames(entry):
    """One table twice: with other containers, column orders, category orders, units and zones."""
    X, y = entry.table()
    instants = pd.Series(pd.to_datetime((1.7e9 + 30 * X[:, 0]).round(), unit="s", utc=True))
    towns = np.array(TOWNS)[np.digitize(X[:, 1], [-1, 0, 1])]
    first = pd.DataFrame({"t": instants.dt.as_unit("ns"), "town": towns, "size": X[:, 2]})
    later = first.assign(
        t=instants.dt.tz_convert("Asia/Tokyo").dt.as_unit("s"),
        town=pd.Categorical(towns, ["Unused", *TOWNS]),
    )
    return first, pa.table(later[["size", "town", "t"]]), y


@each()
def test_the_schema_rules_later_predictions(entry):
    first, later, y = dated_frames(entry)
    model = entry.quick_model().fit(first, y)
    assert_array_equal(answers(model, later), answers(model, first))


@each("warm_start")
def test_the_schema_rules_continued_training(entry):
    first, later, y = dated_frames(entry)
    model = entry.quick_model(warm_start=True, n_estimators=3).fit(first, y)
    model.set_params(n_estimators=6).fit(later, y)
    expected = entry.quick_model(warm_start=True, n_estimators=6).fit(first, y)
    assert_allclose(answers(model, first), answers(expected, first), atol=1e-6)


@each()
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_narrow_columns_are_not_copied_as_float64(entry, dtype):
    X = np.random.default_rng(0).integers(-9, 9, (6000, 200)).astype(dtype)
    y = (X[:, 0] > 0).astype(int)
    fold = X.nbytes if "final_estimator" in entry.traits else 0  # Stacking copies a fold's rows.
    assert peak_bytes(lambda: answers(entry.quick_model().fit(X, y), X[:100])) < 8 * X.size + fold


def sparse_table(entry):
    """Columns from nearly empty to full, with negative values, gaps and an empty column."""
    X, y = entry.table(600)
    X[np.random.default_rng(1).random(X.shape) > [0.5, 0.06, 1, 0.02, 0]] = 0
    X[::50, 1] = np.nan
    return X, y


def with_stored_zeros(X):
    matrix = sparse.csr_array(np.where((X == 0) & (np.arange(len(X)) % 30 == 0)[:, None], 77, X))
    matrix.data[matrix.data == 77] = 0
    return matrix


@each("sparse")
def test_a_sparse_matrix_gives_the_model_of_its_dense_array(entry):
    X, y = sparse_table(entry)
    plain = entry.quick_model().fit(X, y)
    forms = [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array]
    for form in [*forms, sparse.dok_array, sparse.bsr_array, with_stored_zeros]:
        model = entry.quick_model().fit(form(X), y)
        assert_array_equal(answers(model, X), answers(plain, X), form.__name__)
        assert_array_equal(answers(plain, form(X)), answers(plain, X), form.__name__)


@each("sparse", "X_val")
@pytest.mark.parametrize("training", [np.array, sparse.csr_array])
@pytest.mark.parametrize("validation", [np.array, sparse.csc_array])
def test_sparse_and_dense_tables_mix_with_weights(entry, training, validation):
    X, y = sparse_table(entry)
    weights = np.arange(400) % 3
    expected, model = (
        entry.quick_model().fit(
            first(X[:400]), y[:400], weights, X_val=then(X[400:]), y_val=y[400:]
        )
        for first, then in [(np.array, np.array), (training, validation)]
    )
    assert_array_equal(model.validation_score_, expected.validation_score_)
    assert_array_equal(answers(model, X), answers(expected, X))


@each("sparse", "exact")
def test_a_sparse_table_of_more_than_two_billion_cells_stays_sparse(entry):
    n_rows, n_columns = 220_000, 10_000
    rows = np.arange(n_rows - 1, 0, -2000)
    X = sparse.csr_array((rows * 0 + 1.0, (rows, rows * 0 + n_columns - 1)), (n_rows, n_columns))
    y = np.isin(np.arange(n_rows), rows).astype(int)
    model = entry.exact_model()
    assert peak_bytes(lambda: model.fit(X, y)) < n_rows * n_columns / 20
    assert_allclose(model.predict(X[-5000:]), y[-5000:], atol=1e-3)


@each("exact")
def test_cells_more_than_four_gigabytes_apart_are_reached(entry, tmp_path):
    # A file with holes: only the pages that are written take any room.
    wide = np.memmap(tmp_path / "wide", np.int8, "w+", shape=(80, 2**26))
    X, y = wide[:, :: 2**25], np.arange(80) // 20
    X[:, 1] = y
    assert_allclose(entry.exact_model().fit(X, y).predict(X), y, atol=1e-3)


def test_a_newcomers_slips_are_answered_with_their_remedies():
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=9), "size": range(9)})
    model = DecisionTreeRegressor().fit(frame, range(9))
    for row in (frame.iloc[0], dict(frame.iloc[0])):
        with pytest.raises(ValueError, match="predict_one"):
            model.predict(row)
        assert model.predict_one(row) == 0
