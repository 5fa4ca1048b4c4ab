"""What the fitted table's columns were, and how each of them was read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import compress, count
from typing import Any

import numpy as np

from boostcore.data.assembly import learn_columns
from boostcore.data.categories import Categories, present
from boostcore.data.choices import ColumnChoices
from boostcore.data.column_type import ColumnType, Kind
from boostcore.data.inference import learn_column
from boostcore.data.names import (
    Labels,
    label_of,
    select,
)
from boostcore.data.readers.codes import example_rows
from boostcore.data.readers.column import Column
from boostcore.data.selection import Selection
from boostcore.data.spellings.spelling import Spelling
from boostcore.data.table import Table
from boostcore.data.table_reader import PLAIN_TYPES, TableReader


@dataclass(frozen=True)
class Schema:
    """The columns of the fitted table.

    Attributes
    ----------
    names : tuple of str or None
        None if the table had no string column names.
    kinds : tuple of str
        For each column "number", "datetime", "duration", "time" (of day), "category", "text" or
        "empty". Text has no categories, and serves only through derived features. An empty column
        had no value to tell its kind, so it accepts any later.
    categories : tuple of tuple
        For each column, the categories that occurred in it, and then None if values were missing.
        Empty for the other kinds.
    numbering : tuple of str or None
        The column labels of a frame that had numbers for names.
    spellings : dict
        By position, the `Spelling` of each column whose texts are read as numbers, dates or times.
    derived : tuple of DerivedColumns
        What reading computes from single columns. Their features follow the columns in a `Table`.
    catch_all : tuple of int
        Columns whose last category, infinity, stands for every value that is not among the others.
        Isolation forests and models from XGBoost have them.
    absent_is_missing : bool
        Whether the trees take the cells that a sparse matrix leaves out as missing, so that reading
        them as zeros would be wrong. Only a model from XGBoost has this.
    free_text : tuple of int
        Categorical columns whose texts hardly repeat. Only those that do are categories.
    """

    names: tuple[str, ...] | None
    kinds: tuple[Kind, ...]
    categories: tuple[Categories, ...]
    numbering: tuple[str, ...] | None = None
    spellings: dict[int, Spelling] = field(default_factory=dict, hash=False)
    derived: tuple[Any, ...] = ()
    catch_all: tuple[int, ...] = ()
    absent_is_missing: bool = False
    free_text: tuple[int, ...] = ()

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        has_extras = self.spellings or self.derived or self.absent_is_missing
        is_plain = self.kinds[0] != "category" and not has_extras
        if is_plain and self.kinds == self.kinds[:1] * self.n_columns:
            return uniform_schema, (self.names, self.kinds[0], self.n_columns, self.numbering)
        return type(self), tuple(self.__getstate__().values())

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached look-up tables, which would more than double a pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def n_columns(self) -> int:
        """The number of columns."""
        return len(self.kinds)

    @cached_property
    def n_features(self) -> int:
        """The width of a table in this schema: the columns, and then the derived features."""
        return self.n_columns + sum(one.n_features for one in self.derived)

    @cached_property
    def origins(self) -> np.ndarray:
        """For each feature the user's column that it comes from."""
        derived = [one.sources[:, 0] for one in self.derived]
        return np.concatenate([np.arange(self.n_columns), *derived])

    @property
    def instants(self) -> list[int]:
        """The features that are a date's raw instant, in seconds."""
        typed = {j for j, kind in enumerate(self.kinds) if kind == "datetime"}
        return sorted(typed | {one.column for one in self.derived if one.kind == "calendar"})

    def feature_names(self, names: Sequence[str] | None = None) -> list[str]:
        """Name every feature, given other names for the columns than their labels."""
        names = self.labels if names is None else names
        return [*names, *(label for one in self.derived for label in one.labels(names))]

    @cached_property
    def n_categories(self) -> np.ndarray:
        """For each feature the number of categories, or -1 if it is numeric, as int32."""
        counts = np.full(self.n_features, -1, np.int32)
        for j in self.categorical_columns:
            counts[j] = len(self.categories[j])
        return counts

    @cached_property
    def categorical_columns(self) -> list[int]:
        """The positions of the columns that have categories."""
        return list(compress(count(), self.categories)) if any(self.categories) else []

    @cached_property
    def text_columns(self) -> list[int]:
        """The columns of strings, which a table in this schema also holds in `Table.raw`."""
        return sorted(j for j, one in self.reader.types.items() if one.holds_text)

    @property
    def labels(self) -> list[str]:
        """Every column's `label`."""
        return [self.label(j) for j in range(self.n_columns)]

    def label(self, j: int) -> str:
        """Return the name of column `j`, or one such as ``x3`` if it has none."""
        return label_of(self.names, j)

    def kind_of_split(self, feature: int) -> Kind:
        """Return the kind of a threshold. Features that follow the columns are numbers."""
        kind = self.kinds[feature] if feature < self.n_columns else "number"
        return "number" if kind == "empty" else kind

    def positions(self, selection: Any, parameter_name: str) -> np.ndarray:
        """Return the positions of the columns given by names, positions or a boolean mask.

        They keep the order of `selection`. Errors name `parameter_name`.
        """
        return select(selection, self.names, self.n_columns, parameter_name)

    def read(self, X: Any) -> Table:
        """Read a table in any container, in this schema's column order and coding."""
        if type(X) is Table:
            return X
        if type(X) is ReadTable:
            return X.table
        return self.reader.read(X)

    def select_columns(self, columns: Sequence[int]) -> tuple["Schema", np.ndarray]:
        """Return the schema of some ascending columns, and its features' positions in this one."""
        places = {j: place for place, j in enumerate(map(int, columns))}
        parts = self.names, self.kinds, self.categories, self.numbering
        kept: list[Any] = [part and tuple(part[j] for j in places) for part in parts]
        schema = replace(
            Schema(*kept),
            spellings={places[j]: one for j, one in self.spellings.items() if j in places},
            derived=tuple(
                replace(one, column=places[one.column])
                for one in self.derived
                if one.column in places
            ),
            free_text=tuple(places[j] for j in self.free_text if j in places),
        )
        return schema, np.flatnonzero(np.isin(self.origins, columns))

    def with_categories_of(self, rows: Selection) -> "Schema":
        """Keep only the categories that some rows of a table in this schema have."""
        if rows.rows is None or not self.categorical_columns:
            return self
        return self.with_categories_in(rows.take_columns(self.categorical_columns))

    def with_categories_in(self, columns: Iterable[tuple[int, np.ndarray]]) -> "Schema":
        """Keep only the categories that have these codes, for columns at these positions."""
        kinds, categories = list(self.kinds), list(self.categories)
        for j, codes in columns:
            examples = example_rows(codes.astype(np.int32), len(categories[j]))
            kept = tuple(compress(categories[j], examples >= 0))
            if not present(kept):
                kinds[j], categories[j] = "empty", ()
            # Text comes last. Without any, the other rows' text would be refused.
            elif isinstance(present(kept)[-1], str) == isinstance(present(categories[j])[-1], str):
                categories[j] = kept
        return replace(self, kinds=tuple(kinds), categories=tuple(categories))

    def read_row(self, row: Any, raw_columns: Sequence[int] = ()) -> Table:
        """Read one row: a mapping by column name, or a sequence in the order of the columns."""
        return self.reader.read_row(row, raw_columns)

    @cached_property
    def reader(self) -> TableReader:
        special = {j for j, kind in enumerate(self.kinds) if kind not in PLAIN_TYPES}
        types = {
            j: ColumnType(
                self.kinds[j],
                self.categories[j],
                self.spellings.get(j),
                j in self.catch_all,
                j in self.free_text,
            )
            for j in special.union(self.spellings)
        }
        columns = self.names, self.numbering, self.n_columns, self.kinds
        return TableReader(*columns, types, self.derived, self.absent_is_missing)


def schema_of(
    names: Labels, numbering: Labels, n_columns: int, types: dict[int, ColumnType]
) -> Schema:
    """Return the schema of columns that have these `types`, or else hold numbers."""
    kinds: list[Kind] = ["number"] * n_columns
    categories: list[Categories] = [()] * n_columns
    for j, one in types.items():
        kinds[j], categories[j] = one.kind, one.categories
    spellings = {j: one.spelling for j, one in types.items() if one.spelling}
    free_text = tuple(sorted(j for j, one in types.items() if one.is_free_text))
    return Schema(names, tuple(kinds), tuple(categories), numbering, spellings, free_text=free_text)


def uniform_schema(
    names: tuple[str, ...] | None, kind: Kind, n_columns: int, numbering: tuple[str, ...] | None
) -> Schema:
    """Return the schema of columns that are all of one kind without categories."""
    return Schema(names, (kind,) * n_columns, ((),) * n_columns, numbering)


@dataclass(frozen=True)
class ReadTable:
    """A table that has been read already, which `fit` takes in place of X."""

    schema: Schema
    table: Table

    def __len__(self) -> int:
        return self.table.n_rows


def read_training_table(
    X: Any,
    categorical_features: Any = "from_dtype",
    column_types: Any = None,
    monotonic_cst: Any = None,
) -> tuple[Schema, Table]:
    """Read the columns of a fit and record their schema, which has no derived columns yet.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
        The table. It is never modified.
    categorical_features, column_types, monotonic_cst
        The estimators' parameters of these names.

    Returns
    -------
    schema : Schema
    table : Table
        Its `raw` has the columns of text and of dates.
    """
    types: dict[int, ColumnType] = {}
    raw: dict[int, Column] = {}

    def learn(j: int, column: Column, wanted: str | None) -> np.ndarray:
        types[j], parsed, feature = learn_column(column, wanted)
        if parsed.content == "text" or types[j].kind in ("datetime", "text"):
            raw[j] = parsed
        return feature

    choices = ColumnChoices(categorical_features, column_types, monotonic_cst)
    names, numbering, table = learn_columns(X, choices, learn)
    table.raw = raw
    return schema_of(names, numbering, table.n_columns, types), table
