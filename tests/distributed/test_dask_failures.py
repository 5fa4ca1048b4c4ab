"""A fit on a cluster outlives a worker, ends when it is told to, and never hangs."""

import os
import threading
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
from distributed.security import Security
from helpers.clusters import cluster, wait_until
from helpers.interrupting import stops_within_a_second
from helpers.shared_fits import assert_same_model, regressor
from numpy.testing import assert_allclose

import boostcore
from boostcore.distributed import cluster as cluster_module
from boostcore.distributed.reports import Reports
from boostcore.training.progress import Progress

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 5))
Y = X[:, 0] * X[:, 1] + RNG.normal(size=len(X))
TABLE = da.from_array(X, chunks=(500, -1))


@pytest.fixture(scope="module")
def client():
    with cluster(2) as client:
        yield client


@contextmanager
def killing_a_worker(client, monkeypatch, after_steps, rank=0):
    """Kill a worker once the client has shown so many steps. Yield the list of all steps shown."""
    client.wait_for_workers(2, timeout=120)
    pid = sorted(client.run(os.getpid).items())[rank][1]
    steps, advance = [], Progress.advance

    def watch(progress, n_steps=1, **losses):
        if sum(steps) < after_steps <= sum(steps) + n_steps:
            psutil.Process(pid).kill()
        steps.append(n_steps)
        advance(progress, n_steps, **losses)

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "advance", watch)
        yield steps
    client.wait_for_workers(2, timeout=120)
    assert pid not in client.run(os.getpid).values()


def slow_squared_error(y, scores):
    threading.Event().wait(0.01)
    return scores - y, np.ones_like(y)


@pytest.mark.parametrize("rank", [0, 1])
def test_a_booster_resumes_from_its_checkpoint_after_a_worker_is_killed(client, monkeypatch, rank):
    model = regressor(n_estimators=150, subsample=0.7, loss=slow_squared_error)
    checkpoints, channel = [], Reports.channel
    monkeypatch.setattr(
        Reports, "channel", lambda self: checkpoints.append(len(self.rounds)) or channel(self)
    )
    with killing_a_worker(client, monkeypatch, 5, rank) as steps:
        model.fit(TABLE, Y)
    assert (checkpoints[0], sum(steps)) == (0, 150)
    assert 5 <= checkpoints[-1] < 150
    assert_same_model(model, regressor(**model.get_params()).fit(X, Y))


@pytest.mark.parametrize("n_finished", [1, 400])
def test_a_forest_keeps_its_finished_trees_after_a_worker_is_killed(
    client, monkeypatch, n_finished
):
    model = boostcore.RandomForestRegressor(400, random_state=0)
    with killing_a_worker(client, monkeypatch, n_finished) as steps:
        model.fit(TABLE, Y)
    assert sum(steps) == 400
    assert_same_model(model, boostcore.RandomForestRegressor(400, random_state=0).fit(X, Y))


def test_trees_of_rows_in_another_order_are_not_kept(client, monkeypatch):
    def shuffle(block):
        return np.random.default_rng().permutation(block)

    table = da.from_array(np.column_stack([X, Y]), chunks=(500, -1)).map_blocks(shuffle)
    model = boostcore.ExtraTreesRegressor(400, random_state=0)
    with killing_a_worker(client, monkeypatch, 1):
        model.fit(table[:, :-1], table[:, -1])
    assert_allclose(model.predict(X), Y, atol=1e-9)


def test_fits_inside_tasks_do_not_wait_for_their_own_threads(client):
    model = regressor()

    def fit(sign):
        return model.fit(da.from_array(X, chunks=(500, -1)), sign * Y)

    found = client.submit(fit, 1), client.submit(fit, -1)
    assert_same_model(found[0].result(60), regressor().fit(X, Y))
    assert_same_model(found[1].result(60), regressor().fit(X, -Y))


def n_running(dask_worker):
    return len(dask_worker.state.executing) + len(dask_worker.state.long_running)


@pytest.mark.clock
@pytest.mark.parametrize(
    "model",
    [
        regressor(n_estimators=10**6),
        boostcore.RandomForestRegressor(10**6),
        boostcore.AdaBoostClassifier(n_estimators=10**6, learning_rate=1e-4),
    ],
    ids=lambda model: type(model).__name__,
)
def test_ctrl_c_stops_the_workers(client, model):
    client.wait_for_workers(2, timeout=120)
    regressor().fit(TABLE, Y)  # Or else the press would find the workers importing.
    assert stops_within_a_second(lambda: model.fit(TABLE, Y > 0), delay=2)
    wait_until(lambda: not any(client.run(n_running).values()))
    wait_until(lambda: not any(client.has_what().values()))


def test_a_fit_that_kills_its_workers_or_has_none_ends_with_an_error(monkeypatch):
    monkeypatch.setattr(cluster_module, "_MAX_STALLED_ATTEMPTS", 2)
    with cluster(1) as client:
        with pytest.raises(RuntimeError, match="Workers were lost 2 times"):
            regressor(loss=lambda y, scores: os._exit(1)).fit(TABLE, Y)
        client.cluster.scale(0)
        wait_until(lambda: not client.nthreads())
        monkeypatch.setattr(cluster_module, "PATIENCE_SECONDS", 0.5)
        with pytest.raises(RuntimeError, match="no worker"):
            regressor().fit(TABLE, Y)


def test_workers_that_stay_paused_end_the_fit_with_an_error(monkeypatch):
    monkeypatch.setattr(cluster_module, "PATIENCE_SECONDS", 0.5)
    always = {"distributed.worker.memory.pause": 1e-6}
    with dask.config.set(always), cluster(1), pytest.raises(MemoryError, match="paused every"):
        regressor().fit(TABLE, Y)


def listening_ports():
    return {one.laddr for one in psutil.Process().net_connections() if one.status == "LISTEN"}


def test_a_cluster_that_requires_tls_works_and_no_port_is_opened():
    with cluster(2, security=Security.temporary(), protocol="tls") as client:
        before = client.run(listening_ports)
        allowed = set().union(*before.values())

        def loss(y, scores):
            assert listening_ports() <= allowed
            return scores - y, np.ones_like(y)

        assert all(address.startswith("tls://") for address in before)
        found = regressor(loss=loss).fit(TABLE, Y)
    assert_same_model(found, regressor(loss=lambda y, s: (s - y, np.ones_like(y))).fit(X, Y))
