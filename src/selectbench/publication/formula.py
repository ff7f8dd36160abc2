"""The description of a linear model from which its equation, calculator and nomogram derive."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from selectbench.arrays import Floats
from selectbench.models.predictor import Link
from selectbench.models.saved import SavedModel
from selectbench.models.terms import FactorTerm, NumericTerm, extract_terms

RESEARCH_USE_NOTICE = (
    "For research use only. This model is not a medical device, and must not guide a patient's "
    "care without external validation."
)
NO_SIGNAL_WARNING = (
    "The study that made this model showed no evidence of any signal, so its predictions may be "
    "no better than chance."
)

_MAX_EXTRA_TIME_COUNT = 4
# Without caps or quantiles, a variable's range is this many standard deviations from its mean.
_RANGE_DEVIATIONS = 2
# A rounded value is precise to this fraction of its variable's range.
_RANGE_RESOLUTION = 0.02


class ValueRange(NamedTuple):
    """The values of a numeric variable that the model distinguishes, within the training range.

    Attributes
    ----------
    codes : its values, if it holds a few integer codes; otherwise empty.
    """

    low: float
    high: float
    codes: tuple[float, ...] = ()

    def count_decimals(self, value: float) -> int:
        """Return the decimals that resolve the range, and two significant digits of ``value``."""
        steps = (_RANGE_RESOLUTION * (self.high - self.low), abs(value) / 10)
        return -math.floor(math.log10(min((step for step in steps if step > 0), default=1)))


class Output(NamedTuple):
    """A column of ``predict``'s table, and its description."""

    column: str
    label: str


@dataclass(frozen=True, eq=False)
class Formula:
    """The linear predictors of ``model`` are ``intercept`` plus each term's contribution."""

    model: SavedModel
    intercept: Floats
    terms: tuple[NumericTerm | FactorTerm, ...]

    @classmethod
    def from_model(cls, model: SavedModel) -> Self | None:
        """Return None unless the score is linear in the variables as they are given."""
        if model.pipeline.preprocessor.steps or (linear := extract_terms(model.pipeline)) is None:
            return None
        return cls(model, linear.intercept, linear.terms)

    @property
    def link(self) -> Link:
        return self.model.pipeline.predictor.link

    @property
    def notices(self) -> list[str]:
        """The warnings that every published form repeats."""
        return [RESEARCH_USE_NOTICE, *([NO_SIGNAL_WARNING] if self.model.signal is False else [])]

    @cached_property
    def times(self) -> Floats | None:
        """The stated times: round times, and then the horizon. None without a horizon."""
        if (horizon := self.model.horizon) is None:
            return None
        if self.link == "cause_specific":  # Its equation has a line for each step of the grid.
            return np.array([horizon])
        return np.array([*_list_round_times(horizon), horizon])

    @cached_property
    def outputs(self) -> list[Output]:
        """The predicted value, or else the predicted probabilities."""
        columns = list(self.apply_link(self.intercept[None]))
        match self.link:
            case "identity":
                return [Output("prediction", "Predicted value")]
            case "logit":
                return [Output("prediction", "Risk")]
            case "softmax":
                labels = [f"Probability of {label}" for label in self.model.pipeline.class_labels]
            case _:
                assert self.times is not None
                quantity = "Survival at" if self.reports_survival else "Risk by"
                labels = [f"{quantity} time {time:g}" for time in self.times]
        return list(map(Output, columns[-len(labels) :], labels, strict=True))

    @cached_property
    def reports_survival(self) -> bool:
        """Whether ``predict``'s curves are the survival function, rather than the incidence."""
        return any(name.startswith("survival_") for name in self.apply_link(self.intercept[None]))

    @cached_property
    def ranges(self) -> dict[str, ValueRange]:
        """The range of each numeric variable."""
        profile, encoder = self.model.profile, self.model.pipeline.encoder
        column_index = {name: index for index, name in enumerate(encoder.variable)}
        j = np.array([column_index[name] for name in profile.variable], np.intp)
        margin = _RANGE_DEVIATIONS * encoder.scale[j]
        low, high = encoder.lower[j], encoder.upper[j]
        profile_low = np.where(profile.is_nonnegative * profile.has_zeros, 0, profile.low)
        for other_low, other_high in (
            (profile_low, profile.high),
            (encoder.mean[j] - margin, encoder.mean[j] + margin),
        ):
            low = np.where(np.isfinite(low), low, other_low)
            high = np.where(np.isfinite(high) & (high > low), high, other_high)
        low = np.where(profile.is_nonnegative > 0, np.maximum(low, 0), low)
        ranges = dict(zip(profile.variable, map(ValueRange, low, high, strict=True), strict=True))
        for index in np.flatnonzero(~np.isnan(profile.min_code)):
            first, last = profile.min_code[index], profile.max_code[index]
            codes = (first, last) if profile.is_binary[index] else np.arange(first, last + 1)
            ranges[profile.variable[index]] = ValueRange(first, last, tuple(map(float, codes)))
        return ranges

    @cached_property
    def example(self) -> dict[str, float | str]:
        """A made-up typical patient: each training median, rounded, and each reference level."""
        return {
            term.variable: term.levels[0]
            if isinstance(term, FactorTerm)
            else _round_typical_value(term.fill, self.ranges[term.variable])
            for term in self.terms
        }

    def compute_linear_predictors(self, values: Sequence[float | str]) -> Floats:
        """Return one patient's linear predictors, from a value for each of ``terms``."""
        pairs = zip(self.terms, values, strict=True)
        return sum((term.compute_contribution([value])[0] for term, value in pairs), self.intercept)

    def apply_link(self, linear_predictors: Floats) -> dict[str, Floats]:
        """Return ``predict``'s columns at ``times``, for an array of shape (rows, predictors)."""
        pipeline = self.model.pipeline
        scores = linear_predictors - pipeline.predictor.intercept
        return pipeline.apply_link(scores, self.times).to_columns()


def _list_round_times(horizon: float) -> list[float]:
    """Return the multiples of a round step that are clearly below ``horizon``."""
    magnitude = 10.0 ** math.floor(math.log10(horizon / (_MAX_EXTRA_TIME_COUNT + 1)))
    if horizon == round(horizon):  # Whole fractions keep years whole, in days or in months.
        for count in (5, 3, 4, 2):
            if horizon % count == 0:
                return [horizon // count * index for index in range(1, count)]
    step = next(
        multiple * magnitude
        for multiple in (1, 2, 5, 10)
        if multiple * magnitude * (_MAX_EXTRA_TIME_COUNT + 1) >= horizon
    )
    # ``predict`` names its columns by the time to four decimals.
    times = np.unique(np.arange(step, horizon - step / 4, step).round(4))
    return times[(times > 0) & (times < round(horizon, 4))].tolist()


def _round_typical_value(median: float, value_range: ValueRange) -> float:
    if value_range.codes:
        return min(value_range.codes, key=lambda code: abs(code - median))
    return round(median, value_range.count_decimals(median))
