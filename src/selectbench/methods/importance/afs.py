"""AFS, attention-based feature selection (Gui, Ge and Hu, AAAI 2019).

    E = tanh(X W + b)            32 units that summarise a patient
    A = softmax(E V + c)         per column, over "selected" and "not selected"
    eta = learner(X * A)         500 ReLU units and a linear output, or one per class

A two-way softmax is the logistic function of the difference of its logits, which V and c hold.
"""

from collections.abc import Iterator
from math import prod
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from selectbench.arrays import Floats, Ints
from selectbench.methods.base import ALL_TASKS, Selector, declare_parameters
from selectbench.methods.filters.univariate import mask_most_correlated
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult
from selectbench.solver import Loss

REFERENCE = (
    "Gui N, Ge D, Hu Z. AFS: an attention-based mechanism for supervised feature selection. Proc "
    "AAAI Conf Artif Intell 2019;33:3705-3713."
)

SUMMARY_UNITS, LEARNER_UNITS, BATCH_SIZE, L2 = 32, 500, 100, 1e-4
LEARNING_RATE, DECAY_PER_EPOCH = 0.2, 0.99
MAX_COLUMNS, PRESCREEN_COLUMNS = 1_000, 500

Array = NDArray[Any]


@declare_parameters
class AFS(Selector):
    """Ranks variables by their mean attention over all rows.

    The paper has no threshold. Without `n_features`, the variables above the mean are kept. Above
    1,000 columns the network uses only the 500 most associated with the outcome.

    Parameters
    ----------
    steps : int
        The maximum number of training batches, of 100 rows each.
    """

    steps: Annotated[int, Field(ge=1, le=1_000_000)] = 3_000

    tasks = ALL_TASKS

    @property
    def attention_(self) -> Floats:
        """Mean attention by column."""
        return self._get_detail("attention")

    def _describe_method(self) -> Phrase:
        return Phrase("an attention network", (REFERENCE,))

    def _describe_default_size(self) -> list[Phrase]:
        return [Phrase("keeping the variables above the mean")]

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        if problem.X.shape[1] <= MAX_COLUMNS:
            return self._select_by_attention(problem)
        count = max(
            PRESCREEN_COLUMNS,
            (self.n_features or 0) * int(np.bincount(problem.variable_index).max()),
        )
        result = problem.run_on_columns(
            self._select_by_attention, mask_most_correlated(problem, count)
        )
        return result.add_notes(f"AFS used the {count:,} columns most associated with the outcome.")

    def _select_by_attention(self, problem: SelectionProblem) -> SelectionResult:
        X = _scale_to_unit_range(problem.X)
        network = _train_network(X, problem, self.steps)
        parts = np.array_split(X, len(X) // 10_000 + 1)
        totals = [network.compute_attention(part)[1].sum(axis=0, dtype=float) for part in parts]
        attention = np.sum(totals, axis=0) / len(X)
        scores = problem.compute_maxima(attention)
        result = problem.select_passing(scores, scores > scores.mean(), self.n_features)
        return result.add_details(attention=attention)


class Network:
    """The weights and their gradient, each one vector that the layers are views of."""

    def __init__(
        self,
        p: int,
        rng: np.random.Generator,
        dtype: type = np.float32,
        output_shape: tuple[int, ...] = (),
    ) -> None:
        e, h = SUMMARY_UNITS, LEARNER_UNITS
        shapes = [(p, e), (e,), (e, p), (p,), (h,), output_shape, (p, h), (h, *output_shape)]
        ends = np.cumsum([prod(shape) for shape in shapes])
        self.weights, self.gradient = np.zeros((2, ends[-1]), dtype)
        self.layers, self.layer_gradients = (
            [
                part.reshape(shape)
                for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)
            ]
            for flat in (self.weights, self.gradient)
        )
        self.decay_start = int(ends[-3])  # The learner's two matrices start here.
        for k, inputs in ((0, p), (6, p), (7, h)):
            self.layers[k][...] = rng.normal(0, inputs**-0.5, shapes[k])
        # V and c start at zero, so every column starts with the same attention.

    def compute_attention(self, X: Array) -> tuple[Array, Array]:
        """Return the summary E and the attention A."""
        W, b, V, c = self.layers[:4]
        summary = np.tanh(X @ W + b)
        return summary, 0.5 + 0.5 * np.tanh(0.5 * (summary @ V + c))

    def backpropagate(self, X: Array, loss: Loss) -> Floats:
        """Write the gradient of a batch's loss, without the L2 term. Returns its predictor."""
        _, _, V, _, bias, offset, inner, outer = self.layers
        d_W, d_b, d_V, d_c, d_bias, d_offset, d_inner, d_outer = self.layer_gradients
        summary, attention = self.compute_attention(X)
        gated = X * attention
        hidden = np.maximum(gated @ inner + bias, 0)
        eta = (hidden @ outer + offset).astype(float)
        d_eta = loss.gradient(eta)
        d_eta = np.where(np.abs(d_eta) > 1e-12, d_eta, 0).astype(X.dtype)  # No subnormals.
        d_outer[...], d_offset[...] = (d_eta.T @ hidden).T, d_eta.sum(axis=0)
        d_hidden = np.dot(d_eta.reshape(len(X), -1), outer.reshape(len(outer), -1).T) * (hidden > 0)
        np.matmul(gated.T, d_hidden, out=d_inner)
        d_logit = (d_hidden @ inner.T) * gated * (1 - attention)
        d_summary = (d_logit @ V.T) * (1 - summary**2)
        d_bias[...], d_c[...], d_b[...] = d_hidden.sum(0), d_logit.sum(0), d_summary.sum(0)
        d_V[...], d_W[...] = summary.T @ d_logit, X.T @ d_summary
        return eta


def _scale_to_unit_range(Z: Floats) -> Array:
    """Map columns to [0, 1], as the authors' pixels are, with outliers clipped at 3 sd.

    On centred inputs the network uses attention to memorise rows, and ranks noise first.
    """
    X = np.ascontiguousarray(Z, np.float32).clip(-3, 3)
    X -= X.min(axis=0)
    X /= np.maximum(X.max(axis=0), 1e-6)
    return X


def _train_network(X: Array, problem: SelectionProblem, steps: int) -> Network:
    """Stochastic gradient descent, with the gradient's norm clipped at 1."""
    rng = problem.make_rng("afs")
    network = Network(X.shape[1], rng, output_shape=problem.loss.predictor_shape)
    network.layers[5][...] = problem.loss.compute_null_intercept()
    weights, gradient = network.weights, network.gradient
    for step, rows in zip(range(steps), _iter_batches(len(X), rng), strict=False):
        network.backpropagate(X[rows], problem.loss.select_rows(rows))
        rate = LEARNING_RATE * DECAY_PER_EPOCH ** (step * len(rows) / len(X))
        if rate < 1e-3 * LEARNING_RATE:  # The remaining rates sum to 0.1% of the total.
            break
        weights[network.decay_start :] *= 1 - rate * L2
        gradient *= rate / max(1.0, float(np.linalg.norm(gradient)))
        weights -= gradient
    return network


def _iter_batches(n: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Yield full batches, epoch after epoch. A Cox batch is its own risk set."""
    while True:
        order = rng.permutation(n)
        yield from (
            order[start : start + BATCH_SIZE]
            for start in range(0, max(n - BATCH_SIZE, 0) + 1, BATCH_SIZE)
        )
