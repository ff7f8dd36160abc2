import json
import os
import random
import shutil
import signal
import stat
import subprocess
import time
from itertools import islice

import psutil
import pytest
import yaml
from studies import Project, make_patients

from selectbench import load_model

pytestmark = pytest.mark.slow


def test_a_failing_method_names_itself_and_keeps_other_methods_results(finished):
    kept = finished.results / "work" / "evaluate" / "lasso.pkl"
    before = kept.stat().st_mtime_ns
    finished.add_plug_in("raise ZeroDivisionError('my own bug')")
    output = finished.run_cli(fails=True)

    assert "Failed: select (mine, mine)" in output
    assert "CalledProcessError" not in output
    assert "Report:" not in output
    assert "my own bug" in output
    assert "'mine'" in output
    assert "split 1" in output
    assert kept.stat().st_mtime_ns == before
    # The old report and tables no longer answer the config, so they are not left in place.
    assert not (finished.results / "report.html").exists()
    assert not finished.read_table_bytes()

    # The corrected plug-in also checks, from inside its job, that it was given one thread.
    threads = "{pool['num_threads'] for pool in threadpool_info()} | {numba.get_num_threads()}"
    finished.add_plug_in(f"import numba; assert {threads} == {{1}}")
    finished.run("results/mine/tables/performance.tsv")
    assert set(finished.read_table("selection").query("method == 'mine'").variable) == {"x0", "x1"}
    assert kept.stat().st_mtime_ns == before


def start_run(project, *flags):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = project.build_command(*flags)
    return subprocess.Popen(command, cwd=project.path, text=True, start_new_session=True, **pipes)


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_touch_deletes_nothing_and_does_not_make_a_stale_result_current(finished):
    before = finished.read_result_bytes()
    finished.configure(finished.study | {"title": "Changed"})
    finished.run_cli("--touch", "--forceall")
    assert finished.read_result_bytes() == before
    assert finished.get_pending_jobs() == {"report", "index"}


@pytest.mark.parametrize("has_provenance", [True, False])
def test_a_rerun_keeps_the_users_files(finished, has_provenance):
    user_files = ["figures/mine.png", "model/notes.txt", "tables/mine.tsv", "diagnostics/mine.tsv"]
    for name in user_files:
        (finished.results / name).write_bytes(b"\xff")
    edited_name = "tables.tex" if has_provenance else "model/model.zip"
    (finished.results / edited_name).write_bytes(b"\xff")
    if not has_provenance:  # as version 0.1 left its results
        shutil.rmtree(finished.results / "provenance")
        for path in finished.results.rglob(".manifest.json"):
            path.unlink()
    finished.configure(finished.study | {"methods": ["all_features"]})
    finished.run()

    for name in [*user_files, f"{edited_name}.bak"]:
        assert (finished.results / name).read_bytes() == b"\xff"
    figures = json.loads((finished.results / "figures/captions.json").read_bytes())
    assert {path.stem for path in finished.results.glob("figures/*.png")} == {
        "mine",
        *(figure["name"] for figure in figures),
    }
    assert load_model(finished.results / "model").method_label == "all_features"


def test_another_config_joins_the_index_but_replaces_a_study_only_when_told_to(finished):
    def write_config(name):
        study = finished.study | {"methods": ["all_features"]}
        (finished.path / "other.yaml").write_text(yaml.safe_dump({"studies": {name: study}}))

    before = finished.read_result_bytes()
    write_config("mine")
    output = finished.run_cli(config="other.yaml", fails=True)
    assert "results/mine holds a study of another config, study.yaml" in output
    assert finished.read_result_bytes() == before

    write_config("second")
    finished.run_cli(config="other.yaml")
    index = (finished.path / "results/index.html").read_text()
    assert "mine/report.html" in index
    assert "second/report.html" in index

    write_config("mine")
    finished.run_cli("results/mine/tables/performance.tsv", "--replace", config="other.yaml")
    assert set(finished.read_table("performance").method) == {"all_features"}
    # What was derived from the old tables is gone, although this run did not ask for it.
    for name in ("report.html", "model/model.zip", "../index.html"):
        assert not (finished.results / name).exists()


def test_patient_level_files_are_private(finished):
    paths = [finished.path / ".snakemake", finished.results / "tables/predictions.tsv"]
    for name in ("logs", "provenance", "work"):
        files = [path for path in (finished.results / name).rglob("*") if path.is_file()]
        paths += [finished.results / name, *files]
    assert [path for path in paths if path.stat().st_mode & 0o077] == []
    assert (finished.results / "report.html").stat().st_mode & stat.S_IRGRP


@pytest.mark.parametrize("fork_server", ["1", "0"])
def test_jobs_end_with_a_killed_run_and_leave_no_copy_of_the_table(
    finished, fork_server, monkeypatch
):
    monkeypatch.setenv("SELECTBENCH_FORK_SERVER", fork_server)
    finished.add_plug_in("import os, time; os.mkdir('started'); time.sleep(600)")
    with start_run(finished) as process:
        wait_until((finished.path / "started").exists)
        descendants = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        process.wait()
        process.stdout.read()  # which ends when every process that inherited the pipe has ended

    def has_ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(has_ended, descendants)), timeout=30)
    cell = make_patients()["x0"].to_numpy()[:4].tobytes()
    files = [path for path in finished.path.rglob("*") if path.is_file()]
    assert [path.name for path in files if cell in path.read_bytes()] == ["cohort.pkl"]


def test_random_edits_deletions_copies_and_interruptions_end_in_fresh_tables(tmp_path):
    rng, target = random.Random(0), "results/mine/tables/performance.tsv"
    project = Project.create_binary(tmp_path / "0", methods=["wilcoxon", "all_features"])

    def edit_data():
        path = project.path / "cohort.csv"
        path.write_text(path.read_text().replace("yes", "no", rng.randint(1, 3)))
        os.utime(path, (0, 0))

    def edit_config():
        methods = [{"name": "wilcoxon", "n_features": rng.randint(1, 5)}, "all_features"]
        changes = [{"bootstrap": rng.randint(20, 99)}, {"methods": methods}]
        project.configure(project.study | rng.choice(changes))

    def choose_result():
        paths = [path for path in sorted(project.results.rglob("*")) if path.is_file()]
        return rng.choice([path for path in paths if path.suffix in (".json", ".pkl")])

    def copy_project():
        ignore = shutil.ignore_patterns(".snakemake")
        destination = project.path.with_name(project.path.name + "-copy")
        project.path = shutil.copytree(
            project.path, destination, ignore=ignore, copy_function=shutil.copy
        )

    def interrupt_run():
        edit_config()
        with start_run(project, target) as process:
            started_jobs = (line for line in process.stdout if line.startswith("localrule"))
            list(islice(started_jobs, rng.randint(1, 3)))
            os.killpg(process.pid, rng.choice([signal.SIGINT, signal.SIGKILL]))
            process.communicate()
        shutil.rmtree(project.path / ".snakemake" / "locks", ignore_errors=True)

    actions = [edit_data, edit_config, copy_project, interrupt_run]
    actions += [lambda: choose_result().unlink(), lambda: os.truncate(choose_result(), 10)]
    project.run(target)
    for index in range(3):
        for action in rng.sample(actions, 4):
            action()
        project.run(target)
        fresh = Project(tmp_path / f"fresh-{index}")
        shutil.copytree(project.path, fresh.path, ignore=shutil.ignore_patterns(".*", "results"))
        fresh.run(target)
        assert project.read_table_bytes() == fresh.read_table_bytes()
        assert not list(project.path.rglob(".partial-*"))
