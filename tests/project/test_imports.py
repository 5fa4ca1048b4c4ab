"""Imports point one way and form no cycle, and the trees are boostcore's own."""

import ast
import re
import shutil
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest
from helpers.processes import run_python

PACKAGE = Path(__file__).parents[2] / "boostcore"
# Each of these may import itself and those before it. Compiled code begins with an underscore.
LAYERS = [
    *("affinity", "_cpu", "isa", "communicator"),
    *("_common", "_tree", "_split", "_table", "_losses", "_hist", "_cart", "_inference"),
    *("threads", "data", "features", "model", "training", "partitioned", "batches", "distributed"),
    *("estimators", "analysis", "plots", "versions", "__init__"),
]
FORBIDDEN = ("sklearn.tree", "sklearn.ensemble")
CYTHON_IMPORT = re.compile(r"^ *(?:from [\w.]+ )?c?import (?:\([^)]*\)|.*)", re.MULTILINE)


def module_of(path):
    """A module's source, its header and its stub count as one."""
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


def imported_names(source, is_cython):
    """Yield the dotted name of all that is imported, also in functions or for type checking."""
    if is_cython:
        statements = [line.strip() for line in CYTHON_IMPORT.findall(source)]
        source = "\n".join(statements).replace("cimport", "import")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"from {node.module} is a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@cache
def imports():
    """Return each module's imports, as the names of modules or of what they hold."""
    found = {}
    for path in PACKAGE.rglob("*"):
        if path.suffix in (".py", ".pyi", ".pyx", ".pxd"):
            names = imported_names(path.read_text("utf-8"), path.suffix in (".pyx", ".pxd"))
            found.setdefault(module_of(path), set()).update(names)
    return found


def holder_of(name):
    """Return the module that a name such as `boostcore.data.table.Table` is or belongs to."""
    parent = name.rpartition(".")[0]
    candidates = (name, f"{name}.__init__", parent, f"{parent}.__init__")
    return next(candidate for candidate in candidates if candidate in imports())


def own_imports():
    return {
        module: {holder_of(name) for name in names if name.split(".")[0] == "boostcore"} - {module}
        for module, names in imports().items()
    }


def test_late_imports_cimports_and_imports_for_type_checking_are_seen():
    source = "if TYPE_CHECKING:\n    import a\ndef f():\n    from b import c"
    assert set(imported_names(source, False)) == {"a", "b.c"}
    assert "boostcore._common.cells" in own_imports()["boostcore._split"]


def test_imports_point_one_way():
    def layer(module):
        return LAYERS.index(module.split(".")[1])

    pairs = [(module, other) for module, others in own_imports().items() for other in others]
    assert [(module, other) for module, other in pairs if layer(other) > layer(module)] == []


def test_no_modules_import_each_other_in_a_cycle():
    try:
        TopologicalSorter(own_imports()).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_no_source_imports_scikit_learns_trees():
    assert [
        name for names in imports().values() for name in names if name.startswith(FORBIDDEN)
    ] == []


def test_importing_boostcore_loads_no_other_trees_and_nothing_optional():
    loaded = run_python("-c", "import sys, boostcore; print(*sys.modules)").split()
    assert "boostcore.estimators" in loaded
    assert {*FORBIDDEN, "dask", "matplotlib", "polars"}.isdisjoint(loaded)


def test_plots_are_there_after_importing_boostcore():
    code = "import boostcore; print(boostcore.plots.__name__, hasattr(boostcore, 'plot'))"
    assert run_python("-c", code).split() == ["boostcore.plots", "False"]


def test_an_uncompiled_clone_says_what_to_do(tmp_path):
    shutil.copytree(
        PACKAGE, tmp_path / "boostcore", ignore=shutil.ignore_patterns("_builds", "*.so")
    )
    with pytest.raises(AssertionError, match=r"ImportError: .* `make build`"):
        run_python("-c", "import boostcore", cwd=tmp_path, PYTHONPATH=str(tmp_path))
