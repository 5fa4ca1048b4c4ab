"""Fitting a forest: its trees, their draws of rows, and more trees later."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import hstack

from boostcore._team import Team, run_with_team
from boostcore.estimators.base import draw_seed
from boostcore.estimators.cart import CartEstimator, Problem
from boostcore.estimators.parameters import check_parameters
from boostcore.estimators.tree import FIT, BaseDecisionTree, tree_views
from boostcore.model.forest import Forest
from boostcore.threads import count_threads
from boostcore.training.forest import Bootstrap, Draw, grow_forest, out_of_bag_scores
from boostcore.training.progress import Progress

# Above this many rows a forest's node is binned, which its averaging does not notice.
_EXACT_ROWS = 32
_MOST_BINS = 128
# A tree no deeper than this may have no later split with which to mend a coarse threshold.
_SHALLOW = 12


def plan_trees(forest: Any, n_members: int = 0) -> tuple[range, int]:
    """Return the numbers of the trees that `fit` is to grow, and the seed of the forest.

    `n_members` counts the fitted members, if they are not kept as one ensemble.
    """
    if not (forest.warm_start and forest.__sklearn_is_fitted__()):
        return range(forest.n_estimators), draw_seed(forest.random_state)
    n_trees = n_members or forest._ensemble.n_trees
    if forest.n_estimators < n_trees:
        raise ValueError(
            f"n_estimators={forest.n_estimators} must be at least the {n_trees} trees that "
            "warm_start keeps."
        )
    if forest.n_estimators == n_trees:
        message = "Warm-start fitting without increasing n_estimators does not fit new trees."
        warnings.warn(message, stacklevel=3)
    is_fixed = isinstance(forest.random_state, Integral)
    seed = draw_seed(forest.random_state) if is_fixed else forest._seed
    return range(n_trees, forest.n_estimators), seed


def shared_draws(forest: Any, trees: range, sampling: Any) -> dict[str, Any] | None:
    """Return the fields of `sampling`, from which draws are repeated, if all trees drew by it."""
    fields, earlier = vars(sampling), forest._draws if trees.start else vars(sampling)
    is_same = earlier and all(np.array_equal(fields[name], earlier[name]) for name in fields)
    return dict(fields) if is_same else None


def known_draws(forest: Any) -> dict[str, Any]:
    """Return what `shared_draws` gave at the last fit."""
    forest._check_fitted()
    if forest._draws is None:
        raise AttributeError("The draws cannot be repeated: warm starts drew from other rows.")
    return forest._draws


def count_draws(max_samples: float | None, n_rows: int) -> int:
    """Resolve a count, a share of the rows, or None for all of them."""
    if max_samples is None:
        return n_rows
    return int(max_samples if isinstance(max_samples, Integral) else max(max_samples * n_rows, 1))


def grow_trees(
    estimator: Any, problem: Problem, draw: Callable[[int], Draw], seed: int, trees: range
) -> Forest:
    """Return the trees that a warm start keeps, followed by the new `trees`."""
    limits = problem.settings.limits
    is_small = bool(limits.max_leaf_nodes) or (limits.max_depth or _SHALLOW + 1) <= _SHALLOW

    def grow(team: Team) -> Forest:
        data = problem.prepare(
            team, exact_rows=_EXACT_ROWS, most_bins=_MOST_BINS, sharpens=is_small
        )
        with Progress(type(estimator).__name__, len(trees), estimator.verbose, "tree") as progress:
            return grow_forest(data, draw, seed, trees, team, progress)

    forest = run_with_team(count_threads(estimator.n_jobs), grow)
    return estimator._forest.followed_by(forest) if trees.start else forest


class OutOfBag(NamedTuple):
    """Fitted attributes, the targets of the weighted rows, all rows' answers, and their metric."""

    attributes: dict[str, Any]
    truth: np.ndarray
    answers: np.ndarray
    metric: Callable[[np.ndarray, np.ndarray], float]


class BaseForest(CartEstimator):
    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    oob_score: Any
    verbose: int
    splitter: str
    _member: type[BaseDecisionTree]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_parameters(self)
        self._check_bootstrap()
        trees, seed = plan_trees(self)
        problem = self._read_problem(X, y, sample_weight, warm=trees.start > 0)
        n_rows = len(problem.targets.columns)
        n_draws = count_draws(self.max_samples, n_rows) if self.bootstrap else None
        bootstrap = Bootstrap(seed, problem.rows, n_rows, n_draws)
        draws = shared_draws(self, trees, bootstrap)
        if self.oob_score and draws is None:
            raise ValueError("oob_score needs the same rows, draws and seed in every warm start.")
        forest = self._grow(problem, bootstrap, trees) if trees else self._forest
        self._keep_forest(
            problem.schema,
            forest,
            **problem.attributes,
            **(self._score_out_of_bag(problem, forest, bootstrap) if self.oob_score else {}),
            _seed=seed,
            _draws=draws,
        )
        return self

    fit.__doc__ = FIT

    def _check_bootstrap(self) -> None:
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples cannot be set if bootstrap=False.")
        if not self.bootstrap and self.oob_score:
            raise ValueError("oob_score needs bootstrap=True: otherwise no row is out of bag.")

    def _grow(self, problem: Problem, bootstrap: Bootstrap, trees: range) -> Forest:
        def draw(tree: int) -> Draw:
            counts = bootstrap.counts(tree)
            return Draw(self._weigh_draw(problem, counts), counts)

        return grow_trees(self, problem, draw, bootstrap.seed, trees)

    def _weigh_draw(self, problem: Problem, counts: np.ndarray | None) -> np.ndarray | None:
        """Return the rows' weights for a tree that drew them `counts` times."""
        return problem.weights

    def _out_of_bag(self, problem: Problem, scores: np.ndarray) -> OutOfBag:
        """Interpret each row's mean scores from the trees that did not draw it."""
        raise NotImplementedError

    def _score_out_of_bag(self, problem: Problem, forest: Forest, bootstrap: Bootstrap) -> dict:
        rows = slice(None) if problem.rows is None else problem.rows
        scores = out_of_bag_scores(forest.ensemble, problem.table, bootstrap, self.n_jobs)
        attributes, truth, answers, metric = self._out_of_bag(problem, scores)
        metric = self.oob_score if callable(self.oob_score) else metric
        scored = ~np.isnan(scores[rows, 0])
        score = metric(truth[scored], answers[rows][scored]) if scored.any() else np.nan
        return attributes | {"oob_score_": score}

    @property
    def estimator_(self) -> BaseDecisionTree:
        """An unfitted tree with the forest's parameters."""
        self._check_fitted()
        names = self._member._parameters.keys() - {"class_weight"}  # type: ignore[attr-defined]
        return self._member(**{name: getattr(self, name) for name in names})

    @property
    def estimators_(self) -> list[BaseDecisionTree]:
        names = vars(self).keys() & {"classes_", "n_classes_", "n_outputs_"}
        attributes = {name: vars(self)[name] for name in names}
        return tree_views(self.estimator_, self._schema, self._forest, **attributes)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        bootstrap = Bootstrap(**known_draws(self))
        rows = np.arange(bootstrap.n_rows) if bootstrap.rows is None else bootstrap.rows
        draws = map(bootstrap.counts, range(self._ensemble.n_trees))
        return [np.repeat(rows, 1 if counts is None else counts) for counts in draws]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> BaseDecisionTree:
        return self.estimators_[index]

    def apply(self, X: Any) -> np.ndarray:
        """Return each row's leaf in each tree, as its number among that tree's nodes."""
        return self._leaf_nodes(X)

    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """Return a CSR matrix of the nodes that each row passes, and each tree's first column."""
        paths = self._paths(X)
        return hstack(paths, format="csr"), np.cumsum([0] + [path.shape[1] for path in paths])
