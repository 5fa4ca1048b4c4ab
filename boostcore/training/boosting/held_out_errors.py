"""The errors that a search leaves on its held-out rows, gathered from all processes."""

from typing import NamedTuple, Self

import numpy as np

from boostcore._common.portable_math import exp
from boostcore.model.links import LOG
from boostcore.training.boosting.booster import Booster
from boostcore.training.boosting.combination import Term
from boostcore.training.boosting.linear_start import LinearSearch
from boostcore.training.boosting.rows import RowState
from boostcore.training.boosting.starts import Start
from boostcore.training.boosting.trainer import BoostingRun, Trainer
from boostcore.training.sampling import draw_without_replacement

# With so many scores, the coverage of a 90% interval varies by 0.3 points from fit to fit.
_MAX_ROWS = 10_000


class SearchModel(NamedTuple):
    """A search, and all that the final model adds to it. `targets` are the uncapped ones."""

    run: BoostingRun
    targets: np.ndarray
    linear: LinearSearch | None = None
    excess: Term | None = None
    shift: np.ndarray | float = 0.0

    def scores(self, trainer: Trainer) -> list[np.ndarray]:
        """Return for each hold-out the raw scores of this process's rows."""
        added = self.shift
        if self.excess is not None:
            added = added + _scores_of(self.excess, self.run.boosters[0], trainer)
        by_hold_out = []
        for index, booster in enumerate(self.run.boosters):
            scores = booster.loss.rows.scores[0]
            if self.linear is not None:
                second = self.linear.run.boosters[index].loss.rows.scores[0]
                scores = (1 - self.linear.weight) * scores + self.linear.weight * second
            if trainer.job.parameters.fixed_rounds is None:
                scores = scores + booster.loss.balancing_shift()
            by_hold_out.append(scores + added)
        return by_hold_out


class HeldOutErrors(NamedTuple):
    """Arrays with an entry for each of some held-out rows. Every process has the same.

    `errors` are targets less predictions. `codes` has an array of bins for each chosen feature.
    `training_errors` are those of other rows, which the first hold-out's booster learned from.
    """

    scores: np.ndarray
    errors: np.ndarray
    weights: np.ndarray
    units: np.ndarray | None
    codes: list[np.ndarray]
    training_errors: np.ndarray

    @classmethod
    def gather(
        cls, trainer: Trainer, model: SearchModel, features: np.ndarray, units: np.ndarray | None
    ) -> Self:
        """`units` has a number for each of this process's rows, equal where they stay together."""
        boosters, join = model.run.boosters, trainer.pool.communicator.join
        scores, targets = model.scores(trainer), model.targets[0]
        states = [booster.held_out_loss.rows for booster in boosters]
        held_out = [state.spaced(held_out=True) for state in states]

        def joined(by_hold_out: list[np.ndarray]) -> np.ndarray:
            pairs = zip(by_hold_out, held_out, strict=True)
            return np.concatenate([join(values[rows]) for values, rows in pairs])

        def errors(targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
            return targets - (exp(scores) if trainer.data.loss.link is LOG else scores)

        weights = joined([_weights(state) for state in states])
        weighted = np.flatnonzero(weights)
        n_kept = min(len(weighted), _MAX_ROWS)
        kept = weighted[draw_without_replacement(trainer.job.seed, len(weighted), n_kept)]

        def of_kept_rows(values: np.ndarray) -> np.ndarray:
            return joined([values] * len(boosters))[kept]

        kept_scores, training = joined(scores)[kept], boosters[0].loss.rows.spaced()
        return cls(
            kept_scores,
            errors(of_kept_rows(targets), kept_scores),
            weights[kept].astype(np.float64),
            None if units is None else of_kept_rows(units),
            [of_kept_rows(model.run.dataset.table.dense_codes(j)) for j in features.tolist()],
            join(errors(targets[training], scores[0][training])),
        )


def _scores_of(term: Term, like: Booster, trainer: Trainer) -> np.ndarray:
    """Route a booster's rows through the trees of a term alone."""
    booster = term.replayer(like, like.data.targets, Start(), trainer)
    for _ in term.rounds:
        booster.add_round()
    return booster.loss.rows.scores[0]


def _weights(state: RowState) -> np.ndarray:
    if state.weights is None:
        return np.ones(state.targets.shape[1], np.float32)
    return state.weights
