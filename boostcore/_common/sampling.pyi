import numpy as np

from boostcore._common.thread_pool import ThreadPool

def derive_key(key: int, position: int) -> int: ...
def draw_counts(
    key: int, n_rows: int, n_draws: int, weights: np.ndarray | None = None
) -> np.ndarray: ...
def draw_uniform(key: int, n_draws: int) -> np.ndarray: ...
def hash_rows(key: int, n_rows: int, first_row: int = 0) -> np.ndarray: ...
def draw_rows(roles: np.ndarray, first_row: int, share: float, key: int) -> None: ...
def draw_by_gradient(
    gradients: np.ndarray,
    hessians: np.ndarray,
    weights: np.ndarray | None,
    drawn_weights: np.ndarray,
    roles: np.ndarray,
    first_row: int,
    min_chance: float,
    slope: float,
    key: int,
    pool: ThreadPool,
) -> None: ...
def mix_hashes(key: int, row_hashes: np.ndarray) -> np.ndarray: ...
