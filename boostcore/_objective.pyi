import numpy as np

from boostcore._loss import LossKernel
from boostcore._team import Team

def evaluate(
    kernel: LossKernel,
    targets: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray | None,
    largest_weight: float,
    roles: np.ndarray | None,
    next_roles: np.ndarray | None,
    gradients: np.ndarray,
    hessians: np.ndarray,
    team: Team,
) -> list[float]: ...
