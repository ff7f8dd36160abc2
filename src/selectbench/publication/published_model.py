"""The entry point: a final model's published files, figures and report section."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from selectbench.models.families import get_family
from selectbench.models.predictor import PointsScore
from selectbench.models.saved import SavedModel
from selectbench.models.terms import FactorTerm
from selectbench.publication.calculator import render_calculator
from selectbench.publication.equation import format_equation
from selectbench.publication.formula import Formula
from selectbench.store import StrPath, write_atomically

if TYPE_CHECKING:
    from selectbench.figures.render import FigureJob

EQUATION_FILE_NAME = "equation.txt"
CALCULATOR_FILE_NAME = "calculator.html"

MAX_CALCULATOR_VARIABLES = 50
"""Also the most variables of an equation that the report embeds."""

MAX_NOMOGRAM_VARIABLES = 20
MAX_NOMOGRAM_LEVELS = 60

FIGURE_CATEGORY = "Final model"


class EquationSection(NamedTuple):
    """The report's text on the equation. Neither field is escaped.

    Attributes
    ----------
    equation : preformatted text; empty if there is no equation, or it is too long to embed.
    notes : sentences that name the model's files, and say why any of them is absent.
    """

    equation: str
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class PublishedModel:
    """The published forms of ``model``. Each method handles a model that lacks its form.

    Attributes
    ----------
    model : None if the study recommends no pipeline.
    coefficients : ``FinalModel.coefficients``, for the forest plot.
    """

    model: SavedModel | None
    coefficients: pd.DataFrame | None = None

    def save(self, directory: StrPath) -> None:
        """Write ``equation.txt`` and ``calculator.html``, or remove those of an earlier model."""
        formula, texts = self._formula, {}
        if formula is not None:
            texts[EQUATION_FILE_NAME] = format_equation(formula)
            if not _explain_absent_calculator(formula):
                texts[CALCULATOR_FILE_NAME] = render_calculator(formula)
        for file_name in (EQUATION_FILE_NAME, CALCULATOR_FILE_NAME):
            path = Path(directory) / file_name
            if file_name in texts:
                with write_atomically(path) as temporary_path:
                    temporary_path.write_bytes(texts[file_name].encode())
            else:
                path.unlink(missing_ok=True)

    def list_figure_jobs(self) -> list[FigureJob]:
        """Return the jobs of ``effects`` and ``nomogram``, for ``render_figures``."""
        # Imported here, so that the jobs that only call ``save`` do not load matplotlib.
        from selectbench.figures.render import FigureJob
        from selectbench.publication.effect_plot import plot_effects
        from selectbench.publication.nomogram import plot_nomogram

        jobs = []
        if self.model and self.coefficients is not None and not self.coefficients.empty:
            is_ratio = get_family(self.model.pipeline.task).has_ratio_effects
            plot = partial(plot_effects, self.coefficients, is_ratio)
            title = "Effects across the interquartile range"
            jobs.append(FigureJob("effects", title, FIGURE_CATEGORY, plot))
        if self._formula and not _explain_absent_nomogram(self._formula):
            plot = partial(plot_nomogram, self._formula)
            jobs.append(FigureJob("nomogram", "Nomogram", FIGURE_CATEGORY, plot))
        return jobs

    def make_equation_section(self) -> EquationSection | None:
        """Return None if there is no model."""
        if self.model is None:
            return None
        if isinstance(self.model.pipeline.predictor.score, PointsScore):
            note = (
                "The score chart is model/points.tsv, and model/points_total.tsv converts a total."
            )
            return EquationSection("", (note,))
        if (formula := self._formula) is None:
            note = (
                "This model is not a sum of linear or spline terms in its variables, so it has no "
                "equation, calculator or nomogram. selectbench predict applies it to new patients."
            )
            return EquationSection("", (note,))
        notes = [f"The full equation, with a worked example, is in model/{EQUATION_FILE_NAME}."]
        if reason := _explain_absent_calculator(formula):
            notes.append(f"There is no calculator, because {reason}.")
        else:
            notes.append(f"model/{CALCULATOR_FILE_NAME} is an offline calculator for one patient.")
        if reason := _explain_absent_nomogram(formula):
            notes.append(f"There is no nomogram, because {reason}.")
        is_embedded = len(formula.terms) <= MAX_CALCULATOR_VARIABLES
        return EquationSection(format_equation(formula) if is_embedded else "", tuple(notes))

    @cached_property
    def _formula(self) -> Formula | None:
        return None if self.model is None else Formula.from_model(self.model)


def _explain_absent_calculator(formula: Formula) -> str:
    """Return the reason why there is no calculator, or ``""`` if there is one."""
    return _explain_variable_count(formula, MAX_CALCULATOR_VARIABLES)


def _explain_absent_nomogram(formula: Formula) -> str:
    """Return the reason why there is no nomogram, or ``""`` if there is one."""
    if len(formula.intercept) > 1:
        return f"the model has {len(formula.intercept)} linear predictors, and a nomogram shows one"
    if reason := _explain_variable_count(formula, MAX_NOMOGRAM_VARIABLES):
        return reason
    level_count = sum(len(term.levels) for term in formula.terms if isinstance(term, FactorTerm))
    if level_count > MAX_NOMOGRAM_LEVELS:
        return f"its factors have {level_count:,} levels, and the limit is {MAX_NOMOGRAM_LEVELS}"
    has_effect = any(
        np.any(term.coef if isinstance(term, FactorTerm) else term.slope) for term in formula.terms
    )
    return "" if has_effect else "every coefficient is 0"


def _explain_variable_count(formula: Formula, limit: int) -> str:
    if not formula.terms:
        return "the model has no variables"
    if len(formula.terms) > limit:
        return f"the model has {len(formula.terms):,} variables, and the limit is {limit}"
    return ""
