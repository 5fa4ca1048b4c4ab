"""Files and pickles that are not as `save` left them raise an exception, and never crash."""

import copy
import json
import pickle
import warnings
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from helpers.processes import run_apart
from helpers.stored_models import CASES, fitted, offsets, outputs, table
from helpers.systems import memory_headroom
from numpy.testing import assert_equal

import boostcore as bc
from boostcore.model.io import archive
from boostcore.model.predictor import Predictor

NUMBERS = [-1, 0, 1, 2, 3, 255, 2**31, 2**32, 2**40, 2**63, -(2**63), 10**30, 0.5]
# The other losses give files of the same form.
FUZZED = [name for name, (model, _) in CASES.items() if getattr(model, "loss", None) != name]
OTHERS = [None, True, "", "category", "<f8", "|O", "<U9999999", [], [0], [2**40, 0], {}]
OTHERS += [ENDLESS := {"type": "range", "items": [0, 2**40, 1]}, [ENDLESS]]


class Saved:
    """A model's file, taken apart. `write` gives every member a valid checksum."""

    def __init__(self, name, folder):
        self.path = Path(folder, "model")
        fitted(name).save(self.path)
        self.content = self.path.read_bytes()
        with zipfile.ZipFile(self.path) as members:
            self.text, self.arrays = members.read("model.json"), members.read("arrays.bin")
        self.reset()

    def reset(self):
        self.description, self.data = json.loads(self.text), bytearray(self.arrays)

    def array(self, record):
        return np.ndarray(record["shape"], record["stored"], self.data, record["offset"])

    def write(self, version=archive.FORMAT_VERSION, text=None, compression=zipfile.ZIP_STORED):
        with zipfile.ZipFile(self.path, "w") as members:
            members.writestr("boostcore", str(version))
            members.writestr("model.json", text or json.dumps(self.description))
            members.writestr("arrays.bin", self.data, compression)
        return self.path


@pytest.fixture
def saved(tmp_path):
    return Saved("binary", tmp_path)


def assert_refused(path, words):
    with pytest.raises(bc.ModelFileError, match=f"model' .*{words}"):
        bc.load(path)


def test_foreign_files_are_told_apart(saved):
    for content in (pickle.dumps(fitted("binary")), b"{}", b"tree\nversion=v4\n"):
        saved.path.write_bytes(content)
        assert_refused(saved.path, "not a boostcore model file")
    with saved.path.open("wb") as file:
        np.savez(file, np.zeros(3))
    assert_refused(saved.path, "not a boostcore model file")


def test_a_file_cut_anywhere_is_truncated(saved):
    for length in [*range(50), *range(50, len(saved.content), 23), len(saved.content) - 1]:
        saved.path.write_bytes(saved.content[:length])
        assert_refused(saved.path, "truncated")


def test_a_flipped_bit_is_found_or_changes_nothing(saved):
    rng, size, refusals = np.random.default_rng(0), len(saved.content), 0
    for place in [*range(100), *rng.integers(size, size=200), *range(size - 200, size)]:
        content = bytearray(saved.content)
        content[place] ^= 1 << int(rng.integers(8))
        saved.path.write_bytes(content)
        try:
            members = archive.read_archive(saved.path)
        except bc.ModelFileError:
            refusals += 1
        else:
            assert members == (archive.FORMAT_VERSION, saved.text, saved.arrays)
    assert refusals > 300


def test_newer_oversized_and_compressed_files_say_so(saved, monkeypatch):
    assert_refused(saved.write(version=99, text="anything"), "format 99, from a newer boostcore")
    assert_refused(saved.write(text='{"type": "os.system"}'), "'os.system' is unknown")
    assert_refused(saved.write(text="[" * 100_000), "damaged")
    for kind, items in [("dict", [ENDLESS]), ("objects", ENDLESS), ("set", ENDLESS)]:
        assert_refused(saved.write(text=json.dumps({"type": kind, "items": items})), "damaged")
    assert_refused(saved.write(compression=zipfile.ZIP_DEFLATED), "compressed")
    monkeypatch.setitem(archive.MAX_BYTES, "model.json", 100)
    assert_refused(saved.write(), "oversized")
    with pytest.raises(ValueError, match="oversized"):
        fitted("binary").save(saved.path)


def test_a_range_is_refused_outside_the_parameters(saved):
    saved.description["columns"]["derived"] = [[ENDLESS]]
    assert_refused(saved.write(), "only a parameter may be a range")


def test_absent_parameters_default_and_unknown_names_are_dropped(saved):
    del saved.description["parameters"]["max_leaf_nodes"]
    saved.description["parameters"]["of_the_future"] = 1
    saved.description["state"] |= {"predict": 1, "_schema": 1}
    with pytest.warns(UserWarning, match="of_the_future"):
        model = bc.load(saved.write())
    assert model.max_leaf_nodes == "auto"
    assert_equal(outputs(model, table()[0]), outputs(fitted("binary"), table()[0]))


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("tree_starts", 1, "do not cover the splits"),
        ("tree_outputs", 1, "tree_outputs is out of range"),
        ("left_splits", 4, "larger than its parent"),
        ("questions", 4 * 60, "feature that does not exist"),
        ("questions", 4 * 2, "not of its feature's kind"),
        ("thresholds", np.nan, "NaN"),
        ("levels", 255, "runs past the end"),
    ],
)
def test_a_wrong_index_is_named(saved, name, value, words):
    saved.array(saved.description["trees"][name])[0] = value
    assert_refused(saved.write(), f"damaged: .*{words}")


def test_a_random_state_cannot_point_outside_its_words(tmp_path):
    saved, model = Saved("binary", tmp_path), copy.deepcopy(fitted("binary"))
    model.set_params(random_state=np.random.RandomState(0)).save(saved.path)
    with zipfile.ZipFile(saved.path) as members:
        text, saved.data = members.read("model.json"), members.read("arrays.bin")
    assert_refused(saved.write(text=text.replace(b"},624,", b"},625,")), "position")


@pytest.mark.parametrize("name", ["statistics", "forest_classifier", "adaboost_regressor"])
def test_unpickling_checks_as_loading_does(name):
    model = copy.deepcopy(fitted(name))
    ensemble = model._ensemble
    model._predictor = Predictor(replace(ensemble, leaf_values=ensemble.leaf_values + 1))
    with pytest.raises(ValueError, match=r"pickled \w+ is damaged: a leaf has no value"):
        pickle.loads(pickle.dumps(model))


def places_in(node):
    """Yield every container and key of a description, but those of parameters."""
    for key in node if isinstance(node, dict) else range(min(len(node), 6)):
        if key != "parameters":
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places_in(node[key])


def mutate(saved, rng):
    def pick(items):
        return items[rng.integers(len(items))]

    places = list(places_in(saved.description))
    arrays = [node for node, key in places if key == "stored" and all(node["shape"])]
    (node, key), way = pick(places), rng.integers(8)
    if way < 4:
        cells = saved.array(pick(arrays)).reshape(-1)
        if way < 2:
            cells[rng.integers(len(cells))] = pick(cells)
        else:
            octets = cells.view(np.uint8)
            octets[rng.integers(len(octets))] ^= 1 << int(rng.integers(8))
    elif way == 4:
        del node[key]
    elif way == 5:
        other, other_key = pick(places)
        node[key] = copy.deepcopy(other[other_key])
    else:
        node[key] = pick(NUMBERS if isinstance(node[key], int | float) else OTHERS)


def use(model, X, keywords):
    """Reach each kernel that reads a model. A changed schema may no longer suit the table."""
    with suppress(ValueError, TypeError):
        outputs(model, X, **keywords)
        outputs(model, X[:1], **{name: one[:1] for name, one in keywords.items()})
        if hasattr(model, "predict"):
            model.explain(X[:5], **{name: one[:5] for name, one in keywords.items()})
        if hasattr(model, "staged_predict"):
            list(model.staged_predict(X, **keywords))
    members = np.array(getattr(model, "estimators_", [model]), dtype=object)
    assert members.flat[-1].tree_.node_count


def fuzz():
    X, _ = table(130, seed=1)
    rng, counts = np.random.default_rng(0), {"loaded": 0, "refused": 0}
    warnings.simplefilter("ignore")
    for name in FUZZED:
        use(fitted(name), X, offsets(name, len(X)))
    with memory_headroom(1 << 30), TemporaryDirectory() as folder:
        for name in FUZZED:
            saved = Saved(name, folder)
            for _ in range(30):
                saved.reset()
                mutate(saved, rng)
                try:
                    model = bc.load(saved.write())
                except bc.ModelFileError:
                    counts["refused"] += 1
                else:
                    use(model, X, offsets(name, len(X)))
                    counts["loaded"] += 1
    print(json.dumps(counts))


def test_mutated_files_with_valid_checksums_are_refused_or_safe():
    counts = json.loads(run_apart(fuzz))
    assert min(counts.values()) > 100
