"""The version, and what to quote in a report of a fault or of a timing."""

import platform
from importlib import metadata

from threadpoolctl import threadpool_info

from boostcore import isa
from boostcore.threads import count_threads

__version__ = "0.2.0"

_PACKAGES = (
    *("numpy", "scipy", "scikit-learn", "narwhals", "joblib", "threadpoolctl", "tqdm"),
    *("pandas", "polars", "pyarrow", "matplotlib", "onnx", "dask"),
)


def show_versions() -> None:
    """Print the instruction set and the threads in use, and the versions of related packages.

    The threads are those that a call with ``n_jobs=None`` would take now, within the CPU affinity,
    the container's quota, ``OMP_NUM_THREADS`` and any limit set by threadpoolctl or joblib.
    """
    facts = [
        ("boostcore", __version__),
        ("instruction set", f"{isa.ACTIVE} (this processor can run {', '.join(isa.runnable())})"),
        ("threads", count_threads(None)),
        *(("OpenMP", p["filepath"]) for p in threadpool_info() if p["user_api"] == "openmp"),
        ("Python", platform.python_version()),
        ("system", platform.platform()),
        *((name, _version(name)) for name in _PACKAGES),
    ]
    for name, value in facts:
        print(f"{name:>15}: {value}")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
