"""The scores of every round that a fit runs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from boostcore.model.io.checks import require
from boostcore.training.boosting.round_progress import RoundReport


class PhaseScores(TypedDict):
    """The scores that one phase measured, by name, as plain data for the model file."""

    phase: str
    first_round: int
    scores: dict[str, Any]


class History:
    """Collects the rounds of one fit, whose `watched` sets are named.

    `was_ended` is set once a callback has ended the fit, in whichever of its runs.
    """

    def __init__(self, watched: Iterable[str]) -> None:
        self._loss_names = tuple(f"{name}_loss" for name in ("train", "held_out", *watched))
        self._phases: list[PhaseScores] = []
        self.was_ended = False

    def add(
        self, phase: str, number: int, n_rounds: int | None, scores: Mapping[str, float]
    ) -> RoundReport:
        """The report has all the scores of the first phase, with NaN for those that this lacks."""
        if not self._phases or self._phases[-1]["phase"] != phase:
            empty: dict[str, Any] = {name: [] for name in scores}
            self._phases.append(PhaseScores(phase=phase, first_round=number, scores=empty))
        for name, values in self._phases[-1]["scores"].items():
            values.append(scores[name])
        reported = {name: scores.get(name, math.nan) for name in self._phases[0]["scores"]}
        return RoundReport(phase, number, n_rounds, reported, self._loss_names)

    def phases(self) -> list[PhaseScores]:
        """Return the rounds so far, with an array for each score."""
        return [
            one | {"scores": {name: np.array(values) for name, values in one["scores"].items()}}
            for one in self._phases
        ]


def as_columns(phases: Sequence[PhaseScores]) -> dict[str, np.ndarray]:
    """Return a table with a row for each round, and NaN where a score was not measured."""
    sizes = [len(one["scores"]["train_loss"]) for one in phases]
    pairs = list(zip(phases, sizes, strict=True))
    columns = {
        "phase": np.repeat([one["phase"] for one in phases], sizes),
        "round": np.concatenate([one["first_round"] + np.arange(size) for one, size in pairs]),
    }
    for name in dict.fromkeys(name for one in phases for name in one["scores"]):
        parts = [one["scores"].get(name, np.full(size, np.nan)) for one, size in pairs]
        columns[name] = np.concatenate(parts)
    return columns


def check_history(phases: Sequence[PhaseScores]) -> None:
    """Check what a model file holds."""
    require(len(phases) > 0, "the history is empty")
    for one in phases:
        is_named = isinstance(one["phase"], str) and isinstance(one["first_round"], int)
        shape = (len(one["scores"]["train_loss"]),)
        is_even = all(np.shape(values) == shape for values in one["scores"].values())
        require(is_named and is_even, "the history is not a table")
