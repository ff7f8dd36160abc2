"""Heuristics for columns that are not predictors: identifiers, dates, free text and metadata."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Floats
from selectbench.readers.cells import DATE_PATTERN, normalise_level
from selectbench.readers.drop_reasons import DropReason
from selectbench.readers.sheet import ROW_LABEL, Sheet

MAX_LEVELS = 50

_ID_SUFFIX = r"(id|no|nr|num|number|nummer|code|key|barcode|identifier)"
_PERSON = r"(patient|patienten|pat|pt|subject|subj|participant|person|case|record|study)"
_PATIENT_ID_NAME = re.compile(
    rf"{_PERSON}[\W_]*{_ID_SUFFIX}\.?|id[\W_]*{_PERSON}"
    r"|id|pid|eid|mrn|seqn|usubjid|patient|subject|participant",
    re.IGNORECASE,
)
_ID_NAME = re.compile(
    rf"(.*[\W_])?(?i:id|uid|uuid|mrn)|(?i:id)[\W_].*|.*[a-z]U?I[dD]"
    rf"|(?i:(sample|accession|hospital|row|serial)[\W_]*{_ID_SUFFIX}\.?)"
)
_ROW_LABEL_NAME = re.compile(rf"{ROW_LABEL}|Unnamed: 0(\.\d)?|\.\.\.1")
_RADIOMICS_METADATA_NAME = re.compile(
    r"diagnostics_.*|(.*[\W_])?(general_info_|diagnostics[_.](?i:versions|configuration|image|mask)).*"
)
_RADIOMICS_FEATURE_NAME = re.compile(
    r"[\w.-]+?_(shape|shape2D|firstorder|glcm|glrlm|glszm|gldm|ngtdm)_\w+"
)
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|dob|dt)|dte$|datum|date$)|Date")
_FREE_TEXT_NAME = re.compile(r"(.*[\W_])?(notes?|comments?|remarks?|free[\W_]?text)", re.IGNORECASE)
_ALPHANUMERIC_CODE = re.compile(r"[A-Za-z]\S*\d\S*")
_OBJECT_IDENTIFIER = re.compile(r"\d+(\.\d+){4,}")  # such as a DICOM UID
_WORD_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_BOUNDED_NUMBER = re.compile(r"[<>]?-?[\d.,]+")
_FILE_PATH = re.compile(r".*\.(nii|nrrd|mha|mhd|dcm|png|jpe?g|tiff?|cel|svs)(\.gz)?", re.IGNORECASE)


def is_patient_id_name(name: str) -> bool:
    return bool(_PATIENT_ID_NAME.fullmatch(name))


def has_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def has_date_name(name: str) -> bool:
    return bool(_DATE_NAME.search(name))


def join_name_words(name: str) -> str:
    """Return the words of ``name`` in lower case, joined by spaces: ``isAlive`` is "is alive"."""
    return _WORD_BOUNDARY.sub(" ", name).strip().casefold()


def has_id_cardinality(distinct_count: int, row_count: int) -> bool:
    """Return whether there are enough values for IDs. A column ``patient`` can also be boolean."""
    return distinct_count > min(5, row_count / 2 - 1)


def get_name_drop_reasons(names: Collection[str]) -> dict[str, DropReason]:
    """Return the reason for each column that its name alone excludes."""
    reasons = dict.fromkeys(filter(_ROW_LABEL_NAME.fullmatch, names), DropReason.ROW_LABEL)
    metadata_names = filter(_RADIOMICS_METADATA_NAME.fullmatch, names)
    return reasons | dict.fromkeys(metadata_names, DropReason.RADIOMICS_METADATA)


def get_radiomics_families(names: Iterable[str]) -> dict[str, str]:
    """Return the family, such as ``glcm``, of each PyRadiomics feature among ``names``."""
    return {name: match[1] for name in names if (match := _RADIOMICS_FEATURE_NAME.fullmatch(name))}


def get_text_drop_reason(sheet: Sheet, name: str, is_mostly_text: bool) -> DropReason | None:
    """Classify a column that contains text. A mostly numeric column is never free text."""
    codes, texts = sheet.factorise(name)
    sample, present_count = texts[:200], int((codes >= 0).sum())
    if sum(map(bool, map(DATE_PATTERN.fullmatch, sample))) > 0.7 * len(sample):
        return DropReason.DATES
    if all(map(_FILE_PATH.fullmatch, sample)):
        return DropReason.FILE_PATHS
    level_count = len(set(map(normalise_level, texts[:1000])))
    has_many_levels = level_count > MAX_LEVELS or level_count > max(present_count / 2, 5)
    if is_patient_id_name(name) and has_id_cardinality(level_count, present_count):
        return DropReason.IDENTIFIER
    if _ID_NAME.fullmatch(name) and (has_many_levels or level_count == present_count):
        return DropReason.IDENTIFIER
    if has_many_levels and all(map(_OBJECT_IDENTIFIER.fullmatch, sample)):
        return DropReason.IDENTIFIER
    has_rare_levels = has_many_levels and len(texts) > present_count / 20
    if has_rare_levels and all(map(_ALPHANUMERIC_CODE.fullmatch, sample)):
        return DropReason.IDENTIFIER
    if not is_mostly_text and sum(text[:1].isdigit() or text[:1] in "-<>" for text in sample) > 5:
        return None
    if _FREE_TEXT_NAME.fullmatch(name):
        return DropReason.FREE_TEXT
    number_count = sum(map(bool, map(_BOUNDED_NUMBER.fullmatch, sample)))
    if has_many_levels and number_count <= len(sample) / 4:
        return DropReason.TOO_MANY_LEVELS
    return None


def get_numeric_drop_reasons(
    names: Sequence[str], values: Floats, is_numeric: Bools, declared_names: Collection[str]
) -> dict[str, DropReason]:
    """Classify numeric columns. Those in ``declared_names`` can only be empty or constant."""
    row_count = len(values)
    minimum, maximum = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    is_empty, is_constant = is_numeric & np.isnan(minimum), minimum == maximum
    reasons = {names[index]: DropReason.EMPTY for index in np.flatnonzero(is_empty).tolist()}
    reasons |= {names[index]: DropReason.CONSTANT for index in np.flatnonzero(is_constant).tolist()}
    is_natural = (minimum < maximum) & (minimum >= 0) & ~(values[:100] % 1 > 0).any(axis=0)
    # Record numbers fill a range densely, from 0, 1 or a large offset.
    is_dense = (maximum - minimum + 1 >= row_count) & (maximum - minimum < 1.5 * row_count)
    is_counter = is_dense & ((minimum <= 1) | (minimum >= 1000)) & (row_count >= 12)
    for index in np.flatnonzero(is_natural).tolist():
        name, column = names[index], values[:, index]
        if name in declared_names:
            continue
        is_named_id = has_id_name(name)
        if is_patient_id_name(name) and has_id_cardinality(pd.Series(column).nunique(), row_count):
            reasons[name] = DropReason.IDENTIFIER
        elif minimum[index] >= 3000 and (_DATE_NAME.search(name) or _has_dates(values, index)):
            reasons[name] = DropReason.DATES
        elif is_named_id or is_counter[index] or (index == 0 and minimum[index] >= 1e5):
            distinct_count = pd.Series(column).nunique()
            has_id_range = index > 0 or is_counter[index] or maximum[index] < 10 * minimum[index]
            is_unique = distinct_count == row_count
            if (is_unique and has_id_range) or (is_named_id and distinct_count > MAX_LEVELS):
                reasons[name] = DropReason.IDENTIFIER
    return reasons


def _has_dates(values: Floats, index: int) -> bool:
    """Return whether column ``index`` holds YYYYMMDD or spreadsheet serial dates of 1995-2030.

    Tables of over 500 columns are exempt, because counts would be in that range by chance.
    """
    return values.shape[1] <= 500 and has_numeric_dates(values[:, index])


def has_numeric_dates(values: Floats) -> bool:
    if len(days := pd.Series(values).dropna().unique()) < 12:
        return False
    is_serial = (days >= 34700) & (days <= 47850)
    is_yyyymmdd = (
        (days // 1e6 >= 19) & (days // 1e6 <= 20) & (days % 1e4 <= 1231) & (days % 100 <= 31)
    )
    return bool((is_serial.all() or is_yyyymmdd.all()) and (days % 10).any())
