"""An imported model does what its own library does with it."""

import io
import json
import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers.other_libraries import cat, codes, frame, lgbm, numbers, on_the_edges, target, xgb
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from scipy.sparse import csr_array
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

import boostcore as bc

# LightGBM names the columns of an array by itself, and then misses those names.
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def hist(kind="Regressor", **parameters):
    return getattr(ensemble, f"HistGradientBoosting{kind}")(max_iter=3, **parameters)


def classic(kind="Regressor", **parameters):
    return getattr(ensemble, f"GradientBoosting{kind}")(n_estimators=3, **parameters)


def whole(seed=0):
    X, y = numbers(seed)
    return np.nan_to_num(X), y


BAGGED = {"subsample": 0.7, "subsample_freq": 1}
CODED = {"feature_types": ["q", "q", "q", "c"]}
# Since 3.3, XGBoost's ordinary booster drops trees, and the name "dart" is deprecated.
DART = {"booster": "dart"} if xgboost.__version__.startswith(("3.0.", "3.1.", "3.2.")) else {}
CLOSE_QUANTILES = {"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55]}
VECTORS = {"multi_strategy": "multi_output_tree"}
CASES = {
    "lgbm": (lgbm(), numbers, "number"),
    "lgbm frame": (lgbm(n_estimators=10), frame, "number"),
    "lgbm codes": (lgbm(n_estimators=10), codes, "number"),
    "lgbm no missing": (lgbm(use_missing=False), numbers, "number"),
    "lgbm one leaf": (lgbm(min_child_samples=300), numbers, "number"),
    "lgbm dart": (lgbm(boosting_type="dart", drop_rate=0.9), numbers, "number"),
    "lgbm forest": (lgbm("Classifier", boosting_type="rf", **BAGGED), numbers, "three"),
    "lgbm sigmoid": (lgbm("Classifier", sigmoid=0.4), frame, "words"),
    "lgbm classes": (lgbm("Classifier"), frame, "three words"),
    "lgbm softmax of two": (lgbm("Classifier", objective="multiclass", num_class=2), frame, "two"),
    "lgbm logistic regressor": (lgbm(objective="binary"), numbers, "two"),
    **{
        f"lgbm {name}": (lgbm(objective=name), numbers, "share")
        for name in ("l1", "huber", "quantile", "poisson", "gamma", "tweedie", "cross_entropy")
    },
    "xgb": (xgb(), numbers, "number"),
    "xgb frame": (xgb(n_estimators=10, max_cat_to_onehot=4), frame, "number"),
    "xgb codes": (xgb(n_estimators=10, **CODED), codes, "number"),
    "xgb pruned": (xgb(tree_method="exact", gamma=30, enable_categorical=False), numbers, "number"),
    "xgb dart": (xgb(**DART, rate_drop=0.9), numbers, "number"),
    "xgb binary": (xgb("Classifier", base_score=0.2), frame, "two"),
    "xgb forests": (xgb("Classifier", num_parallel_tree=2, subsample=0.5), numbers, "three"),
    "xgb labels": (xgb("Classifier"), numbers, "labels"),
    "xgb targets": (xgb(), numbers, "numbers"),
    "xgb vector leaves": (xgb(**VECTORS), numbers, "numbers"),
    "xgb vector classes": (xgb("Classifier", **VECTORS), numbers, "three"),
    "xgb quantile": (xgb(objective="reg:quantileerror", quantile_alpha=0.8), numbers, "number"),
    **{
        f"xgb {name}": (xgb(objective=name), numbers, "share")
        for name in ("reg:logistic", "binary:logitraw", "count:poisson", "reg:gamma", "reg:tweedie")
    },
    "xgb quantiles": (xgb(**CLOSE_QUANTILES), numbers, "number"),
    "xgb cox": (xgb(objective="survival:cox"), numbers, "positive"),
    "cat": (cat(), numbers, "number"),
    "cat large missing": (cat(nan_mode="Max", iterations=10), numbers, "number"),
    "cat depthwise": (cat(grow_policy="Depthwise"), numbers, "number"),
    "cat lossguide": (cat("Classifier", grow_policy="Lossguide", max_leaves=6), numbers, "three"),
    "cat words": (cat("Classifier"), numbers, "words"),
    "cat classes": (cat("Classifier"), numbers, "three words"),
    "cat named": (cat("Classifier", class_names=["yes", "no"]), numbers, "words"),
    "cat softmax of two": (cat("Classifier", loss_function="MultiClass"), numbers, "two"),
    "cat labels": (cat("Classifier", loss_function="MultiLogloss"), numbers, "labels"),
    "cat targets": (cat(loss_function="MultiRMSE"), numbers, "numbers"),
    "cat poisson": (cat(loss_function="Poisson"), numbers, "positive"),
    "cat tweedie": (cat(loss_function="Tweedie:variance_power=1.3"), numbers, "positive"),
    "cat quantiles": (cat(loss_function="MultiQuantile:alpha=0.2,0.7"), numbers, "number"),
    "hist": (hist(), numbers, "number"),
    "hist frame": (hist("Classifier"), frame, "three words"),
    "hist codes": (hist(categorical_features=[3]), codes, "number"),
    "hist poisson": (hist(loss="poisson"), numbers, "positive"),
    "classic": (classic(loss="huber"), whole, "number"),
    "classic classes": (classic("Classifier"), whole, "three words"),
    "classic exponential": (classic("Classifier", loss="exponential"), whole, "words"),
    "tree": (tree.DecisionTreeRegressor(max_leaf_nodes=30), numbers, "numbers"),
    "extra tree": (tree.ExtraTreeClassifier(random_state=0), numbers, "three words"),
    "forest": (ensemble.RandomForestClassifier(3, random_state=0), numbers, "words"),
    "forest of labels": (ensemble.RandomForestClassifier(3, random_state=0), numbers, "labels"),
    "extra trees": (ensemble.ExtraTreesRegressor(3, random_state=0), numbers, "number"),
}
_FITTED = {}


def fitted(name):
    """Return their model, ours, and rows that test every threshold and category."""
    if name not in _FITTED:
        theirs, table, kind = CASES[name]
        X, y = table()
        keywords = {"categorical_feature": [3]} if name == "lgbm codes" else {}
        ours = bc.import_model(theirs.fit(X, target(y, kind), **keywords))
        rows = on_the_edges(ours, table(1)[0])
        if table is codes:
            rows[::5, 3] = np.resize([2, 39, 42, 1000, -3], len(rows[::5]))
        _FITTED[name] = theirs, ours, np.nan_to_num(rows) if table is whole else rows
    return _FITTED[name]


def numeric_output(model, rows):
    return model.predict_proba(rows) if hasattr(model, "predict_proba") else model.predict(rows)


def as_file(document):
    return io.BytesIO(json.dumps(document).encode())


def assert_close(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_predictions_agree_on_thresholds_missing_values_and_categories(name):
    theirs, ours, rows = fitted(name)
    assert is_classifier(ours) == hasattr(theirs, "predict_proba")
    assert_close(numeric_output(ours, rows), numeric_output(theirs, rows))
    if is_classifier(ours):
        labels = ours.predict(rows)
        assert_array_equal(labels, theirs.predict(rows).reshape(labels.shape))


@pytest.mark.parametrize(
    "name", ["lgbm frame", "lgbm codes", "xgb frame", "xgb codes", "cat", "cat depthwise", "forest"]
)
def test_rows_share_a_leaf_exactly_where_they_do_in_the_original(name):
    theirs, ours, rows = fitted(name)
    if name.startswith("lgbm"):
        leaves = theirs.predict(rows, pred_leaf=True)
    else:
        leaves = theirs.calc_leaf_indexes(rows) if name.startswith("cat") else theirs.apply(rows)
    for own, other in zip(ours.apply(rows).T, leaves.T, strict=True):
        assert len(set(own)) == len(set(other)) == len(set(zip(own, other, strict=True))) > 1


def test_a_category_that_was_never_seen_goes_where_it_does_in_lightgbm():
    theirs, ours, rows = fitted("lgbm frame")
    rows = rows.assign(town=rows["town"].cat.rename_categories({"Bath": "Leeds"}))
    assert_close(ours.predict(rows), theirs.predict(rows))


@pytest.mark.parametrize("name", ["lgbm frame", "lgbm classes", "xgb frame", "xgb codes", "cat"])
def test_shap_values_are_the_librarys_own(name):
    theirs, ours, rows = fitted(name)
    rows = rows[::20]
    if name.startswith("lgbm"):
        expected = theirs.predict(rows, pred_contrib=True)
    elif name.startswith("xgb"):
        matrix = xgboost.DMatrix(rows, enable_categorical=True, feature_types=theirs.feature_types)
        expected = theirs.get_booster().predict(matrix, pred_contribs=True)
    else:
        expected = theirs.get_feature_importance(catboost.Pool(rows), type="ShapValues")
    found = ours.explain(rows)
    found = np.concatenate([found.values, found.base_values[:, None]], axis=1)
    assert_allclose(np.moveaxis(found, 1, -1).reshape(expected.shape), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["tree", "forest", "classic"])
def test_scikit_learns_importances_come_along(name):
    theirs, ours, _ = fitted(name)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)


def test_a_forests_nodes_come_along():
    theirs, ours, _ = fitted("forest")
    for field in ("children_right", "feature", "n_node_samples", "impurity", "value"):
        own, other = (getattr(one.estimators_[2].tree_, field) for one in (ours, theirs))
        assert_allclose(own, other, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "suffix"),
    [
        *((name, "txt") for name in ("lgbm frame", "lgbm classes", "lgbm codes")),
        *(
            (name, suffix)
            for name in ("xgb frame", "xgb dart", "xgb vector leaves")
            for suffix in ("json", "ubj")
        ),
        *(
            (name, suffix)
            for name in ("cat large missing", "cat lossguide", "cat classes")
            for suffix in ("json", "cbm")
        ),
    ],
)
def test_a_file_gives_what_the_fitted_object_does(tmp_path, name, suffix):
    (theirs, ours, rows), path = fitted(name), tmp_path / f"model.{suffix}"
    options = {"format": suffix} if name.startswith("cat") else {}
    getattr(theirs, "booster_", theirs).save_model(str(path), **options)
    for source in (path, io.BytesIO(path.read_bytes())):
        found = numeric_output(bc.import_model(source), rows)
        assert_allclose(found, numeric_output(ours, rows), rtol=1e-14, atol=1e-14)


@pytest.mark.parametrize(
    "name", ["lgbm codes", "lgbm cross_entropy", "xgb codes", "cat labels", "forest"]
)
def test_an_imported_model_saves_pickles_and_exports(name):
    _, ours, rows = fitted(name)
    expected = numeric_output(ours, rows)
    ours.save(file := io.BytesIO())
    for copy in (bc.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(ours))):
        assert copy._schema == ours._schema
        assert_array_equal(numeric_output(copy, rows), expected)
    ours.to_onnx(file := io.BytesIO())
    assert_allclose(InferenceSession(file.getvalue()).run(None, {"X": rows})[-1], expected)
    one = ours.predict_proba_one if is_classifier(ours) else ours.predict_one
    assert_array_equal([one(row) for row in rows[:30].tolist()], expected[:30])


@pytest.mark.parametrize(
    "name",
    [
        "lgbm frame",
        "lgbm classes",
        "lgbm poisson",
        "xgb codes",
        "xgb labels",
        "cat named",
        "hist frame",
    ],
)
def test_a_warm_start_keeps_the_trees_and_improves_on_them(name):
    theirs, before, _ = fitted(name)
    X, y = CASES[name][1]()
    y, n_rounds = target(y, CASES[name][2]), before.n_estimators_
    model = bc.import_model(theirs).set_params(warm_start=True, n_estimators=n_rounds + 30)
    stages = list(model.fit(X, y).staged_predict(X))
    assert len(stages) == n_rounds + 30
    assert_array_equal(stages[n_rounds - 1], before.predict(X))
    assert model.score(X, y) > before.score(X, y)


def test_a_forest_grows_further_trees():
    theirs, before, rows = fitted("extra trees")
    model = bc.import_model(theirs).set_params(warm_start=True, n_estimators=5).fit(*numbers())
    assert len(model.estimators_) == 5
    assert_array_equal(model.apply(rows)[:, :3], before.apply(rows))


def test_rankers_stay_rankers():
    X, y = numbers()
    relevance, queries = target(y, "three"), np.arange(len(y)) // 20
    for theirs in (
        lgbm("Ranker").fit(X, relevance, group=np.bincount(queries)),
        xgb("Ranker").fit(X, relevance, qid=queries),
        cat("Ranker").fit(X, relevance, group_id=queries),
    ):
        ours = bc.import_model(theirs)
        assert type(ours) is bc.GradientBoostingRanker
        assert_close(ours.predict(X), theirs.predict(X))


def test_early_stopping_ends_the_model_where_its_own_class_does(tmp_path):
    (X, y), (X_val, y_val) = numbers(), numbers(1)
    theirs = xgb(n_estimators=100, learning_rate=1, early_stopping_rounds=3)
    theirs.fit(X, y, eval_set=[(X_val, y_val)], verbose=False).save_model(tmp_path / "model.json")
    booster = theirs.get_booster()
    assert booster.num_boosted_rounds() == theirs.best_iteration + 4
    for source in (theirs, tmp_path / "model.json"):
        assert_allclose(bc.import_model(source).predict(X), theirs.predict(X), atol=5e-6)
    assert_allclose(bc.import_model(booster).predict(X), booster.inplace_predict(X), atol=5e-6)

    options = {"learning_rate": 1, "verbose": -1, "num_threads": 1, "early_stopping_round": 3}
    sets = lightgbm.Dataset(X, y), 100, [lightgbm.Dataset(X_val, y_val)]
    booster = lightgbm.train(options, *sets, keep_training_booster=True)
    assert booster.best_iteration < booster.current_iteration()
    assert_close(bc.import_model(booster).predict(X), booster.predict(X))


def test_x_supplies_what_lightgbm_does_not_record():
    X, y = frame()
    X = X.rename(columns={"a": "rent paid"}).assign(shop=X["shop"].cat.as_ordered())
    theirs = lgbm(n_estimators=10).fit(X, y)
    with pytest.raises(bc.ModelFileError, match=r"which 2 of its columns.*as X"):
        bc.import_model(theirs)
    ours = bc.import_model(theirs, X[:0])
    assert list(ours.feature_names_in_) == list(X)
    assert ours.importances("split")[-1] > 0
    X.loc[::9, "shop"] = np.nan
    assert_close(ours.predict(X), theirs.predict(X))
    with pytest.raises(bc.ModelFileError, match="has the column 'b' where X has 'c'"):
        bc.import_model(theirs, X.rename(columns={"b": "c", "c": "b"}))


def test_x_supplies_what_xgboost_garbles_or_did_not_record():
    X, y = frame()
    X["town"] = X["town"].cat.rename_categories({"Ely": "Zürich"})
    theirs = xgb().fit(X, y)
    garbled, unnamed = (json.loads(theirs.get_booster().save_raw("json")) for _ in range(2))
    garbled["version"] = [3, 2, 0]
    del unnamed["learner"]["gradient_booster"]["model"]["cats"]
    for document in (garbled, unnamed):
        with pytest.raises(bc.ModelFileError, match="as X"):
            bc.import_model(as_file(document))
        assert_close(bc.import_model(as_file(document), X).predict(X), theirs.predict(X))


def test_quantiles_are_sorted_since_xgboost_3_4():
    theirs, _, rows = fitted("xgb quantiles")
    document = json.loads(theirs.get_booster().save_raw("json"))
    earlier, later = (
        bc.import_model(as_file(document | {"version": [3, minor, 0]})).predict(rows)
        for minor in (3, 4)
    )
    assert (np.diff(earlier) < 0).any()
    assert_array_equal(later, np.sort(earlier))


def test_only_xgboosts_models_refuse_a_sparse_matrix():
    rows = csr_array(whole()[0])
    theirs, ours, _ = fitted("lgbm")
    assert_close(ours.predict(rows), theirs.predict(rows.toarray()))
    with pytest.raises(ValueError, match="XGBoost, which takes the cells"):
        fitted("xgb")[1].predict(rows)


@pytest.mark.parametrize(
    ("words", "model", "kind"),
    [
        ("linear leaves", lgbm(linear_tree=True), "number"),
        ("zero_as_missing", lgbm(zero_as_missing=True, n_estimators=20), "number"),
        ("objective 'regression sqrt'", lgbm(reg_sqrt=True), "number"),
        ("objective 'multiclassova", lgbm("Classifier", objective="ova"), "three"),
        ("booster 'gblinear'", xgboost.XGBRegressor(booster="gblinear", n_estimators=1), "number"),
        ("missing=-999", xgb(missing=-999), "number"),
        ("objective 'binary:hinge'", xgb("Classifier", objective="binary:hinge"), "two"),
        ("loss 'RMSEWithUncertainty'", cat(loss_function="RMSEWithUncertainty"), "number"),
        ("LinearRegression as its init", classic(init=LinearRegression()), "number"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(words, model, kind):
    X, y = whole()
    with pytest.raises(bc.ModelFileError, match=f"This {type(model).__name__} has .*{words}"):
        bc.import_model(model.fit(X, target(y, kind)))


def test_catboosts_categories_are_refused_by_name(tmp_path):
    X, y = frame()
    theirs = cat(cat_features=["shop"]).fit(X.drop(columns="town"), y)
    theirs.save_model(str(tmp_path / "model"), format="json")
    for source in (theirs, tmp_path / "model"):
        with pytest.raises(bc.ModelFileError, match="has categorical features"):
            bc.import_model(source)


def test_other_objects_and_unfitted_models_are_refused():
    class OwnForest(ensemble.RandomForestRegressor):
        pass

    for source in (LinearRegression(), OwnForest(), bc.RandomForestRegressor(), None):
        with pytest.raises(TypeError, match=f"cannot convert a .*{type(source).__name__}"):
            bc.import_model(source)
    for source in (lgbm(), xgb(), cat(), hist()):
        with pytest.raises(NotFittedError):
            bc.import_model(source)
    with pytest.raises(TypeError, match="X must be a pandas frame"):
        bc.import_model(fitted("lgbm")[0], numbers()[0])
    with pytest.raises(bc.ModelFileError, match="has 4 columns, but X has 1"):
        bc.import_model(fitted("lgbm")[0], pd.DataFrame({"a": [1]}))


def test_xgboost_differs_only_by_summing_in_float32():
    X = np.random.default_rng(0).normal(size=(200, 3))
    theirs = xgboost.XGBRegressor(n_estimators=1000, max_depth=2, n_jobs=1).fit(X, 3 * X[:, 0])
    model = bc.import_model(theirs)
    ensemble, leaves = model._ensemble, model._predictor.leaves(model._read(X), 1)
    values = ensemble.values[ensemble.leaf_values[ensemble.first_leaves + leaves], 0]
    terms = np.column_stack([np.full(len(X), ensemble.base), values])
    assert_array_equal(terms.cumsum(axis=1, dtype=np.float32)[:, -1], theirs.predict(X))
    assert_allclose(model.predict(X), terms.sum(axis=1), rtol=0, atol=1e-12)
