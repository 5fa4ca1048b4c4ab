"""The values that "auto" stands for. docs/defaults.md gives the reasons.

`bench/ablation.py` switches off one rule after another through the constants here.
"""

import math
from typing import Any

# For a table in which no row can be held out.
ROUNDS_WITHOUT_HOLD_OUT = 100
MAX_ROUNDS, MIN_ROUND_LIMIT = 5000, 500
# Rounds times outputs times cells of the table, which takes some minutes on two cores.
MAX_WORK = 2e11

# Small trees learn the main effects with little noise, before larger ones find interactions.
FIRST_LEAVES: tuple[int, ...] = (6, 32)
# On small tables, a larger first size was measured to do 0.6% better.
FIRST_LEAVES_OF_SMALL_TABLE: tuple[int, ...] = (12, 32)
SMALL_TABLE_ROWS = 10_000
MIN_SAMPLES_LEAF = 5
L2_REGULARIZATION, L2_REGULARIZATION_WITH_LINK = 0.5, 0.2
MAX_FEATURES = 0.6
SPLIT_NOISE = 1.0
CATEGORICAL_SMOOTHING = 0.7
# Features are screened in a table with this many rows, and this many features with many bins.
MIN_ROWS_TO_SCREEN, MIN_FEATURES_TO_SCREEN = 20_000, 64
# A search for the rounds also screens them if they outnumber the rows, and are this many.
MIN_FEATURES_TO_SCREEN_IN_SHORT_TABLE = 500

# Up to this size, a booster that starts from a linear model is averaged in, if that model
# has a share of the plain booster's gain. A single booster must be better by the last factor.
MAX_ROWS_FOR_LINEAR_START, MAX_LINEAR_TREES = 10_000, 200
MIN_SHARE_OF_LINEAR_GAIN = 0.4
MAX_COST_OF_MEAN = 1.02
# A loss that has fallen to this share of the constant's shows that the targets have no noise.
NEAR_ZERO = 1e-3

# Held-out rows beyond the most hardly sharpen the choice. Too few are made up by more hold-outs.
MIN_HELD_OUT_ROWS, MAX_HELD_OUT_ROWS = 700, 25_000
# In rounds at a learning rate of 1.
PATIENCE = 2.5
# Beyond this, the held-out rows are too small a share to be worth a second fit.
MAX_ROWS_TO_REFIT = 1_000_000
# A short refit takes smaller steps, up to this many trees.
AFFORDABLE_TREES = 900
# The held-out gain in log-likelihood that chance cannot explain.
CONVINCING_GAIN = 6.0


def for_given_rounds(n_rounds: int) -> dict[str, Any]:
    """The usual booster. Its rate is 0.1, unless the steps would not add up to between 5 and 10."""
    rate = min(max(0.1, 5 / n_rounds), 10 / n_rounds)
    return {
        "learning_rate": min(max(rate, 0.02), 0.5),
        "l2_regularization": 0.0,
        "max_features": None,
        "split_noise": 0.0,
        "categorical_smoothing": 1.0,
        "level_statistics": False,
        "validation_fraction": 0.1,
    }


def for_search(n_rows: int, n_features: int, n_outputs: int, has_link: bool) -> dict[str, Any]:
    """Bolder choices, which are safe while early stopping watches them."""
    affordable = MAX_WORK / (n_rows * n_outputs * (min(n_features, 500) + 20))
    rate = (0.07 if n_outputs == 1 else 0.1) * max(n_rows / 50_000, 1) ** 0.25
    return {
        "n_estimators": int(min(max(affordable, MIN_ROUND_LIMIT), MAX_ROUNDS)),
        "learning_rate": round(min(rate, 0.25), 3),
        "l2_regularization": L2_REGULARIZATION_WITH_LINK if has_link else L2_REGULARIZATION,
        "max_features": min(1.0, max(MAX_FEATURES, 3.5 / n_features)),
        "split_noise": SPLIT_NOISE,
        "categorical_smoothing": CATEGORICAL_SMOOTHING,
        "level_statistics": True,
        "validation_fraction": min(0.2, MAX_HELD_OUT_ROWS / n_rows),
    }


def leaf_limits(n_rows: int, searches: bool) -> tuple[int, ...]:
    """The sizes that trees take in turn."""
    first = FIRST_LEAVES_OF_SMALL_TABLE if n_rows < SMALL_TABLE_ROWS else FIRST_LEAVES
    return (*first, 64 if n_rows < 20_000 else 128) if searches else (31,)


def min_samples_leaf(n_rows: int, searches: bool) -> int:
    return min(max(n_rows // 20, 1), MIN_SAMPLES_LEAF if searches else 20)


def patience(learning_rate: float, weight_ratio: float) -> int:
    """Rows that far outweigh the others take up all trees until their errors have decayed."""
    return max(10, round((PATIENCE + math.log(weight_ratio)) / learning_rate))


def count_hold_outs(n_rows: int, n_outputs: int, share: float) -> int:
    """How many disjoint hold-outs are followed together."""
    wanted = math.ceil(MIN_HELD_OUT_ROWS / (n_rows * share))
    return max(min(wanted, int(1 / share), 5, math.ceil(15 / n_outputs)), 1)


def min_progress(loss: float, initial: float, is_log_loss: bool, n_held_out: float) -> float:
    """The fall in held-out loss that is worth waiting for. Smaller ones cost thousands of trees."""
    # Near 0, log loss is proportional to the errors, and other losses to their squares.
    # Few held-out rows cannot justify more certainty than their number.
    negligible = max(3e-5 * initial, 0.05 / n_held_out) if is_log_loss else 1e-9 * abs(initial)
    return max(min(2e-4 * abs(loss), 1e-3 * (initial - loss)), negligible)


def has_outgrown(losses: list[float], initial: float, start: int, learning_rate: float) -> bool:
    """Whether trees of the size used since round `start` should give way to the next size.

    On a noisy table the larger trees overfit at once, and early stopping cuts them off.
    """
    window, rounds = max(5, round(1.4 / learning_rate)), len(losses) - start
    if rounds <= window:
        return False
    now = losses[-1]
    enough = max(min(0.003 * abs(now), 0.02 * (initial - now)), 0)
    return losses[-1 - window] - now <= enough or rounds * learning_rate >= 10


def slowing_for_refit(n_trees: int, n_rows: int) -> int:
    """A short fit can afford smaller steps, which gain most where rows are few."""
    return min(max(AFFORDABLE_TREES // n_trees, 1), 3 if n_rows < SMALL_TABLE_ROWS else 2)


def share_of_rounds_to_trust(gain: float) -> float:
    """`gain` is that of the held-out rows' log-likelihood. Chance alone gives up to about 3."""
    share = min(max(gain - 1, 0) / (CONVINCING_GAIN - 1), 1.0)
    return share * share
