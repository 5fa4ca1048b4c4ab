"""Processes that share a fit's rows, here threads, get the model of one that holds them all."""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

import numpy as np
import pytest
from helpers.engine_tables import shops_by_year
from helpers.shared_fits import (
    assert_same_model,
    classifier,
    mixed_table,
    own_loss,
    ranker,
    regressor,
)
from scipy import sparse
from sklearn.base import clone

from boostcore._common.selection import quantile, values_at_ranks
from boostcore._common.sums import total
from boostcore._common.thread_pool import run_with_pool
from boostcore.communicator import ALONE, LinkedCommunicator
from boostcore.data.binning import bins
from boostcore.data.schema import read_training_table
from boostcore.training.boosting import split_sampling
from boostcore.training.boosting.checkpoint import Checkpoint
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.fit import fit_booster
from boostcore.training.boosting.sources import FitArguments, RowSource
from boostcore.training.boosting.tree_maker import TreeMaker
from boostcore.training.sums import totals_by


class ThreadPeers(LinkedCommunicator):
    def __init__(self, rank, size, mail):
        self.rank, self.size, self.mail = rank, size, mail

    def transfer(self, rank, message, room):
        if message:
            self.mail[self.rank, rank].put(bytes(message))
        if room:
            room[:] = self.mail[rank, self.rank].get(timeout=20)


def among(size, function):
    mail = {pair: SimpleQueue() for pair in np.ndindex(size, size)}
    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(function, (ThreadPeers(rank, size, mail) for rank in range(size))))


def own_rows(n_rows, communicator):
    """Uneven runs, of which the first is tiny."""
    bounds = [
        0,
        *(
            3 + (n_rows - 3) * (k / (communicator.size - 1 or 1)) ** 1.5
            for k in range(communicator.size)
        ),
    ]
    return slice(
        int(bounds[communicator.rank]),
        n_rows if communicator.size == 1 else int(bounds[communicator.rank + 1]),
    )


def fit_share(model, givens, communicator, checkpoint=None):
    schema, arguments = read_training_table(givens[0]["X"], model.categorical_features)[0], []
    for given, suffix in zip(givens, ("", "_val"), strict=False):
        rows = own_rows(len(given["y"]), communicator)
        own = {name: values[rows] for name, values in given.items()}
        arguments.append(FitArguments(**own, suffix=suffix))
    source = RowSource(schema, arguments, [schema.read(one.X) for one in arguments], communicator)
    source.checkpoint, fitted = checkpoint, clone(model)
    job = fitted._job()
    fit = partial(fit_booster, job.task.read(source), job)
    fitted._keep_result(job, run_with_pool(1 + communicator.rank % 2, fit, communicator))
    return fitted


def fit_alone(model, givens):
    names = {"groups": "qid"} if hasattr(model, "ndcg_at") else {}
    arguments = {
        names.get(name, name) + suffix: values
        for given, suffix in zip(givens, ("", "_val"), strict=False)
        for name, values in given.items()
    }
    return clone(model).fit(**arguments)


def check(model, *givens, size=3):
    expected = fit_alone(model, givens)
    for found in among(size, lambda communicator: fit_share(model, givens, communicator)):
        assert_same_model(found, expected)
    return expected


X, SIGNAL = mixed_table()
RNG = np.random.default_rng(1)
WEIGHTS = np.append(
    [1, 1, 1], RNG.choice([0, 0.3, 1, 7.7, 900], len(X) - 3, p=[0.1, 0.3, 0.3, 0.29, 0.01])
)
POSITIVE = np.exp(SIGNAL / 3)
TIERS = np.digitize(SIGNAL, [0, 1.5, 4])
QUERIES = np.arange(len(X)) // 23
AUTOMATIC = {"n_estimators": "auto", "max_leaf_nodes": "auto", "learning_rate": 0.6}

TASKS = {
    "squared": (regressor(), {"y": SIGNAL}),
    "absolute": (regressor(loss="absolute_error"), {"y": SIGNAL.round()}),
    "huber": (regressor(loss="huber"), {"y": SIGNAL}),
    "quantiles": (regressor(loss="quantile", alpha=[0.2, 0.9]), {"y": SIGNAL}),
    "poisson": (regressor(loss="poisson"), {"y": POSITIVE.round(), "offset": SIGNAL / 9}),
    "gamma": (regressor(loss="gamma"), {"y": POSITIVE}),
    "tweedie": (regressor(loss="tweedie"), {"y": POSITIVE * (SIGNAL > 1)}),
    "own": (regressor(loss=own_loss), {"y": SIGNAL}),
    "outputs": (regressor(), {"y": np.column_stack([SIGNAL, POSITIVE**9])}),
    "binary": (classifier(class_weight="balanced"), {"y": np.where(SIGNAL > 3, "high", "low")}),
    "exponential": (classifier(loss="exponential"), {"y": SIGNAL > 1}),
    "classes": (classifier(), {"y": TIERS}),
    "labels": (classifier(), {"y": np.column_stack([SIGNAL > 0, SIGNAL > 2])}),
    "ranking": (ranker(), {"y": TIERS, "groups": QUERIES}),
    "scattered queries": (ranker(), {"y": TIERS, "groups": RNG.permutation(QUERIES)}),
}


@pytest.mark.parametrize("size", range(1, 8))
def test_values_are_merged_in_the_order_of_rank(size):
    assert (
        among(size, lambda communicator: communicator.gather(communicator.rank))
        == [list(range(size))] * size
    )


def test_sums_are_exact_and_ranks_are_those_of_a_sort():
    values = RNG.normal(size=999) * 10.0 ** RNG.integers(-6, 6, 999)
    codes, weights = np.arange(999) % 3, 10.0 ** (np.arange(999) % 3 * 90) * RNG.random(999)

    def summarise(communicator):
        rows = own_rows(999, communicator)
        own, starts = values[rows], np.array([0, len(values[rows])])
        return (
            total(own, communicator),
            quantile(own, None, 0.5, communicator),
            *values_at_ranks(own, starts, np.array([17]), communicator),
            *totals_by(codes[rows], weights[rows], 3, communicator),
        )

    sums = [pytest.approx(math.fsum(weights[code::3]), rel=1e-15) for code in range(3)]
    assert summarise(ALONE) == (math.fsum(values), np.median(values), np.sort(values)[17], *sums)
    assert among(4, summarise) == [summarise(ALONE)] * 4


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("task", TASKS)
def test_every_loss_gives_the_same_model(task, weighted):
    model, given = TASKS[task]
    check(model, {"X": X, **given} | ({"sample_weight": WEIGHTS} if weighted else {}))


@pytest.mark.parametrize("task", ["squared", "quantiles", "classes", "ranking"])
def test_automatic_choices_are_the_same(task):
    model, given = TASKS[task]
    model = clone(model).set_params(**AUTOMATIC, n_iter_no_change=2, validation_fraction=0.4)
    fitted = check(model, {"X": X, "sample_weight": WEIGHTS, **given}, size=2)
    assert "rows(shop)" in fitted.level_statistics_


@pytest.mark.parametrize("case", ["outlier", "series", "counts"])
def test_folds_caps_and_linear_starts_are_the_same(case):
    rows, noise = X.iloc[:400, :3], RNG.normal(size=400)
    given = {"X": rows, "y": 3 * rows["size"].to_numpy() + noise}
    if case == "outlier":
        given["y"][200] = 3000
    elif case == "series":
        given = {"X": noise.cumsum()[:, None], "y": RNG.normal(size=400).cumsum()}
    else:
        given = {"X": np.arange(60)[:, None] // 2, "y": np.arange(60) % 2.0}
        given["sample_weight"] = RNG.integers(1, 100, 60)
    with warnings.catch_warnings(action="ignore"):
        fitted = check(regressor(**AUTOMATIC), given, size=2)
    assert fitted.folds_ == {"outlier": "random", "series": "blocks", "counts": "counts"}[case]


def test_tentative_splits_are_the_same():
    X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]).repeat(100, axis=0)
    y = abs(X[:, 0] - X[:, 1])
    assert check(regressor(learning_rate=0.5), {"X": X, "y": y}).score(X, y) > 0.9


def test_the_same_pairs_of_columns_are_found():
    X, y = shops_by_year(6000)
    model = regressor(categorical_features=[0]).set_params(**AUTOMATIC | {"learning_rate": 0.5})
    assert "mean(x0 × x1)" in check(model, {"X": X, "y": y}, size=2).level_statistics_


@pytest.mark.parametrize(
    "parameters",
    [
        {"subsample": 0.5, "max_features": 2},
        {"subsample": 0.4, "sampling": "gradient"},
        {"min_weight_fraction_leaf": 0.05, "ccp_alpha": 0.01},
        {"monotonic_cst": {"size": 1}, "l1_regularization": 2, "max_bins": 1000},
        {"n_iter_no_change": 2, "loss": "huber", "min_samples_leaf": 0.1},
    ],
    ids=str,
)
def test_settings_give_the_same_model(parameters):
    check(regressor(**parameters), {"X": X, "y": SIGNAL, "sample_weight": WEIGHTS}, size=4)


@pytest.mark.parametrize("task", ["huber", "binary", "ranking"])
def test_validation_rows_give_the_same_losses(task):
    model, given = TASKS[task]
    given = {"X": X, "sample_weight": WEIGHTS, **given}
    check(model, given, {name: values[:400] for name, values in given.items()})


def test_groups_and_copies_are_held_out_alike():
    model = regressor(n_iter_no_change=2, level_statistics=True)
    check(model, {"X": X, "y": SIGNAL, "groups": RNG.integers(50, size=len(X))})
    twice = np.arange(len(X)) % 700
    check(model, {"X": X.iloc[twice], "y": SIGNAL[twice]})


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_array.toarray])
def test_columns_that_are_empty_for_some_peers(form):
    matrix = sparse.random_array((len(X), 80), density=0.03, rng=0).toarray()
    matrix[:, 0], matrix[:900, 1], matrix[::40, 2] = SIGNAL, 0, np.nan
    y = matrix[:, 1:9].clip(-1, 1).sum(axis=1, where=matrix[:, 1:9] > 0) + np.isnan(matrix[:, 2])
    check(regressor(min_samples_leaf=3), {"X": form(sparse.csr_array(matrix)), "y": y})


def test_a_table_with_sampled_bins_and_wide_histograms(monkeypatch):
    monkeypatch.setattr(bins, "_SAMPLE_ROWS", 5000)
    values = RNG.normal(size=(140_000, 3))
    values[-25:, 2], values[:-25, 2] = 1, 0
    y = values[:, 0] * values[:, 1] + 1000 * values[:, 2]
    check(regressor(loss="huber", subsample=0.8, sampling="gradient"), {"X": values, "y": y})


def test_sampled_splits_are_the_same_with_any_peers_and_one_copy_of_the_bins(monkeypatch):
    for name, value in [("MIN_NOISE_ROWS", 4000), ("NOISE_ROWS_PER_LEAF", 0)]:
        monkeypatch.setattr(split_sampling, name, value)
    values = np.random.default_rng(2).normal(size=(15_000, 17))
    values[:-25, 16], values[-25:, 16] = 0, 1
    y = values[:, 0] * values[:, 1] + values[:, 2] + 9 * values[:, 16] > 1
    given = {"X": values, "y": y, "sample_weight": 1 + np.arange(len(y)) % 3}
    model = classifier(max_leaf_nodes=16, max_bins=32, n_iter_no_change=2)
    expected = check(model, given)
    exact = fit_alone(clone(model).set_params(sampling="uniform"), [given])
    assert (expected.predict_proba(values) != exact.predict_proba(values)).any()
    of = Dataset.of
    monkeypatch.setattr(Dataset, "of", lambda *given, lean: of(*given, lean=True))
    assert_same_model(fit_alone(model, [given]), expected)


def test_one_copy_of_the_bins_gives_the_same_model(monkeypatch):
    model, givens = regressor(level_statistics=True), [{"X": X, "y": SIGNAL}]
    expected, of, made = fit_alone(model, givens), Dataset.of, []
    monkeypatch.setattr(
        Dataset, "of", lambda *given, lean: made.append(of(*given, lean=True)) or made[-1]
    )
    assert_same_model(fit_alone(model, givens), expected)
    assert not made[0].table.columns[0].codes.flags.contiguous


@pytest.mark.parametrize("task", ["squared", "classes", "quantiles"])
def test_a_checkpoint_resumes_a_fit_without_growing_its_trees_again(task, monkeypatch):
    model, given = TASKS[task]
    model = clone(model).set_params(**AUTOMATIC, subsample=0.7, n_iter_no_change=2, folds="random")
    givens, first = [{"X": X, **given}], Checkpoint([])
    expected = fit_share(model, givens, ALONE, first)
    make, grown = TreeMaker.make, []
    monkeypatch.setattr(TreeMaker, "make", lambda *given: grown.append(given[0]) or make(*given))
    assert_same_model(fit_share(model, givens, ALONE, Checkpoint(first.fresh[:-2])), expected)
    # The small boosters of the intervals, on the held-out rows alone, are in no checkpoint.
    on_all_rows = [maker for maker in grown if maker._data.n_rows == len(X)]
    assert len(on_all_rows) == 2 * len(first.fresh[0])


def test_a_wide_table_is_screened_alike_also_with_one_copy_of_the_bins(monkeypatch):
    wide = np.random.default_rng(0).normal(size=(40, 503))
    wide[:, 500:] = wide[:, 500:] > 0
    given = {"X": wide, "y": 3 * wide[:, 0] + 2 * wide[:, 501]}
    model = regressor(n_estimators="auto", learning_rate=0.5)
    expected, of = check(model, given, size=2), Dataset.of
    monkeypatch.setattr(Dataset, "of", lambda *given, lean: of(*given, lean=True))
    assert_same_model(fit_alone(model, [given]), expected)
