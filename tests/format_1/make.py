"""How this folder was written: `PYTHONPATH=.:tests python tests/format_1/make.py FOLDER`.

Never write the folder anew. Its files stand for those that users already have.
"""

import copy
import sys
from pathlib import Path

import numpy as np
from stored_models import CASES, ODD_PARAMETERS, fitted, offsets, outputs, table

folder = Path(sys.argv[1])
folder.mkdir()
X, _ = table(40, seed=1)
X.loc[::7, "town"] = "never seen"
X.to_csv(folder / "rows.csv", index=False)
expected = {}
for name in CASES:
    fitted(name).save(folder / f"{name}.boostcore")
    for method, answers in outputs(fitted(name), X, **offsets(name, len(X))).items():
        expected[f"{name}.{method}"] = answers
np.savez_compressed(folder / "expected.npz", **expected)
copy.deepcopy(fitted("binary")).set_params(**ODD_PARAMETERS).save(folder / "odd_parameters.zip")
