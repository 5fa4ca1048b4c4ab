"""Every module here defines ``SUITE`` and imports a peer only inside that peer's contender."""

import importlib
import pkgutil

from bench.spec import Suite


def suite_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def load_suite(name: str) -> Suite:
    return importlib.import_module(f"{__name__}.{name}").SUITE
