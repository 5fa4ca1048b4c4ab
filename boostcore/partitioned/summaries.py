"""What the schema needs to know of each partition, and the schema that follows from all of them.

A summary is a short column with the number of rows that each of its values stands for. The same
code then decides how to read it as decides for a whole column in memory.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from boostcore.data.assembly import BAD_VALUES, column_error, learn_columns
from boostcore.data.choices import ORDERED, ColumnChoices
from boostcore.data.column_type import ColumnType
from boostcore.data.inference import learn_column
from boostcore.data.names import Labels
from boostcore.data.readers.column import Category, Column, Content, occurring
from boostcore.data.readers.objects import read_objects
from boostcore.data.schema import Schema, schema_of
from boostcore.data.table import Table
from boostcore.features.calendar import decisive_rows
from boostcore.features.clock import own_offsets
from boostcore.features.date_numbers import (
    candidate_columns,
    could_be_dates,
    seconds_of_numbers,
    unit_of_numbers,
)
from boostcore.features.reading import with_derived_columns


@dataclass
class _ColumnSummary:
    """Either `counts` of all distinct values, or else some `examples` that decide the reading.

    `weighted` has the values of the rows of positive weight, unless all rows are such.
    """

    content: Content
    is_categorical: bool
    counts: Counter[Category] = field(default_factory=Counter)
    weighted: set[Category] | None = None
    examples: Column | None = None

    @classmethod
    def of(cls, column: Column, needs_counts: bool, weighted_rows: np.ndarray | None) -> Self:
        summary = cls(column.content, column.is_categorical)
        if needs_counts or column.content == "text" or column.is_categorical:
            entries, codes = column.dictionary()
            counts = np.bincount(codes + np.intp(1), minlength=len(entries) + 1)[1:]
            for entry, count in zip(entries, counts.tolist(), strict=True):
                if count and entry is not None:
                    summary.counts[entry] += count
            if weighted_rows is not None:
                summary.weighted = occurring(entries, codes[weighted_rows])
        elif column.content == "datetime":
            seconds, offsets = column.numbers(), own_offsets(column)
            rows = decisive_rows(seconds, offsets)
            summary.examples = Column("datetime", seconds[rows], offsets=offsets[rows])
            summary.examples.zone = column.zone
        else:
            summary.examples = Column(column.content, np.zeros(1))
        return summary


# Stands for each column of an array of numbers, which has no summary of its own.
_NUMBERS = _ColumnSummary("number", False, examples=Column("number", np.zeros(1)))


class TableSummary(NamedTuple):
    """The summaries of a partition's columns. Those that are left out hold plain numbers."""

    names: Labels
    numbering: Labels
    n_columns: int
    columns: dict[int, _ColumnSummary | None]  # None where every value is missing
    incomplete: set[int]  # the counted or empty columns in which a row of some weight is missing


def summarise(
    X: Any, choices: ColumnChoices, counted: Sequence[int], weighted_rows: np.ndarray | None
) -> tuple[TableSummary, Table]:
    """Also return the partition's numbers, with zeros in the place of text.

    The distinct values of the `counted` columns are kept although they are numbers.
    """
    columns: dict[int, _ColumnSummary | None] = {}
    incomplete: set[int] = set()

    def learn(j: int, column: Column, wanted: str | None) -> np.ndarray:
        needs_counts = j in counted or _is_read_by_value(column, wanted)
        is_empty = column.is_all_missing()
        summary = None if is_empty else _ColumnSummary.of(column, needs_counts, weighted_rows)
        columns[j] = summary
        if (summary is None or summary.counts) and _has_missing(column, weighted_rows):
            incomplete.add(j)
        if column.content == "text":
            return np.full(len(column), np.nan if is_empty else 0, np.float32)
        return column.numbers()

    names, numbering, table = learn_columns(X, choices, learn)
    for j in candidate_columns(table):
        summary = columns.get(j, _NUMBERS)
        if summary and summary.content == "number" and summary.examples:
            examples = Column("number", _date_examples(table.dense_columns([j])[0]))
            columns[j] = replace(summary, examples=examples)
    return TableSummary(names, numbering, table.n_columns, columns, incomplete), table


def _is_read_by_value(column: Column, wanted: str | None) -> bool:
    """Tell whether the type that the user wants for a column depends on all its values."""
    if column.content == "number":
        return wanted not in (None, ORDERED, "number")
    # Counts hold dates as plain seconds, so dates that are to stay dates must not be counted.
    return wanted in ("category", "text")


def _has_missing(column: Column, rows: np.ndarray | None) -> bool:
    entries, codes = column.dictionary()
    is_missing = np.array([*(entry is None for entry in entries), True])
    return bool(is_missing[codes if rows is None else codes[rows]].any())


def _date_examples(numbers: np.ndarray) -> np.ndarray:
    """Return a few numbers that stand for all in the choice of calendar parts."""
    if not could_be_dates(numbers):
        return np.array([np.nan if np.isnan(numbers).all() else 0])
    seconds = seconds_of_numbers(numbers.astype(np.float64), unit_of_numbers(numbers), np.floor)
    return numbers[decisive_rows(seconds, np.zeros(len(seconds)))]


class SummaryCounts:
    """Keeps summaries that are made one after another from each holding the same texts again."""

    def __init__(self) -> None:
        self._first: dict[tuple[int, Content, bool], _ColumnSummary] = {}

    def absorb(self, summary: TableSummary) -> None:
        """Move a summary's counts into the first that counted the same column."""
        for j, one in summary.columns.items():
            if one is None or one.examples is not None:
                continue
            first = self._first.setdefault((j, one.content, one.is_categorical), one)
            if first is one:
                continue
            if first.weighted is None and one.weighted is not None:
                first.weighted = set(first.counts)
            if first.weighted is not None:
                first.weighted.update(one.counts if one.weighted is None else one.weighted)
            first.counts.update(one.counts)
            summary.columns[j] = None


def uncounted_columns(summaries: Sequence[TableSummary]) -> list[int]:
    """Return the columns that are numbers in some partitions, and text or categories in others."""
    if len({summary[:3] for summary in summaries}) > 1:
        raise ValueError("The partitions of X do not all have the same columns in the same order.")
    return [
        j
        for j, each in _by_column(summaries).items()
        if len({one.examples is None for one in each}) > 1
    ]


def merge_summaries(summaries: Sequence[TableSummary], choices: ColumnChoices) -> Schema:
    """Return the schema that the whole table would have in memory."""
    names, numbering, n_columns = summaries[0][:3]
    wanted = choices.types(names, n_columns)
    types, parsed, weighted_codes = {}, {}, {}
    for j, each in _by_column(summaries).items():
        try:
            column, weights, is_weighted = _join(
                each, any(j in one.incomplete for one in summaries)
            )
            types[j], parsed[j], feature = learn_column(column, wanted.get(j), weights)
        except BAD_VALUES as error:
            raise column_error(error, names, j) from error
        if types[j].kind == "empty" and each:  # An array's columns are numbers, even if all NaN.
            types[j] = ColumnType("number")
        if types[j].kind == "category" and is_weighted is not None:
            weighted_codes[j] = feature[is_weighted]
    schema = with_derived_columns(schema_of(names, numbering, n_columns, types), parsed, choices)
    return schema.with_categories_in(weighted_codes.items())


def _by_column(summaries: Sequence[TableSummary]) -> dict[int, list[_ColumnSummary]]:
    positions = sorted(set().union(*(summary.columns for summary in summaries)))
    return {
        j: [one for summary in summaries if (one := summary.columns.get(j, _NUMBERS))]
        for j in positions
    }


def _join(
    each: list[_ColumnSummary], has_missing: bool
) -> tuple[Column, np.ndarray | None, np.ndarray | None]:
    """Return one short column, the rows behind each of its values, and which have any weight."""
    if not each:
        return Column("number", np.full(1, np.nan)), None, None
    contents = {one.content for one in each}
    if len(contents) > 1 and contents != {"text", "number"}:
        raise ValueError(f"it mixes {' and '.join(sorted(contents))} values.")
    if examples := [one.examples for one in each if one.examples is not None]:
        column = Column(each[0].content, np.concatenate([one.values for one in examples]))
        if column.content == "datetime":
            column.offsets = np.concatenate([one.offsets for one in examples])  # type: ignore[misc]
            column.zone = examples[0].zone if len({one.zone for one in examples}) == 1 else None
        return column, None, None
    counts: Counter[Category | None] = Counter()
    for one in each:
        counts.update(one.counts)
    if has_missing:
        counts[None] = 1
    column = read_objects(list(counts))
    column.is_categorical = any(one.is_categorical for one in each)
    weights = np.fromiter(counts.values(), np.float64)
    if all(one.weighted is None for one in each):
        return column, weights, None
    weighted = set().union(*(one.counts if one.weighted is None else one.weighted for one in each))
    return column, weights, np.array([value is None or value in weighted for value in counts])
