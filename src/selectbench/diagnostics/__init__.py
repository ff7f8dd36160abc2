"""Fits that only figures use. They affect no selection, and return no patient-level rows."""
