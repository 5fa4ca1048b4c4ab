"""Every method that takes a table gives for a lazy one what it gives for the rows in memory."""

import inspect
from collections.abc import Iterator

import numpy as np
import polars as pl
import pytest
from helpers.estimators import ENTRIES
from helpers.lazy_sources import each_library, written
from helpers.shared_fits import classifier, mixed_table, regressor
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import has_fit_parameter

import boostcore
from boostcore.batches.lazy_table import LazyTable
from boostcore.model.explanation import Explanation

# These compare each row with the others, or keep the table from one stage to the next.
READ_WHOLE = ("staged_", "decision_path", "fit", "cost_complexity")


def plain(result):
    """Turn any method's result into what `assert_equal` compares in full."""
    if isinstance(result, Explanation):
        return plain(vars(result))
    if isinstance(result, dict):
        return {name: plain(one) for name, one in result.items()}
    if isinstance(result, list | tuple | Iterator):
        return list(map(plain, result))
    if issparse(result):
        return result.format, result.toarray()
    if isinstance(result, np.ndarray):
        return result.dtype, result.astype(str) if result.dtype == object else result
    return result


def methods_of_tables(model):
    for name in dir(type(model)):
        if name[0] != "_" and name[-1] != "_" and callable(getattr(model, name, None)):
            parameters = inspect.signature(getattr(model, name)).parameters
            if "X" in parameters and name != "fit":
                yield name, parameters


def public_model(entry):
    """The shared entries wrap the ranker and the survival models, whose own methods matter here."""
    model = entry.quick_model()
    public = next(one for one in type(model).__mro__ if one.__module__.startswith("boostcore"))
    return public(**model.get_params(deep=False))


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_every_method_of_every_estimator(entry, monkeypatch):
    model, (X, y) = public_model(entry), entry.table(450)
    X, vectors = pl.DataFrame(X), {"y": pl.Series(y), "sample_weight": pl.Series(X[:, 0] ** 2)}
    if has_fit_parameter(model, "qid"):
        vectors |= {"y": abs(vectors["y"]), "qid": pl.Series(np.arange(len(X)) // 9)}
    if hasattr(model, "predict_survival"):
        vectors["y"] = pl.DataFrame({"event": y < 1, "time": np.exp(y)})
    if hasattr(model, "predict_interval") and "n_iter_no_change" in model.get_params():
        model.set_params(n_iter_no_change=5, validation_fraction=0.3)
    if hasattr(model, "predict_quantiles"):
        model.set_params(n_estimators=30, bootstrap=True, keep_targets=True)
    lazy = {name: pl.DataFrame(one).lazy() for name, one in vectors.items()}
    collected, collect = [], LazyTable.collect
    monkeypatch.setattr(LazyTable, "collect", lambda X: collected.append(X.name) or collect(X))

    found, expected = clone(model).fit(X.lazy(), **lazy), model.fit(X, **vectors)
    methods = dict(methods_of_tables(model))
    assert methods
    for name, parameters in methods.items():
        collected.clear()
        results = []
        for one, table, given in ((found, X.lazy(), lazy), (expected, X, vectors)):
            given = {key: given[key] for key in given.keys() & parameters.keys()}
            times = {"times": np.linspace(0, 3, len(X))} if "times" in parameters else {}
            results.append(plain(getattr(one, name)(table, **given, **times)))
        np.testing.assert_equal(*results, err_msg=name)
        is_search = isinstance(model, boostcore.GreedySearchCV)
        assert "X" not in collected or name.startswith(READ_WHOLE) or is_search, name


@each_library
def test_predictions_explanations_and_scores_with_offsets(library, tmp_path):
    X, signal = mixed_table(700)
    y, start = np.where(signal > 1, "high", "low"), np.linspace(-1, 1, len(X))
    model = classifier().fit(X, y, offset=start)
    # A column that the model does not know may hold anything.
    frame = X.iloc[:, ::-1].assign(y=y, start=start, other=[[1, 2]] * len(X))
    source = library.scan(written(frame, tmp_path))
    for offset in (start, "start", library.select(source, ["start"])):
        for name in ("predict", "predict_proba"):
            found, expected = getattr(model, name)(source, offset=offset), getattr(model, name)
            np.testing.assert_equal(plain(found), plain(expected(X, offset=start)))
        assert model.score(source, "y", offset=offset) == model.score(X, y, offset=start)
    options = {"offset": start, "background": X[:9], "output": "probability"}
    expected = model.explain(pl.from_pandas(X), **options)
    np.testing.assert_equal(plain(model.explain(source, **options)), plain(expected))
    with pytest.raises(ValueError, match="X has 700 rows and offset has 200"):
        model.predict(source, offset=start[:200])


def test_several_outputs_and_frames_are_joined():
    X, signal = mixed_table(500)
    X, y = pl.from_pandas(X), np.column_stack([signal > 0, np.digitize(signal, [0, 1])])
    forest = boostcore.RandomForestClassifier(3, random_state=0).fit(X, y)
    np.testing.assert_equal(forest.predict_proba(X.lazy()), forest.predict_proba(X))
    members = [("a", regressor())]
    stack = boostcore.StackingRegressor(members, regressor(), passthrough=True).fit(X, signal)
    assert stack.transform(X.lazy()).equals(stack.transform(X))


def test_errors_of_a_prediction():
    X = pl.LazyFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    with pytest.raises(NotFittedError):
        regressor().predict(X)
    model = regressor().fit(X, [0, 1])
    with pytest.raises(ValueError, match="now missing:\n- b"):
        model.predict(X.drop("b"))
    with pytest.raises(ValueError, match="X has 0 sample"):
        model.predict(X.head(0))


def test_a_function_with_test_rows_reads_both_sets():
    X, y = mixed_table(300)
    frame = pl.from_pandas(X.assign(y=y))
    train, test, options = frame[:200], frame[200:], {"n_repeats": 2, "random_state": 0}
    found = boostcore.bias_variance(regressor(), train.lazy(), "y", test.lazy(), "y", **options)
    sets = train.drop("y"), train["y"], test.drop("y"), test["y"]
    assert found == boostcore.bias_variance(regressor(), *sets, **options)
