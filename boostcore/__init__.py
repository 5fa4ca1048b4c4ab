"""Tree ensembles for large tables, with scikit-learn's interface."""

from boostcore import isa

# Compiled modules are found in the folder of the chosen instruction set.
__path__.insert(0, str(isa.BUILDS / isa.ACTIVE))

from boostcore.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from boostcore.estimators.boosting_ranker import GradientBoostingRanker

__all__ = [
    "GradientBoostingClassifier",
    "GradientBoostingRanker",
    "GradientBoostingRegressor",
]
__version__ = "0.1.0"
