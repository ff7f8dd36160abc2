"""Interpretation of a cell's text as a missing value, a boolean, a date or a factor level."""

import re
import unicodedata

from selectbench.readers.column_names import normalise_name

_SPREADSHEET_ERRORS = (
    "#n/a #div/0! #value! #ref! #name? #num! #null! #spill! #calc! #nv #wert! #zahl! #bezug! "
    "#n/d #n/b #valeur! #valore! #¡valor! #¡div/0!"
)
_REGISTRY_CODES = ("not available", "not applicable", "not evaluated", "unknown", "discrepancy")

MISSING_MARKERS = frozenset(
    ["", ".", "na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "\\n", "'--"]
    + _SPREADSHEET_ERRORS.split()
    + [f"[{code}]" for code in _REGISTRY_CODES]
)
"""Missing values in any column, in lower case."""

UNKNOWN_MARKERS = frozenset(
    ["-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "?", "missing", "unknown", "not available"]
)
"""Missing values in numeric and outcome columns only. In a factor they are levels, as in +/-."""

_BOOLEANS = dict.fromkeys(["1", "yes", "y", "true", "t"], True)
_BOOLEANS |= dict.fromkeys(["0", "no", "n", "false", "f"], False)

_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_TIME = r"\d{1,2}:\d{2}(:\d{2}([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d{2}:?\d{2})?"
_DATE_FORMATS = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
    r"\d{1,2}[-/.] ?\d{1,2}[-/.] ?(\d{4}|\d{2})",
    r"(19|20)\d{2}-(0\d|1[0-2])",
    rf"(\d{{1,2}}(st|nd|rd|th|\.)?[- /]?)?{_MONTH}[- /,]*\d{{2,4}}",
    rf"{_MONTH} \d{{1,2}}(st|nd|rd|th)?,? \d{{4}}",
)
DATE_PATTERN = re.compile(
    rf"([a-z]+, )?({'|'.join(_DATE_FORMATS)})(,?[ t]{_TIME})?|{_TIME}", re.IGNORECASE
)

NUMBER_PATTERN = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")

_INTEGER_WITH_DECIMALS = re.compile(r"(-?\d+)[.,]0+")
_GENOTYPE = re.compile(r"([a-z])\1", re.IGNORECASE)


def is_value(cell: str) -> bool:
    """Return whether ``cell`` is a number or a date, as opposed to a label."""
    return bool(NUMBER_PATTERN.fullmatch(cell) or DATE_PATTERN.fullmatch(cell))


def normalise_level(text: str) -> str:
    """Return a key that is equal for all spellings of a level: ``Male`` and ``male``, 1 and 1.0."""
    if _GENOTYPE.fullmatch(text):  # AA, Aa and aa are three levels.
        return text
    if match := _INTEGER_WITH_DECIMALS.fullmatch(text):
        return match[1]
    return normalise_name(unicodedata.normalize("NFKC", text))


def parse_boolean(text: str) -> bool | None:
    """Parse yes/no, true/false, 1/0 and cBioPortal's ``1:DECEASED``. Return None for other text."""
    key = normalise_level(text)
    return _BOOLEANS.get(key[0] if key[:2] in ("0:", "1:") else key)


def matches_level(config_value: str, text: str) -> bool:
    """Return whether ``config_value`` denotes the cell ``text``. YAML parses a bare yes as True."""
    if not config_value:
        return normalise_level(text) in MISSING_MARKERS
    if config_value in ("True", "False") or text.casefold() in ("true", "false"):
        expected = parse_boolean(config_value)
        return expected is not None and expected == parse_boolean(text)
    return normalise_level(config_value) in (normalise_level(text), *re.findall(r"^(\d+):\D", text))
