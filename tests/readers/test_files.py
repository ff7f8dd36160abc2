"""File formats, encodings, separators and layouts."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from pandas.testing import assert_frame_equal

from selectbench.cli.check_summary import summarise_cohort
from selectbench.config.data import TableConfig
from selectbench.errors import InputError
from selectbench.readers import size_limits
from selectbench.readers.drop_reasons import DropReason
from selectbench.readers.files import read_sheet
from selectbench.readers.separators import detect_separator


def format_csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def format_german_csv(frame):
    return format_csv(frame, sep=";", decimal=",")


def insert_lines(text, **lines_by_index):
    lines = text.splitlines()
    for position, line in lines_by_index.items():
        lines.insert(int(position[1:]), line)
    return "\n".join(lines) + "\n"


def make_workbook(frame, notes_first=False, **options):
    with pd.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as writer:
        if notes_first:
            pd.DataFrame({"Read me": ["Exported on Monday"]}).to_excel(writer, sheet_name="about")
        frame.to_excel(writer, sheet_name="data", index=False, **options)
        if options.get("startrow"):
            writer.sheets["data"]["A1"] = "Cohort of 2024"
    return buffer.getvalue()


SERIALISERS = {
    "semicolons and decimal commas": format_german_csv,
    "quoted decimal commas": lambda f: format_csv(f, decimal=","),
    "tabs": lambda f: format_csv(f, sep="\t"),
    "tabs and decimal commas": lambda f: format_csv(f, sep="\t", decimal=","),
    "pipes": lambda f: format_csv(f, sep="|"),
    "spaces": lambda f: format_csv(f, sep=" ", na_rep="NA"),
    "bom": lambda f: format_csv(f).encode("utf-8-sig"),
    "crlf": lambda f: format_csv(f, lineterminator="\r\n"),
    "cr": lambda f: format_csv(f, lineterminator="\r"),
    "no final newline": lambda f: format_csv(f).rstrip(),
    "windows-1252": lambda f: format_german_csv(f).encode("cp1252"),
    "utf-16": lambda f: format_csv(f, sep="\t").encode("utf-16"),
    "utf-16 without bom": lambda f: format_csv(f).encode("utf-16-le"),
    "utf-16 big-endian": lambda f: ("\ufeff" + format_csv(f)).encode("utf-16-be"),
    "gzip": lambda f: gzip.compress(format_csv(f).encode()),
    "blank rows": lambda f: (
        "\n\n" + insert_lines(format_csv(f), _1="", _7=",,,,,,", _9="  ") + "\n\n"
    ),
    "title": lambda f: "Cohort A, second export\nDate:,2024-01-31\n\n" + format_csv(f),
    "padded title": lambda f: "Cohort A;;;;;;\n;;;;;;\n" + format_german_csv(f),
    "title with commas": lambda f: (
        "Age, size, CRP, sex, and more\nBy A, B\n" + format_german_csv(f)
    ),
    "titles as wide as the decimal commas make a row": lambda f: (
        "a,b,c,d\n" * 2 + format_german_csv(f)
    ),
    "a semicolon in every row": lambda f: format_csv(f.assign(notes="a; b")),
    "comments": lambda f: (
        "# a,b,c,d,e,f,g\n#1,1,1,1,1,1,1\n" + insert_lines(format_csv(f), _5="# late")
    ),
    "stray spaces": lambda f: format_csv(f).replace(",", " , "),
    "spaces before quotes": lambda f: format_csv(f, quoting=1).replace(",", ", "),
    "empty columns": lambda f: "".join(f",,{line},,\n" for line in format_csv(f).splitlines()),
    "separators after the rows only": lambda f: (
        format_csv(f).replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "separator after the header only": lambda f: format_csv(f).replace("\n", ",\n", 1),
    "separator hint": lambda f: ("sep=;\r\n" + format_german_csv(f)).encode("utf-8-sig"),
    "units row": lambda f: insert_lines(format_csv(f), _1=",years,cm,mg/L,,months,"),
    "footer": lambda f: format_csv(f) + "Total,2400,6800,150,,800,\n\nSource: registry\n",
    "repeated header": lambda f: format_csv(f[:20]) + format_csv(f[20:]),
    "pandas index": lambda f: f.to_csv(),
    "pandas index read back": lambda f: f.to_csv(index_label="Unnamed: 0"),
    "r write.table": lambda f: f.to_csv(sep="\t", index_label=False),
    "outcome in capitals": lambda f: format_csv(f.assign(died=f.died.str.upper())),
    "excel": make_workbook,
    "excel with a title": lambda f: make_workbook(f, startrow=3, startcol=2),
    "excel behind a sheet of notes": lambda f: make_workbook(f, notes_first=True),
    "excel with numbers as text": lambda f: make_workbook(f.astype(str)),
    "parquet": lambda f: f.to_parquet(),
    "parquet with an index": lambda f: f.set_axis(f.index[::-1].to_list()).to_parquet(),
}


def assert_cohort_matches(cohort, frame):
    expected = frame.drop(columns=["patient", "died"]).astype({"age": float, "sex": "category"})
    assert_frame_equal(cohort.main.predictors, expected, check_exact=True)
    assert cohort.main.outcome.y.tolist() == (frame.died == "yes").tolist()
    assert cohort.main.ids.tolist() == frame.patient.tolist()


@pytest.mark.parametrize("variant", SERIALISERS)
def test_every_serialisation_gives_same_cohort(load, frame, variant):
    cohort = load(SERIALISERS[variant](frame), id="patient")
    assert_cohort_matches(cohort, frame)
    assert summarise_cohort(cohort) == summarise_cohort(load(frame, id="patient"))


@pytest.mark.parametrize(
    "write", [pyreadstat.write_sav, pyreadstat.write_dta, pyreadstat.write_xport]
)
def test_statistics_packages(load, frame, tmp_path, write):
    frame = frame.rename(columns={"größe": "height"})
    write(frame, str(tmp_path / "cohort"))
    assert_cohort_matches(load(path="cohort", id="patient"), frame)


def test_rds(load, frame, tmp_path):
    rdata.write_rds(tmp_path / "cohort.rds", frame.astype({"sex": "category", "age": "int32"}))
    assert_cohort_matches(load(path="cohort.rds", id="patient"), frame)


def test_value_labels_and_declared_missing_values(load, frame, tmp_path):
    coded = frame.assign(stage=[1, 2, 9, 2] * 10, age=[999, 998, *frame.age[2:]]).drop(
        columns="größe"
    )
    pyreadstat.write_sav(
        coded,
        str(tmp_path / "cohort.sav"),
        variable_value_labels={"stage": {1: "early", 2: "late", 9: "x"}, "age": {998: "Refused"}},
        missing_ranges={"stage": [9], "age": [999]},
    )
    predictors = load(path="cohort.sav").main.predictors
    assert predictors.stage.value_counts().to_dict() == {"late": 20, "early": 10}
    assert predictors.age.isna().tolist() == [True] * 2 + [False] * 38


def test_ambiguous_worksheet_requires_sheet_key(load, frame, tmp_path):
    with pd.ExcelWriter(tmp_path / "two.xlsx", engine="openpyxl") as writer:
        frame[:30].to_excel(writer, sheet_name="2023", index=False)
        frame.to_excel(writer, sheet_name="2024", index=False)
    with pytest.raises(InputError, match=r"'sheet'.*'2023', '2024'"):
        load(path="two.xlsx")
    assert_cohort_matches(load(path="two.xlsx", sheet=2024, id="patient"), frame)


def test_excel_vertically_merged_cells(load, frame, tmp_path):
    frame["ward"] = ["A"] * 25 + ["B"] * 15
    frame.set_index(["ward", "patient"]).to_excel(tmp_path / "merged.xlsx", engine="openpyxl")
    assert load(path="merged.xlsx", site="ward").main.site.tolist() == frame.ward.tolist()


def test_ambiguous_comma_requires_decimal_key(load):
    text = "dose;died\n1,234;yes\n2,500;no\n17;no\n"
    with pytest.raises(InputError, match=r"'dose' is ambiguous.*'1,234'.*rows 2, 3.*decimal"):
        load(text)
    assert load(text, decimal=",").main.predictors.dose.tolist() == [1.234, 2.5, 17]
    assert load(text, decimal=".").main.predictors.dose.tolist() == [1234, 2500, 17]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('x,z,died\n"1,234",0.5,1\n"2,500",1.5,0\n', [1234, 2500]),
        ("x;z;died\n1.234;0,5;1\n2.500;1,5;0\n", [1234, 2500]),
        ("x;z;died\n1,234;0,5;1\n2,500;1,5;0\n", [1.234, 2.5]),
        ("x;died\n1.234,5;1\n2 500;0\n", [1234.5, 2500]),
        ("x,died\n1.234,1\n2.500,0\n", [1.234, 2.5]),
        ("x;died\n0,5;1\n1.5;0\n", [0.5, 1.5]),
        ("x;died\n\N{MINUS SIGN}2,5e-1;1\n(3);0\n", [-0.25, -3]),
        ("x,died\n12%,1\n7.5 %,0\n", [12, 7.5]),
    ],
)
def test_number_format_is_detected(load, text, expected):
    assert load(text).main.predictors.x.tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of data"),
        ("age,died\n", "no rows of data"),
        ("age,age,died\n1,2,1\n3,4,0\n", "duplicate column names: 'age'"),
        ("age,died\n50,1\n61,5,0\n70,0\n", "more cells than the header has names in row 3"),
        ('age,died,x\n50,1,a\n61,0,"b\n70,0,c\n55,1,d\n', "quote in line 3 is not closed"),
        ('x,age,died\na,50,1\n"b,61,0\nc,70,0\nd,55,1\n', "quote in line 3 is not closed"),
        ("50.5,1.2,1\n61.5,0.7,0\n70.1,0.3,0\n", "row 1 should be the header"),
        (b"PK\x03\x04 cut short", "starts like an Excel or ZIP file"),
        (b"PAR1\x15 cut short", "starts like a Parquet file"),
        (b"$FL2 cut short", "starts like an SPSS file"),
        (gzip.compress(b"age,died\n50,1\n" * 50, mtime=0)[:-9], "cannot be read"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xd8\xd8\0\xd8\xff", "cohort.csv"),
    ],
)
def test_invalid_file_error_names_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize("title", ["", "Cohort A, second export\n", "# a, b\n# c, d\n"])
@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ",")])
def test_separator_of_table_wider_than_sample(title, separator, decimal):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 6000)).round(2))
    text = format_csv(table.add_prefix("gene "), sep=separator, decimal=decimal)
    assert detect_separator(title + text) == separator


def test_single_column_of_decimal_commas(save, tmp_path):
    sheet = read_sheet(TableConfig(path=tmp_path / save("crp\n1,5\n2,25\nNA\n-3,5\n")))
    assert sheet.get_text("crp").tolist() == ["1,5", "2,25", "NA", "-3,5"]
    assert sheet.decimal == ","


def test_regular_table_does_not_import_clevercsv():
    code = (
        "import sys; from selectbench.readers.separators import detect_separator\n"
        "assert detect_separator('x;y\\n1,5;2\\n2,5;3\\n') == ';'\n"
        "assert 'clevercsv' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_missing_file_error_suggests_name(load, save, frame):
    save(frame)
    with pytest.raises(InputError, match=r"no such file. Did you mean 'cohort.csv'"):
        load(path="cohrt.csv")


def test_other_code_page_requires_encoding_key(load, frame):
    content = format_csv(frame.rename(columns={"größe": "рост"})).encode("cp1251")
    assert "рост" in load(content, encoding="cp1251").main.predictors
    assert any("Windows-1252" in note for note in load(content).load_report.notes)


def test_short_rows_end_in_missing_values_and_are_counted(load):
    cohort = load("died,a,b\n1,0.5,2\n0,1.5\n0,2.5,4\n")
    np.testing.assert_array_equal(cohort.main.predictors.b, [2, np.nan, 4])
    assert "too few cells in row 3" in cohort.load_report.notes[0]


def test_header_may_start_with_a_hash_or_be_numbers(load):
    assert load("# title\n#id,x,died\na,0.5,1\nb,1.5,0\n", id="#id").main.ids.tolist() == ["a", "b"]
    spectrum = "died,400,410,420\nyes,0.5,0.2,0.1\nno,0.6,0.3,0.4\n"
    assert list(load(spectrum).main.predictors) == ["400", "410", "420"]


def test_sparse_first_row_is_data(load, frame):
    frame.loc[0, ["age", "größe", "crp", "months"]] = np.nan
    assert len(load(frame.assign(patient="P" + frame.patient)).main) == 40


@pytest.mark.parametrize(
    ("unit", "variant"),
    [
        ("rows", "tabs"),
        ("columns", "tabs"),
        ("cells", "parquet"),
        ("cells", "excel"),
        ("bytes", "tabs"),
    ],
)
def test_size_limits(load, frame, monkeypatch, unit, variant):
    assert size_limits.LIMITS["rows"] >= 1_000_000
    assert size_limits.LIMITS["columns"] >= 500_000
    monkeypatch.setitem(size_limits.LIMITS, unit, 5)
    with pytest.raises(InputError, match=f"limit of 5 {unit}"):
        load(SERIALISERS[variant](frame))


def test_oversized_worksheet_dimension_is_rejected(load, frame, tmp_path):
    with pd.ExcelWriter(tmp_path / "far.xlsx", engine="xlsxwriter") as writer:
        frame.to_excel(writer, sheet_name="data")
        writer.sheets["data"].write("XFD20000", "x")
    with pytest.raises(InputError, match="limit of 200,000,000 cells"):
        load(path="far.xlsx")


def test_limit_counts_decompressed_bytes(load, monkeypatch):
    monkeypatch.setitem(size_limits.LIMITS, "bytes", 10_000)
    with pytest.raises(InputError, match="limit of 10,000 bytes"):
        load(gzip.compress(b"age,died\n" + b"50,1\n" * 10_000))


def test_r_write_csv(load, shared):
    keys = {"path": shared / "files/r_write_csv_rhc.csv", "outcome": "dth30"}
    with pytest.raises(InputError, match="'t3d30' leaks 'dth30'"):
        load(**keys)
    cohort = load(**keys, exclude=["t3d30", "death"])
    assert (len(cohort.main), cohort.main.outcome.event_count) == (5735, 1918)
    dropped = cohort.load_report.dropped
    assert (dropped["row_label"], dropped["dthdte"]) == (DropReason.ROW_LABEL, DropReason.DATES)
    assert "ptid" in dropped


def test_pyradiomics(load, shared):
    table = pd.read_csv(shared / "files/pyradiomics_lidc_3d.csv")
    paths = [f"scans/{k}.nii.gz" for k in range(4)]
    cohort = load(table.assign(died=[0, 1, 1, 0], Image=paths, general_info_VoxelNum=[5, 9, 2, 7]))
    features = [
        name for name in table if name.startswith("original_") and table[name].nunique() > 1
    ]
    assert [name for name in cohort.main.predictors if name in cohort.groups] == features
    assert not [n for n in cohort.main.predictors if n.startswith(("diagn", "general", "Image"))]
    assert cohort.groups["original_glcm_Contrast"] == "glcm"


def test_cbioportal(load, shared):
    directory = shared / "files/cbioportal_brca"
    sample = {"column": "sample", "pattern": "^(.*)-01$"}
    cohort = load(
        path=[
            directory / "data_clinical_patient.txt",
            {"path": directory / "data_rppa.txt", "transpose": True, "id": sample},
        ],
        id="PATIENT_ID",
        outcome={"time": "OS_MONTHS", "event": "OS_STATUS", "positive": "1:DECEASED"},
        include=["AGE", "*|*"],
    )
    assert (len(cohort.main), cohort.main.outcome.event_count) == (876, 122)
    assert len(cohort.unmatched["data_clinical_patient.txt"]) == 1084 - 876
    first = cohort.main.predictors[cohort.main.ids == "TCGA-EW-A2FR"]
    assert first["YWHAE|14-3-3_epsilon"].item() == -0.933957861


def test_geo_series_matrix(shared):
    sheet = read_sheet(TableConfig(path=shared / "files/GSE42872_series_matrix.txt.gz"))
    assert (len(sheet), len(sheet.columns)) == (6, 3 + 33_297)
    assert sheet.get_text("geo_accession")[1] == "GSM1052616"
    assert sheet.get_text("cell line")[0] == "A375"
    assert sheet.get_text("7892502")[1] == "6.70157"


@pytest.mark.parametrize(
    ("name", "shape", "read"),
    [("pbc.sav", (418, 20), pd.read_spss), ("stata_compressed.dta", (659, 24), pd.read_stata)],
)
def test_real_spss_and_stata_files(shared, name, shape, read):
    sheet = read_sheet(TableConfig(path=shared / "files" / name))
    assert (len(sheet), len(sheet.columns)) == shape
    expected = read(shared / "files" / name)
    for column in expected.select_dtypes("number"):
        assert ((sheet.factorise(column)[0] < 0) == expected[column].isna()).all()
    for column in sheet.factors:
        assert (
            sheet.get_text(column).tolist() == expected[column].astype("string").fillna("").tolist()
        )
