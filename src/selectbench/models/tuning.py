"""Seeded Optuna searches on training rows, and the cache through which jobs share the results."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from selectbench import references
from selectbench.descriptions import Clause
from selectbench.libraries import NUMERICAL_LIBRARIES, get_versions
from selectbench.models.base import Hyperparameters, ModelOptions, TreeOptions
from selectbench.models.training_set import TrainingSet
from selectbench.store import write_atomically

_SAMPLE_ROW_COUNT = 20_000
_SAMPLE_EVENT_COUNT = 1_000
_MIN_TRIALS_FOR_PRUNING = 3


class SearchRange(NamedTuple):
    """A hyperparameter's default and bounds, on the log scale. An int ``low`` makes it an int."""

    low: float
    default: float
    high: float


def search_hyperparameters[Options: TreeOptions](
    iter_errors: Callable[[Options], Iterable[float]],
    search_space: Mapping[str, SearchRange],
    options: Options,
    seed: int,
) -> Hyperparameters:
    """Minimise the error over the keys of ``search_space`` that are None in ``options``.

    ``iter_errors`` yields increasingly precise estimates of one candidate's error. A trial is
    pruned once an estimate exceeds the median of the earlier trials' estimates at the same step,
    if there are at least three. The first trial is the default.
    """
    import optuna

    ranges = {name: item for name, item in search_space.items() if getattr(options, name) is None}
    errors_by_step: defaultdict[int, list[float]] = defaultdict(list)

    def run_trial(trial: optuna.Trial) -> float:
        values = {name: _suggest_value(trial, name, item) for name, item in ranges.items()}
        for step, error in enumerate(iter_errors(options.model_copy(update=values))):
            trial.report(error, step)
            # Optuna's MedianPruner would compare the trial's lowest estimate at any step, so it
            # prunes nothing where the first fold is the easiest.
            earlier = errors_by_step[step]
            is_pruned = len(earlier) >= _MIN_TRIALS_FOR_PRUNING and error > np.median(earlier)
            earlier.append(error)
            if is_pruned:
                raise optuna.TrialPruned
        return error

    if not ranges:
        return {}
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial({name: item.default for name, item in ranges.items()})
    study.optimize(run_trial, n_trials=options.trials)
    return study.best_params


def _suggest_value(trial: Any, name: str, search_range: SearchRange) -> float:
    suggest = trial.suggest_int if isinstance(search_range.low, int) else trial.suggest_float
    return suggest(name, search_range.low, search_range.high, log=True)


def describe_search(options: TreeOptions, objective: str) -> tuple[Clause, ...]:
    """Return the clause on a search that minimises ``objective``, if ``options`` requests one."""
    if not options.trials:
        return ()
    text = f"tuned on {objective} in {options.trials} trials of Optuna"
    return (Clause(text, (references.OPTUNA,)),)


def subsample_for_tuning(data: TrainingSet) -> TrainingSet:
    """Sample the patients of a large ``data``, keeping enough rows and events for a search."""
    fraction = max(
        _SAMPLE_ROW_COUNT / len(data.X), _SAMPLE_EVENT_COUNT / max(data.outcome.information, 1)
    )
    if fraction >= 1:
        return data
    is_sampled = np.random.default_rng(data.seed).random(data.patient_index.max() + 1) < fraction
    return data.take(is_sampled[data.patient_index])


def tune_with_cache[Options: ModelOptions](
    tune: Callable[[TrainingSet, Options], Hyperparameters],
    data: TrainingSet,
    options: Options,
    cache_directory: Path,
) -> Hyperparameters:
    """Return ``tune(data, options)``. The result of a search is cached by a hash of its inputs."""
    option_values = options.model_dump()
    if not option_values.get("trials"):
        return tune(data, options)
    digest = hashlib.sha256(_hash_code())
    key = (type(options).__name__, option_values, data.outcome.task.name, data.X.shape, data.seed)
    digest.update(json.dumps(key).encode())
    for array in (data.X.T, data.outcome.y, data.patient_index, data.fold_index):
        digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    path = cache_directory / f"{digest.hexdigest()}.json"
    if not path.exists():
        hyperparameters = tune(data, options)
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(hyperparameters))
    return json.loads(path.read_text())


@cache
def _hash_code() -> bytes:
    """Hash the libraries' versions and the source files that a search runs."""
    digest = hashlib.sha256(json.dumps(get_versions(*NUMERICAL_LIBRARIES)).encode())
    for pattern in ("boosting.py", "forests/*.py", "models/*.py", "solver/*.py", "tasks/*.py"):
        for source_path in sorted(Path(__file__).parents[1].glob(pattern)):
            digest.update(source_path.read_bytes())
    return digest.digest()
