"""The colours, markers and matplotlib settings of every figure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from selectbench.figures.fonts import get_font_families
from selectbench.figures.text_layout import FONT_SIZE, SMALL_FONT_SIZE, format_label

type ArtistKwargs = dict[str, Any]

TEXT_COLOUR, GREY, LIGHT_GREY = "#222222", "#777777", "#E6E6E6"

# Okabe and Ito's palette. Grey replaces its yellow, which has too little contrast on white.
_METHOD_COLOURS = "#D55E00 #009E73 #CC79A7 #0072B2 #E69F00 #56B4E9 #000000 #999999".split()  # noqa: SIM905
_MARKERS = "osD^vPX<>hp"
_LINE_STYLES = ("-", "--", ":", "-.")
_RESERVED_INDICES = {"grasp": 0, "exclusive_lasso": 1, "varfs": 2, "lasso": 3, "all_features": 7}
_INDEX_ORDER = (4, 5, 6, 0, 1, 2, 3, 7)

# Paul Tol's muted palette, for everything except methods.
GROUP_COLOURS = "#332288 #CC6677 #44AA99 #DDCC77 #88CCEE #882255 #117733 #AA4499 #999933".split()  # noqa: SIM905
_OTHER_GROUP_COLOUR = "#BBBBBB"

REFERENCE_LINE: ArtistKwargs = {"color": GREY, "linestyle": (0, (4, 2)), "linewidth": 0.7}
"""The style of a line that marks chance, zero difference or a threshold."""


@dataclass(frozen=True)
class MethodStyle:
    colour: str
    marker: str
    line_style: str

    @property
    def line(self) -> ArtistKwargs:
        return {"color": self.colour, "linestyle": self.line_style}

    @property
    def point(self) -> ArtistKwargs:
        return {"color": self.colour, "marker": self.marker, "linestyle": "none"}


def assign_method_styles(methods: Sequence[str]) -> dict[str, MethodStyle]:
    """Return each method's style. Those in ``_RESERVED_INDICES`` have one style in all studies."""
    reserved = {_RESERVED_INDICES[method] for method in methods if method in _RESERVED_INDICES}
    candidates = (*_INDEX_ORDER, *range(len(_INDEX_ORDER), len(methods)))
    unused = (index for index in candidates if index not in reserved)
    styles = {}
    for method in methods:
        index = _RESERVED_INDICES[method] if method in _RESERVED_INDICES else next(unused)
        cycle, colour_index = divmod(index, len(_METHOD_COLOURS))
        styles[method] = MethodStyle(
            _METHOD_COLOURS[colour_index],
            _MARKERS[index % len(_MARKERS)],
            _LINE_STYLES[cycle % len(_LINE_STYLES)],
        )
    return styles


class GroupColours:
    """A colour per group of variables. Groups beyond the length of ``GROUP_COLOURS`` are grey."""

    def __init__(self, groups: Iterable[str]) -> None:
        named_groups = [group for group in dict.fromkeys(groups) if group][: len(GROUP_COLOURS)]
        self._colours = dict(zip(sorted(named_groups), GROUP_COLOURS, strict=False))

    def __call__(self, group: str) -> str:
        return self._colours.get(group, _OTHER_GROUP_COLOUR if self._colours else GROUP_COLOURS[0])

    def make_legend_handles(self, groups: Iterable[str]) -> list[Patch]:
        """Return the legend handles of ``groups``; none if the study declares no groups."""
        present = set(groups) if self._colours else set()
        colours = {format_label(group): self(group) for group in self._colours if group in present}
        handles = [Patch(color=colour, label=label) for label, colour in colours.items()]
        if present - set(self._colours):
            handles.append(Patch(color=_OTHER_GROUP_COLOUR, label="other variables"))
        return handles


def make_legend_handle(label: str, **line_kwargs: Any) -> Line2D:
    return Line2D([], [], label=label, **line_kwargs)


def make_rc_params() -> dict[str, Any]:
    """Return the matplotlib settings under which every figure is drawn and saved."""
    return {
        "font.family": list(get_font_families()),
        "font.size": FONT_SIZE,
        "text.parse_math": False,
        "text.hinting": "no_hinting",  # gives equal text widths in PNG and PDF
        "text.color": TEXT_COLOUR,
        "pdf.fonttype": 42,  # TrueType; journals reject Type 3 fonts
        "figure.dpi": 200,
        "axes.titlesize": FONT_SIZE,
        "axes.titlelocation": "left",
        "axes.titley": 1.0,
        "axes.titlepad": 4,
        "axes.labelcolor": TEXT_COLOUR,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-9, 12),
        "grid.color": LIGHT_GREY,
        "grid.linewidth": 0.5,
        "lines.linewidth": 1.1,
        "lines.markersize": 4,
        "lines.markeredgewidth": 0,
        "patch.linewidth": 0,
        "legend.frameon": False,
        "legend.columnspacing": 1.5,
        "xtick.labelsize": SMALL_FONT_SIZE,
        "ytick.labelsize": SMALL_FONT_SIZE,
        "xtick.major.size": 2.5,
        "ytick.major.size": 2.5,
        "xtick.major.width": 0.6,
        "ytick.major.width": 0.6,
    }
