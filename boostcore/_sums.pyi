import numpy as np

from boostcore.peers import Peers

def total(values: np.ndarray, peers: Peers) -> float: ...
