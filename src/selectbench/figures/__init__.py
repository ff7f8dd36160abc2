"""Figures drawn from result tables. This package fits no model and reads no patient-level data."""
