"""A whole boosted fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from boostcore._common.thread_pool import ThreadPool, run_with_pool
from boostcore.data.choices import ColumnChoices
from boostcore.data.schema import Schema
from boostcore.features.reading import read_features
from boostcore.training.boosting.encodings import needs_encodings, plan_encodings
from boostcore.training.boosting.excess import fit_excess
from boostcore.training.boosting.final_fit import fit_final_model
from boostcore.training.boosting.fold_choice import (
    make_folds,
    make_hold_outs,
    read_time_column,
    validation_rows,
)
from boostcore.training.boosting.held_out_errors import SearchModel
from boostcore.training.boosting.history import History
from boostcore.training.boosting.intervals import calibrate_intervals
from boostcore.training.boosting.job import BoostingJob
from boostcore.training.boosting.linear_start import search_linear_start
from boostcore.training.boosting.outliers import cap_targets
from boostcore.training.boosting.parallelism import count_fit_threads
from boostcore.training.boosting.resolution import (
    for_folds,
    min_rows_per_leaf,
    resolve_settings,
)
from boostcore.training.boosting.result import BoostingResult
from boostcore.training.boosting.round_progress import RoundProgress
from boostcore.training.boosting.search import search_rounds
from boostcore.training.boosting.sources import FitArguments, RowSource
from boostcore.training.boosting.starts import check_start
from boostcore.training.boosting.tasks import TrainingData
from boostcore.training.boosting.trainer import Observer, Trainer
from boostcore.training.boosting.watching import read_watched


def fit_booster(
    data: TrainingData, job: BoostingJob, pool: ThreadPool, observers: Sequence[Observer] = ()
) -> BoostingResult:
    """Make the folds, derive columns, search for the rounds, and fit the final model."""
    check_start(data, job)
    parameters = job.parameters
    min_rows = min_rows_per_leaf(parameters, pool.communicator.sum(data.parts[0].rows.n_rows))
    dataset = data.source.bin_rows(data.parts, parameters.max_bins, min_rows, pool)
    settings, targets = resolve_settings(job, data, dataset), dataset.targets
    time_feature = read_time_column(parameters.time_column, data.source.schema, dataset.table)

    with RoundProgress(job.title, parameters.verbose) as progress:
        trainer = Trainer(data, job, pool, progress, observers, History(data.watched))
        if not (settings.stopping or needs_encodings(dataset, data, job, settings)):
            run = trainer.fit("fit", dataset, [validation_rows(dataset)], settings)
            intervals = calibrate_intervals(trainer, SearchModel(run, targets), None)
            return run.result()._replace(intervals=intervals)

        capped = None if parameters.fixed_rounds else cap_targets(data, dataset, job, pool)
        if capped is not None:
            dataset = replace(dataset, targets=capped.targets)
        folds = make_folds(data, dataset, job, settings, time_feature, pool)
        settings = for_folds(settings, folds, parameters)
        hold_outs = make_hold_outs(data, dataset, folds, job, settings)
        dataset = plan_encodings(dataset, data, job, folds, settings, pool)

        search = search_rounds(trainer, dataset, folds, hold_outs, settings)
        linear, excess = search_linear_start(trainer, search), None
        if capped is not None and capped.excess is not None:
            excess = fit_excess(trainer, dataset, capped.excess, hold_outs, settings)
        result = fit_final_model(trainer, search, linear, excess, targets, folds)
    return result._replace(folds=folds.kind, outlier_row=capped and capped.farthest_row)


def read_training_data(job: BoostingJob, arguments: Sequence[FitArguments]) -> TrainingData:
    """Read the tables and the targets of a fit on one machine."""

    def read(known: Schema | None) -> TrainingData:
        schema, first = read_features(arguments[0].X, ColumnChoices.of(job.parameters), known)
        tables = [first, *(schema.read(given.X) for given in arguments[1:])]
        return job.task.read(RowSource(schema, arguments, tables))

    if job.kept is not None:
        return read(job.kept.schema)
    data = read(None)
    # A category that only rows of weight 0 have is as good as unseen.
    schema = data.source.schema.with_categories_of(data.parts[0].rows)
    return data if schema == data.source.schema else read(schema)


def fit_in_memory(
    job: BoostingJob,
    arguments: Sequence[FitArguments],
    watched: Mapping[str, FitArguments],
    observers: Sequence[Observer],
) -> BoostingResult:
    return fit_with_watched(read_training_data(job, arguments), job, watched, observers)


def fit_with_watched(
    data: TrainingData,
    job: BoostingJob,
    watched: Mapping[str, FitArguments],
    observers: Sequence[Observer],
) -> BoostingResult:
    """Read the sets of rows to watch, and fit on this machine's threads."""
    sets = {name: read_watched(data, job, given) for name, given in watched.items()}
    data = data._replace(watched=sets)
    n_threads = count_fit_threads(data, job.parameters.n_jobs)
    return run_with_pool(n_threads, lambda pool: fit_booster(data, job, pool, observers))
