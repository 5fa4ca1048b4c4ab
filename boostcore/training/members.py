"""Fitting and asking any model with scikit-learn's interface, as a member of an ensemble."""

import inspect
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_consistent_length, get_tags
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from boostcore.data.series import is_series
from boostcore.data.subsets import count_rows, indexable, take_rows
from boostcore.data.targets import encode_labels, read_labels, read_targets, read_weights
from boostcore.threads import count_threads
from boostcore.training.plain_members import ask, for_members, teach
from boostcore.training.progress import Progress

# joblib has one pool of processes, and hangs if a thread resizes it while another is using it.
_POOL_IN_USE = Lock()
# So few labels are found by bisection sooner than a table of them is made.
_MOST_SEARCHED_ROWS = 8192


@dataclass(frozen=True)
class UserRows:
    """The user's own table and labels, which members see, beside their checked form.

    `targets` holds numbers, or else positions in `classes`. `weights` is None if all are equal.
    """

    X: Any
    y: Any
    targets: np.ndarray
    classes: Any
    weights: np.ndarray | None

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any, labelled: bool) -> Self:
        X = indexable(X)
        n_rows = count_rows(X)
        classes, targets = read_labels(y, n_rows) if labelled else (None, read_targets(y, n_rows))
        are_numbers = classes is None or classes.dtype != object
        if not is_series(y) or (are_numbers and str(getattr(y, "dtype", "")) == "object"):
            y = targets if classes is None else classes[targets]
        return cls(X, y, targets, classes, _unless_equal(read_weights(sample_weight, n_rows)))

    @classmethod
    def unchecked(cls, X: Any, y: Any, sample_weight: Any, labelled: bool) -> Self:
        """Also take several outputs or no `y`, and leave checking those to the model."""
        y = None if y is None else indexable(y)
        if labelled and np.ndim(y) == 1:
            return cls.read(X, y, sample_weight, labelled)
        X = indexable(X)
        check_consistent_length(X, y)
        return replace(cls.read(X, np.zeros(count_rows(X)), sample_weight, False), y=y)

    @classmethod
    def with_labels(cls, X: Any, y: Any, sample_weight: Any) -> Self:
        """Read a `y` that has a column of 0 and 1 for each label. `classes` is then a list."""
        marks = read_targets(y, count_rows(indexable(X)), several=True)
        if not np.isin(marks, (0, 1)).all():
            raise ValueError("A 2d y must hold only 0 and 1, a column for each label.")
        rows = cls.unchecked(X, marks.astype(np.int64), sample_weight, True)
        return replace(rows, classes=[np.arange(2)] * marks.shape[1])

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: np.ndarray) -> Self:
        weights = None if self.weights is None else _unless_equal(self.weights[rows])
        X, y = take_rows(self.X, rows), take_rows(self.y, rows)
        return replace(self, X=X, y=y, targets=self.targets[rows], weights=weights)

    def for_members(self, members: Iterable[Any]) -> Self:
        """Return the rows in the form that these members read soonest."""
        return replace(self, X=for_members(self.X, members))

    def weighty(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Return those of `rows`, or of all rows, whose weight is above zero."""
        rows = np.arange(len(self)) if rows is None else np.asarray(rows)
        return rows if self.weights is None else rows[self.weights[rows] > 0]

    def without_weightless(self) -> Self:
        return self if self.weights is None or self.weights.all() else self.take(self.weighty())


def _unless_equal(weights: np.ndarray | None) -> np.ndarray | None:
    return None if weights is None or 0 < weights.min() == weights.max() else weights


def last_step(model: Any) -> tuple[str, Any]:
    """Return the model that ends a pipeline, or the model itself, and its parameters' prefix."""
    prefix = ""
    while hasattr(model, "named_steps"):
        name, model = model.steps[-1]
        prefix += f"{name}__"
    return prefix, model


def kind_of(model: Any) -> str | None:
    """Return "classifier", "regressor" or the like, if the model tells."""
    return get_tags(model).estimator_type if isinstance(model, BaseEstimator) else None


def takes_weights(member: Any) -> bool:
    return "sample_weight" in inspect.signature(last_step(member)[1].fit).parameters


def fit_member(member: Any, rows: UserRows) -> Any:
    """Fit `member` in place and return it."""
    return fit_with_weights(member, rows.X, rows.y, rows.weights)


def fit_with_weights(member: Any, X: Any, y: Any, sample_weight: np.ndarray | None = None) -> Any:
    if sample_weight is None:
        teach(member, X, y)
        return member
    prefix, model = last_step(member)
    arguments = inspect.signature(model.fit).parameters.values()
    if not (takes_weights(model) or any(one.kind is one.VAR_KEYWORD for one in arguments)):
        raise TypeError(f"{type(model).__name__} does not support sample weights.")
    # Under metadata routing, a pipeline would refuse the name of its step.
    with config_context(enable_metadata_routing=False if prefix else None):
        teach(member, X, y, **{f"{prefix}sample_weight": sample_weight})
    return member


class SingleClass:
    """Stands in for a member whose rows hold one class, which many classifiers refuse."""

    def __init__(self, classes: np.ndarray) -> None:
        self.classes_ = classes

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_.repeat(count_rows(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.ones((count_rows(X), 1))

    def decision_function(self, X: Any) -> np.ndarray:
        return np.zeros((count_rows(X), 1))


def fit_on_part(member: Any, rows: UserRows) -> Any:
    """Return a model of a fold or a sample, which may lack a rare class."""
    if isinstance(rows.classes, np.ndarray) and np.ptp(rows.targets) == 0:
        return SingleClass(rows.classes[rows.targets[:1]])
    return fit_member(member, rows)


def fit_on_draws(member: Any, rows: UserRows, draws: np.ndarray) -> Any:
    """Fit on the rows that were drawn. Where it can, a row's repeats become its weight.

    A member that holds rows out would otherwise be tested on copies of its training rows.
    """
    if not takes_weights(member):
        return fit_on_part(member, rows.take(draws))
    distinct, counts = np.unique(draws, return_counts=True)
    weights = counts * (1.0 if rows.weights is None else rows.weights[distinct])
    return fit_on_part(member, replace(rows.take(distinct), weights=_unless_equal(weights)))


def parameters_named(model: Any, name: str) -> dict[str, Any]:
    """Return the parameters of that name in a model and in the models inside it."""
    every = model.get_params() if hasattr(model, "get_params") else {}
    return {key: value for key, value in every.items() if key.rpartition("__")[2] == name}


def seeded_clone(template: Any, rng: np.random.Generator) -> Any:
    """Return an unfitted copy with fresh seeds."""
    member = clone(template, safe=False)
    for key in sorted(parameters_named(member, "random_state")):
        member.set_params(**{key: int(rng.integers(2**31))})
    return member


def predicted_codes(member: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """Return the position in `classes` of each label that the member predicts."""
    labels, n_rows = np.asarray(ask(member, "predict", X)).ravel(), count_rows(X)
    if labels.dtype == classes.dtype != object and len(labels) == n_rows <= _MOST_SEARCHED_ROWS:
        codes = classes[:-1].searchsorted(labels)
        if (classes.take(codes) == labels).all():
            return codes.astype(np.int32)
    return encode_labels(labels, classes, n_rows, f"The prediction of {type(member).__name__}")


def predicted_numbers(member: Any, X: Any) -> np.ndarray:
    numbers = np.asarray(ask(member, "predict", X)).ravel()
    return read_targets(numbers, count_rows(X), name=f"the prediction of {type(member).__name__}")


def class_columns(member: Any, method: str, X: Any, classes: np.ndarray) -> np.ndarray:
    """Return a column per class from `predict_proba` or `decision_function`.

    A class that the member never saw has probability 0, or the row's lowest score.
    """
    given = np.asarray(ask(member, method, X), dtype=np.float64)
    if given.ndim == 1:
        given = np.column_stack([-given, given])
    known = np.asarray(getattr(member, "classes_", classes))
    if np.array_equal(known, classes):
        return given
    columns = np.zeros((len(given), len(classes)))
    if method == "decision_function":
        columns += given.min(axis=1, keepdims=True)
    name = f"classes_ of {type(member).__name__}"
    columns[:, encode_labels(known, classes, len(known), name)] = given
    return columns


def label_columns(member: Any, method: str, X: Any) -> np.ndarray:
    """Return a column for each of several labels: its probability, its score, or 0 and 1."""
    given = ask(member, method, X)
    if not isinstance(given, list):
        return np.asarray(given.toarray() if issparse(given) else given, dtype=np.float64)
    # A label that the member saw in no row, or in all, has a single class.
    pairs = zip(given, member.classes_, strict=True)
    return np.column_stack([chances[:, known == 1].sum(axis=1) for chances, known in pairs])


def member_scores(member: Any, X: Any, classes: np.ndarray | None) -> np.ndarray:
    """Return what is averaged: a column of predictions, probabilities, or else one-hot votes."""
    if classes is None:
        return predicted_numbers(member, X)[:, None]
    if hasattr(member, "predict_proba"):
        return class_columns(member, "predict_proba", X, classes)
    return np.eye(len(classes))[predicted_codes(member, X, classes)]


def run_members(
    work: Callable[..., Any],
    tasks: Iterable[tuple],
    n_tasks: int,
    n_jobs: int | None,
    progress: Progress,
) -> list[Any]:
    """Return `work(member, ...)` for each task in order, sharing the cores among `n_jobs` workers.

    With None the members take turns, and each may use every core. So they do while another thread
    has the workers.
    """
    n_workers = 1 if n_jobs is None else min(count_threads(n_jobs), n_tasks)
    if n_workers <= 1 or not _POOL_IN_USE.acquire(blocking=False):
        return _collect((work(*task) for task in tasks), progress)
    try:
        share = max(1, count_threads(None) // n_workers)
        calls = (delayed(_run_within)(share, os.getpid(), work, *task) for task in tasks)
        return _collect(Parallel(n_workers, return_as="generator")(calls), progress)
    finally:
        _POOL_IN_USE.release()


def _collect(results: Iterable[Any], progress: Progress) -> list[Any]:
    collected = []
    for result in results:
        collected.append(result)
        progress.advance()
    return collected


def _run_within(
    n_threads: int, caller: int, work: Callable[..., Any], member: Any, *rest: Any
) -> Any:
    asked = parameters_named(member, "n_jobs")
    greedy = {key: n for key, n in asked.items() if n is not None and not 0 <= n <= n_threads}
    for key in greedy:
        member.set_params(**{key: n_threads})
    # OpenMP's limit belongs to the thread, but BLAS's would change for the caller's whole process.
    with threadpool_limits(n_threads, "openmp" if os.getpid() == caller else None):
        result = work(member, *rest)
    for key, n in greedy.items():
        member.set_params(**{key: n})
    return result
