"""Detection and conversion of a text file's encoding."""

from selectbench.errors import InputError

_SINGLE_BYTE_UNIT_ENCODINGS = ["utf_8", "cp1252"]
_MULTI_BYTE_UNIT_ENCODINGS = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]


def convert_to_utf8(source: str, content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return ``content`` in UTF-8 without a byte-order mark, and its original encoding."""
    if encoding is None and content.isascii() and b"\0" not in content:
        return content, "utf_8"
    encoding = encoding or _detect_encoding(source, content)
    try:
        return content.decode(encoding).lstrip("\N{BOM}").encode(), encoding
    except UnicodeError as error:
        raise InputError(
            f"{source}: it is not {encoding} text. Set 'encoding' beside its 'path'."
        ) from error


def _detect_encoding(source: str, content: bytes) -> str:
    from charset_normalizer import from_bytes

    # A table has too little prose to distinguish code pages, so only common ones are candidates.
    # The separators of a UTF-16 or UTF-32 table always contain null bytes.
    candidates = _MULTI_BYTE_UNIT_ENCODINGS if b"\0" in content else _SINGLE_BYTE_UNIT_ENCODINGS
    matches = from_bytes(content, cp_isolation=candidates, threshold=1.0)
    # Other text is almost never valid UTF-8, so validity takes precedence over the ranking.
    if any("utf_8" in match.could_be_from_charset for match in matches):
        return "utf_8"
    if best_match := matches.best():
        return best_match.encoding
    raise InputError(
        f"{source}: it is neither a known table format nor text in UTF-8, UTF-16 or Windows-1252. "
        "Save it as CSV in UTF-8, or set 'encoding' beside its 'path'."
    )
