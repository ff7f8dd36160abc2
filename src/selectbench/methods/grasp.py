"""GRASP, from "GRASP: GRoup-shApley feature Selection for Patients".

    loss / n + lambda * sum_g weight_g |b_g|_2        (eq. 5)

A group's weight falls with its SHAP importance in an XGBoost model (eq. 1 to 3), and the groups
with non-zero coefficients are kept (eq. 10). docs/methods.md says how the two forms differ.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from selectbench import references
from selectbench.arrays import Floats, Ints
from selectbench.errors import InputError
from selectbench.methods.base import declare_parameters
from selectbench.methods.importance.shap_importance import Importance, compute_shap_importance
from selectbench.methods.penalised.base import Penalised, PenaltyTerms, TuningCriterion
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult
from selectbench.records import DatasetMetadata

REFERENCE = (
    "Luo Y, Li S, Cao Z. GRASP: group-Shapley feature selection for patients. arXiv:2602.11084, "
    "2026."
)

_EPSILON = 1e-8


@declare_parameters
class GRASP(Penalised):
    """A group lasso whose weights come from SHAP values. It takes the parameters of `Penalised`.

    Parameters
    ----------
    form : {"sound", "printed"}
        "sound" has an intercept, and a penalty at the level that noise alone reaches. "printed"
        has no intercept and lambda = sd(E), as in the paper.
    weights : {"shap", "flat"}
        "flat" skips XGBoost, as an ablation of the SHAP weights.
    tau : float
        The scale of importance in eq. 3.
    use_groups : bool
        Whether a study's declared groups enter whole, instead of single variables. Passing
        `feature_groups` implies it.
    tune : {"deviance", "concordance"}, optional
        Cross-validate lambda, instead of using the form's formula.
    """

    form: Literal["sound", "printed"] = "sound"
    weights: Literal["shap", "flat"] = "shap"
    tau: PositiveFloat = 1.0
    use_groups: bool = False
    tune: TuningCriterion | None = None  # type: ignore[assignment]

    @property
    def importance_(self) -> Floats:
        """Mean |SHAP| by column."""
        return self._get_detail("importance")

    @property
    def weights_(self) -> Floats:
        """By column, its group's weight in eq. 3."""
        return self._get_detail("weights")

    def _describe_method(self) -> Phrase:
        cited = (REFERENCE, references.SHAP) if self.weights == "shap" else (REFERENCE,)
        if self.form == "printed":
            return Phrase("GRASP in its published form", cited, ("form",))
        if self.weights == "flat":
            return Phrase("GRASP without its SHAP weights", cited, ("weights",))
        return Phrase("GRASP, a group lasso weighted by SHAP values", cited)

    def _describe_default_size(self) -> list[Phrase]:
        if self.tune is None and self.form == "sound":
            return [Phrase("with a penalty set by formula at the level that noise alone reaches")]
        return super()._describe_default_size()

    def check_study(self, metadata: DatasetMetadata) -> None:
        super().check_study(metadata)
        if self.use_groups and not metadata.groups:
            raise InputError("'use_groups' needs data.groups.")

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        uses_declared_groups = self.use_groups or self.feature_groups is not None
        groups = (
            problem.index_groups(pool_ungrouped=False)
            if uses_declared_groups
            else problem.variable_index
        )
        is_penalised = ~problem.columns.keep
        importance = Importance(np.zeros(len(groups)), ())
        if self.weights == "shap":
            importance = compute_shap_importance(problem, validated=self.form == "sound")
        sizes = np.bincount(groups[is_penalised], minlength=groups.max() + 1)
        mean_shap = np.bincount(groups, importance.values * is_penalised) / sizes.clip(1)  # eq. 2
        weights = (np.exp(-mean_shap / self.tau) + _EPSILON) * (sizes > 0)
        weights /= weights.sum()  # eq. 3
        if self.form == "sound":
            variances = problem.compute_residual_components().var(axis=0)
            # For K classes, a column's score has K - 1 components, of unequal variance.
            dimension = 1 + variances[1:].sum() / (variances[0] or 1)
            levels = _compute_noise_levels(sizes, dimension)
            result = self._fit(problem, _make_group_terms(groups, weights * levels))
        else:
            result = self._fit_printed_form(
                problem, _make_group_terms(groups, weights) | {"intercept": False}
            )
        return result.add_notes(*importance.notes).add_details(
            importance=importance.values, weights=weights[groups]
        )

    def _get_default_lambda(self, problem: SelectionProblem) -> float:
        if self.form == "printed":
            return float(np.sqrt(problem.X.var(axis=0).mean()))  # sd(E)
        # The standard deviation of a null column's gradient: sd(y) / sqrt(n), or its Cox analogue.
        # For K classes it is that of the largest component.
        return float(problem.compute_residual_components()[:, 0].std() / np.sqrt(len(problem.X)))

    def _fit_printed_form(self, problem: SelectionProblem, terms: PenaltyTerms) -> SelectionResult:
        """Fit with two-valued columns coded 0 and 1: the paper z-scores continuous ones only."""
        low, high = problem.X.min(axis=0), problem.X.max(axis=0)
        is_dummy = ((low == problem.X) | (high == problem.X)).all(axis=0) & (low < high)
        offset, scale = low * is_dummy, np.where(is_dummy, high - low, 1)
        recoded_problem = (
            replace(problem, X=(problem.X - offset) / scale) if is_dummy.any() else problem
        )
        result = self._fit(recoded_problem, terms)
        if result.coef is None:
            return result
        coef = (result.coef.T / scale).T
        return replace(result, coef=coef, intercept=-offset @ coef)


def _compute_noise_levels(sizes: Ints, dimension: float) -> Floats:
    """Return G times the norm that the largest of G null groups' standard scores would reach."""
    count = int(np.count_nonzero(sizes))
    return count * (np.sqrt(dimension * sizes.clip(1)) - 1 + np.sqrt(2 * np.log(max(count, 2))))


def _make_group_terms(groups: Ints, weights: Floats) -> PenaltyTerms:
    return {"penalty": "group", "groups": groups, "group_weights": dict(enumerate(weights))}
