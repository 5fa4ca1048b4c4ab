import numpy as np

from boostcore._inference.batch import Routing
from boostcore._inference.conditions import Conditions
from boostcore._inference.rows import Rows
from boostcore._inference.stored_trees import StoredTrees

MAX_TOP_SPLITS: int
MAX_WHOLE_LEAVES: int

class TreeTops:
    are_whole: bool
    splits: memoryview
    def __init__(self, trees: StoredTrees, max_splits: int) -> None: ...
    def use_slots(self, conditions: Conditions, slots: np.ndarray) -> None: ...

class BitsetTraversal(Routing):
    def __init__(
        self,
        trees: StoredTrees,
        rows: Rows,
        result: np.ndarray,
        tree_tops: TreeTops,
        as_probabilities: bool,
    ) -> None: ...
