"""Benchmark feature selection for clinical prediction."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from selectbench.api import StudyResult, run_study
    from selectbench.methods.exclusive_lasso import ExclusiveLasso
    from selectbench.methods.grasp import GRASP
    from selectbench.methods.registry import make_selector
    from selectbench.methods.varfs import VaRFS
    from selectbench.models.archive import load_model
    from selectbench.preprocessing.transformer import TablePreprocessor
    from selectbench.solver import fit_path

__version__ = "0.1.0"
__all__ = [
    "GRASP",
    "ExclusiveLasso",
    "StudyResult",
    "TablePreprocessor",
    "VaRFS",
    "fit_path",
    "load_model",
    "make_selector",
    "run_study",
]

# Imported on first use: a command or a cluster job imports only what it needs.
_MODULE_BY_NAME = {
    "GRASP": "methods.grasp",
    "StudyResult": "api",
    "TablePreprocessor": "preprocessing.transformer",
    "run_study": "api",
    "ExclusiveLasso": "methods.exclusive_lasso",
    "VaRFS": "methods.varfs",
    "fit_path": "solver",
    "load_model": "models.archive",
    "make_selector": "methods.registry",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
