"""The tables as a LaTeX document, from which each can be copied into a paper."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import compress

from selectbench.report.display_table import Cell, DisplayTable

_PREAMBLE = r"""\documentclass[a4paper]{article}
% A table copied from here needs array, booktabs and longtable, and T1 fonts under pdfLaTeX.
\usepackage{array,booktabs,longtable}
\usepackage[margin=18mm]{geometry}
\usepackage{iftex}
\setlength{\LTcapwidth}{\linewidth}
\setlength{\tabcolsep}{4pt}
\ifPDFTeX
\usepackage[T1]{fontenc}
% A character that pdfLaTeX cannot set is shown by its code point.
\newcommand{\fallback}[2]{\ifcsname u8:\detokenize{#1}\endcsname\else
  \DeclareUnicodeCharacter{#2}{\allowbreak[U+#2]}\fi}"""

# In code point order from U+03B1. LaTeX has no command for omicron.
_GREEK_LETTERS = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
_MATH_COMMANDS = {
    chr(0x3B1 + offset): rf"\{name}"
    for offset, name in enumerate(_GREEK_LETTERS.split())
    if name != "omicron"
} | {
    "\N{MINUS SIGN}": "-",
    "Δ": r"\Delta",
    "Σ": r"\Sigma",
    "Ω": r"\Omega",
    "≤": r"\leq",
    "≥": r"\geq",
    "∞": r"\infty",
}
_BREAK_POINT = "\N{ZERO WIDTH SPACE}"
_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "#$%&{}"}
    # At the start of a row, these would be parsed as options of the preceding \\.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {character: f"${command}$" for character, command in _MATH_COMMANDS.items()}
    | {
        _BREAK_POINT: r"\allowbreak{}",
        "_": r"\_\allowbreak{}",
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\textquotedbl{}",
    }
)
# Widths are in characters.
_MAX_HEADER_WORD_WIDTH = 14
_MAX_COLUMN_WIDTH = 70
_MIN_TOTAL_TEXT_WIDTH = 30
_LINE_WIDTH = 112


def escape_latex(text: str) -> str:
    """Return LaTeX that prints ``text`` literally, with break points inside long words."""
    printable = "".join(
        character if character.isprintable() else " "
        for character in unicodedata.normalize("NFC", text)
    )
    breakable = re.sub(r"[^ _-]{17,}", _insert_break_points, " ".join(printable.split()))
    # An empty group between repeated hyphens or commas prevents a ligature.
    return re.sub(r"([-,])(?=\1)", r"\1{}", breakable.translate(_ESCAPES))


def _insert_break_points(word: re.Match[str]) -> str:
    """Allow breaks before the capitals of camel case, or else after every ten characters."""
    return _BREAK_POINT.join(re.findall(r".{1,10}?(?=(?<=[a-z])[A-Z]|$)|.{10}", word[0]))


def render_latex(title: str, tables: Iterable[DisplayTable]) -> str:
    """Return a complete document that pdfLaTeX compiles."""
    body = "\n\n".join([rf"\section*{{{escape_latex(title)}}}", *map(_render_table, tables)])
    fallbacks = [
        rf"\fallback{{{character}}}{{{ord(character):04X}}}"
        for character in sorted(set(body))
        if not character.isascii()
    ]
    return "\n".join(
        [_PREAMBLE, *fallbacks, r"\fi", r"\begin{document}", body, "\\end{document}\n"]
    )


def _render_table(table: DisplayTable) -> str:
    header = [r"\toprule", _render_row(table.header, is_bold=False), r"\midrule"]
    lines = [
        r"\begingroup\footnotesize\renewcommand{\arraystretch}{1.25}",
        rf"\begin{{longtable}}{{{_render_column_specification(table)}}}",
        rf"\caption{{{escape_latex(table.title)}}}\\",
        *header,
        r"\endfirsthead",
        *header,
        r"\endhead",
        *(
            _render_row(row, is_bold=index in table.highlighted_rows)
            for index, row in enumerate(table.rows)
        ),
        r"\bottomrule",
        r"\end{longtable}",
        *(rf"{{\raggedright {escape_latex(note)}\par}}" for note in table.notes),
        r"\endgroup",
    ]
    return "\n".join(lines)


def _render_column_specification(table: DisplayTable) -> str:
    """Give numeric columns their full width, and scale text columns to the rest of the line."""
    is_numeric = [cell.is_numeric for cell in table.header]
    widths = [_measure_column(*cells) for cells in zip(table.header, *table.rows, strict=True)]
    numeric_width = sum(compress(widths, is_numeric))
    available_width = max(_LINE_WIDTH - numeric_width, _MIN_TOTAL_TEXT_WIDTH)
    text_scale = min(1, available_width / max(sum(widths) - numeric_width, 1))
    scaled_widths = [
        width if numeric else width * text_scale
        for width, numeric in zip(widths, is_numeric, strict=True)
    ]
    total_width = max(sum(scaled_widths), _LINE_WIDTH)
    return "".join(
        rf">{{\ragged{'left' if numeric else 'right'}\arraybackslash\hspace{{0pt}}}}"
        rf"p{{\dimexpr{width / total_width - 0.001:.3f}\linewidth-2\tabcolsep}}"
        for width, numeric in zip(scaled_widths, is_numeric, strict=True)
    )


def _measure_column(header: Cell, *cells: Cell) -> int:
    header_width = min(max(map(len, header.text.split()), default=0), _MAX_HEADER_WORD_WIDTH)
    content_width = max(max(len(cell.text), len(cell.detail) + 1) for cell in cells)
    content_width += 0 if header.is_numeric else 2  # Letters are wider than digits.
    return min(max(header_width, content_width), _MAX_COLUMN_WIDTH) + 3


def _render_row(cells: list[Cell], is_bold: bool) -> str:
    return " & ".join(_render_cell(cell, is_bold) for cell in cells) + r" \\"


def _render_cell(cell: Cell, is_bold: bool) -> str:
    text = rf"\textbf{{{escape_latex(cell.text)}}}" if is_bold else escape_latex(cell.text)
    return rf"{text}\par{{\scriptsize({escape_latex(cell.detail)})}}" if cell.detail else text
