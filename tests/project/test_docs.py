"""The code in the documentation and in `examples/` runs."""

import re
import shutil
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest
from helpers.processes import run_python

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
# MLflow warns of its own code when it is imported.
@pytest.mark.filterwarnings("ignore:.*Any type hint is inferred as AnyType")
def test_a_pages_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DO_NOT_TRACK", "true")  # MLflow would report its use to its makers.
    matplotlib.use("agg")
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines stand for the text above, so that a traceback points into the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), namespace)
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("examples/[!_]*.py")))
def test_an_example_runs(name, tmp_path, request):
    arguments = [request.getfixturevalue("shared_data")] if name == "horse_colic.py" else []
    # Examples draw the pictures in docs/, so they run in a copy.
    for folder in ("examples", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    run_python(f"examples/{name}", *arguments, cwd=tmp_path, MPLBACKEND="agg", PYTHONSAFEPATH="")
