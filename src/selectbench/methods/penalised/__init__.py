"""Baseline selectors that fit a penalised regression path."""
