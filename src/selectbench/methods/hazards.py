"""The option `hazard`: which hazard of a competing-risk outcome a method selects for."""

from typing import Literal

from selectbench.errors import InputError
from selectbench.methods.phrases import Phrase
from selectbench.tasks import COMPETING_RISKS, CompetingRisksOutcome, Outcome, SurvivalOutcome, Task

Hazard = Literal["subdistribution", "cause_specific"]

CAUSE_SPECIFIC_DESCRIPTION = Phrase(
    "for the cause-specific hazard, with competing events censored", options=("hazard",)
)


def check_hazard(hazard: Hazard, task: Task) -> None:
    """Raise `InputError` if `hazard` is set for a task without competing events."""
    if hazard == "cause_specific" and task != COMPETING_RISKS:
        raise InputError(
            f"'hazard: cause_specific' needs competing events, but the outcome is {task.name}."
        )


def convert_outcome(outcome: Outcome, hazard: Hazard) -> Outcome:
    """Return the outcome whose loss has `hazard`."""
    if hazard == "cause_specific" and isinstance(outcome, CompetingRisksOutcome):
        return outcome.to_cause_specific()
    if not isinstance(outcome, SurvivalOutcome):  # A subset of y may lack competing events.
        check_hazard(hazard, outcome.task)
    return outcome
