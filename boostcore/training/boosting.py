"""A whole boosted fit: hold out, boost, stop, and refit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from boostcore._loss import HELD_OUT
from boostcore._team import Team
from boostcore.training import automatic
from boostcore.training.booster import Boosted, Booster, Start
from boostcore.training.dataset import Dataset
from boostcore.training.losses.base import Loss
from boostcore.training.settings import BoostingSettings
from boostcore.training.stopping import BestRound


class Observer(Protocol):
    """Is told of every round, as the progress bar and the user's callbacks are."""

    def before_round(self, booster: Booster) -> None: ...

    def after_round(self, booster: Booster) -> bool:
        """Return True to end the whole fit."""


class Guide(Protocol):
    """The parts of a fit that need the user's own objects."""

    @property
    def observers(self) -> Sequence[Observer]: ...

    def hold_out(self, share: float) -> np.ndarray:
        """Return each training row's role."""

    def start(self, roles: np.ndarray | None) -> Start:
        """Return a start that has learned nothing from the held-out rows."""


def boost(
    data: Dataset, loss: Loss, settings: BoostingSettings, team: Team, guide: Guide
) -> Boosted:
    def new_booster(roles: np.ndarray | None, settings: BoostingSettings) -> Booster:
        return Booster(data, roles, loss, settings, team, guide.start(roles))

    table, stopping = data.table, settings.stopping
    if table.n_rows > table.n_training_rows:
        roles = (np.arange(table.n_rows) >= table.n_training_rows) * np.uint8(HELD_OUT)
        return run(new_booster(roles, settings), guide.observers)[0]
    if stopping is None:
        return run(new_booster(None, settings), guide.observers)[0]

    roles = guide.hold_out(stopping.held_out_share)
    n_rounds, held_out_losses = automatic.ROUNDS_WITHOUT_HOLD_OUT, np.empty(0)
    shift: np.ndarray | float = 0.0
    if (roles == HELD_OUT).any():
        booster = new_booster(roles, settings)
        trial, was_ended = run(booster, guide.observers)
        if was_ended or not stopping.refit:
            return trial
        share = np.count_nonzero(roles) / len(roles)
        n_rounds = automatic.rounds_for_all_rows(len(trial.training_losses), share)
        held_out_losses, shift = trial.held_out_losses, booster.loss.held_out_shift()
        del booster
    elif not stopping.refit:
        raise ValueError(
            f"validation_fraction={stopping.held_out_share} holds out none of the {table.n_rows} "
            "rows, so n_iter_no_change has nothing to go by. Raise it, or pass X_val and y_val."
        )
    settings = replace(settings, n_rounds=n_rounds, stopping=None)
    refitted, _ = run(new_booster(None, settings), guide.observers)
    return replace(refitted, base=refitted.base + shift, held_out_losses=held_out_losses)


def run(booster: Booster, observers: Sequence[Observer]) -> tuple[Boosted, bool]:
    """Boost to the last round or past the best. Also tell whether an observer ended the fit."""
    stopping, is_rated = booster.settings.stopping, booster.start.judge is not None
    best = stopping and BestRound(stopping, 1.0 if is_rated else booster.loss.loss_unit)
    is_ended = is_past = False
    for _ in range(booster.settings.n_rounds):
        for observer in observers:
            observer.before_round(booster)
        booster.add_round()
        for observer in observers:
            is_ended |= observer.after_round(booster)
        if best is not None:
            is_past = best.is_past(
                -booster.ratings[-1] if is_rated else booster.held_out_losses[-1]
            )
        if is_ended or is_past:
            break
    return booster.result(None if best is None else max(best.count, 1)), is_ended
