"""Prediction intervals against MAPIE's, and forests' quantiles against quantile-forest's."""

import pkgutil
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from bench import report, tables
from bench.datasets import Dataset
from bench.spec import THREADS, Contender, Job, Outcome, Params, Suite, Trial

COVERAGE = 0.9
CALIBRATION_SHARE = 0.2
RANDOMLY_SPLIT = (
    "abalone",
    "ames",
    "employee_salaries",
    "fremtpl2_freq",
    "keggdirected",
    "kin40k",
    "protein",
    "pumadyn32nm",
    "videogame_sales",
)
IN_TIME_ORDER = (
    "aus_retail",
    "bike_sharing",
    "kc_housing",
    "movielens",
    "online_retail",
    "vic_elec",
)
# One setting for all tables, at which the booster's score is about MAPIE's or better.
SHORT_FIT = {"n_estimators": 100, "n_iter_no_change": 5, "validation_fraction": CALIBRATION_SHARE}
QUANTILES = [0.05, 0.5, 0.95]
QUANTILE_FOREST = {"n_estimators": 100, "min_samples_leaf": 5}

METHOD = f"""\
The `interval-` jobs give {COVERAGE:.0%} intervals with default settings. Our time runs from the raw
table to the intervals of the test rows.

- The loss is the interval score: the width, plus {2 / (1 - COVERAGE):.0f} times the distance of a
  target that lies outside.
- MAPIE fits three LightGBM quantile models, and calibrates them on a random {CALIBRATION_SHARE:.0%}
  of the training rows. It gets text and categories as integer codes, which is not timed.
- The tables in time order are tested on their last fifth, and `parkinsons` on other patients. They
  run boostcore alone.
- "Preparing" is the time of calibrating the intervals, as a share of the rest of the fit.

The default booster runs on to a far better score than MAPIE's. So the `equal-score-` jobs are a
second comparison, in which it gets MAPIE's integer codes and stops early. Its settings,
`{SHORT_FIT}`,
were chosen on these tables.

The `quantiles-` jobs predict the levels {QUANTILES} from forests of
`{QUANTILE_FOREST}`. Their loss is the mean pinball loss. By default
quantile-forest keeps one row of each leaf. With `max_samples_leaf=None` and `weighted_leaves=True`
it keeps all, as we do.
"""


def interval_score(y: np.ndarray, ends: np.ndarray) -> float:
    lower, upper = ends.T
    outside = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return float(np.mean(upper - lower + 2 / (1 - COVERAGE) * outside))


def trial(data: Dataset, run: Callable[[], np.ndarray]) -> Trial:
    y = np.asarray(data.test.y)

    def figures(ends: np.ndarray) -> dict[str, float]:
        return {"Coverage (%)": 100 * float(np.mean((ends[:, 0] <= y) & (y <= ends[:, 1])))}

    return Trial(run, partial(interval_score, y), figures)


def prepare_default(estimator: str, calibration: str, data: Dataset, params: Params) -> Trial:
    """`calibration` names the function that prepares the intervals, where the fit looks it up."""
    import boostcore

    calibrate, seconds = pkgutil.resolve_name(calibration), {}

    def timed(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments)
        seconds[name] = min(time.perf_counter() - start, seconds.get(name, np.inf))
        return result

    def run() -> np.ndarray:
        model = getattr(boostcore, estimator)(n_jobs=THREADS, random_state=0)
        with patch(calibration, partial(timed, "preparing", calibrate)):
            timed("fit", model.fit, data.train.X, data.train.y)
        return model.predict_interval(data.test.X, COVERAGE)

    def figures(ends: np.ndarray) -> dict[str, float]:
        share = seconds["preparing"] / (seconds["fit"] - seconds["preparing"])
        return scored.figures(ends) | {"Preparing (%)": 100 * share}

    scored = trial(data, run)
    return replace(scored, figures=figures)


def prepare_short_fit(data: Dataset, params: Params) -> Trial:
    from boostcore import GradientBoostingRegressor

    train, test = as_numbers(data)

    def run() -> np.ndarray:
        model = GradientBoostingRegressor(**SHORT_FIT, n_jobs=THREADS, random_state=0)
        return model.fit(train, data.train.y).predict_interval(test, COVERAGE)

    return trial(data, run)


def as_numbers(data: Dataset) -> list[Any]:
    """Return the training and the test table, with a code for each text or category."""
    both = pd.concat([pd.DataFrame(data.train.X), pd.DataFrame(data.test.X)])
    for name in both.select_dtypes(exclude="number"):
        both[name] = pd.factorize(both[name], sort=True)[0]
    return np.split(both.to_numpy(float), [len(data.train.y)])


def prepare_mapie(data: Dataset, params: Params) -> Trial:
    from lightgbm import LGBMRegressor
    from mapie.regression import ConformalizedQuantileRegressor
    from sklearn.model_selection import train_test_split

    train, test = as_numbers(data)

    def run() -> np.ndarray:
        X, X_calibration, y, y_calibration = train_test_split(
            train, data.train.y, test_size=CALIBRATION_SHARE, random_state=0
        )
        # MAPIE replaces alpha, but requires it to be set.
        booster = LGBMRegressor(
            objective="quantile", alpha=0.5, n_jobs=THREADS, random_state=0, verbose=-1
        )
        model = ConformalizedQuantileRegressor(booster, confidence_level=COVERAGE)
        model.fit(X, y).conformalize(X_calibration, y_calibration)
        return model.predict_interval(test)[1][:, :, 0]

    return trial(data, run)


def quantiles_trial(
    model: Any, predict: Callable[[np.ndarray], np.ndarray], data: Dataset, params: Params
) -> Trial:
    train, test = as_numbers(data)
    model.set_params(**QUANTILE_FOREST, n_jobs=THREADS, random_state=0)
    if not params["times_fit"]:
        model.fit(train, data.train.y)

    def run() -> np.ndarray:
        if params["times_fit"]:
            model.fit(train, data.train.y)
        return predict(test)

    def pinball_loss(found: np.ndarray) -> float:
        errors = np.asarray(data.test.y)[:, None] - found
        return float(np.mean(errors * (QUANTILES - (errors < 0).astype(float))))

    return Trial(run, pinball_loss)


def prepare_our_quantiles(data: Dataset, params: Params) -> Trial:
    from boostcore import RandomForestRegressor

    model = RandomForestRegressor(keep_targets=True)
    predict = partial(model.predict_quantiles, quantiles=QUANTILES)
    return quantiles_trial(model, predict, data, params)


def prepare_quantile_forest(keeps_all: bool, data: Dataset, params: Params) -> Trial:
    from quantile_forest import RandomForestQuantileRegressor

    model = RandomForestQuantileRegressor(max_samples_leaf=None if keeps_all else 1)
    predict = partial(model.predict, quantiles=QUANTILES, weighted_leaves=keeps_all)
    return quantiles_trial(model, predict, data, params)


def summary(outcomes: Mapping[str, Outcome]) -> str:
    rows = [
        {"Job": job}
        | {
            f"{name}: {figure}": f"{value:.1f}"
            for name, result in outcome.results.items()
            for figure, value in result.figures.items()
        }
        for job, outcome in outcomes.items()
        if job.startswith("interval-")
    ]
    return report.table(rows)


OURS = [
    Contender(name, "boostcore", partial(prepare_default, estimator, calibration))
    for name, estimator, calibration in [
        (
            "boostcore",
            "GradientBoostingRegressor",
            "boostcore.training.boosting.final_fit.calibrate_intervals",
        ),
        (
            "boostcore forest",
            "RandomForestRegressor",
            "boostcore.estimators._forests.regression.calibrate_intervals",
        ),
    ]
]
SHORT = Contender("boostcore short fit", "boostcore", prepare_short_fit)
MAPIE = Contender("mapie-lightgbm", "mapie", prepare_mapie)
QUANTILE_FORESTS = [
    Contender("boostcore forest", "boostcore", prepare_our_quantiles),
    Contender("quantile-forest", "quantile-forest", partial(prepare_quantile_forest, False)),
    Contender(
        "quantile-forest, all rows", "quantile-forest", partial(prepare_quantile_forest, True)
    ),
]

JOBS = [
    Job(f"{kind}-{name}", description, partial(tables.load, name), contenders, warm_up={})
    for kind, names, description, contenders in [
        ("interval", RANDOMLY_SPLIT, "a random split", [*OURS, MAPIE]),
        ("interval", IN_TIME_ORDER, "later rows", OURS),
        ("interval", ["parkinsons"], "other patients", OURS),
        ("equal-score", RANDOMLY_SPLIT, "a random split, with a short fit", [SHORT, MAPIE]),
    ]
    for name in names
] + [
    Job(
        f"quantiles-{name}",
        f"10,000 rows of `protein`, {description}",
        lambda: tables.load("protein").head(10_000),
        QUANTILE_FORESTS,
        {"times_fit": times_fit},
        warm_up={},
        max_turns=1,
    )
    for name, description, times_fit in [
        ("fit", "fitting and predicting", True),
        ("predict", "predicting alone", False),
    ]
]

SUITE = Suite("Prediction intervals", METHOD, JOBS, summary)
