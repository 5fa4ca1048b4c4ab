"""The loop over the rounds, which the search for their number and the final fit share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple, Protocol

import numpy as np

from boostcore._common.thread_pool import ThreadPool
from boostcore.model.links import ProbabilityLink
from boostcore.training.boosting import automatic
from boostcore.training.boosting.booster import Booster
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.early_stopping import EarlyStopping
from boostcore.training.boosting.folds import HoldOut
from boostcore.training.boosting.history import History
from boostcore.training.boosting.job import BoostingJob
from boostcore.training.boosting.metrics import RoundMetrics
from boostcore.training.boosting.result import BoostingResult, assemble_result
from boostcore.training.boosting.round_progress import RoundProgress, RoundReport
from boostcore.training.boosting.scoring import stopping_metric
from boostcore.training.boosting.settings import BoostingSettings
from boostcore.training.boosting.starts import Start, add_kept_trees, make_start
from boostcore.training.boosting.tasks import TrainingData


class Setup(NamedTuple):
    """What one booster learns from. The dataset has the encodings that suit the hold-out."""

    dataset: Dataset
    hold_out: HoldOut
    start: Start


class BoostingRun:
    """One booster for each hold-out. They go in step, and are judged by their mean.

    The model is the first one's. `phase` is "search", "refit", "fit" or "combined". `dataset` is
    without the encodings that each booster computes for itself.
    """

    def __init__(
        self, phase: str, dataset: Dataset, boosters: list[Booster], trainer: "Trainer"
    ) -> None:
        first, parameters = boosters[0], trainer.job.parameters
        self.phase, self.dataset, self.boosters = phase, dataset, boosters
        self.settings, self._data, self._kept = first.settings, trainer.data, trainer.job.kept
        self.validation_scores: list[float] = []
        # A refit holds nothing out, so it reports the search's scores at the same point.
        self.search_scores: np.ndarray | None = None
        self._parameters, self._history = parameters, trainer.history
        self._metric = stopping_metric(parameters.scoring)
        self._reported_phase, self._stand_in = phase + trainer.phase_suffix, trainer.stand_in
        # The trees of a run with a stand-in are no model by themselves, so they cannot score a set.
        watched = trainer.data.watched if trainer.stand_in is None else {}
        self._metrics = RoundMetrics(boosters, trainer.data, trainer.job, watched)
        self.initial_loss = fmean(booster.initial_held_out_loss for booster in boosters)
        unit = 1.0 if parameters.has_scorer else first.loss.loss_unit
        self.held_out_weight = sum(one.held_out_loss.rows.held_out_weight for one in boosters)
        self.stopping = EarlyStopping(
            self.settings, first.loss, self.initial_loss, unit, self.held_out_weight
        )

    @property
    def n_rounds(self) -> int:
        return len(self.boosters[0].training_losses)

    @property
    def n_kept_rounds(self) -> int:
        return self.stopping.n_best if self.settings.stopping else self.n_rounds

    @property
    def is_over(self) -> bool:
        return self.stopping.is_over or self.n_rounds == self.settings.n_rounds

    @property
    def held_out_loss(self) -> float:
        """The mean loss of all held-out rows after the last round that is kept."""
        weights = [booster.held_out_loss.rows.held_out_weight for booster in self.boosters]
        losses = [booster.held_out_losses[self.n_rounds - 1] for booster in self.boosters]
        return fmean(losses, weights)

    @property
    def refit_weight_ratio(self) -> float:
        """The weight of the rows that a refit learns from, over the first booster's."""
        first = self.boosters[0]
        learned = first.loss.rows.training_weight
        return (learned + first.held_out_loss.rows.held_out_weight) / learned

    @property
    def is_near_zero(self) -> bool:
        """Whether the held-out rows show that the targets have no noise."""
        return 0 <= self.stopping.best < automatic.NEAR_ZERO * self.initial_loss

    def log_likelihood_gain(self, loss: float) -> float:
        """What a fall of the held-out loss to `loss` is worth as evidence."""
        if self.initial_loss <= 0:
            return math.inf
        # A loss that is no log-likelihood is taken to be like squared error.
        kind = self.boosters[0].loss
        is_likelihood = kind.is_log_likelihood or isinstance(kind.link, ProbabilityLink)
        unit = 1.0 if is_likelihood else 2 * self.initial_loss
        return (self.initial_loss - loss) / unit * self.held_out_weight

    def add_round(self) -> RoundReport:
        number, first, stopping = self.n_rounds, self.boosters[0], self.settings.stopping
        for booster in self.boosters:
            if number in self.stopping.sizes:
                booster.limit_leaves(self.stopping.sizes[number])
            booster.add_round()
        if self.search_scores is not None:
            self.validation_scores.append(self.search_scores[number])
        scores = self._metrics.measure()
        if first.held_out_losses:
            self._follow_held_out(scores[f"held_out_{self._metric}"])
        n_before = first.start.first_round
        is_open = stopping is not None and self._parameters.fixed_rounds is None
        n_planned = None if is_open else n_before + self.settings.n_rounds
        return self._history.add(self._reported_phase, n_before + number + 1, n_planned, scores)

    def _follow_held_out(self, score: float) -> None:
        stopping, has_scorer = self.settings.stopping, self._parameters.has_scorer
        if has_scorer and math.isnan(score):
            raise ValueError(f"scoring={self._parameters.scoring!r} is NaN on the held-out rows.")
        self.validation_scores.append(score)
        if stopping is None:
            return
        if stopping.ignores_small_gains:
            loss = fmean(booster.balanced_held_out_loss for booster in self.boosters)
        else:
            loss = fmean(booster.held_out_losses[-1] for booster in self.boosters)
        self.stopping.follow(loss, -score if has_scorer else loss)

    def result(self, shift: np.ndarray | float = 0.0) -> BoostingResult:
        """Return the model of all rounds so far, with `shift` added to its scores."""
        if self._stand_in is not None:
            return self._stand_in.result(shift)
        scores = np.array(self.validation_scores)
        result = assemble_result(
            self.boosters[0], self.n_rounds, scores, self._data, self._kept, shift
        )
        return result._replace(history=self._history.phases())


class Observer(Protocol):
    """Is told of every round, as the user's callbacks are."""

    def before_round(self, run: BoostingRun) -> None: ...

    def after_round(self, run: BoostingRun, report: RoundReport) -> bool:
        """Return True to end the whole fit."""


@dataclass(frozen=True)
class Trainer:
    """Runs the boosters of one fit.

    `phase_suffix` tells its runs from those of the same phase before them. A `stand_in` is the run
    whose model counts if the fit ends during one of them.
    """

    data: TrainingData
    job: BoostingJob
    pool: ThreadPool
    progress: RoundProgress
    observers: Sequence[Observer]
    history: History
    phase_suffix: str = ""
    stand_in: BoostingRun | None = None

    @property
    def was_ended(self) -> bool:
        """Whether a callback has ended the fit. No further run may then start."""
        return self.history.was_ended

    def set_up(self, dataset: Dataset, hold_out: HoldOut) -> Setup:
        data, pool = self.data, self.pool
        start = make_start(data, self.job, hold_out.roles)
        dataset = dataset.with_derived(hold_out.roles, start.scores, pool)
        derived = dataset.derived.values if dataset.derived else None
        return Setup(dataset, hold_out, add_kept_trees(start, data, self.job, derived, pool))

    def fit(
        self, phase: str, dataset: Dataset, hold_outs: Sequence[HoldOut], settings: BoostingSettings
    ) -> BoostingRun:
        return self.run(phase, dataset, [self.set_up(dataset, one) for one in hold_outs], settings)

    def run(
        self,
        phase: str,
        dataset: Dataset,
        setups: Sequence[Setup],
        settings: BoostingSettings,
        search_scores: np.ndarray | None = None,
    ) -> BoostingRun:
        """Boost to the last round, or past the best and then back to it."""
        loss, checkpoint = self.data.loss, self.data.source.checkpoint
        boosters = [
            Booster(one.dataset, one.hold_out, loss, settings, self.pool, one.start, checkpoint)
            for one in setups
        ]
        run = BoostingRun(phase, dataset, boosters, self)
        run.search_scores = search_scores
        while not (run.is_over or self.was_ended):
            for observer in self.observers:
                observer.before_round(run)
            report = run.add_round()
            self.progress.show(report)
            for observer in self.observers:
                self.history.was_ended |= observer.after_round(run, report)
        n_kept = run.n_kept_rounds
        for booster in boosters:
            booster.rewind(n_kept)
        return run
