"""The categories of a categorical column: finding them, and matching later values to them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import cast

import numpy as np

from boostcore.data.limits import check_text_length
from boostcore.data.readers.codes import recode
from boostcore.data.readers.column import Category, Column, occurring
from boostcore.data.readers.objects import uuid_in
from boostcore.data.table import code_dtype

_LARGEST_SINGLE = float(np.finfo(np.float32).max)
_BOOLEANS = {"false": False, "true": True}
_NUMBER_OR_INTERVAL = re.compile(r"-?\d+(\.0)?|[(\[][^,]+, [^,]+[)\]]")

# A column's categories. If it had missing values at fit, None follows those that are values.
Categories = tuple[Category | None, ...]


def ordered(categories: Collection[Category]) -> tuple[Category, ...]:
    """Order categories by value alone: zero, the other numbers, then text.

    Zero is first so that the cells a sparse matrix leaves out keep the code 0. A number that one
    of the texts spells is left out: a CSV reader can give both for one value in a long column.
    """
    texts = [category for category in categories if isinstance(category, str)]
    numbers = [category for category in categories if not isinstance(category, str)]
    spellings = Counter(map(_spelt_number, texts if numbers else ()))
    numbers = [number for number in numbers if spellings[number] != 1]
    return (*sorted(sorted(numbers), key=bool), *sorted(texts))


def present(categories: Categories) -> tuple[Category, ...]:
    """Leave out the None at the end of categories that have no catch-all."""
    values = categories[:-1] if categories[-1:] == (None,) else categories
    return cast(tuple[Category, ...], values)


class CategoryCoder:
    """Turns the values of one categorical column into positions among its categories.

    If the column `may_hold_numbers`, they are accepted although no category spells one. If it
    `has_catch_all`, an unknown value gets the last position instead of -1. A missing value gets
    the position of None, or -1 if that is no category.
    """

    def __init__(
        self,
        categories: Categories,
        may_hold_numbers: bool = False,
        has_catch_all: bool = False,
    ) -> None:
        self._dtype = code_dtype(len(categories))
        self._unknown = -1
        if has_catch_all:
            categories = categories[:-1]
            self._unknown = len(categories)
        self.positions: dict[Category | None, int] = dict(
            zip(categories, range(len(categories)), strict=True)
        )
        self.positions.setdefault(None, -1)
        self.categories, self._may_hold_numbers = present(categories), may_hold_numbers

    @classmethod
    def learn(cls, column: Column) -> tuple["CategoryCoder", np.ndarray]:
        """Return the coder for the values that occur in `column`, and the column's codes."""
        entries, codes = column.dictionary()
        found = occurring(entries, codes)
        coder = cls(ordered(found))
        if len(coder.categories) < len(found):
            return coder, coder.encode(column)
        positions = [coder.positions.get(entry, -1) for entry in entries]
        return coder, recode(codes, positions, coder._dtype)

    def encode(self, column: Column) -> np.ndarray:
        """Return each row's position among the categories."""
        entries, codes = column.dictionary()
        if column.values.dtype.kind == "f" and column.content == "number":
            self._check_precision(column.values)
        unknown = -2
        positions = [self.positions.get(entry, unknown) for entry in entries]
        if unknown in positions:
            self._check_content(column)
            check_text_length(entry for entry in entries if isinstance(entry, str))
            used = occurring(entries, codes)
            for j, entry in enumerate(entries):
                if positions[j] == unknown:
                    position = self._respell(entry) if entry in used else -1
                    positions[j] = position if position >= 0 else self._unknown
        return recode(codes, positions, self._dtype, missing=self.positions[None])

    def _check_content(self, column: Column) -> None:
        """Refuse a column in which no value could ever match."""
        has_text = isinstance(self.categories[-1], str)
        if column.content == "text":
            is_foreign = not has_text
        else:
            has_numbers = self._may_hold_numbers or not isinstance(self.categories[0], str)
            is_foreign = not (has_numbers or self._spelt_numbers)
        if is_foreign and not column.is_all_missing():
            raise ValueError(
                f"it holds {column.content} values, but was fitted with categories such as "
                f"{self.categories[0]!r}."
            )

    def _check_precision(self, numbers: np.ndarray) -> None:
        """Refuse floats that are too short for the fitted identifiers, and so have rounded them."""
        dtype = numbers.dtype
        if not (abs(numbers) >= 2.0 ** (np.finfo(dtype).nmant + 1)).any():
            return
        for number in (*self.categories, *self._spelt_numbers):
            is_identifier = isinstance(number, int) and abs(number) < _LARGEST_SINGLE
            if is_identifier and float(dtype.type(number)) != number:
                raise ValueError(
                    f"it holds {dtype} values, which cannot hold identifiers such as {number} "
                    "exactly. Pass them as integers or as text."
                )

    def _respell(self, value: Category) -> int:
        """Match 7 with "7": a CSV reader picks either, depending on the other rows of its file."""
        if isinstance(value, str):
            has_numbers = not isinstance(self.categories[0], str)
            position = self.positions.get(_spelt_number(value), -1) if has_numbers else -1
            if position < 0 and _NUMBER_OR_INTERVAL.fullmatch(value):
                position = self._whole_texts.get(_as_whole(value), -1)
            return position if position >= 0 else self._normalised.get(_normalise(value), -1)
        matches = self._spelt_numbers.get(value)
        if matches is None:
            return self._match_rounded(value)
        if len(matches) > 1:
            spellings = " or ".join(repr(self.categories[position]) for position in matches)
            raise ValueError(f"the number {value} could be the category {spellings}; pass text.")
        return matches[0]

    def _match_rounded(self, value: float) -> int:
        """Match 0.1 with the float32 nearest to it, whichever of them was fitted."""
        if abs(value) >= _LARGEST_SINGLE or (isinstance(value, int) and not self._are_singles):
            return -1
        return self.positions.get(_single(value), self._singles.get(value, -1))

    @cached_property
    def _are_singles(self) -> bool:
        """Whether the categories may be float32 values, which round long identifiers."""
        numbers = (one for one in self.categories if not isinstance(one, str))
        return all(abs(one) < _LARGEST_SINGLE and _single(one) == one for one in numbers)

    @cached_property
    def _normalised(self) -> dict[str, int]:
        """The position of each text by its normal form, or -1 if several have that form."""
        positions: dict[str, int] = {}
        for position, category in enumerate(self.categories):
            if isinstance(category, str):
                key = _normalise(category)
                positions[key] = -1 if key in positions else position
        return positions

    @cached_property
    def _whole_texts(self) -> dict[str, int]:
        texts = ((x, j) for j, x in enumerate(self.categories) if isinstance(x, str))
        return {_as_whole(text): j for text, j in texts if _NUMBER_OR_INTERVAL.fullmatch(text)}

    @cached_property
    def _singles(self) -> dict[float, int]:
        return {_single(x): j for j, x in enumerate(self.categories) if isinstance(x, float)}

    @cached_property
    def _spelt_numbers(self) -> dict[Category, list[int]]:
        spelt: dict[Category, list[int]] = {}
        for position, category in enumerate(self.categories):
            if isinstance(category, str) and (number := _spelt_number(category)) is not None:
                spelt.setdefault(number, []).append(position)
        return spelt


def _normalise(text: str) -> str:
    """Make texts equal that differ only in case, in spaces or in their Unicode form."""
    if not text.isprintable():  # Models of format 1 hold a UUID's bytes as text.
        with suppress(UnicodeEncodeError):
            text = uuid_in(text.encode(errors="surrogateescape")) or text
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _as_whole(text: str) -> str:
    """Beside a missing value, pandas writes 7 as "7.0" and the interval (0, 7] as "(0.0, 7.0]"."""
    return text.replace(".0,", ",").replace(".0]", "]").replace(".0)", ")").removesuffix(".0")


def _spelt_number(text: str) -> Category | None:
    if "_" in text:  # a separator to Python, but to no CSV reader
        return None
    for parse in (int, float):
        try:
            number = parse(text)
        except ValueError:
            continue
        return number if number == number else None
    return _BOOLEANS.get(text.lower())


def _single(number: float) -> float:
    return float(np.float32(number))
