"""A type's name has one meaning in the whole package, so that searching for it finds one thing."""

import re
from collections import defaultdict
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "boostcore"
DEFINITION = re.compile(
    r"^ *(?:class|c(?:p|type)?def (?:packed )?(?:class|struct|enum|fused)) _*(\w+)[:(]"
    r"|^ *ctypedef \w+ (\w+)$",
    re.MULTILINE,
)


def test_no_type_name_is_defined_twice():
    # A compiled module's header and source define the same classes, and its stub repeats them.
    modules = defaultdict(set)
    for path in PACKAGE.rglob("*"):
        if path.suffix in (".py", ".pyx", ".pxd"):
            for match in DEFINITION.finditer(path.read_text("utf-8")):
                modules[match[1] or match[2]].add(str(path.relative_to(PACKAGE).with_suffix("")))
    assert {"Ensemble", "ThreadPool", "StoredSplit", "Cell"} <= modules.keys()
    assert {name: sorted(where) for name, where in modules.items() if len(where) > 1} == {}
