"""What only some operating systems can do."""

import sys
from contextlib import contextmanager

import psutil
import pytest

IS_WINDOWS = sys.platform == "win32"

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits on a process")


def needs_posix(feature):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"Windows has no {feature}")


@contextmanager
def soft_limit(name, value):
    """Lower one of the process's limits, such as "RLIMIT_FSIZE", within the block."""
    import resource  # Windows does not have it.

    kind = getattr(resource, name)
    limits = resource.getrlimit(kind)
    resource.setrlimit(kind, (value, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, limits)


@contextmanager
def memory_headroom(n_bytes):
    """On Linux, allow only so much memory beyond what is mapped, which ASan makes terabytes."""
    if sys.platform == "linux":
        with soft_limit("RLIMIT_AS", psutil.Process().memory_info().vms + n_bytes):
            yield
    else:
        yield
