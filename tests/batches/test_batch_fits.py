"""A booster that is fitted in batches is the one that the same rows give in memory."""

import tracemalloc

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from helpers.file_tables import orders
from helpers.lazy_sources import LIBRARIES, each_library, use_batches_of, written
from helpers.processes import run_python
from helpers.shared_fits import assert_same_model, classifier, mixed_table, ranker, regressor
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

import boostcore
from boostcore.batches import boosting
from boostcore.batches.lazy_table import LazyTable
from boostcore.data.binning import bins
from boostcore.training.boosting.dataset import Dataset


@pytest.fixture
def _never_whole(monkeypatch):
    collect = LazyTable.collect

    def collect_unless_table(table):
        assert not table.name.startswith("X"), "the table was read whole"
        return collect(table)

    monkeypatch.setattr(LazyTable, "collect", collect_unless_table)


in_batches = pytest.mark.usefixtures("_never_whole")


def mixed_frame(n_rows=1500, seed=0):
    X, y = mixed_table(n_rows, seed)
    return pl.from_pandas(X), y


def assert_same_in_batches(model, X, y, **arguments):
    lazily = {name: one.lazy() if name == "X_val" else one for name, one in arguments.items()}
    found = clone(model).fit(X.lazy(), y, **lazily)
    assert_same_model(found, clone(model).fit(X, y, **arguments))
    return found


def messy_table(arrangement):
    """Dates, amounts in text, free text, categories, identifiers and missing values."""
    X, y = orders(900)
    rng = np.random.default_rng(1)
    shop, customer = rng.integers(40, size=len(X)), rng.integers(300, size=len(X))
    X = X.assign(
        shop=pd.Categorical([f"s{one}" for one in shop]),
        customer=customer * 7,
        unix=1_700_000_000 + rng.integers(10**7, size=len(X)),
        y=y + np.sin(shop) + 2 * np.sin(customer * 9.0) + 3 * X["remark"].str.contains("very very"),
    )
    if arrangement == "blocks":
        X = X.sort_values("packed")
    if arrangement == "duplicates":
        X = X.iloc[rng.integers(400, size=len(X))]
    # These have no value in the first batches.
    late = np.arange(len(X)) >= 500
    X = X.assign(note=X["zip"].where(late), extra=X["count"].where(late))
    # All missing values of this one lie in batches that have nothing else.
    X["kind"] = pd.Series(rng.choice(["a", "b"], len(X)), X.index).where(np.arange(len(X)) >= 400)
    return X.reset_index(drop=True)


@in_batches
@pytest.mark.parametrize(
    ("name", "arrangement"), [("polars", "random"), ("arrow", "duplicates"), ("duckdb", "blocks")]
)
def test_the_default_fit_of_a_messy_table(name, arrangement, tmp_path):
    frame, library = messy_table(arrangement), LIBRARIES[name]
    source, features = library.scan(written(frame, tmp_path)), list(frame.columns.drop("y"))
    X, y = library.select(source, features), library.select(source, ["y"])
    model = boostcore.GradientBoostingRegressor(random_state=0)
    expected = clone(model).fit(library.collect(X), frame["y"])
    assert_same_model(model.fit(X, y), expected)
    assert model._ensemble.derived
    assert model._schema.derived
    assert model._schema.categories[features.index("kind")] == ("a", "b", None)
    assert (model.folds_ == "random") == (arrangement == "random")


@in_batches
@each_library
def test_columns_are_named_for_labels_weights_offsets_groups_and_validation(library, tmp_path):
    def table(seed):
        X, signal = mixed_table(seed=seed)
        rng = np.random.default_rng(seed)
        # The first shops, and the whole first batch, have only rows of weight 0.
        weights = rng.integers(3, size=len(X)) * (np.arange(len(X)) > 250)
        vectors = {"label": np.where(signal > 1, "high", "low"), 'the "weight"': weights}
        vectors |= {"start": rng.normal(size=len(X)) / 9, "family": rng.integers(99, size=len(X))}
        vectors = dict(list(vectors.items())[: 3 if seed else 4])
        return X, vectors, library.scan(written(X.assign(**vectors), tmp_path, f"{seed}.parquet"))

    def arguments(training, validation):
        names = ("y", "sample_weight", "offset", "groups", "y_val", "sample_weight_val")
        return dict(zip((*names, "offset_val"), [*training, *validation], strict=True))

    (X, vectors, source), (X_val, vectors_val, source_val) = table(0), table(1)
    model = classifier(n_estimators=20, n_iter_no_change=3, level_statistics=True)
    found = clone(model).fit(source, X_val=source_val, **arguments(vectors, vectors_val))
    model.fit(X, X_val=X_val, **arguments(vectors.values(), vectors_val.values()))
    assert_same_model(found, model)


@in_batches
@pytest.mark.parametrize("is_lean", [False, True])
def test_bins_from_a_sample_of_the_weighted_rows(is_lean, monkeypatch):
    monkeypatch.setattr(bins, "_SAMPLE_ROWS", 300)
    monkeypatch.setattr(boosting, "_MAX_BYTES_TO_KEEP_TWICE", 0 if is_lean else 10**9)
    X, y = mixed_frame()
    model = classifier(max_bins=16, class_weight={0: 0, 1: 1, 2: 3}, level_statistics=True)
    assert_same_in_batches(model, X, np.digitize(y, [0, 1]))


@in_batches
def test_a_lean_table_whose_features_are_screened(monkeypatch):
    use_batches_of(30_000, monkeypatch)
    monkeypatch.setattr(boosting, "_MAX_BYTES_TO_KEEP_TWICE", 0)
    monkeypatch.setattr(boosting, "_MIN_MAPPED_ROWS", 0)
    laid_out, with_features = [], Dataset.with_features

    def count_features(data, added, pool):
        laid_out.append(added.sum())
        return with_features(data, added, pool)

    monkeypatch.setattr(Dataset, "with_features", count_features)
    X = np.random.default_rng(0).normal(size=(40_000, 66))
    model = regressor(n_estimators=6, max_leaf_nodes=63, learning_rate=0.1, max_bins=40)
    assert_same_in_batches(model, pl.DataFrame(X), X[:, :25].sum(axis=1))
    assert 0 < max(laid_out) < 66


@in_batches
@pytest.mark.parametrize(
    "parameters",
    [
        {"cv": TimeSeriesSplit(3), "n_iter_no_change": 2},
        {"cv": GroupKFold(3), "n_iter_no_change": 2},
        {"scoring": "r2", "n_iter_no_change": 2},
        {"max_bins": 1000, "loss": "absolute_error", "subsample": 0.5},
        {"categorical_features": ["count", "shop"], "monotonic_cst": {"size": 1}},
    ],
)
def test_parameters(parameters):
    X, y = mixed_frame()
    groups = {"groups": X["item"]} if isinstance(parameters.get("cv"), GroupKFold) else {}
    assert_same_in_batches(regressor(**parameters), X, y, **groups)


@in_batches
def test_ranking_survival_and_several_targets():
    X, y = mixed_frame()
    rows = X.with_columns(grade=np.digitize(y, [0, 1]), query=np.arange(len(X)) // 70).lazy()
    expected = ranker().fit(X, np.digitize(y, [0, 1]), qid=np.arange(len(X)) // 70)
    found = ranker().fit(rows, "grade", qid="query")
    assert_same_model(found, expected)
    whole = rows.collect()
    score = expected.score(X, whole["grade"], qid=whole["query"])
    assert found.score(rows, "grade", qid=rows.select("query")) == score

    two = pl.DataFrame({"event": y < 2, "time": np.exp(-y)})
    for model in (boostcore.GradientBoostingSurvival(n_estimators=4, random_state=0), regressor()):
        found = clone(model).fit(X.lazy(), two.lazy())
        assert_same_model(found, model.fit(X, two))
        assert found._target_names == model._target_names
        assert found.score(X.lazy(), two.lazy()) == model.score(X, two)


@in_batches
@pytest.mark.parametrize("level_statistics", [False, True])
def test_a_warm_start(level_statistics):
    X, y = mixed_frame()
    found, expected = (
        regressor(warm_start=True, level_statistics=level_statistics)
        .fit(table, y)
        .set_params(n_estimators=7)
        .fit(table, y)
        for table in (X.lazy(), X)
    )
    assert bool(found._ensemble.derived) == level_statistics
    assert_same_model(found, expected)


@in_batches
def test_validation_rows_in_memory_watched_rows_and_callbacks():
    (X, y), (X_val, y_val), rounds = mixed_frame(), mixed_table(400, 1), []
    arguments = {"X_val": X_val, "y_val": y_val, "watch": {"test": (X_val, y_val)}}
    found = regressor().set_callbacks(lambda report: rounds.append(report.round))
    assert_same_model(found.fit(X.lazy(), y, **arguments), regressor().fit(X, y, **arguments))
    assert rounds == [1, 2, 3, 4]


def test_lazy_rows_beside_training_rows_in_memory():
    (X, y), (X_val, y_val) = mixed_frame(), mixed_frame(400, 1)
    lazy = X_val.with_columns(y=y_val).lazy()
    found = regressor().fit(
        X, pl.LazyFrame({"y": y}), X_val=lazy, y_val="y", watch={"test": (lazy, "y")}
    )
    expected = regressor().fit(X, y, X_val=X_val, y_val=y_val, watch={"test": (X_val, y_val)})
    assert_same_model(found, expected)


def test_code_that_reads_the_columns_gets_them():
    def scorer(model, X, y):
        return -np.average(abs(model.predict(X) - y), weights=X["count"])

    X, y = mixed_frame()
    assert_same_in_batches(regressor(scoring=scorer, n_iter_no_change=2), X, y)
    model = regressor(init=make_pipeline(make_column_transformer(("passthrough", [0])), Ridge()))
    found, expected = (clone(model).fit(table, y) for table in (X.lazy(), X))
    np.testing.assert_array_equal(found.predict(X.lazy()), expected.predict(X))


@in_batches
def test_arrow_datasets_with_partitions_a_filter_or_a_pandas_index(tmp_path):
    X, y = mixed_table()
    frame = X.assign(y=y, part=np.arange(len(X)) // 400).set_axis(np.arange(len(X))[::-1] ** 2)
    frame.to_parquet(tmp_path, partition_cols=["part"])
    dataset = ds.dataset(tmp_path, partitioning="hive")
    for source in (dataset, dataset.filter(ds.field("size") > 0), ds.dataset(dataset.to_table())):
        table = source.to_table()
        found = regressor().fit(source, "y")
        assert_same_model(found, regressor().fit(table.drop_columns("y"), table["y"]))
        assert list(found.feature_names_in_) == [*X.columns, "part"]


@in_batches
def test_dates_that_column_types_declares_and_the_durations_of_duckdb():
    X, y = orders(700)
    X = X[["packed"]].assign(waited=X["packed"] - pd.Timestamp("2021-01-01 0:0:0.25", tz="UTC"))
    model = regressor(column_types={"packed": "datetime"})
    assert_same_in_batches(model, pl.from_pandas(X), y)
    waits = duckdb.connect().from_arrow(pa.table(X[["waited"]]))
    assert_same_model(regressor().fit(waits, y), regressor().fit(X[["waited"]], y))


def test_a_stream_is_read_whole():
    X, y = mixed_table()
    table, expected = pa.table(X.assign(y=y)), regressor().fit(X, y)
    assert_same_model(regressor().fit(table.to_reader(100), "y"), expected)
    found = regressor().fit(table.drop_columns("y").to_reader(), table.select(["y"]).to_reader())
    assert_same_model(found, expected)
    np.testing.assert_array_equal(found.predict(table.to_reader(100)), expected.predict(X))


def test_only_the_bins_are_held(tmp_path, monkeypatch):
    use_batches_of(1000, monkeypatch)
    monkeypatch.setattr(bins, "_SAMPLE_ROWS", 1000)
    # Every batch of nullable numbers is copied by NumPy, whose memory can be traced.
    values = np.random.default_rng(0).normal(size=(30_000, 40))
    frame = pl.DataFrame(np.where(values > 2, np.nan, values * 99), nan_to_null=True).cast(pl.Int64)
    peaks = []
    for X in (frame.lazy(), frame):
        tracemalloc.start()
        regressor(max_bins=32).fit(X, values[:, 0])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] < peaks[1] - 0.75 * values.nbytes


def test_a_bar_shows_each_reading(capsys):
    X, y = mixed_frame()
    regressor(verbose=1).fit(X.lazy(), y)
    shown = capsys.readouterr().err
    assert "reading X: 100%" in shown
    assert "binning X: 100%" in shown
    regressor(verbose=2).fit(X.lazy(), y)
    assert "%" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, y[:-1]), "X has 1500 rows and y has 1499"),
        (lambda X, y: (X.head(700), y), "X has 700 rows and y has 1500"),
        (lambda X, y: (X.head(0), y), "X has 0 sample"),
        (lambda X, y: (X, y[:0]), "0 sample"),
        (lambda X, y: (X, pl.col("size")), "a column's name, not Expr"),
        (lambda X, y: (X, None), "requires y"),
        (lambda X, y: (X, "price"), "y names the column 'price', which X lacks"),
        (lambda X, y: (X.select("size"), "size"), "0 feature"),
        (lambda X, y: (X, "late"), "y contains NaN or a missing value, first in row 0"),
        (lambda X, y: (X.with_columns(pair=pl.concat_list("size", "size")), y), "Column 'pair'"),
    ],
)
def test_bad_input_is_named(change, message):
    X, y = mixed_frame()
    with pytest.raises((TypeError, ValueError), match=message):
        regressor().fit(*change(X.lazy(), y))


def test_neither_dask_nor_another_library_is_imported(tmp_path):
    path = written(mixed_table()[0], tmp_path)
    code = f"""
import sys, polars, boostcore
rows = polars.scan_parquet({str(path)!r})
boostcore.GradientBoostingRegressor(n_estimators=2).fit(rows, "size").score(rows, "size")
print(*sys.modules)
"""
    assert {"dask", "distributed", "duckdb"}.isdisjoint(run_python("-c", code).split())
