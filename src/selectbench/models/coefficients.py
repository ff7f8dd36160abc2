"""A linear model's effects per original unit: the table ``coefficients.tsv``."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from selectbench.arrays import Floats, Labels
from selectbench.cohort.model import Patients
from selectbench.models.cause_specific import CAUSE_NAMES
from selectbench.models.families import get_family
from selectbench.models.fitting import TrainedPipeline
from selectbench.models.pipeline import Pipeline
from selectbench.models.predictor import LinearScore
from selectbench.models.splines import SplineBasis, compute_spline_terms
from selectbench.preprocessing.encoder import Encoder
from selectbench.preprocessing.winsorising import compute_enclosing_range

COLUMNS = [
    *("variable", "level", "reference", "effect", "estimate", "lower", "upper", "note"),
    *("iqr_start", "iqr_stop", "iqr_estimate", "iqr_lower", "iqr_upper"),
]
"""The columns of every table. A model with several linear predictors adds those that name one."""

_POST_SELECTION_NOTE = (
    "Post-selection: the same rows chose the variables, so effects tend to be too large and "
    "intervals too narrow."
)
# Above this absolute log ratio per unit, the note also gives the ratio per standard deviation.
_MAX_LOG_RATIO = 10.0


class _Contrast(NamedTuple):
    """The ``weights`` of the linear predictors in one effect, and the cells that name it."""

    weights: Floats
    labels: dict[str, str]


def tabulate_coefficients(model: TrainedPipeline, patients: Patients) -> pd.DataFrame:
    """Return a row per encoded column and contrast, with 95% Wald intervals where valid.

    Trees have no rows.
    """
    pipeline, encoder, score = (
        model.pipeline,
        model.pipeline.encoder,
        model.pipeline.predictor.score,
    )
    if not isinstance(score, LinearScore):
        return pd.DataFrame(columns=COLUMNS)
    covariance, interval_notes = _get_valid_covariance(model, patients)
    note = " ".join([_POST_SELECTION_NOTE, *interval_notes, *_list_fit_notes(model)])
    notes = np.full(len(encoder.variable), note, object)
    ranges = _find_interquartile_ranges(encoder, patients.predictors)
    term_slopes = _compute_mean_term_slopes(encoder, score.splines, ranges)
    for j in score.splines.knots:
        start, stop = ranges[:, j]
        notes[j] += f" A spline: this is its mean effect per unit from {start:.6g} to {stop:.6g}."
    for j in np.flatnonzero(np.isfinite(encoder.lower)).tolist():
        notes[j] += f" Winsorised to [{encoder.lower[j]:.6g}, {encoder.upper[j]:.6g}]."
    degrees_of_freedom = len(patients) - len(score.coef) - 1
    critical_value = get_family(pipeline.task).compute_critical_value(degrees_of_freedom)
    tables = []
    for weights, labels in _list_contrasts(pipeline, patients):
        coef = _add_nonlinear_terms(score.coef_matrix @ weights, term_slopes)
        half_width = critical_value * _compute_standard_errors(covariance, weights, term_slopes)
        effects = np.array([coef, coef - half_width, coef + half_width])
        tables.append(_tabulate_effects(pipeline, effects, ranges, notes.copy(), labels))
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def _list_contrasts(pipeline: Pipeline, patients: Patients) -> list[_Contrast]:
    """Compare each class with the most frequent one, or take each cause that has events."""
    if labels := pipeline.class_labels:
        reference, identity = np.bincount(patients.outcome.strata).argmax(), np.eye(len(labels))
        return [
            _Contrast(
                identity[index] - identity[reference],
                {"class": label, "reference_class": labels[reference]},
            )
            for index, label in enumerate(labels)
            if index != reference
        ]
    if pipeline.predictor.link == "cause_specific":
        return [
            _Contrast(np.eye(2)[index], {"cause": name, "effect": "cause-specific hazard ratio"})
            for index, name in enumerate(CAUSE_NAMES)
            if pipeline.predictor.baseline_hazard[index].any()
        ]
    return [_Contrast(np.ones(1), {})]


def _tabulate_effects(
    pipeline: Pipeline,
    z_scored_effects: Floats,
    ranges: Floats,
    notes: Labels,
    labels: dict[str, str],
) -> pd.DataFrame:
    """Convert the estimates and their bounds, of shape (3, columns), to original units."""
    encoder, family = pipeline.encoder, get_family(pipeline.task)
    effects = z_scored_effects / encoder.scale
    range_effects = effects * np.nan_to_num(ranges[1] - ranges[0], nan=1)
    if family.has_ratio_effects:
        for j in np.flatnonzero((np.abs(effects[0]) > _MAX_LOG_RATIO) & pd.isna(encoder.level)):
            ratio = np.exp(z_scored_effects[0, j])
            notes[j] += f" Per standard deviation ({encoder.scale[j]:.3g}): {ratio:.3g}."
        with np.errstate(over="ignore"):
            effects, range_effects = np.exp(effects), np.exp(range_effects)
    names = (encoder.variable, encoder.level, encoder.reference, family.effect_name)
    cells = (*names, *effects, notes, *ranges, *range_effects)
    table = pd.DataFrame(dict(zip(COLUMNS, cells, strict=True)) | labels)
    label_columns = [name for name in labels if name not in COLUMNS]
    index = COLUMNS.index("effect")
    return table[[*COLUMNS[:index], *label_columns, *COLUMNS[index:]]]


def _find_interquartile_ranges(encoder: Encoder, predictors: pd.DataFrame) -> Floats:
    """Return each column's quartiles, of shape (2, columns), within its winsorising limits.

    Equal quartiles are replaced by the bounds of the whole range. A factor's are NaN.
    """
    ranges, is_numeric = np.full((2, len(encoder.variable)), np.nan), pd.isna(encoder.level)
    if is_numeric.any():
        values = predictors[encoder.variable[is_numeric]].astype(float)
        limits = encoder.lower[is_numeric], encoder.upper[is_numeric]
        quartiles = values.quantile([0.25, 0.75]).to_numpy().clip(*limits)
        whole_ranges = np.clip(compute_enclosing_range(values.to_numpy()), *limits)
        ranges[:, is_numeric] = np.where(quartiles[0] < quartiles[1], quartiles, whole_ranges)
    return ranges


def _compute_mean_term_slopes(encoder: Encoder, splines: SplineBasis, ranges: Floats) -> Floats:
    """Return each nonlinear term's mean slope over its column's range, (columns, terms)."""
    slopes = np.zeros((len(encoder.variable), splines.term_count))
    for j, terms in splines.locate_terms(0).items():
        bounds = (ranges[:, j] - encoder.mean[j]) / encoder.scale[j]
        start_terms, stop_terms = compute_spline_terms(bounds, splines.knots[j])
        slopes[j, terms] = (stop_terms - start_terms) / (bounds[1] - bounds[0])
    return slopes


def _add_nonlinear_terms(values: Floats, term_slopes: Floats) -> Floats:
    """Reduce the first axis of ``values`` from all terms to each column's mean slope."""
    return values[: len(term_slopes)] + term_slopes @ values[len(term_slopes) :]


def _compute_standard_errors(
    covariance: Floats | None, weights: Floats, term_slopes: Floats
) -> Floats | float:
    if covariance is None:
        return np.nan
    blocks = covariance.reshape(2 * (len(covariance) // len(weights), len(weights)))
    by_term = np.einsum("imjn,m,n->ij", blocks, weights, weights)
    by_column = _add_nonlinear_terms(_add_nonlinear_terms(by_term, term_slopes).T, term_slopes)
    return np.sqrt(np.diag(by_column))


def _get_valid_covariance(
    model: TrainedPipeline, patients: Patients
) -> tuple[Floats | None, list[str]]:
    """Return the coefficients' covariance, or None and a note that gives the reason."""
    covariance = model.result.covariance
    if covariance is None or not np.isfinite(covariance).all():
        return None, ["This fit has no standard errors, so there is no interval."]
    if len(set(patients.ids)) < len(patients):
        return None, ["No interval: a patient's several rows are not independent."]
    return covariance, []


def _list_fit_notes(model: TrainedPipeline) -> list[str]:
    notes = []
    if not model.result.converged:
        notes.append("The fit did not converge.")
    has_tuned_ridge = any("ridge" in name for name in model.result.hyperparameters)
    if has_tuned_ridge or model.config.options.get("ridge"):
        notes.append("Shrunk by a ridge penalty.")
    if model.pipeline.calibration is not None:
        notes.append("Before calibration.")
    return notes
