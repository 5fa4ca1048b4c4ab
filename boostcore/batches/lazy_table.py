"""A query as a table that can be read many times, and is checked to be the same each time."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import narwhals as nw
import numpy as np

from boostcore._common.sampling import mix_hashes
from boostcore.batches.queries import Query
from boostcore.data.assembly import BAD_VALUES
from boostcore.data.readers.containers import open_frame
from boostcore.data.row_hashes import as_numbers

# A batch has about this many cells, but enough rows to repay the fixed cost of each column.
BATCH_CELLS, MIN_BATCH_ROWS = 1 << 21, 8192
_MAX_BATCH_ROWS = 1 << 18
_ROW_KEY = np.uint64(0x9E3779B97F4A7C15)
_ADVICE = "Sort it by columns that tell all rows apart, write it to a file, or collect it."


class LazyTable:
    """Some of a query's columns. `name` is that of the argument that it was passed as."""

    def __init__(self, query: Query, name: str) -> None:
        self.name, self.order, self.columns = name, query.order(), query.columns()
        if self.order.undefined_by is not None:
            raise ValueError(
                f"{name} comes from {self.order.undefined_by}, which may give its rows in any "
                f"order, so they cannot be matched to targets or predictions. {_ADVICE}"
            )
        self._query, self._all_columns = query, self.columns
        self._batch_rows = min(
            max(BATCH_CELLS // max(len(self.columns), 1), MIN_BATCH_ROWS), _MAX_BATCH_ROWS
        )
        # What the first reading of each column gave. All selections of the query share this.
        self._checksums: dict[str | None, int] = {}
        # Columns that are read only to check that their earlier reading matches this one.
        self._compared: list[str] = []

    def select(self, columns: Sequence[str]) -> Self:
        selection = copy.copy(self)
        selection.columns = list(columns)
        return selection

    def split_off(self, columns: Sequence[str]) -> tuple[Self, Any]:
        """Return the table without some columns, and a frame of those.

        Every reading of the rest checks that it has its rows in the order of the frame.
        """
        rest = self.select([name for name in self.columns if name not in columns])
        rest._compared = [*self._compared, *columns]
        return rest, concatenate(list(self.select(columns).batches()))

    def batches(self) -> Iterator[Any]:
        """Yield frames of consecutive rows, and raise if they are not those of an earlier reading.

        That may show only after the last batch, so use nothing before the iteration has ended.
        """
        wanted = [*self.columns, *self._compared]
        are_all = sorted(wanted) == sorted(self._all_columns)
        self.release_memory()
        frames = self._query.run(None if are_all else wanted, self._batch_rows)
        n_rows, checksums = 0, Counter[str | None]()
        for batch in _resized(frames, self._batch_rows):
            checksums.update(_checksums(batch, n_rows))
            n_rows += len(batch)
            if n_rows > self._checksums.get(None, n_rows):
                raise self._changed()
            yield _without(batch, self._compared)
        checksums[None] = n_rows
        if any(self._checksums.setdefault(key, one) != one for key, one in checksums.items()):
            raise self._changed()
        if not n_rows:
            raise ValueError(f"{self.name} has 0 sample(s) while a minimum of 1 is required.")

    def count_rows(self) -> int:
        """Read the table, so that the next reading has one to be compared with."""
        return sum(map(len, self.batches()))

    def collect(self) -> Any:
        """Return all rows as one frame, once a second reading has confirmed them."""
        self.count_rows()
        return concatenate(list(self.batches()))

    def release_memory(self) -> None:
        """Call this once nothing refers to the last batch."""
        self._query.release_memory()

    def _changed(self) -> ValueError:
        return ValueError(
            f"{self.name} gave other rows, or the same in another order, when it was read again, "
            f"so they cannot be matched to targets or predictions. {_ADVICE}"
        )


def concatenate(frames: Sequence[Any]) -> Any:
    """Put frames of one library below each other."""
    if len(frames) == 1:
        return frames[0]
    return nw.concat([nw.from_native(one, eager_only=True) for one in frames]).to_native()


def _without(frame: Any, columns: list[str]) -> Any:
    return nw.from_native(frame, eager_only=True).drop(columns).to_native() if columns else frame


def _resized(frames: Iterable[Any], batch_rows: int) -> Iterator[Any]:
    """Cut long frames, and join short ones, such as those of small files or after a filter."""
    held, n_held = [], 0
    for frame in frames:
        for start in range(0, len(frame), batch_rows):
            held.append(frame.slice(start, batch_rows))
            n_held += len(held[-1])
            if 2 * n_held >= batch_rows:
                yield concatenate(held)
                held, n_held = [], 0
    if held:
        yield concatenate(held)


def _checksums(batch: Any, first_row: int) -> dict[str | None, int]:
    """Sum a hash of each cell's value and row, which the batches' lengths do not affect."""
    opened, checksums = open_frame(batch, for_reading=False), Counter[str | None]()
    assert opened is not None
    row_keys = np.arange(first_row, first_row + len(batch), dtype=np.uint64) * _ROW_KEY
    for j, label in enumerate(opened.labels or ()):
        try:
            bits = as_numbers(opened.read(opened.series(j))).view(np.uint64)
        except BAD_VALUES:  # Whatever uses the column refuses it, with a better message.
            continue
        checksums[label] += int(mix_hashes(0, bits + row_keys).sum(dtype=np.uint64))
    return checksums
