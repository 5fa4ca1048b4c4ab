"""Fitting text scores: ridge regressions on tf-idf of a column's terms, one outside each fold.

Equal texts are one row of the regression. Every process solves the same regression, on the same
sorted sample of texts, so that the result does not depend on how the rows are shared.
"""

import operator
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from boostcore._common.portable_math import log
from boostcore._common.sampling import hash_rows
from boostcore._common.thread_pool import ThreadPool
from boostcore._table.ridge import N_LANES, RidgeSolver
from boostcore._table.terms import hash_terms, sum_terms
from boostcore.communicator import Communicator
from boostcore.data.choices import ColumnChoices
from boostcore.data.schema import Schema
from boostcore.features.terms import learn_alphabet, symbols_by_code_point
from boostcore.features.text_numbers import TextLength
from boostcore.features.text_scores import TermFinder, TextScores
from boostcore.training.boosting.covariates import residuals_outside
from boostcore.training.boosting.fold_targets import FoldTargets, divide

# The regression learns from distinct texts of about this length in all, which bounds its cost.
_MAX_CHARACTERS = 16_000_000
# These bound the size of the model: the commonest terms are kept.
_MAX_TERMS = 1 << 17
_MAX_COEFFICIENTS = 1 << 20
_N_ITERATIONS = 20
_PENALTIES = (0.1, 0.5, 2.5, 12.0)
_FIRST_PENALTY = 1.5
# Only the first targets are used to choose columns and penalties.
_N_DECIDING_TARGETS = 3
_N_TEXT_FOLDS = 4
# With more texts, two folds are enough to choose a penalty by.
_MAX_TEXTS_FOR_ALL_FOLDS = 5000
# In standard deviations of what chance gives.
_MIN_EVIDENCE = 2.0
_MIN_CATEGORIES = 12
_N_CATEGORIES_INSPECTED = 200
# Two words, or some characters of the scripts from Thai on, many of which have no spaces.
_SEVERAL_WORDS = re.compile(r"[^\W\d_]{2}[\W_]+[^\W\d_]{2}|[\u0e00-\U0003ffff]{3}")
_MIN_SHARE_WITH_WORDS = 0.2


def free_text_columns(schema: Schema) -> set[int]:
    """Return the columns of free text, except those of ids of which some recur."""
    measured = {one.column for one in schema.derived if isinstance(one, TextLength)}
    return {j for j in schema.text_columns if j in measured or schema.kinds[j] == "text"}


def columns_with_words(schema: Schema, choices: ColumnChoices) -> list[int]:
    """Return the columns of free text, and those of categories that are phrases, not codes."""

    def has_words(categories: Sequence[object]) -> bool:
        some = categories[:: len(categories) // _N_CATEGORIES_INSPECTED + 1]
        n_phrases = sum(bool(_SEVERAL_WORDS.search(str(category))) for category in some)
        return len(categories) >= _MIN_CATEGORIES and n_phrases >= _MIN_SHARE_WITH_WORDS * len(some)

    wanted = choices.types(schema.names, schema.n_columns)
    free = free_text_columns(schema)
    return [
        j
        for j in schema.text_columns
        if wanted.get(j) != "category" and j not in schema.spellings
        if j in free or has_words(schema.categories[j])
    ]


class _RidgeProblem(NamedTuple):
    """For each text of the sample, its rows' weight and their weighted sum of the target."""

    weights: np.ndarray
    sums: np.ndarray
    penalty: float


@dataclass(frozen=True)
class _TermMatrix:
    """The known terms of the sample's texts. A row of tf-idf is the terms' idf over their norm."""

    starts: np.ndarray
    terms: np.ndarray
    squared_idf: np.ndarray
    norms: np.ndarray

    def solve(self, regressions: list[_RidgeProblem], pool: ThreadPool) -> np.ndarray:
        """Return a column of coefficients, as `TextScores` has them, for each regression."""
        if not len(self.terms):
            return np.zeros((len(self.squared_idf), len(regressions)), np.float32)
        solvers: dict[int, RidgeSolver] = {}

        def start(index: int, worker: int) -> None:
            solvers[index] = self._solver(regressions[index * N_LANES : (index + 1) * N_LANES])

        pool.each(start, -(-len(regressions) // N_LANES))
        # Short tasks let Ctrl-C through.
        for _ in range(_N_ITERATIONS):
            pool.each(lambda index, worker: solvers[index].iterate(), len(solvers))
        coefficients = np.hstack([solvers[index].coefficients for index in sorted(solvers)])
        return np.ascontiguousarray(coefficients[:, : len(regressions)])

    def _solver(self, regressions: list[_RidgeProblem]) -> RidgeSolver:
        """The solver's matrix holds only ones, so norms go into weights and idf into penalties."""
        weights, sums = np.zeros((2, len(self.norms), N_LANES), np.float32)
        penalties = np.ones((len(self.squared_idf), N_LANES), np.float32)
        for lane, regression in enumerate(regressions):
            weights[:, lane] = regression.weights / (self.norms * self.norms)
            sums[:, lane] = regression.sums / self.norms
            penalties[:, lane] = regression.penalty / self.squared_idf
        return RidgeSolver(self.starts, self.terms, weights, sums, penalties)

    def evidence(
        self,
        regressions: list[_RidgeProblem],
        tests: list[_RidgeProblem],
        n_sets: int,
        pool: ThreadPool,
    ) -> np.ndarray:
        """Predict each test by its regression. Return the root of the squares that this explains.

        The regressions are `n_sets` sets in turn, each with its own result, for the same tests. The
        predictions are rescaled to fit, as trees would do. Those that mislead explain less than 0.
        """
        estimates = sum_terms(self.starts, self.terms, self.solve(regressions, pool)).T / self.norms
        estimates = estimates.reshape(n_sets, len(tests), -1)
        products, squares = np.zeros((2, n_sets))
        for own, test in zip(estimates.swapaxes(0, 1), tests, strict=True):
            products += (own * test.sums).sum(axis=1)
            squares += (own * own * test.weights).sum(axis=1)
        return divide(products, np.sqrt(squares))


@dataclass(frozen=True)
class TextColumn:
    """A column's texts, cut into terms once however often it is fitted.

    `codes` holds each row's position in this process's `texts`. `places` holds its position in the
    sample, or the sample's size if it is not in it. The scores are of what `covariates` leave.
    """

    column: int
    texts: list[str]
    codes: np.ndarray
    places: np.ndarray
    alphabet: np.ndarray
    hashes: np.ndarray
    finder: TermFinder
    matrix: _TermMatrix
    covariates: Sequence[np.ndarray]
    penalty: float = _FIRST_PENALTY

    @classmethod
    def of(
        cls,
        column: int,
        texts: list[str],
        codes: np.ndarray,
        covariates: Sequence[np.ndarray],
        targets: FoldTargets,
    ) -> Self:
        """Find the terms of the training rows. The code of a missing value is that of ""."""
        communicator = targets.communicator
        used = np.flatnonzero(np.bincount(codes[targets.trains], minlength=len(texts)))
        sample = _sample([texts[code] for code in used.tolist()], communicator)
        positions = {text: position for position, text in enumerate(sample)}
        places = np.array([positions.get(text, len(sample)) for text in texts], np.int32)[codes]
        n_rows = communicator.sum(np.bincount(places[targets.trains], minlength=len(sample) + 1))

        alphabet = learn_alphabet(sample)
        max_terms = min(_MAX_TERMS, _MAX_COEFFICIENTS // len(targets.excess))
        hashes, squared_idf = _common_terms(sample, n_rows[:-1] > 1, alphabet, max_terms)
        finder = TermFinder(alphabet, hashes)
        starts, terms = finder.find(sample)
        norms = np.sqrt(np.maximum(sum_terms(starts, terms, squared_idf[:, None])[:, 0], 1))
        matrix = _TermMatrix(starts, terms.copy(), squared_idf, norms)
        return cls(column, texts, codes, places, alphabet, hashes, finder, matrix, covariates)

    def predicts_new_texts(self, targets: FoldTargets, pool: ThreadPool) -> bool:
        """Tell whether the terms predict the mean targets of texts that they were not fitted on."""
        whole, _ = self._regressions(targets.first(_N_DECIDING_TARGETS), [targets.n_folds])
        weights, sums = whole[0].weights, [one.sums for one in whole]
        # A frequent text counts no more than the average one.
        counts = np.minimum(weights / max(weights.mean(), 1e-300), 1)
        folds = hash_rows(0, len(counts)) % _N_TEXT_FOLDS
        regressions: list[_RidgeProblem] = []
        tests: list[_RidgeProblem] = []
        squares = 0.0
        for means in divide(np.array(sums), weights):
            excess = means - (means * counts).sum() / max(counts.sum(), 1)
            squares += (excess * excess * counts).sum()
            for fold in range(_N_TEXT_FOLDS):
                others, own = counts * (folds != fold), counts * (folds == fold)
                regressions.append(_RidgeProblem(others, others * excess, self.penalty))
                tests.append(_RidgeProblem(own, own * excess, self.penalty))
        # The variance is doubled because two texts each count in the other's prediction.
        noise = np.sqrt(2 * squares / max(counts.sum() * len(sums), 1))
        return bool(self.matrix.evidence(regressions, tests, 1, pool)[0] > _MIN_EVIDENCE * noise)

    def with_best_penalty(self, targets: FoldTargets, pool: ThreadPool) -> Self:
        """Choose the penalty that best predicts each fold from the others."""
        n_folds = targets.n_folds if len(self.matrix.norms) <= _MAX_TEXTS_FOR_ALL_FOLDS else 2
        folds = range(min(n_folds, targets.n_folds))
        fitted, tests = self._regressions(targets.first(_N_DECIDING_TARGETS), folds)
        regressions = [one._replace(penalty=penalty) for penalty in _PENALTIES for one in fitted]
        evidence = self.matrix.evidence(regressions, tests, len(_PENALTIES), pool)
        return replace(self, penalty=_PENALTIES[evidence.argmax()])

    def fit(self, targets: FoldTargets, features: np.ndarray, pool: ThreadPool) -> TextScores:
        """Return the training rows' scores, and fill a row of `features` for each target.

        A training row is scored by the other folds, and any other row by what is returned.
        """
        n_rows = targets.sum_by_cell(targets.folds, 1, targets.trains)[0]
        folds = [*np.flatnonzero(n_rows).tolist(), targets.n_folds]
        regressions, _ = self._regressions(targets, folds)
        by_fold = np.hsplit(self.matrix.solve(regressions, pool), len(folds))
        for fold, coefficients in zip(folds, by_fold, strict=True):
            values = np.column_stack([self.matrix.squared_idf, coefficients])
            rows = np.flatnonzero(targets.folds == fold)
            codes, positions = np.unique(self.codes[rows], return_inverse=True)
            texts = [self.texts[code] for code in codes.tolist()]
            features[:, rows] = self.finder.estimate(texts, values)[positions].T
        # The last fold's values are those of all training rows.
        return TextScores(*targets.units, self.column, self.alphabet, self.hashes, values)

    def _regressions(
        self, targets: FoldTargets, folds: Sequence[int]
    ) -> tuple[list[_RidgeProblem], list[_RidgeProblem]]:
        """For each fold and target, return the rows outside the fold, and those inside it."""
        cells, n_places = targets.cells(self.places), len(self.matrix.norms) + 1
        weights = targets.sum_by_cell(cells, n_places, targets.weights)[:-1]
        fitted, tests = [], []
        for fold in folds:
            inside = weights[:, fold].copy()
            others = weights.sum(axis=1) - inside
            for target in range(len(targets.excess)):
                residuals = residuals_outside(fold, target, targets, self.covariates)
                sums = targets.sum_by_cell(cells, n_places, residuals)[:-1]
                fitted.append(_RidgeProblem(others, sums.sum(axis=1) - sums[:, fold], self.penalty))
                tests.append(_RidgeProblem(inside, sums[:, fold].copy(), self.penalty))
        return fitted, tests


def _sample(texts: list[str], communicator: Communicator) -> list[str]:
    """Return all processes' distinct texts, sorted. Of too many, those with the lowest hashes."""
    encoded = (text.encode(errors="surrogatepass") for text in texts)
    hashes = np.fromiter(map(zlib.crc32, encoded), np.uint64, len(texts))
    keys = hashes << 32 | np.fromiter(map(len, texts), np.uint64, len(texts))
    all_keys = communicator.combine(np.unique(keys), np.union1d)
    n_kept = (all_keys & 0xFFFFFFFF).cumsum().searchsorted(_MAX_CHARACTERS) + 1
    kept = np.flatnonzero(keys <= all_keys[:n_kept][-1])
    return sorted(communicator.combine({texts[code] for code in kept.tolist()}, operator.or_))


def _common_terms(
    texts: list[str], recurs: np.ndarray, alphabet: np.ndarray, max_terms: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes of the terms that occur in two rows or more, and their squared idf."""
    starts, terms = hash_terms(texts, symbols_by_code_point(alphabet))
    # A text in several rows counts twice.
    terms = np.concatenate([terms, terms[recurs.repeat(np.diff(starts))]])
    hashes, counts = np.unique(terms, return_counts=True)
    common = np.flatnonzero(counts > 1)
    common = np.sort(common[np.argsort(-counts[common], kind="stable")[:max_terms]])
    idf = 1 + log((1 + len(texts) + np.count_nonzero(recurs)) / (1 + counts[common]))
    return hashes[common], (idf * idf).astype(np.float32)
