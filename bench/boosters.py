"""The gradient boosting libraries, each set to the same model and otherwise for speed.

Parameters come under our names: ``n_estimators``, ``learning_rate``, ``max_leaf_nodes``,
``max_bins``, ``min_samples_leaf`` and ``l2_regularization``. Keyword options go to the library.
"""

from functools import partial
from math import ceil, log2
from typing import Any

import numpy as np
import pandas as pd

from bench.datasets import Dataset
from bench.spec import THREADS, Contender, Params, Trial

QUANTISED: Params = {
    "use_quantized_grad": True,
    "num_grad_quant_bins": 16,
    "quant_train_renew_leaf": True,
}
SKLEARN_MAX_CATEGORIES = 255


def predictions(model: Any, data: Dataset, X: Any) -> np.ndarray:
    return model.predict_proba(X) if data.is_classification else model.predict(X)


def category_columns(X: Any) -> list[str]:
    return list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else []


def prepare_boostcore(data: Dataset, params: Params, **options: Any) -> Trial:
    from boostcore import GradientBoostingClassifier, GradientBoostingRegressor

    booster = GradientBoostingClassifier if data.is_classification else GradientBoostingRegressor
    settings = {"subsample": 1.0, "max_features": 1.0, "n_jobs": THREADS, "random_state": 0}
    return Trial(
        lambda: booster(**{**settings, **params, **options}).fit(data.train.X, data.train.y),
        lambda model: data.loss(predictions(model, data, data.test.X)),
    )


def lightgbm_settings(data: Dataset, params: Params) -> dict[str, Any]:
    return {
        "objective": data.task,
        "num_class": int(data.train.y.max()) + 1 if data.task == "multiclass" else 1,
        "learning_rate": params["learning_rate"],
        "num_leaves": params["max_leaf_nodes"],
        "max_bin": params["max_bins"],
        "min_data_in_leaf": params["min_samples_leaf"],
        "lambda_l2": params["l2_regularization"],
        "num_threads": THREADS,
        "verbosity": -1,
    }


def prepare_lightgbm(data: Dataset, params: Params, **options: Any) -> Trial:
    import lightgbm

    settings = lightgbm_settings(data, params) | options

    def fit() -> lightgbm.Booster:
        table = lightgbm.Dataset(data.train.X, data.train.y)
        # Otherwise train() ends by writing the model as text and parsing it again.
        return lightgbm.train(settings, table, params["n_estimators"], keep_training_booster=True)

    return Trial(fit, lambda model: data.loss(model.predict(data.test.X)))


def xgboost_settings(data: Dataset, params: Params) -> dict[str, Any]:
    """Also hessboost's. Both limit a leaf's hessian, so rows are converted at its first value."""
    objective: dict[str, Any] = {"objective": "reg:squarederror"}
    hessian = 1.0
    # Their softmax hessian is twice the true one, which would halve every step.
    scale = 2 if data.task == "multiclass" else 1
    if data.is_classification:
        shares = np.bincount(data.train.y) / len(data.train.y)
        hessian = float(np.mean(shares * (1 - shares)))
        objective = {"objective": "binary:logistic"}
        if data.task == "multiclass":
            objective = {"objective": "multi:softprob", "num_class": len(shares)}
    return objective | {
        "tree_method": "hist",
        "grow_policy": "lossguide",
        "max_depth": 0,
        "learning_rate": scale * params["learning_rate"],
        "max_leaves": params["max_leaf_nodes"],
        "max_bin": params["max_bins"],
        "min_child_weight": scale * hessian * params["min_samples_leaf"],
        "reg_lambda": scale * params["l2_regularization"],
        "nthread": THREADS,
    }


def prepare_xgboost(data: Dataset, params: Params, **options: Any) -> Trial:
    import xgboost

    settings = xgboost_settings(data, params) | options

    def fit() -> xgboost.Booster:
        table = xgboost.QuantileDMatrix(
            data.train.X,
            data.train.y,
            max_bin=settings["max_bin"],
            enable_categorical=True,
            nthread=THREADS,
        )
        return xgboost.train(settings, table, params["n_estimators"])

    return Trial(fit, lambda model: data.loss(model.inplace_predict(data.test.X)))


def prepare_hessboost(data: Dataset, params: Params, **options: Any) -> Trial:
    import hessboost

    settings = xgboost_settings(data, params) | options
    X = data.train.X
    in_place = isinstance(X, np.ndarray) and X.dtype == np.float32
    if in_place:
        # It borrows an array only if that is read-only and owns its memory.
        X = X.copy()
        X.setflags(write=False)

    def fit() -> hessboost.Booster:
        table = hessboost.BinnedMatrix(
            hessboost.DMatrix(X, data.train.y, enable_categorical=True, copy=not in_place),
            settings["max_bin"],
        )
        return hessboost.train(settings, table, params["n_estimators"])

    return Trial(fit, lambda model: data.loss(model.predict(data.test.X)))


def commonest_categories(X: Any) -> dict[str, pd.Index]:
    """The categories to keep of each column that has more than scikit-learn accepts."""
    return {
        name: X[name]
        .value_counts()
        .index[:SKLEARN_MAX_CATEGORIES]
        .astype(X[name].cat.categories.dtype)
        for name in category_columns(X)
        if len(X[name].cat.categories) > SKLEARN_MAX_CATEGORIES
    }


def keep_categories(X: Any, categories: dict[str, pd.Index]) -> Any:
    columns = {name: X[name].cat.set_categories(kept) for name, kept in categories.items()}
    return X.assign(**columns) if columns else X


def prepare_sklearn(data: Dataset, params: Params, **options: Any) -> Trial:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    booster = (
        HistGradientBoostingClassifier if data.is_classification else HistGradientBoostingRegressor
    )
    settings = {"early_stopping": False, "random_state": 0, **params, **options}
    settings["max_iter"] = settings.pop("n_estimators")
    categories = commonest_categories(data.train.X)
    X, X_test = keep_categories(data.train.X, categories), keep_categories(data.test.X, categories)
    return Trial(
        lambda: booster(**settings).fit(X, data.train.y),
        lambda model: data.loss(predictions(model, data, X_test)),
    )


def with_category_codes(X: Any) -> Any:
    """CatBoost refuses missing categories; as codes they are one more category."""
    columns = {name: X[name].cat.codes for name in category_columns(X)}
    return X.assign(**columns) if columns else X


def prepare_catboost(data: Dataset, params: Params, **options: Any) -> Trial:
    from catboost import CatBoostClassifier, CatBoostRegressor

    booster = CatBoostClassifier if data.is_classification else CatBoostRegressor
    settings = {
        "iterations": params["n_estimators"],
        "learning_rate": params["learning_rate"],
        "depth": ceil(log2(params["max_leaf_nodes"])),
        "border_count": params["max_bins"] - 1,
        "l2_leaf_reg": params["l2_regularization"],
        "cat_features": category_columns(data.train.X),
        "boosting_type": "Plain",
        "bootstrap_type": "No",
        "random_strength": 0,
        "leaf_estimation_iterations": 1,
        "max_ctr_complexity": 1,
        "thread_count": THREADS,
        "allow_writing_files": False,
        "verbose": False,
    } | options
    X, X_test = with_category_codes(data.train.X), with_category_codes(data.test.X)
    return Trial(
        lambda: booster(**settings).fit(X, data.train.y),
        lambda model: data.loss(predictions(model, data, X_test)),
    )


def avx2_is_not_the_best() -> bool:
    from boostcore import isa

    return "avx2" in isa.runnable()[1:]


OURS = [
    Contender("boostcore", "boostcore", prepare_boostcore),
    Contender(
        "boostcore-avx2",
        "boostcore",
        prepare_boostcore,
        environment={"BOOSTCORE_ISA": "avx2"},
        available=avx2_is_not_the_best,
    ),
]
EXACT = Contender("boostcore-exact", "boostcore", partial(prepare_boostcore, sampling="uniform"))
PEERS = [
    *(
        Contender(
            f"lightgbm{variant}-{layout}",
            "lightgbm",
            partial(prepare_lightgbm, **{**options, f"force_{layout}_wise": True}),
        )
        for variant, options in [("", {}), ("-quantised", QUANTISED)]
        for layout in ["row", "col"]
    ),
    Contender("xgboost", "xgboost-cpu", prepare_xgboost),
    Contender("hessboost", "hessboost", prepare_hessboost),
    Contender("hessboost-quantised", "hessboost", partial(prepare_hessboost, **QUANTISED)),
    Contender("scikit-learn", "scikit-learn", prepare_sklearn),
    Contender("catboost", "catboost", prepare_catboost),
]

# The quickest of the peers' ways to sum fewer cells. Gradient-based sampling in hessboost and
# sampled features were slower or less accurate.
FEW_BINS: Params = {"max_bin": 63}
GOSS: Params = {"data_sample_strategy": "goss", "top_rate": 0.1, "other_rate": 0.1}
PEERS_WITH_SHORTCUTS = [
    Contender("hessboost-63-bins", "hessboost", partial(prepare_hessboost, **QUANTISED | FEW_BINS)),
    Contender(
        "hessboost-sampled", "hessboost", partial(prepare_hessboost, subsample=0.2, **FEW_BINS)
    ),
    Contender(
        "lightgbm-goss",
        "lightgbm",
        partial(prepare_lightgbm, force_col_wise=True, **GOSS | FEW_BINS),
    ),
]
