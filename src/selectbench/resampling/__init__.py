"""Outer splits, inner folds and stratification."""
