import numpy as np

from boostcore._columns import Columns
from boostcore._team import Team
from boostcore.model.ensemble import Ensemble

def walk_trees(
    ensemble: Ensemble,
    trees: range,
    columns: Columns,
    scores: np.ndarray | None,
    leaves: np.ndarray | None,
    team: Team,
) -> None: ...
