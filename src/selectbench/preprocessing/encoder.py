"""Filters, winsorising, imputation, one-hot coding and z-scores, fitted on training rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Floats, Ints, Labels, iter_column_blocks
from selectbench.columns import Columns
from selectbench.config.preprocess import PreprocessConfig
from selectbench.preprocessing.winsorising import compute_limits

_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns variables into the columns of a matrix. Every field has one entry per column.

    A factor has one dummy for each level but its most frequent one, the reference. A missing
    level, and one that the training rows did not have, count as the reference.

    Attributes
    ----------
    level : the level that a dummy marks, or None for a numeric variable.
    reference : the level that a dummy is compared with, or None.
    fill : what replaces a missing number: the training median.
    mean, scale : of the clipped and filled training column.
    lower, upper : the winsorising limits, which are infinite for a column that is not clipped.
    """

    variable: Labels
    level: Labels
    reference: Labels
    fill: Floats
    mean: Floats
    scale: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def fit(
        cls,
        predictors: pd.DataFrame,
        config: PreprocessConfig,
        groups: Mapping[str, str] | None = None,
        keep: Collection[str] = (),
    ) -> Self:
        """Fit to training rows. A constant or empty variable is dropped, even from ``keep``."""
        names = predictors.columns.to_numpy(object)
        is_factor = _is_factor(predictors)
        parts = [_fit_numeric(predictors, np.flatnonzero(~is_factor), config)]
        parts += [
            _fit_factor(predictors.iloc[:, j].array, int(j)) for j in np.flatnonzero(is_factor)
        ]
        index, missing, raw_scale, level, reference, fill, mean, scale, lower, upper = map(
            np.concatenate, zip(*parts, strict=True)
        )
        kept = predictors.columns.isin(keep)[index]
        usable = (scale > 0) & (kept | (missing <= config.max_missing))
        if config.most_variable:
            ranked = np.flatnonzero(usable & ~kept & ~is_factor[index])
            group = _get_groups(names[index[ranked]], groups or {})
            rank = pd.Series(-raw_scale[ranked]).groupby(group).rank(method="first")
            usable[ranked[rank > config.most_variable]] = False
        order = np.flatnonzero(usable)[np.argsort(index[usable], kind="stable")]
        fields = (names[index], level, reference, fill, mean, scale, lower, upper)
        return cls(*(values[order] for values in fields))

    @property
    def names(self) -> Labels:
        """The columns' names: the variable's, or ``variable=level`` for a dummy."""
        names = self.variable.copy()
        dummies = pd.notna(self.level)
        names[dummies] = self.variable[dummies] + "=" + self.level[dummies]
        return names

    def describe_columns(self, groups: Mapping[str, str], keep: Collection[str]) -> Columns:
        kept = pd.Index(self.variable).isin(keep)
        return Columns(self.names, self.variable, _get_groups(self.variable, groups), kept)

    def select_variables(self, variables: Iterable[str]) -> Self:
        """Return the encoder for tables that have only ``variables``."""
        mask = pd.Index(self.variable).isin(list(variables))
        return type(self)(*(values[mask] for values in vars(self).values()))

    def transform(self, predictors: pd.DataFrame) -> Floats:
        """Return the z-scored matrix, in column order. Variables are found by name."""
        index = predictors.columns.get_indexer(pd.Index(self.variable))
        if (index < 0).any():
            raise KeyError(f"variables not in the table: {set(self.variable[index < 0])}")
        X = np.empty((len(predictors), len(index)), order="F")
        is_dummy = pd.notna(self.level)
        for block in _split_columns(np.flatnonzero(~is_dummy), len(X)):
            values = _to_matrix(predictors, index[block])
            values = np.where(np.isnan(values), self.fill[block], values)
            X[:, block] = values.clip(self.lower[block], self.upper[block], out=values)
        for j in np.flatnonzero(is_dummy):
            X[:, j] = predictors[self.variable[j]].array == self.level[j]
        X -= self.mean
        X /= self.scale
        return X

    def serialise(self) -> dict[str, Any]:
        """Return the saved model's ``columns``. The keys are part of the file format."""
        return {
            "variable": self.variable.tolist(),
            "level": self.level.tolist(),
            "reference": self.reference.tolist(),
            "fill": self.fill.tolist(),
            "mean": self.mean.tolist(),
            "scale": self.scale.tolist(),
            "lower": [limit if limit > -np.inf else None for limit in self.lower.tolist()],
            "upper": [limit if limit < np.inf else None for limit in self.upper.tolist()],
        }

    @classmethod
    def deserialise(cls, state: Mapping[str, Any]) -> Self:
        """Invert ``serialise``. Format 1 has no limits."""
        no_limits = [None] * len(state["variable"])
        arrays = [
            *(np.array(state[key], object) for key in ("variable", "level", "reference")),
            *(np.array(state[key], float) for key in ("fill", "mean", "scale")),
            np.fmax(np.array(state.get("lower", no_limits), float), -np.inf),
            np.fmin(np.array(state.get("upper", no_limits), float), np.inf),
        ]
        return cls(*arrays)


def _is_factor(predictors: pd.DataFrame) -> Bools:
    return np.array([isinstance(dtype, pd.CategoricalDtype) for dtype in predictors.dtypes], bool)


def _get_groups(variables: Labels, groups: Mapping[str, str]) -> Labels:
    return np.array([groups.get(name, "") for name in variables], object)


def _split_columns(columns: Ints, row_count: int) -> list[Ints]:
    return [columns[block] for block in iter_column_blocks((row_count, len(columns)), _BLOCK_CELLS)]


def _to_matrix(predictors: pd.DataFrame, indices: Ints) -> Floats:
    # A fixed memory order makes sums round identically for any block layout of the table.
    return np.asfortranarray(predictors.iloc[:, indices].to_numpy(float))


def _fit_numeric(
    predictors: pd.DataFrame, indices: Ints, config: PreprocessConfig
) -> tuple[Labels, ...]:
    missing, raw_scale, fill, mean, scale = np.zeros((5, len(indices)))
    lower, upper = np.full(len(indices), -np.inf), np.full(len(indices), np.inf)
    for block in _split_columns(np.arange(len(indices)), len(predictors)):
        values = _to_matrix(predictors, indices[block])
        ordered = np.sort(values, axis=0)  # missing values sort last
        is_missing = np.isnan(values)
        counts = len(values) - is_missing.sum(axis=0)
        last, column = np.maximum(counts - 1, 0), np.arange(len(block))
        fill[block] = (ordered[last // 2, column] + ordered[(last + 1) // 2, column]) / 2
        values = np.where(is_missing, fill[block], values)
        if config.most_variable:  # It ranks by the variance before winsorising.
            raw_scale[block] = values.std(axis=0)
        if config.winsorise:
            lower[block], upper[block] = compute_limits(ordered, counts, config.winsorise)
            values.clip(lower[block], upper[block], out=values)
        missing[block], mean[block] = (len(values) - counts) / len(values), values.mean(axis=0)
        # A constant's computed deviation can be a rounding error above zero.
        scale[block] = np.where(ordered[0] < ordered[last, column], values.std(axis=0), 0)
    none = np.full(len(indices), None)
    return indices, missing, raw_scale, none, none, fill, mean, scale, lower, upper


def _fit_factor(factor: pd.Categorical, index: int) -> tuple[Labels, ...]:
    counts = np.bincount(factor.codes + 1, minlength=len(factor.categories) + 2)
    missing, counts = counts[0] / len(factor), counts[1:]
    mode = counts.argmax()
    dummy_codes = np.setdiff1d(np.flatnonzero(counts), [mode])
    levels, ones = factor.categories.to_numpy(object), np.ones(len(dummy_codes), int)
    frequency = counts[dummy_codes] / len(factor)
    scale = np.sqrt(frequency * (1 - frequency))
    return (
        index * ones,
        missing * ones,
        scale,
        levels[dummy_codes],
        levels[mode * ones],
        0.0 * ones,
        frequency,
        scale,
        -np.inf * ones,
        np.inf * ones,
    )
