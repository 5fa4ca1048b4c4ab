"""The scores that boosting starts from: an offset, an init estimator, or a warm start's trees."""

from dataclasses import replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from sklearn.base import clone

from boostcore._common.thread_pool import ThreadPool
from boostcore._losses.gradients import IN_BAG
from boostcore.data.subsets import conform, in_order
from boostcore.data.targets import read_targets
from boostcore.model.ensemble import Ensemble
from boostcore.model.links import LOGIT
from boostcore.model.predictor import Predictor
from boostcore.model.response import Response
from boostcore.training.boosting.job import BoostingJob, FittedInit
from boostcore.training.boosting.tasks import TrainingData
from boostcore.training.constraints import is_monotone, read_monotone_constraints
from boostcore.training.members import fit_with_weights


class Start(NamedTuple):
    """`scores` has a column for each row, or is None for zeros.

    `constant` is added to them. With None it is the constant that then minimises the loss.
    `kept` has the trees of a warm start.
    """

    scores: np.ndarray | None = None
    constant: np.ndarray | None = None
    kept: Ensemble | None = None
    init: FittedInit | None = None

    @property
    def first_round(self) -> int:
        return 0 if self.kept is None else self.kept.n_trees // len(self.kept.base)


def check_start(data: TrainingData, job: BoostingJob) -> None:
    """Refuse starts that contradict each other, and a kept model that these rows do not suit."""
    kept, loss = job.kept, data.loss
    if kept is None:
        if data.source.has_offset and job.parameters.has_init_estimator:
            raise ValueError("offset and an init estimator both say where to start. Use one.")
        return
    if (kept.response.link, kept.n_outputs) != (loss.link, loss.n_outputs):
        raise ValueError(
            f"warm_start cannot continue {kept.n_outputs} scores per row on the "
            f"{kept.response.link.name} scale with {loss.n_outputs} on the {loss.link.name} scale. "
            "Keep the kind of loss and the shape of y."
        )
    check_offset(kept.has_offset, data.source.arguments[0].offset)
    constraints = read_monotone_constraints(job.parameters.monotonic_cst, kept.schema)
    if constraints is not None and not is_monotone(kept.ensemble, constraints):
        raise ValueError(
            "The trees that warm_start keeps do not follow monotonic_cst. Fit a new model."
        )


def make_start(data: TrainingData, job: BoostingJob, roles: np.ndarray | None) -> Start:
    """Return a start that has learned nothing from the rows that `roles` holds out.

    Its scores lack those of any trees that are kept.
    """
    kept = job.kept
    init = _fit_init(data, job, roles) if kept is None else kept.init
    is_plain = kept is None and job.parameters.init is None
    constant = None if is_plain else np.zeros(data.loss.n_outputs)
    return Start(first_scores(data, init), constant, None if kept is None else kept.ensemble, init)


def add_kept_trees(
    start: Start,
    data: TrainingData,
    job: BoostingJob,
    derived: np.ndarray | None,
    pool: ThreadPool,
) -> Start:
    """Add a warm start's scores. Any `derived` features stand in for those that it stores."""
    if job.kept is None:
        return start
    ensemble, by_part, first_row = job.kept.ensemble, [], 0
    for index, part in enumerate(data.parts):
        if derived is None:
            by_part.append(part.select(data.source.kept_scores(index, ensemble, pool)))
            continue
        table, rows = part.rows
        table = table if rows is None else table.take(rows)
        table = table.with_features(list(derived[:, first_row : first_row + table.n_rows]))
        by_part.append(Predictor(replace(ensemble, derived=())).scores(table, pool.size))
        first_row += table.n_rows
    scores = np.concatenate(by_part).T
    return start._replace(scores=scores if start.scores is None else scores + start.scores)


def check_offset(has_offset: bool, offset: Any) -> None:
    if has_offset and offset is None:
        raise ValueError("This model was fitted with an offset, and needs offset= here too.")
    if offset is not None and not has_offset:
        raise ValueError("This model was fitted without an offset, so it cannot take one.")


def read_offset(
    offset: Any, n_rows: int, n_outputs: int, response: Response, name: str
) -> np.ndarray:
    """Return offsets that can be added to scores of shape (n_rows, n_outputs)."""
    if np.isscalar(offset):
        offset = np.full(n_rows, offset)
    elif response.classes is not None:
        offset = in_order(offset, response.classes)
    columns = read_targets(offset, n_rows, several=True, name=name).reshape(n_rows, -1)
    # Under softmax, one offset for all classes would cancel.
    if columns.shape[1] not in ((n_outputs,) if response.link is LOGIT else (1, n_outputs)):
        raise ValueError(
            f"{name} has {columns.shape[1]} columns, but the model has {n_outputs} scores per row."
        )
    return columns


def _fit_init(data: TrainingData, job: BoostingJob, roles: np.ndarray | None) -> FittedInit | None:
    if not job.parameters.has_init_estimator:
        return None
    in_bag = None if roles is None else roles[: data.parts[0].rows.n_rows] == IN_BAG
    X, y, weights = data.user_rows(0, in_bag)
    frame = nw.from_native(X, pass_through=True)
    library = frame.implementation.value if isinstance(frame, nw.DataFrame) else None
    return FittedInit(fit_with_weights(clone(job.parameters.init), X, y, **weights), library)


def first_scores(data: TrainingData, init: FittedInit | None) -> np.ndarray | None:
    """Return the sum of any offset and the init's scores, with a column for each row."""
    source, n_outputs, by_part = data.source, data.loss.n_outputs, []
    if init is None and not source.has_offset:
        return None
    for given, table, part in zip(source.arguments, source.tables, data.parts, strict=True):
        scores = np.zeros((table.n_rows, n_outputs))
        if init is not None:
            X = conform(given.X, source.schema)
            scores += data.response.scores_of(init.model, X, n_outputs)
        if given.offset is not None:
            name = f"offset{given.suffix}"
            scores += read_offset(given.offset, table.n_rows, n_outputs, data.response, name)
        by_part.append(part.select(scores))
    return np.concatenate(by_part).T
