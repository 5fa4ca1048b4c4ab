"""Further validation sets, which are scored after each round and have no say in the fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boostcore._losses.gradients import HELD_OUT, IN_BAG, UNUSED
from boostcore.model.ensemble import Ensemble, count_categories
from boostcore.model.predictor import Predictor
from boostcore.training.boosting.booster import Booster
from boostcore.training.boosting.dataset import joined_weights
from boostcore.training.boosting.folds import HoldOut
from boostcore.training.boosting.job import BoostingJob
from boostcore.training.boosting.rows import RowState
from boostcore.training.boosting.scoring import HeldOutScorer
from boostcore.training.boosting.sources import FitArguments, RowSource
from boostcore.training.boosting.starts import Start, add_kept_trees, first_scores
from boostcore.training.boosting.tasks import TrainingData

# These begin the names of the fit's own scores.
_TAKEN_NAMES = ("train", "held_out")


def watched_arguments(watch: Any, has_offset: bool, takes_qid: bool) -> dict[str, FitArguments]:
    """Check the form of `fit`'s argument `watch`."""
    if watch is None:
        return {}
    if not isinstance(watch, Mapping) or not all(isinstance(name, str) for name in watch):
        raise TypeError('watch must be a dict of named sets of rows, as in {"test": (X, y)}.')
    allowed = ["X", "y", "sample_weight", "offset"]
    if takes_qid:
        allowed.append("qid")
    arguments = {}
    for name, given in watch.items():
        label = f"watch[{name!r}]"
        if name in _TAKEN_NAMES:
            raise ValueError(f"{label} needs another name, since {name}_loss is the fit's own.")
        if isinstance(given, tuple | list) and len(given) == 2:
            given = {"X": given[0], "y": given[1]}
        if not (isinstance(given, Mapping) and {"X", "y"} <= given.keys() <= set(allowed)):
            raise TypeError(
                f"{label} must be a pair (X, y), or a dict with X, y and any of "
                f"{', '.join(allowed[2:])}."
            )
        if has_offset != (given.get("offset") is not None):
            raise ValueError(f"{label} needs an offset if fit has one, and only then.")
        named = {"groups" if key == "qid" else key: values for key, values in given.items()}
        arguments[name] = FitArguments(**named, suffix=f" of {label}")
    return arguments


def read_watched(data: TrainingData, job: BoostingJob, watched: FitArguments) -> TrainingData:
    """Read a watched set as if it were the fit's validation rows."""
    source = data.source
    try:
        tables = [source.tables[0], source.schema.read(watched.X)]
        return job.task.read(RowSource(source.schema, [source.arguments[0], watched], tables))
    except (TypeError, ValueError) as error:
        error.add_note(f"It was raised for the rows{watched.suffix}.")
        raise


class WatchedSet:
    """Follows a booster that has no rounds yet. `data` is what `read_watched` gives.

    The loss sees the training rows too, because some losses take their scale from them.
    """

    def __init__(self, data: TrainingData, job: BoostingJob, booster: Booster) -> None:
        self._booster, self._n_training = booster, data.parts[0].rows.n_rows
        roles = np.full(self._n_training + data.parts[1].rows.n_rows, HELD_OUT, np.uint8)
        is_in_bag = np.ones(self._n_training, bool)
        if booster.hold_out.roles is not None:
            is_in_bag = booster.hold_out.roles[: self._n_training] == IN_BAG
        roles[: self._n_training] = np.where(is_in_bag, IN_BAG, UNUSED)
        targets, weights = np.hstack([p.targets for p in data.parts]), joined_weights(data.parts)
        rows = RowState.allocate(
            targets, weights, roles, data.loss.n_outputs, data.source.communicator
        )
        start = Start(first_scores(data, booster.start.init))
        start = add_kept_trees(start, data, job, None, booster.pool)
        rows.scores[:] = booster.base[:, None]
        if start.scores is not None:
            np.add(rows.scores, start.scores, out=rows.scores)
        self._loss = data.loss.following(rows)
        # A loss that is found by integrating the gradients counts from its first evaluation.
        self._evaluate()

        derived = booster.data.derived.columns if booster.data.derived else ()
        table, self._part = data.source.tables[1], data.parts[1]
        self._table = table.with_derived(derived) if derived else table
        self._n_categories = count_categories(data.source.schema, derived)
        self._scorers = {
            name: HeldOutScorer(scoring, data, HoldOut(roles))
            for name, scoring in job.parameters.scorers.items()
        }

    def follow_round(self) -> dict[str, float]:
        """Add the booster's last round, and return the loss and each scorer's value."""
        booster, scores = self._booster, self._loss.rows.scores
        trees = booster.trees[-len(scores) :]
        ensemble = Ensemble.from_trees(trees, np.zeros(len(scores)), self._n_categories)
        steps = Predictor(ensemble).scores(self._table, booster.pool.size)
        scores[:, self._n_training :] += self._part.select(steps).T
        by_scorer = {name: scorer(scores) for name, scorer in self._scorers.items()}
        return {"loss": self._evaluate(), **by_scorer}

    def _evaluate(self) -> float:
        rows, training = self._loss.rows, slice(self._n_training)
        rows.scores[:, training] = self._booster.loss.rows.scores[:, training]
        total = self._loss.evaluate(self._booster.pool).held_out
        return total / rows.held_out_weight * self._loss.loss_unit
