"""Selectors that rank variables by a fitted model's importances."""
