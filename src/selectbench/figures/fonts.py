"""The font families of every figure, in fallback order."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from fontTools import subset
from matplotlib import font_manager
from matplotlib.ft2font import LoadFlags

# DejaVu Sans comes with matplotlib. The fallbacks add East Asian scripts if they are installed.
_MAIN_FAMILY = "DejaVu Sans"
_FALLBACK_FAMILIES = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")

_COMMON_CHARACTERS = "".join(map(chr, range(32, 256))) + "βκλσ₀₁…≤≥\N{MINUS SIGN}\N{FIGURE SPACE}"


@cache
def get_font_families() -> tuple[str, ...]:
    installed = set(font_manager.get_font_names())
    fallbacks = [family for family in _FALLBACK_FAMILIES if family in installed]
    return _register_subset_font(), _MAIN_FAMILY, *fallbacks


@cache
def get_advance_width(character: str) -> float | None:
    """Return the width of ``character`` in ems, or None if no font has a glyph for it."""
    for family in get_font_families():
        font = font_manager.get_font(_find_font_path(family))
        if font.get_char_index(ord(character)):
            glyph = font.load_char(ord(character), LoadFlags.NO_SCALE)
            return glyph.horiAdvance / font.units_per_EM
    return None


def _find_font_path(family: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[family]))


def _register_subset_font() -> str:
    """Register the main font's subset for ``_COMMON_CHARACTERS``, and return its family name.

    Each PDF embeds the glyphs that it uses. Subsetting the full font for each PDF, with its
    layout tables for every script, takes longer than drawing the figure.
    """
    temporary_directory = tempfile.mkdtemp(prefix="selectbench-")
    atexit.register(shutil.rmtree, temporary_directory)
    path, family = Path(temporary_directory, "common.ttf"), f"{_MAIN_FAMILY} Common"
    options = subset.Options(drop_tables=["GPOS", "GSUB", "GDEF", "MATH", "FFTM"], hinting=False)
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=_COMMON_CHARACTERS)
    with subset.load_font(_find_font_path(_MAIN_FAMILY), options) as font:
        subsetter.subset(font)
        font.save(path)
    font_manager.fontManager.ttflist.append(
        font_manager.FontEntry(str(path), name=family, size="scalable")
    )
    return family
