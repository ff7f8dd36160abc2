"""Repeated names, two header rows, sparse rows and separators."""

import io
from itertools import product

import numpy as np
import pandas as pd
import pytest

from selectbench.errors import InputError
from selectbench.readers.drop_reasons import DropReason
from selectbench.readers.separators import detect_separator


def test_identical_columns_are_read_once(read, read_cells):
    text = "sex,age,sex,age\nf,61,f,61\nm,,m,\n"
    assert read_cells(text) == {"sex": ["f", "m"], "age": ["61", ""]}
    assert "one copy of the identical columns 'sex', 'age'" in read(text).notes[0]


def test_different_columns_of_one_name_require_rename_key(read_cells):
    text = "id,crp,crp\na,1,2\nb,3,4\n"
    with pytest.raises(InputError, match=r"'crp'.*rename: \{'crp \(2\)'"):
        read_cells(text)
    cells = read_cells(text, rename={"crp (2)": "crp_late"})
    assert cells == {"id": ["a", "b"], "crp": ["1", "3"], "crp_late": ["2", "4"]}


def test_repeated_and_blank_feature_names(read, read_cells):
    text = "gene,P1,P2\nA,1,2\nB,3,4\nA,5,6\n,7,8\nB,3,4\n"
    assert read_cells(text, transpose=True) == {
        "row_label": ["P1", "P2"],
        "A": ["1", "2"],
        "B": ["3", "4"],
        "A (2)": ["5", "6"],
        "row 5": ["7", "8"],
    }
    assert read(text, transpose=True).dropped == {"row 5": DropReason.UNNAMED}


def test_second_identifier_names_repeated_and_blank_features(read_cells):
    text = "Hugo_Symbol,Entrez_Gene_Id,P1,P2\nA,11,1,2\nB,12,3,4\nA,13,5,6\n,14,7,8\n"
    cells = read_cells(text, transpose=True)
    assert list(cells) == ["row_label", "A (11)", "B", "A (13)", "Entrez_Gene_Id 14"]
    assert (cells["row_label"], cells["A (13)"]) == (["P1", "P2"], ["5", "6"])


def test_annotation_columns_are_not_patients(read):
    text = "id,pathway,Length,P1,P2,Gene Symbol\nA,x,900,1,2,a\nB,y,800,3,4,b\n"
    sheet = read(text, transpose=True)
    assert sheet.get_text("row_label").tolist() == ["P1", "P2"]
    assert sheet.format_rows(np.array([True, True])) == "columns 4, 5"


ROWS = "a,1,2,3,4,0\nb,5,6,7,8,1\nc,1,3,5,7,0\n"
JOINED_NAMES = ["id", "Day 0 crp", "Day 0 alb", "Day 7 crp", "Day 7 alb", "died"]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("id,Day 0,,Day 7,,died\n,crp,alb,crp,alb,\n", JOINED_NAMES),
        ("Title\n\nid,Day 0,,Day 7,,died\n,crp,alb,crp,alb,\n", JOINED_NAMES),
        (",Day 0,,Day 7,,\nid,crp,alb,crp,alb,died\n", [*JOINED_NAMES[:-1], "died"]),
        ("id,Day 0,Day 0,Day 7,Day 7,died\n,crp,alb,crp,alb,\n", JOINED_NAMES),
        (",Blood,,Urine,,\nid,a,b,c,d,died\n", ["id", "a", "b", "c", "d", "died"]),
    ],
)
def test_two_header_rows(read_cells, header, expected):
    cells = read_cells(header + ROWS)
    assert list(cells) == expected
    assert cells["id"] == ["a", "b", "c"]


def test_two_header_rows_with_merged_cells(read_cells):
    columns = pd.MultiIndex.from_product([["Day 0", "Day 7"], ["crp", "alb"]])
    table = pd.DataFrame(np.arange(12).reshape(3, 4), list("abc"), columns)
    table.to_excel(buffer := io.BytesIO(), engine="openpyxl")
    cells = read_cells(buffer.getvalue())
    assert list(cells) == ["row_label", *JOINED_NAMES[1:-1]]
    assert cells["Day 7 crp"] == ["2", "6", "10"]


@pytest.mark.parametrize(
    "row", ["P9,,,,,", "Jo van Dam,,,,,", "#12,,,,,", ",,,,,f", "P9,lost,lost,,,", ",,,,,"]
)
@pytest.mark.parametrize("index", [0, 2, 3])
@pytest.mark.parametrize("header", ["id,a,b,c,d,sex", "Title\nid,a,b,c,2020,sex"])
def test_sparse_rows_are_kept_on_request(read_cells, header, row, index):
    rows = ["P1,1,2,3,4,f", "P2,5,6,7,8,m", "P3,1,3,5,7,f"]
    rows.insert(index, row)
    cells = read_cells("\n".join([header, *rows, "", ""]), keep_sparse_rows=True)
    assert list(map(",".join, zip(*cells.values(), strict=True))) == rows


def test_units_and_footers_are_not_sparse_rows(read_cells):
    text = "id,a,b\n,mg,cm\nP1,1,2\n\nP2,3,4\nTotal,4,6\n\nSource: registry\n"
    assert read_cells(text, keep_sparse_rows=True)["id"] == ["P1", "P2"]


def make_awkward_tables():
    rng, row_count = np.random.default_rng(0), 30
    table = pd.DataFrame(rng.normal(50, 9, (row_count, 3)).round(2), columns=["a", "b", "dose, mg"])
    table = table.assign(
        y=rng.integers(0, 2, row_count),
        sex=rng.choice(["Female", "Male"], row_count),
        name="Smith, J",
        notes="took 20 mg today; felt well",
        when="2020-01-01 10:00",
    )
    table["patient id"] = [f"P {index}" for index in range(row_count)]
    subsets = [["a", "sex"], ["a", "b"], ["notes", "y"], ["name", "a", "y"], ["when", "y"]]
    subsets += [["patient id", "y"], ["dose, mg", "y"], list(table)]
    wide = pd.DataFrame(rng.normal(size=(3, 1500)).round(3))
    return [*(table[names] for names in subsets), wide.add_prefix("gene "), wide.add_prefix("A|B_")]


@pytest.mark.parametrize(
    ("separator", "decimal"),
    [(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("|", "."), (" ", ".")],
)
def test_separator_of_awkward_tables(separator, decimal):
    titles = ["", "Cohort A\n", "Cohort A, second export\nDate:,2024-01-31\n\n", "# a, b\n# c\n"]
    failures = []
    for table, row_count in product(make_awkward_tables(), [2, 30]):
        text = table[:row_count].to_csv(sep=separator, decimal=decimal, index=False)
        for title in titles:
            if (actual := detect_separator(title + text)) != separator:
                failures.append((title + text[:40], row_count, actual))
    assert failures == []


@pytest.mark.parametrize("title", ["", "Export\n", "Cohort A, second export\n"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,codes,y\n" + "P1,10;20;30;40;50,1\n" * 9, ","),
        ("id\tgenotype\tdose\n" + "P1\t0|1\t2\n" * 9, "\t"),
        ("id;400;410;420\n" + "P1;0,5;0,25;1,5\n" * 9, ";"),
        ("variable,group\n" + "A|B,dose 10 mg\n" * 9, ","),
        ("variable,dose group\n" + "A,dose 10 mg\n" * 9, ","),
        ("variable;dose group\n" + "A;under 10\n" * 9, ";"),
    ],
)
def test_punctuation_in_cells_is_not_the_separator(title, text, expected):
    assert detect_separator(title + text) == expected


def test_markdown_fence_is_not_a_row(read_cells):
    assert read_cells("```csv\nid,a,b\nP1,1,2\nP2,3,4\n```\n")["id"] == ["P1", "P2"]
