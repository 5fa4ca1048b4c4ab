"""Survival statistics by their definitions, and tables of censored times."""

import numpy as np


def outcomes(events, times):
    return np.rec.fromarrays([events, times], dtype=[("event", "?"), ("time", "f8")])


def weibull_table(n_rows, seed=0):
    """Return four columns, and outcomes whose survival is exp(-time² exp(first column))."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    times, last_seen = rng.weibull(2, n_rows) / np.exp(X[:, 0] / 2), rng.uniform(0, 3, n_rows)
    return X, outcomes(times <= last_seen, np.minimum(times, last_seen))


def tied_outcomes(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return outcomes(rng.random(n_rows) < 0.6, rng.integers(12, size=n_rows))


def cox_terms(y, scores, weights, ties):
    """Yield the time, the weight and the denominator of each event."""
    risks = weights * np.exp(scores)
    for time in np.unique(y.time[y.event]):
        fails = y.event & (y.time == time)
        for tie in range(fails.sum()):
            gone = tie / fails.sum() if ties == "efron" else 0
            denominator = risks[y.time >= time].sum() - gone * risks[fails].sum()
            yield time, weights[fails].mean(), denominator


def cox_loss(y, scores, weights, ties):
    terms = cox_terms(y, scores, weights, ties)
    return sum(weight * np.log(sum_) for _, weight, sum_ in terms) - weights * y.event @ scores


def hazard_steps(y, weights):
    """Return each event time, and the share of the weight at risk that fails then."""
    times = np.unique(y.time[y.event & (weights > 0)])
    shares = [weights @ (y.event & (y.time == t)) / (weights @ (y.time >= t)) for t in times]
    return times, np.array(shares)


def log_rank_leaves(X, y, weights, depth):
    """Number the leaves of a tree in which each node best separates its own log-rank scores."""
    times, shares = hazard_steps(y, weights)
    scores = y.event - (times <= y.time[:, None]) @ shares
    if depth == 0 or np.ptp(scores) < 1e-12:
        return np.zeros(len(y), int)

    def gain(side):
        return (weights * scores)[side].sum() ** 2 / weights[side].sum() / weights[~side].sum()

    goes_left = max((x <= value for x in X.T for value in np.unique(x)[:-1]), key=gain)
    leaves = np.empty(len(y), int)
    for number, side in enumerate((goes_left, ~goes_left)):
        leaves[side] = 2 * log_rank_leaves(X[side], y[side], weights[side], depth - 1) + number
    return leaves


def concordance(y, risks, weights):
    same_time = y.time[:, None] == y.time
    outlived = y.event[:, None] & ((y.time[:, None] < y.time) | (same_time & ~y.event))
    credit = (np.sign(risks[:, None] - risks) + 1) / 2
    return np.average(credit, weights=outlived * np.outer(weights, weights))
