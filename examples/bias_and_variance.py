"""Bagging and forests cut a deep tree's variance; boosting cuts a shallow tree's bias."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_friedman1

import boostcore as bc

X, y = make_friedman1(800, noise=1.0, random_state=0)
models = {
    "one deep tree": bc.DecisionTreeRegressor(),
    "bagging of deep trees": bc.BaggingRegressor(n_estimators=50),
    "random forest": bc.RandomForestRegressor(50, max_features=0.5),
    "one tree of depth 2": bc.DecisionTreeRegressor(max_depth=2),
    "boosting at depth 2": bc.GradientBoostingRegressor(n_estimators=200, max_depth=2),
}
results = [bc.bias_variance(model, X, y, n_repeats=20, random_state=0) for model in models.values()]
_, bias, variance = np.transpose(results)

_, ax = plt.subplots(figsize=(7, 3), layout="constrained")
ax.barh(list(models), bias, label="bias² and noise")
ax.barh(list(models), variance, left=bias, label="variance")
ax.invert_yaxis()
ax.set_xlabel("Squared error on held-out rows")
ax.legend(loc="center right", bbox_to_anchor=(1, 0.6))
plt.show()
