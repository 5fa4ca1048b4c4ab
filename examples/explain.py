"""Why flights are late: SHAP values over many flights, and for one."""

import matplotlib.pyplot as plt
from flights import load_flights

from boostcore import GradientBoostingClassifier
from boostcore.plots import plot_summary, plot_waterfall

X, late = load_flights()
X, late = X[::10], late[::10]
model = GradientBoostingClassifier(n_estimators=100, learning_rate=0.1, random_state=0).fit(X, late)
explanation = model.explain(X[::30])

_, (left, right) = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
plot_summary(explanation, max_features=10, ax=left).set_title("Log odds of arriving late")
latest = int(explanation.values.sum(axis=1).argmax())
plot_waterfall(explanation, latest, max_features=9, ax=right).set_title("The riskiest flight")
plt.show()
