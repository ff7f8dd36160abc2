"""The single trees of a forest for a time to an event, with or without a competing event."""

import numpy as np

from selectbench import references
from selectbench.arrays import Bools, Floats, Ints
from selectbench.forests.ensemble import TreeEnsemble
from selectbench.forests.tree_builders import BinnedColumns, TreeBuilder, TreeLimits
from selectbench.solver import make_loss
from selectbench.tasks import COMPETING_RISKS, SURVIVAL, CompetingRisksOutcome, SurvivalOutcome

_MAX_SURVIVAL_BINS = 64
_MAX_TIME_STEPS = 32
_MIN_EVENTS_PER_STEP = 3
# Bounds the inverse probability of censoring weights.
_MIN_CENSORING_SURVIVAL = 0.05


class SurvivalTreeBuilder(TreeBuilder):
    """scikit-survival's log-rank trees. Leaves hold a risk score, then a Kaplan-Meier curve.

    A log-rank split takes O(distinct values x distinct times), so both are binned. Binning also
    keeps the patients' event times out of the saved model.
    """

    tasks = (SURVIVAL,)
    forest_name = "a random survival forest"
    reference = references.SURVIVAL_FOREST
    link = "curves"
    target_outputs = slice(1, None)

    def __init__(self, X: Floats, outcome: SurvivalOutcome, weights: Floats) -> None:
        self.columns = BinnedColumns(X, _MAX_SURVIVAL_BINS)
        self.time_grid, row_steps = _discretise_times(outcome)
        self.steps = np.arange(len(self.time_grid) + 1.0)
        self.y = np.column_stack([row_steps, outcome.event]).astype(float)
        has_event = outcome.event[:, None] & (row_steps[:, None] <= self.steps[1:])
        self.targets = (~has_event).astype(float)
        self.loss_weights = _compute_censoring_weights(
            row_steps, outcome.event, len(self.time_grid)
        )

    def grow_tree(self, draw_counts: Ints, limits: TreeLimits, seed: int) -> TreeEnsemble:
        from sksurv.tree import SurvivalTree

        model = SurvivalTree(**limits.to_sklearn_parameters(), random_state=seed)
        # The form in which scikit-survival's forest passes a validated outcome to its trees.
        y = (self.y, self.steps, self.steps > 0)
        tree = model.fit(self.columns.codes, y, draw_counts.astype(float), check_input=False).tree_
        hazard, survival = tree.value[:, 1:, 0], tree.value[:, 1:, 1]
        return self.columns.convert_tree(tree, np.column_stack([hazard.mean(axis=1), survival]))


class IncidenceTreeBuilder(TreeBuilder):
    """Trees whose leaves hold a risk score, then one minus Aalen and Johansen's incidence.

    They are regression trees of the null Fine-Gray model's residuals, so a split maximises a score
    statistic for a difference in cumulative incidence. Times are binned as for survival trees.
    """

    tasks = (COMPETING_RISKS,)
    forest_name = "a random forest for competing risks"
    reference = references.COMPETING_RISKS_FOREST
    link = "curves"
    target_outputs = slice(1, None)

    def __init__(self, X: Floats, outcome: CompetingRisksOutcome, weights: Floats) -> None:
        self.columns = BinnedColumns(X, _MAX_SURVIVAL_BINS)
        self.residuals = make_loss(outcome.y, outcome.task.loss).null_residuals()
        self.time_grid, self.row_steps = _discretise_times(outcome)
        self.event = outcome.event
        # A competing event after the last step is at risk throughout, like a late censoring.
        is_competing = outcome.competing_event & (outcome.time <= self.time_grid[-1])
        self.row_steps[is_competing] = (
            np.searchsorted(self.time_grid, outcome.time[is_competing]) + 1
        )
        self.any_event = self.event | is_competing
        steps = np.arange(1, len(self.time_grid) + 1)
        self.targets = (~self.event[:, None] | (self.row_steps[:, None] > steps)).astype(float)
        self.loss_weights = _compute_censoring_weights(self.row_steps, self.any_event, len(steps))

    def grow_tree(self, draw_counts: Ints, limits: TreeLimits, seed: int) -> TreeEnsemble:
        from sklearn.tree import DecisionTreeRegressor

        model = DecisionTreeRegressor(**limits.to_sklearn_parameters(), random_state=seed)
        codes = self.columns.codes
        tree = model.fit(codes, self.residuals, draw_counts.astype(float), check_input=False).tree_
        width = len(self.time_grid) + 1
        cells = tree.apply(codes) * width + self.row_steps
        exit_counts, any_event_counts, event_counts = (
            np.bincount(cells, draw_counts * mask, tree.node_count * width).reshape(-1, width)
            for mask in (True, self.any_event, self.event)
        )
        at_risk_counts = np.maximum(exit_counts[:, ::-1].cumsum(axis=1)[:, ::-1], 1)
        survival = np.cumprod(1 - any_event_counts / at_risk_counts, axis=1)
        incidence = (survival[:, :-1] * (event_counts / at_risk_counts)[:, 1:]).cumsum(axis=1)
        node_values = np.column_stack([incidence.mean(axis=1), 1 - incidence])
        return self.columns.convert_tree(tree, node_values)


def _discretise_times(outcome: SurvivalOutcome) -> tuple[Floats, Ints]:
    """Return quantiles of the event times, and each row's step among them, from 1.

    An event is rounded up. A censored time is rounded to the nearest quantile, or to step 0, so
    that the row is at risk in a step if it was observed for half of it.
    """
    event_times = outcome.time[outcome.event]
    step_count = np.clip(len(event_times) // _MIN_EVENTS_PER_STEP, 1, _MAX_TIME_STEPS)
    times = np.unique(np.quantile(event_times, np.arange(1, step_count + 1) / step_count))
    midpoints = (np.r_[0, times[:-1]] + times) / 2
    event_steps = np.searchsorted(times, outcome.time) + 1
    censoring_steps = np.searchsorted(midpoints, outcome.time, "right")
    return times, np.where(outcome.event, event_steps, censoring_steps)


def _compute_censoring_weights(row_steps: Ints, event: Bools, step_count: int) -> Floats:
    """Return the Brier score's inverse probability of censoring weights, (rows, steps)."""
    exit_counts = np.bincount(row_steps, minlength=step_count + 1)
    censored_counts = np.bincount(row_steps[~event], minlength=step_count + 1)
    at_risk_counts = len(row_steps) - exit_counts.cumsum() + censored_counts
    censoring_survival = np.r_[1, np.cumprod(1 - censored_counts / np.maximum(at_risk_counts, 1))]
    steps = np.arange(1, step_count + 1)
    is_observed = event[:, None] | (row_steps[:, None] >= steps)
    probability = censoring_survival[np.minimum(row_steps[:, None], steps)]
    return is_observed / np.maximum(probability, _MIN_CENSORING_SURVIVAL)
