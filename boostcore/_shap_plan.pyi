import numpy as np

from boostcore._stored import StoredTrees

class ShapPlan:
    n_players: int
    expected_scores: np.ndarray
    def __init__(self, trees: StoredTrees, players: np.ndarray) -> None: ...
