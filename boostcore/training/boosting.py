"""A whole boosted fit: hold out, boost, stop, and refit."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Protocol

import numpy as np

from boostcore._loss import HELD_OUT
from boostcore._team import Team
from boostcore.training import automatic
from boostcore.training.booster import Boosted, Booster, Start
from boostcore.training.course import Course
from boostcore.training.dataset import Dataset
from boostcore.training.losses.base import Loss
from boostcore.training.settings import BoostingSettings, Stopping


class Observer(Protocol):
    """Is told of every round, as the progress bar and the user's callbacks are."""

    def before_round(self, booster: Booster) -> None: ...

    def after_round(self, booster: Booster) -> bool:
        """Return True to end the whole fit."""


class Guide(Protocol):
    """The parts of a fit that need the user's own objects."""

    @property
    def observers(self) -> Sequence[Observer]: ...

    def hold_out(self, share: float, fold: int) -> np.ndarray:
        """Return each training row's role. Different folds hold out different rows."""

    def start(self, roles: np.ndarray | None) -> Start:
        """Return a start that has learned nothing from the held-out rows."""


def boost(
    data: Dataset, loss: Loss, settings: BoostingSettings, team: Team, guide: Guide
) -> Boosted:
    def new_booster(roles: np.ndarray | None, settings: BoostingSettings) -> Booster:
        extended = data.with_statistics(roles, team)
        return Booster(extended, roles, loss, settings, team, guide.start(roles))

    table, stopping = data.table, settings.stopping
    if data.has_validation:
        roles = (np.arange(table.n_rows) >= table.n_training_rows) * np.uint8(HELD_OUT)
        return run([new_booster(roles, settings)], guide.observers)[0]
    if stopping is None:
        return run([new_booster(None, settings)], guide.observers)[0]
    folds = _hold_outs(guide, stopping, data)
    if not folds:
        plain = replace(settings, n_rounds=automatic.ROUNDS_WITHOUT_HOLD_OUT, stopping=None)
        return run([new_booster(None, plain)], guide.observers)[0]

    boosters = [new_booster(roles, settings) for roles in folds]
    trial, was_ended = run(boosters, guide.observers)
    if was_ended or not stopping.refit:
        return trial
    shift = np.array([booster.loss.held_out_shift() for booster in boosters]).mean(axis=0)
    del boosters
    stretch = automatic.stretch_for_all_rows(
        team.peers.sum(np.count_nonzero(folds[0])) / data.n_rows
    )
    slowing = automatic.slowing_for_refit(len(trial.trees)) if stopping.may_slow else 1
    stretch *= slowing
    settings = replace(
        settings,
        learning_rate=settings.learning_rate / slowing,
        n_rounds=round(stretch * len(trial.training_losses)),
        stopping=None,
        sizes={round(stretch * start): leaves for start, leaves in trial.sizes.items()},
        later_sizes=(),
    )
    refitted, _ = run([new_booster(None, settings)], guide.observers)
    return replace(refitted, base=refitted.base + shift, held_out_losses=trial.held_out_losses)


def _hold_outs(guide: Guide, stopping: Stopping, data: Dataset) -> list[np.ndarray]:
    folds = [guide.hold_out(stopping.held_out_share, fold) for fold in range(stopping.n_folds)]
    usable = [roles for roles in folds if data.table.peers.greatest(HELD_OUT in roles)]
    if not (usable or stopping.refit):
        raise ValueError(
            f"validation_fraction={stopping.held_out_share} holds out none of the {data.n_rows} "
            "rows, so n_iter_no_change has nothing to go by. Raise it, or pass X_val and y_val."
        )
    return usable


def run(boosters: Sequence[Booster], observers: Sequence[Observer]) -> tuple[Boosted, bool]:
    """Boost to the last round or past the best. Also tell whether an observer ended the fit.

    Several boosters go in step and are judged by their mean. The first one's model is returned.
    """
    first, settings = boosters[0], boosters[0].settings
    is_rated, unit = first.start.judge is not None, first.loss.loss_unit
    initial = fmean(booster.initial_held_out_loss for booster in boosters)
    course, is_ended = Course(settings, initial, 1 if is_rated else unit), False
    for number in range(settings.n_rounds):
        for observer in observers:
            observer.before_round(first)
        for booster in boosters:
            if number in course.sizes:
                booster.limit_leaves(course.sizes[number])
            booster.add_round()
        for observer in observers:
            is_ended |= observer.after_round(first)
        if settings.stopping:
            loss = fmean(booster.held_out_losses[-1] for booster in boosters)
            course.follow(loss, -first.ratings[-1] if is_rated else loss)
        if is_ended or course.is_over:
            break
    result = first.result(course.n_best if settings.stopping else None)
    if len(boosters) > 1:
        result = replace(result, held_out_losses=np.array(course.losses) * unit)
    return result, is_ended
