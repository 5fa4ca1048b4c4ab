"""What boostcore takes from Dask's internals is in one module, and fails there in plain words."""

import re
from pathlib import Path
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest
from helpers.clusters import cluster

import boostcore
from boostcore.distributed import internals

INTERNAL = re.compile(
    r"distributed\.comm|\._meta\b|\.simplify\(|\.state\.|\.handlers\b|\.memory_manager|\.stream\b"
    r"|asyncio_loop|connection_args|scheduler_info"
)


def test_no_other_module_touches_them():
    folder = Path(internals.__file__).parent
    users = [path.name for path in folder.glob("*.py") if INTERNAL.search(path.read_text("utf-8"))]
    assert users == ["internals.py"]


def test_a_change_in_a_worker_reaches_the_user_as_a_clear_error(monkeypatch):
    # The worker is a thread of this process, so it sees the patch.
    monkeypatch.setattr("boostcore.distributed.workers.get_worker", SimpleNamespace)
    X = da.from_array(np.arange(20.0)[:, None])
    message = r"handlers of requests in Dask .* earlier Dask"
    with cluster(1, processes=False), pytest.raises(RuntimeError, match=message):
        boostcore.DecisionTreeRegressor().fit(X, X[:, 0])
