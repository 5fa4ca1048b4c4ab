"""Isolation trees: random splits of small samples, with leaves that hold path lengths."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from boostcore._common.sampling import draw_uniform
from boostcore._common.thread_pool import ThreadPool
from boostcore._inference.preorder import link_nodes
from boostcore._tree import CATEGORICAL_FLAG
from boostcore.data.categories import present
from boostcore.data.choices import ColumnChoices
from boostcore.data.schema import Schema
from boostcore.data.selection import Selection
from boostcore.data.table import Table
from boostcore.data.targets import read_weights
from boostcore.features.reading import read_features
from boostcore.model.ensemble import Ensemble, Tree
from boostcore.model.predictor import Predictor
from boostcore.training.cart.forest import compact, drawn_features, for_each_tree
from boostcore.training.cart.trees import CartSettings, Targets, TrainingSet, TreeTrainer
from boostcore.training.limits import GrowthLimits
from boostcore.training.progress import Progress
from boostcore.training.sampling import Sampler, growth_key
from boostcore.training.weights import weighted_rows


def average_path_length(n_rows: int) -> float:
    """The mean depth at which a random tree isolates one of so many rows."""
    if n_rows <= 2:
        return n_rows - 1.0
    return 2 * (math.log(n_rows - 1) + np.euler_gamma) - 2 * (n_rows - 1) / n_rows


class IsolationRows(Protocol):
    """The training rows, of which a fit needs only the weights, the samples and the scores."""

    schema: Schema
    n_rows: int
    weights: np.ndarray | None

    def fetch(self, samples: Iterable[np.ndarray]) -> tuple[Table, np.ndarray | None]:
        """Return a table that has the sampled rows, and its rows' numbers unless it has all."""

    def scores(self, ensemble: Ensemble) -> np.ndarray:
        """Return every row's raw scores."""


@dataclass
class _RowsInMemory:
    schema: Schema
    n_rows: int
    weights: np.ndarray | None
    table: Table
    n_jobs: int | None

    def fetch(self, samples: Iterable[np.ndarray]) -> tuple[Table, None]:
        return self.table, None

    def scores(self, ensemble: Ensemble) -> np.ndarray:
        return Predictor(ensemble).scores(self.table, self.n_jobs)


@contextmanager
def open_rows(
    X: Any, sample_weight: Any, known: Schema | None, choices: ColumnChoices, n_jobs: int | None
) -> Iterator[IsolationRows]:
    """Read a table in memory. `known` is the schema of the fit that a warm start continues."""
    schema, table = read_features(X, choices, known)
    weights = read_weights(sample_weight, table.n_rows)
    if known is None:
        # A category that only rows of weight 0 have is as good as unseen.
        seen = schema.with_categories_of(Selection(table, weighted_rows(weights)))
        if seen != schema:
            schema, table = seen, seen.read(X)
    yield _RowsInMemory(schema, table.n_rows, weights, table, n_jobs)


def with_unseen_categories(schema: Schema, n_draws: int) -> Schema:
    """Give unseen categories a code of their own, in the columns where one is a surprise.

    It is none where the categories hardly repeat in a tree's `n_draws` rows, as with an id.
    """
    categories, columns = list(schema.categories), []
    for j in schema.categorical_columns:
        if 2 <= len(present(categories[j])) <= n_draws / 2 and not {math.inf, "inf"} & set(
            categories[j]
        ):
            categories[j] += (math.inf,)
            columns.append(j)
    return replace(schema, categories=tuple(categories), catch_all=tuple(columns))


def grow_isolation_trees(
    table: Table,
    fetched_rows: np.ndarray | None,
    schema: Schema,
    sampler: Sampler,
    trees: range,
    pool: ThreadPool,
    progress: Progress,
) -> Ensemble:
    """Grow the trees with these numbers, each on its draw of rows and features.

    `table` has the `fetched_rows`, or else all. A leaf holds its path length less that of an
    ordinary row, so that rows which no split can tell apart score exactly 0.
    """
    n_draws, n_categories = sampler.n_draws or sampler.n_rows, schema.n_categories
    limits = GrowthLimits(max_depth=math.ceil(math.log2(max(n_draws, 2))))
    settings = CartSettings(
        "squared_error", limits=limits, random_thresholds=True, max_features=1, isolates=True
    )
    if hasattr(table.values, "tocsr"):
        table = replace(table, values=table.values.tocsr())
    lengths = np.array([average_path_length(n) for n in range(n_draws + 1)])

    def grow(tree: int, worker: int) -> Tree:
        drawn, features = sampler.sample(tree), drawn_features(sampler, tree, schema)
        if schema.derived:
            features = _one_per_column(features, schema, growth_key(sampler.seed, tree) ^ 1)
        drawn = drawn if fetched_rows is None else fetched_rows.searchsorted(drawn)
        key, member = growth_key(sampler.seed, tree), pool.member(worker)
        # Distinct targets keep every node impure, and random ones favour no split.
        targets = Targets.of_numbers(draw_uniform(key, len(drawn)))
        data = TrainingSet.prepare(table, n_categories, targets, settings, member, drawn, lazy=True)
        grown = compact(TreeTrainer(data, member).grow(key, features=features)).tree
        rights, depths = link_nodes(grown.splits["left_splits"])
        excess = depths[rights < 0] + (lengths[grown.leaf_counts] - lengths[-1])
        grown = grown._replace(values=excess[:, None])
        # Each tree checks one column for unseen categories, so that its paths stay short.
        columns = [j for j in schema.catch_all if features is None or j in features]
        if not columns:
            return grown
        column = columns[tree % len(columns)]
        unseen = n_categories[column] - 1
        # A warm start may bring new categories, which this tree has then learned from.
        if trees.start and unseen in dict(Selection(table, drawn).take_columns([column]))[column]:
            return grown
        return _isolating_unseen(grown, column, unseen, 1 - lengths[-1])

    return Ensemble.from_trees(
        for_each_tree(grow, trees, pool, progress), np.zeros(1), n_categories
    )


def _one_per_column(features: np.ndarray | None, schema: Schema, key: int) -> np.ndarray:
    """Draw one of each column's features, so that a date's many parts get no more of the splits."""
    features = np.arange(schema.n_features) if features is None else features
    shuffled = features[np.argsort(draw_uniform(key, len(features)), kind="stable")]
    return np.sort(shuffled[np.unique(schema.origins[shuffled], return_index=True)[1]])


def _isolating_unseen(tree: Tree, column: int, code: int, value: float) -> Tree:
    """Add a first split that gives a column's catch-all `code` a leaf with this value.

    The paths of all other rows keep their lengths.
    """
    split = np.array([(len(tree.categories), column | CATEGORICAL_FLAG, 0)], tree.splits.dtype)
    return tree._replace(
        splits=np.concatenate([split, tree.splits]),
        gains=_prepended(0, tree.gains),
        categories=np.concatenate([tree.categories, [1, code]], dtype=np.int32),
        leaf_counts=_prepended(0, tree.leaf_counts),
        # SHAP values divide by a leaf's weight, so the empty leaf weighs as much as one row.
        leaf_weights=_prepended(1, tree.leaf_weights),
        values=_prepended([value], tree.values),
    )


def _prepended(first: Any, array: np.ndarray) -> np.ndarray:
    return np.concatenate([np.array([first], array.dtype), array])
