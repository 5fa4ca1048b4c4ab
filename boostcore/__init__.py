"""Tree ensembles for large tables, with scikit-learn's interface."""

from boostcore import isa

# Compiled modules are found in the folder of the chosen instruction set.
__path__.insert(0, str(isa.BUILDS / isa.ACTIVE))

from boostcore.analysis.decomposition import bias_variance
from boostcore.analysis.search import GreedySearchCV
from boostcore.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from boostcore.estimators.boosting_ranker import GradientBoostingRanker
from boostcore.estimators.stacking import StackingClassifier, StackingRegressor
from boostcore.estimators.voting import VotingClassifier, VotingRegressor

__all__ = [
    "GradientBoostingClassifier",
    "GradientBoostingRanker",
    "GradientBoostingRegressor",
    "GreedySearchCV",
    "StackingClassifier",
    "StackingRegressor",
    "VotingClassifier",
    "VotingRegressor",
    "bias_variance",
]
__version__ = "0.1.0"
