"""The reasons for which a column is not a predictor."""

from enum import StrEnum


class DropReason(StrEnum):
    """Each value is the text that ``check`` and the report show."""

    # Declared in the config.
    OUTCOME = "the outcome"
    ID = "the ID"
    SITE = "the site"
    EXCLUDED = "excluded"
    NOT_INCLUDED = "not in 'include'"
    EXTERNAL_FILTER = "defines an external cohort"
    ABSENT_AT_SITE = "absent at a site"
    NOT_SAMPLED = "not in the random sample"

    # Determined by the format or the layout of the table.
    ROW_LABEL = "a row label"
    FRAME_INDEX = "the DataFrame's index"
    SAMPLE_ACCESSION = "an identifier"
    UNNAMED = "it has no name"
    NON_SCALAR = "not one value per cell"

    # Inferred from the column's name and cells.
    IDENTIFIER = "looks like an identifier"
    RADIOMICS_METADATA = "PyRadiomics metadata"
    DATES = "dates"
    FILE_PATHS = "file paths"
    FREE_TEXT = "free text"
    TOO_MANY_LEVELS = "free text or names: too many different values for a factor"
    EMPTY = "empty"
    CONSTANT = "constant"
    CONSTANT_PER_SITE = "constant within each site"
