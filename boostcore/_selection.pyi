import numpy as np

from boostcore.peers import Peers

def quantile(
    values: np.ndarray, weights: np.ndarray | None, level: float, peers: Peers
) -> float: ...
def values_at_ranks(
    values: np.ndarray, starts: np.ndarray, ranks: np.ndarray, peers: Peers
) -> np.ndarray: ...
