"""The priority lasso (Klau et al., 2018): one lasso per group, in order of priority.

Each group is fitted with the earlier groups' predictions as an offset, so it can only add what
they leave unexplained. The offset is cross-validated: in-sample predictions would overstate what
the earlier groups explain.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Floats
from selectbench.errors import InputError, suggest_name
from selectbench.methods.base import declare_parameters
from selectbench.methods.penalised.base import PenaltyTerms, solve_with_warm_start
from selectbench.methods.penalised.lasso import Lasso
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult, summarise_convergence
from selectbench.records import DatasetMetadata

REFERENCE = (
    "Klau S, Jurinovic V, Hornung R, Herold T, Boulesteix AL. Priority-Lasso: a simple "
    "hierarchical approach to the prediction of clinical outcome using multi-omics data. BMC "
    "Bioinformatics 2018;19:322."
)

OFFSET_FOLD_COUNT = 10


@declare_parameters
class PriorityLasso(Lasso):
    """Fits a lasso to each group in turn. It takes the parameters of `Penalised`.

    Variables in no declared group form one further group. Those in `keep` join the first group.

    Parameters
    ----------
    priority : list of group labels, optional
        The groups to fit first, in order. The others follow from smallest to largest, which puts
        a few clinical variables before thousands of genes.
    cv_offset : bool
        Whether offsets are out-of-fold predictions, or in-sample ones.
    """

    priority: list[str | int] | None = None
    cv_offset: bool = True

    @property
    def lambdas_(self) -> tuple[float, ...]:
        """Each group's lambda, in the order of fitting."""
        return self._get_detail("lambdas")

    @property
    def cross_validates(self) -> bool:
        return self.lam is None

    def _describe_method(self) -> Phrase:
        order = "" if self.priority else ", with groups in order of increasing size"
        return Phrase(f"the priority lasso{order}", (REFERENCE,))

    def check_study(self, metadata: DatasetMetadata) -> None:
        super().check_study(metadata)
        if not metadata.groups:
            raise InputError("it needs groups of variables. Name them in data.groups.")

    def check_names(self, variables: Collection[Any], groups: Collection[Any]) -> None:
        known_labels = [label for label in dict.fromkeys(groups) if label != ""]
        for label in self.priority or ():
            if label not in known_labels:
                hint = suggest_name(str(label), [*map(str, known_labels)])
                raise InputError(f"'priority' names {label!r}, which is not a group. {hint}")

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        coef, offset, fits = problem.make_zero_coef(), np.zeros(problem.loss.target.shape), []
        is_selected, is_pending = (
            np.zeros(problem.variable_count, bool),
            np.ones(problem.variable_count, bool),
        )
        for variable_mask in self._order_groups(problem):
            is_pending &= ~variable_mask
            column_mask = variable_mask[problem.variable_index]
            group = replace(
                problem,
                X=np.asfortranarray(problem.X[:, column_mask]),
                columns=problem.columns.take(column_mask),
            )
            terms: PenaltyTerms = {"penalty": "lasso", "offset": offset}
            fit = self._fit_group(group, terms, int(is_selected.sum()), int(is_pending.sum()))
            assert fit.coef is not None
            coef[column_mask] = fit.coef
            is_selected[np.flatnonzero(variable_mask)[fit.variables]] = True
            if is_pending.any():
                prediction, fit = self._predict_offset(group, terms, fit)
                offset = offset + prediction
            fits.append(fit)
        result = replace(
            problem.select_passing(problem.compute_norms(coef), is_selected),
            coef=coef,
            intercept=sum(fit.intercept for fit in fits),
            **summarise_convergence(fits),
        ).add_details(lambdas=tuple(fit.details["lambda"] for fit in fits))
        if len(fits) == 1:
            return result.add_notes("With one group, the priority lasso is the lasso.")
        return result

    def _order_groups(self, problem: SelectionProblem) -> list[Bools]:
        """Return a mask of each group's variables, in order of priority."""
        codes, labels = pd.factorize(problem.columns.group[problem.first_column])
        priority = list(self.priority or ())
        ranks = [priority.index(label) if label in priority else len(priority) for label in labels]
        order = np.lexsort((np.bincount(codes), np.array(ranks)))
        codes = np.where(problem.is_kept, order[0], codes)
        return [codes == code for code in order if code in codes]

    def _fit_group(
        self, group: SelectionProblem, terms: PenaltyTerms, selected_count: int, pending_count: int
    ) -> SelectionResult:
        """Fit at the group's own lambda, unless that size would make `n_features` unreachable."""
        if group.is_kept.all():
            return self._fit_at_lambda(group, terms, 0.0)
        fit = replace(self, n_features=None)._fit(group, terms)
        if self.n_features is None:
            return fit
        capacity = max(self.n_features - selected_count, 0)
        size = int(np.clip(len(fit.variables), capacity - pending_count, capacity))
        return fit if size == len(fit.variables) else self._copy_with_size(size)._fit(group, terms)

    def _predict_offset(
        self, group: SelectionProblem, terms: PenaltyTerms, fit: SelectionResult
    ) -> tuple[Floats, SelectionResult]:
        """Return the group's linear predictor, and `fit` with the convergence of its folds."""
        assert fit.coef is not None
        # A group that selected nothing adds nothing, although some of its folds would.
        if not self.cv_offset or not len(fit.variables):
            return group.X @ fit.coef + fit.intercept, fit
        folds = group.assign_folds(OFFSET_FOLD_COUNT, "offset")
        prediction = np.empty_like(terms["offset"])
        for fold in np.unique(folds):
            solver = self._make_solver(group, terms, rows=folds != fold)
            fold_fit = solve_with_warm_start(group, solver, fit.details["lambda"])
            prediction[folds == fold] = group.X[folds == fold] @ fold_fit.coef + fold_fit.intercept
            fit = fit.merge_convergence(fold_fit)
        return prediction, fit
