from collections.abc import Sequence

import numpy as np

from boostcore._columns import Columns
from boostcore._team import Team

def assign_bins(
    columns: Columns,
    edges: Sequence[np.ndarray | None],
    n_bins: Sequence[int],
    codes: Sequence[np.ndarray],
    team: Team,
) -> None: ...
def assign_stored_bins(
    stored: Columns,
    starts: np.ndarray,
    stops: np.ndarray,
    edges: Sequence[np.ndarray | None],
    n_bins: Sequence[int],
    codes: np.ndarray,
    team: Team,
) -> None: ...
def join_codes(
    first: np.ndarray, second: np.ndarray, most_pairs: int
) -> tuple[np.ndarray, np.ndarray] | None: ...
def interleave(lanes: Sequence[np.ndarray], panel: np.ndarray, team: Team) -> None: ...
def find_common_bin(codes: np.ndarray, n_bins: int) -> tuple[int, float]: ...
