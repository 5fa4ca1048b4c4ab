"""Choosing the derived columns that a fit learns from the target."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from boostcore._common.thread_pool import ThreadPool
from boostcore.data.binning.binned import BinnedTable
from boostcore.data.choices import ColumnChoices
from boostcore.data.schema import Schema
from boostcore.features.derived import DerivedColumns
from boostcore.features.encodings import Encodings
from boostcore.features.target_units import InTargetUnits
from boostcore.features.text_scores import TextScores
from boostcore.training.boosting.booster import Booster
from boostcore.training.boosting.covariates import choose_covariates
from boostcore.training.boosting.crosses import find_pairs, weigh_crosses
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.derived_plan import DerivedPlan
from boostcore.training.boosting.fold_targets import FoldTargets, TargetSource, choose_targets
from boostcore.training.boosting.folds import Folds
from boostcore.training.boosting.identifiers import choose_identifiers, possible_identifiers
from boostcore.training.boosting.job import BoostedModel, BoostingJob
from boostcore.training.boosting.settings import BoostingSettings
from boostcore.training.boosting.starts import first_scores
from boostcore.training.boosting.target_encoding import Categories, recurring_share
from boostcore.training.boosting.tasks import TrainingData
from boostcore.training.boosting.text_scoring import (
    TextColumn,
    columns_with_words,
    free_text_columns,
)

# Columns with fewer categories are learned as well from splits alone.
_MIN_CATEGORIES = 12
_MIN_CATEGORIES_TO_CROSS = 30
_MAX_ENCODED_TARGETS = 4
_MAX_SCORED_TARGETS = 32
_MAX_ENCODINGS = 80
_MAX_ROWS_PER_SCORED_CATEGORY = 500
# A cross can have a category for every row, so large tables try fewer.
_MAX_CROSSED_ROWS = 8_000_000
# These are shares of the rows whose category occurs in another fold too.
_MIN_RECURRING_TO_ENCODE = 0.05
_MIN_RECURRING_TO_SPLIT = 0.75
# A warm start on a smaller share of the kept model's rows gets the stored features.
_MIN_SHARE_TO_ENCODE_AGAIN = 0.5
# Its rows count as new if they have over this share of the unknown categories that new rows would.
_MIN_SHARE_OF_UNKNOWN = 0.75


def needs_encodings(
    dataset: Dataset, data: TrainingData, job: BoostingJob, settings: BoostingSettings
) -> bool:
    """Tell whether `plan_encodings` may find something to derive."""
    if settings.level_statistics:
        return True
    if job.kept is not None:
        return bool(job.kept.ensemble.derived)
    return bool(_columns_to_score(dataset, data.source.schema, job))


def plan_encodings(
    dataset: Dataset,
    data: TrainingData,
    job: BoostingJob,
    folds: Folds,
    settings: BoostingSettings,
    pool: ThreadPool,
) -> Dataset:
    """Choose the encodings and text scores. `Dataset.with_derived` then computes them."""
    table, schema, kept = dataset.table, data.source.schema, job.kept
    # In a frequency table, the few rows of a category say too little about each other.
    encodes = settings.level_statistics and folds.kind != "counts"
    categorical = _large_categorical_columns(dataset, schema) if encodes else []
    whole, with_words = [], []
    if kept is None:
        whole = _unconstrained_whole_numbers(table, data, settings) if encodes else []
        with_words = _columns_to_score(dataset, schema, job)
    if not (categorical or whole or with_words or (kept and kept.ensemble.derived)):
        return dataset
    source, offsets = _target_source(dataset, data, folds), first_scores(data, None)
    targets = source.prepare(None, offsets)
    encoded = targets.first(_MAX_ENCODED_TARGETS)

    singles = [Categories.of(table, (j, j)) for j in categorical]
    recurring = {one.columns[0]: recurring_share(one.count_rows(targets)) for one in singles}
    unsplit = []
    if folds.kind in ("time", "groups"):
        # New rows will lack these categories, so splits on them would only take up what other
        # columns can explain.
        unsplit = [j for j, share in recurring.items() if share < _MIN_RECURRING_TO_SPLIT]
    plan = DerivedPlan(source, len(encoded.excess), [], [], unsplit)
    if kept is not None:
        return replace(dataset, plan=_plan_again(plan, kept, dataset, data, offsets, pool))

    max_groups = _MAX_ENCODINGS // (len(encoded.excess) + 1)
    singles = [one for one in singles if recurring[one.columns[0]] >= _MIN_RECURRING_TO_ENCODE]
    groups = sorted(singles, key=lambda one: -len(one.keys))[:max_groups]
    if job.parameters.interaction_cst is None:
        groups += _choose_crosses(table, groups, encoded, max_groups - len(groups))
    groups += choose_identifiers(table, (_read_identifiers(data, j) for j in whole), encoded)
    texts = [
        text.with_best_penalty(targets, pool)
        for text in _read_texts(dataset, data, with_words, targets)
        if text.predicts_new_texts(targets, pool)
    ]
    return replace(dataset, plan=replace(plan, groups=groups, texts=texts))


def add_crosses(
    dataset: Dataset, data: TrainingData, job: BoostingJob, folds: Folds, search: Booster
) -> Dataset | None:
    """Add the feature crosses that explain what a search left over, or return None if none do."""
    if job.kept is not None or job.parameters.interaction_cst is not None:
        return None
    table, plan = dataset.table, dataset.plan
    # An encoding follows no monotone constraint.
    is_free = search.settings.tree.monotone_constraints[: len(dataset.usable)] == 0
    known = {(min(one.columns), max(one.columns)) for one in plan.groups} if plan else set()
    pairs = find_pairs(table, dataset.usable & is_free, known, search.loss.rows)
    if not pairs:
        return None
    plan = plan or DerivedPlan(_target_source(dataset, data, folds), 1, [], [], [])
    targets = plan.source.prepare(None, first_scores(data, None)).first(plan.n_encoded_targets)
    crosses = [cross for cross, _ in weigh_crosses(table, pairs, targets)]
    return replace(dataset, plan=replace(plan, groups=plan.groups + crosses))


def _columns_to_score(dataset: Dataset, schema: Schema, job: BoostingJob) -> list[int]:
    """Words say nothing more about categories that each have many rows."""
    columns = columns_with_words(schema, ColumnChoices.of(job.parameters))
    free = free_text_columns(schema)
    min_categories = dataset.n_training_rows / _MAX_ROWS_PER_SCORED_CATEGORY
    return [j for j in columns if j in free or schema.n_categories[j] >= min_categories]


def _large_categorical_columns(dataset: Dataset, schema: Schema) -> list[int]:
    usable = (j for j in schema.categorical_columns if dataset.usable[j])
    return [j for j in usable if schema.n_categories[j] >= _MIN_CATEGORIES]


def _unconstrained_whole_numbers(
    table: BinnedTable, data: TrainingData, settings: BoostingSettings
) -> list[int]:
    """Leave out the columns under a monotone constraint, which an encoding would break."""
    columns = possible_identifiers(data.source.schema, table.bins, table.n_all_training_rows)
    return [j for j in columns if not settings.tree.monotone_constraints[j]]


def _target_source(dataset: Dataset, data: TrainingData, folds: Folds) -> TargetSource:
    y, table = dataset.targets, dataset.table
    chosen = choose_targets(y, data.loss, table, _MAX_SCORED_TARGETS)
    return TargetSource(
        y, dataset.weights, data.loss, chosen, folds.numbers, folds.ties_rows, table.communicator
    )


def _choose_crosses(
    table: BinnedTable, singles: list[Categories], targets: FoldTargets, limit: int
) -> list[Categories]:
    """Try the pairs of columns with the most categories, and keep those in which both matter."""
    large = [one for one in singles if len(one.keys) > _MIN_CATEGORIES_TO_CROSS]
    pairs = sorted(combinations(large, 2), key=lambda pair: -len(pair[0].keys) * len(pair[1].keys))
    n_tried = min(limit, _MAX_CROSSED_ROWS // table.n_all_training_rows)
    tried = [(first.columns[0], second.columns[0]) for first, second in pairs[:n_tried]]
    return [cross for cross, do_both_add in weigh_crosses(table, tried, targets) if do_both_add]


def _read_identifiers(data: TrainingData, column: int) -> Categories:
    by_part = [
        part.select(table.dense_columns([column])[0])
        for table, part in zip(data.source.tables, data.parts, strict=True)
    ]
    return Categories.of_identifiers(column, np.concatenate(by_part), data.source.communicator)


def _read_texts(
    dataset: Dataset, data: TrainingData, columns: list[int], targets: FoldTargets
) -> Iterator[TextColumn]:
    if not columns:
        return
    covariates = []
    # The shares of many classes are far from additive in the columns.
    if data.loss.n_outputs == 1 or data.loss.classes_of(dataset.targets) is None:
        # A column of many categories may be the text itself, or tell nearly as much.
        plain = np.flatnonzero(dataset.usable & (data.source.schema.n_categories < _MIN_CATEGORIES))
        first_targets = targets.first(_MAX_ENCODED_TARGETS)
        covariates = choose_covariates(dataset.table, plain.tolist(), first_targets)
    for column in columns:
        texts, codes = [""], []  # A missing value is the empty text.
        for table, part in zip(data.source.tables, data.parts, strict=True):
            own_texts, own_codes = table.texts(column)
            own_codes = part.select(own_codes).astype(np.int32)
            codes.append(np.where(own_codes < 0, 0, own_codes + len(texts)))
            texts += own_texts
        yield TextColumn.of(column, texts, np.concatenate(codes), covariates, targets)


def _plan_again(
    plan: DerivedPlan,
    kept: BoostedModel,
    dataset: Dataset,
    data: TrainingData,
    offsets: np.ndarray | None,
    pool: ThreadPool,
) -> DerivedPlan:
    """Plan a warm start, whose model keeps its derived columns as they are.

    Those hold the targets of the rows that were fitted before, so the training rows get their
    features out of fold once more. Only a small batch, which would give much noisier ones, gets
    the stored features. New trees split on those only if the rows are evidently new.
    """
    table, derived = dataset.table, kept.ensemble.derived
    if not derived:
        return plan
    n_kept_rows = int(kept.ensemble.select(range(1)).leaf_counts.sum())
    if table.n_all_training_rows < _MIN_SHARE_TO_ENCODE_AGAIN * n_kept_rows:
        values, may_leak = _stored_features(derived, data), not _are_new_rows(derived, data)
        return replace(plan, kept=derived, kept_values=values, may_leak=may_leak)
    targets_of = [one.targets for one in derived if isinstance(one, InTargetUnits)]
    source = replace(plan.source, chosen=max(targets_of, key=len))
    plan = replace(plan, source=source, n_encoded_targets=len(targets_of[0]), kept=derived)
    targets = source.prepare(None, offsets)
    for one in derived:
        if isinstance(one, Encodings):
            each = zip(map(tuple, one.groups.tolist()), one.are_identifiers, strict=True)
            groups = [
                _read_identifiers(data, pair[0]) if are_identifiers else Categories.of(table, pair)
                for pair, are_identifiers in each
            ]
            plan = replace(plan, groups=groups)
    columns = [one.column for one in derived if isinstance(one, TextScores)]
    texts = _read_texts(dataset, data, columns, targets)
    return replace(plan, texts=[text.with_best_penalty(targets, pool) for text in texts])


def _are_new_rows(derived: tuple[DerivedColumns, ...], data: TrainingData) -> bool:
    """Tell new training rows from those that the stored encodings were learned from.

    An old row's categories are all known. A new row's is unknown about as often as the old rows'
    categories occurred only once (Good, 1953). Without encodings, nothing shows rows to be new.
    """
    encodings = next((one for one in derived if isinstance(one, Encodings)), None)
    if encodings is None:
        return False
    rows, communicator = data.parts[0], data.source.communicator
    are_unknown = rows.select(encodings.are_unknown(data.source.tables[0]).T)
    expected = communicator.sum(len(are_unknown)) * sum(encodings.singleton_shares())
    return bool(communicator.sum(int(are_unknown.sum())) > _MIN_SHARE_OF_UNKNOWN * expected)


def _stored_features(derived: tuple[DerivedColumns, ...], data: TrainingData) -> np.ndarray:
    by_part = [
        part.select(np.vstack([one.apply(table) for one in derived]).T)
        for table, part in zip(data.source.tables, data.parts, strict=True)
    ]
    return np.concatenate(by_part).T
