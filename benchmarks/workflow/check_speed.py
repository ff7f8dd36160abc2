"""CPU time and peak memory of ``selectbench check`` on generated CSV files.

Usage: python benchmarks/workflow/check_speed.py DIRECTORY. The files (1.5 GB) are kept for reuse.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

SHAPES = [(1000, 30), (100, 55_000), (400_000, 100), (500, 100_000), (400_000, 200)]


def write_table(path: Path, row_count: int, column_count: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(column_count, row_count)).round(5)
    X[::7, ::11] = np.nan
    table = {
        "id": np.char.add("P", np.arange(row_count).astype(str)),
        "months": rng.exponential(20, row_count).round(2),
        "died": rng.integers(0, 2, row_count),
        "sex": rng.choice(["Male", "Female"], row_count),
    } | {f"g{j}": pa.array(values, from_pandas=True) for j, values in enumerate(X)}
    csv.write_csv(pa.table(table), path, csv.WriteOptions(batch_size=20_000))


def main(output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    print("rows\tcolumns\tfile_mb\tcpu_s\tpeak_gb")
    for row_count, column_count in SHAPES:
        path, config_path = (
            output_directory / f"{row_count}x{column_count}.csv",
            output_directory / "study.yaml",
        )
        if not path.exists():
            write_table(path, row_count, column_count)
        data = {"path": path.name, "id": "id", "outcome": {"time": "months", "event": "died"}}
        config_path.write_text(json.dumps({"studies": {"study": {"data": data}}}))
        command = [Path(sys.executable).with_name("selectbench"), "check", config_path]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"selectbench check failed on {path} with wait status {status}")
        cpu_seconds, peak_gb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6
        measurements = (
            f"{value:.1f}" for value in (path.stat().st_size / 1e6, cpu_seconds, peak_gb)
        )
        print(row_count, column_count, *measurements, sep="\t", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
