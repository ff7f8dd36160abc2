"""One table per site: alignment, IDs, and the differences between sites that are refused."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from selectbench.config.data import DataConfig
from selectbench.datasets.loading import load_cohort
from selectbench.errors import InputError
from selectbench.readers.drop_reasons import DropReason

OUTCOME = {"time": "days", "event": "died"}


@pytest.fixture
def pooled(patients):
    rng = np.random.default_rng(5)
    return patients.assign(
        albumin=rng.normal(3.5, 0.4, 200).round(3),
        weight=rng.normal(80, 12, 200).round(2),
        sex=rng.choice(["Female", "Male"], 200),
        smoker=rng.integers(0, 2, 200),
    )


@pytest.fixture
def leeds(pooled):
    return pooled[:120]


@pytest.fixture
def york(pooled):
    return pooled[120:].reset_index(drop=True)


@pytest.fixture
def load_sites(load, save, leeds):
    def load_with_york(york, york_keys=None, leeds=leeds, **keys):
        york_config = {"path": save(york, "york.csv"), **(york_keys or {})}
        stack = {"leeds": save(leeds, "leeds.csv"), "york": york_config}
        return load(stack=stack, **{"id": "patient", "outcome": OUTCOME} | keys)

    return load_with_york


def test_stack_equals_the_pooled_table(load, load_sites, pooled, york):
    export = york.iloc[:, ::-1].rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    cohort, expected = load_sites(export), load(pooled, id="patient", outcome=OUTCOME).main
    assert_frame_equal(cohort.main.predictors, expected.predictors)
    assert cohort.main.outcome.y.tolist() == expected.outcome.y.tolist()
    assert cohort.main.ids.tolist() == expected.ids.tolist()
    assert cohort.main.site.tolist() == ["leeds"] * 120 + ["york"] * 80
    assert [source.name for source in cohort.variability] == ["site"]
    assert set(cohort.load_report.checksums) == {"leeds.csv", "york.csv"}


@pytest.mark.parametrize("stack", ["*.csv", ["leeds.csv", "york.csv"]])
def test_files_are_labelled_by_name(load, save, leeds, york, stack):
    save(york, "york.csv"), save(leeds, "leeds.csv")
    assert load(stack=stack, outcome=OUTCOME).main.site[[0, -1]].tolist() == ["leeds", "york"]


def test_data_frames_and_files_can_be_mixed(save, tmp_path, pooled, leeds, york):
    stack = {"leeds": leeds.astype({"age": float}), "hull": york[:40], "york": save(york[40:])}
    data = DataConfig.model_validate(
        {"stack": stack, "outcome": OUTCOME}, context={"directory": tmp_path}
    )
    assert data.files() == [tmp_path / "cohort.csv"]
    predictors = load_cohort(data, 1).main.predictors
    np.testing.assert_array_equal(predictors[["age", "crp"]], pooled[["age", "crp"]])


def test_ids_that_repeat_between_sites_are_qualified(load_sites, leeds, york):
    ids = load_sites(york.assign(patient=leeds.patient[:80])).main.ids
    assert (ids[0], ids[120], len(set(ids))) == ("leeds/P000", "york/P000", 200)


def test_same_patients_at_two_sites_are_rejected(load_sites, leeds, york):
    with pytest.raises(InputError, match=r"same values.*row 82 of york.csv"):
        load_sites(pd.concat([york, leeds[7:8].assign(patient="X")]))
    with pytest.raises(InputError, match=r"80 ID.*same patients"):
        load_sites(york.assign(**leeds[["patient", "days", "died"]][:80]))


def test_invalid_cell_is_located_in_its_file(load_sites, york):
    york = york.astype({"crp": object})
    york.loc[3, "crp"] = "<0.5"
    with pytest.raises(InputError, match=r"'<0.5' in row 5 of york.csv"):
        load_sites(york)


@pytest.mark.parametrize("is_empty", [False, True])
def test_absent_column_needs_a_rule(load_sites, york, is_empty):
    york = york.assign(crp=np.nan) if is_empty else york.drop(columns="crp")
    with pytest.raises(InputError, match=r"'york' \(york.csv\) lacks 'crp'.*absent_columns"):
        load_sites(york)
    dropped = load_sites(york, absent_columns="drop").load_report.dropped
    assert dropped["crp"] == DropReason.ABSENT_AT_SITE
    assert load_sites(york, absent_columns="impute").main.predictors.crp.isna().sum() == 80


def test_site_without_the_outcome_is_rejected(load_sites, york):
    with pytest.raises(InputError, match=r"site 'york'.*no row has an outcome"):
        load_sites(york.drop(columns="died"))
    renamed = york.rename(columns={"died": "dead"})
    assert len(load_sites(renamed, {"rename": {"dead": "died"}}).main) == 200


OTHER_CODINGS = {
    "albumin": lambda column: column * 10,
    "weight": lambda column: column * 2.2,
    "smoker": lambda column: column + 1,
    "sex": lambda column: column.str[0],
    "days": lambda column: (column / 30.44).round(1),
    "died": lambda column: column + 1,
}


@pytest.mark.parametrize("name", OTHER_CODINGS)
def test_other_unit_or_coding_is_rejected(load_sites, york, name):
    york[name] = OTHER_CODINGS[name](york[name])
    keys = {"outcome": OUTCOME | {"positive": 1, "competing": []}}
    with pytest.raises(InputError, match=rf"site 'york' \(york.csv\): .*'{name}'.* at 'leeds'"):
        load_sites(york, **keys)
    assert len(load_sites(york, confirm=name, **keys).main) == 200


def test_other_unit_in_cells_or_names_is_rejected(load_sites, leeds, york):
    with pytest.raises(InputError, match=r"g/L"):
        load_sites(
            york.assign(albumin=york.albumin.astype(str) + " g/L"),
            leeds=leeds.assign(albumin=leeds.albumin.astype(str) + " g/dL"),
        )
    with pytest.raises(InputError, match="states another unit"):
        load_sites(
            york.rename(columns={"albumin": "albumin (g/L)"}),
            leeds=leeds.rename(columns={"albumin": "albumin (g/dL)"}),
        )


def test_codings_are_reconciled(load_sites, pooled, york):
    words = {0: "no", 1: "yes"}
    york = york.assign(
        sex=york.sex.str[0], smoker=york.smoker.map(words), died=york.died.map(words)
    )
    main = load_sites(york, {"recode": {"sex": {"F": "Female", "M": "Male"}}}).main
    assert main.predictors.sex.tolist() == pooled.sex.tolist()
    assert main.predictors.smoker.tolist() == pooled.smoker.map(words).tolist()
    assert main.outcome.event.tolist() == pooled.died.tolist()


def test_site_effects_are_accepted(load_sites, leeds, york):
    name = "original_glcm_Contrast"
    york = york.assign(weight=york.weight + 200, died=0, **{name: york.crp**0.5 * 50})
    cohort = load_sites(york, leeds=leeds.assign(**{name: leeds.crp**0.5}))
    assert any("batch effect" in note and name in note for note in cohort.load_report.notes)


def test_column_that_only_marks_the_site_is_dropped(load_sites, leeds, york):
    cohort = load_sites(york.assign(site="YRK"), leeds=leeds.assign(site="LDS"))
    assert cohort.load_report.dropped["site"] == DropReason.CONSTANT_PER_SITE
    cohort = load_sites(york.assign(site="YRK"), leeds=leeds.assign(site="LDS"), site="site")
    assert set(cohort.main.site) == {"LDS", "YRK"}


def test_site_can_be_an_external_cohort(load_sites, leeds, york):
    external = {"new": {"where": {"site": "york"}}}
    cohort = load_sites(york.assign(patient=leeds.patient[:80]), external=external)
    assert (len(cohort.main), len(cohort.external["new"])) == (120, 80)


@pytest.mark.parametrize("repeats", ["scan*.csv", ["scan1.csv", "scan2.csv"]])
def test_several_files_are_repeated_readings(load, load_sites, save, leeds, york, repeats):
    scans = leeds[["patient", "crp", "weight"]][:5]
    save(scans, "scan1.csv"), save(scans.assign(crp=scans.crp + 1).iloc[::-1, :2], "scan2.csv")
    variability = {"retest": {"measure": "icc", "repeats": repeats}}
    (source,) = load(leeds, id="patient", outcome=OUTCOME, variability=variability).variability
    assert source.repeats.index.tolist() == np.repeat(scans.patient, 2).tolist()
    np.testing.assert_allclose(
        source.repeats.T, [np.add.outer(scans.crp.to_numpy(), [0, 1]).ravel()]
    )
    with pytest.raises(InputError, match="Write each as site/ID"):
        load_sites(york.assign(patient=leeds.patient[:80]), variability=variability)


def test_patients_without_an_optional_table_are_kept(load, save, pooled):
    genes = pooled[["patient", "albumin", "sex", "age"]][50:][::-1]
    genes = pd.concat([genes, genes[:1].assign(patient="unknown patient")])
    clinical = save(pooled.drop(columns=["albumin", "sex"]))
    optional = {"path": save(genes, "genes.csv"), "optional": True}
    cohort = load(path=[clinical, optional], id="patient", outcome=OUTCOME)
    predictors = cohort.main.predictors
    np.testing.assert_array_equal(predictors.albumin, pooled.albumin.mask(pooled.index < 50))
    assert predictors.sex.isna().tolist() == (pooled.index < 50).tolist()
    assert predictors.age.tolist() == pooled.age.tolist()
    assert cohort.unmatched == {"genes.csv": ("unknown patient",)}
    with pytest.raises(InputError, match="cannot be 'optional'"):
        load(path=[optional, clinical], id="patient", outcome=OUTCOME)
