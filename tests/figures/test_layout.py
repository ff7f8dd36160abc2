"""Text layout of every figure in edge cases: no overlap, and no text outside the page."""

from functools import cache

import matplotlib.style
import numpy as np
import pytest
from figures.synthetic import RADIOMICS_NAMES, TWELVE_METHODS, make_tables
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox

from selectbench.figures import overview, registry
from selectbench.figures.canvas import Canvas
from selectbench.figures.figure_data import FigureData
from selectbench.figures.style import make_rc_params

SPECIAL_NAMES = (
    r"$\frac{1}$",
    "_hidden",
    "<script>&amp;",
    "=1+1 {x} 50%",
    "年齢\U0010fffd",
    "a\tb\x1b",
)
LONG_NAMES = tuple(name.replace("wavelet", "method-") for name in RADIOMICS_NAMES[:3])

pytestmark = pytest.mark.slow

CASES = {
    "dense": {
        "methods": TWELVE_METHODS,
        "models": ("logistic", "random_forest", "xgboost"),
        "cohorts": ("test", "later_cycles"),
        "variables": RADIOMICS_NAMES,
        "empty_methods": ("wilcoxon",),
    },
    "special_characters": {
        "methods": SPECIAL_NAMES[:3],
        "models": SPECIAL_NAMES[:1],
        "cohorts": ("test", SPECIAL_NAMES[0]),
        "variables": SPECIAL_NAMES,
        "groups": SPECIAL_NAMES[:5],
    },
    "long": {
        "methods": LONG_NAMES,
        "models": LONG_NAMES[:2],
        "groups": LONG_NAMES,
        "metric": "rmse",
    },
    "empty": {"methods": ("grasp", "lasso"), "empty_methods": ("grasp", "lasso")},
    "single": {"methods": ("lasso",), "groups": ("",)},
}


class TextRecorder(RendererAgg):
    """Records each rendered line of text, with its outline in pixels."""

    def __init__(self, figure):
        super().__init__(1, 1, figure.dpi)
        self.lines = []

    def draw_text(self, gc, x, y, s, prop, angle, ismath=False, mtext=None):
        width, height, descent = self.get_text_width_height_descent(s, prop, ismath)
        transform = Affine2D().scale(width, height).translate(0, -descent).rotate_deg(angle)
        outline = Path.unit_rectangle().transformed(transform.translate(x, self.height - y))
        bbox = Bbox([outline.vertices.min(axis=0), outline.vertices.max(axis=0)])
        if s.strip():
            self.lines.append((s, ismath, outline, bbox))


def record_text(canvas):
    recorder, page = (
        TextRecorder(canvas.figure),
        canvas.page_bbox.transformed(canvas.figure.dpi_scale_trans),
    )
    canvas.figure.draw(recorder)
    return page, recorder.lines


@cache
def draw_case(case):
    """Return each figure's page box in pixels and its lines of text, for figures of all tasks."""
    data = FigureData(make_tables(**CASES[case]))
    names = {
        "dense": [f"scenario_{k}_signals_20" for k in range(9)],
        "special_characters": SPECIAL_NAMES[:2],
    }
    studies = dict.fromkeys(names.get(case, LONG_NAMES[:1]), data)
    jobs = [spec.make_jobs(data)[0] for spec in registry.FIGURE_SPECS]
    figures = {}
    with matplotlib.style.context(["default", make_rc_params()]):
        for job in jobs + overview.list_overview_jobs(studies):
            if figure := job.plot():
                figures[job.file_name] = record_text(figure.canvas)
    return figures


def find_overlaps(lines):
    low, high = np.array([bbox.get_points() for *_, bbox in lines]).transpose(1, 0, 2)
    starts_before_end = (low[:, None] < high).all(axis=2)
    candidate_pairs = np.argwhere(np.triu(starts_before_end & starts_before_end.T, 1))
    return [
        (lines[i][0], lines[j][0])
        for i, j in candidate_pairs
        if lines[i][2].intersects_path(lines[j][2])
    ]


def test_find_overlaps_detects_overlapping_titles():
    with matplotlib.style.context(["default", make_rc_params()]):
        canvas = Canvas(["", ""], 2, (1, 1))
        for ax, name in zip(canvas.axes, RADIOMICS_NAMES, strict=False):
            ax.set_title(name)
        assert tuple(RADIOMICS_NAMES[:2]) in find_overlaps(record_text(canvas)[1])


@pytest.mark.parametrize("case", CASES)
def test_no_text_overlaps(case):
    overlaps = {name: find_overlaps(lines) for name, (_, lines) in draw_case(case).items()}
    assert {name: pairs for name, pairs in overlaps.items() if pairs} == {}


@pytest.mark.parametrize("case", CASES)
def test_no_text_is_outside_page(case):
    clipped_lines = [
        (name, line)
        for name, (page, lines) in draw_case(case).items()
        for line, _, _, bbox in lines
        if page.count_contains(bbox.corners()) < 4
    ]
    assert clipped_lines == []


def test_dense_case_has_every_figure_and_untruncated_names():
    figures = draw_case("dense")
    assert len(figures) == 26
    for name in (
        "selection_frequency",
        "top_variables",
        "shared_variables",
        "parallel_coordinates",
    ):
        assert any(line.endswith(tuple(RADIOMICS_NAMES)) for line, *_ in figures[name][1])


def test_special_characters_are_drawn_literally():
    figures = draw_case("special_characters")
    assert not any(ismath for _, lines in figures.values() for _, ismath, *_ in lines)
    texts = {name: [line for line, *_ in lines] for name, (_, lines) in figures.items()}
    for name in ("performance", "roc", "calibration", "ranks", "recovery_by_scenario"):
        assert set(SPECIAL_NAMES[:3]) <= set(texts[name])
    assert {*SPECIAL_NAMES[:4], "a b<U+001B>"} <= set(texts["selection_frequency"])
    assert any(line.endswith("<U+10FFFD>") for line in texts["selection_frequency"])


def test_empty_selection_is_annotated():
    assert "Nothing selected" in [line for line, *_ in draw_case("dense")["top_variables"][1]]
    assert "performance" in draw_case("empty")
    assert not {"selection_frequency", "top_variables", "shared_variables"} & set(
        draw_case("empty")
    )
