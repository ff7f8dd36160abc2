"""The installed versions of the libraries that compute results."""

from functools import cache
from importlib.metadata import distributions
from itertools import islice

NUMERICAL_LIBRARIES = (
    *("lifelines", "numba", "numpy", "optuna", "pandas", "scikit-learn", "scikit-survival"),
    *("scipy", "shap", "statsmodels", "survset", "xgboost", "xgboost-cpu"),
)
"""Upgrading one of these can change a number. XGBoost is installed under one of two names."""

READER_LIBRARIES = (
    *("charset-normalizer", "clevercsv", "pyarrow", "pyreadstat", "python-calamine", "rdata"),
)
"""Upgrading one of these can change how a user's file is read."""


@cache
def get_versions(*names: str) -> dict[str, str]:
    """Return the version of each library that is installed, in alphabetical order."""
    return {
        name: distribution.version
        for name in sorted(names)
        for distribution in islice(distributions(name=name), 1)
    }
