import numpy as np

NO_ROWS_SLOT: int
ALL_ROWS_SLOT: int

def number_listings(levels: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

class Conditions:
    n_slots: int
    def __init__(self, n_features: int, n_used: int) -> None: ...
    def add_numeric(self, column: int, thresholds: np.ndarray) -> None: ...
    def add_categorical(
        self, column: int, n_levels: int, levels: np.ndarray, listings: np.ndarray, most_bytes: int
    ) -> int: ...
