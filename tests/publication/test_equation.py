"""The printed equation, run as a script and compared with ``predict``."""

import ast
import math
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from models.model_cases import make_patients, simulate_outcome
from publication.published_cases import (
    CASES,
    fit_case,
    fit_final_model,
    make_new_patients,
    simulate_patients,
)

from selectbench.publication.published_model import PublishedModel

STRING = r'"(?:[^"\\]|\\.)*"'
INPUT_LINE = re.compile(rf"(\w+) = ({STRING}|\S+)  # (?:({STRING}); )?.*if missing, (.+)")
RESULT_LINE = re.compile(r"^# (\w+) = (\S+)$", re.MULTILINE)


class PrintedEquation:
    """Knows only the text of ``equation.txt``."""

    def __init__(self, model, directory):
        PublishedModel(model).save(directory)
        self.text = (directory / "equation.txt").read_text("utf-8")
        self.inputs, statements = [], []
        for line in self.text.split("\n"):
            if match := INPUT_LINE.fullmatch(line):
                symbol, example, name, fill = match.groups()
                name = ast.literal_eval(name) if name else symbol
                self.inputs.append((symbol, name, *map(ast.literal_eval, (example, fill))))
            else:
                statements.append(line)
        self.code = compile("\n".join(statements), "equation.txt", "exec")
        self.results = {name: float(value) for name, value in RESULT_LINE.findall(self.text)}
        self.outputs = [name for name in self.results if not name.startswith("lp")]

    def evaluate(self, row):
        scope = {"exp": math.exp, "log": math.log}
        for symbol, name, _, fill in self.inputs:
            scope[symbol] = fill if pd.isna(row[name]) else row[name]
        exec(self.code, scope)
        return scope

    def compare_with_predict(self, model, frame):
        times = None
        if model.horizon is not None:
            stated_times = [float(name.split("_", 1)[1].replace("_", ".")) for name in self.outputs]
            assert stated_times[-1] == pytest.approx(model.horizon, abs=1e-4)
            times = [*stated_times[:-1], model.horizon]
        expected = model.predict(frame, times).rename(columns=lambda name: re.sub(r"\W", "_", name))
        actual = pd.DataFrame(map(self.evaluate, frame.to_dict("records")))
        assert self.outputs
        assert not expected["note"].any()
        tolerance = 1e-5 * max(1, expected[self.outputs].std().max())
        np.testing.assert_allclose(
            actual[self.outputs], expected[self.outputs], rtol=0, atol=tolerance
        )


@pytest.mark.parametrize("case", CASES)
def test_printed_equation_reproduces_predict(case, tmp_path):
    model, _ = fit_case(case)
    PrintedEquation(model, tmp_path).compare_with_predict(model, make_new_patients(60))


@pytest.mark.parametrize("case", CASES)
def test_worked_example_follows_from_its_printed_values(case, tmp_path):
    equation = PrintedEquation(fit_case(case)[0], tmp_path)
    example = {name: value for _, name, value, _ in equation.inputs}
    scope = equation.evaluate(example)
    assert {name: scope[name] for name in equation.results} == pytest.approx(
        equation.results, rel=1e-4, abs=1e-5
    )
    assert example["age"] == pytest.approx(60, abs=2)
    assert example["age"] not in set(simulate_patients(CASES[case][0]).predictors["age"])


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs Rscript on PATH")
def test_equation_runs_in_r(tmp_path):
    script, expected = "", []
    for case in CASES:
        equation = PrintedEquation(fit_case(case)[0], tmp_path)
        script += f"{equation.text}cat({', '.join(equation.results)}, '')\n"
        expected += equation.results.values()
    (tmp_path / "all.R").write_text(script, "utf-8")
    output = subprocess.check_output(["Rscript", "--encoding=UTF-8", tmp_path / "all.R"])
    assert list(map(float, output.split())) == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("case", ["binary", "survival", "multiclass", "cause_specific"])
def test_null_model_has_only_a_constant_equation(case, tmp_path):
    task_name, config, _ = CASES[case]
    model, coefficients = fit_final_model(simulate_patients(task_name), config, variables=[])
    equation = PrintedEquation(model, tmp_path)
    equation.compare_with_predict(model, make_new_patients(3))
    published = PublishedModel(model, coefficients)
    assert not (tmp_path / "calculator.html").exists()
    assert not published.list_figure_jobs()
    assert "no variables" in published.make_equation_section().notes[1]


def test_wide_model_has_equation_and_states_the_limits(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 3000))
    patients = make_patients(X, simulate_outcome("binary", X[:, :300].sum(axis=1), rng))
    model, coefficients = fit_final_model(patients, "logistic")
    PrintedEquation(model, tmp_path).compare_with_predict(model, patients.predictors[:3])
    published = PublishedModel(model, coefficients)
    section = published.make_equation_section()
    assert not (tmp_path / "calculator.html").exists()
    assert section.equation == ""
    assert section.notes[1:] == (
        "There is no calculator, because the model has 3,000 variables, and the limit is 50.",
        "There is no nomogram, because the model has 3,000 variables, and the limit is 20.",
    )
    (job,) = published.list_figure_jobs()
    assert "30 largest of 3,000" in job.plot().caption


def test_section_embeds_the_file_and_warns_without_signal(tmp_path):
    model, _ = fit_case("binary")
    assert "no evidence" not in PublishedModel(model).make_equation_section().equation
    model = replace(model, signal=False)
    text = PrintedEquation(model, tmp_path).text
    assert PublishedModel(model).make_equation_section().equation == text
    assert "no evidence of any signal" in text


def test_model_without_equation_removes_earlier_files(tmp_path):
    PublishedModel(fit_case("binary")[0]).save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"equation.txt", "calculator.html"}
    forest = {"name": "random_forest", "n_estimators": 3}
    published = PublishedModel(*fit_final_model(simulate_patients("binary"), forest))
    published.save(tmp_path)
    assert not list(tmp_path.iterdir())
    assert not published.list_figure_jobs()
    assert "has no equation" in published.make_equation_section().notes[0]
    assert PublishedModel(None).make_equation_section() is None
