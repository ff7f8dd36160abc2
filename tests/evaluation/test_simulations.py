"""The table of simulated studies."""

import numpy as np
import pandas as pd
import pytest

from selectbench.evaluation.simulations import tabulate_simulations


def make_tables(se, models=("own",)):
    recovery = pd.DataFrame({"metric": ["f1", "sensitivity", "fdr"], "estimate": [0.8, 0.9, 0.3]})
    scores = pd.DataFrame({"metric": ["ibs"] * 3 + ["c_index"], "estimate": [0.1, 0.2, 0.6, 0.7]})
    return {
        "recovery": recovery.assign(method="lasso", se=se),
        "split_performance": pd.concat(
            scores.assign(method="lasso", model=model) for model in models
        ),
    }


def test_replicates_have_means_and_standard_errors():
    table = tabulate_simulations({"replicates": make_tables(0.01), "folds": make_tables(np.nan)})
    assert set(table["study"]) == {"replicates"}
    assert list(table["metric"]) == ["f1", "fdr", "ibs"]
    assert list(table["estimate"]) == pytest.approx([0.8, 0.3, 0.3])
    assert list(table["se"]) == pytest.approx([0.01, 0.01, (0.14 / 2 / 3) ** 0.5])


def test_ibs_is_omitted_with_several_models():
    assert "ibs" not in set(
        tabulate_simulations({"a": make_tables(0.01, ("own", "cox"))})["metric"]
    )


def test_table_is_empty_without_replicates():
    assert tabulate_simulations({"folds": make_tables(np.nan)}).empty
