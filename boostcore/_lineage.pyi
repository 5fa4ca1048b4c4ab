import numpy as np

from boostcore._stored import StoredTrees
from boostcore._team import Team

class Lineage:
    leaf_nodes: np.ndarray
    def __init__(self, trees: StoredTrees) -> None: ...
    def nodes(self, leaves: np.ndarray, team: Team) -> np.ndarray: ...
    def paths(self, leaves: np.ndarray, team: Team) -> tuple[np.ndarray, np.ndarray]: ...
