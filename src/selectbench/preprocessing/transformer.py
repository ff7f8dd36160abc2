"""A study's preprocessing as a scikit-learn transformer of raw DataFrames."""

from pathlib import Path
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from selectbench.arrays import Labels
from selectbench.cohort.alignment import align_predictors, get_variable_levels
from selectbench.cohort.non_predictors import get_name_drop_reasons
from selectbench.cohort.table import Table
from selectbench.cohort.type_inference import check_has_predictors, infer_column_types
from selectbench.columns import VARIABLES_ATTRIBUTE
from selectbench.config.loading import validate_section
from selectbench.config.preprocess import PreprocessConfig
from selectbench.preprocessing.preprocessor import fit_preprocessor
from selectbench.readers.sheet import from_frame

_DEFAULTS = PreprocessConfig()


class TablePreprocessor(TransformerMixin, BaseEstimator):
    """Types, winsorises, imputes, dummy-codes and z-scores a DataFrame, as a study does.

    The parameters are the keys of the config's ``preprocess``. The output is a DataFrame from which
    a selectbench selector reads which dummies belong to one variable.

    Attributes
    ----------
    dropped_ : the reason for each input column that is not a predictor, such as an identifier.
    """

    def __init__(
        self,
        *,
        max_missing: float = _DEFAULTS.max_missing,
        most_variable: int | None = _DEFAULTS.most_variable,
        winsorise: float | None = _DEFAULTS.winsorise,
    ) -> None:
        self.max_missing = max_missing
        self.most_variable = most_variable
        self.winsorise = winsorise

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to the training rows ``X``. ``y`` is ignored."""
        config = validate_section(PreprocessConfig, self.get_params(), (), Path())
        table = _make_table(X)
        names = table.sheet_by_column
        dropped = get_name_drop_reasons(names) | table.sheets[0].dropped
        typed = infer_column_types(table, [name for name in names if name not in dropped], {})
        typed.dropped = dropped | typed.dropped
        check_has_predictors(table.source, typed)
        preprocessor = fit_preprocessor(typed.predictors, config)
        variables = pd.unique(preprocessor.encoder.variable)
        self._preprocessor = preprocessor.select_variables(variables)
        self._levels = get_variable_levels(typed.predictors[variables])
        self.dropped_ = {
            name: str(reason) for name, reason in typed.dropped.items()
        } | dict.fromkeys(
            typed.predictors.columns.difference(variables),
            "constant, or removed by max_missing or most_variable",
        )
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Return the encoded columns. Variables are found by name, and others are ignored."""
        names, encoder = self.get_feature_names_out(), self._preprocessor.encoder
        predictors, _ = align_predictors(_make_table(X), self._levels)
        matrix = self._preprocessor.transform(predictors)
        encoded = pd.DataFrame(matrix, pd.DataFrame(X).index, names, copy=False)
        is_dummy = pd.notna(encoder.level)
        variables = dict(zip(names[is_dummy], encoder.variable[is_dummy], strict=True))
        encoded.attrs[VARIABLES_ATTRIBUTE] = variables
        return encoded

    def get_feature_names_out(self, input_features: Any = None) -> Labels:
        check_is_fitted(self)
        return self._preprocessor.encoder.names

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _make_table(X: Any) -> Table:
    return Table((from_frame("X", pd.DataFrame(X)),))
