import numpy as np

from boostcore._conditions import Conditions
from boostcore._predict import Routing
from boostcore._rows import Rows
from boostcore._stored import StoredTrees

MOST_CROWN_SPLITS: int

class Crowns:
    are_whole: bool
    splits: memoryview
    def __init__(self, trees: StoredTrees) -> None: ...
    def use_slots(self, conditions: Conditions, slots: np.ndarray) -> None: ...

class Sieve(Routing):
    def __init__(
        self,
        trees: StoredTrees,
        rows: Rows,
        result: np.ndarray,
        crowns: Crowns,
        as_probabilities: bool,
    ) -> None: ...
