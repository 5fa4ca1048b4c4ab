"""Statistics of censored times that the survival booster and the survival forest share."""

from typing import NamedTuple

import numpy as np

from boostcore._losses.concordance import weigh_pairs
from boostcore.data.outcomes import Outcomes


class EventTimes(NamedTuple):
    """The distinct times of events in rising order, and how many of them each row has reached."""

    times: np.ndarray
    n_passed: np.ndarray

    @classmethod
    def of(cls, outcomes: Outcomes) -> "EventTimes":
        distinct, ranks = np.unique(outcomes.times, return_inverse=True)
        has_event = np.bincount(ranks[outcomes.events], minlength=len(distinct)) > 0
        return cls(distinct[has_event], has_event.cumsum(dtype=np.int32)[ranks])


def time_order(outcomes: Outcomes) -> np.ndarray:
    """Return the rows in order of time. At one time, the events come before the censored rows."""
    return np.lexsort((~outcomes.events, outcomes.times))


def outcome_ranks(outcomes: Outcomes) -> np.ndarray:
    """Return twice the event times that each row has reached, plus 1 if it is censored."""
    return 2 * EventTimes.of(outcomes).n_passed.astype(np.int64) + ~outcomes.events


def expected_events(outcomes: Outcomes, weights: np.ndarray | None) -> np.ndarray:
    """Return the Nelson-Aalen cumulative hazard of all these rows, at each one's own time."""
    n_passed = EventTimes.of(outcomes).n_passed
    weights = np.ones(len(n_passed)) if weights is None else weights
    at_risk = np.bincount(n_passed, weights)[::-1].cumsum()[::-1]
    return (np.bincount(n_passed, weights * outcomes.events) / at_risk).cumsum()[n_passed]


def log_rank_scores(outcomes: Outcomes, weights: np.ndarray | None) -> np.ndarray:
    """Return each row's event less its expected events (Peto and Peto, 1972).

    Their sum over some rows is the numerator of the log-rank test of those against the rest.
    """
    return outcomes.events - expected_events(outcomes, weights)


def concordance(outcomes: Outcomes, risks: np.ndarray, weights: np.ndarray | None) -> float:
    """Return Harrell's index, or NaN if no row is known to have outlived another."""
    order = time_order(outcomes)
    events, times = outcomes.take(order)
    ranks = np.unique(risks, return_inverse=True)[1][order].astype(np.int64)
    weights = np.ones(len(order)) if weights is None else weights[order] / weights.max()
    concordant, comparable = weigh_pairs(times, events.view(np.uint8), ranks, weights)
    return concordant / comparable if comparable else np.nan
