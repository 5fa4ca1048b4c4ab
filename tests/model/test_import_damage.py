"""Other libraries' files that are damaged raise `ModelFileError`, and never crash."""

import io
import json
import pickle
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from helpers.import_fuzzer import fuzz
from helpers.other_libraries import cat, codes, frame, lgbm, numbers, target, xgb
from helpers.processes import run_apart

import boostcore as bc
from boostcore.model.formats import recognition
from boostcore.model.formats.source import float32_at_most


def write_files(folder):
    """Write a small file in each format, and of each kind of tree."""
    X, y = numbers()
    three, small = target(y, "three"), {"n_estimators": 2}
    models = {
        "frame.txt": lgbm(**small).fit(*frame()).booster_,
        "classes.txt": lgbm("Classifier", n_estimators=1).fit(X, three).booster_,
        "frame.json": xgb(**small).fit(*frame()),
        "codes.ubj": xgb(**small, feature_types=["q", "q", "q", "c"]).fit(*codes()),
        "vectors.json": xgb("Classifier", **small, multi_strategy="multi_output_tree").fit(
            X, three
        ),
    }
    for name, model in models.items():
        model.save_model(str(Path(folder, name)))
    for policy in ("SymmetricTree", "Depthwise"):
        model = cat("Classifier", iterations=2, grow_policy=policy).fit(X, three)
        # Most of a small file would otherwise be parameters, which the reader skips.
        loss = json.loads(model.get_metadata()["params"])["loss_function"]
        for key in set(model.get_metadata().keys()) - {"class_params"}:
            del model.get_metadata()[key]
        model.get_metadata()["params"] = json.dumps({"loss_function": loss})
        for suffix in ("cbm", "json"):
            model.save_model(str(Path(folder, f"{policy}.{suffix}")), format=suffix)


@pytest.fixture(scope="module")
def folder():
    with TemporaryDirectory() as folder:
        write_files(folder)
        yield Path(folder)


def imported(content):
    return bc.import_model(io.BytesIO(content))


def test_a_file_cut_anywhere_is_refused(folder):
    for path in folder.iterdir():
        content = path.read_bytes().rstrip(b"\r\n")
        assert imported(content).n_estimators_
        for length in [*range(12), *range(12, len(content), 101), len(content) - 1]:
            with pytest.raises(bc.ModelFileError):
                imported(content[:length])


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "words"),
    [
        ("frame.txt", rb"left_child=\S+", b"left_child=0", "damaged: a child is out of range"),
        ("frame.txt", rb"right_child=\S+ \S+", b"right_child=2 2", "damaged: .*two parents"),
        ("frame.txt", rb"split_feature=\d", b"split_feature=9", "damaged: .*out of range"),
        ("frame.txt", rb"leaf_value=\S+", b"leaf_value=nan", "damaged: .*not finite"),
        ("frame.txt", rb"shrinkage", b"novelty", "the unknown key 'novelty'"),
        ("frame.txt", rb"version=v4", b"version=v5", "the version 'v5'"),
        ("frame.json", rb'"parents"', b'"novelty"', "the unknown key 'novelty'"),
        ("frame.json", rb'"num_trees":"2"', b'"num_trees":"3"', "damaged: a tree is missing"),
        ("Depthwise.json", rb'"FloatFeature"', b'"Novelty"', "a split of the type 'Novelty'"),
    ],
)
def test_the_file_and_its_fault_are_named(folder, tmp_path, name, pattern, replacement, words):
    content = re.sub(pattern, replacement, (folder / name).read_bytes(), count=1)
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(bc.ModelFileError, match=f"model' (is|has) {words}"):
        bc.import_model(tmp_path / "model")


def test_foreign_and_oversized_files_say_so(folder, monkeypatch):
    bc.DecisionTreeRegressor().fit([[0]], [0]).save(ours := io.BytesIO())
    for content, hint in [
        (ours.getvalue(), "boostcore.load"),
        (pickle.dumps([]), "unpickle"),
        (b'{"tree_info": []}', "save_model, not dump_model"),
        (b"a,b\n1,2\n", "CatBoost.$"),
    ]:
        with pytest.raises(bc.ModelFileError, match=f"is not a model file of .*{hint}"):
            imported(content)
    monkeypatch.setattr(recognition, "MAX_FILE_BYTES", 100)
    with pytest.raises(bc.ModelFileError, match="oversized"):
        bc.import_model(folder / "frame.txt")


def test_a_float32_threshold_is_the_last_float64_that_rounds_to_its_side():
    words = np.random.default_rng(0).integers(2**32, size=5000, dtype=np.uint32)
    limits = np.finfo(np.float32)
    edges = np.array([0, limits.max, limits.min, limits.smallest_subnormal, -np.inf], np.float32)
    bounds = np.append(words.view(np.float32)[np.isfinite(words.view(np.float32))], edges)
    thresholds = float32_at_most(bounds)
    with np.errstate(over="ignore"):
        assert (thresholds.astype(np.float32) <= bounds).all()
        assert (np.nextafter(thresholds, np.inf).astype(np.float32) > bounds).all()


def test_mutated_files_are_refused_or_safe_and_need_no_library(folder):
    counts = json.loads(run_apart(fuzz, FOLDER=str(folder)))
    assert min(counts.values()) > 100
