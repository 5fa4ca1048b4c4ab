"""How a booster's parameters become the settings for one table."""

from dataclasses import replace
from typing import Any

import numpy as np

from boostcore.data.schema import Schema
from boostcore.model.links import IDENTITY, LOGIT
from boostcore.training.boosting import automatic
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.folds import Folds
from boostcore.training.boosting.job import BoostingJob, BoostingParameters
from boostcore.training.boosting.outliers import largest_weight_ratio
from boostcore.training.boosting.screening import screened_features
from boostcore.training.boosting.settings import BoostingSettings, HistogramSettings, Stopping
from boostcore.training.boosting.tasks import TrainingData
from boostcore.training.constraints import read_interactions, read_monotone_constraints
from boostcore.training.limits import GrowthLimits, count_rows


def min_rows_per_leaf(parameters: BoostingParameters, n_rows: int) -> int:
    if parameters.min_samples_leaf == "auto":
        return automatic.min_samples_leaf(n_rows, parameters.fixed_rounds is None)
    return count_rows(parameters.min_samples_leaf, n_rows)


def resolve_settings(job: BoostingJob, data: TrainingData, dataset: Dataset) -> BoostingSettings:
    """Take the user's values, and automatic ones for the rest."""
    given, n_rows = job.parameters, dataset.n_training_rows
    _refuse_contradictions(job, dataset.has_validation, bool(data.watched))
    chosen = _without_auto(job, data, dataset)
    leaves = _leaf_limits(given, n_rows)
    tree = _tree_settings(chosen, data.source.schema, n_rows, leaves[0])
    if tree.monotone_constraints.any() and data.loss.link is LOGIT and data.loss.n_outputs > 1:
        raise ValueError("monotonic_cst needs two classes: with more, no probability is monotone.")
    n_kept = job.kept.n_rounds if job.kept and given.fixed_rounds else 0
    return BoostingSettings(
        n_rounds=int(chosen.n_estimators) - n_kept,
        learning_rate=float(chosen.learning_rate),
        tree=tree,
        seed=job.seed,
        subsample=given.subsample,
        sample_by_gradient=given.sampling == "gradient",
        may_sample_splits=given.sampling == "auto" and given.subsample == 1,
        screens_features=_screens_features(given, dataset),
        level_statistics=bool(chosen.level_statistics),
        stopping=_stopping(job, chosen, data, dataset),
        sizes={0: leaves[0]},
        later_sizes=leaves[1:],
    )


def for_folds(
    settings: BoostingSettings, folds: Folds, parameters: BoostingParameters
) -> BoostingSettings:
    """A row of a frequency table stands for many, and no fold has its cell to encode it by."""
    if folds.kind != "counts":
        return settings
    tree = settings.tree
    if parameters.min_samples_leaf == "auto":
        tree = replace(tree, limits=replace(tree.limits, min_samples_leaf=1))
    return replace(settings, tree=tree, level_statistics=False)


def without_randomness(settings: BoostingSettings, given: BoostingParameters) -> BoostingSettings:
    """Random cuts and features average out noise. Without any, they only blur exact rules."""
    plain = {"split_noise": 0.0, "max_features": None}
    chosen: dict[str, Any] = {name: plain[name] for name in plain if vars(given)[name] == "auto"}
    return replace(settings, tree=replace(settings.tree, **chosen))


def _without_auto(job: BoostingJob, data: TrainingData, dataset: Dataset) -> BoostingParameters:
    given, loss, n_rows = job.parameters, data.loss, dataset.n_training_rows
    if given.fixed_rounds is None:
        n_features, has_link = max(int(dataset.usable.sum()), 1), loss.link is not IDENTITY
        values = automatic.for_search(n_rows, n_features, loss.n_outputs, has_link)
    else:
        values = automatic.for_given_rounds(given.fixed_rounds)
    values["min_samples_leaf"] = min_rows_per_leaf(given, n_rows)
    if job.kept is not None:
        values["learning_rate"] = job.kept.learning_rate
    return replace(given, **{name: values[name] for name in values if vars(given)[name] == "auto"})


def _screens_features(given: BoostingParameters, dataset: Dataset) -> bool:
    """The user's own draws of features are to be from all of them."""
    if given.sampling != "auto" or given.max_features_per_tree is not None:
        return False
    if given.max_features not in ("auto", None) and not _is_whole_share(given.max_features):
        return False
    n_rows, n_features = dataset.n_training_rows, int(screened_features(dataset).sum())
    if n_rows >= automatic.MIN_ROWS_TO_SCREEN:
        return n_features >= automatic.MIN_FEATURES_TO_SCREEN
    min_features = max(n_rows + 1, automatic.MIN_FEATURES_TO_SCREEN_IN_SHORT_TABLE)
    return given.fixed_rounds is None and n_features >= min_features


def _is_whole_share(max_features: float | str) -> bool:
    return isinstance(max_features, float) and max_features == 1


def _leaf_limits(given: BoostingParameters, n_rows: int) -> tuple[int | None, ...]:
    if given.max_leaf_nodes != "auto":
        return (given.max_leaf_nodes and min(int(given.max_leaf_nodes), n_rows + 1),)
    if given.max_depth is not None:
        return (None,)
    return automatic.leaf_limits(n_rows, given.fixed_rounds is None)


def _stopping(
    job: BoostingJob, chosen: BoostingParameters, data: TrainingData, dataset: Dataset
) -> Stopping | None:
    given, patience, share = job.parameters, chosen.n_iter_no_change, chosen.validation_fraction
    if given.fixed_rounds is not None:
        return None if patience is None else Stopping(patience, given.tol, share)
    n_rows, n_hold_outs = dataset.n_training_rows, 1
    if not given.has_scorer:
        n_hold_outs = automatic.count_hold_outs(n_rows, data.loss.n_outputs, share)
    is_worth_a_refit = given.cv is not None or n_rows <= automatic.MAX_ROWS_TO_REFIT
    weight_ratio = largest_weight_ratio(dataset, data.loss)
    return Stopping(
        patience or automatic.patience(chosen.learning_rate, weight_ratio),
        given.tol,
        share,
        n_hold_outs,
        refit=is_worth_a_refit and not dataset.has_validation,
        slows_refit=given.learning_rate == "auto" and job.kept is None,
        ignores_small_gains=patience is None and not given.has_scorer,
    )


def _refuse_contradictions(job: BoostingJob, has_validation: bool, has_watched: bool) -> None:
    given, n_rounds = job.parameters, job.parameters.fixed_rounds
    if job.kept is not None and n_rounds is not None and n_rounds < job.kept.n_rounds:
        raise ValueError(
            f"With warm_start, n_estimators={n_rounds} counts all rounds, and cannot be below the "
            f"{job.kept.n_rounds} that are fitted."
        )
    stops_early = n_rounds is None or given.n_iter_no_change is not None
    if given.cv is not None and has_validation:
        raise ValueError("cv and X_val both choose the validation rows. Use one.")
    if given.cv is not None and not stops_early:
        raise ValueError('cv is for early stopping: set n_iter_no_change, or n_estimators="auto".')
    if given.scorers and not (stops_early or has_validation or has_watched):
        raise ValueError(
            "scoring rates held-out rows, and this fit has none. Pass X_val and y_val, set "
            'n_iter_no_change, or use n_estimators="auto".'
        )
    if given.time_column is not None and given.folds == "random":
        raise ValueError('time_column asks for blocks of time, which folds="random" rules out.')
    if given.sampling == "gradient" and given.subsample == 1:
        raise ValueError('sampling="gradient" needs a subsample below 1.')


def _tree_settings(
    chosen: BoostingParameters, schema: Schema, n_rows: int, max_leaves: int | None
) -> HistogramSettings:
    monotone_constraints = read_monotone_constraints(chosen.monotonic_cst, schema)
    if monotone_constraints is None:
        monotone_constraints = np.zeros(schema.n_features, np.int8)
    interaction_groups, features_per_path = read_interactions(chosen.interaction_cst, schema)
    return HistogramSettings(
        limits=GrowthLimits.of(chosen, max_leaves, n_rows),
        monotone_constraints=monotone_constraints,
        min_weight_fraction_leaf=chosen.min_weight_fraction_leaf,
        min_impurity_decrease=chosen.min_impurity_decrease,
        ccp_alpha=chosen.ccp_alpha,
        max_features=chosen.max_features,
        max_features_per_tree=chosen.max_features_per_tree,
        l1=chosen.l1_regularization,
        l2=chosen.l2_regularization,
        min_hessian=chosen.min_hessian_leaf,
        categorical_smoothing=chosen.categorical_smoothing,
        split_noise=chosen.split_noise,
        interaction_groups=interaction_groups,
        features_per_path=features_per_path,
    )
