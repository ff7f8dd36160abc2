"""Which columns become predictors, and of which type."""

import numpy as np
import pandas as pd
import pytest

from selectbench.cli.check_summary import summarise_cohort
from selectbench.errors import InputError
from selectbench.readers.drop_reasons import DropReason


def set_first_cells(frame, column, *cells):
    frame[column] = [*cells, *frame[column][len(cells) :]]
    return frame


def test_ids_are_text_and_none_is_a_level(load):
    cohort = load("id,arm,died\n007,None,1\n7,Drug,0\n8,None,0\n9,Drug,1\n", id="id")
    assert cohort.main.ids.tolist() == ["007", "7", "8", "9"]
    assert cohort.main.predictors.arm.tolist() == ["None", "Drug", "None", "Drug"]


def test_missing_markers_are_counted(load, frame):
    markers = ["NA", "n/a", ".", "[Not Available]", "#N/A", "#DIV/0!", "NaN", " "]
    cohort = load(set_first_cells(set_first_cells(frame, "age", *markers), "sex", *markers))
    assert summarise_cohort(cohort)["missing"] == 2 * len(markers) + 2
    assert cohort.main.predictors.age.mean() == pytest.approx(frame.age[8:].mean())
    assert list(cohort.main.predictors.sex.cat.categories) == ["Female", "Male"]


def test_dash_is_missing_in_numeric_column_and_level_in_factor(load, frame):
    predictors = load(set_first_cells(frame, "age", "-").assign(er=["+", "-"] * 20)).main.predictors
    assert predictors.age.isna().sum() == 1
    assert predictors.er.tolist() == ["+", "-"] * 20


def test_declared_missing_codes(load, frame):
    frame = set_first_cells(set_first_cells(frame, "age", -99, "ND", 77), "sex", "nd", "-99")
    predictors = load(frame, missing={"*": [-99, "ND"], "crp": 77}).main.predictors
    assert predictors.age[:4].isna().tolist() == [True, True, False, False]
    assert predictors.sex.isna().sum() == 2


@pytest.mark.parametrize("column", ["crp", "age"])
def test_text_among_numbers_is_an_error_that_names_the_cells(load, frame, column):
    with pytest.raises(InputError, match=rf"cohort.csv.*'{column}'.*'<0.5', '12 mg' in rows 2, 3"):
        load(set_first_cells(frame, column, "<0.5", "12 mg"))


def test_column_mostly_below_the_detection_limit_is_an_error_too(load, frame):
    with pytest.raises(InputError, match=r"'crp' must hold numbers"):
        load(set_first_cells(frame, "crp", *["<0.5"] * 33))


def test_few_codes_with_a_letter_are_a_factor(load, frame):
    stage = load(frame.assign(stage=["1", "2", "2.0", "X"] * 10)).main.predictors.stage
    assert stage.value_counts().to_dict() == {"2": 20, "1": 10, "X": 10}


def test_spellings_of_a_level_are_merged_but_genotypes_are_not(load, frame):
    frame["sex"] = ["Male", "male ", "MALE", "Male", "Female"] * 8
    predictors = load(frame.assign(snp=["AA", "Aa", "aa", "AA"] * 10)).main.predictors
    assert predictors.sex.value_counts().to_dict() == {"Male": 32, "Female": 8}
    assert list(predictors.snp.cat.categories) == ["AA", "Aa", "aa"]


@pytest.mark.parametrize("cell", ["inf", "-Inf", "Infinity", "-1.79e308"])
def test_infinite_values_are_named(load, frame, cell):
    with pytest.raises(InputError, match=r"infinite.*'crp' \(row 3\)"):
        load(set_first_cells(frame, "crp", 1.5, cell))
    assert np.isfinite(load(frame, exclude="crp").main.predictors.age).all()


def test_special_characters_in_names_are_literal(load, frame):
    names = ["age<65", "il[6]", "il6", "<script>", "=1+1", "$x_1$", "../a", 'say "a"', "a*", "ab"]
    values = np.random.default_rng(1).normal(size=(40, len(names)))
    table = pd.DataFrame(values, columns=names).assign(died=frame.died)
    cohort = load(table, keep="il[6]", groups={"g": ["a*", "age<65"]})
    assert list(cohort.main.predictors) == names
    assert (cohort.keep, set(cohort.groups)) == (("il[6]",), {"a*", "age<65"})


DAYS = pd.date_range("2020-01-03", periods=40, freq="11D")
SHUFFLED = np.random.default_rng(2).permutation(40)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("seen", DAYS.strftime("%Y-%m-%d"), DropReason.DATES),
        ("seen", DAYS.strftime("%d.%m.%Y %H:%M"), DropReason.DATES),
        ("seen", DAYS.strftime("%b %d, %Y"), DropReason.DATES),
        ("seen", DAYS.strftime("%Y%m%d"), DropReason.DATES),
        ("seen", ["1/2/20", "3/4/21"] * 20, DropReason.DATES),
        ("seen", 43_831 + 11 * SHUFFLED, DropReason.DATES),
        (
            "history",
            [f"came in on day {k}, felt unwell" for k in range(40)],
            DropReason.TOO_MANY_LEVELS,
        ),
        ("notes", ["ok", "call back"] * 20, DropReason.FREE_TEXT),
        ("label", [f"P{k}" for k in range(40)], DropReason.IDENTIFIER),
        ("subject_id", 37 * SHUFFLED + 5, DropReason.IDENTIFIER),
        ("sampleID", 37 * SHUFFLED + 5, DropReason.IDENTIFIER),
        ("X", SHUFFLED + 1, DropReason.IDENTIFIER),
        ("n", SHUFFLED + 20_001, DropReason.IDENTIFIER),
        ("blank", [""] * 40, DropReason.EMPTY),
        ("same", [3.5] * 40, DropReason.CONSTANT),
    ],
)
def test_non_predictor_is_dropped_with_reason(load, frame, name, cells, reason):
    cohort = load(frame.assign(**{name: cells}))
    assert name not in cohort.main.predictors
    assert cohort.load_report.dropped[name] is reason


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("age", 40 + SHUFFLED),
        ("lipid", 37 * SHUFFLED),
        ("treatment_id", [1, 2] * 20),
        ("band", ["<50", "50-59", "60-69", ">=70"] * 10),
        ("income", 35_000 + 100 * SHUFFLED),
        ("general_health", ["good", "poor"] * 20),
        ("general_Health", SHUFFLED / 7),
    ],
)
def test_drop_heuristics_have_no_false_positives(load, frame, name, cells):
    assert name in load(frame.assign(**{name: cells})).main.predictors


def test_declared_types_override_inference(load, frame):
    frame = frame.assign(stage=[1, 2, 3, 4] * 10, X=SHUFFLED + 1)
    predictors = load(frame, types={"stage": "categorical", "X": "numeric"}).main.predictors
    assert list(predictors.stage.cat.categories) == ["1", "2", "3", "4"]
    assert predictors.X.tolist() == frame.X.tolist()
    with pytest.raises(InputError, match="'sex' must hold numbers"):
        load(frame, types={"sex": "numeric"})


@pytest.mark.parametrize("key", ["exclude", "include", "keep", "id", "site", "outcome"])
def test_unknown_column_error_suggests_name(load, frame, key):
    with pytest.raises(InputError, match=r"'monts'.*Did you mean 'months'"):
        load(frame, **{key: "monts"})


def test_groups_by_name_glob_file_and_radiomics_family(load, save, frame):
    expected = {
        "age": "clinical",
        "größe": "rest",
        "crp": "rest",
        "sex": "clinical",
        "months": "rest",
    }
    assert load(frame, groups={"rest": "*", "clinical": ["age", "sex"]}).groups == expected
    for header in ("variable,group\n", ""):
        file = save(header + "age,a\ncrp,b\nnot here,b\n", "groups.csv")
        assert load(frame, groups=file).groups == {"age": "a", "crp": "b"}
    with pytest.raises(InputError, match="'age' is in both 'a' and 'b'"):
        load(frame, groups={"a": "age", "b": "age"})
    frame = frame.rename(
        columns={"crp": "wavelet-LLH_glcm_Idn", "age": "diagnostics_Mask_VoxelNum"}
    )
    cohort = load(frame)
    assert cohort.groups == {"wavelet-LLH_glcm_Idn": "glcm"}
    assert cohort.load_report.dropped["diagnostics_Mask_VoxelNum"] is DropReason.RADIOMICS_METADATA


def test_kept_variable_must_be_a_predictor(load, frame):
    with pytest.raises(InputError, match=r"keep: 'age' is not a predictor \(excluded\)"):
        load(frame, keep="age", exclude="age")
