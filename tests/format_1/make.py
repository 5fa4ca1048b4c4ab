"""How this folder was written: `PYTHONPATH=.:tests python tests/format_1/make.py FOLDER`.

Never write the folder anew. Its files stand for those that users already have.
"""

import copy
import sys
from pathlib import Path

import numpy as np
from stored_models import CASES, ODD_PARAMETERS, fitted, offsets, outputs, table

from boostcore import GradientBoostingRegressor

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

# A pair of a categorical and a numeric column, whose statistics have edges.
rng = np.random.default_rng(0)
shops, years = rng.integers(20, size=3000), rng.integers(2000, 2015, size=3000)
pairs = GradientBoostingRegressor(categorical_features=[0], learning_rate=0.8, random_state=0)
pairs.fit(
    np.column_stack([shops, years]),
    rng.normal(size=(20, 15))[shops, years - 2000] + rng.normal(size=3000) / 2,
)
rows = np.column_stack([shops, years + rng.choice([0, 0.3, 9, np.nan], 3000)])[:40]
pairs.save(folder / "numeric_pair.zip")
np.save(folder / "numeric_pair.npy", np.column_stack([rows, pairs.predict(rows)]))
