const model = JSON.parse(document.getElementById("model").textContent);
const form = document.querySelector("form");
const timeInput = document.getElementById("time");
const fields = model.terms.map((term, index) => {
  const input = document.getElementById(`variable-${index}`);
  return { term, input, confirmation: input.parentElement.querySelector(".confirm") };
});

const expit = (logOdds) => 1 / (1 + Math.exp(-logOdds));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const formatNumber = (value) => String(Number(value.toPrecision(6)));

/** Return the number in `text`, or NaN. A comma that could separate thousands is ambiguous. */
function parseNumber(text) {
  const normalised = text.trim().replace("\u2212", "-");
  const isNumber = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(normalised);
  const isAmbiguous = /^[+-]?[1-9]\d{0,2},\d{3}$/.test(normalised);
  const value = Number(normalised.replace(",", "."));
  return isNumber && !isAmbiguous && Number.isFinite(value) ? value : NaN;
}

/** Return a field's `value` (a level's index, for a factor), and its state and message. */
function readField({ term, input, confirmation }) {
  const number = parseNumber(input.value);
  if (input.value.trim() === "" || term.missingCodes?.includes(number)) {
    const fill = term.levels ? term.levels[0] : formatNumber(term.fill);
    return { value: term.fill ?? 0, isMissing: true, message: `Not known: counts as ${fill}.` };
  }
  if (term.levels) return { value: number };
  if (Number.isNaN(number)) {
    return { isInvalid: true, message: "Enter a number, without a unit or thousands separator." };
  }
  const isImplausible =
    number < term.minPlausible || number > term.maxPlausible || term.rejectedCodes.includes(number);
  if (isImplausible && !confirmation.querySelector("input").checked) {
    const message = "This is far outside the training range. Check the value and its unit.";
    return { isInvalid: true, isImplausible, message };
  }
  const value = Math.min(Math.max(number, term.lower ?? -Infinity), term.upper ?? Infinity);
  const message = value === number ? "" : `Beyond the model's cap: counts as ${formatNumber(value)}.`;
  return { value, isImplausible, message };
}

function readTime() {
  const value = parseNumber(timeInput.value);
  const isInvalid = !(value >= 0 && value <= model.followUp);
  return { value, isInvalid, message: isInvalid ? "Enter a time within follow-up." : "" };
}

/** Return the contribution of `term` to the linear predictor with `index`. */
function computeContribution(term, x, index) {
  if (term.levels) return term.coef[x][index];
  const [penultimate, last] = term.knots.slice(-2);
  const cube = (knot) => Math.max(x - knot, 0) ** 3;
  const splineTerms = term.splineCoef.map((coef, j) => {
    const weight = (last - term.knots[j]) / (last - penultimate);
    const basis = cube(term.knots[j]) - cube(penultimate) * weight + cube(last) * (weight - 1);
    return (coef[index] * basis) / (last - term.knots[0]) ** 2;
  });
  return x * term.slope[index] + sum(splineTerms);
}

/** Interpolate `values` on the time grid. They start from 0 at time 0. */
function interpolate(values, time) {
  const index = model.timeGrid.findIndex((gridTime) => gridTime >= time);
  if (index < 0) return values.at(-1);
  const [start, stop] = [model.timeGrid[index - 1] ?? 0, model.timeGrid[index]];
  const fraction = stop > start ? (time - start) / (stop - start) : 1;
  return (values[index - 1] ?? 0) * (1 - fraction) + values[index] * fraction;
}

/** Return the cumulative incidence of the event of interest at each time of the grid. */
function computeIncidence(hazardRatios) {
  let [survival, incidence] = [1, 0];
  return model.timeGrid.map((_, step) => {
    const hazards = model.baselineHazard.map(
      (baseline, cause) => (baseline[step] - (baseline[step - 1] ?? 0)) * hazardRatios[cause],
    );
    const total = sum(hazards);
    if (total > 0) incidence -= (survival * Math.expm1(-total) * hazards[0]) / total;
    survival *= Math.exp(-total);
    return incidence;
  });
}

function calibrate(risk) {
  if (!model.calibration) return risk;
  const p = 0.001 + 0.998 * risk;
  return expit(model.calibration.intercept + model.calibration.slope * Math.log(p / (1 - p)));
}

/** Return the label and value of each output. */
function applyLink(predictors, time) {
  const hazardRatios = predictors.map((predictor) => Math.exp(Math.min(predictor, 500)));
  const riskLabel = `Risk of the event by time ${time}`;
  switch (model.link) {
    case "identity":
      return [[model.labels[0], predictors[0]]];
    case "logit":
      return [[model.labels[0], calibrate(expit(predictors[0]))]];
    case "softmax": {
      const weights = predictors.map((predictor) => Math.exp(predictor - Math.max(...predictors)));
      return weights.map((weight, index) => [model.labels[index], weight / sum(weights)]);
    }
    case "hazard": {
      const risk = -Math.expm1(-interpolate(model.baselineHazard, time) * hazardRatios[0]);
      const survival = model.reportsSurvival ? [[`Event-free at time ${time}`, 1 - risk]] : [];
      return [[riskLabel, risk], ...survival];
    }
    case "cause_specific":
      return [[riskLabel, interpolate(computeIncidence(hazardRatios), time)]];
  }
}

function formatOutput(value) {
  if (model.link === "identity") return formatNumber(value);
  if (value < 0.001) return "<0.1%";
  return value > 0.999 ? ">99.9%" : `${(100 * value).toFixed(1)}%`;
}

function makeElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function showMessage(input, { isInvalid, message }) {
  input.setAttribute("aria-invalid", Boolean(isInvalid));
  document.getElementById(`${input.id}-message`).textContent = message ?? "";
}

function showResult(outputs, status) {
  const items = outputs.map(([label, value]) => {
    const data = Object.assign(makeElement("data", formatOutput(value)), { value });
    return makeElement("div", makeElement("dt", label), makeElement("dd", data));
  });
  document.getElementById("outputs").replaceChildren(...items);
  document.getElementById("status").textContent = status;
}

function update() {
  const readings = fields.map(readField);
  const missingCount = readings.filter((reading) => reading.isMissing).length;
  const isEmpty = missingCount === fields.length;
  fields.forEach(({ input, confirmation }, index) => {
    showMessage(input, isEmpty ? {} : readings[index]);
    confirmation.hidden = !readings[index].isImplausible;
  });
  const time = timeInput ? readTime() : {};
  if (timeInput) showMessage(timeInput, time);
  const invalidNames = model.terms.filter((_, j) => readings[j].isInvalid).map((term) => term.name);
  if (time.isInvalid) invalidNames.push("the time");
  if (invalidNames.length) return showResult([], `No prediction: check ${invalidNames.join(", ")}.`);
  if (isEmpty) return showResult([], "Enter the patient's values.");
  const predictors = model.intercept.map(
    (intercept, index) =>
      intercept + sum(model.terms.map((term, j) => computeContribution(term, readings[j].value, index))),
  );
  const status = `Typical values stand in for ${missingCount} of ${fields.length} variables.`;
  showResult(applyLink(predictors, time.value), missingCount ? status : "");
}

form.addEventListener("input", ({ target }) => {
  // A confirmation applies to one value.
  const field = fields.find(({ input }) => input === target);
  if (field) field.confirmation.querySelector("input").checked = false;
  update();
});
form.addEventListener("submit", (event) => event.preventDefault());
document.getElementById("example").addEventListener("click", () => {
  for (const { term, input } of fields) input.value = term.example ?? 0;
  update();
});
document.getElementById("clear").addEventListener("click", () => {
  form.reset();
  update();
});
update();
