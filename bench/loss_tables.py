"""Tables for the `losses` suite: sparse, counted, weighted and grouped into queries."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from scipy.special import expit
from sklearn.preprocessing import OneHotEncoder

from bench import datasets
from bench.datasets import Dataset, Rows


def _each_part(data: Dataset, change: Callable[[Rows], Rows]) -> Dataset:
    return replace(data, train=change(data.train), test=change(data.test))


def _sparse(matrix: csr_array) -> csr_matrix:
    """The form that every library takes without converting it."""
    matrix = csr_matrix(matrix, dtype=np.float32)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix


def documents(n_rows: int, n_columns: int, per_row: int) -> Dataset:
    """Weighted words of very unequal frequency, a tenth of which bear on two classes."""
    rng = np.random.default_rng(0)
    n_rows = round(n_rows / (1 - datasets.HELD_OUT_SHARE))
    frequencies = 1 / (np.arange(n_columns) + 50)
    columns = rng.choice(n_columns, n_rows * per_row, p=frequencies / frequencies.sum())
    rows = np.repeat(np.arange(n_rows), per_row)
    X = csr_array((rng.lognormal(0, 0.5, len(rows)), (rows, columns)), (n_rows, n_columns))
    signal = X.sqrt() @ (rng.normal(size=n_columns) * (rng.random(n_columns) < 0.1))
    y = rng.random(n_rows) < expit(2 * (signal - signal.mean()) / signal.std())
    return datasets.split("binary", Rows(_sparse(X), y.astype(np.int32)))


def one_hot(name: str) -> Dataset:
    rows = datasets.read_shared(name)
    return datasets.split("binary", Rows(_sparse(OneHotEncoder().fit_transform(rows.X)), rows.y))


def stored_sparse(name: str) -> Dataset:
    rows = datasets.read_shared(name)
    return datasets.split("binary", Rows(_sparse(rows.X.to_numpy()), rows.y))


def heavy_tailed(n_rows: int) -> Dataset:
    rng = np.random.default_rng(1)
    return _each_part(
        datasets.synthetic("regression", n_rows, 28),
        lambda rows: replace(rows, y=rows.y + 0.2 * rng.standard_t(2, len(rows.y))),
    )


def counts(n_rows: int) -> Dataset:
    rng = np.random.default_rng(1)
    return _each_part(
        datasets.synthetic("regression", n_rows, 28),
        lambda rows: replace(rows, y=rng.poisson(np.exp(rows.y / 2)).astype(np.float64)),
    )


def claims() -> Dataset:
    """`fremtpl2_freq`, with the logarithm of the claims expected from the exposure as offset."""
    data = datasets.shared("fremtpl2_freq")
    rate = data.train.y.sum() / data.train.extras["Exposure"].sum()
    return _each_part(
        data, lambda rows: replace(rows, extras={"offset": np.log(rate * rows.extras["Exposure"])})
    )


def tall() -> Dataset:
    return datasets.synthetic("binary", 1_000_000, 28)


def tall_weighted() -> Dataset:
    rng = np.random.default_rng(1)
    return _each_part(
        tall(),
        lambda rows: replace(rows, extras={"sample_weight": rng.lognormal(0, 0.7, len(rows.y))}),
    )


def queries(n_rows: int) -> Dataset:
    """Queries of 100 rows on average, with five grades of which the higher are rarer."""
    rng = np.random.default_rng(1)

    def graded(rows: Rows) -> Rows:
        qid = np.cumsum(rng.random(len(rows.y)) < 1 / 100)
        return Rows(rows.X, np.digitize(rows.y, [0, 0.9, 1.6, 2.2]), {"qid": qid})

    return replace(_each_part(datasets.synthetic("regression", n_rows, 28), graded), task="ranking")


def lambdarank() -> Dataset:
    """LightGBM's example, with its own split by query."""
    rows = datasets.read_shared("lambdarank")
    is_test = rows.extras["is_test"].astype(bool)
    rows = Rows(np.ascontiguousarray(rows.X, np.float32), rows.y, {"qid": rows.extras["qid"]})
    return Dataset("ranking", *(rows.take(np.flatnonzero(part)) for part in (~is_test, is_test)))
