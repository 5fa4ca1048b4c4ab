"""How one column was read at fit, and reading later values of it in the same way."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from boostcore.data.categories import Categories, CategoryCoder
from boostcore.data.limits import check_text_length
from boostcore.data.readers.column import Column, missing_numbers
from boostcore.data.spellings import amounts, dates
from boostcore.data.spellings.spelling import Spelling, is_marker

Kind = Literal["number", "datetime", "duration", "time", "category", "text", "empty"]

# In a column that was text at fit too, this share of a batch's cells may be unreadable.
_MAX_UNREADABLE = 0.1
_TIME_READERS = {"time": dates.read_time_of_day, "duration": dates.read_duration}


@dataclass(frozen=True)
class ColumnType:
    """One column's entries in a `Schema`.

    A categorical or text column has a `spelling` if its texts are also read as numbers. In a
    categorical one that `is_free_text`, only the texts that recur are categories.
    """

    kind: Kind
    categories: Categories = ()
    spelling: Spelling | None = None
    has_catch_all: bool = False
    is_free_text: bool = False

    @cached_property
    def coder(self) -> CategoryCoder:
        return CategoryCoder(self.categories, self.spelling is not None, self.has_catch_all)

    @property
    def holds_text(self) -> bool:
        # Categories that are text come last, but for None and a catch-all.
        return self.kind == "text" or any(isinstance(one, str) for one in self.categories[-3:])

    def parse(self, column: Column) -> Column:
        """Return the numbers, dates or times that a column spells, if it is fitted as those."""
        if self.kind in ("category", "text", "empty") or column.content == self.kind:
            return column
        # A CSV reader makes an integer of "20141013".
        is_spelled = column.content == "text" or (column.content == "number" and self.spelling)
        if not is_spelled or column.is_all_missing():
            return column
        texts, codes = column.texts()
        parsed, _ = self.parse_texts(texts)
        self._check_readable(column.content, texts, codes, np.isnan(parsed.values))
        parsed.codes = codes
        return parsed

    def parse_texts(self, texts: list[str], is_fit: bool = False) -> tuple[Column, Spelling]:
        """Return a value for each text, or NaN, and the spelling that they have."""
        kind, spelling = self.kind, self.spelling or Spelling()
        if kind == "datetime":
            found = dates.read_instants(texts, spelling, is_fit)
            if found.ambiguous is not None:
                raise ambiguity(found.ambiguous, is_fit)
            return Column(kind, found.seconds, offsets=found.offsets), found.spelling
        if kind in ("time", "duration"):
            values = np.fromiter(map(_TIME_READERS[kind], texts), np.float64, len(texts))
            return Column(kind, values), spelling
        numbers = amounts.read_amounts(texts, spelling.decimal, spelling.unit)
        return Column("number", numbers), spelling

    def encode(self, column: Column) -> np.ndarray:
        """Return the feature that the trees split on, for a column that `parse` gave."""
        kind = self.kind
        if kind == "category":
            return self.coder.encode(column)
        if kind == "text":
            check_text_length(column.texts()[0])
        elif column.content == kind or (kind == "empty" and column.content == "number"):
            return column.numbers()
        elif kind != "empty" and not column.is_all_missing():
            raise ValueError(f"it holds {column.content} values, but held {kind} values at fit.")
        return missing_numbers(len(column))

    def _check_readable(
        self, content: str, texts: list[str], codes: np.ndarray, is_unread: np.ndarray
    ) -> None:
        fault = f"it holds {content} values, but held {self.kind} values at fit"
        if not is_unread.any():
            # A CSV reader leaves numbers as text only for a reason. Without one, this is likelier
            # to be another column, such as one of codes.
            if self.kind == "number" and not self.spelling and all(map(amounts.is_plain, texts)):
                raise ValueError(f"{fault}.")
            return
        counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
        markers = self.spelling.markers if self.spelling else ()
        strays = [
            index
            for index in np.flatnonzero(is_unread & (counts > 0)).tolist()
            if not is_marker(texts[index]) and texts[index] not in markers
        ]
        allowed = _MAX_UNREADABLE * counts.sum() if self.spelling else 0
        if counts[strays].sum() > allowed:
            raise ValueError(f"{fault}, and {texts[strays[0]]!r:.80} cannot be read as one.")


def ambiguity(text: str, is_fit: bool) -> ValueError:
    remedy = "Write the dates as at fit, or as 2011-01-31."
    if is_fit:
        remedy = "Give its format in column_types, such as '%d/%m/%Y', '%m/%d/%Y' or '%y/%m/%d'."
    return ValueError(
        f"nothing tells the day from the month or the year in dates such as {text!r}. {remedy}"
    )
