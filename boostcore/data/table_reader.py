"""Reading a later table, or a single row, in the column order and the coding of the fitted one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from boostcore._table.record import count_plain_rows, encode_record
from boostcore.data.assembly import BAD_VALUES, assemble, column_error
from boostcore.data.column_type import ColumnType, Kind
from boostcore.data.names import Labels, has_names, match_names
from boostcore.data.readers.arrays import parse_numbers
from boostcore.data.readers.column import Column
from boostcore.data.readers.containers import OpenedTable, open_table
from boostcore.data.readers.objects import read_objects
from boostcore.data.readers.records import cells_of, is_record
from boostcore.data.table import Table

PLAIN_TYPES = {"number": ColumnType("number"), "empty": ColumnType("empty")}


@dataclass(eq=False)
class TableReader:
    """What a `Schema` reads with. The fields are the schema's.

    `types` has by position the columns that are not of one of the `PLAIN_TYPES`.
    """

    names: Labels
    numbering: Labels
    n_columns: int
    kinds: tuple[Kind, ...]
    types: dict[int, ColumnType]
    derived: tuple[Any, ...]
    absent_is_missing: bool

    def __post_init__(self) -> None:
        # The columns that a matrix of numbers cannot supply as it is.
        self._recoded = sorted(j for j in self.types if self.kinds[j] not in PLAIN_TYPES)
        self._takes_matrices = not (self._recoded or self.derived)

    def read(self, X: Any) -> Table:
        """Read a table in any container."""
        if self._takes_matrices and (n_rows := count_plain_rows(X, self.n_columns)):
            return Table(n_rows, self.n_columns, X)
        opened = open_table(self.without_records(X), wanted=self.names or ())
        if self.absent_is_missing and issparse(opened.matrix):
            raise ValueError(
                "This model comes from XGBoost, which takes the cells that a sparse matrix leaves "
                "out as missing, not as 0. Pass a dense table, with NaN for those cells."
            )
        raw: dict[int, Column] = {}

        def convert(j: int, column: Column) -> np.ndarray:
            if opened.spells_numbers and self.kinds[j] == "number" and j not in self.types:
                column = parse_numbers(column, unless_whole=False)
            column_type = self.column_type(j)
            column = column_type.parse(column)
            if j in self._raw_columns:
                raw[j] = column
            return column_type.encode(column)

        table = assemble(opened, self.locate(opened), self._recoded, convert, self.names)
        table.raw = raw
        return self.with_derived(table)

    def read_row(self, row: Any, raw_columns: Sequence[int] = ()) -> Table:
        """Read one row. `Table.raw` gets the `raw_columns`."""
        cells = cells_of(row, self.names or self.numbering, self.n_columns)
        if not (self.derived or raw_columns):
            return Table(1, len(cells), encode_record(cells, self._shortcuts, self._convert_cell))
        needed = {*raw_columns, *self._derived_from}
        raw = {j: self._parse_cell(j, cells[j]) for j in needed}

        def convert(j: int, cell: Any) -> float:
            return self._convert_cell(j, cell, raw.get(j))

        table = Table(1, len(cells), encode_record(cells, self._shortcuts, convert), raw)
        features = [feature[0] for one in self.derived for feature in one.apply(table)]
        return Table(
            1, len(cells) + len(features), np.append(table.values, [features], axis=1), raw
        )

    def with_derived(self, table: Table) -> Table:
        """Append the derived features to a table of the columns alone."""
        if not self.derived:
            return table
        table = table.with_derived(self.derived)
        table.raw = {j: one for j, one in (table.raw or {}).items() if self.kinds[j] != "datetime"}
        return table

    def column_type(self, j: int) -> ColumnType:
        """Return how column `j` is read."""
        return self.types.get(j) or PLAIN_TYPES[self.kinds[j]]

    def without_records(self, X: Any) -> Any:
        """Turn a list of rows that name their cells into plain rows in the order of the columns."""
        labels = self.names or self.numbering
        if labels and isinstance(X, list | tuple) and X and is_record(X[0]):
            return [cells_of(row, labels, self.n_columns) for row in X]
        return X

    def locate(self, opened: OpenedTable) -> list[int] | None:
        """Return where each column is in `opened`, or None if all are in their places."""
        if opened.labels is not None:
            labels = tuple(map(str, opened.labels))
            fitted = self.names or self.numbering or ()
            if labels == fitted:
                return None
            is_permuted = len(set(labels)) == len(fitted) and set(labels) == set(fitted)
            if is_permuted or (self.names and has_names(opened.labels)):
                return match_names(labels, fitted)
        if opened.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {opened.shape[1]} features, but boostcore is expecting "
                f"{self.n_columns} features as input, as many as at fit."
            )
        return None

    @cached_property
    def _shortcuts(self) -> list[Any]:
        """For each column the codes of its categories, or else whether it takes plain numbers."""
        return [
            self.column_type(j).coder.positions if kind == "category" else kind in PLAIN_TYPES
            for j, kind in enumerate(self.kinds)
        ]

    def _parse_cell(self, j: int, cell: Any) -> Column:
        try:
            return self.column_type(j).parse(read_objects([cell]))
        except BAD_VALUES as error:
            raise column_error(error, self.names, j) from error

    def _convert_cell(self, j: int, cell: Any, parsed: Column | None = None) -> float:
        parsed = parsed or self._parse_cell(j, cell)
        try:
            return self.column_type(j).encode(parsed)[0]
        except BAD_VALUES as error:
            raise column_error(error, self.names, j) from error

    @cached_property
    def _derived_from(self) -> set[int]:
        return {j for one in self.derived for j in one.raw_columns}

    @cached_property
    def _raw_columns(self) -> set[int]:
        return {j for j in self.types if self.types[j].holds_text} | self._derived_from
