"""The search for the number of rounds."""

from collections.abc import Sequence
from dataclasses import replace

from boostcore.training.boosting import automatic
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.encodings import add_crosses
from boostcore.training.boosting.folds import Folds, HoldOut
from boostcore.training.boosting.settings import BoostingSettings
from boostcore.training.boosting.trainer import BoostingRun, Trainer


def search_rounds(
    trainer: Trainer,
    dataset: Dataset,
    folds: Folds,
    hold_outs: Sequence[HoldOut],
    settings: BoostingSettings,
) -> BoostingRun:
    """Boost past the best round, and once more if feature crosses promise to do better."""
    if settings.stopping is None:
        return trainer.fit("fit", dataset, hold_outs, settings)
    if not hold_outs:
        unwatched = replace(settings, n_rounds=automatic.ROUNDS_WITHOUT_HOLD_OUT, stopping=None)
        return trainer.fit("fit", dataset, [HoldOut()], unwatched)
    phase, loss = "search" if settings.stopping.refit else "fit", trainer.data.loss
    search = trainer.fit(phase, dataset, hold_outs, settings)
    may_cross = (
        settings.level_statistics
        and trainer.job.parameters.fixed_rounds is None
        and loss.n_outputs == 1
        and dataset.n_rows <= automatic.MAX_ROWS_TO_REFIT
    )
    if trainer.was_ended or not may_cross:
        return search
    crossed = add_crosses(dataset, trainer.data, trainer.job, folds, search.boosters[0])
    if crossed is None:
        return search
    second = replace(trainer, phase_suffix=" with crosses").fit(phase, crossed, hold_outs, settings)
    return second if second.stopping.best < search.stopping.best else search
