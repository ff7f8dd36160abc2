"""The describe stage: reduce a cohort to the aggregates that the report reads."""

from collections import Counter

import pandas as pd

from selectbench.cohort.model import Cohort, Patients, VariabilitySource
from selectbench.cohort.sample_size import assess_sample_size
from selectbench.report.characteristics import compute_characteristics
from selectbench.report.description import Description, TableSize, VariabilityOrigin


def describe_cohort(cohort: Cohort) -> Description:
    """Return the counts and summary statistics of ``cohort``."""
    dtypes = cohort.main.predictors.dtypes
    return Description(
        load_report=cohort.load_report,
        task=cohort.main.outcome.task,
        main=_measure_table(cohort.main),
        external={name: _measure_table(patients) for name, patients in cohort.external.items()},
        variable_count=len(dtypes),
        categorical_count=sum(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes),
        group_sizes=dict(Counter(group for group in cohort.groups.values() if group)),
        keep=cohort.keep,
        variability={
            source.name: (source.measure, _get_origin(source)) for source in cohort.variability
        },
        replicate_count=1 if cohort.truth is None else len(cohort.truth.variables),
        characteristics=compute_characteristics(cohort),
        sample_size=assess_sample_size(cohort.main) if cohort.truth is None else None,
    )


def _measure_table(patients: Patients) -> TableSize:
    return TableSize(
        row_count=len(patients),
        patient_count=len(pd.unique(patients.ids)),
        event_count=patients.outcome.event_count,
        site_count=0 if patients.site is None else len(pd.unique(patients.site)),
        missing_cell_count=int(patients.predictors.isna().to_numpy().sum()),
        event_noun=patients.outcome.task.event_noun,
    )


def _get_origin(source: VariabilitySource) -> VariabilityOrigin:
    if source.values is not None:
        return VariabilityOrigin.SUPPLIED
    return VariabilityOrigin.SITES if source.repeats is None else VariabilityOrigin.REPEATS
