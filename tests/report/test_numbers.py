"""The numbers in the page, the workbook and the LaTeX equal those of the result tables."""

import pandas as pd
import pytest

from selectbench.layout import METRICS
from selectbench.report.footnotes import make_footnotes
from selectbench.report.formatting import format_percent, format_series, format_significant
from selectbench.report.sheets import WORKBOOK_TABLES


def read_tsv(study, name):
    return pd.read_csv(study.directory / "tables" / f"{name}.tsv", sep="\t")


@pytest.mark.parametrize("task_name", ["binary", "survival", "continuous"])
def test_every_performance_row_is_shown(make_study, task_name):
    study = make_study(task_name=task_name, external=("biobank",))
    page = study.save()
    latex = (study.directory / "tables.tex").read_text(encoding="utf-8").replace("$-$", "-")
    cells = {
        "test": page.get_cells("in held-out patients"),
        "biobank": page.get_cells("cohort biobank"),
    }
    for row in read_tsv(study, "performance").itertuples():
        decimals = 4 if row.metric == "rmse" else 3
        value, lower, upper = (f"{x:z.{decimals}f}" for x in (row.estimate, row.lower, row.upper))
        cell = cells[row.cohort][row.method, METRICS[row.metric].label]
        assert cell == f"{value} {lower} to {upper}"
        assert f"({lower} to {upper})" in latex


def test_other_tables_show_their_values(make_study):
    study = make_study()
    _, page = study.render()
    for row in read_tsv(study, "comparisons").query("method == 'grasp'").itertuples():
        assert page.get_cells("minus")[row.reference, "Difference"] == (
            f"{-row.difference:z.3f} {-row.upper:.3f} to {-row.lower:.3f}"
        )
    assert page.get_cells("minus")["lasso", "Holm p"] == "0.600"
    assert page.get_cells("choice")["lasso", "Variables"] == "3.4"
    assert page.get_cells("by site")["south", "AUC"] == "0.690 0.590 to 0.790"
    assert page.get_cells("selected by")["albumin", "Frequency"] == "60%"
    assert page.get_cells("effects")["age", "Odds ratio"] == "1.54 1.23 to 1.99"
    assert page.get_cells("stability")["lasso", "Largest VIF"] == "1.50"


def test_ratio_near_one_gets_more_decimals(make_study):
    study = make_study()
    study.coefficients.loc[0, ["estimate", "lower", "upper"]] = 1.00042, 1.00011, 1.00073
    _, page = study.render()
    assert page.get_cells("effects")["age", "Odds ratio"] == "1.00042 1.00011 to 1.00073"


def test_workbook_holds_unrounded_tables(make_study):
    study = make_study(external=("biobank",))
    study.save()
    sheets = pd.read_excel(study.directory / "tables.xlsx", sheet_name=None, engine="openpyxl")
    non_empty_names = [name for name in WORKBOOK_TABLES if len(read_tsv(study, name))]
    assert list(sheets) == ["answer", "characteristics", "coefficients", *non_empty_names]
    for name in non_empty_names:
        pd.testing.assert_frame_equal(sheets[name], read_tsv(study, name), check_dtype=False)


def test_long_selection_is_truncated_with_a_note(make_study):
    names = tuple(f"g{index}" for index in range(1003))
    study = make_study(methods=("grasp",), names=names, row_count=60)
    notes = [paragraph.text for paragraph in study.save().root.find_all("p")]
    assert [note.numbers for note in notes if "final_selection.tsv" in note] == [[60, 1002]]
    sheets = pd.read_excel(study.directory / "tables.xlsx", ["answer", "final_selection"])
    assert sheets["final_selection"]["rank"].tolist() == list(range(1, 1001))
    assert "Sheet final_selection" in set(sheets["answer"]["topic"])


def test_footnote_names_only_rows_that_have_it():
    rows = pd.DataFrame(
        [
            ("a", "auc", "few; tied"),
            ("a", "f1", "tied"),
            ("b", "auc", "tied"),
            ("b", "f1", "tied; few"),
        ],
        columns=["method", "metric", "note"],
    )
    assert make_footnotes(rows) == ["AUC of a: few.", "Throughout: tied.", "F1 of b: few."]


def test_percent_is_0_or_100_only_if_exact():
    assert list(map(format_percent, (0, 0.001, 0.999, 1))) == ["0%", "<1%", ">99%", "100%"]


def test_format_significant_keeps_three_digits():
    assert list(map(format_significant, (2005.4, 0.012345, 0))) == ["2,005", "0.0123", "0"]


def test_format_series_counts_omitted_items():
    assert format_series("abcde", 2) == "a, b and 3 more"
