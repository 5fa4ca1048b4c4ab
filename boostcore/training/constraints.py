"""Monotone and interaction constraints, from the user's columns to the grower's masks."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from boostcore.data.schema import Schema


def read_directions(monotonic_cst: Any, schema: Schema) -> np.ndarray:
    """Return 1 or -1 for each feature in which the model must rise or fall, and else 0."""
    directions = np.zeros(schema.n_columns, np.int8)
    if monotonic_cst is None:
        return directions
    if hasattr(monotonic_cst, "items"):
        named: Mapping = dict(monotonic_cst.items())
        positions, signs = schema.positions(named, "monotonic_cst"), list(named.values())
    else:
        positions, signs = np.arange(schema.n_columns), list(monotonic_cst)
        if len(signs) != schema.n_columns:
            raise ValueError(
                f"monotonic_cst has {len(signs)} entries, but X has {schema.n_columns} columns."
            )
    for position, sign in zip(positions, signs, strict=True):
        if not (isinstance(sign, Real) and sign in (-1, 0, 1)):
            raise ValueError(f"monotonic_cst must hold -1, 0 or 1, but holds {sign!r}.")
        if sign and schema.kinds[position] == "category":
            raise ValueError(
                f"monotonic_cst constrains {schema.label(position)!r}, whose levels have no order."
            )
        directions[position] = sign
    return directions


def read_interactions(interaction_cst: Any, schema: Schema) -> tuple[np.ndarray | None, int]:
    """Return `TreeSettings.interaction_groups` and `features_per_path`."""
    if interaction_cst is None:
        return None, 0
    if isinstance(interaction_cst, str):
        return None, {"no_interactions": 1, "pairwise": 2}[interaction_cst]
    groups = list(interaction_cst)
    masks = np.zeros((len(groups) + 1, schema.n_columns), np.uint8)
    for mask, group in zip(masks, groups, strict=False):
        mask[schema.positions(group, "Each group of interaction_cst")] = 1
    masks[-1] = ~masks.any(axis=0)
    return masks, 0
