"""Reading the table of a fit, with the derived columns that need no target."""

from dataclasses import replace
from typing import Any

import numpy as np

from boostcore.data.choices import ColumnChoices
from boostcore.data.column_type import ColumnType
from boostcore.data.readers.column import Column
from boostcore.data.schema import ReadTable, Schema, read_training_table
from boostcore.data.table import Table
from boostcore.features.calendar import Calendar
from boostcore.features.date_numbers import are_evident_dates, candidate_columns
from boostcore.features.derived import ColumnFeatures
from boostcore.features.text_numbers import Amounts, TextLength, text_lengths

# Row ids differ in length only by the digits of a counter, which would give away the rows' order.
_MAX_SPREAD_OF_IDS = 6


def read_features(
    X: Any, choices: ColumnChoices, known: Schema | None = None
) -> tuple[Schema, Table]:
    """Return the schema of a fit's table, and the table with all the schema's features.

    `known` is the schema of an earlier fit that this one continues.
    """
    if known is not None:
        return known, known.read(X)
    if type(X) is ReadTable:
        return X.schema, X.table
    schema, table = read_training_table(X, *choices)
    wanted, columns = choices.types(schema.names, schema.n_columns), dict(table.raw or {})
    declared = [j for j in wanted if wanted[j] == "datetime"]
    for j in (*declared, *candidate_columns(table)):
        if schema.kinds[j] == "number":
            columns[j] = Column("number", table.dense_columns([j])[0])
    schema = with_derived_columns(schema, columns, choices)
    return schema, schema.reader.with_derived(table)


def with_derived_columns(
    schema: Schema, columns: dict[int, Column], choices: ColumnChoices
) -> Schema:
    """Choose what to derive from these `columns`, as their types parse them.

    Nothing is derived from a column under a monotone constraint, since a weekday or a length does
    not rise with it.
    """
    if not columns:
        return schema
    wanted = choices.types(schema.names, schema.n_columns)
    ordered = choices.ordered_columns(schema.names, schema.n_columns)
    derived: list[ColumnFeatures] = []
    for j in sorted(columns.keys() - set(ordered)):
        kind = schema.kinds[j]
        if kind == "datetime" or (kind == "number" and _are_dates(columns[j], wanted.get(j))):
            derived.append(Calendar.learn(j, columns[j]))
        elif kind == "text" or (kind == "category" and columns[j].content == "text"):
            derived += _from_text(j, schema.reader.column_type(j), columns[j])
    return replace(schema, derived=tuple(one for one in derived if one.n_features))


def _are_dates(column: Column, wanted: str | None) -> bool:
    return are_evident_dates(column.numbers()) if wanted is None else wanted == "datetime"


def _from_text(j: int, column_type: ColumnType, column: Column) -> list[ColumnFeatures]:
    if spelling := column_type.spelling:
        return [Amounts(j, spelling.decimal, spelling.unit)]
    if column_type.kind != "text" and not column_type.is_free_text:
        return []
    lengths = text_lengths(column.used_texts()[0])
    return [TextLength(j)] if np.ptp(lengths) > _MAX_SPREAD_OF_IDS else []
