"""Regression, classification, ranking and survival, which differ only in targets and loss."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from boostcore.data.groups import read_groups
from boostcore.data.outcomes import Outcomes, read_outcomes
from boostcore.data.targets import encode_labels, read_labels, read_targets
from boostcore.model.response import Response
from boostcore.training.boosting.dataset import Examples, joined_weights
from boostcore.training.boosting.losses.base import Loss
from boostcore.training.boosting.losses.ranking import LambdaRank, Ndcg, check_relevance
from boostcore.training.boosting.losses.registry import (
    classification_loss,
    multi_label_loss,
    regression_loss,
)
from boostcore.training.boosting.losses.survival import AcceleratedFailureTime, Cox
from boostcore.training.boosting.sources import RowSource
from boostcore.training.survival import log_rank_scores
from boostcore.training.weights import apply_class_weights, weigh_classes


class TrainingData(NamedTuple):
    """Rows whose targets have been read. `parts` holds the training and any validation rows.

    Each entry of `watched` has the same training rows, and a further set as its validation rows.
    """

    source: RowSource
    parts: list[Examples]
    loss: Loss
    response: Response
    watched: Mapping[str, "TrainingData"] = {}

    def user_rows(self, index: int, mask: np.ndarray | None) -> tuple[Any, Any, dict[str, Any]]:
        """Return `RowSource.user_rows` for one of `parts`, or for a mask of its rows."""
        selection = self.parts[index].rows
        if mask is not None and not mask.all():
            selection = selection.take(np.flatnonzero(mask))
        return self.source.user_rows(index, selection.rows)


class Task(ABC):
    """The parameters that say what to predict."""

    class_weight: Any = None

    @abstractmethod
    def read(self, source: RowSource) -> TrainingData:
        """Check the targets, and set up the loss for them."""


@dataclass(frozen=True)
class Regression(Task):
    loss: Any
    alpha: Any
    tweedie_power: float

    def read(self, source: RowSource) -> TrainingData:
        parts = _read_numbers(source, several=True)
        loss = regression_loss(self.loss, parts[0], self.alpha, self.tweedie_power)
        for validation in parts[1:]:
            loss.check_targets(validation.targets, "y_val")
        ranks = np.argsort(self.alpha).argsort() if np.ndim(self.alpha) else None
        return TrainingData(source, parts, loss, Response(loss.link, quantile_ranks=ranks))


@dataclass(frozen=True)
class Classification(Task):
    """`known_classes` are those of the model that a warm start continues."""

    loss: Any
    class_weight: Any
    known_classes: np.ndarray | None = None

    def read(self, source: RowSource) -> TrainingData:
        communicator = source.communicator
        classes, codes = read_labels(source.arguments[0].y, source.tables[0].n_rows, several=True)
        if codes.ndim == 2 and len(classes) > 1:
            return self._read_several_labels(source, classes)
        if codes.ndim == 2:
            classes, codes = classes[0], codes[:, 0]
        if self.known_classes is not None:
            classes, codes = self.known_classes, _encode(source, 0, self.known_classes)
        elif communicator.size > 1:
            seen = communicator.join(classes)
            classes = read_labels(seen, len(seen))[0]
            codes = _encode(source, 0, classes)
        if len(classes) == 1:
            raise ValueError(f"y holds only one class, {str(classes[0])!r}; two are needed.")

        labels = [codes] + [_encode(source, i, classes) for i in range(1, len(source.tables))]
        weights = source.weights
        if self.class_weight is not None:
            factors = weigh_classes(self.class_weight, classes, codes, weights[0], communicator)
            pairs = zip(labels, weights, strict=True)
            weights = [apply_class_weights(factors, *pair) for pair in pairs]
        each = zip(source.tables, labels, weights, strict=True)
        parts = [Examples.of(*one, communicator) for one in each]
        loss = classification_loss(self.loss, parts[0], len(classes))
        return TrainingData(source, parts, loss, Response(loss.link, classes))

    def _read_several_labels(self, source: RowSource, labels: list[np.ndarray]) -> TrainingData:
        if any(set(column.tolist()) - {0, 1} for column in labels):
            raise ValueError(
                "A 2d y must hold only 0 and 1, a column for each label. For several columns of "
                "classes, use sklearn.multioutput.MultiOutputClassifier."
            )
        if self.class_weight is not None:
            raise ValueError("class_weight has no meaning with several labels. Use sample_weight.")
        parts = _read_numbers(source, several=True)
        if not np.isin(parts[-1].targets, (0, 1)).all():
            raise ValueError("With several labels, y_val must hold only 0 and 1.")
        loss = multi_label_loss(self.loss, parts[0])
        indicators = np.array([0, 1], np.result_type(*labels))
        response = Response(loss.link, np.arange(len(labels)), indicators)
        return TrainingData(source, parts, loss, response)


@dataclass(frozen=True)
class Ranking(Task):
    """The queries come as `groups`."""

    ndcg_at: int

    def read(self, source: RowSource) -> TrainingData:
        parts, ndcg = self.read_queries(source)
        loss = LambdaRank(ndcg)
        return TrainingData(source, parts, loss, Response(loss.link))

    def read_queries(self, source: RowSource) -> tuple[list[Examples], Ndcg]:
        parts, communicator = _read_numbers(source, several=False), source.communicator
        queries, n_queries = [], 0
        for given, part in zip(source.arguments, parts, strict=True):
            if given.groups is None:
                raise ValueError(f"Ranking needs qid{given.suffix}, the query of each row.")
            check_relevance(part.targets, f"y{given.suffix}")
            n_rows, name = part.rows.table.n_rows, f"qid{given.suffix}"
            own = part.select(read_groups(given.groups, n_rows, name, communicator))
            queries.append(own + n_queries)
            n_queries += communicator.greatest(own.max()) + 1
        relevance = np.concatenate([part.targets[0] for part in parts])
        weights = joined_weights(parts)
        return parts, Ndcg(relevance, np.concatenate(queries), weights, self.ndcg_at, communicator)


@dataclass(frozen=True)
class Survival(Task):
    """The loss holds the outcomes. The targets, which encodings learn, are log-rank scores."""

    loss: str
    ties: str
    distribution: str

    def read(self, source: RowSource) -> TrainingData:
        parts, by_part = [], []
        each = zip(source.arguments, source.tables, source.weights, strict=True)
        for given, table, weights in each:
            outcomes = read_outcomes(given.y, table.n_rows, weights, f"y{given.suffix}")
            part = Examples.of(table, outcomes.times, weights, source.communicator)
            by_part.append(outcomes.take(part.rows.rows))
            parts.append(replace(part, targets=log_rank_scores(by_part[-1], part.weights)[None]))
        outcomes = Outcomes(*map(np.concatenate, zip(*by_part, strict=True)))
        loss: Loss
        if self.loss == "cox":
            loss = Cox(outcomes, self.ties)
        else:
            loss = AcceleratedFailureTime(outcomes, self.distribution, parts[0].rows.n_rows)
        return TrainingData(source, parts, loss, Response(loss.link))


def _read_numbers(source: RowSource, several: bool) -> list[Examples]:
    parts = []
    for given, table, weights in zip(source.arguments, source.tables, source.weights, strict=True):
        name = f"y{given.suffix}"
        targets = read_targets(given.y, table.n_rows, several=several, name=name)
        parts.append(Examples.of(table, targets, weights, source.communicator))
        if (n_columns := len(parts[-1].targets)) != len(parts[0].targets):
            raise ValueError(f"{name} has {n_columns} columns, but y has {len(parts[0].targets)}.")
    return parts


def _encode(source: RowSource, index: int, classes: np.ndarray) -> np.ndarray:
    given, n_rows = source.arguments[index], source.tables[index].n_rows
    return encode_labels(given.y, [classes], n_rows, f"y{given.suffix}")[:, 0]
