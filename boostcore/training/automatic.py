"""The settings that `"auto"` stands for."""

MOST_ROUNDS = 5000
# With fewer rows, a hold-out says too little to stop by.
LEAST_ROWS_TO_HOLD_OUT = 100
ROUNDS_WITHOUT_HOLD_OUT = 100


def learning_rate(n_rows: int, n_rounds: int | None) -> float:
    """Small tables can afford small steps. A given number of rounds must be enough to get there."""
    if n_rounds is not None:
        return min(max(10 / n_rounds, 0.02), 0.5)
    return 0.05 if n_rows < 100_000 else 0.1


def patience(rate: float) -> int:
    return max(10, round(2.5 / rate))


def rounds_for_all_rows(best_round: int, held_out_share: float) -> int:
    """More rows support more rounds."""
    return round(best_round / (1 - held_out_share))
