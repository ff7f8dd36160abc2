"""Validation of a selector's arguments: X, and the labels of rows and columns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from selectbench.arrays import Bools, Floats, Labels
from selectbench.columns import Columns, Variability
from selectbench.errors import InputError, format_list


def read_matrix(X: Any, estimator: Any) -> Floats:
    """Return X as finite floats, or raise an error that names a DataFrame's invalid columns."""
    values = X
    # scikit-learn's per-column check of a wide DataFrame takes longer than some methods do.
    if isinstance(X, pd.DataFrame) and all(
        dtype == np.float64 for dtype in set(X.dtypes.to_numpy())
    ):
        values = X.to_numpy()
    try:
        return check_array(
            values, dtype=np.float64, ensure_min_samples=2, estimator=estimator, input_name="X"
        )
    except (TypeError, ValueError) as error:
        if isinstance(X, pd.DataFrame) and (message := _describe_invalid_columns(X)):
            raise InputError(message) from error
        raise


def _describe_invalid_columns(X: pd.DataFrame) -> str | None:
    """Name the columns that are not numeric, else those with missing or infinite values."""
    text_names, incomplete_names = [], []
    for name, column in X.items():
        try:
            if not np.isfinite(column.astype(float)).all():
                incomplete_names.append(name)
        except TypeError, ValueError:
            text_names.append(name)
    if not text_names and not incomplete_names:
        return None
    cause = "non-numeric values" if text_names else "NaN or infinity"
    return (
        f"X contains {cause} in the columns {format_list(text_names or incomplete_names)}. Drop "
        "them, or put selectbench.TablePreprocessor() before the selector to encode and impute."
    )


def read_labels(labels: Any, n: int, name: str) -> Labels:
    """Return one label for each of `n` rows or columns."""
    values = np.asarray(labels, dtype=object)
    if values.shape != (n,):
        raise ValueError(f"{name} must hold {n} labels, but has shape {values.shape}.")
    if pd.isna(values).any():
        raise ValueError(f"{name} has missing labels.")
    return values


def make_default_columns(names: Labels) -> Columns:
    """Describe columns that are each a variable, in no group."""
    return Columns(names, names, np.full(len(names), "", object), np.zeros(len(names), bool))


def apply_column_overrides(
    columns: Columns, variables: Any, groups: Any, keep: Any, variability: Any
) -> Columns:
    """Return `columns` with each field overridden by the matching argument, unless it is None."""
    if variables is not None:
        variables = _align_by_name(variables, columns.name, "variables", columns.name)
        columns = replace(columns, variable=read_labels(variables, len(columns), "variables"))
    if groups is not None:
        groups = np.asarray(_align_by_name(groups, columns.name, "feature_groups", None), object)
        groups = np.where(pd.isna(groups), "", groups)
        columns = replace(columns, group=read_labels(groups, len(columns), "feature_groups"))
    if keep is not None:
        columns = replace(columns, keep=_read_keep(keep, columns))
    if variability is not None:
        columns = replace(columns, variability=_read_variability(variability, columns.name))
    return columns


def _is_named(values: Any, names: Labels) -> bool:
    """Whether values are to be matched with the columns by name, rather than by index."""
    indexed = (
        isinstance(values, pd.Series | pd.DataFrame) and values.index.inferred_type == "string"
    )
    return isinstance(values, Mapping) or (indexed and isinstance(names[0], str))


def _align_by_name(values: Any, names: Labels, parameter: str, default: Any) -> Any:
    if not _is_named(values, names):
        return values
    labels = pd.Series(values, dtype=object)
    if len(unknown := labels.index.difference(names)):
        raise ValueError(f"{parameter} names columns that X does not have: {format_list(unknown)}.")
    return np.where(pd.Index(names).isin(labels.index), labels.reindex(names), default)


def _read_keep(keep: Any, columns: Columns) -> Bools:
    requested = np.atleast_1d(np.asarray(keep))
    is_marked = np.zeros(len(columns), bool)
    if requested.dtype.kind in "biu":
        try:
            is_marked[requested] = True
        except IndexError as error:
            raise ValueError(
                f"keep is not a valid index or mask for the columns of X: {error}"
            ) from error
    elif unknown := sorted(set(requested) - {*columns.name, *columns.variable}):
        raise ValueError(f"keep names columns that X does not have: {format_list(unknown)}.")
    else:
        is_marked = pd.Index(columns.name).isin(requested) | pd.Index(columns.variable).isin(
            requested
        )
    return pd.Index(columns.variable).isin(columns.variable[is_marked])


def _read_variability(variability: Any, names: Labels) -> tuple[Variability, ...]:
    table = pd.Series(variability) if isinstance(variability, Mapping) else variability
    if _is_named(variability, names):
        if len(missing_names := pd.Index(names).difference(table.index)):
            raise ValueError(
                f"variability has no row for the columns {format_list(missing_names)}."
            )
        table = table.loc[names]
    scores = np.asarray(table, float)
    if scores.ndim not in (1, 2) or len(scores) != len(names):
        raise ValueError(
            f"variability must have shape ({len(names)}, sources), but has {scores.shape}."
        )
    if not (np.isfinite(scores) & (scores >= 0)).all():
        raise ValueError("variability must be finite and not negative: higher is worse, 0 is best.")
    scores = scores.reshape(len(names), -1)
    sources = table.columns if isinstance(table, pd.DataFrame) else range(scores.shape[1])
    return tuple(Variability(str(name), "given", scores[:, v]) for v, name in enumerate(sources))
