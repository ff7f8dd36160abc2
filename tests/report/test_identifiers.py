"""No value of an identifier column reaches a shareable output, whichever key names it."""

import zipfile

import pytest
from studies import make_patients

from selectbench import run_study

FIRST_ID = 7_700_000
IDS = [f"MRN{FIRST_ID + 13 * k}" for k in range(150)]
NUMERIC_FILTER = {"accession": {"min": FIRST_ID + 13}}


@pytest.mark.parametrize(
    "keys",
    [
        {"where": {"mrn": {"not": [IDS[7]]}}},
        {"where": {"MRN": IDS[:120]}, "id": "mrn"},
        {"where": {"mrn": {"not": [IDS[7]]}} | NUMERIC_FILTER, "include": ["x*", "stage"]},
        {"where": NUMERIC_FILTER, "exclude": ["accession"]},
        {"missing": {"mrn": [IDS[7]]}},
        {"external": {"later": {"where": {"accession": {"min": FIRST_ID + 13 * 100}}}}},
    ],
)
def test_identifier_values_are_withheld(keys, tmp_path):
    frame = make_patients().drop(columns=["months", "status"])
    frame = frame.assign(mrn=IDS, accession=[int(each[3:]) for each in IDS])
    quick = {"methods": ["all_features"], "bootstrap": 0, "diagnostics": {"enabled": False}}
    keys = {"exclude": ["accession"]} | keys
    keys["where"] = keys.get("where", {}) | {"stage": {"not": "III"}}
    report = run_study(frame, outcome="died", progress=False, **quick, **keys)._build_report()
    report.save(tmp_path)

    with zipfile.ZipFile(tmp_path / "tables.xlsx") as archive:
        outputs = [archive.read(name).decode() for name in archive.namelist()]
    outputs += [report.html, report.summary_html, report.latex, report.summary.to_json()]
    assert "not: [III]" in report.html
    assert [each for each in IDS if any(each[3:] in output for output in outputs)] == []
