"""The scikit-learn interface of all selectors, and the order in which refinements apply."""

import warnings
from collections.abc import Collection
from dataclasses import fields, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags, Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from selectbench.arrays import Bools, Floats, standardise
from selectbench.columns import VARIABLES_ATTRIBUTE, Columns
from selectbench.descriptions import ComponentDescription
from selectbench.errors import InputError, format_list, suggest_name
from selectbench.methods import hazards, inputs, targets
from selectbench.methods.baselines import index_baselines
from selectbench.methods.parameters import check_value, declare_parameters, is_default
from selectbench.methods.phrases import Phrase, build_description
from selectbench.methods.problem import SelectionProblem, SelectionResult, mask_varying_columns
from selectbench.methods.refinements import (
    consensus,
    pruning,
    screening,
    site_baselines,
    stability_selection,
)
from selectbench.methods.registry import STUDY_PARAMETERS
from selectbench.records import DatasetMetadata
from selectbench.tasks import BINARY, COMPETING_RISKS, CONTINUOUS, MULTICLASS, SURVIVAL, Task
from selectbench.variability.measures import measure_site_variability

__all__ = ["ALL_TASKS", "Selector", "declare_parameters"]

ALL_TASKS = (BINARY, MULTICLASS, SURVIVAL, COMPETING_RISKS, CONTINUOUS)
"""Listed by name, so that a further task is refused until the methods support it."""


@declare_parameters
class Selector(SelectorMixin, BaseEstimator):
    """The base of every selector. A method implements `_select` and `_describe_method`.

    Refinements apply in this order: site baselines, screening, the method (on half samples, under
    stability selection), pruning, and consensus over folds of all that.

    Parameters
    ----------
    n_features : int, optional
        How many variables the method chooses, counting those in `keep`. Refinements may then
        remove some. By default, the method's own rule sets the size.
    random_state : int, RandomState or None
    variables : labels, one per column, optional
        Columns that share a label, such as a factor's dummies, are chosen together as one variable.
    feature_groups : labels, one per column, or a mapping from column name, optional
        The declared groups. None or "" is no group.
    keep : names, indices or a mask, optional
        Columns that are always selected and never penalised.
    variability : array of shape (p,) or (p, sources), or a table indexed by column name, optional
        Higher is worse. `fit(X, y, site=labels)` adds the instability across sites.
    continuous, multiclass : bool
        Whether numbers in y are a quantity or class codes. 3 to 10 distinct integers need one.
    hazard : {"subdistribution", "cause_specific"}
        With competing risks: Fine and Gray's loss, or Cox's with competing events censored.
    sources : list of str, optional
        The sources of variability to read. By default, all.
    screen : bool, float or mapping from source to float
        First drop the variables whose variability is above a threshold.
    stability : bool
        Complementary-pairs stability selection, with `stability_pairs` pairs of half samples.
        It keeps what at least `stability_threshold` of them choose, and expects at most
        `max_false` false selections.
    prune : "ebic", optional
        Backward elimination by the extended BIC, with an unpenalised refit.
    consensus : {"all", "frequency", "mean_rank"}, optional
        Select without each of five folds in turn, and combine the selections.

    Attributes
    ----------
    selected_, scores_ : the chosen variables, best first, and their scores.
    coef_, intercept_ : the method's own fit, in the units of X; None if it has none. For K
        classes they have the shapes (p, K) and (K,), in the order of `class_labels_`.
    loss_ : the name of that fit's loss.
    kkt_, converged_ : the solver's certificate over every fit that the selection depends on.
    notes_ : caveats on the result, for the report.
    frequency_, false_selection_bound_ : with `stability`; see the properties.
    """

    n_features: NonNegativeInt | None = None
    random_state: Any = 0
    variables: Any = None
    feature_groups: Any = None
    keep: Any = None
    variability: Any = None
    continuous: bool = False
    multiclass: bool = False
    hazard: hazards.Hazard = "subdistribution"
    sources: Annotated[list[str], Field(min_length=1)] | None = None
    screen: bool | NonNegativeFloat | dict[str, NonNegativeFloat] = False
    stability: bool = False
    stability_pairs: Annotated[int, Field(ge=1, le=1_000)] = 50
    stability_threshold: Annotated[float, Field(gt=0.5, le=1)] = 0.75
    max_false: PositiveFloat = 1.0
    prune: Literal["ebic"] | None = None
    consensus: Literal["all", "frequency", "mean_rank"] | None = None

    tasks: ClassVar[tuple[Task, ...]] = (BINARY, SURVIVAL, CONTINUOUS)
    """The supported tasks. By default, those with one linear predictor and one kind of event."""

    reads_outcome: ClassVar[bool] = True
    """Whether the set that `_select` returns depends on the outcome."""

    seed_label: ClassVar[str | None] = None
    """The label from which a study derives this method's seeds, if not its own label."""

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        """Select from `problem`, in which at least one variable is not a must-keep variable."""
        raise NotImplementedError

    def _describe_method(self) -> Phrase:
        """Return the method's name in the report, with its references."""
        raise NotImplementedError

    def _describe_default_size(self) -> list[Phrase]:
        """Describe the rule that sets the size without `n_features` and `stability`."""
        return []

    def _get_reported_options(self) -> dict[str, Any]:
        """Return the options that the description lists even at their default values."""
        return {}

    @property
    def frequency_(self) -> Floats:
        """By column, the fraction of half samples that selected its variable."""
        return self._get_detail("frequency")

    @property
    def false_selection_bound_(self) -> float:
        """Stability selection's bound on the expected number of false selections."""
        return self._get_detail("false_selection_bound")

    def _get_detail(self, key: str) -> Any:
        """Return `SelectionResult.details[key]` of the last fit, or raise `AttributeError`."""
        check_is_fitted(self, "support_")
        if key not in self._details:
            raise AttributeError(f"the last fit of {type(self).__name__} did not compute {key}_.")
        return self._details[key]

    @property
    def reads_variability(self) -> bool:
        return self.screen is not False

    @property
    def has_coefficients(self) -> bool:
        """Whether `fit` sets `coef_` to an array."""
        return self.prune is not None and self.consensus is None

    @property
    def has_own_model(self) -> bool:
        """Whether `coef_` predicts the outcome. One cause's hazard gives no incidence."""
        return self.has_coefficients and self.hazard != "cause_specific"

    def describe(self) -> ComponentDescription:
        """Return the method's name, references and settings, from its parameter values."""
        changed_options = {
            option.name: getattr(self, option.name)
            for option in fields(self)
            if option.name not in STUDY_PARAMETERS
            and not is_default(getattr(self, option.name), option.default)
        }
        return build_description(
            self._describe_method(),
            [*self._describe_size(), *self._describe_refinements()],
            self._get_reported_options() | changed_options,
        )

    def _describe_size(self) -> list[Phrase]:
        if self.n_features is None:
            return [] if self.stability else self._describe_default_size()
        noun = "variable" if self.n_features == 1 else "variables"
        return [Phrase(f"set to choose {self.n_features:,} {noun}", options=("n_features",))]

    def _describe_refinements(self) -> list[Phrase]:
        phrases = [hazards.CAUSE_SPECIFIC_DESCRIPTION] if self.hazard == "cause_specific" else []
        if self.screen is not False:
            phrases.append(screening.describe_screening(self.screen))
        if self.stability:
            phrases.append(stability_selection.DESCRIPTION)
        if self.prune:
            phrases.append(pruning.DESCRIPTION)
        if self.consensus:
            phrases.append(consensus.describe_consensus(self.consensus))
        return phrases

    def check_options(self) -> None:
        """Raise `InputError` for an invalid value, or options that contradict each other."""
        for option in fields(self):
            check_value(option.name, option.type, getattr(self, option.name))
        if self.continuous and self.multiclass:
            raise InputError("'continuous' and 'multiclass' cannot both be true.")

    def check_study(self, metadata: DatasetMetadata) -> None:
        """Raise `InputError` if the method or an option does not apply to a study's data."""
        self._check_task(metadata.task)
        hazards.check_hazard(self.hazard, metadata.task)
        if self.reads_variability and not metadata.sources:
            raise InputError(
                "it needs a source of variability. Name data.site or add data.variability."
            )
        for option in ("stability_pairs", "stability_threshold", "max_false"):
            if getattr(self, option) != getattr(Selector, option) and not self.stability:
                raise InputError(f"{option!r} needs 'stability: true'.")
        if self.sources and not self.reads_variability:
            raise InputError("'sources' has no effect here. Add 'screen: true', or remove it.")
        self._check_sources(metadata.sources)

    def check_names(self, variables: Collection[Any], groups: Collection[Any]) -> None:
        """Raise `InputError` if an option names a variable or group that the data do not have."""

    def _check_task(self, task: Task) -> None:
        if task not in self.tasks:
            raise InputError(
                f"{type(self).__name__} does not support {task.name} outcomes. It supports "
                f"{format_list(supported.name for supported in self.tasks)}."
            )

    def _check_sources(self, known_names: tuple[str, ...]) -> None:
        for name in self.sources or ():
            if name not in known_names:
                raise InputError(
                    f"unknown source of variability {name!r}. {suggest_name(name, known_names)}"
                )
        for name in self.screen if isinstance(self.screen, dict) else ():
            if name not in (active_names := self.sources or known_names):
                raise InputError(
                    f"'screen' has no source {name!r}. {suggest_name(name, active_names)}"
                )

    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        *,
        columns: Columns | None = None,
        site: ArrayLike | None = None,
        patients: ArrayLike | None = None,
        baselines: ArrayLike | None = None,
    ) -> Self:
        """Select variables.

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            Numbers with none missing. They are z-scored internally, and X is never changed.
        y : array of shape (n,)
            A structured array of (event, time) is survival, or competing risks if an event code
            is 2. Two values are binary, more text labels are multiclass, and other numbers are
            continuous. For 3 to 10 distinct integers, see `continuous` and `multiclass`.
        columns : Columns, optional
            Each column's variable, group, must-keep flag and variability, in one object.
        site : labels, one per row, optional
            For methods that read variability, instability across these sites is a source, "site".
        patients : labels, one per row, optional
            Rows of one patient stay on one side of every internal split.
        baselines : labels, one per row, optional
            Sites within which rows are compared. Each has its own baseline and column means.

        Raises
        ------
        InputError
            If an option is invalid, or the task of y is not in `tasks`.

        Warns
        -----
        ConvergenceWarning
            If the solver missed its tolerance.
        """
        self.check_options()
        matrix = inputs.read_matrix(X, self)
        validate_data(self, X if hasattr(X, "columns") else matrix, skip_check_array=True)
        n, p = matrix.shape
        outcome = targets.read_outcome(y, n, self.continuous, self.multiclass)
        outcome = hazards.convert_outcome(outcome, self.hazard)
        self._check_task(outcome.task)
        outcome, outcome_mean, outcome_scale = outcome.standardise()
        Z, mean, scale = standardise(matrix)
        rows = np.arange(n) if patients is None else inputs.read_labels(patients, n, "patients")
        problem = SelectionProblem(
            Z,
            outcome,
            self._resolve_columns(columns, X, p),
            pd.factorize(rows)[0],
            self._get_seed(),
            None if site is None else inputs.read_labels(site, n, "site"),
        )
        if baselines is not None:
            labels = inputs.read_labels(baselines, n, "baselines")
            problem = replace(problem, baselines=index_baselines(labels, problem.patients))
        if columns is None:  # A study checks the names earlier, before preprocessing removes any.
            self.check_names(problem.columns.variable, problem.columns.group)
        result = self._run_selection(problem)
        self._store_result(problem, result)
        self.coef_: Floats | None = None
        self.intercept_: Any = 0.0
        if self.has_coefficients:
            coef, intercept = result.coef, result.intercept
            if coef is None:
                coef = problem.make_zero_coef()
                intercept = replace(problem, baselines=None).loss.compute_null_intercept()
            self.coef_ = (outcome_scale * coef.T / scale).T
            if problem.loss.has_intercept:
                intercept = outcome_mean + outcome_scale * intercept - mean @ self.coef_
                self.intercept_ = intercept if outcome.class_labels else float(intercept)
        return self

    def _resolve_columns(self, columns: Columns | None, X: Any, p: int) -> Columns:
        if columns is None:
            names = getattr(self, "feature_names_in_", None)
            columns = inputs.make_default_columns(np.arange(p) if names is None else names)
            if isinstance(X, pd.DataFrame) and (variables := X.attrs.get(VARIABLES_ATTRIBUTE)):
                labels = [variables.get(name, name) for name in columns.name]
                columns = replace(columns, variable=np.array(labels, object))
        if len(columns) != p:
            raise ValueError(f"columns describes {len(columns)} columns, but X has {p}.")
        return inputs.apply_column_overrides(
            columns, self.variables, self.feature_groups, self.keep, self.variability
        )

    def _get_seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _store_result(self, problem: SelectionProblem, result: SelectionResult) -> None:
        self._details = result.details
        self.loss_ = result.loss or problem.outcome.task.loss
        self.class_labels_ = problem.outcome.class_labels
        self.support_ = problem.mask_columns(result.variables)
        self.selected_ = problem.columns.variable[problem.first_column[result.variables]]
        self.scores_, self.notes_ = result.scores, result.notes
        self.kkt_, self.converged_ = result.kkt, result.converged
        if not result.converged and result.kkt is not None:
            message = f"A fit did not converge. The largest KKT residual is {result.kkt:.2g}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _run_selection(self, problem: SelectionProblem) -> SelectionResult:
        if self.consensus:
            return consensus.run_consensus(
                self._run_with_refinements, problem, self.consensus, self.n_features
            )
        return problem.run_on_columns(self._run_with_refinements, mask_varying_columns(problem.X))

    def _run_with_refinements(self, problem: SelectionProblem) -> SelectionResult:
        if self.reads_variability:
            problem = self._resolve_sources(problem)  # Before centring hides the sites' levels.
        if problem.baselines is not None and (self.reads_outcome or self.prune):
            return site_baselines.run_within_sites(self._screen_select_and_prune, problem)
        return self._screen_select_and_prune(problem)

    def _screen_select_and_prune(self, problem: SelectionProblem) -> SelectionResult:
        method = self._run_stability_selection if self.stability else self._run_method
        if self.screen is False:
            result = method(problem)
        else:
            result = screening.run_with_screening(method, problem, self.screen)
        return pruning.prune_by_ebic(problem, result) if self.prune else result

    def _resolve_sources(self, problem: SelectionProblem) -> SelectionProblem:
        sources = problem.columns.variability
        if problem.site is not None:
            strata = problem.outcome.strata
            sources += (measure_site_variability(problem.X, problem.site, strata, problem.seed),)
        self._check_sources(tuple(source.name for source in sources))
        active = tuple(
            source for source in sources if not self.sources or source.name in self.sources
        )
        return replace(problem, columns=replace(problem.columns, variability=active))

    def _run_stability_selection(self, problem: SelectionProblem) -> SelectionResult:
        settings = stability_selection.StabilitySettings(
            self.stability_pairs, self.stability_threshold, self.max_false
        )
        size = settings.compute_size(problem) if self.n_features is None else self.n_features
        return stability_selection.run_stability_selection(
            self._copy_with_size(size)._run_method, problem, settings
        )

    def _copy_with_size(self, size: int) -> Self:
        return replace(self, n_features=size)

    def _run_method(self, problem: SelectionProblem) -> SelectionResult:
        return problem.select_kept() if problem.is_kept.all() else self._select(problem)

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
