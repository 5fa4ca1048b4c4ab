import numpy as np

from boostcore._common.thread_pool import ThreadPool

class ForestQuantiles:
    def __init__(
        self,
        starts: np.ndarray,
        ends: np.ndarray,
        positions: np.ndarray,
        shares: np.ndarray,
        n_targets: int,
        needed: np.ndarray,
    ) -> None: ...
    def run(self, pool: ThreadPool) -> np.ndarray: ...
