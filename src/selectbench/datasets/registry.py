"""Defaults and metadata of the named cohorts and the simulators, available without loading them.

Runs are planned with this module, so it does not import pandas.
"""

from selectbench.config.data import (
    DataConfig,
    ExclusiveLassoDesign,
    RadiomicsDesign,
    VariabilityConfig,
)
from selectbench.datasets.microarray import MICROARRAY_COHORTS
from selectbench.datasets.radmlbench import RADMLBENCH_COHORTS
from selectbench.datasets.simulated_outcomes import EXPONENTIAL_MODEL, get_outcome_model
from selectbench.datasets.spec import DatasetSpec
from selectbench.datasets.survset import SURVSET_COHORTS
from selectbench.errors import InputError, suggest_name
from selectbench.records import DatasetMetadata
from selectbench.tasks import BINARY, SURVIVAL

DOWNLOADED_COHORTS = {
    "nhanes": DatasetSpec(
        {
            "outcome": {"time": "months", "event": "dead", "binary_at": 60},
            "exclude": ["cycle"],
            "external": {"later_cycles": {"where": {"cycle": {"min": 2011}}}},
        },
        DatasetMetadata(BINARY.name, 26270, 88, groups=True),
        "NHANES 2001-2014 and its linked mortality files to 2019, from the US National Center for "
        "Health Statistics. For statistical analysis only; no attempt may be made to identify a "
        "participant.",
    ),
    "bladder": DatasetSpec(
        {
            "outcome": {"time": "time", "event": "status", "positive": [1, 2]},
            "groups": {"clinical": ["age", "female", "T1", "gradehigh"], "genes": ["SEQ*"]},
        },
        DatasetMetadata(SURVIVAL.name, 301, 1385, groups=True),
        "Bladder cancer, GEO series GSE5479 (Dyrskjot et al. 2007).",
    ),
    "glioma": DatasetSpec(
        {
            "outcome": "Target",
            "site": {"column": "ID", "pattern": "^[A-Za-z]+"},
            "exclude": ["IDHmt_*", "IDHwt_*", "Gp0*"],  # suspected of being made from the label
        },
        DatasetMetadata(BINARY.name, 168, 663, sites=4, sources=("site",)),
        "Glioma MRI radiomics and IDH mutation (Arita et al. 2018), from radMLBench.",
        "Sites are inferred from the letters that start each ID.",
    ),
    "ispy2": DatasetSpec(
        {"outcome": "pCR", "include": ["original_*", "log_*"]},
        DatasetMetadata(
            BINARY.name,
            301,
            200,
            groups=True,
            sources=("perturbation", "interphase", "interobserver"),
        ),
        "Breast MRI radiomics of the I-SPY2 trial with published ICCs, from the repository "
        "MK-2206-Image-Biomarker-Discovery.",
    ),
    **MICROARRAY_COHORTS,
    **RADMLBENCH_COHORTS,
}

COHORTS_BY_KEY = {"builtin": SURVSET_COHORTS, "download": DOWNLOADED_COHORTS}
"""The named cohorts, by the key of the ``data`` section that takes their names."""

RETEST_CREDIT = "Prostate MRI test-retest radiomics (Schwier et al. 2019)."


def get_dataset_spec(data: DataConfig) -> DatasetSpec | None:
    """Return the spec of a named or simulated cohort, or None for a user's tables."""
    design = data.simulate
    if isinstance(design, ExclusiveLassoDesign):
        metadata = DatasetMetadata(
            SURVIVAL.name,
            design.rows * design.replicates,
            design.features,
            groups=True,
            replicates=design.replicates,
        )
        return DatasetSpec({"outcome": EXPONENTIAL_MODEL.config}, metadata)
    if isinstance(design, RadiomicsDesign):
        metadata = DatasetMetadata(
            design.outcome,
            design.rows * design.replicates,
            design.features,
            design.sites,
            groups=True,
            sources=("site", "retest"),
            replicates=design.replicates,
        )
        outcome = get_outcome_model(design.outcome).config
        return DatasetSpec({"outcome": outcome, "site": "site"}, metadata)
    for key in COHORTS_BY_KEY:
        if name := getattr(data, key):
            return _get_named_spec(key, name)
    return None


def _get_named_spec(key: str, name: str) -> DatasetSpec:
    specs = COHORTS_BY_KEY[key]
    if name in specs:
        return specs[name]
    advice = suggest_name(name, specs)
    for valid_key, valid_names in COHORTS_BY_KEY.items():
        for valid_name in valid_names:
            if name.casefold() in (valid_name.casefold(), valid_name.casefold().split("/")[-1]):
                advice = f"Did you mean '{valid_key}: {valid_name}'?"
    raise InputError(f"data.{key}: unknown cohort {name!r}. {advice}")


def apply_defaults(data: DataConfig) -> DataConfig:
    """Fill unset keys from the cohort's spec. ``exclude`` and ``external`` are merged instead."""
    if (spec := get_dataset_spec(data)) is None:
        return data
    # Validation requires a source. Only the keys of ``spec.defaults`` are read from the result.
    defaults = DataConfig.model_validate({"builtin": "rhc", **spec.defaults})
    outcome = defaults.outcome
    assert outcome is not None
    unset_keys = [key for key in spec.defaults if getattr(data, key) in (None, ())]
    update = {key: getattr(defaults, key) for key in unset_keys}
    update["exclude"] = (*defaults.exclude, *outcome.columns, *data.exclude)
    update["external"] = defaults.external | data.external
    return data.model_copy(update=update)


def get_variability_configs(data: DataConfig) -> dict[str, VariabilityConfig | None]:
    """Return the study's variability sources. None marks one that the cohort's loader supplies."""
    spec, declared = get_dataset_spec(data), data.variability
    defaults: dict[str, VariabilityConfig | None] = dict.fromkeys(
        spec.metadata.sources if spec else ()
    )
    if "site" in defaults or (data.has_sites and declared is None):
        defaults["site"] = VariabilityConfig(measure="is")
    if declared is None:
        return defaults
    configs = defaults | declared if declared else {}
    return {name: config for name, config in configs.items() if declared.get(name, True)}
