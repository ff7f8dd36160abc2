"""Selectors that score variables without fitting a model."""
