"""Tuning a forest and a booster with GreedySearchCV."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_friedman1

from boostcore import GradientBoostingRegressor, GreedySearchCV, RandomForestRegressor
from boostcore.plots import plot_scan

X, y = make_friedman1(600, noise=1.0, random_state=0)
sizes = {"n_estimators": [10, 30, 100, 200]}
searches = {
    "Forest": GreedySearchCV(
        RandomForestRegressor(n_estimators=10, random_state=0),
        sizes | {"max_features": [0.2, 0.4, 0.7, 1.0], "min_samples_leaf": [1, 3, 10, 30]},
        cv=3,
    ),
    "Booster": GreedySearchCV(
        GradientBoostingRegressor(learning_rate=0.1, random_state=0),
        sizes | {"learning_rate": [0.03, 0.1, 0.3, 1.0], "max_leaf_nodes": [2, 4, 8, 31]},
        cv=3,
    ),
}

_, axes = plt.subplots(2, 3, figsize=(9, 5), sharey="row", layout="constrained")
for (name, search), row in zip(searches.items(), axes, strict=True):
    search.fit(X, y)
    print(f"{name}, {search.n_fits_} fits:")
    for step in search.path_:
        print(f"  R² {step['score']:.3f} at {step['params']}")
    for parameter, ax in zip(search.param_grid, row, strict=True):
        plot_scan(search, parameter, ax=ax).set_ylabel("")
    row[0].set_ylabel(f"{name}: R²")
plt.show()
