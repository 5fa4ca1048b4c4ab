from collections.abc import Sequence

import numpy as np

from boostcore._common.thread_pool import ThreadPool
from boostcore._table.columns import Columns

def assign_bins(
    columns: Columns,
    edges: Sequence[np.ndarray | None],
    n_bins: Sequence[int],
    codes: Sequence[np.ndarray],
    pool: ThreadPool,
) -> None: ...
def assign_stored_bins(
    stored: Columns,
    starts: np.ndarray,
    stops: np.ndarray,
    edges: Sequence[np.ndarray | None],
    n_bins: Sequence[int],
    codes: np.ndarray,
    pool: ThreadPool,
) -> None: ...
def join_codes(
    first: np.ndarray, second: np.ndarray, max_pairs: int
) -> tuple[np.ndarray, np.ndarray] | None: ...
def interleave(bundles: Sequence[np.ndarray], block: np.ndarray, pool: ThreadPool) -> None: ...
def count_codes(codes: np.ndarray, n_bins: int) -> np.ndarray: ...
def find_common_bin(codes: np.ndarray, n_bins: int) -> tuple[int, float]: ...
