"""The index page."""

import pandas as pd

from selectbench.report.index import write_index
from selectbench.report.limitations import LimitationKind
from selectbench.tables import write_table

CLAIMS = """paper\tclaim\tpublished\tmeasured\tlower\tupper\tverdict\tdata
GRASP\tSelects fewer variables than the lasso\t0.783\t0.81234\t0.7\t0.9\treproduced\tNHANES
VaRFS\tGains on unseen sites\t8-10%\t\t\t\tnot tested\tGlioma, a stand-in
"""


def test_index_reads_summaries_and_not_reports(make_study, parse_page, tmp_path):
    studies = {"full": make_study("full"), "empty": make_study("empty").clear_selection()}
    reports = [study.build_report(name) for name, study in studies.items()]
    for report, study in zip(reports, studies.values(), strict=True):
        report.save(study.directory)
        (study.directory / "report.html").unlink()
    write_index({name: study.directory for name, study in studies.items()}, tmp_path)
    items = parse_page((tmp_path / "index.html").read_text(encoding="utf-8")).root.find_all("li")
    for item, report in zip(items, reports, strict=True):
        assert report.summary.headline in item.text
        assert report.summary.subtitle in item.text
    heading = LimitationKind.EMPTY_SELECTIONS.heading
    assert [heading in item.text for item in items] == [False, True]


def test_index_shows_claims(parse_page, tmp_path):
    (tmp_path / "claims.tsv").write_text(CLAIMS)
    write_index({}, tmp_path, tmp_path / "claims.tsv")
    (claims,) = parse_page((tmp_path / "index.html").read_text(encoding="utf-8")).tables.values()
    assert [row[2:] for row in claims[1:]] == [
        ["0.783", "NHANES", "0.812 0.700 to 0.900", "reproduced"],
        ["8-10%", "Glioma, a stand-in", "", "not tested"],
    ]


def test_index_shows_simulations_by_method(parse_page, tmp_path):
    rows = [("007", "f1", "lasso", 0.2164, 0.0031), ("007", "f1", "<b>", 0.9, 0.01)]
    table = pd.DataFrame(rows, columns=["study", "metric", "method", "estimate", "se"])
    write_table(tmp_path / "overview" / "simulations.tsv", table)
    (tmp_path / "overview" / "captions.json").write_text("[]")
    write_index({}, tmp_path)
    page = parse_page((tmp_path / "index.html").read_text(encoding="utf-8"))
    assert list(*page.tables.values()) == [
        ["Method", "F1"],
        ["lasso", "0.216 (0.003)"],
        ["<b>", "0.900 (0.010)"],
    ]
    assert "007: means" in page.root.text
