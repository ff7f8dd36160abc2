"""The calculator, opened from its file in Chromium and compared with ``predict``."""

from dataclasses import replace

import pandas as pd
import pytest
from publication.published_cases import (
    CASES,
    UNSAFE_LEVEL,
    UNSAFE_NAME,
    fit_case,
    make_new_patients,
)
from report.test_browser import browser  # noqa: F401

from selectbench.publication.published_model import PublishedModel

pytestmark = pytest.mark.slow

# One call per patient, because each call of Playwright's fill takes tens of milliseconds.
ENTER_VALUES = """values => values.forEach((value, index) => {
    const input = document.getElementById(`variable-${index}`);
    input.value = value;
    input.dispatchEvent(new Event("input", {bubbles: true}));
})"""


@pytest.fixture(scope="module")
def page(browser):  # noqa: F811
    return browser.new_page()


@pytest.fixture
def open_calculator(page, tmp_path):
    """Open a model's calculator. The test fails on any error, dialog or further request."""
    url, events = (tmp_path / "calculator.html").as_uri(), []
    listeners = {
        "console": lambda message: events.append(message.text),
        "pageerror": lambda error: events.append(error),
        "dialog": lambda dialog: (events.append(dialog.message), dialog.dismiss()),
        "request": lambda request: events.append(request.url),
    }
    for name, listener in listeners.items():
        page.on(name, listener)

    def open_page(model, width=1280):
        PublishedModel(model).save(tmp_path)
        page.set_viewport_size({"width": width, "height": 740})
        page.goto(url)

    yield open_page
    for name, listener in listeners.items():
        page.remove_listener(name, listener)
    assert set(events) == {url}


def enter_patient(page, model, row):
    texts = [
        ""
        if pd.isna(row[name])
        else str(levels.index(row[name]) if levels else row[name]).removesuffix(".0")
        for name, levels in model.levels_by_variable.items()
    ]
    page.evaluate(ENTER_VALUES, texts)


def read_outputs(page):
    return page.eval_on_selector_all("data", "items => items.map(item => Number(item.value))")


def list_expected_outputs(case, prediction):
    if case == "survival":
        return [1 - prediction.iloc[-3], prediction.iloc[-3]]
    if case == "multiclass":
        return prediction.filter(like="probability_").tolist()
    return [prediction.iloc[-3] if CASES[case][0] == "competing_risks" else prediction.iloc[0]]


@pytest.mark.parametrize("case", CASES)
def test_calculator_reproduces_predict(page, open_calculator, case):
    model, frame = fit_case(case)[0], make_new_patients(6)
    open_calculator(model)
    for time in [None] if model.horizon is None else [0, 7.3, model.follow_up]:
        if time is not None:
            page.get_by_label("Time of the prediction").fill(str(time))
        predictions = model.predict(frame, None if time is None else [time])
        for index, row in frame.iterrows():
            enter_patient(page, model, row)
            expected = list_expected_outputs(case, predictions.loc[index])
            assert read_outputs(page) == pytest.approx(expected, abs=1e-7)


def test_calculator_refuses_the_values_that_predict_refuses(page, open_calculator):
    model = replace(fit_case("binary")[0], missing_codes={"bmi": ("-9",)})
    open_calculator(model)
    patient = make_new_patients(4).iloc[[3]]
    values = {
        "age": [2, 20, 99, 250, 600, 999, -1],
        "bmi": [-9, -8, 0.27, 100],
        "bilirubin": [-1, -2, 0, 99, 9999],
        "grade": [0, 2.5, 5, 9, 99],
    }
    is_refused = []
    for name, value in pd.Series(values).explode().items():
        frame = patient.assign(**{name: float(value)})
        enter_patient(page, model, frame.iloc[0])
        expected = model.predict(frame)["prediction"].dropna().tolist()
        assert read_outputs(page) == pytest.approx(expected), (name, value)
        is_refused.append(not expected)
    assert 5 < sum(is_refused) < len(is_refused) - 5


@pytest.mark.parametrize("width", [1280, 360])
def test_user_enters_corrects_and_confirms_values(page, open_calculator, width):
    model = fit_case("survival")[0]
    open_calculator(model, width)
    age, status = page.get_by_label("age", exact=True), page.get_by_role("status")
    assert not read_outputs(page)

    def predict_risk(value):
        frame = pd.DataFrame(dict.fromkeys(model.levels_by_variable) | {"age": [value]})
        return 1 - model.predict(frame, confirm="age").iloc[0, -3]

    age.fill("71,5")
    assert f"{predict_risk(71.5):.1%}" in status.inner_text()
    assert "7 of 8 variables" in status.inner_text()
    box = status.bounding_box()
    assert box["y"] + box["height"] <= 741
    for text in ("1,200", "71 years", "0x10", "999"):
        age.fill(text)
        assert "No prediction: check age" in status.inner_text()
        assert age.get_attribute("aria-invalid") == "true"
    page.get_by_role("checkbox").check()
    assert read_outputs(page)[0] == pytest.approx(predict_risk(999), abs=1e-5)
    age.fill("998")
    assert not read_outputs(page)
    page.get_by_role("button", name="typical").click()
    assert read_outputs(page)
    page.get_by_label("Time of the prediction").fill(str(model.follow_up + 1))
    assert "check the time" in status.inner_text()
    page.get_by_role("button", name="Clear").click()
    assert "Enter the patient's values" in status.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_user_text_stays_text_and_warnings_are_shown(page, open_calculator):
    model = replace(fit_case("binary")[0], outcome_description=UNSAFE_NAME, signal=False)
    open_calculator(model)
    assert page.locator("h1").text_content() == UNSAFE_NAME
    assert UNSAFE_NAME in page.locator("label").all_text_contents()
    assert UNSAFE_LEVEL in page.locator("option").all_text_contents()
    page.get_by_label("onerror").fill("x")
    assert UNSAFE_NAME in page.locator("#status").text_content()
    assert page.locator("img, b").count() == 0
    research_use, no_signal = page.get_by_role("note").all_inner_texts()
    assert research_use.startswith("For research use only")
    assert "no evidence of any signal" in no_signal
