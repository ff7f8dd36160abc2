"""The public cohorts and the simulators, against their known figures."""

import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from selectbench.cohort.model import CopyOf
from selectbench.config.data import DataConfig
from selectbench.datasets import simulation
from selectbench.datasets.download import list_remote_files
from selectbench.datasets.loading import get_declared_metadata, get_metadata
from selectbench.datasets.nhanes import read_variable_list
from selectbench.datasets.radmlbench import RADMLBENCH_COHORTS
from selectbench.datasets.survset import SURVSET_COHORTS
from selectbench.errors import InputError
from selectbench.solver import fit_model


@pytest.fixture
def load_named(load):
    """Load a cohort, and check that its metadata equal the declared metadata."""

    def load_and_check(**keys):
        cohort = load(**keys)
        metadata, declared = (
            get_metadata(cohort),
            get_declared_metadata(DataConfig.model_validate(keys)),
        )
        assert metadata.rows == pytest.approx(declared.rows, rel=0.05)
        variable_count = metadata.variables + len(list_copies(cohort))
        assert variable_count == pytest.approx(declared.variables, rel=0.05)
        assert replace(declared, rows=metadata.rows, variables=metadata.variables) == metadata
        assert cohort.load_report.simulated or (
            cohort.load_report.credit and cohort.load_report.checksums
        )
        return cohort

    return load_and_check


def list_copies(cohort):
    dropped = cohort.load_report.dropped
    return [name for name, reason in dropped.items() if isinstance(reason, CopyOf)]


def get_counts(cohort):
    """Return the numbers of rows, of variables with their dropped copies, and of events."""
    row_count, variable_count = cohort.main.predictors.shape
    return row_count, variable_count + len(list_copies(cohort)), cohort.main.outcome.event_count


def test_rhc(load_named):
    cohort = load_named(builtin="rhc")
    assert get_counts(cohort) == (5735 - 8, 52, 1918)
    assert "num_surv2md1" not in cohort.main.predictors
    assert set(cohort.groups) == set(cohort.main.predictors)
    assert (cohort.main.predictors.isna().mean() > 0.5).sum() == 2


def test_gse4335(load_named):
    cohort = load_named(builtin="gse4335")
    assert get_counts(cohort) == (115, 12_801, 38)
    assert Counter(cohort.groups.values()) == {"clinical": 8, "genes": 12_793 - 21}


def test_ovarian(load_named):
    cohort = load_named(builtin="dataOvarian1")
    assert get_counts(cohort) == (912, 158 + 1, 544)
    assert sorted(Counter(cohort.main.site).values()) == [58, 84, 260, 510]
    assert cohort.main.outcome.time.min() == 0
    (caution,) = cohort.load_report.cautions
    assert "optimistic" in caution
    assert not any("optimistic" in note for note in cohort.load_report.notes)


@pytest.mark.parametrize("name", sorted(SURVSET_COHORTS.keys() - {"rhc", "gse4335"}))
def test_survset_cohort_matches_its_spec(load_named, name):
    cohort = load_named(builtin=name)
    assert set(cohort.groups) in (set(), set(cohort.main.predictors))
    assert not {"fac_chapter", "num_los", "fac_revasc"} & set(cohort.main.predictors)


def test_radmlbench_file_is_loaded_whole_and_in_order(load_named, mirror, shared):
    cohort = load_named(download="radmlbench/Arita2018")
    expected = pd.read_csv(shared / "mirror/radmlbench/Arita2018.gz")
    assert cohort.main.ids.tolist() == expected.pop("ID").tolist()
    assert cohort.main.outcome.y.tolist() == expected.pop("Target").tolist()
    np.testing.assert_allclose(cohort.main.predictors, expected.drop(columns=list_copies(cohort)))


@pytest.mark.parametrize(
    ("name", "expected_sizes"),
    [("khan", [8, 23, 12, 20]), ("sorlie", [14, 11, 13, 15, 32]), ("christensen", [85, 113, 19])],
)
def test_microarray_classes(load_named, mirror, name, expected_sizes):
    assert np.bincount(load_named(download=name).main.outcome.y).tolist() == expected_sizes


def test_follic_has_competing_deaths(load_named, load):
    outcome = load_named(builtin="follic").main.outcome
    assert np.bincount(outcome.y["event"]).tolist() == [193, 272, 76]
    with pytest.raises(InputError, match="'competing'"):
        load(builtin="follic", outcome={"time": "time", "event": "event", "positive": 1})


def test_every_radmlbench_cohort_has_one_remote_file():
    names = [remote.name for remote in list_remote_files() if "radmlbench/" in remote.name]
    assert sorted(names) == sorted(f"{name}.gz" for name in RADMLBENCH_COHORTS)
    assert len(names) == 50


@pytest.mark.parametrize(
    ("keys", "expected_message"),
    [
        ({"builtin": "gbsg"}, "data.builtin: unknown cohort 'gbsg'. Did you mean 'GBSG2'"),
        ({"builtin": "nhanes"}, "Did you mean 'download: nhanes'"),
        ({"download": "li2020"}, "Did you mean 'download: radmlbench/Li2020'"),
        ({"download": "radmlbench/Li202"}, "Did you mean 'radmlbench/Li2020'"),
    ],
)
def test_unknown_cohort_is_refused_with_suggestion(load, keys, expected_message):
    with pytest.raises(InputError, match=expected_message):
        get_declared_metadata(DataConfig(**keys))
    with pytest.raises(InputError, match=expected_message):
        load(**keys)


def test_config_overrides_and_extends_defaults(load_named):
    outcome = {"time": "time", "event": "event"}
    cohort = load_named(
        builtin="rhc", outcome=outcome, exclude="num_edu", keep="num_age", groups={}
    )
    assert (cohort.main.outcome.task.name, len(cohort.main)) == ("survival", 5735)
    assert not {"num_edu", "num_surv2md1"} & set(cohort.main.predictors)
    assert load_named(builtin="dataOvarian1", variability={}).variability == ()
    sources = {"site": None, "spread": {"measure": "cv"}}
    (source,) = load_named(builtin="dataOvarian1", variability=sources).variability
    assert (source.name, source.measure) == ("spread", "cv")


def test_named_cohort_with_external_file(load, save):
    external_csv = "time,event,num_age,fac_sex\n10,1,60.5,male\n90,0,71,FEMALE\n"
    cohort = load(
        builtin="rhc", include=["num_age", "fac_sex"], external={"local": save(external_csv)}
    )
    assert cohort.external["local"].predictors.fac_sex.tolist() == ["Male", "Female"]
    assert cohort.external["local"].outcome.y.tolist() == [1, 0]


def test_sample_is_seeded_and_stratified(load_named, load):
    keys = {"builtin": "dataOvarian1", "sample": {"rows": 228, "columns": 40}, "keep": "fac_debulk"}
    cohort = load_named(**keys)
    assert cohort.main.outcome.event_count == pytest.approx(544 / 4, abs=2)
    assert "fac_debulk" in cohort.main.predictors
    assert_frame_equal(load(**keys).main.predictors, cohort.main.predictors)
    assert set(load(**keys, seed=2).main.ids) != set(cohort.main.ids)


def test_declared_metadata_does_not_import_pandas():
    code = (
        "import sys; from selectbench.config.data import DataConfig as D\n"
        "from selectbench.datasets.loading import get_declared_metadata\n"
        "assert get_declared_metadata(D(download='nhanes')).task_name == 'binary'\n"
        "assert get_declared_metadata(D(path='a.csv', outcome='y')) is None\n"
        "assert get_declared_metadata(D(builtin='rhc', outcome='num_age')) is None\n"
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_registry_matches_mirror_manifest(shared):
    suites = pd.read_table(shared / "mirror/MANIFEST.suites.tsv")
    manifest = pd.concat([pd.read_table(shared / "mirror/MANIFEST.tsv"), suites])
    expected = zip(manifest.file, "sha256:" + manifest.sha256, manifest.url, strict=True)
    assert set(list_remote_files()) == set(expected)


@pytest.mark.slow
def test_nhanes(load_named, mirror, shared):
    cohort = load_named(download="nhanes", outcome={"time": "months", "event": "dead"})
    parts = [cohort.main, cohort.external["later_cycles"]]
    assert list(map(len, parts)) == [5021 + 4732 + 4771 + 5701 + 6045, 5308 + 5578]
    y = np.concatenate([part.outcome.y for part in parts])
    assert y["event"].sum() == 6491
    assert (y["event"] & (y["time"] <= 60)).sum() == 2533
    assert (~y["event"] & (y["time"] < 60)).sum() == 37
    table = pd.concat([part.predictors for part in parts])
    expected = pd.read_csv(shared / "nhanes-variables.csv", index_col="feature")
    assert_frame_equal(read_variable_list(), expected)
    assert table.isna().sum().to_dict() == expected.n_missing.to_dict()
    means = expected["mean"].dropna()
    np.testing.assert_allclose(table[means.index].mean(), means, atol=2e-4, rtol=0)
    assert cohort.groups == expected.group.to_dict()
    assert table.smoking.value_counts().index.tolist() == ["never", "former", "current"]


def test_bladder(load_named, mirror):
    assert get_counts(load_named(download="bladder")) == (301, 4 + 1381, 74 + 33)
    progression = {"time": "time", "event": "status", "positive": 1, "competing": [2]}
    assert get_counts(load_named(download="bladder", outcome=progression))[2] == 74


def test_glioma(load_named, mirror):
    cohort = load_named(download="glioma")
    assert get_counts(cohort) == (168, 663, 111)
    assert sorted(Counter(cohort.main.site).values()) == [10, 24, 61, 73]


def test_ispy2_with_the_prostate_retest(load_named, mirror):
    where = {"segmentedStructure": "WholeGland"}
    source = {"measure": "icc", "download": "prostate_retest", "where": where}
    cohort = load_named(download="ispy2", variability={"retest": source})
    assert get_counts(cohort) == (301, 200, 74)
    *published, retest = cohort.variability
    originals = [cohort.load_report.dropped[name].original for name in list_copies(cohort)]
    names = [*cohort.main.predictors, *originals]
    assert [(source.values[names] <= 0.15).sum() for source in published] == [185, 136, 32]
    assert retest.repeats.index.value_counts().tolist() == [2] * 15
    assert len(retest.outside) == 15
    assert "log_sigma_3_mm_3D_glcm_Id" in retest.repeats
    assert "Schwier" in cohort.load_report.credit


@pytest.mark.parametrize("scenario", [1, 2, 3])
def test_simulated_covariance_is_positive_definite(scenario):
    group = np.repeat(np.arange(5), simulation.GROUP_SIZES[scenario])
    assert np.linalg.eigvalsh(simulation.compute_covariance(group))[0] > 0.25
    for signals, per_group in simulation.SIGNALS_PER_GROUP[scenario].items():
        assert sum(per_group) == signals


def test_exclusive_lasso_design(load_named):
    design = {"design": "exclusive_lasso", "scenario": 2, "signals": 10, "rows": 4000}
    cohort = load_named(simulate=design)
    X, true_variables = cohort.main.predictors, sorted(cohort.truth.variables[0])
    assert list(Counter(cohort.groups.values()).values()) == [15, 20, 85, 180, 200]
    assert list(Counter(cohort.groups[name] for name in true_variables).values()) == [1, 2, 1, 4, 2]
    # Columns 13 and 14 end the first group, and 15 starts the second.
    r = X.iloc[:, 12:16].corr().to_numpy()
    assert [r[1, 2], r[0, 2], r[2, 3], r[1, 3]] == pytest.approx([0.6, 0.36, 0.3, 0.09], abs=0.05)
    noise = [name for name in X if name not in true_variables][::100]
    coef = fit_model(X[true_variables + noise].to_numpy(), cohort.main.outcome.y).coef
    assert (abs(coef[:10] - 1) < 0.6).all()
    assert abs(coef[10:]).max() < 0.1
    risk, outcome = X[true_variables] @ coef[:10], cohort.main.outcome
    hazard = outcome.event_count / (outcome.time * np.exp(risk)).sum()
    assert hazard == pytest.approx(np.log(2) / 8, rel=0.1)
    assert (~outcome.event).sum() / outcome.time.sum() == pytest.approx(0.02, rel=0.1)


@pytest.mark.parametrize("design", ["exclusive_lasso", "radiomics"])
def test_replicate_is_independent_of_replicate_count(load_named, design):
    single, triple = (
        load_named(simulate={"design": design, "rows": 60, "replicates": k}) for k in (1, 3)
    )
    assert triple.truth.replicate.tolist() == np.repeat([0, 1, 2], 60).tolist()
    assert_frame_equal(triple.main.predictors[:60], single.main.predictors, check_exact=True)
    assert triple.truth.variables[0] == single.truth.variables[0]
    assert len(set(triple.main.ids)) == 180
    assert not np.allclose(triple.main.predictors[60:120], single.main.predictors)


def test_radiomics_design(load_named):
    cohort = load_named(simulate={"design": "radiomics", "rows": 8000, "features": 60})
    X, new, true_variables = (
        cohort.main.predictors,
        cohort.external["new_site"],
        cohort.truth.variables[0],
    )
    centred = X - X.groupby(cohort.main.site).transform("mean")
    main_correlation = centred.corrwith(pd.Series(cohort.main.outcome.y))
    external_correlation = new.predictors.corrwith(pd.Series(new.outcome.y))
    fragile = X.columns[(main_correlation > 0.15) & (external_correlation.abs() < 0.05)]
    assert len(fragile) == 5
    assert len(true_variables) == 5
    assert (main_correlation - external_correlation)[list(true_variables)].abs().max() < 0.05
    readings = cohort.variability[1].repeats
    agreement = readings[::2].corrwith(readings[1::2])
    shift = X.groupby(cohort.main.site).mean().std()
    assert agreement[fragile].max() < 0.85 < agreement.median()
    assert shift[agreement < 0.85].mean() > 5 * shift[agreement > 0.85].mean()
    assert set(readings.index) < set(cohort.main.ids)
    assert Counter(cohort.groups.values()) == dict.fromkeys(simulation.FAMILIES, 10)
    assert (
        load_named(simulate={"design": "radiomics", "outcome": "survival"}).main.outcome.event_count
        > 200
    )
