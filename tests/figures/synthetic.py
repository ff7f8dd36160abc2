"""Synthetic result tables, in the layout of docs/outputs.md and docs/figures.md."""

import json
from itertools import combinations, product

import numpy as np
import pandas as pd

from selectbench.layout import TABLES

TWELVE_METHODS = [
    *("grasp", "grasp_paper", "exclusive_lasso", "varfs", "varfs_paper", "lasso", "elastic_net"),
    *("sparse_group_lasso", "ipf_lasso", "mrmr_screened_top_five", "wilcoxon", "all_features"),
]
RADIOMICS_NAMES = [
    f"wavelet-LLH_gldm_SmallDependenceHighGrayLevelEmphasis_T2w_{index:02}" for index in range(50)
]


def make_tables(
    methods=("grasp", "varfs", "lasso"),
    models=("logistic",),
    cohorts=("test",),
    variables=tuple(f"x{index}" for index in range(12)),
    groups=("clinical", "texture", ""),
    empty_methods=(),
    metric="auc",
):
    """Return every table that a figure reads. Methods in ``empty_methods`` select nothing."""
    rng = np.random.default_rng(0)
    group_by_variable = dict(
        zip(variables, np.resize(np.array(groups, object), len(variables)), strict=True)
    )
    selections = {
        method: list(rng.permutation(variables)[: 0 if method in empty_methods else 10])
        for method in methods
    }
    tables = {table_name: pd.DataFrame(columns=columns) for table_name, columns in TABLES.items()}
    tables |= _make_performance_tables(methods, models, cohorts, metric, rng)
    tables |= _make_curve_tables(methods, models, cohorts, empty_methods, rng)
    tables |= _make_selection_tables(selections, group_by_variable, rng)
    return (
        tables
        | _make_shap_tables(selections, variables[0], rng)
        | _make_diagnostic_tables(methods[0], group_by_variable, rng)
    )


def _make_grid(**levels):
    return pd.DataFrame(product(*levels.values()), columns=list(levels))


def _add_estimates(table, rng, mean=0.75, column_name="estimate"):
    value = rng.normal(mean, 0.03, len(table))
    return table.assign(**{column_name: value}, lower=value - 0.03, upper=value + 0.05, note="")


def _make_performance_tables(methods, models, cohorts, metric, rng):
    pipelines = _make_grid(method=methods, model=models, cohort=cohorts, metric=[metric])
    pairs = pd.DataFrame(combinations(methods, 2), columns=["method", "reference"]).merge(
        _make_grid(model=models, cohort=cohorts, metric=[metric], test=["delong", "bootstrap"]),
        "cross",
    )
    sites = pipelines.merge(
        pd.DataFrame({"site": _make_site_names(methods), "n": [90, 40]}), "cross"
    )
    splits = _make_grid(method=methods, model=models, split=list("12345678"), metric=["ibs"])
    recommendation = _make_grid(method=methods, model=models, metric=[metric])
    recovery = _make_grid(method=methods, metric=["accuracy", "f1", "fdr"])
    return {
        "performance": _add_estimates(pipelines, rng).assign(horizon=np.nan),
        "comparisons": _add_estimates(pairs, rng, 0, "difference"),
        "site_performance": _add_estimates(sites, rng),
        "split_performance": _add_estimates(splits, rng, 0.15),
        "recommendation": recommendation.assign(
            recommended=recommendation.index == len(recommendation) // 2
        ),
        "recovery": _add_estimates(recovery, rng),
    }


def _make_site_names(methods):
    return ["University Hospital of the Northern District", methods[0]]


def _make_curve_tables(methods, models, cohorts, empty_methods, rng):
    pipelines = _make_grid(method=methods, model=models, cohort=cohorts)
    skill = pipelines.assign(skill=rng.uniform(0.3, 0.7, len(pipelines)))
    skill.loc[skill["method"].isin(empty_methods), "skill"] = 0.0

    def expand_pipelines(**grid):
        return skill.merge(_make_grid(**grid), "cross")

    calibration = expand_pipelines(predicted=np.linspace(0.05, 0.8, 10)).query(
        "skill > 0 or predicted > 0.75"
    )
    curves = expand_pipelines(risk_group=["low", "medium", "high"], time=np.arange(0, 1850, 20.0))
    curves = curves[(curves["skill"] > 0) | (curves["risk_group"] == "low")]
    hazard = curves["risk_group"].map({"low": 0.4, "medium": 1, "high": 2.5})
    survival = np.exp(-hazard * curves["time"] / 2000)
    method_sets = sorted({json.dumps(sorted(set(rng.choice(methods, 7)))) for _ in range(40)})
    errors = _make_grid(
        model=models,
        cohort=cohorts,
        error=["false_positive", "false_negative"],
        methods=method_sets,
    )
    return {
        "roc": expand_pipelines(fpr=np.linspace(0, 1, 102)).eval("tpr = fpr ** (1 - skill)"),
        "calibration": calibration.eval(
            "observed = predicted ** (0.6 + skill)\nlower = observed - 0.03\n"
            "upper = observed + 0.05"
        ),
        "decision": expand_pipelines(threshold=np.arange(1, 100) / 100).eval(
            "net_benefit = 0.3 * (1 - threshold) ** (3 - 3 * skill)\n"
            "treat_all = 0.3 - 0.7 * threshold / (1 - threshold)"
        ),
        "brier": expand_pipelines(time=np.linspace(1, 60, 30)).eval(
            "reference_brier = 0.03 * time ** 0.5\nbrier = reference_brier * (1 - skill / 2)"
        ),
        "kaplan_meier": curves.assign(
            survival=survival,
            lower=survival**1.2,
            upper=survival**0.8,
            at_risk=(123456 * survival).astype(int),
        ),
        "logrank": pipelines.assign(
            statistic=1234.5, df=2, p=np.where(skill["skill"] > 0, 1e-5, np.nan), note=""
        ),
        "errors": errors.assign(count=rng.geometric(0.01, len(errors))),
    }


def _make_selection_tables(selections, group_by_variable, rng):
    rows = [
        (method, variable, index, group_by_variable[variable])
        for method, selected in selections.items()
        for index, variable in enumerate(selected, 1)
    ]
    final = pd.DataFrame(rows, columns=["method", "variable", "rank", "group"])
    stability = [
        row
        for method, selected in selections.items()
        for row in (
            (method, "size", len(selected) * rng.uniform(0.5, 30), "outer splits"),
            (method, "nogueira", rng.uniform() if selected else np.nan, "outer splits"),
        )
    ]
    counts = _make_grid(
        method=selections, split=["1", "2"], group=sorted(set(group_by_variable.values()))
    )
    sizes = counts["method"].map(lambda method: len(selections[method]))
    return {
        "final_selection": final,
        "frequency": final.assign(frequency=1.1 - final["rank"] / 10),
        "importance": final[["method", "variable"]].assign(mean_abs_shap=1 / final["rank"]),
        "stability": pd.DataFrame(
            stability, columns=["method", "metric", "estimate", "over"]
        ).assign(note=""),
        "group_counts": counts.assign(selected=rng.integers(0, sizes + 1)),
    }


def _make_shap_tables(selections, variable, rng):
    non_empty_methods = [method for method, selected in selections.items() if selected]
    bins = _make_grid(method=non_empty_methods, x=np.linspace(100, 300, 20))
    shap = np.tanh((bins["x"].astype(float) - 170) / 50)
    noisy = shap + rng.normal(0, 0.05, len(bins))
    edges = np.linspace(90, 310, 31)
    thresholds = _make_grid(method=selections, variable=[variable])
    notes = [
        "one of 2 crossings" if selected else "not selected" for selected in selections.values()
    ]
    return {
        "shap_thresholds": thresholds.assign(threshold=170.25, note=notes),
        "shap_bins": bins.assign(shap=noisy, lower=noisy - 0.15, upper=noisy + 0.15),
        "shap_curves": bins.assign(lowess=shap),
        "shap_histogram": pd.DataFrame(
            {"left": edges[:-1], "right": edges[1:], "count": rng.integers(5, 50, 30)}
        ),
    }


def _make_diagnostic_tables(method, group_by_variable, rng):
    variables = pd.DataFrame(
        {"variable": list(group_by_variable), "group": list(group_by_variable.values())}
    )
    sources = pd.DataFrame(
        {"source": ["site", method], "measure": ["is", "cv"], "threshold": [0.25, 0.5]}
    )
    measured = variables.assign(
        metric="auc", discriminability=rng.uniform(0.5, 0.8, len(group_by_variable))
    )
    measured = measured.merge(sources, "cross")
    paths = variables.assign(
        level="", signal=variables.index < 3, end=rng.normal(size=len(group_by_variable))
    )
    paths = paths.merge(
        _make_grid(penalty=["exclusive", "lasso"], **{"lambda": np.geomspace(1, 0.01, 20)}), "cross"
    )
    grid = _make_grid(
        method=[method], beta=[0, 0.5, 5, 50], **{"lambda": np.geomspace(0.2, 0.002, 6)}
    )
    traces = _make_grid(
        sources=["all", "first"], algorithm=["plain", "accelerated"], iteration=range(300)
    )
    gap = (1.0 + traces["iteration"]) ** np.where(traces["algorithm"] == "plain", -1, -2)
    rates = _make_grid(step=[1, 0.5, 0.25], kappa=[1.5, 4, 30, 900])
    sizes = pd.DataFrame({"split": np.repeat(["1", "2"], 5), "size": [1, 2, 3, 4, 5] * 2})
    return {
        "variability": measured.assign(variability=rng.exponential(0.3, len(measured))),
        "paths": paths.assign(coef=-paths["end"] * np.log(paths["lambda"]) / 5),
        "varfs_grid": _add_estimates(grid, rng).assign(
            metric="auc", size=rng.integers(0, 99, len(grid))
        ),
        "projection_path": _add_estimates(sizes, rng).assign(
            method="projection", variable="age", metric="auc", selected=sizes["size"] == 3
        ),
        "convergence": traces.assign(objective=0.1 + gap, gap=gap),
        "convergence_rate": rates.eval("rate = 0.98 * (1 - step / kappa)"),
    }
