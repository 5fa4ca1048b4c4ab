"""The time of a fit on some number of cores: measured where they exist, and otherwise estimated."""

import importlib
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

# A clock reads all time so far, and the serial time in it.
Clock = Callable[[], tuple[float, float]]
# A fit reads its clock, and returns the difference.
Fit = Callable[[Clock], np.ndarray]


class Timing(NamedTuple):
    seconds: float
    serial_seconds: float


@cache
def simulator() -> Any:
    """Compile `_simulated_pool.pyx`."""
    import pyximport

    # The pool's subclass must be a heap type, as the stable ABI makes the pool itself.
    options = {"build_ext": {"define": "CYTHON_USE_TYPE_SPECS"}}
    with tempfile.TemporaryDirectory() as folder:
        importers = pyximport.install(build_dir=folder, setup_args={"options": options})
        try:
            return importlib.import_module("bench._simulated_pool")
        finally:
            pyximport.uninstall(*importers)


@cache
def job_cost() -> float:
    from boostcore._common.thread_pool import run_with_pool

    return run_with_pool(2, simulator().measure_job_cost)


@contextmanager
def _usable_cores(n_cores: int) -> Iterator[None]:
    with patch("boostcore.threads._within_quota", return_value=n_cores):
        yield


def measured(fit: Fit, n_cores: int) -> Timing:
    """One core is timed by its CPU time, like the estimates that are compared with it."""
    read = time.thread_time if n_cores == 1 else time.perf_counter
    with _usable_cores(n_cores):
        return Timing(*fit(lambda: (read(), np.nan)))


def estimated(fit: Fit, n_cores: int) -> Timing:
    from boostcore._common.thread_pool import run_with_pool

    def run_with_simulated_pool(n_threads: int, function: Callable[[Any], Any]) -> Any:
        return function(simulator().SimulatedPool(n_threads))

    with _usable_cores(n_cores), simulator().simulation(job_cost()), ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if name.startswith("boostcore.") and vars(module).get("run_with_pool") is run_with_pool:
                patches.enter_context(
                    patch.object(module, "run_with_pool", run_with_simulated_pool)
                )
        return Timing(*fit(simulator().clock))
