"""Noticing a column of measurements that a reader took for text."""

import re
from itertools import islice

from boostcore.data.column import Level

_NUMBER = re.compile(r" *[-+]?[\d.,]*\d([eE][-+]?\d+)?")
# With a point, a decimal comma or thousands commas. Plain whole numbers could be identifiers.
_MEASUREMENT = re.compile(r" *[-+]?(\d*[.,]0*[1-9]\d*|\d{1,3}(,\d{3})+(\.\d+)?)([eE][-+]?\d+)?")
_LEAST_LEVELS, _MOST_ROWS_PER_LEVEL, _LEAST_SHARE = 50, 4, 0.7


def refuse_measurements(levels: tuple[Level, ...], n_rows: int) -> None:
    """Raise if the levels mostly spell measurements, and repeat too rarely to be learned."""
    if len(levels) < max(_LEAST_LEVELS, n_rows / _MOST_ROWS_PER_LEVEL):
        return
    sample = [str(level) for level in levels[:: len(levels) // _LEAST_LEVELS]]
    found = list(filter(_MEASUREMENT.fullmatch, sample))
    if len(found) >= _LEAST_SHARE * len(sample):
        strays = (level for level in reversed(levels) if not _NUMBER.fullmatch(str(level)))
        cause = "".join(f", probably because of {stray!r}" for stray in islice(strays, 1))
        raise ValueError(
            f"it holds numbers such as {found[0]} as text{cause}. Read it as numbers, or name it "
            "in categorical_features."
        )
