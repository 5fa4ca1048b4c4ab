"""The distinct questions that an ensemble's splits ask of a row, laid out for `_conditions`."""

from typing import NamedTuple

import numpy as np

from boostcore._conditions import ALL_ROWS_SLOT, NO_ROWS_SLOT, Conditions, number_listings
from boostcore._tree import CATEGORICAL_FLAG, FEATURE_BITS, MISSING_LEFT_FLAG
from boostcore.model.ensemble import Ensemble

# Tables of levels by listings may take this much, or twice what the listings themselves take.
_LEVEL_TABLE_BYTES = 64 << 20
# Each thread holds a vector for every slot.
_MOST_SLOTS = 1 << 21


class SplitSlots(NamedTuple):
    """For each split, two slots of `conditions` that differ in the rows that go right."""

    conditions: Conditions
    first: np.ndarray
    second: np.ndarray


def plan_conditions(ensemble: Ensemble, chosen: np.ndarray) -> SplitSlots | None:
    """Give each distinct condition of the `chosen` splits a slot, unless memory forbids it."""
    flags = ensemble.splits["feature_and_flags"][chosen]
    thresholds, features = ensemble.splits["threshold"][chosen], flags & FEATURE_BITS
    is_categorical = flags & CATEGORICAL_FLAG != 0
    first, second = np.empty((2, len(flags)), np.uint32)
    spare_bytes = max(_LEVEL_TABLE_BYTES, 2 * ensemble.levels.nbytes)

    narrow = features.astype(np.min_scalar_type(len(ensemble.n_levels)))  # For a radix sort.
    order = np.argsort(narrow, kind="stable")
    starts = np.flatnonzero(np.diff(features[order], prepend=-1))
    conditions = Conditions(len(ensemble.n_levels), len(starts))
    for splits in np.split(order, starts)[1:]:
        feature, slot = features[splits[0]], conditions.n_slots
        if is_categorical[splits[0]]:
            places = thresholds[splits].astype(np.int64)
            numbers, listings = number_listings(ensemble.levels, places)
            n_levels = ensemble.n_levels[feature]
            spare_bytes -= conditions.add_categorical(
                feature, n_levels, ensemble.levels, listings, spare_bytes
            )
            if spare_bytes < 0:
                return None
            first[splits], second[splits] = slot + numbers, ALL_ROWS_SLOT
        else:
            distinct, ranks = np.unique(thresholds[splits], return_inverse=True)
            conditions.add_numeric(feature, distinct)
            first[splits], second[splits] = slot + 1 + ranks, slot + 1 + len(distinct)
    if conditions.n_slots > _MOST_SLOTS:
        return None
    second[flags & MISSING_LEFT_FLAG != 0] = NO_ROWS_SLOT
    return SplitSlots(conditions, first, second)
