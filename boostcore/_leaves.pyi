import numpy as np

from boostcore._splitter import HistogramGrower

def sum_leaves(
    grower: HistogramGrower, weights: np.ndarray | None, largest_weight: float
) -> np.ndarray: ...
def add_to_scores(grower: HistogramGrower, values: np.ndarray, scores: np.ndarray) -> None: ...
