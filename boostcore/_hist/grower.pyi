from typing import Any

import numpy as np

from boostcore._common.thread_pool import ThreadPool
from boostcore._hist.feature_sampling import FeatureChoice
from boostcore._hist.layout import Layout
from boostcore._tree import Grower

class HistogramGrower(Grower):
    def __init__(
        self,
        layout: Layout,
        settings: Any,
        natural_limit: float,
        weighted: bool,
        choice: FeatureChoice,
        pool: ThreadPool,
    ) -> None: ...
    def grow(
        self,
        gradients: np.ndarray,
        hessians: np.ndarray,
        excluded: np.ndarray | None,
        rounding_key: int,
        key: int,
    ) -> None: ...
