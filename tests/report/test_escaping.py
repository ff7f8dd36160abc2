"""User text is escaped in every format, and no output has patient-level data."""

import os
import re
import shutil
import subprocess
import zipfile

import openpyxl
import pandas as pd
import pytest

from selectbench.readers.drop_reasons import DropReason
from selectbench.report.index import write_index
from selectbench.report.latex import escape_latex

SCRIPT = "<script>alert(1)</script>"
ATTRIBUTE = '"><img src=x onerror=alert(1)>'
FORMULA = '=HYPERLINK("http://example.org")'
LATEX = r"\input{missing} 50% & $x_1^2 #~"
SELECTED_NAMES = (
    SCRIPT,
    ATTRIBUTE,
    FORMULA,
    "http://example.org",
    "007",
    "1e5",
    "NA",
    "<r><t>x</t></r>",
    "{{ 7 * 7 }}",
    LATEX,
    "[1cm]*",
    "IL-1β ≥ 5 µg é 年齢",
)


@pytest.fixture
def markup_study(make_study):
    """A study with markup in every name, note and caption."""
    study = make_study(
        "a b#c%20",
        names=(*SELECTED_NAMES, "unselected_1", "unselected_2"),
        methods=(SCRIPT, FORMULA, LATEX),
        external=(ATTRIBUTE,),
        config={"title": ATTRIBUTE},
    )
    study.cohort.load_report.notes.append(SCRIPT)
    study.cohort.load_report.cautions.append(SCRIPT)
    study.cohort.load_report.dropped[ATTRIBUTE] = DropReason.EXCLUDED
    return study.update_rows("performance", "metric == 'auc'", note=SCRIPT).write_figure(ATTRIBUTE)


def test_user_text_is_escaped_in_html(markup_study, parse_page, tmp_path):
    report = markup_study.build_report(SCRIPT)
    report.save(markup_study.directory)
    write_index({SCRIPT: markup_study.directory}, tmp_path)
    index = parse_page((tmp_path / "index.html").read_text(encoding="utf-8"))
    report_page, fragment = parse_page(report.html), parse_page(report.summary_html)
    (selected,) = (rows for title, rows in report_page.tables.items() if "selected by" in title)
    assert tuple(row[0] for row in selected[1:-1]) == SELECTED_NAMES
    assert tuple(fragment.variables[:-1]) == SELECTED_NAMES
    assert SCRIPT in index.text
    assert 'href="a%20b%23c%2520/report.html"' in index.source
    for page in (report_page, fragment, index):
        assert not page.root.find_all("script", "r", "t")
        assert "<img src=x" not in page.source


def test_user_text_is_text_in_workbook(markup_study):
    markup_study.save(SCRIPT)
    workbook = openpyxl.load_workbook(markup_study.directory / "tables.xlsx")
    names = [row[1].value for row in workbook["final_selection"].iter_rows(min_row=2)]
    assert tuple(names[: len(SELECTED_NAMES)]) == SELECTED_NAMES
    cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)


def test_user_text_is_escaped_in_latex(markup_study):
    latex = markup_study.build_report(SCRIPT).latex
    assert r"\input" not in latex
    expected = r"\textbackslash{}x\{a\} 50\% \& \$\_\allowbreak{} \#"
    assert escape_latex(r"\x{a} 50% & $_ #") == expected
    assert escape_latex("a--b\n\n[c]") == "a-{}-b {[}c{]}"
    assert escape_latex(LATEX) in latex


@pytest.fixture
def pdflatex():
    executable = shutil.which("pdflatex")
    if not executable and not os.environ.get("CI"):
        pytest.skip("needs pdflatex on PATH")
    assert executable, "CI must install pdflatex"
    return executable


@pytest.mark.slow
@pytest.mark.parametrize("fixture_name", ["markup_study", "wide_study"])
def test_latex_compiles_within_margins(pdflatex, fixture_name, request):
    study = request.getfixturevalue(fixture_name)
    study.save()
    process = subprocess.run(
        [pdflatex, "-interaction=nonstopmode", "-no-shell-escape", "tables.tex"],
        cwd=study.directory,
        env=os.environ | {"max_print_line": "1000"},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert process.returncode == 0, process.stdout
    assert not re.findall(r"Overfull \\hbox.*", process.stdout)


def test_no_output_has_patient_id_rare_level_or_directory(make_study, parse_page):
    data = {"id": "mrn", "outcome": "died", "where": {"MRN": {"not": "MRN-000003"}, "stage": "II"}}
    study = make_study(external=("biobank",))
    study.config = {"data": {"path": str(study.directory / "private" / "cohort.csv"), **data}}
    report = study.build_report()
    report.save(study.directory)
    with zipfile.ZipFile(study.directory / "tables.xlsx") as archive:
        workbook = "".join(archive.read(name).decode() for name in archive.namelist())
    outputs = (report.html, report.summary_html, workbook, report.latex)
    assert all("albumin" in output for output in outputs)
    for output in (*outputs, report.summary.to_json()):
        for forbidden in ("MRN-", "rare-level", "private", study.directory.parent.name):
            assert forbidden not in output
    provenance = parse_page(report.html).get_section_text("provenance")
    for expected in ("path: cohort.csv", "in: [II]", "seed: 7", "ab" * 32, "numpy"):
        assert expected in provenance


@pytest.mark.parametrize("reason", [DropReason.ID, DropReason.IDENTIFIER])
def test_filter_on_undeclared_id_column_is_withheld(make_study, reason):
    data = {"path": "cohort.csv", "outcome": "died", "where": {"mrn": {"not": "MRN-000003"}}}
    study = make_study(config={"data": data})
    study.cohort.load_report.dropped["mrn"] = reason
    assert "MRN-" not in study.build_report().html


def test_data_frame_in_config_is_shown_as_placeholder(make_study):
    frame = pd.DataFrame({"mrn": ["MRN-000003"], "died": ["yes"]})
    _, page = make_study(config={"data": {"path": frame, "outcome": "died"}}).render()
    assert "<DataFrame>" in page.get_section_text("provenance")
    assert "MRN-" not in page.source
