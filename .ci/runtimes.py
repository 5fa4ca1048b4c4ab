"""Use four libraries' OpenMP runtimes in one process, imported in the order of the arguments."""

import faulthandler
import importlib
import multiprocessing
import sys

faulthandler.dump_traceback_later(120, exit=True)
libraries = {name: importlib.import_module(name) for name in sys.argv[1:]}

import numpy as np
from threadpoolctl import threadpool_limits

from boostcore.threads import count_threads

X = np.random.default_rng(0).normal(size=(20_000, 8))
y = X[:, 0] + X[:, 1] ** 2
settings = {"n_estimators": 10, "learning_rate": 0.5, "n_jobs": 2}
models = {
    "boostcore": libraries["boostcore"].GradientBoostingRegressor(**settings),
    "lightgbm": libraries["lightgbm"].LGBMRegressor(**settings, verbose=-1),
    "xgboost": libraries["xgboost"].XGBRegressor(**settings),
    "sklearn.ensemble": libraries["sklearn.ensemble"].HistGradientBoostingRegressor(
        max_iter=10, learning_rate=0.5
    ),
}


def our_predictions():
    return models["boostcore"].fit(X, y).predict(X)


def loss_that_calls_the_others(y, scores):
    for name in libraries.keys() - {"boostcore"}:
        models[name].predict(X[:2000])
    return scores - y, np.ones_like(y)


expected, threads = our_predictions(), count_threads(None)
for name in libraries:
    assert models[name].fit(X, y).score(X, y) > 0.95, name
    assert np.array_equal(our_predictions(), expected), f"after {name}"
assert count_threads(None) == threads
with threadpool_limits(1):
    assert count_threads(None) == 1

nesting = libraries["boostcore"].GradientBoostingRegressor(
    loss=loss_that_calls_the_others, **settings
)
assert nesting.fit(X, y).score(X, y) > 0.95

with multiprocessing.get_context("fork").Pool(1) as pool:
    assert np.array_equal(pool.apply(our_predictions), expected)
print("Work together:", *libraries)
