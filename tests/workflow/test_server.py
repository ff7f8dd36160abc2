import os
import subprocess
import sys

import pandas as pd
import pytest
from snakemake.benchmark import BenchmarkRecord

from selectbench.workflow import server

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not server.IS_ENABLED, reason="jobs are forked on Linux only"),
]

CLIENT = """
import array  # socket imports it late, when another user may be unable to read it
import os, sys
from selectbench.workflow import server
os.seteuid(int(sys.argv[2]))
try:
    print("status", server.run_script(sys.argv[1], "script.py", os.environ), file=sys.stderr)
except ConnectionError:
    print("no connection", file=sys.stderr)
"""
SUCCESS = "status 0\n"
PARENT = (
    "from selectbench.workflow import server; print(server.start_server(), flush=True); input()"
)


def start_parent():
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", PARENT], text=True, **pipes)


@pytest.fixture(scope="module")
def address():
    with start_parent() as parent:
        yield parent.stdout.readline().strip()
        parent.communicate("\n")


@pytest.fixture
def forked(address, tmp_path):
    def run(code, address=address, user=None, **options):
        (tmp_path / "script.py").write_text(code)
        command = [sys.executable, "-c", CLIENT, address, str(user or os.geteuid())]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=200, **options
        )

    return run


def test_a_job_finds_the_libraries_loaded_and_nothing_of_the_job_before(forked):
    code = "import sys; print(vars(sys.modules['sklearn']).setdefault('first', input()))"
    assert [forked(code, input=name).stdout for name in "ab"] == ["a\n", "b\n"]


def test_the_server_has_one_thread(forked):
    code = "import psutil; print(psutil.Process().parents()[1].num_threads())"
    assert forked(code).stdout == "1\n"


def test_unseeded_jobs_draw_different_numbers(forked):
    assert len({forked("import numpy; print(numpy.random.rand())").stdout for _ in range(2)}) == 2


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("raise KeyError('mine')", 1, "KeyError: 'mine'"),
        ("import sys; print('why', file=sys.stderr); sys.exit(3)", 3, "why"),
        ("import os; os.kill(os.getpid(), 9)", -9, ""),
    ],
)
def test_a_failure_reaches_the_caller_and_leaves_the_server_running(forked, code, status, message):
    completed = forked(code)
    assert completed.stderr.endswith(f"status {status}\n")
    assert message in completed.stderr
    assert forked("").stderr == SUCCESS


def test_a_job_ends_as_a_script_does_even_with_a_pool_of_workers(forked):
    code = (
        "import atexit, joblib; atexit.register(print, 'last')\n"
        "print(joblib.Parallel(2)(joblib.delayed(abs)(-k) for k in range(3)))"
    )
    completed = forked(code)
    assert (completed.stdout, completed.stderr) == ("[0, 1, 2]\nlast\n", SUCCESS)


def test_the_server_ends_with_a_parent_that_is_killed(forked):
    with start_parent() as parent:
        address = parent.stdout.readline().strip()
        assert forked("", address=address).stderr == SUCCESS
        parent.kill()
        assert parent.stdout.read() == ""  # which ends only when the server has closed it too
    assert forked("", address=address).stderr == "no connection\n"


def test_a_benchmark_file_holds_even_a_brief_peak_of_the_job(finished):
    finished.add_plug_in("np.ones(100_000_000)")
    finished.run("results/mine/work/select/mine/0.pkl")
    mine, lasso = (
        pd.read_csv(finished.results / "benchmarks" / "select" / name / "0.tsv", sep="\t").iloc[0]
        for name in ("mine", "lasso")
    )
    assert list(mine.index) == BenchmarkRecord.get_header()
    assert mine.max_rss - lasso.max_rss == pytest.approx(763, abs=400)
    assert 0 < lasso.cpu_time < mine.cpu_time <= mine.s + 0.1


def test_a_script_gets_its_callers_directory_environment_and_streams(forked, tmp_path):
    code = "import os; print(os.getcwd(), os.environ['A'], input())"
    completed = forked(code, input="typed", env=os.environ | {"A": "é" * 50_000})
    assert (completed.stdout, completed.stderr) == (f"{tmp_path} {'é' * 50_000} typed\n", SUCCESS)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can call as another user")
def test_another_user_is_refused(forked):
    completed = forked("print('ran')", user=65534)
    assert (completed.stdout, completed.stderr) == ("", "no connection\n")
