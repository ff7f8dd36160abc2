"""The full equation, as text that also runs as a script in R and in Python."""

import keyword
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np

from selectbench.arrays import Floats
from selectbench.models.terms import FactorTerm, NumericTerm
from selectbench.publication.formula import Formula

# Numbers have this many significant digits beyond those that the sum of the terms cancels.
_ACCURATE_DIGITS = 7
_MAX_DIGITS = 17
# The parsers of R and Python limit the depth of an expression.
_MAX_SUMMAND_COUNT = 200
_LINE_WIDTH = 96
_RESERVED_SYMBOLS = frozenset(
    [
        *keyword.kwlist,
        *("function", "repeat", "next", "TRUE", "FALSE", "NULL", "Inf", "NaN", "NA", "NA_real_"),
        *("NA_integer_", "NA_character_", "NA_complex_", "exp", "log", "min", "max", "k1", "k2"),
        *("lp", "lp_event", "lp_competing", "p", "r1", "r2", "h1", "h", "S", "risk", "total"),
    ]
)


def format_equation(formula: Formula) -> str:
    """Return the content of ``equation.txt``."""
    return "\n".join(_EquationWriter(formula).iter_lines()) + "\n"


class _EquationWriter:
    """Users' text appears only in comments and string literals, and is escaped in both."""

    def __init__(self, formula: Formula) -> None:
        self._formula = formula
        self._digits = _count_digits(formula)
        knot_counts = [len(term.knots) for term in formula.terms if isinstance(term, NumericTerm)]
        self._knots = [f"k{index + 1}" for index in range(max(knot_counts, default=0))]
        self._used_symbols = {*_RESERVED_SYMBOLS, *self._knots}
        self._next_suffixes: dict[str, int] = {}
        self._outputs = [self._make_symbol(output.column) for output in formula.outputs]
        self._symbols = {term.variable: self._make_symbol(term.variable) for term in formula.terms}
        self._predictors = self._name_predictors()
        self._spline_symbols = {
            term.variable: [
                self._make_symbol(f"{self._symbols[term.variable]}_s{index + 1}")
                for index in range(len(term.spline_coef))
            ]
            for term in formula.terms
            if isinstance(term, NumericTerm)
        }

    def iter_lines(self) -> Iterator[str]:
        formula, model = self._formula, self._formula.model
        # Python reads an encoding from the first two lines, so they hold no user's text.
        yield "# The full equation of a prediction model, with a worked example."
        yield "# It runs as it is in R, and in Python after: from math import exp, log"
        yield "#"
        yield f"# Outcome: {_escape(model.outcome_description)}"
        yield _escape(f"# Model: {model.model_label}, on the variables of {model.method_label}")
        for notice in formula.notices:
            yield from _format_comment(notice)
        sections = {
            "Variables. The values are those of a made-up typical patient.": self._iter_inputs(),
            "Caps. A value beyond a cap counts as that cap.": self._iter_caps(),
            "Restricted cubic splines, with the knots k1, k2 and so on.": self._iter_splines(),
            "Linear predictor. A comparison is 1 if it holds, and else 0.": self._iter_sums(),
            "Prediction.": self._iter_link(),
            "Result for the typical patient.": self._iter_results(),
        }
        number = 0
        for title, section in sections.items():
            if lines := list(section):
                number += 1
                yield from ("", f"# {number}. {title}", *lines)

    def _make_symbol(self, name: str) -> str:
        """Return an unused identifier of both languages that resembles ``name``."""
        letters = (char for char in unicodedata.normalize("NFKD", name) if char.isascii())
        stem = re.sub(r"[^A-Za-z0-9]+", "_", "".join(letters)).strip("_")
        symbol = stem = stem if stem[:1].isalpha() else f"x{stem}"
        while symbol in self._used_symbols:
            self._next_suffixes[stem] = suffix = self._next_suffixes.get(stem, 1) + 1
            symbol = f"{stem}_{suffix}"
        self._used_symbols.add(symbol)
        return symbol

    def _name_predictors(self) -> list[str]:
        match self._formula.link:
            case "softmax":
                labels = self._formula.model.pipeline.class_labels
                return [self._make_symbol(f"lp_{label}") for label in labels]
            case "cause_specific":
                return ["lp_event", "lp_competing"]
            case _:
                return ["lp"]

    def _format(self, value: float) -> str:
        return f"{value:z.{self._digits}g}"

    def _iter_inputs(self) -> Iterator[str]:
        units = self._formula.model.profile.units
        for term in self._formula.terms:
            symbol, value = self._symbols[term.variable], self._formula.example[term.variable]
            notes = [] if symbol == term.variable else [_quote(term.variable)]
            if isinstance(term, FactorTerm):
                text = fill = _quote(term.levels[0])
                notes.append(f"one of {', '.join(map(_quote, term.levels))}")
            else:
                text, fill = f"{value:z.15g}", self._format(term.fill)
                if term.variable in units:
                    notes.append(f"in {_escape(units[term.variable])}")
            yield f"{symbol} = {text}  # {'; '.join([*notes, f'if missing, {fill}'])}"

    def _iter_caps(self) -> Iterator[str]:
        for term in self._formula.terms:
            if isinstance(term, NumericTerm) and np.isfinite([term.lower, term.upper]).any():
                expression = symbol = self._symbols[term.variable]
                for function, cap in (("max", term.lower), ("min", term.upper)):
                    if math.isfinite(cap):
                        expression = f"{function}({expression}, {self._format(cap)})"
                yield f"{symbol} = {expression}"

    def _iter_splines(self) -> Iterator[str]:
        for term in self._formula.terms:
            if isinstance(term, NumericTerm) and len(term.knots):
                x, knots = self._symbols[term.variable], self._knots[: len(term.knots)]
                pairs = zip(knots, term.knots, strict=True)
                yield "; ".join(f"{knot} = {self._format(value)}" for knot, value in pairs)
                first, penultimate, last = knots[0], *knots[-2:]
                for symbol, knot in zip(self._spline_symbols[term.variable], knots, strict=False):
                    width = f"({last} - {penultimate})"
                    yield f"{symbol} = (max({x} - {knot}, 0)**3"
                    yield f"    - max({x} - {penultimate}, 0)**3 * ({last} - {knot}) / {width}"
                    yield (
                        f"    + max({x} - {last}, 0)**3 * ({penultimate} - {knot}) / {width})"
                        f" / ({last} - {first})**2"
                    )

    def _iter_summands(self) -> Iterator[tuple[str, Floats]]:
        """Yield each expression, and its coefficient in each linear predictor."""
        for term in self._formula.terms:
            symbol = self._symbols[term.variable]
            if isinstance(term, FactorTerm):
                for level, coef in zip(term.levels[1:], term.coef[1:], strict=True):
                    yield f"({symbol} == {_quote(level)})", coef
            else:
                yield symbol, term.slope
                yield from zip(self._spline_symbols[term.variable], term.spline_coef, strict=True)

    def _iter_sums(self) -> Iterator[str]:
        summands = list(self._iter_summands())
        for index, symbol in enumerate(self._predictors):
            start = self._format(self._formula.intercept[index])
            if not summands:
                yield f"{symbol} = {start}"
            for batch in batched(summands, _MAX_SUMMAND_COUNT, strict=False):
                lines = [f"    {self._format_signed(coef[index])} * {x}" for x, coef in batch]
                yield from (f"{symbol} = ({start}", *lines[:-1], f"{lines[-1]})")
                start = symbol

    def _format_signed(self, value: float) -> str:
        return f"{'-' if value < 0 else '+'} {self._format(abs(value))}"

    def _iter_link(self) -> Iterator[str]:
        match self._formula.link:
            case "identity":
                yield "prediction = lp"
            case "logit":
                yield from self._iter_logit()
            case "softmax":
                yield f"total = {' + '.join(f'exp({symbol})' for symbol in self._predictors)}"
                for output, symbol in zip(self._outputs, self._predictors, strict=True):
                    yield f"{output} = exp({symbol}) / total"
            case "hazard":
                yield from self._iter_hazard()
            case "cause_specific":
                yield from self._iter_cause_specific()
            case link:
                raise NotImplementedError(f"no equation for the link {link!r}")

    def _iter_logit(self) -> Iterator[str]:
        if (calibration := self._formula.model.pipeline.calibration) is None:
            yield "prediction = 1 / (1 + exp(-lp))"
            return
        yield "# The probability p is rescaled to [0.001, 0.999], and calibrated by Platt's curve."
        yield "p = 0.001 + 0.998 / (1 + exp(-lp))"
        intercept, slope = self._format(calibration.intercept), self._format(calibration.slope)
        yield f"prediction = 1 / (1 + exp(-({intercept} + {slope} * log(p / (1 - p)))))"

    def _iter_hazard(self) -> Iterator[str]:
        """The baseline is the typical patient's: at lp = 0 it can round to exactly 0 or 1."""
        formula, predictor = self._formula, self._formula.model.pipeline.predictor
        assert formula.times is not None
        centre = round(float(self._compute_example_predictors()[0]), 2)
        hazards = np.interp(formula.times, predictor.time_grid, predictor.baseline_hazard)
        kind = "hazard" if formula.reports_survival else "subdistribution hazard"
        yield from _format_comment(
            f"Each time is in the outcome's unit. The first number is the baseline cumulative "
            f"{kind} H0, at lp = {centre:zg}. The baseline survival is exp(-H0)."
        )
        prefix = "" if formula.reports_survival else "1 - "
        exponent = f"lp {'+' if centre < 0 else '-'} {abs(centre):g}" if centre else "lp"
        for output, hazard in zip(self._outputs, hazards * math.exp(centre), strict=True):
            yield (
                f"{output} = {prefix}exp(-{self._format(hazard)} * exp({exponent}))"
                f"  # baseline survival {math.exp(-hazard):.6g}"
            )

    def _iter_cause_specific(self) -> Iterator[str]:
        model = self._formula.model
        grid, hazards = model.pipeline.predictor.time_grid, model.pipeline.predictor.baseline_hazard
        yield from _format_comment(
            "Each line is one step of time, in the outcome's unit, with the increments of the two "
            "baseline cumulative hazards. S is the probability of having had neither event, and "
            "risk is the cumulative incidence of the event of interest."
        )
        yield "r1 = exp(lp_event); r2 = exp(lp_competing); S = 1; risk = 0"
        for time, increments in zip(grid, np.diff(hazards, prepend=0).T, strict=True):
            if time <= model.horizon and increments.any():
                event, competing = map(self._format, increments)
                yield (
                    f"h1 = {event} * r1; h = h1 + {competing} * r2; "
                    f"risk = risk + S * (1 - exp(-h)) * h1 / h; S = S * exp(-h)  # to {time:.5g}"
                )
        yield f"{self._outputs[0]} = risk"

    def _compute_example_predictors(self) -> Floats:
        return self._formula.compute_linear_predictors(list(self._formula.example.values()))

    def _iter_results(self) -> Iterator[str]:
        predictors = self._compute_example_predictors()
        columns = self._formula.apply_link(predictors[None])
        values = [*predictors, *(columns[output.column][0] for output in self._formula.outputs)]
        for symbol, value in zip([*self._predictors, *self._outputs], values, strict=True):
            yield f"# {symbol} = {value:z.5g}"


def _count_digits(formula: Formula) -> int:
    """Return the significant digits at which rounding changes a linear predictor by under 1e-5.

    Under the identity link, that bound is relative to the range of the prediction.
    """
    magnitude, spread = np.abs(formula.intercept).max(), 0.0
    for term in formula.terms:
        if isinstance(term, FactorTerm):
            slope = extent = np.abs(term.coef).max()
            magnitude += slope
        else:
            low, high, _ = formula.ranges[term.variable]
            slope = np.abs(term.slope).max() + 3 * np.abs(term.spline_coef).sum()
            magnitude, extent = magnitude + slope * max(-low, high), slope * (high - low)
        spread = max(spread, extent)
    scale = (spread or magnitude or 1) if formula.link == "identity" else 1
    cancelled_digits = math.ceil(math.log10(max(magnitude / scale, 1)))
    return min(_ACCURATE_DIGITS + cancelled_digits, _MAX_DIGITS)


def _format_comment(text: str) -> Sequence[str]:
    return textwrap.wrap(text, _LINE_WIDTH, initial_indent="# ", subsequent_indent="# ")


def _escape(text: str) -> str:
    """Replace line breaks and other unprintable characters by the escapes of both languages."""
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)


def _quote(text: str) -> str:
    return '"' + _escape(re.sub(r'(["\\])', r"\\\1", text)) + '"'
