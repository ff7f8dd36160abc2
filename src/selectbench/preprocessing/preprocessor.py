"""The one composition of preprocessing, for selection, training, diagnostics and saved models."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from selectbench.arrays import Floats
from selectbench.config.preprocess import PreprocessConfig
from selectbench.preprocessing.encoder import Encoder
from selectbench.preprocessing.step import Step
from selectbench.preprocessing.winsorising import describe_winsorising

STEP_TYPES: list[type[Step]] = []
"""The steps that transform the whole table, in order. The encoder then winsorises its columns."""


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Fitted ``steps``, followed by the ``encoder``, which also describes the output columns."""

    steps: tuple[Step, ...]
    encoder: Encoder

    def transform(self, predictors: pd.DataFrame) -> Floats:
        """Return the z-scored matrix. Variables are found by name."""
        for step in self.steps:
            predictors = step.transform(predictors)
        return self.encoder.transform(predictors)

    def select_variables(self, variables: Iterable[str]) -> Self:
        """Return the preprocessor for tables that have only ``variables``."""
        names = list(variables)
        steps = tuple(step.select_variables(names) for step in self.steps)
        return type(self)(steps, self.encoder.select_variables(names))

    def serialise(self) -> dict[str, Any]:
        """Return the saved model's ``steps`` and ``columns``."""
        steps = [{"name": step.name, "state": step.serialise()} for step in self.steps]
        return {"steps": steps, "columns": self.encoder.serialise()}

    @classmethod
    def deserialise(cls, state: Mapping[str, Any]) -> Self:
        """Invert ``serialise``. An unknown step raises ``KeyError``."""
        types = {step_type.name: step_type for step_type in STEP_TYPES}
        steps = tuple(types[step["name"]].deserialise(step["state"]) for step in state["steps"])
        return cls(steps, Encoder.deserialise(state["columns"]))


def fit_preprocessor(
    predictors: pd.DataFrame,
    config: PreprocessConfig,
    groups: Mapping[str, str] | None = None,
    keep: Collection[str] = (),
) -> Preprocessor:
    """Fit the steps that ``config`` enables, and then the encoder, to training rows.

    Parameters
    ----------
    groups : each variable's group, within which ``config.most_variable`` ranks.
    keep : the variables that ``config``'s filters do not remove.
    """
    steps = []
    for step_type in STEP_TYPES:
        if (step := step_type.fit(predictors, config)) is not None:
            steps.append(step)
            predictors = step.transform(predictors)
    return Preprocessor(tuple(steps), Encoder.fit(predictors, config, groups, keep))


def describe_steps(config: PreprocessConfig) -> list[str]:
    """Return a sentence for the report's methods section on each step that ``config`` enables."""
    sentences = [step_type.describe(config) for step_type in STEP_TYPES]
    if config.winsorise:
        sentences.append(describe_winsorising(config.winsorise))
    return [sentence for sentence in sentences if sentence]
