import numpy as np

from boostcore._team import Team

def derive_key(key: int, position: int) -> int: ...
def hash_rows(key: int, n_rows: int) -> np.ndarray: ...
def draw_rows(roles: np.ndarray, share: float, key: int) -> None: ...
def draw_by_gradient(
    gradients: np.ndarray,
    hessians: np.ndarray,
    weights: np.ndarray | None,
    drawn_weights: np.ndarray,
    roles: np.ndarray,
    least_chance: float,
    slope: float,
    key: int,
    team: Team,
) -> None: ...
