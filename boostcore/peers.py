"""The processes that share a fit, each holding one run of the table's rows."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

_Value = TypeVar("_Value")


class Peers:
    """One process that holds all rows. `LinkedPeers` are several.

    All peers run the same code, so they make the same calls in the same order, and each call
    gives them all the same result. Lower ranks hold earlier rows, and every peer holds some.
    """

    rank = 0
    size = 1

    def combine(self, value: _Value, merge: Callable[[_Value, _Value], _Value]) -> _Value:
        """Merge the peers' values in the order of rank. `merge` must be associative."""
        return value

    def check(self) -> None:
        """Raise if the fit has been called off."""

    def gather(self, value: _Value) -> list[_Value]:
        return self.combine([value], operator.add)

    def join(self, values: np.ndarray) -> np.ndarray:
        """Concatenate the peers' arrays along their last axis."""
        return self.combine(values, lambda first, second: np.concatenate([first, second], axis=-1))

    def sum(self, values: Any) -> Any:
        """Add whole numbers, or others whose sums are exact in any order."""
        return self.combine(values, operator.add)

    def greatest(self, values: Any) -> Any:
        return self.combine(values, np.maximum)

    def least(self, values: Any) -> Any:
        return self.combine(values, np.minimum)

    def place(self, count: int) -> tuple[int, int]:
        """Given how many things this peer has, return how many come before them, and the total."""
        counts = self.gather(count)
        return sum(counts[: self.rank]), sum(counts)

    def all_reduce(self, words: Any, n_maxima: int) -> None:
        """Replace the first `n_maxima` of a buffer's int64 by maxima, and the others by sums."""

        def merge(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            merged = first + second
            np.maximum(first[:n_maxima], second[:n_maxima], out=merged[:n_maxima])
            return merged

        own = np.frombuffer(words, np.int64)
        own[:] = self.combine(own, merge)


ALONE = Peers()


class LinkedPeers(Peers, ABC):
    """Peers that can send each other values. Each combination takes about log2(size) exchanges."""

    @abstractmethod
    def send(self, rank: int, value: Any) -> None:
        """Send a copy of the value, without waiting for it to be received."""

    @abstractmethod
    def receive(self, rank: int) -> Any: ...

    def combine(self, value: _Value, merge: Callable[[_Value, _Value], _Value]) -> _Value:
        # The first ranks pair up, which leaves a power of two to swap at doubling distances.
        rank, n_steps = self.rank, self.size.bit_length() - 1
        n_pairs = self.size - (1 << n_steps)
        is_paired = rank < 2 * n_pairs
        if is_paired and rank % 2:
            self.send(rank - 1, value)
            return self.receive(rank - 1)
        if is_paired:
            value = merge(value, self.receive(rank + 1))
        place = rank // 2 if is_paired else rank - n_pairs
        for step in range(n_steps):
            other = place ^ (1 << step)
            partner = other + min(other, n_pairs)
            self.send(partner, value)
            theirs = self.receive(partner)
            value = merge(value, theirs) if place < other else merge(theirs, value)
        if is_paired:
            self.send(rank + 1, value)
        return value
