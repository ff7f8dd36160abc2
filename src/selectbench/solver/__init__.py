"""Penalised regression paths with an optimality certificate. All inputs are plain arrays."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from selectbench.solver.losses import (
    CoxLoss,
    FineGrayLoss,
    LogisticLoss,
    Loss,
    MultinomialLoss,
    SquaredLoss,
    StratifiedLoss,
    make_loss,
)
from selectbench.solver.regression import Model, fit_model

if TYPE_CHECKING:
    from selectbench.solver.path import Path, PathSolver, compile_kernels, fit_path

__all__ = [
    "CoxLoss",
    "FineGrayLoss",
    "LogisticLoss",
    "Loss",
    "Model",
    "MultinomialLoss",
    "Path",
    "PathSolver",
    "SquaredLoss",
    "StratifiedLoss",
    "compile_kernels",
    "fit_model",
    "fit_path",
    "make_loss",
]


def __getattr__(name: str) -> Any:
    # Imported lazily: `path` imports numba, which is slow to load and which `fit_model` does not
    # need.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.path"), name)
