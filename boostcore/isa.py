"""The choice among the compiled builds of the core, one per instruction set."""

import os
import sys
from pathlib import Path

from boostcore.affinity import unbound

BUILDS = Path(__file__).with_name("_builds")


def runnable() -> list[str]:
    """Return the instruction sets that were built and that this processor has, best first."""
    if not BUILDS.is_dir():
        raise ImportError(
            f"boostcore was imported from {BUILDS.parent}, a source folder that has not been "
            "compiled. Run `make build` beside it, or start Python from another folder to use "
            "the installed package."
        )
    if sys.platform == "win32":
        # A build from source has no OpenMP runtime of its own, and this loads scikit-learn's.
        import sklearn  # noqa: F401
    # This loads our OpenMP runtime, which counts the cores that it may use.
    with unbound():
        from boostcore._cpu import supported_isas

    return [name for name in supported_isas() if (BUILDS / name).is_dir()]


def _choose() -> str:
    names = runnable()
    chosen = os.environ.get("BOOSTCORE_ISA") or next(iter(names), "baseline")
    if chosen not in names:
        raise ImportError(
            f"boostcore has no {chosen!r} build that this processor can run. "
            f"BOOSTCORE_ISA may be one of {names}."
        )
    return chosen


ACTIVE = _choose()


def compiled_folder(package: str) -> str:
    """Return where a package's compiled modules lie. The package adds that to its `__path__`."""
    return str(BUILDS.joinpath(ACTIVE, *package.split(".")[1:]))
