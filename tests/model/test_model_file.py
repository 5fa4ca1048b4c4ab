"""A saved model comes back the same, and what cannot is refused."""

import copy
import datetime as dt
import enum
import os
from dataclasses import fields
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from helpers.processes import run_apart
from helpers.stored_models import CASES, fit, fitted, offsets, outputs, table
from helpers.systems import needs_posix, soft_limit
from numpy.testing import assert_array_equal, assert_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, TimeSeriesSplit

import boostcore as bc
from boostcore.estimators._base.tree_estimator import TreeEstimator
from boostcore.estimators._io.saving import ESTIMATORS

ROWS = np.arange(60.0).reshape(30, 2)


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(model):
        model.save(tmp_path / "model")
        return bc.load(str(tmp_path / "model"))

    return reloaded


def plain(value):
    """Unfold a model into lists, dicts and arrays with their types, for `assert_equal`."""
    if isinstance(value, TreeEstimator):
        state = {name: one for name, one in vars(value).items() if name != "_predictor"}
        trees = value._ensemble if value.__sklearn_is_fitted__() else None
        return [type(value), plain(state), plain(trees)]
    if hasattr(value, "__dataclass_fields__"):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: plain(one) for key, one in value.items()}
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    return [type(value), getattr(value, "dtype", None), value]


def test_every_public_tree_estimator_is_known_and_tested():
    public = [getattr(bc, name) for name in bc.__all__]
    trees = {one for one in public if isinstance(one, type) and issubclass(one, TreeEstimator)}
    assert trees == set(ESTIMATORS.values()) == {type(model) for model, _ in CASES.values()}


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_model_has_the_same_state_and_answers(reloaded, name):
    model, (X, _) = fitted(name), table(40, seed=1)
    loaded, keywords = reloaded(model), offsets(name, len(X))
    assert_equal(plain(loaded), plain(model))
    assert_equal(outputs(loaded, X, **keywords), outputs(model, X, **keywords))
    if hasattr(model, "predict"):
        assert_array_equal(*(one.explain(X, **keywords).values for one in (loaded, model)))
    if hasattr(model, "estimators_"):
        member = np.ravel(np.array(model.estimators_, dtype=object))[-1]
        assert_array_equal(reloaded(member).tree_.value, member.tree_.value)


@pytest.mark.parametrize("name", [name for name in CASES if hasattr(CASES[name][0], "warm_start")])
def test_a_loaded_model_continues_as_the_original_does(reloaded, name):
    more = {"warm_start": True, "n_estimators": 5}
    more |= {"level_statistics": "auto"} if name == "statistics" else {}
    original, loaded = copy.deepcopy(fitted(name)), reloaded(fitted(name))
    for model in (original, loaded):
        fit(model.set_params(**more), name)
    assert loaded._ensemble.n_trees > fitted(name)._ensemble.n_trees
    assert_equal(plain(reloaded(loaded)), plain(original))


LABELS = {
    "text": np.array(["größe", "a\n"]),
    "objects": np.array(["\ud800", "b"], dtype=object),
    "strings": np.array(["a", "b"], np.dtypes.StringDType()),
    "bytes": np.array([b"\xff", b"a"]),
    "booleans": np.array([False, True]),
    "large": np.array([2**63 + 1, 2**63 + 2], np.uint64),
    "floats": np.array([-3, 7], np.float32),
    "days": np.array(["2020-01-01", "1900-02-03"], "M8[D]"),
    "spans": np.array([1, 2], "m8[ns]"),
    "dates": np.array([dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
    "times": np.array([dt.time(1), dt.time(2, 3, 4, 5)]),
    "timedeltas": np.array([dt.timedelta(-1), dt.timedelta(microseconds=1)]),
    "zoned": pd.Series(pd.date_range("2020-01-01", periods=2, tz="Europe/Paris")),
    "uuids": np.array([UUID(int=1), UUID(int=2)]),
    "categorical": pd.Series(["b", "a"], dtype="category"),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_labels_of_any_kind_come_back(reloaded, labels):
    model = bc.DecisionTreeClassifier().fit([[0], [1]], labels)
    answers = reloaded(model).predict([[0], [1]])
    assert answers.dtype == model.classes_.dtype
    assert answers.tolist() == labels.tolist()


PARAMETERS = [
    {"class_weight": {0: 2.5, 1: np.float32(0.1)}},
    {"class_weight": {False: Decimal("0.1"), np.int8(1): 3}},
    {"learning_rate": np.float32(0.1), "n_estimators": np.int16(2), "warm_start": np.True_},
    {"max_features": 1.0, "min_samples_leaf": 1, "loss": np.str_("log_loss")},
    {"interaction_cst": [{0}, (1,), frozenset([0, 1])], "monotonic_cst": np.array([1, 0])},
    {"categorical_features": range(1), "monotonic_cst": {"type": 1}},
    {"monotonic_cst": [float("inf"), -0.0, 2**70]},
]


@pytest.mark.parametrize("parameters", PARAMETERS)
def test_parameters_keep_their_values_and_types(reloaded, parameters):
    model = copy.deepcopy(fitted("binary")).set_params(**parameters)
    assert repr(reloaded(model).get_params()) == repr(model.get_params())


def test_a_random_state_a_splitter_and_an_index_come_back(reloaded):
    generator = np.random.RandomState(3)
    generator.normal()
    model = copy.deepcopy(fitted("binary")).set_params(
        random_state=generator, cv=TimeSeriesSplit(3, gap=2), categorical_features=pd.Index(["id"])
    )
    loaded = reloaded(model)
    assert_array_equal(loaded.random_state.normal(size=700), generator.normal(size=700))
    assert repr(loaded.cv) == repr(model.cv)
    assert list(loaded.categorical_features) == ["id"]


def own_loss(y, scores):
    return scores - y, np.ones_like(y)


class OwnTree(bc.DecisionTreeRegressor):
    pass


Colour = enum.IntEnum("Colour", "RED GREEN")
UNSTORABLE = {
    "own_loss in loss": bc.GradientBoostingRegressor(n_estimators=2, loss=own_loss),
    "LinearRegression in init": bc.GradientBoostingRegressor(
        n_estimators=2, init=LinearRegression()
    ),
    "LeaveOneOut in cv": bc.GradientBoostingRegressor(cv=LeaveOneOut(), n_iter_no_change=1),
    "lambda> in oob_score": bc.RandomForestRegressor(2, oob_score=lambda y, answers: 0),
    "PCG64 in random_state": bc.DecisionTreeRegressor(
        random_state=np.random.RandomState(np.random.PCG64(0))
    ),
    "Colour in max_depth": bc.DecisionTreeRegressor(max_depth=Colour.RED),
    "members, not LinearRegression": bc.AdaBoostRegressor(LinearRegression(), n_estimators=2),
    "a OwnTree": OwnTree(),
}


@pytest.mark.parametrize(("words", "model"), UNSTORABLE.items(), ids=UNSTORABLE)
def test_code_is_refused_by_name(tmp_path, words, model):
    with pytest.raises(NotFittedError):
        model.save(tmp_path / "model")
    with pytest.raises(TypeError, match=words):
        model.fit(ROWS, ROWS[:, 0] % 7).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_equal_models_give_equal_files(tmp_path, reloaded):
    reloaded(fitted("statistics")).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


def save_on_a_full_disk():
    model = fitted("binary")
    with pytest.raises(OSError, match=r"too large.*earlier"), soft_limit("RLIMIT_FSIZE", 1000):
        model.save(os.environ["MODEL"])


@needs_posix("limit on the size of files")
def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "earlier").write_text("earlier")
    run_apart(save_on_a_full_disk, MODEL=str(path))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


@needs_posix("modes, nor pipes among its files")
def test_saving_keeps_a_link_and_permissions_and_replaces_only_files(tmp_path):
    model, private, link = fitted("binary"), tmp_path / "private", tmp_path / "link"
    private.touch(0o600)
    link.symlink_to(private)
    model.save(link)
    assert link.is_symlink()
    assert private.stat().st_mode & 0o777 == 0o600
    assert bc.load(private).n_estimators_ == 3
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a regular file"):
        model.save(tmp_path / "pipe")
    with pytest.raises(FileNotFoundError, match="nowhere/model"):
        model.save(tmp_path / "nowhere" / "model")


def test_a_file_that_is_written_in_pieces_loads_whole_and_shows_damage(tmp_path):
    X = np.random.default_rng(0).normal(size=(60_000, 2))
    model, path = bc.DecisionTreeRegressor().fit(X, X.sum(axis=1)), tmp_path / "model"
    model.save(path)
    assert np.array_equal(bc.load(path).predict(X), X.sum(axis=1))
    content = bytearray(path.read_bytes())
    assert len(content) > 1_200_000
    content[-1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(bc.ModelFileError, match="checksum"):
        bc.load(path)
