"""The boosters' own parameters, and how all their parameters become settings."""

from typing import Any

import numpy as np

from boostcore.estimators.base import draw_seed
from boostcore.estimators.parameters import AUTO, NONE, Parameter, floats, integers
from boostcore.training import automatic
from boostcore.training.limits import GrowthLimits, count_features, count_rows
from boostcore.training.settings import BoostingSettings, Stopping, TreeSettings

BOOSTING = {
    "n_estimators": Parameter(
        integers(1) | AUTO,
        'The number of rounds. "auto" finds it by early stopping, on `X_val` if that is given, '
        "and else on a hold-out followed by a refit on all rows.",
    ),
    "learning_rate": Parameter(
        floats(0, ends="()") | AUTO, "The share of each tree's step that is taken."
    ),
    "l2_regularization": Parameter(
        floats(0), "Added to each leaf's hessian, in which a row of median weight counts once."
    ),
    "max_bins": Parameter(
        integers(2, 65_535), "The most bins for a numeric column. Missing values get one more."
    ),
    "subsample": Parameter(
        floats(0, 1, "(]"), "Each round is fitted to a fresh sample of this share of the rows."
    ),
    "n_iter_no_change": Parameter(
        integers(1) | NONE,
        "Stop after this many rounds without a better held-out loss, and keep the best round. "
        "With None, a given `n_estimators` is trained in full on all rows.",
    ),
    "validation_fraction": Parameter(
        floats(0, 1, "()"), "The share of the rows held out for stopping, if there is no `X_val`."
    ),
    "tol": Parameter(
        floats(0), "The held-out loss must fall by more than this to count as better."
    ),
}


def resolve_settings(
    booster: Any, n_rows: int, usable: np.ndarray, has_validation: bool
) -> BoostingSettings:
    """Turn a booster's checked parameters into the settings for one table."""
    given_rounds = None if booster.n_estimators == "auto" else int(booster.n_estimators)
    rate = booster.learning_rate
    rate = automatic.learning_rate(n_rows, given_rounds) if rate == "auto" else float(rate)
    n_rounds, patience = given_rounds, booster.n_iter_no_change
    if n_rounds is None:
        n_rounds = automatic.ROUNDS_WITHOUT_HOLD_OUT
        if patience or has_validation or n_rows >= automatic.LEAST_ROWS_TO_HOLD_OUT:
            n_rounds, patience = automatic.MOST_ROUNDS, patience or automatic.patience(rate)
    stopping = None
    if patience:
        stopping = Stopping(patience, booster.tol, booster.validation_fraction, not given_rounds)
    n_usable = max(int(usable.sum()), 1)
    tree = TreeSettings(
        limits=GrowthLimits(
            max_leaf_nodes=booster.max_leaf_nodes and min(booster.max_leaf_nodes, n_rows + 1),
            max_depth=booster.max_depth and min(booster.max_depth, n_rows),
            min_samples_leaf=count_rows(booster.min_samples_leaf, n_rows),
        ),
        directions=np.zeros(len(usable), np.int8),
        features_per_tree=n_usable,
        features_per_node=count_features(booster.max_features, n_usable),
        l2=booster.l2_regularization,
    )
    return BoostingSettings(
        n_rounds, rate, booster.subsample, tree, stopping, draw_seed(booster.random_state)
    )
