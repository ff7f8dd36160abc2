"""From a table of variables to a z-scored matrix, fitted on training rows only."""
