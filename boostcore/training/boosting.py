"""A whole boosted fit: hold out, boost, stop, and refit."""

from dataclasses import dataclass, replace

import numpy as np

from boostcore._team import Team
from boostcore.model.ensemble import Tree
from boostcore.training import automatic
from boostcore.training.booster import Booster
from boostcore.training.dataset import Dataset
from boostcore.training.losses import Loss
from boostcore.training.progress import Progress
from boostcore.training.settings import BoostingSettings
from boostcore.training.stopping import BestRound, hold_out


@dataclass(frozen=True)
class Boosted:
    """The kept rounds' trees and training losses, and the held-out loss of every round tried."""

    base: np.ndarray
    trees: list[Tree]
    training_losses: np.ndarray
    held_out_losses: np.ndarray


def boost(
    data: Dataset, loss: Loss, settings: BoostingSettings, team: Team, progress: Progress
) -> Boosted:
    table, stopping = data.table, settings.stopping
    if table.n_rows > table.n_training_rows:
        held_out = np.arange(table.n_rows) >= table.n_training_rows
        return _run(Booster(data, held_out, loss, settings, team), progress)
    if stopping is None:
        return _run(Booster(data, None, loss, settings, team), progress)

    share = stopping.held_out_share
    held_out = hold_out(table.n_rows, share, loss.strata(data.targets), settings.seed)
    if held_out.any():
        trial = _run(Booster(data, held_out, loss, settings, team), progress)
        if not stopping.refit:
            return trial
        n_rounds = automatic.rounds_for_all_rows(len(trial.training_losses), share)
        held_out_losses = trial.held_out_losses
    elif stopping.refit:
        n_rounds, held_out_losses = automatic.ROUNDS_WITHOUT_HOLD_OUT, np.empty(0)
    else:
        raise ValueError(
            f"validation_fraction={share} holds out none of the {table.n_rows} rows, so "
            "n_iter_no_change has nothing to go by. Raise it, or pass X_val and y_val."
        )
    settings = replace(settings, n_rounds=n_rounds, stopping=None)
    refitted = _run(Booster(data, None, loss, settings, team), progress)
    return replace(refitted, held_out_losses=held_out_losses)


def _run(booster: Booster, progress: Progress) -> Boosted:
    stopping, unit = booster.settings.stopping, booster.loss.loss_unit
    best = None if stopping is None else BestRound(stopping, unit)
    for _ in range(booster.settings.n_rounds):
        booster.add_round()
        losses = {"loss": booster.training_losses[-1] * unit}
        if booster.held_out_losses:
            losses["held_out"] = booster.held_out_losses[-1] * unit
        progress.advance(**losses)
        if best is not None and best.is_past(booster.held_out_losses[-1]):
            break
    n_rounds = booster.settings.n_rounds if best is None else best.count
    return Boosted(
        booster.base,
        booster.trees[: n_rounds * booster.loss.n_outputs],
        np.array([loss * unit for loss in booster.training_losses[:n_rounds]]),
        np.array([loss * unit for loss in booster.held_out_losses]),
    )
