"""The report stage: render a study's tables and figures as HTML, a workbook and LaTeX."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Protocol

import pandas as pd

from selectbench.config.study import Study
from selectbench.publication.published_model import FIGURE_CATEGORY, EquationSection
from selectbench.records import TEST_COHORT
from selectbench.report.answer import build_answer, format_subtitle
from selectbench.report.citations import Citations
from selectbench.report.cohort_tables import build_cohort_tables, build_flow_diagrams
from selectbench.report.description import Description
from selectbench.report.display_table import DisplayTable
from selectbench.report.document import Report
from selectbench.report.embedded_figures import EmbeddedFigure, group_by_category
from selectbench.report.latex import render_latex
from selectbench.report.limitation_checks import find_limitations
from selectbench.report.limitations import render_limitation
from selectbench.report.methods_section import build_methods_section
from selectbench.report.page import render_template
from selectbench.report.performance_tables import build_performance_tables, tabulate_performance
from selectbench.report.provenance import build_provenance_tables, format_config
from selectbench.report.report_data import ReportData
from selectbench.report.selection_tables import build_selection_tables
from selectbench.report.sheets import WORKBOOK_TABLES, build_sheets
from selectbench.report.summary import ReportSummary
from selectbench.report.tripod import tabulate_checklist

REPORT_TABLES = (*WORKBOOK_TABLES, "brier", "fits", "subgroup_performance", "tuning")
"""The result tables that ``build_report`` reads."""

_COEFFICIENT_TEXT_COLUMNS = ("variable", "level", "reference", "note")


class FinalFit(Protocol):
    """The attributes of ``FinalModel`` that the report reads."""

    @property
    def coefficients(self) -> pd.DataFrame: ...

    @property
    def converged(self) -> bool: ...


def build_report(
    name: str,
    study: Study,
    seed: int,
    description: Description,
    tables: Mapping[str, pd.DataFrame],
    final_model: FinalFit,
    figures: Sequence[EmbeddedFigure] = (),
    equation: EquationSection | None = None,
) -> Report:
    """Return the report of a finished study.

    Parameters
    ----------
    study : with its default methods and models filled in.
    tables : at least ``REPORT_TABLES``, by name, as ``read_table`` returns them.
    figures : from ``read_figures``. Without any, the page has no figures section.
    equation : the final model's, from ``PublishedModel``.
    """
    results = ReportData(
        tables={table_name: tables[table_name] for table_name in REPORT_TABLES},
        name=name,
        study=study,
        seed=seed,
        description=description,
        coefficients=_fill_empty_text(final_model.coefficients),
        is_final_model_converged=final_model.converged,
    )
    if equation and results.has_rare_levels:
        # The equation and the model's figures name every level of its factors.
        figures = [figure for figure in figures if figure.category != FIGURE_CATEGORY]
        note = "This page omits the model's equation and figures, which name a rare level."
        equation = EquationSection("", (*equation.notes, note))
    answer, limitations = build_answer(results), find_limitations(results)
    summary = ReportSummary(
        title=results.title,
        subtitle=format_subtitle(results),
        is_simulated=description.load_report.simulated,
        conclusion=answer.conclusion,
        headline=answer.headline,
        limitations=tuple(limitation.kind for limitation in limitations),
    )
    sections = _build_section_tables(results)

    # The sections that cite are rendered in reading order, which sets the references' numbers.
    cite = Citations()
    limitation_texts = [render_limitation(limitation, cite) for limitation in limitations]
    limitation_references = cite.references
    methods = build_methods_section(results, cite)
    checklist = tabulate_checklist(results, methods, limitations, cite)

    shared_context = {"summary": summary, "answer": answer, "limitations": limitation_texts}
    return Report(
        summary=summary,
        html=render_template(
            "report.html",
            **shared_context,
            title=results.title,
            load_report=description.load_report,
            flow_diagrams=build_flow_diagrams(results),
            sections=sections,
            equation=equation,
            figures=group_by_category(figures),
            methods=methods,
            checklist=checklist,
            references=cite.references,
            config=format_config(results),
            provenance=build_provenance_tables(results),
        ),
        summary_html=render_template(
            "summary.html",
            **shared_context,
            performance=tabulate_performance(results, TEST_COHORT),
            references=limitation_references,
        ),
        latex=render_latex(results.title, chain(*sections.values())),
        sheets=build_sheets(results, answer, limitation_texts, limitation_references),
    )


def _fill_empty_text(coefficients: pd.DataFrame) -> pd.DataFrame:
    """Replace None and NaN by "" in the text columns, as ``read_table`` does."""
    as_text = coefficients.astype(dict.fromkeys(_COEFFICIENT_TEXT_COLUMNS, "string"))
    return as_text.fillna(dict.fromkeys(_COEFFICIENT_TEXT_COLUMNS, ""))


def _build_section_tables(results: ReportData) -> dict[str, list[DisplayTable]]:
    """Return the non-empty numbered tables, by section."""
    sections = {
        "cohort": build_cohort_tables(results),
        "performance": build_performance_tables(results),
        "selection": build_selection_tables(results),
    }
    return {name: [table for table in tables if table.rows] for name, tables in sections.items()}
