"""R classes, archives, GEO, ARFF, MATLAB, workbooks and durations."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

from selectbench.config.data import TableConfig
from selectbench.errors import InputError
from selectbench.readers.drop_reasons import DropReason
from selectbench.readers.files import read_sheet
from selectbench.readers.numbers import parse_numbers, parse_numeric_column

CSV = b"age,died\n61,0\n70,1\n"
CELLS = {"age": ["61", "70"], "died": ["0", "1"]}


def make_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_workbook(rows, formatted_cell=None):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    if formatted_cell:
        workbook.active[formatted_cell].font = openpyxl.styles.Font(bold=True)
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def make_series_matrix(characteristics, table=""):
    lines = ["!Series_title\tx", "!Sample_geo_accession\tGSM1\tGSM2"]
    lines += [f'!Sample_characteristics_ch1\t"{a}"\t"{b}"' for a, b in characteristics]
    lines += ["!series_matrix_table_begin", '"ID_REF"\t"GSM1"\t"GSM2"']
    return "\n".join(lines) + f"\n{table}!series_matrix_table_end\n"


def test_r_classes(read, read_cells, samples):
    assert read_cells(samples["classes.rds"]) == {
        "id": ["1", "2", "3", "4"],
        "reads": ["8934888144", "", "-5", "0"],
        "age": ["61", "", "70", ""],
        "stage": ["early", "late", "", "early"],
        "score": ["3", "", "", "5"],
        "sex": ["Female", "Male", "Female", ""],
        "smoker": ["no", "", "yes", "no"],
        "grade": ["II", "I", "", "I"],
        "visit": ["2024-01-31", "", "1960-02-29", "2024-03-01"],
        "scan": ["2024-01-31 10:30:00", "", "", ""],
        "hours": ["1.5", "", "30", "0"],
        "weeks": ["14", "", "7", "0"],
        "treated": ["true", "", "false", "true"],
        "protected": ["1.5", "", "30", "0"],
        "named": ["1", "2", "3", "4"],
        "scaled": ["-1", "0", "", "1"],
        "pc.a": ["1", "2", "3", "4"],
        "pc.b": ["5", "6", "7", "8"],
        "outcome.time": ["5", "6", "7", "8"],
        "outcome.status": ["1", "0", "0", "1"],
        "nested": ["", "", "", ""],
    }
    sheet = read(samples["classes.rds"])
    assert sheet.factors == {"stage", "sex", "smoker", "grade"}
    assert sheet.dropped == {"nested": DropReason.NON_SCALAR}


@pytest.mark.parametrize(
    ("name", "keys"),
    [("one_frame.RData", {}), ("two_frames.RData", {"sheet": "cohort"}), ("matrix.rds", {})],
)
def test_r_table_with_row_names(read_cells, samples, name, keys):
    assert read_cells(samples[name], **keys) == {"row_label": ["P1", "P2"]} | CELLS


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("unknown_class.rds", r"'dose' has the R class 'packed_decimal'.*as\.numeric"),
        ("two_frames.RData", r"'sheet'.*'cohort', 'other'"),
        ("list.rds", "no data frame"),
    ],
)
def test_unsupported_r_content(read, samples, name, message):
    with pytest.raises(InputError, match=message):
        read(samples[name])


@pytest.mark.parametrize(
    ("case", "name"), [("rds-integer64", "expected.csv"), ("rds-haven", "expected.sav")]
)
def test_rds_equals_its_export(load, shared, case, name):
    actual, expected = (
        load(path=shared / "cases" / case / file, outcome="y").main.predictors
        for file in ("data.rds", name)
    )
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("name", ["cohort.xls", "cohort.ods", "cohort.sas7bdat"])
def test_binary_format(read_cells, samples, name):
    assert read_cells(samples[name]) == CELLS


@pytest.mark.parametrize(
    "compress",
    [
        bz2.compress,
        lzma.compress,
        lambda content: make_zip({"a.csv": content}),
        lambda content: make_zip({"a/b.csv": content, "__MACOSX/._b.csv": "x", "README.md": "x"}),
        lambda content: make_zip({"a.csv.gz": gzip.compress(content)}),
        lambda _: make_zip({"a.xlsx": make_workbook([["age", "died"], [61, 0], [70, 1]])}),
    ],
)
def test_compressed_table(read_cells, compress):
    assert read_cells(compress(CSV)) == CELLS


def test_zip_of_several_tables_requires_sheet_key(read_cells):
    content = make_zip({"a.csv": "x\n1\n", "b.csv": CSV})
    with pytest.raises(InputError, match=r"'sheet'.*'a\.csv', 'b\.csv'"):
        read_cells(content)
    assert read_cells(content, sheet="b.csv") == CELLS


def test_formatted_empty_cell_does_not_count_towards_size(read_cells):
    content = make_workbook([["age", "died"], [61, 0], [70, 1]], formatted_cell="XFD1048576")
    assert read_cells(content) == CELLS


def test_arff(read, read_cells):
    text = (
        "% a comment\n@RELATION r\n@attribute 'age at entry' real\n@attribute stage {1,2}\n"
        "@data\n61.5,2\n?,?\n"
    )
    assert read_cells(text) == {"age at entry": ["61.5", ""], "stage": ["2", ""]}
    assert read(text).factors == {"stage"}
    with pytest.raises(InputError, match="ARFF"):
        read(text.replace("real", "string"))


@pytest.mark.parametrize("convert", [np.array, csc_array])
def test_matlab(read, read_cells, convert):
    arrays = {"X": convert([[1.5, 0], [3, 4], [5, 6]]), "Y": np.array([0, 1, 1]), "title": "a"}
    savemat(buffer := io.BytesIO(), arrays)
    expected = {"X1": ["1.5", "3", "5"], "X2": ["0", "4", "6"], "Y": ["0", "1", "1"]}
    assert read_cells(buffer.getvalue()) == expected
    assert "left out 'title'" in read(buffer.getvalue()).notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"MATLAB 7.3 MAT-file", "MATLAB 7.3"), (b"\x89HDF\r\n", "HDF5"), (b'[{"a": 1}]', "JSON")],
)
def test_unsupported_format_is_named(read, content, message):
    with pytest.raises(InputError, match=f"{message}.*not supported"):
        read(content)


@pytest.mark.parametrize(
    ("characteristics", "expected"),
    [
        (
            [("drug: A", "drug: B"), ("drug: C", "drug: B")],
            {"drug": ["A", "B"], "drug (2)": ["C", ""]},
        ),
        ([("age: 63; sex: F", "sex: M;age: 70")], {"age": ["63", "70"], "sex": ["F", "M"]}),
        ([("age: 63, sex: F", "age=70,sex=M")], {"age": ["63", "70"], "sex": ["F", "M"]}),
        ([("er (0=neg, 1=pos): 1", "er (0=neg, 1=pos): 0")], {"er (0=neg, 1=pos)": ["1", "0"]}),
        ([("size, mm: 12", "size, mm: 3; large")], {"size, mm": ["12", "3; large"]}),
        ([("time: 10:30", "tumour")], {"time": ["10:30", ""], "characteristic 1": ["", "tumour"]}),
    ],
)
@pytest.mark.parametrize("table", ["", "p1\t1.5\t2.5\n"])
def test_geo_characteristics(read_cells, characteristics, expected, table):
    probes = {"p1": ["1.5", "2.5"]} if table else {}
    cells = read_cells(make_series_matrix(characteristics, table))
    assert cells == {"geo_accession": ["GSM1", "GSM2"]} | expected | probes


DAYS = [12.25, 1, np.nan, 0.5, -0.25]
DURATIONS = pd.DataFrame({"id": list("abcde"), "time": pd.to_timedelta(DAYS, unit="D")})


@pytest.mark.parametrize(
    "content",
    [
        DURATIONS.to_csv(index=False),
        DURATIONS.to_csv(index=False, sep=";"),
        DURATIONS.to_parquet(),
        'id,time\na,"12 days, 6:00:00"\nb,"1 day, 0:00:00"\nc,\nd,12:00:00\ne,"-1 day, 18:00:00"\n',
        "id,time\na,12.25 days\nb,1 Day\nc,NA\nd,0.5 days\ne,-0.25 days\n",
        make_workbook(
            [["id", "time"], *([1, None if np.isnan(d) else timedelta(d)] for d in DAYS)]
        ),
    ],
    ids=["pandas", "semicolons", "parquet", "python", "r", "excel"],
)
def test_durations_are_days(read, content):
    np.testing.assert_array_equal(parse_numeric_column(read(content), "time"), DAYS)


def test_timedelta_column_of_data_frame_is_days():
    sheet = read_sheet(TableConfig(path=DURATIONS))
    np.testing.assert_array_equal(parse_numeric_column(sheet, "time"), DAYS)


@pytest.mark.parametrize("cells", [("12 days", "3"), ("12 days", "3 months"), ("10:30:00", "")])
def test_mixed_units_and_clock_times_are_not_durations(read, cells):
    sheet = read(pd.DataFrame({"time": cells, "other": "2 days"}))
    assert parse_numbers(sheet, ["time", "other"])[1][0].tolist() == [True, False]
