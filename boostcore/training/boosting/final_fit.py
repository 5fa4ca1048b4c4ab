"""The final model: a search's best rounds, repeated on all rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boostcore.training.boosting import automatic
from boostcore.training.boosting.combination import Term, in_turns, join_terms
from boostcore.training.boosting.folds import Folds, HoldOut
from boostcore.training.boosting.held_out_errors import SearchModel
from boostcore.training.boosting.intervals import calibrate_intervals
from boostcore.training.boosting.job import BoostingParameters
from boostcore.training.boosting.linear_start import LinearSearch, fit_linear_start, linear_trainer
from boostcore.training.boosting.resolution import without_randomness
from boostcore.training.boosting.result import BoostingResult
from boostcore.training.boosting.settings import BoostingSettings
from boostcore.training.boosting.trainer import BoostingRun, Setup, Trainer


def fit_final_model(
    trainer: Trainer,
    search: BoostingRun,
    linear: LinearSearch | None,
    excess: Term | None,
    targets: np.ndarray,
    folds: Folds,
) -> BoostingResult:
    """Refit if the search calls for it, and add any linear start and excess of the `targets`.

    Once a callback has ended the fit, no more rounds are run.
    """
    shift, n_members = _held_out_shift(search), 1 if linear is None else 2
    held_out_model = SearchModel(search, targets, linear, excess, shift)
    intervals = calibrate_intervals(trainer, held_out_model, folds)
    run = search
    if search.phase == "search" and not trainer.was_ended:
        refit = _plan_refit(search, n_members, trainer.job.parameters)
        search.boosters.clear()  # This frees their memory.
        run = refit.run(trainer, search, trainer.set_up(search.dataset, HoldOut()))

    terms, search_scores = _with_linear_start(trainer, run, linear)
    if excess is not None:
        terms.append(excess)
    is_capped = run.dataset.targets is not targets
    if len(terms) > 1 or is_capped:
        run = join_terms(trainer, run, terms, targets, search_scores)
    if trainer.job.parameters.fixed_rounds is None:
        shift = shift + run.boosters[0].loss.balancing_shift()
    # The intervals were calibrated on the errors of a whole model.
    return run.result(shift)._replace(intervals=None if trainer.was_ended else intervals)


def _held_out_shift(search: BoostingRun) -> np.ndarray | float:
    """Return the constant that the held-out rows would add to the scores of a refit."""
    if search.phase != "search":
        return 0.0
    return np.array([one.held_out_loss.held_out_shift() for one in search.boosters]).mean(axis=0)


def _with_linear_start(
    trainer: Trainer, run: BoostingRun, linear: LinearSearch | None
) -> tuple[list[Term], np.ndarray | None]:
    """Average any booster from a linear start with the plain `run`.

    Return the terms of the mean, and if `run` is a refit the search's score for each round.
    """
    plain = Term.of(run.boosters[0])
    scores = None if run.search_scores is None else run.search_scores[: run.n_rounds]
    if linear is None or trainer.was_ended:
        return [plain], scores
    start, setup = fit_linear_start(trainer, run.boosters[0], linear.penalties)
    second = linear.run
    if second.phase == "search":
        refit = _plan_refit(second, 2, trainer.job.parameters)
        second = refit.run(linear_trainer(trainer, run), second, setup)
    if trainer.was_ended:
        return [plain], scores
    members = [Term.of(second.boosters[0]).times(linear.weight)]
    if linear.weight < 1:
        members.append(plain.times(1 - linear.weight))
    terms = [start.times(linear.weight), in_turns(members)]
    return terms, None if scores is None else _mean_search_scores(linear, second, scores, terms)


def _mean_search_scores(
    linear: LinearSearch, refit: BoostingRun, plain_scores: np.ndarray, terms: list[Term]
) -> np.ndarray:
    """Return the mean of the two searches' held-out losses, at each round of the joined `terms`.

    The rounds that hold the linear model all get the first of these values.
    """
    assert refit.search_scores is not None
    n_linear, n_boosted = (len(term.rounds) for term in terms)
    places = np.append(np.zeros(n_linear), np.linspace(0, 1, n_boosted))
    own, plain = (
        scores[np.rint(places * (len(scores) - 1)).astype(np.intp)]
        for scores in (refit.search_scores, plain_scores)
    )
    return linear.weight * own + (1 - linear.weight) * plain


class _Refit(NamedTuple):
    """`search_scores` has for each round the search's held-out score at the same point."""

    settings: BoostingSettings
    search_scores: np.ndarray

    def run(self, trainer: Trainer, search: BoostingRun, setup: Setup) -> BoostingRun:
        return trainer.run("refit", search.dataset, [setup], self.settings, self.search_scores)


def _plan_refit(search: BoostingRun, n_members: int, given: BoostingParameters) -> _Refit:
    settings, first, n_rounds = search.settings, search.boosters[0], search.stopping.n_best
    stopping, slowing = settings.stopping, 1
    assert stopping is not None
    if stopping.slows_refit:
        n_trees = n_rounds * first.loss.n_outputs * n_members
        slowing = automatic.slowing_for_refit(n_trees, first.data.n_rows)
    # More rows support more rounds.
    stretch = slowing * min(search.refit_weight_ratio, 2)
    sizes = search.stopping.sizes
    trust = 1.0
    if stopping.ignores_small_gains:
        trust = automatic.share_of_rounds_to_trust(search.log_likelihood_gain(search.stopping.best))
    if search.is_near_zero:
        settings = without_randomness(settings, given)
    settings = replace(
        settings,
        learning_rate=settings.learning_rate / slowing,
        n_rounds=max(round(trust * stretch * n_rounds), 1),
        stopping=None,
        sizes={round(stretch * start): sizes[start] for start in sizes if start < n_rounds},
        later_sizes=(),
    )
    places = np.minimum(np.arange(settings.n_rounds) / stretch, n_rounds - 1).astype(np.intp)
    return _Refit(settings, np.array(search.validation_scores)[places])
