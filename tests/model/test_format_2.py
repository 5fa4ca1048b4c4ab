"""Files and pickles of format 2, which later versions must read. They are never written anew."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.stored_models import outputs
from numpy.testing import assert_allclose

import boostcore
from boostcore.features.registry import KINDS

FOLDER = Path(__file__).parent / "format_2"
EXPECTED = {}
for path in FOLDER.glob("expected*.npz"):
    with np.load(path) as archive:
        EXPECTED |= dict(archive)
NAMES = sorted({key.partition(".")[0] for key in EXPECTED})
ROWS = pd.read_csv(FOLDER / "rows.csv", dtype={"zip": str})


def loaded(name):
    return boostcore.load(FOLDER / f"{name}.boostcore")


def unpickled(name):
    return pickle.loads(gzip.decompress((FOLDER / f"{name}.pkl.gz").read_bytes()))


@pytest.mark.parametrize("read", [loaded, unpickled])
@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_predicts_as_it_did(name, read):
    model = read(name)
    found = outputs(model, ROWS)
    if name in ("quantile_forest", "intervals"):
        found["predict_interval"] = model.predict_interval(ROWS)
    if name in ("cox", "survival_forest"):
        found["predict_survival"] = model.predict_survival(ROWS, [1, 5, 10])
    if name == "weighted_forest":
        found["estimators_samples_"] = model.estimators_samples_
    for key in [key for key in EXPECTED if key.startswith(f"{name}.")]:
        # NumPy's `exp` differs by processor in the last digit.
        assert_allclose(found[key.partition(".")[2]], EXPECTED[key], rtol=1e-13)
    assert np.isfinite(model.explain(ROWS).values).all()


def test_every_kind_of_derived_columns_is_stored():
    models = map(loaded, NAMES)
    stored = {one.kind for m in models for one in (*m._schema.derived, *m._ensemble.derived)}
    assert stored == KINDS.keys() - {"level_statistics"}  # Format 1 has that kind.
