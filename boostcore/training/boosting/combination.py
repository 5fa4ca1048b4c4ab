"""Joining the trees of several boosters into one model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from boostcore.model.ensemble import Tree
from boostcore.training.boosting.booster import Booster
from boostcore.training.boosting.checkpoint import Checkpoint
from boostcore.training.boosting.starts import Start
from boostcore.training.boosting.trainer import BoostingRun, Trainer


class Term(NamedTuple):
    """Constants and rounds of trees that add to a model, with each round's limit on leaves."""

    base: np.ndarray
    rounds: list[list[Tree]]
    leaf_limits: list[int]

    @classmethod
    def of(cls, booster: Booster) -> Self:
        trees, size = booster.trees, booster.loss.n_outputs
        rounds = [trees[start : start + size] for start in range(0, len(trees), size)]
        return cls(booster.base, rounds, booster.leaf_limits)

    def times(self, weight: float) -> "Term":
        rounds = [
            [
                tree._replace(values=tree.values * weight, gains=tree.gains * weight)
                for tree in trees
            ]
            for trees in self.rounds
        ]
        return Term(self.base * weight, rounds, self.leaf_limits)

    def replayer(
        self, like: Booster, targets: np.ndarray, start: Start, trainer: Trainer
    ) -> Booster:
        """Return a booster on the rows of `like` that takes these rounds instead of growing any."""
        dataset, start = replace(like.data, targets=targets), start._replace(constant=self.base)
        settings = replace(like.settings, n_rounds=len(self.rounds), stopping=None, sizes={})
        loss, rounds = trainer.data.loss, Checkpoint(self.rounds)
        return Booster(dataset, like.hold_out, loss, settings, trainer.pool, start, rounds)


def in_sequence(terms: Sequence[Term]) -> Term:
    """Add terms by putting their rounds one after another."""
    rounds = [trees for term in terms for trees in term.rounds]
    limits = [limit for term in terms for limit in term.leaf_limits]
    return Term(np.sum([term.base for term in terms], axis=0), rounds, limits)


def in_turns(terms: Sequence[Term]) -> Term:
    """Add terms so that each stage of the sum holds the same share of each one's rounds."""
    base, rounds, limits = in_sequence(terms)
    shares = np.concatenate([np.linspace(0, 1, len(term.rounds)) for term in terms])
    order = shares.argsort(kind="stable").tolist()
    return Term(base, [rounds[i] for i in order], [limits[i] for i in order])


def join_terms(
    trainer: Trainer,
    run: BoostingRun,
    terms: Sequence[Term],
    targets: np.ndarray,
    search_scores: np.ndarray | None,
) -> BoostingRun:
    """Return a run like the given one, whose model is the terms one after another.

    It routes the rows through the trees, which gives their losses on `targets` after each round.
    Rounds beyond the end of any `search_scores` get the last of them.
    """
    # The subsample's draws go by the round's number, so the first term's stay as they were.
    like, whole = run.boosters[0], in_sequence(terms)
    booster = whole.replayer(like, targets, like.start, trainer)
    joined = BoostingRun("combined", run.dataset, [booster], trainer)
    if search_scores is not None:
        n_further = len(whole.rounds) - len(search_scores)
        joined.search_scores = np.pad(search_scores, (0, n_further), "edge")
    while not joined.is_over:
        joined.add_round()
    booster.leaf_limits = whole.leaf_limits
    return joined
