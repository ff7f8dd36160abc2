"""Cumulative incidence from two Cox models: of the cause of interest, and of the competing event.

Each model censors the other's events, and has its own ridge penalty.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from selectbench import references
from selectbench.models.base import FitResult, Hyperparameters, ModelSpec
from selectbench.models.families import MIN_SURVIVAL, estimate_incidences, get_family
from selectbench.models.linear import RegressionOptions, describe_regression, fit_regression
from selectbench.models.predictor import LinearScore, Predictor
from selectbench.models.training_set import TrainingSet
from selectbench.tasks import COMPETING_RISKS, CompetingRisksOutcome
from selectbench.tasks.competing_risks import CAUSE_OF_INTEREST, COMPETING_EVENT

CAUSE_NAMES = ("event of interest", "competing event")
_NO_COMPETING_EVENT_NOTE = "No training row has a competing event, so its hazard is 0."


def fit_cause_specific(data: TrainingSet, options: RegressionOptions) -> FitResult:
    """Fit both Cox models. The risk is the cumulative incidence at the last of ``data.times``."""
    outcome = data.outcome
    assert isinstance(outcome, CompetingRisksOutcome)
    assert data.times is not None
    causes = [CAUSE_OF_INTEREST]
    if outcome.competing_event.any():
        causes.append(COMPETING_EVENT)
    fits = [
        fit_regression(replace(data, outcome=outcome.to_cause_specific(cause)), options)
        for cause in causes
    ]
    score, time_grid = fits[0].predictor.score, fits[0].predictor.time_grid
    assert isinstance(score, LinearScore)
    coef, intercept = np.zeros((len(score.coef), 2)), np.zeros(2)
    baseline_hazard = np.zeros((2, len(time_grid)))
    hyperparameters: Hyperparameters = {}
    covariance = None if fits[0].covariance is None else np.zeros((coef.size, coef.size))
    for index, (fit, prefix) in enumerate(zip(fits, ("", "competing_"), strict=False)):
        assert isinstance(fit.predictor.score, LinearScore)
        coef[:, index], intercept[index] = fit.predictor.score.coef, fit.predictor.intercept
        baseline_hazard[index] = fit.predictor.baseline_hazard
        hyperparameters |= {prefix + name: value for name, value in fit.hyperparameters.items()}
        if covariance is not None:  # The likelihood is a product over causes.
            covariance[index::2, index::2] = fit.covariance
    result = FitResult(
        Predictor(
            replace(score, coef=coef),
            "cause_specific",
            intercept,
            time_grid,
            baseline_hazard,
            float(data.times[-1]),
        ),
        hyperparameters,
        all(fit.converged for fit in fits),
        tuple(dict.fromkeys(note for fit in fits for note in fit.notes)),
        covariance,
    )
    return result if COMPETING_EVENT in causes else result.add_note(_NO_COMPETING_EVENT_NOTE)


def fit_null_hazards(data: TrainingSet) -> Predictor:
    """Return the cause-specific hazards that reproduce the Aalen-Johansen estimate."""
    assert isinstance(data.outcome, CompetingRisksOutcome)
    assert data.times is not None
    time_grid = get_family(COMPETING_RISKS).fit_null_predictor(data.outcome, data.times).time_grid
    incidences = estimate_incidences(data.outcome, time_grid)
    total_hazard = -np.log(np.maximum(1 - incidences.sum(axis=0), MIN_SURVIVAL))
    increments = np.diff(incidences, prepend=0)
    fractions = increments / np.maximum(increments.sum(axis=0), np.finfo(float).tiny)
    hazards = (fractions * np.diff(total_hazard, prepend=0)).cumsum(axis=1)
    score, horizon = LinearScore(np.empty((0, 2))), float(data.times[-1])
    return Predictor(score, "cause_specific", np.zeros(2), time_grid, hazards, horizon)


CAUSE_SPECIFIC_COX = ModelSpec(
    name="cause_specific_cox",
    display_name="cause-specific Cox regression",
    tasks=(COMPETING_RISKS,),
    options_type=RegressionOptions,
    seed_name="linear",
    fit=fit_cause_specific,
    fit_null=fit_null_hazards,
    describe=partial(
        describe_regression,
        "a Cox regression for each cause with Efron's method for ties",
        (references.COX, references.CAUSE_SPECIFIC_COX),
    ),
)
