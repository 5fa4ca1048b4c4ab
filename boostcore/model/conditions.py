"""The distinct conditions of an ensemble's splits, so that each is evaluated once per row."""

from typing import NamedTuple

import numpy as np

from boostcore._inference.conditions import Conditions, number_listings
from boostcore._tree import CATEGORICAL_FLAG, FEATURE_BITS, MISSING_LEFT_FLAG
from boostcore.model.ensemble import Ensemble

# The look-up tables of categorical splits may take this much, or twice their lists of categories.
_CATEGORY_TABLE_BYTES = 64 << 20
# Each thread holds 64 bytes for every slot, and a step of the traversal has 19 bits to name one.
_MAX_SLOTS = 520_000


class SplitSlots(NamedTuple):
    """For each split, the slot of `conditions` that has the rows that go right."""

    conditions: Conditions
    slots: np.ndarray


def plan_conditions(ensemble: Ensemble, chosen: np.ndarray) -> SplitSlots | None:
    """Give each distinct condition of the `chosen` splits a slot, unless memory forbids it."""
    flags = ensemble.splits["feature_and_flags"][chosen]
    thresholds, features = ensemble.splits["threshold"][chosen], flags & FEATURE_BITS
    is_categorical = flags & CATEGORICAL_FLAG != 0
    missing_right = (flags & MISSING_LEFT_FLAG == 0).view(np.uint8)
    slots = np.empty(len(flags), np.uint32)
    spare_bytes = max(_CATEGORY_TABLE_BYTES, 2 * ensemble.categories.nbytes)

    narrow = features.astype(np.min_scalar_type(len(ensemble.n_categories)))  # For a radix sort.
    order = np.argsort(narrow, kind="stable")
    starts = np.flatnonzero(np.diff(features[order], prepend=-1))
    conditions = Conditions(len(ensemble.n_categories), len(starts))
    for splits in np.split(order, starts)[1:]:
        feature, own_missing_right = features[splits[0]], missing_right[splits]
        if is_categorical[splits[0]]:
            places, n_categories = (
                thresholds[splits].astype(np.int64),
                ensemble.n_categories[feature],
            )
            numbers, distinct = number_listings(ensemble.categories, places, own_missing_right)
            slots[splits] = conditions.n_slots + numbers
            spare_bytes -= conditions.add_categorical(
                feature,
                n_categories,
                ensemble.categories,
                places[distinct],
                own_missing_right[distinct],
                spare_bytes,
            )
            if spare_bytes < 0:
                return None
        else:
            distinct, ranks = np.unique(thresholds[splits], return_inverse=True)
            slots[splits] = conditions.add_numeric(feature, distinct, ranks, own_missing_right)
    return SplitSlots(conditions, slots) if conditions.n_slots <= _MAX_SLOTS else None
