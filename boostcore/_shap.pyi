import numpy as np

from boostcore._predict import RowJob
from boostcore._rows import Rows
from boostcore._shap_plan import ShapPlan
from boostcore._stored import StoredTrees

class Shap(RowJob):
    def __init__(
        self, trees: StoredTrees, rows: Rows, result: np.ndarray, plan: ShapPlan
    ) -> None: ...
