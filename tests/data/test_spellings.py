"""Dates, times and numbers in text: what each spelling means, and which columns have one."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from boostcore.data.choices import ColumnChoices
from boostcore.features.description import describe_columns
from boostcore.features.reading import read_features

NAN = np.nan
RNG = np.random.default_rng(0)
MOMENTS = pd.Series(pd.to_datetime(RNG.integers(0, 2 * 10**9, 60), unit="s"))


def frame(cells):
    return pd.DataFrame({"a": pd.Series(cells, dtype=object)})


def read(cells, column_type=None):
    return read_features(frame(cells), ColumnChoices(column_types=column_type and {0: column_type}))


def reading(cells):
    return describe_columns(read(cells)[0])["a"]


def seconds(moments):
    return (pd.to_datetime(moments, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


@pytest.mark.parametrize(
    "format_",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S+11:00", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y%m%dT%H%M%S"),
        *("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m", "%Y/%m/%d", "%Y%m%d", "%m/%Y"),
        *("%m/%d/%y", "%d-%m-%y", "%y/%m/%d", "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%b %Y", "%Y %b"),
        *("%A, %d %B %Y", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%Y-%m-%d %H:%M:%S UTC", "%b-%y"),
        *("%a %b %d %H:%M:%S -0700 %Y", "%d/%b/%Y:%H:%M:%S +0530", "%a, %d %b %Y %H:%M:%S GMT"),
        *(" %Y-%m-%d ", "%Y年%m月%d日", "%YM%m", "%d %b %Y %I %p"),
    ],
)
def test_a_date_in_text_is_the_parsed_date(format_):
    moments = pd.Series(pd.date_range("2019-01-01", periods=60)) if "%y/" in format_ else MOMENTS
    texts = moments.dt.strftime(format_)
    for offset in ("+11:00", "-0700", "+0530"):
        format_ = format_.replace(offset, "%z")
    expected = seconds(pd.to_datetime(texts, format=format_))
    schema, table = read([*texts, None, "", "N/A"])
    assert schema.kinds == ("datetime",)
    assert_array_equal(table.values[0], [*expected, NAN, NAN, NAN])
    assert_array_equal([schema.read_row([text]).values[0, 0] for text in texts], expected)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["9/22/1986 0:05", "10/1/1986 24:00"], ["1986-09-22 00:05", "1986-10-02 00:00"]),
        (["22nd of Sept. 1986", "1st May 1990"], ["1986-09-22", "1990-05-01"]),
        (["1986 Q3", "1987 Q1"], ["1986-07-01", "1987-01-01"]),
        (["1/1/2020", "2/1/2020", "1/1/2021"], ["2020-01-01", "2020-02-01", "2021-01-01"]),
        (["05.09.1986", "01.02.1987"], ["1986-09-05", "1987-02-01"]),
        (["1/13/2020", "02-03-2020", "2020-04-05"], ["2020-01-13", "2020-02-03", "2020-04-05"]),
        ([dt.datetime(2020, 1, 1), dt.date(2020, 1, 2), "-"], ["2020-01-01", "2020-01-02", None]),
        (["2020-01-01", "2020-01-02", "TBD"], ["2020-01-01", "2020-01-02", None]),
    ],
)
def test_dates_as_people_type_them(texts, expected):
    assert_array_equal(read(texts)[1].values[0], seconds(pd.Series(expected)))


@pytest.mark.parametrize(
    "texts",
    [
        ["1.2.3", "1.2.10", "2.10.1"],
        [f"{year}-{(year + 1) % 100:02}" for year in range(2000, 2016)],
        ["May", "June", "July"],
        ["10-12", "1-3", "4-9"],
        ["1234-05", "4321-06"],
        ["1", "2", "3"],
        ["555-123-4567", "555-123-4568"],
        ["1", "2", "many"],
        ["$50,000 - $99,999", "$0 - $49,999"],
        ["<$50K", ">$50K"],
        ["03/04/2021"],
        ["25%", "50%", "75%", "low", "high"],
        ["08:00-09:00", "09:00-10:00"],
    ],
)
def test_codes_that_resemble_dates_or_amounts_stay_categories(texts):
    assert reading(texts * 5).startswith(f"category ({len(texts)} value")


def test_day_and_month_are_never_guessed():
    texts = ["01/02/2020", "03/04/2020"]
    with pytest.raises(ValueError, match=r"'a'.*day from the month.*column_types"):
        read(texts)
    schema, table = read(texts, "%d/%m/%Y")
    assert_array_equal(table.values[0], seconds(pd.Series(["2020-02-01", "2020-04-03"])))
    with pytest.raises(ValueError, match=r"'a'.*'01/13/2020'.*another order"):
        schema.read(frame(["01/02/2020", "01/13/2020"]))
    with pytest.raises(ValueError, match=r"'a'.*day from the month"):
        read(["2020-01-02"])[0].read(frame(texts))


SERIES = {
    "days": pd.date_range("2021-03-10", periods=8),
    "weeks": pd.date_range("2021-03-15", periods=6, freq="7D"),
    "month starts": pd.date_range("2019-06-01", periods=20, freq="MS"),
    "month ends": pd.date_range("2021-01-31", periods=5, freq="ME"),
    "year ends": pd.date_range("2010-12-31", periods=9, freq="YE"),
    "scattered": pd.to_datetime(["2021-03-15", "2021-11-02", "2022-01-28", "2023-06-09"]),
}


@pytest.mark.parametrize("name", SERIES)
def test_a_short_year_is_last_only_where_the_dates_show_it(name):
    dates = SERIES[name].to_series()
    for format_ in ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y"):
        assert_array_equal(read(dates.dt.strftime(format_))[1].values[0], seconds(dates))
    year_first = dates.dt.strftime("%y/%m/%d")
    with pytest.raises(ValueError, match=r"'a'.*or the year.*column_types"):
        read(year_first)
    assert_array_equal(read(year_first, "%y/%m/%d")[1].values[0], seconds(dates))


def test_a_mistyped_day_does_not_turn_the_other_dates_round():
    dates = pd.date_range("2021-03-01", periods=28).to_series()
    found = read([*dates.dt.strftime("%d/%m/%y"), "31/04/21"])[1].values[0]
    assert_array_equal(found, [*seconds(dates), NAN])


def test_a_later_batch_may_have_another_spelling():
    schema, _ = read(["09/22/1986", "10/05/1987"])
    later = ["09/05/1986", "9/5/86", "1986-09-05", "05.09.1986", "5 Sep 1986", "19860905"]
    batches = [*([one] for one in later), later, [dt.date(1986, 9, 5)], [19860905]]
    for batch in batches:
        assert set(schema.read(frame(batch)).values[0]) == {526_262_400}


def test_unreadable_cells_are_missing_only_where_they_are_few_or_were_fitted():
    schema, _ = read(["2020-01-01", "2020-01-02", "TBD"])
    assert np.isnan(schema.read(frame(["TBD", "?"])).values[0]).all()
    assert np.isnan(schema.read(frame(["2020-01-01"] * 19 + ["soon"])).values[0]).sum() == 1
    with pytest.raises(ValueError, match=r"'a'.*'soon'"):
        schema.read(frame(["2020-01-01", "soon"]))
    schema, _ = read([1.5, 2.5])
    assert_array_equal(schema.read(frame(["7", "?", "1,044"])).values[0], [7, NAN, 1044])
    with pytest.raises(ValueError, match=r"'a'.*'high'"):
        schema.read(frame(["7"] * 99 + ["high"]))


@pytest.mark.parametrize(
    ("texts", "kind", "expected"),
    [
        (["09:30", "17:00:05.5", "0:00"], "time", [34_200, 61_205.5, 0]),
        (["12:15 AM", "12:15 PM", "3:00pm"], "time", [900, 44_100, 54_000]),
        (["59:30", "1:02:10", "1 days 00:00:01"], "duration", [3570, 3730, 86_401]),
        (["52000", "?", "NA", "-3"], "number", [52_000, NAN, NAN, -3]),
        (["1,044", "987", "1,000,000.5"], "number", [1044, 987, 1_000_000.5]),
        (["$12.50", "-$3", "($1,200)", "$ 4", "7"], "number", [12.5, -3, -1200, 4, 7]),
        (["12.5%", "7 %", "n/a"], "number", [12.5, 7, NAN]),
        (["1.234,5 €", "0,25 €", "12 000 €"], "number", [1234.5, 0.25, 12_000]),
        (["€110.5M", "€565K", "€0"], "number", [110_500_000, 565_000, 0]),
        ([f"{n},5" for n in range(20)], "number", np.arange(20) + 0.5),
        ([f"{n}.0" for n in range(20)], "number", range(20)),
        ([f"{n} year{'s' * (n != 1)}" for n in range(20)], "number", range(20)),
        ([*map(str, range(20)), "refused"], "number", [*range(20), NAN]),
        ([*range(20), "?"], "number", [*range(20), NAN]),
    ],
)
def test_times_and_amounts_in_text(texts, kind, expected):
    schema, table = read(texts)
    assert (schema.kinds, schema.derived) == ((kind,), ())
    for found in (table, schema.read(frame(texts))):
        assert_array_equal(found.values[0], expected)
    assert_array_equal([schema.read_row([text]).values[0, 0] for text in texts], expected)


@pytest.mark.parametrize(
    "codes",
    [
        [f"{n:05}" for n in range(7000, 7020)],
        [f"{n}.4" for n in range(100, 120)] * 3,
        [*map(str, range(20)), "V45", "E812"],
        [*map(str, range(20)), "?"] * 10,
    ],
)
def test_numbers_that_could_be_codes_get_both_readings(codes):
    schema, table = read(codes)
    assert schema.categories == (tuple(sorted(set(codes))),)
    assert schema.feature_names() == ["a", "number(a)"]
    assert_array_equal(table.values[1], pd.to_numeric(pd.Series(codes), errors="coerce"))
    assert_array_equal(np.ravel(schema.read(np.array([[123_456.0]])).values), [-1, 123_456])


def test_only_texts_that_recur_are_kept_as_categories():
    remarks = [f"late by {n} minutes" for n in range(200)]
    schema, table = read([*remarks, "fine", " fine", "fine", None])
    assert schema.categories == (("fine", None),)
    assert_array_equal(table.values[0], [-1] * 200 + [0, 0, 0, 1])
    assert_array_equal(table.values[1], [*map(len, remarks), 4, 4, 4, 0])
    assert reading([*remarks, "fine"]) == "text; length"
    assert reading([f"id{n}" for n in range(200)]) == "text"
    assert reading(remarks + ["fine"] * 300) == "category (201 values)"
    assert reading(remarks * 2) == "category (200 values)"


def test_a_text_beyond_the_limit_is_refused():
    long = "x" * 1_000_001
    schemas = read(["a", "b"])[0], read(["a", "b"], "text")[0]
    for call in (read, *(lambda cells, one=one: one.read(frame(cells)) for one in schemas)):
        with pytest.raises(ValueError, match=r"'a'.*1,000,001 characters; the limit is 1,000,000"):
            call(["a", long])


@pytest.mark.parametrize(
    ("cells", "column_type", "expected"),
    [
        (["07", "08", "x1"], "number", [7, 8, NAN]),
        (["1.044", "2,5"], "decimal comma", [1044, 2.5]),
        (["1970-002", "1970-003"], "%Y-%j", [86_400, 172_800]),
        ([197002, 197003], "%Y%m", [31 * 86_400, 59 * 86_400]),
        (["2020-01-02", "2020-01-01"], "category", [1, 0]),
        (["a", "bb"], "text", [NAN, NAN]),
    ],
)
def test_column_types_overrule_the_values(cells, column_type, expected):
    schema, table = read(cells, column_type)
    for found in (table, schema.read(frame(cells))):
        assert_array_equal(found.values[0], expected)


@pytest.mark.parametrize("column_types", [{"b": "text"}, {"a": "date"}, {"a": 1}, {"a": "number"}])
def test_bad_column_types_name_the_parameter(column_types):
    with pytest.raises(ValueError, match="column_types"):
        read_features(frame(["York"]), ColumnChoices(column_types=column_types))


def test_the_reading_depends_on_no_container_or_order():
    columns = {
        "day": MOMENTS.dt.strftime("%d/%m/%Y"),
        "zip": [f"{n % 20:05}" for n in range(60)],
        "pay": [f"{n},000" if n else "?" for n in range(60)],
        "note": [f"call {n}" for n in range(60)],
    }
    table = pd.DataFrame(columns)
    expected = describe_columns(read_features(table, ColumnChoices())[0])
    for X in (table[::-1], pl.from_pandas(table), table.to_numpy(), table.to_numpy().astype(str)):
        found = describe_columns(read_features(X, ColumnChoices())[0])
        assert list(found.values()) == list(expected.values())


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("order {}", "text (1 recurring value)"), ("ok {0} " * 5, "text (1 recurring value); length")],
)
def test_free_text_is_described_as_text(pattern, expected):
    texts = [pattern.format(n) for n in range(200)]
    assert reading([*texts, texts[0], None]) == expected
