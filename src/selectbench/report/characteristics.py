"""Summary statistics of a cohort, with small counts suppressed."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Floats, Ints, iter_column_blocks
from selectbench.cohort.model import Cohort, Patients
from selectbench.report.description import (
    MIN_DISCLOSED_COUNT,
    MIN_QUARTILE_SAMPLE,
    Characteristics,
    LevelCounts,
)

_MAX_LEVELS = 12
_BLOCK_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class _Stratum:
    """One column of the characteristics table. The first is the whole main table.

    The strata with ``is_outcome_stratum`` partition the first, so their counts sum to its counts.
    """

    title: str
    patients: Patients
    rows: Ints
    is_outcome_stratum: bool = False


def compute_characteristics(cohort: Cohort) -> Characteristics:
    """Summarise each patient's first row: overall, by outcome stratum and by external cohort."""
    strata = _make_strata(cohort)
    predictors = cohort.main.predictors
    is_categorical = np.array(
        [isinstance(dtype, pd.CategoricalDtype) for dtype in predictors.dtypes]
    )
    variable_count = len(is_categorical)
    quartiles = np.full((variable_count, len(strata), 3), np.nan)
    missing_fraction = np.zeros(variable_count)
    high_values = np.full(variable_count, np.nan)
    two_valued_counts = np.full((variable_count, len(strata), 2), np.nan)

    numeric_columns = np.flatnonzero(~is_categorical)
    for block in iter_column_blocks((len(predictors), len(numeric_columns)), _BLOCK_CELLS):
        columns = numeric_columns[block]
        sorted_values = [_sort_values(stratum, predictors.columns[columns]) for stratum in strata]
        quartiles[columns] = np.stack([_compute_quartiles(each) for each in sorted_values], axis=1)
        missing_fraction[columns] = np.isnan(sorted_values[0]).mean(axis=1)
        is_two_valued = _has_two_values(sorted_values[0])
        two_valued = columns[is_two_valued]
        quartiles[two_valued] = np.nan
        high_values[two_valued], two_valued_counts[two_valued] = _count_high_values(
            [values[is_two_valued] for values in sorted_values], strata
        )

    level_counts = {}
    for column in np.flatnonzero(is_categorical):
        name = predictors.columns[column]
        level_counts[name] = _count_levels(name, strata)
        missing_fraction[column] = 1 - level_counts[name].observed_counts[0] / len(strata[0].rows)
    return Characteristics(
        strata=tuple((stratum.title, len(stratum.rows)) for stratum in strata),
        quartiles=quartiles,
        high_values=high_values,
        two_valued_counts=two_valued_counts,
        level_counts=level_counts,
        missing_fraction=pd.Series(missing_fraction, predictors.columns),
        outcome_quartiles=_compute_outcome_quartiles(strata),
    )


def _make_strata(cohort: Cohort) -> list[_Stratum]:
    main, rows = cohort.main, _find_first_rows(cohort.main)
    outcome_strata = main.outcome.strata[rows]
    return [
        _Stratum("Main table" if cohort.external else "All", main, rows),
        *(
            _Stratum(title, main, rows[outcome_strata == index], is_outcome_stratum=True)
            for index, title in enumerate(main.outcome.stratum_titles)
        ),
        *(
            _Stratum(name, patients, _find_first_rows(patients))
            for name, patients in cohort.external.items()
        ),
    ]


def _find_first_rows(patients: Patients) -> Ints:
    return np.flatnonzero(~pd.Index(patients.ids).duplicated())


def _mask_outcome_strata(strata: list[_Stratum]) -> Bools:
    return np.array([stratum.is_outcome_stratum for stratum in strata])


def _sort_values(stratum: _Stratum, names: pd.Index) -> Floats:
    """Return one sorted row per variable in ``names``. NaN sorts last."""
    values = stratum.patients.predictors[names].to_numpy(float).T.take(stratum.rows, axis=1)
    values.sort(axis=1)
    return values


def _compute_quartiles(sorted_values: Floats) -> Floats:
    """Return each row's quartiles by linear interpolation; NaN below ``MIN_QUARTILE_SAMPLE``."""
    if sorted_values.shape[1] < MIN_QUARTILE_SAMPLE:
        return np.full((len(sorted_values), 3), np.nan)
    observed_counts = (~np.isnan(sorted_values)).sum(axis=1, keepdims=True)
    index = np.maximum(observed_counts - 1, 0) * np.array([0.25, 0.5, 0.75])
    lower = np.take_along_axis(sorted_values, np.floor(index).astype(int), axis=1)
    upper = np.take_along_axis(sorted_values, np.ceil(index).astype(int), axis=1)
    quartiles = lower + (upper - lower) * (index % 1)
    return np.where(observed_counts >= MIN_QUARTILE_SAMPLE, quartiles, np.nan)


def _compute_outcome_quartiles(strata: list[_Stratum]) -> Floats | None:
    quartiles = [
        _compute_quartiles(np.sort(values[stratum.rows])[None])
        for stratum in strata
        if (values := stratum.patients.outcome.summary_values) is not None
    ]
    return np.vstack(quartiles) if quartiles else None


def _has_two_values(sorted_values: Floats) -> Bools:
    return (sorted_values[:, 1:] > sorted_values[:, :-1]).sum(axis=1) == 1


def _count_high_values(
    sorted_values: list[Floats], strata: list[_Stratum]
) -> tuple[Floats, Floats]:
    """Return ``high_values`` and ``two_valued_counts`` of some two-valued variables.

    A count is withheld if either value has a small count in that stratum.
    """
    high_values = np.nanmax(sorted_values[0], axis=1)
    counts = np.array(
        [(values == high_values[:, None]).sum(axis=1) for values in sorted_values], float
    ).T
    observed_counts = np.array([(~np.isnan(values)).sum(axis=1) for values in sorted_values]).T
    is_withheld = _is_small(counts) | _is_small(observed_counts - counts)
    by_outcome = _mask_outcome_strata(strata)
    is_withheld[:, by_outcome] = is_withheld[:, by_outcome].any(axis=1, keepdims=True)
    is_withheld |= is_withheld[:, :1]
    counts[is_withheld] = np.nan
    high_values[is_withheld[:, 0]] = np.nan
    return high_values, np.stack([counts, observed_counts], axis=2)


def _is_small(counts: Floats | Ints) -> Bools:
    return (counts > 0) & (counts < MIN_DISCLOSED_COUNT)


def _count_levels(name: str, strata: list[_Stratum]) -> LevelCounts:
    """Count the main table's levels of the categorical variable ``name`` in each stratum."""
    levels = strata[0].patients.predictors[name].cat.categories
    stratum_counts, stratum_totals = [], []
    for stratum in strata:
        values = stratum.patients.predictors[name].array
        codes = values.codes[stratum.rows]
        code_counts = np.bincount(codes + 1, minlength=len(values.categories) + 1)[1:]
        # A level that the stratum's table lacks has index -1, which selects the appended 0.
        stratum_counts.append(np.append(code_counts, 0)[values.categories.get_indexer(levels)])
        stratum_totals.append(code_counts.sum())
    counts, observed_counts = np.array(stratum_counts).T, np.array(stratum_totals)
    titles, pooled_counts = _pool_rare_levels(list(levels), counts, observed_counts)
    return LevelCounts(
        disclosed_levels=tuple(compress(levels, counts[:, 0] >= MIN_DISCLOSED_COUNT)),
        titles=tuple(titles),
        counts=_suppress_small_counts(pooled_counts, strata),
        observed_counts=observed_counts.astype(float),
    )


def _pool_rare_levels(
    levels: list[str], counts: Ints, observed_counts: Ints
) -> tuple[list[str], Ints]:
    """Return the titles and counts of the most frequent levels, with all others pooled."""
    most_frequent = np.sort(np.argsort(-counts[:, 0], kind="stable")[:_MAX_LEVELS])
    named = most_frequent[counts[most_frequent, 0] >= MIN_DISCLOSED_COUNT]
    titles, named_counts = [levels[index] for index in named], counts[named]
    other_counts = observed_counts - named_counts.sum(axis=0)
    if len(named) and 0 < other_counts[0] < MIN_DISCLOSED_COUNT:
        smallest = named_counts[:, 0].argmin()
        named_counts[smallest] += other_counts
        titles[smallest] += ", or a rare level"
    elif other_counts.any():
        return [*titles, "(other levels)"], np.vstack([named_counts, other_counts])
    return titles, named_counts


def _suppress_small_counts(counts: Ints, strata: list[_Stratum]) -> Floats:
    """Set small counts to NaN, and those from which subtraction would recover them."""
    by_outcome = _mask_outcome_strata(strata)
    disclosed = counts.astype(float)
    for column in np.flatnonzero(~by_outcome):
        disclosed[_find_withheld_levels(counts[:, [column]]), column] = np.nan
    if by_outcome.any():
        is_withheld = _find_withheld_levels(counts[:, by_outcome], np.isnan(disclosed[:, 0]))
        disclosed[np.ix_(is_withheld, by_outcome)] = np.nan
    return disclosed


def _find_withheld_levels(counts: Ints, is_sum_withheld: Bools | bool = False) -> Bools:
    """Return the rows of ``counts`` that have a small count or whose row sum is withheld.

    A single withheld row equals the column totals minus the other rows, so in that case the
    smallest other non-zero row is withheld too.
    """
    is_withheld = _is_small(counts).any(axis=1) | is_sum_withheld
    if is_withheld.sum() == 1:
        row_sums = counts.sum(axis=1)
        is_withheld[np.where(is_withheld | (row_sums == 0), np.inf, row_sums).argmin()] = True
    return is_withheld
