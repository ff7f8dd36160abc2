"""Riley's minimum sample size for developing a prediction model.

The criteria are those of Riley et al. (Statistics in Medicine 2019, parts I and II), as in the R
package pmsampsize. R-squared is Nagelkerke's, or the adjusted one for a continuous outcome.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pandas as pd
from scipy.special import stdtrit

from selectbench.cohort.model import Patients
from selectbench.tasks import BINARY, COMPETING_RISKS, CONTINUOUS, SURVIVAL, Outcome, Task

ANTICIPATED_R_SQUARED = 0.15
TARGET_SHRINKAGE = 0.9
_MAX_OPTIMISM = 0.05
_RISK_MARGIN = 0.05
_RELATIVE_MEAN_MARGIN = 0.1
_RESIDUAL_DEGREES_OF_FREEDOM = 234  # These estimate the residual standard deviation within 10%.
_MAX_SAMPLE_SIZE = 10**12


@dataclass(frozen=True)
class SampleSize:
    """The patients that an unpenalised regression on every candidate variable needs.

    Attributes
    ----------
    parameter_count : one per numeric variable, and one per level but the first of each factor.
    supported_parameter_count : the most parameters for which ``patient_count`` is enough.
    """

    patient_count: int
    required_count: int
    parameter_count: int
    supported_parameter_count: int

    @property
    def is_sufficient(self) -> bool:
        return self.patient_count >= self.required_count

    def describe(self) -> str:
        text = (
            f"By Riley's criteria, {self.parameter_count:,} candidate parameter(s) need at least "
            f"{self.required_count:,} patients, if the model explains {ANTICIPATED_R_SQUARED:.0%} "
            f"of the variation. The study has {self.patient_count:,}, enough for "
            f"{self.supported_parameter_count:,}."
        )
        if self.is_sufficient:
            return text
        return (
            f"{text} Selection and penalties do not remove the shortfall: expect an unstable model."
        )


def assess_sample_size(patients: Patients) -> SampleSize | None:
    """Return None for a multiclass outcome, which the criteria do not cover.

    With competing risks, the criteria apply to the hazard of the cause of interest.
    """
    outcome = patients.outcome
    criteria = next((each for each in _CRITERIA if outcome.task in each.tasks), None)
    if criteria is None:
        return None
    compute_size = criteria.bind(outcome)
    patient_count = len(pd.unique(patients.ids))
    parameter_count = sum(
        len(dtype.categories) - 1 if isinstance(dtype, pd.CategoricalDtype) else 1
        for dtype in patients.predictors.dtypes
    )
    supported_count = bisect_right(range(1, patient_count), patient_count, key=compute_size)
    return SampleSize(
        patient_count, compute_size(parameter_count), parameter_count, supported_count
    )


def compute_binary_size(
    parameter_count: int, prevalence: float, r_squared: float = ANTICIPATED_R_SQUARED
) -> int:
    log_likelihood = sum(rate * math.log(rate) for rate in (prevalence, 1 - prevalence) if rate)
    intercept_size = math.ceil((1.96 / _RISK_MARGIN) ** 2 * prevalence * (1 - prevalence))
    return max(_compute_shrinkage_size(parameter_count, log_likelihood, r_squared), intercept_size)


def compute_survival_size(
    parameter_count: int, event_fraction: float, r_squared: float = ANTICIPATED_R_SQUARED
) -> int:
    """``event_fraction`` equals the event rate times the mean follow-up."""
    event_fraction = math.ceil(10_000 * event_fraction) / 10_000  # pmsampsize's rounding
    log_likelihood = event_fraction * (math.log(event_fraction) - 1)
    return _compute_shrinkage_size(parameter_count, log_likelihood, r_squared)


def _compute_shrinkage_size(parameter_count: int, log_likelihood: float, r_squared: float) -> int:
    """Return the size that limits shrinkage and optimism. ``log_likelihood`` is per null row."""
    max_cox_snell = -math.expm1(2 * log_likelihood)
    cox_snell = r_squared * max_cox_snell
    cox_snell = round(cox_snell, 3) or cox_snell  # pmsampsize's rounding
    shrinkage = max(TARGET_SHRINKAGE, cox_snell / (cox_snell + _MAX_OPTIMISM * max_cox_snell))
    return math.ceil(parameter_count / ((shrinkage - 1) * math.log1p(-cox_snell / shrinkage)))


def compute_continuous_size(
    parameter_count: int, variation_coefficient: float, r_squared: float = ANTICIPATED_R_SQUARED
) -> int:
    """``variation_coefficient`` is the outcome's standard deviation divided by its mean."""

    def is_sufficient(size: int) -> bool:
        residual_count = size - parameter_count - 1
        apparent = (r_squared * residual_count + parameter_count) / (size - 1)
        shrinkage = 1 + (parameter_count - 2) / (size * math.log1p(-apparent))
        error = variation_coefficient * math.sqrt((1 - r_squared) / size)
        margin = stdtrit(residual_count, 0.975) * error
        return bool(shrinkage >= TARGET_SHRINKAGE and margin <= _RELATIVE_MEAN_MARGIN)

    min_size = max(
        math.ceil(1 + parameter_count * (1 - r_squared) / _MAX_OPTIMISM),
        parameter_count + _RESIDUAL_DEGREES_OF_FREEDOM,
    )
    return bisect_left(range(_MAX_SAMPLE_SIZE), True, min_size, key=is_sufficient)


def _bind_binary(outcome: Outcome) -> Callable[[int], int]:
    return partial(compute_binary_size, prevalence=float(outcome.y.mean()))


def _bind_survival(outcome: Outcome) -> Callable[[int], int]:
    assert outcome.event_count is not None
    return partial(compute_survival_size, event_fraction=outcome.event_count / len(outcome))


def _bind_continuous(outcome: Outcome) -> Callable[[int], int]:
    # A margin relative to the mean has no meaning for an outcome that can be negative.
    y = outcome.y
    coefficient = y.std(ddof=1) / y.mean() if y.min() >= 0 else 0
    return partial(compute_continuous_size, variation_coefficient=float(coefficient))


class _Criteria(NamedTuple):
    """``bind`` returns the required size as a function of the parameter count."""

    tasks: tuple[Task, ...]
    bind: Callable[[Outcome], Callable[[int], int]]


_CRITERIA = (
    _Criteria((BINARY,), _bind_binary),
    _Criteria((SURVIVAL, COMPETING_RISKS), _bind_survival),
    _Criteria((CONTINUOUS,), _bind_continuous),
)
