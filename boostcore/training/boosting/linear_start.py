"""A second booster for small tables, which starts from a linear model and is averaged in."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boostcore._common.sampling import derive_key
from boostcore.training.boosting import automatic
from boostcore.training.boosting.booster import Booster
from boostcore.training.boosting.combination import Term
from boostcore.training.boosting.linear_model import LinearModel, linear_features
from boostcore.training.boosting.trainer import BoostingRun, Setup, Trainer

# The ridge penalties that are tried in turn, in rows.
_PENALTIES = (3000.0, 600.0, 120.0, 25.0, 5.0, 1.0)


class LinearSearch(NamedTuple):
    """The search from a linear start, its share of the mean, and the penalties that led there."""

    run: BoostingRun
    weight: float
    penalties: list[float]


def search_linear_start(trainer: Trainer, plain: BoostingRun) -> LinearSearch | None:
    """Return None unless a linear start helps the held-out rows of the `plain` search."""
    if not _is_allowed(trainer, plain):
        return None
    models = [LinearModel(booster, trainer.pool) for booster in plain.boosters]
    n_steps = 1 if trainer.data.loss.of_output(0).has_unit_hessians else 2
    best, scores, penalties = plain.initial_loss, [], []
    for penalty in _PENALTIES:
        for _ in range(n_steps):
            loss = sum(model.step(penalty) for model in models) / plain.held_out_weight
        if not loss < best:
            break
        best, scores = loss, [model.scores.copy() for model in models]
        penalties += [penalty] * n_steps
    gain, plain_gain = map(plain.log_likelihood_gain, (best, plain.held_out_loss))
    if gain < max(automatic.MIN_SHARE_OF_LINEAR_GAIN * plain_gain, automatic.CONVINCING_GAIN):
        return None

    setups = [_starting_from(*pair) for pair in zip(plain.boosters, scores, strict=True)]
    settings = replace(plain.settings, seed=derive_key(plain.settings.seed, 1))
    run = linear_trainer(trainer, plain).run(plain.phase, plain.dataset, setups, settings)
    if trainer.was_ended:
        return None
    mixed = sum(map(_loss_of_mean, plain.boosters, run.boosters)) / plain.held_out_weight
    # The mean is the safer choice, so a single booster must be clearly better.
    losses = {
        0.5: mixed / automatic.MAX_COST_OF_MEAN,
        0.0: plain.held_out_loss,
        1.0: run.held_out_loss,
    }
    weight = min(losses, key=losses.__getitem__)
    return LinearSearch(run, weight, penalties) if weight else None


def linear_trainer(trainer: Trainer, plain: BoostingRun) -> Trainer:
    """A fit that ends in one of this trainer's runs keeps the `plain` booster alone."""
    return replace(trainer, phase_suffix=" from a linear start", stand_in=plain)


def fit_linear_start(trainer: Trainer, like: Booster, penalties: list[float]) -> tuple[Term, Setup]:
    """Fit the linear model to a booster's rows, and set up another booster to start from it."""
    model = LinearModel(like, trainer.pool)
    for penalty in penalties:
        model.step(penalty)
    return model.as_term(), _starting_from(like, model.scores)


def _is_allowed(trainer: Trainer, plain: BoostingRun) -> bool:
    first, stopping = plain.boosters[0], plain.settings.stopping
    n_features = len(linear_features(first))
    return (
        stopping is not None
        and stopping.ignores_small_gains
        and not trainer.was_ended
        and plain.initial_loss > 0
        and not plain.is_near_zero
        and not trainer.job.parameters.shapes_trees
        and trainer.job.kept is None
        and first.hold_out.weights is None
        and first.loss.of_output(0).is_smooth
        and first.data.n_rows <= automatic.MAX_ROWS_FOR_LINEAR_START
        and 0 < n_features * first.loss.n_outputs <= automatic.MAX_LINEAR_TREES
    )


def _starting_from(booster: Booster, scores: np.ndarray) -> Setup:
    start = booster.start._replace(scores=scores, constant=np.zeros(len(scores)))
    return Setup(booster.data, booster.hold_out, start)


def _loss_of_mean(first: Booster, second: Booster) -> float:
    rows = first.loss.rows
    rows = replace(rows, scores=(rows.scores + second.loss.rows.scores) / 2)
    return first.loss.following(rows).evaluate(first.pool).held_out
