import numpy as np

from boostcore._hist.grower import HistogramGrower

def sample_next_tree(
    grower: HistogramGrower,
    chances: tuple[float, float, float] | None,
    certain: np.ndarray | None,
    key: int,
) -> None: ...
def sum_routed_leaves(
    grower: HistogramGrower, leaves: np.ndarray, weights: np.ndarray | None, largest_weight: float
) -> np.ndarray: ...
def add_routed_to_scores(
    grower: HistogramGrower, leaves: np.ndarray, values: np.ndarray, scores: np.ndarray
) -> None: ...
