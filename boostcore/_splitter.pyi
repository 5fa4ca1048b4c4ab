import numpy as np

from boostcore._features import FeatureChoice
from boostcore._layout import Layout
from boostcore._team import Team
from boostcore._tree import Grower
from boostcore.training.settings import TreeSettings

class HistogramGrower(Grower):
    def __init__(
        self,
        layout: Layout,
        settings: TreeSettings,
        natural_limit: float,
        weighted: bool,
        choice: FeatureChoice,
        team: Team,
    ) -> None: ...
    def grow(
        self,
        gradients: np.ndarray,
        hessians: np.ndarray,
        excluded: np.ndarray | None,
        rounding_key: int,
        key: int,
    ) -> None: ...
