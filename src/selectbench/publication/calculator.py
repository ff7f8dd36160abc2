"""The calculator: one offline page that evaluates a ``Formula`` for one patient."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from selectbench.cohort.guards import (
    describe_training_range,
    find_implausible_values,
    is_missing_code,
)
from selectbench.models.terms import FactorTerm, NumericTerm
from selectbench.publication.formula import Formula

_MAX_CODE_MAGNITUDE = 99_999


def render_calculator(formula: Formula) -> str:
    """Return the content of ``calculator.html``."""
    directory = files("selectbench.publication") / "templates"
    page, script, style = (
        (directory / f"calculator.{extension}").read_text("utf-8")
        for extension in ("html", "js", "css")
    )
    template = jinja2.Template(
        page, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    return template.render(
        model=formula.model,
        notices=formula.notices,
        data=_serialise_formula(formula),
        script=script,
        style=style,
        script_hash=_hash_inline_source(script),
        style_hash=_hash_inline_source(style),
    )


def _hash_inline_source(source: str) -> str:
    """Return the source expression by which a Content Security Policy allows ``source``."""
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _serialise_formula(formula: Formula) -> dict[str, Any]:
    model, pipeline = formula.model, formula.model.pipeline
    rejected_codes = _find_rejected_codes(formula)
    return {
        "link": formula.link,
        "intercept": formula.intercept.tolist(),
        "terms": [
            {"name": term.variable, "levels": term.levels, "coef": term.coef.tolist()}
            if isinstance(term, FactorTerm)
            else _serialise_numeric_term(formula, term, rejected_codes.get(term.variable, []))
            for term in formula.terms
        ],
        "labels": [output.label for output in formula.outputs],
        "calibration": pipeline.calibration and pipeline.calibration._asdict(),
        "timeGrid": pipeline.predictor.time_grid.tolist(),
        "baselineHazard": pipeline.predictor.baseline_hazard.tolist(),
        "followUp": model.follow_up,
        "reportsSurvival": formula.reports_survival,
    }


def _find_rejected_codes(formula: Formula) -> dict[str, list[float]]:
    """Return the common codes for a missing value that ``predict`` refuses, by variable."""
    profile = formula.model.profile
    integers = np.arange(-_MAX_CODE_MAGNITUDE, _MAX_CODE_MAGNITUDE + 1.0)
    codes = integers[is_missing_code(integers)]
    masks = find_implausible_values(
        pd.DataFrame(dict.fromkeys(profile.variable, codes)), profile, ()
    )
    return {name: codes[mask].tolist() for name, mask in masks.items()}


def _serialise_numeric_term(
    formula: Formula, term: NumericTerm, rejected_codes: list[float]
) -> dict[str, Any]:
    model, profile, name = formula.model, formula.model.profile, term.variable
    index = profile.variable.tolist().index(name)
    texts = (*model.missing_codes.get("*", ()), *model.missing_codes.get(name, ()))
    missing_codes = pd.to_numeric([text.replace(",", ".") for text in texts], errors="coerce")
    bounds = {
        "lower": term.lower,
        "upper": term.upper,
        "minPlausible": profile.min_plausible[index],
        "maxPlausible": profile.max_plausible[index],
    }
    return {
        "name": name,
        "unit": profile.units.get(name, ""),
        "trainingRange": describe_training_range(profile, name),
        "isNonnegative": bool(profile.is_nonnegative[index]),
        "choices": formula.ranges[name].codes if profile.is_binary[index] else (),
        "example": formula.example[name],
        "fill": term.fill,
        **{key: float(value) for key, value in bounds.items() if np.isfinite(value)},
        "missingCodes": missing_codes[np.isfinite(missing_codes)].tolist(),
        "rejectedCodes": rejected_codes,
        "slope": term.slope.tolist(),
        "knots": term.knots.tolist(),
        "splineCoef": term.spline_coef.tolist(),
    }
