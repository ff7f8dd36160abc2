"""A linear model as a sum of one term per variable, in the variables' original units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from selectbench.arrays import Floats
from selectbench.models.pipeline import Pipeline
from selectbench.models.predictor import LinearScore
from selectbench.models.splines import compute_spline_terms


@dataclass(frozen=True, eq=False)
class NumericTerm:
    """A numeric variable's contribution to each of m linear predictors.

    Attributes
    ----------
    fill : the value that replaces a missing one.
    lower, upper : the winsorising limits, which may be infinite.
    slope : of shape (m,).
    knots : empty if the effect is linear.
    spline_coef : of the terms of ``compute_spline_terms``, of shape (knots - 2, m).
    """

    variable: str
    fill: float
    lower: float
    upper: float
    slope: Floats
    knots: Floats
    spline_coef: Floats

    def compute_contribution(self, values: ArrayLike) -> Floats:
        """Return the term at ``values``, of shape (values, m)."""
        x = np.asarray(values, float)
        x = np.where(np.isnan(x), self.fill, x).clip(self.lower, self.upper)
        contribution = np.outer(x, self.slope)
        if len(self.knots):
            contribution += compute_spline_terms(x, self.knots) @ self.spline_coef
        return contribution


@dataclass(frozen=True, eq=False)
class FactorTerm:
    """A factor's contribution: ``coef``, of shape (levels, m). The first level is the reference."""

    variable: str
    levels: tuple[str, ...]
    coef: Floats

    def compute_contribution(self, values: ArrayLike) -> Floats:
        """Return the term at ``values``. A missing or unknown level counts as the reference."""
        level_index = pd.Index(self.levels).get_indexer(pd.Index(np.asarray(values, object)))
        return self.coef[np.maximum(level_index, 0)]


class LinearTerms(NamedTuple):
    """The linear predictors are ``intercept``, of shape (m,), plus each term's contribution."""

    intercept: Floats
    terms: tuple[NumericTerm | FactorTerm, ...]


def extract_terms(pipeline: Pipeline) -> LinearTerms | None:
    """Return the terms of ``pipeline``, or None if its score is not linear.

    The terms take the values that the encoder reads, which are those after any preprocessing step.
    """
    encoder, predictor, score = pipeline.encoder, pipeline.predictor, pipeline.predictor.score
    if not isinstance(score, LinearScore):
        return None
    column_count, coef = len(encoder.variable), score.coef_matrix
    slopes = coef[:column_count] / encoder.scale[:, None]
    positions = score.splines.locate_terms(column_count)
    terms: list[NumericTerm | FactorTerm] = []
    indices_by_variable = pd.Series(slopes[:, 0]).groupby(encoder.variable).indices
    for variable in pd.unique(encoder.variable):
        indices = indices_by_variable[variable]
        j = indices[0]
        if encoder.level[j] is not None:
            levels = (encoder.reference[j], *encoder.level[indices])
            level_coef = np.pad(slopes[indices], [(1, 0), (0, 0)])
            terms.append(FactorTerm(variable, levels, level_coef))
            continue
        terms.append(
            NumericTerm(
                variable=variable,
                fill=float(encoder.fill[j]),
                lower=float(encoder.lower[j]),
                upper=float(encoder.upper[j]),
                slope=slopes[j],
                knots=encoder.mean[j] + encoder.scale[j] * score.splines.knots.get(j, np.empty(0)),
                spline_coef=coef[positions.get(j, slice(0))] / encoder.scale[j],
            )
        )
    return LinearTerms(predictor.intercept - encoder.mean @ slopes, tuple(terms))
