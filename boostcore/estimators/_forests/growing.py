"""Which independent members a fit adds, and growing them if they are trees."""

import warnings
from functools import partial
from numbers import Integral
from typing import Any

from boostcore._common.thread_pool import run_with_pool
from boostcore.data.limits import check_size
from boostcore.estimators._base.tree_estimator import NOTHING_TO_ADD
from boostcore.model.forest import Forest
from boostcore.threads import count_threads
from boostcore.training.cart.forest import ForestPlan, grow_forest
from boostcore.training.progress import Progress
from boostcore.training.sampling import Sampler, draw_seed
from boostcore.training.stored_samplers import stored_sampler


def plan_trees(forest: Any, n_members: int = 0) -> tuple[range, int]:
    """Return the numbers of the trees that `fit` is to grow, and the seed of the forest.

    `n_members` counts the fitted members, if they are not kept as one ensemble.
    """
    if not (forest.warm_start and forest.__sklearn_is_fitted__()):
        return range(forest.n_estimators), draw_seed(forest.random_state)
    n_trees = n_members or forest._ensemble.n_trees
    if forest.n_estimators < n_trees:
        raise ValueError(
            f"n_estimators={forest.n_estimators} must be at least the {n_trees} trees that "
            "warm_start keeps."
        )
    if forest.n_estimators == n_trees:
        warnings.warn(NOTHING_TO_ADD, stacklevel=4)
    is_fixed = isinstance(forest.random_state, Integral)
    seed = draw_seed(forest.random_state) if is_fixed else forest._seed
    return range(n_trees, forest.n_estimators), seed


def shared_draws(forest: Any, trees: range, sampler: Sampler) -> dict[str, Any] | None:
    """Return what a fit keeps of `sampler`, or None if the earlier members drew in another way."""
    if trees.start == 0:
        return dict(vars(sampler))
    if forest._draws is not None and stored_sampler(forest._draws).draws_like(sampler):
        return dict(vars(sampler))
    if getattr(forest, "oob_score", False):
        raise ValueError(
            "oob_score needs the same rows, weights, draws and seed in every warm start."
        )
    return None


def fitted_sampler(forest: Any) -> Sampler:
    """Return the sampler by which all members of a fitted ensemble drew."""
    forest._check_fitted()
    if forest._draws is None:
        raise AttributeError(
            "The draws cannot be repeated: the trees were imported, or a warm start drew in "
            "another way."
        )
    return stored_sampler(forest._draws)


def count_draws(max_samples: float | None, n_rows: int) -> int:
    """Resolve a count, a share of the rows, or None for all of them."""
    if max_samples is None:
        return n_rows
    return int(max_samples if isinstance(max_samples, Integral) else max(max_samples * n_rows, 1))


def count_drawn_rows(max_samples: float | None, n_rows: int) -> int:
    """Resolve `max_samples` where it may exceed the rows."""
    n_draws = count_draws(max_samples, n_rows)
    check_size("A draw of max_samples", n_draws, "rows")
    return n_draws


def grow_trees(estimator: Any, plan: ForestPlan) -> Forest | None:
    """Grow the planned trees on this machine, if there are any."""
    if not plan.trees:
        return None
    title = type(estimator).__name__
    with Progress(title, len(plan.trees), estimator.verbose, "tree") as progress:
        return run_with_pool(count_threads(estimator.n_jobs), partial(grow_forest, plan, progress))


def after_kept_trees(estimator: Any, trees: range, grown: Forest | None) -> Forest:
    """Return the trees that a warm start keeps, followed by any that were `grown`."""
    if grown is None:
        return estimator._forest
    return estimator._forest.followed_by(grown) if trees.start else grown
