"""Deciding from a column's values how it is to be read.

The result depends only on the distinct values and their counts, never on the order of the rows or
on the container.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

from boostcore.data.categories import CategoryCoder
from boostcore.data.choices import ORDERED
from boostcore.data.column_type import ColumnType, ambiguity
from boostcore.data.limits import check_text_length
from boostcore.data.readers.codes import recode
from boostcore.data.readers.column import Column, missing_numbers
from boostcore.data.readers.objects import read_objects
from boostcore.data.spellings import amounts, dates
from boostcore.data.spellings.spelling import Spelling, is_marker, without_digits
from boostcore.data.table import code_dtype

# This many distinct texts are looked at first, so that ordinary categories are not parsed.
_SAMPLE_SIZE, _MIN_SAMPLE_SHARE = 64, 0.125
# The share of the distinct texts that must be readable: for that to be the column's only reading,
# and for numbers to be offered beside the categories.
_NEARLY_ALL, _MIN_NUMBER_SHARE = 0.95, 0.5
# Up to this many distinct words among numbers or dates, such as "refused", mean a missing value.
_MAX_MARKER_WORDS = 3
_MAX_RECORDED_MARKERS = 100
# With fewer distinct values, a tree can learn every one of them in either reading.
_FEW_VALUES = 12
# Numbers are offered as categories too if each has this many rows on average. It takes more when
# a marker or a unit explains why they are text.
_MIN_ROWS_PER_CODE, _MIN_ROWS_PER_EXPLAINED_CODE = 1.5, 10
# Text is free if this share of its distinct values occur only once, and those are either half of
# its cells or too many to store.
_MIN_SINGLETON_SHARE = 0.8
_MIN_SINGLETONS, _MAX_STORED_SINGLETONS = 30, 1000

# The type, and the column as that type's `parse` gives it.
Inferred = tuple[ColumnType, Column]


class _Texts:
    """The distinct texts of a column. Each of its rows stands for `weights` rows."""

    def __init__(self, column: Column, weights: np.ndarray | None) -> None:
        self.column, self._weights = column, weights
        # A short column of text comes with a value for each row.
        has_repeats = column.codes is None and column.content == "text"
        coded = read_objects(column.values.tolist()) if has_repeats else column
        self.values, self.codes = coded.used_texts()

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + np.intp(1), self._weights, len(self.values) + 1)[1:]

    def are_free(self) -> bool:
        if len(self.values) < _MIN_SINGLETONS:
            return False
        n_singletons = np.count_nonzero(self.counts == 1)
        min_singletons = max(_MIN_SINGLETONS, min(self.counts.sum() / 2, _MAX_STORED_SINGLETONS))
        return bool(n_singletons >= max(min_singletons, _MIN_SINGLETON_SHARE * len(self.values)))

    def may_be(self, is_such: Callable[[str], bool]) -> bool:
        sample = self.values[:: len(self.values) // _SAMPLE_SIZE + 1]
        sample = [text for text in sample if not is_marker(text)]
        return sum(map(is_such, sample)) >= max(1, _MIN_SAMPLE_SHARE * len(sample))


class _Parsed:
    """A column's distinct texts, as read with one spelling.

    `n_markers` of the unreadable texts mean a missing value. `share` is the readable part of all
    the other texts.
    """

    def __init__(self, texts: _Texts, parsed: Column, spelling: Spelling) -> None:
        self.column, self.is_read = replace(parsed, codes=texts.codes), ~np.isnan(parsed.values)
        unread = list(compress(texts.values, ~self.is_read))
        unusual = [text for text in unread if not is_marker(text)]
        words = without_digits(unusual)
        n_words = len(words) if len(words) <= _MAX_MARKER_WORDS else 0
        self.n_markers = len(unread) - len(unusual) + n_words
        n_read = int(self.is_read.sum())
        self.share = n_read / max(len(texts.values) - self.n_markers, 1)
        self.spelling = replace(spelling, markers=tuple(sorted(unusual)[:_MAX_RECORDED_MARKERS]))
        self.is_convincing = self.share >= _NEARLY_ALL and n_read > n_words


def learn_column(
    column: Column, wanted: str | None, weights: np.ndarray | None = None
) -> tuple[ColumnType, Column, np.ndarray]:
    """Return a column's type, the column as that type parses it, and the column's feature.

    `wanted` is its entry in `ColumnChoices.types`. Each row counts as `weights` rows.
    """
    if wanted == "category" or (column.is_categorical and wanted in (None, ORDERED)):
        return _as_categories(column, None)
    has_format = wanted is not None and "%" in wanted
    if column.content == "text" or wanted == "text" or (column.content == "number" and has_format):
        texts = _Texts(column, weights)
        check_text_length(texts.values)
        return _learn_texts(texts, wanted) if texts.values else _as_empty(column)
    if column.is_all_missing():
        return _as_empty(column)
    return ColumnType(column.content), column, column.numbers()


def _learn_texts(texts: _Texts, wanted: str | None) -> tuple[ColumnType, Column, np.ndarray]:
    found: Inferred | None
    if wanted is not None and wanted != ORDERED:
        found = _as_wanted(texts, wanted)
    else:
        found = _as_dates(texts) or _as_times(texts) or _as_numbers(texts, wanted == ORDERED)
    if found and found[0].kind != "category":
        return *found, found[0].encode(found[1])
    spelling = found[0].spelling if found else None
    if texts.are_free():
        return _as_free_text(texts, spelling)
    return _as_categories(texts.column, spelling)


def _as_empty(column: Column) -> tuple[ColumnType, Column, np.ndarray]:
    return ColumnType("empty"), column, missing_numbers(len(column))


def _as_categories(
    column: Column, spelling: Spelling | None
) -> tuple[ColumnType, Column, np.ndarray]:
    coder, codes = CategoryCoder.learn(column)
    if not coder.categories:
        return _as_empty(column)
    if codes.min() >= 0:
        return ColumnType("category", coder.categories, spelling), column, codes
    # With a category of their own, missing values do not pass their meaning on to unknown ones.
    found = ColumnType("category", (*coder.categories, None), spelling)
    positions, dtype = list(range(len(coder.categories))), code_dtype(len(found.categories))
    return found, column, recode(codes, positions, dtype, missing=len(positions))


def _as_free_text(
    texts: _Texts, spelling: Spelling | None
) -> tuple[ColumnType, Column, np.ndarray]:
    """Keep as categories only the texts that recur. The others are as good as unseen."""
    found = ColumnType("text", spelling=spelling)
    if recurring := sorted(compress(texts.values, texts.counts > 1)):
        missing = [None] if texts.codes.min() < 0 else []
        found = ColumnType("category", (*recurring, *missing), spelling, is_free_text=True)
    return found, texts.column, found.encode(texts.column)


def _as_wanted(texts: _Texts, wanted: str) -> Inferred:
    """Read texts as the user says, with all that cannot be read so as missing."""
    if wanted == "text":
        return ColumnType("text"), texts.column
    if wanted in ("number", "decimal comma"):
        decimal = "," if wanted == "decimal comma" else None
        found = ColumnType("number", spelling=amounts.learn_spelling(texts.values, decimal))
    else:
        given_format = "" if wanted == "datetime" else wanted
        found = ColumnType("datetime", spelling=Spelling(given_format=given_format))
    parsed = _Parsed(texts, *found.parse_texts(texts.values, is_fit=True))
    if not parsed.is_read.any():
        raise ValueError(
            f"column_types makes it {wanted!r}, but none of its values, such as "
            f"{min(texts.values)!r:.80}, can be read so."
        )
    return replace(found, spelling=parsed.spelling), parsed.column


def _as_dates(texts: _Texts) -> Inferred | None:
    if not texts.may_be(dates.is_date):
        return None
    found = dates.read_instants(texts.values, Spelling(), is_fit=True)
    column = Column("datetime", found.seconds, offsets=found.offsets)
    parsed = _Parsed(texts, column, found.spelling)
    if not parsed.is_convincing:
        return None
    if found.ambiguous is not None:
        if parsed.is_read.sum() == 1:  # One date teaches nothing in either order.
            return None
        raise ambiguity(found.ambiguous.strip(), is_fit=True)
    return ColumnType("datetime", spelling=parsed.spelling), parsed.column


def _as_times(texts: _Texts) -> Inferred | None:
    if not texts.may_be(dates.is_time):
        return None
    candidates = ColumnType("time"), ColumnType("duration")
    readings = {one: _Parsed(texts, *one.parse_texts(texts.values)) for one in candidates}
    best = max(candidates, key=lambda one: readings[one].share)
    parsed = readings[best]
    if not parsed.is_convincing:
        return None
    return replace(best, spelling=parsed.spelling), parsed.column


def _as_numbers(texts: _Texts, is_ordered: bool) -> Inferred | None:
    """Return the type "number", or "category" with a spelling if both readings are offered."""
    if not texts.may_be(amounts.is_amount):
        return None
    spelling = amounts.learn_spelling(texts.values)
    parsed = _Parsed(texts, *ColumnType("number", spelling=spelling).parse_texts(texts.values))
    if parsed.share < _MIN_NUMBER_SHARE:
        return None
    as_numbers = ColumnType("number", spelling=parsed.spelling), parsed.column
    if parsed.is_convincing and (is_ordered or _are_only_numbers(texts, parsed)):
        return as_numbers
    if parsed.is_read.sum() < _FEW_VALUES:
        return None
    return ColumnType("category", spelling=spelling), texts.column


def _are_only_numbers(texts: _Texts, parsed: _Parsed) -> bool:
    """Tell amounts from numbers that could as well be codes."""
    shapes, spelling = amounts.shapes(compress(texts.values, parsed.is_read)), parsed.spelling
    are_plain, has_strays = all(map(amounts.is_plain, shapes)), parsed.share < 1
    are_few = shapes.total() < _FEW_VALUES
    if are_few and spelling.markers:  # The words may be values of their own.
        return False
    has_thousands = spelling.decimal == "." and any("," in shape for shape in shapes)
    has_bounds = any(map(amounts.is_bound, shapes))
    if (amounts.is_symbol(spelling.unit) or has_thousands) and not has_bounds:
        return True
    if any(map(amounts.has_leading_zero, shapes)):
        return False
    if are_few:
        return are_plain and parsed.n_markers > 0
    is_explained = (parsed.n_markers > 0 or not are_plain) and not has_strays
    min_rows = _MIN_ROWS_PER_EXPLAINED_CODE if is_explained else _MIN_ROWS_PER_CODE
    return bool(texts.counts[parsed.is_read].mean() < min_rows)
