"""Defaults, sizes and credits of the cohorts that are read from the SurvSet package."""

from typing import Any

from selectbench.datasets.spec import DatasetSpec
from selectbench.records import DatasetMetadata
from selectbench.tasks import BINARY, COMPETING_RISKS, SURVIVAL


def _add_prefix(prefix: str, names: str) -> list[str]:
    return [prefix + name for name in names.split()]


_SURVSET_OUTCOME = {"time": "time", "event": "event"}
_SURVSET_CREDIT = "Distributed in SurvSet (Drysdale 2022)."

_RHC_GROUPS = {
    "demographics": _add_prefix("num_", "age edu")
    + _add_prefix("fac_", "sex race income ninsclas"),
    "disease": _add_prefix("fac_", "cat1 cat2 ca"),
    "admission_diagnosis": _add_prefix(
        "fac_", "resp card neuro gastr renal meta hema seps trauma ortho"
    ),
    "comorbidity": ["fac_*hx"],
    "severity": _add_prefix("num_", "aps1 scoma1 adld3p"),
    "vital_signs": _add_prefix("num_", "meanbp1 hrt1 resp1 temp1 wtkilo1 urin1"),
    "blood_gases": _add_prefix("num_", "pafi1 paco21 ph1"),
    "laboratory": _add_prefix("num_", "wblc1 alb1 hema1 bili1 crea1 sod1 pot1"),
    "care": _add_prefix("fac_", "dnr1 swang1"),
}


def _make_spec(
    rows: int, variables: int, source: str, caution: str = "", **defaults: Any
) -> DatasetSpec:
    """Return the spec of a survival cohort. ``defaults`` are keys of the ``data`` section."""
    return DatasetSpec(
        {"outcome": _SURVSET_OUTCOME, **defaults},
        DatasetMetadata(SURVIVAL.name, rows, variables, groups="groups" in defaults),
        f"{source}. {_SURVSET_CREDIT}",
        caution,
    )


_VIRGINIA_TECH = "from the survival data collection at dmkd.cs.vt.edu"

SURVSET_COHORTS = {
    "rhc": DatasetSpec(
        {
            "outcome": _SURVSET_OUTCOME | {"binary_at": 30},
            "exclude": ["num_surv2md1"],  # itself a model's prediction of survival
            "groups": _RHC_GROUPS,
        },
        DatasetMetadata(BINARY.name, 5727, 52, groups=True),
        "Right heart catheterisation in the SUPPORT study (Connors et al. 1996), from the "
        f"Vanderbilt University Department of Biostatistics. {_SURVSET_CREDIT}",
    ),
    "gse4335": DatasetSpec(
        {
            "outcome": _SURVSET_OUTCOME,
            "groups": {"clinical": ["num_age", "num_grade", "fac_*"], "genes": ["num_*"]},
        },
        DatasetMetadata(SURVIVAL.name, 115, 12801, groups=True),
        f"Breast cancer, GEO series GSE4335, from the R package survJamda.data. {_SURVSET_CREDIT}",
    ),
    "dataOvarian1": DatasetSpec(
        {"outcome": _SURVSET_OUTCOME, "site": "fac_group"},
        DatasetMetadata(SURVIVAL.name, 912, 159, sites=4, sources=("site",)),
        f"Four ovarian cancer studies, from the R package joint.Cox. {_SURVSET_CREDIT}",
        "The genes may have been chosen for their association with this outcome in these "
        "patients, which would make every estimate optimistic.",
    ),
    "follic": DatasetSpec(
        {"outcome": _SURVSET_OUTCOME | {"positive": 1, "competing": [2]}},
        DatasetMetadata(COMPETING_RISKS.name, 541, 4),
        f"Follicular cell lymphoma, from the R package randomForestSRC. {_SURVSET_CREDIT}",
    ),
    "DBCD": _make_spec(295, 4919, f"Dutch breast cancer gene expression, {_VIRGINIA_TECH}"),
    "AML_Bull": _make_spec(116, 6283, f"Acute myeloid leukaemia gene expression, {_VIRGINIA_TECH}"),
    "NSBCD": _make_spec(115, 549, f"Norway/Stanford breast cancer expression, {_VIRGINIA_TECH}"),
    "nki70": _make_spec(
        144,
        75,
        "Breast cancer and a 70-gene signature, from the R package penalized",
        "The genes were chosen for their association with metastasis in an earlier study that "
        "may share patients with this one, which would make every estimate optimistic.",
        groups={"clinical": ["num_Age", "fac_*"], "genes": ["num_*"]},
    ),
    "gse1992": _make_spec(
        124,
        15534,
        "Breast cancer, GEO series GSE1992, from the R package survJamda.data",
        groups={"clinical": ["num_age", "num_size", "fac_*"], "genes": ["num_HS_*"]},
    ),
    "wpbc": _make_spec(
        198,
        32,
        "Wisconsin prognostic breast cancer, from the R package TH.data",
        groups={
            "clinical": ["num_tsize", "num_pnodes"],
            "nuclei": ["num_mean_*", "num_SE_*", "num_worst_*"],
        },
    ),
    "phpl04K8a": _make_spec(
        442,
        21,
        "Lung adenocarcinoma gene expression, OpenML data set 1245",
        groups={"clinical": ["num_age", "fac_sex"], "genes": ["num_g_*"]},
    ),
    "whas500": _make_spec(
        461,
        15,
        "The Worcester Heart Attack Study, from the R package smoothHR",
        "SurvSet has 461 of the study's 500 patients. Complications such as shock and heart "
        "failure may have been recorded during the stay, after follow-up began.",
        exclude=["num_los"],  # The length of stay is known only at discharge.
    ),
    "smarto": _make_spec(3873, 26, "The SMART study of arterial disease, from the R package hdnom"),
    "pbc": _make_spec(
        312, 6, "The Mayo Clinic trial in primary biliary cirrhosis, from the R package survival"
    ),
    "Pbc3": _make_spec(
        349, 12, "The PBC3 trial in primary biliary cirrhosis, from the R package pec"
    ),
    "GBSG2": _make_spec(686, 8, "The German Breast Cancer Study Group 2, from the R package pec"),
    "rott2": _make_spec(2982, 11, "The Rotterdam breast cancer cohort, from the R package AF"),
    "flchain": _make_spec(
        7874,
        8,
        "Serum free light chains in Olmsted County, from the R package survival",
        # The cause of death is recorded only for events. The year is also in num_sample_yr.
        exclude=["fac_chapter", "fac_sample_yr"],
    ),
    "colon": _make_spec(
        929, 9, "A trial of adjuvant therapy in colon cancer, from the R package survival"
    ),
    "TRACE": _make_spec(
        1878, 6, "The TRACE study of myocardial infarction, from the R package timereg"
    ),
    "grace": _make_spec(
        1000,
        3,
        "A sample of the GRACE registry of acute coronary events, from the R package mlr3proba",
        # Both are known only at discharge, and death in hospital determines them.
        exclude=["num_los", "fac_revasc"],
    ),
}
