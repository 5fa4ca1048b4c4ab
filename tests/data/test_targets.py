"""Targets, labels and weights from every container."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning

from boostcore.data.targets import encode_labels, read_labels, read_targets, read_weights

containers = pytest.mark.parametrize(
    "build",
    [
        list,
        np.array,
        lambda cells: np.array(cells, object),
        lambda cells: pd.Series(cells, index=range(len(cells), 0, -1)),
        lambda cells: pd.Series(cells).convert_dtypes(),
        lambda cells: pd.Series(cells).convert_dtypes(dtype_backend="pyarrow"),
        pd.Categorical,
        pl.Series,
        pa.array,
        lambda cells: pa.chunked_array([cells]).dictionary_encode(),
        lambda cells: pd.DataFrame({"y": cells}),
        lambda cells: pl.DataFrame({"y": cells}),
        lambda cells: pa.table({"y": cells}),
    ],
)


@containers
@pytest.mark.parametrize("read", [read_targets, read_weights])
def test_numbers_become_float64(build, read):
    assert_array_equal(read(build([3, 0, 2]), 3), np.array([3.0, 0, 2]), strict=True)
    for bad, message in [(None, "NaN.* row 1"), (np.inf, "infinity.* row 1")]:
        with pytest.raises(ValueError, match=message):
            read(build([0.5, bad]), 2)
    with pytest.raises(ValueError, match="must hold numbers"):
        read(build(["a", "b"]), 2)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        read(build([1, 2]), 3)


@containers
@pytest.mark.parametrize("repeats", [1, 2000])
@pytest.mark.parametrize(
    "labels", [["yes", "no"], [7, -3, 0], [True, False], [2.0, 1.0], [2**60 + 1, 2**60]]
)
def test_labels_are_sorted_as_by_numpy(build, labels, repeats):
    cells = labels[:1] * 3 * repeats + labels
    expected, inverse = np.unique(cells, return_inverse=True)
    classes, codes = read_labels(build(cells), len(cells))
    assert classes.tolist() == expected.tolist()
    assert (classes.dtype == bool) == (expected.dtype == bool)
    assert_array_equal(codes, inverse.astype(np.int32), strict=True)
    assert_array_equal(encode_labels(build(cells), classes, len(cells)), codes, strict=True)
    with pytest.raises(ValueError, match=r"NaN.* row 1"):
        read_labels(build([labels[0], None] * repeats), 2 * repeats)


@pytest.mark.parametrize("dtype", ["i1", "u8", "f4", "?", "U3", "S3", "M8[D]"])
def test_classes_keep_the_dtype(dtype):
    y = np.array([1, 0] * 50).astype(dtype)
    assert_array_equal(read_labels(y, 100)[0], np.unique(y), strict=True)


def test_classes_are_the_users_objects():
    groups = pd.cut([11, 3, 11], [2, 10, 20])
    classes, codes = read_labels(groups, 3)
    assert classes[codes].tolist() == list(groups)
    days = [dt.date(2020, 1, 2), dt.date(2020, 1, 1)]
    assert read_labels(days, 2)[0].tolist() == days[::-1]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1], "Unknown label type: continuous"),
        ([np.inf, 1], "infinity"),
        (["a", 1], "mixes text and numbers"),
        (["a", np.nan], "NaN"),
        (None, "requires y to be passed, but the target y is None"),
        ([[0, 1], [1, 0]], "y should be a 1d array"),
        ([1j, 2j], "Complex data not supported"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        read_labels(y, 2)


def test_an_unseen_label_is_named():
    with pytest.raises(ValueError, match="y_val holds the label 'maybe'"):
        encode_labels(["no", "maybe"], np.array(["no", "yes"]), 2)


def test_several_outputs():
    y = pd.DataFrame({"a": ["y", "x", "y"], "b": [3, 9, 5]})
    classes, codes = read_labels(y, 3, several=True)
    assert [labels.tolist() for labels in classes] == [["x", "y"], [3, 5, 9]]
    assert codes.tolist() == [[1, 0], [0, 2], [1, 1]]
    assert_array_equal(encode_labels(y, classes, 3), codes)
    assert read_targets([[1, 2], [3, 4]], 2, several=True).tolist() == [[1, 2], [3, 4]]
    assert read_targets([1, 2], 2, several=True).shape == (2,)


def test_a_column_vector_warns_as_in_scikit_learn():
    with pytest.warns(DataConversionWarning, match="A column-vector y was passed"):
        assert read_targets(np.ones((3, 1)), 3).shape == (3,)


def test_weights():
    assert read_weights(None, 2) is None
    assert read_weights(1e-8, 2).tolist() == [1e-8, 1e-8]
    for weights, message in [([1, -1], "Negative"), ([0, 0], "weight.*zero"), (np.eye(2), "1d")]:
        with pytest.raises(ValueError, match=message):
            read_weights(weights, 2)


def test_the_cell_that_makes_targets_text_is_shown():
    with pytest.raises(ValueError, match="must hold numbers, but holds text such as '3,6'"):
        read_targets(["1.5", "2", "3,6"], 3)


@pytest.mark.parametrize("read", [read_labels, read_targets, read_weights])
def test_a_columns_name_is_refused_with_a_table_in_memory(read):
    with pytest.raises(ValueError, match="is the text 'price', but only a lazy table's column"):
        read("price", 5)
