"""A sample of training rows and variables that bounds the cost of every diagnostic."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from selectbench.arrays import Ints
from selectbench.cohort.model import Cohort, Patients
from selectbench.columns import Variability
from selectbench.config.preprocess import PreprocessConfig
from selectbench.methods.baselines import index_baselines
from selectbench.methods.problem import SelectionProblem
from selectbench.preprocessing.preprocessor import Preprocessor, fit_preprocessor
from selectbench.records import Selection, Split
from selectbench.seeds import derive_seed
from selectbench.variability.split_scores import measure_variability

MAX_ROWS = 5_000
MAX_VARIABLES = 6_000
MAX_CELLS = 1_000_000
MAX_RANKED_VARIABLES = 300
"""The maximum number of one method's variables that a diagnostic includes."""

DiagnosticResult = tuple[dict[str, pd.DataFrame], list[str]]
"""A diagnostic's tables by name, and the sentences that its caption must add."""


@dataclass(frozen=True, eq=False)
class DiagnosticSample:
    """One split's training rows, and each method's selection. ``seed`` is the study's."""

    cohort: Cohort
    split: Split
    selections: dict[str, Selection]
    preprocess: PreprocessConfig
    seed: int
    within_sites: bool = False

    @cached_property
    def rows(self) -> Ints:
        return self.sample_rows(self.split.train, MAX_ROWS)

    def sample_rows(self, rows: Ints, count: int) -> Ints:
        """Return a seeded, stratified sample of at most ``count`` of ``rows``."""
        if len(rows) <= count:
            return rows
        strata = self.cohort.main.outcome.take(rows).strata
        order = np.lexsort((self._make_rng("rows").random(len(rows)), strata))
        return np.sort(rows[order[np.linspace(0, len(rows) - 1, count).astype(np.intp)]])

    @cached_property
    def patients(self) -> Patients:
        return self.cohort.main.take(self.rows)

    @cached_property
    def baselines(self) -> Ints | None:
        """Each row's baseline index, as in the select stage."""
        sites = self.patients.site if self.within_sites else None
        return None if sites is None else index_baselines(sites, self.patients.ids)

    @cached_property
    def full_preprocessor(self) -> Preprocessor:
        cohort = self.cohort
        return fit_preprocessor(
            self.patients.predictors, self.preprocess, cohort.groups, cohort.keep
        )

    @cached_property
    def preprocessor(self) -> Preprocessor:
        """The preprocessor of the selected variables, and of others up to the size limits."""
        variables = pd.Series(pd.unique(self.full_preprocessor.encoder.variable))
        capacity = min(MAX_VARIABLES, MAX_CELLS // len(self.rows))
        if len(variables) <= capacity:
            return self.full_preprocessor
        ranked = (
            name for s in self.selections.values() for name in s.variables[:MAX_RANKED_VARIABLES]
        )
        selected = variables.isin([*self.cohort.keep, *ranked])
        others = variables[~selected].sample(frac=1, random_state=self._make_rng("variables"))
        # Sample the groups round-robin, so that a large group does not exclude a small one.
        index_in_group = others.groupby(others.map(self.cohort.groups).fillna("")).cumcount()
        sampled = others[index_in_group.nsmallest(max(capacity - selected.sum(), 0)).index]
        return self.full_preprocessor.select_variables([*variables[selected], *sampled])

    @cached_property
    def problem(self) -> SelectionProblem:
        """The sample as a selector's input, with its variability."""
        problem, (sources, _) = self.make_problem(self.preprocessor), self._variability
        return replace(problem, columns=replace(problem.columns, variability=sources))

    @cached_property
    def _variability(self) -> tuple[tuple[Variability, ...], tuple[str, ...]]:
        return measure_variability(self.cohort, self.rows, self.preprocessor.encoder, self.seed)

    @property
    def variability_notes(self) -> list[str]:
        return list(self._variability[1])

    def make_problem(self, preprocessor: Preprocessor) -> SelectionProblem:
        outcome, _, _ = self.patients.outcome.standardise()
        return SelectionProblem(
            preprocessor.transform(self.patients.predictors),
            outcome,
            preprocessor.encoder.describe_columns(self.cohort.groups, self.cohort.keep),
            pd.factorize(self.patients.ids)[0],
            self.seed,
            baselines=self.baselines,
        )

    @property
    def row_remarks(self) -> list[str]:
        sample_count, row_count = len(self.rows), len(self.split.train)
        if sample_count == row_count:
            return []
        return [f"It uses a random {sample_count:,} of {row_count:,} training rows."]

    @property
    def remarks(self) -> list[str]:
        sample_count = len(set(self.preprocessor.encoder.variable))
        variable_count = len(set(self.full_preprocessor.encoder.variable))
        if sample_count == variable_count:
            return self.row_remarks
        remark = (
            f"Of {variable_count:,} variables it uses {sample_count:,}: the selected ones and a "
            "random sample."
        )
        return [*self.row_remarks, remark]

    def _make_rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, "diagnostics", purpose))


def describe_non_convergence(flags: Iterable[bool]) -> list[str]:
    """Return a remark if some fits did not converge."""
    converged = list(flags)
    if all(converged):
        return []
    return [f"{converged.count(False)} of its {len(converged)} fits did not converge."]
