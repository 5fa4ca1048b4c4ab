"""Many threads divide a fit in other ways than one does, and must give the same model."""

from unittest.mock import patch

import numpy as np
import pytest
from helpers.memory import peak_bytes
from numpy.testing import assert_array_equal

from boostcore import GradientBoostingClassifier, GradientBoostingRegressor, RandomForestClassifier
from boostcore._common.thread_pool import run_with_pool
from boostcore.training.boosting import fit

N_THREADS = 7


def table(n_rows):
    """Return normal, heavy-tailed, few-valued and categorical columns, and a signal of them."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20))
    X[:, 0], X[:, 1] = rng.integers(30, size=n_rows), np.sinh(2 * X[:, 1])
    X[:, 2:6] = X[:, 2:6].round()
    signal = np.sin(X[:, 0]) + X[:, 1] + X[:, 2] * X[:, 6] + X[:, 7]
    # Only the last of the threads that read the table see these.
    X[-3:, 3], X[-1, 7], X[-2, 7], X[-3, 8] = [7, 8, np.nan], np.inf, 1e9, -np.inf
    return X, signal


def assert_same_for_many_threads(model, X, y):
    results = []
    for n_jobs in (1, N_THREADS):
        trees = model.set_params(n_jobs=n_jobs, random_state=0).fit(X, y)._ensemble
        results.append([trees.splits, trees.categories, trees.values, model.predict(X)])
    for alone, together in zip(*results, strict=True):
        assert_array_equal(together, alone)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_features": 0.6, "split_noise": 1.0, "subsample": 0.8},
        {"max_leaf_nodes": None, "max_depth": 6, "monotonic_cst": {7: 1}},
        {"loss": "absolute_error"},
        {"ccp_alpha": 0.05},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_threads_share_one_tree(settings):
    model = GradientBoostingRegressor(n_estimators=3, categorical_features=[0], **settings)
    assert_same_for_many_threads(model, *table(40_000))


@pytest.mark.parametrize("n_classes", [3, N_THREADS + 1, 12])
def test_subpools_grow_the_trees_of_a_round(n_classes):
    X, signal = table(9000)
    y = signal.argsort().argsort() * n_classes // len(X)
    assert_same_for_many_threads(GradientBoostingClassifier(n_estimators=2), X, y)


def test_a_default_fit():
    X, signal = table(300)
    model = GradientBoostingClassifier(learning_rate=0.5, categorical_features=[0])
    assert_same_for_many_threads(model, X, signal > 0)


@pytest.mark.parametrize(
    ("n_rows", "n_jobs", "expected"), [(100, None, 2), (8000, None, 4), (8000, 9, 9)]
)
def test_a_small_table_takes_few_of_many_cores_unless_told_otherwise(n_rows, n_jobs, expected):
    with (
        patch("boostcore.threads._within_quota", return_value=64),
        patch.object(fit, "run_with_pool", wraps=run_with_pool) as started,
    ):
        GradientBoostingRegressor(n_estimators=1, n_jobs=n_jobs).fit(*table(n_rows))
    assert started.call_args.args[0] == expected


def test_many_classes_on_a_wide_table_do_not_take_memory_for_each_thread():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 400)), np.arange(400) % 16

    def peak_with(n_jobs):
        model = GradientBoostingClassifier(n_estimators=1, min_samples_leaf=5, n_jobs=n_jobs)
        return peak_bytes(lambda: model.fit(X, y))

    # Two threads may hold two trees at once, but need not on a busy machine.
    assert peak_with(16) < 2 * 2 * peak_with(1)


def test_a_forest():
    X, signal = table(2000)
    assert_same_for_many_threads(RandomForestClassifier(n_estimators=12), X, signal > 0)
