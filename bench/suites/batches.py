"""Fitting gradient boosting from a Parquet file batch by batch, against reading it whole."""

import atexit
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

from bench import datasets, report
from bench.datasets import Dataset, Rows
from bench.spec import THREADS, Contender, Job, Outcome, Params, Suite, Trial
from bench.worker import peak_megabytes

N_COLUMNS, ROW_GROUP_ROWS = 100, 125_000
NAMES = [f"x{j}" for j in range(N_COLUMNS)]
WHOLE = ", read whole"

METHOD = f"""\
A Parquet file holds {N_COLUMNS} columns of random float64 and a label of two classes, in row groups
of {ROW_GROUP_ROWS:,}. It is written before the clock starts, so it lies in the page cache. The time
runs from its path to the fitted model. Each library gives it to `fit` once as a lazy table, and
once as a frame in memory. "Process MB" is the most resident memory that the whole process held,
with Python and the libraries. There are no peers.
"""


def draw(n_rows: int, seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((N_COLUMNS, n_rows))
    score = X[0] * X[1] + np.sin(2 * X[2]) + 0.3 * X[3:13].sum(axis=0) + abs(X[13]) - 0.8
    return Rows(X.T, (rng.random(n_rows) < expit(score)).astype(np.int64))


def held_out_rows() -> Dataset:
    """The training rows are in the file alone."""
    return datasets.split("binary", draw(100_000, seed=0))


def write_parquet(n_rows: int) -> str:
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    path = str(Path(folder.name, "rows.parquet"))
    schema = pa.schema([*((name, pa.float64()) for name in NAMES), ("y", pa.int64())])
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for group in range(n_rows // ROW_GROUP_ROWS):
            rows = draw(ROW_GROUP_ROWS, seed=1 + group)
            writer.write_table(pa.table([*rows.X.T, rows.y], schema))
    pa.default_memory_pool().release_unused()
    return path


def with_polars(path: str, is_lazy: bool) -> tuple[Any, Any]:
    import polars as pl

    if is_lazy:
        return pl.scan_parquet(path), "y"
    frame = pl.read_parquet(path)
    return frame.drop("y"), frame["y"]


def with_arrow(path: str, is_lazy: bool) -> tuple[Any, Any]:
    import pyarrow.dataset as ds

    dataset = ds.dataset(path)
    return (dataset, "y") if is_lazy else split(dataset.to_table())


def with_duckdb(path: str, is_lazy: bool) -> tuple[Any, Any]:
    import duckdb

    relation = duckdb.read_parquet(path)
    return (relation, "y") if is_lazy else split(relation.to_arrow_table())


def split(table: pa.Table) -> tuple[Any, Any]:
    return table.drop_columns("y"), table["y"]


SOURCES = {"Polars": with_polars, "Arrow": with_arrow, "DuckDB": with_duckdb}


def prepare(
    read: Callable[[str, bool], tuple[Any, Any]], is_lazy: bool, data: Dataset, params: Params
) -> Trial:
    from boostcore import GradientBoostingClassifier

    path = write_parquet(params["n_rows"])
    model = GradientBoostingClassifier(
        n_estimators=params["n_estimators"], n_jobs=THREADS, random_state=0
    )
    peaks = []

    def fit() -> Any:
        model.fit(*read(path, is_lazy))
        peaks.append(peak_megabytes())
        return model

    return Trial(
        fit,
        lambda model: data.loss(model.predict_proba(data.test.X)),
        lambda model: {"Process MB": peaks[0], "Rounds": model.n_estimators_},
    )


def job(name: str, n_rows: int, n_estimators: int | str, libraries: list[str]) -> Job:
    rounds = "the defaults" if n_estimators == "auto" else f"{n_estimators} rounds"
    contenders = [
        Contender(library + ending, "boostcore", partial(prepare, SOURCES[library], not ending))
        for library in libraries
        for ending in ("", WHOLE)
    ]
    return Job(
        name,
        f"{n_rows / 1e6:g}M × {N_COLUMNS}, {n_rows * N_COLUMNS * 8 / 1e9:g} GB, {rounds}",
        held_out_rows,
        contenders,
        {"n_rows": n_rows, "n_estimators": n_estimators},
        warm_up=None,
        min_seconds=0,
        max_turns=1,
    )


def overview(outcomes: Mapping[str, Outcome]) -> str:
    rows = []
    for outcome in outcomes.values():
        for library in SOURCES:
            lazy, whole = (outcome.results.get(library + ending) for ending in ("", WHOLE))
            if lazy and whole:
                memory = [f"{one.figures['Process MB']:,.0f}" for one in (lazy, whole)]
                times = [report.duration(one.seconds) for one in (lazy, whole)]
                rows.append(
                    {
                        "Table": outcome.job.description,
                        "Source": library,
                        "Process MB, in batches / whole": " / ".join(memory),
                        "Time, in batches / whole": " / ".join(times),
                        "Ratio": f"{lazy.seconds / whole.seconds:.2f}",
                    }
                )
    return report.table(rows)


JOBS = [
    job("parquet-4gb", 5_000_000, 100, list(SOURCES)),
    job("parquet-defaults", 5_000_000, "auto", ["Polars"]),
]
SUITE = Suite("Beyond memory", METHOD, JOBS, overview=overview)
