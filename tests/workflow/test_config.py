import pytest
from studies import ROOT, Project

from selectbench.config.loading import read_yaml
from selectbench.config.study import Study
from selectbench.workflow import preflight, run_context
from selectbench.workflow.run_context import RunContext, make_slug


@pytest.mark.parametrize("name", ["config.yaml", "papers.yaml"])
def test_shipped_configs_plan_and_reach_their_jobs_unchanged(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = RunContext(read_yaml(ROOT / "config" / name), [ROOT / "config" / name])
    for plan in map(run.get_plan, run.study_names):
        assert Study.model_validate_json(plan.study.model_dump_json()) == plan.study
        assert [k for batch in plan.batches for k in range(*batch)] == list(range(plan.splits))


def test_resources_grow_with_the_data_and_on_retry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = {
        "studies": {name: {"data": {"builtin": name}} for name in ("gse4335", "dataOvarian1")}
    }
    run = RunContext(values, [])
    for resource in (run.estimate_memory_mb, run.estimate_minutes):
        first = resource("select", "gse4335", 1)
        assert resource("select", "dataOvarian1", 1) < first == resource("select", "gse4335", 2) / 2


def test_slugs_are_single_distinct_directory_names():
    assert make_slug("größe_top-5") == "größe_top-5"
    slugs = [make_slug(name) for name in ("..", "../a", "__/a", "a b", "a_b", "-rf", "x" * 300, "")]
    assert len(set(slugs)) == len(slugs)
    assert not any("/" in name or name[0] in ".-" or len(name) > 70 for name in slugs)


@pytest.mark.parametrize("names", [["Reference"], ["leaderboard"], ["a", "A"]])
def test_a_study_cannot_take_a_reserved_or_used_directory(names, capsys):
    run = RunContext({"studies": {name: {"data": {"builtin": "rhc"}} for name in names}}, [])
    with pytest.raises(SystemExit):
        run.get_targets()
    assert f"results/{names[-1]} is taken" in capsys.readouterr().err


def test_a_cluster_job_reads_its_plan_without_validating_the_config_or_hashing_data(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    path = Project.create_binary(tmp_path).path / "study.yaml"
    expected = RunContext(read_yaml(path), [path]).get_plan("mine")
    monkeypatch.delattr(run_context, "parse_config")
    monkeypatch.delattr(preflight, "hash_file")
    assert RunContext(read_yaml(path), [path], is_main_process=False).get_plan("mine") == expected
