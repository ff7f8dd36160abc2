"""Assignment of rows to patients, so that no patient is on both sides of a split."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from selectbench.arrays import Floats, Ints, Labels
from selectbench.cohort.faults import Fault
from selectbench.cohort.non_predictors import has_id_cardinality, is_patient_id_name
from selectbench.cohort.table import Table, extract_labels
from selectbench.readers.cells import DATE_PATTERN
from selectbench.readers.drop_reasons import DropReason

_MAX_SAMPLE_ROWS = 2000
_MAX_HASHED_COLUMNS = 100
_MAX_SEARCHED_COLUMNS = 100  # at each end of a sheet
_MIN_CLUSTERS = 10
_ID_LIKE_REASONS = (DropReason.IDENTIFIER, DropReason.FRAME_INDEX)
_NON_ID_REASONS = (DropReason.ID, DropReason.OUTCOME, DropReason.SITE, DropReason.DATES,
                   DropReason.EMPTY, DropReason.CONSTANT)  # fmt: skip


def assign_patient_ids(table: Table, predictors: pd.DataFrame) -> tuple[Labels, list[str]]:
    """Return the declared IDs or else row numbers, and notes. Duplicate rows share a number."""
    ids = table.get_patient_ids()
    if (
        table.ids is None
        and (fingerprints := compute_fingerprints(predictors, len(ids))) is not None
    ):
        _, first_rows, inverse = np.unique(fingerprints, return_index=True, return_inverse=True)
        ids = ids[first_rows[inverse]]
    notes = []
    if repeat_count := len(ids) - len(pd.unique(ids)):
        notes.append(
            f"{repeat_count:,} row(s) repeat an earlier row's patient. A patient's rows stay on "
            "one side of every split."
        )
    return ids, notes


def find_undeclared_id_faults(
    table: Table,
    ids: Labels,
    predictors: pd.DataFrame,
    dropped: Mapping[str, DropReason],
    components: Mapping[str, Floats],
) -> list[Fault]:
    """Return a fault for each column that identifies patients across several of ``ids``."""
    names = [name for name in dropped if is_patient_id_name(name)]
    if table.ids is None:
        names = names or [name for name in dropped if dropped[name] in _ID_LIKE_REASONS]
    names = [
        name for name in names if name not in table.id_columns and _spans_ids(table, name, ids)
    ]
    evidence = "looks like a patient ID, and some values are in several rows"
    if not names and components:
        names = _find_cluster_column(table, ids, predictors, dropped, components)
        evidence = "acts as a patient ID: it forms many small sets of rows that share their outcome"
    return [
        Fault(
            f"{table.source}: {name!r} {evidence}. Set 'id: {name}' to keep a patient's rows on "
            "one side of every split. If those rows are different patients, list the column under "
            "'confirm'.",
            (name,),
            {"id": name} if table.ids is None else {},
        )
        for name in names
    ]


def _spans_ids(table: Table, name: str, ids: Labels) -> bool:
    """Return whether a value of column ``name`` occurs with several of ``ids``."""
    codes, texts = table.sheet_by_column[name].factorise(name)
    pairs = pd.DataFrame({"code": codes, "id": ids})[codes >= 0].drop_duplicates()
    return len(pairs) > len(texts) and has_id_cardinality(len(texts), len(ids))


def _find_cluster_column(
    table: Table,
    ids: Labels,
    predictors: pd.DataFrame,
    dropped: Mapping[str, DropReason],
    components: Mapping[str, Floats],
) -> list[str]:
    """Return, in a list, the column with the most clusters of a constant outcome, if any."""
    rows = np.flatnonzero(~pd.Index(ids).duplicated())
    targets = pd.DataFrame(dict(components)).iloc[rows]
    outcomes = targets.groupby(list(components)).ngroup().to_numpy()
    cluster_counts = {}
    for sheet in table.sheets:
        names = list(sheet.columns)
        for name in dict.fromkeys(names[:_MAX_SEARCHED_COLUMNS] + names[-_MAX_SEARCHED_COLUMNS:]):
            if name in predictors:
                column = predictors[name]
                if column.dtype == float and (column.to_numpy()[:200] % 1 > 0).any():
                    continue
            elif name in dropped and dropped[name] not in _NON_ID_REASONS:
                column = pd.Series(extract_labels(sheet, name)).replace("", None)
            else:
                continue
            head = column.iloc[:200].dropna()
            numbers = pd.to_numeric(head.astype(object), errors="coerce")
            if (numbers % 1 > 0).any() or any(map(DATE_PATTERN.fullmatch, map(str, head[:3]))):
                continue
            column = column.iloc[rows]
            codes = pd.factorize(column)[0]
            if has_outcome_clusters(codes, outcomes) and not (
                numbers.notna().all() and _is_separating_measurement(column, codes, targets)
            ):
                cluster_counts[name] = codes.max()
    return [max(cluster_counts, key=cluster_counts.__getitem__)] if cluster_counts else []


def has_outcome_clusters(codes: Ints, outcomes: Ints) -> bool:
    """Test for many small clusters in which ``outcomes`` agree far more often than by chance."""
    is_present = codes >= 0
    codes, outcomes = codes[is_present], outcomes[is_present]
    sizes = np.bincount(codes)
    if is_present.mean() < 0.8 or len(sizes) < _MIN_CLUSTERS or sizes.max() > len(codes) / 5:
        return False
    first_outcomes = outcomes[np.unique(codes, return_index=True)[1]]
    # The chance that a further row has the outcome of its cluster's first row.
    chances = np.bincount(outcomes)[first_outcomes] / len(outcomes)
    mismatch_count = (outcomes != first_outcomes[codes]).sum()
    is_constant = mismatch_count <= 0.1 * (sizes - 1) @ (1 - chances)
    return bool(is_constant and (sizes - 1) @ np.log(chances) < np.log(1e-7) - 5 * mismatch_count)


def _is_separating_measurement(column: pd.Series, codes: Ints, targets: pd.DataFrame) -> bool:
    """Test if the outcome follows the order of ``column``, which explains constant clusters.

    IDs can be numbered by outcome too, but then their clusters are consecutive or of one size.
    """
    sizes = np.bincount(codes[codes >= 0])
    is_consecutive = (np.diff(codes) != 0).sum() < len(sizes) and targets.nunique().max() == 2
    if sizes.mean() >= 2 and (is_consecutive or np.ptp(sizes) == 0):
        return False
    ranks = pd.to_numeric(column.astype(object), errors="coerce").rank().to_numpy()
    ranks = np.nan_to_num(ranks - np.nanmean(ranks))
    centred = (targets.rank() - (len(targets) + 1) / 2).to_numpy()
    return bool((np.abs(ranks @ centred) > 0.7 * np.sort(ranks) @ np.sort(centred, axis=0)).any())


def compute_fingerprints(predictors: pd.DataFrame, compared_row_count: int) -> Labels | None:
    """Return row hashes, or None if any of ``compared_row_count`` rows could match by chance.

    Missing cells are no evidence of identity. A row with too few others gets a unique hash.
    """
    columns = predictors.iloc[:, :_MAX_HASHED_COLUMNS]
    sample = columns.iloc[:: len(predictors) // _MAX_SAMPLE_ROWS + 1]
    log_tie_probabilities = np.log(
        [(sample[name].value_counts(normalize=True) ** 2).sum() or 1 for name in sample]
    )
    log_chances = np.zeros(len(columns))
    for name, log_probability in zip(columns, log_tie_probabilities, strict=True):
        log_chances += columns[name].notna().to_numpy() * log_probability
    # The sum assumes independent variables, so the threshold includes a large margin.
    is_distinctive = log_chances <= np.log(1e-3 / len(predictors) / compared_row_count)
    if not is_distinctive.any():
        return None
    return np.where(is_distinctive, hash_rows(predictors), np.arange(len(columns), dtype=np.uint64))


def hash_rows(predictors: pd.DataFrame) -> Labels:
    columns = predictors.iloc[:, :_MAX_HASHED_COLUMNS]
    return pd.util.hash_pandas_object(columns, index=False, categorize=False).to_numpy()
