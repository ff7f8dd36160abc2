import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin


class Correlation(SelectorMixin, BaseEstimator):
    """Keeps the columns whose correlation with the null model's residuals passes a limit."""

    def __init__(self, limit=0.2):
        self.limit = limit

    def fit(self, X, y, loss):
        residuals = loss.null_residuals().reshape(len(X), -1)  # One column per class, or one.
        self.scores_ = np.abs(X.T @ residuals / residuals.std(axis=0)).max(axis=1) / len(X)
        return self

    def _get_support_mask(self):
        return self.scores_ > self.limit
