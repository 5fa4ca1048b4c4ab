"""Predicting and explaining with fitted models of equal size."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bench import boosters, datasets, served
from bench.datasets import Dataset
from bench.served import Served, Workload
from bench.spec import Contender, Job, Params, Suite, Trial

MODEL = {
    "n_estimators": 100,
    "max_leaf_nodes": 63,
    "learning_rate": 0.1,
    "max_bins": 255,
    "min_samples_leaf": 20,
    "l2_regularization": 1.0,
}
TRAINING_ROWS = 30_000
SCORED_ROWS = 4000

METHOD = """\
"""

PACKAGES = {
    "onedal": "scikit-learn-intelex",
    "woodelf": "woodelf-explainer",
    "xgboost": "xgboost-cpu",
}

Calls = Callable[[Served, Any], Callable[[], Any]]


def predicting(model: Served, X: Any) -> Callable[[], Any]:
    return partial(model.predict, X)


def in_calls(method: str, n_calls: int, n_rows: int, model: Served, X: Any) -> Callable[[], Any]:
    """Other rows in each call, or the processor would learn the branches."""
    batches = [X[i * n_rows : (i + 1) * n_rows] for i in range(n_calls)]
    call = getattr(model, method) or model.predict
    return lambda: list(map(call, batches))


def prepare(load: Callable, calls: Calls, data: Workload, params: Params) -> Trial:
    model = load(data, params)
    scored = replace(data, test=data.test.take(np.arange(SCORED_ROWS)))
    calls(model, scored.test.X[:200]) and model.predict(scored.test.X[:200])
    return Trial(calls(model, data.test.X), lambda _: scored.loss(model.predict(scored.test.X)))


@cache
def model_folder() -> TemporaryDirectory:
    return TemporaryDirectory()


def workload(load: Callable[[], Dataset], n_rows: int) -> Workload:
    """Repeat the held-out rows up to `n_rows`, with any categories as the text that users hold."""
    data = load().head(TRAINING_ROWS)
    test = data.test.take(np.arange(n_rows) % len(data.test.y))
    if texts := boosters.category_columns(test.X):
        test = replace(test, X=test.X.astype(dict.fromkeys(texts, "str")))
    return Workload(data.task, data.train, test, model_folder().name)


def job(name: str, description: str, load: Callable, calls: Calls, peers: str, **model: Any) -> Job:
    contenders = [
        Contender(entry, PACKAGES.get(entry, entry), partial(prepare, getattr(served, entry), calls))
        for entry in ["boostcore", *peers.split()]
    ]
    return Job(name, description, load, contenders, MODEL | model, warm_up=None)


def numbers(n_rows: int) -> Callable[[], Workload]:
    return partial(workload, partial(datasets.synthetic, "binary", TRAINING_ROWS, 28), n_rows)


def letters() -> Dataset:
    data = datasets.shared("letter")
    train, test = (
        replace(rows, X=np.ascontiguousarray(rows.X, np.float32)) for rows in (data.train, data.test)
    )
    return Dataset(data.task, train, test)


EVERY_PEER = "hessboost onedal catboost xgboost lightgbm onnxruntime"
SHAP = "hessboost catboost xgboost woodelf lightgbm"
JOBS = [
    job("predict", "200,000 × 28", numbers(200_000), predicting, EVERY_PEER),
    job("predict-1", "1,000 calls of one row", numbers(SCORED_ROWS), partial(in_calls, "predict_small", 1000, 1), EVERY_PEER),
    job("predict-100", "100 calls of 100 rows", numbers(10_000), partial(in_calls, "predict_small", 100, 100), EVERY_PEER),
    job("predict-text", "65,000 flights", partial(workload, datasets.flights, 65_000), predicting, "hessboost catboost xgboost lightgbm"),
    job("predict-1000-trees", "50,000 × 28", numbers(50_000), predicting, "hessboost onedal catboost", n_estimators=1000, learning_rate=0.01),
    job("predict-26-classes", "20,000 × 16", partial(workload, letters, 20_000), predicting, "hessboost onedal catboost"),
    job("shap", "20,000 rows", numbers(20_000), partial(in_calls, "explain", 1, 20_000), "hessboost catboost xgboost woodelf"),
    job("shap-1", "20 calls of one row", numbers(SCORED_ROWS), partial(in_calls, "explain", 20, 1), "hessboost catboost xgboost lightgbm"),
]

SUITE = Suite("Prediction and explanation", METHOD, JOBS)
