"""Completing the queries whose rows are divided among peers."""

import numpy as np

from boostcore.peers import Peers


class WholeQueries:
    """Extends a peer's rows by those that other peers hold of its queries, in the table's order.

    `own` is where its own rows then lie. In a table that is sorted by query, few are added.
    """

    def __init__(self, queries: np.ndarray, peers: Peers) -> None:
        counts = np.bincount(queries, minlength=peers.greatest(queries.max()) + 1)
        self._peers, self._offered = peers, np.flatnonzero((counts != peers.sum(counts))[queries])
        offers = peers.gather(queries[self._offered])
        self._wanted = [np.flatnonzero(counts[offer]) for offer in offers]
        self._is_divided = any(map(len, offers))
        n_before = sum(map(len, self._wanted[: peers.rank]))
        self.own = slice(n_before, n_before + len(queries))

    def extend(self, values: np.ndarray) -> np.ndarray:
        if not self._is_divided:
            return values
        pieces = list(map(np.take, self._peers.gather(values[self._offered]), self._wanted))
        pieces[self._peers.rank] = values
        return np.concatenate(pieces)
