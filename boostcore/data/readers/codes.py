"""Passes over integer codes, in which -1 marks a missing value.

NumPy widens every index to 64 bits. Codes that fit a byte go through the searches and
translations of `bytes` instead, which are several times faster.
"""

import numpy as np

BYTE_CODES = 128


def recode(
    codes: np.ndarray, positions: list[int], dtype: np.dtype, missing: int = -1
) -> np.ndarray:
    """Replace each code by its entry in `positions`. -1 becomes `missing`."""
    if len(positions) > BYTE_CODES or dtype.itemsize > 1:
        return np.array([*positions, missing], dtype).take(codes)
    table = np.array(positions, np.int8).tobytes().ljust(256, np.int8(missing).tobytes())
    return np.frombuffer(_as_bytes(codes).translate(table), np.int8)


def example_rows(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """Return for each code a row that has it, or -1 if none does."""
    if n_codes <= BYTE_CODES:
        return np.fromiter(map(_as_bytes(codes).find, range(n_codes)), np.intp, n_codes)
    rows = np.full(n_codes + 1, -1)
    rows[codes] = np.arange(len(codes))
    return rows[:-1]


def _as_bytes(codes: np.ndarray) -> bytearray:
    return bytearray(np.ascontiguousarray(codes, np.int8).data)
