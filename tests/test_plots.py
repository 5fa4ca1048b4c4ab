import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from boostcore import GradientBoostingRegressor, plots

BROKEN_FORMULA = r"cost $\oops{$"


@pytest.fixture(autouse=True)
def off_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_importance_puts_the_largest_on_top_under_its_own_name():
    X = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["a", BROKEN_FORMULA, "c"])
    model = GradientBoostingRegressor(n_estimators=10).fit(X, X @ [1, 5, 0])
    ax = plots.plot_importance(model, max_features=2)
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", BROKEN_FORMULA]
    assert [bar.get_width() for bar in ax.patches] == list(model.feature_importances_[:2])
