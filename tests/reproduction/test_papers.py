"""A reduced version of the papers' studies, run through the workflow."""

import os

import pandas as pd
import pytest
import yaml
from studies import ROOT, Project

from selectbench.config.loading import read_yaml
from selectbench.reproduction.claims import Verdict, get_verdict

# By the start of the claim's text. These are the verdicts of the reduced studies, which differ
# from those in results/reference. Claims with a bound close to their bar are not listed.
EXPECTED_VERDICTS = {
    "Selects fewer variables": Verdict.REPRODUCED,
    "The printed form selects fewer variables": Verdict.NOT_REPRODUCED,
    "Is more stable": Verdict.REPRODUCED,
    "Predicts as well in an external cohort": Verdict.NOT_REPRODUCED,
    "Has the best selection F1": Verdict.INCONCLUSIVE,
    "Has the lowest FDR": Verdict.INCONCLUSIVE,
    "Has the lowest IBS in all nine settings": Verdict.INCONCLUSIVE,
    "The printed form has a higher AUC": Verdict.INCONCLUSIVE,
    "Several sources of variability": Verdict.INCONCLUSIVE,
    "The accelerated algorithm": Verdict.REPRODUCED,
}


def reduce_study(name, study):
    """Return ``study`` with fewer rows, replicates, splits, trials and bootstrap resamples."""
    data, split = dict(study["data"]), dict(study["split"])
    if "replicates" in data.get("simulate", {}):
        data["simulate"] = data["simulate"] | {"replicates": 2, "rows": 300}
    if name.startswith("grasp"):
        data["sample"], split["inner_folds"] = {"rows": 1500}, 3
    split |= {key: 2 for key in ("repeats", "folds") if key in split}
    models = [model | {"trials": 2} if "trials" in model else model for model in study["models"]]
    return study | {"data": data, "split": split, "models": models, "bootstrap": 50}


def check_verdicts(claims):
    assert claims["measured"].notna().all()
    for row in claims.itertuples():
        assert row.verdict == get_verdict(row.measured, row.lower, row.upper, row.bar), row.claim
    verdicts = {
        prefix: set(claims["verdict"][claims["claim"].str.startswith(prefix)])
        for prefix in EXPECTED_VERDICTS
    }
    assert verdicts == {prefix: {verdict} for prefix, verdict in EXPECTED_VERDICTS.items()}


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("CI"), reason="takes minutes; set CI=1 to run it")
def test_reduced_studies_give_expected_verdicts(shared, tmp_path):
    config = read_yaml(ROOT / "config" / "papers.yaml")
    config["studies"] = {
        name: reduce_study(name, study)
        for name, study in config["studies"].items()
        if "scenario" not in name or name.endswith("1-5")
    }
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    Project(tmp_path).run("snapshot", env={"SELECTBENCH_MIRROR": str(shared / "mirror")})

    snapshot = tmp_path / "results" / "reference"
    claims = pd.read_csv(snapshot / "claims.tsv", sep="\t")
    assert claims["claim"].tolist() == [claim["claim"] for claim in config["claims"]]
    check_verdicts(claims)
    study_names = {path.parent.parent.name for path in snapshot.glob("*/tables/*")}
    assert study_names == set(config["studies"])
    assert not any("id" in pd.read_csv(path, sep="\t") for path in snapshot.rglob("*.tsv"))
