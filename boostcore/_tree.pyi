import numpy as np

from boostcore.training.limits import GrowthLimits

SPLIT_DTYPE: np.dtype
MISSING_LEFT_FLAG: int
CATEGORICAL_FLAG: int
FEATURE_BITS: int

class Grower:
    def __init__(self, limits: GrowthLimits) -> None: ...
    def export(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
