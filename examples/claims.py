"""Claim frequency of motor policies: a Poisson model with the exposure as its offset.

Pass the path of freMTPL2freq (Dutang and Charpentier, CASdatasets) as a Parquet file with the claim
counts in `target`. Without a path, a simulated portfolio stands in for it.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import train_test_split

from boostcore import GradientBoostingRegressor


def simulate_policies(n_policies: int = 30_000) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    age, malus = rng.integers(18, 90, n_policies), rng.integers(50, 150, n_policies)
    exposure = rng.uniform(0.05, 1, n_policies)
    claims = rng.poisson(exposure * 0.05 * (malus / 50) ** 2 * np.where(age < 25, 2, 1))
    columns = {"DrivAge": age, "BonusMalus": malus, "Exposure": exposure, "target": claims}
    return pd.DataFrame(columns)


def main() -> None:
    policies = pd.read_parquet(sys.argv[1]) if sys.argv[1:] else simulate_policies()
    train, test = train_test_split(policies, random_state=0)
    features = policies.columns.drop(["target", "Exposure"])

    model = GradientBoostingRegressor(
        loss="poisson", monotonic_cst={"BonusMalus": 1}, random_state=0
    )
    model.fit(train[features], train.target, offset=np.log(train.Exposure))

    expected = model.predict(test[features], offset=np.log(test.Exposure))
    flat = test.Exposure * train.target.sum() / train.Exposure.sum()
    print(f"Held-out claims: {test.target.sum()}, against {expected.sum():.0f} expected")
    print(f"Deviance with one rate for all: {mean_poisson_deviance(test.target, flat):.4f}")
    print(f"Deviance of the model:          {mean_poisson_deviance(test.target, expected):.4f}")

    # An offset of 0 is an exposure of one year.
    per_year = pd.Series(model.predict(test[features], offset=0.0), test.index, name="per year")
    print(per_year.groupby(pd.cut(test.DrivAge, [17, 24, 40, 60, 100]), observed=True).mean())


if __name__ == "__main__":
    main()
