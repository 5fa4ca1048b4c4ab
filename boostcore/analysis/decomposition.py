"""Splitting a model's error into bias and variance."""

from typing import Any, NamedTuple

import numpy as np

from boostcore.batches.methods import reads_whole
from boostcore.data.subsets import conform, outline
from boostcore.training.members import fit_on_part, kind_of, seeded_clone
from boostcore.training.meta.parallel import run_members
from boostcore.training.meta.predictions import predicted_codes, predicted_numbers
from boostcore.training.progress import Progress
from boostcore.training.sampling import Sampler, draw_seed, draw_without_replacement, growth_key
from boostcore.training.user_rows import UserRows


class BiasVariance(NamedTuple):
    """Means over the test rows. For squared error, `bias` is squared and includes the noise."""

    error: float
    bias: float
    variance: float

    @property
    def net_variance(self) -> float:
        """What variance adds to the error. Under 0-1 loss it helps on rows that are biased."""
        return self.error - self.bias


@reads_whole
def bias_variance(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    test_size: float = 0.25,
    n_repeats: int = 50,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> BiasVariance:
    """Refit a model on bootstrap samples, and split its test error into bias and variance.

    For a regressor the loss is squared error, and `error == bias + variance`. For a classifier
    it is 0-1 loss, split as by Domingos (2000): `bias` is the share of rows whose commonest
    prediction is wrong, and `variance` the share of predictions that differ from the commonest.

    Parameters
    ----------
    estimator : classifier or regressor
        It is cloned, with a fresh seed for each fit.
    X, y : array-like
        The table and its targets or labels.
    X_test, y_test : array-like, default=None
        The test rows. Without them, a random `test_size` of the rows is held out.
    test_size : float in (0, 1), default=0.25
        The share of the rows that is held out if there is no `X_test`.
    n_repeats : int >= 2, default=50
        The number of fits.
    n_jobs : int or None, default=None
        How many fits run at once. With None they take turns, and each may use every core.
    random_state : int, RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 1 a progress bar is always shown, and at -1 never.

    Returns
    -------
    BiasVariance
        A named tuple of `error`, `bias` and `variance`.
    """
    if (kind := kind_of(estimator)) not in ("classifier", "regressor"):
        raise ValueError(f"{type(estimator).__name__} is neither a classifier nor a regressor.")
    if n_repeats < 2:
        raise ValueError(f"n_repeats must be at least 2. Got {n_repeats}.")
    if (X_test is None) != (y_test is None):
        raise ValueError("Test data needs both X_test and y_test.")
    seed = draw_seed(random_state)
    train = UserRows.read(X, y, None, kind == "classifier")
    if X_test is None:
        train, test = _hold_out(train, test_size, seed)
    else:
        test = UserRows.read(conform(X_test, outline(train.X)), y_test, None, kind == "classifier")
    bootstrap = Sampler(seed, None, len(train), len(train))
    tasks = (
        (seeded_clone(estimator, growth_key(seed, repeat)), train, bootstrap.sample(repeat), test.X)
        for repeat in range(n_repeats)
    )
    with Progress("bias_variance", n_repeats, verbose, "fit") as progress:
        predictions = np.array(run_members(_fit_and_predict, tasks, n_repeats, n_jobs, progress))
    if train.classes is None:
        return _split_squared_error(predictions, test.targets)
    positions = {label: code for code, label in enumerate(train.classes.tolist())}
    truth = np.array([positions.get(label, -1) for label in np.asarray(test.classes).tolist()])
    if truth.max() < 0:
        raise ValueError(f"y_test has none of the classes of y, such as {next(iter(positions))!r}.")
    return _split_zero_one_loss(predictions, truth[test.targets])


def _hold_out(rows: UserRows, share: float, key: int) -> tuple[UserRows, UserRows]:
    n_test = round(share * len(rows))
    if not 0 < n_test < len(rows):
        raise ValueError(f"test_size={share} leaves no training or no test rows of {len(rows)}.")
    test = draw_without_replacement(key, len(rows), n_test)
    return rows.take(np.delete(np.arange(len(rows)), test)), rows.take(test)


def _fit_and_predict(model: Any, train: UserRows, draws: np.ndarray, X_test: Any) -> np.ndarray:
    model = fit_on_part(model, train.take(draws))
    if train.classes is None:
        return predicted_numbers(model, X_test)
    return predicted_codes(model, X_test, train.classes)


def _split_squared_error(predictions: np.ndarray, truth: np.ndarray) -> BiasVariance:
    residuals = predictions - truth
    parts = residuals**2, residuals.mean(axis=0) ** 2, residuals.var(axis=0)
    return BiasVariance(*(float(part.mean()) for part in parts))


def _split_zero_one_loss(predictions: np.ndarray, truth: np.ndarray) -> BiasVariance:
    votes = np.zeros((predictions.max() + 1, len(truth)), np.int32)
    for codes in predictions:
        votes[codes, np.arange(len(truth))] += 1
    commonest = votes.argmax(axis=0)
    parts = predictions != truth, commonest != truth, predictions != commonest
    return BiasVariance(*(float(part.mean()) for part in parts))
