"""Seeded, stratified subsampling of a cohort's rows and columns, for trial runs."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Labels
from selectbench.cohort.outcome_parsing import ParsedOutcome
from selectbench.cohort.type_inference import TypedColumns
from selectbench.readers.drop_reasons import DropReason
from selectbench.seeds import derive_seed


def sample_rows(parsed: ParsedOutcome, count: int, site: Labels | None, seed: int) -> ParsedOutcome:
    """Sample about ``count`` rows, stratified by outcome and site."""
    strata = parsed.outcome.strata
    if site is not None:
        strata = strata + (strata.max() + 1) * pd.factorize(site)[0]
    mask = _sample_stratified_mask(strata, count, derive_seed(seed, "sample", "rows"))
    return replace(
        parsed,
        table=parsed.table.select_rows(mask, "in the random sample"),
        outcome=parsed.outcome.take(mask),
        components={name: values[mask] for name, values in parsed.components.items()},
    )


def sample_columns(
    typed: TypedColumns,
    count: int | None,
    groups: Mapping[str, str],
    keep: Collection[str],
    seed: int,
) -> pd.DataFrame:
    """Return about ``count`` variables, stratified by group, and those in ``keep``.

    The other variables are added to ``typed.dropped``.
    """
    names = typed.predictors.columns
    if count is None or count >= len(names):
        return typed.predictors
    strata = pd.factorize(pd.Index([groups.get(name, "") for name in names]))[0]
    mask = _sample_stratified_mask(strata, count, derive_seed(seed, "sample", "columns"))
    mask = mask | names.isin(keep)
    typed.dropped |= dict.fromkeys(names[~mask], DropReason.NOT_SAMPLED)
    return typed.predictors.loc[:, mask]


def _sample_stratified_mask(strata: Labels, count: int, seed: int) -> Bools:
    """Select the fraction ``count / len(strata)`` of each stratum, and at least one element."""
    draws = pd.Series(np.random.default_rng(seed).random(len(strata))).groupby(strata)
    quota = np.maximum(1, np.round(draws.transform("size") * count / len(strata)))
    return (draws.rank() <= quota).to_numpy()
