"""The controls: every variable, or the must-keep variables alone."""

from selectbench.errors import InputError
from selectbench.methods.base import ALL_TASKS, Selector, declare_parameters
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult, compute_column_norms
from selectbench.records import DatasetMetadata


@declare_parameters
class AllFeatures(Selector):
    """Keeps every variable, or under `screen` every one that passes. It ignores `n_features`."""

    tasks = ALL_TASKS
    reads_outcome = False

    def check_options(self) -> None:
        super().check_options()
        if self.stability or self.consensus:
            raise InputError("resampling a method that keeps every variable changes nothing.")

    def _describe_method(self) -> Phrase:
        return Phrase("a control that starts from every variable")

    def _describe_size(self) -> list[Phrase]:
        return []

    def _run_selection(self, problem: SelectionProblem) -> SelectionResult:
        return self._run_with_refinements(problem)  # Constant columns are selected too.

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        # The order is by association with the outcome, so that pruning starts from the best.
        gradient_magnitude = problem.compute_maxima(
            compute_column_norms(problem.X.T @ problem.loss.null_residuals())
        )
        result = problem.select_top(gradient_magnitude / len(problem.X), problem.variable_count)
        if self.n_features is None:
            return result
        return result.add_notes("all_features ignores n_features.")


@declare_parameters
class KeepOnly(Selector):
    """Keeps the variables in `keep`, and no other."""

    tasks = ALL_TASKS
    reads_outcome = False

    def check_study(self, metadata: DatasetMetadata) -> None:
        self._check_task(metadata.task)
        if not metadata.keep:
            raise InputError("it needs must-keep variables. Name them in data.keep.")
        if self.get_params() != KeepOnly(random_state=self.random_state).get_params():
            raise InputError("it selects nothing, so it takes no options.")

    def _describe_method(self) -> Phrase:
        return Phrase("a control with the must-keep variables alone")

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        return problem.select_kept()
