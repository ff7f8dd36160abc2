from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from selectbench import load_model, run_study
from selectbench.errors import InputError
from selectbench.models.archive import save_model
from selectbench.preprocessing import preprocessor


@dataclass(frozen=True)
class DistanceFromMedian:
    """A toy step that turns a U-shaped effect into a linear one."""

    name = "distance"
    medians: dict

    @classmethod
    def fit(cls, predictors, config):
        return cls(predictors.median().to_dict())

    def transform(self, predictors):
        return (predictors - pd.Series(self.medians)).abs()

    def select_variables(self, variables):
        return type(self)({name: self.medians[name] for name in variables})

    def serialise(self):
        return self.medians

    @classmethod
    def deserialise(cls, state):
        return cls(state)


def test_registered_step_reaches_selection_training_and_predict(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(10, 1, (300, 8)), columns=list("abcdefgh"))
    frame["y"] = 4 * np.abs(frame["a"] - 10) - 3 + rng.logistic(size=300) > 0
    keys = {"outcome": "y", "methods": [{"name": "lasso", "n_features": 1}], "bootstrap": 0}

    def get_auc(result):
        return result.tables["performance"].query("metric == 'auc'")["estimate"].item()

    assert get_auc(run_study(frame, progress=False, **keys)) < 0.62
    with monkeypatch.context() as patch:
        patch.setattr(preprocessor, "STEP_TYPES", [DistanceFromMedian])
        result = run_study(frame, progress=False, **keys)
        save_model(result.model, tmp_path / "model.zip")
        model = load_model(tmp_path)

    assert set(result.tables["selection"]["variable"]) == {"a"}
    assert get_auc(result) > 0.8
    low, middle, high = model.predict(
        pd.DataFrame({"a": frame["a"].median() + np.array([-2, 0, 2])})
    )["prediction"]
    assert low == pytest.approx(high)
    assert middle < 0.2 < 0.8 < high
    with pytest.raises(InputError, match="distance"):
        load_model(tmp_path)  # The step is no longer registered.
