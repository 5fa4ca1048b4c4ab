"""Fitting several members at once, each on its share of the cores."""

import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock, current_thread, main_thread
from typing import Any

from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from boostcore.threads import count_threads
from boostcore.training.members import parameters_named
from boostcore.training.progress import Progress

# joblib has one pool of processes, and hangs if a thread resizes it while another is using it.
_POOL_IN_USE = Lock()


def run_members(
    work: Callable[..., Any],
    tasks: Iterable[tuple],
    n_tasks: int,
    n_jobs: int | None,
    progress: Progress,
) -> list[Any]:
    """Return `work(member, ...)` for each task in order, sharing the cores among `n_jobs` workers.

    With None the members take turns, and each may use every core. So they do while another thread
    has the workers.
    """
    n_workers = 1 if n_jobs is None else min(count_threads(n_jobs), n_tasks)
    in_turns = (work(*task) for task in tasks)
    if n_workers <= 1:
        return _collect(in_turns, progress)
    share = max(1, count_threads(None) // n_workers)
    calls = (delayed(_run_with_thread_limit)(share, os.getpid(), work, *task) for task in tasks)
    has_pool, results, limits = False, in_turns, ExitStack()
    try:
        with _ctrl_c_deferred():
            if has_pool := _POOL_IN_USE.acquire(blocking=False):
                # On Windows all threads share OpenMP's limit, and members that run in threads
                # would restore each other's. This way the caller's own is restored last.
                limits.enter_context(threadpool_limits(share, "openmp"))
                results = Parallel(n_workers, return_as="generator")(calls)
        return _collect(results, progress)
    except BaseException as error:
        # This stops the workers, which would otherwise go on while the traceback is kept.
        results.throw(error)
        raise
    finally:
        limits.close()
        if has_pool:
            _POOL_IN_USE.release()


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Let one press of Ctrl-C take effect after the block. A second does not wait.

    Interrupted while it starts its workers, joblib may hang or raise another exception.
    """
    handler = signal.getsignal(signal.SIGINT)
    if current_thread() is not main_thread() or not callable(handler):
        yield
        return
    presses = []

    def note(number: int, frame: object) -> None:
        presses.append(number)
        signal.signal(signal.SIGINT, handler)

    try:
        signal.signal(signal.SIGINT, note)
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if presses:
            # joblib prints a KeyError if it is stopped before it has queued the last task.
            time.sleep(0.05)
            signal.raise_signal(signal.SIGINT)


def _collect(results: Iterable[Any], progress: Progress) -> list[Any]:
    collected = []
    for result in results:
        collected.append(result)
        progress.advance()
    return collected


def _run_with_thread_limit(
    n_threads: int, caller: int, work: Callable[..., Any], member: Any, *rest: Any
) -> Any:
    requested = parameters_named(member, "n_jobs")
    too_many = {key: n for key, n in requested.items() if n is not None and not 0 <= n <= n_threads}
    for key in too_many:
        member.set_params(**{key: n_threads})
    # In the caller's process BLAS's limit is left alone, since it would change for every thread.
    with threadpool_limits(n_threads, "openmp" if os.getpid() == caller else None):
        result = work(member, *rest)
    for key, n in too_many.items():
        member.set_params(**{key: n})
    return result
