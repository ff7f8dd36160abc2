"""Boruta (Kursa and Rudnicki, 2010): forest importance against shuffled shadow variables.

Each iteration grows a forest on the variables not yet rejected and a shuffled copy of each. A
variable scores a hit if it is more important than every shadow. It is confirmed or rejected once
its hit count differs significantly from Binomial(iterations, 1/2).
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from scipy.special import bdtr

from selectbench import references
from selectbench.arrays import Bools, Floats, Ints
from selectbench.forests.extra_trees import ExtraTreeBuilder, PatientSampler
from selectbench.methods.base import ALL_TASKS, Selector, declare_parameters
from selectbench.methods.importance.forest_importance import TreeCount
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult

REFERENCE = (
    "Kursa MB, Rudnicki WR. Feature selection with the Boruta package. J Stat Softw "
    "2010;36(11):1-13."
)

REJECTED, TENTATIVE, CONFIRMED = 0, 1, 2
_MIN_SHADOW_COUNT = 5
_MIN_TREE_COUNT, _MAX_TREE_COUNT = 50, 300


@declare_parameters
class Boruta(Selector):
    """Keeps the confirmed variables. Those still tentative after `max_iter` are dropped.

    A score is 2 (confirmed), 1 (tentative) or 0 (rejected), plus the variable's mean of
    importance / (importance + the best shadow's importance). A factor is tested as one variable.

    Parameters
    ----------
    n_estimators : int, optional
        Trees per iteration. By default, 10 sqrt(columns, with shadows), between 50 and 300.
    max_depth : int
    max_iter : int
    alpha : float
        The level of the binomial tests, with a Benjamini-Hochberg correction over variables and a
        Bonferroni correction over iterations.
    """

    n_estimators: TreeCount | None = None
    max_depth: PositiveInt = 5
    max_iter: Annotated[int, Field(ge=1, le=10_000)] = 100
    alpha: Annotated[float, Field(gt=0, lt=0.5)] = 0.05

    tasks = ALL_TASKS

    @property
    def n_iter_(self) -> int:
        """The number of iterations that ran."""
        return self._details.get("n_iter", 0)

    def _describe_method(self) -> Phrase:
        return Phrase("Boruta on extremely randomised trees", (REFERENCE, references.EXTRA_TREES))

    def _describe_default_size(self) -> list[Phrase]:
        text = f"keeping the variables confirmed at a level of {self.alpha:g}"
        return [Phrase(text, options=("alpha",))]

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        rng = problem.make_rng("boruta")
        sampler = PatientSampler(problem.patients, rng)
        columns, residuals = problem.X.T.astype(np.float32), problem.loss.null_residuals()
        status = np.where(problem.is_kept, CONFIRMED, TENTATIVE)
        hit_counts, trial_counts = np.zeros((2, problem.variable_count), np.intp)
        ratio_sums = np.zeros(problem.variable_count)
        for iteration in range(1, self.max_iter + 1):
            is_active, rows = status != REJECTED, sampler.draw_rows()
            column_mask = is_active[problem.variable_index]
            variable_index = (is_active.cumsum() - 1)[problem.variable_index[column_mask]]
            importances, threshold = self._compare_with_shadows(
                columns[column_mask].take(rows, axis=1), variable_index, residuals[rows], rng
            )
            hit_counts[is_active] += importances > threshold
            trial_counts[is_active] += 1
            ratio_sums[is_active] += importances / np.maximum(importances + threshold, 1e-300)
            decisions = decide_status(hit_counts[is_active], iteration, self.alpha)
            status[is_active] = np.where(status[is_active] == CONFIRMED, CONFIRMED, decisions)
            if not (status == TENTATIVE).any():
                break
        scores = status + ratio_sums / trial_counts
        result = problem.select_passing(scores, status == CONFIRMED, self.n_features)
        return result.add_notes(*sampler.notes).add_details(n_iter=iteration)

    def _compare_with_shadows(
        self, columns: NDArray, variable_index: Ints, residuals: Floats, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """Return each variable's importance, and the highest importance of a shadow."""
        variable_count = int(variable_index.max()) + 1
        copy_count = -(-_MIN_SHADOW_COUNT // variable_count)
        shadows = [shuffle_variables(columns, variable_index, rng) for _ in range(copy_count)]
        X = np.concatenate([columns, *shadows]).T
        builder, rows = (
            ExtraTreeBuilder(X, residuals, rng, max_depth=self.max_depth),
            np.arange(len(X)),
        )
        default_tree_count = int(np.clip(10 * X.shape[1] ** 0.5, _MIN_TREE_COUNT, _MAX_TREE_COUNT))
        for _ in range(self.n_estimators or default_tree_count):
            builder.add_tree(rows)
        importances, *shadow_importances = (
            np.bincount(variable_index, values).astype(float)
            for values in builder.importances.reshape(1 + copy_count, -1)
        )
        return importances, float(np.max(shadow_importances))


def shuffle_variables(columns: NDArray, variable_index: Ints, rng: np.random.Generator) -> NDArray:
    """Shuffle each variable's rows in `columns`, (columns, rows). A factor has one permutation."""
    shadows = rng.permuted(columns, axis=1)
    for variable in np.flatnonzero(np.bincount(variable_index) > 1):
        column_mask = variable_index == variable
        shadows[column_mask] = rng.permutation(columns[column_mask], axis=1)
    return shadows


def decide_status(hit_counts: Ints, iteration: int, alpha: float) -> Ints:
    """Return each variable's status from its hits in `iteration` trials."""
    lower_tail = bdtr(np.arange(iteration + 1), iteration, 0.5)
    is_confirmed = _mask_significant(lower_tail[iteration - hit_counts], iteration, alpha)
    is_rejected = _mask_significant(lower_tail[hit_counts], iteration, alpha)
    return np.where(is_confirmed, CONFIRMED, np.where(is_rejected, REJECTED, TENTATIVE))


def _mask_significant(p_values: Floats, iteration: int, alpha: float) -> Bools:
    ordered = np.sort(p_values)
    discoveries = ordered[ordered <= alpha * np.arange(1, len(ordered) + 1) / len(ordered)]
    return p_values <= min(discoveries.max(initial=-1), alpha / iteration)
