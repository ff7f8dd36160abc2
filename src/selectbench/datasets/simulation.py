"""Simulated cohorts whose true variables are known. docs/cohorts.md gives both designs in full."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from selectbench.arrays import Bools, Floats, Ints, Labels
from selectbench.cohort.model import GroundTruth
from selectbench.cohort.raw_dataset import RawDataset, VariabilityInput
from selectbench.cohort.table import Table, make_table
from selectbench.config.data import ColumnConfig, ExclusiveLassoDesign, RadiomicsDesign
from selectbench.datasets.simulated_outcomes import EXPONENTIAL_MODEL, get_outcome_model
from selectbench.readers.sheet import from_arrow
from selectbench.readers.size_limits import check_size
from selectbench.seeds import derive_seed

GROUP_SIZES = {1: (100,) * 5, 2: (15, 20, 85, 180, 200), 3: (5, 295, 10, 90, 100)}
SIGNALS_PER_GROUP = {
    1: {5: (1,) * 5, 10: (2,) * 5, 20: (4,) * 5},
    2: {5: (1,) * 5, 10: (1, 2, 1, 4, 2), 20: (2, 2, 1, 10, 5)},
    3: {5: (1,) * 5, 10: (1, 2, 1, 2, 4), 20: (2, 6, 4, 6, 2)},
}

FAMILIES = ("shape", "firstorder", "glcm", "glrlm", "glszm", "gldm")
FAMILY_CORRELATION = 0.3
UNSTABLE_FRACTION = 0.3
FRAGILE_LOADING = 0.6
# Standard deviations for a stable and an unstable feature. The clean signal's is 1.
SITE_SHIFT_SD = (0.05, 0.8)
READING_ERROR_SD = (0.2, 0.8)
FEATURE_MEAN = 3.0
RETESTED_FRACTION = 0.25


def simulate_dataset(design: ExclusiveLassoDesign | RadiomicsDesign, seed: int) -> RawDataset:
    """Simulate ``design``. A replicate depends only on ``seed`` and its own index."""
    check_size("simulate", design.rows * design.replicates, design.features)
    with threadpool_limits(1):  # Rounding in matrix products depends on the thread count.
        if isinstance(design, ExclusiveLassoDesign):
            return _simulate_exclusive_lasso(design, seed)
        return _simulate_radiomics(design, seed)


def compute_covariance(group: Ints) -> Floats:
    """Return 0.6^|i - j| within a group and 0.3^|i - j| between groups (paper, section 3.1)."""
    distance = np.abs(np.subtract.outer(*[np.arange(len(group))] * 2))
    return np.where(np.equal.outer(group, group), 0.6, 0.3) ** distance


def _simulate_exclusive_lasso(design: ExclusiveLassoDesign, seed: int) -> RawDataset:
    sizes = GROUP_SIZES[design.scenario]
    group = np.repeat(np.arange(len(sizes)), sizes)
    names = np.array([f"g{g + 1}_x{j + 1}" for j, g in enumerate(group)], object)
    cholesky_factor = np.linalg.cholesky(compute_covariance(group))
    cholesky_factor[np.abs(cholesky_factor) < 1e-18] = 0  # Subnormal numbers slow down the product.
    X = np.empty((design.rows * design.replicates, len(group)), order="F")
    outcomes, true_variables = [], []
    for replicate in range(design.replicates):
        rng, rows = (
            _make_generator(seed, replicate),
            slice(replicate * design.rows, (replicate + 1) * design.rows),
        )
        counts = enumerate(SIGNALS_PER_GROUP[design.scenario][design.signals])
        signal = np.concatenate(
            [rng.choice(np.flatnonzero(group == g), count, replace=False) for g, count in counts]
        )
        X[rows] = (cholesky_factor @ rng.standard_normal((len(group), design.rows))).T
        risk = X[rows, signal] @ rng.uniform(0.5, 1.5, len(signal))
        outcomes.append(EXPONENTIAL_MODEL.sample(risk, rng))
        true_variables.append(frozenset(names[signal]))
    truth = GroundTruth(np.repeat(np.arange(design.replicates), design.rows), tuple(true_variables))
    groups = {name: f"group{g + 1}" for name, g in zip(names, group, strict=True)}
    return RawDataset(
        _make_simulated_table(names, X, _concatenate_columns(outcomes)), groups=groups, truth=truth
    )


@dataclass(frozen=True, eq=False)
class _FeatureParameters:
    """The parameters of each radiomic feature, which all replicates and sites share."""

    family: Ints
    coef: Floats
    fragile: Bools
    unstable: Ints

    @classmethod
    def sample(cls, design: RadiomicsDesign, rng: Generator) -> _FeatureParameters:
        feature_count = design.features
        signal, fragile, _ = np.split(
            rng.permutation(feature_count), np.cumsum([design.signals, design.fragile])
        )
        coef, is_fragile = np.zeros(feature_count), np.isin(np.arange(feature_count), fragile)
        coef[signal] = rng.uniform(0.5, 1, len(signal)) * rng.choice([-1, 1], len(signal))
        # True features are unstable as often as any other, so penalising instability loses some.
        unstable = is_fragile | (rng.random(feature_count) < UNSTABLE_FRACTION)
        return cls(
            np.arange(feature_count) * len(FAMILIES) // feature_count,
            coef,
            is_fragile,
            unstable.astype(np.intp),
        )

    def sample_patients(
        self, site: Ints, rng: Generator, is_new_site: bool
    ) -> tuple[Floats, Floats]:
        """Return the features free of reading error, and each patient's risk."""
        family_factor = rng.standard_normal((len(site), len(FAMILIES)))[:, self.family]
        noise = rng.standard_normal(family_factor.shape)
        X = np.sqrt(FAMILY_CORRELATION) * family_factor + np.sqrt(1 - FAMILY_CORRELATION) * noise
        risk = X @ self.coef
        # A fragile feature correlates with the risk only at the development sites.
        latent_risk = rng.permutation(risk) if is_new_site else risk
        X[:, self.fragile] = (
            FRAGILE_LOADING * (latent_risk / risk.std())[:, None]
            + np.sqrt(1 - FRAGILE_LOADING**2) * noise[:, self.fragile]
        )
        shift = rng.normal(
            0, np.take(SITE_SHIFT_SD, self.unstable), (site.max() + 1, len(self.coef))
        )
        return X + shift[site] + FEATURE_MEAN, risk

    def add_reading_error(self, clean: Floats, rng: Generator) -> Floats:
        return clean + rng.normal(0, np.take(READING_ERROR_SD, self.unstable), clean.shape)


def _simulate_radiomics(design: RadiomicsDesign, seed: int) -> RawDataset:
    features = _FeatureParameters.sample(design, _make_generator(seed, "features"))
    families = [FAMILIES[family] for family in features.family]
    names = np.array([f"{family}_{j + 1}" for j, family in enumerate(families)], object)
    sample_outcome = get_outcome_model(design.outcome).sample
    site, rows = np.arange(design.rows) % design.sites, np.arange(design.rows)
    retested = rows[: int(design.rows * RETESTED_FRACTION)].repeat(2)
    readings, columns, retests = [], [], []
    for replicate in range(design.replicates):
        rng, ids = _make_generator(seed, replicate), rows + 1 + replicate * design.rows
        clean, risk = features.sample_patients(site, rng, is_new_site=False)
        readings.append(features.add_reading_error(clean, rng))
        sites = np.char.add("site", (site + 1).astype(str))
        columns.append({"id": ids, "site": sites, **sample_outcome(risk, rng)})
        retests.append((features.add_reading_error(clean[retested], rng), {"id": ids[retested]}))
    rng = _make_generator(seed, "new site")
    clean, risk = features.sample_patients(np.zeros_like(site), rng, is_new_site=True)
    new_ids = {"id": rows + 1 + design.replicates * design.rows}
    new_site = _make_simulated_table(
        names, features.add_reading_error(clean, rng), new_ids | sample_outcome(risk, rng)
    )
    retest = _make_simulated_table(
        names, np.vstack([X for X, _ in retests]), _concatenate_columns([ids for _, ids in retests])
    )
    true_variables = (frozenset(names[features.coef != 0]),) * design.replicates
    return RawDataset(
        _make_simulated_table(names, np.vstack(readings), _concatenate_columns(columns)),
        {"new_site": new_site},
        dict(zip(names, families, strict=True)),
        {"retest": VariabilityInput("icc", retest, has_repeats=True)},
        GroundTruth(np.repeat(np.arange(design.replicates), design.rows), true_variables),
    )


def _make_generator(seed: int, purpose: str | int) -> Generator:
    return np.random.default_rng(derive_seed(seed, "simulate", purpose))


def _concatenate_columns(parts: list[dict[str, Labels]]) -> dict[str, Labels]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _make_simulated_table(names: Labels, X: Floats, other_columns: Mapping[str, Labels]) -> Table:
    arrays = [pa.array(values) for values in (*other_columns.values(), *np.asfortranarray(X).T)]
    sheet = from_arrow("simulation", [*other_columns, *names], arrays)
    return make_table(sheet, ColumnConfig(column="id") if "id" in other_columns else None)
