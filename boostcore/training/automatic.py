"""The settings that `"auto"` stands for. docs/defaults.md gives the reasons."""

import os
from dataclasses import dataclass

E = lambda n, d: eval(os.environ.get("X_" + n, repr(d)))
ROUNDS_WITHOUT_HOLD_OUT = 100
_MOST_ROUNDS = 5000
_LEAST_MOST_ROUNDS = 500
# Rounds times outputs times cells of the table, which takes some minutes on two cores.
_MOST_WORK = 2e11
# With fewer rows, a hold-out says too little to stop by.
_LEAST_ROWS_TO_HOLD_OUT = 50
# Held-out rows beyond this many hardly sharpen the choice, and fewer are made up by folds.
_HELD_OUT_ROWS = 25_000
_LEAST_HELD_OUT_ROWS = 600
# Beyond this, the held-out rows are too small a share to be worth a second fit.
_MOST_ROWS_TO_REFIT = 1_000_000


@dataclass(frozen=True)
class Shape:
    """All that the choices depend on."""

    n_rows: int
    n_features: int
    n_outputs: int
    is_logistic: bool


@dataclass(frozen=True)
class Recipe:
    """A value for each parameter that can be automatic. Trees take `leaves`' sizes in turn."""

    n_rounds: int
    learning_rate: float
    leaves: tuple[int | None, ...]
    l2_regularization: float
    max_features: float | str | None
    validation_fraction: float
    level_statistics: bool


def can_stop_early(n_rows: int) -> bool:
    return n_rows >= _LEAST_ROWS_TO_HOLD_OUT


def min_samples_leaf(n_rows: int, stops_early: bool) -> int:
    """Small leaves are safe where early stopping watches them."""
    return min(max(n_rows // 20, 1), E("MINLEAF", 5) if stops_early else 20)


def plain_recipe(shape: Shape, n_rounds: int) -> Recipe:
    """For a given number of rounds: the usual booster, at a rate that gets there in time."""
    return Recipe(
        n_rounds=n_rounds,
        learning_rate=min(max(10 / n_rounds, 0.02), 0.5),
        leaves=(31,),
        l2_regularization=0.0,
        max_features=1.0,
        validation_fraction=0.1,
        level_statistics=False,
    )


def searching_recipe(shape: Shape) -> Recipe:
    """For rounds that are found by early stopping."""
    affordable = _MOST_WORK / (shape.n_rows * shape.n_outputs * (min(shape.n_features, 500) + 20))
    rate = E("LR", 0.05) * max(shape.n_rows / 50_000, 1) ** 0.25
    if shape.n_outputs > 1:
        rate *= E("LRK", 1.5)
    return Recipe(
        n_rounds=int(min(max(affordable, _LEAST_MOST_ROUNDS), _MOST_ROUNDS)),
        learning_rate=round(min(rate, 0.2), 3),
        leaves=E("LEAVES", (4, 16, 96)),
        l2_regularization=E("L2C", 1.0) if shape.is_logistic else E("L2", 3.0),
        max_features=min(1.0, max(E("MF", 0.5), E("MINF", 3) / shape.n_features)),
        validation_fraction=min(E("VAL", 0.15), _HELD_OUT_ROWS / shape.n_rows),
        level_statistics=True,
    )


def patience(learning_rate: float) -> int:
    return max(10, round(E("PAT", 2.5) / learning_rate))


def count_folds(n_rows: int, held_out_share: float) -> int:
    """How many disjoint hold-outs are followed together."""
    wanted = -(-E("HELD", _LEAST_HELD_OUT_ROWS) // max(int(n_rows * held_out_share), 1))
    return min(wanted, int(1 / held_out_share))


def is_worth_a_refit(n_rows: int) -> bool:
    return n_rows <= _MOST_ROWS_TO_REFIT


def stretch_for_all_rows(held_out_share: float) -> float:
    """More rows support more rounds."""
    return 1 / (1 - held_out_share) ** E("STRETCH", 1)


def slowing_for_refit(n_trees: int) -> int:
    """Smaller steps are a little more accurate, and a short fit can afford them."""
    return min(max(E("FINE", 1000) // n_trees, 1), 3)


def has_outgrown(losses: list[float], initial: float, start: int, learning_rate: float) -> bool:
    """Whether trees of the size used since round `start` should give way to the next size.

    Small trees learn the main effects with little noise. Once they slow down, larger ones find
    the interactions, or else overfit at once and are cut off by early stopping.
    """
    window, rounds = max(5, round(E("WIN", 1.4) / learning_rate)), len(losses) - start
    if rounds <= window:
        return False
    now = losses[-1]
    enough = min(E("REL", 0.003) * abs(now), E("REL2", 0.02) * (initial - now))
    return not losses[-1 - window] - now > max(enough, 0) or rounds * learning_rate >= E("CAP", 10)
