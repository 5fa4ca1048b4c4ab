from collections.abc import Sequence

import numpy as np

from boostcore._columns import Columns
from boostcore._team import Team

def find_edges(
    table: Columns,
    sample: Columns,
    features: Sequence[int] | np.ndarray,
    max_bins: int,
    team: Team,
    n_zeros: int = 0,
    n_sampled_zeros: int = 0,
) -> list[np.ndarray]: ...
