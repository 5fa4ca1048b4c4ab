"""The summaries of partitions give the schema that the whole table has in memory."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from helpers.file_tables import orders

from boostcore.data.choices import ColumnChoices
from boostcore.data.selection import Selection
from boostcore.features.reading import read_features
from boostcore.partitioned.summaries import merge_summaries, summarise, uncounted_columns


def merged(parts, choices, weighted_rows=None):
    summaries = [summarise(part, choices, (), weighted_rows)[0] for part in parts]
    counted = uncounted_columns(summaries)
    summaries = [summarise(part, choices, counted, weighted_rows)[0] for part in parts]
    return merge_summaries(summaries, choices)


def cut_at(X, bounds):
    return [X.iloc[start:end] for start, end in pairwise([0, *bounds, len(X)])]


@pytest.mark.parametrize(
    "choices",
    [
        ColumnChoices(),
        ColumnChoices(["count", "ordered"], {"unix": "datetime", "zip": "text"}, {"packed": 1}),
    ],
)
def test_partitions_that_would_be_read_otherwise_alone_are_read_as_the_whole(choices):
    X = orders()[0].sort_values("packed")
    X["unix"] = 1_700_000_000 + 5000 * np.arange(len(X))
    X["offsets"] = pd.Series(map(pd.Timestamp, X["shipped"]), X.index, object)
    assert merged(cut_at(X, [1, 3, 40, 299]), choices) == read_features(X, choices)[0]


def test_a_marker_in_one_partition_leaves_the_others_numbers():
    parts = [pd.DataFrame({"a": np.arange(50.0)}), pd.DataFrame({"a": ["7", "?"]})]
    schema = merged(parts, ColumnChoices())
    assert schema.kinds == ("number",)
    assert schema == read_features(pd.concat(parts), ColumnChoices())[0]


def test_categories_that_only_rows_of_weight_0_have_are_left_out():
    X = orders()[0]
    schema, table = read_features(X, ColumnChoices())
    expected = schema.with_categories_of(Selection(table, np.array([0, 1, 150, 151])))
    assert expected != schema
    assert merged(cut_at(X, [150]), ColumnChoices(), np.array([0, 1])) == expected


@pytest.mark.parametrize("convert", [np.array, pd.DataFrame])
def test_numbers_are_dates_only_if_they_are_in_every_partition(convert):
    unix = 1.7e9 + 40_000 * np.arange(30)
    late, spoilt = np.where(unix > unix[15], unix * 1000, np.nan), np.append(unix[:-1], 5)
    X = np.column_stack([unix, late, spoilt, unix * np.nan])
    schema = merged([convert(part) for part in np.split(X, 3)], ColumnChoices())
    assert schema.instants == [0]  # The second spans less than a week.
    assert schema == read_features(convert(X), ColumnChoices())[0]


@pytest.mark.parametrize("bounds", [[2], [3]])
@pytest.mark.parametrize("values", [["a", "b"], [1.0, 2.0]])
def test_missing_values_in_one_partition_are_a_category(values, bounds):
    X, choices = pd.DataFrame({"a": [*values, None, None]}), ColumnChoices(["a"])
    assert merged(cut_at(X, bounds), choices).categories == ((*values, None),)
