"""Fitting gradient boosting with equal settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from bench import datasets, report
from bench.boosters import EXACT, OURS, PEERS, PEERS_WITH_SHORTCUTS
from bench.datasets import Dataset
from bench.ranking import ours, rival
from bench.spec import Contender, Job, Outcome, Suite

PARAMS = {
    "n_estimators": 100,
    "learning_rate": 0.1,
    "max_bins": 255,
    "min_samples_leaf": 20,
    "l2_regularization": 1.0,
}

METHOD = """\
Every library fits {n_estimators} rounds at a learning rate of {learning_rate} on all rows and
features, with {max_bins} bins, at least {min_samples_leaf} rows a leaf, an L2 penalty of
{l2_regularization:g} and its own handling of categories. The time runs from the raw table
(a float32 array or a pandas frame) to the fitted model, so it includes binning. The loss is log
loss or RMSE, on 100,000 further rows of a synthetic table or a random fifth of a real one.

- On large tables boostcore takes its [default shortcuts](../defaults.md#large-tables), which
  `boostcore-exact` does not. The peers may then take theirs: 63 bins, and with those a fifth of
  the rows (`hessboost-sampled`, `lightgbm-goss`). There a peer counts if its loss is within 0.5%
  of exact LightGBM's. The two largest tables have only the peers that lead on `tall`, or none.
- LightGBM runs with histograms by row and by column. Quantised LightGBM and hessboost use 16
  gradient bins and renew their leaves from the true gradients.
- XGBoost (`hist`, `QuantileDMatrix`) and hessboost grow leaf by leaf. They limit a leaf's hessian
  instead of its rows, so they get the hessian that {min_samples_leaf} rows have at the start.
  With many classes they double the hessian, so their rate and penalty are doubled to give the same
  steps. hessboost reads arrays in place.
- scikit-learn refuses a column with over 255 categories. It gets the 255 commonest and the rest as
  missing, recoded before the clock starts.
- CatBoost grows its symmetric trees, with 32 or 64 leaves and no minimum leaf size, without
  sampling or combinations of categories. It gets categories as codes.
""".format(**PARAMS)

REFERENCE = "lightgbm-col"
LEADING_PEERS = [peer for peer in PEERS if peer.name in (REFERENCE, "hessboost-quantised")]


def job(
    name: str,
    table: str,
    leaves: int,
    load: Callable[[], Dataset],
    contenders: Sequence[Contender] = (*OURS, *PEERS),
) -> Job:
    params = PARAMS | {"max_leaf_nodes": leaves}
    return Job(name, f"{table}, {leaves} leaves", load, contenders, params)


def large_job(
    name: str, table: str, load: Callable[[], Dataset], peers: Sequence[Contender] = PEERS
) -> Job:
    contenders = (*OURS, EXACT, *peers, *PEERS_WITH_SHORTCUTS)
    return replace(job(name, table, 63, load, contenders), reference=REFERENCE)


def exact_fits(outcomes: Mapping[str, Outcome]) -> str:
    shortcuts, rows = {peer.name for peer in PEERS_WITH_SHORTCUTS}, []
    for name, outcome in outcomes.items():
        results = {key: one for key, one in outcome.results.items() if key not in shortcuts}
        exact, peer = results.get(EXACT.name), rival(replace(outcome, results=results))
        if exact and peer:
            rows.append(
                {
                    "Job": name,
                    "Exact peer": peer.contender.name,
                    "Our exact fit": f"{peer.seconds / exact.seconds:.2f}×",
                    "Our default": f"{peer.seconds / results[OURS[0].name].seconds:.2f}×",
                }
            )
    return f"Speed-ups over the peers without their shortcuts:\n\n{report.table(rows)}"


def scaling(outcomes: Mapping[str, Outcome]) -> str:
    small, large = ours(outcomes["tall"]), ours(outcomes["scaling"])
    if not (small and large):
        return ""
    return (
        f"Ten times the rows of `tall` take {large.seconds / small.seconds:.1f} times as long "
        f"and {large.megabytes / small.megabytes:.1f} times the memory."
    )


def summary(outcomes: Mapping[str, Outcome]) -> str:
    return f"{exact_fits(outcomes)}\n\n{scaling(outcomes)}"


binary = partial(datasets.synthetic, "binary")
regression = partial(datasets.synthetic, "regression")

JOBS = [
    large_job("tall", "1M × 28, 2 classes", partial(binary, 1_000_000, 28)),
    replace(
        large_job("taller", "5M × 28, 2 classes", partial(binary, 5_000_000, 28), LEADING_PEERS),
        max_turns=1,
    ),
    job("small", "10,000 × 20, regression", 31, partial(regression, 10_000, 20)),
    large_job("tall-and-wide", "100,000 × 300, 2 classes", partial(binary, 100_000, 300)),
    job("wide", "50,000 × 500, 2 classes", 63, partial(binary, 50_000, 500)),
    job("many-classes", "200,000 × 40, 7 classes", 63, partial(datasets.land_cover, 200_000)),
    large_job(
        "fremtpl2_freq", "542,410 × 9, regression", partial(datasets.shared, "fremtpl2_freq")
    ),
    large_job("retail", "online_retail: 425,028 × 7, regression", datasets.online_retail),
    job("diabetes130", "81,413 × 47, 3 classes", 31, partial(datasets.shared, "diabetes130")),
    job("adult", "39,074 × 14, 2 classes", 31, partial(datasets.shared, "adult")),
    job("flights", "261,877 × 19, 2 classes", 63, datasets.flights),
    job("scaling", "10M × 28, 2 classes", 63, partial(binary, 10_000_000, 28), OURS[:1]),
]

SUITE = Suite("Gradient boosting", METHOD, JOBS, summary)
