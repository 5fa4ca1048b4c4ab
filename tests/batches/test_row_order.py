"""Rows that may not match their targets or predictions are refused."""

import itertools

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from helpers.shared_fits import assert_same_model, regressor
from polars.io.plugins import register_io_source

import boostcore

N_ROWS = 1000
rng = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {
        "id": rng.permutation(N_ROWS),
        "shop": np.arange(N_ROWS) % 7,
        "word": [f"word {row % 50}" for row in range(N_ROWS)],
        "y": rng.normal(size=N_ROWS),
    }
)
SHOPS = pl.DataFrame({"shop": range(7), "area": range(7)})


@pytest.fixture(scope="module")
def model():
    return regressor().fit(ROWS.select("id"), ROWS["y"])


def sql(query):
    connection = duckdb.connect()
    connection.register("sales", ROWS.to_arrow())
    connection.register("shops", SHOPS.to_arrow())
    return connection.sql(query)


def split(query):
    if isinstance(query, pl.LazyFrame):
        return query.drop("y"), query.select("y")
    return query.project("* EXCLUDE (y)"), query.project("y")


def whole(query):
    return query.collect() if isinstance(query, pl.LazyFrame) else query.pl()


rows, shops = ROWS.lazy(), SHOPS.lazy()
UNORDERED = {
    "join": lambda: rows.join(shops, on="shop", how="left"),
    "group_by": lambda: rows.group_by("id").agg(pl.col("y").max()).filter(pl.col("y") > -9),
    "unique": lambda: pl.concat([rows, rows.unique()]),
    "join after a sort": lambda: rows.sort("id").join(shops, on="shop"),
    "JOIN": lambda: sql("FROM sales JOIN shops USING (shop)"),
    "GROUP BY": lambda: sql("SELECT id, max(y) AS y FROM sales GROUP BY id"),
    "DISTINCT": lambda: sql("SELECT DISTINCT * FROM sales"),
    "OVER": lambda: sql("FROM sales QUALIFY rank() OVER (PARTITION BY shop ORDER BY y) > 1"),
    "SAMPLE": lambda: sql("FROM sales USING SAMPLE 500"),
}
means = rows.group_by("shop").agg(top=pl.col("id").max())
ORDERED = {
    "join": lambda: rows.join(means, on="shop", how="left", maintain_order="left"),
    "group_by": lambda: rows.group_by("id", maintain_order=True).agg(pl.col("y").max()),
    "unique": lambda: rows.unique(maintain_order=True).reverse(),
    "windows": lambda: rows.sort("id").group_by_dynamic("id", every="2i").agg(pl.col("y").max()),
    "join_asof": lambda: rows.sort("id").join_asof(shops, left_on="id", right_on="area"),
    "function": lambda: rows.map_batches(lambda frame: frame).filter(pl.col("shop") > 1),
    "LIMIT": lambda: sql("SELECT *, row_number() OVER () AS n FROM sales WHERE y < 1 LIMIT 600"),
    "UNION ALL": lambda: sql("FROM sales UNION ALL FROM sales"),
    "ORDER BY a sum": lambda: sql("FROM sales ORDER BY id + 1 DESC, word"),
}


@pytest.mark.parametrize("step", UNORDERED)
def test_a_query_without_a_defined_order_is_refused_until_it_is_sorted(step, model):
    query = UNORDERED[step]()
    calls = [
        lambda: regressor().fit(*split(query)),
        lambda: regressor().fit(split(query)[0], whole(query)["y"]),
        lambda: regressor().fit(whole(query).drop("y"), split(query)[1]),
        lambda: boostcore.DecisionTreeRegressor().fit(*split(query)),
        lambda: model.predict(query),
        lambda: model.score(*split(query)),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="may give its rows in any order"):
            call()
    if step != "SAMPLE":
        assert_fits_as_in_memory(query.sort("id"))


@pytest.mark.parametrize("make", ORDERED.values(), ids=ORDERED)
def test_a_query_with_a_defined_order_is_taken(make):
    assert_fits_as_in_memory(make())


def assert_fits_as_in_memory(query):
    frame = whole(query)
    expected = regressor().fit(frame.drop("y"), frame["y"])
    assert_same_model(regressor().fit(*split(query)), expected)
    assert_same_model(regressor().fit(query, "y"), expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (rows.sort("id"), rows),
        lambda: (rows.sort("id"), rows.sort("id", descending=True)),
        lambda: (rows, rows.reverse()),
        lambda: (rows, rows.select(pl.all().shuffle(seed=0))),
        lambda: (sql("FROM sales"), sql("FROM sales ORDER BY y")),
        lambda: (sql("FROM sales ORDER BY id"), sql("FROM sales ORDER BY id DESC")),
    ],
)
def test_targets_in_another_order_are_refused(make, model):
    first, second = make()
    for method in (regressor().fit, model.score, boostcore.RandomForestRegressor().fit):
        with pytest.raises(ValueError, match="X and y hold their rows in different orders"):
            method(split(first)[0], split(second)[1])


def source_of(read):
    """Return a LazyFrame whose plan shows nothing. `read` gets the columns that are asked for."""

    def scan(columns, predicate, n_rows, batch_size):
        frame = read(columns)
        yield frame if columns is None else frame.select(columns)

    return register_io_source(scan, schema=ROWS.schema)


def changing(change, at_reading):
    readings = itertools.count(1)
    return source_of(lambda columns: change(ROWS) if next(readings) >= at_reading else ROWS)


def with_last(column, value):
    is_last = pl.int_range(pl.len()) == N_ROWS - 1
    changed = pl.when(is_last).then(pl.lit(value)).otherwise(column).alias(column)
    return lambda frame: frame.with_columns(changed)


CHANGES = {
    "two rows swapped": lambda frame: frame[[*range(N_ROWS - 2), N_ROWS - 1, N_ROWS - 2]],
    "one number": with_last("id", -1),
    "one text": with_last("word", "word 0"),
    "one value missing": with_last("shop", None),
    "fewer rows": lambda frame: frame.head(-1),
    "no rows": lambda frame: frame.head(0),
    "more rows": lambda frame: pl.concat([frame, frame]),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_rows_that_change_between_readings_are_refused(change):
    fitted, unfitted = regressor().fit(ROWS.drop("y"), ROWS["y"]), regressor()
    calls = [
        lambda X: unfitted.fit(X, ROWS["y"]),
        lambda X: boostcore.DecisionTreeRegressor().fit(X, ROWS["y"]),
        fitted.predict,
        fitted.explain,
    ]
    for call in calls:
        with pytest.raises(ValueError, match="X gave other rows"):
            call(changing(change, 2).drop("y"))
    assert not unfitted.__sklearn_is_fitted__()


def test_targets_that_change_between_readings_are_refused():
    with pytest.raises(ValueError, match="y gave other rows"):
        regressor().fit(rows.drop("y"), changing(pl.DataFrame.reverse, 2).select("y"))


def test_a_named_column_is_checked_against_the_rows_that_it_comes_with(model):
    source = source_of(lambda columns: ROWS.reverse() if columns == ["y"] else ROWS)
    for method in (regressor().fit, model.score):
        with pytest.raises(ValueError, match="X gave other rows"):
            method(source, "y")


@pytest.mark.parametrize(
    "make",
    [
        lambda: rows.select(pl.all().sample(fraction=0.5)),
        lambda: rows.filter(pl.int_range(pl.len()).shuffle() < 500),
        lambda: sql("FROM sales ORDER BY random()"),
        lambda: sql("FROM sales USING SAMPLE 500 ORDER BY id"),
    ],
)
def test_random_rows_are_refused(make, model):
    for call in (lambda: regressor().fit(*split(make())), lambda: model.predict(make())):
        with pytest.raises(ValueError, match="gave other rows"):
            call()


def test_a_query_over_a_stream_is_refused(model):
    table = ROWS.to_arrow()
    for X in (ds.Scanner.from_batches(table.to_reader()), duckdb.from_arrow(table.to_reader())):
        with pytest.raises((ValueError, pa.ArrowInvalid, duckdb.Error)):
            model.predict(X)
