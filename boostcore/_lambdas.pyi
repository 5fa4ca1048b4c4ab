import numpy as np

from boostcore._team import Team

class Queries:
    def __init__(
        self,
        order: np.ndarray,
        starts: np.ndarray,
        gains: np.ndarray,
        discounts: np.ndarray,
        cutoff: int,
        depth: int,
        team: Team,
    ) -> None: ...
    def evaluate(
        self,
        scores: np.ndarray,
        weights: np.ndarray | None = None,
        passive: np.ndarray | None = None,
        gradients: np.ndarray | None = None,
        hessians: np.ndarray | None = None,
    ) -> np.ndarray: ...
