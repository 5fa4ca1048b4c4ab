"""Every container of the same values gives the same schema and the same table."""

import dataclasses
import datetime as dt
import json
import pickle
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from boostcore._table.compressed import is_canonical
from boostcore.data.schema import read_training_table
from boostcore.data.table import CORE_DTYPES

NAN = np.nan


def dense(table):
    values = table.values
    parts = values if isinstance(values, tuple) else [values]
    assert all(part.dtype in CORE_DTYPES for part in parts)
    if sparse.issparse(values):
        values = values.toarray()
    elif isinstance(values, tuple):
        values = np.column_stack([column.astype(float) for column in values])
    assert values.shape == (table.n_rows, table.n_columns)
    return values.astype(float)


def in_pandas(dtype):
    return lambda cells: pd.DataFrame({"a": pd.Series(cells, dtype=dtype)})


def in_polars(dtype=None):
    return lambda cells: pl.DataFrame({"a": pl.Series(cells, dtype=dtype)})


def in_arrow(dtype=None):
    return lambda cells: pa.record_batch({"a": pa.array(cells, dtype)})


def in_chunks(dtype):
    def build(cells):
        parts = [[], cells[:1], cells[1:], []]
        return pa.table({"a": pa.chunked_array([pa.array(part, dtype) for part in parts])})

    return build


def in_lists(cells):
    return [[cell] for cell in cells]


def in_masked(filler):
    def build(cells):
        filled = [filler if cell is None else cell for cell in cells]
        return np.ma.array(filled, mask=[cell is None for cell in cells])[:, None]

    return build


def with_gap(gap):
    return lambda cells: in_pandas(object)([gap if cell is None else cell for cell in cells])


def with_null_entry(cells):
    chunks = [pa.array(part, pa.string()) for part in (cells[:1], cells[1:])]
    encoded = [chunk.dictionary_encode(null_encoding="encode") for chunk in chunks]
    return pa.table({"a": pa.chunked_array(encoded)})


ANY = [in_pandas(object), in_polars(), in_arrow(), in_lists, with_gap(pd.NA), with_gap(pd.NaT)]
TOWNS = ["zed", "York", "unused", "Bath", "größe", "", *map(str, range(300))]
TEXT = [
    *ANY,
    with_gap(NAN),
    in_masked("?"),
    with_null_entry,
    *map(in_pandas, ["str", "string[python]", "category", pd.CategoricalDtype(TOWNS)]),
    in_pandas(pd.ArrowDtype(pa.string())),
    *map(in_polars, [pl.Categorical, pl.Enum(TOWNS), pl.Object]),
    in_arrow(pa.string_view()),
    in_arrow(pa.binary()),
    in_chunks(pa.large_string()),
    in_chunks(pa.dictionary(pa.int8(), pa.string())),
    in_arrow(pa.dictionary(pa.uint8(), pa.string())),
    lambda cells: np.array(cells, np.dtypes.StringDType(na_object=None))[:, None],
]
INTEGERS = [
    *ANY,
    in_masked(5),
    *map(in_pandas, ["Int64", "UInt64", "int64[pyarrow]"]),
    in_polars(pl.Int128),
    in_polars(pl.Decimal(30, 0)),
    in_chunks(pa.int64()),
]
NUMBERS = [
    *INTEGERS,
    *map(in_pandas, ["float16", "Float32", "Int8", pd.SparseDtype(float)]),
    *map(in_polars, [pl.Float32, pl.UInt8, pl.Decimal(9, 2)]),
    in_arrow(pa.decimal128(9, 2)),
    in_arrow(pa.float16()),
    lambda cells: np.array(cells, ">f8")[:, None],
    lambda cells: np.array(cells, np.longdouble)[:, None],
    lambda cells: np.array(cells, float).astype([("a", "f4")]),
]
# Short columns are read by another route than long ones.
lengths = pytest.mark.parametrize("repeats", [1, 100])


@lengths
@pytest.mark.parametrize("build", TEXT)
def test_text_is_coded_by_value(build, repeats):
    schema, table = read_training_table(build(["York", None, "größe", "Bath", ""] * repeats))
    assert schema.categories == (("", "Bath", "York", "größe", None),)
    assert_array_equal(schema.n_categories, np.int32([5]), strict=True)
    assert_array_equal(table.values[0], np.int8([2, 4, 3, 1, 0] * repeats), strict=True)
    later = schema.read(build(["größe", "zed", None, "Bath"] * repeats))
    assert_array_equal(later.values[0], np.int8([3, -1, 4, 1] * repeats), strict=True)


@lengths
@pytest.mark.parametrize("build", NUMBERS)
def test_numbers_read_as_floats_with_nan(build, repeats):
    X = build([7, None, 0, 100] * repeats)
    schema, table = read_training_table(X)
    assert schema.n_categories.tolist() == [-1]
    for result in (table, schema.read(X)):
        assert_array_equal(dense(result)[:, 0], [7, NAN, 0, 100] * repeats)
    schema, table = read_training_table(X, [0])
    assert json.dumps(schema.categories) == "[[0, 7, 100, null]]"
    assert_array_equal(table.values[0], [1, 3, 0, 2] * repeats)
    assert_array_equal(dense(schema.read(np.array([[7.0], [8.0], [NAN]])))[:, 0], [1, -1, 3])


@lengths
@pytest.mark.parametrize("build", INTEGERS)
def test_long_identifiers_stay_apart_beside_gaps(build, repeats):
    schema, table = read_training_table(build([2**60 + 1, None, 2**60] * repeats), [0])
    assert schema.categories == ((2**60, 2**60 + 1, None),)
    assert_array_equal(table.values[0], [1, 2, 0] * repeats)


@pytest.mark.parametrize("build", [*ANY, in_pandas("boolean"), in_chunks(pa.bool_())])
def test_booleans_are_numbers(build):
    schema, table = read_training_table(build([True, None, False]))
    assert schema.kinds == ("number",)
    assert_array_equal(dense(table)[:, 0], [1, NAN, 0])


@pytest.mark.parametrize("build", ANY)
def test_decimals_round_as_their_text(build):
    texts = [f"{value:.9f}" for value in np.random.default_rng(0).normal(0, 1e8, 200)]
    _, table = read_training_table(build([Decimal(text) for text in texts]))
    assert_array_equal(table.values[0], [float(text) for text in texts])


@lengths
@pytest.mark.parametrize("build", [*TEXT, *NUMBERS[:6], in_pandas(float)])
def test_an_all_missing_column_has_any_kind(build, repeats):
    gaps = build([None] * 2 * repeats)
    for cell, expected in [("York", -1), (1.5, NAN), (dt.date(2020, 1, 1), NAN)]:
        schema, _ = read_training_table([[cell]])
        assert_array_equal(dense(schema.read(gaps))[:, 0], [expected] * 2 * repeats)
    schema, _ = read_training_table(gaps)
    assert schema.n_categories.tolist() == [-1]
    assert_array_equal(dense(schema.read([["York"]])), [[NAN]])


INSTANT = dt.datetime(2023, 11, 14, 22, 13, 20, 123000)
EAST = dt.timezone(dt.timedelta(hours=9))
TIMES = {
    "instant": (INSTANT, 1_700_000_000.123),
    "zoned": (INSTANT.replace(tzinfo=dt.UTC).astimezone(EAST), 1_700_000_000.123),
    "early": (dt.datetime(1969, 12, 31, 23, 59, 58, 500000), -1.5),
    "date": (dt.date(1970, 1, 3), 172_800),
    "duration": (dt.timedelta(days=-1, milliseconds=250), -86_399.75),
    "time": (dt.time(1, 0, 1, 500000), 3601.5),
}


@pytest.mark.parametrize("build", [*ANY, in_pandas(None)])
@pytest.mark.parametrize("case", TIMES)
def test_times_are_seconds(build, case):
    value, seconds = TIMES[case]
    schema, table = read_training_table(build([value, None]))
    assert_array_equal(table.values[0], [seconds, NAN])
    assert_array_equal(schema.read([[value]]).values[0], [seconds])


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_instants_have_the_same_bits_in_every_unit_and_zone(unit):
    ticks = np.random.default_rng(0).integers(-(10**12), 4 * 10**12, 300)
    instants = ticks.astype("M8[ms]")
    schema, expected = read_training_table(instants.astype(object)[:, None])
    np.testing.assert_allclose(expected.values[0], ticks / 1000, rtol=1e-15)
    array = instants.astype(f"M8[{unit}]")
    frame = pd.DataFrame({"a": pd.Series(array).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")})
    for X in [
        array[:, None],
        array[:, None].astype(f">M8[{unit}]"),
        frame,
        frame.to_numpy(),
        frame.astype("category"),
        pl.from_pandas(frame),
        pa.table(frame),
    ]:
        assert_array_equal(schema.read(X).values[0], expected.values[0])


def test_the_hour_that_a_clock_repeats_stays_two_hours():
    first = dt.datetime(2023, 10, 29, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"))
    cells = [first.replace(fold=1), first, first.replace(fold=1)]
    _, table = read_training_table(in_lists(cells))
    assert_array_equal(table.values[0], [cell.timestamp() for cell in cells])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_short_frame_of_mixed_numbers_is_not_rounded(convert):
    X = convert(pd.DataFrame({"a": np.int32([2**24 + 1]), "b": np.float32([0.5])}))
    assert_array_equal(dense(read_training_table(X)[0].read(X)), [[2**24 + 1, 0.5]])


def test_arrow_and_polars_numbers_are_not_copied():
    numbers = np.arange(1000, dtype=np.float32)
    table = pa.table({"a": numbers})
    for X in (table, pl.from_arrow(table), table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert np.shares_memory(read_training_table(X)[1].values[0], numbers)


def test_periods_are_their_start_and_intervals_are_categories():
    frame = pd.DataFrame(
        {"p": pd.period_range("1970-01", periods=2, freq="M"), "i": pd.cut([5, 1], [0, 2, 9])}
    )
    schema, table = read_training_table(frame)
    for result in (table, schema.read(frame.to_numpy())):
        assert_array_equal(dense(result), [[0, 1], [31 * 86_400, 0]])


@pytest.mark.parametrize("dtype", sorted(CORE_DTYPES, key=str))
def test_usable_arrays_are_not_copied(dtype):
    X = np.ones((600, 6), dtype)[::-2, ::2]
    X.flags.writeable = False
    schema, table = read_training_table(X)
    assert table.values is X
    assert schema.read(X).values is X
    frame = pd.DataFrame(X, copy=False)
    assert all(np.shares_memory(column, X) for column in schema.read(frame).values)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore:.*matrix")
def test_odd_arrays_read_as_their_plain_copy():
    X = np.arange(6.0).reshape(3, 2)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(3, 2)
    schema, _ = read_training_table(X)
    for odd in [unaligned, np.matrix(X), np.ma.array(X), X.astype(object), X.astype(str), list(X)]:
        assert_array_equal(dense(read_training_table(odd)[1]), X)
        assert_array_equal(dense(schema.read(odd)), X)
    assert schema.read(unaligned).values.flags.aligned
    assert schema.read(X.astype(np.float16)).values.dtype == np.float32


def test_lists_and_string_arrays_keep_numbers_beside_text():
    rows = [[1.5, "b", "07"], [-np.inf, "a", "03"]]
    for X in (rows, np.array(rows)):
        schema, table = read_training_table(X)
        assert schema.categories == ((), ("a", "b"), ("03", "07"))
        assert_array_equal(dense(table), [[1.5, 1, 1], [-np.inf, 0, 0]])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_match_by_name(make):
    schema, _ = read_training_table(make({"dose [mg]": [1], 'a<5, "x"': [2], "größe": [3]}))
    assert schema.names == ("dose [mg]", 'a<5, "x"', "größe")
    later = {"größe": [6], "dose [mg]": [4], 'a<5, "x"': [5]}
    for X in (make(later), make({"extra": [[1, 2]], **later}), [[4, 5, 6]], np.array([[4, 5, 6]])):
        assert_array_equal(dense(schema.read(X)), [[4, 5, 6]])
    with pytest.raises(ValueError, match="now missing:\n- größe"):
        schema.read(make({"dose [mg]": [1], 'a<5, "x"': [2], "size": [3]}))
    with pytest.raises(ValueError, match="'größe' of X: it holds text values, but held number"):
        schema.read(make({**later, "größe": ["6"]}))


def test_numbered_columns_follow_their_labels():
    frame = pd.DataFrame([[1, 2, 3]])
    schema, _ = read_training_table(frame)
    assert (schema.names, schema.label(2)) == (None, "x2")
    assert_array_equal(dense(schema.read(frame[[2, 0, 1]])), [[1, 2, 3]])
    assert_array_equal(dense(schema.read(frame.set_axis(list("cba"), axis=1))), [[1, 2, 3]])
    with pytest.raises(ValueError, match=r"X has 4 features, but \w+ is expecting 3"):
        schema.read(pd.DataFrame([[0, 1, 2, 3]]))


def test_duplicate_names_are_refused():
    twice = pd.DataFrame([[1, 2]], columns=["a", "a"])
    for read in (read_training_table, read_training_table(twice.iloc[:, :1])[0].read):
        with pytest.raises(ValueError, match="duplicate column names:\n- a"):
            read(twice)


def test_a_saved_pandas_index_is_no_feature():
    table = pa.table(pd.DataFrame({"a": [1, 2, 3]}, index=[9, 2, 4]))
    assert table.num_columns == 2
    for X in (table, pl.from_arrow(table)):
        assert read_training_table(X)[0].names == ("a",)


@pytest.mark.parametrize(
    ("fitted", "later", "codes"),
    [
        (["07", "12", "A1"], [12, 7, 8], [1, 0, -1]),
        (["07", "12", "A1"], ["7", "12"], [-1, 1]),
        (["True", "maybe"], [True, False], [0, -1]),
        ([5, "a", -2, 0], ["a", "5", -2.0, 0], [3, 2, 1, 0]),
        ([0.1, 0.2], np.float32([0.2, 0.3]), [1, -1]),
        (np.float32([0.1, 0.2]), [0.2, 0.3], [1, -1]),
    ],
)
def test_a_category_matches_in_another_spelling(fitted, later, codes):
    schema, _ = read_training_table(in_lists(fitted), [0])
    assert_array_equal(schema.read(in_lists(later)).values[0], codes)


@pytest.mark.parametrize(
    ("fitted", "later", "message"),
    [
        (["York"], [0], "holds number values"),
        ([1, 2], ["York"], "holds text values"),
        (["07", "7"], [7], "could be the category '07' or '7'"),
    ],
)
def test_categories_that_cannot_match_are_refused(fitted, later, message):
    schema, _ = read_training_table(in_lists(fitted), [0])
    with pytest.raises(ValueError, match=f"'x0'.*{message}"):
        schema.read(in_lists(later))


@pytest.mark.parametrize(("n_categories", "dtype"), [(128, "i1"), (129, "i2"), (100_000, "i4")])
def test_codes_are_as_narrow_as_the_categories_allow(n_categories, dtype):
    ranks = np.random.default_rng(0).permutation(n_categories)
    frame = pl.DataFrame({"a": [f"{rank:06}" for rank in ranks]})
    assert_array_equal(
        read_training_table(frame, ["a"])[1].values[0], ranks.astype(dtype), strict=True
    )


@pytest.mark.parametrize("n_categories", [3, 127, 128, 129, 2000])
@pytest.mark.parametrize(
    "build", [in_pandas("category"), in_polars(pl.Categorical), in_arrow(), in_masked("?")]
)
def test_codes_agree_with_a_plain_look_up(build, n_categories):
    rng = np.random.default_rng(n_categories)
    fitted = [f"v{j}" for j in rng.permutation(5000) % n_categories]
    schema, _ = read_training_table(build(fitted))
    positions = {text: j for j, text in enumerate(sorted(set(fitted)))}
    later = [*rng.choice(fitted, 4000).tolist(), "new"]
    for cells in (later, [None, *later], later[-40:]):
        expected = [positions.get(cell, -1) for cell in cells]
        assert_array_equal(schema.read(build(cells)).values[0], expected)


@pytest.mark.parametrize("selection", [["b"], [1], np.array([False, True]), pd.Index(["b"])])
def test_categorical_features_are_names_positions_or_a_mask(selection):
    schema, _ = read_training_table(pd.DataFrame({"a": [1, 2], "b": [1, 2]}), selection)
    assert schema.n_categories.tolist() == [-1, 2]
    assert schema.positions(selection, "columns").tolist() == [1]


@pytest.mark.parametrize("selection", [["c"], [2], [-1], [True], [0.5], "a", 1])
def test_a_bad_selection_names_the_parameter(selection):
    with pytest.raises(ValueError, match="categorical_features"):
        read_training_table(pd.DataFrame({"a": [1], "b": [1]}), selection)


def test_the_schema_is_plain_data():
    frame = pd.DataFrame({"a": [np.str_("x"), np.int8(2)], "b": [Decimal("0.5"), np.True_]})
    schema, table = read_training_table(frame, ["b"])
    assert json.loads(json.dumps(dataclasses.asdict(schema)))["categories"] == [
        [2, "x"],
        [0.5, True],
    ]
    assert_array_equal(dense(pickle.loads(pickle.dumps(schema)).read(frame)), dense(table))


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.ones(3), ValueError, "Reshape your data"),
        (pd.Series([1.0]), ValueError, "Reshape your data"),
        (pl.Series([1.0]), ValueError, "Reshape your data"),
        (sparse.coo_array(np.ones(3)), ValueError, "Reshape your data"),
        (np.ones((2, 1, 2)), ValueError, "3D"),
        (None, ValueError, "must be a table"),
        (np.ones((0, 1)), ValueError, r"0 sample\(s\)"),
        (pl.DataFrame({"a": []}), ValueError, r"0 sample\(s\)"),
        (np.ones((3, 0)), ValueError, r"0 feature\(s\) \(shape=\(3, 0\)\) while a minimum of 1"),
        (np.ones((2, 1), complex), ValueError, "Complex data not supported"),
        ([[1, 2], [3]], ValueError, "differ in length"),
        ([["a", 2], [3]], ValueError, "differ in length"),
        ([[{"a": 1}]], TypeError, "'x0'.*argument must be .* string.* number"),
        (pl.DataFrame({"a": [[1]]}), TypeError, "Column '(a|x0)'"),
        ([[1], [INSTANT]], ValueError, "mixes datetime and number"),
        (pl.LazyFrame({"a": [1]}), TypeError, "collect"),
    ],
)
def test_what_is_no_table_is_refused(X, error, message):
    for read in (read_training_table, read_training_table([[1.0]])[0].read):
        with pytest.raises(error, match=message):
            read(X)


SPARSE = np.array([[0, 2, 0], [-1, 0, 0], [5, 3, 0]], np.float32)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_sparse_forms_stay_sparse(form):
    schema, table = read_training_table(sparse.coo_array(SPARSE).asformat(form))
    assert type(table.values) is (sparse.csc_array if form == "csc" else sparse.csr_array)
    assert_array_equal(dense(table), SPARSE)
    assert_array_equal(dense(schema.read(SPARSE)), SPARSE)


def test_sparse_duplicates_are_summed_in_a_copy():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    values = read_training_table(X)[1].values
    assert (values.indices.tolist(), values.data.tolist()) == ([0, 2], [2, 5])
    assert (X.indices.tolist(), X.data.tolist()) == ([2, 0, 2], [1, 2, 4])
    X.indices[0] = 3
    with pytest.raises(ValueError, match="malformed"):
        read_training_table(X)


def test_sparse_categories_have_the_codes_of_dense_ones():
    X = sparse.csc_array(SPARSE)
    schema, table = read_training_table(X, [0, 2])
    assert schema == read_training_table(SPARSE, [0, 2])[0]
    assert table.values.nnz == X.nnz
    assert_array_equal(dense(table), [[0, 2, 0], [1, 0, 0], [2, 3, 0]])
    assert_array_equal(X.toarray(), SPARSE)
    without_zero, _ = read_training_table(SPARSE[1:], [0])
    assert_array_equal(dense(without_zero.read(X))[:, 0], [-1, 0, 1])


def test_a_frame_of_sparse_columns_stays_sparse():
    frame = pd.DataFrame(SPARSE, columns=list("abc")).astype(pd.SparseDtype("float32", 0))
    schema, table = read_training_table(frame)
    for result in (table, schema.read(frame[["c", "a", "b"]])):
        assert result.values.nnz == 4
        assert_array_equal(dense(result), SPARSE)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_compressed_indices_are_canonical_if_each_run_ascends_within_bounds(dtype):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(500):
        runs = [rng.integers(-1, 9, rng.integers(3)) for _ in range(rng.integers(1, 5))]
        starts = np.cumsum([0, *map(len, runs)], dtype=dtype)
        verdicts.append(all((np.diff([-1, *run, 8]) > 0).all() for run in runs))
        assert is_canonical(starts, np.concatenate(runs, dtype=dtype), 8) == verdicts[-1]
    assert 0.2 < np.mean(verdicts) < 0.8
    for starts in ([0, 3, 2], [1, 1, 2], [0, 1, 1], [0, -1, 2]):
        assert not is_canonical(np.array(starts, dtype), np.arange(2, dtype=dtype), 8)
