import numpy as np

from boostcore._conditions import Conditions
from boostcore._predict import Routing
from boostcore._rows import Rows
from boostcore._stored import StoredTrees

MOST_SIEVE_LEAVES: int

class SievePlan:
    def __init__(
        self, trees: StoredTrees, conditions: Conditions, first: np.ndarray, second: np.ndarray
    ) -> None: ...

class Sieve(Routing):
    def __init__(
        self, trees: StoredTrees, rows: Rows, result: np.ndarray, plan: SievePlan
    ) -> None: ...
