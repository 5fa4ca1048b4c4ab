"""What a suite is made of, and what measuring it yields."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import joblib

from bench.datasets import Dataset

THREADS = joblib.cpu_count()

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Trial:
    """The call to time, and what to measure on its return value afterwards."""

    run: Callable[[], Any]
    loss: Callable[[Any], float]  # Lower is better: report 1 - AUC or 1 - NDCG.
    figures: Callable[[Any], dict[str, float]] = lambda outcome: {}  # Extra table columns.


@dataclass(frozen=True)
class Contender:
    """One library with its settings. ``prepare`` is not timed; the trial that it returns is."""

    name: str
    package: str  # The distribution whose version is reported.
    prepare: Callable[[Dataset, Params], Trial]
    environment: Mapping[str, str] = field(default_factory=dict)
    available: Callable[[], bool] = lambda: True

    @property
    def is_ours(self) -> bool:
        return self.package == "boostcore"


@dataclass(frozen=True)
class Job:
    """One table and one setting. Ratios are stated for the first contender that is ours."""

    name: str
    description: str
    load: Callable[[], Dataset]  # The job is skipped if this raises MissingDataError.
    contenders: Sequence[Contender]
    params: Params = field(default_factory=dict)
    # Replaces entries of ``params`` in the untimed run on a few rows; None omits that run.
    warm_up: Params | None = field(default_factory=lambda: {"n_estimators": 2})
    max_seconds: float = 300  # For one contender's whole process.
    max_gigabytes: float = 16
    min_seconds: float = 1  # A trial is repeated within its turn until it has run this long.
    max_turns: int | None = None  # Caps ``--repeats`` where slow peers trail far behind.
    # If set, peers count as accurate by this contender's loss instead of by ours.
    reference: str = ""


@dataclass(frozen=True)
class Result:
    """A contender's best time on a job, with its loss and its peak memory above the input."""

    contender: Contender
    seconds: float
    loss: float
    megabytes: float
    runs: int
    figures: Mapping[str, float]
    cpu_seconds: float  # Summed over the process's threads, in the run with the best time.
    version: str = ""  # The version of the contender's package.
    # If the result comes from an earlier run: how it was measured, as in "with 2 threads on ...".
    reused_from: str = ""


@dataclass
class Outcome:
    """A job's results, and the reason for each that is missing, by contender name."""

    job: Job
    results: dict[str, Result] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    skipped: str = ""


@dataclass(frozen=True)
class Suite:
    """Jobs that share a method and a page. Both functions make Markdown from outcomes by job.

    ``overview`` stands on the main page and at the top of the suite's own. Without one, a table
    and a chart of speed-ups stand there. ``summary`` follows it on the suite's own page.
    """

    title: str
    method: str
    jobs: Sequence[Job]
    summary: Callable[[Mapping[str, Outcome]], str] = lambda outcomes: ""
    overview: Callable[[Mapping[str, Outcome]], str] | None = None
