"""How much faster a fit gets with more cores, and how much more memory it takes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from bench import datasets, report, scaling
from bench.boosters import predictions
from bench.datasets import Dataset, Rows
from bench.ranking import ours
from bench.scaling import Clock, Timing
from bench.spec import THREADS, Contender, Job, Outcome, Params, Suite, Trial
from bench.worker import measure

CORES = (2, 4, 16, 64)
# A shorter fit is repeated, and its best time counts.
MIN_SECONDS = 1
CHECK = "Check: estimate for 2"

METHOD = f"""\
Each figure is the speed-up of a whole fit over one thread, with `n_jobs=None`. Up to this machine's
{THREADS} cores it is measured. **Beyond that it is an estimate**, marked with ≈.

For an estimate, the fit lays out its work for that many threads, and one thread runs every task.
The tasks' CPU times are scheduled on simulated cores in the order in which the pool hands them out.
All else counts as serial: the time between jobs, and the time in which a task holds the GIL. Each
job also costs what one was measured to cost on two real threads, times log₂ of its threads.

The estimate leaves out limits on memory bandwidth, data that moves between cores or sockets, the
wait for the GIL to change hands, and the start of the threads. It also leaves out that more cores
have more cache. The check compares it with the measurement on two cores.

The exact fits have 100 rounds of 63 leaves and `sampling="uniform"`. A fit of 100 rounds runs only
the first 3 to 20, and the others are taken to last as long as their median. Memory is the peak
above the input; in an estimate it is that of the simulated layout.
"""


def _heading(n_cores: int) -> str:
    return f"{n_cores} cores" if n_cores <= THREADS else f"{n_cores}, estimate"


def _time_fit(model: Any, rows: Rows, n_rounds: int | None, clock: Clock) -> np.ndarray:
    """Return how far the clock goes in a fit, or would go if it had `n_rounds`."""
    from boostcore.training.boosting.trainer import BoostingRun

    add_round, round_starts = BoostingRun.add_round, []

    def add_timed_round(run: BoostingRun) -> Any:
        round_starts.append(clock())
        return add_round(run)

    with patch.object(BoostingRun, "add_round", add_timed_round):
        start = np.array(clock())
        model.fit(rows.X, rows.y)
        elapsed = np.array(clock()) - start
    if n_rounds:
        per_round = np.median(np.diff(round_starts[1:], axis=0), axis=0)
        elapsed += (n_rounds - len(round_starts)) * per_round
    return elapsed


def _best(run: Callable[[], Timing]) -> tuple[Timing, float]:
    """Return the best timing, and the first run's megabytes."""
    timings: list[Timing] = []
    trial = Trial(lambda: timings.append(run()), lambda outcome: 0)
    megabytes = measure(trial, MIN_SECONDS)["megabytes"]
    return min(timings), megabytes


def prepare(data: Dataset, params: Params) -> Trial:
    import boostcore

    settings = dict(params)
    n_rounds = settings.pop("stands_for_rounds", None)
    model = getattr(boostcore, settings.pop("estimator"))(random_state=0, **settings)
    fit = partial(_time_fit, model, data.train, n_rounds)
    job_cost = scaling.job_cost()

    def run() -> dict[str, float]:
        one = _best(partial(scaling.measured, fit, 1))[0].seconds
        figures = {"1 core, seconds": one, "µs per job": 1e6 * job_cost}
        figures[CHECK] = one / _best(partial(scaling.estimated, fit, 2))[0].seconds
        for n_cores in CORES:
            method = scaling.measured if n_cores <= THREADS else scaling.estimated
            timing, megabytes = _best(partial(method, fit, n_cores))
            figures[_heading(n_cores)] = one / timing.seconds
            if n_cores in (CORES[0], CORES[-1]):
                figures[f"MB at {n_cores}"] = megabytes
        figures[f"Serial share at {CORES[-1]}"] = timing.serial_seconds / timing.seconds
        return figures

    return Trial(run, lambda figures: data.loss(predictions(model, data, data.test.X)), dict)


def overview(outcomes: Mapping[str, Outcome]) -> str:
    rows = []
    for outcome in outcomes.values():
        row = {"Fit": outcome.job.description, "1 core": outcome.failures.get("boostcore", "")}
        if own := ours(outcome):
            figures = own.figures
            row["1 core"] = report.duration(figures["1 core, seconds"])
            for n_cores in CORES:
                mark, heading = "" if n_cores <= THREADS else "≈ ", _heading(n_cores)
                row[heading] = f"{mark}{figures[heading]:.1f}×"
            row[CHECK] = f"≈ {figures[CHECK]:.1f}×"
            few, many = (figures[f"MB at {n_cores}"] for n_cores in (CORES[0], CORES[-1]))
            row[f"Peak MB, {CORES[0]} / {CORES[-1]}"] = f"{few:,.0f} / {many:,.0f}"
        rows.append(row)
    return f"Speed-up over one core:\n\n{report.table(rows)}"


def many_classes(n_rows: int, n_features: int, n_classes: int) -> Dataset:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features), dtype=np.float32)
    y = (X[:, :n_classes] + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)
    return datasets.split("multiclass", Rows(X, y))


def job(name: str, description: str, load: Callable[[], Dataset], **params: Any) -> Job:
    return Job(
        f"cores-{name}",
        description,
        load,
        [Contender("boostcore", "boostcore", prepare)],
        {"estimator": "GradientBoostingClassifier", **params},
        warm_up=None,
        max_seconds=900,
        min_seconds=0,
        max_turns=1,
    )


binary = partial(datasets.synthetic, "binary")
HUNDRED_ROUNDS = {"stands_for_rounds": 100, "learning_rate": 0.1}
EXACT = HUNDRED_ROUNDS | {"max_leaf_nodes": 63, "sampling": "uniform"}
JOBS = [
    job("1m", "1M × 28, exact", partial(binary, 1_000_000, 28), **EXACT, n_estimators=20),
    job("10m", "10M × 28, exact", partial(binary, 10_000_000, 28), **EXACT, n_estimators=5),
    job("200k", "200,000 × 28, defaults", partial(binary, 200_000, 28)),
    job("letter", "`letter`, 26 classes, defaults", partial(datasets.shared, "letter")),
    job("adult", "`adult`, defaults", partial(datasets.shared, "adult")),
    job(
        "forest",
        "A forest of 100 trees, 50,000 × 28",
        partial(binary, 50_000, 28),
        estimator="RandomForestClassifier",
    ),
    job(
        "classes",
        "2,000 × 1,000, 64 classes, 100 rounds of 15 leaves",
        partial(many_classes, 2500, 1000, 64),
        **HUNDRED_ROUNDS,
        max_leaf_nodes=15,
        n_estimators=3,
    ),
]
SUITE = Suite("Many cores", METHOD, JOBS, overview=overview)
