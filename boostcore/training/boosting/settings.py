"""The settings of a boosted fit, checked and with every automatic choice made."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from boostcore.training.tree_settings import TreeSettings


@dataclass(frozen=True, kw_only=True)
class HistogramSettings(TreeSettings):
    """How one boosted tree is grown. Fields that are named as parameters mean the same.

    `interaction_groups` and `features_per_path` are `FeatureChoice`'s `groups` and `max_per_path`.
    Histograms beyond `histogram_bytes` are summed again instead of kept.
    """

    monotone_constraints: np.ndarray = field()
    max_features: float | str | None = None
    max_features_per_tree: float | str | None = None
    l1: float = 0.0
    l2: float = 0.0
    min_hessian: float = 0.0
    categorical_smoothing: float = 1.0
    split_noise: float = 0.0
    interaction_groups: np.ndarray | None = None
    features_per_path: int = 0
    histogram_bytes: int = 512 << 20


@dataclass(frozen=True)
class Stopping:
    """End a fit after `patience` rounds without the held-out loss falling by over `tol`.

    With `refit`, the model is then fitted again on all rows. That allows several hold-outs to be
    followed at once, and with `slows_refit` more rounds at a lower rate.
    """

    patience: int
    tol: float
    validation_fraction: float
    n_hold_outs: int = 1
    refit: bool = False
    slows_refit: bool = False
    ignores_small_gains: bool = False


@dataclass(frozen=True)
class BoostingSettings:
    """From each round in `sizes` on, trees have at most that many leaves.

    Early stopping moves on to each of `later_sizes` before it stops. If it `screens_features`,
    most rounds search only the features that have gained the most of late.
    """

    n_rounds: int
    learning_rate: float
    tree: HistogramSettings
    seed: int
    subsample: float = 1.0
    sample_by_gradient: bool = False
    may_sample_splits: bool = False
    screens_features: bool = False
    level_statistics: bool = False
    stopping: Stopping | None = None
    sizes: Mapping[int, int | None] = field(default_factory=dict)
    later_sizes: tuple[int | None, ...] = ()
