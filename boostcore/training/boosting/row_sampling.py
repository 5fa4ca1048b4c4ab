"""Drawing the rows that each round learns from."""

from functools import reduce

import numpy as np

from boostcore._common.sampling import derive_key, draw_by_gradient, draw_rows
from boostcore._common.thread_pool import ThreadPool
from boostcore.training.boosting.rows import RowState
from boostcore.training.boosting.settings import BoostingSettings

# Sampling by gradient spreads this part of the sample evenly, which bounds the rows' weights.
_EVEN_PART = 0.25


def _key(settings: BoostingSettings, number: int) -> int:
    return derive_key(derive_key(settings.seed, number), 0)


def chance_line(sizes: np.ndarray, share: float, even_part: float) -> tuple[float, float]:
    """Return the chance at a gradient of 0, and its rise per unit of gradient.

    Capped at 1, the chances of rows with gradients of these `sizes` then average `share`, of which
    `even_part` is spread evenly.
    """
    positive = np.sort(sizes[sizes > 1e-30])
    if not len(positive):
        return share, 0.0
    min_chance = even_part * share
    to_share = (share - min_chance) * len(sizes)
    # The total is the least over how many of the largest rows are counted at the cap.
    left = to_share - (1 - min_chance) * np.arange(len(positive) - 1, -1, -1)
    return min_chance, float((left / positive.cumsum(dtype=np.float64)).max())


class EvenBags:
    """Every training row has the same chance. Each bag is drawn a round ahead."""

    def __init__(
        self, rows: RowState, first_row: int, settings: BoostingSettings, first_round: int
    ) -> None:
        assert rows.roles is not None and rows.next_roles is not None  # noqa: PT018
        self._roles, self._next_roles, self._settings = rows.roles, rows.next_roles, settings
        self._first_row = first_row
        self._draw_next(first_round)

    def draw(self, number: int, pool: ThreadPool) -> None:
        self._roles[:] = self._next_roles
        self._draw_next(number + 1)

    def _draw_next(self, number: int) -> None:
        settings = self._settings
        draw_rows(self._next_roles, self._first_row, settings.subsample, _key(settings, number))


class GradientBags:
    """A row's chance grows with its gradient, and its entry in `weights` makes up for that."""

    def __init__(self, rows: RowState, first_row: int, settings: BoostingSettings) -> None:
        self._rows, self._settings, self._sample = rows, settings, rows.spaced()
        self._first_row = first_row
        self.weights = np.empty(rows.scores.shape[1], np.float32)
        self.largest_weight = 2 * rows.largest_weight / (_EVEN_PART * settings.subsample)

    def draw(self, number: int, pool: ThreadPool) -> None:
        rows = self._rows
        assert rows.roles is not None
        sizes = reduce(np.add, abs(rows.gradients.take(self._sample, axis=1)))
        sizes = rows.communicator.join(sizes)
        min_chance, slope = chance_line(sizes, self._settings.subsample, _EVEN_PART)
        draw_by_gradient(
            rows.gradients,
            rows.hessians,
            rows.weights,
            self.weights,
            rows.roles,
            self._first_row,
            min_chance,
            slope,
            _key(self._settings, number),
            pool,
        )
