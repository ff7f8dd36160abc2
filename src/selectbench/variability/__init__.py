"""Measures of feature variability, and their scores on one split's training rows."""
