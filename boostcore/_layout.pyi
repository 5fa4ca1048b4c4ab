from collections.abc import Sequence

from boostcore.data.bands import Band
from boostcore.data.binned import BinnedTable

class Layout:
    n_features: int
    n_bands: int
    most_bins: int
    def __init__(self, table: BinnedTable, bands: Sequence[Band]) -> None: ...
