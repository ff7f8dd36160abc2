"""One table of the studies whose splits are independent simulated replicates."""

from collections.abc import Mapping

import pandas as pd

_COLUMNS = ["study", "metric", "method", "estimate", "se"]
_RECOVERY_METRICS = ["accuracy", "f1", "fdr"]


def tabulate_simulations(studies: Mapping[str, Mapping[str, pd.DataFrame]]) -> pd.DataFrame:
    """Return each method's mean recovery of the true variables, with its standard error.

    A study with one model and an integrated Brier score also gets rows for that score.
    """
    parts = []
    for study, tables in studies.items():
        recovery, scores = tables["recovery"].dropna(subset="se"), tables["split_performance"]
        if recovery.empty:
            continue
        study_parts = [recovery[recovery["metric"] == metric] for metric in _RECOVERY_METRICS]
        if scores["model"].nunique() == 1:
            ibs = scores[scores["metric"] == "ibs"].groupby(["metric", "method"], sort=False)
            study_parts.append(ibs["estimate"].agg(estimate="mean", se="sem").reset_index())
        parts += [part.assign(study=study)[_COLUMNS] for part in study_parts if len(part)]
    return pd.concat(parts) if parts else pd.DataFrame(columns=_COLUMNS)
