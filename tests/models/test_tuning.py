"""The pruning rule of the search, and the limits of the models' options."""

import numpy as np
import pytest
from models.model_cases import simulate_patients

from selectbench import run_study
from selectbench.errors import InputError
from selectbench.models.boosting import BoostingOptions
from selectbench.models.tuning import SearchRange, search_hyperparameters


@pytest.mark.parametrize("step_offsets", [(0, 0, 0), (0, 10, 20), (20, 10, 0)])
def test_trial_is_pruned_at_first_step_above_median(step_offsets):
    trials = []

    def iter_errors(options):
        trials.append(errors := [])
        for step, offset in enumerate(step_offsets):
            # Step 0 carries no information on the candidate.
            errors.append(offset + (abs(options.subsample - 0.3) if step else 0))
            yield errors[-1]

    space = {"subsample": SearchRange(0.1, 0.9, 1.0)}
    best = search_hyperparameters(iter_errors, space, BoostingOptions(trials=20), seed=0)
    for index, errors in enumerate(trials):
        is_behind = index >= 3 and errors[1] > np.median([other[1] for other in trials[:index]])
        assert len(errors) == (2 if is_behind else 3)
    assert 3 <= sum(len(errors) == 2 for errors in trials) <= 15
    lowest_error = min(errors[1] for errors in trials) - step_offsets[1]
    assert abs(best["subsample"] - 0.3) == pytest.approx(lowest_error)


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("xgboost", "n_estimators"),
        ("xgboost", "max_depth"),
        ("random_forest", "trials"),
        ("random_forest", "min_samples_leaf"),
        ("logistic", "trials"),
    ],
)
def test_absurd_option_is_refused_with_its_limit(name, option):
    frame = simulate_patients("binary").predictors.assign(y=np.arange(400) % 2)
    with pytest.raises(InputError, match=rf"{option}.*less than or equal to 1"):
        run_study(frame, outcome="y", models=[{"name": name, option: 10**9}], progress=False)
