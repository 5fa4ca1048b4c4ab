"""Which rows may be used to judge which. Early stopping and the encodings share one answer."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from boostcore._common.sampling import hash_rows
from boostcore._common.selection import values_at_ranks
from boostcore._losses.gradients import HELD_OUT
from boostcore.communicator import ALONE, Communicator

N_FOLDS = 5


class HoldOut(NamedTuple):
    """The rows that one booster learns from and is judged on. The default holds out none.

    `roles` marks rows as in the bag, held out or unused. A frequency table holds out a part of
    each row's weight instead, and then `weights` has the part to learn from and the held-out part.
    """

    roles: np.ndarray | None = None
    weights: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def of_mask(cls, is_held_out: np.ndarray) -> Self:
        return cls(is_held_out * np.uint8(HELD_OUT))


class Strata:
    """Sets of rows that each fold keeps in proportion. With None for `codes`, there is one."""

    def __init__(self, codes: np.ndarray | None, n_rows: int, communicator: Communicator) -> None:
        self._codes, self._communicator = codes, communicator
        self._order: np.ndarray | slice = slice(None)
        counts = np.array([n_rows])
        if codes is not None:
            highest = communicator.greatest(codes.max())
            self._codes = codes.astype(np.min_scalar_type(highest))
            self._order = np.argsort(self._codes, kind="stable").astype(np.int32)
            counts = np.bincount(codes, minlength=highest + 1)
        self._starts, self._sizes = np.append(0, counts.cumsum()), communicator.sum(counts)

    def quantiles(self, values: np.ndarray, level: float) -> np.ndarray:
        """Return for each row the value that a share `level` of its stratum's values lie below."""
        ranks = np.minimum(np.rint(level * self._sizes), self._sizes - 1).astype(np.int64)
        ordered = values[self._order].astype(np.float64)
        found = values_at_ranks(ordered, self._starts, ranks, self._communicator)
        return found if self._codes is None else found[self._codes]

    def reaches(self, keys: np.ndarray, share: float) -> np.ndarray:
        """Mark the rows whose key is not among the lowest `share` of their stratum's.

        A stratum's highest key is always marked, so every class keeps a row to learn from.
        """
        return keys >= self.quantiles(keys, share)


@dataclass(frozen=True)
class Folds:
    """The training rows in an order, of which each fold and each hold-out is a run.

    Attributes
    ----------
    kind : str
        What stays together: "groups", "time", "blocks", "duplicates" or "counts". It is "random"
        if nothing does.
    keys : ndarray
        The order. Rows with equal keys stay together.
    strata : Strata
        Of the things that `keys` orders.
    units : ndarray or None
        Each row's group or block, if `keys` orders those in place of the rows.
    """

    kind: str
    keys: np.ndarray
    strata: Strata
    units: np.ndarray | None = None

    @classmethod
    def of_groups(cls, groups: np.ndarray, seed: int, communicator: Communicator) -> Self:
        n_groups = communicator.greatest(groups.max()) + 1
        return cls("groups", hash_rows(seed, n_groups), Strata(None, n_groups, ALONE), groups)

    @classmethod
    def of_blocks(cls, kind: str, blocks: np.ndarray, communicator: Communicator) -> Self:
        """`blocks` numbers each row's block, from 0 for the earliest and without gaps."""
        numbers = np.arange(communicator.greatest(blocks.max()) + 1)
        # The first fold gets the last block, which is the most like the rows that are to come.
        keys = numbers[::-1] % N_FOLDS * len(numbers) + numbers[::-1]
        return cls(kind, keys, Strata(None, len(numbers), ALONE), blocks)

    @property
    def ties_rows(self) -> bool:
        return self.kind != "random"

    @property
    def are_in_order(self) -> bool:
        """Whether the units are blocks, numbered from the earliest."""
        return self.kind in ("time", "blocks")

    @property
    def numbers(self) -> np.ndarray:
        """Each training row's fold, from 0 to `N_FOLDS` - 1."""
        numbers = np.zeros(len(self.keys), np.uint8)
        for fold in range(1, N_FOLDS):
            numbers += self.strata.reaches(self.keys, fold / N_FOLDS)
        return self._by_row(numbers)

    def held_out(self, share: float, index: int) -> np.ndarray:
        """Mark a share of the training rows, or of their units. Each `index` marks other rows."""
        if self.units is not None:
            share = max(share, 1 / len(self.keys))
        from_start, from_end = (
            self.strata.reaches(self.keys, bound * share) for bound in (index, index + 1)
        )
        return self._by_row(from_start & ~from_end)

    def _by_row(self, values: np.ndarray) -> np.ndarray:
        return values if self.units is None else values[self.units]
