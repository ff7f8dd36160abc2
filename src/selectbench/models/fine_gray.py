"""Fine and Gray's regression, with Breslow's baseline hazard, as in R's ``cmprsk::crr``."""

from dataclasses import replace
from functools import partial

import numpy as np

from selectbench import references
from selectbench.models.base import FitResult, ModelSpec
from selectbench.models.families import CoxFamily, get_family
from selectbench.models.linear import RegressionOptions, describe_regression, fit_regression
from selectbench.models.training_set import TrainingSet
from selectbench.tasks import COMPETING_RISKS, CompetingRisksOutcome

_MAX_TIE_BIAS = 0.01
_TIES_NOTE = (
    f"So many events are tied that Breslow's baseline would be off by more than {_MAX_TIE_BIAS}, "
    "so the baseline matches the mean incidence to Aalen and Johansen's."
)


def fit_fine_gray(data: TrainingSet, options: RegressionOptions) -> FitResult:
    """Fit the regression, with Breslow's baseline unless ties bias it."""
    outcome, times = data.outcome, data.times
    assert isinstance(outcome, CompetingRisksOutcome)
    result, breslow = fit_regression(data, options), CoxFamily()
    biased, exact = (
        np.asarray(family.fit_null_predictor(outcome, times).apply_link(np.zeros((1, 1)), times)[1])
        for family in (breslow, get_family(COMPETING_RISKS))
    )
    if (biased - exact).max() > _MAX_TIE_BIAS:
        return result.add_note(_TIES_NOTE)
    predictor = breslow.make_predictor(result.predictor.score, 0.0, data.X, outcome, times)
    return replace(result, predictor=predictor)


FINE_GRAY = ModelSpec(
    name="fine_gray",
    display_name="Fine-Gray regression",
    tasks=(COMPETING_RISKS,),
    options_type=RegressionOptions,
    seed_name="linear",
    fit=fit_fine_gray,
    describe=partial(
        describe_regression,
        "Fine-Gray regression with Breslow's method for ties",
        (references.FINE_GRAY,),
    ),
)
