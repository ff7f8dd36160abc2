"""Metrics, their intervals and tests, selection quality, and the recommendation."""
