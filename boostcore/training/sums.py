"""Sums and means over all peers' rows, with the same bits however the rows are shared."""

import math

import numpy as np

from boostcore._sums import total
from boostcore.peers import Peers


def mean(values: np.ndarray, weights: np.ndarray | None, peers: Peers) -> float:
    if weights is None:
        return total(np.ascontiguousarray(values), peers) / peers.sum(len(values))
    return total(np.multiply(values, weights, dtype=float), peers) / total(weights, peers)


def on_grid(values: np.ndarray, peers: Peers) -> np.ndarray:
    """Round the values so little that any sum of them is exact in float64."""
    largest = peers.greatest(float(abs(values).max(initial=0)))
    exponent = 53 - math.frexp(largest)[1] - peers.sum(len(values)).bit_length()
    return np.ldexp(np.trunc(np.ldexp(values, exponent, dtype=float)), -exponent)


def totals_by(
    codes: np.ndarray, weights: np.ndarray | None, n_codes: int, peers: Peers
) -> np.ndarray:
    """Return the weight of each code's rows, however far the weights lie apart."""
    if weights is None:
        return peers.sum(np.bincount(codes, minlength=n_codes))
    totals, left = np.zeros(n_codes), weights
    while peers.greatest(left.any()):
        coarse = on_grid(left, peers)
        totals += peers.sum(np.bincount(codes, coarse, n_codes))
        left = left - coarse
    return totals
