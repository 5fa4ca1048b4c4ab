"""The boosters' own parameters, and how all their parameters become settings."""

from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names

from boostcore.data.schema import Schema
from boostcore.estimators.constraints import read_directions, read_interactions
from boostcore.estimators.parameters import (
    AUTO,
    BOOLEAN,
    MAPPING,
    NONE,
    SEQUENCE,
    SHARED,
    Parameter,
    Values,
    choices,
    floats,
    integers,
)
from boostcore.training import automatic
from boostcore.training.dataset import Dataset
from boostcore.training.limits import GrowthLimits, count_features, count_rows
from boostcore.training.losses.base import Loss
from boostcore.training.settings import BoostingSettings, Stopping, TreeSettings

_CALLABLE = Values("callable", callable)
_SCORER_NAME = Values("a scorer's name", choices(*get_scorer_names()).contains)
_LEVEL = floats(0, 1, "()")
_LEVELS = Values(
    "a list of such",
    lambda value: np.ndim(value) == 1 and len(value) and all(map(_LEVEL.contains, value)),
)
_OWN_LOSS = (
    "A callable takes `(y, scores)` and returns `(gradients, hessians)`, each in the shape of the "
    "scores and without sample weights. It may add each row's loss as a third array."
)

BOOSTING = {
    "n_estimators": Parameter(
        integers(1) | AUTO,
        'The number of rounds. "auto" finds it by early stopping, on `X_val` if that is given, '
        "and else on a hold-out followed by a refit on all rows.",
    ),
    "learning_rate": Parameter(
        floats(0, ends="()") | AUTO, "The share of each tree's step that is taken."
    ),
    "min_hessian_leaf": Parameter(
        floats(0), "The least hessian in a leaf, in which a row of median weight counts once."
    ),
    "l1_regularization": Parameter(
        floats(0), "Taken off the size of each leaf's gradient, down to 0."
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
    "sampling": Parameter(
        choices("uniform", "gradient"),
        'How `subsample` draws rows. "gradient" favours those that are fitted badly, and weighs '
        "them down to match, which loses less accuracy in a small sample.",
    ),
    "max_features_per_tree": Parameter(
        SHARED["max_features"].values,
        "The number or share of the features that are drawn for each tree. `max_features` then "
        "draws from these.",
    ),
    "monotonic_cst": Parameter(
        MAPPING | SEQUENCE | NONE,
        "1 for a column with which the prediction may only rise, -1 for one with which it may "
        "only fall, else 0. A dict takes names or positions; a list has an entry per column.",
    ),
    "interaction_cst": Parameter(
        choices("pairwise", "no_interactions") | SEQUENCE | NONE,
        "Groups of column names or positions. The columns on a path through a tree all come from "
        "one group. Those in no group form one more.",
    ),
    "init": Parameter(
        Values("estimator", lambda value: hasattr(value, "fit")) | choices("zero") | NONE,
        "Where boosting starts: from a clone of an estimator, fitted to the same rows, from "
        "scores of 0, or with None from the constant that minimises the loss.",
    ),
    "warm_start": Parameter(
        BOOLEAN,
        "Keep the fitted trees and add to them, on the same rows or on new ones, up to "
        "`n_estimators` rounds in all.",
    ),
    "cv": Parameter(
        Values("splitter", lambda value: hasattr(value, "get_n_splits"))
        | integers(2)
        | SEQUENCE
        | NONE,
        "Its last split chooses the rows held out for stopping, in place of `validation_fraction`.",
    ),
    "scoring": Parameter(
        choices("loss") | _SCORER_NAME | _CALLABLE | NONE,
        'A scikit-learn scorer, or its name, by which to stop. "loss" and None use the loss.',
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

REGRESSOR = BOOSTING | {
    "loss": Parameter(
        choices(
            "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"
        )
        | _CALLABLE,
        f"What to minimise. The last three names have a log link. {_OWN_LOSS}",
    ),
    "alpha": Parameter(
        _LEVEL | _LEVELS,
        'The quantile or quantiles that "quantile" predicts, or the share of the residuals that '
        '"huber" squares.',
    ),
    "tweedie_power": Parameter(
        floats(1, 2, "[]"), 'Under "tweedie", the variance grows as the mean to this power.'
    ),
}
CLASSIFIER = BOOSTING | {
    "loss": Parameter(
        choices("log_loss", "exponential") | _CALLABLE,
        f'What to minimise. "exponential" is AdaBoost\'s, for two classes. {_OWN_LOSS} Its `y` '
        "holds positions in `classes_`, and its scores are log odds.",
    ),
}
RANKER = BOOSTING | {
    "ndcg_at": Parameter(integers(1), "The number of ranks from the top that NDCG counts."),
}


def resolve_settings(
    booster: Any, schema: Schema, data: Dataset, loss: Loss, seed: int
) -> BoostingSettings:
    """Turn a booster's checked parameters into the settings for one table."""
    n_rows = data.table.n_training_rows
    has_validation = data.table.n_rows > n_rows
    given_rounds = None if booster.n_estimators == "auto" else int(booster.n_estimators)
    rate = _learning_rate(booster, n_rows, given_rounds)
    n_rounds, patience = given_rounds, booster.n_iter_no_change
    if n_rounds is None:
        n_rounds = automatic.ROUNDS_WITHOUT_HOLD_OUT
        has_split = has_validation or booster.cv is not None
        if patience or has_split or n_rows >= automatic.LEAST_ROWS_TO_HOLD_OUT:
            n_rounds, patience = automatic.MOST_ROUNDS, patience or automatic.patience(rate)
    elif booster._continues():
        n_rounds -= booster.n_estimators_
    stopping = None
    if patience:
        stopping = Stopping(patience, booster.tol, booster.validation_fraction, not given_rounds)
    _refuse_contradictions(booster, n_rounds, has_validation, stopping)
    tree = _tree_settings(booster, schema, n_rows, max(int(data.usable.sum()), 1))
    if tree.directions.any() and loss.link == "logit" and loss.n_outputs > 1:
        raise ValueError("monotonic_cst needs two classes: with more, no probability is monotone.")
    return BoostingSettings(
        n_rounds, rate, booster.subsample, tree, stopping, seed, booster.sampling == "gradient"
    )


def _learning_rate(booster: Any, n_rows: int, given_rounds: int | None) -> float:
    if booster.learning_rate != "auto":
        return float(booster.learning_rate)
    if booster._continues():
        return booster.learning_rate_
    if booster.warm_start and given_rounds:
        # More rounds are to follow, so their number so far says nothing.
        given_rounds = automatic.ROUNDS_WITHOUT_HOLD_OUT
    return automatic.learning_rate(n_rows, given_rounds)


def _refuse_contradictions(
    booster: Any, n_rounds: int, has_validation: bool, stopping: Stopping | None
) -> None:
    if n_rounds < 0:
        raise ValueError(
            f"With warm_start, n_estimators={booster.n_estimators} counts all rounds, and cannot "
            f"be below the {booster.n_estimators_} that are fitted."
        )
    if booster.cv is not None and has_validation:
        raise ValueError("cv and X_val both choose the validation rows. Use one.")
    if booster.cv is not None and stopping is None:
        raise ValueError('cv is for early stopping: set n_iter_no_change, or n_estimators="auto".')
    if booster.sampling == "gradient" and booster.subsample == 1:
        raise ValueError('sampling="gradient" needs a subsample below 1.')


def _tree_settings(booster: Any, schema: Schema, n_rows: int, n_usable: int) -> TreeSettings:
    per_tree = count_features(booster.max_features_per_tree, n_usable)
    directions = read_directions(booster.monotonic_cst, schema)
    groups, per_path = read_interactions(booster.interaction_cst, schema)
    return TreeSettings(
        limits=GrowthLimits(
            max_leaf_nodes=booster.max_leaf_nodes and min(booster.max_leaf_nodes, n_rows + 1),
            max_depth=booster.max_depth and min(booster.max_depth, n_rows),
            min_samples_split=count_rows(booster.min_samples_split, n_rows),
            min_samples_leaf=count_rows(booster.min_samples_leaf, n_rows),
        ),
        directions=np.zeros(schema.n_columns, np.int8) if directions is None else directions,
        features_per_tree=per_tree,
        features_per_node=count_features(booster.max_features, per_tree),
        l1=booster.l1_regularization,
        l2=booster.l2_regularization,
        min_hessian=booster.min_hessian_leaf,
        min_weight_share=booster.min_weight_fraction_leaf,
        min_decrease=booster.min_impurity_decrease,
        ccp_alpha=booster.ccp_alpha,
        interaction_groups=groups,
        features_per_path=per_path,
    )
