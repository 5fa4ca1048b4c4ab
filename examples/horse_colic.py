"""AdaBoost on the horse colic data, as prepared for Harrington's Machine Learning in Action."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import RocCurveDisplay, precision_score, recall_score

from boostcore import AdaBoostClassifier
from boostcore.plots import plot_staged_error

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "folder", type=Path, help="holds horseColicTraining2.txt and horseColicTest2.txt"
)
folder = parser.parse_args().folder
train, test = (np.loadtxt(folder / f"horseColic{part}2.txt") for part in ("Training", "Test"))
parts = {"training": (train[:, :-1], train[:, -1]), "held out": (test[:, :-1], test[:, -1])}

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
model = AdaBoostClassifier(algorithm="discrete", n_estimators=10).fit(*parts["training"])
for name, (X, y) in parts.items():
    predicted = model.predict(X)
    precision, recall = precision_score(y, predicted), recall_score(y, predicted)
    print(f"{name}: precision {precision:.3f}, recall {recall:.3f}")
    RocCurveDisplay.from_estimator(model, X, y, name=name, ax=left)
left.set(title="10 stumps", xlabel="False positive rate", ylabel="True positive rate")

model.set_params(n_estimators=500).fit(*parts["training"])
plot_staged_error(model, *parts["training"], *parts["held out"], ax=right)
right.set(title="Only the training error keeps falling", xscale="log")
right.legend(loc="lower left")
plt.show()
