"""A tree drawn with the table's own column and category names."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from boostcore import DecisionTreeClassifier
from boostcore.plots import plot_tree

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "town": rng.choice(["Bath", "Ely", "Hull", "York"], 2000),
        "rent [$]": rng.integers(400, 1600, 2000),
        "years there": rng.integers(0, 12, 2000),
    }
)
is_restless = np.where(X["town"].isin(["Ely", "Hull"]), X["rent [$]"] > 700, X["years there"] < 2)
y = np.where(is_restless ^ (rng.random(2000) < 0.1), "moves", "stays")

plot_tree(DecisionTreeClassifier(max_depth=2).fit(X, y))
plt.show()
