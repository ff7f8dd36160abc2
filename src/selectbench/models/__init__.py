"""Downstream models: their options, fitting, tuning and calibration, and the saved model."""
