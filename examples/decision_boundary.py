"""AdaBoost's decision boundary on two overlapping clouds, tuned with GridSearchCV."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from sklearn.datasets import make_gaussian_quantiles
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from boostcore import AdaBoostClassifier, DecisionTreeClassifier

wide = make_gaussian_quantiles(cov=2.0, n_samples=500, n_classes=2, random_state=1)
near = make_gaussian_quantiles(mean=(3, 3), cov=1.5, n_samples=400, n_classes=2, random_state=1)
X, y = np.vstack([wide[0], near[0]]), np.concatenate([wide[1], 1 - near[1]])

search = GridSearchCV(
    AdaBoostClassifier(DecisionTreeClassifier(), n_estimators=100, random_state=0),
    {"estimator__max_depth": [1, 2, 4], "learning_rate": [0.3, 1.0]},
    cv=StratifiedKFold(3, shuffle=True, random_state=0),
).fit(X, y)
print(search.best_params_)

_, ax = plt.subplots(figsize=(5.5, 4.5), layout="constrained")
colours = ListedColormap(["tab:blue", "tab:orange"])
DecisionBoundaryDisplay.from_estimator(
    search, X, response_method="predict", grid_resolution=300, cmap=colours, alpha=0.2, ax=ax
)
ax.scatter(*X.T, c=y, cmap=colours, s=8)
best = search.best_estimator_
ax.set_title(
    f"Depth {best.estimator.max_depth}, rate {best.learning_rate}: "
    f"cross-validated accuracy {search.best_score_:.2f}"
)
plt.show()
