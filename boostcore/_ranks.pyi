import numpy as np

from boostcore._columns import Columns
from boostcore._team import Team

class RankedTable:
    n_rows: int
    n_features: int
    spaced: bool
    def __init__(
        self,
        columns: Columns,
        n_rows: int,
        n_levels: np.ndarray,
        spaced: bool,
        team: Team,
        starts: np.ndarray | None = None,
        stored_rows: np.ndarray | None = None,
        lazy: bool = False,
    ) -> None: ...
