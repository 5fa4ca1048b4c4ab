"""Import mutated copies of the files in a folder, in a process that lacks their libraries."""

import io
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
from helpers.systems import memory_headroom

import boostcore as bc

NUMBERS = b"-1 0 1 2 3 7 255 65536 2147483647 4294967296 -9223372036854775808 0.5 1e400 NaN".split()
OTHERS = [b"null", b"[]", b"{}", b'""', b"true", b"[[0]]", b"", b"1" * 30]


def mutated(content, is_text, rng):
    def pick(items):
        return items[rng.integers(len(items))]

    if is_text and rng.random() < 0.9:
        # LightGBM's parameters are half of a small file, and hardly read.
        cells = list(re.finditer(rb"-?\d[\d.eE+-]*", content.partition(b"[boosting")[0]))
        start, end = pick(cells).span()
        return content[:start] + pick(pick([NUMBERS, NUMBERS, OTHERS])) + content[end:]
    changed = bytearray(content)
    place = rng.integers(len(content))
    changed[place] = pick([0, 255, changed[place] ^ 1 << int(rng.integers(8))])
    return bytes(changed)


def fuzz():
    sys.modules.update(lightgbm=None, xgboost=None, catboost=None)
    folder, n_mutations = os.environ["FOLDER"], 10 * int(os.environ.get("BOOSTCORE_SEEDS", 8))
    rng, counts = np.random.default_rng(0), {"imported": 0, "refused": 0}
    numbers = rng.integers(-1, 5, size=(40, 5)).astype(float)
    numbers[::7] = np.nan
    tables = numbers[:, :4], [[a, "Bath", b, c, 10] for a, b, c, _, _ in numbers.tolist()]
    for path in Path(folder).iterdir():
        bc.import_model(path).explain(tables[path.stem == "frame"])
    with memory_headroom(1 << 30):
        for path in sorted(Path(folder).iterdir()):
            content, X = path.read_bytes(), tables[path.stem == "frame"]
            for _ in range(n_mutations):
                try:
                    model = bc.import_model(
                        io.BytesIO(mutated(content, path.suffix in (".txt", ".json"), rng))
                    )
                except bc.ModelFileError:
                    counts["refused"] += 1
                    continue
                counts["imported"] += 1
                with suppress(ValueError):  # The changed columns may no longer suit the table.
                    model.predict(X), model.predict(X[:1]), model.explain(X[:5])
    print(json.dumps(counts))
