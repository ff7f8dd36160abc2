"""The ranking of pipelines over the cohorts of a suite."""

INPUT_TABLES = ("performance", "repeat_performance", "stability", "fits")
"""The result tables that the leaderboard reads from each study."""
