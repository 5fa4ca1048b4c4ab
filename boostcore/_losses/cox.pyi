import numpy as np

from boostcore._common.thread_pool import ThreadPool

class RiskSets:
    def __init__(
        self,
        groups: np.ndarray,
        weights: np.ndarray,
        set_starts: np.ndarray,
        n_events: np.ndarray,
        event_weights: np.ndarray,
        is_efron: bool,
    ) -> None: ...
    def evaluate(
        self, scores: np.ndarray, gradients: np.ndarray, hessians: np.ndarray, pool: ThreadPool
    ) -> list[float]: ...
    def baseline(self) -> tuple[np.ndarray, np.ndarray]: ...
