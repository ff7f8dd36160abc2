"""Every metric against an independent implementation, with ties and with weights."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from evaluation.studies import draw_outcome, make_prediction
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index
from scipy.special import expit, logit
from sklearn import metrics as sk
from sksurv import metrics as sks

from selectbench.evaluation.net_benefit import THRESHOLD_GRID
from selectbench.evaluation.ranking import FPR_GRID
from selectbench.evaluation.scorer import HeldOutPredictions
from selectbench.evaluation.scorer_registry import make_scorer
from selectbench.evaluation.survival_metrics import estimate_kaplan_meier
from selectbench.layout import METRICS
from selectbench.tasks import (
    BINARY,
    CONTINUOUS,
    SURVIVAL,
    TASKS,
    BinaryOutcome,
    BinaryPrediction,
    ContinuousOutcome,
    ContinuousPrediction,
    SurvivalOutcome,
    SurvivalPrediction,
)

TIMES = np.array([0.2, 0.4, 0.55, 0.8, 1.0])
ROW_COUNT = 150


def make_held_out(outcome, prediction):
    return HeldOutPredictions(outcome, prediction, np.arange(len(outcome)))


def make_binary_held_out(y, risk):
    return make_held_out(BinaryOutcome(np.array(y, float)), BinaryPrediction(np.array(risk)))


def make_survival_held_out(event, time, horizon):
    """The risk decreases with the row index, and every survival probability is 0.5."""
    risk, times = -np.arange(len(event), dtype=float), np.array([horizon / 2, horizon])
    prediction = SurvivalPrediction(risk, times, np.full((len(event), 2), 0.5))
    return make_held_out(SurvivalOutcome.from_arrays(event, time), prediction)


def draw_sample(task, seed, has_ties):
    rng = np.random.default_rng(seed)
    eta = rng.normal(size=ROW_COUNT)
    outcome = draw_outcome(task, eta, rng)
    return make_held_out(outcome, make_prediction(task, eta.round(1) if has_ties else eta, TIMES))


def draw_binary_sample(seed, has_ties):
    return draw_sample(BINARY, seed, has_ties)


def draw_continuous_sample(seed, has_ties):
    return draw_sample(CONTINUOUS, seed, has_ties)


def draw_survival_sample(seed, has_ties):
    held_out = draw_sample(SURVIVAL, seed, has_ties)
    event, time = held_out.outcome.event, held_out.outcome.time
    outcome = SurvivalOutcome.from_arrays(event, time.round(1) if has_ties else time)
    return replace(held_out, outcome=outcome)


def draw_counts(resample_count):
    probabilities = np.full(ROW_COUNT, 1 / ROW_COUNT)
    return np.random.default_rng(0).multinomial(ROW_COUNT, probabilities, resample_count).T


def compute_metrics(held_out):
    scorer = make_scorer(held_out)
    return {name: values[0] for name, values in scorer.compute_metrics(scorer.unit_weights).items()}


def compute_binary_reference(held_out):
    y, risk = held_out.outcome.y, held_out.prediction.risk
    y_pred, ones, family = risk >= 0.5, np.ones(len(y)), sm.families.Binomial()
    return {
        "auc": sk.roc_auc_score(y, risk),
        "average_precision": sk.average_precision_score(y, risk),
        "accuracy": sk.accuracy_score(y, y_pred),
        "f1": sk.f1_score(y, y_pred),
        "mcc": sk.matthews_corrcoef(y, y_pred),
        "sensitivity": sk.recall_score(y, y_pred),
        "specificity": sk.recall_score(y, y_pred, pos_label=0),
        "brier": sk.brier_score_loss(y, risk),
        "calibration_slope": sm.GLM(y, np.c_[ones, logit(risk)], family).fit(tol=1e-12).params[1],
        "calibration_intercept": sm.GLM(y, ones, family, logit(risk)).fit(tol=1e-12).params[0],
        "net_benefit": np.mean(y_pred * (2 * y - 1)),
    }


def compute_survival_reference(held_out, censoring_delay=1e-6):
    """With ``censoring_delay`` > 0, scikit-survival has the same rule for tied times."""
    event, time = held_out.outcome.event, held_out.outcome.time
    risk, survival = held_out.prediction.risk, held_out.prediction.survival
    y = SurvivalOutcome.from_arrays(event, time + censoring_delay * ~event).y
    return {
        "c_index": sks.concordance_index_censored(event, time, risk)[0],
        "uno_c": sks.concordance_index_ipcw(y, y, risk, tau=TIMES[-1])[0],
        "td_auc": sks.cumulative_dynamic_auc(y, y, risk, TIMES[-1:])[0][0],
        "brier": sks.brier_score(y, y, survival, TIMES)[1][-1],
        "ibs": sks.integrated_brier_score(y, y, survival, TIMES),
    }


def compute_continuous_reference(held_out):
    y, y_pred = held_out.outcome.y, held_out.prediction.risk
    return {"rmse": sk.root_mean_squared_error(y, y_pred), "r2": sk.r2_score(y, y_pred)}


REFERENCE_CASES = [
    pytest.param(draw_binary_sample, compute_binary_reference, id="binary"),
    pytest.param(draw_survival_sample, compute_survival_reference, id="survival"),
    pytest.param(draw_continuous_sample, compute_continuous_reference, id="continuous"),
]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_every_task_has_scorer_for_its_metrics(task):
    held_out = draw_sample(task, 0, has_ties=False)
    scorer, metrics = make_scorer(held_out), compute_metrics(held_out)
    assert set(task.metrics) <= set(metrics) <= set(METRICS)
    assert scorer.compute_primary_metric(scorer.unit_weights)[0] == metrics[task.primary_metric]


def test_task_without_scorer_raises():
    class UnsupportedTask(type(CONTINUOUS)):
        name = "unsupported"

    class UnsupportedOutcome(ContinuousOutcome):
        task = UnsupportedTask()

    with pytest.raises(NotImplementedError, match="'unsupported'"):
        make_scorer(make_held_out(UnsupportedOutcome(np.ones(3)), ContinuousPrediction(np.ones(3))))


@pytest.mark.parametrize(("draw_held_out", "compute_reference"), REFERENCE_CASES)
@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_metrics_match_reference_libraries(draw_held_out, compute_reference, has_ties, seed):
    held_out = draw_held_out(seed, has_ties)
    assert compute_metrics(held_out) == pytest.approx(compute_reference(held_out), abs=1e-10)


def test_survival_metrics_without_ties_need_no_censoring_delay():
    held_out = draw_survival_sample(0, has_ties=False)
    expected = compute_survival_reference(held_out, censoring_delay=0)
    assert compute_metrics(held_out) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(("draw_held_out", "compute_reference"), REFERENCE_CASES)
@pytest.mark.parametrize("has_ties", [False, True])
def test_weights_equal_repeated_rows(draw_held_out, compute_reference, has_ties):
    held_out, counts = draw_held_out(5, has_ties), draw_counts(19)
    actual = make_scorer(held_out).compute_metrics(np.ascontiguousarray(counts, float))
    for b in (0, 7, 18):
        expected = compute_reference(held_out.take(np.repeat(np.arange(ROW_COUNT), counts[:, b])))
        for name, value in expected.items():
            # A calibration replicate is one Newton step from the estimate, not a refit.
            tolerance = 0.1 if name.startswith("calibration") else 1e-10
            assert actual[name][b] == pytest.approx(value, abs=tolerance), name


def test_calibration_replicates_have_sandwich_variance():
    held_out = draw_binary_sample(1, has_ties=False)
    X = sm.add_constant(logit(held_out.prediction.risk))
    expected = sm.GLM(held_out.outcome.y, X, sm.families.Binomial()).fit(cov_type="HC0").bse[1]
    weights = np.ascontiguousarray(draw_counts(5000), float)
    slopes = make_scorer(held_out).compute_metrics(weights)["calibration_slope"]
    assert slopes.std() == pytest.approx(expected, rel=0.03)


def test_concordance_and_kaplan_meier_match_r_and_lifelines(reference):
    data = pd.read_csv(reference / "data.csv")
    expected = json.loads((reference / "survival.json").read_text())
    outcome = SurvivalOutcome.from_arrays(data["event"], data["time"])
    for case in expected["concordance"]:
        risk = data[case["column"]].to_numpy(float)
        prediction = SurvivalPrediction(risk, TIMES, np.ones((len(risk), len(TIMES))))
        actual = compute_metrics(make_held_out(outcome, prediction))["c_index"]
        assert actual == pytest.approx(case["concordance"], abs=1e-12)
        assert actual == pytest.approx(concordance_index(data["time"], -risk, data["event"]))
    curve = expected["kaplan_meier"]
    survival, _ = estimate_kaplan_meier(outcome, np.array(curve["time"]))
    assert survival == pytest.approx(curve["surv"])


def test_censoring_weights_reproduce_kaplan_meier_with_tied_times():
    """If every predicted survival is 1, the Brier score is the cumulative incidence."""
    outcome = draw_survival_sample(2, has_ties=True).outcome
    prediction = SurvivalPrediction(np.zeros(ROW_COUNT), TIMES, np.ones((ROW_COUNT, len(TIMES))))
    survival = KaplanMeierFitter().fit(outcome.time, outcome.event).predict(TIMES).to_numpy()
    curves = make_scorer(make_held_out(outcome, prediction)).compute_curves(outcome)
    brier = curves["brier"].columns
    assert brier["brier"] == pytest.approx(1 - survival, abs=1e-12)
    assert brier["reference_brier"] == pytest.approx(survival * (1 - survival), abs=1e-12)
    odds = THRESHOLD_GRID / (1 - THRESHOLD_GRID)
    expected = 1 - survival[-1] - survival[-1] * odds
    assert curves["decision"].columns["treat_all"] == pytest.approx(expected)


def test_roc_and_decision_curves_match_definitions():
    held_out = draw_binary_sample(3, has_ties=True)
    y, risk = held_out.outcome.y, held_out.prediction.risk
    curves = make_scorer(held_out).compute_curves(held_out.outcome)
    fpr, tpr, _ = sk.roc_curve(y, risk)
    assert curves["roc"].columns["tpr"][1:] == pytest.approx(np.interp(FPR_GRID[1:], fpr, tpr))
    expected = [np.mean((risk >= t) * (y - (1 - y) * t / (1 - t))) for t in THRESHOLD_GRID]
    assert curves["decision"].columns["net_benefit"] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_calibration_intercept_with_probabilities_of_zero_and_one(seed):
    rng = np.random.default_rng(seed)
    y, risk = np.r_[0, 1, rng.integers(2, size=6)], rng.choice([0, 0.5, 1], 8, p=[0.7, 0.1, 0.2])
    intercept = compute_metrics(make_binary_held_out(y, risk))["calibration_intercept"]
    assert expit(logit(risk.clip(1e-6, 1 - 1e-6)) + intercept).sum() == pytest.approx(y.sum())


@pytest.mark.parametrize(
    ("held_out", "metric", "reason"),
    [
        (make_binary_held_out([0, 0, 0], [0.1, 0.6, 0.3]), "auc", "only one class"),
        (make_binary_held_out([0, 0, 0], [0.1, 0.6, 0.3]), "f1", "only one class"),
        (make_binary_held_out([1, 1, 1], [0.1, 0.6, 0.3]), "mcc", "only one class"),
        (make_binary_held_out([1, 1, 1], [0.1, 0.6, 0.3]), "average_precision", "only one class"),
        (
            make_binary_held_out([0, 1, 0], [0.3, 0.3, 0.3]),
            "calibration_slope",
            "all predictions are equal",
        ),
        (
            make_binary_held_out([0, 1, 0], [0.1, 0.6, 0.3]),
            "calibration_slope",
            "separate the classes",
        ),
        (make_survival_held_out([0, 0, 1], [1, 2, 3], 2), "c_index", "no comparable pairs"),
        (make_survival_held_out([1, 1], [2, 2], 3), "c_index", "no comparable pairs"),
        (make_survival_held_out([0, 1, 0], [1, 3, 4], 2), "uno_c", "no comparable pairs before"),
        (make_survival_held_out([0, 1, 0], [1, 3, 4], 2), "td_auc", "no event by the horizon"),
        (make_survival_held_out([1, 1, 0], [1, 2, 3], 4), "td_auc", "follow-up ends before"),
        (make_survival_held_out([1, 1, 0], [1, 2, 3], 4), "ibs", "follow-up ends before"),
        (
            make_held_out(ContinuousOutcome(np.full(3, 0.1)), ContinuousPrediction(np.ones(3))),
            "r2",
            "does not vary",
        ),
    ],
)
def test_undefined_metric_is_nan_with_reason(held_out, metric, reason):
    assert np.isnan(compute_metrics(held_out)[metric])
    assert reason in make_scorer(held_out).get_undefined_reason(metric)


def test_null_model_scores_chance_level():
    values = compute_metrics(make_binary_held_out([0, 1, 0, 0], [0.25] * 4))
    assert (values["auc"], values["mcc"], values["f1"]) == (0.5, 0, 0)
    assert values["calibration_intercept"] == pytest.approx(0)


def test_event_and_censoring_tied_at_last_time():
    values = compute_metrics(make_survival_held_out([1, 0, 1, 0], [1, 2, 3, 3], horizon=3))
    assert values == pytest.approx(
        {"c_index": 1, "uno_c": 1, "td_auc": 1, "brier": 0.25, "ibs": 0.25}
    )


def test_event_at_time_zero_is_comparable():
    assert compute_metrics(make_survival_held_out([1, 0, 0], [0, 0, 3], horizon=2))["c_index"] == 1


def test_non_finite_risk_raises():
    with pytest.raises(ValueError, match=r"must be finite.* 1 of 2 rows"):
        make_scorer(make_binary_held_out([0, 1], [0.1, np.nan]))
