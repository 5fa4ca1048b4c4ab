"""Seeded synthetic tables and real data sets, split into training and held-out rows."""

import runpy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
HELD_OUT_SHARE = 0.2
SYNTHETIC_HELD_OUT_ROWS = 100_000

TASKS = {
    "adult": "binary",
    "amazon_access": "binary",
    "bank_marketing": "binary",
    "higgs_7k": "binary",
    "horse_colic": "binary",
    "internet_ads": "binary",
    "covertype_15k": "multiclass",
    "diabetes130": "multiclass",
    "letter": "multiclass",
    "usps": "multiclass",
    "ames": "regression",
    "california_housing": "regression",
    "fremtpl2_freq": "regression",
    "protein": "regression",
    "lambdarank": "ranking",
    "cover_anomaly": "anomaly",
    "mammography": "anomaly",
    "satellite": "anomaly",
    "shuttle": "anomaly",
}
NON_FEATURES = {
    "fremtpl2_freq": ["Exposure"],
    "horse_colic": ["is_test"],
    "lambdarank": ["qid", "is_test"],
}


class MissingDataError(FileNotFoundError):
    """A real data set is not on this machine."""


@dataclass(frozen=True)
class Rows:
    """Features, targets and any other values per row, such as weights or query ids."""

    X: Any
    y: np.ndarray
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "Rows":
        is_frame = isinstance(self.X, pd.DataFrame)
        X = self.X.iloc[rows].reset_index(drop=True) if is_frame else self.X[rows]
        return Rows(X, self.y[rows], {name: values[rows] for name, values in self.extras.items()})


@dataclass(frozen=True)
class Dataset:
    """Training and held-out rows. Classes are integers from 0."""

    task: str
    train: Rows
    test: Rows

    @property
    def is_classification(self) -> bool:
        return self.task in ("binary", "multiclass")

    def head(self, n_rows: int) -> "Dataset":
        """Keep the first training rows, and one of every class."""
        rows = np.arange(min(n_rows, len(self.train.y)))
        if self.is_classification:
            rows = np.union1d(rows, np.unique(self.train.y, return_index=True)[1])
        return replace(self, train=self.train.take(rows))

    def loss(self, predictions: np.ndarray) -> float:
        """Held-out log loss of probabilities (one column will do for two classes), or RMSE."""
        y, predictions = self.test.y, np.asarray(predictions, dtype=np.float64)
        if not self.is_classification:
            return float(np.sqrt(np.mean((predictions.reshape(y.shape) - y) ** 2)))
        if predictions.ndim == 1:
            predictions = np.column_stack([1 - predictions, predictions])
        return float(-np.log(predictions[np.arange(len(y)), y].clip(1e-15)).mean())


def split(task: str, rows: Rows, seed: int = 0) -> Dataset:
    """Shuffle the rows and hold a fifth of them out."""
    order = np.random.default_rng(seed).permutation(len(rows.y))
    n_test = round(HELD_OUT_SHARE * len(order))
    return Dataset(task, rows.take(order[n_test:]), rows.take(order[:n_test]))


def read_file(name: str, non_features: Collection[str] = ()) -> Rows:
    """Read every row of a stored table, in file order; any ``non_features`` become extras."""
    path = SHARED_DATA / f"{name}.parquet"
    if not path.exists():
        raise MissingDataError(f"../shared/data/{name}.parquet is absent")
    frame = pd.read_parquet(path)
    extras = {column: frame.pop(column).to_numpy() for column in non_features if column in frame}
    y = frame.pop("target").to_numpy()
    return Rows(frame, y, extras)


def read_shared(name: str) -> Rows:
    """Read every row of a set in ``TASKS``."""
    return read_file(name, NON_FEATURES.get(name, []))


def shared(name: str, seed: int = 0) -> Dataset:
    """A set in ``TASKS`` as a data frame with its categories, split at random by row."""
    return split(TASKS[name], read_shared(name), seed)


def online_retail(seed: int = 0) -> Dataset:
    """All its rows split at random, with the date as seconds and other text as categories."""
    stored = read_file("field/online_retail", ["is_test"])
    X = stored.X.assign(InvoiceDate=pd.to_datetime(stored.X.InvoiceDate).astype("int64") / 1e6)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number").columns, "category"))
    return split("regression", Rows(X, stored.y), seed)


def flights(seed: int = 0) -> Dataset:
    """The demo's table, with its text columns as categories, which the peers require."""
    # One of the peers installs a package called `examples`, which would hide ours.
    demo = runpy.run_path(str(Path(__file__).resolve().parents[1] / "examples" / "flights.py"))
    X, late = demo["load_flights"]()
    text_columns = X.select_dtypes(exclude="number").columns
    X = X.astype(dict.fromkeys(text_columns, "category"))
    return split("binary", Rows(X, late.to_numpy(dtype=np.int32)), seed)


def synthetic(task: str, n_rows: int, n_features: int, seed: int = 0) -> Dataset:
    """A float32 table of measurements with a noisy "binary" or "regression" target.

    Columns are correlated, and by turns normal, skewed, uniform, heavy-tailed and (one in seven)
    small counts. The target does not depend on ``n_rows``, so sizes can be compared.
    """
    rng = np.random.default_rng(seed)
    latent = _correlated_normals(n_rows + SYNTHETIC_HELD_OUT_ROWS, n_features, rng)
    signal = _signal(latent, np.random.default_rng([seed, 1]))
    if task == "binary":
        y = (rng.random(len(signal)) < expit(2 * signal)).astype(np.int32)
    else:
        y = signal + rng.normal(scale=0.5, size=len(signal))
    shapes = [np.positive, np.exp, ndtr, np.sinh, np.positive, np.exp, _counts]
    for index, column in enumerate(latent):
        column[:] = shapes[index % len(shapes)](column)
    return _split_columns(task, latent, y, n_rows)


def land_cover(n_rows: int, seed: int = 0) -> Dataset:
    """A float32 table like Covertype: 40 columns and 7 classes of very unequal size.

    Ten columns are whole-number measurements, ten are ratings with 3 to 12 values, and twenty
    one-hot encode an area (4 categories) and a soil type (16 categories).
    """
    rng = np.random.default_rng(seed)
    latent = _correlated_normals(n_rows + SYNTHETIC_HELD_OUT_ROWS, 22, rng)
    measurements = np.round(latent[:10] * np.geomspace(8, 1500, 10)[:, None])
    ratings = np.floor(ndtr(latent[10:20]) * np.arange(3, 13)[:, None])
    area = np.digitize(latent[20], [-0.1, 0.05, 1.5]) == np.arange(4)[:, None]
    soil = np.floor(16 * ndtr(latent[21]) ** 2) == np.arange(16)[:, None]
    indicators = np.vstack([area, soil])

    effects = np.random.default_rng([seed, 1])
    scores = np.array([2 * _signal(latent[:20], effects) for _ in range(7)])
    scores += effects.normal(scale=0.7, size=(7, 20)) @ indicators
    scores += np.array([3.5, 4, 1, -2, -0.5, 0, 0])[:, None]
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=0).astype(np.int32)
    return _split_columns("multiclass", np.vstack([measurements, ratings, indicators]), y, n_rows)


def _correlated_normals(n_rows: int, n_features: int, rng: np.random.Generator) -> np.ndarray:
    """Standard normal features, one per array row, each correlated 0.4 with the one before."""
    latent = rng.standard_normal((n_features, n_rows), dtype=np.float32)
    for index in range(1, n_features):
        latent[index] = 0.4 * latent[index - 1] + (1 - 0.4**2) ** 0.5 * latent[index]
    return latent


def _signal(latent: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A standardised sum of ever weaker curves, steps and interactions of random features."""
    terms = [
        lambda a, b, c: np.tanh(a),
        lambda a, b, c: np.sin(2 * a),
        lambda a, b, c: np.tanh(a) * b,
        lambda a, b, c: np.abs(a - 0.5),
        lambda a, b, c: np.where(a > 0.3, b, -0.5 * c),
        lambda a, b, c: 2 * np.exp(-(a**2 + b**2) / 2),
    ]
    signal = np.zeros(latent.shape[1], dtype=np.float32)
    for rank in range(36):
        features = [latent[index] for index in rng.choice(len(latent), 3, replace=False)]
        weight = float(rng.choice([-1, 1])) / (rank + 3)
        signal += weight * terms[rank % len(terms)](*features)
    return (signal - signal.mean()) / signal.std()


def _counts(values: np.ndarray) -> np.ndarray:
    return np.floor(np.exp(0.6 * values))


def _split_columns(task: str, columns: np.ndarray, y: np.ndarray, n_train: int) -> Dataset:
    train, test = (
        Rows(np.ascontiguousarray(columns[:, part].T, dtype=np.float32), y[part])
        for part in (slice(n_train), slice(n_train, None))
    )
    return Dataset(task, train, test)
