"""Run studies through the command line in a subprocess, and measure time and memory."""

import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import yaml

WORK_DIRECTORY = Path(__file__).parent.parent / ".work"


def make_empty_directory(name):
    output_directory = WORK_DIRECTORY / name
    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir(parents=True)
    return output_directory


def measure_command(command, output_directory):
    """Return a command's wall and CPU seconds, and the peak memory of all its processes.

    Memory is the summed proportional set size, which is slow to read and is polled every 0.5 s.
    """
    start, peak_bytes, cpu_before = time.perf_counter(), 0, psutil.Process().cpu_times()
    log_path = output_directory / "output.log"
    with log_path.open("w") as log:
        process = psutil.Popen(command, cwd=output_directory, stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):  # a child exited after it was listed
                processes = [process, *process.children(recursive=True)]
                peak_bytes = max(
                    peak_bytes, sum(member.memory_full_info().pss for member in processes)
                )
            with suppress(psutil.TimeoutExpired):
                process.wait(0.5)
    if process.wait():
        sys.exit(f"{command} exited with status {process.returncode}: see {log_path}")
    cpu_after = psutil.Process().cpu_times()
    cpu_seconds = sum(cpu_after[2:4]) - sum(cpu_before[2:4])
    return {
        "wall_s": time.perf_counter() - start,
        "cpu_s": cpu_seconds,
        "peak_gb": peak_bytes / 1e9,
    }


def run_studies(output_directory, studies, *flags):
    (output_directory / "study.yaml").write_text(yaml.safe_dump({"studies": studies}))
    command = [sys.executable, "-m", "selectbench", "run", "study.yaml", "--cores", "2", *flags]
    return measure_command(command, output_directory)


def read_stage_seconds(output_directory, study):
    """Return each rule's seconds, summed over its jobs, from their benchmark files."""
    root = output_directory / "results" / study / "benchmarks"
    jobs = [
        (path.relative_to(root).parts[0].removesuffix(".tsv"), pd.read_csv(path, sep="\t")["s"][0])
        for path in root.rglob("*.tsv")
    ]
    return pd.DataFrame(jobs, columns=["rule", "s"]).groupby("rule")["s"].sum().to_dict()


def read_result_table(output_directory, study, name):
    return pd.read_csv(output_directory / "results" / study / "tables" / f"{name}.tsv", sep="\t")
