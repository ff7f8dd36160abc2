"""Small studies in their own directory, run through the real workflow."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

ROOT = Path(__file__).parent.parent

PLUG_IN = """
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from threadpoolctl import threadpool_info


class Mine(SelectorMixin, BaseEstimator):
    def fit(self, X, y):
        {body}
        self.n_features_in_ = X.shape[1]
        return self

    def _get_support_mask(self):
        return np.arange(self.n_features_in_) < 2
"""


def make_patients(n=150, seed=0):
    """Two true variables, noise, a factor, a site, and both kinds of outcome."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 6)).round(3), columns=[f"x{j}" for j in range(6)])
    risk = 1.5 * table["x0"] - 1.5 * table["x1"]
    table["x2"] = table["x2"].mask(rng.random(n) < 0.1)
    return table.assign(
        stage=rng.choice(["I", "II", "III"], n),
        hospital=rng.choice(["north", "south", "west"], n),
        died=np.where(risk + rng.logistic(size=n) > 0, "yes", "no"),
        months=(20 * rng.exponential(np.exp(-risk))).round(2),
        status=(rng.random(n) < 0.75).astype(int),
    )


@dataclass
class Project:
    path: Path

    @classmethod
    def create_binary(cls, path, **study):
        path.mkdir(exist_ok=True)
        make_patients().drop(columns=["months", "status"]).to_csv(path / "cohort.csv", index=False)
        data = {"path": "cohort.csv", "outcome": {"column": "died"}, "site": "hospital"}
        quick = {"methods": ["lasso", "all_features"], "diagnostics": {"enabled": False}}
        return cls(path).configure({"data": data, "bootstrap": 100} | quick | study)

    @property
    def study(self):
        return yaml.safe_load((self.path / "study.yaml").read_text())["studies"]["mine"]

    @property
    def results(self):
        return self.path / "results" / "mine"

    def configure(self, study):
        (self.path / "study.yaml").write_text(yaml.safe_dump({"studies": {"mine": study}}))
        return self

    def add_plug_in(self, body):
        (self.path / "my_methods.py").write_text(PLUG_IN.format(body=body))
        entry = {"name": "mine", "class": "my_methods.Mine"}
        self.configure(self.study | {"methods": ["lasso", "all_features", entry]})

    def build_command(self, *flags, cores=2):
        where = ["--snakefile", ROOT / "Snakefile", "--configfile", self.path / "study.yaml"]
        return [sys.executable, "-m", "snakemake", *flags, *where, "--cores", str(cores)]

    def run(self, *flags, cores=2, fails=False, prefix=(), env=None):
        """Run Snakemake, and return its output."""
        return self.execute([*prefix, *self.build_command(*flags, cores=cores)], fails, env)

    def run_cli(self, *flags, config="study.yaml", fails=False, env=None):
        """Call ``selectbench run``, and return its output."""
        command = [sys.executable, "-m", "selectbench", "run", config, "--cores", "2", *flags]
        return self.execute(command, fails, env)

    def execute(self, command, fails=False, env=None):
        completed = subprocess.run(
            command,
            cwd=self.path,
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (completed.returncode != 0) == fails, completed.stdout
        return completed.stdout

    def get_pending_jobs(self, **options):
        """The jobs that a run would start, by their logs' names, such as ``select/lasso/0``."""
        output = self.run("--dry-run", **options)
        return set(re.findall(r"log: results/(?:mine/)?logs/(\S+)\.log,", output))

    def read_table(self, name):
        return pd.read_csv(self.results / "tables" / f"{name}.tsv", sep="\t")

    def read_table_bytes(self):
        return {path.name: path.read_bytes() for path in (self.results / "tables").glob("*.tsv")}

    def read_result_bytes(self):
        """Return the content of every file under results/, by path."""
        paths = (self.path / "results").rglob("*")
        return {path.relative_to(self.path): path.read_bytes() for path in paths if path.is_file()}
