import numpy as np

def check_splits(
    words: np.ndarray, tree_starts: np.ndarray, n_levels: np.ndarray, levels: np.ndarray
) -> None: ...
