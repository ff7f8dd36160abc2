"""A study's sources of variability, measured on one set of training rows."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from selectbench.arrays import Floats, Ints, iter_column_blocks
from selectbench.cohort.model import Cohort, VariabilitySource
from selectbench.columns import Variability
from selectbench.preprocessing.encoder import Encoder
from selectbench.seeds import derive_seed
from selectbench.variability import measures


def measure_variability(
    cohort: Cohort, rows: Ints, encoder: Encoder, seed: int, names: Collection[str] | None = None
) -> tuple[tuple[Variability, ...], tuple[str, ...]]:
    """Return each source's score for each of the encoder's columns, and notes for the report.

    Only `rows` of the main table are read, with the repeated readings of their patients and of
    people who are in none of the study's tables. A column that a source does not cover gets the
    source's default threshold, so it passes the default screen, but is never favoured over a column
    that was measured as stable. If a source covers no column, all score 0.

    Parameters
    ----------
    seed : the study's seed, so that every method and figure uses the same scores.
    names : the sources to measure. By default, all.
    """
    measured, notes = [], []
    for source in cohort.variability:
        if names is not None and source.name not in names:
            continue
        scores = _measure_source(source, cohort, rows, encoder, seed)
        if (unmeasured := np.isnan(scores)).all():
            notes.append(
                f"Variability {source.name!r} had no effect: these training rows have too few "
                "sites or repeated readings to measure it, or it covers none of the variables."
            )
            scores = np.zeros(len(scores))
        elif unmeasured.any():
            count = len(set(encoder.variable[unmeasured]))
            notes.append(
                f"Variability {source.name!r} does not cover {count} variables. They get "
                "the highest score that still counts as stable."
            )
            threshold = measures.get_default_threshold(source.measure, scores[~unmeasured])
            scores = np.where(unmeasured, threshold, scores)
        measured.append(Variability(source.name, source.measure, scores))
    return tuple(measured), tuple(notes)


def _measure_source(
    source: VariabilitySource, cohort: Cohort, rows: Ints, encoder: Encoder, seed: int
) -> Floats:
    if source.values is not None:
        return source.values.reindex(encoder.variable).to_numpy(float)
    if source.repeats is not None:
        is_included = source.repeats.index.isin([*cohort.main.ids[rows], *source.outside])
        repeats = source.repeats[is_included]
        repeats = repeats.loc[:, repeats.columns.isin(encoder.variable[pd.isna(encoder.level)])]
        scores = pd.Series(_measure_repeats(repeats, source.measure), repeats.columns)
        return scores.reindex(encoder.variable).to_numpy(float)
    assert cohort.main.site is not None
    X, site = _encode_unscaled(cohort.main.predictors, rows, encoder), cohort.main.site[rows]
    if source.measure == "cv":
        return np.where(pd.isna(encoder.level), measures.compute_site_cv(X, site), np.nan)
    strata = cohort.main.outcome.take(rows).strata
    return measures.compute_instability(X, site, strata, derive_seed(seed, "instability"))


def _measure_repeats(repeats: pd.DataFrame, measure: str) -> Floats:
    values, patient = repeats.to_numpy(float), pd.factorize(repeats.index)[0]
    patient_count = patient.max(initial=-1) + 1
    if len(patient) <= patient_count:
        return np.full(repeats.shape[1], np.nan)
    if measure == "cv":
        return measures.compute_repeat_cv(values, patient)
    row_index = np.argsort(patient, kind="stable").reshape(patient_count, -1)
    agreement = np.empty(repeats.shape[1])
    for block in iter_column_blocks(values.shape):
        agreement[block] = measures.compute_icc(values[:, block][row_index])
    return np.clip(1 - agreement, 0, 1)


def _encode_unscaled(predictors: pd.DataFrame, rows: Ints, encoder: Encoder) -> Floats:
    """Return the encoder's columns with no imputation and no scaling."""
    column_index = predictors.columns.get_indexer(pd.Index(encoder.variable))
    X = np.empty((len(rows), len(column_index)), order="F")
    numeric = np.flatnonzero(pd.isna(encoder.level))
    for block in iter_column_blocks((len(predictors), len(numeric))):
        X[:, numeric[block]] = predictors.iloc[:, column_index[numeric[block]]].to_numpy(float)[
            rows
        ]
    for j in np.flatnonzero(pd.notna(encoder.level)):
        factor = predictors.iloc[:, column_index[j]].array[rows]
        X[:, j] = np.where(factor.isna(), np.nan, factor == encoder.level[j])
    return X
