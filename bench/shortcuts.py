"""Compare sampled splits and screened features with the search of all rows and features."""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import boostcore
from bench import datasets, report, untuned
from bench.datasets import Dataset, Rows, synthetic
from bench.suites.boosting import PARAMS

PAGE = report.PAGE.parent / "benchmarks" / "shortcuts.md"
ROUNDS = (100, 1000)


class Case(NamedTuple):
    load: Callable[[], Dataset]
    leaves: int


def changed(data: Dataset, change: Callable[[Rows, np.random.Generator], Rows]) -> Dataset:
    rng = np.random.default_rng(0)
    return replace(data, train=change(data.train, rng), test=change(data.test, rng))


def with_weights(rows: Rows, rng: np.random.Generator) -> Rows:
    return replace(rows, extras={"weight": rng.lognormal(size=len(rows.y))})


def with_rare_positives(rows: Rows, rng: np.random.Generator) -> Rows:
    return replace(rows, y=rows.y * (rng.random(len(rows.y)) < 0.02))


def with_five_classes(rows: Rows, rng: np.random.Generator) -> Rows:
    return replace(rows, y=np.digitize(rows.y, [-1, -0.3, 0.3, 1]))


def without_noise(rows: Rows, rng: np.random.Generator) -> Rows:
    a, b, c, d = np.tanh(rows.X[:, [0, 4, 7, 11]].T.astype(np.float64))
    return replace(rows, y=np.sin(3 * a * b) + c**2 + d / 2)


def five_classes(n_rows: int, n_features: int) -> Dataset:
    data = changed(synthetic("regression", n_rows, n_features), with_five_classes)
    return replace(data, task="multiclass")


def variant(task: str, n_rows: int, n_features: int, change: Any) -> Callable[[], Dataset]:
    return lambda: changed(synthetic(task, n_rows, n_features), change)


CASES = {
    "1M × 28, 2 classes": Case(partial(synthetic, "binary", 1_000_000, 28), 63),
    "1M × 28, regression": Case(partial(synthetic, "regression", 1_000_000, 28, 1), 63),
    "500,000 × 28, weights": Case(variant("binary", 500_000, 28, with_weights), 31),
    "500,000 × 28, 1% positives": Case(variant("binary", 500_000, 28, with_rare_positives), 31),
    "500,000 × 16, 5 classes": Case(partial(five_classes, 500_000, 16), 16),
    "500,000 × 28, no noise": Case(variant("regression", 500_000, 28, without_noise), 31),
    "500,000 × 100, 2 classes": Case(partial(synthetic, "binary", 500_000, 100, 2), 31),
    "100,000 × 300, regression": Case(partial(synthetic, "regression", 100_000, 300, 3), 31),
    "30,000 × 200, 5 classes": Case(partial(five_classes, 30_000, 200), 16),
    "50,000 × 100, no noise": Case(variant("regression", 50_000, 100, without_noise), 31),
    "fremtpl2_freq": Case(partial(datasets.shared, "fremtpl2_freq"), 16),
    "cover_anomaly": Case(
        lambda: datasets.split("binary", datasets.read_shared("cover_anomaly")), 16
    ),
}


def measure(data: Dataset, leaves: int, sampling: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the CPU seconds and the loss on new rows, after each of `ROUNDS`."""
    seconds, start = [], time.process_time()

    def note_time(state: Any) -> None:
        if state.round in ROUNDS:
            seconds.append(time.process_time() - start)

    booster = untuned.estimator_class(boostcore, "GradientBoosting", data)
    model = booster(
        **PARAMS | {"n_estimators": ROUNDS[-1], "max_leaf_nodes": leaves},
        sampling=sampling,
        n_jobs=1,
    )
    weights = data.train.extras.get("weight")
    model.set_callbacks(note_time).fit(data.train.X, data.train.y, sample_weight=weights)
    staged = model.staged_predict_proba if data.is_classification else model.staged_predict
    losses = [
        data.loss(one) for number, one in enumerate(staged(data.test.X), 1) if number in ROUNDS
    ]
    return np.array(seconds), np.array(losses)


def main() -> None:
    argparse.ArgumentParser(prog="python -m bench.shortcuts", description=__doc__).parse_args()
    rows = []
    for name, (load, leaves) in CASES.items():
        data = load()
        exact_seconds, exact_losses = measure(data, leaves, "uniform")
        seconds, losses = measure(data, leaves, "auto")
        row = {"Table": name, "Leaves": str(leaves)}
        for n_rounds, speed, loss in zip(
            ROUNDS, exact_seconds / seconds, losses / exact_losses - 1, strict=True
        ):
            row |= {f"Speed, {n_rounds:,}": f"{speed:.1f}×", f"Loss, {n_rounds:,}": f"{loss:+.2%}"}
        rows.append(row)
        print(*row.values(), sep=" | ", flush=True)
    PAGE.write_text(
        "# Sampled splits and screened features\n\n"
        "`python -m bench.shortcuts` fits each table with the [default shortcuts]"
        '(../defaults.md#large-tables), and with `sampling="uniform"`, which\nhas none. '
        "Speed and loss are those of the first against the second, after 100 and 1,000 rounds\n"
        "at a rate of 0.1. Speed is by CPU time on one thread. The loss is log loss or RMSE on\n"
        f"new rows. The last two tables are real, and the rest generated.\n\n{report.table(rows)}\n"
    )


if __name__ == "__main__":
    main()
