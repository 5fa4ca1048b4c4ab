import numpy as np

from boostcore._predict import Routing
from boostcore._rows import Rows
from boostcore._sieve import Crowns
from boostcore._stored import StoredTrees

class Walk(Routing):
    def __init__(
        self,
        trees: StoredTrees,
        rows: Rows,
        result: np.ndarray,
        chosen: range,
        crowns: Crowns | None = None,
        as_probabilities: bool = False,
    ) -> None: ...
