"""The ``Report`` object: its files, its summary and its notebook fragment."""

import json
import re

import pandas as pd
import pytest

from selectbench.report.summary import ReportSummary

FILE_NAMES = {"report.html", "tables.xlsx", "tables.tex", "summary.json"}


def test_save_writes_page_and_summary(make_study, tmp_path):
    report = make_study(is_simulated=True, config={"title": "Étude"}).build_report()
    directory = tmp_path / "new" / "directory"
    report.save(str(directory))
    assert {path.name for path in directory.iterdir()} == FILE_NAMES
    assert (directory / "report.html").read_text(encoding="utf-8") == report.html
    content = (directory / "summary.json").read_bytes()
    assert ReportSummary.from_json(content) == report.summary
    assert json.loads(content) == {
        "title": "Étude",
        "subtitle": report.summary.subtitle,
        "is_simulated": True,
        "conclusion": "recommended",
        "headline": report.summary.headline,
        "limitations": ["simulated_data"],
    }


def test_files_do_not_depend_on_directory_or_time(make_study):
    first, second = make_study("first").write_figure(), make_study("second").write_figure()
    first.save()
    second.save()
    for name in FILE_NAMES:
        assert (first.directory / name).read_bytes() == (second.directory / name).read_bytes()
    with pd.ExcelFile(first.directory / "tables.xlsx", engine="openpyxl") as workbook:
        assert workbook.book.properties.created.year == 2000


def test_figures_section_is_optional(make_study):
    study = make_study()
    assert "figures" not in re.findall(r'(?:id="|href="#)(\w+)"', study.build_report().html)
    _, page = study.write_figure().render()
    (image,) = page.root.find_all("img")
    assert (image.attributes["width"], image.attributes["height"]) == ("1600", "500")


@pytest.mark.parametrize("task_name", ["binary", "survival", "continuous"])
def test_fragment_repeats_answer_performance_and_limitations(make_study, parse_page, task_name):
    report = make_study(task_name=task_name, row_count=90).write_figure().build_report()
    page, fragment = parse_page(report.html), parse_page(report.summary_html)
    assert fragment.get_class_text("headline") == report.summary.headline
    assert fragment.variables == page.variables
    ((title, rows),) = fragment.tables.items()
    assert len(rows) == 4
    assert rows == page.tables[title]
    assert len(report.summary.limitations) > 1
    for kind in report.summary.limitations:
        assert fragment.get_limitation_text(kind) == page.get_limitation_text(kind)
    # Each citation mark appears in a limitation, and again before its reference.
    marks = re.findall(r"\[\d+\]", fragment.text)
    assert all(marks.count(mark) == 2 for mark in marks)


def test_fragment_is_self_contained_with_scoped_styles(make_study, parse_page):
    fragment = parse_page(make_study().write_figure().build_report().summary_html)
    assert not fragment.root.find_all("html", "head", "body", "img", "link", "script", "a")
    assert not any("id" in element.attributes for element in fragment.root.iter_descendants())
    (style,) = fragment.root.find_by_attribute("class", "selectbench-summary").find_all("style")
    css = re.sub(r"/\*.*?\*/", "", "".join(style.children))
    selectors = ",".join(re.findall(r"([^{}]+)\{", css)).split(",")
    assert {selector.split()[0] for selector in selectors} == {".selectbench-summary"}
