"""The survival booster and forest, as users meet them."""

import io
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import naive_survival as naive
from helpers.naive_survival import outcomes, tied_outcomes, weibull_table
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score

import boostcore
from boostcore import GradientBoostingSurvival, GreedySearchCV, RandomSurvivalForest, plots

X, Y = weibull_table(300)
TIMES = [0.9, 0, 0.3, 0.9, 1.5]
DEFAULTS = {
    "cox": GradientBoostingSurvival(random_state=0),
    "aft": GradientBoostingSurvival(loss="aft", distribution="extreme", random_state=0),
    "forest": RandomSurvivalForest(random_state=0),
}
each_default = pytest.mark.parametrize("name", DEFAULTS)


def default(name, **parameters):
    return clone(DEFAULTS[name]).set_params(**parameters)


@pytest.fixture(params=DEFAULTS)
def model(request):
    return default(request.param, n_estimators=8)


def answers(model, X=X):
    return np.column_stack([model.predict(X), model.predict_survival(X, TIMES)])


@each_default
def test_a_default_model_finds_the_true_curves(name):
    model = default(name).fit(*weibull_table(2000, seed=1))
    truth = np.exp(-np.outer(np.exp(X[:, 0]), np.square(TIMES)))
    assert abs(model.predict_survival(X, TIMES) - truth).mean() < (
        0.05 if name == "forest" else 0.03
    )
    assert model.score(X, Y) > naive.concordance(Y, X[:, 0], np.ones(300)) - 0.02
    assert model.feature_importances_.argmax() == 0


@pytest.mark.parametrize(
    ("distribution", "draw"),
    [("normal", "normal"), ("logistic", "logistic"), ("extreme", "gumbel")],
)
def test_aft_learns_the_scale_and_the_curves(distribution, draw):
    rng = np.random.default_rng(0)
    x, noise = rng.integers(2, size=(4000, 1)), -getattr(rng, draw)(size=4000)
    times = np.exp(3 - x[:, 0] + 0.4 * noise)
    model = default("aft", distribution=distribution)
    model.fit(x, outcomes(times < 22, np.minimum(times, 22)))
    assert model.scale_ == pytest.approx(0.4, rel=0.05)
    assert_allclose(model.predict([[0], [1]]), [-3, -2], atol=0.05)
    shares = [[(times[x[:, 0] == j] > time).mean() for time in (7, 30)] for j in (0, 1)]
    assert_allclose(model.predict_survival([[0], [1]], [7, 30]), shares, atol=0.03)
    assert not hasattr(default("cox", n_estimators=1).fit(X, Y), "scale_")


@pytest.mark.parametrize(("ties", "best"), [("efron", 1.676857), ("breslow", 1.475285)])
def test_boosting_reaches_the_worked_examples_coefficient(ties, best):
    y = outcomes([1, 0, 1, 1, 0, 1], [1, 1, 6, 6, 8, 9])
    model = default("cox", ties=ties, n_estimators=60, learning_rate=0.5)
    low, high = model.fit([[1]] * 3 + [[0]] * 3, y).predict([[0], [1]])
    assert high - low == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_curves_come_from_the_training_rows_baseline_hazard(ties):
    y, weights, offset = tied_outcomes(300), 1 + np.arange(300) % 3, X[:, 1] + 50
    model = default("cox", ties=ties, n_estimators=5, subsample=0.7)
    model.fit(X, y, weights, offset=offset, X_val=X, y_val=Y, offset_val=offset)
    scores, times = model.predict(X, offset=offset), [0, 0.5, 4, 11, 99]
    terms = list(naive.cox_terms(y, scores, weights, ties))
    hazards = [sum(w / total for time, w, total in terms if time <= end) for end in times]
    expected = np.exp(-np.outer(np.exp(scores), hazards))
    assert_allclose(model.predict_survival(X, times, offset=offset), expected, atol=1e-6)


@pytest.mark.parametrize("bootstrap", [True, False])
def test_a_forest_averages_its_leaves_curves_and_hazards(bootstrap):
    y, weights, times = tied_outcomes(300), np.arange(300.0) % 4, np.array([4, 0, 2.5, 11, 99])
    model = default("forest", n_estimators=3, bootstrap=bootstrap).fit(X, y, weights)
    event_times, risks, curves = np.unique(y.time[y.event]), np.zeros(300), np.zeros((300, 5))
    for leaves, drawn in zip(model.apply(X).T, model.estimators_samples_, strict=True):
        in_bag = np.bincount(drawn, minlength=300) if bootstrap else weights
        for leaf in np.unique(leaves):
            steps, shares = naive.hazard_steps(y, in_bag * (leaves == leaf))
            risks[leaves == leaf] += ((steps <= event_times[:, None]) @ shares).sum() / 3
            curves[leaves == leaf] += (1 - shares * (steps <= times[:, None])).prod(axis=1) / 3
    assert_allclose(model.predict(X), risks)
    assert_allclose(model.predict_survival(X, times), curves, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_each_node_of_a_forest_is_split_by_its_own_log_rank_scores(seed):
    table, y = X[30 * seed :][:30], tied_outcomes(30, seed)
    weights = np.random.default_rng(seed).uniform(1, 2, 30)
    options = {"max_depth": 3, "min_samples_leaf": 1, "max_features": None, "bootstrap": False}
    found = default("forest", n_estimators=1, **options).fit(table, y, weights).apply(table)
    expected = naive.log_rank_leaves(table, y, weights, depth=3)
    assert_array_equal(found == found.T, expected[:, None] == expected)


def test_cox_gives_the_same_bits_when_threads_share_the_rows():
    table, y = weibull_table(20_000)
    one, two = (default("cox", n_estimators=3, n_jobs=n).fit(table, y) for n in (1, 2))
    assert_array_equal(one.predict(table), two.predict(table))
    assert one.score(table, y) > 0.6


def test_a_forest_scores_rows_by_the_trees_that_left_them_out():
    model = default("forest", n_estimators=4, oob_score=True).fit(X, Y)
    left_out = np.array([~np.isin(range(300), drawn) for drawn in model.estimators_samples_])
    scored = left_out.any(axis=0)
    by_tree = np.array([tree.predict(X) for tree in model.estimators_])
    risks = np.average(by_tree[:, scored], axis=0, weights=left_out[:, scored])
    assert_allclose(model.oob_prediction_[scored], risks)
    assert model.oob_score_ == pytest.approx(naive.concordance(Y[scored], risks, 1 + 0 * risks))


def test_a_greedy_search_passes_on_the_curves(model):
    search = boostcore.GreedySearchCV(model, {"max_depth": [1, 2]}, cv=2).fit(X, Y)
    expected = search.best_estimator_.predict_survival(X, [0.5, 1])
    assert_array_equal(search.predict_survival(X, [0.5, 1]), expected)


def test_a_warm_forest_is_the_forest_of_one_fit():
    model = default("forest", n_estimators=2, warm_start=True).fit(X, Y)
    model.set_params(n_estimators=5).fit(X, Y)
    assert_array_equal(answers(model), answers(default("forest", n_estimators=5).fit(X, Y)))
    with pytest.raises(ValueError, match="event times of the first fit"):
        model.set_params(n_estimators=6).fit(X[:99], Y[:99])


def test_the_score_is_the_weighted_concordance_with_ties_in_time_and_in_risk(model):
    y, weights, coarse = tied_outcomes(300), np.arange(300) % 4, X.round()
    model.fit(X, Y)
    expected = naive.concordance(y, model.predict(coarse), weights)
    assert model.score(coarse, y, weights) == pytest.approx(expected)
    with pytest.raises(ValueError, match="outlived"):
        model.score(X[:2], outcomes([True, False], [2, 1]))


def test_every_form_of_y_gives_the_same_model(model):
    expected = answers(model.fit(X, Y))
    columns = {"days": Y.time.copy(), "died": Y.event.astype(int)}
    forms = [pd.DataFrame(Y), pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)]
    for y in [*forms, pd.DataFrame(Y).convert_dtypes(), Y.tolist(), pd.DataFrame(columns).values]:
        assert_array_equal(answers(model.fit(X, y)), expected)


def test_times_of_0_and_1_are_not_taken_for_events(model):
    times = (X[:, 0] < 0).astype(int)
    expected = answers(model.fit(X, outcomes(Y.event, times)))
    for y in [{"a": times, "b": Y.event}, {"time": times, "event": Y.event.astype(int)}]:
        assert_array_equal(answers(model.fit(X, pd.DataFrame(y))), expected)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (outcomes(Y.event, -Y.time), "cannot be negative, but column 'time' of y"),
        (outcomes(Y.event, np.r_[1, np.nan, Y.time[2:]]), "'time' of y .* missing .* row 1"),
        (outcomes(Y.event, Y.time * np.inf), "'time' of y contains infinity"),
        (pd.DataFrame(Y).assign(event=[None] + [True] * 299), "'event' of y .* missing"),
        (pd.DataFrame(Y).assign(event=Y.event + 1), "must hold the events"),
        (pd.DataFrame(Y).assign(time=pd.Timedelta(days=1)), "must hold numbers, but .* duration"),
        (outcomes(Y.time < 0, Y.time), "no events"),
        (Y.time, "two columns"),
        (Y[:5], "inconsistent numbers of samples"),
    ],
)
def test_bad_outcomes_are_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_bad_times_and_weightless_events_are_named(model):
    with pytest.raises(ValueError, match="no events: every row of positive weight"):
        model.fit(X, Y, ~Y.event)
    model.fit(X, Y)
    for times, message in [([-1], "negative"), ([np.nan], "missing"), ([[1]], "shape")]:
        with pytest.raises(ValueError, match=message):
            model.predict_survival(X, times)


@each_default
def test_threads_units_and_rows_of_weight_0_change_nothing(name):
    weights = np.arange(300) % 3
    kept = weights > 0
    expected = answers(default(name, n_jobs=1).fit(X[kept], Y[kept], weights[kept]))
    assert_array_equal(answers(default(name, n_jobs=2).fit(X, Y, weights / 1024)), expected)
    in_seconds = default(name).fit(X, outcomes(Y.event, Y.time * 86_400), weights)
    curves = in_seconds.predict_survival(X, np.multiply(TIMES, 86_400))
    assert abs(curves - expected[:, 1:]).mean() < 0.01


@each_default
@pytest.mark.parametrize(
    "y",
    [
        outcomes(np.arange(40) == 7, np.arange(40)),
        outcomes(np.arange(40) == 39, np.arange(40)),
        outcomes(np.ones(40), np.full(40, 5)),
        outcomes(np.ones(40), np.zeros(40)),
        outcomes(np.ones(40), np.where(X[:40, 0] > 0, 1e-200, 1e200)),
        outcomes([True], [3]),
    ],
    ids=["one event", "only the last", "one time", "all at 0", "far apart", "one row"],
)
def test_degenerate_outcomes_give_valid_curves(name, y):
    model = default(name).fit(X[: len(y)], y)
    curves = model.predict_survival(X, [0, 1, 7, 50])
    assert np.isfinite(model.predict(X)).all()
    assert ((curves >= 0) & (curves <= 1)).all()
    assert (np.diff(curves) <= 0).all()


@pytest.mark.parametrize("name", ["cox", "aft"])
def test_a_booster_learns_many_categories_and_text(name):
    rng = np.random.default_rng(0)
    shop, is_cracked = rng.integers(100, size=2500), rng.random(2500) < 0.5
    notes = [
        f"part {i} came back {'cracked' if bad else 'fine'}" for i, bad in enumerate(is_cracked)
    ]
    frame = pd.DataFrame({"shop": shop.astype(str), "notes": notes}).astype({"shop": "category"})
    risks = rng.normal(size=100)[shop] + 2 * is_cracked
    times = rng.exponential(np.exp(-risks))
    y = outcomes(times < 1, np.minimum(times, 1))
    model = default(name).fit(frame[:2000], y[:2000])
    best = naive.concordance(y[2000:], risks[2000:], np.ones(500))
    assert model.score(frame[2000:], y[2000:]) > best - 0.03


@pytest.mark.parametrize("name", ["cox", "aft"])
def test_a_frequency_table_gives_the_curves_of_its_rows(name):
    x, y = np.repeat(np.arange(6), 1000), weibull_table(6000)[1]
    y = outcomes(y.event, np.ceil(4 * y.time * (1 + x / 3)))
    cells = pd.DataFrame(y).assign(x=x).value_counts().reset_index()
    ties = {"ties": "breslow"}  # Efron's rule counts rows, whatever their weights.
    counted = default(name, **ties).fit(
        cells[["x"]].values, cells[["event", "time"]], cells["count"]
    )
    listed = default(name, **ties).fit(x[:, None], y)
    curves = [one.predict_survival(np.arange(6)[:, None], [2, 5, 9]) for one in (counted, listed)]
    assert_allclose(*curves, atol=0.03)


def test_files_and_pickles_keep_the_curves_and_check_them(model):
    model.fit(X, Y).save(file := io.BytesIO())
    for restored in (
        boostcore.load(io.BytesIO(file.getvalue())),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_array_equal(answers(restored), answers(model))
    name = list(model._curve_fields)[-1]
    model._curve_fields[name] = np.zeros(1)
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(model))


def test_explanations_and_plots_speak_of_the_risk(model):
    explanation = model.fit(X, Y).explain(X)
    assert_allclose(explanation.base_values + explanation.values.sum(axis=1), model.predict(X))
    ax = plots.plot_staged_error(model, X, Y, ax=Figure().subplots())
    assert ax.get_ylabel() == "1 - concordance"
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(1 - model.score(X, Y))


@pytest.mark.parametrize("search", [GridSearchCV, GreedySearchCV])
@pytest.mark.parametrize("y", [Y, pd.DataFrame(Y)], ids=["structured", "frame"])
def test_searches_choose_by_concordance(model, search, y):
    found = search(model, {"min_samples_leaf": [150, 20]}, cv=2).fit(X, y)
    assert found.best_params_ == {"min_samples_leaf": 20}
    assert found.best_score_ == pytest.approx(
        cross_val_score(found.best_estimator_, X, y, cv=2).mean()
    )


def test_dask_predicts_but_is_refused_for_fitting_and_scoring(model):
    lazy = da.from_array(X, chunks=(120, 4))
    model.fit(X, Y)
    found = da.compute(model.predict(lazy), model.predict_survival(lazy, TIMES), scheduler="sync")
    assert_array_equal(np.column_stack(found), answers(model))
    for method in ("fit", "score"):
        with pytest.raises(TypeError, match=f"{type(model).__name__}.{method} takes no Dask"):
            getattr(model, method)(lazy, Y)
