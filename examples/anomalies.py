"""Finding anomalies with the isolation forest."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.metrics import roc_auc_score

from boostcore import IsolationForest

usual, _ = make_moons(1000, noise=0.08, random_state=0)
strays = np.random.default_rng(0).uniform([-3, -2.5], [4, 3], size=(30, 2))
X, is_stray = np.vstack([usual, strays]), np.arange(1030) >= 1000

forest = IsolationForest(contamination=0.025, random_state=0).fit(X)
flagged = forest.predict(X) == -1
print(f"ROC AUC {roc_auc_score(is_stray, -forest.score_samples(X)):.3f}")

figure, ax = plt.subplots(figsize=(6.5, 4.5), layout="constrained")
display = DecisionBoundaryDisplay.from_estimator(forest, X, cmap="Blues_r", alpha=0.6, ax=ax)
figure.colorbar(display.surface_, label="decision_function: below 0 is an anomaly")
ax.scatter(*X.T, s=4, color="black")
ax.scatter(*X[flagged].T, s=70, facecolors="none", edgecolors="tab:red")
ax.set_title(f"{is_stray[flagged].sum()} of the {flagged.sum()} circled rows are planted strays")
plt.show()
