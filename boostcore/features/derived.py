"""The interface of derived columns.

A table's features are the user's columns, then those of `Schema.derived`, then those of
`Ensemble.derived`. The schema's need no target: they are added when a table is read, so every
estimator trains on them. The ensemble's were learned from the target: the predictor adds them, and
they may be computed from the schema's.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from boostcore.data.schema import Schema
from boostcore.data.table import Table
from boostcore.features.checks import require

# An ONNX input of strings has no missing value, so people spell it in one of these ways.
MISSING_TEXTS = ("", "nan", "None")


class OnnxInputs(Protocol):
    """The tensors of an ONNX graph that derived columns are computed from, one value per row."""

    graph: Any

    def number(self, feature: int) -> str:
        """A numeric feature of the table, as float64."""

    def code(self, column: int) -> str:
        """A category's position plus 1, or 0 for any other value, as int64."""

    def text(self, column: int) -> str:
        """A column of strings, in which the empty string is missing."""

    def prepared(self, column: int, preparation: str, **details: Any) -> str:
        """A float64 input that the caller prepares from a column, as the metadata asks."""


class DerivedColumns(ABC):
    """Numeric features, each a function of one or two features of a table.

    A subclass is a frozen dataclass of arrays and plain values. The model file stores its fields by
    their names, under its `kind`, and `features.registry` lists it.
    """

    kind: ClassVar[str]

    @property
    @abstractmethod
    def sources(self) -> np.ndarray:
        """The two table features behind each derived feature. A single one is named twice."""

    @property
    def n_features(self) -> int:
        return len(self.sources)

    @property
    def first_shares(self) -> np.ndarray:
        """For each derived feature, the first source's share of the credit for it."""
        return np.full(self.n_features, 0.5)

    @property
    def raw_columns(self) -> Sequence[int]:
        """The columns that `apply` needs in `Table.raw`."""
        return ()

    @abstractmethod
    def apply(self, table: Table) -> Sequence[np.ndarray] | np.ndarray:
        """Return one array of the table's length for each derived feature."""

    @abstractmethod
    def labels(self, names: Sequence[str]) -> list[str]:
        """Name the derived features, given the names of the table's features."""

    @abstractmethod
    def check(self, schema: Schema) -> None:
        """Raise a ValueError unless the fields, which may come from a file, suit the schema."""

    @abstractmethod
    def to_onnx(self, inputs: OnnxInputs, wanted: np.ndarray) -> list[str]:
        """Return float64 matrices whose columns, side by side, are the `wanted` features.

        `wanted` holds one or more ascending positions among the derived features.
        """


@dataclass(frozen=True, eq=False)
class ColumnFeatures(DerivedColumns):
    """Features of one of the user's columns that need no target, as a schema has them."""

    column: int

    @property
    def n_features(self) -> int:
        return 1

    @property
    def sources(self) -> np.ndarray:
        return np.full((self.n_features, 2), self.column)

    @property
    def raw_columns(self) -> Sequence[int]:
        return (self.column,)

    @abstractmethod
    def describe(self) -> str:
        """Say in a few words what is derived."""

    def _check_column(self, schema: Schema, kinds: Sequence[str]) -> None:
        is_column = type(self.column) is int and 0 <= self.column < schema.n_columns
        require(is_column and schema.kinds[self.column] in kinds, "a derived column has no source")
