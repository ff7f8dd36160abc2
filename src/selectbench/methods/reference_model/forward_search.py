"""Forward selection of whole variables, for a ridge regression of several targets at once."""

from dataclasses import dataclass

import numpy as np

from selectbench.arrays import Floats, Ints

_MIN_PENALTY = 1e-8  # Keeps the Cholesky factor of collinear columns finite.


@dataclass(frozen=True, eq=False)
class ForwardPath:
    """The models of a forward search.

    Attributes
    ----------
    variables : in order of entry.
    columns : the columns of those variables, in the same order.
    coef : of shape (variables, columns, targets). `coef[k]` is the model of k + 1 variables.
    """

    variables: Ints
    columns: Ints
    coef: Floats


def search_forward(
    X: Floats, targets: Floats, variable_index: Ints, penalties: Floats, forced: Ints, size: int
) -> ForwardPath:
    """Add the `forced` variables, then the one that most lowers the objective, up to `size`.

    The objective is |targets - X B|^2 / n + sum_j penalties_j |B_j|^2. A step extends the Cholesky
    factor of the penalised Gram matrix, and costs O(np) per column that enters.

    Parameters
    ----------
    X : of shape (n, p), centred.
    targets : of shape (n, targets).
    variable_index : each column's variable, numbered from 0.
    """
    n, p = X.shape
    penalties = np.maximum(penalties, _MIN_PENALTY)
    batches = _batch_variables(X, variable_index, penalties)
    covariances = X.T @ targets / n  # Of each column with the current residuals.
    factor, projections = np.empty((0, p)), np.empty((0, targets.shape[1]))
    variables: list[int] = []
    columns: list[int] = []
    column_counts = []
    gains = np.empty(variable_index.max() + 1)
    for step in range(min(max(size, len(forced)), len(gains))):
        if step < len(forced):
            variables.append(int(forced[step]))
        else:
            for batch in batches:
                gains[batch.variables] = batch.compute_gains(covariances)
            gains[variables] = -np.inf
            variables.append(int(np.argmax(gains)))
        entering = np.flatnonzero(variable_index == variables[-1])
        gram = X[:, entering].T @ X / n - factor[:, entering].T @ factor
        gram[np.arange(len(entering)), entering] += penalties[entering]
        root = np.linalg.cholesky(gram[:, entering])
        new_rows, projection = (
            np.linalg.solve(root, gram),
            np.linalg.solve(root, covariances[entering]),
        )
        covariances -= new_rows.T @ projection
        for batch in batches:
            batch.condition_on(new_rows, variables[-1])
        factor, projections = np.vstack([factor, new_rows]), np.vstack([projections, projection])
        columns += entering.tolist()
        column_counts.append(len(columns))
    inverse = np.linalg.inv(np.triu(factor[:, columns]))
    coef = np.array([inverse[:, :count] @ projections[:count] for count in column_counts])
    return ForwardPath(np.array(variables, np.intp), np.array(columns, np.intp), coef)


@dataclass(eq=False)
class _VariableBatch:
    """The variables of one width, and their penalised Gram matrices given the selected columns."""

    variables: Ints
    columns: Ints  # Of shape (variables, width).
    grams: Floats  # Of shape (variables, width, width).

    def compute_gains(self, covariances: Floats) -> Floats:
        own = covariances[self.columns]
        is_scalar = self.columns.shape[1] == 1  # Division is much faster than a batched solve.
        coef = own / self.grams if is_scalar else np.linalg.solve(self.grams, own)
        return (own * coef).sum(axis=(1, 2))

    def condition_on(self, factor_rows: Floats, selected_variable: int) -> None:
        rows = factor_rows[:, self.columns]
        self.grams -= np.einsum("kvi,kvj->vij", rows, rows)
        # A selected variable's matrix is singular, and its gain is never read.
        self.grams[self.variables == selected_variable] = np.eye(self.columns.shape[1]) * 1e12


def _batch_variables(X: Floats, variable_index: Ints, penalties: Floats) -> list[_VariableBatch]:
    order = np.argsort(variable_index, kind="stable")
    widths = np.bincount(variable_index)[variable_index[order]]
    batches = []
    for width in np.unique(widths):
        columns = order[widths == width].reshape(-1, width)
        if width == 1:
            grams = np.einsum("ij,ij->j", X, X)[columns][:, :, None]
        else:
            grams = np.array([X[:, each].T @ X[:, each] for each in columns])
        grams = grams / len(X) + penalties[columns][:, :, None] * np.eye(width)
        batches.append(_VariableBatch(variable_index[columns[:, 0]], columns, grams))
    return batches
