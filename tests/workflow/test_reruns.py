import os
import re
import shutil

import pytest
from studies import ROOT, Project

pytestmark = pytest.mark.slow

SUMMARIES = {"diagnose", "tables", "finalise", "figures", "report", "overview", "index"}


def get_method_jobs(*methods):
    names = ("select/{}/0", "train/{}/0", "evaluate/{}")
    return {name.format(method) for name in names for method in methods}


EVERYTHING = {"load", "split", "describe"} | get_method_jobs("lasso", "all_features") | SUMMARIES


def test_a_new_method_runs_only_its_jobs_and_the_summaries(finished):
    finished.configure(finished.study | {"methods": ["wilcoxon", "lasso", "all_features"]})
    assert finished.get_pending_jobs() == get_method_jobs("wilcoxon") | SUMMARIES


def test_a_methods_settings_rerun_that_method(finished):
    methods = [{"name": "lasso", "n_features": 2}, "all_features"]
    finished.configure(finished.study | {"methods": methods})
    assert finished.get_pending_jobs() == get_method_jobs("lasso") | SUMMARIES


def test_more_resamples_fit_nothing_again(finished):
    finished.configure(finished.study | {"bootstrap": 200})
    expected = {"evaluate/lasso", "evaluate/all_features"} | SUMMARIES - {"diagnose"}
    assert finished.get_pending_jobs() == expected


def test_a_new_version_of_a_numerical_library_reruns_everything(finished, tmp_path):
    (installed := tmp_path / "shap-99.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: shap\nVersion: 99\n")
    search_path = os.pathsep.join([str(tmp_path), str(ROOT / "src")])
    assert finished.get_pending_jobs(env={"PYTHONPATH": search_path}) == EVERYTHING


def test_a_source_edit_reruns_what_depends_on_it(finished, tmp_path):
    ignore = shutil.ignore_patterns("*.nb?")
    package = shutil.copytree(ROOT / "src" / "selectbench", tmp_path / "selectbench", ignore=ignore)

    def get_jobs_after_edit(module, old="\n", new="\nEDITED = True\n"):
        text = (package / module).read_text()
        assert old in text
        (package / module).write_text(new.join(text.rsplit(old, 1)))
        return finished.get_pending_jobs(env={"PYTHONPATH": str(tmp_path)})

    shutil.copy(package / "methods/controls.py", package / "methods/new.py")
    entry = '_METHODS = {\n    "new": _MethodSpec("new", "AllFeatures"),'
    assert get_jobs_after_edit("methods/registry.py", "_METHODS = {", entry) == SUMMARIES
    assert get_jobs_after_edit("methods/penalised/lasso.py") == get_method_jobs("lasso") | SUMMARIES
    all_method_jobs = get_method_jobs("lasso", "all_features")
    assert get_jobs_after_edit("solver/kernels/penalty.py") == all_method_jobs | SUMMARIES


def test_a_copy_without_snakemakes_state_is_current_until_its_data_change(finished, tmp_path):
    ignore = shutil.ignore_patterns(".snakemake")
    copy = Project(shutil.copytree(finished.path, tmp_path / "copy", ignore=ignore))
    for age, path in enumerate(sorted(copy.path.rglob("*"), reverse=True)):
        os.utime(path, (10**9 - age, 10**9 - age))
    assert copy.get_pending_jobs() == set()
    path = copy.path / "cohort.csv"
    path.write_text(path.read_text().replace("yes", "no", 1))
    os.utime(path, (0, 0))
    assert copy.get_pending_jobs() == EVERYTHING


@pytest.mark.parametrize(
    ("name", "expected"), [("model", {"finalise", "figures", "report", "index"}), (".", EVERYTHING)]
)
def test_a_deleted_result_is_rebuilt(finished, name, expected):
    shutil.rmtree(finished.results / name)
    assert finished.get_pending_jobs() == expected


def test_a_forced_rule_reruns_what_follows_it(finished):
    output = finished.run("--dry-run", "--forcerun", "finalise")
    jobs = re.findall(r"logs/(\w+)\.log,", output)
    assert sorted(jobs) == ["figures", "finalise", "index", "report"]
