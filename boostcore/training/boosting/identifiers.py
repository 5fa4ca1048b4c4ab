"""Finding the columns of whole numbers that name things, as a customer's number does.

Thresholds cannot tell thousands of such numbers apart, so they are encoded as categories too.
"""

from collections.abc import Iterable

import numpy as np

from boostcore.data.binning.binned import BinnedTable
from boostcore.data.binning.bins import Bins
from boostcore.data.schema import Schema
from boostcore.training.boosting.crosses import MIN_EVIDENCE, means_outside_folds, measure_additions
from boostcore.training.boosting.fold_targets import FoldTargets
from boostcore.training.boosting.target_encoding import MAX_UNMERGED_BINS, Categories

# These bound the cost of looking, which most tables do not repay.
_MAX_COLUMNS = 6
_MAX_CELLS = 4_000_000
_MIN_SHARE_EXPLAINED = 0.01


def possible_identifiers(schema: Schema, bins: Bins, n_rows: int) -> list[int]:
    """Return the columns that seem to hold many whole numbers, those with the most bins first."""

    def seems_whole(edges: np.ndarray | None) -> bool:
        if edges is None or len(edges) < MAX_UNMERGED_BINS:
            return False
        # The edge next to an infinity would overflow, and all numbers beyond 2**53 are whole.
        doubled = 2 * edges.clip(-(2.0**53), 2.0**53)
        # Edges lie halfway between two values, give or take a step of float32.
        return bool(np.isclose(np.rint(doubled), doubled, rtol=2.0**-22, atol=1e-9).all())

    binned = np.flatnonzero(bins.are_binned[: schema.n_columns]).tolist()
    columns = [j for j in binned if schema.kinds[j] == "number" and seems_whole(bins.edges[j])]
    return sorted(columns, key=lambda j: -bins.counts[j])[: min(_MAX_COLUMNS, _MAX_CELLS // n_rows)]


def choose_identifiers(
    table: BinnedTable, candidates: Iterable[Categories], targets: FoldTargets
) -> list[Categories]:
    """Keep the columns whose exact values say more about the targets than their ranges do."""
    chosen = []
    for exact in candidates:
        binned = means_outside_folds(Categories.of(table, exact.columns), targets)
        (added,) = measure_additions(exact, [binned], targets)
        if added.evidence > MIN_EVIDENCE and added.share > _MIN_SHARE_EXPLAINED:
            chosen.append(exact)
    return chosen
