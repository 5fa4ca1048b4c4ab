"""Error against the size of an ensemble, and score against a parameter."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from boostcore.batches.methods import reads_whole
from boostcore.data.subsets import conform
from boostcore.estimators._base.survival import SurvivalEstimator, score_risks
from boostcore.plots.canvas import LITERAL, axes_or_new
from boostcore.training.members import kind_of
from boostcore.training.meta.bagging import with_features
from boostcore.training.meta.predictions import member_scores
from boostcore.training.user_rows import UserRows


@reads_whole
def plot_staged_error(
    model: Any, X: Any, y: Any, X_test: Any = None, y_test: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the error after each member: the share of wrong rows, the RMSE, or 1 - concordance.

    Parameters
    ----------
    model : fitted estimator
        A booster, AdaBoost, bagging or a forest, or any model with `staged_predict`.
    X, y : array-like
        The training rows.
    X_test, y_test : array-like, default=None
        Held-out rows, for a second curve.
    ax : matplotlib Axes, default=None
        Where to draw. None opens a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    check_is_fitted(model)
    if (X_test is None) != (y_test is None):
        raise ValueError("Held-out data needs both X_test and y_test.")
    curves = {"training": _errors(model, X, y)}
    if X_test is not None:
        curves["held out"] = _errors(model, X_test, y_test)
    ax = axes_or_new(ax)
    for label, errors in curves.items():
        ax.plot(range(1, len(errors) + 1), errors, "-" if errors[1:] else "o", label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Members", ylabel=_error_name(model))
    ax.legend()
    return ax


def _error_name(model: Any) -> str:
    if isinstance(model, SurvivalEstimator):
        return "1 - concordance"
    return "Error rate" if is_classifier(model) else "RMSE"


def _errors(model: Any, X: Any, y: Any) -> list[float]:
    stages = model.staged_predict(X) if hasattr(model, "staged_predict") else _running(model, X)
    if isinstance(model, SurvivalEstimator):
        return [1 - score_risks(y, stage) for stage in stages]
    rows = UserRows.read(X, y, None, is_classifier(model))
    if rows.classes is None:
        return [np.sqrt(np.mean((stage - rows.targets) ** 2)) for stage in stages]
    labels = rows.classes[rows.targets]
    return [np.mean(stage != labels) for stage in stages]


def _running(model: Any, X: Any) -> Iterator[np.ndarray]:
    """Yield the predictions of bagging or a forest after each member."""
    predicts = kind_of(model) in ("classifier", "regressor") or isinstance(model, SurvivalEstimator)
    if not (hasattr(model, "bootstrap") and predicts):
        raise TypeError(f"{type(model).__name__} is no ensemble that grows member by member.")
    X, total = conform(X, vars(model).get("_schema", vars(model).get("_outline"))), np.zeros(())
    features, classes = (
        getattr(model, "estimators_features_", None),
        getattr(model, "classes_", None),
    )
    for index, member in enumerate(model.estimators_):
        own = X if features is None else with_features(X, features[index])
        total = total + member_scores(member, own, classes)
        yield total[:, 0] / (index + 1) if classes is None else classes[total.argmax(axis=1)]


def plot_scan(search: Any, parameter: str, *, ax: Axes | None = None) -> Axes:
    """Draw the score along one parameter, with the others at `best_params_`.

    The line is the mean over the folds, and the band one standard deviation either side.

    Parameters
    ----------
    search : fitted GreedySearchCV or GridSearchCV
        The search whose scores are drawn.
    parameter : str
        A key of `best_params_`.
    ax : matplotlib Axes, default=None
        Where to draw. None opens a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.
    """
    check_is_fitted(search)
    best, results = search.best_params_, search.cv_results_
    if parameter not in best:
        raise ValueError(f"{parameter!r} was not searched. Choose from {list(best)}.")
    on_scan = {
        repr(candidate[parameter]): index
        for index, candidate in enumerate(results["params"])
        if repr(candidate | {parameter: best[parameter]}) == repr(best)
    }
    grids = [search.param_grid] if hasattr(search.param_grid, "keys") else search.param_grid
    listed = [value for grid in grids for value in grid.get(parameter, ())]
    # GreedySearchCV tries a float32 as a Python float, which prints differently.
    spellings = [(x, x.item() if isinstance(x, np.generic) else x) for x in listed]
    order = {str(value): place for place, both in enumerate(spellings) for value in both}
    labels = {index: str(results["params"][index][parameter]) for index in on_scan.values()}
    shown = sorted(labels, key=lambda index: order[labels[index]])
    means, spreads = results["mean_test_score"][shown], results["std_test_score"][shown]
    ax, places = axes_or_new(ax), range(len(shown))
    (line,) = ax.plot(places, means, "o-")
    ax.fill_between(places, means - spreads, means + spreads, color=line.get_color(), alpha=0.2)
    chosen = shown.index(on_scan[repr(best[parameter])])
    ax.plot(chosen, means[chosen], "o", markersize=12, fillstyle="none", color="black")
    ax.set_xticks(places, [labels[index] for index in shown], **LITERAL)
    ax.set_xlabel(parameter, **LITERAL)
    ax.set_ylabel("Cross-validated score")
    return ax
