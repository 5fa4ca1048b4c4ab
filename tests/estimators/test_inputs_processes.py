"""Every estimator as a citizen of its process: signals, forks, threads, memory and files."""

import copy
import itertools
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stderr, suppress

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers.estimators import ENTRIES, answers, each
from helpers.interrupting import stops_within_a_second
from helpers.processes import run_apart, run_python
from helpers.systems import memory_headroom, needs_linux, needs_posix, soft_limit
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from threadpoolctl import ThreadpoolController, threadpool_limits

from boostcore import (
    DecisionTreeRegressor,
    GradientBoostingRegressor,
    ModelFileError,
    RandomForestRegressor,
    VotingRegressor,
    isa,
    load,
    show_versions,
)
from boostcore._common.thread_pool import run_with_pool, stop_idle_threads
from boostcore.threads import _within_quota, count_threads
from boostcore.training import progress

needs_two_cores = pytest.mark.skipif(count_threads(None) < 2, reason="only one core is usable")


def with_threads(entry, n_jobs):
    return {"n_jobs": n_jobs} if "n_jobs" in entry.traits else {}


@contextmanager
def left_unchanged(model, X):
    """Require that the block replaces none of a fitted model's attributes, nor its answers."""
    attributes, expected = dict(vars(model)), answers(model, X)
    yield
    assert vars(model).keys() == attributes.keys()
    assert all(vars(model)[name] is value for name, value in attributes.items())
    assert_array_equal(answers(model, X), expected)


@pytest.mark.clock
@each()
@pytest.mark.parametrize(("n_jobs", "delay"), [(1, 0.2), (2, 0.01), (2, 0.2)])
def test_ctrl_c_ends_a_fit_and_keeps_the_earlier_model(entry, n_jobs, delay):
    X, y = entry.table(100_000)
    model = entry.quick_model().fit(X[:200, :3], y[:200])
    endless = entry.default(**entry.endless, **with_threads(entry, n_jobs))
    model.set_params(**endless.get_params(deep=False))
    with left_unchanged(model, X[:200, :3]):
        assert stops_within_a_second(lambda: model.fit(X, y), delay)


def press_ctrl_c_at_each_pipe_that_joblib_opens():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    X, y = ENTRIES[0].table()
    endless = ENTRIES[0].default(**ENTRIES[0].endless)
    model = VotingRegressor([("a", endless), ("b", endless)], n_jobs=2)
    pipe = os.pipe

    def pipe_after_a_press():
        if next(pipes_to_go) == 0:
            signal.raise_signal(signal.SIGINT)
        return pipe()

    os.pipe = pipe_after_a_press
    for n_pipes in range(7):
        pipes_to_go = itertools.count(n_pipes, -1)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    model.set_params(a__n_estimators=3, b__n_estimators=3).fit(X, y)
    assert_array_equal(model.predict(X), endless.fit(X, y).predict(X))


@pytest.mark.clock
@needs_posix("calls of os.pipe in joblib, at which this test presses")
def test_ctrl_c_while_workers_start_is_a_keyboard_interrupt():
    run_apart(press_ctrl_c_at_each_pipe_that_joblib_opens)


@pytest.mark.clock
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_ends_a_fit_within_one_huge_tree(n_jobs):
    X = np.random.default_rng(0).integers(200, size=(300_000, 100), dtype=np.uint8)
    y = np.random.default_rng(1).normal(size=len(X))
    model = GradientBoostingRegressor(
        n_estimators=1, max_leaf_nodes=None, min_samples_leaf=1, n_jobs=n_jobs
    )
    assert stops_within_a_second(lambda: model.fit(X, y), 0.7)


@pytest.mark.clock
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("kind", [DecisionTreeRegressor, RandomForestRegressor])
def test_ctrl_c_ends_a_fit_within_the_search_of_one_node(kind, n_jobs):
    rng = np.random.default_rng(0)
    X, y = rng.integers(200, size=(200_000, 8), dtype=np.uint8), rng.normal(size=(200_000, 16))
    model = kind(criterion="absolute_error", n_jobs=n_jobs)
    assert stops_within_a_second(lambda: model.fit(X, y), 0.6)


@each()
def test_a_refused_fit_changes_nothing(entry):
    X, y = entry.table()
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1]})
    attempts = [(frame.assign(b=1j), y)]
    if "supervised" in entry.traits:
        attempts += [(frame, y[1:]), (frame, np.append(y[1:], np.nan))]
    fitted, unfitted = entry.quick_model().fit(X, y), entry.quick_model()
    for model in (fitted, unfitted):
        for attempt in attempts:
            with left_unchanged(fitted, X), pytest.raises((TypeError, ValueError)):
                model.fit(*attempt)
    with pytest.raises(NotFittedError):
        answers(unfitted, X)


def fit_in_ever_more_memory():
    for entry in ENTRIES:
        X, y = entry.table(40_000)
        model = entry.quick_model().fit(X[:5000, :3], y[:5000])
        for headroom in (int(200_000 * 1.4**step) for step in range(6)):
            before = copy.copy(model)
            try:
                with memory_headroom(headroom):
                    model.fit(X, y)
                break
            except (MemoryError, RuntimeError):  # Python's word for a thread that cannot start
                print("out of memory")
            assert vars(model).keys() == vars(before).keys()
            assert_array_equal(answers(model, X[:99, :3]), answers(before, X[:99, :3]))


@pytest.mark.skipif("libasan" in os.environ.get("LD_PRELOAD", ""), reason="ASan owns the heap")
@needs_linux
def test_running_out_of_memory_is_an_exception_that_changes_nothing():
    # Without these settings the C library would serve the fits from memory it has kept back.
    printed = run_apart(
        fit_in_ever_more_memory, MALLOC_MMAP_THRESHOLD_="16384", MALLOC_ARENA_MAX="1"
    )
    assert "out of memory" in printed


def fit_where_few_threads_can_start():
    # Voting and stacking, which cannot be saved, would start processes instead.
    for entry in (entry for entry in ENTRIES if {"n_jobs", "save"} <= entry.traits):
        X, y = entry.table(3000)
        expected = answers(entry.quick_model(n_jobs=1).fit(X, y), X)
        stop_idle_threads()
        with memory_headroom(60 << 20):
            assert_array_equal(answers(entry.quick_model(n_jobs=16).fit(X, y), X), expected)
            size = run_with_pool(64, lambda pool: pool.size)
        assert size < 64


@pytest.mark.skipif("libasan" in os.environ.get("LD_PRELOAD", ""), reason="ASan owns the heap")
@needs_linux
@pytest.mark.parametrize("environment", [{}, {"OMP_STACKSIZE": "64M"}])
def test_threads_that_cannot_start_are_done_without(environment):
    run_apart(fit_where_few_threads_can_start, **environment)


_CORES_IN_USE = """
import os, threading, {first}
from boostcore._common.thread_pool import run_with_pool
from boostcore.threads import count_threads

own, cores, size = os.sched_getaffinity(0), set(), count_threads(None)
everyone = threading.Barrier(size)

def note_cores(index, worker):
    everyone.wait(timeout=60)
    cores.update(os.sched_getaffinity(0))

run_with_pool(size, lambda pool: pool.each(note_cores, size))
assert os.sched_getaffinity(0) == own
print(size, len(cores))
"""


@needs_two_cores
@needs_linux
@pytest.mark.parametrize("first", ["boostcore", "sklearn"])
def test_all_cores_are_used_when_openmp_binds_threads(first, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)  # An earlier Dask cluster sets it.
    # Whichever OpenMP runtime is loaded first binds the main thread to one core.
    printed = run_python("-c", _CORES_IN_USE.format(first=first), OMP_PROC_BIND="true")
    assert printed.split() == [str(count_threads(None)), str(len(os.sched_getaffinity(0)))]


def fit_every_estimator():
    results = []
    for entry in ENTRIES:
        X, y = entry.table(5000)
        results.append(answers(entry.quick_model(**with_threads(entry, 2)).fit(X, y), X))
    return results


def fit_fork_and_fit_again():
    expected = fit_every_estimator()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        in_child = pool.apply_async(fit_every_estimator).get(timeout=120)
    np.testing.assert_equal(in_child, expected)
    np.testing.assert_equal(fit_every_estimator(), expected)


@needs_posix("fork")
def test_a_forked_child_can_fit():
    run_apart(fit_fork_and_fit_again)


@each()
def test_threads_predict_as_if_serial(entry):
    X, y = entry.table(20_000)
    model, twin = (entry.quick_model(**with_threads(entry, 2)).fit(X[:500], y[:500]) for _ in "ab")
    batches = [X[start : start + size] for start in range(8) for size in (20_000, 1, 300)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda batch: answers(model, batch), batches))
    np.testing.assert_equal(results, [answers(twin, batch) for batch in batches])


@each("n_jobs")
def test_threads_fit_as_if_serial(entry):
    X, y = entry.table(3000)

    def fitted(n_jobs):
        return answers(entry.quick_model(n_jobs=n_jobs).fit(X, y), X)

    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_equal(list(pool.map(fitted, [2, None, 5])), [fitted(1)] * 3)


@contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def share_of_other_threads(function):
    """The share of a call's work that is done outside the calling thread."""
    stop_idle_threads()
    # After any fork BLAS starts its threads anew, and they spin for a while. So the first
    # stretches may count work that is not the call's.
    for _ in range(8):
        everyone, caller = time.process_time(), time.thread_time()
        while time.process_time() < everyone + 0.1:
            function()
        share = 1 - (time.thread_time() - caller) / (time.process_time() - everyone)
        if share < 0.02:
            break
    return share


def use_of(entry):
    (X, y), model = entry.table(10_000), entry.quick_model()
    return lambda: answers(model.fit(X, y), X)


@pytest.mark.clock
@each("n_jobs")
@needs_two_cores
@pytest.mark.parametrize("limit", [one_core, lambda: threadpool_limits(1)], ids=["cores", "pool"])
@needs_linux
def test_a_limit_of_one_thread_is_respected(entry, limit):
    # Stacking's final model calls BLAS, whose threads were started before the affinity was set.
    with threadpool_limits(1, user_api="blas"), limit():
        assert share_of_other_threads(use_of(entry)) < 0.1


@pytest.fixture
def as_in_a_new_process():
    _within_quota.cache_clear()
    yield
    _within_quota.cache_clear()


@pytest.mark.clock
@each("n_jobs")
@needs_two_cores
@needs_linux
def test_a_containers_cpu_quota_is_respected(entry, monkeypatch, tmp_path, as_in_a_new_process):
    (quota := tmp_path / "cpu.max").write_text("100000 100000\n")

    def redirected(function):
        return lambda path, *rest, **options: function(
            quota if path == "/sys/fs/cgroup/cpu.max" else path, *rest, **options
        )

    monkeypatch.setattr("builtins.open", redirected(open))
    monkeypatch.setattr("os.path.exists", redirected(os.path.exists))
    with threadpool_limits(1, user_api="blas"):
        assert share_of_other_threads(use_of(entry)) < 0.1


@needs_two_cores
@needs_linux
def test_a_limit_that_is_lifted_is_forgotten(as_in_a_new_process):
    with one_core():
        assert count_threads(None) == 1
    assert count_threads(None) > 1


def test_show_versions_tells_what_is_in_use(capsys):
    with threadpool_limits(1):
        show_versions()
    facts = dict(line.strip().split(": ") for line in capsys.readouterr().out.splitlines())
    assert (facts["threads"], facts["numpy"]) == ("1", np.__version__)
    assert facts["instruction set"].split()[0] == isa.ACTIVE


@needs_two_cores
def test_joblib_workers_share_the_cores():
    counts = joblib.Parallel(2)(joblib.delayed(count_threads)(None) for _ in range(2))
    assert sum(counts) <= joblib.cpu_count()


@each("n_jobs")
@needs_linux
def test_no_setting_of_the_process_is_changed(entry):
    X, y = entry.table(5000)

    # A fit may load further libraries, such as scikit-learn's OpenMP.
    pools = ThreadpoolController()

    def settings():
        return pools.info(), dict(os.environ), os.sched_getaffinity(0), np.geterr()

    before = settings()
    for n_jobs in (1, 5):
        answers(entry.quick_model(n_jobs=n_jobs).fit(X, y), X)
        assert settings() == before


@each()
def test_a_fit_writes_no_file_and_prints_nothing_into_a_pipe(entry, tmp_path, monkeypatch, capfd):
    X, y = entry.table(1000)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    untouched = tmp_path.stat().st_mtime_ns
    entry.default().fit(X, y)
    assert (list(tmp_path.iterdir()), tmp_path.stat().st_mtime_ns) == ([], untouched)
    assert capfd.readouterr() == ("", "")


@each("save")
@needs_posix("limit on the size of files")
def test_a_full_disk_spares_the_earlier_file_and_a_cut_file_is_noticed(entry, tmp_path):
    (X, y), path = entry.table(), tmp_path / "model"
    entry.quick_model().fit(X, y).save(path)
    earlier = path.read_bytes()
    model = entry.quick_model().fit(X[::2], y[::2])
    with pytest.raises(OSError, match="too large"), soft_limit("RLIMIT_FSIZE", 500):
        model.save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], earlier)
    path.write_bytes(earlier[:-1])
    with pytest.raises(ModelFileError, match="truncated"):
        load(path)


def unsorted_with_duplicates(X):
    """Each column of a CSC matrix from the last row to the first, and each value in two halves."""
    rows = np.tile(np.repeat(np.arange(len(X))[::-1], 2), X.shape[1])
    halves = np.repeat(X[::-1].T.ravel() / 2, 2)
    return sparse.csc_array((halves, rows, np.arange(0, len(rows) + 1, 2 * len(X))), X.shape)


@each()
def test_the_users_arrays_are_neither_modified_nor_kept(entry):
    X, y = entry.table()
    X[::9, 1] = np.nan
    for form in [np.array, np.asfortranarray, pd.DataFrame, unsorted_with_duplicates]:
        if form is unsorted_with_duplicates and "sparse" not in entry.traits:
            continue
        table, targets, weights = form(X.copy()), y.copy(), np.arange(len(y)) % 4 * 3.0
        arrays = [table.data, table.indices] if sparse.issparse(table) else [table]
        arrays += [targets, weights]
        copies = copy.deepcopy(arrays)
        extra = {"sample_weight": weights} if "sample_weight" in entry.traits else {}
        model = entry.quick_model().fit(table, targets, **extra)
        expected = answers(model, table)
        for array, original in zip(arrays, copies, strict=True):
            assert_array_equal(array, original)
            array[:] = 0
        assert_array_equal(answers(model, X), expected)


def shown_in_a_terminal(function):
    import termios  # Windows does not have it.

    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (24, 160))
    with open(writer, "w") as terminal, redirect_stderr(terminal):
        function()
        print("end", file=sys.stderr, flush=True)
    shown = b""
    with open(reader, "rb", 0) as screen, suppress(OSError):
        while chunk := screen.read(4096):
            shown += chunk
    return shown.decode().removesuffix("end\r\n")


@each("verbose")
@needs_posix("pseudo-terminals")
def test_a_terminal_shows_the_progress_of_a_long_fit_only(entry, monkeypatch):
    X, y = entry.table()
    assert shown_in_a_terminal(lambda: entry.quick_model().fit(X, y)) == ""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    assert shown_in_a_terminal(lambda: entry.quick_model(verbose=-1).fit(X, y)) == ""
    assert "%|" in shown_in_a_terminal(lambda: entry.quick_model().fit(X, y))


@each("verbose", "X_val")
def test_the_bar_shows_the_current_loss(entry, capsys):
    X, y = entry.table()
    model = entry.quick_model(verbose=1).fit(X, y)
    last = capsys.readouterr().err.strip().split("\r")[-1]
    assert f"{model.n_estimators_}/{model.n_estimators_}" in last
    loss = float(last.split("loss=")[1].rstrip("] "))
    assert loss == pytest.approx(model.train_score_[-1], rel=0.01)
