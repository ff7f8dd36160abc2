"""The kinds of limitation that a report can state, and their text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from selectbench.report.citations import Citations


class LimitationKind(StrEnum):
    """The values are those in ``summary.json``. docs/report.md gives each one's condition."""

    SIMULATED_DATA = auto()
    DATA_CAUTION = auto()
    SUSPECTED_LEAKAGE = auto()
    FITS_NOT_CONVERGED = auto()
    FINAL_MODEL_NOT_CONVERGED = auto()
    FEW_EVENTS = auto()
    FEW_PATIENTS = auto()
    MANY_VARIABLES = auto()
    UNSTABLE_SELECTION = auto()
    PARTLY_STABLE_SELECTION = auto()
    EMPTY_SELECTIONS = auto()
    SELECTION_BIAS = auto()
    NO_INTERVAL = auto()
    UNDEFINED_METRICS = auto()
    WORSE_IN_EXTERNAL_DATA = auto()
    FIXED_SITES = auto()
    NO_EXTERNAL_COHORT = auto()
    POOR_CALIBRATION = auto()
    POOR_SURVIVAL_PROBABILITIES = auto()
    COLLINEAR_VARIABLES = auto()
    MISSING_VALUES = auto()

    @property
    def heading(self) -> str:
        return _TEMPLATES[self].heading


@dataclass(frozen=True)
class Limitation:
    """A limitation that applies to a study.

    Attributes
    ----------
    values : the fields of the text template of ``kind``.
    references : the works to cite at the template's field ``citation``.
    """

    kind: LimitationKind
    values: Mapping[str, str | int] = field(default_factory=dict)
    references: tuple[str, ...] = ()


class LimitationText(NamedTuple):
    heading: str
    body: str


def render_limitation(limitation: Limitation, cite: Citations) -> LimitationText:
    heading, template = _TEMPLATES[limitation.kind]
    citation = cite(*limitation.references)
    return LimitationText(heading, template.format(**limitation.values, citation=citation))


_STABILITY_TEMPLATE = (
    "Across the {resamples}, Nogueira's index{citation} is {stability}, where 1 means the same "
    "variables every time and 0 a random pick. Another sample would probably give a different list."
)
_TEMPLATES = {
    LimitationKind.SIMULATED_DATA: LimitationText(
        "Simulated data",
        "These results show how the methods behave under the simulator's assumptions. "
        "They say nothing about real patients.",
    ),
    LimitationKind.DATA_CAUTION: LimitationText("About these data", "{caution}"),
    LimitationKind.SUSPECTED_LEAKAGE: LimitationText(
        "Nearly perfect prediction",
        "That is rare in clinical data. Check that no selected variable was recorded after "
        "the outcome or derived from it.",
    ),
    LimitationKind.FITS_NOT_CONVERGED: LimitationText(
        "Not converged",
        "{failed_count:,} of {fits} did not converge, in {methods}; {recommended_count} of them in "
        "the chosen pipeline. Their selections or predictions may be inexact.",
    ),
    LimitationKind.FINAL_MODEL_NOT_CONVERGED: LimitationText(
        "Final model not converged", "Its effects and predictions may be inexact."
    ),
    LimitationKind.FEW_EVENTS: LimitationText(
        "Few events",
        "Performance rests on {counts}. A precise estimate usually takes at least "
        "{min_count}{citation}.",
    ),
    LimitationKind.FEW_PATIENTS: LimitationText(
        "Few patients", "Performance rests on {counts}, so it is imprecise."
    ),
    LimitationKind.MANY_VARIABLES: LimitationText(
        "Many variables for the data",
        "The final model has {variables} for {information}. With fewer than {min_count} per "
        "variable{citation}, its effects are unreliable.",
    ),
    LimitationKind.UNSTABLE_SELECTION: LimitationText("Unstable selection", _STABILITY_TEMPLATE),
    LimitationKind.PARTLY_STABLE_SELECTION: LimitationText(
        "Partly stable selection", _STABILITY_TEMPLATE
    ),
    LimitationKind.EMPTY_SELECTIONS: LimitationText(
        "Empty selections",
        "Nothing was selected by {methods}. Such a split is scored with the same prediction for "
        "every patient.",
    ),
    LimitationKind.SELECTION_BIAS: LimitationText(
        "Optimistic estimate",
        "The pipeline was picked on the patients that score it, and no correction for that "
        "could be computed.",
    ),
    LimitationKind.NO_INTERVAL: LimitationText(
        "No interval", "The uncertainty of the {metric} is unknown.{advice}"
    ),
    LimitationKind.UNDEFINED_METRICS: LimitationText(
        "Undefined metrics",
        "The chosen pipeline has no value for {metrics}. The notes under the tables say why.",
    ),
    LimitationKind.WORSE_IN_EXTERNAL_DATA: LimitationText(
        "Worse in external data",
        "In {cohorts}, the whole interval of the {metric} is worse than the internal estimate of "
        "{estimate}.",
    ),
    LimitationKind.FIXED_SITES: LimitationText(
        "Only these sites",
        "The estimate gives the {site_count} sites equal weight, whatever their size. "
        "Its interval is for their average: a new site may well fall outside it.",
    ),
    LimitationKind.NO_EXTERNAL_COHORT: LimitationText(
        "No external cohort",
        "Training and test patients come from the same source. Performance at another "
        "hospital, or in later years, is often worse.",
    ),
    LimitationKind.POOR_CALIBRATION: LimitationText(
        "Poor calibration", "The predicted risks cannot be taken at face value: {estimates}."
    ),
    LimitationKind.POOR_SURVIVAL_PROBABILITIES: LimitationText(
        "Poor survival probabilities",
        "At the horizon, the Brier score is worse than that of one Kaplan-Meier curve for "
        "everyone: {scores}. Do not quote a patient's predicted survival.",
    ),
    LimitationKind.COLLINEAR_VARIABLES: LimitationText(
        "Collinear variables",
        "In the training sets, the largest variance inflation factor among them was {vif}. "
        "Do not read their effects one by one.",
    ),
    LimitationKind.MISSING_VALUES: LimitationText(
        "Missing values",
        "Many patients lack {variables}. Each gap was filled with the training median or "
        "commonest level.",
    ),
}
