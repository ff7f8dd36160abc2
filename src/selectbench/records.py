"""The records that stages pass to each other."""

from dataclasses import dataclass, field
from typing import Any

from selectbench.arrays import Floats, Ints
from selectbench.tasks import TASKS, Prediction, Task

TEST_COHORT = "test"
"""The cohort name of held-out rows of the main table."""

INNER_COHORT = "inner"
"""The cohort name of training rows, each predicted by a pipeline that did not see it."""


@dataclass(frozen=True)
class DatasetMetadata:
    """The properties of a study's data against which its methods and models are checked."""

    task_name: str
    rows: int
    variables: int
    sites: int = 0
    groups: bool = False
    keep: bool = False
    sources: tuple[str, ...] = ()
    replicates: int = 1

    @property
    def task(self) -> Task:
        return TASKS[self.task_name]


@dataclass(frozen=True, eq=False)
class Split:
    """Rows of the main table.

    Attributes
    ----------
    name : ``"1"``, ``"2"``, ..., or ``"final"``.
    inner : the inner fold of each training row, from 0.
    site : the site that is held out, if one is.
    """

    name: str
    train: Ints
    test: Ints
    inner: Ints
    repeat: int = 1
    site: str = ""


@dataclass(frozen=True, eq=False)
class ResamplingPlan:
    """A study's splits.

    Attributes
    ----------
    kind : ``holdout``, ``kfold``, ``subsample``, ``site`` or ``replicate``.
    final : the split that trains on all development rows. Its fits score the external cohorts
        and one of them is saved. Under ``holdout`` it is the one outer split; otherwise it is
        an extra split with no test rows.
    times : for survival outcomes, the times at which curves are predicted; the last is the horizon.
    """

    kind: str
    outer: tuple[Split, ...]
    final: Split
    times: Floats | None = None

    @property
    def splits(self) -> tuple[Split, ...]:
        return self.outer if self.final in self.outer else (*self.outer, self.final)


@dataclass(frozen=True)
class Selection:
    """The variables that one method selected from one set of training rows.

    Attributes
    ----------
    variables, scores : best first; a higher score is better.
    candidates : the number of variables that were available.
    coef, intercept : a penalised selector's own fit, by encoded column, on the scale of the
        preprocessed matrix. If the outcome has ``class_labels``, a value is a tuple by class.
    kkt, converged : the solver's certificate, over every fit that the selection depends on.
    notes : messages for the report.
    """

    variables: tuple[str, ...]
    scores: tuple[float, ...]
    candidates: int
    coef: dict[str, float] | dict[str, tuple[float, ...]] | None = None
    intercept: float | tuple[float, ...] = 0.0
    kkt: float | None = None
    converged: bool = True
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class SplitSelection:
    """``inner[k]`` was chosen without inner fold k. It is empty unless the study needs it.

    Under consensus ``inner[k]`` is itself a consensus, and ``folds[k]`` is the single selection
    without fold k that voted for ``outer``. Otherwise the two are the same.
    """

    split: str
    outer: Selection
    inner: tuple[Selection, ...] = ()
    folds: tuple[Selection, ...] = ()


@dataclass(frozen=True, eq=False)
class CohortPrediction:
    """One fit's prediction for one cohort.

    Attributes
    ----------
    cohort : ``TEST_COHORT``, ``INNER_COHORT`` or the name of an external cohort.
    rows : the row indices in the main table, or in the external table.
    """

    cohort: str
    rows: Ints
    prediction: Prediction


@dataclass(frozen=True, eq=False)
class FitRecord:
    """One model, fitted to one method's selection on one split.

    Attributes
    ----------
    settings : the rows of the ``tuning`` table: the tuned hyperparameters and then, if the task
        uses one, the ``threshold``.
    """

    model: str
    split: str
    predictions: tuple[CohortPrediction, ...]
    settings: dict[str, Any] = field(default_factory=dict)
    converged: bool = True
    notes: tuple[str, ...] = ()
