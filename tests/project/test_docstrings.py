"""Everything public has a whole docstring in its source, which is true and whose examples run."""

import ast
import doctest
import inspect
from collections import defaultdict
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate
from sklearn.base import BaseEstimator

import boostcore
from boostcore import plots
from boostcore.estimators._base.parameters import COMMON
from boostcore.model.explanation import Explanation

PUBLIC = {
    **{f"boostcore.{name}": getattr(boostcore, name) for name in boostcore.__all__},
    **{f"boostcore.plots.{name}": getattr(plots, name) for name in plots.__all__},
    "boostcore.model.explanation.Explanation": Explanation,
}
ESTIMATORS = [
    one for one in PUBLIC.values() if inspect.isclass(one) and issubclass(one, BaseEstimator)
]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda one: one.__name__)

# The checks of numpydoc that this project does not follow.
IGNORED = {
    "ES01",  # An extended summary is optional.
    "EX01",  # Only estimators need examples, which another test runs.
    "GL01",  # The summary is on the line of the opening quotes.
    "PR03",  # Important parameters come first, whatever the signature's order.
    "SA01",  # "See Also" is optional.
}


def own_methods(kind):
    """Yield the public methods of a class that boostcore defines, not scikit-learn."""
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if not name.startswith("_") and method.__module__.startswith("boostcore"):
            yield name, inspect.unwrap(method)


def documented_objects():
    """Return the dotted name of everything public. A shared method has only one."""
    names = {}
    for name, one in PUBLIC.items():
        names[one] = name
        if inspect.isclass(one):
            for method_name, method in own_methods(one):
                names.setdefault(method, f"{name}.{method_name}")
    return {name: one for one, name in names.items()}


def documented_parameters(estimator):
    return {entry.name: entry for entry in NumpyDocString(inspect.getdoc(estimator))["Parameters"]}


def test_numpydoc_accepts_everything_public():
    faults = [
        f"{name}: {message} ({code})"
        for name in documented_objects()
        for code, message in validate(name)["errors"]
        if code not in IGNORED
    ]
    assert not faults, "\n".join(faults)


def test_no_docstring_is_assigned_since_editors_would_not_see_it():
    assigning = [
        path.name
        for path in Path(boostcore.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(getattr(node, "ctx", None), ast.Store)
        and "__doc__" in (getattr(node, "id", None), getattr(node, "attr", None))
    ]
    assert assigning == []


@each_estimator
def test_each_parameter_is_documented_with_its_allowed_values_and_default(estimator):
    expected = {}
    for name, argument in inspect.signature(estimator).parameters.items():
        expected[name] = estimator._parameters[name].words
        if argument.default is not argument.empty:
            expected[name] += f", default={argument.default!r}".replace("'", '"')
    documented = documented_parameters(estimator)
    assert {name: " ".join(one.type.split()) for name, one in documented.items()} == expected


def test_a_shared_parameter_has_one_text():
    """A parameter is shared if it comes from `COMMON`, or has the same values in one family.

    A family is a module, together with those whose names extend it: `boosting_ranker`.
    """
    texts = defaultdict(dict)
    for estimator in ESTIMATORS:
        for name, entry in documented_parameters(estimator).items():
            values = estimator._parameters[name]
            scope = "COMMON" if values is COMMON.get(name) else estimator.__module__.split("_")[0]
            texts[scope, name, values.words][estimator.__name__] = " ".join(entry.desc)
    assert len(texts["COMMON", "random_state", COMMON["random_state"].words]) > 10
    assert {key: found for key, found in texts.items() if len(set(found.values())) > 1} == {}


@each_estimator
def test_the_examples_run(estimator):
    examples = "\n".join(NumpyDocString(inspect.getdoc(estimator))["Examples"])
    test = doctest.DocTestParser().get_doctest(examples, {}, estimator.__name__, None, 0)
    results = doctest.DocTestRunner().run(test)
    assert results.attempted > 0
    assert results.failed == 0
