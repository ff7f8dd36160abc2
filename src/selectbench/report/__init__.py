"""Rendering of a study's result tables as HTML, an Excel workbook and LaTeX."""
