"""Direct NumPy reference implementations and random problems for the solver's tests."""

import numpy as np
from scipy.special import expit, logsumexp, softmax

LOSSES = ("squared", "logistic", "efron", "breslow", "fine_gray", "multinomial")
PENALTIES = (
    "lasso",
    "ridge",
    "elastic_net",
    "group",
    "sparse_group",
    "exclusive",
    "absolute",
    "signed",
)


def make_survival_outcome(event, time):
    return np.rec.fromarrays([np.asarray(event, bool), time], names="status,months")


def simulate_outcome(rng, eta, loss, distinct_times=None):
    """Return y and the keywords of `fit_path` that select its loss."""
    if loss == "squared":
        return eta + rng.standard_normal(len(eta)), {"loss": loss}
    if loss == "logistic":
        y = rng.logistic(size=len(eta)) < eta
        y[[eta.argmin(), eta.argmax()]] = False, True
        return y.astype(float), {"loss": loss}
    if loss == "multinomial":
        class_count = rng.integers(2, 6)
        y = (
            np.outer(eta, rng.standard_normal(class_count))
            + rng.gumbel(size=(len(eta), class_count))
        ).argmax(axis=1)
        y[:class_count] = np.arange(class_count)
        return y, {"loss": loss}
    rank = (rng.gumbel(size=len(eta)) - eta).argsort().argsort()
    event = (rng.random(len(eta)) < 0.7) | (rank == 0)
    time = rank * (distinct_times or len(eta)) // len(eta)
    if loss == "fine_gray":
        is_competing = (rng.logistic(size=len(eta)) > eta + 0.5) & (rank > 0)
        y = np.rec.fromarrays([event * (1 + is_competing), time], names="status,months")
        return y, {"loss": loss}
    return make_survival_outcome(event, time), {"ties": loss}


def make_penalty_options(rng, p, name):
    if name in ("absolute", "signed"):
        scores = rng.random((p, 2)) * (rng.random((p, 2)) < 0.7)
        return {
            "penalty": "variability",
            "variability": scores,
            "beta": 0.3,
            "signed": name == "signed",
        }
    if name == "ridge":
        return {"penalty": "elastic_net", "l1_ratio": 0.0}
    return {"penalty": name, "groups": rng.integers(max(p // 4, 1), size=p), "l1_ratio": 0.4}


def compute_cox_loss(y, eta, ties):
    """Return the loss over n and its gradient in eta, one event at a time."""
    event, time = (y[name] for name in y.dtype.names)
    value, gradient = -eta[event].sum(), -event.astype(float)
    for t in np.unique(time[event]):
        is_tied = event & (time == t)
        for k in range(is_tied.sum()):
            weight = (1 - is_tied * k / is_tied.sum() * (ties == "efron"))[time >= t]
            log_sum = logsumexp(eta[time >= t], b=weight)
            value += log_sum
            gradient[time >= t] += weight * np.exp(eta[time >= t] - log_sum)
    return value / len(y), gradient / len(y)


def compute_fine_gray_loss(y, eta):
    """Return the loss over n and its gradient in eta, from each event's weighted risk set."""
    event, time = (y[name] for name in y.dtype.names)
    censoring_survival = np.ones(len(y))
    for t in np.unique(time[event == 0]):
        censoring_survival[time > t] *= 1 - np.mean(((event == 0) & (time == t))[time >= t])
    value, gradient = -eta[event == 1].sum(), -1.0 * (event == 1)
    for i in np.flatnonzero(event == 1):
        weight = np.where(
            time >= time[i], 1, (event == 2) * censoring_survival[i] / censoring_survival
        )
        log_terms = eta[weight > 0] + np.log(weight[weight > 0])
        log_sum = np.logaddexp.reduce(log_terms)
        value += log_sum
        gradient[weight > 0] += np.exp(log_terms - log_sum)
    return value / len(y), gradient / len(y)


def compute_loss_gradient(y, eta, loss=None, ties="efron", strata=None):
    """Return the gradient in eta of the loss over n."""
    if strata is not None:
        gradient = np.empty(len(y))
        for rows in (strata == label for label in np.unique(strata)):
            gradient[rows] = compute_loss_gradient(y[rows], eta[rows], loss, ties) * rows.mean()
        return gradient
    if loss == "fine_gray":
        return compute_fine_gray_loss(y, eta)[1]
    if y.dtype.names:
        return compute_cox_loss(y, eta, ties)[1]
    if loss == "multinomial":
        return (softmax(eta, axis=1) - np.eye(eta.shape[1])[y]) / len(y)
    return ((expit(eta) if loss == "logistic" else eta) - y) / len(y)


def _add_norm_subgradient(gradient, coef, weight):
    """Return the smallest subgradient of a smooth term plus `weight` times the norm of `coef`."""
    if coef.any():
        return gradient + weight * coef / np.linalg.norm(coef)
    return gradient * max(1 - weight / np.linalg.norm(gradient), 0) if gradient.any() else gradient


def compute_kkt_residual(
    X,
    y,
    path,
    k,
    penalty="lasso",
    *,
    loss=None,
    ties="efron",
    strata=None,
    intercept=True,
    **options,
):
    """Return the largest row norm of the minimum-norm subgradient at solution k of `path`."""
    residual = compute_loss_gradient(y, X @ path.coef[k] + path.intercept[k], loss, ties, strata)
    residual = residual.reshape(len(y), -1)
    b, lam = path.coef[k].reshape(X.shape[1], -1), path.lambdas[k]
    norms = np.linalg.norm(b, axis=1)
    factors = np.asarray(options.get("penalty_factors", np.ones(len(b))))
    l1_ratio = {"group": 0, "exclusive": 0, "lasso": 1, "variability": 1}.get(penalty)
    l1_ratio = options["l1_ratio"] if l1_ratio is None else l1_ratio
    smooth_gradient, l1_threshold = X.T @ residual, lam * l1_ratio * factors
    groups = options.get("groups", [])
    group_masks = {g: (groups == g) & (factors > 0) for g in np.unique(groups)}
    group_masks = {g: in_group for g, in_group in group_masks.items() if in_group.any()}
    weights = options.get("group_weights", {})
    if penalty == "elastic_net":
        smooth_gradient += lam * (1 - l1_ratio) * factors[:, None] * b
    if penalty == "exclusive":
        for g, in_group in group_masks.items():
            l1_threshold[in_group] = (
                lam * weights.get(g, 1) * factors[in_group] * (factors @ (norms * in_group))
            )
    if penalty == "variability":
        U = options["variability"] * (factors > 0)[:, None]
        smooth_gradient += 2 * options["beta"] * U @ (U.T @ b) * options["signed"]
        l1_threshold += 2 * options["beta"] * U @ (U.T @ norms) * (not options["signed"])
    gradient_norms = np.maximum(np.linalg.norm(smooth_gradient, axis=1), l1_threshold)
    subgradient = smooth_gradient + np.where(
        norms[:, None] > 0,
        b * (l1_threshold / np.where(norms > 0, norms, 1))[:, None],
        -smooth_gradient
        * (l1_threshold / np.where(gradient_norms > 0, gradient_norms, 1))[:, None],
    )
    for g, in_group in group_masks.items() if penalty in ("group", "sparse_group") else ():
        weight = weights.get(g, np.sqrt(in_group.sum())) * factors[in_group].mean()
        subgradient[in_group] = _add_norm_subgradient(
            subgradient[in_group], b[in_group], lam * (1 - l1_ratio) * weight
        )
    intercept_residual = np.linalg.norm(residual.sum(axis=0)) * intercept
    return max(np.linalg.norm(subgradient, axis=1).max(), intercept_residual)


def _copy_columns(rng, X):
    return X.copy()


def _add_duplicates(rng, X):
    X[:, 1::3] = X[:, :1] * rng.choice([1, -1], X[:, 1::3].shape[1])
    X[:, 2], X[:, -1], X[:, -2] = 0.1, 0, X[:, 0] + X[:, 3]
    return X


def _add_offsets(rng, X):
    return X + rng.choice([0, 1e3, -1e4], X.shape[1])


def _rescale_columns(rng, X):
    return X * 10 ** rng.uniform(-2, 2, X.shape[1])


def _make_correlated_columns(rng, X):
    return X[:, :2] @ rng.standard_normal((2, X.shape[1])) + 0.03 * X


def _make_dummy_columns(rng, X):
    return (rng.uniform(0, 2.2, X.shape[1]) < X).astype(float)


DATA_VARIANTS = {
    "plain": _copy_columns,
    "heavy_ties": _copy_columns,
    "separation": _copy_columns,
    "duplicates": _add_duplicates,
    "offsets": _add_offsets,
    "scales": _rescale_columns,
    "correlated": _make_correlated_columns,
    "dummies": _make_dummy_columns,
}


def make_problem(seed, n, p, loss, penalty, variant="plain"):
    """Return X, y and the keywords of `fit_path`."""
    rng = np.random.default_rng(seed)
    X = DATA_VARIANTS[variant](rng, rng.standard_normal((n, p)))
    eta = X[:, [0, 3, 5]] @ rng.standard_normal(3) + 1e-9 * rng.standard_normal(n)
    eta = (eta - eta.mean()) / eta.std() * (1e3 if variant == "separation" else 1.5)
    y, options = simulate_outcome(rng, eta, loss, 3 if variant == "heavy_ties" else None)
    return X, y, options | make_penalty_options(rng, p, penalty)
