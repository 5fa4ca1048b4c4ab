import numpy as np

from boostcore._stored import StoredTrees

class RowScorer:
    def __init__(self, trees: StoredTrees) -> None: ...
    def score(
        self, values: np.ndarray | tuple[np.ndarray, ...], as_probabilities: bool
    ) -> np.ndarray: ...
    def score_floats(self, given: object, as_probabilities: bool, /) -> np.ndarray | None: ...
